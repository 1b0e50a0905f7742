"""The line to a source: every text is confirmed, and whoever shares the line takes turns."""

import re
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress
from typing import TypeVar

from rbfhil.errors import DeviceError
from rbfhil.instruments import status, units
from rbfhil.instruments.drivers import (
    ERROR_QUERY,
    INQUIRY_SECONDS,
    LONGEST_ERROR_QUEUE,
    NO_ERROR,
    UNIT_QUERIES,
    ScpiLine,
)
from rbfhil.instruments.instrument import ANSWER_SECONDS
from rbfhil.instruments.lines import Lines
from rbfhil.instruments.readings import ReadingError
from rbfhil.instruments.reference import open_lines
from rbfhil.instruments.sources import Source
from rbfhil.interrupts import uninterrupted

PAUSE_SECONDS = 0.5
"""After a text, where no error query shows that the instrument is ready for the next."""
REOPEN_SECONDS = 5.0
"""Long enough for a USB adapter to come back, and short enough for the next source to wait."""
_RETRY_SECONDS = 0.1
_ERROR_ENTRY = re.compile(r"[-+]?\d+ *(,|$)")

_Result = TypeVar("_Result")


class RefusalError(ReadingError):
    """The instrument itself reports an error, so the line is sound."""


class SourceLine(ScpiLine):
    """It asks nothing while an answer is owed, so a late one is never taken for another's.

    One thread does all the talking. So turns are taken in order, and Ctrl-C cuts no text short.
    """

    def __init__(self, source: Source) -> None:
        self.source = source
        super().__init__(self._open())
        self.error_query = source.error_query
        self._owed = 0
        self._greeted = False
        self._talker = ThreadPoolExecutor(max_workers=1)
        if source.set:
            self.unknown.add("CONF?")  # A meter's question.

    @property
    def tells_units(self) -> bool:
        return bool(self.identity)

    def in_turn(self, exchange: Callable[[], _Result]) -> _Result:
        with uninterrupted():  # Ctrl-C could leave a lock held that the safe texts then wait for.
            try:
                turn = self._talker.submit(exchange)
            except RuntimeError:
                raise ReadingError(f"{self.lines.name} has been closed") from None
            wait([turn])
        return turn.result()

    def greet(self) -> None:
        """Learn what it is, and empty its error queue."""
        if self._greeted:
            return
        self._greeted = True
        self.identify()
        self._owed = 0  # It need not know *IDN?, whose answer could pass for no other.
        if not self.error_query:
            return
        self.take_control()
        for _ in range(LONGEST_ERROR_QUEUE):
            answer = self.ask(self.error_query, INQUIRY_SECONDS)
            if answer is None:
                break
            if NO_ERROR.match(answer):
                return
        said = "nothing" if answer is None else repr(answer)
        raise ReadingError(
            f"{self.lines.name} answers {self.error_query} with {said}. Check baud, framing and "
            'line_end. If it has no such query, give errors = "", or ok if it answers every text'
        )

    def command(self, text: str) -> None:
        """The text goes out even while an answer is owed, as it may be what makes a source safe."""
        ok, answer = self.source.ok, None
        if not ok and "?" not in text:
            self.send(text)
        else:
            try:
                self._catch_up()
            except ReadingError:
                self.send(text)
                self._owed += 1
                raise
            if (answer := self.ask(text, ANSWER_SECONDS)) is None:
                self._check_errors()
                raise ReadingError(f"no answer in {ANSWER_SECONDS:g} seconds")
        if answer and ok and not answer.startswith(ok) and "?" not in text:
            raise RefusalError(f"it answered {answer!r}")
        self._check_errors()

    def expect_answer(self, query: str) -> None:
        if self.ask(query, ANSWER_SECONDS) is None:
            raise self._silent()

    def send(self, command: str) -> None:
        super().send(command)
        if self.lines.trouble:
            raise ReadingError(f"{self.lines.name}: {self.lines.trouble}")

    def ask(self, query: str, seconds: float) -> str | None:
        self._catch_up()
        self.send(query)
        self._owed = 1
        answers = self.answers(time.monotonic() + seconds)
        answer = next((each for each in answers if each != self.identity or "*IDN" in query), None)
        self._owed = int(answer is None)
        return answer

    def errors(self) -> list[str]:
        errors: list[str] = []
        while self.error_query and len(errors) < LONGEST_ERROR_QUEUE:
            # It answers only once it has carried out the text before.
            if (answer := self.ask(self.error_query, ANSWER_SECONDS)) is None:
                raise self._silent()
            if NO_ERROR.match(answer):
                break
            errors.append(answer)
            if self.error_query == ERROR_QUERY and not _ERROR_ENTRY.match(answer):
                self._owed = 1  # That was something else, and the answer is still to come.
                break
        return list(dict.fromkeys(errors))

    def inquire(self, query: str) -> str:
        """An error that comes with an answer is about something else, and must not be lost."""
        if query in self.unknown:
            return ""
        answer = self.ask(query, INQUIRY_SECONDS)
        errors = self.errors()
        if answer is not None and not status.ERROR.search(answer):
            _refuse(errors)
            return answer.strip('"').upper()
        if answer is None and self.error_query and not errors:
            raise ReadingError(f"it did not answer {query} in {INQUIRY_SECONDS:g} seconds")
        self.unknown.add(query)
        return ""

    def unit(self, kind: str, vouched_for: Sequence[str]) -> str:
        """A value that is sent in an unknown unit could be any pressure."""
        answer = self.inquire(UNIT_QUERIES[kind])
        is_known = units.symbol(answer) or answer in map(str.upper, vouched_for)
        if answer and not is_known:
            raise ReadingError(
                f"its unit is {answer}, which is not known. Set another, or if it is the right "
                "one, give it as --reference-unit"
            )
        return units.symbol(answer)

    def reopen(self) -> None:
        """A connection can be dead without showing it, so this starts anew in any case."""
        if self.lines.trouble and not self.identity:
            self._owed = 0
        self.lines.close()
        deadline = time.monotonic() + REOPEN_SECONDS
        while True:
            try:
                self.lines = self._open()
                return
            except DeviceError as error:
                if time.monotonic() > deadline:
                    raise ReadingError(str(error)) from error
                time.sleep(_RETRY_SECONDS)

    def close(self) -> None:
        with suppress(ReadingError):  # Another source on the line has closed it.
            self.in_turn(super().close)
        self._talker.shutdown()

    def _open(self) -> Lines:
        return open_lines(self.source.reference, self.source.line_end)

    def _check_errors(self) -> None:
        if self.error_query:
            errors = self.errors()
        else:
            heard = self.answers(time.monotonic() + PAUSE_SECONDS)
            errors = [each for each in heard if status.ERROR.search(each) or each[:3] == "NA:"]
        _refuse(errors)

    def _catch_up(self) -> None:
        """Answers come in order, so all that is owed comes before the answer to *IDN?, or never."""
        if not self._owed:
            return
        if self.identity:
            self.send("*IDN?")
        for answer in self.answers(time.monotonic() + INQUIRY_SECONDS):
            self._owed = int(answer != self.identity) if self.identity else self._owed - 1
            if not self._owed:
                return
        raise self._silent()

    def _silent(self) -> ReadingError:
        return ReadingError(f"{self.lines.name}: {self.lines.trouble or 'it does not answer'}")


def _refuse(errors: list[str]) -> None:
    if errors:
        raise RefusalError(f"it reports {'; '.join(errors)}")
