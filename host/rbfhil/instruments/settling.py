"""Waiting until the unit and the reference have arrived, which a small movement doesn't prove.

A probe with the time constant T that moves at the rate r still has r times T to go. That bounds
any mix of lags up to T as well, and the mean rate over a longer stretch of an approach is never
less than the present one. So readings have settled once some stretch shows, beyond its noise and
its last digit, a rate that leaves little even at the slowest T that is allowed for.
Readings that keep moving a little, as a bath's do, settle by staying in a narrow band for T.
"""

from bisect import bisect_left
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from rbfhil.arrays import Floats, Mask
from rbfhil.instruments.clock import Clock
from rbfhil.instruments.instrument import Instrument
from rbfhil.instruments.readings import Reading, ReadingError

SETTLE_SECONDS = 5.0
LAG_WINDOWS = 40
"""The slowest lag allowed for by default, in averaging windows. More is safer, and slower."""
# The share of the tolerance that may be left at worst. A smaller one takes longer.
LEFT_SHARE = 0.25
# A reference that scatters by more than this share of the tolerance is not averaged.
_SCATTER_SHARE = 0.5
# Standard errors in a bound. More than 2, since the bound is tried again and again.
_BOUND_ERRORS = 2.5
# Standard errors before a movement counts as real. Fewer would let noise hold a point up.
_REAL_ERRORS = 4.0
_LEAST_READINGS = 8
_STRETCH_GROWTH = 1.4
# The step of a sensor whose reading has never changed, and the most that a step is believed to
# be, as shares of the tolerance. Larger values wait longer on a reading that stands still.
_UNSEEN_STEP_SHARE = 0.1
_LARGEST_STEP_SHARE = 0.5
_READINGS_PER_WINDOW = 40
_READINGS_PER_ESTIMATE = 10
# How long to wait for a swing to die, and for an approach: a step of 10,000 tolerances takes 11.
_PATIENCE_WINDOWS = 60
_PATIENCE_LAGS = 15
# With no tolerance to go by, this many standard deviations of the noise stand in for one. Then
# about one is left of the approach at worst. Fewer would never end on a reading that wanders.
_NOISE_DEVIATIONS = 6.0
# For a sensor with no noise: these shares of the way that it has come, and of its value.
_SHARE_OF_TRAVEL, _SHARE_OF_VALUE = 1e-3, 1e-4


class UnsettledError(ReadingError):
    """The wait has been given up."""

    is_the_reference = False
    """Whether the unit is not to blame."""
    is_noisy = False
    """Whether the unit's single readings scatter by more than the tolerance."""


@dataclass(frozen=True)
class Average:
    """The last window of readings. Each array has one entry for each value."""

    mean: Floats
    scatter: Floats
    """The standard deviation of one reading."""
    uncertainty: Floats
    """The standard uncertainty of the mean, allowing for readings that resemble their neighbors."""
    left: Floats
    """The final value less the mean, as far as the readings show it."""
    bound: Floats
    """The most that is left, with about 95% confidence."""
    resolution: Floats
    """The last digit shown, or 0 if that is not known."""
    count: int
    settled: bool
    swing: float = 0.0
    """The range of readings that go up and down by more than the tolerance, and else 0."""


