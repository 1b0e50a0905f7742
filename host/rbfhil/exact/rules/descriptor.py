"""What a learning rule must say about itself, and what it is given to work on."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from rbfhil.arrays import Floats, Indices, Words
from rbfhil.errors import InputError
from rbfhil.exact.layout import ImageLayout
from rbfhil.model.model import Arithmetic
from rbfhil.words import Integers, Saturation, Singles


@dataclass(frozen=True)
class FloatBatch:
    """Samples after their prediction. A rule changes `rows` and `state` in place."""

    layout: ImageLayout
    rows: Singles
    """The parameters, one row for each output."""
    rate: np.float32
    state: Singles
    activations: Singles
    """(samples, padded activations)"""
    unclamped: Singles
    """(samples, features), scaled."""
    input_table: Singles


@dataclass(frozen=True)
class FixedBatch:
    """As `FloatBatch`. Every value that is stored goes through `saturation`."""

    layout: ImageLayout
    rows: Integers
    rate: int
    state: Words
    activations: Integers
    saturation: Saturation


@dataclass(frozen=True)
class TableBatch:
    """As `FixedBatch`, for a table. Each row ends with the bias."""

    rows: Integers
    rate: int
    corners: Indices
    """(samples, corners): the entries of each sample's cell."""
    shares: Integers
    """Their activations."""
    saturation: Saturation


FloatUpdate = Callable[[int, list[np.float32]], bool]
"""Learns the sample of this index from each output's error. False if it refuses, unchanged."""
FixedUpdate = Callable[[int, list[int]], None]


class Descriptor:
    name: str
    default_rate: float
    rates: tuple[float, float]
    """The least and the most that it takes."""
    rates_in_words: str
    """What follows "the rate of NAME" in a refusal."""
    arithmetics: tuple[Arithmetic, ...] = ("float32", "fixed")
    moves_weights = True

    def state_words(self, layout: ImageLayout) -> int:
        return 0

    def start(self, layout: ImageLayout, covariance: Floats | None) -> Words:
        """The rule's own state before any sample."""
        return np.zeros(0, np.uint32)

    def float32(self, batch: FloatBatch) -> FloatUpdate:
        raise InputError(f"{self.name} has no implementation in float32")

    def fixed(self, batch: FixedBatch) -> FixedUpdate:
        raise InputError(f"{self.name} has no implementation in fixed point")

    def table(self, batch: TableBatch) -> FixedUpdate:
        raise InputError(f"a table does not learn by {self.name}")
