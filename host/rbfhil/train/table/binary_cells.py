"""A map on cells that lie as a table's knots do, so that its export finds one by shifts alone."""

import itertools
import math

import numpy as np
from scipy.ndimage import maximum_filter

from rbfhil.arrays import Floats
from rbfhil.fitting import tables
from rbfhil.model.region import MAX_CELLS, ROUNDING, MapAxis, RegionMap
from rbfhil.train.table.grid import Grid, GridAxis

_PROBES = 8  # Across a cell.
_HAIR = 2.0**-13  # In cells: a quarter of a device's level, so that no level lies on an edge.


def on_binary_cells(source: RegionMap, grid: Grid, rows: Floats) -> RegionMap:
    """It covers the `rows`, and reaches no more than half a cell past the `source`. Where no such
    map can, as for an oblique one, the source stays."""
    read = [np.flatnonzero(axis.weights).tolist() for axis in source.axes]
    inputs = [own[0] for own in read if len(own) == 1 and grid[own[0]].low < grid[own[0]].high]
    if len({*inputs}) != 2:
        return source
    lines = [_edges(grid[index]) for index in inputs]
    shape = [len(edges) - 1 for edges in lines]
    probes = np.zeros((math.prod(shape) * _PROBES**2, len(grid)))
    probes[:, inputs] = tables.grid(
        [_probes(edges, grid[index]) for edges, index in zip(lines, inputs, strict=True)]
    )
    inside = source.covers(probes).reshape(shape[0] * _PROBES, -1)
    by_cell = shape[0], _PROBES, shape[1], _PROBES
    is_near = maximum_filter(inside, _PROBES + 1).reshape(by_cell).all(axis=(1, 3))
    covered = is_near & (inside.reshape(by_cell).mean(axis=(1, 3)) >= 0.5)
    down, across = (
        MapAxis(tuple(np.eye(len(grid))[index].tolist()), *edges[[0, -1]].tolist())
        for edges, index in zip(lines, inputs, strict=True)
    )
    cells = RegionMap.of(across, down, covered).in_cells(rows)
    for slip in itertools.product((-ROUNDING, ROUNDING), repeat=2):
        covered[tuple((cells + slip).astype(np.intp).T)] = True
    return RegionMap.of(across, down, covered) if (is_near >= covered).all() else source


def _edges(axis: GridAxis) -> Floats:
    """A power of two apart, with room past each end for a device's rounding."""
    span = axis.high - axis.low
    size = 2.0 ** math.ceil(math.log2(span / (MAX_CELLS - 1 - 2 * ROUNDING)))
    steps = np.arange(-1, math.ceil(span / size + 2 * ROUNDING) + 1)
    return axis.first + size * (steps - _HAIR)


def _probes(edges: Floats, axis: GridAxis) -> Floats:
    middles = np.linspace(edges[0], edges[-1], 2 * _PROBES * (len(edges) - 1) + 1)[1::2]
    return middles.clip(axis.low, axis.high)
