"""Verdicts on load cells with hysteresis, by a model with backlashes and by a plain one."""

from typing import NamedTuple

import numpy as np

from benchmarks._harness import heading, row
from rbfhil.calibrate import Terms
from rbfhil.calibrate.decision import decide
from support.load_cells import BACKLASHES, UP_AND_DOWN, LoadCell, factory_model

# The prior of the loop is tuned on seeds below this one only.
FRESH = 2_000_000
CELLS = 200
MOST_REQUESTS = 3
KINDS = (
    LoadCell(),
    LoadCell(height=0.8, length=6),
    LoadCell(height=1.2, length=15, sharpness=2, back=0.5),
    LoadCell(height=2.0, length=20, back=1.5),
)
TOLERANCES = 0.25, 1.0
"""As shares of half the loop's height, drawn evenly in the logarithm."""
RUNS = {
    "up and down, as the dialogue asks": lambda rng: UP_AND_DOWN,
    "up and down by fifths, with no preload": lambda rng: (
        *range(0, 100, 20),
        *range(100, -1, -20),
    ),
    "only up, after a preload": lambda rng: (100, *range(0, 101, 10)),
    "in random order": lambda rng: rng.permutation([0, 100, *np.linspace(0, 100, 12)]),
}


class Trial(NamedTuple):
    """Errors are the largest true ones, in tolerances."""

    finding: str
    on_branches: float
    after_turns: float
    at_best: float
    """With a model that was fitted to this very cell's own log."""


def trial(seed, run, inputs=BACKLASHES, requests=0):
    rng = np.random.default_rng(seed)
    kind = KINDS[seed % len(KINDS)]
    cell, start, noise = kind.drifted(rng), rng.uniform(-1, 1), rng.uniform(0.02, 0.1)
    tolerance = kind.height * np.exp(rng.uniform(*np.log(TOLERANCES)))
    model, loads = factory_model(kind, inputs), list(run(rng))
    for _ in range(1 + requests):
        points = cell.points(loads, start, noise * tolerance, np.random.default_rng([seed, 1]))
        decision = decide(model, points, Terms(tolerance))
        if not (wanted := decision.findings.wanted):
            break
        loads += [np.clip(each.outputs[0], 0, 100) for each in (*wanted.after, wanted)]
    stated = decision.findings.range
    low, high = (stated[0].low, stated[0].high) if stated else (0, 100)
    left, round_trip = decision.new_model or model, (low, high, low)
    errors = (
        cell.errors(left, round_trip),
        cell.errors(left, (low, high, *rng.uniform(low, high, 12))),
        cell.errors(factory_model(cell), round_trip),
    )
    return Trial(decision.check.finding, *(np.abs(each).max() / tolerance for each in errors))


def summary(label, trials):
    passes = [each for each in trials if each.finding == "passed"]
    good = [each.finding for each in trials if each.at_best <= 0.5]
    row(
        label,
        len(passes),
        sum(each.on_branches > 1 for each in passes),
        f"{max((each.on_branches for each in passes), default=0):.2f}",
        sum(each.after_turns > 1 for each in passes),
        len(good),
        *map(good.count, ("inconclusive", "failed")),
    )


def main():
    passes = "Passed", "Truly out on a branch", "Worst pass", "Out after a turn midway"
    heading(f"{CELLS} load cells a row", "", *passes, "Good", "Good, inconclusive", "Good, failed")
    seeds = range(FRESH, FRESH + CELLS)
    for label, run in RUNS.items():
        summary(f"backlashes: {label}", [trial(seed, run) for seed in seeds])
        asked = [trial(seed, run, requests=MOST_REQUESTS) for seed in seeds]
        summary(f"the same, with up to {MOST_REQUESTS} requests met", asked)
        summary(f"plain: {label}", [trial(seed, run, BACKLASHES[:1]) for seed in seeds])
