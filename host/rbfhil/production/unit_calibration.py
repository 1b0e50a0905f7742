"""One slot's calibration. The station stands in for the technician, and the run does the rest."""

from collections.abc import Iterator
from dataclasses import replace as replace_fields
from datetime import datetime

import numpy as np
from msgspec.structs import replace

from rbfhil.arrays import Floats
from rbfhil.calibrate import evidence, ratios, wording
from rbfhil.calibrate.domain import SAME_PLACE, Domain
from rbfhil.calibrate.prescribed import PrescribedPoints
from rbfhil.calibrate.procedure import Procedure
from rbfhil.calibrate.record import CheckName, Point, Recheck, Record, Terms
from rbfhil.calibrate.run import Run
from rbfhil.calibrate.taking import PointTaker, Taken, check_sensors
from rbfhil.calibrate.validity import would_void
from rbfhil.calibrate.visit import Visit, has_recent_points
from rbfhil.data.table import count
from rbfhil.errors import InputError
from rbfhil.files import PathLike
from rbfhil.instruments.settling import SETTLE_SECONDS
from rbfhil.production.conductor import Seat
from rbfhil.production.lot import Cause
from rbfhil.production.slot import DropOutError, Slot
from rbfhil.production.stuck import falls_short, stuck_error

# A sensor is stuck if it makes less than this share of the typical unit's move. No spread of gains
# or of temperature effects comes near that.
_STUCK_SHARE = 0.1
_CAUSES: dict[CheckName, Cause] = {
    "fit": "out of tolerance",
    "device": "arithmetic",
    "storage": "storage",
    "application": "application",
    "as left": "as left",
}


