"""The ways to get a reading: hear it printed, ask in SCPI or MT-SICS, or run a program."""

import re
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

from rbfhil.errors import DeviceError
from rbfhil.instruments import framing, programs, units
from rbfhil.instruments.instrument import ANSWER_SECONDS, ExternalInstrument
from rbfhil.instruments.interpreter import Interpreter
from rbfhil.instruments.lines import Lines, SerialLines
from rbfhil.instruments.readings import Reading, ReadingError

# An instrument ignores a question that it doesn't know, so each such question costs this once.
INQUIRY_SECONDS = 2.0
_LISTEN_SECONDS = 0.1
LONGEST_ERROR_QUEUE = 32
ERROR_QUERY = "SYST:ERR?"
# Outside SCPI, the words may come alone.
NO_ERROR = re.compile(r"[-+]?0+ *(,|$)|no errors?$", re.IGNORECASE)
_FUNCTION_UNITS = {"VOLT": "V", "CURR": "A", "RES": "Ω", "FRES": "Ω", "FREQ": "Hz"}
# Fluke's meters end each command with =>, or with ?> or !> if it failed. Others show > alone.
_PROMPT = re.compile(r"\s*([=?!]>|>(?![-+ ]*[\d.]))\s*")
# Druck repeats the query's header before its answer, as in `:UNIT:PRES BAR`.
_HEADER = re.compile(r"^[:*][A-Z][A-Z\d:]* +")
_CHECK_THE_LINE = "Check --reference-baud and --reference-framing"
UNIT_QUERIES = {"temperature": "UNIT:TEMP?", "pressure": "UNIT:PRES?"}
_SICS_ERRORS = {
    "ES": "it does not know the command",
    "ET": "the command arrived damaged. Check the baud rate, and the parity in --reference-framing",
    "EL": "it can't carry out the command",
    "S L": "it can't carry out the command",
}

_Result = TypeVar("_Result")


class Printer(ExternalInstrument):
    """Prints its readings by itself, a line each."""

    paced = False

    def __init__(self, lines: SerialLines, interpreter: Interpreter) -> None:
        super().__init__(f"lines from {lines.name}", interpreter)
        self._lines = lines

    def prepare(self) -> None:
        self._lines.forget(mid_line=True)

    def silence(self) -> str:
        return (
            f"the instrument on {self._lines.name} printed no line in {ANSWER_SECONDS:g} "
            f"seconds. {_CHECK_THE_LINE}. If it must be asked, give --reference-query or "
            "--reference-sics"
        )

    def read(self) -> Reading | None:
        if not (line := _without_prompt(self._lines.receive(_LISTEN_SECONDS) or "")):
            return None
        return self.interpreter.parse(line, time.monotonic() - self._lines.seconds_to_send(line))

    def close(self) -> None:
        self._lines.close()


