"""Where a table's knots may lie, and the model that has them."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
from msgspec import structs

from rbfhil.arrays import Floats
from rbfhil.model.model import Feature, Input, Model, Output
from rbfhil.model.stages import Chain, Octaves, Turn


@dataclass(frozen=True)
class GridAxis:
    """The knots of one input. Its *feature* is what they are evenly spaced in."""

    item: Input
    spacing: Octaves | Turn | None
    step: float
    """A power of two."""

    @classmethod
    def ladder(cls, item: Input, by_octaves: bool, most: int) -> Iterator["GridAxis"]:
        """From the coarsest, each with half the step of the last, up to the `most` knots."""
        axis = cls(item, Turn(item.period) if item.period else Octaves() if by_octaves else None, 1)
        span = axis.high - axis.low or abs(axis.high) or 1
        axis = replace(axis, step=0.5 if item.period else 2.0 ** math.ceil(math.log2(span)))
        yield axis
        while item.min < item.max and (axis := replace(axis, step=axis.step / 2)).knots <= most:
            if item.is_count and np.ptp(axis.raw(axis.high - np.array([0, axis.step]))) < 1:
                return  # No reading lies between two counts.
            yield axis

    @property
    def chain(self) -> Chain:
        return Chain(self.item.name, (self.spacing,) if self.spacing else ())

    @property
    def low(self) -> float:
        return self.chain.bounds(self.item.min, self.item.max)[-1][0]

    @property
    def high(self) -> float:
        return self.chain.bounds(self.item.min, self.item.max)[-1][1]

    @property
    def first(self) -> float:
        """Octaves bend at each whole one, so their knots keep in step with those."""
        return math.floor(self.low / self.step) * self.step if self.spacing else self.low

    @property
    def knots(self) -> int:
        return max(math.ceil((self.high - self.first) / self.step) + (not self.item.period), 2)

    def feature(self, raw: Floats) -> Floats:
        return self.chain.apply(raw, np.ones(len(raw), bool), self.item.min, self.item.max)

    def raw(self, features: Floats) -> Floats:
        return features * self.item.period if self.item.period else self.chain.invert(features)

    def readings(self, features: Floats) -> Floats:
        """The nearest raw values that can be read, within the range."""
        raw = np.rint(self.raw(features)) if self.item.is_count else self.raw(features)
        return raw if self.item.period else raw.clip(self.item.min, self.item.max)


Grid = Sequence[GridAxis]


def entries_of(grid: Grid) -> int:
    return math.prod(axis.knots for axis in grid)


def blank_table(grid: Grid, outputs: Sequence[Output]) -> Model:
    """With entries of zero."""
    features = [
        Feature(axis.item.name, axis.first, 1 / axis.step, axis.low, axis.high, axis.chain.stages)
        for axis in grid
    ]
    is_spaced = any(axis.spacing for axis in grid)
    scalings = [(0.0, 1.0) if is_spaced else (each.offset, each.scale) for each in features]
    return Model(
        inputs=tuple(
            structs.replace(axis.item, offset=offset, scale=scale)
            for axis, (offset, scale) in zip(grid, scalings, strict=True)
        ),
        outputs=tuple(outputs),
        centers=np.zeros((0, len(grid))),
        sigmas=np.zeros(0),
        weights=np.zeros((len(outputs), entries_of(grid))),
        bias=np.zeros(len(outputs)),
        kernel="table",
        arithmetic="fixed",
        features=tuple(features) if is_spaced else (),
        knots=tuple(axis.knots for axis in grid),
    )
