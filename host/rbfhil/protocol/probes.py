"""Finds out what a line does to frames, from probes whose answers are known to the byte.

A probe is a request on a connection that nobody has. Any firmware refuses it, locked or not,
repeats its header and changes nothing. A fault is believed only if its probe never gets through
while a plain one, sent in between, keeps doing so. Noise would strike both alike.
"""

import statistics
from collections.abc import Callable
from functools import cache
from itertools import product
from typing import NamedTuple

from rbfhil.protocol.bootloaders import INERT, LEAVE_BOOTLOADER, is_inert
from rbfhil.protocol.framing import frame, without_added_returns
from rbfhil.protocol.messages import REFUSED_KIND, CheckRequest, Refusal, Refused
from rbfhil.protocol.pacing import Pacing
from rbfhil.protocol.packets import Packet, pack

# More rounds take longer. Noise alone survives each with a chance of at most one in three.
_ROUNDS_TO_BLAME = 14
_ROUNDS_TO_ADAPT = 7
_MOST_ROUNDS = 50
# Longer waits suit a slower link, and hold up the repeats to a board that is only starting.
_FIRST_WAIT_SECONDS = 0.1
_SILENT_SECONDS = 0.6
_JITTER_SECONDS = 0.01
_TURNAROUNDS = (0.002, 0.004, 0.008, 0.016, 0.032, 0.064)
_FULL_FRAME_BYTES = 420

_SEVEN_BITS = "the line carries only seven bits of each byte. Set all of it to 8N1"
_CLIPPED = (
    "the start of each reply is lost, as when an RS-485 adapter is slow to release the line. "
    "Use a quicker adapter, or make the firmware wait before it replies"
)
_CHANGED_BYTES = {
    b"\n\r\n": (
        "the line changes line endings, as a console does that turns CR into LF. Give the link "
        "the raw UART, or in ESP-IDF set the console's line endings to LF"
    ),
    # XON comes last, so that a line which obeys them is left running.
    b"\x13\x11": (
        "the line swallows XON and XOFF. Turn off software flow control in every adapter, "
        "bridge and driver on it"
    ),
    b"\x80\x81": _SEVEN_BITS,
}


class UnfitLineError(Exception):
    """The line does something that the host can't work around. The message has the remedy."""


class _InconclusiveError(Exception):
    """Plain probes are answered too seldom for anything to be learned."""


class LineProbe(NamedTuple):
    request: bytes
    answer: bytes
    """Without the zero at either end."""


@cache
def probe(mark: bytes) -> LineProbe:
    """Up to three bytes of `mark` go there and back. All others sent are inert, of seven bits."""
    # The last byte is zero, as it never is in a session's connection.
    connection = int.from_bytes(mark, "little")
    plain = [byte for byte in INERT if byte < 0x80]
    refusal = Refused(Refusal.NOT_CONNECTED)
    for high, low, tag in product(plain, repeat=3):
        sequence = high << 8 | low
        request = frame(pack(Packet(connection, CheckRequest.kind, tag, sequence, CheckRequest())))
        rest = request.replace(mark, b"", 1)
        if rest.isascii() and is_inert(rest):
            answer = frame(pack(Packet(connection, REFUSED_KIND, tag, sequence, refusal)))
            if is_inert(answer.replace(mark, b"", 1)):
                return LineProbe(request, answer.strip(b"\0"))
    raise ValueError(f"no probe can carry {mark!r}")


def plain_probe() -> LineProbe:
    return probe(b"0")


Ask = Callable[[bytes, float, Callable[[bytes], bool]], tuple[bytes, float]]
"""Writes bytes, then listens for up to some seconds, or until what has come is enough.

It gives what came, and the seconds for which it listened.
"""


