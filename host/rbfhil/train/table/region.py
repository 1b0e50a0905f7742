"""A network's range and region, as maps of a table's own features."""

from itertools import combinations

import numpy as np

from rbfhil.arrays import Floats, Mask
from rbfhil.fitting import tables
from rbfhil.model import formula
from rbfhil.model.model import Model
from rbfhil.model.region import MAX_CELLS, ROUNDING, MapAxis, RegionMap
from rbfhil.train.table.binary_cells import on_binary_cells
from rbfhil.train.table.grid import Grid, GridAxis

_PROBES = {1: 8, 2: 4, 3: 2}  # Across a cell of a map, by the number of inputs.
_MARGIN = 2 * ROUNDING  # In cells, past the box: so that a device places its very ends on the map.


def region_for(grid: Grid, network: Model, rows: Floats) -> tuple[RegionMap, ...]:
    """Where the table sees what the network does, it has much the same maps. Otherwise each pair of
    inputs gets one, of the cells that are mostly in range or have one of the `rows` in range."""
    if not (network.features or any(axis.spacing for axis in grid)):
        rows = rows[_in_range(network, rows)]
        return tuple(on_binary_cells(each, grid, rows) for each in network.region)
    if not (network.region or any(axis.item.period for axis in grid)):
        return ()
    width, probes = len(grid), _PROBES[len(grid)]
    rulers = [_ruler(axis, index, width) for index, axis in enumerate(grid)]
    shares = (np.arange(MAX_CELLS * probes) + 0.5) / (MAX_CELLS * probes)
    lines = [
        axis.readings((ruler.low + shares * (ruler.high - ruler.low)).clip(axis.low, axis.high))
        for axis, ruler in zip(grid, rulers, strict=True)
    ]
    inside = _in_range(network, tables.grid(lines)).reshape((MAX_CELLS, probes) * width)
    covered = inside.mean(axis=tuple(range(1, 2 * width, 2))) >= 0.5
    rows = rows[_in_range(network, rows)]
    seen = np.column_stack(list(map(GridAxis.feature, grid, rows.T)))
    for slip in -ROUNDING, ROUNDING:
        for axis in range(width):
            cells = np.array([ruler.shares(seen) * MAX_CELLS for ruler in rulers])
            cells[axis] += slip
            covered[tuple(cells.clip(0, MAX_CELLS - 1).astype(np.intp))] = True
    if width == 1:
        maps = [RegionMap.of(rulers[0], MapAxis((0.0,), -1.0, 1.0), covered[None])]
    else:
        maps = [
            RegionMap.of(rulers[across], rulers[down], _seen_from(covered, down, across))
            for down, across in combinations(range(width), 2)
        ]
    return tuple(each for each in maps if not each.covered.all())


def _in_range(network: Model, inputs: Floats) -> Mask:
    return formula.in_range(network, inputs, starts=True)


def _ruler(axis: GridAxis, index: int, width: int) -> MapAxis:
    margin = _MARGIN * (axis.high - axis.low or axis.step) / (MAX_CELLS - 2 * _MARGIN)
    return MapAxis(tuple(np.eye(width)[index].tolist()), axis.low - margin, axis.high + margin)


def _seen_from(covered: Mask, down: int, across: int) -> Mask:
    return np.asarray(covered.any(axis=tuple({*range(covered.ndim)} - {down, across})))
