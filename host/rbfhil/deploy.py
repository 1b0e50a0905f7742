"""Replaces a unit's live model, without ever losing the one that it had."""

import re
import zlib
from dataclasses import dataclass
from datetime import datetime, timezone
from itertools import count
from pathlib import Path

import numpy as np
from platformdirs import user_data_path

from rbfhil.errors import OLD_OR_NEW, UNCHANGED, CheckFailedError, InputError, RbfhilError, unit_is
from rbfhil.exact.compiler import compile_model, decompile, describe
from rbfhil.files import PathLike
from rbfhil.link.batches import to_bytes
from rbfhil.link.device import Device
from rbfhil.link.unit import Stamp, Status
from rbfhil.model.contract import Contract
from rbfhil.model.file import save_model
from rbfhil.model.model import Arithmetic, Model
from rbfhil.progress import Progress, silent
from rbfhil.protocol.messages import Origin
from rbfhil.verify import LiveVerdict, Verdict, verify, verify_live

_MISREAD = "the model that was read back is not the one that was stored"


@dataclass(frozen=True)
class Pushed:
    verdict: Verdict
    backup: Path | None
    """Where the replaced model was saved, if there was one."""
    live: LiveVerdict
    """The check of the application's own reading. It passed, or is `unchecked`: if it was also
    `due`, the application may not be following the model."""


class UndoneError(CheckFailedError):
    """A new model failed a check once it was live, and the unit was put back as it was."""

    def __init__(self, reason: str, live: LiveVerdict | None = None) -> None:
        super().__init__(reason)
        self.reason = reason
        self.live = live
        """The failed check of the application's reading, if it came to that."""


def unit_folder(root: PathLike, unique_id: str) -> Path:
    """A unit's own folder. The id comes off the wire, so it is never trusted as a path."""
    return Path(root) / (re.sub(r"[^0-9A-Za-z]", "_", unique_id) or "unknown")


def same_bits(first: Model, second: Model) -> bool:
    """Whether a device would hold the same record for both."""
    one, other = compile_model(first), compile_model(second)
    if not np.array_equal(one.image, other.image):
        return False
    # As they would be read back, since a program may have written 100 where a file has 100.0.
    ours, theirs = (describe(decompile(each.image, describe(each.model))) for each in (one, other))
    return ours == theirs


def back_up(device: Device, live: Model, root: PathLike | None = None) -> Path:
    """Save the live model as a new file under the unit's id."""
    folder = unit_folder(root or user_data_path("rbfhil") / "backups", device.info.unique_id)
    moment = f"{datetime.now(timezone.utc):%Y%m%dT%H%M%SZ}"
    which = "-" + re.sub(r"\W", "_", device.name) if device.info.model_count > 1 else ""
    paths = (folder / f"{moment}-{number}{which}.json" for number in count(1))
    path = next(path for path in paths if not path.exists())
    save_model(live, path)
    return path


def keep_contract(model: Model, device: Device, live: Model | None, force: bool = False) -> None:
    """Refuse a model that the application would misread in the place of `live`.

    `force` overrules the comparison with `live`, but never a contract that the firmware declares.
    """
    device.check_contract(model)
    if device.contract is not None or live is None or force:
        return
    new, old = (Contract.of(compile_model(each).model) for each in (model, live))
    if differences := new.differences_from(old):
        raise InputError(
            f"the application would misread this model, as it differs from the live one: "
            f"{'; '.join(differences)}. `rbfhil train --like MODEL` makes one that fits, and "
            "--force stores this one, for firmware that expects it"
        )


def make_live(model: Model, device: Device, stamp: Stamp | None = None) -> None:
    """Store `model`, make it live, and check by reading it back. `replace_live` checks more."""
    with unit_is(OLD_OR_NEW), device.holding():
        _store(model, device, stamp)
        if not _reads_back(model, device):
            raise CheckFailedError(_MISREAD)


def replace_live(
    model: Model, device: Device, stamp: Stamp | None, progress: Progress = silent
) -> LiveVerdict:
    """Store `model`, read it back, and check that the application's own reading follows it.

    If either check fails, the unit is put back as it was and UndoneError is raised. The verdict
    that is returned has passed, or says why that check could not be made.
    """
    with unit_is(OLD_OR_NEW), device.holding():
        with unit_is(UNCHANGED):
            previous, status = device.live_model(), device.status()
        _store(model, device, stamp)
        with unit_is("The new model is live, but its checks did not finish"):
            live = None
            if _reads_back(model, device):
                live = verify_live(device, previous=previous, progress=progress)
                if not live.failure:
                    return live
        reason = _MISREAD if live is None else str(live.failure)
        try:
            put_back(previous, status, device)
        except RbfhilError as error:
            raise CheckFailedError(
                f"{reason}. Undoing the change failed: {error.args[0]}"
            ) from error
        which = "its earlier model" if previous else "no model"
        with unit_is(f"The change was undone: the unit has {which} again"):
            raise UndoneError(reason, live)


def push(
    model: Model,
    device: Device,
    *,
    name: str | None = None,
    arithmetic: Arithmetic | None = None,
    backups: PathLike | None = None,
    force: bool = False,
    progress: Progress = silent,
) -> Pushed:
    """Verify `model` on the device, save the model that it replaces, and make it live.

    `name` selects one of the unit's models. Without `force`, it stops at a calibration that would
    be lost, and at a live model with another contract.
    """
    with unit_is(UNCHANGED):
        if name is not None:
            device.select(name)
        model = compile_model(model, arithmetic).model
        previous, old_stamp = device.live_model(), device.status().stamp
        keep_contract(model, device, previous, force)
        stamp = _stamp_for(model, previous, old_stamp, force)
        verdict = verify(model, device, progress=progress)
        if not verdict:
            raise CheckFailedError(f"nothing was stored, because {verdict.failure}")
        backup = None if previous is None else back_up(device, previous, backups)
    return Pushed(verdict, backup, replace_live(model, device, stamp, progress))


def _stamp_for(model: Model, previous: Model | None, old: Stamp | None, force: bool) -> Stamp:
    if previous is not None and old is not None and old.kind == "calibration":
        if same_bits(model, previous):
            return old
        if not force:
            raise InputError(
                f"this would lose the unit's {old}. --force replaces it all the same, "
                "and the unit then needs calibrating again"
            )
    return Stamp("push", f"{zlib.crc32(to_bytes(compile_model(model).image)):08x}")


def _store(model: Model, device: Device, stamp: Stamp | None) -> None:
    with unit_is(UNCHANGED):
        device.load(model)
        device.commit(stamp)  # If it is cut off, it says so itself.


def _reads_back(model: Model, device: Device) -> bool:
    try:
        live = device.live_model()
    except InputError:  # What came back is no model at all.
        return False
    return live is not None and same_bits(live, model)


def put_back(previous: Model | None, status: Status, device: Device) -> None:
    """Make `previous` live again, as it was when the unit gave `status`."""
    if previous is None or status.origin is Origin.FACTORY:
        device.revert()
    else:
        make_live(previous, device, status.stamp)
