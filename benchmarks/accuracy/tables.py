"""Tables beside Gaussians: on real sets, and on logs whose truth is known."""

import time
from collections.abc import Iterator
from unittest.mock import patch

import numpy as np
from scipy.stats import gmean

from benchmarks._harness import heading, row
from benchmarks.accuracy import between, region, tolerance
from benchmarks.accuracy.angles import LOGS
from benchmarks.accuracy.designs import designed_log
from benchmarks.accuracy.sensors import SENSORS, logs
from benchmarks.accuracy.tasks import BEST_PEERS, REAL, further_tasks, real_tasks, unseen_tasks
from rbfhil.api import Model, fit, predict
from rbfhil.arrays import Floats, rms
from rbfhil.cost.calls import exported_call
from rbfhil.exact.compiler import compile_model
from rbfhil.export.table_numbers import table_bytes
from rbfhil.model import formula
from rbfhil.model.table import MAX_TABLE_INPUTS
from support import tables

SEED = 11001  # The trainer was tuned on seeds below 100.
_LOGS_OF_EACH, _TOLERANCES, _DESIGNS = 3, 130, 120
_LOGS_FOR_A_RULE = 26
_RULES = {
    "entries._LEVELING_ROUNDS": 0,
    "entries._NARROW_WIDTHS": (),
    "method._SLIGHT": 0,
    "method._WORTH_OCTAVES": np.inf,
    "method._FAR_OFF": np.inf,
}


def two_sensors() -> None:
    """Every count is tried, in the exported C on an M0+."""
    columns = "Sensor", "Tolerance", "Met", "True largest error", "Entries"
    heading("Tables for a tolerance", *columns, "Instructions, most", "Flash, with code")
    periods = {"counts": tables.ENCODER_COUNTS, "degrees": 360}
    for name, log, truth, allowed, period in (
        ("Thermistor", tables.thermistor_log(), tables.thermistor_celsius, "0.1", None),
        ("Encoder", tables.encoder_log(SEED), tables.encoder_degrees, "0.013", periods),
    ):
        model = fit(*log, kernel="table", tolerance=allowed, period=period)
        network, (low, high) = compile_model(model), model.input_range
        counts = np.arange(tables.ENCODER_COUNTS) if period else np.arange(low[0], high[0] + 1)
        errors = formula.difference(model, predict(model, counts).outputs, truth(counts[:, None]))
        call, tried = exported_call(network, "m0plus"), np.r_[-(2**31), counts, 2**31 - 1]
        most = max(call.run(x).instructions for x in network.encode_inputs(tried[:, None]))
        met, flash = model.training["tolerance"][0]["met"], call.machine.program.flash_bytes
        row(name, allowed, met, f"{np.abs(errors).max():.3g}", model.size, most, flash)


def real_sets() -> None:
    columns = "Task", "Knots", "Test RMSE", "Over the Gaussians'", "Over the best peer's"
    heading("Real sets of one to three inputs", *columns)
    ratios = []
    for task in (*real_tasks(REAL), *further_tasks(), *unseen_tasks()):
        inputs, targets = task.training[:, :-1], task.training[:, -1]
        if inputs.shape[1] <= MAX_TABLE_INPUTS:
            table, network = fit(inputs, targets, kernel="table"), fit(inputs, targets)
            own, other = (_error(each, task.test) for each in (table, network))
            ratios.append(own / other)
            peer = f"{own / BEST_PEERS[task.name]:.2f}" if task.name in BEST_PEERS else ""
            row(
                task.name,
                " by ".join(map(str, table.knots)),
                f"{own:.4g}",
                f"{ratios[-1]:.2f}",
                peer,
            )
    print(f"\nGeometric mean {gmean(ratios):.2f}, worst {max(ratios):.2f}.")


def _error(model: Model, test: Floats) -> float:
    return float(rms(predict(model, test[:, :-1]).outputs.ravel() - test[:, -1]))


def between_points(seed: int = SEED) -> None:
    drawn = logs(SENSORS, _LOGS_OF_EACH, seed)
    results = [between.measure(log, kernel="table", logarithmic=False) for log in drawn]
    between.summarize(results)
    print(f"\nThe median table has {np.median([each.centers for each in results]):g} entries.")


def tolerances(seed: int = SEED) -> None:
    cases = tolerance.cases(_TOLERANCES, seed)
    tolerance.summarize([tolerance.measure(*case[:2], "fixed", kernel="table") for case in cases])


def regions(seed: int = SEED) -> None:
    widths = {draw: designed_log(seed, draw).inputs.shape[1] for draw in range(_DESIGNS)}
    draws = [draw for draw, width in widths.items() if width <= MAX_TABLE_INPUTS]
    region.summarize([region.measure(seed, draw, kernel="table") for draw in draws])


def angles(seed: int = SEED) -> None:
    columns = "Log", "Knots", "True RMSE over the Gaussians'", "Over the stated"
    heading("Along an angle", *columns, "Share in range, over the Gaussians'")
    for name, draw in LOGS.items():
        log = draw(rng := np.random.default_rng(seed))
        case = log.case(rng)
        table, network = (fit(*case.log, **case.options, kernel=each) for each in ("table", None))
        width = len(table.inputs)
        probes = rng.random((4000, width)) * [360, 1, 1][:width]
        errors, shares = [], []
        for model in table, network:
            inside = probes[formula.in_range(model, probes)]
            apart = formula.evaluate(model, inside)[:, 0] - log.law(inside)
            errors.append(np.hypot(rms(apart - np.mean(log.disturbance)), log.floor))
            shares.append(len(inside))
        ratios = errors[0] / errors[1], errors[0] / table.training["rmse"][0], shares[0] / shares[1]
        row(name, " by ".join(map(str, table.knots)), *(f"{each:.2f}" for each in ratios))


def rules(seed: int = SEED) -> None:
    """Half of the logs have a tolerance."""
    cases = list(tolerance.cases(_LOGS_FOR_A_RULE, seed))

    def figures() -> Iterator[tuple[float, float, float]]:
        for number, (log, spec, _) in enumerate(cases):
            started, asked = time.process_time(), spec if number % 4 < 2 else None
            model = fit(log.inputs, log.targets, kernel="table", tolerance=asked)
            error = _error(model, np.column_stack([log.new_inputs, log.new_targets]))
            yield table_bytes(compile_model(model)), error, time.process_time() - started

    usual = np.array(list(figures()))
    heading("Without each rule, over with it", "Rule", "Bytes", "RMSE", "Time", "Bytes, at most")
    for name, value in _RULES.items():
        with patch(f"rbfhil.train.table.{name}", value):
            ratios = np.array(list(figures())) / usual
        row(name, *(f"{each:.2f}" for each in (*gmean(ratios), ratios[:, 0].max())))


def main() -> None:
    for part in two_sensors, real_sets, between_points, tolerances, regions, angles, rules:
        part()
