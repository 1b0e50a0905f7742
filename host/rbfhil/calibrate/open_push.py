"""The record that a push leaves before it replaces a calibration. While it is open, the unit is
UNFINISHED. The push closes it, or after an interruption the next command does."""

from msgspec.structs import replace

from rbfhil.calibrate.archive import Archive, is_live
from rbfhil.calibrate.record import Record, now
from rbfhil.link.device import Device
from rbfhil.link.unit import is_calibration
from rbfhil.model.file import to_document


def open_push(archive: Archive, device: Device) -> Record | None:
    """That of the selected model, which may be among the records of a former name."""
    runs = (each.open_run for each in archive.history().by_model())
    pushes = (each for each in runs if each and each.kind == "push")
    return next((each for each in pushes if (each.pushed_as or each.name) == device.name), None)


def close_push(archive: Archive, device: Device) -> Record | None:
    """Record what came of any open push. One that left the calibration in place is forgotten."""
    if (record := open_push(archive, device)) is None:
        return None
    status, live, stamp = device.status(), device.live_model(), device.stored_stamp()
    is_stored = stamp == record.new_stamp if record.new_stamp else status.is_as_new
    looks_the_same = status.has_dormant_model or is_live(record.model_as_found, live)
    if stamp == record.stamp_as_found or (looks_the_same and not is_stored):
        archive.forget(record)
        return None
    is_back = is_stored and is_calibration(stamp) and not record.pushed_as
    closed = replace(
        record,
        phase="closed",
        verdict="restored" if is_back else "replaced",
        finished=now(),
        source=f"{stamp.id} from a backup" if stamp and is_back else "",
        new_model=live and to_document(live),
        new_stamp=stamp if is_back or not is_calibration(stamp) else None,
        new_anchor=device.live_anchor(),
        to_built_in=status.is_as_new,
    )
    return archive.save(closed)