class ScpiLine:
    """Commands and queries on a line, in SCPI or the like."""

    def __init__(self, lines: Lines) -> None:
        self.lines = lines
        self.identity = ""
        self.error_query = ""
        """Empty if it has no error queue."""
        self.unknown: set[str] = set()
        self._sent: set[str] = set()
        self._acknowledges = False
        self._is_remote = False

    @property
    def tells_units(self) -> bool:
        return bool(self.error_query)

    def greet(self) -> None:
        """One that ignores *IDN? is not SCPI, and is sent nothing more."""
        self.identify()
        self.take_control()
        answer = self.identity and self.ask(ERROR_QUERY, INQUIRY_SECONDS)
        self.error_query = ERROR_QUERY if re.match(r"[-+]?\d+(,|$)", answer or "") else ""

    def identify(self) -> None:
        answer = self.ask("*IDN?", INQUIRY_SECONDS) or ""
        # A Fluke 289 starts every answer with a line that is 0, or the digit of an error.
        self._acknowledges = bool(re.fullmatch("[1-9]", answer))
        # IEEE 488.2 has four fields, and the first is the maker.
        if re.match(r"[^,]*[A-Za-z]{2}[^,]*(,[^,]*){3}", answer):
            self.identity = answer

    def take_control(self) -> None:
        if self.identity:
            if self.lines.serial:
                self.send("SYST:REM")  # Or a 34401A refuses to measure, with error 550.
                self._is_remote = True
            self.send("*CLS")

    def in_turn(self, exchange: Callable[[], _Result]) -> _Result:
        """Carry out an exchange that nothing else on the line may come between."""
        return exchange()

    def send(self, command: str) -> None:
        self._sent.add(command)
        self.lines.send(command)

    def ask(self, query: str, seconds: float) -> str | None:
        self.send(query)
        answers = self.answers(time.monotonic() + seconds)
        answer = next(answers, None)
        if self._acknowledges and answer is not None:
            if answer != "0":
                raise ReadingError(f"the instrument refused {query}: it sent {answer!r}")
            answer = next(answers, None)
        return answer

    def answers(self, deadline: float) -> Iterator[str]:
        """Passes over prompts and echoes, which may be late ones of an earlier command."""
        while (left := deadline - time.monotonic()) > 0 and (line := self.lines.receive(left)):
            answer = _without_prompt(line).strip()
            if answer and answer not in self._sent:
                yield _HEADER.sub("", answer)

    def errors(self) -> list[str]:
        errors: list[str] = []
        while self.error_query and len(errors) < LONGEST_ERROR_QUEUE:
            answer = self.ask(self.error_query, INQUIRY_SECONDS)
            if answer is None:
                raise ReadingError(f"the instrument on {self.lines.name} has stopped answering")
            if NO_ERROR.match(answer):
                break
            errors.append(answer)
        return errors

    def inquire(self, query: str) -> str:
        """The answer to a query that the instrument need not know, or ""."""
        if query in self.unknown:
            return ""
        answer = self.ask(query, INQUIRY_SECONDS)
        if self.errors() or answer is None:
            self.unknown.add(query)
            return ""
        return answer.strip('"').upper()

    def unit(self, kind: str, vouched_for: Sequence[str]) -> str:
        """The unit in which it has this kind of quantity, or ""."""
        return units.symbol(self.inquire(UNIT_QUERIES[kind]))

    def close(self) -> None:
        if self._is_remote:
            with suppress(ReadingError):
                self.lines.send("SYST:LOC")  # Gives the front panel back.
        self.lines.close()


class ScpiMeter(ExternalInstrument):
    """Answers a query."""

    def __init__(self, line: ScpiLine, query: str, interpreter: Interpreter) -> None:
        super().__init__(f"{query} on {line.lines.name}", interpreter)
        self.identity = line.identity
        self._line = line
        self._query = query
        self._unit: str | None = None

    def prepare(self) -> None:
        self._unit = None  # Someone may have pressed a key since the last point.

    def read(self) -> Reading:
        return self._line.in_turn(self._read)

    def close(self) -> None:
        self.finish_reading()
        self._line.close()

    def _read(self) -> Reading:
        line, asked = self._line, time.monotonic()
        answer = line.ask(self._query, ANSWER_SECONDS)
        measured = (asked + time.monotonic()) / 2
        if errors := line.errors():
            raise ReadingError(f"the instrument reports {'; '.join(errors)}")
        if answer is None:
            raise ReadingError(
                f"the instrument on {line.lines.name} did not answer {self._query} in "
                f"{ANSWER_SECONDS:g} seconds"
                + ("" if line.identity or not line.lines.serial else f". {_CHECK_THE_LINE}")
            )
        reading = self.interpreter.parse(answer, measured, decimal_comma=not line.identity)
        if reading.units == ("",) and line.tells_units:
            if (unit := self._unit) is None:
                unit = self._unit = self._ask_unit()  # Only now, as MEASure? chooses the function.
            return replace(reading, units=(unit,))
        return reading

    def _ask_unit(self) -> str:
        inquire = self._line.inquire
        function, _, coupling = inquire("CONF?").partition(" ")[0].partition(":")
        if function in _FUNCTION_UNITS:
            scaled = inquire("CALC:SCAL:STAT?") == "1"
            return "" if scaled else units.symbol(_FUNCTION_UNITS[function] + coupling)
        hints = f"{function} {self._query.upper()}"
        expected = map(units.kind, self.interpreter.expected_units or ())
        named = [kind for kind in UNIT_QUERIES if kind[:4].upper() in hints]
        for kind in (*named, *expected):
            if kind in UNIT_QUERIES:
                return self._line.unit(kind, self.interpreter.ignored)
        return ""


