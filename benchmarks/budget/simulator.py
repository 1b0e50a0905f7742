"""The estimate for the M0+ beside the count of rp2040js, a simulator that others wrote."""

import json
import subprocess
from dataclasses import replace
from pathlib import Path

import numpy as np
import platformdirs

from benchmarks._harness import heading, row
from rbfhil.arrays import Words
from rbfhil.cost import samples_for
from rbfhil.cost.calls import Call, exported_call, kernel_call
from rbfhil.cost.program import RAM_START
from rbfhil.errors import CheckFailedError
from rbfhil.exact.compiler import compile_model
from support.benchmark_models import benchmark_model

PACKAGE = "rp2040js@1.4.3"
SAMPLES = 10
CASES = (
    # Inputs, centers, a linear term, the arithmetic and the call
    (1, 3, True, "fixed", "exported"),
    (1, 8, False, "fixed", "predict"),
    (4, 32, False, "fixed", "predict"),
    (4, 32, False, "fixed", "lms"),
    (13, 0, True, "fixed", "predict"),
    (16, 64, False, "fixed", "predict"),
    (2, 5, True, "float32", "predict"),
    (4, 32, False, "float32", "lms"),
)


def beside_rp2040js() -> None:
    columns = ("Shape", "Arithmetic", "Call", "rp2040js", "Estimate", "Difference")
    heading("Cycles on the M0+, for the same binary and samples", *columns)
    for inputs, centers, linear, arithmetic, kind in CASES:
        slopes = np.full((1, inputs), 0.7) if linear else None
        model = replace(benchmark_model(inputs, centers), linear=slopes)
        network = compile_model(model, arithmetic)
        if kind == "exported":
            call = exported_call(network, "m0plus")
        else:
            call = kernel_call(network, "m0plus", "lms" if kind == "lms" else None)
        samples = list(zip(*(words[:SAMPLES] for words in samples_for(network)), strict=True))
        counted, outputs = np.transpose(_simulate(call, samples))
        estimated = []
        for sample, output in zip(samples, outputs, strict=True):
            estimated.append(call.run(*sample).cycles)
            if int.from_bytes(call.machine.read(call.outputs, 4), "little") != output:
                raise CheckFailedError("the two simulators computed different outputs")
        theirs, ours = counted.mean(), np.mean(estimated)
        shape = f"{inputs}x{centers}{' + linear' if linear else ''}"
        row(shape, arithmetic, kind, f"{theirs:,.0f}", f"{ours:,.0f}", f"{ours / theirs - 1:+.1%}")


def _simulate(call: Call, samples: list[tuple[Words, Words]]) -> list[list[int]]:
    """Each sample's cycles and first output, from a copy of the call's flash and RAM."""
    folder = platformdirs.user_cache_path("rbfhil") / PACKAGE
    if not (folder / "node_modules").exists():
        install = ["npm", "install", "--silent", "--ignore-scripts", "--prefix", str(folder)]
        subprocess.run([*install, PACKAGE], check=True)
    program = call.machine.program
    job = {
        "flash": [(at, data.hex()) for at, data in program.contents.items() if at < RAM_START],
        "ram": call.machine.ram().hex(),
        "entry": program.symbols[call.function],
        "arguments": call.arguments,
        "output": call.outputs,
        "samples": [
            [(call.inputs, inputs.tobytes().hex()), (call.targets, targets.tobytes().hex())]
            for inputs, targets in samples
        ],
    }
    command = ["node", str(Path(__file__).with_name("rp2040.mjs")), str(folder)]
    printed = subprocess.run(
        command, input=json.dumps(job), stdout=subprocess.PIPE, text=True, check=True
    )
    return json.loads(printed.stdout)
