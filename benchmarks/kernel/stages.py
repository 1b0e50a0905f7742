"""What each stage costs, and whether its bits hold over a long run."""

import zlib
from contextlib import AbstractContextManager, ExitStack
from dataclasses import replace

import msgspec
import numpy as np

from benchmarks._harness import heading, row
from rbfhil import cost
from rbfhil.conformance.models import logarithmic, ranges, signal_paths, staged_model
from rbfhil.connect import open_device
from rbfhil.errors import CheckFailedError
from rbfhil.exact.compiler import compile_model
from rbfhil.exact.network import Learning, Network
from rbfhil.link.batches import to_bytes
from rbfhil.link.device import Device
from rbfhil.model.model import Feature, Model, Output
from rbfhil.protocol.messages import Digest, Mode, Soak
from rbfhil.verify.soak import Generator
from support.applications import build_lone_unit
from support.benchmark_models import ARITHMETICS, CORES

SAMPLES = 100_000
_SOAK_SAMPLES = 10_000
_COSTED_CORES = ("M0", "M3", "M4F", "M55")


def _bare(chain: str) -> Model:
    """A bias behind one chain. Software floating point is quick with zeros, so none is scaled."""
    model = staged_model(chain, 0)
    feature = msgspec.structs.replace(model.features[0], offset=-7.3)
    return replace(model, features=(feature,), linear=None)


def _comparisons() -> dict[str, tuple[Model, Model]]:
    """Each thing, as a model with it and one without."""
    logged, circle = _bare("log(volts)"), _bare("sin(angle,360)")
    stageless = replace(logged, features=(Feature("volts", -7.3, 1.1, 2.5, 4.2),))
    follower = replace(circle, outputs=(Output("y", period=360, follows="angle"),))
    wide = staged_model("volts," + ",".join(f"delay(volts,{n})" for n in range(1, 8)), 32)
    wide = wide.without_stages()
    narrow = replace(wide, projection=wide.centers[:2] / 2, centers=wide.centers[:, :2])
    return {
        "Version 2 itself, with one input": (stageless, stageless.without_stages()),
        "`log`": (logged, stageless),
        "`sin` or `cos`": (circle, stageless),
        "`lowpass`": (_bare("lowpass(volts,100)"), stageless),
        "`diff`": (_bare("diff(volts)"), stageless),
        "`delay`, of any length": (_bare("delay(volts,8)"), stageless),
        "`backlash`": (_bare("backlash(volts,0.1)"), stageless),
        "A periodic output": (follower, circle),
        "A logarithmic output": (logarithmic(stageless), stageless),
        "Projecting 8x32 to 2 directions": (narrow, wide),
    }


def stage_costs() -> None:
    counts: dict[str, list[str]] = {name: [] for name in _comparisons()}
    for core in _COSTED_CORES:
        with open_device(qemu=CORES[core]) as device:
            for arithmetic in ARITHMETICS:
                for name, models in _comparisons().items():
                    networks = (compile_model(model, arithmetic) for model in models)
                    having, lacking = (cost.measure(network, device).mean for network in networks)
                    counts[name].append(f"{having - lacking:,.0f}")
    columns = (f"{core} {arithmetic}" for core in _COSTED_CORES for arithmetic in ARITHMETICS)
    heading("Instructions that each adds to a prediction", "", *columns)
    for name, cells in counts.items():
        row(name, *cells)


def _soaked() -> dict[str, Model]:
    periods = (360 / harmonic for harmonic in range(1, 145, 6))
    waves = ",".join(f"sin(angle,{period}),cos(angle,{period})" for period in periods)
    raised = {name: model for name, model in ranges().items() if model.exponentiates}
    return signal_paths() | raised | {"24 harmonics": staged_model(waves, 0)}


def stage_bits(*names: str) -> None:
    """The reference is slower than QEMU, so one run of it serves every core.

    With `names`, only those models are run.
    """
    title = f"Cores on which a bit differs in {SAMPLES:,} `nlms` updates, of {len(CORES)}"
    heading(title, "Model", *ARITHMETICS)
    for name, model in _soaked().items():
        if names and name not in names:
            continue
        with ExitStack() as stack:
            devices = [stack.enter_context(_device_for(model, board)) for board in CORES.values()]
            counts = [_differing(compile_model(model, each), devices) for each in ARITHMETICS]
        row(name, *counts)
        if any(counts):
            raise CheckFailedError(f"{name} differs: `rbfhil verify --soak` shows where")


def _device_for(model: Model, board: str) -> AbstractContextManager[Device]:
    """The reference firmware, or where that has too little scratch, a unit built for the model."""
    with open_device(qemu=board) as device:
        fits = compile_model(model).work_words <= device.info.work_words
    own = None if fits else build_lone_unit(model, board, room=0, with_parts=["fixed", "soak"])
    return open_device(qemu=board, firmware=own)


def _differing(network: Network, devices: list[Device]) -> int:
    learner, generator = network.learner(Learning()), Generator(network, learning=True, seed=0)
    differing = set()
    for device in devices:
        device.stage(network, learner)
    for first in range(0, SAMPLES, _SOAK_SAMPLES):
        drawn = np.hsplit(generator.draw(first, _SOAK_SAMPLES), [len(network.model.inputs)])
        results = network.learn(learner, *map(np.ascontiguousarray, drawn))
        words = np.column_stack([results.outputs, results.status])
        expected = Digest(zlib.crc32(to_bytes(network.parameters)), zlib.crc32(to_bytes(words)))
        request = Soak(Mode.LEARN, 0, first, _SOAK_SAMPLES, to_bytes(generator.columns.T))
        differing |= {device for device in devices if device.call(request, 60) != expected}
    return len(differing)
