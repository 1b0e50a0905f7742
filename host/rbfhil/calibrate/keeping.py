"""Gives a unit a new model and keeps its calibration, by fitting its recorded points again."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from msgspec.structs import replace

from rbfhil.calibrate import wording
from rbfhil.calibrate.adjustment import HasRoom
from rbfhil.calibrate.archive import Archive, History
from rbfhil.calibrate.lineage import pass_behind, runs_behind
from rbfhil.calibrate.record import Keeping, KeptRun, Record
from rbfhil.calibrate.refit import refit_all, refuse_other_quantities
from rbfhil.calibrate.run import close
from rbfhil.calibrate.validity import validity
from rbfhil.errors import CheckFailedError, InputError
from rbfhil.exact.compiler import compile_model
from rbfhil.export.c_folder import unit_room
from rbfhil.files import PathLike
from rbfhil.link.unit import Stamp
from rbfhil.model.file import from_document, to_document
from rbfhil.model.model import Model

_OTHERWISE = "To use this model all the same, give it with --force instead, and calibrate again"


class KeptForUpdate(NamedTuple):
    model: Model
    """Fitted to the unit's points."""
    stamp: Stamp
    """What the unit is to hold with it."""
    replaces: tuple[str, ...]
    """The ids of the calibrations that it may replace, all of which rest on the same points."""


def keep_for_update(
    model: Model, unique_id: str, *, name: str | None = None, records: PathLike = "records"
) -> KeptForUpdate:
    """Fit `model` to the points behind a unit's standing calibration, with no device.

    `name` is that of one of the unit's models. It leaves a record, and raises CheckFailedError if
    the fit does not pass.
    """
    archive, model = Archive(records, unique_id), compile_model(model).model
    history = _history_named(archive, name)
    if run := history.open_run:
        raise InputError(f"run {run.id} is unfinished. Run that command again to finish it")
    last = next(reversed(history.changes()), None)
    left = from_document(last.model_as_left) if last and last.model_as_left else None
    held = pass_behind(history.records, last and last.stamp_as_left, left)
    if not (last and left and held):
        why = "".join(f". {each}" for each in history.problems[:1])
        raise InputError(f"by its records in {records}, unit {unique_id} has no calibration{why}")
    runs = _runs_to_keep(history, held, model)
    most = _most_centers(model, runs[0].found, left)
    fields = _refitted(model, history, held, runs, lambda each: len(each.centers) <= most)
    kept = (each for each in history.records if each.passed and each.keeping)
    same = (each.id for each in kept if each.keeping and each.keeping.runs[-1].id == runs[-1].id)
    replaces = runs[-1].id, *same
    fields["keeping"] = replace(fields["keeping"], replaces=replaces)
    record = archive.new_record(
        unit=last.unit,
        name=name or history.name,
        where=last.where,
        stamp_as_found=last.stamp_as_left,
        model_as_found=last.model_as_left,
        **fields,
    )
    record = unless_lost(close(record, archive, history), archive)
    assert record.new_model
    assert record.stamp_as_left
    return KeptForUpdate(from_document(record.new_model), record.stamp_as_left, replaces)


def unless_lost(record: Record, archive: Archive) -> Record:
    """The record of a calibration that was kept, or else the reasons as an error."""
    if not record.passed:
        raise CheckFailedError(
            f"the calibration can't be kept on this model ({record.verdict}), which says nothing "
            f"against the unit. {' '.join(record.reasons)} The figures are in "
            f"{archive.certificate_path(record.id)}. {_OTHERWISE}"
        )
    return record


def _history_named(archive: Archive, name: str | None) -> History:
    whole = archive.history()
    if not (whole.records or whole.problems):
        raise InputError(
            f"{archive.folder.parent} has no record of unit {archive.unique_id}. "
            "--records names the folder"
        )
    models = whole.by_model()
    named = [each for each in models if not (name and each.name) or each.name == name]
    if len(named) != 1:
        names = ", ".join(each.name for each in models)
        raise InputError(f"unit {archive.unique_id} has records of {names}: name one with --name")
    return named[0]


def _most_centers(model: Model, first: Model, held: Model) -> int:
    """With no unit to ask, the room that an export gives by default: that of the new model, or if
    it is less, that of the one which the unit came with."""
    new, old = (unit_room(compile_model(each), None)["centers"] for each in (model, first))
    return max(len(model.centers), min(new, max(old, len(held.centers))))


def _runs_to_keep(history: History, held: str, model: Model) -> list[Record]:
    """Those behind the pass `held`, if they still describe the unit, and suit this model."""
    try:
        runs = runs_behind(history, held)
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
    kept = tuple(
        KeptRun(
            each.run.id,
            each.run.measured,
            len(each.points),
            each.findings.adjustment if each.adjusted and each.findings.adjustment else "none",
            each.check.finding,
            wording.extent(each.run, each.findings),
        )
        for each in refits
    )
    last = refits[-1]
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
