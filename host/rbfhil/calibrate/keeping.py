"""Gives a unit a new model and keeps its calibration, by fitting its recorded points again."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, NamedTuple, overload

from msgspec.structs import replace

from rbfhil.backups import back_up, set_aside
from rbfhil.calibrate import evidence, wording
from rbfhil.calibrate.adjustment import HasRoom
from rbfhil.calibrate.archive import Archive, History, is_live
from rbfhil.calibrate.lineage import pass_behind, runs_behind
from rbfhil.calibrate.pushes import push_plainly
from rbfhil.calibrate.quantities import refuse_other_quantities
from rbfhil.calibrate.record import Keeping, KeptRun, Record, rollback_command
from rbfhil.calibrate.refit import refit_all
from rbfhil.calibrate.renaming import FormerModel, dormant_calibration, former_models, ways_on
from rbfhil.calibrate.run import Run, close
from rbfhil.calibrate.validity import validity
from rbfhil.calibrate.visit import Visit
from rbfhil.deploy import Pushed, backup_folder, keep_contract
from rbfhil.errors import UNCHANGED, CheckFailedError, DeviceError, InputError, unit_is
from rbfhil.exact.compiler import compile_model
from rbfhil.export.room import unit_room
from rbfhil.files import PathLike
from rbfhil.link.device import Device
from rbfhil.link.unit import Stamp, is_calibration, is_protected
from rbfhil.model.file import from_document, to_document
from rbfhil.model.model import Arithmetic, Model
from rbfhil.progress import Progress, silent

_OTHERWISE = "To use this model all the same, give it with --force alone, and calibrate again"


@dataclass(frozen=True)
class Kept:
    """What came of a push that was to keep a calibration."""

    history: History
    """The model's records afterwards."""
    record: Record | None = None
    """That of the calibration which the unit holds with the new model, unless it had none."""
    pushed: Pushed | None = None
    """The plain push that a unit with no calibration got."""
    was_live: bool = False
    """The unit held this very fit already, so `record` is an earlier one."""

    @property
    def backup(self) -> Path | None:
        """Where the replaced model was saved, if there was one."""
        if self.pushed:
            return self.pushed.backup
        keeping = None if self.was_live else self.record and self.record.keeping
        return Path(keeping.backup) if keeping and keeping.backup else None


class KeptForUpdate(NamedTuple):
    model: Model
    """Fitted to the unit's points."""
    stamp: Stamp
    """What the unit is to hold with it."""
    replaces: tuple[str, ...]
    """The ids of the calibrations that it may replace, all of which rest on the same points."""


@overload
def push(
    model: Model,
    device: Device,
    *,
    keep_calibration: Literal[False] = ...,
    name: str | None = ...,
    arithmetic: Arithmetic | None = ...,
    backups: PathLike | None = ...,
    records: PathLike = ...,
    renamed_from: str | None = ...,
    force: bool = ...,
    progress: Progress = ...,
) -> Pushed: ...
@overload
def push(
    model: Model,
    device: Device,
    *,
    keep_calibration: Literal[True],
    name: str | None = ...,
    arithmetic: Arithmetic | None = ...,
    backups: PathLike | None = ...,
    records: PathLike = ...,
    renamed_from: str | None = ...,
    force: bool = ...,
    progress: Progress = ...,
) -> Kept: ...
def push(
    model: Model,
    device: Device,
    *,
    keep_calibration: bool = False,
    name: str | None = None,
    arithmetic: Arithmetic | None = None,
    backups: PathLike | None = None,
    records: PathLike = "records",
    renamed_from: str | None = None,
    force: bool = False,
    progress: Progress = silent,
) -> Pushed | Kept:
    """Verify `model` on the device, save the model that it replaces, and make it live.

    It is `deploy.push`, but it also stops at a calibration in the unit's `records`, and adds to
    them if it replaces one. With `keep_calibration`, it is `push_keeping`.
    """
    options: dict[str, Any] = {"name": name, "arithmetic": arithmetic, "backups": backups}
    options |= {"records": records, "force": force, "progress": progress}
    if keep_calibration:
        return push_keeping(model, device, renamed_from=renamed_from, **options)
    if renamed_from:
        raise InputError("renamed_from needs keep_calibration")
    return push_plainly(model, device, **options)


