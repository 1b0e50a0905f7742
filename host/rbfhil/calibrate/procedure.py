"""A calibration or a rollback of one unit, from what is found on it to what is left.

Each change is on disk before the call returns, and a run ends in such an order that, wherever the
host is killed, its record can still come to tell the truth.
"""

from collections.abc import Callable, Iterable, Sequence
from datetime import timedelta

import numpy as np
from msgspec.structs import replace
from numpy.typing import ArrayLike

from rbfhil.calibrate import wording
from rbfhil.calibrate.archive import Archive, History, is_live
from rbfhil.calibrate.certificate import write_certificate
from rbfhil.calibrate.decision import decide
from rbfhil.calibrate.index import records_with
from rbfhil.calibrate.points import array_points, check_points, refuse_reuse
from rbfhil.calibrate.record import Dropped, Point, Recheck, Record, Terms, now
from rbfhil.calibrate.survey import tolerances_of
from rbfhil.deploy import UndoneError, keep_contract, make_live, replace_live
from rbfhil.errors import UNCHANGED, CheckFailedError, DeviceError, InputError, unit_is
from rbfhil.exact.compiler import compile_model, describe
from rbfhil.exact.prediction import predict
from rbfhil.files import PathLike
from rbfhil.link.device import Device
from rbfhil.link.unit import Stamp
from rbfhil.model import formula
from rbfhil.model.file import ModelDocument, from_document, to_document
from rbfhil.model.model import Model
from rbfhil.verify import LiveVerdict, verify, verify_live

Confirm = Callable[[Record], bool]
"""Is shown the record as it would end, and says whether to store its new model."""
Remeasure = Callable[[Model], Iterable[Recheck]]
"""Measures the unit again, once this model is live."""

FRESH = timedelta(hours=12)
"""An interrupted run is taken up again by default for this long: a shift, and not a night more."""

# Each takes a sample period of the application, which may be a second or more.
_MOST_REPLAYED = 30


class Visit:
    """One of a unit's models as it was found, and its earlier records."""

    def __init__(self, device: Device, records: PathLike) -> None:
        self.device, self.records = device, records
        self.archive = Archive.of(records, device)
        self.recovered = _recover(device, self.archive)
        self.found = _model_to_calibrate(device)
        self.history = self.archive.history_of(device)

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
        serials = (each.terms.serial for each in self.archive.history().records[::-1] if each.terms)
        terms = replace(terms, serial=terms.serial or next(filter(None, serials), ""))
        if terms.laboratory:
            outputs = [output.name for output in self.found.outputs]
            laboratory = terms.laboratory.using(terms.instrument, identity, outputs)
            laboratory.check_dates(now().date())
            terms = replace(terms, laboratory=laboratory)
        tolerances_of(self.found, terms)
        return terms

    def just_completed(self) -> Record | None:
        """The run that this visit completed, if it is recent enough to stand for a new one."""
        done = self.recovered
        fresh = done and done.kind == "calibration" and now() - done.started < FRESH
        return done if fresh else None

    def unfinished(self) -> Record | None:
        """The last run whose points still apply: nothing has passed or been stored since."""
        for record in reversed(self.history.records):
            if record.passed or record.committed:
                break
            if record.verdict == "unfinished" and record.points and record.model_as_found:
                alike = _quantities(record.model_as_found) == _quantities(self.found)
                return record if alike else None
        return None

    def begin(self, terms: Terms, **fields: object) -> "Run":
        found = to_document(self.found)
        record = self.archive.begin(
            self.device, kind="calibration", terms=terms, model_as_found=found, **fields
        )
        return Run(self, record, terms)

    def resume(self, record: Record, terms: Terms, identity: str = "") -> "Run":
        """Points outlast a change of model or firmware, but then they need a new record."""
        check_points(self.found, record.points)
        identity = "; ".join(dict.fromkeys(filter(None, [*record.identity.split("; "), identity])))
        same_build = record.unit.build_id == self.device.info.build_id
        if same_build and is_live(record.model_as_found, self.found):
            changes = {"terms": terms, "identity": identity, "findings": None, "new_model": None}
            return Run(self, self.archive.save(record, **changes), terms)
        kept = {name: getattr(record, name) for name in ("points", "dropped", "source")}
        run = self.begin(terms, identity=identity, **kept)
        self.abandon(record)
        return run

    def abandon(self, record: Record) -> None:
        self.archive.save(record, verdict="abandoned")

    def calibrate(
        self, points: Sequence[Point], terms: Terms, confirm: Confirm, source: str = ""
    ) -> Record:
        """A whole run on these points alone. After an interruption, call it again."""
        points = tuple(points)
        check_points(self.found, points)
        if (done := self.just_completed()) and done.points == points:
            return done
        refuse_reuse(points, self.archive.unique_id, records_with(points, self.records))
        earlier = self.unfinished()
        if earlier and earlier.points == points:
            run = self.resume(earlier, terms)
        else:
            run = self.begin(terms, points=points, source=source)
        return run.finish(run.assess(), confirm)