class Examination:
    """One round of probes, which leaves in `pacing` what the line needs."""

    def __init__(self, ask: Ask, pacing: Pacing) -> None:
        self._ask = ask
        self._pacing = pacing
        self._heard = b""
        self._round_trips: list[float] = []

    def run(self) -> bool:
        """Whether a unit answered at all. Raises `UnfitLineError`."""
        try:
            self._await_plain_answer()
            self._find_turnaround()
            self._find_changed_bytes()
            self._find_collisions()
            self._find_short_buffer()
        except _InconclusiveError:
            self._pacing.examined(wholly=False)
        else:
            self._pacing.examined(wholly=True)
        return bool(self._round_trips)

    @property
    def _round_trip(self) -> float:
        """The first answer may have waited behind other frames."""
        return statistics.median(self._round_trips[1:] or self._round_trips)

    def _find_turnaround(self) -> None:
        """A unit on two wires is deaf until it has released them. Later probes rely on this."""
        longer = [seconds for seconds in _TURNAROUNDS if seconds > self._pacing.turnaround_seconds]
        rounds = 2 * _ROUNDS_TO_ADAPT
        while self._never_passes(probe(b"1"), rounds, tries=1, least_wait=_TURNAROUNDS[-1]):
            if not longer:
                raise _InconclusiveError
            self._pacing.half_duplex, self._pacing.turnaround_seconds = True, longer.pop(0)
            rounds = 2

    def _find_changed_bytes(self) -> None:
        if not self._pacing.is_examined:
            for mark, cause in _CHANGED_BYTES.items():
                if self._never_passes(probe(mark), _ROUNDS_TO_BLAME):
                    raise UnfitLineError(cause)

    def _find_collisions(self) -> None:
        """The host keeps talking, in zeros, for as long as a full frame takes."""
        if not self._pacing.half_duplex:
            request, answer = probe(b"2")
            padding = bytes(_FULL_FRAME_BYTES)
            if self._never_passes(LineProbe(request + padding, answer), _ROUNDS_TO_ADAPT):
                self._pacing.half_duplex = True

    def _find_short_buffer(self) -> None:
        """A probe at the end of a long write is the first thing that a full buffer loses."""
        if not (self._pacing.in_pieces or self._pacing.is_examined):
            request, answer = probe(b"3")
            last = LineProbe(bytes(_FULL_FRAME_BYTES) + request, answer)
            if self._never_passes(last, _ROUNDS_TO_ADAPT):
                self._pacing.in_pieces = True

    def _never_passes(
        self, suspect: LineProbe, rounds: int, tries: int = 2, least_wait: float = 0
    ) -> bool:
        """The first try follows an answer at once, and the second follows a silence.

        A round counts only if the plain probe that ends it passes at its first try.
        """
        sending = len(suspect.request) * self._pacing.byte_seconds
        # Behind a bridge, the line may be slower than its baud rate.
        slowest = min(self._round_trips) * len(suspect.request) / len(b"".join(plain_probe()))
        if self._pacing.half_duplex:
            sending = max(sending, min(slowest, _SILENT_SECONDS))
        for _ in range(_MOST_ROUNDS):
            for _ in range(tries):
                wait = sending + 2 * self._round_trip + _JITTER_SECONDS
                self._send(suspect, max(wait, least_wait))
                if is_answered(self._heard, suspect):
                    return False
            rounds -= self._await_plain_answer(backlog_seconds=tries * slowest)
            if not rounds:
                return not is_answered(self._heard, suspect)
        raise _InconclusiveError

    def _await_plain_answer(self, backlog_seconds: float = 0) -> bool:
        """Whether it came at the first try."""
        plain = plain_probe()
        first = not self._round_trips
        wait = _FIRST_WAIT_SECONDS if first else 2 * self._round_trip + _JITTER_SECONDS
        wait += backlog_seconds
        limit, waited = max(_SILENT_SECONDS, 6 * wait), 0.0
        signs: list[str | None] = []
        while waited < limit:
            wake = LEAVE_BOOTLOADER if first and waited else b""
            heard, seconds = self._send(LineProbe(wake + plain.request, plain.answer), wait)
            if is_answered(heard, plain):
                self._round_trips.append(seconds)
                self._pacing.probe_seconds = self._round_trip
                return not waited
            sign = _deformity(heard, plain.answer) if first else None
            if sign and signs[-_ROUNDS_TO_BLAME:] == [sign] * _ROUNDS_TO_BLAME:
                raise UnfitLineError(sign)
            if not sign or signs[-1:] != [sign]:
                waited += wait
            if not sign:
                wait *= 2
            signs.append(sign)
        raise _InconclusiveError

    def _send(self, sent: LineProbe, wait: float) -> tuple[bytes, float]:
        heard, seconds = self._ask(sent.request, wait, lambda heard: is_answered(heard, sent))
        self._heard += heard
        return heard, seconds


def is_answered(heard: bytes, sent: LineProbe) -> bool:
    whole = sent.answer + b"\0"
    return whole in heard or whole in without_added_returns(heard)


def _deformity(heard: bytes, answer: bytes) -> str | None:
    """What a plain probe's answer points to, if it can be recognized but is not whole."""
    if _low_bits(answer) in _low_bits(heard):
        return _SEVEN_BITS
    return _CLIPPED if answer[-4:] in heard and answer[:7] not in heard else None


def _low_bits(data: bytes) -> bytes:
    return bytes(byte & 0x7F for byte in data)
