"""Logarithmic outputs: the exponential after the network, and the errors that they learn from."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from rbfhil.arrays import Mask, Words
from rbfhil.model.model import FixedFormats, Model
from rbfhil.model.stages import Logarithm, Setting
from rbfhil.model.stages.declaration import FUNCTION_BITS
from rbfhil.words import HIGHEST, Integers, to_integers, to_words

LOGARITHM_BITS = 22
"""After the point, in what the network gives. A weight too large for it would cost 0.5% anyway."""

_LOG2_E = 1549082005  # With 30 bits after the point.
_EXP2 = (31744, 229579, 1316916, 5699624, 16446003, 23726569)
_FARTHEST = np.float32(128)  # Beyond any float32's logarithm.
_LEAST_NORMAL, _LARGEST_FINITE = 0x00800000, 0x7F7FFFFF


def power_of_fraction(exponents: NDArray[np.signedinteger[Any]]) -> Integers:
    """2**(24 + f), where f is the fraction of each exponent, which has 26 bits after the point."""
    fraction = (exponents & (2**26 - 1)) - 2**25
    level = np.full(exponents.shape, _EXP2[0], np.int64)
    for coefficient in _EXP2[1:]:
        level *= fraction
        level >>= 26
        level += coefficient
    return level


@np.errstate(invalid="ignore")
def exponential(y: Words, bits: int | None) -> tuple[Words, Mask]:
    """e**y with `bits` after the point, or in float32 for None; and where that is saturated."""
    if bits is None:
        limited = np.clip(np.nan_to_num(y.view(np.float32)), -_FARTHEST, _FARTHEST)
        logarithms = np.ldexp(limited.astype(float), LOGARITHM_BITS).astype(np.int64)
    else:
        logarithms = to_integers(y)
    exponents = (logarithms * _LOG2_E) >> (LOGARITHM_BITS + 30 - 26)
    doublings, power = exponents >> 26, power_of_fraction(exponents)
    if bits is None:
        words, ends = ((doublings + 126) << 23) + (power >> 1), (_LEAST_NORMAL, _LARGEST_FINITE)
    else:
        halves = (power << 8) >> np.clip(31 - bits - doublings, 0, 63)
        words, ends = (halves + 1) >> 1, (1, HIGHEST)
    held = np.clip(words, *ends)
    return to_words(held), held != words


def network_bits(model: Model, formats: FixedFormats) -> Integers:
    """The format of each output's parameters, and of its errors in learning."""
    logarithmic = [item.logarithmic for item in model.outputs]
    return np.where(logarithmic, LOGARITHM_BITS, formats.output_bits).astype(np.int64)


class Exponentials:
    """The logarithmic outputs of a compiled model."""

    def __init__(self, model: Model) -> None:
        self._fixed = model.fixed is not None
        self._bits = {
            index: model.fixed.output_bits[index] if model.fixed else None
            for index, item in enumerate(model.outputs)
            if item.logarithmic
        }
        self.columns = list(self._bits)

    def mark(self, rows: Words) -> Words:
        """The image's row for each output, with the last word set for the logarithmic ones."""
        marked = rows.copy()
        for index, bits in self._bits.items():
            marked[index, -1] = (1 << 16) | (bits or 0) % 2**16
        return marked

    def apply(self, outputs: Words) -> tuple[Words, Mask]:
        """For rows of what the network gave: the outputs, and the rows in which any saturates."""
        raised, saturated = outputs.copy(), np.zeros(len(outputs), bool)
        for index, bits in self._bits.items():
            raised[:, index], is_held = exponential(outputs[:, index], bits)
            saturated |= is_held
        return raised, saturated

    def errors(self, outputs: Words, targets: Words, plain: Words) -> Words | None:
        """One sample's `plain` errors, with log(target / output) for each logarithmic output.

        None if such a target has no finite logarithm.
        """
        if not self.columns:
            return plain
        both = np.concatenate([targets[self.columns], outputs[self.columns]])
        if not np.all((both > 0) & (both <= (HIGHEST if self._fixed else _LARGEST_FINITE))):
            return None
        setting = Setting(bits=FUNCTION_BITS if self._fixed else None)
        logarithms = Logarithm().run(setting, both, np.zeros(0, bool), both[:0]).reshape(2, -1)
        errors = plain.copy()
        if self._fixed:
            apart = np.subtract(*to_integers(logarithms))
            errors[self.columns] = to_words(apart >> (FUNCTION_BITS - LOGARITHM_BITS))
        else:
            errors[self.columns] = np.subtract(*logarithms.view(np.float32)).view(np.uint32)
        return errors