class UnitCalibration:
    """Call `check`, then `work` in the slot's own thread, and then `close`."""

    def __init__(
        self, slot: Slot, procedure: Procedure, terms: Terms, records: PathLike, since: datetime
    ) -> None:
        """`since` is when the unit came into this lot."""
        assert slot.device
        self._since = since
        self._slot, self._device, self._procedure = slot, slot.device, procedure
        self._terms, self._records = replace(terms, serial=slot.result.serial), records
        self._visit = Visit(slot.device, records, self, self._show_progress)
        self._seat: Seat
        self._run: Run | None = None
        self._is_ready = False

    def check(self) -> bool:
        """All that needs no source. Says whether there is work to do, which there is not for a unit
        that has had its verdict in this lot and is still as that left it."""
        visit, device = self._visit, self._device
        with self._slot.alone(checking=True), visit.telling():
            if not ((open_run := visit.history.open_run) and self._is_of_lot(open_run)):
                self._close_open_run()
            if record := self._earlier_verdict():
                self._end(record, earlier=True)
                return False
            if self._procedure.prepare(device):
                self._slot.say("It held no model, and was given the procedure's")
            # A second visit: the first must not take the model of an open run for that as found.
            probe = Visit(device, self._records)
            check_sensors(device, probe.found)
            terms = probe.checked_terms(replace(self._terms, laboratory=None))
            self._slot.result = replace_fields(self._slot.result, serial=terms.serial)
            if not evidence.limits(device, probe.found)[0](probe.found):
                raise InputError("it has no room to take an adjusted model")
            self._slot.say(f"Unit {device.info.unique_id} is ready")
            return True
        return False

    def work(self, seat: Seat) -> None:
        self._seat = seat
        with self._slot.alone(), self._visit.telling(), self._device.holding():
            if (open_run := self._visit.history.open_run) and self._objection_to(open_run):
                with seat.computing():  # Its certificate has charts.
                    self._close_open_run()
            self._run = self._visit.take_up(self._is_of_lot)
            if self._run is None:
                self._run = run = self._open_run()
                self._measure(run)
                self._slot.say("Deciding", lasting=False)
                with seat.computing():
                    assessed = run.assess()
                run.decide(assessed, self._confirm)
            self._is_ready = True
            self._slot.say("Checked", lasting=False)

    def close(self) -> None:
        """It needs no device and no source. Charts can't be drawn in several threads at once."""
        if self._run and self._is_ready:
            with self._slot.alone(), self._visit.telling():
                self._end(self._run.close())
        elif self._run:
            path = self._visit.archive.record_path(self._run.record.id)
            self._slot.result = replace_fields(self._slot.result, record_path=path)

    def apply(self, record: Record, index: int) -> None:
        self._slot.say(f"Waiting for point {index + 1} again, to see its own reading", False)
        self._seat.apply(record.points[index].step)

    def measure_as_left(self, record: Record) -> Iterator[Recheck]:
        """At whichever point is applied, which is the last unless a check has needed another."""
        if not record.rechecks:
            steps = [each.step for each in record.points]
            if (step := self._seat.apply(None)) not in steps:
                step = self._seat.apply(steps[-1])
            taken, point = self._take(record, self._taker(record), step, "As left")
            yield taken.recheck(steps.index(step), point)

    def _is_ours(self, record: Record) -> bool:
        """Whether a station took its points by this very procedure, and recently."""
        mark = record.terms and record.terms.procedure
        return bool(
            record.kind == "calibration"
            and mark
            and replace(mark, name=self._procedure.mark.name) == self._procedure.mark
            and all(point.step is not None for point in record.points)
            and has_recent_points(record)
        )

    def _is_of_lot(self, record: Record) -> bool:
        return self._is_ours(record) and record.started >= self._since

    def _objection_to(self, record: Record) -> str:
        """Why its points can't be joined by today's, or "" if they can."""
        if not (record.terms and self._is_ours(record)):
            return "too old, or not of this procedure's station"
        if not self._is_of_lot(record):
            return "of another lot"
        if record.identity != self._seat.identity:
            return f"taken with another reference, {record.identity or 'which gave no name'}"
        if (named := record.terms.instrument) and self._terms.instrument not in ("", named):
            return f"taken with another reference, {named}"
        return ""

    def _close_open_run(self) -> None:
        """Its points can't be applied again as they were, so no technician is offered."""
        Visit(self._device, self._records, closed=self._say_closed).take_up(lambda _: False)

    def _earlier_verdict(self) -> Record | None:
        history, device = self._visit.history, self._device
        last = next(reversed(history.records), None)
        if not (last and last.finished and self._is_of_lot(last)):
            return None
        has_stamp = device.keeps_stamps and not last.unstamped
        if history.mismatch(device) or (has_stamp and device.status().stamp != last.stamp_as_left):
            self._slot.say(f"It is not as run {last.id} left it, so it is measured anew")
            return None
        return last

    def _open_run(self) -> Run:
        visit, identity = self._visit, self._seat.identity
        if (earlier := visit.unfinished()) and earlier.verdict == "unfinished":
            points = f"the {count(len(earlier.points), 'point')} of run {earlier.id}"
            if not (objection := self._objection_to(earlier)):
                self._slot.say(f"Going on from {points}, begun {wording.moment(earlier.started)}")
                return visit.measure_on(earlier, self._terms, identity, recheck="last")
            self._slot.say(f"Leaving out {points}: {objection}. It is measured anew")
        last = next(reversed(visit.history.records), None)
        if last and last.phase == "measuring" and not last.points and self._is_ours(last):
            (visit.abandon if last.dropped else visit.archive.forget)(last)
        terms = visit.checked_terms(self._terms, identity)
        return visit.begin_calibration(terms, identity=identity, recheck="last")

    def _measure(self, run: Run) -> None:
        taker, steps = self._taker(run.record), len(self._procedure.setpoints)
        prescribed = _prescribed(run.record)
        for index, point in reversed(list(enumerate(run.record.points))):
            if miss := prescribed.miss(point.step or 0, point):
                self._slot.say(f"Taking a point again: {miss}")
                run.drop(index)
        for step in sorted(set(range(steps)) - {point.step for point in run.record.points}):
            self._seat.apply(step)
            _, point = self._take(run.record, taker, step, f"Point {step + 1}")
            self._refuse_stuck(run, taker.domain, point)
            run.add(point)
            self._slot.say(f"{len(run.record.points)} of {count(steps, 'point')} saved")

    def _taker(self, record: Record) -> PointTaker:
        document = self._procedure.document
        return PointTaker(self._device, record, document.settle or SETTLE_SECONDS, document.lag)

    def _take(
        self, record: Record, taker: PointTaker, step: int, title: str
    ) -> tuple[Taken, Point]:
        seat, model = self._seat, self._procedure.model
        assert model
        applied = np.array(self._procedure.setpoints[step].outputs)
        self._slot.say(f"{title}: settling", lasting=False)
        taken = taker.take(
            seat, lambda text: self._slot.say(f"{title}, {text}", False), seat, applied
        )
        spans = np.ptp([each.outputs for each in self._procedure.setpoints], axis=0)
        spans = np.where(spans > 0, spans, taker.domain.spans)
        spans = np.where(ratios.logged_outputs(model), taker.domain.spans_at(applied), spans)
        periods = [output.period or 0.0 for output in model.outputs]
        true = seat.true_values(taken.settled, [o.name for o in model.outputs], spans, periods)
        limits = zip(model.outputs, taken.scatter, taker.steady_enough(applied), strict=True)
        for output, scatter, allowed in limits:
            if scatter > allowed:
                raise DropOutError(
                    "noisy",
                    f"its single readings of {output.name} scatter by "
                    f"{wording.error(scatter, output.unit)} at point {step + 1}, and the tolerance "
                    f"is {wording.error(allowed)}",
                )
        point = replace(taken.point(tuple(true.tolist())), step=step)
        if miss := _prescribed(record).miss(step, point):
            raise DropOutError("off point", f"its {miss}")
        return taken, point

    def _refuse_stuck(self, run: Run, domain: Domain, point: Point) -> None:
        """Either of two points that read the same may be the wrong one, so neither is kept."""
        if not (points := run.record.points):
            return
        typical = np.array([each.inputs for each in self._procedure.setpoints])
        typical = typical[:, : len(domain.model.channels)]
        width = typical.shape[1]
        periods = np.array([item.period or np.inf for item in domain.model.channels])

        def apart(steps: Floats) -> Floats:
            return np.asarray(np.minimum(abs(steps) % periods, periods - abs(steps) % periods))

        expected = apart(typical[np.array([each.step for each in points])] - typical[point.step])
        moved = apart((run.record.inputs - point.inputs)[:, :width])
        ranges = (domain.high - domain.low)[:width]
        short = falls_short(moved, expected, np.ptp(typical, axis=0), _STUCK_SHARE)
        rows, columns = np.nonzero(short & (expected > SAME_PLACE * ranges))
        if len(rows):
            for row in sorted(set(rows.tolist()), reverse=True):
                run.drop(row)
            steps = " and ".join(str((each.step or 0) + 1) for each in (points[rows[0]], point))
            name = domain.model.channels[columns[0]].name
            raise stuck_error(f"its {name} reads much the same at points {steps}")

    def _confirm(self, outcome: Record) -> bool:
        if warning := would_void(self._visit.history, outcome):
            self._slot.say(warning)
        return True

    def _show_progress(self, label: str, done: int, total: int) -> None:
        self._seat.go_on()
        self._slot.say(label, lasting=False)

    def _say_closed(self, record: Record) -> None:
        self._slot.say(f"Run {record.id} was interrupted. {wording.verdict(record)}")

    def _end(self, record: Record, earlier: bool = False) -> None:
        archive = self._visit.archive
        certificate = archive.certificate_path(record.id)
        without_family = record.findings.without_family if record.findings else ""
        self._slot.result = replace_fields(
            self._slot.result,
            verdict=record.verdict,
            serial=record.terms.serial if record.terms else "",
            cause=None if record.passed else _cause_of(record),
            reasons=(*filter(None, [without_family]), *record.reasons),
            record=record,
            record_path=archive.record_path(record.id),
            certificate_path=certificate if certificate.exists() else None,
            earlier=earlier,
        )
        self._slot.say(wording.verdict(record), lasting=False)


def _prescribed(record: Record) -> PrescribedPoints:
    """As its verdict will have them."""
    assert record.terms
    return PrescribedPoints(record.found, record.terms)


def _cause_of(record: Record) -> Cause:
    against = (name for name, check in record.checks.items() if check.finding == record.verdict)
    name: CheckName = next(against, "fit")
    return (
        "too little evidence"
        if (name, record.verdict) == ("fit", "inconclusive")
        else _CAUSES[name]
    )
