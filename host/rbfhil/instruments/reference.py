"""Naming a reference instrument, and opening it."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from rbfhil.errors import InputError
from rbfhil.instruments.drivers import Printer, Program, ScpiLine, ScpiMeter, SicsBalance
from rbfhil.instruments.framing import FRAMING, Framing
from rbfhil.instruments.instrument import Instrument
from rbfhil.instruments.interpreter import Interpreter
from rbfhil.instruments.lines import Lines, SerialLines, VisaLines
from rbfhil.instruments.units import may_be_same, symbol

BAUD = 9600
_NUMBER_OR_NOTHING = re.compile(r"[-+\d.,\s]*")


@dataclass(frozen=True)
class Reference:
    """Where a reference instrument is (`port`, `visa` or `command`), and how to ask it."""

    port: str | None = None
    """A serial port or a pyserial URL. Without `query` or `sics`, it must print by itself."""
    baud: int = BAUD
    fields: tuple[int, ...] = ()
    """Which numbers of its line to take, from 1: one for each output. By default, all."""
    query: str | None = None
    """The SCPI query for one reading. With `visa`, it is READ? by default."""
    visa: str | None = None
    """A VISA resource name."""
    sics: bool = False
    """It is a balance that speaks MT-SICS."""
    command: str | None = None
    """A program, with its arguments, that prints one reading."""
    framing: str = FRAMING
    """A serial line's data bits, parity and stop bits, such as "7E1"."""
    units: tuple[str, ...] = ()
    """What it shows for each output: psig for psi, or a spelling that rbfhil doesn't know."""
    ignore: tuple[str, ...] = ()
    """Text on its lines that changes nothing about the numbers, such as an address."""

    def __post_init__(self) -> None:
        if sum(place is not None for place in (self.port, self.visa, self.command)) > 1:
            raise InputError("give one of --reference-port, --reference-visa, --reference-command")
        if self.sics and (self.query is not None or self.fields):
            raise InputError("--reference-sics takes no --reference-query or --reference-field")
        if (self.sics or self.query is not None) and self.port is None and self.visa is None:
            raise InputError("say where the instrument is: --reference-port or --reference-visa")
        if self.query is not None and not (self.query.isascii() and self.query.isprintable()):
            raise InputError("--reference-query is one line of ASCII, such as READ?")
        if min(self.fields, default=1) < 1:
            raise InputError("--reference-field counts from 1")
        Framing.named(self.framing)
        if isinstance(self.units, str) or any(map(_NUMBER_OR_NOTHING.fullmatch, self.units)):
            raise InputError("each --reference-unit is a unit, such as psig or VAC")
        if isinstance(self.ignore, str) or any(map(_NUMBER_OR_NOTHING.fullmatch, self.ignore)):
            raise InputError("each --reference-ignore is text, and more than digits or a sign")

    @property
    def named(self) -> bool:
        return any(place is not None for place in (self.port, self.visa, self.command))


def open_instrument(
    reference: Reference, units: Sequence[str] | None = None, folder: Path | None = None
) -> Instrument:
    """`units` has the unit that each value must be in, or "" where any will do.

    A program runs in `folder`.
    """
    interpreter = interpreter_for(reference, units)
    if reference.command is not None:
        return Program(reference.command, interpreter, folder)
    lines = open_lines(reference)
    if isinstance(lines, SerialLines) and reference.query is None and not reference.sics:
        return Printer(lines, interpreter)
    try:
        if reference.sics:
            return SicsBalance(lines, interpreter)
        line = ScpiLine(lines)
        line.greet()
        return ScpiMeter(line, reference.query or "READ?", interpreter)
    except BaseException:
        lines.close()
        raise


def open_lines(reference: Reference, line_end: str | None = None) -> Lines:
    framing = Framing.named(reference.framing)
    if reference.visa is not None:
        return VisaLines(reference.visa, reference.baud, framing, line_end)
    if reference.port is not None:
        return SerialLines(reference.port, reference.baud, framing, line_end)
    raise InputError("no reference instrument is named")


def interpreter_for(reference: Reference, units: Sequence[str] | None) -> Interpreter:
    ignored = (*reference.ignore, *_unknown_units(reference, units))
    return Interpreter(reference.fields, ignored, _units_to_show(reference, units))


def _unknown_units(reference: Reference, outputs: Sequence[str] | None) -> list[str]:
    """A word that is no known unit is believed if it is the output's, or is vouched for."""
    named = (*reference.units, *(outputs or ()))
    return [unit for unit in named if not (symbol(unit) or _NUMBER_OR_NOTHING.fullmatch(unit))]


def _units_to_show(reference: Reference, outputs: Sequence[str] | None) -> Sequence[str] | None:
    if not reference.units or outputs is None:
        return reference.units or outputs
    if len(reference.units) != len(outputs):
        raise InputError(f"give one --reference-unit for each output, of {len(outputs)}")
    for shown, output in zip(reference.units, outputs, strict=True):
        if symbol(shown) and symbol(output) and not may_be_same(shown, output):
            raise InputError(f"--reference-unit {shown} is not {output}, and nothing is converted")
    pairs = zip(reference.units, outputs, strict=True)
    return [shown if symbol(shown) else output for shown, output in pairs]
