"""Estimates the cycles of a model's calls: their mean over samples, and their worst case."""

import atexit
import shutil
import struct
from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass
from functools import cache, lru_cache
from pathlib import Path
from tempfile import TemporaryDirectory, mkdtemp

import numpy as np

from rbfhil.arrays import Words
from rbfhil.boards import project_root
from rbfhil.cost.bound import Bounder
from rbfhil.cost.program import Executable, build_program, compile_objects
from rbfhil.cost.trace import Execution, Machine
from rbfhil.errors import CheckFailedError
from rbfhil.exact.cycles import Core
from rbfhil.exact.network import RULES, Learning, Network, Rule
from rbfhil.export import export_c

_FIRMWARE = project_root() / "firmware"
_KERNEL = _FIRMWARE / "lib" / "rbf"
_INCLUDES = [
    f"-I{folder}"
    for folder in (_KERNEL / "include", _KERNEL / "src", _FIRMWARE / "lib" / "rbf_link" / "include")
]
_CALLS = ("predict_float32", "predict_fixed", "lms_float32", "lms_fixed", "step", "learn")
_MODEL_BYTES = 128  # More than any rbf_model.
# A dear model's mean is taken from fewer samples: more instructions make it surer, and slower.
_MOST_INSTRUCTIONS = 500_000


@dataclass(frozen=True)
class Cycles:
    """One call's estimated cycles, at zero wait states."""

    mean: float
    worst: int
    """A bound over all inputs, and all that the model may learn."""
    instructions: float
    """The mean, in the same run."""


@dataclass(frozen=True)
class Call:
    """A function of a program, with its arguments in a machine's memory."""

    machine: Machine
    function: str
    arguments: tuple[int, ...]
    inputs: int
    outputs: int
    targets: int
    """These three are addresses."""
    known: dict[int, int]
    """The words in RAM that no call changes."""

    def run(self, inputs: Words, targets: Words | None = None) -> Execution:
        self.machine.write(self.inputs, inputs.tobytes())
        if targets is not None:
            self.machine.write(self.targets, targets.tobytes())
        return self.machine.call(self.function, *self.arguments)

    def worst_cycles(self) -> int:
        bounder = _bounder(self.machine.program)
        return bounder.worst_cycles(self.function, *self.arguments, known=self.known)


def kernel_call(network: Network, core: Core, rule: Rule | None = None) -> Call:
    """A prediction through rbf.h, as a unit's live model makes it; with `rule`, its update too."""
    machine, model = Machine(_kernel_program(core)), network.model
    image, opened = machine.place(network.image.tobytes()), machine.place(bytes(_MODEL_BYTES))
    parameters = image + network.image.nbytes - network.parameters.nbytes
    machine.call("rbf_any_open", opened, image, len(network.image))
    machine.call("rbf_make_learnable", opened, parameters)
    inputs, outputs, targets, history = _place_arrays(machine, network)
    work = machine.place(bytes(4 * network.work_words))
    learner = network.learner(Learning(rule or "lms"))
    trial = [opened, inputs, outputs, work, targets, history if model.keeps_state else 0]
    trial += [RULES.index(learner.rule), learner.rate, machine.place(learner.state.tobytes())]
    address = machine.place(struct.pack(f"<{len(trial)}I", *trial))
    if rule is None:
        function = "step" if model.keeps_state else f"predict_{model.arithmetic}"
    else:
        is_direct = rule == "lms" and not (model.has_signal_path or model.is_table)
        function = f"lms_{model.arithmetic}" if is_direct else "learn"
    constant = {image: parameters - image, opened: _MODEL_BYTES, address: 4 * len(trial)}
    return Call(machine, function, (address,), inputs, outputs, targets, _words(machine, constant))


def exported_call(network: Network, core: Core, flags: Sequence[str] = ()) -> Call:
    """The prediction of the model's own C, in a program that only opens it and predicts."""
    function = "model_next" if network.model.keeps_state else "model_predict"
    with TemporaryDirectory() as folder:
        export_c(network.model, folder)
        sources = [Path(folder, "model.c"), *_kernel_objects(core)]
        machine = Machine(build_program(core, sources, ["model_open", function], flags))
    opened = machine.place(bytes(_MODEL_BYTES))
    machine.call("model_open", opened)
    inputs, outputs, targets, history = _place_arrays(machine, network)
    arguments = (opened, *([history] if network.model.keeps_state else []), inputs, outputs)
    known = _words(machine, {opened: _MODEL_BYTES})
    return Call(machine, function, arguments, inputs, outputs, targets, known)


def estimate(call: Call, network: Network, inputs: Words, targets: Words | None = None) -> Cycles:
    """The first sample is checked against the reference, so that no failed call is timed."""
    traces = [call.run(inputs[0], None if targets is None else targets[0])]
    expected = copy(network).predict(inputs[:1]).outputs.tobytes()
    if call.machine.read(call.outputs, len(expected)) != expected:
        raise CheckFailedError(f"{call.function} gave other bits than the reference's")
    for row in range(1, min(len(inputs), _MOST_INSTRUCTIONS // traces[0].instructions)):
        traces.append(call.run(inputs[row], None if targets is None else targets[row]))
    cycles, instructions = np.mean([(trace.cycles, trace.instructions) for trace in traces], axis=0)
    return Cycles(float(cycles), call.worst_cycles(), float(instructions))


def unit_ram_bytes(network: Network, core: Core) -> int:
    """All the static RAM of a unit with this one model, and its link."""
    with TemporaryDirectory() as folder:
        export_c(network.model, folder, unit=True)
        source = Path(folder, "unit.c")
        source.write_text('#include "model.c"\nRBF_UNIT(unit, model);\n', "utf-8")
        return build_program(core, [source, *_kernel_objects(core)], ["unit"], _INCLUDES).ram_bytes


@cache
def _kernel_objects(core: Core) -> list[Path]:
    folder = Path(mkdtemp())
    atexit.register(shutil.rmtree, folder)
    return compile_objects(core, sorted(_KERNEL.glob("src/*.c")), folder, _INCLUDES)


@cache
def _kernel_program(core: Core) -> Executable:
    sources = [_FIRMWARE / "footprint" / "calls.c", *_kernel_objects(core)]
    return build_program(core, sources, [*_CALLS, "rbf_any_open", "rbf_make_learnable"], _INCLUDES)


_bounder = lru_cache(maxsize=8)(Bounder)


def _place_arrays(machine: Machine, network: Network) -> list[int]:
    """The addresses of the inputs, the outputs, the targets and the history."""
    inputs, outputs = len(network.model.inputs), len(network.model.outputs)
    sizes = (inputs, outputs, outputs, network.history_words)
    return [machine.place(bytes(4 * words)) for words in sizes]


def _words(machine: Machine, sizes: dict[int, int]) -> dict[int, int]:
    return {
        start + 4 * index: word
        for start, size in sizes.items()
        for index, word in enumerate(np.frombuffer(machine.read(start, size), "<u4").tolist())
    }
