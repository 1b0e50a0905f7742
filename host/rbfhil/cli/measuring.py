"""Measures a point at the bench: the unit's sensors, its own reading, and the reference."""

import time
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from rbfhil.arrays import Floats
from rbfhil.calibrate.domain import SAME_PLACE, Domain, indications, steady
from rbfhil.calibrate.evidence import reading_columns
from rbfhil.calibrate.measurement import tolerances_of
from rbfhil.calibrate.record import Point, Recheck, Record, Setpoint, now
from rbfhil.calibrate.typos import doubts
from rbfhil.calibrate.wording import readings, setting, signed
from rbfhil.cli.console import Console, say
from rbfhil.data import parse_number
from rbfhil.errors import CheckFailedError, InputError
from rbfhil.instruments import Bench, Instrument
from rbfhil.instruments.settling import Settled, settle
from rbfhil.link.device import Device
from rbfhil.link.unit import Snapshots
from rbfhil.model import formula
from rbfhil.model.file import from_document
from rbfhil.model.model import Model, Output
from rbfhil.model.tolerance import allowed_at
from rbfhil.report.chart import axis_label
from rbfhil.verify.probes import settling_samples

# A typed reference value still holds while the sensors stay within this share of the tolerance.
_STILL_THERE = 0.25
# Samples of noise that are put through a model's filters. More give a steadier figure.
_FILTERED_SAMPLES = 8192
# As a share of the tolerance. Measuring less noise than this anew would only cost a window.
_NOISE_THAT_MATTERS = 0.2
_READINGS_FOR_NOISE = 40
_PATIENCE_SECONDS = 20.0


@dataclass(frozen=True)
class Rig:
    """How points are measured."""

    device: Device
    console: Console
    seconds: float
    lag: float | None
    instrument: Instrument | None = None
    bench: Bench | None = None

    def apply(self, record: Record, index: int) -> None:
        point, domain = record.points[index], Domain(record.found)
        if self.bench:
            self.bench.apply(point.reference[0], point.inputs[1])
        else:
            where = setting(domain, Setpoint(point.reference, point.inputs))
            self.console.ask(f"To check the application, apply {where}. Then press Enter>")
            say("If it then waits for the sensors to move, change what is applied.")

    def measure_as_left(self, record: Record) -> Iterator[Recheck]:
        return Gauge(self, record).measure_as_left(record)


