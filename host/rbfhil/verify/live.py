"""Puts the application under test: its own reading, beside what its live model gives."""

import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, field, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from rbfhil.arrays import Floats, finite_rows
from rbfhil.data.names import same_unit
from rbfhil.errors import DeviceError, InputError
from rbfhil.link.device import Device
from rbfhil.link.info import DeviceInfo
from rbfhil.link.unit import Signal, Signals, Snapshots, Status
from rbfhil.model import contract, formula
from rbfhil.model.contract import without_unit
from rbfhil.model.model import Input, Model
from rbfhil.model.tolerance import ToleranceSpec
from rbfhil.progress import Progress, silent
from rbfhil.protocol.messages import Origin
from rbfhil.verify.accuracy import Limits, Score
from rbfhil.verify.readings import Findings, ReadingCheck, wrong_pace
from rbfhil.verify.run import given_rows

# Longer gives sensors more time to move and filters to forget, and holds up a doubtful push.
WATCH_SECONDS, WATCH_SECONDS_WITH_FILTERS = 3.0, 20.0
# More snapshots and probes would catch a rarer fault, and make every push slower.
_SNAPSHOTS = 16
_PROBES = 16
_POLL_SECONDS = 0.005
_WHOLE_RANGE = 0.99
_PROBE_MARGIN = 0.01  # Of the range, so that rounding a probe does not push it outside.
_END_MARGIN = 5e-4  # The same for the probes at the ends, which count only if they stay inside.


@dataclass(frozen=True, eq=False)
class LiveVerdict:
    """True in a test when it passed. A check that proved too little neither passes nor fails."""

    where: str
    device: DeviceInfo
    name: str
    status: Status
    model: Model | None
    """The live one."""
    failure: str | None = None
    unchecked: str | None = None
    """Why the check could not be made, or could not have failed."""
    due: bool = True
    """False if the firmware shows no reading for this model, so that there is nothing to check."""
    sensors: Floats = field(default_factory=lambda: np.empty((0, 0)))
    """The model's inputs in each snapshot that was compared."""
    mismatches: int = 0
    sensors_set: bool = False
    """Whether the test set the sensors, besides watching the real ones."""
    outputs: Floats | None = None
    """The application's readings for the rows that were given."""
    errors: Score | None = None
    limits: Limits | None = None
    worst_sample: int | None = None
    """The given row that the failure speaks of, counted from 1."""

    @property
    def passed(self) -> bool:
        return self.failure is None and self.unchecked is None

    @property
    def partial(self) -> str | None:
        """The part of the range in which readings were compared, unless that was all of it."""
        if self.model is None or not len(self.sensors):
            return "none of its range"
        parts = []
        for item, low, high in self._covered():
            width = item.max - item.min
            share = (min(high, item.max) - max(low, item.min)) / width if width else 1
            if share < _WHOLE_RANGE:
                span = f"{without_unit(item.name, item.unit)} {low:.4g} to {high:.4g} {item.unit}"
                parts.append(f"{span.rstrip()}, {max(share, 0):.0%} of its range")
        return "; ".join(parts) or None

    def __bool__(self) -> bool:
        return self.passed

    def __repr__(self) -> str:
        return "\n".join(self.lines())

    def facts(self) -> dict[str, object]:
        """Plain data, for JSON."""
        return {
            "passed": self.passed,
            "failure": self.failure,
            "unchecked": self.unchecked,
            "due": self.due,
            "partial": self.partial,
            "name": self.name,
            "samples": len(self.sensors),
            "mismatches": self.mismatches,
            "sensors_set": self.sensors_set,
            "covered": {item.name: [low, high] for item, low, high in self._covered()},
            "errors": self.errors and asdict(self.errors),
            **({} if self.limits is None else self.limits.facts()),
            "where": self.where,
            **self.device.facts(),
        }

    def summary(self) -> dict[str, str]:
        """Headings and their text, for a person."""
        stamp = f", from the {self.status.stamp}" if self.status.stamp else ""
        if self.status.origin is Origin.FACTORY:
            stamp = ", as built in. Only a push can show that the application would follow another"
        lines = {"Ran on": self.where, "Live model": self.name + stamp if self.model else "none"}
        if len(self.sensors):
            source = "watched, then set by the test" if self.sensors_set else "watched"
            spans = (
                f"{without_unit(item.name, item.unit)} {low:.6g} to {high:.6g} {item.unit}".rstrip()
                for item, low, high in self._covered()
            )
            lines["Sensors"] = f"{', '.join(spans)} ({source})"
            lines["Readings"] = f"{len(self.sensors):,} compared, {self.mismatches:,} wrong"
        if self.errors and self.model:
            lines["Error"] = self.errors.describe(self.model)
        return lines | {"Verdict": self._verdict()}

    def lines(self) -> list[str]:
        return [f"{heading:<16}{text}" for heading, text in self.summary().items()]

    def sentence(self) -> str:
        """The outcome, for a command that made this check on its way."""
        if self.failure:
            return f"The application's own reading is wrong: {self.failure}"
        if self.unchecked:
            return f"The application's own reading was not checked: {self.unchecked}"
        how = "over the model's range" if self.sensors_set else "at the present sensor values"
        return f"The application's own reading follows it, in {len(self.sensors):,} snapshots {how}"

    def _verdict(self) -> str:
        if self.failure:
            return f"FAIL: {self.failure}"
        if self.unchecked or self.limits is None:
            return f"NOT CHECKED: {self.unchecked}"
        claim = "at these sensor values the application reads what its live model gives"
        return f"PASS: {claim}. {self.limits.coverage()}"

    def _covered(self) -> list[tuple[Input, float, float]]:
        columns = zip(self.model.channels if self.model else (), self.sensors.T, strict=False)
        return [(item, float(each.min()), float(each.max())) for item, each in columns if each.size]