def push_keeping(
    model: Model,
    device: Device,
    *,
    records: PathLike = "records",
    name: str | None = None,
    renamed_from: str | None = None,
    arithmetic: Arithmetic | None = None,
    backups: PathLike | None = None,
    force: bool = False,
    progress: Progress = silent,
) -> Kept:
    """Fit `model` to the points behind the unit's calibration, and store it if that passes.

    If not, the unit is left as it was and CheckFailedError is raised. `force` never gives a
    calibration up. After an interruption, call it again. `renamed_from` is the name that the
    model had in the firmware under which it was calibrated.
    """
    with unit_is(UNCHANGED):
        if name is not None:
            device.select(name)
        model = compile_model(device.info.runnable(model), arithmetic).model
        visit = Visit(device, records, progress=progress)
        former = former_models(visit.archive, device)
    with visit.telling():
        with device.holding():  # The model as found must stay as it is.
            run = visit.take_up(lambda run: bool(run.keeping and is_live(run.keeping.model, model)))
            history, held = (visit.history, None) if run else _to_keep(visit, former, renamed_from)
            if held:
                if not (run := _begin(visit, history, model, held, backups, force)):
                    passes = (each for each in visit.history.records if each.id == held)
                    return Kept(visit.history, next(passes), was_live=True)
                run.advance()
            if not run and renamed_from:
                raise InputError(f"the unit holds no calibration of {renamed_from!r} to keep")
        history = visit.history
        record = run and run.close()
    if not record:
        pushed = push_plainly(
            model, device, records=records, backups=backups, force=force, progress=progress
        )
        return Kept(history, pushed=pushed)
    with unit_is("The unit's calibration and its due date are as they were"):
        return Kept(history.including(record), _unless_failed(record, visit.archive))


def _to_keep(
    visit: Visit, former: dict[str, FormerModel], renamed_from: str | None
) -> tuple[History, str | None]:
    """The records of this sensor, and the id of its calibration. A unit can't tell a new name from
    a new sensor, or one renamed twin from the other, so another name's takes the user's word."""
    device, own = visit.device, visit.history
    stamp, named = device.stored_stamp(), former.get(renamed_from or "")
    held = stamp.id if stamp and stamp.kind == "calibration" else None
    is_own = any(each.id == held for each in own.records)
    models = visit.archive.history().by_model()
    holder = next((each for each in models if any(r.id == held for r in each.records)), None)
    if named and named.waiting and named.waiting != stamp:
        if own.changes():
            raise InputError(
                f"{device.name!r} has been calibrated under its own name, so the records of "
                f"{renamed_from!r} can't become its own. If that was a mistake, calibrate it again"
            )
        # A twin's calibration that is set aside can still be kept, from its records.
        if not is_protected(stamp) or (holder and dormant_calibration(device)):
            return named.history, named.waiting.id
    if is_own:
        return own, _calibration_held(device, own)
    if named and not (holder and holder.name != renamed_from):
        history = next(each for each in models if each.name == renamed_from)
        return history, _calibration_held(device, history)  # Its model's bits may tell.
    if named:
        raise InputError(f"the unit holds no calibration of {renamed_from!r} to keep. {_OTHERWISE}")
    if holder and holder.name:
        raise InputError(
            f"the flash of {device.name!r} holds a calibration of {holder.name!r}. "
            f"{ways_on(former)}"
        )
    return own, _calibration_held(device, own)


def _former_name(history: History, name: str) -> str:
    return "" if history.name == name else history.name


