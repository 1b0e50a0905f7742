"""A bad cable for tests: a loopback proxy before a device's port. See docs/reference/link.md."""

import heapq
import math
import random
import socket
import threading
import time
from collections import Counter
from collections.abc import Callable
from contextlib import closing, suppress
from dataclasses import asdict, dataclass
from typing import Any

from rbfhil.errors import InputError
from rbfhil.link.port import BAUD, Port
from rbfhil.protocol.framing import BITS_PER_BYTE


@dataclass(frozen=True)
class Faults:
    """The chance of each fault: the first four for each byte, and the last two for each frame."""

    drop: float = 0
    double: float = 0
    flip: float = 0
    insert: float = 0
    late: float = 0
    """The frame is held back, and others overtake it."""
    repeat: float = 0
    """The frame arrives on time, and again later."""

    def __post_init__(self) -> None:
        for name, chance in asdict(self).items():
            if not 0 <= chance <= 1:
                raise InputError(f"{name} is a chance from 0 to 1, not {chance}")

    @classmethod
    def damage(cls, chance: float) -> "Faults":
        """Damage bytes with this chance, shared equally among the four ways."""
        share = chance / 4
        return cls(drop=share, double=share, flip=share, insert=share)


@dataclass(frozen=True)
class Quirks:
    """What a line does every time, where `Faults` are left to chance."""

    bootloader: float = 0
    """From the port's opening, the device hears nothing until this many seconds of silence."""
    half_duplex: bool = False
    """Bytes that cross at the same time are lost, both ways."""
    turnaround: float = 0
    """On such a line, the seconds for which the device still holds it after a reply."""
    echo: bool = False
    """On such a line, the host hears its own bytes."""
    lf_to_crlf: bool = False
    """On the way to the host."""
    cr_to_lf: bool = False
    """On the way to the device."""
    xon_xoff: bool = False
    """Those two bytes are swallowed, both ways."""
    data_bits: int = 8
    longest_write: int | None = None
    """Of what the host writes at once, only so many bytes are kept."""

    def __post_init__(self) -> None:
        for name in "bootloader", "turnaround", "longest_write":
            if not (getattr(self, name) or 0) >= 0:
                raise InputError(f"{name} must be zero or more, not {getattr(self, name)}")
        if self.data_bits not in (7, 8):
            raise InputError(f"data_bits is 7 or 8, not {self.data_bits}")
        if (self.turnaround or self.echo) and not self.half_duplex:
            raise InputError("only a line with half_duplex has a turnaround or an echo")


class Wire:
    """One direction of the line, with no I/O: bytes go in, and come out late or damaged.

    The same seed and stream give the same faults, however the stream is cut into pieces.
    """

    def __init__(self, seed: str, baud: int | None, latest_seconds: float) -> None:
        self.injected: Counter[str] = Counter()
        self._random = random.Random(seed)
        self._baud = baud
        self._latest_seconds = latest_seconds
        self._queue = bytearray()
        self._busy_until = 0.0
        self._held: list[tuple[float, bytes]] = []
        self._frame = bytearray()
        self._frame_fault: str | None = None

    def put(self, data: bytes, faults: Faults, now: float) -> None:
        if not self._queue:
            self._busy_until = now
        for byte in data:
            if byte and not self._frame:
                self._frame_fault = self._choose(late=faults.late, repeat=faults.repeat)
            if self._frame_fault != "late":
                self._queue += self._damage(byte, faults)
            if byte:
                self._frame.append(byte)
            else:
                self._end_frame(now)
        while self._held and self._held[0][0] <= now and not self._frame:
            self._queue += heapq.heappop(self._held)[1]

    def take(self, now: float) -> bytes:
        """The bytes that have crossed by `now`."""
        count = len(self._queue)
        if self._baud is not None:
            byte_seconds = BITS_PER_BYTE / self._baud
            count = min(count, int((now - self._busy_until) / byte_seconds))
            self._busy_until += count * byte_seconds
        crossed = bytes(self._queue[:count])
        del self._queue[:count]
        return crossed

    @property
    def crossed_at(self) -> float:
        """When the last byte that was taken had crossed."""
        return self._busy_until

    def cut(self) -> None:
        """Lose whatever is on its way."""
        self._queue.clear()
        self._held.clear()

    def _end_frame(self, now: float) -> None:
        if self._frame_fault:
            due = now + self._random.uniform(0, self._latest_seconds)
            heapq.heappush(self._held, (due, bytes([0, *self._frame, 0])))
        self._frame.clear()
        self._frame_fault = None

    def _damage(self, byte: int, faults: Faults) -> bytes:
        match self._choose(
            drop=faults.drop, double=faults.double, flip=faults.flip, insert=faults.insert
        ):
            case "drop":
                return b""
            case "double":
                return bytes([byte, byte])
            case "flip":
                return bytes([byte ^ 1 << self._random.randrange(8)])
            case "insert":
                return bytes([self._random.randrange(256), byte])
        return bytes([byte])

    def _choose(self, **chances: float) -> str | None:
        draw = self._random.random()
        for fault, chance in chances.items():
            draw -= chance
            if draw < 0:
                self.injected[fault] += 1
                return fault
        return None


