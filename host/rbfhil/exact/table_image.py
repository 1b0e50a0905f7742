"""A table's numbers as the words of an image, and back."""

import math
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import numpy as np

from rbfhil.arrays import Mask, Words
from rbfhil.errors import InputError
from rbfhil.exact.layout import ImageLayout
from rbfhil.exact.maps import Levels
from rbfhil.model.model import FixedFormats, Model
from rbfhil.model.stages import Octaves, Setting, Turn
from rbfhil.words import (
    HIGHEST,
    LOWEST,
    Integers,
    cannot_represent,
    rounded_to_fit,
    saturate,
    shortest,
    to_integers,
    to_words,
)

FRACTION_BITS = 16
"""After the point, in a position."""
_SPACINGS = (type(None), Octaves, Turn)  # Each one's number in an image.
_LONGEST_PERIOD = 2**30  # In words, so that the sum of three angles fits one.


@dataclass(frozen=True)
class TableAxis:
    """How one input's words become positions."""

    low: int
    high: int
    """The words that it is clamped to."""
    spacing: Octaves | Turn | None
    setting: Setting
    first: int
    """The first knot, as a word of the feature."""
    shift: int
    """Knots lie 2**shift of those words apart."""
    knots: int

    @classmethod
    def of(cls, model: Model, formats: FixedFormats, index: int) -> "TableAxis":
        item, seen = model.inputs[index], model.network_inputs[index]
        stages = model.features[index].stages if model.features else ()
        spacing = next((each for each in stages if isinstance(each, Octaves | Turn)), None)
        bits = formats.input_bits[index]
        setting = spacing.compile(bits, 0) if spacing else Setting(bits=bits)
        assert setting.bits is not None
        if item.period and not spacing:
            raise InputError(f"in a table, the periodic {item.name} needs the stage turn")
        low, high = rounded_to_fit(np.ldexp([item.min, item.max], bits), "an input's range")
        if item.period:  # Only a word that has saturated on its way into the format is flagged.
            low, high = LOWEST + 1, HIGHEST - 1
        elif spacing and low <= 0:
            raise cannot_represent(f"the low end of {item.name} is zero in the format Q{bits}")
        shift = setting.bits - round(math.log2(seen.scale))
        if not 0 <= shift < 32:
            raise cannot_represent(
                f"the knots of {seen.name} are {1 / seen.scale:g} apart, "
                f"which does not suit the format Q{setting.bits}"
            )
        first = rounded_to_fit(np.ldexp([seen.offset], setting.bits), "a table's first knot").item()
        axis = cls(int(low), int(high), spacing, setting, first, shift, model.knots[index])
        if not 0 <= axis.ends[0] <= axis.ends[1] <= axis.last_position:
            raise cannot_represent(f"in the format Q{bits}, {item.name} passes the table's knots")
        return axis

    @property
    def wraps(self) -> bool:
        return isinstance(self.spacing, Turn)

    @property
    def last_position(self) -> int:
        end = self.knots << FRACTION_BITS
        return end - 1 if self.wraps else end - (1 << FRACTION_BITS)

    @property
    def ends(self) -> tuple[int, int]:
        """The least position that any sample has, and the most."""
        if self.wraps:
            return 0, self.last_position
        least, most = self.positions(to_words(np.array([self.low, self.high]))).tolist()
        return least, most

    @property
    def row(self) -> list[int]:
        shape = self.knots | (self.shift << 16) | (_SPACINGS.index(type(self.spacing)) << 24)
        return [self.low, self.high, self.first, shape]

    @property
    def levels(self) -> Levels:
        """A map reads the position."""
        assert self.setting.bits is not None
        own, word = Levels.in_fixed(*self.ends, 0), Fraction(2) ** -self.setting.bits
        unit = word * 2**self.shift / 2**FRACTION_BITS
        origin, error = self.first * word + own.origin * unit, (own.error + 1) * unit
        return Levels(own.shift, own.low, own.high, origin, own.step * unit, error)

    def outside(self, x: Words) -> Mask:
        return np.asarray(self.clamped(x) != x)

    def clamped(self, x: Words) -> Words:
        return to_words(to_integers(x).clip(self.low, self.high))

    def positions(self, x: Words) -> Integers:
        x = self.clamped(x)
        if self.spacing:
            x = self.spacing.run(self.setting, x, np.ones(len(x), bool), x[:0])
        return ((to_integers(x) - self.first) << FRACTION_BITS) >> self.shift


@dataclass(frozen=True)
class TableCircle:
    """How one output wraps."""

    period: int
    """0 if it does not."""
    start: int
    column: int
    turns: int
    """Of the input at `column`, and 0 if it follows none."""

    @classmethod
    def of(cls, model: Model, formats: FixedFormats, index: int) -> "TableCircle":
        item = model.outputs[index]
        if not item.period:
            return cls(0, 0, 0, 0)
        numbers = [item.period, item.period_start, item.period_start + item.period]
        words = rounded_to_fit(np.ldexp(numbers, formats.output_bits[index]), "an output's period")
        if not 0 < words[0] <= _LONGEST_PERIOD:
            raise cannot_represent(f"the period of {item.name} does not suit its format")
        followed = (0, 0) if item.follows is None else (model.column(item.follows), item.turns)
        return cls(int(words[0]), int(words[1]), *followed)

    @property
    def row(self) -> list[int]:
        return [self.column | ((self.turns % 2**16) << 16), self.period, self.start]

    def wrap(self, outputs: Integers, axis: TableAxis, x: Words) -> Integers:
        """`x` are the samples of the input that it follows, whose axis this is."""
        phases = self.turns * Turn.phases(axis.setting, axis.clamped(x)) % 2**32
        (high, low), (whole, part) = np.divmod(phases, 2**16), divmod(self.period, 2**16)
        arcs = high * whole + ((high * part) >> 16) + ((low * whole) >> 16)
        return np.asarray(self.start + (saturate(outputs - self.start) + arcs) % self.period)

    def error(self, plain: int) -> int:
        """The short way round."""
        half = self.period // 2
        return (plain + half) % self.period - half if self.period else plain


def table_words(axes: list[TableAxis], circles: list[TableCircle]) -> Words:
    """All that lies between the header and the range."""
    words = [word for axis in axes for word in axis.row]
    words += [word for axis in axes for word in (axis.setting.first, axis.setting.second)]
    if any(circle.period for circle in circles):
        words += [word for circle in circles for word in circle.row]
    return to_words(np.array(words, np.int64))


def entry_words(model: Model, formats: FixedFormats) -> Words:
    """The parameters: each output's entries, and then its bias."""
    rows = np.column_stack([model.weights, model.bias])
    scaled = np.ldexp(rows, np.array(formats.output_bits)[:, None])
    return to_words(rounded_to_fit(scaled, "an entry").ravel())


def read_entries(words: Words, formats: FixedFormats) -> dict[str, Any]:
    unit = np.ldexp(1.0, -np.array(formats.output_bits))[:, None]
    exact = to_integers(words).reshape(len(unit), -1) * unit
    rows = shortest(exact, lambda values: np.rint(values / unit))
    return {"weights": rows[:, :-1], "bias": rows[:, -1]}


def read_knots(image: Words, layout: ImageLayout) -> tuple[int, ...]:
    return tuple((layout.split(image)[0][:, 3] & 0xFFFF).tolist())
