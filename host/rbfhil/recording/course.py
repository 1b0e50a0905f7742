"""What a reference did between two readings, as far as its earlier steps tell."""

from collections import deque
from dataclasses import dataclass

import numpy as np

from rbfhil.arrays import Floats, Mask
from rbfhil.instruments import Reading

# More steps give the noise more exactly, and follow a change of pace more slowly.
_REMEMBERED_STEPS = 15
# A ramp's step is within this factor of the last or the usual one. More lets a jump hide in it.
_RAMP_FACTOR = 2.0
# In median absolute deviations, of which five are 3.4 standard deviations of Gaussian noise.
_JUMP_DEVIATIONS = 5.0
_FLICKER_DIGITS = 2.5


@dataclass(frozen=True)
class Step:
    """The change from one reading to the next."""

    size: Floats
    is_ramp: Mask
    """For each value, whether it goes on as it went, and so passed through all between."""
    is_jump: bool
    """Some value changed as neither a ramp nor its noise would, at a moment that is not known."""


class Course:
    """An angle that wraps steps against its ramp, or to and fro, so it never passes for a ramp."""

    def __init__(self) -> None:
        self._last: Reading | None = None
        self._sizes: deque[Floats] = deque(maxlen=_REMEMBERED_STEPS)

    def step_to(self, reading: Reading) -> Step | None:
        """None for the first reading."""
        last, self._last = self._last, reading
        if last is None:
            return None
        size = np.subtract(reading.values, last.values, dtype=float)
        earlier = np.array(self._sizes or [np.zeros_like(size)])
        self._sizes.append(size)
        usual = np.median(earlier, axis=0)
        is_ramp = _is_like(size, earlier[-1]) | _is_like(size, usual)
        noise = _JUMP_DEVIATIONS * np.median(np.abs(earlier - usual), axis=0)
        flicker = _FLICKER_DIGITS * np.array(reading.resolution or 0.0)
        is_quiet = np.minimum(np.abs(size), np.abs(size - usual)) <= noise + flicker
        return Step(size, is_ramp, is_jump=not np.all(is_ramp | is_quiet))


def _is_like(size: Floats, other: Floats) -> Mask:
    ratio = np.divide(size, other, out=np.zeros_like(size), where=other != 0)
    return (ratio >= 1 / _RAMP_FACTOR) & (ratio <= _RAMP_FACTOR)
