"""Verdicts on sensors that span three decades or more, whose gain, exponent and zero have drifted.

The truth is each unit's own law, all over the stated range. A unit is good if the adjustment that
its points give, passed or not, is within half the tolerance everywhere. The limit on a correction's
size is waived, since a few units drift by more than a fifth.
"""

from typing import NamedTuple

import numpy as np

from benchmarks._harness import heading, row
from rbfhil.api import plan
from rbfhil.calibrate import Terms
from rbfhil.calibrate.decision import decide
from rbfhil.calibrate.domain import Domain
from rbfhil.calibrate.setpoints import next_setpoint
from rbfhil.exact.compiler import compile_model
from support.decades import (
    METAL_OXIDE,
    PHOTODIODE,
    PHOTORESISTOR,
    PIRANI_GAUGE,
    THERMISTOR,
    VACUUM_GAUGE,
    factory_model,
)

SEED = 27182  # It played no part in tuning.
UNITS, MEMBERS, MOST_FURTHER_POINTS = 60, 24, 6
SENSORS = METAL_OXIDE, VACUUM_GAUGE, PHOTODIODE, PHOTORESISTOR, PIRANI_GAUGE
SETPOINTS = (7, 8, 9, 10, 11, 13), (15, 18, 21, 24, 28, 33)


class Outcome(NamedTuple):
    finding: str
    error: float
    """The largest true one as left, in tolerances."""
    points: int


def outcome(sensor, model, terms, settings, rng, further=0):
    """With up to that many `further` points, each where the verdict asks for one."""
    unit = sensor.unit(*rng.normal(size=3))
    points = sensor.points(unit, settings, rng)
    decision = decide(model, points, terms)
    while (wanted := decision.findings.wanted) and len(points) < len(settings) + further:
        points += sensor.points(unit, [*wanted.outputs, *wanted.inputs[1:]], rng)
        decision = decide(model, points, terms)
    error = sensor.largest_error(decision.new_model or model, unit, decision.findings.range)
    return Outcome(decision.check.finding, error, len(points))


def suggested(sensor, model, terms, count, rng):
    """The dialogue's first settings."""
    domain, settings = Domain(model), np.empty((0, len(sensor.ends)))
    for _ in range(count):
        inputs, true = sensor.measure(sensor.unit(), settings, rng)
        best = next_setpoint(domain, terms, inputs, true[:, None])
        settings = np.vstack([settings, [*best.outputs, *best.inputs[1:]]])
    return settings


def summary(labels, outcomes):
    passes = [each for each in outcomes if each.finding == "passed"]
    good = [each.finding for each in outcomes if each.error <= 0.5]
    points = [each.points for each in passes] or [0]
    row(
        *labels,
        len(passes),
        sum(each.error > 1 for each in passes),
        f"{max((each.error for each in passes), default=0):.2f}",
        len(good),
        *map(good.count, ("inconclusive", "failed")),
        f"{np.median(points):g}, {max(points)}",
    )


def _heading(title, *labels):
    good = "Good", "Good, inconclusive", "Good, failed"
    passes = "Passed", "Truly out", "Worst pass"
    heading(f"{title}, {UNITS} units a row", *labels, *passes, *good, "Points: median, most")


def dialogues():
    _heading("At the suggested points, and those then asked for", "Sensor", "Arithmetic", "First")
    for number, sensor in enumerate(SENSORS):
        terms = Terms(sensor.tolerance, allow_large_correction=True)
        few, usual = (3, 5) if len(sensor.ends) == 1 else (6, 9)
        for arithmetic, count in ("float32", few), ("fixed", usual):
            rng = np.random.default_rng([SEED, number, count])
            model = factory_model(sensor, arithmetic)
            case = sensor, model, terms, suggested(sensor, model, terms, count, rng), rng
            found = [outcome(*case, MOST_FURTHER_POINTS) for _ in range(UNITS)]
            summary((sensor.name, arithmetic, count), found)


def plans():
    _heading("At the points of a plan", "Sensor", "Family")
    for number, sensor in enumerate(SENSORS):
        rng = np.random.default_rng([SEED, number])
        for model in factory_model(sensor), sensor.family_model(MEMBERS, rng):
            made = plan(model, sensor.tolerance)
            settings = [[point[name] for name in sensor.names[1:]] for point in made.points]
            family = model.family if made.family_units else None
            terms = Terms(sensor.tolerance, allow_large_correction=True, family=family)
            case = sensor, compile_model(model).model, terms, settings, rng
            found = [outcome(*case) for _ in range(UNITS if settings else 0)]
            summary((sensor.name, made.family_units or "none"), found)


def few_setpoints():
    """The model's own error is then often over the tolerance, between the points."""
    _heading("Models from few setpoints, at five points and those asked for", "Sensor", "Setpoints")
    for number, sensor in enumerate((PHOTORESISTOR, PIRANI_GAUGE, THERMISTOR)):
        terms = Terms(sensor.tolerance, allow_large_correction=True)
        for counts in SETPOINTS:
            found = []
            for count in counts:
                rng = np.random.default_rng([SEED, number, count])
                model = compile_model(sensor.trained([sensor.unit()], (count,), rng)).model
                case = sensor, model, terms, suggested(sensor, model, terms, 5, rng), rng
                found += [outcome(*case, MOST_FURTHER_POINTS) for _ in range(UNITS // len(counts))]
            summary((sensor.name, f"{counts[0]} to {counts[-1]}"), found)


def main():
    dialogues()
    plans()
    few_setpoints()
