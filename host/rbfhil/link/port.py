"""A serial port or pyserial URL whose every wait is bounded, and which reopens when it is lost."""

import errno
import os
import re
import socket
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any, NamedTuple

import serial
from serial import rfc2217
from serial.urlhandler import protocol_socket

from rbfhil.errors import DeviceError, InputError

if sys.platform == "win32":
    _PORT_ERRORS = (OSError,)
else:
    import termios

    _PORT_ERRORS = (OSError, termios.error)  # pyserial lets the second through as it is

BAUD = 115_200
_READ_SECONDS = 0.001
_WRITE_SECONDS = 2.0
_REOPEN_SECONDS = 0.1
_PURGE_SECONDS = 0.5


class Character(NamedTuple):
    """How a serial line frames each character."""

    data_bits: int = 8
    parity: str = "N"
    stop_bits: int = 1


class _PromptSocket(protocol_socket.Serial):
    """pyserial's socket://, without its delay of small writes and its sleep on closing."""

    _socket: socket.socket

    def open(self) -> None:
        super().open()
        self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)

    @property
    def in_waiting(self) -> int:
        """pyserial's own is never more than 1."""
        try:
            return len(self._socket.recv(4096, socket.MSG_PEEK))
        except BlockingIOError:
            return 0

    def reset_input_buffer(self) -> None:
        """pyserial's own, which `open` calls, reads for as long as the far end keeps sending."""

    def close(self) -> None:
        if self.is_open:
            self.is_open = False
            self._socket.close()


class _LenientRfc2217(rfc2217.Serial):
    """pyserial's rfc2217://, which also opens if the server never confirms a purge."""

    _rfc2217_options: dict[str, rfc2217.TelnetSubnegotiation]

    def rfc2217_send_purge(self, value: bytes) -> None:
        purge = self._rfc2217_options["purge"]
        purge.set(value)
        with suppress(serial.SerialException, ValueError):
            purge.wait(_PURGE_SECONDS)


_AnySerial = serial.Serial | _PromptSocket | _LenientRfc2217


class Port:
    """While the port is lost it acts as a line that drops everything, and `trouble` says why."""

    def __init__(
        self, locate: Callable[[], str], baud: int = BAUD, framing: Character | None = None
    ) -> None:
        """`locate` gives the port's name, which may change when a board is plugged in again."""
        self.name = locate()
        self.baud = baud
        self.trouble: str | None = None
        self._locate = locate
        self._framing = framing
        self._serial: _AnySerial | None = self._open_framed(self.name)
        self._reopen_at = 0.0

    def read(self) -> bytes:
        """The bytes that have arrived, after a moment's wait if there are none."""
        if self._serial is None:
            time.sleep(_READ_SECONDS)
            self._reopen()
            return b""
        try:
            first = self._serial.read(1)
            return first and first + self._serial.read(self._serial.in_waiting)
        except OSError as error:
            self._lose(error)
            return b""

    def write(self, data: bytes) -> None:
        if self._serial is None:
            return
        try:
            self._serial.write(data)
            self.trouble = None
        except serial.SerialTimeoutException:
            self.trouble = "the port takes no more bytes"
        except OSError as error:
            self._lose(error)

    def close(self) -> None:
        if isinstance(self._serial, serial.Serial):
            # Linux would hold the close for 30 seconds while unsent bytes remain.
            with suppress(*_PORT_ERRORS):
                self._serial.reset_output_buffer()
        if self._serial is not None:
            with suppress(OSError):
                self._serial.close()
        self._serial = None

    def _open_framed(self, name: str) -> _AnySerial:
        """The framing is set apart, to tell a port that lacks it from one that is absent."""
        port = _open(name, self.baud)
        if self._framing:
            bits, parity, stops = self._framing
            try:
                port.apply_settings({"bytesize": bits, "parity": parity, "stopbits": stops})
            except (ValueError, *_PORT_ERRORS) as error:
                with suppress(OSError):
                    port.close()
                raise DeviceError(
                    f"{name} can't be set to {bits}{parity}{stops}: {error}"
                ) from error
        return port

    def _lose(self, error: OSError) -> None:
        self.trouble = f"the port was lost ({error})"
        self.close()

    def _reopen(self) -> None:
        if time.monotonic() < self._reopen_at:
            return
        self._reopen_at = time.monotonic() + _REOPEN_SECONDS
        with suppress(DeviceError, InputError):
            name = self._locate()
            self._serial = self._open_framed(name)
            self.name, self.trouble = name, None


def canonical_name(port: str) -> str:
    """The same for two names of one port."""
    return os.path.realpath(port) if os.name == "posix" and "://" not in port else port.casefold()


def _open(name: str, baud: int) -> _AnySerial:
    settings: dict[str, Any] = {"baudrate": baud, "timeout": _READ_SECONDS, "exclusive": True}
    scheme = name.lower().partition("://")[0]
    if scheme in ("socket", "rfc2217") and not re.match(r"\w+://[^/?]+:\d+([/?]|$)", name):
        raise InputError(f"cannot use the port {name}: write it as {scheme}://HOST:NUMBER")
    try:
        if scheme == "socket":
            return _PromptSocket(name, write_timeout=_WRITE_SECONDS, **settings)
        if scheme == "rfc2217":
            # The link needs no DTR or RTS, and ser2net never confirms those that its port lacks.
            # pyserial takes no write timeout here: its socket's own limit bounds a write.
            url = name + ("&" if "?" in name else "?") + "ign_set_control"
            return _LenientRfc2217(url, **settings)
        return serial.serial_for_url(name, write_timeout=_WRITE_SECONDS, **settings)
    except (ValueError, OverflowError) as error:
        raise InputError(f"cannot use the port {name}: {error}") from error
    except _PORT_ERRORS as error:
        raise DeviceError(f"cannot open {name}: {_explain(error)}") from error


def _explain(error: Exception) -> str:
    code = getattr(error, "errno", None)
    if code in (errno.EBUSY, errno.EAGAIN) or "PermissionError" in str(error):
        # Windows refuses a second opener with a PermissionError, which pyserial only quotes.
        return "another program has it open. Close any serial monitor, and try again"
    if code == errno.EACCES:
        return (
            "permission denied. Join the group that owns it (on Debian and Ubuntu: "
            "sudo usermod -aG dialout $USER), then log in again"
        )
    if code == errno.ENOENT or "FileNotFoundError" in str(error):
        return "there is no such port. `rbfhil boards` lists what is connected"
    if "Could not configure port" in str(error):
        return "it is not a serial port"
    if "RFC2217" in str(error):
        return (
            "the server does not confirm RFC 2217's settings. Turn that protocol on there, or "
            "have it serve raw TCP at the right baud rate and use socket://"
        )
    return str(error.__context__ or error)
