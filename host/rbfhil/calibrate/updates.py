"""Writes a model's updates: one for any unit, or one for each unit that keeps its calibration."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from rbfhil.calibrate.archive import Archive
from rbfhil.calibrate.keeping import keep_for_update
from rbfhil.errors import InputError, RbfhilError
from rbfhil.exact.compiler import compile_model
from rbfhil.export.update import Update, is_for_unit
from rbfhil.files import UPDATE, PathLike, check_outputs, write_atomically
from rbfhil.model.model import Arithmetic, Model

EVERY_UNIT = "all"


@dataclass
class WrittenUpdates:
    files: dict[Path, Update] = field(default_factory=dict)
    left_out: dict[str, str] = field(default_factory=dict)
    """The id of each unit that got none, and why. One such does not stop a fleet's other units."""

    def omissions(self) -> list[str]:
        return [f"No update for unit {each}: {why}" for each, why in self.left_out.items()]


def refuse_misplaced(
    format: str,
    for_unit: str | Sequence[str],
    renamed_from: str | None,
    for_c: Mapping[str, object],
) -> None:
    """`for_c` has the options that shape a unit's firmware, which an update can't change."""
    if for_unit and format != "update":
        raise InputError("--for-unit needs --format update")
    if renamed_from and not for_unit:
        raise InputError("--renamed-from needs --for-unit")
    if format == "update" and any(for_c.values()):
        raise InputError(
            "an update can't change a unit's firmware: --unit, --room and --with need --format c"
        )


def write_updates(
    model: Model,
    path: PathLike,
    *,
    name: str = "model",
    arithmetic: Arithmetic | None = None,
    for_unit: str | Sequence[str] = (),
    records: PathLike = "records",
    renamed_from: str | None = None,
    force: bool = False,
) -> WrittenUpdates:
    """`path` is a file, unless it is a folder already or `for_unit` asks for several units."""
    model = compile_model(model, arithmetic).model
    general = Update.of(model, name, forced=force)
    asked = [each.lower() for each in ([for_unit] if isinstance(for_unit, str) else for_unit)]
    is_fleet = len(asked) > 1 or EVERY_UNIT in asked
    units = _unique_ids(asked, records)
    if is_fleet or (units and Path(path).is_dir()):
        targets = {each: Path(path, f"{each}-{name}.rbfu") for each in units}
    else:
        targets = {units[0] if units else "": Path(path)}
    for target in targets.values():  # Before any unit's records are added to.
        check_outputs({UPDATE: target}, force=force)

    written = WrittenUpdates()
    for unique_id, target in targets.items():
        try:
            update = general
            if unique_id:
                update = _for_unit(model, general, unique_id, records, renamed_from)
        except RbfhilError as error:
            if aside := _withdraw(target, unique_id):
                error.args = (f"{error.args[0]}. Its earlier update is set aside as {aside}",)
            if not is_fleet:
                raise
            written.left_out[unique_id] = str(error)
        else:
            write_atomically(target, update.encode())
            written.files[target] = update
    return written


def _withdraw(path: Path, unique_id: str) -> Path | None:
    """Move the unit's earlier update, if that is what `path` holds, or it would be sent as new."""
    aside = path.with_name(f"{path.name}.withdrawn")
    try:
        if not (path.is_file() and is_for_unit(path.read_bytes(), unique_id)):
            return None
        return path.replace(aside)
    except OSError as error:
        raise InputError(f"cannot move the outdated update {path}: {error.strerror}") from error


def _unique_ids(asked: Sequence[str], records: PathLike) -> list[str]:
    for each in asked:
        if each != EVERY_UNIT and not _is_id(each):
            raise InputError(
                f"{each!r} is no unit's id: give its hexadecimal digits as `rbfhil info` shows "
                f"them, or {EVERY_UNIT}"
            )
    known = [each.unique_id for each in Archive.all_in(records)] if EVERY_UNIT in asked else []
    found = [each for each in dict.fromkeys([*asked, *known]) if _is_id(each)]
    if asked and not found:
        raise InputError(f"{records} has no unit's records. --records names the folder")
    return found


def _is_id(text: str) -> bool:
    return re.fullmatch(r"(?:[0-9a-f]{2}){1,32}", text) is not None


def _for_unit(
    model: Model, general: Update, unique_id: str, records: PathLike, renamed_from: str | None
) -> Update:
    kept = keep_for_update(
        model, unique_id, name=general.name, renamed_from=renamed_from, records=records
    )
    own = Update.of(kept.model, general.name, forced=general.forced)
    runs = Archive(records, unique_id).history().records
    # The first release left no stamp in a unit, which then shows an empty id.
    unstamped = {"" for each in runs if each.version == 1 and each.id in kept.replaces}
    return replace(
        own, stamp=kept.stamp, unique_id=unique_id, replaces=(*kept.replaces, *unstamped)
    )
