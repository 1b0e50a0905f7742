"""Whether `--filters auto` tells hysteresis from a lag, and what is left of it at other speeds."""

import time
from collections.abc import Callable

import numpy as np

from benchmarks._harness import heading, row
from rbfhil.api import Model, train
from rbfhil.arrays import rms
from support.hysteresis import LAWS, Log, setpoints, sweeps, wandering

SEED = 8000  # The search was tuned on lower seeds.
_LOGS = 3
_COURSES: dict[str, Callable[[np.random.Generator], np.ndarray]] = {
    "legs of one duration": wandering,
    "legs of one speed": lambda rng: wandering(rng, steady=True),
    "11 setpoints, up and down": lambda rng: setpoints(11, int(rng.integers(2, 5))),
    "full sweeps": lambda rng: sweeps(int(rng.integers(40, 120))),
}


def _kinds(model: Model) -> set[str]:
    return {stage.name for item in model.features for stage in item.stages if stage.keeps_state}


def _error(model: Model, log: Log) -> float:
    """Over the rows that it does not flag as warming up."""
    found = model.predict(log["counts"])
    return float(rms((found.outputs[:, 0] - log["kg"])[~found.warming_up]))


def _largest(model: Model, log: Log) -> float:
    found = model.predict(log["counts"])
    return float(np.abs(found.outputs[:, 0] - log["kg"])[found.in_range].max(initial=0))


def main(seed: int = SEED, logs: int = _LOGS, names: tuple[str, ...] = tuple(LAWS)) -> None:
    columns = "Hint: hysteresis, lag", "Found: backlash, filter", "Least cut at 1/5, at 5 times"
    honesty = "True over stated", "The same, largest"
    heading(f"Of {logs} logs", "Law", "Course", *columns, *honesty, "In range", "Seconds")
    for name in names:
        for number, (course, loads) in enumerate(_COURSES.items()):
            found = []
            for draw in range(logs):
                rng = np.random.default_rng([seed, list(LAWS).index(name), number, draw])
                law = LAWS[name](rng)
                log, began = law.log(loads(rng), rng), time.process_time()
                model = train(log, "kg", filters="auto")
                seconds, plain, kinds = time.process_time() - began, train(log, "kg"), _kinds(model)
                new = [law.log(wandering(rng, speed), rng) for speed in (0.2, 5)]
                turning = law.log(wandering(rng, legs=60), rng)
                slow = model.predict(new[0]["counts"])
                found.append(
                    [
                        *(key in plain.training for key in ("seems_hysteretic", "seems_to_lag")),
                        "backlash" in kinds,
                        bool(kinds - {"backlash"}),
                        *(_error(plain, each) / _error(model, each) for each in new),
                        _error(model, new[0]) / model.training["rmse"][0],
                        slow.in_range[~slow.warming_up].mean(),
                        seconds,
                        _largest(model, turning) / model.training["max_error"][0],
                    ]
                )
            table = np.array(found)
            counts, least = table.sum(axis=0).astype(int), table.min(axis=0)
            row(
                name,
                course,
                *(f"{counts[at]}, {counts[at + 1]}" for at in (0, 2)),
                f"{least[4]:.1f}, {least[5]:.1f}",
                f"{least[6]:.2f} to {table[:, 6].max():.2f}",
                f"{least[9]:.2f} to {table[:, 9].max():.2f}",
                f"{least[7]:.1%}",
                f"{table[:, 8].mean():.1f}",
            )
