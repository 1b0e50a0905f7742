"""The ways to get a reading: hear it printed, ask in SCPI or MT-SICS, or run a program."""

import os
import re
import shlex
import shutil
import subprocess
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

from rbfhil.errors import DeviceError, InputError
from rbfhil.instruments import framing, units
from rbfhil.instruments.instrument import ANSWER_SECONDS, ExternalInstrument
from rbfhil.instruments.interpreter import Interpreter
from rbfhil.instruments.lines import Lines, SerialLines
from rbfhil.instruments.readings import Reading, ReadingError

# An instrument ignores a question that it doesn't know, so each such question costs this once.
INQUIRY_SECONDS = 2.0
_LISTEN_SECONDS = 0.1
_LONGEST_ERROR_QUEUE = 32
_FUNCTION_UNITS = {"VOLT": "V", "CURR": "A", "RES": "Ω", "FRES": "Ω", "FREQ": "Hz"}
# Fluke's meters end each command with =>, or with ?> or !> if it failed. Others show > alone.
_PROMPT = re.compile(r"\s*([=?!]>|>(?![-+ ]*[\d.]))\s*")
# Druck repeats the query's header before its answer, as in `:UNIT:PRES BAR`.
_HEADER = re.compile(r"^[:*][A-Z][A-Z\d:]* +")
_CHECK_THE_LINE = "Check --reference-baud and --reference-framing"
_UNIT_QUERIES = {"temperature": "UNIT:TEMP?", "pressure": "UNIT:PRES?"}
_SICS_ERRORS = {
    "ES": "it does not know the command",
    "ET": "the command arrived damaged. Check the baud rate, and the parity in --reference-framing",
    "EL": "it can't carry out the command",
    "S L": "it can't carry out the command",
}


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


