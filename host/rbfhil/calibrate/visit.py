"""A visit to one unit: what is found on it, the run that was left open, and a new calibration."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from datetime import timedelta
from functools import cached_property
from typing import Any

import msgspec
from msgspec.structs import replace
from numpy.typing import ArrayLike

from rbfhil.calibrate.archive import Archive, History, is_live
from rbfhil.calibrate.domain import Domain
from rbfhil.calibrate.index import records_with
from rbfhil.calibrate.loop import HysteresisLoop
from rbfhil.calibrate.measurement import tolerances_of
from rbfhil.calibrate.open_push import close_push
from rbfhil.calibrate.points import (
    array_points,
    check_points,
    is_recent,
    predate,
    refuse_outdated,
    refuse_reuse,
)
from rbfhil.calibrate.quantities import refuse_other_product
from rbfhil.calibrate.record import Point, Record, Terms, now
from rbfhil.calibrate.run import Confirm, Run, Technician
from rbfhil.errors import UNCHANGED, DeviceError, InputError, unit_is, unit_is_by_then
from rbfhil.files import PathLike
from rbfhil.link.device import Device
from rbfhil.model.file import ModelDocument, to_document
from rbfhil.model.model import Model
from rbfhil.progress import Progress, silent
from rbfhil.protocol.messages import Origin

FRESH = timedelta(hours=12)
"""An interrupted run is taken up again by default for this long: a shift, and not a night more."""
TEXTS = "operator", "instrument", "notes", "conditions", "serial", "customer"
"""The terms that only describe a run."""


class Visit:
    """One of a unit's models, and its records. Call `take_up` before any new run."""

    def __init__(
        self,
        device: Device,
        records: PathLike,
        technician: Technician | None = None,
        progress: Progress = silent,
        closed: Callable[[Record], object] = lambda _: None,
    ) -> None:
        """`closed` is told of an interrupted run that is closed to make way for another."""
        self.device, self.records = device, records
        self.archive = Archive.of(records, device)
        self._technician, self._progress, self._closed = technician, progress, closed
        self._run: Run | None = None
        self._earlier: Record | None = None

    @property
    def history(self) -> History:
        return self.archive.history_of(self.device)

    @cached_property
    def found(self) -> Model:
        return model_to_calibrate(self.device)

    def telling(self) -> AbstractContextManager[None]:
        """Have any failure, Ctrl-C included, say what the unit holds."""
        return unit_is_by_then(self._unit_state)

    def take_up(self, stands_for_it: Callable[[Record], bool], recheck: bool = False) -> Run | None:
        """Go on with the last run, if that was interrupted after its decision. If it is the very
        one that is asked for now, it is returned, ready to close. If not, it is closed.
        `recheck` makes every point due again, unless its checks are over."""
        close_push(self.archive, self.device)
        if (last := self.history.open_run) is None or last.kind == "push":
            return None
        is_in_time = last.phase in ("decided", "stored") and "as left" not in last.checks
        run = self._open(replace(last, recheck="all") if recheck and is_in_time else last)
        run.take_up()
        if run.record.phase == "measuring":
            if run.record.kind != "calibration":
                run.abandon()
            self._run = None
        elif stands_for_it(run.record):
            return run
        else:
            self._earlier = run.close()
            self._closed(self._earlier)
        return None

    def checked_terms(self, terms: Terms, identity: str = "") -> Terms:
        """The terms as they apply here, or a refusal before any work is done."""
        info = self.device.info
        if terms.adjust != "none" and info.locked:
            raise DeviceError(
                "the unit's application has locked the link, so it takes no new model. "
                "--adjust none checks it as it is"
            )
        if terms.adjust != "none" and not info.can_store:
            raise InputError(
                "the unit's firmware has no flash to store a model in, so a reset would lose an "
                "adjustment. --adjust none checks it as it is"
            )
        refuse_other_product(terms.procedure, self.found)
        terms = replace(terms, serial=terms.serial or self.archive.history().serial)
        if terms.laboratory:
            outputs = [output.name for output in self.found.outputs]
            laboratory = terms.laboratory.using(terms.instrument, identity, outputs)
            laboratory.check_dates(now().date())
            terms = replace(terms, laboratory=laboratory)
        tolerances_of(self.found, terms)
        return terms

    def unfinished(self) -> Record | None:
        """The last run whose points still apply: it was interrupted or inconclusive, and nothing
        has been settled since."""
        for record in reversed(self.history.own_runs):
            if record.passed or record.committed:
                break
            is_open = record.verdict in ("unfinished", "inconclusive")
            if record.points and record.model_as_found:
                alike = _quantities(record.model_as_found) == _quantities(self.found)
                return record if alike and is_open and not self._predate(record.points) else None
        return None

    def begin(self, **fields: Any) -> Run:
        built_in = self.device.status().origin is Origin.FACTORY
        return self._open(self.archive.begin(self.device, built_in=built_in, **fields))

    def begin_calibration(self, terms: Terms, **fields: Any) -> Run:
        found = to_document(self.found)
        return self.begin(kind="calibration", terms=terms, model_as_found=found, **fields)

    def resume(self, record: Record, terms: Terms, **fields: Any) -> Run:
        """Points outlast a verdict or a change of model or firmware, but then in a new record."""
        check_points(self.found, record.points)
        same_unit = record.unit.build_id == self.device.info.build_id and is_live(
            record.model_as_found, self.found
        )
        if record.verdict == "unfinished" and same_unit:
            run = self._open(record)
            built_in = self.device.status().origin is Origin.FACTORY
            run.reopen(terms=terms, built_in=built_in, **fields)
            return run
        kept = {name: getattr(record, name) for name in ("points", "dropped", "source", "identity")}
        if not same_unit:  # What the application showed then says nothing of it now.
            kept["points"] = tuple(replace(point, shown=()) for point in record.points)
        run = self.begin_calibration(terms, **kept | fields)
        self.abandon(record)
        return run

    def measure_on(self, record: Record, terms: Terms, identity: str, **fields: Any) -> Run:
        """`resume`, for further points, which another person or instrument may take."""
        assert record.terms
        identity = _joined(record.identity, identity)
        merged = self.checked_terms(_merged(record.terms, terms), identity)
        return self.resume(record, merged, identity=identity, **fields)

    def abandon(self, record: Record) -> None:
        if record.verdict == "unfinished":
            Run(replace(record, phase="measuring"), self.device, self.archive).abandon()

    def calibrate(
        self,
        points_for: Callable[[Model, Terms], Sequence[Point]],
        terms: Terms,
        confirm: Confirm,
        source: str = "",
    ) -> Run:
        """A whole run on given points, ready to close. After an interruption, call it again."""

        def is_the_same(earlier: Record) -> bool:
            if not (earlier.terms and earlier.model_as_found and asks_the_same(earlier, terms)):
                return False
            return earlier.points == tuple(points_for(earlier.found, earlier.terms))

        if run := self.take_up(is_the_same):
            return run
        terms = self.checked_terms(terms)
        points = tuple(points_for(self.found, terms))
        check_points(self.found, points)
        earlier = self.unfinished()
        if not (earlier and earlier.verdict == "unfinished" and earlier.points == points):
            earlier = None
        resumed = earlier if earlier and is_recent(earlier.started) else None
        others = (
            each
            for each in records_with(points, self.records)
            if each != resumed and not each.keeping
        )
        refuse_reuse(points, self.archive.unique_id, others)
        refuse_outdated(points, self.history.own_runs)
        if self._predate(points):
            raise InputError(
                f"these points are from before the unit's {self.device.status().stamp}, so they "
                "say how it was, and no more. Measure this unit now"
            )
        if earlier:
            run = self.resume(earlier, terms, source=source)
        else:
            run = self.begin_calibration(terms, points=points, source=source)
        run.decide(run.assess(), confirm)
        return run

    def _predate(self, points: Sequence[Point]) -> bool:
        history, stamp = self.history, self.device.status().stamp
        held = (each for each in history.records if each.passed and each.stamp_as_left == stamp)
        return predate(points, stamp, history.own_runs, next(held, None))

    def _open(self, record: Record) -> Run:
        self._run = Run(record, self.device, self.archive, self._technician, self._progress)
        return self._run

    def _unit_state(self) -> str:
        earlier, run = self._earlier, self._run
        state = run.unit_state() if run else UNCHANGED
        if earlier and state.startswith(UNCHANGED):
            return f"Run {earlier.id} ended as {earlier.verdict}. Since then, t{state[1:]}"
        return state


