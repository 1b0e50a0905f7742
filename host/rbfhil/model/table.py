"""A table as a network: a triangle on each knot of a grid, whose weight is the entry there.

A *position* is a scaled input. The knots lie at its whole values from 0 up, and after the last
knot of a periodic input comes the first. Entries are in order, with the last input fastest.
"""

import math
from collections.abc import Sequence
from itertools import product

import numpy as np

from rbfhil.arrays import Floats, Indices

MAX_TABLE_INPUTS = 3
MAX_ENTRIES = 8192  # For each output: 32 KB of a unit's RAM, in each of its slots.
KNOT_ROUNDING = 1e-9  # Of a cell: how far a range may pass the last knot by float64's rounding.


def corners(knots: Sequence[int], positions: Floats) -> tuple[Indices, Floats]:
    """(rows, corners): the entries around each position, and the share that each has in it."""
    known = np.nan_to_num(positions).clip(0)
    cells = np.floor(known).astype(np.intp)
    sides = np.array([*product((0, 1), repeat=len(knots))])
    indices = np.ravel_multi_index((cells[:, None] + sides).T, tuple(knots), mode="wrap").T
    fractions = (positions - cells)[:, None].clip(0)
    return indices, np.where(sides, fractions, 1 - fractions).prod(axis=2)


def triangles(knots: Sequence[int], positions: Floats) -> Floats:
    """(rows, entries): the activations, of which only a cell's corners are not zero."""
    dense = np.zeros((len(positions), math.prod(knots)))
    np.put_along_axis(dense, *corners(knots, positions), axis=1)
    return dense


def interpolate(knots: Sequence[int], entries: Floats, positions: Floats) -> Floats:
    """(rows, outputs), from `entries` (outputs, entries)."""
    indices, shares = corners(knots, positions)
    return np.asarray((entries[:, indices] * shares).sum(axis=2).T)


def continued(knots: Sequence[int], entries: Floats, added: Sequence[tuple[int, int]]) -> Floats:
    """With knots `added` below and above each input's, along the straight line of its end cell."""
    grid = entries.reshape(len(entries), *knots)
    for axis, (below, above) in enumerate(added, 1):
        own = np.moveaxis(grid, axis, -1)
        before = own[..., :1] + np.diff(own[..., :2]) * np.arange(-below, 0)
        after = own[..., -1:] + np.diff(own[..., -2:]) * np.arange(1, above + 1)
        grid = np.moveaxis(np.concatenate([before, own, after], axis=-1), -1, axis)
    return grid.reshape(len(entries), -1)
