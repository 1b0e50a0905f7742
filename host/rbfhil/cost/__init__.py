"""What one model costs on one core: instructions, estimated cycles, stack, flash and RAM."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from rbfhil import boards
from rbfhil.arrays import Words
from rbfhil.cost.calls import Cycles, estimate, exported_call, kernel_call, unit_ram_bytes
from rbfhil.cost.program import Executable
from rbfhil.errors import CheckFailedError, DeviceError, InputError
from rbfhil.exact.compiler import compile_model
from rbfhil.exact.cycles import CORES, Core
from rbfhil.exact.network import Learning, Network, Rule, Status
from rbfhil.exact.parts import BITS, parts_of
from rbfhil.export.c_folder import range_to_open
from rbfhil.link.batches import to_bytes
from rbfhil.link.device import Device
from rbfhil.model import formula
from rbfhil.model.model import Model
from rbfhil.protocol.messages import FeatureFlag, Measure, Mode

SAMPLES = 100
RULES: tuple[Rule, ...] = ("lms", "nlms")


@dataclass(frozen=True)
class Count:
    """One call as the device counted it: instructions in an emulator, and cycles on silicon."""

    mean: float
    """Over samples drawn evenly from the model's range."""
    worst: int
    """Over those, the middle of the range and its ends. Other inputs may cost more."""
    stack_bytes: int


@dataclass(frozen=True)
class Estimates:
    """Cycles at zero wait states, from this package's C and Arm's timings. No device is needed."""

    core: Core
    predict: Cycles
    """Through rbf.h, as a unit's live model predicts."""
    exported: Cycles
    """Through the model's own exported C."""
    learning: dict[Rule, Cycles]
    """A prediction and its update."""
    exported_flash_bytes: int
    """All that opening the exported model and predicting link."""


@dataclass(frozen=True)
class Cost:
    """All that `rbfhil bench` shows. Estimates and a unit's RAM need Arm's GCC."""

    predict: Count | None
    """None with no device."""
    learning: dict[Rule, Count]
    estimates: Estimates | None
    model_flash_bytes: int
    ram_bytes: int
    """The scratch, and the parameters of a model that learns."""
    unit_ram_bytes: int | None
    """All the static RAM of a unit with this one model, and its link."""
    obstacle: str | None
    """Why there are no estimates, if there are none."""

    @property
    def cycles(self) -> int:
        """A prediction's worst case over all inputs: an estimate at zero wait states."""
        if self.estimates is None:
            raise InputError(f"there is no estimate of cycles: {self.obstacle}")
        return self.estimates.predict.worst


def cost_of(network: Network, device: Device | None, core: Core | None) -> Cost:
    """Count on `device` if there is one, and estimate for `core`, or else for the device's own."""
    if core is not None and core not in CORES:
        raise InputError(f"the core must be one of {', '.join(CORES)}, not {core!r}")
    if device is not None:
        network = compile_model(device.info.runnable(network.model))
    if core is None and device is not None:
        core = next((each for each, title in CORES.items() if title == device.info.core), None)
    predict = None if device is None else measure(network, device)
    learning = {} if device is None else {rule: measure(network, device, rule) for rule in RULES}
    estimates = unit_ram = obstacle = None
    try:
        unit_ram = unit_ram_bytes(network, core or "m0")
        if core is None:
            obstacle = f"there are timings only for the cores {', '.join(CORES)}"
        else:
            estimates = estimates_for(network, core)
    except DeviceError as error:
        if device is None:
            raise
        obstacle = str(error)
    ram = 4 * network.work_words + network.parameters.nbytes
    return Cost(predict, learning, estimates, network.image.nbytes, ram, unit_ram, obstacle)


def measure(network: Network, device: Device, rule: Rule | None = None) -> Count:
    """One prediction through the public call; with `rule`, one prediction and its update."""
    device.info.check_parts(frozenset({"bench"}))
    if FeatureFlag.COST not in device.info.features:
        raise InputError("the firmware does not offer that: its `rbf_port` has no `measure`")
    inputs, targets = samples_for(network)
    rows = inputs if rule is None else np.hstack([inputs, targets])
    mode = Mode(0) if rule is None else Mode.LEARN
    device.stage(network, None if rule is None else network.learner(Learning(rule)))
    requests = (Measure(mode, to_bytes(row)) for row in rows)
    costs = [device.call(request, 3 * device.sample_seconds) for request in requests]
    if any(cost.status >= Status.BAD_SAMPLE for cost in costs):
        raise CheckFailedError("the device refused some samples, so their cost would mislead")
    counts = [cost.count for cost in costs]
    if not all(counts):
        raise InputError("this device has no counter: use a Cortex-M board, or --qemu with one")
    stack_bytes = max(cost.stack_bytes for cost in costs)
    return Count(float(np.mean(counts[:SAMPLES])), max(counts), stack_bytes)


def estimates_for(network: Network, core: Core) -> Estimates:
    inputs, targets = (words[:SAMPLES] for words in samples_for(network))
    exported = exported_call(network, core)
    return Estimates(
        core,
        predict=estimate(kernel_call(network, core), network, inputs),
        exported=estimate(exported, network, inputs),
        learning={
            rule: estimate(kernel_call(network, core, rule), network, inputs, targets)
            for rule in RULES
        },
        exported_flash_bytes=exported.machine.program.flash_bytes,
    )


def samples_for(network: Network) -> tuple[Words, Words]:
    """Inputs, and the targets of a unit that has drifted by a few percent."""
    model = network.model
    low, high = model.input_range
    inputs = np.vstack([formula.spread_inputs(model, SAMPLES), (low + high) / 2, low, high])
    logged = model.in_logarithms()
    least, most = formula.output_range(logged)
    drift = np.random.default_rng(1).normal(0.03, 0.02, (len(inputs), 1)) * (most - least)
    targets = formula.exponentials(model, formula.evaluate(logged, inputs) + drift)
    return network.encode_inputs(inputs), network.encode_targets(targets)


def kernel_flash_bytes(board: str, model: Model) -> int:
    """What opening a model, predicting and LMS add to a program, with any routines they pull in."""
    project = boards.project_root() / "firmware" / "footprint"
    parts = sum(BITS[part] for part in parts_of(model) - {model.arithmetic})
    opening = f"-DPARTS={parts}" if model.has_signal_path else f"-DRANGE={range_to_open(model)}"
    opening = f"-DTABLE_PARTS={parts}" if model.is_table else opening
    used = boards.build(
        board, project=project, flags=[opening, f"-DUSE_{model.arithmetic.upper()}"]
    )
    return _flash_bytes(used) - _flash_bytes(boards.build(board, project=project))


def _flash_bytes(firmware: Path) -> int:
    """The core matters only to timing."""
    return Executable("m0", firmware.read_bytes()).flash_bytes