def calibrate(
    device: Device,
    inputs: ArrayLike,
    references: ArrayLike,
    terms: Terms,
    *,
    records: PathLike = "records",
    name: str | None = None,
) -> Record:
    """Calibrate from raw inputs and true outputs, as `rbfhil calibrate --points --yes` does.

    Each has a row for each point, or is a data frame with the model's names. `name` selects one of
    the unit's models. The record and its certificate are written under `records`, and the record
    is returned whatever its verdict: test `record.passed`.
    """
    with unit_is(UNCHANGED):
        if name is not None:
            device.select(name)
        visit = Visit(device, records)
    with visit.telling():
        with device.holding():  # The model as found must stay as it is.
            run = visit.calibrate(
                lambda model, _: array_points(model, inputs, references), terms, lambda _: True
            )
        return run.close()


def model_to_calibrate(device: Device) -> Model:
    if not device.info.locked:  # Even with no adjustment, a pass stores its stamp.
        device.check_replaceable()
    found = device.live_model()
    if found is None:
        hint = ", or pass --simulate to try a simulated sensor" * device.info.emulated
        raise InputError(
            f"unit {device.info.unique_id} holds no model to calibrate. "
            f"Store one with `rbfhil push`{hint}"
        )
    if found.classifies:
        raise InputError("the unit's model is a classifier, which has no reading to calibrate")
    if found.needs_travel:
        HysteresisLoop(Domain(found))  # It refuses a backlash that no points could vouch for.
    return found