class Gauge:
    """A rig, set up for one run and the model that is live in it."""

    def __init__(self, rig: Rig, record: Record) -> None:
        assert record.terms
        self._rig, self._console = rig, rig.console
        self.domain = Domain(record.found)
        self._live = from_document(record.new_model) if record.new_model else self.domain.model
        self._tolerances = tolerances_of(self.domain.model, record.terms)
        # An application whose sensors can be set is seen at the points later, with no waiting.
        signals, locked = rig.device.signals, rig.device.info.locked
        self._needs_readings = record.new_model or locked or not (signals and signals.settable)

    def allowed(self, true_values: Floats) -> Floats:
        return allowed_at(self._tolerances, true_values)

    def measure(self, record: Record, suggested: Setpoint) -> Point | None:
        """None if the technician gives it up."""
        model, bench, instrument = self._live, self._rig.bench, self._rig.instrument
        gauge = bench.apply(suggested.outputs[0], suggested.inputs[1]) if bench else None
        say(f"Waiting for the sensors{' and the reference' * bool(instrument)} to settle...")
        settled, watch = self._settle(instrument)
        outputs = indications(model, np.tile(settled.inputs, (1, model.lags)))[0]
        sensors = readings(model.channels, settled.inputs)
        say(f"The unit reads {readings(model.outputs, outputs)} ({sensors}).")
        if gauge is not None:
            say(f"The simulated gauge shows {gauge:g}.")
        return self._believed_point(record, settled, watch)

    def measure_as_left(self, record: Record) -> Iterator[Recheck]:
        """Every point again, if that was asked for or the bench can set them. Otherwise the last
        one, which is most likely still applied."""
        rig, done = self._rig, {recheck.index for recheck in record.rechecks}
        everywhere = record.recheck == "all" or (rig.bench and not rig.instrument)
        say("", "Measuring the unit as left.")
        for index in range(0 if everywhere else len(record.points) - 1, len(record.points)):
            # Someone may have taken the last point away while the run was interrupted.
            asks = not rig.bench and (record.recheck == "all" or record.interrupted)
            while index not in done:
                answer = self._apply_again(record, index) if asks or rig.bench else ""
                if answer == "done":
                    return
                try:
                    recheck = None if answer == "skip" else self._recheck(record, index)
                except CheckFailedError as error:
                    say(f"Point {index + 1} was not measured again: {error}.")
                    if asks:
                        continue
                    recheck = None
                done.add(index)
                if recheck:
                    errors = np.subtract(recheck.reading, recheck.point.reference)
                    reading = readings(self._live.outputs, recheck.reading)
                    say(f"  {index + 1}: {reading}, error {', '.join(map(signed, errors))}")
                    yield recheck

    def _apply_again(self, record: Record, index: int) -> str:
        point = record.points[index]
        if self._rig.bench:
            self._rig.apply(record, index)
            return ""
        where = setting(self.domain, Setpoint(point.reference, point.inputs))
        cost = ", which rules out a PASS" * (record.recheck == "all")
        question = f"Apply {where} again. Enter measures; or type skip or done{cost}>"
        while (answer := self._console.ask(question).lower()) not in ("", "skip", "done"):
            pass
        return answer

    def _recheck(self, record: Record, index: int) -> Recheck | None:
        model, earlier, rig = self._live, record.points[index], self._rig
        settled, watch = self._settle(rig.instrument or rig.bench)
        inputs = np.tile(settled.inputs, (1, model.lags))
        # An instrument says what is applied. Without one, only the unit itself can.
        if settled.reference:
            applied, before = settled.reference.mean, np.array(earlier.reference)
        else:
            applied, before = steady(model, np.vstack([inputs, earlier.inputs]))
        has_new_value = settled.reference is not None or record.recheck == "all"
        near = _STILL_THERE * self._steady_enough(np.array(earlier.reference))
        moved = np.abs(formula.difference(model, applied, before))
        if (moved > (SAME_PLACE * self.domain.spans if has_new_value else near)).any():
            raise CheckFailedError("it is not what is applied now")
        if settled.reference or not has_new_value:
            true = tuple(applied.tolist()) if settled.reference else earlier.reference
            point: Point | None = self._point(settled, watch, true)
        else:
            point = self._believed_point(record, settled, watch)
        if point is None:
            return None
        own = watch.shown
        reading = indications(model, inputs)[0] if own is None else own
        reading = point.reference + formula.difference(model, reading, np.array(point.reference))
        return Recheck(index, point, tuple(reading.tolist()), own is not None)

    def _believed_point(self, record: Record, settled: Settled, watch: "_Watch") -> Point | None:
        while (reference := self._reference(settled)) is not None:
            point = self._point(settled, watch, reference)
            found = list(doubts(self.domain, record, point, self.allowed(np.array(reference))))
            if not found or self._console.agree(" ".join([*found, "Keep it?"])):
                return point
            if settled.reference:
                break
        return None

    def _settle(self, instrument: Instrument | None) -> tuple[Settled, "_Watch"]:
        model, rig = self._live, self._rig
        watch = _Watch(rig.device, model, rig.seconds)
        settled = settle(
            watch.sense,
            lambda sensors: steady(model, np.tile(sensors, model.lags)),
            self._steady_enough,
            instrument,
            seconds=rig.seconds,
            lag=rig.lag,
            show=lambda status: say(f"  {status}"),
        )
        settled = watch.with_true_scatter(settled, self._steady_enough(settled.unit.mean))
        if self._needs_readings:
            at_rest = indications(model, np.tile(settled.inputs, (1, model.lags)))[0]
            watch.finish(at_rest, _STILL_THERE * self._steady_enough(at_rest))
        return settled, watch

    def _steady_enough(self, outputs: Floats) -> Floats:
        """A percentage of the reading allows nothing at zero, and the wait would never end."""
        return np.maximum(self.allowed(outputs), 0.02 * self.allowed(self.domain.spans))

    def _point(self, settled: Settled, watch: "_Watch", reference: tuple[float, ...]) -> Point:
        sides = [settled.unit, *filter(None, [settled.reference])]
        return Point(
            tuple(np.tile(settled.inputs, self._live.lags).tolist()),
            reference,
            now(),
            noise=tuple(np.hypot.reduce([side.uncertainty for side in sides]).tolist()),
            unsettled=tuple(np.hypot.reduce([side.bound / 2 for side in sides]).tolist()),
            resolution=tuple(settled.reference.resolution.tolist()) if settled.reference else (),
            scatter=tuple(watch.scatter(settled).tolist()),
            shown=() if watch.shown is None else tuple(watch.shown.tolist()),
        )

    def _reference(self, settled: Settled) -> tuple[float, ...] | None:
        if settled.reference:
            return tuple(settled.reference.mean.tolist())
        values = []
        for output in self._live.outputs:
            if (value := self._typed(output)) is None:
                return None
            values.append(value)
        return tuple(values)

    def _typed(self, output: Output) -> float | None:
        question = f"Reference {axis_label(output.name, output.unit)}:"
        while (answer := self._console.ask(question)).lower() != "skip":
            # Nobody types thousands marks, and a value that is 1,000 times off gets queried.
            number = answer if "." in answer else answer.replace(",", ".")
            try:
                return parse_number(number.removesuffix(output.unit))
            except InputError as error:
                say(f"{error}. To give this point up, type skip.")
        return None


class _Watch:
    """Keeps the sensors' values as they are read, and what the application shows meanwhile."""

    def __init__(self, device: Device, model: Model, seconds: float) -> None:
        self._device, self._model, self._seconds = device, model, seconds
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

    def finish(self, at_rest: Floats, near: Floats) -> None:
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
                say("  waiting for the application's filters")
            left -= self._keep(self._device.fresh_snapshots(1, patience))
            if left <= 0:  # The window must not reach back into the approach.
                del self._readings[:-1]

    def _keep(self, snapshots: Snapshots) -> int:
        """Gives the number of samples that have passed."""
        rows = snapshots.readings[:, self._columns]
        self._readings += [(time.monotonic(), row) for row in rows if np.isfinite(row).all()]
        return len(snapshots) + snapshots.dropped

    def with_true_scatter(self, settled: Settled, tolerance: Floats) -> Settled:
        """A window with few readings reaches back into the approach, which would pass for noise.
        So noise that matters is measured anew, now that the sensors have settled."""
        if (settled.unit.scatter <= _NOISE_THAT_MATTERS * tolerance).all():
            return settled
        for _ in range(_READINGS_FOR_NOISE):
            time.sleep(self._seconds / _READINGS_FOR_NOISE)
            self.sense()
        sensors = np.tile(self._sensed[-_READINGS_FOR_NOISE:], self._model.lags)
        scatter = steady(self._model, sensors).std(axis=0, ddof=1)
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
