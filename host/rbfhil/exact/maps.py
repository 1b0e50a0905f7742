"""A region's maps as a device holds them, and its look-up, in integers in either arithmetic."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from rbfhil.arrays import Mask, Words
from rbfhil.errors import InputError
from rbfhil.model.region import MAX_CELLS, ROUNDING, MapAxis, RegionMap
from rbfhil.words import Integers, Singles, to_integers, to_words

# A feature's range has up to this many bits of levels. More would leave the gains too few.
_LEVEL_BITS = 16
_TERM_WORDS, _PLACING_WORDS = 3, 4
_FLOAT_TOP = 127 + 31  # The exponent's bias, and the bits after the point of the shifted digits.


@dataclass(frozen=True)
class Levels:
    """How a feature becomes a small integer q, which stands for `origin + q * step`."""

    shift: int
    low: int
    high: int
    origin: Fraction
    step: Fraction
    error: Fraction
    """The most by which the feature can differ from what q stands for."""

    @classmethod
    def in_fixed(cls, low: int, high: int, bits: int) -> "Levels":
        shift, unit = max((high - low).bit_length() - _LEVEL_BITS, 0), Fraction(2) ** -bits
        half = unit * (2**shift - 1) / 2
        return cls(shift, low >> shift, high >> shift, half, unit * 2**shift, half)

    @classmethod
    def in_float32(cls, row: Singles) -> "Levels":
        """From a row of the inputs' table. The device takes the scaled feature."""
        low, high, offset, scale = map(Fraction, row.tolist())
        if low == high:
            return cls(0, 0, 0, low, Fraction(0), Fraction(0))
        ends = np.sort((row[:2] - row[2]) * row[3])
        largest, span = float(np.abs(ends).max()), float(ends[1]) - float(ends[0])
        shift = max(math.frexp(span)[1] - _LEVEL_BITS + _FLOAT_TOP, math.frexp(largest)[1] + 126, 0)
        unit = Fraction(2) ** (shift - _FLOAT_TOP)
        rounding = Fraction(largest) * (2 if offset else 1) / 2**24 + Fraction(1, 2**126)
        least, most = _float_levels(ends.view(np.uint32), shift).tolist()
        error = (unit / 2 + rounding) / abs(scale)
        return cls(shift, least, most, offset + unit / 2 / scale, unit / scale, error)


def _float_levels(values: Words, shift: int) -> Integers:
    signed = to_integers(values)
    digits, down = (signed << 8) % 2**31 + 2**31, shift - ((signed >> 23) & 0xFF)
    levels: Integers = np.where(down < 0, 0, digits >> np.clip(down, 0, 32)) ^ (signed >> 31)
    return levels


def _features_of(each: RegionMap) -> list[int]:
    pairs = zip(each.down.weights, each.across.weights, strict=True)
    return [index for index, pair in enumerate(pairs) if any(pair)]


def term_count(each: RegionMap) -> int:
    """The features that a map reads."""
    return len(_features_of(each))


def map_words(terms: int, rows: int) -> int:
    return 1 + _TERM_WORDS * terms + _PLACING_WORDS + rows


class _Ruler:
    """Where the levels lie along an axis, in cells. In fractions, so every computer agrees."""

    def __init__(self, axis: MapAxis, cells: int, levels: dict[int, Levels]) -> None:
        per_unit = cells / (Fraction(axis.high) - Fraction(axis.low))
        middle, self._error = -Fraction(axis.low) * per_unit, Fraction(0)
        self._terms: list[tuple[Fraction, int, int]] = []
        for feature, each in levels.items():
            weight, level = Fraction(axis.weights[feature]) * per_unit, (each.low + each.high) // 2
            middle += weight * (each.origin + level * each.step)
            self._error += abs(weight) * each.error
            self._terms.append((weight * each.step, level, each.high - level))
        reach = Fraction(1 + sum(abs(slope) * half for slope, _, half in self._terms))
        # No reading in the box may wrap around onto the map, however far off that lies.
        self._middle = min(max(middle, -reach), cells + reach)
        self.whole_bits = math.ceil(reach + max(self._middle, cells - self._middle)).bit_length()

    def words(self, shift: int) -> Words:
        """The offset and then the gains, with `shift` bits after the point."""
        one, error = Fraction(2) ** shift, self._error
        gains = [round(slope * one) for slope, _, _ in self._terms]
        offset = round(self._middle * one)
        for gain, (slope, level, half) in zip(gains, self._terms, strict=True):
            offset -= gain * level
            error += abs(gain / one - slope) * half
        if error > ROUNDING or shift < 0:
            raise InputError(
                "a map's cells are too fine for a device to place a reading on them: "
                "make them larger, or let the map weigh fewer inputs"
            )
        return np.array([word % 2**32 for word in (offset, *gains)], np.uint32)


class CompiledMap:
    def __init__(self, source: RegionMap, levels: Sequence[Levels], fixed: bool) -> None:
        covered, self._fixed = source.covered, fixed
        self._levels = {feature: levels[feature] for feature in _features_of(source)}
        down = _Ruler(source.down, covered.shape[0], self._levels)
        across = _Ruler(source.across, covered.shape[1], self._levels)
        self.shift = 32 - max(down.whole_bits, across.whole_bits)
        table = np.column_stack([down.words(self.shift), across.words(self.shift)])
        self.offsets, self._gains = table[0], table[1:]
        self.rows = (covered << np.arange(covered.shape[1], dtype=np.int64)).sum(axis=1)

    @property
    def terms(self) -> list[tuple[int, int, list[int]]]:
        """Each feature that it reads, with its shift and its gains down and across."""
        pairs = zip(self._levels.items(), self._gains.tolist(), strict=True)
        return [(feature, each.shift, gains) for (feature, each), gains in pairs]

    @property
    def words(self) -> Words:
        heads = [each.shift | (feature << 16) for feature, each in self._levels.items()]
        terms = np.column_stack([np.array(heads, np.uint32), self._gains]).ravel()
        placing = [*self.offsets, self.shift, len(self.rows)]
        return np.concatenate([[len(heads)], terms, placing, self.rows]).astype(np.uint32)

    def covers(self, values: Words) -> Mask:
        """For rows within the box: the features in fixed point, and in float32 the same scaled."""
        sums = np.tile(self.offsets, (len(values), 1))
        for (feature, each), gains in zip(self._levels.items(), self._gains, strict=True):
            x = values[:, feature]
            levels = to_integers(x) >> each.shift if self._fixed else _float_levels(x, each.shift)
            sums += to_words(levels)[:, None] * gains
        row, column = sums.T >> self.shift
        inside: Mask = (row < len(self.rows)) & (column < MAX_CELLS)
        inside[inside] = (self.rows[row[inside]] >> column[inside]) & 1
        return inside


def read_cells(words: Words, columns: Sequence[int]) -> list[Mask]:
    """The cells of maps that lie one after another, and have this many `columns`."""
    found = []
    for width in columns:
        start = map_words(int(words[0]), 0) if len(words) else 1
        if start > len(words) or not 0 < width <= MAX_CELLS:
            raise InputError("its maps are cut short")
        rows, words = np.split(words[start:], [int(words[start - 1])])
        found.append((rows[:, None] >> np.arange(width)) & 1 == 1)
    return found
