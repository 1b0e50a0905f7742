"""Lines of text to and from an instrument, over a serial port or through VISA."""

import re
import threading
import time
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any, Protocol

from rbfhil.errors import DeviceError, InputError
from rbfhil.instruments.framing import Framing, seven_bits
from rbfhil.instruments.readings import ReadingError
from rbfhil.link.port import Character, Port

_LONGEST_LINE = 1024
_DRAIN_SECONDS = 0.5
_ADAPTER_SECONDS = 0.1  # Ample for a USB adapter to pass a line on.
_PART_OF_A_NUMBER = re.compile(r"[-+.\d][^>]*$")
_VISA_PARITIES = {"N": "none", "E": "even", "O": "odd", "M": "mark", "S": "space"}


class Lines(Protocol):
    name: str
    """For messages: the port, with its speed if it has one."""
    serial: bool

    @property
    def trouble(self) -> str | None:
        """Why what is sent goes nowhere, if `send` can't raise that."""

    def send(self, line: str) -> None:
        """Drop whatever has come so far, which can't be the answer, and send `line`."""

    def receive(self, seconds: float) -> str | None:
        """The next line that is not blank, or None if none comes in time.

        Raises ReadingError for one that is not text.
        """

    def close(self) -> None: ...


class SerialLines:
    """A port that was lost is opened again when it comes back."""

    serial = True

    def __init__(self, port: str, baud: int, framing: Framing, end: str | None = None) -> None:
        self.name = f"{port} at {baud} baud"
        self._port = Port(lambda: port, baud, Character(*framing.of_port))
        self._framing = framing
        # MT-SICS needs both, and SCPI takes the carriage return for a space.
        self._end = end or "\r\n"
        # With its parity bit, a line's end is another byte.
        self._line_end = re.compile(b"[\r\n%b]" % framing.encode("\r\n"))
        self._lines: deque[bytes] = deque()
        self._unfinished = b""
        self._in_mid_line = False
        self._closed = False
        self._sent_by = 0.0
        self._reading = threading.Lock()

    @property
    def trouble(self) -> str | None:
        return "it is closed" if self._closed else self._port.trouble

    def forget(self, mid_line: bool = False) -> None:
        """Drop what has come, and the rest of a line that has begun or, with `mid_line`, may have.

        The end of a number would pass for a number.
        """
        deadline, begun = time.monotonic() + _DRAIN_SECONDS, self._unfinished
        while (more := self._read()) and time.monotonic() < deadline:
            begun = self._line_end.split(begun + more)[-1]
        # A prompt has no line's end either.
        has_begun = _PART_OF_A_NUMBER.search(seven_bits(begun))
        self._lines.clear()
        self._unfinished, self._in_mid_line = b"", mid_line or bool(has_begun)

    def send(self, line: str) -> None:
        self.forget()
        self._port.write(self._framing.encode(line + self._end))
        self._sent_by = time.monotonic() + self.seconds_to_send(line) + _ADAPTER_SECONDS

    def receive(self, seconds: float) -> str | None:
        deadline = time.monotonic() + seconds
        while not self._lines:
            if self._closed or time.monotonic() > deadline:
                return None
            *lines, rest = self._line_end.split(self._unfinished + self._read())
            if lines and self._in_mid_line:
                lines, self._in_mid_line = lines[1:], False
            self._lines.extend(line for line in lines if seven_bits(line).strip())
            self._unfinished = rest[-_LONGEST_LINE:]
            if self._port.trouble:
                self._unfinished, self._in_mid_line = b"", True
        return self._framing.decode(self._lines.popleft())

    def seconds_to_send(self, line: str) -> float:
        return (len(line) + 1) * self._framing.bits / self._port.baud

    def close(self) -> None:
        time.sleep(max(self._sent_by - time.monotonic(), 0))  # Closing drops what is unsent.
        with self._reading:
            self._closed = True
            self._port.close()

    def _read(self) -> bytes:
        with self._reading:
            return b"" if self._closed else self._port.read()


class VisaLines:
    """Opens the one resource. Listing resources would broadcast on the network."""

    trouble = None

    def __init__(self, resource: str, baud: int, framing: Framing, end: str | None = None) -> None:
        try:
            import pyvisa
        except ImportError:
            raise InputError("--reference-visa needs PyVISA: pip install 'rbfhil[visa]'") from None
        self.name = resource
        self._framing = framing
        self._resource: Any = None
        self._answer_is_late = False
        try:
            self._resource = pyvisa.ResourceManager().open_resource(resource)
            self.serial = isinstance(self._resource, pyvisa.resources.SerialInstrument)
            if self.serial:
                self._resource.baud_rate = baud
                self._set_framing()
            self._end = end or "\r" * self.serial + "\n"
            last = framing.encode(self._end) if self.serial else self._end.encode()
            self._resource.read_termination = chr(last[-1])
        except Exception as error:  # Its back ends raise all kinds, and some a bare Exception.
            self.close()
            raise DeviceError(f"cannot open {resource}: {error}") from error

    def send(self, line: str) -> None:
        if self._answer_is_late:
            self._answer_is_late = False
            with suppress(Exception):  # Not every back end can.
                self._resource.clear()
        with self._explained():
            self._resource.write_raw(self._framing.encode(line + self._end))

    def receive(self, seconds: float) -> str | None:
        from pyvisa import VisaIOError, constants

        with self._explained():
            self._resource.timeout = 1000 * seconds
            try:
                line = self._resource.read_raw()
            except VisaIOError as error:
                if error.error_code != constants.StatusCode.error_timeout:
                    raise
                self._answer_is_late = True
                return None
        return self._framing.decode(line).strip() or None

    def close(self) -> None:
        if self._resource is not None:
            with suppress(Exception):
                self._resource.close()

    def _set_framing(self) -> None:
        from pyvisa.constants import Parity, StopBits

        data_bits, parity, stop_bits = self._framing.of_port
        self._resource.data_bits = data_bits
        self._resource.parity = Parity[_VISA_PARITIES[parity]]
        self._resource.stop_bits = StopBits.two if stop_bits == 2 else StopBits.one

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            raise ReadingError(f"cannot reach {self.name}: {error}") from error
