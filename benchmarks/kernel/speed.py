"""What the kernel costs on each core, and the reference on this computer."""

import time
from collections.abc import Callable
from functools import partial

from benchmarks._harness import heading, row
from benchmarks.kernel import counting
from benchmarks.kernel.counting import Contender
from rbfhil import cost
from rbfhil.connect import open_device
from rbfhil.exact.compiler import compile_model
from rbfhil.exact.network import Learning
from rbfhil.model import formula
from support.benchmark_models import ARITHMETICS, CORES, SHAPES, benchmark_model

MODEL_STRUCT_BYTES = 44
"""sizeof(rbf_model) on a Cortex-M."""


def instructions() -> None:
    ours = [column for name in ARITHMETICS for column in (name, "Gain", "With LMS")]
    heading("Instructions per prediction", "Core", "Shape", "Textbook", "CMSIS-DSP", *ours)
    for core, board in CORES.items():
        with counting.running(board) as port:
            for shape in SHAPES:
                model = benchmark_model(*shape)
                textbook, cmsis, *counts = (counting.count(port, who, model) for who in Contender)
                cells = [core, "{}x{}".format(*shape), f"{textbook:,.0f}", f"{cmsis:,.0f}"]
                for alone, learning in (counts[:2], counts[2:]):
                    cells += [f"{alone:,.0f}", f"{cmsis / alone:.2f}x", f"{learning / alone:.2f}"]
                row(*cells)


def memory() -> None:
    columns = ("Flash", "Image", "Parameters, scratch and `rbf_model`", "Stack")
    heading("Bytes to predict and learn by LMS at 4x32", "Core", "Arithmetic", *columns)
    for core, board in CORES.items():
        with open_device(qemu=board) as device:
            for arithmetic in ARITHMETICS:
                network = compile_model(benchmark_model(), arithmetic)
                ram = 4 * (len(network.parameters) + network.work_words) + MODEL_STRUCT_BYTES
                stack = cost.measure(network, device, "lms").stack_bytes
                flash = cost.kernel_flash_bytes(board, network.model)
                row(core, arithmetic, f"{flash:,}", network.image.nbytes, ram, stack)


def reference() -> None:
    columns = ("Predictions", "`lms` updates", "`nlms` updates")
    heading("The reference at 4x32, per second of processor time", "Arithmetic", *columns)
    model = benchmark_model()
    inputs = formula.spread_inputs(model, 500_000)
    for arithmetic in ARITHMETICS:
        network = compile_model(model, arithmetic)
        x = network.encode_inputs(inputs)
        targets = network.encode_targets(formula.evaluate(model, inputs[:50_000]) * 1.1)
        rates = [len(x) / _seconds(partial(network.predict, x))]
        for learner in (network.learner(Learning(rule)) for rule in ("lms", "nlms")):
            learn = partial(network.learn, learner, x[: len(targets)], targets)
            rates.append(len(targets) / _seconds(learn))
        row(arithmetic, *(f"{round(rate, -3):,.0f}" for rate in rates))


def _seconds(call: Callable[[], object]) -> float:
    start = time.process_time()
    call()
    return time.process_time() - start
