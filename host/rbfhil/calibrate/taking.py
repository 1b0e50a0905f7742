"""Taking a point from a unit: its settled sensors, its own reading, and the reference."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from rbfhil.arrays import Floats
from rbfhil.calibrate import ratios
from rbfhil.calibrate.domain import Domain, indications, steady_readings
from rbfhil.calibrate.evidence import reading_columns
from rbfhil.calibrate.loop import HysteresisLoop
from rbfhil.calibrate.measurement import tolerances_of
from rbfhil.calibrate.record import Point, Recheck, Record, now
from rbfhil.calibrate.travel import Travel, turning_points
from rbfhil.errors import InputError
from rbfhil.instruments import Instrument
from rbfhil.instruments.clock import Clock
from rbfhil.instruments.settling import Settled, settle
from rbfhil.link.device import Device
from rbfhil.link.unit import Snapshots
from rbfhil.model import formula
from rbfhil.model.file import from_document
from rbfhil.model.model import Model
from rbfhil.model.tolerance import allowed_at
from rbfhil.verify.probes import settling_samples

STILL_THERE = 0.25
"""A value still holds while the sensors stay within this share of the tolerance."""

# Samples of noise that are put through a model's filters. More give a steadier figure.
_FILTERED_SAMPLES = 8192
# As a share of the tolerance. Measuring less noise than this anew would only cost a window.
_NOISE_THAT_MATTERS = 0.2
_READINGS_FOR_NOISE = 40
_PATIENCE_SECONDS = 20.0
# Sensors have turned if they were this many standard deviations of their noise from where they end.
_A_TURN = 5.0


def check_sensors(device: Device, model: Model) -> None:
    """Refuse a unit whose points can only come from a file."""
    sensors = len(device.sense()) if device.can_sense else 0
    if sensors != len(model.channels):
        raise InputError(
            f"the model has {len(model.channels)} inputs to measure, and the unit's firmware "
            f"reads {sensors} sensors. Give the points with --points FILE"
        )


@dataclass(frozen=True)
class Taken:
    """All of a point but its true values, which someone may yet have to type."""

    model: Model
    settled: Settled
    scatter: Floats
    shown: Floats | None
    via: tuple[tuple[float, ...], ...] = ()
    follows_gap: bool = False

    @property
    def inputs(self) -> Floats:
        """As one row."""
        return np.tile(self.settled.inputs, (1, self.model.lags))

    def point(self, reference: tuple[float, ...]) -> Point:
        settled = self.settled
        sides = [settled.unit, *filter(None, [settled.reference])]
        return Point(
            tuple(self.inputs[0].tolist()),
            reference,
            now(),
            noise=tuple(np.hypot.reduce([side.uncertainty for side in sides]).tolist()),
            unsettled=tuple(np.hypot.reduce([side.bound / 2 for side in sides]).tolist()),
            resolution=tuple(settled.reference.resolution.tolist()) if settled.reference else (),
            scatter=tuple(self.scatter.tolist()),
            shown=() if self.shown is None else tuple(self.shown.tolist()),
            via=self.via,
            follows_gap=self.follows_gap,
        )

    def indication(self, points: Sequence[Point]) -> Floats:
        """The model's, where the last of `points` is this one."""
        travel = Travel.of(self.model, points)
        return indications(self.model, self.inputs, travel and travel[np.array([-1])]).ravel()

    def recheck(self, index: int, point: Point, earlier: Sequence[Point] = ()) -> Recheck:
        model, true = self.model, np.array(point.reference)
        reading = self.indication([*earlier, point]) if self.shown is None else self.shown
        reading = true + formula.difference(model, reading, true)
        return Recheck(index, point, tuple(reading.tolist()), self.shown is not None)


class PointTaker:
    """It is set up for one run, and the model that is live in it."""

    def __init__(self, device: Device, record: Record, seconds: float, lag: float | None) -> None:
        assert record.terms
        self._device, self._seconds, self._lag = device, seconds, lag
        self.domain = Domain(record.found)
        self.live = from_document(record.new_model) if record.new_model else self.domain.model
        self._tolerances = tolerances_of(self.domain.model, record.terms)
        # An application whose sensors can be set is seen at the points later, with no waiting.
        signals, locked = device.signals, device.info.locked
        self._needs_readings = record.new_model or locked or not (signals and signals.settable)
        self.loop = HysteresisLoop.of(self.domain)
        self._sensed: list[Floats] = []
        """Since the last point that was kept, with any tries that came to nothing."""
        self.has_lost_track = True
        """Whether the sensors may have been anywhere since then."""

    def note_kept(self) -> None:
        """The point that was taken last is on record, with the way to it."""
        self._sensed, self.has_lost_track = [], False

    def allowed(self, true_values: Floats) -> Floats:
        return allowed_at(self._tolerances, true_values)

    def steady_enough(self, outputs: Floats) -> Floats:
        """A percentage of the reading allows nothing at zero, and the wait would never end."""
        domain = self.domain
        lowest = self.allowed(formula.exponentials(domain.model, domain.least))
        logged = ratios.logged_outputs(domain.model)
        least = np.where(logged, lowest, 0.02 * self.allowed(domain.spans))
        return np.maximum(self.allowed(outputs), least)

    def take(
        self,
        instrument: Instrument | None,
        show: Callable[[str], None],
        clock: Clock,
        applied: Floats | None = None,
    ) -> Taken:
        """The tolerance is that at what is `applied`, or failing that at what the unit reads."""

        def tolerance(outputs: Floats) -> Floats:
            return self.steady_enough(outputs if applied is None else applied)

        model = self.live
        watch = _Watch(self._device, model, self._seconds, clock)

        def sense() -> Floats:
            self._sensed.append(watch.sense())
            return self._sensed[-1]

        settled = settle(
            sense,
            lambda sensors: steady_readings(model, np.tile(sensors, model.lags)),
            tolerance,
            instrument,
            seconds=self._seconds,
            lag=self._lag,
            show=show,
            clock=clock,
        )
        settled = watch.with_true_scatter(settled, tolerance(settled.unit.mean))
        if self._needs_readings:
            at_rest = indications(model, np.tile(settled.inputs, (1, model.lags)))[0]
            watch.finish(at_rest, STILL_THERE * tolerance(at_rest), show)
        taken = Taken(model, settled, watch.scatter(settled), watch.shown)
        if not self.loop:
            return taken
        rows, signal = np.array([*self._sensed, settled.inputs]), self.loop.signal
        noise = rows[-1 - max(settled.unit.count, 2) :, signal].std()
        via = tuple(map(tuple, turning_points(rows, signal, _A_TURN * noise).tolist()))
        return replace(taken, via=via, follows_gap=self.has_lost_track)


