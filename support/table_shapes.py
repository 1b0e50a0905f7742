"""Tables of random entries, in the shapes that decide what their C costs."""

import itertools
import math
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import numpy as np
from msgspec import structs

from rbfhil.arrays import Words
from rbfhil.conformance.models import random_map, random_table, with_map
from rbfhil.cost.calls import exported_call
from rbfhil.cost.program import build_program
from rbfhil.exact.compiler import compile_model
from rbfhil.exact.cycles import Core
from rbfhil.exact.network import Network
from rbfhil.export import export_c
from rbfhil.model import formula
from rbfhil.model.model import Input, Model, Output
from rbfhil.model.region import MapAxis, RegionMap
from rbfhil.train.table.binary_cells import on_binary_cells
from rbfhil.train.table.grid import GridAxis
from rbfhil.words import to_words


def with_width(table: Model, *widths: int) -> Model:
    """Each output's entries fit so many bits. The widths repeat."""
    rows = table.weights.copy()
    for row, bits in zip(rows, np.resize(widths, len(rows)), strict=True):
        if bits < 32:
            step = 2.0 ** np.ceil(np.log2(np.ptp(row) / (2**bits - 2)))
            row[:] = np.rint(row / step) * step
    return replace(table, weights=rows)


def encoder() -> Model:
    """Of 14 bits. Its output follows it in degrees, and wraps."""
    counts = Input("angle", 0.0, 1.0, 0.0, 2.0**14, whole=True, period=2.0**14)
    table = random_table({"angle": 64}, raw=[counts])
    return replace(table, outputs=(Output("degrees", period=360.0, follows="angle", turns=1),))


def with_binary_map(table: Model) -> Model:
    """Of its last two inputs, which are evenly spaced. It leaves out one corner, and lies on the
    cells that the trainer prefers."""
    weights = np.eye(len(table.inputs)).tolist()
    axes = (
        MapAxis(tuple(own), item.min - (margin := (item.max - item.min) / 100), item.max + margin)
        for own, item in zip(weights[-2:], table.inputs[-2:], strict=True)
    )
    source = RegionMap.of(*axes, np.tri(32, 32, 12, bool))
    grid = [GridAxis(item, None, 1) for item in table.inputs]
    return replace(table, region=(on_binary_cells(source, grid, np.zeros((0, len(grid)))),))


def even_pair(seed: int) -> Model:
    """Two evenly spaced inputs of any ranges, with a map that shifts can read."""
    rng = np.random.default_rng(seed)
    low, span, start = rng.normal(0, 30), 10 ** rng.uniform(-1, 3), float(rng.integers(-99, 3000))
    raw = [
        Input("counts", 0.0, 1.0, start, start + int(rng.integers(100, 60000)), whole=True),
        Input("volts", 0.0, 1.0, low, low + span),
    ]
    knots = {raw[index].name: int(rng.choice([2, 3, 9, 20])) for index in rng.permutation(2)}
    table = with_binary_map(random_table(knots, seed=seed, raw=raw))
    return with_width(table, int(rng.choice([8, 16, 32])))


def typical_tables() -> dict[str, Model]:
    decades = [Input("ohms", 0.0, 1.0, 10.0, 1e6)]
    pair = random_table({"counts": 9, "volts": 9})
    shapes = {
        "2 knots": (random_table({"volts": 2}), 16),
        "3 knots": (random_table({"volts": 3}), 16),
        "even, 8 bits": (random_table({"counts": 33}), 8),
        "even": (random_table({"counts": 65}), 16),
        "even, 32 bits": (random_table({"volts": 33}), 32),
        "5 decades": (random_table({"ohms": 70}, raw=decades), 16),
        "5 decades, 32 bits": (random_table({"ohms": 70}, raw=decades), 32),
        "periodic": (random_table({"angle": 32}), 16),
        "encoder": (encoder(), 16),
        "two inputs": (pair, 16),
        "two inputs and a map": (with_map(pair), 16),
        "two inputs and a map by shifts": (with_binary_map(pair), 16),
        "two inputs and an oblique map": (with_map(pair, oblique=True), 16),
    }
    return {name: with_width(*shape) for name, shape in shapes.items()}


