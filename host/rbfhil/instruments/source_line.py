"""The line to a source: every text is confirmed, and whoever shares the line takes turns."""

import re
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import TypeVar

from rbfhil.errors import DeviceError
from rbfhil.instruments import drivers, status, units
from rbfhil.instruments.drivers import Conversation
from rbfhil.instruments.lines import Lines
from rbfhil.instruments.readings import ReadingError
from rbfhil.instruments.reference import open_lines
from rbfhil.instruments.sources import Source

PAUSE_SECONDS = 0.5
"""After a text, where no error query shows that the instrument is ready for the next."""
REOPEN_SECONDS = 5.0
"""Long enough for a USB adapter to come back, and short enough for the next source to wait."""
_RETRY_SECONDS = 0.1
# SCPI's has a number. Mensor's own command set has words alone.
_ERROR_ENTRY = re.compile(r"[-+]?\d+ *(,|$)|no errors?\b", re.IGNORECASE)

_Result = TypeVar("_Result")


class SilenceError(ReadingError):
    """The line is lost or the instrument is silent, so a text may not have reached it."""


class SourceLine(Conversation):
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
        try:
            turn = self._talker.submit(exchange)
        except RuntimeError:
            raise ReadingError(f"{self.lines.name} has been closed") from None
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
        for _ in range(drivers.LONGEST_ERROR_QUEUE):
            answer = self.ask(self.error_query, drivers.INQUIRY_SECONDS)
            if answer is None:
                break
            if drivers.NO_ERROR.match(answer):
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
            except SilenceError:
                self.send(text)
                self._owed += 1
                raise
            if (answer := self.ask(text, drivers.ANSWER_SECONDS)) is None:
                self._check_errors()
                raise SilenceError(f"no answer in {drivers.ANSWER_SECONDS:g} seconds")
        if answer and ok and not answer.startswith(ok) and "?" not in text:
            raise ReadingError(f"it answered {answer!r}")
        self._check_errors()

    def send(self, command: str) -> None:
        try:
            super().send(command)
        except ReadingError as error:
            raise SilenceError(str(error)) from error
        if self.lines.trouble:
            raise SilenceError(f"{self.lines.name}: {self.lines.trouble}")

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
        while self.error_query and len(errors) < drivers.LONGEST_ERROR_QUEUE:
            # It answers only once it has carried out the text before.
            if (answer := self.ask(self.error_query, drivers.ANSWER_SECONDS)) is None:
                raise self._silent()
            if drivers.NO_ERROR.match(answer):
                break
            errors.append(answer)
            if self.error_query == drivers.ERROR_QUERY and not _ERROR_ENTRY.match(answer):
                self._owed = 1  # That was something else, and the answer is still to come.
                break
        return list(dict.fromkeys(errors))

    def unit_named(self, answer: str, vouched_for: tuple[str, ...]) -> str:
        """A value that is sent in an unknown unit could be any pressure."""
        is_known = units.symbol(answer) or answer in map(str.upper, vouched_for)
        if answer and not is_known and not status.ERROR.search(answer):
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
                    raise SilenceError(str(error)) from error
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
        if errors:
            raise ReadingError(f"it reports {'; '.join(errors)}")

    def _catch_up(self) -> None:
        """Answers come in order, so all that is owed comes before the answer to *IDN?, or never."""
        if not self._owed:
            return
        if self.identity:
            self.send("*IDN?")
        for answer in self.answers(time.monotonic() + drivers.INQUIRY_SECONDS):
            self._owed = int(answer != self.identity) if self.identity else self._owed - 1
            if not self._owed:
                return
        raise self._silent()

    def _silent(self) -> SilenceError:
        return SilenceError(f"{self.lines.name}: {self.lines.trouble or 'it does not answer'}")