def verify_live(
    device: Device,
    inputs: ArrayLike | None = None,
    targets: ArrayLike | None = None,
    *,
    name: str | None = None,
    tolerance: ToleranceSpec | None = None,
    max_rmse: ToleranceSpec | None = None,
    seconds: float | None = None,
    at_rest: bool = False,
    previous: Model | None = None,
    stimuli: Sequence[Callable[[], object]] = (),
    progress: Progress = silent,
) -> LiveVerdict:
    """Check that the application's own reading is what its live model gives for its sensors.

    The real sensors are watched for up to `seconds`, and again after each of `stimuli`, which may
    move them. That only reads, so it works on a locked unit. Where the application allows it, the
    sensors are then set to each row of `inputs`, and to values over the model's range. `tolerance`
    and `max_rmse` bound the readings' errors against `targets`. `name` selects one of the unit's
    models, and `previous` is one that was live before, which the readings must not follow.
    With `at_rest`, each row of `inputs` is a steady state.
    """
    if name is not None:
        device.select(name)
    with device.holding():
        model, status = device.live_model(), device.status()
        verdict = LiveVerdict(device.where, device.info, device.name, status, model)
        if status.warning or model is None:
            return replace(verdict, failure=status.warning or "the unit has no live model")
        limits = Limits(model, tolerance, max_rmse)
        inputs, targets = given_rows(model, inputs, targets, limits)
        try:
            application = _Application(device, model, previous)
        except _CannotCheckError as reason:
            offered = bool(device.signals and device.signals.readings)
            due = offered and device.contract is not None
            return replace(verdict, unchecked=str(reason), due=due)
        verdict = replace(verdict, limits=limits, sensors_set=application.is_settable)
        if inputs is not None:
            application.refuse_rows_unless_settable()
        usual = WATCH_SECONDS_WITH_FILTERS if model.keeps_state else WATCH_SECONDS
        application.watch(usual if seconds is None else seconds, stimuli)
        outputs = application.drive(inputs, progress) if application.is_settable else None
    verdict = application.conclude(verdict)
    if outputs is None or targets is None:
        return replace(verdict, outputs=outputs)
    verdict = replace(verdict, outputs=outputs, errors=Score.of(model, outputs, targets))
    if not verdict.failure and (shortfall := limits.shortfall(outputs, targets)):
        return replace(verdict, failure=shortfall.reason, worst_sample=shortfall.sample)
    return verdict


