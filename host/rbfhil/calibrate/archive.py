"""The records on disk: a folder for each unit, and a file for each run."""

import fnmatch
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from importlib.metadata import version
from itertools import count
from pathlib import Path
from typing import Any

import msgspec

from rbfhil.backups import has_own_id
from rbfhil.calibrate.record import Record, Unit, encode_record, load_record, now, rollback_command
from rbfhil.deploy import same_bits, unit_folder
from rbfhil.errors import InputError
from rbfhil.files import PathLike, write_atomically
from rbfhil.link.device import Device
from rbfhil.link.unit import Stamp, is_calibration
from rbfhil.model.file import ModelDocument, from_document
from rbfhil.model.model import Model

_RUN_FILES = "????????-??????*"
_RECORD_FILES = f"{_RUN_FILES}.json"
_RECORD_NAME = re.compile(fnmatch.translate(_RECORD_FILES))


def is_live(document: ModelDocument | None, live: Model | None) -> bool:
    if document is None or live is None:
        return document is None and live is None
    return same_bits(from_document(document), live)


def files_in(root: PathLike) -> list[Path]:
    """Every unit's records and certificates."""
    return list(Path(root).glob(f"*/{_RUN_FILES}"))


def record_files(root: PathLike) -> Iterator[tuple[str, os.stat_result]]:
    """Every unit's records, by their paths under `root`. `Path.glob` takes twice as long."""
    for folder in _entries(root):
        for file in _entries(folder.path):
            if _RECORD_NAME.match(file.name):
                with suppress(OSError):  # Another process may have moved it.
                    yield f"{folder.name}/{file.name}", file.stat()


def _entries(folder: PathLike) -> list[os.DirEntry[str]]:
    """None for what is no folder, or is closed to this user."""
    with suppress(OSError):
        return list(os.scandir(folder))
    return []


