"""The smooth curves among a teacher's candidates: the smoother, and for one input a spline."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from scipy.interpolate import PchipInterpolator

from rbfhil.arrays import Floats, Mask
from rbfhil.fitting.spread import on_a_grid
from rbfhil.train.auto.places import Places
from rbfhil.train.auto.smoother import Smoother
from rbfhil.train.dataset import FEW_ROWS, LEAST_NOISE
from rbfhil.train.rows import Rows

_MOST_SMOOTHING = 4.0  # In the usual distances of a place from the chord of its neighbors.


@dataclass(frozen=True, eq=False)
class Curve:
    predict: Callable[[Floats], Floats]
    errors: Floats
    suits: Mask
    """The outputs that it is a candidate for."""
    flexibility: None = None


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
    # With several inputs, their lengths can be tuned to fit noise, that of held-out places too.
    luck = np.sqrt(1 + 2 * width * (width > 1) / (rows.visits.max() + 1))  # Akaike's allowance.
    every = np.ones(targets.shape[1], bool)
    smooth = Curve(lambda points: smoother.predict(points)[0], luck * of_smoother, every)
    if width > 1:
        return [smooth], variances
    spline = Curve(_spline(smoother), of_spline, every)
    # Held-out errors can't show these faults, which lie at the places or close between them.
    fails = len(smoother.places) == 2 or _misses_an_edge(smoother) | _rings(smooth, spline, rows)
    return [replace(smooth, suits=every ^ fails), spline], variances


def _spline(smoother: Smoother) -> Callable[[Floats], Floats]:
    """It never overshoots (Fritsch and Butland, 1984). Its knots are smoothed only as far as the
    places are rough."""
    x, y, most = _knots(smoother.places)
    if len(x) == 1:
        return lambda inputs: y.repeat(len(inputs), axis=0)
    smoothed = smoother.predict(x[:, None])[0].clip(y - most, y + most)
    spline = PchipInterpolator(x, np.where(_misses_an_edge(smoother), y, smoothed))
    # A cubic runs wild far past close knots, as when a block that holds the log's end is held out.
    ends = 2 * x[0] - x[1], 2 * x[-1] - x[-2]

    def predict(inputs: Floats) -> Floats:
        near = inputs[:, 0].clip(*ends)
        found: Floats = spline(near)
        if (far := near != inputs[:, 0]).any():
            found[far] += smoother.predict(inputs[far])[0] - smoother.predict(near[far, None])[0]
        return found

    return predict


def _knots(places: Places) -> tuple[Floats, Floats, Floats]:
    """The places in order, and for each output how far their noise may have moved them."""
    x, first = np.unique(places.inputs[:, 0], return_index=True)
    y = places.targets[first]
    chords = y[:-2] + (y[2:] - y[:-2]) * ((x[1:-1] - x[:-2]) / (x[2:] - x[:-2]))[:, None]
    roughness = np.median(np.abs(y[1:-1] - chords), axis=0) if len(x) > 2 else 0 * y[0]
    return x, y, _MOST_SMOOTHING * roughness


def _misses_an_edge(smoother: Smoother) -> Mask:
    """Whether the smoother takes a step or a corner for noise, which the other places lack."""
    most = _knots(smoother.places)[2] + LEAST_NOISE
    return np.asarray(np.sqrt(smoother.noise.mean(axis=0)) > most)


def _rings(smooth: Curve, spline: Curve, rows: Rows) -> Mask:
    """Whether the smoother goes to and fro where the places go one way."""
    along = on_a_grid(rows.ends[0], rows.ends[1], FEW_ROWS)
    lines = np.array([smooth.predict(along), spline.predict(along)])
    spans = np.abs(lines[:, -1] - lines[:, 0])
    detour, least = (np.abs(np.diff(lines, axis=1)).sum(axis=1) - spans) / (spans[1] + 1e-30)
    return np.asarray((least < 0.002) & (detour > least + 0.002))