def _calibration_held(device: Device, history: History) -> str | None:
    """The id of the pass behind the model in the unit's flash, even one that it does not run."""
    status, model = device.status(), device.live_model()
    stamp = status.stamp
    if status.has_dormant_model:
        if not device.gives_records:
            device.check_replaceable()
        dormant = device.dormant_record()
        stamp, model = dormant.stamp, dormant.model()
    changes = history.changes(stamp)
    last = changes[-1] if changes else None
    left = last.stamp_as_left if last else None
    stamp = history.missing_stamp(stamp, model) or stamp
    if stamp and stamp.kind == "calibration":
        runs_behind(history, stamp.id)  # It says which record is missing.
        if not left or left.id != stamp.id:
            raise InputError(
                f"the unit holds {stamp}, and its records have it as replaced since. "
                f"`rbfhil history` lists them. {_OTHERWISE}"
            )
        return stamp.id
    is_as_left = last and last.verdict != "replaced" and is_live(last.model_as_left, model)
    if is_as_left and (behind := pass_behind(history.records, left, model)):
        return behind
    # An undo that could not bring back a record which the firmware can't run left the factory's.
    tried = history.records[-1] if history.records else None
    if tried and tried.keeping and not tried.passed and not tried.is_update:
        was_left = status.is_as_new and tried.built_in
        if was_left or (stamp and stamp.id == tried.id):
            return tried.keeping.calibration
    if is_protected(stamp):
        raise InputError(
            f"the unit holds the model of the {stamp}, which these records can't finish. "
            f"--records names the folder. {_OTHERWISE}"
        )
    valid = validity(history)
    if last and (valid.calibration or valid.void):
        if _former_name(history, device.name):  # No rollback reaches another name's records.
            raise InputError(
                f"the unit holds no calibration of {history.name!r} to keep. {_OTHERWISE}"
            )
        why = ". ".join(filter(None, [valid.void or history.mismatch(device), status.warning]))
        way_back = f". {rollback_command(last.id, device.name)} restores it"
        way_back *= not (valid.void or status.has_dormant_model)
        raise InputError(
            f"the unit should be calibrated, and has no calibration to keep: {why}{way_back}. "
            f"{_OTHERWISE}"
        )
    return None


def _begin(
    visit: Visit, history: History, model: Model, held: str, backups: PathLike | None, force: bool
) -> Run | None:
    """The run, decided and with nothing stored yet. None if the unit holds that fit already."""
    device = visit.device
    if device.info.locked:
        raise DeviceError("the unit's application has locked the link, so it takes no new model")
    if not device.info.can_store:
        raise InputError("the unit's firmware has no flash, so a reset would lose the new model")
    live, status = device.live_model(), device.status()
    keep_contract(model, device, live, force)
    device.load(model)  # This refuses, in words, what the unit has no room or no part for.
    device.check_room_to_store(model)
    device.check_room_to_learn(model)
    runs = _runs_to_keep(history, held, model)
    fields = _refitted(model, history, held, runs, *evidence.limits(device, model))
    former = _former_name(history, device.name)
    fields["keeping"] = replace(fields["keeping"], renamed_from=former)
    found = live and to_document(live)
    if fields["checks"]["fit"].finding != "passed":
        return visit.begin(model_as_found=found, **fields)
    is_settled = not (status.warning or status.has_dormant_model or former)
    if is_settled and is_live(fields["new_model"], live):
        return None
    folder = backup_folder(device, backups)
    aside = set_aside(device, folder)
    saved = aside.backup if aside else live and back_up(live, device, folder)
    backup = str(folder / saved) if saved else ""
    fields["keeping"] = replace(fields["keeping"], backup=backup, aside=aside)
    run = visit.begin(model_as_found=found, **fields)
    run.save(evidence.check_device(run.record, device))
    return run


def keep_for_update(
    model: Model,
    unique_id: str,
    *,
    name: str | None = None,
    renamed_from: str | None = None,
    records: PathLike = "records",
) -> KeptForUpdate:
    """Fit `model` to the points behind a unit's standing calibration, with no device.

    `name` is that of one of the unit's models. It leaves a record, and raises CheckFailedError if
    the fit does not pass.
    """
    archive, model = Archive(records, unique_id), compile_model(model).model
    history = _history_named(archive, name, renamed_from)
    if run := history.open_run:
        raise InputError(f"run {run.id} is unfinished. Run that command again to finish it")
    last = next(reversed(history.changes()), None)
    left = from_document(last.model_as_left) if last and last.model_as_left else None
    held = pass_behind(history.records, last.stamp_as_left if last else None, left)
    if not (last and left and held) or last.verdict == "replaced":
        why = "".join(f". {each}" for each in history.problems[:1])
        raise InputError(f"by its records in {records}, unit {unique_id} has no calibration{why}")
    runs = _runs_to_keep(history, held, model)
    most = _largest_size(model, runs[0].found, left)
    fields = _refitted(model, history, held, runs, lambda each: each.size <= most)
    kept = (each for each in history.records if each.passed and each.keeping)
    same = (each.id for each in kept if each.keeping and each.keeping.runs[-1].id == runs[-1].id)
    replaces = runs[-1].id, *same
    if last.unstamped and last.stamp_as_found and is_calibration(last.stamp_as_found):
        replaces = *replaces, last.stamp_as_found.id  # A locked unit still shows that one.
    former = _former_name(history, name or history.name)
    fields["keeping"] = replace(fields["keeping"], replaces=replaces, renamed_from=former)
    record = archive.new_record(
        unit=last.unit,
        name=name or history.name,
        where=last.where,
        stamp_as_found=last.stamp_as_left,
        model_as_found=last.model_as_left,
        **fields,
    )
    record = _unless_failed(close(record, archive, history), archive)
    assert record.new_model
    assert record.stamp_as_left
    return KeptForUpdate(from_document(record.new_model), record.stamp_as_left, replaces)


