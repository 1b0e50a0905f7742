"""The rows that models are compared on: distinct, weighted, few enough, and split into folds."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from msgspec import structs
from scipy.stats import rankdata

from rbfhil.arrays import Floats, Indices, Mask, row_keys
from rbfhil.fitting.places import place_means
from rbfhil.fitting.setpoints import find_places
from rbfhil.model.model import Model
from rbfhil.train.dataset import MANY_ROWS, Dataset, Scaler
from rbfhil.train.holdout import Holdout, by_group, by_order, by_place
from rbfhil.train.network.ridge import StandardNetwork
from rbfhil.train.nominal import with_noise_in_the_target

_FEWEST_DISTINCT_ROWS = 10  # With fewer, the file is a table of cases, and copies are meant.
_CELLS = 64  # Along each column: fine enough to hold one dwell, and coarse enough to fill.
_CROWD = 8  # A cell may count for this many typical cells, so that real density still counts.
_INSEPARABLE = 0.97  # A rank correlation at which noise decides between two inputs.


@dataclass(frozen=True, eq=False)
class Rows:
    blank: Model
    """The columns' names and ranges, with no centers and standardizing scales."""
    input_scaler: Scaler
    target_scaler: Scaler
    dataset: Dataset
    kept: Indices
    """Which of the given rows these are."""
    inputs: Floats
    targets: Floats
    """In the user's units."""
    places: Indices
    """Each row's place."""
    setpoints: bool
    """Whether the log repeats setpoints."""
    groups: Indices | None
    holdout: Holdout
    is_curve: bool
    """Whether each row stands alone and maps the user's own inputs to a number, so that slopes and
    plots make sense."""
    domain: Floats | None = None
    """Inputs like those of new readings, if only these points of the inputs' box can occur."""
    tolerances: Floats | None = None
    """(rows, outputs): how much error each row is allowed, in proportion to the others."""

    @classmethod
    def of(
        cls,
        named: Model,
        inputs: Floats,
        targets: Floats,
        groups: Indices | None = None,
        in_time: bool = False,
    ) -> "Rows":
        distinct, sample_weight = distinct_rows(inputs, targets, groups)
        blank, input_scaler, target_scaler, everything = standardized(
            named, inputs[distinct], targets[distinct], sample_weight
        )
        dataset, drawn = everything.thinned(MANY_ROWS, np.random.default_rng(0))
        kept = distinct[drawn]
        groups = None if groups is None else groups[kept]

        places, setpoints = np.arange(len(kept)), False
        series = named.is_series or in_time
        if is_curve := not (series or named.classifies):
            places, setpoints = find_places(dataset.inputs, dataset.targets)
        names = [item.name for item in named.inputs]
        holdout = by_order(everything, names, series).take(drawn)
        if setpoints or not holdout.blocked:
            holdout = by_place(dataset, places, holdout, setpoints)
        if groups is not None:
            holdout = by_group(dataset, groups, holdout)
        if is_curve:
            dataset = with_noise_in_the_target(dataset, places)
        columns = blank, input_scaler, target_scaler, dataset, kept, inputs[kept], targets[kept]
        return cls(*columns, places, setpoints, groups, holdout, is_curve)

    @property
    def ends(self) -> Floats:
        """The low and the high end of the range (2, inputs), standardized."""
        return self.input_scaler.apply(np.array(self.blank.input_range))

    @cached_property
    def tied(self) -> Mask:
        """(inputs, inputs): the pairs that move together, so that the rows run along one line."""
        ranks = rankdata(place_means(self.places, self.inputs), axis=0)
        ranks = Scaler.of(ranks, np.ones(len(ranks))).apply(ranks)
        alike = np.abs(ranks.T @ ranks) > _INSEPARABLE * len(ranks)
        return alike & ~np.eye(len(alike), dtype=bool)

    @property
    def place_count(self) -> int:
        return int(self.places.max()) + 1

    @property
    def signal(self) -> int:
        """The input that goes most closely with a target."""
        return int(np.abs(self.dataset.targets.T @ self.dataset.inputs).max(axis=0).argmax())

    @property
    def too_few_places(self) -> bool:
        """A plane takes a place for each input and one more. A bend takes as many. One checks."""
        return self.place_count < 2 * self.dataset.width + 3

    @cached_property
    def precisions(self) -> Floats:
        """(rows, outputs): what a row's squared error is multiplied by. It is 1 on average."""
        if self.tolerances is None:
            return np.ones_like(self.targets)
        return np.asarray(self.tolerances**-2 / np.mean(self.tolerances**-2, axis=0))

    def weighed(self, dataset: Dataset, task: Mask | slice = slice(None)) -> Dataset:
        """These rows, each counting by the tolerances of these outputs."""
        precision = self.precisions[:, task].mean(axis=1)
        return replace(dataset, sample_weight=dataset.sample_weight * precision)

    @property
    def place_weights(self) -> Floats:
        """1, but less for the places of a long dwell."""
        return np.minimum(np.bincount(self.places, self.dataset.sample_weight), 1.0)

    @property
    def visits(self) -> Indices:
        """Each row's place, numbered apart in each fold: two groups may visit the same one."""
        return np.unique(row_keys(np.c_[self.places, self.holdout.folds]), return_inverse=True)[1]

    def model(self, network: StandardNetwork) -> Model:
        """The network in the user's units, with scaled inputs that stay within plus or minus 1."""
        geometry = network.geometry
        scales = np.exp(geometry.log_scales)
        shrink = 1 / ((np.abs(self.ends).max(axis=0) * scales).max() or 1.0)
        scales *= shrink
        coefficients = network.coefficients * self.target_scaler.spread[:, None]
        return replace(
            _rescaled(self.blank, self.input_scaler.mean, scales / self.input_scaler.spread),
            centers=geometry.centers * scales,
            sigmas=np.exp(geometry.log_sigmas) * shrink,
            weights=coefficients[:, : len(geometry)],
            linear=coefficients[:, len(geometry) : -1] / scales if network.prior.linear else None,
            bias=coefficients[:, -1] + self.target_scaler.mean,
        )


