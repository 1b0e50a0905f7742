"""What fixed point loses, and what a long dwell does to `rls`."""

from itertools import product

import numpy as np

from benchmarks._harness import heading, row
from benchmarks.accuracy.tasks import real_tasks
from rbfhil.connect import open_device
from rbfhil.errors import InputError
from rbfhil.exact.compiler import fixed_point_cost
from rbfhil.exact.prediction import predict
from rbfhil.model.model import Model
from rbfhil.train import fit
from support.benchmark_models import ARITHMETICS, benchmark_model
from support.kernel_checks import error_growth_in_a_dwell


def fixed_point() -> None:
    heading(
        "Fixed point's largest error against float64, as a share of the output's range",
        *("Model", "Trained for float32", "Trained for fixed", "Test RMSE, float32", "fixed"),
    )
    row("Benchmark, 4x32", _error(benchmark_model()), "", "", "")
    for task in real_tasks():
        train, test = task.training, task.test
        models = [fit(train[:, :-1], train[:, -1], arithmetic=each) for each in ARITHMETICS]
        misses = [predict(model, test[:, :-1]).outputs - test[:, -1:] for model in models]
        scores = [f"{np.sqrt(np.mean(miss**2)):.3g}" for miss in misses]
        row(task.name, *map(_error, models), *scores)


def dwell() -> None:
    jitters = (0, 1e-4, 1e-3, 1e-2)
    heading(
        "Growth of the RMS error over the whole range in 100,000 `rls` steps at one point",
        *("Shape", "Before the dwell", *(f"Jitter {jitter:.2%}" for jitter in jitters)),
    )
    with open_device(qemu="native") as device:
        for shape, warm in product(((1, 8), (4, 32)), (True, False)):
            model = benchmark_model(*shape)
            growths = (error_growth_in_a_dwell(device, model, 100_000, j, warm) for j in jitters)
            before = "2,000 samples" if warm else "the prior alone"
            row("{}x{}".format(*shape), before, *(f"{growth:+.1%}" for growth in growths))


def _error(model: Model) -> str:
    try:
        return f"{fixed_point_cost(model).fraction_of_range:.4%}"
    except InputError:
        return "too narrow"
