"""What a table costs as its own C file and through the kernel, and what MISRA's rules find."""

import subprocess
from collections import Counter
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import serial

from benchmarks._harness import heading, row
from rbfhil import boards
from rbfhil.cost.calls import exported_call, kernel_call
from rbfhil.errors import CheckFailedError
from rbfhil.exact.compiler import compile_model
from rbfhil.exact.cycles import Core
from rbfhil.export import export_c
from rbfhil.model.model import Model
from support.benchmark_models import CORES
from support.table_shapes import export_cost, telling_samples, typical_tables

TIMED: tuple[Core, ...] = ("m0plus", "m4f")
CHECKED = ("even", "5 decades", "encoder", "two inputs and an oblique map")
_EMPTY_CALL = 2  # The instructions of the firmware's `do_nothing`, which its count leaves out.


def table_costs() -> None:
    _exports()
    _kernel_calls()
    _beside_a_board()
    _misra()


def _exports() -> None:
    columns = "Instructions", "Estimated cycles", "Bytes", "With the self-test"
    title = "The exported call at worst, with its range flag. Entries have 16 bits unless it says"
    heading(title, "Table", "Core", *columns, "At `-Os`: instructions, cycles and bytes")
    for name, table in typical_tables().items():
        for core in TIMED:
            small = export_cost(table, core, "-Os")[:3]
            row(name, core, *export_cost(table, core), ", ".join(map(str, small)))


def _kernel_calls() -> None:
    columns = (f"{call} on the {core}" for core in TIMED for call in ("Predicting", "With `nlms`"))
    heading("Through the kernel: estimated cycles at worst", "Table", *columns)
    for name in "even", "5 decades", "encoder", "two inputs", "two inputs and a map":
        network = compile_model(typical_tables()[name])
        calls = (kernel_call(network, core, rule) for core in TIMED for rule in (None, "nlms"))
        row(name, *(call.worst_cycles() for call in calls))


def _beside_a_board() -> None:
    columns = "Samples", "Most in QEMU", "Most by the estimator", "Samples that differ"
    heading("Instructions of the exported call on an M0", "Table", *columns)
    for name in CHECKED:
        network = compile_model(typical_tables()[name])
        samples, call = telling_samples(network), exported_call(network, "m0")
        answers = np.array(_ask_board(network.model, list(map(bytes, samples))))
        if not np.array_equal(answers[:, 1:], network.predict(samples).outputs):
            raise CheckFailedError(f"on the board, the table {name!r} gave other bits")
        counted = answers[:, 0] + _EMPTY_CALL
        estimated = np.array([call.run(sample).instructions for sample in samples])
        row(name, len(samples), counted.max(), estimated.max(), np.sum(counted != estimated))


def _ask_board(table: Model, samples: list[bytes]) -> list[list[int]]:
    """For each sample, the count and then the outputs."""
    project, answers = Path(__file__).with_name("table_firmware"), []
    with TemporaryDirectory() as folder:
        export_c(table, folder, name="table")
        firmware = boards.build(CORES["M0"], project=project, flags=[f"-I{folder}"])
    with (
        boards.emulate(CORES["M0"], firmware=firmware) as emulator,
        serial.serial_for_url(emulator.port, timeout=30) as port,
    ):
        for sample in samples:
            port.write(sample)
            answers.append(np.frombuffer(port.read(4 + 4 * len(table.outputs)), "<u4").tolist())
    return answers


def _misra() -> None:
    heading("Findings of cppcheck's MISRA C:2012 add-on", "Table", "In all", "By rule")
    command = ["cppcheck", "--quiet", "--addon=misra", "--std=c99", "--template={id}", "model.c"]
    for name in CHECKED:
        with TemporaryDirectory() as folder:
            export_c(typical_tables()[name], folder)
            done = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=True)
        found = Counter(done.stderr.replace("misra-c2012-", "").split())
        row(name, found.total(), ", ".join(f"{rule}: {found[rule]}" for rule in sorted(found)))
