"""Test RMSE of the default beside each peer's."""

import time
from collections.abc import Iterable

import numpy as np

from benchmarks._harness import heading, row
from benchmarks.accuracy import peers
from benchmarks.accuracy.tasks import BEST_PEERS, Task, further_tasks, real_tables
from rbfhil.api import fit, predict, train
from rbfhil.arrays import Floats, rms
from rbfhil.model import formula

_COLUMNS = (
    "Task",
    *peers.PEERS,
    "rbfhil",
    "Over best peer",
    "Reported",
    "Centers",
    "Seconds",
    "float32 error",
)


def main(tasks: Iterable[Task]) -> None:
    ratios = []
    for task in tasks:
        if not ratios:
            heading("Test RMSE", *_COLUMNS)
        ratios.append(_compare(task))
    if ratios:
        mean = np.exp(np.mean(np.log(ratios)))
        print(f"\nOver the best peer: geometric mean {mean:.2f}, worst {max(ratios):.2f}.")


def _compare(task: Task) -> float:
    inputs, targets, tests = task.training[:, :-1], task.training[:, -1], task.test[:, :-1]

    def rmse(outputs: Floats) -> float:
        return float(rms(outputs.ravel() - task.test[:, -1]))

    start = time.perf_counter()
    model = fit(inputs, targets)
    seconds = time.perf_counter() - start
    outputs = predict(model, tests).outputs
    theirs = [
        rmse(peers.predict(peer, inputs, targets, tests, task.in_time)) for peer in peers.PEERS
    ]
    ratio = rmse(outputs) / min(theirs)
    row(
        task.name,
        *(f"{error:.3g}" for error in [*theirs, rmse(outputs)]),
        f"{ratio:.2f}",
        f"{model.training['rmse'][0]:.3g}",
        f"{len(model.centers)}{' + linear' * (model.linear is not None)}",
        f"{seconds:.1f}",
        f"{np.abs(outputs - formula.evaluate(model, tests)).max() / np.ptp(targets):.0e}",
    )
    return ratio


def against_listed_peers() -> None:
    heading(
        "Test RMSE", "Task", "Rows", "Inputs", "Best peer", "rbfhil", "Over it", "Stated", "Centers"
    )
    ratios = {}
    for task in further_tasks():
        model = fit(task.training[:, :-1], task.training[:, -1])
        error = float(rms(predict(model, task.test[:, :-1]).outputs.ravel() - task.test[:, -1]))
        ratios[task.name] = error / BEST_PEERS[task.name]
        figures = f"{BEST_PEERS[task.name]:.4g}", f"{error:.4g}", f"{ratios[task.name]:.2f}"
        stated = f"{model.training['rmse'][0]:.3g}"
        row(task.name, len(task.training), len(model.inputs), *figures, stated, len(model.centers))
    # Its logarithm puts the thermistor so far ahead that it would hide the others.
    if others := [ratio for name, ratio in ratios.items() if name != "ntc-table"]:
        mean = np.exp(np.mean(np.log(others)))
        print(f"\nOver the best peer, without ntc-table: geometric mean {mean:.2f}.")


def battery_from_raw_columns() -> None:
    for training, test in real_tables("battery.train.csv", "battery.test.csv"):
        columns = {"volts": 0, "amps": 1, "celsius": 2, "soc": -1}
        log, new = (
            {name: table[:, at] for name, at in columns.items()} for table in (training, test)
        )
        heading("The battery from its three raw columns", "Filters", "Test RMSE", "Features")
        for filters in None, "auto":
            model = train(log, "soc", filters=filters, test=new)
            features = ", ".join(item.name for item in model.network_inputs)
            row(filters or "none", f"{model.training['test']['rmse'][0]:.3g}", features)
