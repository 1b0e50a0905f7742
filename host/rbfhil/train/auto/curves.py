"""The smooth curves among a teacher's candidates: the smoother, and for one input a spline."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.interpolate import PchipInterpolator

from rbfhil.arrays import Floats, Mask
from rbfhil.fitting.spread import on_a_grid
from rbfhil.train.auto.domain import MOST_INPUTS_FILLED
from rbfhil.train.auto.places import Places
from rbfhil.train.auto.smoother import Smoother
from rbfhil.train.rows import Rows

_MOST_SMOOTHING = 4.0  # In the usual distances of a place from the chord of its neighbors.
_POINTS_CHECKED = 400  # Several in each gap of a table, which shows any overshoot.


@dataclass(frozen=True, eq=False)
class Curve:
    predict: Callable[[Floats], Floats]
    errors: Floats
    unknowns: int


def curves(smoother: Smoother, rows: Rows, used: Mask) -> tuple[list[Curve], Floats]:
    """With the variance (rows, outputs) that the smoother expects at each row that is held out."""
    inputs, targets, width = rows.dataset.inputs, rows.dataset.targets, rows.dataset.width
    of_smoother, of_spline, variances = np.zeros((3, *targets.shape))
    for held in rows.holdout.held:
        others = smoother.on(Places.of(rows, used & ~held))
        means, variances[held] = others.predict(inputs[held])
        of_smoother[held] = means - targets[held]
        if width == 1:
            of_spline[held] = _spline(others)(inputs[held]) - targets[held]
    # The hyperparameters were tuned on the held-out places too. This is Akaike's allowance.
    luck = np.sqrt(1 + 2 * width / (rows.visits.max() + 1))
    # The smoother's evidence has paid for its detail already, so it counts as having no unknowns.
    smooth = Curve(lambda points: smoother.predict(points)[0], luck * of_smoother, 0)
    if width > 1:
        return [smooth], variances
    spline = Curve(_spline(smoother), luck * of_spline, len(smoother.places))
    along = on_a_grid(rows.ends[0], rows.ends[1], _POINTS_CHECKED)
    alone = len(smoother.places) == 2 or _rings(smooth.predict(along), spline.predict(along))
    return [spline] if alone else [smooth, spline], variances


def without_bystanders(smoother: Smoother, rows: Rows, used: Mask) -> Smoother:
    """Where the inputs move as one, the means can't say which of them is the sensor. But a
    bystander, such as the room's temperature, goes on drifting while the target dwells."""
    dataset = rows.dataset.take(used)
    if dataset.width > MOST_INPUTS_FILLED or not rows.moves_as_one:
        return smoother

    def error(each: Smoother) -> float:
        on_rows = np.mean((each.predict(dataset.inputs)[0] - dataset.targets) ** 2)
        held_out = np.median((each.leave_one_out()[0] - each.places.targets) ** 2)
        return float(on_rows + held_out) * (dataset.width if each is smoother else 1)

    alone = [Smoother.fit(smoother.places, rows, axis) for axis in range(dataset.width)]
    return min([smoother, *alone], key=error)


def _spline(smoother: Smoother) -> Callable[[Floats], Floats]:
    """It never overshoots (Fritsch and Butland, 1984). Its knots are smoothed only as far as the
    places are rough, so it keeps a step or a corner that the smoother takes for noise."""
    x, first = np.unique(smoother.places.inputs[:, 0], return_index=True)
    y = smoother.places.targets[first]
    if len(x) == 1:
        return lambda inputs: y.repeat(len(inputs), axis=0)
    if len(x) > 2:
        chords = y[:-2] + (y[2:] - y[:-2]) * ((x[1:-1] - x[:-2]) / (x[2:] - x[:-2]))[:, None]
        most = _MOST_SMOOTHING * np.median(np.abs(y[1:-1] - chords), axis=0)
        y = smoother.predict(x[:, None])[0].clip(y - most, y + most)
    spline = PchipInterpolator(x, y)
    return lambda inputs: spline(inputs[:, 0])


def _rings(smoothed: Floats, splined: Floats) -> bool:
    """Whether the smoother goes to and fro where the places go one way. Held-out errors can't show
    that, as it happens between the places."""
    span = np.abs(splined[-1] - splined[0])
    detour, least = (
        np.abs(np.diff(each, axis=0)).sum(axis=0) - np.abs(each[-1] - each[0])
        for each in (smoothed, splined)
    )
    return bool(((least < span / 10) & (detour > least + span / 500)).all())
