"""Many units on one set of sources. Each has a thread, which asks for a point and waits its turn.

The sources move only while every thread is waiting for a point, so no unit's request moves them
under another's measurement. Only the conductor sleeps, until the first thread is due again. A real
clock gets there by itself, so a slow unit holds up nobody. A simulated one waits for every thread.
"""

import math
import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from queue import Empty, SimpleQueue

from rbfhil.arrays import Floats
from rbfhil.calibrate.domain import SAME_PLACE
from rbfhil.calibrate.procedure import ProcedureDocument
from rbfhil.errors import CheckFailedError
from rbfhil.instruments.arrival import Arrival
from rbfhil.instruments.clock import Clock
from rbfhil.instruments.instrument import Heard, Instrument
from rbfhil.instruments.opening import OpenSources
from rbfhil.instruments.readings import Reading, ReadingError
from rbfhil.instruments.settling import SETTLE_SECONDS, Settled
from rbfhil.instruments.sources import Controller, SourceError, span_of
from rbfhil.link.device import Device

# Well within the time after which a unit that learns in service gives its host up for dead.
_KEEP_ALIVE_SECONDS = 5.0
# How often sources are read on their way, unless the averaging window is shorter.
_POLL_SECONDS = 1.0
# Windows delivers Ctrl-C only between waits.
_LONGEST_WAIT_SECONDS = 0.5


@dataclass(frozen=True)
class News:
    """What a slot, or the bench, is doing."""

    who: str
    text: str
    lasting: bool = True
    """False for what the next moment overtakes, and a log can do without."""


Tell = Callable[[News], None]
"""It is called from several threads."""


class GaugeError(CheckFailedError):
    """The reference can't be believed, whichever unit stands beside it. This stops the lot."""


class Halted(BaseException):
    """Ends a unit's thread once the lot has stopped. As with Ctrl-C, nothing on its way judges."""


class Seat(Clock, Instrument):
    """One unit's share of the bench: its clock, its ear on the gauge, and its say in the points."""

    def __init__(self, conductor: "Conductor", device: Device) -> None:
        self._conductor, self._device = conductor, device
        self.identity, self.where = conductor.gauge.identity, conductor.gauge.where
        self.turn = threading.Semaphore(0)
        self.heard: deque[Reading] | None = None

    def now(self) -> float:
        return self._conductor.clock.now()

    def sleep(self, seconds: float) -> None:
        self._conductor.requests.put((self, _Until(self.now() + seconds)))
        self._wait(self.turn)

    def apply(self, step: int | None) -> int:
        """Wait until this one of the procedure's points has soaked, or for None, until any has.
        It stays applied until this seat asks again, or is done."""
        self._conductor.requests.put((self, _Wanted(step)))
        self._wait(self.turn)
        assert self._conductor.step is not None
        return self._conductor.step

    def came_straight_to(self, step: int) -> bool:
        """Whether the bench came to this point from the one before, by way of no other."""
        return self._conductor.last_step == step - 1

    @contextmanager
    def listening(self) -> Iterator[Heard]:
        since, readings = self.now(), deque[Reading]()

        def heard() -> list[Reading]:
            come = [readings.popleft() for _ in range(len(readings))]
            return [reading for reading in come if reading.time >= since]

        self.heard = readings
        try:
            yield heard
        finally:
            self.heard = None

    @contextmanager
    def computing(self) -> Iterator[None]:
        """One at a time: many threads at work are no quicker, and would starve the links."""
        self._wait(self._conductor.processor)
        try:
            yield
        finally:
            self._conductor.processor.release()

    def true_values(
        self, settled: Settled, names: Sequence[str], spans: Floats, periods: Sequence[float]
    ) -> Floats:
        """The reference's, unless the lot has stopped or they are not those of the point."""
        self.go_on()
        assert settled.reference
        self._conductor.check_near(names, settled.reference.mean, spans, periods)
        return settled.reference.mean

    def go_on(self) -> None:
        """Once the lot has stopped the sources move, so nothing that is seen may count."""
        if self._conductor.halted:
            raise Halted

    def _wait(self, semaphore: threading.Semaphore) -> None:
        self.go_on()
        while not semaphore.acquire(timeout=_KEEP_ALIVE_SECONDS):
            self.go_on()
            self._device.condition()
        if self._conductor.halted:
            semaphore.release()  # The next in line is to end too.
            raise Halted


@dataclass(frozen=True)
class _Until:
    time: float


@dataclass(frozen=True)
class _Wanted:
    step: int | None


Job = Callable[[Seat], None]
"""All that is done with one unit. What it raises stops the lot."""


