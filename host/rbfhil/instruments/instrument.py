"""What every reference instrument does: it is listened to for a while, and is checked."""

import threading
import time
from abc import abstractmethod
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager

from rbfhil.instruments.interpreter import Interpreter
from rbfhil.instruments.readings import Reading, ReadingError

ANSWER_SECONDS = 10.0
"""Long enough for a meter's slowest integration, and short enough to notice a pulled cable."""
# Asking more often adds repeats of one measurement, and takes time from the unit's link.
_LEAST_PERIOD_SECONDS = 0.02

Heard = Callable[[], list[Reading]]
"""Returns, without waiting, the readings that have come since it was last called."""


class Instrument(AbstractContextManager["Instrument"]):
    """A source of reference values. Use it in a `with` block, which closes it."""

    identity = ""
    """Its maker, model and serial number as it gives them itself, or ""."""
    where = ""
    """How it is reached, in words."""

    @abstractmethod
    def listening(self) -> AbstractContextManager[Heard]:
        """Take readings for as long as the block lasts. Earlier ones are never among them."""

    def close(self) -> None:
        """Release its port, if it has one."""

    def __exit__(self, *_: object) -> None:
        self.close()


class ExternalInstrument(Instrument):
    """One that takes its own time. A thread waits for it, so each reading has its true time."""

    paced = True
    """False for one that speaks by itself, and must be heard as fast as it does."""
    keeps_problems = False
    """True where a reading empties a source's error queue. A problem that came too late to be heard
    is then heard the next time."""

    def __init__(self, where: str, interpreter: Interpreter) -> None:
        self.where, self.interpreter = where, interpreter
        self._reader: threading.Thread | None = None
        self._unheard: deque[Reading] = deque()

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
        kept = (each for each in self._unheard if each.problem and self.keeps_problems)
        readings = self._unheard = deque(kept)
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
                    readings.append(self.interpreter.checked(reading))
                    answered = time.monotonic()
                elif asked - answered > ANSWER_SECONDS:
                    raise ReadingError(self.silence())
            except ReadingError as error:
                answered = time.monotonic()
                readings.append(Reading(answered, problem=str(error)))
            if self.paced:
                stop.wait(asked + _LEAST_PERIOD_SECONDS - time.monotonic())
