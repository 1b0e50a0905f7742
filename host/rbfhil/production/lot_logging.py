"""Logging a fixture of units at a procedure's points. They need no model, and none is changed."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np

from rbfhil.arrays import Floats
from rbfhil.calibrate.prescribed import name_among
from rbfhil.calibrate.procedure import Procedure
from rbfhil.calibrate.record import now
from rbfhil.data.names import split_unit
from rbfhil.data.table import count, listed
from rbfhil.errors import InputError, unit_is
from rbfhil.files import FAMILY_LOG, PathLike, check_outputs
from rbfhil.instruments.settling import SETTLE_SECONDS, RawWatch, wait_for
from rbfhil.link.device import Device
from rbfhil.link.snapshots import Signal
from rbfhil.production.conductor import Seat, Tell
from rbfhil.production.family_log import FamilyLog
from rbfhil.production.fixture import Fixture
from rbfhil.production.lot import Lot
from rbfhil.production.slot import (
    Slot,
    give_serials,
    refuse_if_all_dropped,
    slots_of,
    work_on,
)
from rbfhil.production.stuck import CLEAR_MOVE, falls_short, stuck_error
from rbfhil.recording.run import readings_of

# The least shares of the points' range that stand in for a tolerance. A condition is logged as the
# unit feels it, so it need only be steady enough for the unit's parts to agree.
_SHARE_OF_TRUE_VALUE, _SHARE_OF_CONDITION = 0.001, 0.005
# A unit is stuck if a true value has made a clear move, and no signal has moved by this many
# standard uncertainties of a mean.
_REAL_MOVE = 10.0
# So is one whose sensor of a condition makes less than the first share of such a change. A row is
# then in doubt if it reads within the second share of the range of that, or further from its point.
_FOLLOWED_SHARE, _NEAR_A_CONDITION = 0.5, 0.1


def record_lot(
    fixture: Fixture,
    procedure: Procedure,
    path: PathLike,
    *,
    serials: Sequence[str] = (),
    force: bool = False,
    tell: Tell = lambda _: None,
) -> Lot:
    """Add the rows that the log at `path` lacks for these units, or with `force` all anew."""
    check_outputs({FAMILY_LOG: path}, inputs=procedure.paths)
    started, start, slots = now(), fixture.clock.now(), slots_of(fixture, tell)
    columns = _columns(procedure, slots)
    again = "again without --force" if force else "again"
    with unit_is(f"Every row is saved: run the same command {again} to go on"):
        with unit_is("Nothing was logged"):
            signals = [*columns.sensors, *columns.targets]
            log = FamilyLog(path, signals, procedure.document.points, fixture.simulated)
            give_serials(slots, serials, log.serials, force)
            _refuse_two_names(slots, log, path)
            anew = [slot.result.unique_id for slot in slots if force and not slot.error]
            log.set_aside((each, step) for each in anew for step in log.rows.get(each, ()))
        logger = _Logger(procedure, columns, log)
        jobs = {slot: partial(logger.work, slot) for slot in slots if not slot.error}
        work_on(fixture, procedure.document, (columns.names, columns.units), jobs, tell)
    results, seconds = tuple(slot.result for slot in slots), fixture.clock.now() - start
    return Lot(Path(path).stem, procedure.mark, results, started, seconds, "", fixture.simulated)


@dataclass(frozen=True)
class _Columns:
    sensors: tuple[Signal, ...]
    targets: tuple[Signal, ...]
    names: list[str]
    """Of the targets, as the points spell them."""
    conditions: list[str | None]
    """For each sensor, the name under which the points set it, if they do."""
    units: dict[str, str]


def _columns(procedure: Procedure, slots: Sequence[Slot]) -> _Columns:
    """A unit whose sensors are not those of most drops out."""
    offered = {}
    for slot in slots:
        with slot.alone(checking=True):
            if slot.device:
                offered[slot] = _sensors_of(slot.device), tuple(readings_of(slot.device))
    refuse_if_all_dropped(slots)
    sensors = Counter(own for own, _ in offered.values()).most_common(1)[0][0]
    for slot, (own, _) in offered.items():
        if own != sensors:
            others = f"its sensors are {listed(each.name for each in own)}, unlike the others'"
            slot.drop("unsuitable", InputError(others))
    readings = next(shown for own, shown in offered.values() if own == sensors)
    if procedure.model:
        readings = tuple(Signal(each.name, each.unit) for each in procedure.model.outputs)
    names = list(procedure.document.points[0])
    read = _named(readings, names)
    felt = _named(sensors, [name for name in names if name not in read])
    targets = list(read) or [name for name in names if name not in felt]
    if not read and len(targets) != 1:
        raise InputError(
            f"which of {listed(names)} is the true value? Name each condition as its sensor is "
            f"named, and no true value so. The sensors are {listed(s.name for s in sensors)}"
        )
    units = {name: split_unit(name)[1] for name in names}
    units |= {name: signal.unit for name, signal in (felt | read).items() if signal.unit}
    conditions = {signal: name for name, signal in felt.items()}
    true = tuple(read.get(name) or Signal(*split_unit(name)) for name in targets)
    return _Columns(sensors, true, targets, [conditions.get(each) for each in sensors], units)


def _named(signals: Sequence[Signal], names: Sequence[str]) -> dict[str, Signal]:
    """Those that the points name, in their own order."""
    return {
        name: signal
        for signal in signals
        for name in names
        if name_among(name, {signal.name: signal.unit})
    }


def _sensors_of(device: Device) -> tuple[Signal, ...]:
    """What `sense` gives, and so what a calibration will see."""
    width, declared, live = len(device.sense()), device.contract, device.live_model()
    for items in (
        declared.inputs if declared else (),
        live.channels if live else (),
        device.signals.sensors if device.signals else (),
    ):
        if len(items) == width:
            return tuple(Signal(each.name, each.unit) for each in items)
    return tuple(Signal(f"sensor_{number + 1}", "") for number in range(width))


def _refuse_two_names(slots: Sequence[Slot], log: FamilyLog, path: PathLike) -> None:
    """One unit would count as two of its family, or two as one."""
    for slot in slots:
        unique_id = slot.result.unique_id
        name = slot.result.serial or unique_id
        if name.startswith(("#", "=", "+", "-", "@")):
            raise InputError(f"in a log, the serial {name} would pass for a comment or a formula")
        for other, serial in log.serials.items() if unique_id else ():
            if (other == unique_id) != (serial == name):
                raise InputError(
                    f"{path} has unit {other} as {serial}, and a log can't change that"
                )


class _Logger:
    def __init__(self, procedure: Procedure, columns: _Columns, log: FamilyLog) -> None:
        self._document, self._columns, self._log = procedure.document, columns, log
        points = self._document.points
        values = {name: [point[name] for point in points] for name in points[0]}
        spans = {name: np.ptp(each) or abs(each[0]) or 1.0 for name, each in values.items()}
        self._spans = np.array([spans[name] for name in columns.names])
        self._condition_spans = np.array([spans[n] if n else 0.0 for n in columns.conditions])

    def work(self, slot: Slot, seat: Seat) -> None:
        unique_id, steps = slot.result.unique_id, len(self._document.points)
        rows = self._log.rows.setdefault(unique_id, {})
        with slot.alone():
            others = self._log.of_other_references(unique_id, seat.identity)
            if others and len(rows) < steps:
                self._log.set_aside((unique_id, step) for step in others)
                slot.say(f"Setting aside {count(len(others), 'row')}: taken with another reference")
            lacking = [step for step in range(steps) if step not in rows]
            for step in lacking:
                seat.apply(step)
                values, name = self._measure(slot, seat, step), slot.result.serial or unique_id
                self._log.add(unique_id, name, step, values, seat.identity)
                slot.say(f"{len(rows)} of {count(steps, 'point')} saved")
            slot.result = replace(slot.result, verdict="logged", cause=None, earlier=not lacking)

    def _measure(self, slot: Slot, seat: Seat, step: int) -> Floats:
        assert slot.device
        title = f"Point {step + 1}"
        watch = RawWatch(
            _SHARE_OF_CONDITION * self._condition_spans,
            _SHARE_OF_TRUE_VALUE * self._spans,
            self._document.settle or SETTLE_SECONDS,
            self._document.lag,
        )
        settled = wait_for(
            watch, slot.device.sense, seat, lambda text: slot.say(f"{title}, {text}", False), seat
        )
        true = seat.true_values(settled, self._columns.names, self._spans, [0.0] * len(self._spans))
        values = np.append(settled.inputs, true)
        self._refuse_stuck(slot.result.unique_id, values, settled.unit.uncertainty)
        self._refuse_stuck_condition(slot.result.unique_id, step, values)
        return values

    def _refuse_stuck(self, unique_id: str, values: Floats, uncertainty: Floats) -> None:
        """Either of two points that read the same may be the wrong one, so neither is kept."""
        is_signal, same = self._condition_spans == 0, []
        least = _REAL_MOVE * uncertainty + 1e-9 * abs(values[: len(is_signal)])
        for step, row in self._log.rows[unique_id].items():
            moved, changed = np.split(abs(values - row), [len(is_signal)])
            if any(changed > CLEAR_MOVE * self._spans) and all((moved <= least)[is_signal]):
                same.append(step)
        if same:
            self._log.set_aside((unique_id, step) for step in same)
            raise stuck_error(f"it reads the same as at point {same[0] + 1}")

    def _refuse_stuck_condition(self, unique_id: str, step: int, values: Floats) -> None:
        """Only changes are judged, since a unit's own sensor of a condition may have an offset."""
        rows, points = self._log.rows[unique_id], self._document.points
        steps = np.array(list(rows), int)
        for column, name in enumerate(self._columns.conditions):
            if name is None:
                continue
            span, read = self._condition_spans[column], np.array([rows[s][column] for s in rows])
            wanted = np.array([points[each][name] for each in steps])
            moved, changed = abs(read - values[column]), abs(wanted - points[step][name])
            lagging = falls_short(moved, changed, span, _FOLLOWED_SHARE)
            if lagging.any():
                near, first = _NEAR_A_CONDITION * span, lagging.argmax()
                in_doubt = steps[(moved <= near) | (abs(read - wanted) > near)]
                self._log.set_aside((unique_id, each) for each in in_doubt.tolist())
                raise stuck_error(
                    f"its {name} reads {read[first]:.4g} where {wanted[first]:g} was set, and "
                    f"{values[column]:.4g} where {points[step][name]:g} was"
                )
