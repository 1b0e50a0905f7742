"""Replaces a unit's live model, without ever losing the one that it had.

Before a push stores anything it leaves a note beside its backup, saying what to go back to. The
note stays until the new model has passed or is undone, so the next push can finish the work.
"""

import re
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, timezone
from itertools import count
from pathlib import Path

import msgspec
import numpy as np
from msgspec.structs import replace
from platformdirs import user_data_path

from rbfhil.errors import (
    OLD_OR_NEW,
    UNCHANGED,
    CheckFailedError,
    InputError,
    RbfhilError,
    unit_is,
    unit_is_by_then,
)
from rbfhil.exact.compiler import compile_model, decompile, describe
from rbfhil.files import PathLike, write_atomically
from rbfhil.link.device import Device
from rbfhil.link.errors import LinkError
from rbfhil.link.unit import LiveStatus, Stamp, push_id
from rbfhil.model.contract import Contract
from rbfhil.model.file import load_model, save_model
from rbfhil.model.model import Arithmetic, Model
from rbfhil.progress import Progress, silent
from rbfhil.protocol.messages import Origin
from rbfhil.verify import LiveVerdict, Verdict, verify, verify_live

_MISREAD = "the model that was read back is not the one that was stored"
_RERUN = "Run the same command again to finish the push"


@dataclass(frozen=True)
class Pushed:
    verdict: Verdict
    backup: Path | None
    """Where the replaced model was saved, if there was one."""
    live: LiveVerdict
    """The check of the application's own reading. It passed, or is `unchecked`: if it was also
    `due`, the application may not be following the model."""
    was_live: bool = False
    """The unit had this model already, so the check saw no change for the application to follow."""
    lost: Stamp | None = None
    """The calibration that it replaced."""


class UndoneError(CheckFailedError):
    """A new model failed a check once it was live, and the unit was put back as it was."""


class _Note(msgspec.Struct, frozen=True):
    """What the unit had before a push whose model has not passed."""

    backup: str | None
    """The name of its model's file, in the note's folder."""
    stamp: Stamp | None
    built_in: bool
    pushed: tuple[Stamp, ...] = ()
    """The note holds only while the unit has one of these."""
    failure: str | None = None
    kept: bool = False
    """The push ended, and left its model live on a check that proved too little."""


def unit_folder(root: PathLike, unique_id: str) -> Path:
    """A unit's own folder. The id comes off the wire, so it is never trusted as a path."""
    return Path(root) / (re.sub(r"[^0-9A-Za-z]", "_", unique_id) or "unknown")


