"""Copies of what a unit holds, made before it is replaced."""

import re
from datetime import datetime, timezone
from itertools import count
from pathlib import Path

import msgspec

from rbfhil.errors import InputError
from rbfhil.files import write_atomically
from rbfhil.link.device import Device
from rbfhil.link.unit import Stamp
from rbfhil.model.file import save_model
from rbfhil.model.model import Model
from rbfhil.protocol.messages import Origin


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


def back_up(model: Model, device: Device, folder: Path) -> str:
    """Gives the name of the new file."""
    path = _new_path(device, folder, ".json")
    save_model(model, path)
    return path.name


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
        return SetAside(stood_in, back_up(model, device, folder), record.stamp, record.checksum)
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


def _new_path(device: Device, folder: Path, suffix: str) -> Path:
    moment, ending = f"{datetime.now(timezone.utc):%Y%m%dT%H%M%SZ}", name_ending(device)
    paths = (folder / f"{moment}-{number}{ending}{suffix}" for number in count(1))
    return next(path for path in paths if not path.exists())
