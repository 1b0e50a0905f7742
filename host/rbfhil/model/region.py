"""The part of a model's box of inputs that its log covered, as maps that a device can look up."""

from collections.abc import Sequence

import msgspec
import numpy as np

from rbfhil.arrays import Floats, Mask
from rbfhil.errors import InputError

MAX_MAPS = 16
MAX_CELLS = 32  # Along each axis, so that a row of cells is one word.
FINEST_CELL = 1 / 1024
"""Of what an axis spans over the whole box. A device's integers could not place a finer one."""
ROUNDING = 1 / 8
"""Of a cell. A device may take a reading this near to an edge for one across it."""

_COVERED, _EMPTY = "#", "."


class MapAxis(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """A weighted sum of the network's inputs, whose cells run evenly from `low` to `high`."""

    weights: tuple[float, ...]
    low: float
    high: float

    def shares(self, features: Floats) -> Floats:
        """How far along the axis each row lies: 0 at `low`, and 1 at `high`."""
        along: Floats = features @ np.array(self.weights)
        return (along - self.low) / (self.high - self.low)

    def extent(self, spans: Floats) -> float:
        """What it spans over a whole box, whose sides are `spans`."""
        return float(np.abs(self.weights) @ spans)


class RegionMap(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """A reading is covered if it falls on a cell that is drawn as `#`."""

    across: MapAxis
    down: MapAxis
    cells: tuple[str, ...]
    """A text for each step `down`, with a letter for each step `across`. Both start at `low`."""

    @classmethod
    def of(cls, across: MapAxis, down: MapAxis, covered: Mask) -> "RegionMap":
        return cls(across, down, tuple(map("".join, np.where(covered, _COVERED, _EMPTY))))

    @property
    def covered(self) -> Mask:
        """(down, across)"""
        return np.array([[cell == _COVERED for cell in row] for row in self.cells])

    @property
    def axes(self) -> tuple[MapAxis, MapAxis]:
        """In the order of `covered`."""
        return self.down, self.across

    def in_cells(self, features: Floats) -> Floats:
        """(rows, 2): how many cells down and across each row lies."""
        shares = np.column_stack([axis.shares(features) for axis in self.axes])
        return shares * (len(self.cells), len(self.cells[0]))

    def covers(self, features: Floats) -> Mask:
        covered, cells = self.covered, self.in_cells(features)
        inside = np.asarray(((cells >= 0) & (cells < covered.shape)).all(axis=1))
        rows, columns = cells[inside].astype(np.intp).T
        inside[inside] = covered[rows, columns]
        return inside


def covers(region: Sequence[RegionMap], features: Floats) -> Mask:
    """Which rows of the network's inputs every map covers. The box is not checked."""
    inside = np.ones(len(features), bool)
    for each in region:
        inside[inside] = each.covers(features[inside])
    return inside


@np.errstate(over="ignore")
def check_region(region: Sequence[RegionMap], spans: Floats) -> None:
    """`spans` are those of the network's inputs."""
    if len(region) > MAX_MAPS:
        raise InputError(f"a region has up to {MAX_MAPS} maps, not {len(region)}")
    for each in region:
        widths = set(map(len, each.cells))
        sizes = (len(each.cells), *widths)
        if len(widths) != 1 or not 1 <= min(sizes) <= max(sizes) <= MAX_CELLS:
            raise InputError(
                f"a map has 1 to {MAX_CELLS} rows of as many as {MAX_CELLS} cells each"
            )
        if not {_COVERED} <= set("".join(each.cells)) <= {_COVERED, _EMPTY}:
            raise InputError(f"a map's cells are {_COVERED} or {_EMPTY}, and some are {_COVERED}")
        for axis, cells in zip(each.axes, sizes, strict=True):
            if len(axis.weights) != len(spans):
                raise InputError(f"a map's axis needs {len(spans)} weights, one for each input")
            if not (
                np.isfinite([*axis.weights, axis.low, axis.high]).all() and axis.low < axis.high
            ):
                raise InputError("a map's axis needs finite numbers, and its low below its high")
            if (axis.high - axis.low) / cells < FINEST_CELL * axis.extent(spans):
                raise InputError(f"a map's cells are finer than 1/{1 / FINEST_CELL:g} of the range")
