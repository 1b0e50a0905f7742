"""What the rivals in fixed point share.

They are called as rbfhil's exports are, through pointers to int32. A word is a reading times a
power of two that the rival chooses, but an input of whole counts goes in as it is.
"""

from dataclasses import dataclass

import numpy as np

from rbfhil.arrays import Floats
from rbfhil.words import Integers

_PREAMBLE = """#include <stdint.h>
/* A constant factor. GCC would otherwise spend a dozen shifts and sums to save a MUL. */
static inline uint32_t factor(uint32_t c) { __asm__("" : "+r"(c)); return c; }
"""


@dataclass(frozen=True)
class IntegerRival:
    family: str
    kind: str
    """Rivals of one kind differ only in size."""
    name: str
    source: str
    """C, with `void rival(const int32_t *x, int32_t *y)`."""
    samples: Integers
    """(rows, inputs): the test rows as words, and then any others that the C is checked on."""
    words: Integers
    """What the C must give for each sample."""
    outputs: Floats
    """The test rows' words, in the target's unit."""


def c_source(definitions: str, statements: list[str]) -> str:
    body = "".join(f"    {statement}\n" for statement in statements)
    signature = "void rival(const int32_t *x, int32_t *y)"
    return f"{_PREAMBLE}{definitions}\n{signature} {{\n{body}}}\n"


def is_count(readings: Floats) -> bool:
    return bool(np.all(readings == np.rint(readings)))


def as_words(readings: Floats, bits: int) -> Integers:
    return np.rint(np.ldexp(readings, bits)).astype(np.int64)


def bits_to_fill(largest: float, length: int) -> int:
    """The most bits after the point with which `largest` stays below 2**length."""
    return length - int(np.frexp(largest * 1.001)[1])  # The margin is for rounding.


def wrapped(values: Integers) -> Integers:
    """As 32 bits hold them."""
    return (values + 2**31) % 2**32 - 2**31
