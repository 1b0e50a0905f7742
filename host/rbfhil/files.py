"""The one rule for writing users' files.

A command replaces only a file of the kind that it writes, unless forced. It keeps the file's mode,
leaves a read-only file alone, and never leaves half of a file.
"""

import hashlib
import json
import os
import re
import shutil
import stat
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from rbfhil.errors import InputError

PathLike = str | os.PathLike[str]

EXPORT_SIGNATURE = "rbfhil export"
"""Stands in the first 80 bytes of every exported file but an update."""
UPDATE_MAGIC = b"RBFU"
END_OF_PLAN = "# End of plan "

_MOST_BYTES_READ = 16 << 20  # The largest model file. The other kinds show in their first lines.
_ANY_WRITE_PERMISSION = stat.S_IWUSR | stat.S_IWGRP | stat.S_IWOTH


@dataclass(frozen=True)
class FileKind:
    """What a command writes. A file's content tells its kind; its name never does."""

    refusal: str
    """Completes "FILE exists and ...", for a file of another kind."""
    recognizes: Callable[[bytes], object]
    appended: bool = False
    """Such a file is added to. Forcing that would only spoil a file of another kind."""
    forcing_also: str = ""
    """What else --force does in the command that writes it, to follow "which also"."""


def _is_model(content: bytes) -> bool:
    """A calibration record holds models too, so only the outermost key counts."""
    try:
        tree = json.loads(content)
    except (ValueError, RecursionError):
        return False
    return isinstance(tree, dict) and tree.get("format") == "rbfhil-model"


def _is_report(content: bytes) -> bool:
    is_certificate = re.search(rb"<title>[^<]*[Cc]ertificate", content)
    return b"<footer>Made by rbfhil " in content and not is_certificate


def plan_seal(plan: str) -> str:
    """The line that ends what `plan` wrote in a procedure. It shows whether that was edited."""
    digest = hashlib.sha256(" ".join(plan.split()).encode()).hexdigest()[:8]
    return f"{END_OF_PLAN}{digest}. A new plan keeps all that follows.\n"


def _is_unedited_plan(content: bytes) -> bool:
    plan, end, rest = content.decode("utf-8-sig", "replace").partition(f"\n{END_OF_PLAN}")
    return bool(end) and plan_seal(plan).rstrip() == END_OF_PLAN + rest.split("\n")[0].rstrip()


def _starts_with(pattern: str) -> Callable[[bytes], object]:
    return re.compile(rb"(?:\xef\xbb\xbf)?" + pattern.encode(), re.DOTALL).match


MODEL = FileKind("is not a model file", _is_model)
REPORT = FileKind("is no earlier report", _is_report)
"""A certificate is not one: it documents a measurement, which can't be made again."""
PREDICTIONS = FileKind(
    "is no earlier table of predictions",
    _starts_with(r'(?:[^,"\n]*_predicted,|"(?:[^"\n]|"")*_predicted",)+in_range\r?\n'),
)
HISTORY_TABLE = FileKind("is no earlier history table", _starts_with("id,kind,started,verdict,"))
EXPORT = FileKind("is no earlier export", lambda content: EXPORT_SIGNATURE.encode() in content[:80])
UPDATE = FileKind(
    "is no earlier update",
    lambda content: content.startswith(UPDATE_MAGIC),
    forcing_also="makes the update replace calibrations",
)
PROCEDURE = FileKind("is no earlier plan, or its plan has been edited", _is_unedited_plan)
TRAFFIC = FileKind("is not a traffic log", _starts_with(r"\d+\.\d{4} [<>] "), appended=True)
FAMILY_LOG = FileKind(
    "is no station's log", _starts_with(r"(?:#[^\n]*\n)?serial,[^\n]*,test_id\r?\n"), appended=True
)
MEASUREMENTS = FileKind("may hold measurements that can't be made again", lambda content: False)
"""A log or a certificate. Not even an earlier one is replaced unless forced."""


def is_of_kind(path: PathLike, kind: FileKind) -> bool:
    try:
        with Path(path).open("rb") as file:
            return bool(kind.recognizes(file.read(_MOST_BYTES_READ)))
    except OSError:
        return False


def check_output(path: PathLike, kind: FileKind, *, force: bool = False) -> None:
    """Raise InputError unless a file of `kind` may be written at `path`. It changes nothing."""
    target = Path(path)
    try:
        if _is_stream(target):
            return
        _check_writable(target, appended=kind.appended)
        in_the_way = target.exists() and target.stat().st_size > 0
    except OSError as error:
        raise _cannot_write(path, error.strerror) from error
    if not in_the_way or (force and not kind.appended) or is_of_kind(target, kind):
        return
    way_out = "" if kind.appended else ", or replace it with --force"
    way_out += f", which also {kind.forcing_also}" if kind.forcing_also else ""
    raise InputError(f"{path} exists and {kind.refusal}: write to another file{way_out}")


