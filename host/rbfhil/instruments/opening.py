"""A procedure's sources and its gauge, opened together, and left safe on every exit."""

import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from rbfhil.errors import InputError, RbfhilError
from rbfhil.instruments.controllers import ExternalController, LineController, ProgramController
from rbfhil.instruments.drivers import ScpiMeter
from rbfhil.instruments.instrument import ExternalInstrument, Instrument
from rbfhil.instruments.interpreter import Interpreter
from rbfhil.instruments.readings import Reading, ReadingError
from rbfhil.instruments.reference import Reference, interpreter_for, open_instrument
from rbfhil.instruments.source_line import SourceLine
from rbfhil.instruments.sources import Controller, Source, SourceError, check_limits, in_keys
from rbfhil.interrupts import ended_like_ctrl_c, uninterrupted
from rbfhil.link.port import canonical_name


class UnsafeError(SourceError):
    """A source may not be in its safe state."""


@dataclass(frozen=True)
class OpenSources:
    controllers: tuple[Controller, ...]
    """In the order of the sources. Each has been started, and has its `identity`."""
    instrument: Instrument
    """Gives the outputs' true values. Its `identity` is as `Laboratory.using` takes it."""


def _to_stderr(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


@contextmanager
def open_sources(
    sources: Sequence[Source],
    gauge: Reference | None,
    outputs: Sequence[str],
    units: Mapping[str, str],
    folder: Path | None = None,
    warn: Callable[[str], None] = _to_stderr,
) -> Iterator[OpenSources]:
    """`outputs` are names, as in `Source.sets`, and `units` has the unit of each name that has one.

    Programs run in `folder`. The block is left as `left_safe` says.
    """
    gauge = gauge if gauge and gauge.named else None
    check_sources(sources, gauge, outputs)
    opened: list[ExternalController] = []
    lines: dict[str, SourceLine] = {}
    with ExitStack() as closing, left_safe(opened, warn):
        for source in sources:
            unit, place = units.get(source.sets, ""), _place(source)
            with _named(source):
                if place and place not in lines:
                    lines[place] = SourceLine(source)
                    closing.callback(lines[place].close)
                if place:
                    opened.append(LineController(source, unit, lines[place]))
                else:
                    opened.append(ProgramController(source, unit, folder))
        for controller in opened:
            controller.start()
        expected = [units.get(name, "") for name in outputs]
        instrument: Instrument
        if gauge is None:
            by_name = {controller.source.sets: controller for controller in opened}
            instrument = _SourceReadings([by_name[name] for name in outputs])
        elif line := lines.get(_place(gauge)):
            instrument = ScpiMeter(line, gauge.query or "READ?", interpreter_for(gauge, expected))
            instrument.keeps_problems = True
        else:
            instrument = open_instrument(gauge, expected, folder)
        yield OpenSources(tuple(opened), closing.enter_context(instrument))


def check_sources(
    sources: Sequence[Source], gauge: Reference | None, outputs: Sequence[str]
) -> None:
    """Refuse sources that give no true value, or can't share their line. It opens nothing."""
    check_limits(sources, ())
    measured = {source.sets for source in sources if source.read}
    for name in outputs:
        if not (gauge and gauge.named) and name not in measured:
            raise InputError(
                f"nothing measures {name}, and a setpoint is no true value. Give its source a "
                "read, or add a [gauge]"
            )
    first: dict[str, Source] = {}
    for source in sources:
        if place := _place(source):
            keys = ("baud", "framing", "line_end", "error_query", "ok")
            _check_alike(source, first.setdefault(place, source), keys, source.label)
    if gauge and (shared := first.get(_place(gauge))):
        if gauge.sics or (gauge.port and not gauge.query):
            raise InputError(f"the gauge shares the line of {shared.label}, so it needs a query")
        _check_alike(gauge, shared, ("baud", "framing"), "the gauge")


@contextmanager
def left_safe(
    controllers: Sequence[Controller], warn: Callable[[str], None] = _to_stderr
) -> Iterator[None]:
    """However the block ends, make safe those that are in `controllers` by then, the last first.

    `kill` and a terminal that closes end it as Ctrl-C does, and none of them cuts this short. What
    may not be safe is given to `warn`. That raises UnsafeError too, unless the block has raised.
    """
    failures: list[str] = []
    done, interrupted = 0, False
    with ended_like_ctrl_c():
        try:
            yield
        finally:
            while done < len(controllers):
                try:  # A second Ctrl-C may come before the signals are held.
                    with uninterrupted():
                        for controller in controllers[::-1][done:]:
                            failures += _make_safe(controller, warn)
                            done += 1
                except KeyboardInterrupt:
                    interrupted = True
    if failures:
        raise UnsafeError(f"{' and '.join(failures)} may not be safe. Go and check")
    if interrupted:
        raise KeyboardInterrupt


def _make_safe(controller: Controller, warn: Callable[[str], None]) -> list[str]:
    try:
        controller.make_safe()
    except Exception as error:  # Whatever it is, the other sources must have their turn.
        with suppress(Exception):  # The terminal may be gone.
            warn(f"NOT SAFE: see to {controller.source.label} by hand. What failed: {error}")
        return [controller.source.label]
    return []


class _SourceReadings(ExternalInstrument):
    """The `read` of each output's source, as one instrument."""

    keeps_problems = True

    def __init__(self, controllers: Sequence[ExternalController]) -> None:
        self._controllers = controllers
        self._meters = [each.meter for each in controllers if each.meter]
        super().__init__("; ".join(each.where for each in self._meters), Interpreter((), (), None))
        identities = dict.fromkeys(each.identity for each in controllers if each.identity)
        self.identity = "; ".join(identities)

    def prepare(self) -> None:
        for meter in self._meters:
            meter.prepare()

    def read(self) -> Reading:
        try:
            readings = [controller.measure() for controller in self._controllers]
        except SourceError as error:
            raise ReadingError(str(error)) from error
        return Reading(
            sum(each.time for each in readings) / len(readings),
            values=tuple(each.values[0] for each in readings),
            units=tuple(each.units[0] for each in readings),
            resolution=tuple(each.resolution[0] for each in readings),
            stable=all(each.stable for each in readings),
            line="; ".join(each.line for each in readings),
        )

    def close(self) -> None:
        self.finish_reading()


def _place(item: Source | Reference) -> str:
    """The same for two names of one port, and "" for a program."""
    return canonical_name(item.port) if item.port else (item.visa or "").casefold()


def _check_alike(item: Source | Reference, first: Source, keys: Sequence[str], label: str) -> None:
    for key in keys:
        if getattr(item, key) != getattr(first, key):
            name = key.replace("error_query", "errors")
            raise InputError(f"{label} shares the line of {first.label}, so it needs its {name}")


@contextmanager
def _named(source: Source) -> Iterator[None]:
    try:
        yield
    except RbfhilError as error:
        error.args = (f"{source.label}: {in_keys(str(error))}",)
        raise
