"""Quick held-out trials of logarithms, filters and projections, ahead of the full search."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from rbfhil.arrays import Floats, Mask, spaced
from rbfhil.model.stages import Chain, Difference, Logarithm, LowPass
from rbfhil.progress import Progress
from rbfhil.train.auto.domain import ratio_of_ends
from rbfhil.train.baselines import held_out_errors
from rbfhil.train.dataset import Dataset, Scaler
from rbfhil.train.holdout import persists
from rbfhil.train.network.grow import grown
from rbfhil.train.network.projection import Projection
from rbfhil.train.network.ridge import NOISE_FLOOR, Network
from rbfhil.train.signal_path import SignalPath

# A trial only has to rank the choices, so it gets few rows, folds, centers and steps.
_MOST_ROWS, _FOLDS, _SIZES, _STEPS = 1500, 3, (0, 2, 4, 8), 5
_DESIGN_EFFECT_IN_TIME = 10.0  # Neighbors in time share their errors, so ten rows count as one.

_LOGARITHM_FROM = 10.0  # The ratio of an input's ends. Below it, a few Gaussians do as well.
_SKEWED = 0.35  # The median over the largest. An evenly spread input is only passing near zero.
_MOST_LOGARITHMS_TRIED = 4  # Each costs a trial.
_GAIN_OF_A_LOGARITHM = 0.8  # It refuses readings at or below zero, so it must clearly pay.
_GAIN_OF_A_FILTER = 0.93  # Less is mostly luck, among so many that are tried.
_MOST_FILTERS, _FILTERS_TRIED = 4, 3  # In all, and in each round of a forward selection.
_TIME_CONSTANTS = (2, 5, 10, 20, 50, 100, 200, 500, 1000, 2000, 5000, 10_000)
_BANK_TIME_CONSTANTS = (3.0, 10.0, 30.0, 100.0, 300.0, 1000.0)  # Fewer: each costs a whole trial.
_TIME_CONSTANTS_PER_BLOCK, _ALWAYS_TRIED = 3, 20
"""A filter must settle within a held-out block. A slower one remembers the fitted rows around the
block, and so scores well by acting as the log's clock."""
_TUNINGS = (1.5, 1.2, 1.08)  # The factors by which a time constant is moved, in turn.
_MOST_DIRECTIONS = 3  # With more, a projection gains little over each input's own scale.
_ROWS_PER_UNKNOWN = 10  # For a direction to be learned rather than fitted to noise.
_FEWEST_ROWS_FOR_A_LAG = 100
_GAIN_WORTH_A_REMARK = 0.8