class SicsBalance(ExternalInstrument):
    """A balance with Mettler Toledo's Standard Interface Command Set. It is never zeroed."""

    def __init__(self, lines: Lines, interpreter: Interpreter) -> None:
        super().__init__(f"MT-SICS on {lines.name}", interpreter)
        self._lines = lines
        # SI also ends any repeated sending, and clears half a command from the balance's buffer.
        if self._ask("SI", "S", ANSWER_SECONDS) is None:
            raise DeviceError(
                f"no balance answers on {lines.name}. {_CHECK_THE_LINE}, and that its interface "
                "is set to MT-SICS (host)"
            )
        model, serial = self._inquire("I2"), self._inquire("I4")
        self.identity = ", ".join(filter(None, [model, serial and f"serial number {serial}"]))

    def read(self) -> Reading | None:
        asked = time.monotonic()
        answer = self._ask("SI", "S", ANSWER_SECONDS)
        if answer is None:
            raise ReadingError(f"the balance on {self._lines.name} has stopped answering")
        if answer == "S I":
            return None
        if answer in _SICS_ERRORS:
            raise ReadingError(f"the balance answered {answer}: {_SICS_ERRORS[answer]}")
        weight = re.fullmatch(r"S [SD] [-+]? ?[\d.]+ (\S+)", answer)
        if weight and not units.symbol(weight[1]) and weight[1] not in self.interpreter.ignored:
            raise ReadingError(f"the balance weighs in {weight[1]}. Set a common unit, such as g")
        reading = self.interpreter.parse(answer, (asked + time.monotonic()) / 2)
        if not weight:
            raise ReadingError(f"the balance answered {answer!r}, which is not a weight")
        return reading

    def close(self) -> None:
        self._lines.close()

    def _ask(self, command: str, reply: str, seconds: float) -> str | None:
        """Passes over what it says unasked, such as its serial number when it is switched on."""
        self._lines.send(command)
        deadline = time.monotonic() + seconds
        while (left := deadline - time.monotonic()) > 0 and (line := self._lines.receive(left)):
            words = line.split()
            if words and words[0] in (reply, *_SICS_ERRORS):
                return " ".join(words)
        return None

    def _inquire(self, command: str) -> str:
        quoted = re.search(r' A "(.*)"', self._ask(command, command, INQUIRY_SECONDS) or "")
        return quoted[1].strip() if quoted else ""


class Program(ExternalInstrument):
    """Is run for each reading, with no shell. The last line that it prints is the reading."""

    def __init__(self, command: str, interpreter: Interpreter, folder: Path | None = None) -> None:
        super().__init__(f"the program {command}", interpreter)
        self._arguments, self._folder = programs.arguments_of(command, folder), folder

    def read(self) -> Reading:
        started = time.monotonic()
        printed = programs.run(self._arguments, self.where, ANSWER_SECONDS, self._folder)
        if (line := framing.decode(printed)) is None:
            raise ReadingError(f"{self.where} printed {printed[:40]!r}, which is not UTF-8 text")
        return self.interpreter.parse(line, (started + time.monotonic()) / 2)

    def close(self) -> None:
        self.finish_reading()


def _without_prompt(line: str) -> str:
    return line[prompt.end() :] if (prompt := _PROMPT.match(line)) else line