class ScpiMeter(ExternalInstrument):
    """Answers a query. One that ignores *IDN? is not SCPI, and is sent nothing but the query."""

    def __init__(self, lines: Lines, query: str, interpreter: Interpreter) -> None:
        super().__init__(f"{query} on {lines.name}", interpreter)
        self._lines = lines
        self._query = query
        self._unit: str | None = None
        self._unknown: set[str] = set()
        self._sent: set[str] = set()
        self._acknowledges = False
        answer = self._ask("*IDN?", INQUIRY_SECONDS) or ""
        # A Fluke 289 starts every answer with a line that is 0, or the digit of an error.
        self._acknowledges = bool(re.fullmatch("[1-9]", answer))
        # IEEE 488.2 has four fields, and the first is the maker.
        if re.match(r"[^,]*[A-Za-z]{2}[^,]*(,[^,]*){3}", answer):
            self.identity = answer
            if lines.serial:
                self._send("SYST:REM")  # Or a 34401A refuses to measure, with error 550.
            self._send("*CLS")
        self._has_error_queue = bool(self.identity) and bool(
            re.match(r"[-+]?\d+(,|$)", self._ask("SYST:ERR?", INQUIRY_SECONDS) or "")
        )

    def prepare(self) -> None:
        self._unit = None  # Someone may have pressed a key since the last point.

    def read(self) -> Reading:
        asked = time.monotonic()
        answer = self._ask(self._query, ANSWER_SECONDS)
        measured = (asked + time.monotonic()) / 2
        if errors := self._errors():
            raise ReadingError(f"the instrument reports {'; '.join(errors)}")
        if answer is None:
            raise ReadingError(
                f"the instrument on {self._lines.name} did not answer {self._query} in "
                f"{ANSWER_SECONDS:g} seconds"
                + ("" if self.identity or not self._lines.serial else f". {_CHECK_THE_LINE}")
            )
        reading = self.interpreter.parse(answer, measured, decimal_comma=not self.identity)
        if reading.units == ("",) and self._has_error_queue:
            if self._unit is None:
                self._unit = self._ask_unit()  # Only now, as MEASure? chooses the function.
            return replace(reading, units=(self._unit,))
        return reading

    def close(self) -> None:
        self.finish_reading()
        if self.identity and self._lines.serial:
            with suppress(ReadingError):
                self._lines.send("SYST:LOC")  # Gives the front panel back.
        self._lines.close()

    def _send(self, command: str) -> None:
        self._sent.add(command)
        self._lines.send(command)

    def _ask(self, query: str, seconds: float) -> str | None:
        self._send(query)
        answers = self._answers(time.monotonic() + seconds)
        answer = next(answers, None)
        if self._acknowledges and answer is not None:
            if answer != "0":
                raise ReadingError(f"the instrument refused {query}: it sent {answer!r}")
            answer = next(answers, None)
        return answer

    def _answers(self, deadline: float) -> Iterator[str]:
        """Passes over prompts and echoes, which may be late ones of an earlier command."""
        while (left := deadline - time.monotonic()) > 0 and (line := self._lines.receive(left)):
            answer = _without_prompt(line).strip()
            if answer and answer not in self._sent:
                yield _HEADER.sub("", answer)

    def _errors(self) -> list[str]:
        errors: list[str] = []
        while self._has_error_queue and len(errors) < _LONGEST_ERROR_QUEUE:
            answer = self._ask("SYST:ERR?", INQUIRY_SECONDS)
            if answer is None:
                raise ReadingError(f"the instrument on {self._lines.name} has stopped answering")
            if re.match(r"[-+]?0+(,|$)", answer):
                break
            errors.append(answer)
        return errors

    def _inquire(self, query: str) -> str:
        """The answer to a query that the instrument need not know, or ""."""
        if query in self._unknown:
            return ""
        answer = self._ask(query, INQUIRY_SECONDS)
        if self._errors() or answer is None:
            self._unknown.add(query)
            return ""
        return answer.strip('"').upper()

    def _ask_unit(self) -> str:
        function, _, coupling = self._inquire("CONF?").partition(" ")[0].partition(":")
        if function in _FUNCTION_UNITS:
            scaled = self._inquire("CALC:SCAL:STAT?") == "1"
            return "" if scaled else units.symbol(_FUNCTION_UNITS[function] + coupling)
        hints = f"{function} {self._query.upper()}"
        expected = map(units.kind, self.interpreter.expected_units or ())
        named = [kind for kind in _UNIT_QUERIES if kind[:4].upper() in hints]
        for kind in (*named, *expected):
            if kind in _UNIT_QUERIES:
                return units.symbol(self._inquire(_UNIT_QUERIES[kind]))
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

    def __init__(self, command: str, interpreter: Interpreter) -> None:
        super().__init__(f"the program {command}", interpreter)
        try:
            words = shlex.split(command, posix=os.name == "posix")
        except ValueError as error:
            raise InputError(f"cannot use the command {command}: {error}") from error
        if shutil.which(command):  # A path with spaces, and no arguments.
            words = [command]
        self._words = words if os.name == "posix" else [word.strip('"') for word in words]
        if not words or not shutil.which(self._words[0]):
            raise InputError(f"cannot run {command!r}: there is no such program")

    def read(self) -> Reading:
        started = time.monotonic()
        try:
            result = subprocess.run(
                self._words,
                stdin=subprocess.DEVNULL,
                capture_output=True,
                timeout=ANSWER_SECONDS,
            )
        except subprocess.TimeoutExpired:
            raise ReadingError(f"{self.where} did not end in {ANSWER_SECONDS:g} seconds") from None
        except OSError as error:
            raise ReadingError(f"cannot run {self.where}: {error.strerror}") from error
        if result.returncode:
            last = _last_line(result.stderr) or _last_line(result.stdout) or b"no message"
            said = last.decode(errors="replace")
            raise ReadingError(f"{self.where} ended with status {result.returncode}: {said}")
        printed = _last_line(result.stdout)
        if (line := framing.decode(printed)) is None:
            raise ReadingError(f"{self.where} printed {printed[:40]!r}, which is not UTF-8 text")
        return self.interpreter.parse(line, (started + time.monotonic()) / 2)

    def close(self) -> None:
        self.finish_reading()


def _last_line(output: bytes) -> bytes:
    return b"".join(output.strip().splitlines()[-1:])


def _without_prompt(line: str) -> str:
    return line[prompt.end() :] if (prompt := _PROMPT.match(line)) else line
