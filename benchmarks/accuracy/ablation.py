"""What each of the trainer's rules earns: the same logs, with and without it.

A rule is tried on the kinds of log that it exists for, and on ordinary ones. Every figure is the
one without the rule over the one with it, so above 1 the rule earns its place.
"""

from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import cache
from unittest.mock import patch

import numpy as np
from scipy.stats import gmean

from benchmarks._harness import heading, row
from benchmarks.accuracy.angles import ANGLES
from benchmarks.accuracy.cases import CASES, Case
from benchmarks.accuracy.rules import RULES
from benchmarks.accuracy.sensors import SENSORS, logs
from benchmarks.accuracy.tasks import Task, further_tasks, real_tasks
from rbfhil.api import fit
from rbfhil.arrays import Floats, finite_rows, rms
from rbfhil.model import formula

SEED = 2000  # The rules were tuned on lower seeds.
_LOGS_FOR_A_RULE, _ORDINARY_LOGS = 12, 26

Kind = Callable[..., Case] | str | None
"""A generator of logs, the name of a real set, or None for an ordinary log."""


def measure(case: Case) -> Floats:
    """The true largest error, the true RMSE, the factor by which the stated RMSE is off, the true
    largest error over the stated one if that is more than 1, and one more than the centers."""
    model = fit(*case.log, **case.options)
    truth, new = (
        formula.difference(model, model.predict(inputs).outputs, targets.reshape(len(targets), -1))
        for inputs, targets in (case.truth, case.new)
    )
    truth, new = (each[finite_rows(each)] for each in (truth, new))  # A logarithm refuses some.
    largest, record = np.abs(truth).max(axis=0), model.training
    off = np.exp(np.abs(np.log(record["rmse"] / rms(new)))) ** (not case.states_more)
    by_output = [largest, rms(truth), off, np.maximum(largest / record["max_error"], 1)]
    return np.append(gmean(by_output, axis=1), len(model.centers) + 1)


def _case(kind: Kind, draw: int) -> Case:
    if callable(kind):
        return kind(np.random.default_rng([SEED, (*CASES, *ANGLES.values()).index(kind), draw]))
    if kind:
        test = _real_sets()[kind].test[:, :-1], _real_sets()[kind].test[:, -1]
        training = _real_sets()[kind].training
        return Case((training[:, :-1], training[:, -1]), test, test, {"seed": SEED + draw})
    sensors = SENSORS
    return Case.of(list(logs((sensors[draw % len(sensors)],), 3, SEED + draw))[5 * draw % 12])


@cache
def _real_sets() -> dict[str, Task]:
    return {task.name: task for task in (*real_tasks(), *further_tasks())}


@cache
def _with_every_rule(kind: Kind, draw: int) -> Floats:
    return measure(_case(kind, draw))


def _figures(rule: str, kinds: list[Kind], count: int) -> list[str]:
    kinds = [kind for kind in kinds if not isinstance(kind, str) or kind in _real_sets()]
    draws = range(max(count // (len(kinds) or 1), 3))
    usual = {(kind, draw): _with_every_rule(kind, draw) for kind in kinds for draw in draws}
    with patch(f"rbfhil.{rule}", RULES[rule][0]):
        ratios = np.array([measure(_case(*key)) / figures for key, figures in usual.items()])
    return [f"{each:.2f}" for each in (*gmean(ratios), ratios[:, 0].max())] if kinds else [""] * 6


def _cells(rule: str) -> list[str]:
    own, ordinary = RULES[rule][1], [None]
    return [rule, *_figures(rule, own, _LOGS_FOR_A_RULE), *_figures(rule, ordinary, _ORDINARY_LOGS)]


def main() -> None:
    figures = "largest error", "RMSE", "stated RMSE off", "largest understated", "centers", "worst"
    columns = (f"{logs}: {each}" for logs in ("Its logs", "Ordinary") for each in figures)
    heading("Without each rule, over with it", "Rule", *columns)
    with ProcessPoolExecutor() as pool:
        for cells in pool.map(_cells, RULES):
            row(*cells)
