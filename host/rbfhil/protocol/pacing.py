"""What the host has learned of a line: how long to wait, and how much to send at once."""

from rbfhil.protocol.framing import BITS_PER_BYTE
from rbfhil.protocol.messages import BODY_WORDS, WINDOW

# Short frames get through a bad line more often, and spend more of a good one on headers.
_FIRST_WORDS = 16
_LEAST_WORDS = 6
# The silence before a repeat. A shorter one mends a loss sooner, and repeats more for nothing.
_CLEAN_LINE_SECONDS = 1.0
_UNMEASURED_SECONDS = 0.25
_LEAST_SECONDS = 0.005
# Fewer would find a line's fault sooner, and spend more of a noisy line's time on probes.
_FIRST_SUSPICIOUS_TIMEOUTS = 4
_ANSWERS_PER_TIMEOUT = 4
# Noise gives each with a chance of at most one in five.
_LONE_MENDS_TO_ADAPT = 10
# Half the buffer of a common bridge, so that two pieces which arrive together still fit.
_PIECE_BYTES = 32
_PIECE_MARGIN = 1.25
_PROBES_PER_FRAME = 28


class Pacing:
    """Patient and with full frames on a clean line; quick and with short ones on a lossy line.

    It describes the line, so it outlasts a connection.
    """

    def __init__(self, baud: int) -> None:
        self.byte_seconds = BITS_PER_BYTE / baud
        self.window_seconds = WINDOW * BODY_WORDS * 4 * self.byte_seconds
        """How long the line takes to carry a window of full frames."""
        self.retries = 0
        self.half_duplex = False
        """Talking at once loses bytes, so one frame is on its way at a time."""
        self.turnaround_seconds = 0.0
        """The silence that the device needs after a reply, before it can hear."""
        self.in_pieces = False
        """Something on the way loses the end of a long write."""
        self.is_examined = False
        """Probes have looked for each of those, and for changed bytes."""
        self.probe_seconds = _UNMEASURED_SECONDS
        """The round trip of a probe, which stands in for those not yet measured."""
        self._words: float = _FIRST_WORDS
        self._round_trips: dict[int, float] = {}
        self._lone_mends = 0
        self._excess_timeouts = 0.0
        self._suspicious_timeouts = _FIRST_SUSPICIOUS_TIMEOUTS

    @property
    def frame_words(self) -> int:
        """The words of data worth putting in the next frame."""
        return int(self._words)

    @property
    def is_suspect(self) -> bool:
        """Whether timeouts have been so frequent that noise may not be the cause."""
        return self._excess_timeouts >= self._suspicious_timeouts

    @property
    def remedies(self) -> tuple[bool, float, bool]:
        return self.half_duplex, self.turnaround_seconds, self.in_pieces

    @property
    def slowest_seconds(self) -> float:
        """For a full frame each way, even if the line is slower than its baud rate."""
        return _PROBES_PER_FRAME * self.probe_seconds

    def pieces(self, data: bytes) -> list[tuple[bytes, float]]:
        """The writes that carry `data`, each with the pause to follow it."""
        if not self.in_pieces:
            return [(data, 0)]
        cut = (data[start : start + _PIECE_BYTES] for start in range(0, len(data), _PIECE_BYTES))
        return [(piece, _PIECE_MARGIN * len(piece) * self.byte_seconds) for piece in cut]

    def wait_seconds(self, kind: int, work_seconds: float) -> float:
        """The silence after which to repeat a request."""
        if not self.retries:
            return _CLEAN_LINE_SECONDS + work_seconds + self.window_seconds
        frame_seconds = self.window_seconds / WINDOW
        guess = min(self.probe_seconds + frame_seconds + work_seconds, _UNMEASURED_SECONDS)
        wait = _LEAST_SECONDS + 2 * self._round_trips.get(kind, guess)
        # On two wires a repeat would destroy a reply that is only longer than the last.
        return wait + frame_seconds if self.half_duplex else wait

    def answered(self, kind: int, seconds: float) -> None:
        usual = self._round_trips.get(kind, seconds)
        self._round_trips[kind] = usual + (seconds - usual) / 4
        self._words = min(self._words + 2 if self.retries else self._words * 2, BODY_WORDS)
        self._excess_timeouts = max(self._excess_timeouts - 1 / _ANSWERS_PER_TIMEOUT, 0)

    def lost(self) -> None:
        self.retries += 1
        self._words = max(self._words * 0.9, _LEAST_WORDS)

    def timed_out(self) -> None:
        self._excess_timeouts += 1

    def mended(self, alone: bool) -> None:
        """A repeat was answered. If only lone ones ever are, probes have missed the collisions."""
        self._lone_mends = self._lone_mends + 1 if alone else 0
        if self._lone_mends >= _LONE_MENDS_TO_ADAPT:
            self.half_duplex = True

    def examined(self, wholly: bool) -> None:
        """Each whole examination of the line makes the next one rarer."""
        if wholly:
            self.is_examined = True
            self._suspicious_timeouts *= 8
        self._excess_timeouts = 0