class Screening:
    """Every trial has the same rows and folds, so that their errors compare."""

    def __init__(self, path: SignalPath) -> None:
        rows = path.rows
        drawn = spaced(len(rows.dataset), _MOST_ROWS)
        self._path, self._kept, self._rows = path, rows.kept[drawn], rows.dataset.take(drawn)
        blocks = 1 + np.count_nonzero(np.diff(rows.holdout.folds))
        block_rows = len(path.data.inputs) / (blocks if rows.holdout.blocked else _FOLDS)
        self._longest = max(block_rows / _TIME_CONSTANTS_PER_BLOCK, _ALWAYS_TRIED)
        holdout = rows.holdout.take(drawn)
        self._scored, self._design_effect = (
            holdout.scored,
            _DESIGN_EFFECT_IN_TIME if holdout.blocked else 1.0,
        )
        folds = [(holdout.folds >= 0) & (holdout.folds % _FOLDS == fold) for fold in range(_FOLDS)]
        self._held = [held for held in folds if (held & self._scored).any() and not held.all()]

    def logarithms(self, candidates: Sequence[int]) -> list[int]:
        """Those of these features that do clearly better as logarithms."""
        chosen: list[int] = []
        least = self._error(self._path.chains) if candidates else 0
        for feature in candidates[:_MOST_LOGARITHMS_TRIED]:
            error = self._error(with_logarithms(self._path, [*chosen, feature]).chains)
            if error < _GAIN_OF_A_LOGARITHM * least:
                chosen, least = [*chosen, feature], error
        return chosen

    def filters(self, progress: Progress) -> list[Chain]:
        """The path's chains, and after them the filters that help."""
        own = list(self._path.chains)
        forward, least = self._forward_selection(own, self._error(own), progress)
        bank, error = self._filter_bank()
        if error < _GAIN_OF_A_FILTER * least:
            return self._forward_selection(bank, error, progress)[0]
        return forward

    def _filter_bank(self) -> tuple[list[Chain], float]:
        """One low-pass on every input, less those that add nothing. A law that links several
        inputs also links their averages, and one filter at a time would never show that."""
        own = list(self._path.chains)
        plain = [chain for chain in own if not chain.keeps_state]
        stages = [LowPass(each) for each in _BANK_TIME_CONSTANTS if each <= self._longest]
        if not (1 < len(plain) <= _MOST_FILTERS and stages):
            return own, np.inf
        banks = [[Chain(c.input, (*c.stages, stage)) for c in plain] for stage in stages]
        banks = [[chain for chain in bank if chain not in own] for bank in banks]
        errors = [self._error(own + bank) for bank in banks]
        bank, error = banks[int(np.argmin(errors))], min(errors)
        for chain in list(bank):
            others = [other for other in bank if other != chain]
            if _GAIN_OF_A_FILTER * (trial := self._error(own + others)) < error:
                bank, error = others, trial
        return own + bank, error

    def _forward_selection(
        self, start: list[Chain], least: float, progress: Progress
    ) -> tuple[list[Chain], float]:
        chains, pool = list(start), list(self._filter_pool())
        values = self._values(pool).T
        for done in range(len(start) - len(self._path.chains), _MOST_FILTERS):
            progress("Trying filters", done, _MOST_FILTERS)
            dataset = self._dataset(chains)
            residuals = dataset.targets - self._pilot(dataset)[-1].predict(dataset.inputs)
            left = [self._unexplained(residuals, dataset.inputs, column) for column in values]
            ranked = [pool[index] for index in np.argsort(left) if pool[index] not in chains]
            trials = {new: self._error([*chains, new]) for new in ranked[:_FILTERS_TRIED]}
            best = min(trials, key=trials.__getitem__, default=None)
            if best is None or trials[best] > _GAIN_OF_A_FILTER * least:
                break
            best, least = self._tuned(chains, best, trials[best])
            chains.append(best)
        return chains, least

    def suggests_a_lag(self, residuals: Floats) -> bool:
        """Whether a filter would explain much of these residuals (rows, outputs) of the log."""
        if len(residuals) < _FEWEST_ROWS_FOR_A_LAG or not persists(residuals):
            return False
        own, inputs = Scaler.of(residuals, np.ones(len(residuals))), self._rows.inputs
        errors = own.apply(residuals[self._kept])
        unaided = min(self._loss(errors), self._unexplained(errors, inputs, 0 * inputs[:, 0]))
        trials = (self._values([chain])[:, 0] for chain in self._filter_pool())
        return any(
            self._unexplained(errors, inputs, each) < _GAIN_WORTH_A_REMARK * unaided
            for each in trials
        )

    def projections(self, most_error: float) -> list[Projection]:
        """Those with at most this share of the plain network's error, and less than any with
        fewer directions. The last is the best."""
        dataset, width = self._rows, self._rows.width
        counts = range(
            1, min(_MOST_DIRECTIONS, width - 1, len(dataset) // (_ROWS_PER_UNKNOWN * width)) + 1
        )
        if not (counts and self._held):
            return []
        held = self._held[0]
        fitted, tested = dataset.take(~held), held & self._scored
        pilots = self._pilot(fitted)
        limit = most_error * min(
            self._loss(net.predict(dataset.inputs) - dataset.targets, tested) for net in pilots
        )
        useful = []
        for count in counts:
            trial = Projection.learn(fitted, pilots[-1], count)
            if (
                error := self._loss(trial.predict(dataset.inputs) - dataset.targets, tested)
            ) < limit:
                useful.append(count)
                limit = _GAIN_OF_A_FILTER * error
        return [Projection.learn(self._path.rows.dataset, pilots[-1], count) for count in useful]

    def _filter_pool(self) -> Iterator[Chain]:
        for chain in self._path.chains:
            if not chain.keeps_state:
                filters = [
                    LowPass(float(each)) for each in _TIME_CONSTANTS if each <= self._longest
                ]
                yield Chain(chain.input, (*chain.stages, Difference()))
                yield from (Chain(chain.input, (*chain.stages, stage)) for stage in filters)

    def _tuned(self, chains: list[Chain], new: Chain, error: float) -> tuple[Chain, float]:
        for factor in _TUNINGS:
            if not isinstance(stage := new.stages[-1], LowPass):
                break
            for samples in stage.samples * factor, stage.samples / factor:
                moved = Chain(new.input, (*new.stages[:-1], LowPass(float(f"{samples:.3g}"))))
                if (
                    samples <= self._longest
                    and moved not in chains
                    and (trial := self._error([*chains, moved])) < error
                ):
                    new, error = moved, trial
                    break
        return new, error

    def _values(self, chains: Sequence[Chain]) -> Floats:
        """(rows, chains), standardized."""
        values = np.column_stack([self._path.values_of([each])[self._kept] for each in chains])
        return Scaler.of(values, self._rows.sample_weight).apply(values)

    def _dataset(self, chains: Sequence[Chain]) -> Dataset:
        return replace(self._rows, inputs=self._values(chains))

    def _pilot(self, dataset: Dataset) -> list[Network]:
        """A network of each size."""
        nets, rng = [Network.blank(dataset, True, self._design_effect)], np.random.default_rng(0)
        for size in _SIZES:
            nets.append(grown(dataset, nets[-1], size, _STEPS, rng).net)
        return nets[1:]

    def _error(self, chains: Sequence[Chain]) -> float:
        """The held-out error of the best size of network on these features."""
        dataset = self._dataset(chains)
        errors = np.zeros((len(_SIZES), *dataset.targets.shape))
        for held in self._held:
            nets = self._pilot(dataset.take(~held))
            errors[:, held] = [net.predict(dataset.inputs[held]) for net in nets]
        return min(self._loss(each - dataset.targets) for each in errors)

    def _unexplained(self, residuals: Floats, inputs: Floats, new: Floats) -> float:
        """The held-out error once a new feature corrects the residuals, by a gain that may vary
        with the other features."""
        terms = np.column_stack([inputs, new, new[:, None] * inputs, new**2, np.ones(len(new))])
        return self._loss(held_out_errors(terms, residuals, self._rows.sample_weight, self._held))

    def _loss(self, errors: Floats, rows: Mask | None = None) -> float:
        """The geometric mean of the outputs' RMSEs, so that each output's gain counts alike."""
        weight = self._rows.sample_weight * (self._scored if rows is None else rows)
        squares = weight @ errors**2 / (weight.sum() or 1) + NOISE_FLOOR
        return float(np.exp(np.log(squares).mean() / 2))


def spanning_decades(path: SignalPath) -> list[int]:
    """The features that are raw, positive and wide enough for a logarithm, widest first."""
    rows, sources = path.rows, path.sources
    ratios = {
        index: ratio_of_ends(rows.inputs[:, index])
        for index, chain in enumerate(path.chains)
        if not chain.stages
        and sources.count(chain.input) == 1
        and path.features[:, index].min() > 0
    }
    skewed = np.median(rows.inputs, axis=0) < _SKEWED * rows.inputs.max(axis=0)
    wide = [index for index, ratio in ratios.items() if ratio >= _LOGARITHM_FROM and skewed[index]]
    return sorted(wide, key=ratios.__getitem__, reverse=True)


def with_logarithms(path: SignalPath, features: Sequence[int]) -> SignalPath:
    chains = enumerate(path.chains)
    logged = [Chain(each.input, (Logarithm(),)) if n in features else each for n, each in chains]
    return path.with_chains(logged)
