"""A log of every byte on the line, and its decoding.

Each line of a log holds the seconds since the start, `>` (to the device) or `<`, and hex bytes.
"""

import logging
import time
from collections import deque
from collections.abc import Iterable, Iterator
from typing import Literal

from rbfhil.errors import InputError
from rbfhil.files import TRAFFIC, GrowingFile, PathLike
from rbfhil.protocol.framing import Deframer, Noise
from rbfhil.protocol.messages import Message, Refusal, Refused, protocol_name
from rbfhil.protocol.packets import MalformedPacketError, unpack, word_fields

_KEPT_LINES = 200
_SHOWN_BYTES = 16
_REASONS = {int(reason): reason.name for reason in Refusal}


class Traffic:
    """Keeps the latest lines, and appends all of them to the log at `path`."""

    def __init__(self, path: PathLike | None = None) -> None:
        self.recent: deque[str] = deque(maxlen=_KEPT_LINES)
        self._start = time.monotonic()
        self._log = None if path is None else GrowingFile(path, TRAFFIC)

    def record(self, direction: Literal[">", "<"], data: bytes) -> None:
        line = f"{time.monotonic() - self._start:.4f} {direction} {data.hex()}"
        self.recent.append(line)
        if self._log is not None:
            try:
                self._log.append(f"{line}\n")
            except InputError as error:
                # Stopping here could leave the unit in the middle of a change.
                logging.getLogger(__name__).warning(
                    "Warning: %s. The run goes on without it.", error
                )
                self.close()

    def close(self) -> None:
        if self._log is not None:
            self._log.close()
        self._log = None


def decode(lines: Iterable[str]) -> Iterator[str]:
    """One line for each message in a log, and for the noise between them."""
    deframers = {">": Deframer(), "<": Deframer()}
    for number, line in enumerate(lines, start=1):
        if not line.strip():
            continue
        try:
            seconds, direction, digits = line.split()
            events = deframers[direction].feed(bytes.fromhex(digits))
        except (ValueError, KeyError) as error:
            raise InputError(f"line {number} is not a line of a traffic log") from error
        for event in events:
            yield f"{seconds:>9} {direction} {_describe(event)}"
    for direction, deframer in deframers.items():
        if deframer.unfinished:
            yield f"{'end':>9} {direction} {_describe(Noise(deframer.unfinished))}"


def _describe(event: bytes | Noise) -> str:
    if isinstance(event, Noise):
        return f"noise, {len(event.raw)} bytes: {event.raw[:60]!r}"
    try:
        packet = unpack(event)
    except MalformedPacketError:
        return f"unknown packet {event.hex()}"
    body = packet.body
    name = "Done" if type(body) is Message else protocol_name(type(body))
    details = [f"{field}={getattr(body, field)}" for field in word_fields(type(body))]
    if isinstance(body, Refused):
        details = [_REASONS.get(body.reason, str(body.reason))]
    if data := getattr(body, "data", b""):
        more = "..." if len(data) > _SHOWN_BYTES else ""
        details.append(f"data[{len(data) // 4}]={data[:_SHOWN_BYTES].hex()}{more}")
    return " ".join([f"{packet.connection:08x} #{packet.sequence}", name, *details])
