"""The host's side of one connection, with no port and no clock: it is given bytes and the time.

It decides what to send and what to send again, over a line that may lose, damage, repeat or delay
any frame. Each change of its state is one assignment, so Ctrl-C can't leave it half changed.
"""

import math
import secrets
from collections import deque
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from rbfhil.protocol.bootloaders import INERT, LEAVE_BOOTLOADER, is_inert
from rbfhil.protocol.framing import Deframer, Noise, frame
from rbfhil.protocol.messages import (
    REFUSED_KIND,
    REPLY_BIT,
    WINDOW,
    Hello,
    Message,
    Refusal,
    Refused,
    Request,
)
from rbfhil.protocol.pacing import Pacing
from rbfhil.protocol.packets import MalformedPacketError, Packet, pack, unpack
from rbfhil.protocol.probes import plain_probe

_FIRST_SEQUENCE = 0
_TAGS = 256
_HELLO_REPEAT_SECONDS = 0.2
# Shorter would find a line's fault sooner, and more often take noise for one.
_STUCK_SECONDS = 0.7
_STUCK_IN_NOISE_SECONDS = 4.0
# On two wires a repeat waits while bytes come, but not for ever: they may be a log.
_LONGEST_REPLY_SECONDS = 2.0
# Fewer would get past collisions sooner, and leave a noisy line idle more often.
_REPEATS_PER_LONE = 5
_QUOTED_BYTES = 48


class Copy(NamedTuple):
    """One transmission of a request."""

    number: int
    sent_at: float


@dataclass
class Exchange:
    """A request and, once it has come, its reply."""

    sequence: int
    request: Request[Any]
    work_seconds: float
    """How long the slowest device would compute."""
    copies: dict[int, Copy] = field(default_factory=dict)
    """By tag."""
    latest_copy: int = 0
    reply: Message | None = None


