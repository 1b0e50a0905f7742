"""Rows that are plainly wrong. One test finds them, against whatever can predict them best."""

import numpy as np
from scipy.spatial import KDTree

from rbfhil.arrays import Floats, Indices, Mask
from rbfhil.fitting.outliers import is_outlier
from rbfhil.train.auto.places import Places
from rbfhil.train.auto.smoother import Smoother
from rbfhil.train.dataset import LEAST_NOISE, Dataset
from rbfhil.train.network.grow import PILOT_SIZES, PILOT_STEPS, grown
from rbfhil.train.network.ridge import StandardNetwork
from rbfhil.train.rows import Rows

_MOST_WRONG_PLACES = 3  # Each costs a further fit, and more are no longer slips.
_NEIGHBORS = 8  # To judge a point by. Among fewer, an odd one may be the curve's shape.


def stray_readings(dataset: Dataset, places: Indices) -> Mask:
    """The readings that lie far from their place's median, in an input or a target."""
    columns = np.hstack([dataset.inputs, dataset.targets])
    judged: Mask = np.bincount(places)[places] >= 3  # Of two, either may be the wrong one.
    if not judged.any():
        return judged
    residuals, nearby = np.zeros((2, *columns.shape))
    for place in np.unique(places[judged]):
        rows = places == place
        residuals[rows] = np.abs(columns[rows] - np.median(columns[rows], axis=0))
        nearby[rows] = np.median(residuals[rows], axis=0)
    usual = np.quantile(residuals[judged], 0.75, axis=0).clip(LEAST_NOISE)
    return np.asarray(is_outlier(residuals, usual, nearby).any(axis=1))


def spikes(dataset: Dataset) -> Mask:
    """The rows that lie far from a pilot fit, which leaves them out as it grows."""
    found, rng = np.zeros(len(dataset), bool), np.random.default_rng(0)
    # Among few rows, or where the target is a class or a flag, an odd value proves nothing.
    if max(len(np.unique(column)) for column in dataset.targets.T) < 5 * _NEIGHBORS:
        return found
    pilot = StandardNetwork.blank(dataset, True, design_effect=3)  # Too stiff to follow a spike.
    for size in PILOT_SIZES:
        pilot = grown(dataset.take(~found), pilot, size, PILOT_STEPS, rng).net
        residuals = np.abs(dataset.targets - pilot.predict(dataset.inputs))
        usual = np.median(residuals, axis=0).clip(LEAST_NOISE)
        found = np.asarray(is_outlier(residuals, usual).any(axis=1))
        points = dataset.inputs * np.exp(pilot.geometry.log_scales)
        near = np.asarray(KDTree(points).query(points[found], _NEIGHBORS + 1, eps=1)[1])[:, 1:]
        nearby = np.quantile(residuals[near], 0.7, axis=1)
        found[found] = is_outlier(residuals[found], usual, nearby).any(axis=1)
    return found


def without_wrong_places(rows: Rows, used: Mask) -> tuple[Smoother, Mask]:
    """The smoother through these rows but for a few places, and the rows of those."""
    wrong = np.zeros_like(used)
    smoother = Smoother.fit(Places.of(rows, used), rows)
    for _ in range(_MOST_WRONG_PLACES):
        if (place := _wrong_place(smoother, rows)) is None:
            break
        wrong |= rows.places == np.unique(rows.places[used & ~wrong])[place]
        smoother = Smoother.fit(Places.of(rows, used & ~wrong), rows)
    return smoother, wrong


def _wrong_place(smoother: Smoother, rows: Rows) -> int | None:
    """A place that its neighbors contradict, while they agree with each other without it."""
    places, width = smoother.places, rows.dataset.width
    if len(places) < _NEIGHBORS * width:
        return None
    means, variances = smoother.leave_one_out()
    squares: Floats = (means - places.targets) ** 2 / (variances + 1e-30)
    suspect, output = np.unravel_index(squares.argmax(), squares.shape)
    point, others = places.inputs[suspect], places.take(np.arange(len(places)) != suspect)
    inner = (others.inputs.min(axis=0) <= point) & (point <= others.inputs.max(axis=0))
    # Only a place with much of all the error is worth the further fit.
    if not inner.all() or squares[suspect, output] < len(places) / 4:
        return None
    rest = Smoother.fit(others, rows)
    mean, variance = (each[0, output] for each in rest.predict(point[None]))
    near = KDTree(others.inputs).query(point, 2 * width + 2)[1]
    nearby = np.abs(rest.leave_one_out()[0] - others.targets)[near, output].max()
    usual = np.sqrt(variance + rest.noise[:, output].mean())
    return (
        int(suspect) if is_outlier(mean - places.targets[suspect, output], usual, nearby) else None
    )