@dataclass(frozen=True)
class History:
    """One unit's records, oldest first, and what is wrong with any that can't be used."""

    unique_id: str
    records: list[Record]
    problems: list[str]
    damaged: tuple[str, ...] = ()
    """The ids of the records that can't be read. Which model each was of is not known."""
    model_name: str = ""
    """Set if these are one model's records, some of which may have an earlier name."""
    set_aside_by: str = ""
    """The kept calibration of a renamed twin that took the place of this model's in flash."""

    def including(self, record: Record) -> "History":
        """With this record in place of any earlier state of it."""
        records = [*(each for each in self.records if each.id != record.id), record]
        return replace(self, records=sorted(records, key=lambda each: each.started))

    def of_model(self, name: str, is_first: bool, stamp: Stamp | None = None) -> "History":
        """A record with no name is from when a unit had one model, which is now its first. `stamp`
        is what the unit holds today."""
        names = self._names_today(stamp)
        own = [r for r in self.records if names[r.id] == name or (is_first and not names[r.id])]
        model = replace(self, records=own, model_name=name * any(each.name for each in own))
        others = [each for each in self.records if names[each.id] not in (name, "")]
        return replace(model, set_aside_by=model._set_aside_by(others, stamp))

    def _set_aside_by(self, others: list[Record], stamp: Stamp | None) -> str:
        if (last := next(reversed(self.changes(stamp)), None)) is None:
            return ""
        left = last.stamp_as_left
        # What an earlier name left in flash is only a copy.
        if not any(left and r.id == left.id and r.name == self.name for r in self.records):
            return ""
        for run in others:
            aside = run.keeping and run.keeping.aside
            may_hold = run.passed or run.phase != "closed"
            if aside and aside.stamp == left and may_hold and run.started > last.started:
                return run.id
        return ""

    def stamp_as_left(self, stamp: Stamp | None = None) -> Stamp | None:
        """What the records say that the unit holds. `stamp` is as in `changes`."""
        return next((each.stamp_as_left for each in self.changes(stamp)[-1:]), None)

    def by_model(self) -> list["History"]:
        """With no unit to ask, records with no name go with the oldest name."""
        names = list(dict.fromkeys(filter(None, self._names_today().values()))) or [""]
        return [self.of_model(name, name == names[0]) for name in names]

    def _names_today(self, stamp: Stamp | None = None) -> dict[str, str]:
        """Each record's model, by its id. A calibration that is kept under a new name takes all
        the old name's records along. An update does so once the unit is seen with it."""
        names: dict[str, str] = {}
        renamings: dict[str, tuple[str, str]] = {}

        def rename(by: str | None) -> None:
            if by in renamings:
                old, new = renamings.pop(by)
                names.update({key: new for key, name in names.items() if name == old})

        for record in self.records:
            rename(record.stamp_as_found.id if record.stamp_as_found else None)
            former = record.keeping and record.keeping.renamed_from
            names[record.id] = former or record.name
            if former and (record.passed or record.phase != "closed"):
                renamings[record.id] = former, record.name
                rename(None if record.is_update else record.id)
        rename(stamp.id if stamp else None)
        return names

    def _learns_from_last(self, device: Device) -> bool:
        """Whether it holds what its last record left, but for any learning in service since."""
        stamp = device.status().stamp
        last = next(reversed(self.changes(stamp)), None)
        return bool(last and stamp and stamp == last.stamp_as_left and device.service_counts())

    def has_learned(self, device: Device) -> bool:
        """Whether learning in service has left it with another model than its stamp was given to.
        A rollback may have restored one that had learned already."""
        if not self._learns_from_last(device):
            return False
        stamp = device.status().stamp
        changes = self.changes(stamp)
        passes = (each for each in changes if each.passed and each.stamp_as_left == stamp)
        return not is_live(next(passes, changes[-1]).model_as_left, device.live_model())

    def missing_stamp(self, stamp: Stamp | None, model: Model | None) -> Stamp | None:
        """That of the calibration which left this model, if the unit has `stamp` in its place."""
        last = next(reversed(self.changes(stamp)), None)
        if not (last and is_calibration(last.stamp_as_left) and last.stamp_as_left != stamp):
            return None
        if is_calibration(stamp) and (last.committed or stamp != last.stamp_as_found):
            return None  # It is another calibration, and not one that a locked unit had to keep.
        return last.stamp_as_left if is_live(last.model_as_left, model) else None

    def is_dormant(self, device: Device) -> bool:
        """Whether flash may hold the calibration that its last record left, and the unit does not
        run it. Released firmware can't say which model it holds."""
        if not device.status().has_dormant_model:
            return False
        stamp = device.stored_stamp()
        last = next(reversed(self.changes(stamp)), None)
        if not (last and is_calibration(last.stamp_as_left)):
            return False
        if not device.gives_records or stamp == last.stamp_as_left:
            return True
        with suppress(InputError):  # This rbfhil can't read it.
            return bool(self.missing_stamp(stamp, device.stored_model()))
        return False

    def changes(self, stamp: Stamp | None = None) -> list[Record]:
        """The records that left the unit a model or a stamp, in the order that they did. An update
        counts from when the unit is seen with it: by a later run, or by its `stamp` today."""
        changes: list[Record] = []
        updates: dict[str, tuple[Record, tuple[str, ...]]] = {}

        def see(held: Stamp | None) -> None:
            if held and held.id in updates and changes:
                (update, replaces), left = updates[held.id], changes[-1].stamp_as_left
                if left and left.id in replaces:
                    changes.append(update)

        for record in self.records:
            if not record.is_update:
                see(record.stamp_as_found)
                changes += [record] * (record.passed or record.committed)
            elif record.passed and record.keeping:
                updates[record.id] = record, record.keeping.replaces
        see(stamp)
        return changes

    @property
    def own_runs(self) -> list[Record]:
        """Without the kept calibrations, which say nothing new of the unit."""
        return [each for each in self.records if not each.keeping]

    @property
    def serial(self) -> str:
        """The last that was given."""
        return next((r.terms.serial for r in self.records[::-1] if r.terms and r.terms.serial), "")

    @property
    def name(self) -> str:
        return self.model_name or (self.records[-1].name if self.records else "")

    @property
    def open_run(self) -> Record | None:
        """The last run, if it was interrupted after its decision, and may have changed the unit."""
        return next((r for r in self.records[-1:] if r.phase not in ("measuring", "closed")), None)

    def mismatch(self, device: Device) -> str | None:
        """How the unit differs from what its last record left in it, if it does."""
        if run := self.open_run:
            return (
                f"run {run.id} is unfinished, so nothing vouches for what the unit holds. "
                "Run that command again to finish it"
            )
        stamp, live = device.status().stamp, device.live_model()
        last = next(reversed(self.changes(stamp)), None)
        left = last and last.stamp_as_left
        known = {each.id for each in self.records if each.passed} | {left and left.id}
        if stamp and stamp.kind == "calibration" and stamp.id not in known:
            if stamp.id in self.damaged:
                return f"the unit holds {stamp}, whose record is damaged"
            return f"the unit holds {stamp}, of which these records know nothing"
        if last is None or is_live(last.model_as_left, live) or self._learns_from_last(device):
            return None
        if self.is_dormant(device):
            why = device.status().warning or "the application runs the factory model instead"
            update = "update its firmware, and then " * (not device.gives_records)
            return (
                f"the unit's calibration is dormant: {why}. To use it again, {update}give a model "
                "that the firmware runs to `rbfhil push --keep-calibration`"
            )
        if stamp and is_calibration(stamp) and last.verdict == "replaced":
            return (
                f"the unit has its {stamp} again, and these records don't know how. "
                f"{rollback_command(stamp.id, device.name)} checks and records that"
            )
        holds = f"a model from the {stamp}" if stamp else "another model" if live else "no model"
        return f"the unit no longer holds what record {last.id} left: it has {holds}"


