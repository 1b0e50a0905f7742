"""Which outliers are glitches, and which are the sensor's own noise.

A glitch is rare, and stands apart from the noise. It leaves the log. Spikes that are frequent, or
that come in every size, will be in the next log too: they stay, and count in the stated error.
"""

from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree

from rbfhil.arrays import Floats, Indices, Mask, row_keys
from rbfhil.fitting.outliers import is_outlier
from rbfhil.model import formula
from rbfhil.model.model import Model
from rbfhil.train.auto.outliers import FAINT, GAP, Events, beyond, with_tails
from rbfhil.train.auto.places import Places
from rbfhil.train.auto.recurring import recurring
from rbfhil.train.auto.shapes import FEWEST_AGREEING
from rbfhil.train.auto.smoother import Smoother
from rbfhil.train.rows import Rows
from rbfhil.train.signal_path import SignalPath

_APART = 2.5  # A glitch is this many times as far off as the noise ever is, however long its tail.
_MANY_EVENTS, _FREQUENT = 20, 0.01  # So many, and in this share of the rows, have a rate to state.
_LONGEST_SPIKE = 3  # In rows.
_MOST_WRONG_PLACES = 3  # Each costs a further fit, and more are no longer slips.
_NEIGHBORS = 8  # To judge a point by. Among fewer, an odd one may be the curve's shape.


@dataclass(frozen=True, eq=False)
class Glitches:
    rows: Mask
    largest: Floats
    """How far off they are at worst, for each output."""
    unconfirmed: Mask
    """Rows that might be glitches too, but that they agree with each other."""


def glitches(path: SignalPath) -> Glitches:
    events, groups = path.outliers, path.data.groups
    odd = events.labels >= 0
    if groups is not None:  # An odd unit is one of those that the model will meet.
        odd &= (np.bincount(groups, odd) < np.bincount(groups) / 3)[groups]
    found, strays = odd & _stand_apart(events), odd & _are_short(events)
    if _are_frequent(events.labels, found):
        found &= beyond(path.targets, ~odd, GAP)
    if _are_frequent(events.labels, strays):
        strays = events.excess >= 1  # Past the ends of the range, spikes have only each other.
    found &= ~_of_the_sensor(path, events.residuals, found & np.isfinite(events.excess))
    # A reading beyond the others' inputs will be flagged, however often it comes.
    found = with_tails(found, events) | (strays & beyond(path.data.inputs, ~strays, 0))
    largest = np.abs(events.residuals[found]).max(axis=0, initial=0)
    return Glitches(found, largest, events.unconfirmed)


def spikes(path: SignalPath) -> Mask:
    """The outliers that would bend the curve. A stretch that is merely hard to fit is none."""
    events = path.outliers
    return (events.labels >= 0) & (_are_short(events) | _stand_apart(events))


def _of_the_sensor(path: SignalPath, residuals: Floats, suspects: Mask) -> Mask:
    """Those that stay in the log: they recur, or lie between even stops, where no row can
    contradict them. With no angle and no tolerance, a place that recurs is taken for a setpoint
    that was mistyped in the plan of every sweep."""
    if not (suspects.any() and (path.tolerances or any(item.period for item in path.inputs))):
        return np.zeros_like(suspects)
    kept = recurring(path.features, residuals, suspects)
    for stops in path.stops:
        kept |= suspects & stops.between
    return kept


def needs_more_rows(path: SignalPath, row: int, is_fitted: bool) -> bool:
    """Whether this of the path's `rows` shows a shape that is too fine for the rows about it."""
    alone = np.arange(len(path.targets)) == path.rows.kept[row]
    if any(stops.between[alone].any() for stops in path.stops):
        return True
    return not is_fitted and bool(recurring(path.features, path.outliers.residuals, alone).any())


def _are_short(events: Events) -> Mask:
    return np.asarray(np.bincount(events.labels + 1)[events.labels + 1] <= _LONGEST_SPIKE)


def _are_frequent(labels: Indices, rows: Mask) -> bool:
    return len(np.unique(labels[rows])) > max(_MANY_EVENTS, _FREQUENT * len(rows))


def _stand_apart(events: Events) -> Mask:
    """The rows beyond the first wide gap in the sizes of all residuals, or beyond any tail that
    the sound rows could have."""
    odd = events.labels >= 0
    sound = events.excess[~with_tails(odd, events)]
    sizes = np.r_[sound.max(initial=0), np.unique(events.excess[odd]), np.inf]
    least = sizes[1:][(sizes[1:] > _APART * sizes[:-1]).argmax()]
    if not _are_frequent(events.labels, odd):
        # In the longest tail that has a variance, the largest of n rows grows as the root of n.
        least = min(least, _APART * FAINT * np.sqrt(1 + np.sum(sound > FAINT)))
    return np.asarray(events.excess >= least)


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


def at_wrong_places(path: SignalPath, wrong: Mask, network: Model) -> Glitches | None:
    """These of the path's `rows` and their copies, among all the rows of its log. A place with
    many readings, or with some from another time, may be a real feature, so it stays in the log."""
    if not wrong.any():
        return None
    rows, keys = path.rows, row_keys(np.hstack([path.features, path.targets]))
    slips = wrong & (np.bincount(rows.places)[rows.places] < FEWEST_AGREEING)
    residuals = path.smooth_targets - formula.evaluate(path.unprojected(network), path.features)
    real = _of_the_sensor(path, residuals, np.isin(keys, keys[rows.kept[slips]]))
    slips &= ~np.isin(rows.places, rows.places[real[rows.kept]])
    errors = formula.evaluate(network, rows.inputs[slips]) - rows.targets[slips]
    found, doubted = (np.isin(keys, keys[rows.kept[each]]) for each in (slips, wrong & ~slips))
    return Glitches(found, np.abs(errors).max(axis=0, initial=0), doubted)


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
