"""When a source has arrived at its value, and has soaked. It has no clock and reads nothing."""

import math

from rbfhil.instruments.sources import Source, SourceError


class Arrival:
    """One approach of `source` to `value`, which was set at the time `began`.

    `span` is that of the values at all the points, which narrows the default for `within`.
    """

    def __init__(self, source: Source, value: float, began: float, span: float = 0.0) -> None:
        self.source, self.value = source, value
        self.within = source.band(span)
        self.reading: float | None = None
        """The latest."""
        self._began = self._now = began
        self._since = None if source.read else began

    @property
    def arrived(self) -> bool:
        return self._since is not None

    @property
    def soak_left(self) -> float:
        """In seconds. All of it, until it has arrived."""
        soaked = 0.0 if self._since is None else self._now - self._since
        return max(self.source.soak - soaked, 0.0)

    @property
    def soaked(self) -> bool:
        return self.arrived and not self.soak_left

    def count_as_soaked(self) -> None:
        """For a source that keeps its value from the last point. A reading can still undo that."""
        self._since = -math.inf

    def add(self, time: float, reading: float | None = None) -> bool:
        """Whether it has soaked by now. A source with no `read` is given only the time."""
        self._now = time
        if reading is not None:
            self.reading = reading
            # A reading at the very edge is inside, however its decimals round in binary.
            if not abs(reading - self.value) <= self.within * (1 + 1e-9):
                self._since = None
            elif self._since is None:
                self._since = time
        if not self.arrived and time - self._began > self.source.timeout:
            last = "" if self.reading is None else f": it last read {self.reading:g}"
            raise SourceError(
                f"{self.source.label} did not stay within {self.within:g} of {self.value:g} in "
                f"{self.source.timeout:g} seconds{last}. Check it, or raise its within or timeout"
            )
        return self.soaked
