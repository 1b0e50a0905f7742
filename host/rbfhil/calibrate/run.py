"""The state machine of a calibration, a kept one or a rollback. Every transition is here.

    measuring -> decided -> stored -> checked -> closed
                    |                    `-> undoing -> closed
                    `-> closed

A run's phase is in its record, and each step saves the next before anything else is done. A step
may be taken twice, so a run that was interrupted anywhere is finished by the very same loop.
"""

from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import partial
from typing import Any, Protocol

from msgspec.structs import replace

from rbfhil.backups import SetAside, put_back
from rbfhil.calibrate import evidence
from rbfhil.calibrate.archive import Archive, History, is_live
from rbfhil.calibrate.certificate import write_certificate
from rbfhil.calibrate.points import check_points
from rbfhil.calibrate.record import (
    Check,
    CheckName,
    Dropped,
    Phase,
    Point,
    Recheck,
    Record,
    failed,
    now,
)
from rbfhil.calibrate.verdict import due, may_pass, verdict
from rbfhil.deploy import make_live
from rbfhil.errors import UNCHANGED, CheckFailedError, DeviceError, InputError
from rbfhil.link.device import Device
from rbfhil.link.unit import Stamp
from rbfhil.model.file import ModelDocument, from_document, to_document
from rbfhil.progress import Progress, silent

Confirm = Callable[[Record], bool]
"""Is shown the record as it would end, and says whether to store its new model."""


class Technician(Protocol):
    """Someone at the bench, for the checks that need the sensors to be moved."""

    def apply(self, record: Record, index: int) -> object:
        """Have what was applied for one of the record's points applied again."""

    def measure_as_left(self, record: Record) -> Iterable[Recheck]:
        """Measure the unit again, now that the record's new model is live."""


# The way back to measuring is for a unit that does not hold the run's model when it is taken up.
_FOLLOWING: dict[Phase, set[Phase]] = {
    "measuring": {"decided", "closed"},
    "decided": {"stored", "undoing", "closed", "measuring"},
    "stored": {"checked", "measuring"},
    "checked": {"undoing", "closed", "measuring"},
    "undoing": {"closed"},
    "closed": set(),
}


