"""Replaces a unit's live model, without ever losing the one that it had.

Before a push stores anything it leaves a note beside its backup, saying what to go back to. The
note stays until the new model has passed or is undone, so the next push can finish the work.
"""

import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import msgspec
import numpy as np
from msgspec.structs import replace
from platformdirs import user_data_path

from rbfhil.backups import (
    SetAside,
    back_up,
    calibration_in,
    name_ending,
    put_back,
    refuse_foreign_calibration,
    set_aside,
)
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
from rbfhil.link.service import OBSTACLES
from rbfhil.link.unit import LiveStatus, Stamp, is_calibration, is_protected, push_id
from rbfhil.model.contract import Contract
from rbfhil.model.file import load_model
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
    unsaved: bool = False
    """It replaced a stored model that the firmware neither ran nor could give for a backup."""
    not_learning: str | None = None
    """Why the unit can't learn this model in service, if it is meant to."""
    restored: Stamp | None = None
    """The calibration that came back with a backup."""
    record: Path | None = None
    """Where the unit's records tell of the calibration that it lost or has back."""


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
    aside: SetAside | None = None
    """The stored model, if the unit was not running it. The backup and the stamp are then its."""
    to_factory: bool = False
    """The note also holds while the unit is as new."""
    anchor: tuple[int, ...] = ()


def unit_folder(root: PathLike, unique_id: str) -> Path:
    """A unit's own folder. The id comes off the wire, so it is never trusted as a path."""
    return Path(root) / (re.sub(r"[^0-9A-Za-z]", "_", unique_id) or "unknown")


def same_bits(first: Model | None, second: Model | None) -> bool:
    """Whether a device would hold the same record for both."""
    if first is None or second is None:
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


def make_live(
    model: Model,
    device: Device,
    stamp: Stamp | None = None,
    *,
    force: bool = False,
    anchor: Sequence[int] = (),
) -> None:
    """Store `model`, make it live, and check by reading it back. `push` checks more.

    `force` is for a caller that has used `backups.set_aside`. `anchor` is as in `Device.commit`.
    """
    model = device.info.runnable(model)
    with unit_is(OLD_OR_NEW), device.holding():
        with unit_is(UNCHANGED):
            device.load(model)
            device.commit(stamp, force=force, anchor=anchor)  # If it is cut off, it says so itself.
        if not _reads_back(model, device):
            raise CheckFailedError(_MISREAD)


def push(
    model: Model | None,
    device: Device,
    *,
    name: str | None = None,
    arithmetic: Arithmetic | None = None,
    backups: PathLike | None = None,
    force: bool = False,
    progress: Progress = silent,
    unstamped: Stamp | None = None,
    storing: Callable[[Stamp | None], object] = lambda _: None,
) -> Pushed:
    """Verify `model` on the device, save the model that it replaces, and make it live.

    `name` selects one of the unit's models. Without `force`, it stops at a calibration that would
    be lost, at a stored model that the unit does not run, and at a live model with another
    contract. If the model fails a check once it is live, the unit is put back as it was and
    UndoneError is raised. A push that was interrupted is finished by the next one with the same
    `backups`. `unstamped` is the stamp that records give the live model, where the unit lacks it.
    `storing` is told the new stamp, just before anything is stored.
    With no `model` it is the one compiled into the firmware, and the unit stores "no model".
    """
    with unit_is(UNCHANGED):
        if name is not None:
            device.select(name)
        if model is not None:
            model = compile_model(device.info.runnable(model), arithmetic).model
        elif not device.has_factory_model:
            raise InputError(
                "the unit's firmware has no factory model to go back to. "
                "`rbfhil export --unit` gives firmware one"
            )
        work = _Push(model, device, backups, progress, unstamped, storing)
    with unit_is_by_then(lambda: work.state), device.holding():
        return work.run(force)


def backup_folder(device: Device, backups: PathLike | None = None) -> Path:
    return unit_folder(backups or user_data_path("rbfhil") / "backups", device.info.unique_id)


