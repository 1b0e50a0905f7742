"""Whether a tolerance that `train` calls met truly is, and what the model then costs."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from benchmarks._harness import heading, row
from benchmarks.accuracy.sensors import KINDS, SENSORS, Log, log_of
from rbfhil.api import fit, predict
from rbfhil.exact.cycles import worst_cycles
from rbfhil.model.tolerance import tolerances_for

SEED = 7001  # The search was tuned on seeds below 100.
_LOGS = 260
_KINDS = (*KINDS, "long")


@dataclass(frozen=True)
class Result:
    kind: str
    reason: str | None
    stated: float
    true: float
    """The largest error in range as a share of the tolerance: as stated, and with no noise."""
    within: float
    """The share of new readings in range that are within the tolerance, noise included."""
    cycles: float
    """Over those of the default's model."""


def cases(count: int, seed: int) -> Iterator[tuple[Log, str, str]]:
    """Tolerances of 3 to 50 times the noise, so that many are only just met. Half grow with the
    reading, up to tenfold. A third of the models are in fixed point."""
    for number in range(count):
        rng, sensor = np.random.default_rng([seed, number]), SENSORS[number % len(SENSORS)]
        log = log_of(sensor, _KINDS[number % len(_KINDS)], number % 3 == 2, rng)
        constant = log.noise * 10 ** rng.uniform(0.5, 1.7)
        percent = 100 * constant * rng.uniform(1, 9) / max(-sensor.low, sensor.high)
        spec = f"{percent:.3g}%rdg+" * (number % 2) + f"{constant:.3g}"
        yield log, spec, "fixed" if rng.random() < 1 / 3 else "float32"


def measure(log: Log, spec: str, arithmetic: str, **options: object) -> Result:
    model = fit(log.inputs, log.targets, tolerance=spec, arithmetic=arithmetic, **options)
    (tolerance,), (score,) = tolerances_for(model, spec), model.training["tolerance"]

    def shares(inputs: np.ndarray, targets: np.ndarray) -> np.ndarray:
        found = predict(model, inputs)
        return (np.abs(found.outputs[:, 0] - targets) / tolerance.at(targets))[found.in_range]

    core = "m0plus" if arithmetic == "fixed" else "m4f"
    usual = fit(log.inputs, log.targets, arithmetic=arithmetic) if score["met"] else model
    return Result(
        log.kind,
        score.get("reason"),
        score["share"],
        shares(log.truth_inputs.reshape(log.truth.size, -1), log.truth.ravel()).max(),
        np.mean(shares(log.new_inputs, log.new_targets) <= 1),
        worst_cycles(model, core) / worst_cycles(usual, core),
    )


def summarize(results: list[Result]) -> None:
    heading(
        "Training for a tolerance",
        "Logs",
        "Number",
        "Called met",
        "Truly met",
        "Worst",
        "With 99% of new readings within",
        "Cycles over the default's",
        "Not met, by reason",
        "Not met, but truly within half",
    )
    for kind in (*_KINDS, None):
        own = [each for each in results if kind in (each.kind, None)]
        met = [each for each in own if not each.reason]
        reasons = Counter(each.reason for each in own if each.reason)
        row(
            kind or "**all**",
            len(own),
            len(met),
            sum(each.true <= 1 for each in met),
            f"{max((each.true for each in met), default=0):.2f}",
            sum(each.within >= 0.99 for each in met),
            f"{np.exp(np.mean(np.log([each.cycles for each in met] or 1))):.2f}",
            ", ".join(f"{reason} {times}" for reason, times in reasons.most_common()),
            sum(each.true < 0.5 and each.within == 1 for each in own if each.reason),
        )


def main() -> None:
    summarize([measure(*case) for case in cases(_LOGS, SEED)])
