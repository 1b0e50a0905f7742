"""Quick held-out trials of logarithms and projections, ahead of the full search."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from rbfhil.arrays import Floats, Mask, spaced
from rbfhil.model.stages import Chain, Logarithm
from rbfhil.train.auto.domain import MOST_INPUTS_FILLED, ratio_of_ends
from rbfhil.train.auto.growing_noise import WIDE_INPUT
from rbfhil.train.dataset import FEW_ROWS, ROWS_PER_UNKNOWN, Dataset, Scaler, joint_loss
from rbfhil.train.network.grow import PILOT_SIZES, pilots
from rbfhil.train.network.projection import Projection
from rbfhil.train.network.ridge import NOISE_FLOOR
from rbfhil.train.signal_path import SignalPath

GAIN = 0.9
"""The share of the error that a stage or a projection must leave at most. Less of a gain is mostly
luck, among so many that are tried, and it needs newer firmware."""
_FOLDS = 3  # A trial only has to rank the choices.
_LOGARITHM_FROM = 10.0  # The ratio of an input's ends. Below it, a few Gaussians do as well.
_SKEWED = 0.35  # The median over the largest. An evenly spread input is only passing near zero.

_OfSizes = Callable[[list[float]], float]


class Screening:
    """Every trial has the same rows and folds, so that their errors compare."""

    def __init__(self, path: SignalPath) -> None:
        rows, drawn = path.rows, spaced(len(path.rows.dataset), FEW_ROWS)
        self.path, self.kept = path, rows.kept[drawn]
        self.dataset = rows.weighed(rows.dataset).take(drawn)
        self.holdout = holdout = rows.holdout.take(drawn)
        folds = [(holdout.folds >= 0) & (holdout.folds % _FOLDS == fold) for fold in range(_FOLDS)]
        self.held = [held for held in folds if (held & holdout.scored).any() and not held.all()]

    def on(self, chains: Sequence[Chain]) -> Dataset:
        """The rows, with these features for their inputs."""
        values = np.column_stack([self.path.values_of([each])[self.kept] for each in chains])
        scaler = Scaler.of(values, self.dataset.sample_weight)
        return replace(self.dataset, inputs=scaler.apply(values))

    def error(self, chains: Sequence[Chain], of_sizes: _OfSizes = min) -> float:
        """The held-out error of the best size of pilot on these features, for each output."""
        dataset = self.on(chains)
        errors = [of_sizes(self._piloted(dataset.of_task(task))) for task in dataset.tasks]
        return joint_loss(np.array(errors))

    def _piloted(self, dataset: Dataset) -> list[float]:
        errors = np.zeros((len(PILOT_SIZES), *dataset.targets.shape))
        for held in self.held:
            nets = pilots(dataset.take(~held), self.holdout.blocked)
            errors[:, held] = [net.predict(dataset.inputs[held]) for net in nets]
        return [self.loss(each - dataset.targets) for each in errors]

    def loss(self, errors: Floats, rows: Mask | bool = True) -> float:
        """The geometric mean of the outputs' RMSEs, so that each output's gain counts alike."""
        weight = self.dataset.sample_weight * (self.holdout.scored & rows)
        return float(np.exp(np.log(weight @ errors**2 / weight.sum() + NOISE_FLOOR).mean() / 2))

    def with_logarithms(self) -> list[Chain]:
        """The path's chains, with a logarithm for each input that does clearly better so."""
        chains, wide = list(self.path.chains), spanning_decades(self.path) * bool(self.held)
        of_sizes: _OfSizes = min
        if self.path.exponentiates:  # The signal's has had its turn. Another may make a plane.
            wide = [feature for feature in wide if feature != self.path.rows.signal]
            of_sizes = _of_plane_and_best
        least = self.error(chains, of_sizes) if wide else 0
        for feature in wide:
            trial = _with_logarithm(chains, feature)
            if (error := self.error(trial, of_sizes)) < GAIN * least:
                chains, least = trial, error
        return chains

    def projections(self, most_error: float) -> list[Projection]:
        """Those with at most this share of the plain network's error, and less than any with
        fewer directions. The last is the best."""
        dataset, width = self.dataset, self.dataset.width
        most = min(MOST_INPUTS_FILLED, width - 1, len(dataset) // (2 * width * ROWS_PER_UNKNOWN))
        if not (most and self.held):
            return []
        held, useful = self.held[0], []
        nets = pilots(dataset.take(~held), self.holdout.blocked)
        plain = min(self.loss(net.predict(dataset.inputs) - dataset.targets, held) for net in nets)
        limit = most_error * plain
        for count in range(1, most + 1):
            trial = Projection.learn(dataset.take(~held), nets[-1], count)
            if (error := self.loss(trial.predict(dataset.inputs) - dataset.targets, held)) < limit:
                useful.append(Projection.learn(self.path.rows.dataset, nets[-1], count))
                limit = GAIN * error
        return useful


def as_a_power_law(path: SignalPath) -> SignalPath:
    """With a logarithmic output, the signal's logarithm too, if it may have one. That is so often
    right that it needs no screening."""
    if not (path.exponentiates and path.rows.signal in spanning_decades(path)):
        return path
    return path.with_chains(_with_logarithm(path.chains, path.rows.signal))


def _with_logarithm(chains: Sequence[Chain], feature: int) -> list[Chain]:
    logged = Chain(chains[feature].input, (Logarithm(),))
    return [*chains[:feature], logged, *chains[feature + 1 :]]


def _of_plane_and_best(errors: list[float]) -> float:
    return float(np.sqrt(errors[0] * min(errors)))


def spanning_decades(path: SignalPath) -> list[int]:
    """The features that are raw, positive and wide enough for a logarithm."""
    return [
        index
        for index, (chain, column) in enumerate(zip(path.chains, path.rows.inputs.T, strict=True))
        if not chain.stages
        and path.sources.count(chain.input) == 1
        and path.features[:, index].min() > 0
        and (not path.room or path.room.inputs[index].min > 0)
        and _is_wide(column, path.exponentiates)
    ]


def _is_wide(column: Floats, for_a_logarithm: bool) -> bool:
    if for_a_logarithm:
        return bool(column.max() >= WIDE_INPUT * column.min())
    is_skewed = np.median(column) < _SKEWED * column.max()
    return bool(is_skewed and ratio_of_ends(column) >= _LOGARITHM_FROM)
