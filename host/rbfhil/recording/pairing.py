"""Giving samples the reference's value at their own time, though the two keep different paces.

The unit's clock is matched to this computer's by the quickest reply of the last two seconds. A
queried reading is dated midway between question and answer, and a printed one at its line's start.
"""

from collections import deque
from collections.abc import Iterable

import numpy as np

from rbfhil.instruments import Reading
from rbfhil.recording.course import Course, Step
from rbfhil.recording.sampling import Sample

Row = tuple[Sample, tuple[float, ...]]
"""A sample, and the reference's values or none."""

# How far from a sample its nearest reading may be: with a sound one on its other side, and alone.
# Longer fills more cells, with values that say less about the sample's moment.
_BETWEEN_SECONDS = 1.0
_ALONE_SECONDS = 0.025


class Pairing:
    """Each reading goes to the sample nearest to it, so a slow instrument leaves most cells empty.

    Filling those in would invent values. It has no clock, and does no I/O.
    """

    def __init__(self) -> None:
        self.unusable = 0
        """How many readings were unstable, or no readings at all."""
        self.problem = ""
        """What was wrong with the last of them."""
        self.waiting: deque[Sample] = deque()
        self._readings: deque[tuple[Reading, Step | None]] = deque()
        self._course = Course()
        self._covered_until = -np.inf

    def add(self, samples: Iterable[Sample], readings: Iterable[Reading]) -> None:
        self.waiting += samples
        for reading in readings:
            step = self._course.step_to(reading) if _is_sound(reading) else None
            self._readings.append((reading, step))
            if not _is_sound(reading):
                self.unusable += 1
                self.problem = reading.problem or "the instrument says that it is not stable"

    def rows(self, period: float, final: bool = False) -> list[Row]:
        """The samples that a reading has followed, or at the end all."""
        rows, readings = [], self._readings
        while self.waiting and (
            final or (readings and readings[-1][0].time >= self.waiting[0].host_time)
        ):
            sample = self.waiting.popleft()
            rows.append((sample, self._values_at(sample.host_time, period)))
        return rows

    def _values_at(self, time: float, period: float) -> tuple[float, ...]:
        readings = self._readings
        while len(readings) > 1 and readings[1][0].time < time:
            readings.popleft()
        around = [readings[index][0] for index in range(min(2, len(readings)))]
        start, end = max(self._covered_until, time - period), time + period / 2
        self._covered_until = end
        own = [each for each in around if start < each.time <= end]
        nearest = min(own, key=lambda each: abs(each.time - time), default=None)
        if nearest is None or not _is_sound(nearest):
            return ()
        before, (after, step) = around[0], readings[len(around) - 1]
        distance = abs(nearest.time - time)
        if not (step and before.time < time <= after.time and _is_sound(before)):
            return nearest.values if distance <= _ALONE_SECONDS else ()
        if step.is_jump or distance > _BETWEEN_SECONDS:
            return ()
        share = (time - before.time) / (after.time - before.time)
        on_ramp = np.add(before.values, share * step.size)
        return tuple(np.where(step.is_ramp, on_ramp, nearest.values).tolist())


def _is_sound(reading: Reading) -> bool:
    return reading.stable and not reading.problem