class Conductor:
    def __init__(
        self, sources: OpenSources, document: ProcedureDocument, clock: Clock, tell: Tell
    ) -> None:
        self.gauge, self.clock = sources.instrument, clock
        self.step: int | None = None
        """The point that is applied, and has soaked."""
        self.last_step: int | None = None
        """The one that was applied before it."""
        self.halted = self.has_moved = False
        self.requests: SimpleQueue[tuple[Seat, _Until | _Wanted | BaseException | None]]
        self.requests = SimpleQueue()
        self.processor = threading.Semaphore()
        self._controllers, self._points, self._tell = sources.controllers, document.points, tell
        self._poll_seconds = min(_POLL_SECONDS, document.settle or SETTLE_SECONDS)
        self._threads: dict[Seat, threading.Thread] = {}
        self._running: set[Seat] = set()
        self._asleep: dict[Seat, float] = {}
        self._waiting: dict[Seat, int | None] = {}
        self._heard: Heard = list

    def run(self, jobs: Sequence[tuple[Device, Job]]) -> None:
        """On an error it returns at once, so that the sources can be made safe. Then `join`."""
        try:
            for device, job in jobs:
                seat = Seat(self, device)
                thread = threading.Thread(target=self._work, args=[seat, job], daemon=True)
                self._threads[seat] = thread
                self._running.add(seat)
                thread.start()
            self._conduct()
        except ReadingError as error:
            # A source may be the reference too, and its error can come to either of its readers.
            raise SourceError(f"the reference gave no reading: {error}") from error
        finally:
            self.halted = True
            for seat in self._threads:
                seat.turn.release()

    def join(self) -> None:
        for thread in self._threads.values():
            while thread.is_alive():
                thread.join(_LONGEST_WAIT_SECONDS)

    def check_near(
        self, names: Sequence[str], values: Floats, spans: Floats, periods: Sequence[float]
    ) -> None:
        assert self.step is not None
        bands = {each.source.sets: each.source.within or 0.0 for each in self._controllers}
        for name, value, span, period in zip(names, values, spans, periods, strict=True):
            wanted = self._points[self.step][name]
            apart = math.remainder(value - wanted, period or math.inf)
            if not abs(apart) <= max(SAME_PLACE * span, bands.get(name, 0.0)):
                raise GaugeError(
                    f"point {self.step + 1} is at {name} {wanted:g}, and the reference reads "
                    f"{value:.6g}. Look for a leak, or for an instrument that is in another unit"
                )

    def _work(self, seat: Seat, job: Job) -> None:
        try:
            job(seat)
        except BaseException as error:
            self.requests.put((seat, error))
        else:
            self.requests.put((seat, None))

    def _conduct(self) -> None:
        with ExitStack() as listening:
            while self._running or self._asleep or self._waiting:
                due = min(self._asleep.values(), default=math.inf)
                left = due - self.clock.now()
                if not self.requests.empty() or (self._running and left > 0):
                    seconds = min(max(left, 0), _LONGEST_WAIT_SECONDS)
                    with suppress(Empty):
                        self._note(*self.requests.get(timeout=seconds))
                elif self._asleep:
                    self.clock.sleep(max(left, 0))
                    self._wake(max(due, self.clock.now()))
                else:
                    listening.close()
                    wanted = [step for step in self._waiting.values() if step is not None]
                    self._move_to(min(wanted, default=len(self._points) - 1))
                    self._heard = listening.enter_context(self.gauge.listening())
                    self._serve()

    def _note(self, seat: Seat, request: _Until | _Wanted | BaseException | None) -> None:
        if isinstance(request, BaseException):
            raise request
        self._running.discard(seat)
        self._asleep.pop(seat, None)  # Its unit may have gone away as it waited.
        self._waiting.pop(seat, None)
        if isinstance(request, _Until):
            self._asleep[seat] = request.time
        elif request:
            self._waiting[seat] = request.step
            self._serve()

    def _serve(self) -> None:
        for seat, step in list(self._waiting.items()):
            if self.step is not None and step in (None, self.step):
                del self._waiting[seat]
                self._release(seat)

    def _wake(self, time: float) -> None:
        readings = self._heard()
        if problem := next((each.problem for each in readings if each.problem), ""):
            raise ReadingError(problem)
        for seat in self._threads:
            if (heard := seat.heard) is not None:
                heard.extend(readings)
        for seat in [seat for seat, due in self._asleep.items() if due <= time]:
            del self._asleep[seat]
            self._release(seat)

    def _release(self, seat: Seat) -> None:
        self._running.add(seat)
        seat.turn.release()

    def _move_to(self, step: int) -> None:
        """A source that stays as it is has soaked already, unless it has strayed."""
        point, before = self._points[step], {} if self.step is None else self._points[self.step]
        self.last_step, self.step, self.has_moved = self.step, None, True
        where = ", ".join(f"{name} {value:g}" for name, value in point.items())
        title = f"Point {step + 1} of {len(self._points)}: {where}"
        self._tell(News("Bench", title))
        arrivals: dict[Controller, Arrival] = {}
        for controller in self._controllers:
            source, began = controller.source, self.clock.now()
            value = point[source.sets]
            arrivals[controller] = Arrival(source, value, began, span_of(source, self._points))
            if before.get(source.sets) == value:
                arrivals[controller].count_as_soaked()
            elif source.set:
                controller.set(value)
        while any(thread.is_alive() for thread in self._threads.values()):
            for controller, arrival in arrivals.items():
                reading = controller.read() if controller.source.read else None
                arrival.add(self.clock.now(), reading)
            if not (pending := [each for each in arrivals.values() if not each.soaked]):
                self.step = step
                self._tell(News("Bench", f"{title}. Measuring", lasting=False))
                return
            self._tell(News("Bench", f"{title}. {_awaited(pending)}", lasting=False))
            self.clock.sleep(self._poll_seconds)


def _awaited(pending: Sequence[Arrival]) -> str:
    for each in pending:
        if not each.arrived:
            return f"Waiting for {each.source.sets}, which is at {each.reading:g}"
    return f"Soaking for {max(each.soak_left for each in pending):.0f} s more"
