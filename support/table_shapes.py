"""Tables of random entries, in the shapes that decide what their C costs."""

import math
from dataclasses import replace

import numpy as np
from msgspec import structs

from rbfhil.conformance.models import random_map, random_table, with_map
from rbfhil.model.model import Input, Model, Output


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
