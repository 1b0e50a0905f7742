"""Tables beside Gaussians, on the same simulated units and the same points.

A table has only the room that an export gives it by default. The truth is looked at more finely
than in `verdicts`, since a table errs most between its knots.
"""

from functools import cache
from unittest.mock import patch

import numpy as np

from benchmarks._harness import heading, row
from benchmarks.calibration import families, features
from benchmarks.calibration.laws import COUNTS, LAWS, factory_model
from benchmarks.calibration.population import Case
from rbfhil.calibrate import Terms, prior
from rbfhil.calibrate.decision import decide
from rbfhil.calibrate.fit import FittedCurve
from rbfhil.calibrate.table import curve
from rbfhil.exact.compiler import compile_model
from rbfhil.exact.prediction import predict
from rbfhil.export.room import unit_room
from rbfhil.model import formula
from rbfhil.train import fit
from support.families import PRODUCTS
from support.sensors import as_points
from support.table_sensors import Motor

FRESH = 5_000_000  # The table's constants were tuned on seeds below this one only.
CASES, MOTORS, NEW_UNITS, MOVED = 180, 20, 30, 70
MOST_FURTHER_POINTS = 6
FINE_STEPS = {False: (1201, 1), True: (121, 25)}


@cache
def table_of(law, kind):
    value, ambient = law.grid()
    options = {
        "table": {},
        "table for the tolerance": {"tolerance": law.tolerance},
        "coarse table": {"entries": 32 if law.ambients else 9},
    }
    return fit(
        law.inputs(value, ambient),
        value % 360 if law.is_angle else value,
        input_names=["signal", "ambient"][: 1 + bool(law.ambients)],
        output_names=["value"],
        period={"signal": COUNTS, "value": 360} if law.is_angle else None,
        kernel="table",
        logarithmic=False,
        **options[kind],
    )


KINDS = "Gaussians", "table", "table for the tolerance", "coarse table"


@cache
def default_room(model):
    most = unit_room(compile_model(model), None)["centers"]
    return lambda each: each.size <= most


def outcome(case, kind):
    """Whether it passed at first, and in the end; its points; and the true error in tolerances."""
    model = factory_model(case.law) if kind == KINDS[0] else table_of(case.law, kind)
    decisions = [decide(model, case.points, case.terms, default_room(model))]
    while (wanted := decisions[-1].findings.wanted) and len(decisions) <= MOST_FURTHER_POINTS:
        case.take(np.array(wanted.outputs), np.array(wanted.inputs[-1:]))
        decisions.append(decide(model, case.points, case.terms, default_room(model)))
    last = decisions[-1]
    if last.reasons:
        return False, False, len(case.points), 0.0
    inputs, true = case.truth(last.findings.range, FINE_STEPS[bool(case.law.ambients)])
    read = predict(last.new_model or model, inputs).outputs
    error = np.abs(formula.difference(model, read, true[:, None])).max() / case.law.tolerance
    return len(decisions) == 1, True, len(case.points), error


def summary(label, kind):
    _row(label, [outcome(Case(FRESH + number), kind) for number in range(CASES)])


def _row(label, outcomes):
    found = np.array(outcomes, float)
    (at_first, at_last), (points, errors) = found.T[:2] > 0, found.T[2:]
    counts = (int(each.sum()) for rows in (at_first, at_last) for each in (rows, errors[rows] > 1))
    row(label, *counts, f"{errors.max():.2f}", f"{points[at_last].mean():.1f}")


def _heading(units):
    columns = "Passed at first", "Truly out", "Passed in the end", "Truly out", "Worst pass"
    title = f"{units}, with up to {MOST_FURTHER_POINTS} more points"
    heading(title, "Model", *columns, "Points for a pass")


def verdicts():
    _heading(f"{CASES} units of {len(LAWS)} sensors")
    for kind in KINDS:
        summary(kind, kind)
    curve.TableCurve.of.cache_clear()
    with patch.object(curve, "_UNRESOLVED", 0), patch.object(prior, "_TRUE_CORNERS", 0):
        summary(f"{KINDS[2]}, with no doubt of its cells", KINDS[2])
    curve.TableCurve.of.cache_clear()


def moved_features():
    def outcomes(kernel):
        seeds = range(FRESH, FRESH + MOVED)
        return [features.outcome(seed, kernel, default_room, MOST_FURTHER_POINTS) for seed in seeds]

    _heading(f"{MOVED} units whose kink or peak has moved")
    for kind, kernel in (KINDS[0], "gaussian"), (KINDS[1], "table"):
        _row(kind, outcomes(kernel))
        with patch.object(FittedCurve, "follow_shifts"):
            _row(f"{kind}, by slopes alone", outcomes(kernel))


def cogging(first=FRESH):
    """Each motor's ripple has another size and phase than the model's."""
    stops = 12, 24, 48, 37
    title = f"{MOTORS} motors: passed, and truly out"
    heading(title, "Model", *(f"{count} even stops" for count in stops))
    for kind, options in (KINDS[0], {}), (KINDS[1], {"kernel": "table"}):
        model, cells = Motor().model(**options), []
        for count in stops:
            errors = []
            for rng in map(np.random.default_rng, range(first, first + MOTORS)):
                unit, angles = Motor.drawn(rng), np.arange(count)[:, None] * 360 / count
                read = unit.torque(angles) + rng.normal(0, Motor.TOLERANCE / 20, angles.shape)
                terms = Terms(Motor.TOLERANCE, allow_large_correction=True)
                decision = decide(model, as_points(angles, read), terms, default_room(model))
                if not decision.reasons:
                    errors.append(unit.largest_error(decision.new_model or model))
            cells.append(f"{len(errors)}, {sum(each > 1 for each in errors)}")
        row(kind, *cells)


def with_families(first=FRESH):
    heading(f"Families, {NEW_UNITS} new units", "Product", "Model", "Points", "Pass", "Out")
    for number, name in enumerate(("bridge", "thermistor", "hall travel")):
        for options in {}, {"kernel": "table"}:
            rng = np.random.default_rng([first, number])
            line, model = families.planned_line(PRODUCTS[name], 24, rng, **options)
            found = line._replace(has_room=default_room(model)).outcomes(NEW_UNITS, rng)
            passes = found["right"] + found["understated"] + found["out"]
            row(name, model.size_in_words, len(line.settings), passes, found["out"])


def main():
    verdicts()
    moved_features()
    cogging()
    with_families()
