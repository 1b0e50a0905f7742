import numpy as np

from benchmarks._harness import heading, row, run_parts
from benchmarks.accuracy.tasks import real_tasks
from benchmarks.calibration import decades, families, hysteresis, keeping, station, tables, verdicts
from benchmarks.calibration.sensors import Bridge, Thermistor, factory_model, grid, spoiled
from rbfhil.api import Learning, fit, open_device, predict, verify
from rbfhil.calibrate import Terms
from rbfhil.calibrate.decision import decide
from rbfhil.calibrate.points import array_points
from rbfhil.exact.compiler import compile_model

BOARD = "mps2_an386"
UNITS = 40
TOLERANCE = {Thermistor: 0.5, Bridge: 1.0}
POINTS = {Thermistor: grid(8), Bridge: grid(5, 3)}
DENSE = {Thermistor: grid(500), Bridge: grid(40, 40)}
NOISE = 0.02
TRAINING_ROWS = 1000


def decided(model, inputs, references, tolerance):
    return decide(model, array_points(model, inputs, references), Terms(tolerance))


def measured(unit, noise, rng):
    inputs, true = unit.read(POINTS[type(unit)])
    return inputs, true + rng.normal(0, noise, true.shape)


def accuracy_row(kind, arithmetic, noise):
    factory = compile_model(factory_model(kind, arithmetic)).model
    results, passed = [], 0
    for rng in map(np.random.default_rng, range(UNITS)):
        unit = kind.drifted(rng)
        decision = decided(factory, *measured(unit, noise, rng), TOLERANCE[kind])
        inputs, true = unit.read(DENSE[kind])
        models = factory, decision.new_model or factory
        errors = [np.abs(predict(model, inputs).outputs - true).max() for model in models]
        results.append([*errors, decision.findings.as_left or np.inf])
        passed += not decision.reasons
    found, left, stated = np.transpose(results)
    row(
        f"{kind.__name__}, {len(POINTS[kind])} points",
        arithmetic,
        noise,
        f"{np.median(found):.1f}",
        *(f"{np.median(errors):.3f}" for errors in (left, stated)),
        *(f"{summary(found / left):.0f}" for summary in (np.median, np.min)),
        passed,
    )


def slip_row(fault):
    outcomes = []
    for rng in map(np.random.default_rng, range(UNITS)):
        if fault == "healthy unit":
            points = measured(Thermistor(), 5 * NOISE, rng)
        else:
            points = spoiled(fault, *measured(Thermistor.drifted(rng), NOISE, rng), rng)
        decision = decided(factory_model(Thermistor, "float32"), *points, TOLERANCE[Thermistor])
        outcomes.append(decision.check.finding if decision.reasons else bool(decision.new_model))
    row(fault, *map(outcomes.count, (True, False, "inconclusive", "failed")))


def stream_row(device, rows, centers):
    inputs, targets = rows[:, :-1], rows[:, -1]
    model = fit(inputs[:TRAINING_ROWS], targets[:TRAINING_ROWS], centers=centers)
    later = inputs[TRAINING_ROWS:], targets[TRAINING_ROWS:]
    verdict = verify(model, device, *later, learning=Learning("nlms"))
    errors = (f"{each.rmse[0]:.3f}" for each in (verdict.before, verdict.errors))
    row(centers or "default", f"{verdict.updates:,}", *errors, verdict.mismatches)


def gains():
    errors = "As found", "As left", "Stated as left", "Times better", "At worst", "Passed"
    heading(f"{UNITS} drifted units a row", "Sensor", "Arithmetic", "Noise", *errors)
    for kind in POINTS:
        for case in ("float32", NOISE), ("fixed", NOISE), ("float32", 5 * NOISE):
            accuracy_row(kind, *case)


def slips():
    heading("Verdicts", "Points", "Adjusted", "Passed unadjusted", "Inconclusive", "Failed")
    for fault in "healthy unit", "shuffled", "one wild", "Fahrenheit":
        slip_row(fault)


def stream():
    with open_device(qemu=BOARD) as device:
        for task in real_tasks(["air-quality"]):
            heading(task.name, "Centers", "Updates", "RMSE, frozen", "RMSE, `nlms`", "Mismatches")
            for centers in None, 16:
                stream_row(device, np.vstack([task.training, task.test]), centers)


if __name__ == "__main__":
    run_parts(
        {
            "verdicts": verdicts.main,
            "harsher": verdicts.harsher,
            "settling": verdicts.settling,
            "hysteresis": hysteresis.main,
            "keeping": keeping.main,
            "families": families.main,
            "tables": tables.main,
            "decades": decades.main,
            "station": station.main,
            "gains": gains,
            "slips": slips,
            "stream": stream,
        }
    )
