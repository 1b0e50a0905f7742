"""Which rows to hold out together, so that a score says how the model will do on new data.

The outermost places are always fitted, since holding them out would test extrapolation. For the
same reason, blocks are the longest that leave 95% of their rows within the range of the others.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from rbfhil.arrays import Floats, Indices, Mask, unit_box
from rbfhil.fitting.places import place_means
from rbfhil.train.dataset import Dataset

NEGLIGIBLE = 0.01  # Of an error. Held-out rows can't vouch for a smaller gain, or loss.
_ALWAYS_FITTED = -1
_FOLDS = 5  # Each costs a whole search, and fewer would fit too little of the data.
_BLOCKS = (5, 10, 20)  # Long blocks show drift, and short ones stay within the others' range.
_MOST_BEYOND = 0.05  # The share of held-out rows that may test extrapolation, which is not claimed.
_MARGIN_OF_A_GROUP = 0.05  # Of each range. Another unit's readings shift by about this much.
_LEAST_SHARE_SCORED = 0.5  # A figure from fewer of the rows would not be the model's.
_STRETCHES = 50  # Few enough to average noise away, and enough to show a column that wanders.
_PERSISTENT = 0.4
"""The correlation between neighboring rows above which a column is taken for a signal in time."""


@dataclass(frozen=True, eq=False)
class Holdout:
    folds: Indices
    """The fold that holds out each row."""
    scored: Mask
    """The held-out rows that lie within the range of the fitted ones."""
    clusters: Indices
    """Rows whose errors are alike, and so count as one when two models are compared."""
    description: str
    blocked: bool = False
    """Whether neighboring rows share errors, as in a log in time order."""
    grouped: bool = False

    def take(self, rows: Indices) -> "Holdout":
        return replace(
            self, folds=self.folds[rows], scored=self.scored[rows], clusters=self.clusters[rows]
        )

    @property
    def held(self) -> list[Mask]:
        """Each fold's rows."""
        return [self.folds == fold for fold in np.unique(self.folds[self.scored])]

    def drifts(self, errors: Floats) -> bool:
        """Whether these held-out errors show that something which is not logged is changing. Where
        whole runs are held out, the score has met their drift already."""
        return self.blocked and not self.grouped and persists(errors)


def persists(values: Floats) -> bool:
    """Whether some column carries on from row to row, as noise does not."""
    least = max(_PERSISTENT, 3 / np.sqrt(len(values)))
    return bool(np.any((values[1:] * values[:-1]).sum(axis=0) > least * (values**2).sum(axis=0)))


def by_order(dataset: Dataset, names: Sequence[str], series: bool) -> Holdout:
    """Blocks for a log in time order, and interleaved rows otherwise."""
    inputs, rows = dataset.inputs.T, len(dataset)
    key = next((index for index, column in enumerate(inputs) if _is_sorted(column)), None)
    order = inputs[key] if key is not None else next(filter(_is_sorted, dataset.targets.T), None)
    if series or any(_wanders(column, order) for column in inputs):
        return _in_blocks(dataset)
    why = (
        "neighboring rows are unrelated" if key is None else f"the file is a sweep of {names[key]}"
    )
    return Holdout(
        _interleave(rows), np.ones(rows, bool), np.arange(rows), f"interleaved rows, as {why}"
    )


def by_place(dataset: Dataset, places: Indices, ordered: Holdout, setpoints: bool) -> Holdout:
    """Interleaved places, each held out whole. The outermost are always fitted: holding them out
    would test extrapolation, which a model does not claim."""
    first_rows = np.unique(places, return_index=True)[1]
    folds = np.empty(len(first_rows), np.intp)
    folds[first_rows.argsort()] = _interleave(len(first_rows))
    ends = np.unique(places[[dataset.inputs.argmin(axis=0), dataset.inputs.argmax(axis=0)]])
    if len(folds) >= 2 * len(ends):
        folds[ends] = _ALWAYS_FITTED
    description = "whole places, as the log repeats setpoints" if setpoints else ordered.description
    return Holdout(folds[places], folds[places] >= 0, places, description)


