"""Where a table's knots lie among the raw inputs, and the same table with other knots."""

import math
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
from msgspec import structs

from rbfhil.arrays import Floats
from rbfhil.fitting import tables
from rbfhil.model.model import Model
from rbfhil.model.stages import Octaves
from rbfhil.model.table import KNOT_ROUNDING

Spacing = Literal["even", "octaves", "turn"]

_LATTICE_POINTS = 2000  # Trades time for how finely a table of few cells is looked at.


@dataclass(frozen=True)
class KnotLine:
    """The knots of one input. They lie at its whole *positions*."""

    model: Model
    index: int

    @classmethod
    def all_of(cls, model: Model) -> list["KnotLine"]:
        return [cls(model, index) for index in range(len(model.inputs))]

    @property
    def count(self) -> int:
        return self.model.knots[self.index]

    @property
    def period(self) -> float | None:
        return self.model.inputs[self.index].period

    @property
    def by_octaves(self) -> bool:
        return bool(self.model.features) and Octaves() in self.model.features[self.index].stages

    @property
    def spacing(self) -> Spacing:
        return "turn" if self.period else "octaves" if self.by_octaves else "even"

    @property
    def values(self) -> Floats:
        """Raw. A periodic input has one more, a turn after its first, which ends its last cell."""
        return self.raw(np.arange(float(self.count + bool(self.period))))

    @property
    def ends(self) -> Floats:
        """The positions of its range."""
        if self.period:
            return np.array([0.0, self.count])
        item = self.model.inputs[self.index]
        return self.positions(np.array([item.min, item.max], float))

    def positions(self, raw: Floats) -> Floats:
        """They go on past the range, and into further turns."""
        if self.period:
            return raw * self.count / self.period
        seen = self.model.network_inputs[self.index]
        features = Octaves().apply(raw, np.ones(len(raw), bool)) if self.by_octaves else raw
        return (features - seen.offset) * seen.scale

    def raw(self, positions: Floats) -> Floats:
        if self.period:
            return positions * self.period / self.count
        seen = self.model.network_inputs[self.index]
        features = seen.offset + positions / seen.scale
        return Octaves().inverse()(features) if self.by_octaves else features

    def respaced(self, factor: float) -> Model:
        """With cells `factor` times as many, a power of two, and none outside the range. Its
        entries are zero."""
        model, seen = self.model, self.model.network_inputs[self.index]
        scale = seen.scale * factor
        offset, count = (0.0, int(scale)) if self.period else self._spanning(scale)
        items: list[Any] = list(model.features or model.inputs)
        items[self.index] = structs.replace(items[self.index], offset=offset, scale=scale)
        knots = (*model.knots[: self.index], count, *model.knots[self.index + 1 :])
        fields: dict[str, Any] = {"features" if model.features else "inputs": tuple(items)}
        weights = np.zeros((len(model.outputs), math.prod(knots)))
        return replace(model, knots=knots, weights=weights, **fields)

    def _spanning(self, scale: float) -> tuple[float, int]:
        """The first knot, and how many. They stay in step with the present ones unless that takes
        one more. Octaves bend at each whole one, so their knots keep in step with those."""
        seen = self.model.network_inputs[self.index]
        lowest = math.floor(seen.min) if self.model.inputs[self.index].is_count else seen.min
        ways = []
        for origin in (0.0,) if self.by_octaves else (seen.offset, lowest):
            first = origin + math.floor((seen.min - origin) * scale + KNOT_ROUNDING) / scale
            ways.append((first, max(math.ceil((seen.max - first) * scale - KNOT_ROUNDING) + 1, 2)))
        return min(ways, key=lambda way: way[1])


def lattice(model: Model, low: Floats, high: Floats, points: int = _LATTICE_POINTS) -> Floats:
    """Raw inputs within a box: on its faces, at each knot, and at even steps between, always with
    the middle of each cell. A straight line misses a bend by most there and at the knots."""
    lines = KnotLine.all_of(model)
    ends = [line.positions(box) for line, box in zip(lines, np.transpose([low, high]), strict=True)]
    cells = math.prod(max(end - start, 1) for start, end in ends)
    parts = 2 * max(int((points / cells) ** (1 / len(lines)) / 2), 1)
    levels = []
    for line, (start, end) in zip(lines, ends, strict=True):
        steps = np.arange(math.floor(start * parts), math.ceil(end * parts) + 1) / parts
        raw = line.raw(steps).clip(low[line.index], high[line.index])
        levels.append(np.unique(np.rint(raw) if model.inputs[line.index].is_count else raw))
    return tables.grid(levels)