def drawn_table(seed: int) -> Model:
    """Of any ranges, spacings, sizes and widths, with or without maps and periodic outputs."""
    rng = np.random.default_rng(seed)
    low, span, least = rng.normal(0, 30), 10 ** rng.uniform(-1, 3), 10 ** rng.uniform(-2, 3)
    start, period = int(rng.integers(-3000, 3000)), rng.choice([360, 2 * math.pi, 24, 1000, 4096])
    end = start + rng.choice([256, 4096, rng.integers(100, 60000)])
    raw = [
        Input("counts", 0.0, 1.0, float(start), float(end), whole=True),
        Input("volts", 0.0, 1.0, low, low + span),
        Input("ohms", 0.0, 1.0, least, least * 10 ** rng.uniform(0.4, 6)),
        Input(
            "angle", 0.0, 1.0, 0.0, float(period), whole=bool(period > 360), period=float(period)
        ),
    ]
    names = [raw[index].name for index in rng.permutation(4)[: rng.choice([1, 1, 1, 2, 2, 3])]]
    knots = {name: int(rng.choice([2, 3, 5, 9, 40 // len(names)])) for name in names}
    table = random_table(knots, int(rng.choice([1, 1, 1, 2, 3])), seed=seed, raw=raw)
    if "angle" in names and rng.random() < 0.6:
        turns, own = int(rng.choice([0, 1, 1, -2])), float(rng.choice([0.7, 2 * math.pi, 360]))
        following = {"follows": "angle", "turns": turns} if turns else {}
        first = structs.replace(table.outputs[0], period=own, **following)
        table = replace(table, outputs=(first, *table.outputs[1:]))
    region = tuple(
        random_map(table, range(len(names))[-2:], (20, 32), oblique=rng.random() < 0.5, seed=each)
        for each in range(rng.choice([0, 0, 1, 1, 2]) if len(names) > 1 else rng.random() < 0.15)
    )
    return with_width(replace(table, region=region), *rng.choice([8, 16, 16, 32], 3))


def telling_samples(network: Network) -> Words:
    """Over the range, in each of its octaves, and with any of the inputs at or past an end."""
    low, high = network.encode_inputs(np.array(network.model.input_range)).view(np.int32)
    ends = itertools.product(
        *((-(2**31), *pair, 2**31 - 1) for pair in zip(low, high, strict=True))
    )
    halves = [low + ((high.astype(int) - low) >> shift) for shift in range(1, 24, 2)]
    spread = network.encode_inputs(formula.spread_inputs(network.model, 40))
    return np.vstack([spread, to_words(np.array([*ends, *halves]))])


class ExportCost(NamedTuple):
    instructions: int
    """The most over `telling_samples`."""
    cycles: int
    """An estimate, and a bound over all inputs."""
    flash_bytes: int
    with_self_test: int


def export_cost(table: Model, core: Core, *flags: str) -> ExportCost:
    network = compile_model(table)
    call, samples = exported_call(network, core, flags), telling_samples(network)
    expected, most = network.predict(samples), 0
    for sample, outputs, status in zip(samples, expected.outputs, expected.status, strict=True):
        run = call.run(sample)
        assert (run.result, call.machine.read(call.outputs, outputs.nbytes)) == (
            status,
            outputs.tobytes(),
        )
        most = max(most, run.instructions)
    with TemporaryDirectory() as folder:
        export_c(table, folder)
        calls = ["model_open", "model_predict", "model_self_test"]
        whole = build_program(core, [Path(folder, "model.c")], calls, flags)
    return ExportCost(
        most, call.worst_cycles(), call.machine.program.flash_bytes, whole.flash_bytes
    )
