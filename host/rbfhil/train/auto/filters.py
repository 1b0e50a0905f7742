"""Choosing the filters that help, by forward selection among quick trials."""

from collections.abc import Iterator, Sequence

import numpy as np

from rbfhil.arrays import Floats
from rbfhil.model.stages import Chain, Difference, LowPass
from rbfhil.progress import Progress
from rbfhil.train.auto.screening import GAIN, Screening
from rbfhil.train.baselines import held_out_errors
from rbfhil.train.dataset import Scaler
from rbfhil.train.holdout import persists
from rbfhil.train.network.grow import pilots

FEWEST_ROWS = 100  # Among fewer, some filter or projection would always help by luck.
_MOST_FILTERS = 4  # And as many are tried in each round. Each costs a trial.
_TIME_CONSTANTS = (2, 5, 10, 20, 50, 100, 200, 500, 1000, 2000, 5000, 10_000)
_TUNINGS = (1.5, 1.2, 1.08)  # The factors by which a time constant is moved, in turn.


def with_filters(trials: Screening, progress: Progress, timeless: Sequence[Chain]) -> list[Chain]:
    """The path's chains, and after them the filters that help. The `timeless` ones get none."""
    own, added = list(trials.path.chains), list[Chain]()
    if not (pool := _pool(trials, timeless)):
        return own
    least = trials.error(own)
    while len(added) < _MOST_FILTERS:
        progress("Trying filters", len(added), _MOST_FILTERS)
        moves = _moves(trials, pool, added)
        errors = {move: trials.error([*own, *added, *move]) for move in moves}
        best = min(errors, key=errors.__getitem__, default=())
        if not best or errors[best] > GAIN * least:
            break
        added, least = [*added, *best], errors[best]
        for chain in best:
            others = [each for each in added if each != chain]
            if len(best) > 1 and GAIN * (without := trials.error(own + others)) < least:
                added, least = others, without
            else:
                tuned, least = _tuned(trials, own + others, chain, least)
                added = [*others, tuned]
    return own + added


def suggests_a_lag(trials: Screening, residuals: Floats) -> bool:
    """Whether a filter would explain much of these residuals (rows, outputs) of the log."""
    if len(residuals) < FEWEST_ROWS or not persists(residuals):
        return False
    errors = Scaler.of(residuals, np.ones(len(residuals))).apply(residuals[trials.kept])
    inputs = trials.dataset.inputs
    unaided = min(trials.loss(errors), _unexplained(trials, errors, inputs, 0 * inputs[:, :1]))
    aided = (
        _unexplained(trials, errors, inputs, trials.on([each]).inputs) for each in _pool(trials)
    )
    return any(each < GAIN**2 * unaided for each in aided)


def _moves(trials: Screening, pool: list[Chain], added: list[Chain]) -> Iterator[tuple[Chain, ...]]:
    """The filters that best explain what a pilot misses. At first, also one low-pass on every
    input: a law that links inputs also links their averages, which one alone would never show."""
    chains = [*trials.path.chains, *added]
    dataset = trials.on(chains)
    residuals = dataset.targets - pilots(dataset, in_time=True)[-1].predict(dataset.inputs)
    left = {
        chain: _unexplained(trials, residuals, dataset.inputs, trials.on([chain]).inputs)
        for chain in pool
        if chain not in chains
    }
    yield from ((chain,) for chain in sorted(left, key=left.__getitem__)[:_MOST_FILTERS])
    for samples in () if added else _TIME_CONSTANTS[1::2]:
        bank = tuple(chain for chain in left if chain.stages[-1] == LowPass(samples))
        if 1 < len(bank) <= _MOST_FILTERS:
            yield bank


def _pool(trials: Screening, timeless: Sequence[Chain] = ()) -> list[Chain]:
    stages: list[Difference | LowPass] = [Difference()]
    stages += [LowPass(float(each)) for each in _TIME_CONSTANTS if each <= _longest(trials)]
    plain = [chain for chain in trials.path.chains if not (chain.keeps_state or chain in timeless)]
    return [Chain(chain.input, (*chain.stages, stage)) for chain in plain for stage in stages]


def _longest(trials: Screening) -> float:
    """A filter must settle within a held-out block, in three time constants. A slower one remembers
    the fitted rows around the block, and so scores well by acting as the log's clock."""
    blocks = 1 + np.count_nonzero(np.diff(trials.holdout.folds)) if trials.holdout.blocked else 3
    return max(len(trials.path.data.inputs) / blocks / 3, FEWEST_ROWS / 5)


def _tuned(trials: Screening, others: list[Chain], new: Chain, error: float) -> tuple[Chain, float]:
    for factor in _TUNINGS:
        if not isinstance(stage := new.stages[-1], LowPass):
            break
        for samples in stage.samples * factor, stage.samples / factor:
            moved = Chain(new.input, (*new.stages[:-1], LowPass(float(f"{samples:.3g}"))))
            allowed = samples <= _longest(trials) and moved not in others
            if allowed and (trial := trials.error([*others, moved])) < error:
                new, error = moved, trial
                break
    return new, error


def _unexplained(trials: Screening, residuals: Floats, inputs: Floats, new: Floats) -> float:
    """The held-out error once a new feature (rows, 1) corrects the residuals, by a gain that may
    vary with the other features."""
    terms = np.hstack([inputs, new, new * inputs, new**2, np.ones_like(new)])
    return trials.loss(held_out_errors(terms, residuals, trials.dataset.sample_weight, trials.held))