def _unless_failed(record: Record, archive: Archive) -> Record:
    """The record of a calibration that was kept, or else the reasons as an error."""
    if not record.passed:
        advice = f". {_OTHERWISE}" * (record.checks["fit"].finding != "passed")
        raise CheckFailedError(
            f"the calibration was not kept: with this model the result is {record.verdict}. "
            f"{' '.join(record.reasons)} The figures are in "
            f"{archive.certificate_path(record.id)}{advice}"
        )
    return record


def _history_named(archive: Archive, name: str | None, renamed_from: str | None) -> History:
    whole = archive.history()
    if not (whole.records or whole.problems):
        raise InputError(
            f"{archive.folder.parent} has no record of unit {archive.unique_id}. "
            "--records names the folder"
        )
    models = whole.by_model()
    named = [each for each in models if not (name and each.name) or each.name == name]
    named = [each for each in models if each.name == renamed_from] or named
    if len(named) != 1:
        names = ", ".join(each.name for each in models)
        raise InputError(
            f"unit {archive.unique_id} has records of {names}: name one with --name, "
            "or with --renamed-from if the firmware has given it a new name"
        )
    return named[0]


def _largest_size(model: Model, first: Model, held: Model) -> int:
    """With no unit to ask, the room that an export gives by default: that of the new model, or if
    it is less, that of the one which the unit came with. Its room for one kernel says
    nothing sure of another's, so a model of the other kernel does not grow."""
    if model.is_table != first.is_table:
        return max(model.size, held.size * (held.is_table == model.is_table))
    new, old = (unit_room(compile_model(each), None)["centers"] for each in (model, first))
    return max(model.size, min(new, max(old, held.size * (held.is_table == model.is_table))))


def _runs_to_keep(history: History, held: str, model: Model) -> list[Record]:
    """Those behind the pass `held`, if they still describe the unit, and suit this model."""
    runs = runs_behind(history, held)
    try:
        refuse_other_quantities(runs[-1], model)
    except InputError as error:
        raise InputError(f"the calibration can't be kept: {error}. {_OTHERWISE}") from error
    if not (valid := validity(history)).stands:
        why = valid.explanation() or "It was rolled back."
        raise CheckFailedError(
            f"calibration {held} no longer stands, so its points can't vouch for a new model. "
            f"{why} {_OTHERWISE}"
        )
    return runs


def _refitted(
    model: Model,
    history: History,
    held: str,
    runs: Sequence[Record],
    has_room: HasRoom,
    steps: Sequence[float] = (),
) -> dict[str, Any]:
    """The fields of its record, which has the points of the last run that was made again."""
    standing = validity(history).calibration
    assert standing
    try:
        refits = refit_all(model, runs, standing.id, has_room, steps)
    except InputError as error:
        raise CheckFailedError(
            f"the calibration's points don't suit this model: {error}. {_OTHERWISE}"
        ) from error
    last = refits[-1]
    kept = tuple(
        KeptRun(
            each.run.id,
            each.run.measured,
            len(each.points),
            each.findings.adjustment if each.adjusted and each.findings.adjustment else "none",
            each.check.finding,
            wording.extent(each.run, each.findings),
            *last.figures.get(each.run.id, (None, None)),
        )
        for each in refits
    )
    start = None if last.start is model else to_document(last.start)
    return {
        "kind": "kept",
        "phase": "decided",
        "keeping": Keeping(held, kept, to_document(model), start),
        "terms": replace(last.terms, serial=history.serial),
        "points": last.points,
        "source": last.run.source,
        "identity": last.run.identity,
        "findings": last.findings,
        "checks": {"fit": last.check},
        "new_model": to_document(last.model),
    }
