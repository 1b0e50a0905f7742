"""What a region, end slopes and a warm-up add to a reading that is in range."""

from copy import copy
from dataclasses import replace
from itertools import combinations

import numpy as np

from benchmarks._harness import heading, row
from rbfhil.arrays import Words
from rbfhil.conformance.models import (
    random_map,
    random_model,
    staged_model,
    with_end_slopes,
    with_map,
)
from rbfhil.connect import open_device
from rbfhil.cost.calls import exported_call
from rbfhil.exact.compiler import compile_model
from rbfhil.exact.cycles import Core
from rbfhil.exact.network import Network, Status
from rbfhil.link.batches import to_bytes
from rbfhil.link.device import Device
from rbfhil.model import formula
from rbfhil.model.model import Model
from rbfhil.protocol.messages import Measure, Mode
from support.benchmark_models import ARITHMETICS, CORES

SAMPLES = 20
_COSTED_CORES: dict[str, Core] = {"M0": "m0", "M3": "m3", "M4F": "m4f"}


def _comparisons() -> dict[str, tuple[Model, Model]]:
    """Each thing, as a model with it and one without."""
    one, two, five = (random_model(inputs, 6, linear=True) for inputs in (1, 2, 5))
    maps = (
        random_map(five, pair, (32, 32), oblique=False, seed=n)
        for n, pair in enumerate(combinations(range(5), 2))
    )
    filtered = staged_model("lowpass(volts,20)")
    return {
        "One map of two inputs": (with_map(two), two),
        "An oblique one, with end slopes too": (
            with_end_slopes(with_map(two, oblique=True)),
            with_end_slopes(two),
        ),
        "Ten maps of five inputs": (replace(five, region=tuple(maps)), five),
        "End slopes": (with_end_slopes(one), one),
        "A warm-up": (replace(filtered, warm_up=1), filtered),
    }


def range_costs() -> None:
    counts: dict[str, list[str]] = {name: [] for name in _comparisons()}
    for title, core in _COSTED_CORES.items():
        with open_device(qemu=CORES[title]) as device:
            for arithmetic in ARITHMETICS:
                for name, models in _comparisons().items():
                    having, lacking = (compile_model(model, arithmetic) for model in models)
                    rows = having.encode_inputs(formula.spread_inputs(having.model, 1000))
                    rows = rows[copy(having).predict(rows).status == Status.OK][:SAMPLES]
                    general = _in_qemu(having, rows, device) - _in_qemu(lacking, rows, device)
                    exported = _exported(having, rows, core) - _exported(lacking, rows, core)
                    counts[name].append(f"{general.max():,} / {exported.max():,}")
    columns = (f"{core} {arithmetic}" for core in _COSTED_CORES for arithmetic in ARITHMETICS)
    heading("The most instructions that each adds: through rbf.h / in an export", "", *columns)
    for name, cells in counts.items():
        row(name, *cells)


def _in_qemu(network: Network, rows: Words, device: Device) -> np.ndarray:
    device.stage(network)
    return np.array([device.call(Measure(Mode(0), to_bytes(each)), 1).count for each in rows])


def _exported(network: Network, rows: Words, core: Core) -> np.ndarray:
    """The device runs no export, so this is counted in the emulator of `rbfhil bench --core`."""
    call = exported_call(network, core)
    return np.array([call.run(each).instructions for each in rows])
