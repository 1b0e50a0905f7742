"""A table as its own C file has it: the entries in the narrowest type that holds them exactly."""

from dataclasses import dataclass

import numpy as np

from rbfhil.errors import InputError
from rbfhil.exact.table_image import FRACTION_BITS, TableAxis, TableCircle
from rbfhil.exact.table_network import TableNetwork
from rbfhil.model.stages import Octaves
from rbfhil.model.stages.declaration import FUNCTION_BITS
from rbfhil.words import HIGHEST, LOWEST, Integers

ENTRY_WIDTHS = (8, 16, 32)


@dataclass(frozen=True)
class PackedOutput:
    """Before any wrapping, the output at a knot is `least + (entry << shift)`."""

    entries: Integers
    """With a further knot wherever a sample can lie in the cell after the last."""
    least: int
    shift: int
    width: int
    circle: TableCircle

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
        used = int(np.bitwise_or.reduce(above, axis=None)) or 1
        shift = (used & -used).bit_length() - 1
        width = next(bits for bits in ENTRY_WIDTHS if not used >> shift >> bits)
        shift = shift if width < 32 else 0
        return cls(above >> shift, least, shift, width, circle)

    @property
    def past_start(self) -> int:
        """How far `least` lies into a periodic output's period."""
        return (self.least - self.circle.start) % self.circle.period

    @property
    def extra_turns(self) -> int:
        """The most whole periods that wrapping must take off."""
        period = self.circle.period
        followed = period - 1 if self.circle.turns else 0
        return (self.past_start + (int(self.entries.max()) << self.shift) + followed) // period


def packed_outputs(network: TableNetwork) -> list[PackedOutput]:
    return [PackedOutput.of(network, index) for index in range(network.layout.outputs)]


def table_bytes(network: TableNetwork) -> int:
    """Of its entries and its maps."""
    entries = sum(each.entries.size * each.width // 8 for each in packed_outputs(network))
    return entries + sum(4 * len(each.rows) for each in network.maps)


@dataclass(frozen=True)
class OctaveSearch:
    """How to find a sample's highest bit, knowing the range that it lies in."""

    ahead: int
    """The shift that brings the largest sample's to the top of the word."""
    steps: tuple[int, ...]
    """Each further shift, which is made if it loses no bit."""
    past_first: int
    """With no further shift: what to add to the word's top 25 bits, for its feature's distance
    from the first knot."""

    @classmethod
    def of(cls, axis: TableAxis) -> "OctaveSearch | None":
        if not isinstance(axis.spacing, Octaves):
            return None
        low, high = axis.low.bit_length(), axis.high.bit_length()
        steps = tuple(1 << power for power in reversed(range((high - low).bit_length())))
        whole = (high - 2 - axis.setting.first) << FUNCTION_BITS  # The leading one adds an octave.
        return cls(32 - high, steps, (whole - axis.first) % 2**32)


def _needs_knot(axis: TableAxis) -> bool:
    return axis.ends[1] >> FRACTION_BITS == axis.knots - 1