def asks_the_same(earlier: Record, terms: Terms) -> bool:
    """Whether these terms ask for nothing that the earlier run's did not."""
    if earlier.terms is None or earlier.keeping:
        return False
    if terms.laboratory and earlier.terms.laboratory:  # A record keeps the references that it used.
        known = {replace(each, output="") for each in terms.laboratory.references}
        used = earlier.terms.laboratory.references
        if all(replace(each, output="") in known for each in used):
            terms = replace(terms, laboratory=replace(terms.laboratory, references=used))
    stored = (msgspec.json.encode(each, enc_hook=float) for each in (earlier.terms, terms))
    then, today = map(msgspec.json.decode, stored)
    return all(
        value == then[name] or (name in TEXTS and (not value or value in then[name].split("; ")))
        for name, value in today.items()
    )


def has_recent_points(record: Record) -> bool:
    return all(point.time and is_recent(point.time) for point in record.points)


def _merged(earlier: Terms, terms: Terms) -> Terms:
    """Whoever and whatever took the earlier points stays on the certificate."""
    names = "operator", "instrument", "notes", "conditions"
    texts = {name: _joined(getattr(earlier, name), getattr(terms, name)) for name in names}
    used = earlier.laboratory.references if earlier.laboratory else ()
    listed = {(e.name, e.serial) for e in terms.laboratory.references} if terms.laboratory else ()
    if lost := [each.label for each in used if (each.name, each.serial) not in listed]:
        raise InputError(
            f"its points were taken with {lost[0]}. Resume it with the --lab file that lists that"
        )
    return replace(terms, **texts)


def _joined(first: str, second: str) -> str:
    return "; ".join(dict.fromkeys(filter(None, f"{first}; {second}".split("; "))))


def _quantities(model: ModelDocument | Model) -> list[list[tuple[str, str]]]:
    return [[(item.name, item.unit) for item in side] for side in (model.inputs, model.outputs)]
