"""A table as its own C file has it: the entries in the narrowest type that holds them exactly."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from rbfhil.errors import InputError
from rbfhil.exact.maps import CompiledMap
from rbfhil.exact.table_image import FRACTION_BITS, TableAxis, TableCircle
from rbfhil.exact.table_network import TableNetwork
from rbfhil.model.region import MAX_CELLS
from rbfhil.model.stages import Octaves
from rbfhil.words import HIGHEST, LOWEST, Integers, to_integers, to_words

ENTRY_WIDTHS = (8, 16, 32)
# The cells of one input that are stored as straight lines. Each takes 8 bytes, and saves cycles.
MOST_LINES = 4
_MOST_LIFT = 255  # What one instruction of a Cortex-M0 can add.
_LOOKED_UP_BITS = 6  # Of a sample, to find its highest. One more doubles that table's bytes.


def fraction_bits(axis: TableAxis) -> int:
    """After the point, in a position of the file. It does without those that are always zero,
    unless the rest need a mask that would take a register of a Cortex-M0."""
    needs_mask = axis.shift < 8 and axis.spacing is None
    return FRACTION_BITS if needs_mask else min(axis.shift, FRACTION_BITS)


@dataclass(frozen=True)
class PackedOutput:
    """The output at a knot is `base + ((entry + lift) << shift)`, modulo 2**32. A periodic one is
    counted from the start of its period, and is yet to be wrapped."""

    entries: Integers
    """With a further knot wherever a sample can lie in the cell after the last. With `as_lines`,
    each cell's intercept and slope instead, which make an entry of a position."""
    base: int
    shift: int
    width: int
    circle: TableCircle
    extra_turns: int
    """The most whole periods that wrapping must take off."""
    as_lines: bool = False
    lift: int = 0
    """Added to every entry in place of a `base`, since so small a number need not be loaded."""

    @classmethod
    def of(cls, network: TableNetwork, index: int) -> "PackedOutput":
        *entries, bias = network.rows[index].tolist()
        grid = np.reshape(entries, network.model.knots) + bias
        least, most, circle = int(grid.min()), int(grid.max()), network.circles[index]
        ends = least, most, most - least, least - circle.start, most - circle.start
        if not LOWEST <= min(ends) <= max(ends) <= HIGHEST:
            raise InputError(
                f"the entries of {network.model.outputs[index].name} reach the limits of its "
                "format, where only the kernel saturates them: export --unit, or --with lms"
            )
        above = np.pad(grid - least, [(0, int(_needs_knot(axis))) for axis in network.axes], "wrap")
        base, turns = least, 0
        if circle.period:
            base = (least - circle.start) % circle.period
            followed = circle.period - 1 if circle.turns else 0
            turns = (base + most - least + followed) // circle.period
        width, shift = _narrowest(above)
        if width == 32:
            return cls((above + base) % 2**32, 0, 0, width, circle, turns)
        if base > 0 and _narrowest(above + base)[0] == width:
            above, base, shift = above + base, 0, _narrowest(above + base)[1]
        packed = cls(above >> shift, base, shift, width, circle, turns)
        if above.ndim > 1:
            return packed
        if network.model.size <= MOST_LINES + 1:
            return packed._in_lines(network.axes[0])
        lift, rest = divmod(base, 2**shift)
        can_lift = not rest and abs(lift) <= _MOST_LIFT and shift >= fraction_bits(network.axes[0])
        return replace(packed, base=0, lift=lift) if can_lift else packed

    @property
    def cells(self) -> int:
        shape = self.entries.shape
        return shape[0] if self.as_lines else math.prod(knots - 1 for knots in shape)

    def _in_lines(self, axis: TableAxis) -> "PackedOutput":
        bits, slopes = fraction_bits(axis), np.diff(self.entries)
        if axis.knots == 2 and not axis.wraps:
            slopes = slopes[:1]  # The one line reaches its last knot too, so no cell is sought.
        cells = np.arange(len(slopes))
        lines = np.column_stack([(self.entries[cells] - cells * slopes) << bits, slopes])
        base, shift = self.base, self.shift - bits
        if shift >= 0:
            lines, base, shift = (lines << shift) + [base, 0], 0, 0
        return PackedOutput(lines % 2**32, base, shift, 32, self.circle, self.extra_turns, True)


