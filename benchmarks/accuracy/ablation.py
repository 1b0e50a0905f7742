"""What each of the trainer's rules earns: the same logs, with and without it.

A rule is tried on the kinds of log that it exists for, and on ordinary ones. Every figure is the
one without the rule over the one with it, so above 1 the rule earns its place.
"""

from collections.abc import Iterable
from concurrent.futures import ProcessPoolExecutor
from functools import cache
from itertools import repeat
from unittest.mock import patch

import numpy as np
from scipy.stats import gmean

from benchmarks._harness import heading, row
from benchmarks.accuracy.cases import CASES, Case
from benchmarks.accuracy.rules import RULES, Rule
from benchmarks.accuracy.sensors import SENSORS, UNSEEN_SENSORS, logs
from rbfhil.api import fit
from rbfhil.arrays import Floats
from rbfhil.train.dataset import rms

SEED = 2000  # The rules were tuned on seeds below 100.
_LOGS_FOR_A_RULE, _ORDINARY_LOGS = 12, 24


def measure(case: Case) -> Floats:
    """The true largest error, the true RMSE, the factor by which the stated RMSE is off, the true
    largest error over the stated one if that is more than 1, and one more than the centers."""
    model = fit(*case.log, **case.options)
    truth, new = (
        model.predict(inputs).outputs - targets.reshape(len(targets), -1)
        for inputs, targets in (case.truth, case.new)
    )
    largest, record = np.abs(truth).max(axis=0), model.training
    off = np.exp(np.abs(np.log(record["rmse"] / rms(new)))) ** (not case.has_glitches)
    by_output = [largest, rms(truth), off, np.maximum(largest / record["max_error"], 1)]
    return np.append(gmean(by_output, axis=1), len(model.centers) + 1)


@cache
def _case(kind: int | None, draw: int) -> Case:
    """Of one of the named kinds, or an ordinary log."""
    rng = np.random.default_rng([SEED, kind or 0, draw])
    if kind is not None:
        return CASES[kind](rng)
    sensors = SENSORS + UNSEEN_SENSORS
    return Case.of(list(logs((sensors[draw % len(sensors)],), 3, SEED + draw))[5 * draw % 12])


@cache
def _with_every_rule(kind: int | None, draw: int) -> Floats:
    return measure(_case(kind, draw))


def _ratios(rule: Rule, chosen: Iterable[tuple[int | None, int]]) -> Floats:
    usual = {key: _with_every_rule(*key) for key in chosen}
    with patch(f"rbfhil.{rule.target}", rule.replacement):
        return np.array([measure(_case(*key)) / figures for key, figures in usual.items()])


def _cells(number: int) -> list[str]:
    rule = RULES[number]
    kinds = [CASES.index(kind) for kind in rule.exists_for]
    draws = range(max(_LOGS_FOR_A_RULE // len(kinds), 4))
    own = _ratios(rule, ((kind, draw) for kind in kinds for draw in draws))
    ordinary = _ratios(rule, zip(repeat(None), range(_ORDINARY_LOGS)))
    figures = [*gmean(own), own[:, 0].max(), *gmean(ordinary), ordinary[:, 0].max()]
    return [rule.name, *(f"{each:.3g}" if each >= 10 else f"{each:.2f}" for each in figures)]


def main() -> None:
    figures = "largest error", "RMSE", "stated RMSE off", "largest understated", "centers", "worst"
    columns = (f"{logs}: {each}" for logs in ("Its logs", "Ordinary") for each in figures)
    heading("Without each rule, over with it", "Rule", *columns)
    with ProcessPoolExecutor() as pool:
        for cells in pool.map(_cells, range(len(RULES))):
            row(*cells)
