"""What every reference instrument does: it is listened to for a while, and is checked."""

import threading
import time
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import replace

from rbfhil.instruments import units
from rbfhil.instruments.readings import Reading, ReadingError

ANSWER_SECONDS = 10.0
"""Long enough for a meter's slowest integration, and short enough to notice a pulled cable."""
# Asking more often adds repeats of one measurement, and takes time from the unit's link.
_LEAST_PERIOD_SECONDS = 0.02

Heard = Callable[[], list[Reading]]
"""Returns, without waiting, the readings that have come since it was last called."""


class Instrument(ABC):
    """A source of reference values. Use it in a `with` block, which closes it."""

    identity = ""
    """Its maker, model and serial number as it gives them itself, or ""."""
    where = ""
    """How it is reached, in words."""

    @abstractmethod
    def listening(self) -> AbstractContextManager[Heard]:
        """Take readings for as long as the block lasts. Earlier ones are never among them."""

    def close(self) -> None:  # noqa: B027 (some hold nothing open)
        """Release its port."""

    def __enter__(self) -> "Instrument":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class ExternalInstrument(Instrument):
    """One that takes its own time. A thread waits for it, so each reading has its true time."""

    paced = True
    """False for one that speaks by itself, and must be heard as fast as it does."""

    def __init__(self, expected_units: Sequence[str] | None) -> None:
        """With no `expected_units`, the first reading sets their number and what they are."""
        self.expected_units = None if expected_units is None else list(expected_units)
        self._names_units = False
        self._first: Reading | None = None
        self._reader: threading.Thread | None = None

    def prepare(self) -> None:
        """Called before each run of readings."""

    @abstractmethod
    def read(self) -> Reading | None:
        """Wait for one reading. None means that there is none yet, so try again."""

    def silence(self) -> str:
        """What to say when `read` has given None for too long."""
        return f"the instrument was busy for {ANSWER_SECONDS:g} seconds"

    @contextmanager
    def listening(self) -> Iterator[Heard]:
        if self._reader:
            self._reader.join()  # The answer that it awaits would be taken for the next one.
        readings: deque[Reading] = deque()
        stop = threading.Event()
        self.prepare()
        self._reader = threading.Thread(target=self._read_until, args=[stop, readings], daemon=True)
        self._reader.start()
        try:
            yield lambda: [readings.popleft() for _ in range(len(readings))]
        finally:
            stop.set()

    def finish_reading(self) -> None:
        """Give a reading that is under way a moment to end, before its port is closed."""
        if self._reader:
            self._reader.join(timeout=1)

    def _read_until(self, stop: threading.Event, readings: deque[Reading]) -> None:
        answered = time.monotonic()
        while not stop.is_set():
            asked = time.monotonic()
            try:
                if reading := self.read():
                    readings.append(self._checked(reading))
                    answered = time.monotonic()
                elif asked - answered > ANSWER_SECONDS:
                    raise ReadingError(self.silence())
            except ReadingError as error:
                answered = time.monotonic()
                readings.append(Reading(answered, problem=str(error)))
            if self.paced:
                stop.wait(asked + _LEAST_PERIOD_SECONDS - time.monotonic())

    def _checked(self, reading: Reading) -> Reading:
        if self.expected_units is None:
            self.expected_units = list(reading.units)
        if len(reading.values) != len(self.expected_units):
            numbers = ", ".join(f"{value:g}" for value in reading.values)
            raise ReadingError(
                f"the instrument sent {len(reading.values)} numbers ({numbers}) for "
                f"{len(self.expected_units)} outputs. --reference-field says which to take"
            )
        for index, (value, shown) in enumerate(zip(reading.values, reading.units, strict=True)):
            expected = self.expected_units[index]
            if units.differ(shown, expected) and units.narrows(shown, expected):
                raise ReadingError(
                    f"the instrument reads {value:g} {shown}, and {expected} need not be the same. "
                    f"If it is, add --reference-unit {shown}"
                )
            if units.differ(shown, expected):
                raise ReadingError(
                    f"the instrument reads {value:g} {shown}, and should read in {expected}. "
                    "Set its unit"
                )
            if shown and not units.symbol(expected):
                self.expected_units[index] = shown  # Whatever it is, it must not change.
        # Several makers' balances drop the unit while the weight moves.
        dropped_unit = self._names_units and not any(reading.units)
        self._names_units |= any(reading.units)
        if dropped_unit or not reading.stable:  # The mark of that is a change of shape too.
            return replace(reading, stable=False)
        self._first = self._first or reading
        if reading.shape == self._first.shape:
            return reading
        problem = (
            f"the instrument sent {reading.line!r} after {self._first.line!r}, so its numbers may "
            "not mean the same. Set it to send one kind of line"
        )
        return Reading(reading.time, problem=problem, is_other_kind=True)