def packed_outputs(network: TableNetwork) -> list[PackedOutput]:
    return [PackedOutput.of(network, index) for index in range(network.layout.outputs)]


def table_bytes(network: TableNetwork) -> int:
    """Of its entries, with the spare one that leads them, and its maps."""
    entries = sum((1 + each.entries.size) * each.width // 8 for each in packed_outputs(network))
    return entries + sum(4 * len(PackedMap.of(each, network.axes).rows) for each in network.maps)


@dataclass(frozen=True)
class OctaveSearch:
    """How to find a sample's highest bit, knowing the ranges that the samples lie in."""

    shifts: tuple[int, ...]
    """To the right, from the largest down. The first that leaves a bit is taken."""
    bits: int
    """The most that are then left."""

    @classmethod
    def of(cls, axes: Sequence[TableAxis]) -> "OctaveSearch | None":
        spaced = [axis for axis in axes if isinstance(axis.spacing, Octaves)]
        if not spaced:
            return None
        least = min(axis.low for axis in spaced).bit_length() - 1
        end = max(axis.high for axis in spaced).bit_length()
        tries = math.ceil((end - least) / _LOOKED_UP_BITS)
        bits = math.ceil((end - least) / tries)
        return cls(tuple(reversed(range(least, end, bits))), bits)

    @property
    def zeros(self) -> Integers:
        """Those ahead of each number that can be left."""
        return np.array([self.bits - left.bit_length() for left in range(2**self.bits)])


@dataclass(frozen=True)
class MapSide:
    """How positions give a map's row, or its column."""

    offset: int
    terms: list[tuple[int, int, int]]
    """An input, the shift to the left that makes a level of its position, and its gain."""
    limit: int | None
    """The first row or column past the map, if any position can be off it."""
    skipped: int | None = None
    """If its one term's shift alone gives it, the rows or columns ahead of the first position's."""

    @classmethod
    def of(cls, own: CompiledMap, side: int, axes: Sequence[TableAxis]) -> "MapSide":
        offset, limit, terms = int(own.offsets[side]), (len(own.rows), MAX_CELLS)[side], []
        least = most = offset
        for index, shift, gains in own.terms:
            if gain := gains[side]:
                terms.append((index, FRACTION_BITS - fraction_bits(axes[index]) - shift, gain))
                signed = gain - 2**32 * (gain > HIGHEST)
                low, high = sorted(signed * (end >> shift) for end in axes[index].ends)
                least, most = least + low, most + high
        if least % 2**32 + most - least >= limit << own.shift:
            return cls(offset, terms, limit)
        if len(terms) == 1 and most < 2**32:
            (index, shift, gain), (skipped, rest) = terms[0], divmod(offset, 2**own.shift)
            shift += gain.bit_length() - 1 - own.shift
            if gain.bit_count() == 1 and rest < gain <= 2**own.shift and shift > -32:
                return cls(0, [(index, shift, 1)], None, skipped)
        return cls(offset, terms, None)

    @property
    def gains(self) -> int:
        return len(self.terms) if self.skipped is None else 0


@dataclass(frozen=True)
class PackedMap:
    rows: Integers
    shift: int
    sides: tuple[MapSide, MapSide]

    @classmethod
    def of(cls, own: CompiledMap, axes: Sequence[TableAxis]) -> "PackedMap":
        down, across = (MapSide.of(own, side, axes) for side in (0, 1))
        return cls(own.rows[down.skipped :] >> (across.skipped or 0), own.shift, (down, across))


def end_words(network: TableNetwork) -> list[list[int]]:
    """The outputs at the low end of the range, and at the high end."""
    ends = np.array([(axis.low, axis.high) for axis in network.axes]).T
    words: list[list[int]] = to_integers(network.predict(to_words(ends)).outputs).tolist()
    return words


def _narrowest(values: Integers) -> tuple[int, int]:
    """The width that holds them, without the zeros that they all end in, and how many those are."""
    used = int(np.bitwise_or.reduce(values, axis=None)) or 1
    shift = (used & -used).bit_length() - 1
    return next(bits for bits in ENTRY_WIDTHS if not used >> shift >> bits), shift


def _needs_knot(axis: TableAxis) -> bool:
    return axis.ends[1] >> FRACTION_BITS == axis.knots - 1