class Archive:
    """One unit's folder."""

    def __init__(self, root: PathLike, unique_id: str) -> None:
        self.unique_id = unique_id
        self.folder = unit_folder(root, unique_id)

    @classmethod
    def of(cls, root: PathLike, device: Device) -> "Archive":
        """Units with a blank id would share a folder, and be given each other's calibrations."""
        unique_id = device.info.unique_id
        if not has_own_id(device):
            raise InputError(
                f"the unit's id is {unique_id or 'empty'}, so its records could not be told from "
                "another's. Its firmware must give each unit an id of its own"
            )
        return cls(root, unique_id)

    @classmethod
    def all_in(cls, root: PathLike) -> list["Archive"]:
        units = {name.partition("/")[0] for name, _ in record_files(root)}
        return [cls(root, unique_id) for unique_id in sorted(units)]

    def record_path(self, record_id: str) -> Path:
        return self.folder / f"{record_id}.json"

    def certificate_path(self, record_id: str) -> Path:
        return self.folder / f"{record_id}.html"

    def history(self) -> History:
        records, problems, damaged = [], [], set()
        for path in sorted(self.folder.glob(_RECORD_FILES)):
            try:
                record = load_record(path)
            except InputError as error:
                problems.append(str(error))
                damaged.add(path.stem)
                continue
            if unit_folder(self.folder.parent, record.unit.unique_id) != self.folder:
                problems.append(f"{path} belongs to another unit, {record.unit.unique_id}")
            elif path != self.record_path(record.id):
                problems.append(f"{path} is a renamed copy of record {record.id}")
                damaged.add(record.id)  # Unless the original is there too.
            else:
                records.append(record)
        records.sort(key=lambda each: each.started)
        damaged -= {each.id for each in records}
        return History(self.unique_id, records, problems, tuple(sorted(damaged)))

    def history_of(self, device: Device) -> History:
        """Of the model that is selected."""
        is_first = device.name == device.names[0]
        return self.history().of_model(device.name, is_first, device.status().stamp)

    def begin(self, device: Device, **fields: Any) -> Record:
        """Save a new record. Unless `fields` say otherwise, it is unfinished, and finds the unit
        as it is."""
        found = {"stamp_as_found": device.status().stamp, "anchor_as_found": device.live_anchor()}
        record = self.new_record(
            unit=msgspec.convert(device.info.facts(), Unit),
            where=device.where,
            **{"name": device.name} | found | fields,
        )
        return self.save(record)

    def new_record(self, **fields: Any) -> Record:
        """One that starts now, and is not yet saved."""
        started = now()
        names = (f"{started:%Y%m%d-%H%M%S}" + f"-{n}" * (n > 1) for n in count(1))
        return Record(
            id=next(name for name in names if not self.record_path(name).exists()),
            started=started,
            software=f"rbfhil {version('rbfhil')}",
            **fields,
        )

    def forget(self, record: Record) -> None:
        with suppress(OSError):  # It stays open, and the next command tries again.
            self.record_path(record.id).unlink()

    def save(self, record: Record) -> Record:
        """Put the record on disk, whole or not at all, and return it."""
        write_atomically(self.record_path(record.id), encode_record(record))
        return record