class _Watch:
    """Keeps the sensors' values as they are read, and what the application shows meanwhile."""

    def __init__(self, device: Device, model: Model, seconds: float, clock: Clock) -> None:
        self._device, self._model, self._seconds, self._clock = device, model, seconds, clock
        self._columns = reading_columns(device, model)
        self._periods = np.array([item.period or 0.0 for item in model.channels])
        self._sensed: list[Floats] = []
        self._readings: list[tuple[float, Floats]] = []
        self.shown: Floats | None = None
        """The mean of the application's own readings, once they have settled."""
        if self._columns:
            device.poll_snapshots()  # Those that wait are of what was applied before.

    def sense(self) -> Floats:
        """An angle goes on past its seam, so that its mean is not on the far side of the turn."""
        sensors = self._device.sense()
        if self._sensed:
            turns = (sensors - self._sensed[-1]) / np.where(self._periods, self._periods, np.inf)
            sensors = sensors - self._periods * np.rint(turns)
        self._sensed.append(sensors)
        if self._columns:
            self._keep(self._device.poll_snapshots())
        return sensors

    def finish(self, at_rest: Floats, near: Floats, show: Callable[[str], None]) -> None:
        """A filter may still be on its way when the sensors have settled. It gets the samples that
        it needs, unless the reading comes near `at_rest` sooner."""
        left = needed = settling_samples(self._model)
        patience = _PATIENCE_SECONDS + 2 * (self._model.sample_period or 0)
        while self._readings:
            since = self._readings[-1][0] - self._seconds
            recent = [row for when, row in self._readings if when >= since]
            apart = formula.difference(self._model, np.array(recent), at_rest).mean(axis=0)
            self.shown = at_rest + apart
            if left <= 0 or (np.abs(apart) <= near).all():
                return
            if left == needed:
                show("waiting for the application's filters")
            left -= self._keep(self._device.fresh_snapshots(1, patience))
            if left <= 0:  # The window must not reach back into the approach.
                del self._readings[:-1]

    def _keep(self, snapshots: Snapshots) -> int:
        """Gives the number of samples that have passed."""
        rows = snapshots.readings[:, self._columns]
        self._readings += [(self._clock.now(), row) for row in rows if np.isfinite(row).all()]
        return len(snapshots) + snapshots.dropped

    def with_true_scatter(self, settled: Settled, tolerance: Floats) -> Settled:
        """A window with few readings reaches back into the approach, which would pass for noise.
        So noise that matters is measured anew, now that the sensors have settled."""
        if (settled.unit.scatter <= _NOISE_THAT_MATTERS * tolerance).all():
            return settled
        for _ in range(_READINGS_FOR_NOISE):
            self._clock.sleep(self._seconds / _READINGS_FOR_NOISE)
            self.sense()
        sensors = np.tile(self._sensed[-_READINGS_FOR_NOISE:], self._model.lags)
        scatter = steady_readings(self._model, sensors).std(axis=0, ddof=1)
        of_mean = np.minimum(settled.unit.uncertainty, scatter)
        unit = replace(settled.unit, scatter=scatter, uncertainty=of_mean, count=len(sensors))
        return replace(settled, unit=unit)

    def scatter(self, settled: Settled) -> Floats:
        """Of single readings. The model's filters lessen it, as they would for white noise."""
        model = self._model
        if not model.keeps_state:
            return settled.unit.scatter
        window = np.array(self._sensed[-max(settled.unit.count, 2) :])
        noisy = np.random.default_rng(0).choice(window, _FILTERED_SAMPLES)
        outputs = formula.evaluate(model, np.vstack([window.mean(axis=0), noisy]))
        scatter: Floats = formula.difference(model, outputs, outputs[0]).std(axis=0)
        return scatter