def check_outputs(
    outputs: Mapping[FileKind, PathLike | None],
    *,
    inputs: Iterable[PathLike | None] = (),
    force: bool = False,
) -> None:
    """Check all that a command will write, before its work starts. None stands for no file.

    Even when forced, no output may be one of the `inputs`, or another output.
    """
    taken = {Path(path): "is one of this command's inputs" for path in inputs if path}
    for kind, path in outputs.items():
        if path is None:
            continue
        for other, why in taken.items():
            if _same_file(Path(path), other):
                raise InputError(f"{path} {why}: write to another file")
        check_output(path, kind, force=force)
        taken[Path(path)] = "is named for two of this command's results"


def write_atomically(path: PathLike, content: str | bytes) -> None:
    """Put `content` on disk, creating the folder. On any failure the old file stays whole.

    Call `check_output` first for a path that a user chose.
    """
    data = content.encode() if isinstance(content, str) else content
    try:
        if _is_stream(Path(path)):
            Path(path).write_bytes(data)  # A rename would replace /dev/null itself.
        else:
            _check_writable(Path(path))
            _replace(Path(os.path.realpath(path)), data)
    except OSError as error:
        raise _cannot_write(path, error.strerror) from error


class GrowingFile:
    """A log that is written as it grows. It ends with a whole line, whatever stops the program."""

    def __init__(self, path: PathLike, kind: FileKind, *, force: bool = False) -> None:
        check_output(path, kind, force=force)
        self._path = path
        try:
            Path(path).parent.mkdir(parents=True, exist_ok=True)
            self._file = Path(path).open("ab" if kind.appended else "wb", buffering=0)  # noqa: SIM115
        except OSError as error:
            raise _cannot_write(path, error.strerror) from error

    def append(self, lines: str) -> None:
        """All of `lines`, or on a full disk none."""
        data, written = lines.encode(), 0
        try:
            while written < len(data):
                written += self._file.write(data[written:])
        except OSError as error:
            with suppress(OSError):
                self._file.truncate(self._file.seek(-written, os.SEEK_CUR))
            raise _cannot_write(self._path, error.strerror) from error

    def sync(self) -> None:
        """Make what is written outlast a power cut."""
        with suppress(OSError):  # A pipe can't.
            os.fsync(self._file.fileno())

    def close(self) -> None:
        self.sync()
        with suppress(OSError):
            self._file.close()


def _cannot_write(path: PathLike, why: str | None) -> InputError:
    return InputError(f"cannot write {path}: {why}")


def _is_stream(path: Path) -> bool:
    return path.is_char_device() or path.is_fifo()


def _same_file(first: Path, second: Path) -> bool:
    try:
        return first.samefile(second) and not _is_stream(first)
    except OSError:  # One of them is yet to be made.
        return os.path.realpath(first) == os.path.realpath(second)


def _check_writable(path: Path, appended: bool = False) -> None:
    if path.exists():
        if not path.is_file():
            raise _cannot_write(path, "it is a folder" if path.is_dir() else "it is not a file")
        # The mode is read too, since the system lets an administrator write to anything.
        if not (path.stat().st_mode & _ANY_WRITE_PERMISSION and os.access(path, os.W_OK)):
            raise _cannot_write(path, "it is read-only")
        if appended:
            return
    folder = next((each for each in Path(os.path.realpath(path)).parents if each.exists()), None)
    if folder is None:
        raise _cannot_write(path, "there is no such drive")
    if not folder.is_dir():
        raise _cannot_write(path, f"{folder} is not a folder")
    if not os.access(folder, os.W_OK):
        raise _cannot_write(path, f"the folder {folder} is read-only")


def _replace(target: Path, data: bytes) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    draft = target.with_name(f".{target.name}.{os.getpid()}.tmp")
    try:
        with draft.open("wb") as file:
            if target.exists():
                with suppress(PermissionError):  # FAT has no modes to set.
                    shutil.copymode(target, draft)
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)
    if os.name == "posix":  # There a rename outlasts a power cut only once its folder is synced.
        folder = os.open(target.parent, os.O_RDONLY)
        with suppress(OSError):  # Some network file systems can't.
            os.fsync(folder)
        os.close(folder)