def standardized(
    named: Model, inputs: Floats, targets: Floats, sample_weight: Floats
) -> tuple[Model, Scaler, Scaler, Dataset]:
    """Every lag of a channel is standardized alike, about an offset that float32 holds."""
    channels = Scaler.of(inputs[:, : len(named.channels)], sample_weight)
    offsets = channels.mean.astype(np.float32).astype(float)
    of_inputs = Scaler(np.tile(offsets, named.lags), np.tile(channels.spread, named.lags))
    classes = bool(named.classifies)
    of_targets = Scaler.of(targets, sample_weight, alike=classes)
    dataset = Dataset(of_inputs.apply(inputs), of_targets.apply(targets), sample_weight, classes)
    return _rescaled(named, of_inputs.mean, 1 / of_inputs.spread), of_inputs, of_targets, dataset


def _rescaled(model: Model, offsets: Floats, scales: Floats) -> Model:
    inputs = zip(model.inputs, offsets.tolist(), scales.tolist(), strict=True)
    return replace(
        model,
        inputs=tuple(
            structs.replace(item, offset=offset, scale=scale) for item, offset, scale in inputs
        ),
    )


def distinct_rows(
    inputs: Floats, targets: Floats, groups: Indices | None
) -> tuple[Indices, Floats]:
    """The first of each set of equal rows, and its weight.

    A held-out row must have no copy among the fitted ones, unless another group measured it too.
    """
    table = np.column_stack([inputs, targets, *([] if groups is None else [groups])])
    _, first, copies = np.unique(row_keys(table), return_index=True, return_counts=True)
    if len(first) < _FEWEST_DISTINCT_ROWS:
        first, copies = np.arange(len(inputs)), np.ones(len(inputs), dtype=np.intp)
    order = first.argsort()
    rows = first[order]
    return rows, _discount_dwells(table[rows], copies[order] / np.median(copies))


def _discount_dwells(table: Floats, sample_weight: Floats) -> Floats:
    """A long dwell at one operating point says less than its number of rows."""
    span = np.ptp(table, axis=0)
    cells = np.rint((table - table.min(axis=0)) * (_CELLS / np.where(span > 0, span, 1)))
    keys = row_keys(cells.astype(np.uint8))
    _, first, cell = np.unique(keys, return_index=True, return_inverse=True)
    crowd = np.bincount(cell, sample_weight).astype(float)
    typical = np.median(crowd[~_of_spikes(cells[first], crowd)])
    discounted: Floats = sample_weight * np.minimum(1, _CROWD * typical / crowd)[cell]
    return discounted


def _of_spikes(cells: Floats, crowd: Floats) -> Mask:
    """The cells that differ in just one column from a far fuller one. Spiky noise makes many, and
    beside them every ordinary cell would pass for a dwell."""
    found = np.zeros(len(cells), bool)
    if crowd.max() <= _CROWD * np.median(crowd):
        return found
    hashes = cells.astype(np.int64) * np.random.default_rng(0).integers(2**48, size=cells.shape[1])
    for others in hashes.sum(axis=1) - hashes.T:
        line, fullest = np.unique(others, return_inverse=True)[1], np.zeros(len(cells))
        np.maximum.at(fullest, line, crowd)
        found |= fullest[line] > _CROWD * crowd
    return found