def same_bits(first: Model, second: Model | None) -> bool:
    """Whether a device would hold the same record for both."""
    if second is None:
        return False
    one, other = compile_model(first), compile_model(second)
    if not np.array_equal(one.image, other.image):
        return False
    # As they would be read back, since a program may have written 100 where a file has 100.0.
    ours, theirs = (describe(decompile(each.image, describe(each.model))) for each in (one, other))
    return ours == theirs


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
    """Store `model`, make it live, and check by reading it back. `push` checks more."""
    model = device.info.runnable(model)
    with unit_is(OLD_OR_NEW), device.holding():
        with unit_is(UNCHANGED):
            device.load(model)
            device.commit(stamp)  # If it is cut off, it says so itself.
        if not _reads_back(model, device):
            raise CheckFailedError(_MISREAD)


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
    be lost, and at a live model with another contract. If the model fails a check once it is live,
    the unit is put back as it was and UndoneError is raised. A push that was interrupted is
    finished by the next one with the same `backups`.
    """
    with unit_is(UNCHANGED):
        if name is not None:
            device.select(name)
        model = compile_model(device.info.runnable(model), arithmetic).model
        work = _Push(model, device, backups, progress)
    with unit_is_by_then(lambda: work.state), device.holding():
        return work.run(force)


class _Push:
    def __init__(
        self, model: Model, device: Device, backups: PathLike | None, progress: Progress
    ) -> None:
        self._model, self._device, self._progress = model, device, progress
        root = backups or user_data_path("rbfhil") / "backups"
        self._folder = unit_folder(root, device.info.unique_id)
        self._which = "-" + re.sub(r"\W", "_", device.name) if device.info.model_count > 1 else ""
        self._note_path = self._folder / f"push{self._which}.unfinished"
        self._note = _Note(None, None, built_in=False)
        self._earlier: Model | None = None
        self.state = UNCHANGED
        """What a failure is to say of the unit."""

    def run(self, force: bool) -> Pushed:
        model, device = self._model, self._device
        live, status = device.live_model(), device.status()
        resumed = live is not None and self._take_up(live, status)
        if not resumed:
            self._earlier = live
            self._note = _Note(None, status.stamp, status.origin is Origin.FACTORY)
        again = resumed and same_bits(model, live)
        if again and self._note.failure:
            raise self._undo(f"an earlier push of this model found that {self._note.failure}")
        force = force or again  # The push that stored it was allowed to.
        keep_contract(model, device, self._earlier, force)
        stamp = _stamp_for(model, self._earlier, self._note.stamp, force)
        verdict = verify(model, device, progress=self._progress)
        if not verdict:
            raise CheckFailedError(f"nothing was stored, because {verdict.failure}")
        backup = None if live is None or again else self._back_up(live)
        pushed = (*self._note.pushed, stamp) if stamp.kind == "push" else self._note.pushed
        backup = self._note.backup if resumed else backup
        self._save(backup=backup, pushed=pushed, failure=None, kept=False)
        self._store(stamp)
        checked = self._check(live if same_bits(model, self._earlier) else self._earlier)
        old = self._note.stamp
        lost = old if old and old.kind == "calibration" and old != stamp else None
        was_live = same_bits(model, live) and same_bits(model, self._earlier)
        return Pushed(verdict, self._backup, checked, was_live, lost)

    def _take_up(self, live: Model, status: LiveStatus) -> bool:
        """Whether `live` is what an unfinished push left. If so, its note is now this one's."""
        with suppress(OSError, msgspec.DecodeError, InputError):  # Then there is no knowing.
            note = msgspec.json.decode(self._note_path.read_bytes(), type=_Note)
            if status.origin is None or not (status.stamp or self._device.info.can_store):
                ours = any(each.id == _checksum(live) for each in note.pushed)  # It keeps no stamp.
            else:
                ours = status.stamp in note.pushed
            if ours and (not note.kept or same_bits(live, self._model)):
                self._earlier = load_model(self._folder / note.backup) if note.backup else None
                self._note = note
                self._tell("The unit has the model of an earlier push, which has not passed")
                return True
        return False

    def _store(self, stamp: Stamp) -> None:
        self._device.load(self._model)
        before = self.state
        self._tell(OLD_OR_NEW, _RERUN)
        try:
            self._device.commit(stamp)
        except RbfhilError as error:
            if not any(isinstance(each, LinkError) for each in (error, error.__context__)):
                self.state = before  # The unit refused it.
            raise
        self._tell("The new model is live, but its checks did not finish", _RERUN)

    def _check(self, previous: Model | None) -> LiveVerdict:
        if not _reads_back(self._model, self._device):
            raise self._undo(_MISREAD)
        live = verify_live(self._device, previous=previous, progress=self._progress)
        if live.failure:
            raise self._undo(live.failure)
        if live.due and not live.passed:
            self._save(kept=True)  # Pushing it again must still rule out the earlier model.
            self._tell("The new model is live, but the application may not be following it")
        else:
            self._note_path.unlink(missing_ok=True)
            self._tell("The new model is live")
        return live

    def _undo(self, reason: str) -> CheckFailedError:
        """Put the unit back as it was, and give the error to raise."""
        self._tell("The unit may still have the new model, which failed its check", _RERUN)
        with suppress(InputError):  # A full disk must not stop the undoing.
            self._save(failure=self._note.failure or reason)
        try:
            if self._earlier is None or self._note.built_in:
                self._device.revert()
            else:
                make_live(self._earlier, self._device, self._note.stamp)
        except RbfhilError as error:
            # The words of a refused save would call the live model unchanged.
            why = "the save did not stick" if isinstance(error, CheckFailedError) else error.args[0]
            return CheckFailedError(f"{reason}. Undoing the change failed: {why}")
        if same_bits(self._model, self._earlier):
            self.state = (
                f"The unit had this model already, and it stays. It is saved as {self._backup}; "
                "any earlier one is in the backup of the push that replaced it"
            )
        else:
            which = "its earlier model" if self._earlier else "no model"
            self.state = f"The change was undone: the unit has {which} again"
        self._note_path.unlink(missing_ok=True)
        return UndoneError(reason)

    @property
    def _backup(self) -> Path | None:
        return self._folder / self._note.backup if self._note.backup else None

    def _back_up(self, live: Model) -> str:
        moment = f"{datetime.now(timezone.utc):%Y%m%dT%H%M%SZ}"
        paths = (self._folder / f"{moment}-{number}{self._which}.json" for number in count(1))
        path = next(path for path in paths if not path.exists())
        save_model(live, path)
        return path.name

    def _save(self, **changes: object) -> None:
        self._note = replace(self._note, **changes)
        write_atomically(self._note_path, msgspec.json.encode(self._note))

    def _tell(self, state: str, advice: str = "") -> None:
        stamp = self._note.stamp
        source = f", from the {stamp}," if stamp and stamp.kind == "calibration" else ""
        saved = f"The earlier model{source} is saved as {self._backup}" if self._backup else ""
        self.state = ". ".join(filter(None, [state, saved, advice]))


def _checksum(model: Model) -> str:
    return push_id(compile_model(model).image)


def _stamp_for(model: Model, previous: Model | None, old: Stamp | None, force: bool) -> Stamp:
    if previous is not None and old is not None and old.kind == "calibration":
        if same_bits(model, previous):
            return old
        if not force:
            raise InputError(
                f"this would lose the unit's {old}. --force replaces it all the same, "
                "and the unit then needs calibrating again"
            )
    return Stamp("push", _checksum(model))


def _reads_back(model: Model, device: Device) -> bool:
    try:
        return same_bits(model, device.live_model())
    except InputError:  # What came back is no model at all.
        return False