class Run:
    """`record` is always as it is on disk."""

    def __init__(
        self,
        record: Record,
        device: Device,
        archive: Archive,
        technician: Technician | None = None,
        progress: Progress = silent,
    ) -> None:
        self.record, self.device = record, device
        self._archive, self._technician, self._progress = archive, technician, progress
        self._name = device.name, device.name == device.names[0]

    def add(self, point: Point) -> None:
        points = (*self.record.points, point)
        check_points(self.record.found, points)
        self.save(points=points)

    def drop(self, index: int) -> None:
        """The record keeps it, apart from the points that count."""
        points = list(self.record.points)
        dropped = (*self.record.dropped, Dropped(points.pop(index), now()))
        self.save(points=tuple(points), dropped=dropped)

    def save(self, record: Record | None = None, **changes: Any) -> None:
        record = replace(record or self.record, **changes)
        before, after = self.record.phase, record.phase
        assert after == before or after in _FOLLOWING[before], f"no way from {before} to {after}"
        self.record = self._archive.save(record)

    def assess(self) -> Record:
        """The record as it would end if the checks still to come passed. Nothing is changed."""
        record = evidence.assess(self.record, self.device)
        return _judged(record, dict.fromkeys(due(record), evidence.PASSED) | record.checks)

    def decide(self, assessed: Record, confirm: Confirm) -> None:
        """End the measuring, and go on as far as `advance` does."""
        declined = assessed.committed and not confirm(assessed)
        self.save(assessed, phase="decided", verdict="unfinished", reasons=(), declined=declined)
        self.advance()

    def take_up(self) -> None:
        """Go on with a run that was interrupted. If the unit does not hold its model, its points
        wait for a new decision."""
        record = self.record
        if may_pass(record) and not (self._has_changed_unit() or self._holds(self._to_leave)):
            self.reopen()
        else:
            self.save(interrupted=True)
            self.advance()

    def reopen(self, **changes: Any) -> None:
        """Keep the points, and forget what was made of them."""
        blank = replace(
            self.record, findings=None, new_model=None, checks={}, rechecks=(), replayed=[]
        )
        self.save(blank, phase="measuring", application="", application_part="", **changes)

    def advance(self) -> None:
        """Do all that is left to do on the unit. `close` then needs no device."""
        steps = {
            "decided": self._store,
            "stored": self._check,
            "checked": self._stamp,
            "undoing": self._undo,
        }
        with self.device.holding():
            while (following := steps[self.record.phase]()) != "closed":
                self.save(phase=following)

    def close(self) -> Record:
        assert "closed" in {self.record.phase, *_FOLLOWING[self.record.phase]}
        self.record = close(self.record, self._archive, self.history())
        return self.record

    def abandon(self) -> None:
        self.save(phase="closed", verdict="abandoned")

    def history(self) -> History:
        return self._archive.history().of_model(*self._name)

    def unit_state(self) -> str:
        """What can be said of the unit. Each sentence is still true early in the next phase."""
        record, name = self.record, f"run {self.record.id}"
        again = "Run the same command again to finish it"
        if record.phase == "measuring":
            resume = ". Every point is saved: run the same command again to resume"
            return UNCHANGED + resume * bool(record.recheck)
        if record.phase == "closed":
            return f"The unit is as {name} left it, which ended as {record.verdict}"
        if record.phase == "undoing":
            return f"The unit may still have the new model of {name}, which did not pass. {again}"
        if not record.new_model or (record.phase == "decided" and not may_pass(record)):
            return f"{UNCHANGED}, and {name} is unfinished. {again}"
        if record.phase == "decided":
            return f"The unit has the old model or the new one of {name}, which is open. {again}"
        return f"The unit HAS the new model of {name}, which is unfinished. {again}"

    def _store(self) -> Phase:
        record = self.record
        if record.kind == "calibration" and "fit" not in record.checks:
            self.save(evidence.assess(record, self.device))  # Earlier versions kept no checks.
        if not may_pass(self.record):
            return "undoing" if self._has_changed_unit() else "closed"
        if not (self._has_changed_unit() or self._holds(record.model_as_found)):
            self.reopen()
            raise DeviceError("the unit's live model changed during the run")
        self._make_hold(self._unproved_stamp)
        return "stored"

    def _check(self) -> Phase:
        """Each finding is saved as it comes, so that no interruption can lose a failure."""
        if may_pass(self.record):
            self._make_hold(self._unproved_stamp)  # It may have learned in service meanwhile.
        if may_pass(self.record) and "application" not in self.record.checks:
            move = partial(self._technician.apply, self.record) if self._technician else None
            self.save(evidence.check_application(self.record, self.device, move, self._progress))
        wanted = "as left" in set(due(self.record)) - set(self.record.checks)
        if may_pass(self.record) and wanted and self._technician:
            for recheck in self._technician.measure_as_left(self.record):
                self.save(rechecks=(*self.record.rechecks, recheck))
            self.save(evidence.check_as_left(self.record, self.device))
        return "checked"

    def _stamp(self) -> Phase:
        """Only now does the unit say that it is calibrated."""
        if _succeeds(self.record):
            stamp = _judged(self.record).stamp_as_left
            self._make_hold(stamp)
            if _judged(self.record).passed and self.device.keeps_stamps:
                lacks_it = self.device.status().stamp != stamp
                if lacks_it != self.record.unstamped:
                    self.save(unstamped=lacks_it)
        must_undo = not _succeeds(self.record) and self._has_changed_unit()
        return "undoing" if must_undo else "closed"

    def _undo(self) -> Phase:
        record = self.record
        if self._has_changed_unit() and not (self._aside and put_back(self.device, self._aside)):
            if record.model_as_found is None or record.built_in:
                self.device.revert()
            else:
                found = from_document(record.model_as_found)
                make_live(found, self.device, record.stamp_as_found, anchor=record.anchor_as_found)
        return "closed"

    @property
    def _aside(self) -> SetAside | None:
        """The stored model that the unit was not running, and that this run may replace."""
        return self.record.keeping.aside if self.record.keeping else None

    @property
    def _to_leave(self) -> ModelDocument | None:
        return self.record.new_model or self.record.model_as_found

    @property
    def _unproved_stamp(self) -> Stamp | None:
        record = self.record
        return record.provisional_stamp if record.new_model else self.device.status().stamp

    def _holds(self, document: ModelDocument | None) -> bool:
        with suppress(InputError):  # What came back is no model at all.
            return is_live(document, self.device.live_model())
        return False

    def _has_changed_unit(self) -> bool:
        """Whether the unit has what this run stored, even if that has learned since."""
        record, stamp = self.record, self.device.status().stamp
        if stamp and stamp.id == record.id:
            return True
        if record.checks.get("storage", evidence.PASSED).finding == "failed":
            return not self._holds(record.model_as_found)
        if record.to_built_in:
            return self.device.status().is_as_new
        if record.keeping and self._holds(record.model_as_found):  # The two may be one model.
            return False
        return record.new_model is not None and self._holds(record.new_model)

    def _make_hold(self, stamp: Stamp | None) -> None:
        """Have the unit hold the model to leave, with this stamp where it can keep one. Storing it
        again also mends a record that has decayed in flash."""
        assert self._to_leave
        status = self.device.status()
        takes_stamps = self.device.keeps_stamps and not self.device.info.locked
        restamp = takes_stamps and (status.stamp != stamp or status.warning)
        check = evidence.PASSED
        try:
            if self.record.to_built_in:
                self._make_as_new()
            elif restamp or not self._holds(self._to_leave):
                model, anchor = from_document(self._to_leave), self._anchor_with(stamp)
                make_live(model, self.device, stamp, force=bool(self._aside), anchor=anchor)
        except CheckFailedError as error:
            check = failed(f"Storing failed: {error.args[0]}.")
        if self.record.checks.get("storage") != check:
            self.save(evidence.with_check(self.record, "storage", check))

    def _anchor_with(self, stamp: Stamp | None) -> tuple[int, ...]:
        """A model that passes is its own anchor. One that is only put back keeps the one it had."""
        record = self.record
        is_as_found = record.new_model is None and stamp == record.stamp_as_found
        return record.anchor_as_found if is_as_found else record.new_anchor

    def _make_as_new(self) -> None:
        """The firmware may have another factory model by now, so the record takes the unit's."""
        if not self.device.status().is_as_new:
            self.device.revert()
        if (live := self.device.live_model()) is None:
            raise CheckFailedError("the application refuses its own factory model")
        if not is_live(self.record.new_model, live):
            self.save(new_model=to_document(live))


def close(record: Record, archive: Archive, history: History) -> Record:
    """Give a record its verdict. The certificate comes first: a record that is still open gets it
    written again."""
    closed = replace(_judged(record), phase="closed", finished=now())
    if record.phase == "undoing":
        closed = replace(closed, reasons=(*closed.reasons, "The change is undone."))
    if closed.results:
        write_certificate(archive.certificate_path(closed.id), closed, history)
    return archive.save(closed)


def _judged(record: Record, checks: dict[CheckName, Check] | None = None) -> Record:
    word, reasons = verdict(replace(record, checks=checks or record.checks))
    return replace(record, verdict=word, reasons=reasons)


def _succeeds(record: Record) -> bool:
    return verdict(record)[0] in ("adjusted", "unadjusted", "restored", "kept")
