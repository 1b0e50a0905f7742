"""How right the default is between its points, and whether the error that it states is true."""

from dataclasses import dataclass

import numpy as np

from benchmarks._harness import heading, row
from benchmarks.accuracy.sensors import KINDS, SENSORS, Log, logs
from rbfhil.api import fit, predict

SEEDS = (3004, 3005, 3006)  # The default was tuned on lower seeds.
_LOGS_OF_EACH = 6
_FEWEST_RANDOM_ROWS = 24
_ROUNDING = 1e-6
"""A fall of this share of the range is float32's rounding, not a turn."""


@dataclass(frozen=True)
class Result:
    log: Log
    centers: int
    over_spline: float | None
    """The true largest error over the spline's, or over three times the noise if that is more."""
    turns_back: bool
    stated_largest: float
    stated_rmse: float
    """Each as a share of the true one."""


def measure(log: Log, **options: object) -> Result:
    """The truth counts only within the model's range, for the model and the spline alike."""
    model = fit(log.inputs, log.targets, **options)
    found = predict(model, log.truth_inputs.reshape(log.truth.size, -1))
    curves, inside = found.outputs.reshape(log.truth.shape), found.in_range.reshape(log.truth.shape)
    largest = np.abs(curves - log.truth)[inside].max()
    over_spline = None
    if (spline := log.spline()) is not None:
        over_spline = largest / max(np.abs(spline - log.truth)[inside].max(), 3 * log.noise)
    fall = (np.maximum.accumulate(curves, axis=1) - curves).max()
    new = predict(model, log.new_inputs)
    rmse = np.sqrt(np.mean((new.outputs[:, 0] - log.new_targets)[new.in_range] ** 2))
    return Result(
        log,
        model.size,
        over_spline,
        bool(fall > _ROUNDING * np.ptp(log.truth)),
        model.training["max_error"][0] / largest,
        model.training["rmse"][0] / rmse,
    )


def summarize(results: list[Result]) -> None:
    heading(
        "Simulated logs with a known truth",
        "Logs",
        "Number",
        "Over the spline, mean",
        "Worst",
        "Turn back",
        "State under half the largest error",
        "State the RMSE within 3 times",
        "Stated over true RMSE, median",
    )
    for kind in KINDS:
        _row(kind, [item for item in results if item.log.kind == kind])
    random = [item for item in results if item.log.kind == "random"]
    enough = [item for item in random if len(item.log.targets) >= _FEWEST_RANDOM_ROWS]
    _row(f"random, from {_FEWEST_RANDOM_ROWS} rows", enough)
    _row("two inputs", [item for item in results if item.log.inputs.shape[1] == 2])
    _row("**all**", results)


def _row(name: str, results: list[Result]) -> None:
    if not results:
        return
    ratios = np.array([item.over_spline for item in results if item.over_spline])
    stated = np.array([item.stated_rmse for item in results])
    row(
        name,
        len(results),
        f"{np.exp(np.log(ratios).mean()):.2f}",
        f"{ratios.max():.2f}",
        sum(item.turns_back for item in results),
        f"{np.mean([item.stated_largest < 0.5 for item in results]):.1%}",
        f"{np.mean((stated > 1 / 3) & (stated < 3)):.0%}",
        f"{np.median(stated):.2f}",
    )


def main() -> None:
    every = SENSORS
    by_seed = {seed: list(map(measure, logs(every, _LOGS_OF_EACH, seed))) for seed in SEEDS}
    summarize([result for results in by_seed.values() for result in results])
    for seed, results in by_seed.items():
        _row(f"seed {seed}", results)