class Cable:
    """Both directions of the line, and their quirks, with no I/O."""

    def __init__(
        self, quirks: Quirks, baud: int | None, seed: int = 0, latest_seconds: float = 0.05
    ) -> None:
        # Bytes that took no time could never collide.
        baud = baud or (BAUD if quirks.half_duplex else None)
        self._quirks = quirks
        self._byte_seconds = BITS_PER_BYTE / (baud or BAUD)
        self._to_device = Wire(f"{seed}>", baud, latest_seconds)
        self._to_host = Wire(f"{seed}<", baud, latest_seconds)
        self._held_until = -math.inf
        self._booting_until = -math.inf

    @property
    def injected(self) -> Counter[str]:
        return self._to_device.injected.copy() + self._to_host.injected.copy()

    def open(self, now: float) -> None:
        """The host has opened its port."""
        self._booting_until = now + self._quirks.bootloader

    def from_host(self, data: bytes, faults: Faults, now: float) -> None:
        data = self._narrow(data[: self._quirks.longest_write])
        if self._quirks.cr_to_lf:
            data = data.replace(b"\r", b"\n")
        self._to_device.put(data, faults, now)

    def from_device(self, data: bytes, faults: Faults, now: float) -> None:
        if self._quirks.lf_to_crlf:
            data = data.replace(b"\n", b"\r\n")
        self._to_host.put(self._narrow(data), faults, now)

    def take(self, now: float) -> tuple[bytes, bytes]:
        """What has reached the device by `now`, and what has reached the host."""
        requests, replies = self._to_device.take(now), self._to_host.take(now)
        if self._quirks.half_duplex:
            requests, replies = self._collide(requests, replies)
        if self._quirks.echo:
            replies += requests
        if requests and now < self._booting_until:
            requests, self._booting_until = b"", now + self._quirks.bootloader
        return requests, replies

    def cut(self) -> None:
        self._to_device.cut()
        self._to_host.cut()

    def _narrow(self, data: bytes) -> bytes:
        if self._quirks.data_bits == 7:
            data = bytes(byte & 0x7F for byte in data)
        return data.translate(None, b"\x11\x13") if self._quirks.xon_xoff else data

    def _collide(self, requests: bytes, replies: bytes) -> tuple[bytes, bytes]:
        """Both began to cross at the last `take`, so it is their first bytes that met."""
        if replies:
            self._held_until = self._to_host.crossed_at + self._quirks.turnaround
        began = self._to_device.crossed_at - len(requests) * self._byte_seconds
        unheard = math.ceil(max(self._held_until - began, 0) / self._byte_seconds)
        return requests[unheard:], replies[len(requests) :]


