"""Numbers as the device's words and back, and the few operations that several parts share."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rbfhil.arrays import Floats, Words
from rbfhil.errors import InputError

Singles = NDArray[np.float32]
Integers = NDArray[np.int64]

LOWEST, HIGHEST = -(2**31), 2**31 - 1
RATE_BITS = 30
"""The bits after the point of a rate or a leak in fixed point."""
SMALLEST_WEIGHT = np.float32(2**-79)
"""Any float32 from here up is a multiple of 2**-102, as every weight must be."""

_ZERO = np.float32(0)


def single(values: Floats | float) -> Singles:
    with np.errstate(over="ignore", invalid="ignore"):
        return np.array(values, dtype=np.float32)


def lane_sum(terms: Singles) -> Singles:
    """Add along the first axis in four interleaved lanes."""
    # Numpy adds in order along any axis but the last, which it would split into pairs.
    lanes = np.add.reduce(terms.reshape(len(terms) // 4, 4, *terms.shape[1:]), initial=_ZERO)
    total: Singles = (lanes[0] + lanes[1]) + (lanes[2] + lanes[3])
    return total


def to_words(values: Integers) -> Words:
    return values.astype(np.uint32, order="C")


def to_integers(words: Words) -> Integers:
    return words.view(np.int32).astype(np.int64)


@np.errstate(over="ignore")
def encode(values: Floats, bits: Integers | int | None) -> Words:
    """With `bits` after the point, or in float32 for None. Fixed point saturates, NaN included."""
    if bits is None:
        return np.ascontiguousarray(single(values)).view(np.uint32)
    scaled = np.nan_to_num(np.rint(np.ldexp(np.asarray(values, float), bits)), nan=LOWEST)
    return to_words(np.clip(scaled, LOWEST, HIGHEST).astype(np.int64))


@np.errstate(invalid="ignore")
def decode(words: Words, bits: Integers | int | None) -> Floats:
    if bits is None:
        return words.view(np.float32).astype(float)
    values: Floats = np.ldexp(words.view(np.int32).astype(float), -bits)
    return values


def saturate(values: Integers) -> Integers:
    return np.minimum(np.maximum(values, LOWEST), HIGHEST)


class Saturation:
    """`saturate`, for learning: it notes whether it has changed a value."""

    def __init__(self) -> None:
        self.happened = False

    def one(self, value: int) -> int:
        if LOWEST <= value <= HIGHEST:
            return value
        self.happened = True
        return HIGHEST if value > 0 else LOWEST

    def each(self, values: Integers) -> Integers:
        if not np.count_nonzero((values - LOWEST) >> 32):
            return values
        self.happened = True
        return saturate(values)


def times_rate(value: Any, rate: int) -> Any:
    """Integers times a fixed-point rate, rounded away from zero so that none is too small."""
    exact = value * rate
    return (exact + (exact > 0) * (2**RATE_BITS - 1)) >> RATE_BITS


def rounded_to_fit(values: Floats, what: str) -> Integers:
    rounded = np.rint(values)
    if not np.all((rounded >= LOWEST) & (rounded <= HIGHEST)):
        raise overflows_formats(what)
    return rounded.astype(np.int64)


def frequency_of(period: float, bits: int | None) -> tuple[int, int]:
    """The word and the shift with which `phase_of` divides by `period`."""
    if bits is None:
        return int(single(1 / period).view(np.uint32)), 0
    mantissa, exponent = math.frexp(math.ldexp(1 / period, 32 - bits))
    if not 0 <= 31 - exponent < 63:
        raise cannot_represent(f"a period of {period:g} does not suit the format Q{bits}")
    return round(mantissa * 2**31), 31 - exponent


@np.errstate(all="ignore")
def phase_of(x: Words, frequency: int, shift: int, fixed: bool) -> Integers:
    """How far each value lies into its period, with 2**32 for the whole."""
    if fixed:
        return ((to_integers(x) * frequency) >> shift) % 2**32
    turns = (x.view(np.float32) * np.uint32(frequency).view(np.float32)).astype(float)
    phases: Integers = (np.nan_to_num(np.fmod(turns, 1)) * 2**32).astype(np.int64)
    return phases % 2**32


def cannot_represent(reason: str) -> InputError:
    return InputError(f"fixed point can't represent this model: {reason}")


def overflows_formats(what: str) -> InputError:
    return cannot_represent(
        f'{what} overflows the formats under its key "fixed". Remove that key to choose them anew'
    )


def shortest(exact: Floats, encode: Callable[[Floats], NDArray[Any]]) -> Floats:
    """For each value, the decimal of fewest digits that `encode` can't tell from it."""
    wanted = encode(exact)
    result = np.zeros(exact.shape)
    for digits in range(1, 18):
        unsettled = encode(result) != wanted
        result[unsettled] = [float(f"{value:.{digits}g}") for value in exact[unsettled]]
    return result
