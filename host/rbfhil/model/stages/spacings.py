"""The stages that space a table's knots. The table's own routine runs them, so they have no number
in an image, and `--inputs` does not take them."""

import numpy as np

from rbfhil.arrays import Floats, Mask, Words
from rbfhil.errors import InputError
from rbfhil.model.stages.declaration import (
    FUNCTION_BITS,
    Function,
    Inverse,
    OnnxOperator,
    Range,
    Setting,
    check_period,
)
from rbfhil.words import Integers, cannot_represent, to_integers, to_words


class _Spacing(Function, frozen=True):
    routine = "table"
    examples = ()
    refuses = ""  # The table clamps its sample first.

    def accepts(self, setting: Setting, x: Words) -> Mask:
        return np.ones(len(x), bool)

    def unit(self, unit: str) -> str:
        return ""

    def onnx(self) -> list[OnnxOperator]:
        raise InputError("a table has no ONNX export")


class Octaves(_Spacing, frozen=True, tag="octaves"):
    """The logarithm to base 2 at each power of two, and a straight line between them (Mitchell,
    1962). It takes a few shifts, and the table's entries make up for the rest."""

    trend = "rising"
    sees_ratios = True

    def apply(self, values: Floats, starts: Mask) -> Floats:
        halves, lengths = np.frexp(values)
        return np.where(values > 0, lengths - 2 + 2 * halves, np.nan)

    def bounds(self, low: float, high: float) -> Range:
        if low <= 0:
            raise InputError(f"a logarithm needs values above zero, and these reach {low:g}")
        least, most = self.apply(np.array([low, high], float), np.ones(2, bool)).tolist()
        return least, most

    def repeats_every(self) -> None:
        return None

    def inverse(self) -> Inverse:
        return lambda octaves: np.exp2(np.floor(octaves)) * (1 + octaves % 1)

    def compile(self, bits: int | None, largest: float) -> Setting:
        return Setting((bits or 0) % 2**32, bits=FUNCTION_BITS)

    def run(self, setting: Setting, x: Words, starts: Mask, history: Words) -> Words:
        values = to_integers(x)
        top = np.frexp(values)[1].astype(np.int64) - 1
        fractions = ((values << (31 - top)) >> 7) % 2**FUNCTION_BITS
        return to_words(((top - setting.first) << FUNCTION_BITS) + fractions)


class Turn(_Spacing, frozen=True, tag="turn"):
    """How far a periodic input lies into its period, from 0 up to 1."""

    period: float

    trend = "other"
    sees_ratios = False

    def __post_init__(self) -> None:
        check_period(self.period)

    @np.errstate(invalid="ignore")
    def apply(self, values: Floats, starts: Mask) -> Floats:
        return values / self.period % 1

    def bounds(self, low: float, high: float) -> Range:
        return 0.0, 1.0

    def repeats_every(self) -> float:
        return self.period

    def inverse(self) -> None:
        return None

    def compile(self, bits: int | None, largest: float) -> Setting:
        """The phase that each count adds: its whole part, and 16 bits after the point."""
        counts = self.period * 2.0 ** (bits or 0)
        if not 2 <= counts <= 2**40:
            raise cannot_represent(f"a period of {self.period:g} does not suit the format Q{bits}")
        return Setting(*divmod(round(2**48 / counts), 2**16), bits=FUNCTION_BITS)

    def run(self, setting: Setting, x: Words, starts: Mask, history: Words) -> Words:
        return to_words(self.phases(setting, x) >> (32 - FUNCTION_BITS))

    @staticmethod
    def phases(setting: Setting, x: Words) -> Integers:
        """With 2**32 for a whole turn."""
        values = to_integers(x)
        return (values * setting.first + ((values * setting.second) >> 16)) % 2**32
