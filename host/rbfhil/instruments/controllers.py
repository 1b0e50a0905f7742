"""The ways to work a source: by texts on a line, or by programs."""

from abc import abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path

from rbfhil.errors import InputError
from rbfhil.instruments import programs, units
from rbfhil.instruments.drivers import UNIT_QUERIES, Program, ScpiMeter
from rbfhil.instruments.instrument import ANSWER_SECONDS, ExternalInstrument
from rbfhil.instruments.readings import Reading, ReadingError
from rbfhil.instruments.reference import interpreter_for
from rbfhil.instruments.source_line import RefusalError, SourceLine
from rbfhil.instruments.sources import Controller, Source, SourceError, in_keys

SAFE_PROGRAM_SECONDS = 60.0
"""Ctrl-C is held off meanwhile, and the next source waits."""


class ExternalController(Controller):
    def __init__(self, source: Source, meter: ExternalInstrument | None) -> None:
        super().__init__(source)
        self.meter = meter
        self._started = False

    def start(self) -> None:
        """It ends with a reading, so a wrong unit shows before any source is set."""
        if self._started:
            return
        for text in self.source.start:
            with self._explained(text):
                self._send(text)
        self._started = True
        self._check_unit()

    def set(self, value: float) -> None:
        if not self.source.set:
            raise InputError(f"{self.source.label} has no set, and is only watched")
        text = self.source.with_value(self.source.set, value)
        self.start()
        self._check_unit()
        with self._explained(text):
            self._send(self.source.set, value)

    def read(self) -> float:
        return self.measure().values[0]

    def measure(self) -> Reading:
        if self.meter is None:
            raise InputError(f"{self.source.label} has no read")
        with self._explained(self.source.read):
            reading = self.meter.read()
            assert reading
            reading = self.meter.interpreter.checked(reading)
            if reading.problem:
                raise ReadingError(reading.problem)
        return reading

    @abstractmethod
    def _send(self, text: str, value: float | None = None) -> None: ...

    def _check_unit(self) -> None:
        """200 that is meant as kPa must not reach a controller that someone has set to psi."""
        if self.meter:
            self.meter.prepare()
            self.measure()

    @contextmanager
    def _explained(self, text: str) -> Iterator[None]:
        try:
            yield
        except ReadingError as error:
            raise SourceError(f"{self.source.label}, at {text!r}: {in_keys(str(error))}") from error

    def _refuse(self, failures: dict[str, ReadingError]) -> None:
        if failures:
            said = "; ".join(f"at {text!r}: {error}" for text, error in failures.items())
            raise SourceError(f"{self.source.label}, {in_keys(said)}")


class LineController(ExternalController):
    def __init__(self, source: Source, unit: str, line: SourceLine) -> None:
        interpreter = interpreter_for(source.reference, [unit])
        super().__init__(source, ScpiMeter(line, source.read, interpreter) if source.read else None)
        self.line, self._interpreter = line, interpreter

    def start(self) -> None:
        with self._explained("*IDN?"):
            self.line.in_turn(self.line.greet)
        self.identity = self.line.identity
        super().start()

    def make_safe(self) -> None:
        if self.source.safe:
            self._refuse(self.line.in_turn(self._send_safe))

    def close(self) -> None:
        self.line.close()

    def _send(self, text: str, value: float | None = None) -> None:
        text = text if value is None else self.source.with_value(text, value)
        self.line.in_turn(partial(self.line.command, text))

    def _check_unit(self) -> None:
        super()._check_unit()
        expected = (self._interpreter.expected_units or [""])[0]
        kind = units.kind(expected)
        if self.meter or not self.line.tells_units or kind not in UNIT_QUERIES:
            return
        with self._explained(UNIT_QUERIES[kind]):
            unit = self.line.in_turn(partial(self.line.unit, kind, self._interpreter.ignored))
            if unit and not units.may_be_same(unit, expected):
                raise ReadingError(f"it works in {unit}, and should in {expected}. Set its unit")

    def _send_safe(self) -> dict[str, ReadingError]:
        """If one fails, all go again in order. The line may have been lost, or the instrument have
        restarted in local mode. Or the error was an old one, which does not come again."""
        if not (failures := self._try_safe()):
            return {}
        if not all(isinstance(error, RefusalError) for error in failures.values()):
            try:
                self.line.reopen()
            except ReadingError:
                return failures
        with suppress(ReadingError):
            self.line.greet()
            self.line.take_control()
        return self._try_safe()

    def _try_safe(self) -> dict[str, ReadingError]:
        source = self.source
        failures = _each(source.safe or (), self.line.command)
        if failures or source.error_query or source.ok or not source.read:
            return failures
        return _each([source.read], self.line.expect_answer)  # Nothing else shows that it hears.


class ProgramController(ExternalController):
    def __init__(self, source: Source, unit: str, folder: Path | None) -> None:
        texts = filter(None, [*source.start, source.set, *(source.safe or ())])
        # Now, so that a safe text that can't be run is known before anything is set.
        self._arguments = {text: programs.arguments_of(text, folder) for text in texts}
        self._folder = folder
        interpreter = interpreter_for(source.reference, [unit])
        super().__init__(source, Program(source.read, interpreter, folder) if source.read else None)

    def make_safe(self) -> None:
        self._refuse(
            _each(self.source.safe or (), lambda text: self._run(text, None, SAFE_PROGRAM_SECONDS))
        )

    def _send(self, text: str, value: float | None = None) -> None:
        """It may wait for the source to arrive."""
        self._run(text, value, max(self.source.timeout, ANSWER_SECONDS))

    def _run(self, text: str, value: float | None, seconds: float) -> None:
        arguments = self._arguments[text]
        if value is not None:
            arguments = [self.source.with_value(each, value) for each in arguments]
        programs.run(arguments, "the program", seconds, self._folder, detached=True)


def _each(texts: Sequence[str], send: Callable[[str], None]) -> dict[str, ReadingError]:
    """Send every text, whatever becomes of those before it. Gives the failures."""
    failures = {}
    for text in texts:
        try:
            send(text)
        except ReadingError as error:
            failures[text] = error
    return failures
