"""A simulated bench: its clock, sources that lag, and a gauge beside the units."""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import numpy as np
from msgspec.structs import replace

from rbfhil.instruments.clock import Clock
from rbfhil.instruments.instrument import Heard, Instrument
from rbfhil.instruments.readings import Reading
from rbfhil.instruments.sources import Controller, Source

CONTROLLER_LAG = 1.0

# For a controller and for a chamber: the time constant and the soak in seconds, and how near it
# must be as a share of the points' range. The last two serve where the procedure gives none.
_CONTROLLER, _CHAMBER = (CONTROLLER_LAG, 10.0, 0.001), (120.0, 600.0, 0.005)
# The units follow what the source applies with this share of its own time constant.
_UNITS_LAG = 0.4
# A source with a short timeout is a quick one: this many time constants fit into that.
_LAGS_IN_TIMEOUT = 30
# As shares of the points' range: the last digit of all that is applied, and the gauge's noise.
_STEP, _GAUGE_NOISE = 1e-5, 1e-5
# As of a slow instrument, and just enough to settle by. Each more costs real time for every unit.
_READINGS_PER_WINDOW = 8.5


class SimulatedClock(Clock):
    def __init__(self, window: float) -> None:
        """`window` is the seconds over which readings are averaged."""
        self._seconds, self._shortest_sleep = 0.0, window / _READINGS_PER_WINDOW

    def now(self) -> float:
        return self._seconds

    def sleep(self, seconds: float) -> None:
        self._seconds += max(seconds, self._shortest_sleep)


class SimulatedSource(Controller):
    """It approaches each value as a first-order lag, and the units follow it with a second."""

    def __init__(
        self,
        name: str,
        stated: Source | None,
        values: Sequence[float],
        clock: Clock,
        slow: bool,
        by_ratios: bool = False,
    ) -> None:
        """Of the procedure's own source it takes the limits and the times, and no port or text.
        One that goes `by_ratios` is as fine at its lowest value as another is over its range."""
        lag, soak, within = _CHAMBER if slow else _CONTROLLER
        self.span = max(values) - min(values) or abs(values[0]) or 1.0
        self.span = min(values) if by_ratios else self.span
        own = Source(sets=name, read="simulated", soak=soak)
        if stated:
            own = replace(own, soak=stated.soak, timeout=stated.timeout)
        low, high = (
            (stated.min, stated.max) if stated and stated.set else (min(values), max(values))
        )
        within = (
            stated and stated.band(max(values) - min(values) or self.span)
        ) or within * self.span
        source = replace(own, set="{value}", safe=(), min=low, max=high, within=within)
        super().__init__(source)
        self.identity = f"Simulated {'chamber' if slow else 'controller'}"
        self.step = 10.0 ** math.floor(math.log10(_STEP * self.span))
        self._clock, self._lag = clock, min(lag, source.timeout / _LAGS_IN_TIMEOUT) or lag
        self._rest = (min(values) + max(values)) / 2
        self._target = self._applied = self._felt = self._rest
        self._since = clock.now()

    def start(self) -> None:
        """It is always ready."""

    def set(self, value: float) -> None:
        self.source.check(value)
        self._aim_at(value)

    def read(self) -> float:
        return self._now()[0]

    def make_safe(self) -> None:
        self._aim_at(self._rest)

    @property
    def felt(self) -> float:
        """What the units and the gauge are at."""
        return round(self._now()[1] / self.step) * self.step

    def _aim_at(self, value: float) -> None:
        self._applied, self._felt = self._now()
        self._target, self._since = value, self._clock.now()

    def _now(self) -> tuple[float, float]:
        lags = (self._clock.now() - self._since) / self._lag
        own, units = math.exp(-lags), math.exp(-lags / _UNITS_LAG)
        to_go = self._applied - self._target
        driven = to_go / (1 - _UNITS_LAG)
        behind = driven * own + (self._felt - self._target - driven) * units
        return self._target + to_go * own, self._target + behind


class SimulatedGauge(Instrument):
    """Gives one reading of the true values whenever time has passed."""

    identity = "Simulated gauge"
    where = "the simulated bench"

    def __init__(
        self, sources: Sequence[SimulatedSource], clock: Clock, random: np.random.Generator
    ) -> None:
        self._sources, self._clock, self._random = sources, clock, random

    @contextmanager
    def listening(self) -> Iterator[Heard]:
        last = self._clock.now()

        def heard() -> list[Reading]:
            nonlocal last
            before, last = last, self._clock.now()
            return [self._reading()] if last > before else []

        yield heard

    def _reading(self) -> Reading:
        sources = self._sources
        values = (self._random.normal(each.felt, _GAUGE_NOISE * each.span) for each in sources)
        steps = tuple(each.step for each in sources)
        return Reading(self._clock.now(), tuple(values), ("",) * len(sources), steps)