class Settling:
    """Is given readings and their times, and estimates what is left of their approach."""

    def __init__(self, seconds: float = SETTLE_SECONDS, lag: float | None = None) -> None:
        """`seconds` is the averaging window, and `lag` the slowest time constant to allow for."""
        self.seconds = seconds
        self.lag = LAG_WINDOWS * seconds if lag is None else lag
        self._started = np.inf
        self._times: list[float] = []
        self._rows: list[Floats] = []
        self._resolution: Floats | None = None

    def add(
        self,
        time: float,
        values: Floats | Sequence[float],
        resolution: Floats | Sequence[float] | None = None,
    ) -> None:
        self._started = min(self._started, time)
        self._times.append(time)
        self._rows.append(np.array(values, float))
        if resolution is not None:  # The finest, since a program may print 20.50 as 20.5.
            finest = np.inf if self._resolution is None else self._resolution
            self._resolution = np.minimum(resolution, finest)

    @property
    def latest(self) -> Floats | None:
        return self._rows[-1] if self._rows else None

    def own_tolerance(self) -> Floats:
        """What the readings themselves suggest, from their noise about a line through the later
        half of them. An approach that is under way has far more left than its bend adds to that."""
        assert self._rows
        rows = np.array(self._rows)
        least = np.maximum(_SHARE_OF_TRAVEL * np.ptp(rows, axis=0), _SHARE_OF_VALUE * abs(rows[-1]))
        if len(rows) < _LEAST_READINGS:
            return np.asarray(least)
        later = rows[len(rows) // 2 :]
        line = np.vander(np.subtract(self._times[-len(later) :], self._times[-1]), 2)
        noise = (later - line @ np.linalg.lstsq(line, later)[0]).std(axis=0)
        return np.asarray(np.maximum(_NOISE_DEVIATIONS * noise, least))

    def estimate(self, tolerance: Floats) -> Average | None:
        """None until a whole window has been seen."""
        if len(self._times) < _LEAST_READINGS or self._times[-1] - self._started < self.seconds:
            return None
        ages, rows = self._history()
        if not ages[-_LEAST_READINGS] > 0:
            return None  # They came in one burst, which shows no rate.
        resolution = np.zeros(rows.shape[1]) if self._resolution is None else self._resolution
        steps = np.where(resolution > 0, resolution, _steps(rows, tolerance))
        watched, horizon = self._times[-1] - self._started, max(self.lag, 4 * self.seconds)
        # A short stretch is flat at the top of an overshoot too, so it must be half of the wait.
        shortest = max(self.seconds, min(watched / 2, self.lag))
        bound = _bound(ages, rows, shortest, steps, self.lag + self.seconds / 2)
        means = _window_means(ages[ages < horizon], rows[ages < horizon], self.seconds)
        if watched >= horizon:
            bound = np.minimum(bound, np.ptp(means, axis=0) + steps)
        count = int(np.sum(ages < self.seconds))
        mean, recent = rows[-count:].mean(axis=0), rows[-max(count, _LEAST_READINGS) :]
        scatter = recent.std(axis=0, ddof=1)
        independent = np.maximum(count / _redundancy(recent - recent.mean(axis=0)), 1)
        unsteady = scatter > np.maximum(_SCATTER_SHARE * tolerance, resolution)
        swings = _swings(recent, tolerance + steps) | _swings(means, tolerance + steps)
        arrived = bound <= np.maximum(LEFT_SHARE * tolerance, resolution)
        return Average(
            mean=mean,
            scatter=scatter,
            uncertainty=scatter / np.sqrt(independent),
            left=np.clip(_final_values(ages, rows, self.lag) - mean, -bound, bound),
            bound=bound,
            resolution=resolution,
            count=count,
            settled=bool(arrived.all() and not unsteady.any()),
            swing=float(np.max(np.ptp(rows[ages < horizon], axis=0), where=swings, initial=0)),
        )

    def _history(self) -> tuple[Floats, Floats]:
        """The age and the values of each reading that still matters."""
        kept_seconds = max(2 * self.lag, _PATIENCE_WINDOWS * self.seconds)
        old = bisect_left(self._times, self._times[-1] - kept_seconds)
        old = min(old, len(self._times) - _LEAST_READINGS)
        del self._times[:old], self._rows[:old]
        return self._times[-1] - np.array(self._times), np.array(self._rows)


def _window_means(ages: Floats, rows: Floats, seconds: float) -> Floats:
    _, starts, counts = np.unique(-(ages // seconds), return_index=True, return_counts=True)
    means: Floats = np.add.reduceat(rows, starts) / counts[:, None]
    return means


def _swings(rows: Floats, least: Floats) -> Mask:
    """Which columns go one way, back, and that way again, each time by more than `least`."""
    swings: Mask = np.zeros(rows.shape[1], bool)
    for signed in rows, -rows:
        has_risen = np.logical_or.accumulate(signed - np.minimum.accumulate(signed) > least)
        peaks = np.maximum.accumulate(np.where(has_risen, signed, -np.inf))
        has_fallen = np.logical_or.accumulate(peaks - signed > least)
        troughs = np.minimum.accumulate(np.where(has_fallen, signed, np.inf))
        swings |= np.any(signed - troughs > least, axis=0)
    return swings


def _steps(rows: Floats, tolerance: Floats) -> Floats:
    """The step of each sensor's converter, from the smallest change that it has shown."""
    changes = np.abs(np.diff(rows, axis=0))
    least = np.where(changes > 0, changes, np.inf).min(axis=0)
    seen = np.minimum(least, _LARGEST_STEP_SHARE * tolerance)
    return np.where(np.isfinite(least), seen, _UNSEEN_STEP_SHARE * tolerance)


def _redundancy(residuals: Floats) -> Floats:
    """How many readings are worth one independent reading, were the noise autoregressive."""
    power = np.maximum(np.sum(residuals**2, axis=0), np.finfo(float).tiny)
    correlation = np.sum(residuals[1:] * residuals[:-1], axis=0) / power
    # A short series understates its own correlation.
    correlation = np.clip(correlation + (1 + 3 * correlation) / len(residuals), 0, 0.98)
    redundancy: Floats = (1 + correlation) / (1 - correlation)
    return redundancy


class _Reach(NamedTuple):
    """How far one stretch of readings says that they will go on."""

    at_least: Floats
    at_most: Floats


def _bound(ages: Floats, rows: Floats, shortest: float, steps: Floats, lag: float) -> Floats:
    """The tightest bound of any stretch that ends now, unless a later part of it moves faster."""
    count = max(int(np.sum(ages <= shortest)), _LEAST_READINGS)
    bound: Floats = np.full(rows.shape[1], np.inf)
    proven = np.zeros(rows.shape[1])
    for part in count // 2, count // 4, count // 8:
        if part >= 2 * _LEAST_READINGS and ages[-part] > 0:
            proven = np.maximum(proven, _reach(ages[-part:], rows[-part:], steps, lag).at_least)
    while True:
        reach = _reach(ages[-count:], rows[-count:], steps, lag)
        proven = np.maximum(proven, reach.at_least)
        bound = np.minimum(bound, np.maximum(reach.at_most, proven))
        if count == len(rows):
            return bound
        count = min(int(count * _STRETCH_GROWTH), len(rows))


def _reach(ages: Floats, rows: Floats, steps: Floats, lag: float) -> _Reach:
    """From a line and a parabola through the stretch. The second catches a swing as it turns."""
    line = ages - ages.mean()
    parabola = line**2 - np.mean(line**2) - line * np.sum(line**3) / np.sum(line**2)
    terms = np.column_stack([line, parabola])
    sizes = np.maximum(np.sum(terms**2, axis=0), np.finfo(float).tiny)[:, None]
    centered = rows - rows.mean(axis=0)
    coefficients = terms.T @ centered / sizes
    residuals = centered - terms @ coefficients
    freedom = len(rows) - 3
    noise = np.sqrt(np.sum(residuals**2, axis=0) / freedom)
    student = 1 + 3 / freedom  # Widens a normal bound to about Student's.
    rate_error, bend_error = student * noise * np.sqrt(_redundancy(residuals) / sizes)
    # A reading can creep by a whole step unseen, unless noise keeps it crossing between steps.
    unseen = np.maximum(steps - 2 * noise, 0) / ages[0]
    rate, bend = np.abs(coefficients)
    real_bend = np.maximum(bend - _REAL_ERRORS * bend_error - 4 * unseen / ages[0], 0)
    return _Reach(
        at_least=lag * (rate - _REAL_ERRORS * rate_error - 1.5 * unseen),
        at_most=lag * (rate + np.hypot(_BOUND_ERRORS * rate_error, unseen)) + lag**2 * real_bend,
    )


def _final_values(ages: Floats, rows: Floats, lag: float) -> Floats:
    """Where the exponential ends that best fits the later two thirds of the readings."""
    count = max(2 * len(rows) // 3, _LEAST_READINGS)
    ages, rows = ages[-count:], rows[-count:]
    lag = max(lag, float(np.finfo(float).eps))  # A geometric series can't reach 0.
    constants = np.geomspace(min(ages[0] / 10, lag), lag, 24) + np.finfo(float).eps
    decays = np.exp((ages - ages[0]) / constants[:, None])
    centered = decays - decays.mean(axis=1, keepdims=True)
    sizes = np.sum(centered**2, axis=1, keepdims=True)
    amplitudes = centered @ (rows - rows.mean(axis=0)) / sizes
    best = np.argmax(amplitudes**2 * sizes, axis=0)
    amplitude = amplitudes[best, np.arange(rows.shape[1])]
    final: Floats = rows.mean(axis=0) - amplitude * decays.mean(axis=1)[best]
    return final


@dataclass(frozen=True)
class Settled:
    """One point: the unit and the reference, averaged over the same window."""

    inputs: Floats
    """The mean of each sensor."""
    unit: Average
    """In the outputs' units."""
    reference: Average | None
    seconds: float
    """How long it took."""


class PointWatch:
    """The unit and the reference on their way to one point. It has no clock, and does no I/O."""

    def __init__(
        self,
        outputs: Callable[[Floats], Floats],
        tolerance: Callable[[Floats], Floats],
        with_reference: bool,
        seconds: float = SETTLE_SECONDS,
        lag: float | None = None,
    ) -> None:
        self.status, self.seconds = "taking the first readings", seconds
        self._outputs = outputs
        self._tolerance = tolerance
        self._sensors = Settling(seconds, lag)
        self._reference = Settling(seconds, lag) if with_reference else None
        self._stable_since: float | None = None
        self._reference_settled_at = -np.inf

    def add_sensors(self, time: float, sensors: Floats) -> None:
        if not np.isfinite(sensors).all():
            raise ReadingError("a sensor gave no reading")
        self._sensors.add(time, sensors)

    def add_reference(self, reading: Reading) -> None:
        if reading.problem:
            raise ReadingError(reading.problem)
        if self._reference:
            self._reference.add(reading.time, reading.values, reading.resolution)
        if not reading.stable:
            self._stable_since = None
        elif self._stable_since is None:
            self._stable_since = reading.time

    def result(self, now: float) -> Settled | None:
        """The point, or None with the reason in `status`. Times count from the start."""
        seconds = self.seconds
        patience = max(_PATIENCE_WINDOWS * seconds, _PATIENCE_LAGS * self._sensors.lag)
        if (latest := self._sensors.latest) is None:
            return None
        tolerance, inputs, unit = self._estimate_unit(latest)
        reference = self._reference.estimate(tolerance) if self._reference else None
        reasons = [] if unit and unit.settled else [_describe("the unit", unit)]
        if self._reference:
            unstable = self._stable_since is None or now - self._stable_since < seconds
            if reference and (unstable or reference.swing):
                patience = _PATIENCE_WINDOWS * seconds
            if reference and unstable:
                reasons.append("the reference says that it is not stable")
            elif not (reference and reference.settled):
                reasons.append(_describe("the reference", reference))
            else:
                self._reference_settled_at = now
        if unit and not reasons:
            return Settled(inputs, unit, reference, now)
        self.status = ", and ".join(reasons)
        # However short the window, a slow instrument needs time for its first readings.
        if now > patience and unit and (reference or not self._reference):
            error = UnsettledError(
                f"the readings did not settle in {now:.3g} seconds: {self.status}"
            )
            # A reference that is only unsettled for a moment did not keep the unit waiting.
            is_long = now - self._reference_settled_at > patience / _PATIENCE_LAGS
            error.is_the_reference = bool(reference and (unit.settled or is_long))
            error.is_noisy = len(unit.scatter) == len(tolerance) and any(unit.scatter > tolerance)
            raise error
        return None

    def _estimate_unit(self, latest: Floats) -> tuple[Floats, Floats, Average | None]:
        """The outputs' tolerance, the mean of each sensor, and the unit's average."""
        outputs, slopes = self._linearize(latest)
        tolerance = self._tolerance(outputs)
        return tolerance, *self._unit(slopes, tolerance)

    def _linearize(self, sensors: Floats) -> tuple[Floats, Floats]:
        """The outputs, and their slopes with a row for each sensor."""
        nudges = 1e-6 * np.abs(sensors) + 1e-9
        moved = self._outputs(np.vstack([sensors, sensors + np.diag(nudges)]))
        if not np.isfinite(moved).all():
            raise ReadingError("the model has no output for these sensor readings")
        return moved[0], (moved[1:] - moved[0]) / nudges[:, None]

    def _unit(self, slopes: Floats, tolerance: Floats) -> tuple[Floats, Average | None]:
        """Each sensor is watched by itself, as two could move and cancel in the output."""
        sensitivity = np.max(np.abs(slopes) / np.maximum(tolerance, 1e-30), axis=1)
        sensors = self._sensors.estimate(1 / np.maximum(sensitivity, 1e-30))
        if sensors is None:
            return np.empty(0), None

        def combined(amounts: Floats) -> Floats:
            return np.asarray(np.linalg.norm(amounts[:, None] * slopes, axis=0))

        bound = combined(sensors.bound)
        return sensors.mean, Average(
            mean=self._outputs(sensors.mean[None])[0],
            scatter=combined(sensors.scatter),
            uncertainty=combined(sensors.uncertainty),
            left=sensors.left @ slopes,
            bound=bound,
            resolution=np.zeros_like(bound),
            count=sensors.count,
            # The unit's own noise is averaged: it is part of what is being calibrated.
            settled=bool(np.all(bound <= LEFT_SHARE * tolerance)),
        )


class RawWatch(PointWatch):
    """For a unit with no model and no tolerance. Its average is in the sensors' own units."""

    def __init__(self, sensors: Floats, reference: Floats, seconds: float, lag: float | None):
        """`sensors` and `reference` are the least that the tolerance of each may be."""
        super().__init__(lambda rows: rows, lambda _: reference, True, seconds, lag)
        self._least = sensors

    def _estimate_unit(self, latest: Floats) -> tuple[Floats, Floats, Average | None]:
        own = np.maximum(self._sensors.own_tolerance(), self._least)
        unit = self._sensors.estimate(np.maximum(own, np.finfo(np.float32).tiny))
        tolerance = self._tolerance(latest)
        if self._reference and self._reference.latest is not None:
            tolerance = np.maximum(tolerance, self._reference.own_tolerance())
        if unit is None:
            return tolerance, np.empty(0), None
        return tolerance, unit.mean, replace(unit, settled=all(unit.bound <= LEFT_SHARE * own))


def _describe(who: str, estimate: Average | None) -> str:
    def listed(values: Floats) -> str:
        return ", ".join(f"{float(f'{value:.2g}'):g}" for value in values)

    if estimate is None:
        return f"{who} has given too few readings yet"
    if estimate.swing:
        return f"{who} swings by {estimate.swing:.2g}"
    return f"{who} has about {listed(estimate.left)} to go (at most {listed(estimate.bound)})"


def settle(
    sense: Callable[[], Floats],
    outputs: Callable[[Floats], Floats],
    tolerance: Callable[[Floats], Floats],
    instrument: Instrument | None = None,
    *,
    seconds: float = SETTLE_SECONDS,
    lag: float | None = None,
    show: Callable[[str], None] = lambda _: None,
    clock: Clock | None = None,
) -> Settled:
    """Read the unit's sensors and the reference until both have settled.

    `outputs` turns rows of sensors into rows of outputs, and `tolerance` gives the tolerances at
    one row of outputs. `show` is told what is left, once in each window of `seconds`.
    """
    watch = PointWatch(outputs, tolerance, instrument is not None, seconds, lag)
    return wait_for(watch, sense, instrument, show, clock or Clock())


def wait_for(
    watch: PointWatch,
    sense: Callable[[], Floats],
    instrument: Instrument | None,
    show: Callable[[str], None],
    clock: Clock,
) -> Settled:
    """Give readings to `watch` until it has its point."""
    with instrument.listening() if instrument else nullcontext(list) as heard:
        started = shown = clock.now()
        while True:
            for _ in range(_READINGS_PER_ESTIMATE):
                clock.sleep(watch.seconds / _READINGS_PER_WINDOW)
                sensors = sense()
                watch.add_sensors(clock.now() - started, sensors)
                for reading in heard():
                    watch.add_reference(replace(reading, time=reading.time - started))
            now = clock.now()
            if point := watch.result(now - started):
                return point
            if now - shown >= max(watch.seconds, 1):
                shown = now
                show(f"{now - started:.0f} s: {watch.status}")
