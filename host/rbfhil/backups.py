"""Copies of what a unit holds, made before it is replaced."""

import re
from dataclasses import replace
from datetime import datetime, timezone
from itertools import count
from pathlib import Path

import msgspec

from rbfhil.errors import InputError
from rbfhil.exact.compiler import compile_model
from rbfhil.files import write_atomically
from rbfhil.link.device import Device
from rbfhil.link.unit import Stamp, is_calibration, push_id
from rbfhil.model.file import save_model
from rbfhil.model.model import Model
from rbfhil.protocol.messages import Origin

_SOURCE_KEY = "backup_of"


class BackupSource(msgspec.Struct, frozen=True, omit_defaults=True):
    """Where a backup's model was, in its file's notes."""

    unique_id: str
    name: str
    checksum: str
    """Of the model, so that one which was edited is not taken for it."""
    stamp: Stamp | None = None
    anchor: tuple[int, ...] = ()


class SetAside(msgspec.Struct, frozen=True):
    """A stored model that the unit was not running, and that is about to be replaced."""

    factory_stood_in: bool
    backup: str | None = None
    """The name of its file. This and the rest are None if the firmware is too old to give it."""
    stamp: Stamp | None = None
    checksum: int | None = None


def name_ending(device: Device) -> str:
    """What tells the files of the selected model from those of the unit's others."""
    return "-" + re.sub(r"\W", "_", device.name) if device.info.model_count > 1 else ""


def has_own_id(device: Device) -> bool:
    """Units with a blank id can't be told apart."""
    unique_id = device.info.unique_id
    return device.info.emulated or unique_id.lower().strip("0") not in ("", "f" * len(unique_id))


def back_up(live: Model, device: Device, folder: Path, stamp: Stamp | None = None) -> str:
    """Gives the name of the new file. `stamp` is for a unit that lacks the one which it is due."""
    return _save(live, device, folder, stamp or device.status().stamp, device.live_anchor())


def calibration_in(model: Model, device: Device) -> BackupSource | None:
    """If the model is a backup of this very unit's calibration, what goes back with it."""
    if (source := _calibration_backed_up(model)) is None:
        return None
    is_own = (source.unique_id, source.name, source.checksum) == _identity(model, device)
    return source if is_own and has_own_id(device) else None


def refuse_foreign_calibration(model: Model, device: Device) -> None:
    """A calibrated model suits one sensor alone."""
    source = _calibration_backed_up(model)
    if source and (source.unique_id, source.name) != (device.info.unique_id, device.name):
        raise InputError(
            f"this is a backup of the {source.stamp} of {source.name!r} on unit "
            f"{source.unique_id}, so it may read wrongly as {device.name!r} on unit "
            f"{device.info.unique_id}. --force stores it all the same, as no calibration"
        )


def _calibration_backed_up(model: Model) -> BackupSource | None:
    try:
        source = msgspec.convert(model.training.get(_SOURCE_KEY), BackupSource)
    except (msgspec.ValidationError, InputError):  # The notes are free-form.
        return None
    return source if is_calibration(source.stamp) else None


def set_aside(device: Device, folder: Path) -> SetAside | None:
    """Back up the stored model, if the unit does not run it. One that this rbfhil can't read is
    saved as the bytes of its record."""
    status = device.status()
    if not status.has_dormant_model:
        return None
    stood_in = status.origin is Origin.FACTORY
    if not device.gives_records:
        return SetAside(stood_in)
    record = device.dormant_record()
    try:
        model = record.model()
    except InputError:
        model = None
    if model is not None:
        name = _save(model, device, folder, record.stamp)
        return SetAside(stood_in, name, record.stamp, record.checksum)
    path = _new_path(device, folder, ".bin")
    write_atomically(path, record.data)
    return SetAside(stood_in, path.name, record.stamp, record.checksum)


def put_back(device: Device, aside: SetAside) -> bool:
    """Make that record the newest again. It can't be committed, so this works only while it is
    still in the other bank: after one commit, and not after two."""

    def checksums() -> list[int]:
        return [record.checksum for record in device.stored_records()]

    if not device.gives_records:
        return False
    if checksums()[1:] == [aside.checksum]:
        device.withdraw(then_factory=aside.factory_stood_in)
    return checksums()[:1] == [aside.checksum]


def _identity(model: Model, device: Device) -> tuple[str, str, str]:
    return device.info.unique_id, device.name, push_id(compile_model(model).image)


def _save(
    model: Model, device: Device, folder: Path, stamp: Stamp | None, anchor: tuple[int, ...] = ()
) -> str:
    source = msgspec.to_builtins(BackupSource(*_identity(model, device), stamp, anchor))
    path = _new_path(device, folder, ".json")
    save_model(replace(model, training={_SOURCE_KEY: source}), path)
    return path.name


def _new_path(device: Device, folder: Path, suffix: str) -> Path:
    moment, ending = f"{datetime.now(timezone.utc):%Y%m%dT%H%M%SZ}", name_ending(device)
    paths = (folder / f"{moment}-{number}{ending}{suffix}" for number in count(1))
    return next(path for path in paths if not path.exists())