class _CannotCheckError(Exception):
    pass


class _Row(NamedTuple):
    number: int
    seconds: float
    inputs: Floats
    readings: Floats


class _Application:
    """Gathers the application's snapshots as rows of the model's inputs and outputs."""

    def __init__(self, device: Device, model: Model, previous: Model | None) -> None:
        signals = device.signals
        if signals is None or not signals.readings:
            raise _CannotCheckError("this firmware does not show its reading to the host")
        self._device, self._model = device, model
        wanted = contract.Contract.of(model)
        self._sensor_columns = _columns("sensor", signals.sensors, wanted.inputs)
        self._reading_columns = _columns("reading", signals.readings, wanted.outputs)
        self._signals = Signals(
            tuple(signals.sensors[column] for column in self._sensor_columns),
            tuple(signals.readings[column] for column in self._reading_columns),
            signals.settable,
        )
        self._check = ReadingCheck(model, self._signals.sensors, self._signals.readings, previous)
        self._rows: list[_Row] = []
        self._first: int | None = None
        self._recent: dict[int, Floats] = {}
        self._waited = 0.0
        self._ignored_settings = 0

    @property
    def is_settable(self) -> bool:
        """Filters would remember a test's values, and spoil the reading long after it."""
        return self._signals.settable and not (self._device.info.locked or self._model.keeps_state)

    def refuse_rows_unless_settable(self) -> None:
        if not self._signals.settable:
            why = "this one does not let a test set its sensors"
        elif self._device.info.locked:
            why = "this unit is locked"
        elif self._model.lags > 1 or self._model.keeps_state:
            why = "this one keeps a history of its sensors by its own clock"
        else:
            return
        raise InputError(f"data can't be run through the application: {why}. Leave the data out")

    def watch(self, seconds: float, stimuli: Sequence[Callable[[], object]]) -> None:
        """Stops as soon as waiting longer could not change the outcome."""
        self._start_watching()
        for stimulate in stimuli:
            stimulate()
            self._collect(2, seconds)
        self._waited, deadline = seconds, time.monotonic() + seconds
        self._collect(1 if self.is_settable else _SNAPSHOTS, seconds)
        if self.is_settable or not self._rows:
            return
        while time.monotonic() < deadline and self._judge().doubt:
            self._collect(len(self._rows), deadline - time.monotonic())

    def drive(self, rows: Floats | None, progress: Progress) -> Floats | None:
        """Set the sensors to each row, and then over the range. Gives the rows' readings."""
        given = np.empty((0, len(self._model.channels))) if rows is None else rows
        settings = np.vstack([given, _probes(self._model)])
        readings = np.full((len(settings), len(self._model.outputs)), np.nan)
        if rows is None and not self._rows:
            return None  # A silent application would not answer to a setting either.
        try:
            for row in np.flatnonzero(finite_rows(settings)).tolist():
                readings[row] = self._set(settings[row])
                progress("Running the application", row + 1, len(settings))
        finally:
            with suppress(DeviceError):  # The unit also lets go by itself when the host is silent.
                self._device.release_sensors()
        return None if rows is None else readings[: len(rows)]

    def conclude(self, verdict: LiveVerdict) -> LiveVerdict:
        if not self._rows:
            silence = f"the application showed no reading in {self._waited:g} seconds"
            return replace(verdict, unchecked=silence, sensors_set=False)
        if self._device.contract is None and all(
            np.isnan(row.readings).all() for row in self._rows
        ):
            unused = "the application makes no reading with this model"
            return replace(verdict, unchecked=unused, due=False)
        found = self._judge()
        ignored = "the application did not take the sensor values that the test set"
        return replace(
            verdict,
            failure=found.failure,
            unchecked=ignored if self._ignored_settings and not found.failure else found.doubt,
            sensors=np.array([row.inputs for row in self._rows])[found.compared],
            mismatches=int(found.wrong.sum()),
        )

    def _judge(self) -> Findings:
        numbers, seconds, inputs, readings = map(np.array, zip(*self._rows, strict=True))
        found = self._check.judge(inputs, readings, np.diff(numbers, prepend=0) != 1)
        if pace := wrong_pace(self._model, numbers, seconds):
            return replace(found, failure=pace, doubt=None)
        return found

    def _set(self, values: Floats) -> Floats:
        names = (sensor.name for sensor in self._signals.sensors)
        snapshot = self._device.set_sensors(dict(zip(names, values.tolist(), strict=True)))
        taken = snapshot.sensors[0, self._sensor_columns]
        steps = np.abs([sensor.step for sensor in self._signals.sensors])
        self._ignored_settings += not np.all(
            np.abs(taken - values) <= steps + 1e-6 * np.abs(values)
        )
        self._keep(snapshot)
        if self._model.lags > 1:
            self._start_watching()
            self._collect(1, WATCH_SECONDS)
        return np.asarray(snapshot.readings[0, self._reading_columns])

    def _start_watching(self) -> None:
        self._device.poll_snapshots()
        self._first = None

    def _collect(self, count: int, seconds: float) -> None:
        """Wait for `count` more rows."""
        deadline, goal = time.monotonic() + seconds, len(self._rows) + count
        while len(self._rows) < goal and time.monotonic() < deadline:
            time.sleep(_POLL_SECONDS)
            if len(snapshots := self._device.poll_snapshots()):
                if self._first is None:  # The very first may be of a sample that had already begun.
                    self._first = int(snapshots.sequence[0]) + 1
                self._keep(snapshots, self._first)

    def _keep(self, snapshots: Snapshots, first: int = 0) -> None:
        """Keep each snapshot from `first` on whose whole window of sensor values is known."""
        columns = snapshots.seconds, snapshots.sensors, snapshots.readings
        for number, seconds, sensors, readings in zip(
            snapshots.sequence.tolist(), *columns, strict=True
        ):
            self._recent[number] = sensors[self._sensor_columns]
            window = [number - lag for lag in range(self._model.lags)]
            if window[-1] >= first and all(each in self._recent for each in window):
                inputs = np.hstack([self._recent[each] for each in window])
                self._rows.append(_Row(number, seconds, inputs, readings[self._reading_columns]))


