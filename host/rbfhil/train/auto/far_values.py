"""Rare readings beyond the rest of an input's range: setpoints of their own, or glitches.

No neighbor can contradict such a row, and any fit would follow it. So the target is asked whether
the input really went there.
"""

import numpy as np

from rbfhil.arrays import Floats, Mask, spaced
from rbfhil.train.auto.outliers import GAP, RARE, Pilot, beyond, evened
from rbfhil.train.auto.views import in_holes
from rbfhil.train.dataset import FEW_ROWS

_FEWEST_ROWS = 10  # In a shorter table, each row is meant.
_LEAST_GAP = 0.02  # Of the range. Across less, a row has neighbors to be judged by.
_WIDE_GAP = (
    0.25  # Of the range. Across less, real logs have rare operating points that nothing confirms.
)
_NEXT_VALUES, _ISOLATION = 6, 8.0
"""A gap is no part of a long tail if it is this many times the stretch of the next few values.
An exponential tail has such a gap in 1 log of 300."""
_LEVELS = 2.5  # Nor is it the step to one more setpoint, if it is this many times any other.
_WILD = 4.0  # In ranges. So wide a gap is neither, however few the rows.
_NOISE = 5.0  # In median residuals: what a sound reading seldom passes.
_PLAINLY = 4.0  # Times that. An input that moves the target by less is too weak to confirm a value.
_BEND = 4.0  # Past its end, a curve may grow this much steeper or flatter than its tangent.
_STAND_INS = 32  # Ordinary values that are tried in place of a far one.


