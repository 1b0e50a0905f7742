"""Which units were in which lot. Each lot has a file, which one station alone writes."""

import re
from collections.abc import Mapping
from contextlib import suppress
from datetime import datetime
from itertools import count
from pathlib import Path

import msgspec
from msgspec.structs import replace

from rbfhil.calibrate.points import is_recent
from rbfhil.calibrate.record import Moment, ProcedureMark, now
from rbfhil.errors import InputError
from rbfhil.files import PathLike, write_atomically

_NAME = re.compile(r"\w[\w.+-]{0,79}")


class LotMember(msgspec.Struct, frozen=True):
    serial: str
    since: Moment
    """A run that it began from then on is this lot's."""


class LotEntry(msgspec.Struct, frozen=True):
    name: str
    asked: str
    """The name that was given, if any was. Several fixture-loads may share it."""
    procedure: ProcedureMark
    slots: int
    members: dict[str, LotMember]
    """By the unit's id."""
    written: Moment
    finished: bool = False
    """Whether every slot has had a verdict."""


def check_lot_name(name: str) -> None:
    if name and not _NAME.fullmatch(name):
        raise InputError("--lot names files, so it has only letters, digits and the signs . + - _")


class LotBook:
    def __init__(self, records: PathLike) -> None:
        self._folder = Path(records) / "lots"
        entries = []
        for path in self._folder.glob("*.lot"):
            with suppress(OSError, msgspec.DecodeError):  # Its units are then measured anew.
                entries.append(msgspec.json.decode(path.read_bytes(), type=LotEntry))
        entries.sort(key=lambda entry: entry.written)
        self._last = {unique_id: entry for entry in entries for unique_id in entry.members}
        given = [(i, each.serial) for entry in entries for i, each in entry.members.items()]
        owners = {serial: unique_id for unique_id, serial in given}
        self.serials = {i: serial for i, serial in dict(given).items() if owners[serial] == i}
        """The last of each unit, by its id, unless another unit has had that since."""

    def begin(
        self, asked: str, procedure: ProcedureMark, slots: int, serials: Mapping[str, str]
    ) -> LotEntry:
        """Enter the units that `serials` has the ids of. One that was last in an unfinished lot
        brings its run along. That lot goes on, unless some of its units were taken out."""
        unfinished = {
            unique_id: entry
            for unique_id in serials
            if (entry := self._last.get(unique_id))
            and not entry.finished
            and (entry.asked, entry.procedure) == (asked, procedure)
            and is_recent(entry.members[unique_id].since)
        }
        members, name = {}, ""
        for entry in unfinished.values():
            if len(entry.members.keys() - serials.keys()) <= slots - len(serials):
                members, name = dict(entry.members), entry.name
        for unique_id, serial in serials.items():
            earlier = unfinished.get(unique_id)
            since = earlier.members[unique_id].since if earlier else now()
            members[unique_id] = LotMember(serial, since)
        name = name or self._claim(asked or f"{now():%Y%m%d-%H%M%S}")
        return self._save(LotEntry(name, asked, procedure, slots, members, now()))

    def finish(self, entry: LotEntry) -> None:
        self._save(replace(entry, finished=True))

    def _claim(self, wanted: str) -> str:
        """A name that no file here has, and that another station can't take at the same time."""
        self._folder.mkdir(parents=True, exist_ok=True)
        for number in count(1):
            name = wanted + f"-{number}" * (number > 1)
            with suppress(FileExistsError):
                if not any(self._folder.glob(f"{name}.*")):
                    (self._folder / f"{name}.lot").touch(exist_ok=False)
                    break
        return name

    def _save(self, entry: LotEntry) -> LotEntry:
        write_atomically(self._folder / f"{entry.name}.lot", msgspec.json.encode(entry))
        return entry


def began(entry: LotEntry) -> datetime:
    return min((each.since for each in entry.members.values()), default=entry.written)