class Session:
    """`submit` a request, write what `to_send` gives, and `receive` until it has its reply.

    The first request must be Hello. The device serves each exactly once, in order.
    """

    def __init__(self, pacing: Pacing) -> None:
        self.dropped = False
        """The device has said that it doesn't know this connection."""
        self.echoes = False
        """The last sound frame that came was a request."""
        self.last_heard = b""
        self.last_heard_at = -math.inf
        self._pacing = pacing
        self._connection = int.from_bytes(bytes(secrets.choice(INERT[1:]) for _ in range(4)), "big")
        self._deframer = Deframer()
        self._latest: deque[Exchange] = deque(maxlen=WINDOW)
        self._copies_sent = 0
        self._copies_past = 0
        """A line keeps its order: a copy up to this number that has no answer is lost."""
        self._last_sent_at = 0.0
        self._waiting_since = 0.0
        self._repeating_since = math.inf
        self._repeats = 0
        """Of the oldest unanswered request, since it became that."""
        self._noise_at = -math.inf
        self._knocking = False

    @property
    def unanswered(self) -> list[Exchange]:
        return [exchange for exchange in self._latest if exchange.reply is None]

    def has_room(self, window: int = WINDOW) -> bool:
        """Whether a device that keeps `window` replies could take one more request."""
        window = 1 if self._pacing.half_duplex else window
        return len(self._latest) < window or all(
            exchange.reply is not None
            for exchange in list(self._latest)[: len(self._latest) - window + 1]
        )

    def submit(self, request: Request[Any], work_seconds: float = 0) -> Exchange:
        """Only while it `has_room`."""
        sequence = (self._latest[-1].sequence + 1) & 0xFFFF if self._latest else _FIRST_SEQUENCE
        exchange = Exchange(sequence, request, work_seconds)
        self._latest.append(exchange)
        return exchange

    def start_waiting(self, now: float) -> None:
        """Silence counts from here. While the host is busy elsewhere, no reply is overdue."""
        self._waiting_since = now
        self._repeating_since = math.inf

    def seconds_left(self, now: float, patience: float) -> float:
        """Until the oldest request has waited `patience` seconds more than it can need."""
        work = next((oldest.work_seconds for oldest in self.unanswered), math.inf)
        return self._waiting_since + patience + work + self._pacing.window_seconds - now

    def is_stuck(self, now: float) -> bool:
        """Whether repeats have long brought nothing, though the device has had time to work."""
        if self.seconds_left(now, 0) >= 0:
            return False
        if self._pacing.half_duplex and not self._is_overdue(self.unanswered[0], now):
            return False
        known_noise = self._pacing.is_examined and now - self._noise_at < _STUCK_SECONDS
        return now - self._repeating_since > (
            _STUCK_IN_NOISE_SECONDS if known_noise else _STUCK_SECONDS
        )

    def start_repeating_afresh(self) -> None:
        self._repeating_since = math.inf

    def lose_port(self) -> None:
        """Opening it again may start a bootloader, so only probes go out until one is answered."""
        self._knocking = True
        self._repeating_since = math.inf

    def to_send(self, now: float, waiting: bool = True) -> list[bytes]:
        """The frames of requests that are new or lost, or overdue while the host is `waiting`."""
        unanswered = self.unanswered
        overdue = waiting and bool(unanswered) and self._is_overdue(unanswered[0], now)
        if self._knocking:
            return [self._knock(now)] if overdue else []
        due = [each for each in unanswered if overdue or each.latest_copy <= self._copies_past]
        if due and due[0] is unanswered[0] and due[0].latest_copy:
            self._repeating_since = min(self._repeating_since, now)
            self._repeats += 1
            if overdue and not isinstance(due[0].request, Hello):
                self._pacing.timed_out()
        if self._pacing.half_duplex or self._is_alone:
            due = [each for each in due if each is unanswered[0]]
        return [self._copy(exchange, now) for exchange in due]

    def sent(self, now: float) -> None:
        """Writing took until now, so the wait for a reply starts here."""
        self._last_sent_at = now

    def receive(self, data: bytes, now: float) -> None:
        self.last_heard = (self.last_heard + data)[-_QUOTED_BYTES:]
        self.last_heard_at = now
        for event in self._deframer.feed(data):
            if isinstance(event, Noise):
                self._noise_at = now
            else:
                with suppress(MalformedPacketError):
                    self._accept(unpack(event), now)

    @property
    def _is_alone(self) -> bool:
        """Some repeats of the oldest request go alone, in case the others destroy its reply."""
        return self._repeats > 0 and self._repeats % _REPEATS_PER_LONE == 0

    def _knock(self, now: float) -> bytes:
        self._repeating_since = min(self._repeating_since, now)
        self._last_sent_at = now
        return LEAVE_BOOTLOADER + plain_probe().request

    def _is_overdue(self, oldest: Exchange, now: float) -> bool:
        wait = self._pacing.wait_seconds(oldest.request.kind, oldest.work_seconds)
        if self._knocking or isinstance(oldest.request, Hello):
            wait = _HELLO_REPEAT_SECONDS
        since = max(self._waiting_since, self._last_sent_at)
        # The longer the silence, the less another copy is worth.
        wait = max(wait, (now - self._waiting_since) / 32)
        if self._pacing.half_duplex:
            # Here it may even be the copies that destroy a slow reply.
            wait = max(wait, min((now - self._waiting_since) / 8, self._pacing.slowest_seconds))
            since = max(since, min(self.last_heard_at, since + _LONGEST_REPLY_SECONDS))
        return now - since > wait

    def _copy(self, exchange: Exchange, now: float) -> bytes:
        wake = b""
        number = self._copies_sent + 1
        if isinstance(exchange.request, Hello):
            # A board that is still starting loses hellos, which says nothing about the line.
            wake = LEAVE_BOOTLOADER if exchange.latest_copy else b""
            numbers = range(number, number + _TAGS)
            number = next((n for n in numbers if is_inert(self._frame(exchange, n))), number)
        elif exchange.latest_copy:
            self._pacing.lost()
        self._copies_sent = number
        self._last_sent_at = now
        exchange.copies[number % _TAGS] = Copy(number, now)
        exchange.latest_copy = number
        return wake + self._frame(exchange, number)

    def _frame(self, exchange: Exchange, number: int) -> bytes:
        request, tag = exchange.request, number % _TAGS
        return frame(pack(Packet(self._connection, request.kind, tag, exchange.sequence, request)))

    def _accept(self, packet: Packet, now: float) -> None:
        self.echoes = isinstance(packet.body, Request)
        exchange = self._waiting_for(packet)
        if self._knocking and (exchange or packet.kind == REFUSED_KIND):
            self._copies_past = self._copies_sent
            self._knocking = False
        if exchange is None:
            return
        if packet.body == Refused(Refusal.NOT_CONNECTED):
            self.dropped = True
            return
        copy = exchange.copies[packet.tag]
        self._copies_past = max(self._copies_past, copy.number)
        if packet.body != Refused(Refusal.OUT_OF_ORDER):
            if exchange is self.unanswered[0]:
                if self._repeats and len(self.unanswered) > 1:
                    self._pacing.mended(alone=self._is_alone)
                self._repeats = 0
                self.start_waiting(now)
            exchange.reply = packet.body
            self._pacing.answered(exchange.request.kind, now - copy.sent_at)

    def _waiting_for(self, reply: Packet) -> Exchange | None:
        """An echo, a repeat or a leftover of another connection is awaited by none."""
        matches = (
            exchange
            for exchange in self.unanswered
            if (reply.connection, reply.sequence) == (self._connection, exchange.sequence)
            and reply.kind in (exchange.request.kind | REPLY_BIT, REFUSED_KIND)
            and reply.tag in exchange.copies
        )
        return next(matches, None)