class Run:
    def __init__(self, visit: Visit, record: Record, terms: Terms) -> None:
        self.visit = visit
        self.record = record
        self.terms = terms

    def add(self, point: Point) -> None:
        points = (*self.record.points, point)
        check_points(self.visit.found, points)
        self.record = self.visit.archive.save(self.record, points=points)

    def drop(self, index: int) -> None:
        """The record keeps it, apart from the points that count."""
        points = list(self.record.points)
        dropped = (*self.record.dropped, Dropped(points.pop(index), now()))
        self.record = self.visit.archive.save(self.record, points=tuple(points), dropped=dropped)

    def assess(self) -> Record:
        """The record as it would end: failed, unadjusted, or adjusted if `new_model` is stored.
        The live model is left alone."""
        found = self.visit.found
        decision = decide(found, self.record.points, self.terms, self._has_room)
        new = decision.new_model
        reasons = decision.reasons or self._device_faults([found, new] if new else [found])
        return replace(
            self.record,
            verdict="failed" if reasons else "adjusted" if new else "unadjusted",
            reasons=reasons,
            findings=decision.findings,
            new_model=new and to_document(compile_model(new).model),
        )

    def finish(self, outcome: Record, confirm: Confirm, again: Remeasure = lambda _: ()) -> Record:
        """Store the new model if the verdict calls for that, and close the record."""
        device, archive = self.visit.device, self.visit.archive
        if outcome.committed and not confirm(outcome):
            outcome = replace(outcome, verdict="declined")
        with device.holding():
            if not is_live(outcome.model_as_found, device.live_model()):
                raise DeviceError("the unit's live model changed during the run")
            if outcome.committed:
                outcome = self._adjust(outcome, again)
            elif outcome.passed:
                outcome = self._leave(outcome)
        return _close(device, archive, outcome)

    def _has_room(self, model: Model) -> bool:
        try:
            network = compile_model(model)
            words = len(network.image) - (-len(describe(network.model)) // 4)
            self.visit.device.info.check_room(network, words, None)
        except InputError:
            return False
        return True

    def _device_faults(self, models: Sequence[Model]) -> tuple[str, ...]:
        """The decision rests on the host's reference, so the device must give the same bits."""
        device = self.visit.device
        for model in () if device.info.locked else models:
            try:
                verdicts = verify(model, device, self.record.inputs), verify(model, device)
            except InputError as error:
                return (f"No adjustment could be made: {error}.",)
            if failure := verdicts[0].failure or verdicts[1].failure:
                return (f"The unit can't be trusted: {failure}.",)
        return ()

    def _leave(self, outcome: Record) -> Record:
        """The model stays, and gets the record's stamp where the unit can keep one."""
        device = self.visit.device
        status, info = device.status(), device.info
        keeps_stamps = status.origin is not None and info.can_store and not info.locked
        if keeps_stamps and status.warning:  # Storing it again mends a record that has decayed.
            make_live(self.visit.found, device, status.stamp)
        live = verify_live(device)
        outcome = replace(outcome, application=live.sentence())
        if live.failure:
            return _failed(outcome, live.sentence())
        replayed, fault = _replay(device, outcome, self.visit.found, live)
        if fault:
            return _failed(replayed, fault)
        if keeps_stamps:
            with unit_is(UNCHANGED):
                make_live(self.visit.found, device, outcome.stamp_as_left)
        return outcome

    def _adjust(self, outcome: Record, again: Remeasure) -> Record:
        device, archive = self.visit.device, self.visit.archive
        assert outcome.new_model
        model = from_document(outcome.new_model)
        archive.save(outcome, verdict="unfinished")
        try:
            live = replace_live(model, device, outcome.stamp_as_left)
        except UndoneError as undone:
            sentence = undone.live.sentence() if undone.live is not None else ""
            return _failed(replace(outcome, application=sentence), str(undone))
        with unit_is(_state(outcome)):
            outcome = replace(outcome, application=live.sentence(), rechecks=tuple(again(model)))
            outcome, fault = _replay(device, outcome, model, live)
        if fault := fault or _recheck_fault(outcome, model):
            return _undo(device, archive, outcome, fault)
        return outcome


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
        points = array_points(visit.found, inputs, references)
        return visit.calibrate(points, visit.checked_terms(terms), lambda _: True)


def roll_back(
    device: Device,
    records: PathLike,
    to: str | None = None,
    *,
    as_found: bool = False,
    force: bool = False,
    confirm: Callable[[str], bool] = lambda _: True,
) -> Record | None:
    """Restore the model that record `to` left or found. By default, undo the last adjustment.

    The present model is saved first, in the record that is returned. None if it is that model.
    Without `force`, it stops at a unit that no longer holds what these records left in it.
    """
    archive = Archive.of(records, device)
    recovered = _recover(device, archive)
    if recovered and recovered.kind == "rollback" and to is None:
        return recovered
    history, live = archive.history_of(device), device.live_model()
    if not history.records:
        raise InputError(f"{records} has no usable record of unit {history.unique_id}")
    target, as_found = (
        (_last_adjustment(history), True) if to is None else (_named(history, to), as_found)
    )
    document = target.model_as_found if as_found else target.model_as_left
    if document is None:
        raise InputError(f"the unit held no model at record {target.id}")
    if is_live(document, live):
        return None
    model, held = from_document(document), device.status().stamp
    # A model that was pushed is no calibration, and whoever names a record means that record.
    harmless = to is not None and (live is None or (held is not None and held.kind == "push"))
    if not (force or harmless) and (mismatch := history.mismatch(device)):
        raise InputError(
            f"{mismatch}. A rollback from here could lose a calibration. Use the records that made "
            "it, or pass --force"
        )
    keep_contract(model, device, live, force)
    source = f"{target.id} {'as found' if as_found else 'as left'}"
    if not confirm(source):
        raise CheckFailedError("the rollback was not confirmed")
    if not (verdict := verify(model, device)):
        raise CheckFailedError(f"nothing was restored, because {verdict.failure}")
    stamp = (target.stamp_as_found if as_found else target.stamp_as_left) or _stamp_of(
        history, model
    )
    record = archive.begin(
        device,
        kind="rollback",
        source=source,
        model_as_found=live and to_document(live),
        new_model=document,
        new_stamp=stamp,
    )
    try:
        checked = replace_live(model, device, stamp)
    except UndoneError as undone:
        _close(device, archive, _failed(record, str(undone)))
        raise
    return _close(
        device, archive, replace(record, verdict="restored", application=checked.sentence())
    )


def _model_to_calibrate(device: Device) -> Model:
    found = device.live_model()
    if found is None:
        hint = ", or pass --simulate to try a simulated sensor" * device.info.emulated
        raise InputError(
            f"unit {device.info.unique_id} holds no model to calibrate. "
            f"Store one with `rbfhil push`{hint}"
        )
    if found.classifies:
        raise InputError("the unit's model is a classifier, which has no reading to calibrate")
    return found


def _quantities(model: ModelDocument | Model) -> list[list[tuple[str, str]]]:
    return [[(item.name, item.unit) for item in side] for side in (model.inputs, model.outputs)]


def _replay(
    device: Device, record: Record, model: Model, live: LiveVerdict
) -> tuple[Record, str | None]:
    """Set the application's sensors to the points'. Gives the record with its readings, and why
    they fail, if they do: a limit or a coarse display can spoil what the model gets right."""
    assert record.findings
    if not (live.passed and live.sensors_set) or model.is_series:
        return record, None
    by_size = np.argsort(record.references[:, 0])
    rows = np.unique(by_size[np.linspace(0, len(by_size) - 1, _MOST_REPLAYED).round().astype(int)])
    inputs, true_values = record.inputs[rows], record.references[rows]
    replay = verify_live(device, inputs)
    if replay.failure or replay.outputs is None:
        return replace(record, application=replay.sentence()), replay.failure and replay.sentence()
    judged = predict(model, inputs).in_range & ~np.isin(rows, record.findings.outside)
    errors = np.abs(formula.difference(model, replay.outputs, true_values))
    for index, (output, result) in enumerate(
        zip(model.outputs, record.findings.results, strict=True)
    ):
        allowed = result.tolerance.at(true_values[:, index])
        for row in np.flatnonzero(judged & (errors[:, index] > allowed))[:1].tolist():
            return record, (
                f"The application's own reading of {output.name} is off by "
                f"{wording.error(errors[row, index], output.unit)} at "
                f"{wording.point_name(record.points, int(rows[row]))}, and the tolerance is "
                f"{wording.error(allowed[row])}"
            )
    if len(rows) == len(record.points) and np.isfinite(replay.outputs).all():
        record = replace(record, replayed=replay.outputs.tolist())
    return record, None


def _recheck_fault(record: Record, model: Model) -> str | None:
    assert record.findings
    for recheck in record.rechecks:
        rows = model.outputs, record.findings.results, recheck.reading, recheck.point.reference
        for output, result, reading, true in zip(*rows, strict=True):
            if not abs(reading - true) <= (allowed := float(result.tolerance.at(true))):
                return (
                    f"Measured again at point {recheck.index + 1}, the adjusted {output.name} was "
                    f"off by {wording.error(abs(reading - true), output.unit)}, and the tolerance "
                    f"is {wording.error(allowed)}"
                )
    return None


def _failed(record: Record, reason: str) -> Record:
    return replace(record, verdict="failed", reasons=(f"{reason[0].upper()}{reason[1:]}.",))


def _undo(device: Device, archive: Archive, record: Record, reason: str) -> Record:
    """The record forgets the model first, so that no later run can take it for a pass."""
    assert record.model_as_found
    with unit_is("The unit still holds the new model, which failed: `rbfhil pull` shows it"):
        failed = archive.save(_failed(record, f"{reason}. The change is undone"))
    make_live(from_document(record.model_as_found), device, record.stamp_as_found)
    return failed


def _recover(device: Device, archive: Archive) -> Record | None:
    """Close the last run, if it stored its model and then lost the host."""
    for last in archive.history_of(device).records[-1:]:
        stored = last.verdict == "unfinished" and last.new_model
        if stored and is_live(last.new_model, device.live_model()):
            previous = from_document(last.model_as_found) if last.model_as_found else None
            live = verify_live(device, previous=previous)
            verdict = "restored" if last.kind == "rollback" else "adjusted"
            record = replace(last, verdict=verdict, application=live.sentence())
            if live.failure and previous:
                record = _undo(device, archive, record, live.sentence())
            return _close(device, archive, record)
    return None


def _state(record: Record) -> str:
    if not record.committed:
        return UNCHANGED
    return (
        f"The unit HAS the new model of run {record.id}, whose record is not complete. "
        "Run the same command again to complete it"
    )


def _close(device: Device, archive: Archive, record: Record) -> Record:
    """The certificate comes first: a record that is still open is what gets it written again."""
    record = replace(record, finished=now())
    with unit_is(_state(record)):
        if record.kind == "calibration":
            write_certificate(
                archive.certificate_path(record.id), record, archive.history_of(device)
            )
        return archive.save(record)


def _named(history: History, name: str) -> Record:
    for number, record in enumerate(history.records, 1):
        if name in (str(number), record.id):
            return record
    raise InputError(
        f"unit {history.unique_id} has records 1 to {len(history.records)}, and none is "
        f"{name!r}. `rbfhil history` lists them"
    )


def _last_adjustment(history: History) -> Record:
    """The one that led to the last stored model, so that each rollback goes a step further back."""
    if history.problems:
        raise InputError(f"{history.problems[0]}. So name the record to restore, with --to")
    restored = None
    for record in reversed(history.records):
        if record.verdict == "restored" and restored is None and record.new_model:
            restored = from_document(record.new_model)
        elif record.verdict == "adjusted" and (not restored or is_live(record.new_model, restored)):
            return record
    raise InputError(
        f"unit {history.unique_id} has no adjustment left to undo. "
        "`rbfhil history` lists its records, and --to names one"
    )


def _stamp_of(history: History, model: Model) -> Stamp | None:
    """For a model from before units kept stamps: that of the last calibration that left it."""
    passes = (each for each in reversed(history.records) if each.passed)
    return next((each.stamp_as_left for each in passes if is_live(each.model_as_left, model)), None)
