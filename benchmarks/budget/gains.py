"""Estimated cycles beside CMSIS-DSP's, with the update, and for small exported models."""

import struct
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks._harness import heading, row
from benchmarks.kernel import cmsis
from rbfhil.cost import SAMPLES, estimates_for, samples_for
from rbfhil.cost.calls import Call, estimate, exported_call, kernel_call
from rbfhil.cost.program import build_program
from rbfhil.cost.trace import Machine
from rbfhil.errors import CheckFailedError
from rbfhil.exact.compiler import compile_model
from rbfhil.exact.cycles import CORES, Core
from rbfhil.exact.network import Network
from rbfhil.model import formula
from rbfhil.model.model import Arithmetic, Input, Model
from support.benchmark_models import ARITHMETICS, benchmark_model, small_staged_models

_PEERS = Path(__file__).parents[1] / "kernel" / "firmware" / "src"
SMALL_SHAPES = ((1, 3), (2, 3), (13, 0), (1, 8))
USUAL_BUILDS: tuple[tuple[Core, Arithmetic], ...] = (
    ("m0plus", "fixed"),
    ("m3", "fixed"),
    ("m4f", "float32"),
)


def beside_cmsis() -> None:
    columns = ("CMSIS-DSP", "rbfhil", "Gain", "Worst case", "Exported", "With LMS", "At 1x8")
    heading("Estimated cycles at 4x32", "Core", "Arithmetic", *columns)
    for core in CORES:
        theirs = _cmsis_cycles(benchmark_model(), core)
        for arithmetic in ARITHMETICS:
            ours = estimates_for(compile_model(benchmark_model(), arithmetic), core)
            small = compile_model(benchmark_model(1, 8), arithmetic)
            inputs, targets = samples_for(small)
            alone, learning = (
                estimate(kernel_call(small, core, rule), small, inputs, targets).mean
                for rule in (None, "lms")
            )
            mean = ours.predict.mean
            cells = [f"{theirs:,.0f}", f"{mean:,.0f}", f"{theirs / mean:.1f}x"]
            cells += [f"{ours.predict.worst:,}", f"{ours.exported.mean:,.0f}"]
            cells += [f"{ours.learning['lms'].mean / mean:.2f}", f"{learning / alone:.2f}"]
            row(CORES[core].removeprefix("Cortex-"), arithmetic, *cells)


def small_models() -> None:
    builds = [f"{CORES[core].removeprefix('Cortex-')}, {name}" for core, name in USUAL_BUILDS]
    heading("With a linear term: instructions, and estimated cycles", "Shape", "Call", *builds)
    for inputs, centers in SMALL_SHAPES:
        model = replace(benchmark_model(inputs, centers), linear=np.full((1, inputs), 0.7))
        # Awkward units, since an export would fold a scale of one away.
        awkward = (Input(item.name, -13.7, 0.0213, -13.7, 33.2) for item in model.inputs)
        model = replace(model, inputs=tuple(awkward))
        for name, make_call in (("`rbf_predict`", kernel_call), ("`model_predict`", exported_call)):
            cells = []
            for core, arithmetic in USUAL_BUILDS:
                network = compile_model(model, arithmetic)
                cost = estimate(
                    make_call(network, core), network, samples_for(network)[0][:SAMPLES]
                )
                cells.append(f"{cost.instructions:,.0f}, {cost.mean:,.0f}")
            row(f"{inputs}x{centers}", name, *cells)
    _small_staged_models(builds)


def _small_staged_models(builds: list[str]) -> None:
    title = "With a signal path: instructions, estimated cycles, and an export's bytes of flash"
    heading(title, "Model", "Call", *builds)
    calls: dict[str, Callable[[Network, Core], Call]] = {
        "General": kernel_call,
        "Exported": exported_call,
        "With `CONSTANTS_ONLY`": partial(exported_call, flags=["-DMODEL_CONSTANTS_ONLY"]),
    }
    for label, model in small_staged_models().items():
        for name, make_call in calls.items():
            cells = []
            for core, arithmetic in USUAL_BUILDS:
                network = compile_model(model, arithmetic)
                call = make_call(network, core)
                cost = estimate(call, network, samples_for(network)[0][:SAMPLES])
                flash = f", {call.machine.program.flash_bytes:,}" if name != "General" else ""
                cells.append(f"{cost.instructions:,.0f}, {cost.mean:,.0f}{flash}")
            row(label, name, *cells)


def _cmsis_cycles(model: Model, core: Core) -> float:
    sources = [_PEERS / "cmsis.c", _PEERS / "cmsis_source.c"]
    flags = [*cmsis.compiler_flags(), "-lm"]
    machine = Machine(build_program(core, sources, ["cmsis_predict", "cmsis_prepare"], flags))
    inputs = formula.spread_inputs(model, SAMPLES).astype("<f4")
    exact = formula.evaluate(model, inputs.astype(float))[:, 0]
    middle = np.median(exact)  # It gives only a sign, so let half go each way.
    weights, centers, sample, result = (
        machine.place(array.astype("<f4").tobytes())
        for array in (model.weights, model.centers, inputs[0], np.zeros(1))
    )
    plain = (*model.centers.shape[::-1], model.sigmas[0], -middle, weights, centers)
    machine.call("cmsis_prepare", machine.place(struct.pack("<IIffII", *plain)), sample, result)
    cycles = []
    for values, expected in zip(inputs, exact > middle, strict=True):
        machine.write(sample, values.tobytes())
        cycles.append(machine.call("cmsis_predict").cycles)
        if machine.read(result, 1)[0] != expected:
            raise CheckFailedError("CMSIS-DSP computed something else")
    return float(np.mean(cycles))