def by_group(dataset: Dataset, groups: Indices, ungrouped: Holdout) -> Holdout:
    """Whole groups, unless they cover such different ranges that none can test the others."""
    groups = np.unique(groups, return_inverse=True)[1]
    folds = groups % _FOLDS
    scored = np.zeros(len(dataset), bool)
    for fold in np.unique(folds) if groups.any() else ():
        held = folds == fold
        scored[held] = ~_beyond_the_rest(dataset, held, _MARGIN_OF_A_GROUP)
        if not scored[held].any():
            folds[held] = _ALWAYS_FITTED
    if dataset.sample_weight @ scored < _LEAST_SHARE_SCORED * dataset.count:
        why = "No group could be held out, as each covers a range of its own"
        return replace(ungrouped, description=f"{ungrouped.description}. {why}")
    description = f"each of {groups.max() + 1} groups whole, as a new one would be"
    return replace(ungrouped, folds=folds, scored=scored, description=description, grouped=True)


def by_unit(units: Indices, scored: Mask) -> Holdout:
    """Whole units, for a model that has room for them however far apart their readings lie."""
    units = np.unique(units, return_inverse=True)[1]
    description = f"each of {units.max() + 1} units whole, as a new one would be until calibrated"
    return Holdout(units % _FOLDS, scored, units, description, grouped=True)


def _in_blocks(dataset: Dataset) -> Holdout:
    """The longest blocks, which show drift best, that stay in the range of the other rows."""
    weight = dataset.sample_weight
    elapsed = (np.cumsum(weight) - weight / 2) / dataset.count
    clusters = np.unique((elapsed * _BLOCKS[-1]).astype(np.intp), return_inverse=True)[1]
    for count in _BLOCKS:
        blocks = np.unique((elapsed * count).astype(np.intp), return_inverse=True)[1]
        text = f"{blocks[-1] + 1} blocks of consecutive rows, as neighbors in time are alike"
        holdout = Holdout(blocks % _FOLDS, np.ones(len(blocks), bool), clusters, text, blocked=True)
        beyond = sum(weight[held] @ _beyond_the_rest(dataset, held) for held in holdout.held)
        if beyond <= _MOST_BEYOND * dataset.count:
            break
    return holdout


def _beyond_the_rest(dataset: Dataset, held: Mask, margin: float = 0) -> Mask:
    """Which of the held rows lie outside the range of the others."""
    beyond = np.zeros(held.sum(), dtype=bool)
    for column in dataset.inputs.T:
        slack = margin * np.ptp(column)
        beyond |= column[held] < column[~held].min() - slack
        beyond |= column[held] > column[~held].max() + slack
    return beyond


def _interleave(rows: int) -> Indices:
    """Every short run of rows has one of each fold. A fixed cycle could lock onto a grid's."""
    runs = np.tile(np.arange(_FOLDS), (-(-rows // _FOLDS), 1))
    return np.random.default_rng(0).permuted(runs, axis=1).ravel()[:rows]


def _moves(column: Floats) -> tuple[Floats, int]:
    """A column's changes, and how many runs in one direction they make."""
    steps = np.diff(column)
    steps = steps[steps != 0]
    return steps, 1 + int(np.count_nonzero(np.diff(steps > 0)))


def _is_sorted(column: Floats) -> bool:
    """Whether the column climbs or falls, perhaps starting over, or goes there and back.

    In a slow sweep or at a level, noise outweighs the steps. So a coarse copy is tried too.
    """
    stretches = np.arange(len(column)) * min(len(column), _STRETCHES) // len(column)
    for values in column, np.rint(_STRETCHES * unit_box(place_means(stretches, column))):
        steps, runs = _moves(values)
        rising = np.sum(steps > 0) / max(len(steps), 1)
        if len(steps) > 1 and (max(rising, 1 - rising) >= 0.85 or runs <= min(4, len(steps) / 4)):
            return True
    return False


def _wanders(column: Floats, order: Floats | None) -> bool:
    """Whether neighboring rows are alike in this column, beyond what sorting explains."""
    steps, runs = _moves(column)
    if not len(steps):
        return False
    rest = column - column.mean()
    if order is not None:
        if _is_sorted(column) or np.abs(steps).sum() >= 0.9 * runs * np.ptp(column):
            return False  # An axis of a grid crosses its whole range on every run.
        trend = np.vander(order, 4)
        rest = column - trend @ np.linalg.lstsq(trend, column)[0]
    return persists(rest)