def false_far_values(inputs: Floats, targets: Floats, periods: Floats) -> Mask:
    """The rows whose far inputs the target does not bear out. `periods` is 0 for no angle."""
    false, points = np.zeros(len(inputs), bool), evened(inputs)
    if len(inputs) < _FEWEST_ROWS:
        return false
    outside, isolated = np.transpose([_beyond_a_gap(column) for column in points.T], (1, 2, 0))
    outside &= np.abs(inputs) >= periods
    far = outside.any(axis=1)
    if not far.any() or far.mean() > 0.5:
        return false
    pilot = Pilot.of(points[~far], targets[~far])
    suspect, unremarkable = (isolated & outside).any(axis=1), np.zeros_like(false)
    repeated = np.r_[False, far[:-1]] | np.r_[far[1:], False]
    for rows in np.array_split(np.flatnonzero(far), 1 + far.sum() // FEW_ROWS):
        judged = points[rows], outside[rows], targets[rows], suspect[rows], repeated[rows]
        false[rows], unremarkable[rows] = _verdicts(pilot, *judged)
    # A code is the same each time, though now and then the target happens to suit it.
    for column, rows in zip(inputs.T, outside.T, strict=True):
        _, same, times = np.unique(column[rows], return_inverse=True, return_counts=True)
        is_code = times >= 3 * np.median(np.unique(column, return_counts=True)[1])
        interrupts = column[rows] != column[-1]
        false[rows] |= is_code[same] & interrupts & (suspect & unremarkable)[rows]
        false[rows] |= (np.bincount(same, false[rows]) >= times / 2)[same]
    # So is a dropped digit, among others that fell to the same side.
    for column, far_out in zip(np.hstack([points, -points]).T, np.tile(outside, 2).T, strict=True):
        rows = far_out & (column > np.median(column))
        if 2 * (fallen := column[rows & false]).size > rows.sum():
            false |= rows & unremarkable & (column >= fallen.min() - np.ptp(fallen) / 2)
    # Where most rows turn out to be sound, the others among them have neighbors to be judged by.
    return false if 2 * false.sum() > far.sum() else false & beyond(points, ~false, _LEAST_GAP)


def _beyond_a_gap(column: Floats) -> tuple[Mask, Mask]:
    """The rare values that a gap parts from the rest, and which of them look like no reading."""
    outside, isolated = np.zeros((2, len(column)), bool)
    most, steps = max(1, int(RARE * len(column))), np.abs(np.diff(column))
    for values in column, -column:
        ordered = np.sort(values)[most:]
        span, gaps = ordered[-1 - most] - ordered[0], np.diff(ordered[-1 - most :])
        for first in np.flatnonzero(gaps > _LEAST_GAP * span) if span else ():
            rows, gap = values > ordered[first - 1 - most], gaps[first]
            outside |= rows
            if gap > GAP * span:
                isolated |= rows & (gap > min(_widest_gap(ordered[: first - most]), _WILD * span))
                # Nor does a smooth signal leap out for one row.
                lone = rows & np.r_[False, ~rows[:-1]] & np.r_[~rows[1:], False]
                isolated |= lone & (gap > _ISOLATION * np.quantile(steps, 0.8))
    # A sensor that stays at a setpoint gives readings that differ a little. A code is exact.
    stays = isolated[1:] & isolated[:-1] & (steps > 0) & (steps < GAP * span)
    return outside, isolated & (stays.sum() < isolated.sum() / 2)


def _widest_gap(values: Floats) -> float:
    """That may lie above these values, if the next is one more of their tail or their levels."""
    levels = np.unique(values)
    are_setpoints = len(levels) <= min(2 * _NEXT_VALUES, len(values) / 2)
    tail = 0 if are_setpoints else np.ptp(levels[-_NEXT_VALUES:])
    return float(max(_ISOLATION * tail, _LEVELS * np.diff(levels).max()))


def _verdicts(
    pilot: Pilot, points: Floats, outside: Mask, targets: Floats, suspect: Mask, repeated: Mask
) -> tuple[Mask, Mask]:
    """Whether ordinary inputs explain the targets, as the far ones don't, and whether they nearly
    do. A `suspect` row must be confirmed, and any other must be plainly contradicted."""
    others = pilot.inputs
    low, high = others.min(axis=0), others.max(axis=0)
    edges = points.clip(low, high)
    stand_ins = np.sort(others, axis=0)[spaced(len(others), _STAND_INS)]
    stand_ins = np.vstack([stand_ins, others[spaced(len(others), _STAND_INS)]])
    at_edge, (usual, nearest) = pilot.predict(edges), pilot.near(edges)
    within = np.array([at_edge, *(pilot.predict(np.where(outside, x, edges)) for x in stand_ins)])
    least, most = within.min(axis=0), within.max(axis=0)
    noise, surplus = _NOISE * usual, np.maximum(least - targets, targets - most)
    plainly = _PLAINLY * noise + np.abs(at_edge - nearest)

    # How far each row lies out, in steps of a tenth of the range.
    steps = (np.abs(points - edges) / (GAP * (high - low) + 1e-30)).max(axis=1, keepdims=True)
    rise = at_edge - pilot.predict(edges - (points - edges) / np.maximum(steps, 1))
    tangent = rise * np.maximum(steps, 1)
    flattest = np.where(np.abs(rise) > GAP * (most - least) / 2, tangent / _BEND, 0)
    lowest, highest = np.sort([flattest, tangent * _BEND], axis=0)
    moved = targets - at_edge
    # Repeated readings may be a grid's corner, where a rough fit is at its worst.
    roughly = plainly + GAP * (most - least)
    slack = np.where(suspect[:, None], noise, np.where(repeated[:, None], roughly, plainly))
    follows = ((lowest - slack <= moved) & (moved <= highest + slack)).all(axis=1)
    is_near = GAP * steps[:, 0] <= _WIDE_GAP
    follows |= is_near & in_holes(others, edges)  # There the fit is a guess, and proves nothing.
    weak = (most - least < _PLAINLY * noise).all(axis=1)
    unproven = weak & suspect & ~is_near
    false = (surplus <= noise).all(axis=1) & (~follows | unproven)
    return false, (surplus <= roughly).all(axis=1)
