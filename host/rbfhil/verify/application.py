"""A unit's application as a test meets it: sensors to set, and snapshots as rows of the model's."""

import time
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from rbfhil.arrays import Floats
from rbfhil.data.names import same_unit
from rbfhil.errors import DeviceError
from rbfhil.link.device import Device
from rbfhil.link.unit import Signal, Snapshots
from rbfhil.model import contract
from rbfhil.model.model import Model
from rbfhil.verify.readings import SeenSamples

# Shorter would overrun a shallow buffer of snapshots less often, and keep the line busier.
_POLL_SECONDS = 0.003
# A sample is late after this many usual periods and a tick of the clock. Less would excuse more
# restarts of the filters, and more would fail an application that restarts after one lost sample.
_LATE_PERIODS, _CLOCK_TICK_SECONDS = 1.5, 0.001


class CannotCheckError(Exception):
    """Its text says why, and what would settle it."""


class _Row(NamedTuple):
    number: int
    seconds: float
    inputs: Floats
    readings: Floats
    setting: int
    at_rest: bool
    follows_gap: bool


class Application:
    def __init__(self, device: Device, model: Model) -> None:
        signals = device.signals
        if signals is None or not signals.readings:
            raise CannotCheckError("this firmware does not show its reading to the host")
        self._device, self._model, self._signals = device, model, signals
        wanted = contract.Contract.of(model)
        self._sensor_columns = _columns("sensor", signals.sensors, wanted.inputs)
        self._reading_columns = _columns("reading", signals.readings, wanted.outputs)
        self.sensors = [signals.sensors[column] for column in self._sensor_columns]
        self.readings = [signals.readings[column] for column in self._reading_columns]
        self._rows: list[_Row] = []
        self._first: int | None = None
        self._recent: dict[int, Floats] = {}
        self._setting: int | None = None
        self._heard_at = time.monotonic()
        self.unbroken = 0
        """How many of the latest samples are known with no gap between them."""
        self.held = 0
        """How many of those had the values of the latest `hold`."""
        self.dropped = False
        """Whether the unit has overwritten snapshots that the host needed."""
        self.own_restarts = False
        """Whether the application is known to restart its filters itself."""

    def __len__(self) -> int:
        return len(self._rows)

    @property
    def latest(self) -> _Row:
        return self._rows[-1]

    @property
    def why_not_settable(self) -> str | None:
        if not self._signals.settable:
            return "this one does not let a test set its sensors"
        return "this unit is locked" if self._device.info.locked else None

    @property
    def period(self) -> float:
        """The seconds from one sample to the next by the unit's clock, or 0 if not yet known."""
        first, last = self._rows[0], self.latest
        return float(last.seconds - first.seconds) / max(last.number - first.number, 1)

    @property
    def seconds_without_restart(self) -> float:
        """For how long since it started the unit vouches that the application restarted nothing."""
        row = next((row for row in reversed(self._rows) if row.at_rest), None)
        if row is None or self.own_restarts:
            return 0.0
        # Its clock need not have started at 0, and its samples need not have kept this pace.
        return max(0.0, min(float(row.seconds), row.number * self.period))

    def seen_samples(self) -> SeenSamples:
        numbers, seconds, inputs, readings, _, at_rest, gaps = map(
            np.array, zip(*self._rows, strict=True)
        )
        periods = np.where(gaps, np.nan, np.diff(seconds, prepend=np.nan))
        usual = np.nanmedian(periods) if np.isfinite(periods).any() else np.inf
        late = periods > _LATE_PERIODS * usual + _CLOCK_TICK_SECONDS
        return SeenSamples(numbers, seconds, inputs, readings, gaps, at_rest, late)

    def start_watching(self) -> None:
        self._device.poll_snapshots()
        self._first, self._heard_at = None, time.monotonic()

    def poll(self, patience: float) -> None:
        """Take in the snapshots that have come. There must be one every `patience` seconds."""
        time.sleep(_POLL_SECONDS)
        if len(snapshots := self._device.poll_snapshots()):
            if self._first is None:  # The very first may be of a sample that had already begun.
                self._first = int(snapshots.sequence[0]) + 1
            self._keep(snapshots, self._first)
        elif time.monotonic() - self._heard_at > patience:
            raise CannotCheckError(
                f"the application showed no reading in {patience:g} seconds. It must call "
                "rbf_snapshots_take for each sample; `verify --live --seconds S` waits longer"
            )

    def set(self, values: Floats) -> tuple[Floats, Floats]:
        """Set the sensors, and take in the first snapshot that has them, and no other. Returns its
        sensors and its readings, in the model's order."""
        snapshot = self._device.set_sensors(self._by_name(values))
        self._keep(snapshot)
        sensors, readings = snapshot.sensors[0], snapshot.readings[0]
        return sensors[self._sensor_columns], readings[self._reading_columns]

    def hold(self, values: Floats, at_rest: bool) -> None:
        """Set the sensors, and leave it to `poll` to follow every sample."""
        self._setting, self.held = self._device.inject(self._by_name(values), at_rest=at_rest), 0

    def release(self) -> None:
        self._setting, self.held = None, 0
        with suppress(DeviceError):  # The unit also lets go by itself when the host is silent.
            self._device.release_sensors()

    def took(self, values: Floats, sensors: Floats) -> bool:
        """Whether `sensors` are the `values` that were set, as nearly as they can be."""
        steps = np.abs([sensor.step for sensor in self.sensors])
        return bool(np.all(np.abs(sensors - values) <= steps + 1e-6 * np.abs(values)))

    def _by_name(self, values: Floats) -> dict[str, float]:
        return dict(zip((each.name for each in self.sensors), values.tolist(), strict=True))

    def _keep(self, snapshots: Snapshots, first: int = 0) -> None:
        """Keep each snapshot from `first` on whose whole window of sensor values is known."""
        self._heard_at = time.monotonic()
        self.own_restarts |= snapshots.own_restarts
        sensors = snapshots.sensors[:, self._sensor_columns]
        readings = snapshots.readings[:, self._reading_columns]
        settings, at_rest = snapshots.settings.tolist(), snapshots.at_rest.tolist()
        for row, number in enumerate(snapshots.sequence.tolist()):
            self._recent[number] = sensors[row]
            window = [number - lag for lag in range(self._model.lags)]
            if window[-1] >= first and all(each in self._recent for each in window):
                inputs = np.hstack([self._recent[each] for each in window])
                taken = number, snapshots.seconds[row], inputs, readings[row]
                self._append(_Row(*taken, settings[row], at_rest[row], follows_gap=True))

    def _append(self, row: _Row) -> None:
        if not (self._rows and self._model.keeps_state):
            return self._count(row)
        last = self.latest
        missed = range(last.number + 1, row.number)
        # Between two snapshots of one setting, every sample had the same values.
        if row.setting and row.setting == last.setting and (row.inputs == last.inputs).all():
            for number in () if row.at_rest else missed:
                self._count(row._replace(number=number, seconds=np.nan, follows_gap=False))
            return self._count(row._replace(follows_gap=False))
        self.dropped |= bool(missed)
        released = bool(last.setting and not row.setting and self._signals.restartable)
        return self._count(row._replace(follows_gap=bool(missed) or released))

    def _count(self, row: _Row) -> None:
        self._rows.append(row)
        self.unbroken = 1 if row.follows_gap else self.unbroken + 1
        self.held = min(self.held + 1, self.unbroken) if row.setting == self._setting else 0


def _columns(
    role: str, signals: Sequence[Signal], wanted: Sequence[contract.ContractSignal]
) -> list[int]:
    """By name and never by place, or swapped inputs would pass."""
    columns = {name: column for column, name in enumerate(contract.by_bare_name(signals))}
    remedy = "A check needs RBF_SNAPSHOTS to have the model's names and units"
    for item in wanted:
        if item.name not in columns:
            offered = ", ".join(columns) or "none"
            raise CannotCheckError(
                f"the unit has no {role} named {item.name} (it has {offered}). {remedy}"
            )
        unit = signals[columns[item.name]].unit
        if unit and item.unit and not same_unit(unit, item.unit):
            raise CannotCheckError(
                f"the unit's {role} {item.name} is in {unit}, and the model's is in {item.unit}. "
                + remedy
            )
    return [columns[item.name] for item in wanted]
