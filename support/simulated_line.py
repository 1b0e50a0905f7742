"""A line and a device in simulated time, for a real `Channel`."""

from rbfhil.link.channel import Channel
from rbfhil.link.faulty_line import Cable, Faults, Quirks
from rbfhil.link.traffic import Traffic
from rbfhil.protocol.framing import Deframer, Noise, frame
from rbfhil.protocol.messages import REFUSED_KIND, REPLY_BIT, Custom, Hello, Refusal, Refused
from rbfhil.protocol.packets import BODIES, Packet, has_data, pack, unpack, word_fields


class SimulatedPort:
    """A line to a device that follows docs/reference/protocol.md, and echoes Custom's data."""

    name, baud, trouble = "the line", 115_200, None

    def __init__(self, faults=None, window=3, *, seed=0, true_baud=baud, **quirks):
        self.faults = faults or Faults()
        self.now = 0.0
        self.served = []
        self.connection = None
        self.deaf_until = 0.0
        self.work_seconds = 0.0
        """How long the device takes over a new request."""
        self.written = b""
        self.cable = Cable(Quirks(**quirks), true_baud, seed)
        self.cable.open(self.now)
        self._window = window
        self._expected = 0
        self._replies = []
        self._busy_until = 0.0
        self._deframer = Deframer()

    def channel(self):
        channel = Channel(self, Traffic(), clock=lambda: self.now)
        channel.window = self._window
        channel.connect()
        return channel

    def write(self, data):
        self.written += data
        self.cable.from_host(data, self.faults, self.now)

    def read(self):
        self.now += 0.002
        heard, arrived = self.cable.take(self.now)
        for event in self._deframer.feed(heard if self.now >= self.deaf_until else b""):
            if not isinstance(event, Noise) and not (packet := unpack(event)).kind & REPLY_BIT:
                served, reply = len(self.served), self._answer(packet)
                work = self.work_seconds * (len(self.served) - served)
                self._busy_until = max(self._busy_until, self.now) + work
                self._replies.append((self._busy_until, reply))
        ready = b"".join(reply for due, reply in self._replies if due <= self.now)
        self._replies = [(due, reply) for due, reply in self._replies if due > self.now]
        self.cable.from_device(ready, self.faults, self.now)
        self.write(b"")
        return arrived

    def _answer(self, packet):
        if isinstance(packet.body, Hello) and packet.connection != self.connection:
            self.connection, self._expected = packet.connection, packet.sequence
        behind = (self._expected - packet.sequence) & 0xFFFF
        body = BODIES[packet.kind | REPLY_BIT]
        reply = body(
            *[0] * len(word_fields(body)), *[getattr(packet.body, "data", b"")] * has_data(body)
        )
        if packet.connection != self.connection:
            reply = Refused(Refusal.NOT_CONNECTED)
        elif behind == 0:
            self._expected = (self._expected + 1) & 0xFFFF
            self.served += [packet.body.data] if isinstance(packet.body, Custom) else []
        elif behind > self._window:
            reply = Refused(Refusal.OUT_OF_ORDER)
        kind = REFUSED_KIND if isinstance(reply, Refused) else packet.kind | REPLY_BIT
        return frame(pack(Packet(packet.connection, kind, packet.tag, packet.sequence, reply)))


def numbered(count, words=4):
    return [number.to_bytes(4, "little") * words for number in range(count)]


def send(channel, bodies):
    return [reply.data for reply in channel.stream((Custom(body), 0) for body in bodies)]
