"""Restores a model that a unit's records hold."""

from collections.abc import Callable

from rbfhil.calibrate.archive import History, is_live
from rbfhil.calibrate.procedure import Visit
from rbfhil.calibrate.record import Record
from rbfhil.calibrate.run import Run
from rbfhil.deploy import UndoneError, keep_contract
from rbfhil.errors import CheckFailedError, InputError
from rbfhil.files import PathLike
from rbfhil.link.device import Device
from rbfhil.link.unit import Stamp
from rbfhil.model.file import from_document, to_document
from rbfhil.model.model import Model
from rbfhil.verify import verify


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
    If an interrupted run had yet to be undone, that is all that it does, and that run is returned.
    """
    visit = Visit(device, records)
    with visit.telling():
        run = begin_rollback(visit, to, as_found, force, confirm)
        record = run.close() if run else None
    return unless_failed(record) if record else None


def unless_failed(record: Record) -> Record:
    if record.kind == "rollback" and not record.committed:
        raise UndoneError(" ".join(record.reasons))
    return record


def begin_rollback(
    visit: Visit, to: str | None, as_found: bool, force: bool, confirm: Callable[[str], bool]
) -> Run | None:
    """All of `roll_back` but the closing of its record."""

    def stands_for_it(earlier: Record) -> bool:
        if earlier.kind == "rollback":
            return to is None or earlier.source == _source(_named(visit.history, to), as_found)
        return to is None and earlier.phase == "undoing"

    if run := visit.take_up(stands_for_it):
        return run
    device = visit.device
    device.check_replaceable()
    history, live, status = visit.history, device.live_model(), device.status()
    if not history.records:
        raise InputError(f"{visit.records} has no usable record of unit {history.unique_id}")
    target, as_found = (
        (_last_adjustment(history), True) if to is None else (_named(history, to), as_found)
    )
    document = target.model_as_found if as_found else target.model_as_left
    if document is None:
        raise InputError(f"the unit held no model at record {target.id}")
    to_built_in = _was_built_in(target, as_found) and device.has_factory_model
    if status.is_as_new if to_built_in else is_live(document, live):
        return None
    model, held = from_document(document), status.stamp
    # A model that was pushed is no calibration, and whoever names a record means that record.
    was_pushed = held is not None and held.kind == "push"
    harmless = to is not None and (live is None or was_pushed or status.is_as_new)
    if not (force or harmless) and (mismatch := history.mismatch(device)):
        raise InputError(
            f"{mismatch}. A rollback from here could lose a calibration. Use the records that made "
            "it, or pass --force"
        )
    if not to_built_in:
        keep_contract(model, device, live, force)
    source = _source(target, as_found)
    if not confirm(source):
        raise CheckFailedError("the rollback was not confirmed")
    if not to_built_in and not (verdict := verify(model, device)):
        raise CheckFailedError(f"nothing was restored, because {verdict.failure}")
    stamp = (target.stamp_as_found if as_found else target.stamp_as_left) or _stamp_of(
        history, model
    )
    found = live and to_document(live)
    run = visit.begin(
        kind="rollback",
        phase="decided",
        source=source,
        model_as_found=found,
        new_model=document,
        new_stamp=None if to_built_in else stamp,
        to_built_in=to_built_in,
    )
    run.advance()
    return run


def _was_built_in(target: Record, as_found: bool) -> bool:
    """A pass stores the model that it leaves, even if that is the factory's, for its stamp."""
    if as_found or not (target.passed or target.committed):
        return target.built_in
    return target.to_built_in


def _source(target: Record, as_found: bool) -> str:
    return f"{target.id} {'as found' if as_found else 'as left'}"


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