class FaultyLine:
    """Within a `with` block, `port` leads to the device on `device_port` through these faults.

    `baud` paces each direction, and None leaves them as fast as the device's port. Late and
    repeated frames are up to `latest_seconds` behind. `faults` may be replaced at any time.
    Further keywords are the fields of `Quirks`.
    """

    def __init__(
        self,
        device_port: str,
        faults: Faults | None = None,
        *,
        baud: int | None = None,
        seed: int = 0,
        latest_seconds: float = 0.05,
        **quirks: Any,
    ) -> None:
        if baud is not None and baud <= 0:
            raise InputError(f"the baud rate must be above zero, not {baud}")
        self.faults = faults or Faults()
        self._device_port = device_port
        self._baud = baud
        self._cable = Cable(Quirks(**quirks), baud, seed, latest_seconds)
        self._deaf_until = 0.0
        self._unplugged = threading.Event()
        self._carrier: threading.Thread | None = None

    def __enter__(self) -> "FaultyLine":
        self._host = _HostEnd(lambda: self._cable.open(time.monotonic()))
        self.port = f"socket://127.0.0.1:{self._host.number}"
        try:
            self.plug_in()
        except BaseException:
            self._host.close()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self.unplug()
        self._host.close()

    @property
    def injected(self) -> Counter[str]:
        """How often each fault has struck, by its name in `Faults`."""
        return self._cable.injected

    def deafen(self, seconds: float) -> None:
        """Lose all that the host sends from now, as a chip does while it erases flash."""
        self._deaf_until = time.monotonic() + seconds

    def unplug(self) -> None:
        """Close the host's port, and let nobody open it. The device keeps its power."""
        if self._carrier is not None:
            self._unplugged.set()
            self._carrier.join()
            self._carrier = None
            self._host.refuse()
            self._cable.cut()

    def plug_in(self, device_port: str | None = None, *, after: float = 0) -> None:
        """Put the cable back, into another device if one is named, `after` seconds from now."""
        self.unplug()
        self._device_port = device_port or self._device_port
        device = Port(lambda: self._device_port, self._baud or BAUD)
        if not after:
            self._host.listen()
        self._unplugged.clear()
        self._carrier = threading.Thread(target=self._carry, args=(device, after), daemon=True)
        self._carrier.start()

    def _carry(self, device: Port, after: float) -> None:
        with closing(device):
            self._unplugged.wait(after)
            self._host.listen()
            while not self._unplugged.is_set():
                # The device's port waits a moment, so the host's is read after it.
                replies, requests, now = device.read(), self._host.read(), time.monotonic()
                self._cable.from_device(replies, self.faults, now)
                self._cable.from_host(requests, self.faults, now)
                requests, replies = self._cable.take(now)
                if requests and now >= self._deaf_until:
                    device.write(requests)
                if replies:
                    self._host.write(replies)


class _HostEnd:
    """A loopback port that serves one client after another, and never waits."""

    def __init__(self, opened: Callable[[], None]) -> None:
        self._opened = opened
        self._listener = _reserve(0)
        self._client: socket.socket | None = None
        self.number: int = self._listener.getsockname()[1]

    def listen(self) -> None:
        self._listener.listen()

    def refuse(self) -> None:
        self.close()
        self._listener = _reserve(self.number)

    def read(self) -> bytes:
        try:
            data = (self._client or self._accept()).recv(4096)
        except BlockingIOError:
            return b""
        except ConnectionError:
            data = b""
        if not data:
            self._hang_up()
        return data

    def write(self, data: bytes) -> None:
        """What the host has no room for is lost, as on a serial port."""
        if self._client is not None:
            with suppress(OSError):
                self._client.send(data)

    def close(self) -> None:
        self._listener.close()
        self._hang_up()

    def _accept(self) -> socket.socket:
        self._client, _ = self._listener.accept()
        self._opened()
        self._client.setblocking(False)
        self._client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        return self._client

    def _hang_up(self) -> None:
        if self._client is not None:
            self._client.close()
        self._client = None


def _reserve(number: int) -> socket.socket:
    """Bound, so that the number stays ours, but refusing clients until it listens."""
    listener = socket.socket()
    listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    listener.setblocking(False)
    listener.bind(("127.0.0.1", number))
    return listener
