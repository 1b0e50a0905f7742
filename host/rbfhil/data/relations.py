"""How a log's columns follow one another, as evidence of which values belong together."""

from collections import defaultdict
from itertools import permutations

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from rbfhil.arrays import Floats, Mask, finite_rows

_BLOCK = 24  # Over so few readings a smooth signal is a quadratic, and what is left is noise.
_MOST_COLUMNS = 8
_LONGEST_TURN = 60


def on_another_curve(rows: Floats, others: Floats) -> bool:
    """Whether `others` lie far off a curve that two columns of `rows` follow, and on no such."""
    rows, others = (part[finite_rows(part), :_MOST_COLUMNS] for part in (rows, others))
    is_off: dict[frozenset[int], bool] = defaultdict(bool)
    for x, y in permutations(range(rows.shape[1]), 2):
        levels = int(np.count_nonzero(np.histogram(rows[:, x], 20)[0])) if len(others) else 0
        for terms in range(2, min(levels // 2, 5)):
            powers, new = (
                np.vander(part[:, x] - rows[:, x].mean(), terms) for part in (rows, others)
            )
            inverse = np.linalg.pinv(powers / (size := np.abs(powers).max(axis=0))) / size[:, None]
            weights, spread = inverse @ rows[:, y], rows[:, y].std()
            scatter = np.std(powers @ weights - rows[:, y], ddof=terms)
            # The scatter may be misfit, which grows with the leverage and doesn't average out.
            leverage = np.abs(np.sum(new @ (inverse @ inverse.T) * new, axis=1)) * len(rows)
            far = np.abs(new @ weights - others[:, y]) > 4 * scatter * leverage**0.5 + spread / 10
            if scatter < spread / 4:
                is_off[frozenset((x, y))] |= far.mean() > 0.5
    return bool(is_off) and all(is_off.values())


def interleaved_rows(values: Floats) -> Mask | None:
    """Rows of another quantity: in every column they follow each other and not the rows beside
    them, and they are off the curve of the rest. A glitch does neither, and a check is on it."""
    if len(values) < 12 or values.shape[1] < 2:
        return None
    places, jumps = np.arange(len(values)), np.abs(np.diff(values, axis=0, prepend=values[:1]))
    around = sliding_window_view(np.pad(values, [(3, 3), (0, 0)], "reflect"), 7, axis=0)
    apart = np.abs(values - np.median(around, axis=2))
    candidates: list[Mask] = [np.all(apart > 4 * np.quantile(jumps, 0.25, axis=0), axis=1)]
    for turn in range(2, min(len(values) // 4, _LONGEST_TURN) + 1):
        follows = (2 * np.abs(values[turn:] - values[:-turn]) < jumps[turn:]).all(axis=1)
        shares = np.bincount(places[turn:] % turn, follows, turn) * turn / (len(values) - turn)
        phases = np.flatnonzero(shares > 0.6)
        if len(phases) <= 2:  # With more, the rows go round a cycle of setpoints.
            candidates += [places % turn == phase for phase in phases]
    for odd in candidates:
        if odd.sum() > 3 and np.ptp(values[odd], axis=0).any() and not odd.all():
            step = np.median(np.abs(np.diff(values[odd], axis=0)), axis=0)
            if (2 * step < np.median(jumps[odd], axis=0)).all() and (
                on_another_curve(values[~odd], values[odd])
                or _lie_beside(values[~odd], values[odd], step)
            ):
                return odd
    return None


def _lie_beside(rows: Floats, others: Floats, noise: Floats) -> bool:
    """Whether `others` are far beyond a sweep in one column only, where no curve would lead."""
    span = np.ptp(rows, axis=0)
    if (span <= 10 * noise).any():
        return False
    offsets = np.abs(np.median(others, axis=0) - rows.min(axis=0) - span / 2) / span
    return bool(offsets.max() > max(1.5, 3 * offsets.min()))


def fitting_starts(values: Floats) -> Mask:
    """Each row of `values` is a turn of fields, in which a reading may begin at any column.
    These are the columns from which the fields explain one another about as well as from any."""
    width = values.shape[1]
    fields = np.flatnonzero(np.isfinite(values).mean(axis=0) > 0.8)[:_MOST_COLUMNS]
    values = values[finite_rows(values[:, fields])][:, fields]
    size = min(max(_BLOCK, 6 * len(fields)), len(values) - 2)
    if len(fields) < 2 or size < 2 * len(fields) + 2:
        return np.ones(width, bool)
    gaps = (np.diff(np.unique(column)) for column in values.T)
    rounding = [(gap.min() if len(gap) else 1) / 7 for gap in gaps]
    later = (fields < np.arange(width)[:, None]).astype(int)  # (first column, field)
    losses = np.zeros(width)
    for start in range(1, len(values) - size, max(size, len(values) // 40)):
        rows = np.arange(start, start + size)
        for target, y in enumerate(values[rows].T):
            shifted = rows[:, None] + (later - later[:, [target]])[:, None]
            x = np.delete(values[shifted, np.arange(len(fields))] - values[start], target, axis=2)
            x /= np.abs(x).max(axis=(0, 1)) + 1e-300
            terms = np.concatenate([np.ones((width, size, 1)), x, x**2], axis=2)
            misses = np.einsum("prc,pc->pr", terms, np.linalg.pinv(terms, 1e-8) @ y) - y
            errors = np.hypot(misses.std(axis=1), rounding[target])
            losses += errors > 3 * errors.min()
    fits: Mask = losses <= 2 * losses.min()
    return fits


def stand_still(values: Floats) -> bool:
    """Whether from one row to the next every column moves by a little noise, and no more."""
    values = values[finite_rows(values)]
    if len(values) < 2 * _BLOCK:
        return False
    drift = np.abs(values[_BLOCK:] - values[:-_BLOCK]).mean(axis=0) / _BLOCK
    noise = np.abs(np.diff(values, 2, axis=0)).mean(axis=0)
    return bool(((10 * drift <= noise) & (10 * noise <= np.abs(values).max(axis=0))).all())