def _columns(role: str, signals: Sequence[Signal], wanted: Sequence[contract.Signal]) -> list[int]:
    """By name and never by place, or swapped inputs would pass."""
    columns = {name: column for column, name in enumerate(contract.by_bare_name(signals))}
    for item in wanted:
        if item.name not in columns:
            offered = ", ".join(columns) or "none"
            raise _CannotCheckError(f"the unit has no {role} named {item.name} (it has {offered})")
        unit = signals[columns[item.name]].unit
        if unit and item.unit and not same_unit(unit, item.unit):
            raise _CannotCheckError(
                f"the unit's {role} {item.name} is in {unit}, and the model's is in {item.unit}"
            )
    return [columns[item.name] for item in wanted]


def _probes(model: Model) -> Floats:
    """A Latin hypercube, in which each sensor goes over its range in an order of its own. Then the
    corners with each output's extremes, where an application's own limits would show."""
    spread = formula.spread_inputs(model, 4096)[:, : len(model.channels)]
    places = np.linspace(_PROBE_MARGIN, 1 - _PROBE_MARGIN, _PROBES)
    levels = np.quantile(spread, places, 0, method="nearest")
    low, middle, high = np.quantile(
        spread, [_END_MARGIN, 0.5, 1 - _END_MARGIN], 0, method="nearest"
    )
    corners = np.unique(np.where(spread > middle, high, low), axis=0)
    outputs = formula.evaluate(model, np.tile(corners, model.lags))
    extremes = corners[np.r_[outputs.argmin(axis=0), outputs.argmax(axis=0)]]
    ends = np.unique(np.vstack([low, high, extremes]), axis=0)
    return np.vstack([np.random.default_rng(0).permuted(levels, axis=0), ends])
