"""Restores a model that a unit's records hold."""

from collections.abc import Callable

from rbfhil.calibrate.archive import History, is_live
from rbfhil.calibrate.record import Record
from rbfhil.calibrate.run import Run
from rbfhil.calibrate.visit import Visit
from rbfhil.deploy import UndoneError, keep_contract
from rbfhil.errors import CheckFailedError, DeviceError, InputError
from rbfhil.files import PathLike
from rbfhil.link.device import Device
from rbfhil.link.unit import Stamp, is_calibration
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

    The present model is saved first, in the record that is returned. None if it is that model,
    and lacks no stamp.
    Without `force`, it stops at a unit that no longer holds what these records left in it.
    If an interrupted run had yet to be undone, that is all that it does, and that run is returned.
    """
    visit = Visit(device, records)
    with visit.telling():
        with device.holding():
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
        (_last_adjustment(history, status.stamp), True)
        if to is None
        else (_named(history, to), as_found)
    )
    document = target.model_as_found if as_found else target.model_as_left
    if document is None:
        raise InputError(f"the unit held no model at record {target.id}")
    to_built_in = _was_built_in(target, as_found) and device.has_factory_model
    model, held = from_document(document), status.stamp
    stamp = (target.stamp_as_found if as_found else target.stamp_as_left) or _stamp_of(
        history, model
    )
    is_there = status.is_as_new if to_built_in else is_live(document, live)
    if is_there and (to_built_in or not _needs_stamping(history, device, stamp)):
        return None
    if device.info.locked:
        raise DeviceError("the unit's application has locked the link, so nothing can be restored")
    # A model that was pushed is no calibration, and whoever names a record means that record.
    was_pushed = held is not None and held.kind == "push"
    is_named = to is not None or target.kind == "push"
    harmless = is_named and (live is None or was_pushed or status.is_as_new)
    harmless = harmless or (is_there and held == stamp)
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
    found = live and to_document(live)
    run = visit.begin(
        kind="rollback",
        phase="decided",
        source=source,
        model_as_found=found,
        new_model=document,
        new_stamp=None if to_built_in else stamp,
        to_built_in=to_built_in,
        new_anchor=target.anchor_as_found if _is_as_found(target, as_found) else target.new_anchor,
    )
    run.advance()
    return run


def _needs_stamping(history: History, device: Device, stamp: Stamp | None) -> bool:
    """Whether a unit that holds the model of this calibration, or its records, don't say so."""
    if not (is_calibration(stamp) and device.keeps_stamps):
        return False
    held, live = device.status().stamp, device.live_model()
    if not is_calibration(held) or history.missing_stamp(held, live) == stamp:
        return True
    return held == stamp and stamp not in [r.stamp_as_left for r in history.changes(held)[-1:]]


def _is_as_found(target: Record, as_found: bool) -> bool:
    return as_found or not (target.passed or target.committed)


def _was_built_in(target: Record, as_found: bool) -> bool:
    """A pass stores the model that it leaves, even if that is the factory's, for its stamp."""
    return target.built_in if _is_as_found(target, as_found) else target.to_built_in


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


def _last_adjustment(history: History, held: Stamp | None) -> Record:
    """The one that led to the last stored model, so that each rollback goes a step further back."""
    if history.problems:
        raise InputError(f"{history.problems[0]}. So name the record to restore, with --to")
    restored = None
    for record in reversed(history.changes(held)):
        if record.verdict == "restored":
            restored = restored or (from_document(record.new_model) if record.new_model else None)
        elif _changed_model(record) and (not restored or is_live(record.new_model, restored)):
            return record
        elif record.verdict == "replaced" and not restored:
            return record  # It took only the stamp.
    raise InputError(
        f"unit {history.unique_id} has no adjustment left to undo. "
        "`rbfhil history` lists its records, and --to names one"
    )


def _changed_model(record: Record) -> bool:
    """An update may bring the very model that the unit had."""
    new = record.new_model if record.committed else None
    return new is not None and not is_live(record.model_as_found, from_document(new))


def _stamp_of(history: History, model: Model) -> Stamp | None:
    """For a model from before units kept stamps: that of the last calibration that left it."""
    passes = (each for each in reversed(history.records) if each.passed)
    return next((each.stamp_as_left for each in passes if is_live(each.model_as_left, model)), None)
