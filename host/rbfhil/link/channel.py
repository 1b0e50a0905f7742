"""Requests and replies: a protocol session, joined to a port and the clock."""

import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import partial
from typing import Any, cast

from rbfhil.errors import DeviceError
from rbfhil.link.errors import ConnectionLostError, LinkError, refusal_error
from rbfhil.link.port import Port
from rbfhil.link.traffic import Traffic
from rbfhil.protocol.messages import (
    WINDOW,
    Goodbye,
    Hello,
    Identity,
    Message,
    Refused,
    Reply,
    Request,
)
from rbfhil.protocol.pacing import Pacing
from rbfhil.protocol.probes import Examination, UnfitLineError, is_answered, plain_probe
from rbfhil.protocol.session import Exchange, Session

PATIENCE_SECONDS = 15.0
"""How long the line may make no progress: time for an erase, or to put a cable back."""
_HELLO_PATIENCE_SECONDS = 10.0
# Longer lets a more patient bootloader give up, and finds a board that has just started later.
_REST_SECONDS = 2.0
_LAST_TRIES_SECONDS = 0.8
_GOODBYE_SECONDS = 0.5


class Channel:
    """One connection at a time. The device serves each request exactly once, in order."""

    def __init__(
        self,
        port: Port,
        traffic: Traffic,
        patience: float = PATIENCE_SECONDS,
        far_end_failure: Callable[[], str | None] = lambda: None,
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        """`far_end_failure` says why an emulator ended. It is asked only when the port fails."""
        self.port = port
        self.traffic = traffic
        self.pacing = Pacing(port.baud)
        self.window = WINDOW
        """How many requests may be unanswered at once. The handshake tells."""
        self.connected = False
        self._patience = patience
        self._far_end_failure = far_end_failure
        self._clock = clock
        self._session = Session(self.pacing)

    @property
    def retries(self) -> int:
        return self.pacing.retries

    def connect(self) -> Identity:
        """Start a new connection, which leaves no staged model."""
        self.connected = False
        self._session = Session(self.pacing)
        patience = min(self._patience, _HELLO_PATIENCE_SECONDS)
        identity = self._collect(self._submit(Hello(), 0, patience), patience)
        self.connected = True
        return cast(Identity, identity)

    def disconnect(self) -> None:
        """Tell the device that the host has gone. If that is lost, no harm is done."""
        if self.connected:
            with suppress(DeviceError):
                self._collect(self._submit(Goodbye(), 0, _GOODBYE_SECONDS), _GOODBYE_SECONDS)
        self.connected = False

    def call(self, request: Request[Reply], work_seconds: float = 0) -> Reply:
        """`work_seconds` is how long the slowest device would compute."""
        (reply,) = self.stream([(request, work_seconds)])
        return reply

    def stream(self, jobs: Iterable[tuple[Request[Reply], float]]) -> Iterator[Reply]:
        """The replies in order, with the next requests already on their way.

        Those are served even if the stream is abandoned. Other calls may come between replies.
        """
        session = self._session
        sent: deque[Exchange] = deque()
        jobs = iter(jobs)
        while self.connected and self._session is session:
            if len(sent) < self.window and (job := next(jobs, None)):
                sent.append(self._submit(*job, self._patience))
            elif sent:
                yield cast(Reply, self._collect(sent.popleft(), self._patience))
            else:
                return
        raise DeviceError(f"the connection to {self.port.name} has ended")

    def _submit(self, request: Request[Any], work_seconds: float, patience: float) -> Exchange:
        self._wait_until(lambda: self._session.has_room(self.window), patience)
        exchange = self._session.submit(request, work_seconds)
        self._transmit(waiting=False)
        return exchange

    def _collect(self, exchange: Exchange, patience: float) -> Message:
        self._wait_until(lambda: exchange.reply is not None, patience)
        if isinstance(exchange.reply, Refused):
            raise refusal_error(exchange.request, exchange.reply.reason)
        return cast(Message, exchange.reply)

    def _wait_until(self, done: Callable[[], bool], patience: float) -> None:
        session, started = self._session, self._clock()
        session.start_waiting(started)
        while not done():
            self._read()
            if session.dropped:
                problem = f"the device on {self.port.name} dropped the connection"
                raise self._end(ConnectionLostError(problem))
            if not done() and self.port.trouble and (failure := self._far_end_failure()):
                raise self._end(LinkError(failure))
            if not done() and session.seconds_left(self._clock(), patience) < 0:
                raise self._end(LinkError(self._explain_silence(self._clock() - started)))
            if not done() and not self.port.trouble:
                self._look_into_trouble(done, patience)
            self._transmit(waiting=True)

    def _look_into_trouble(self, done: Callable[[], bool], patience: float) -> None:
        """When repeats don't help, probe the line. If all is silent, be silent too for a while."""
        session = self._session
        stuck = session.is_stuck(self._clock())
        if not (stuck or self.pacing.is_suspect):
            return
        if not self._examine(patience) and stuck:
            # Some bootloaders stay for as long as bytes arrive, and a slow line has a backlog.
            heard = self._listen(
                min(_REST_SECONDS, self._seconds_to_spare(patience)),
                lambda heard: (
                    done() or bool(self.port.trouble) or is_answered(heard, plain_probe())
                ),
            )
            if is_answered(heard, plain_probe()):
                self._examine(patience)
        session.start_repeating_afresh()

    def _examine(self, patience: float) -> bool:
        """Whether a unit answered. A new remedy gets the whole patience to prove itself."""
        before = self.pacing.remedies
        try:
            answered = Examination(partial(self._ask, patience), self.pacing).run()
        except UnfitLineError as error:
            raise self._end(LinkError(f"cannot use {self.port.name}: {error}")) from error
        if self.pacing.remedies != before:
            self._session.start_waiting(self._clock())
        return answered

    def _seconds_to_spare(self, patience: float) -> float:
        """The end of the patience is kept for the request itself."""
        return self._session.seconds_left(self._clock(), patience) - _LAST_TRIES_SECONDS

    def _ask(
        self, patience: float, data: bytes, seconds: float, is_enough: Callable[[bytes], bool]
    ) -> tuple[bytes, float]:
        """Once the port or the patience has gone, each probe fails at once."""
        left = self._seconds_to_spare(patience)
        if left < 0 or self.port.trouble:
            return b"", 0
        early, started = self._write(data), self._clock()
        heard = early + self._listen(min(seconds, left), lambda late: is_enough(early + late))
        return heard, self._clock() - started

    def _transmit(self, waiting: bool) -> None:
        for data in self._session.to_send(self._clock(), waiting):
            self._write(data)
            self._session.sent(self._clock())

    def _write(self, data: bytes) -> bytes:
        """At the pace that the line needs. Gives what came in the pauses."""
        heard = b""
        if turnaround := self.pacing.turnaround_seconds:
            heard = self._listen(self._session.last_heard_at + turnaround - self._clock())
        for piece, pause in self.pacing.pieces(data):
            self.traffic.record(">", piece)
            self.port.write(piece)
            if pause:
                heard += self._listen(pause, lambda _: bool(self.port.trouble))
            if self.port.trouble:
                break
        return heard

    def _listen(
        self, seconds: float, is_enough: Callable[[bytes], bool] = lambda _: False
    ) -> bytes:
        heard, end = b"", self._clock() + seconds
        while not is_enough(heard) and self._clock() < end:
            heard += self._read()
        return heard

    def _read(self) -> bytes:
        if self.port.trouble:
            self._session.lose_port()
        if data := self.port.read():
            self.traffic.record("<", data)
            self._session.receive(data, self._clock())
        return data

    def _end(self, error: LinkError) -> LinkError:
        self.connected = False
        return error

    def _explain_silence(self, seconds: float) -> str:
        problem = f"no answer from {self.port.name} in {seconds:.1f} seconds"
        if self.port.trouble:
            return f"{problem}: {self.port.trouble}"
        if self.connected:
            return f"{problem}: the device has stopped, or the line is too noisy"
        if self._session.echoes:
            return f"{problem}: it only echoes. Look for a wire from TX to RX, or another firmware"
        heard = f"It sent {self._session.last_heard!r}. " if self._session.last_heard else ""
        return (
            f"{problem}. {heard}Check that the board runs rbfhil's firmware at {self.port.baud} "
            "baud, and that no other program is using the port"
        )