class _Push:
    def __init__(
        self,
        model: Model | None,
        device: Device,
        backups: PathLike | None,
        progress: Progress,
        unstamped: Stamp | None,
        storing: Callable[[Stamp | None], object],
    ) -> None:
        """With no `model`, it is the factory's, which a unit shows only once it is live."""
        self._model, self._device, self._progress = model, device, progress
        self._to_factory = model is None
        self._unstamped, self._storing = unstamped, storing
        self._source = calibration_in(model, device) if model else None
        self._folder = backup_folder(device, backups)
        self._note_path = self._folder / f"push{name_ending(device)}.unfinished"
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
            built_in = status.origin is Origin.FACTORY
            self._note = _Note(None, status.stamp, built_in, anchor=device.live_anchor())
        again = resumed and self._is_wanted(live, status)
        if again and self._note.failure:
            raise self._undo(f"an earlier push of this model found that {self._note.failure}")
        force = force or again  # The push that stored it was allowed to.
        if model is not None:
            keep_contract(model, device, self._earlier, force)
            device.check_room_to_store(model)
            device.check_room_to_learn(model)
        if not force:
            if model is not None:
                refuse_foreign_calibration(model, device)
            device.check_replaceable()
        restored = self._source.stamp if self._source else None
        earlier = None if self._note.aside else self._earlier
        stamp = _stamp_for(model, earlier, self._unstamped or self._note.stamp, force, restored)
        verdict = None if model is None else verify(model, device, progress=self._progress)
        if verdict is not None and not verdict:
            raise CheckFailedError(f"nothing was stored, because {verdict.failure}")
        self._prepare(None if again else live, resumed, stamp)
        self._storing(stamp)
        self._store(stamp)
        if model is None:
            self._model = device.live_model()
            if self._model is None:
                raise self._undo("the application refuses its own factory model")
        unchanged = same_bits(self._model, self._earlier)
        checked = self._check(live if unchanged else self._earlier)
        if verdict is None:
            verdict = self._verify_factory_model()
        not_learning = self._why_not_learning()
        self._finish(checked)
        old, aside = self._unstamped or self._note.stamp, self._note.aside
        lost = old if is_protected(old) and old != stamp else None
        restored = restored if stamp == restored and device.keeps_stamps else None
        was_live = unchanged and same_bits(self._model, live)
        unsaved = aside is not None and aside.backup is None
        return Pushed(
            verdict, self._backup, checked, was_live, lost, unsaved, not_learning, restored
        )

    def _why_not_learning(self) -> str | None:
        assert self._model
        service = self._device.service()
        obstacle = service.obstacle_to(compile_model(self._model)) if service else None
        return obstacle and OBSTACLES[obstacle]

    def _is_wanted(self, live: Model | None, status: LiveStatus) -> bool:
        return status.is_as_new if self._to_factory else same_bits(self._model, live)

    def _prepare(self, live: Model | None, resumed: bool, stamp: Stamp | None) -> None:
        """Save what is about to be replaced, and the note."""
        note = self._note
        if aside := set_aside(self._device, self._folder):
            note = replace(note, aside=aside, backup=aside.backup, stamp=aside.stamp)
        elif live is not None:
            backup = back_up(live, self._device, self._folder, self._unstamped)
            note = note if resumed else replace(note, backup=backup)
        if stamp is None:
            note = replace(note, to_factory=True)
        elif stamp.kind == "push" or stamp != note.stamp or note.aside:
            note = replace(note, pushed=(*note.pushed, stamp))
        self._note = note
        self._save(failure=None, kept=False)

    def _take_up(self, live: Model, status: LiveStatus) -> bool:
        """Whether `live` is what an unfinished push left. If so, its note is now this one's."""
        with suppress(OSError, msgspec.DecodeError, InputError):  # Then there is no knowing.
            note = msgspec.json.decode(self._note_path.read_bytes(), type=_Note)
            if status.origin is None or not (status.stamp or self._device.info.can_store):
                ours = any(each.id == _checksum(live) for each in note.pushed)  # It keeps no stamp.
            else:
                ours = status.stamp in note.pushed
            ours = ours or (note.to_factory and status.is_as_new)
            stays = note.kept or is_protected(self._unstamped or status.stamp)
            if ours and (not stays or self._is_wanted(live, status)):
                earlier = None if note.aside else note.backup
                self._earlier = load_model(self._folder / earlier) if earlier else None
                self._note = note
                self._tell("The unit has the model of an earlier push, which has not passed")
                return True
        return False

    def _store(self, stamp: Stamp | None) -> None:
        device, aside = self._device, self._note.aside
        if aside and not device.status().has_dormant_model:
            self._tell(OLD_OR_NEW, _RERUN)
            put_back(device, aside)  # A second record would overwrite it, and leave no way back.
        if self._model is not None:
            device.load(self._model)
        before = self.state
        self._tell(OLD_OR_NEW, _RERUN)
        try:
            if self._model is None:
                device.revert(force=True)
            else:
                device.commit(stamp, force=True, anchor=self._anchor_with(stamp))
        except RbfhilError as error:
            if not any(isinstance(each, LinkError) for each in (error, error.__context__)):
                self.state = before  # The unit refused it.
            raise
        self._tell("The new model is live, but its checks did not finish", _RERUN)

    def _anchor_with(self, stamp: Stamp | None) -> tuple[int, ...]:
        if stamp == self._note.stamp and not self._note.aside:
            return self._note.anchor
        return self._source.anchor if self._source and stamp == self._source.stamp else ()

    def _verify_factory_model(self) -> Verdict:
        """Only after the live check: staging overwrites the earlier model, which an application
        that kept a pointer to it would still be running."""
        assert self._model
        if not (verdict := verify(self._model, self._device, progress=self._progress)):
            raise self._undo(str(verdict.failure))
        return verdict

    def _check(self, previous: Model | None) -> LiveVerdict:
        if not _reads_back(self._model, self._device):
            raise self._undo(_MISREAD)
        live = verify_live(self._device, previous=previous, progress=self._progress)
        if live.failure:
            raise self._undo(live.failure)
        return live

    def _finish(self, live: LiveVerdict) -> None:
        if live.due and not live.passed:
            self._save(kept=True)  # Pushing it again must still rule out the earlier model.
            self._tell("The new model is live, but the application may not be following it")
        else:
            self._note_path.unlink(missing_ok=True)
            self._tell("The new model is live")

    def _undo(self, reason: str) -> CheckFailedError:
        """Put the unit back as it was, and give the error to raise."""
        self._tell("The unit may still have the new model, which failed its check", _RERUN)
        with suppress(InputError):  # A full disk must not stop the undoing.
            self._save(failure=self._note.failure or reason)
        aside, undone = self._note.aside, True
        try:
            if aside:
                undone = put_back(self._device, aside)
            elif self._earlier is None or self._note.built_in:
                self._device.revert()
            else:
                make_live(self._earlier, self._device, self._note.stamp, anchor=self._note.anchor)
        except RbfhilError as error:
            # The words of a refused save would call the live model unchanged.
            why = "the save did not stick" if isinstance(error, CheckFailedError) else error.args[0]
            return CheckFailedError(f"{reason}. Undoing the change failed: {why}")
        if not undone:
            self._tell("The new model stays live: the one that it replaced can't be put back")
        elif aside:
            self._tell("The change was undone: the unit has its earlier model in flash again")
        elif same_bits(self._model, self._earlier):
            self.state = (
                f"The unit had this model already, and it stays. It is saved as {self._backup}; "
                "any earlier one is in the backup of the push that replaced it"
            )
        else:
            which = "its earlier model" if self._earlier else "no model"
            self.state = f"The change was undone: the unit has {which} again"
        self._note_path.unlink(missing_ok=True)
        return UndoneError(reason) if undone else CheckFailedError(reason)

    @property
    def _backup(self) -> Path | None:
        return self._folder / self._note.backup if self._note.backup else None

    def _save(self, **changes: object) -> None:
        self._note = replace(self._note, **changes)
        write_atomically(self._note_path, msgspec.json.encode(self._note))

    def _tell(self, state: str, advice: str = "") -> None:
        stamp = self._note.stamp
        source = f", from the {stamp}," if is_calibration(stamp) else ""
        saved = f"The earlier model{source} is saved as {self._backup}" if self._backup else ""
        self.state = ". ".join(filter(None, [state, saved, advice]))


def _checksum(model: Model) -> str:
    return push_id(compile_model(model).image)


def _stamp_for(
    model: Model | None,
    previous: Model | None,
    old: Stamp | None,
    force: bool,
    own: Stamp | None,
) -> Stamp | None:
    """The factory model has none. A backup may bring its `own`."""
    if previous is not None and is_protected(old):
        if same_bits(model, previous):
            return old
        if not (force or is_calibration(old)):
            raise InputError(
                f"this would lose the model of the unit's {old}, which may be its calibration. "
                "Run that command again to finish it. --force replaces it all the same"
            )
        if own and not force:
            raise InputError(
                f"this would lose the unit's {old}. --force replaces it with the backup's {own}"
            )
        if not force:
            keep = "--keep-calibration fits its points to the new model. " * (model is not None)
            raise InputError(
                f"this would lose the unit's {old}. {keep}--force replaces it all the same, "
                "and the unit then needs calibrating again"
            )
    return None if model is None else own or Stamp("push", _checksum(model))


def _reads_back(model: Model | None, device: Device) -> bool:
    try:
        return same_bits(model, device.live_model())
    except InputError:  # What came back is no model at all.
        return False
