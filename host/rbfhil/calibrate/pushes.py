"""A plain push in sight of a unit's records: it heeds them, and they learn what it did."""

import dataclasses
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from rbfhil import deploy
from rbfhil.backups import has_own_id
from rbfhil.calibrate.archive import Archive, History, is_live
from rbfhil.calibrate.open_push import close_push, open_push
from rbfhil.calibrate.record import now
from rbfhil.calibrate.renaming import dormant_calibration, former_models, owner
from rbfhil.calibrate.validity import validity
from rbfhil.calibrate.visit import Visit
from rbfhil.deploy import Pushed
from rbfhil.errors import UNCHANGED, CheckFailedError, InputError, RbfhilError, unit_is
from rbfhil.files import PathLike
from rbfhil.link.device import Device
from rbfhil.link.unit import Stamp, is_calibration
from rbfhil.model.file import to_document
from rbfhil.model.model import Model
from rbfhil.progress import Progress, silent
from rbfhil.protocol.messages import Origin

_UNRECORDED = "The new model is live, but its records don't say so. Run the same command again"


def push_factory(
    device: Device,
    *,
    name: str | None = None,
    backups: PathLike | None = None,
    records: PathLike = "records",
    force: bool = False,
    progress: Progress = silent,
) -> Pushed:
    """As `push`, for the model that is compiled into the firmware.

    The unit stores "no model" and not a copy, so it follows later firmware's factory model too.
    """
    return push_plainly(
        None, device, name=name, backups=backups, records=records, force=force, progress=progress
    )


def push_plainly(
    model: Model | None,
    device: Device,
    *,
    records: PathLike = "records",
    name: str | None = None,
    **options: Any,
) -> Pushed:
    """`deploy.push`, with what the records know."""
    store = partial(deploy.push, model, device, **options)
    with unit_is(UNCHANGED):
        if name is not None:
            device.select(name)
        archive = Archive(records, device.info.unique_id)
        if not (archive.history().records and has_own_id(device) and device.info.can_store):
            return store()
        history = archive.history_of(device)
        unstamped = _unstamped(history, device)
        lost = _calibration_at_stake(history, device, unstamped)
        at_stake = _of_a_former_name(archive, device)
        if not at_stake and history.changes() and not history.open_run:
            at_stake = lost
        try:
            pushed = store(unstamped=unstamped, storing=partial(_open, archive, device, at_stake))
        except (InputError, CheckFailedError):
            with suppress(RbfhilError):
                close_push(archive, device)
            raise
    with unit_is(_UNRECORDED), device.holding():
        path = _record(Visit(device, records), pushed, lost)
    return dataclasses.replace(pushed, record=path)


def _open(archive: Archive, device: Device, at_stake: dict[str, Any], stamp: Stamp | None) -> None:
    """Before the commit, so that no interruption leaves the records calling the unit calibrated."""
    found = at_stake.get("stamp_as_found")
    if record := open_push(archive, device):
        archive.save(replace(record, new_stamp=stamp))
    elif is_calibration(found) and found != stamp:
        archive.begin(device, kind="push", phase="decided", new_stamp=stamp, **at_stake)


def _of_a_former_name(archive: Archive, device: Device) -> dict[str, Any]:
    """As fields of a record, the dormant calibration of a model that the firmware has renamed."""
    stamp = dormant_calibration(device)
    if not (stamp and (history := owner(former_models(archive, device), stamp))):
        return {}
    return _as_left(history, stamp) | {"name": history.name, "pushed_as": device.name}


def _unstamped(history: History, device: Device) -> Stamp | None:
    """The stamp that the records give the live model, where the unit lacks it."""
    stamp, live = device.status().stamp, device.live_model()
    if (run := history.open_run) and run.new_model and is_live(run.new_model, live):
        return None if is_calibration(stamp) else run.provisional_stamp
    return history.missing_stamp(stamp, live) if validity(history).stands else None


def _calibration_at_stake(
    history: History, device: Device, unstamped: Stamp | None
) -> dict[str, Any]:
    """As fields of a record. If the unit does not run it, as after a push that was interrupted,
    it is the one that the records left."""
    status, live = device.status(), device.live_model()
    stamp = unstamped or status.stamp
    if live and is_calibration(stamp):
        return {
            "model_as_found": to_document(live),
            "stamp_as_found": stamp,
            "anchor_as_found": device.live_anchor(),
            "built_in": status.origin is Origin.FACTORY and not unstamped,
        }
    return _as_left(history, device.stored_stamp())


def _as_left(history: History, stamp: Stamp | None) -> dict[str, Any]:
    last = next(reversed(history.changes(stamp)), None)
    return {
        "model_as_found": last and last.model_as_left,
        "stamp_as_found": last and last.stamp_as_left,
        "anchor_as_found": last.new_anchor if last else (),
    }


def _record(visit: Visit, pushed: Pushed, lost: dict[str, Any]) -> Path | None:
    """Leave a record if the unit has lost the calibration that its records give it, or has one
    back. It compares the two, so it also makes up for a push that was interrupted."""
    device = visit.device
    if closed := close_push(visit.archive, device):
        return visit.archive.record_path(closed.id)
    status, live = device.status(), device.live_model()
    if visit.history.open_run:
        if not pushed.lost:
            return None  # The unit is due, and that run will find what it holds.
        visit.take_up(lambda _: False)
    history, stamp = visit.history, status.stamp
    if (last := next(reversed(history.changes(stamp)), None)) is None or live is None:
        return None
    is_back = is_calibration(stamp) and stamp == pushed.restored != last.stamp_as_left
    is_gone = not is_live(last.model_as_left, live) and validity(history).calibration
    if not (is_back or (not is_calibration(stamp) and (pushed.lost or is_gone))):
        return None
    record = visit.archive.begin(
        device,
        kind="push",
        phase="closed",
        verdict="restored" if is_back else "replaced",
        finished=now(),
        source=f"{stamp.id} from a backup" if stamp and is_back else "",
        new_model=to_document(live),
        new_stamp=stamp,
        new_anchor=device.live_anchor(),
        to_built_in=status.is_as_new,
        **lost,
    )
    return visit.archive.record_path(record.id)
