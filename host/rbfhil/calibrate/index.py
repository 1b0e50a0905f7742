"""Finding the records that hold some points, without reading every record for each calibration.

The index only saves reading. Each use lists the folder, and reads any file whose size or times are
not those in the index. So it may be deleted, copied or written by two processes at once.
"""

import struct
import time
import zlib
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

import msgspec

from rbfhil.calibrate.archive import record_files
from rbfhil.calibrate.record import Point, Record, load_record
from rbfhil.errors import InputError
from rbfhil.files import PathLike, write_atomically

INDEX_FILE = ".points-index"

# FAT keeps times to two seconds, so a file this new could change again and look the same.
_SETTLED_SECONDS = 2
# Where the checksum starts. Change it with the layout, and an older index counts as damaged.
_LAYOUT = 1


class _Entry(msgspec.Struct, array_like=True, gc=False):
    state: tuple[int, int, int]
    """The file's size, and when it was modified and changed."""
    hashes: tuple[int, ...] | None
    """Of each point. None if they can't be made out, which leaves it to `load_record`."""


class _Values(msgspec.Struct, gc=False):
    inputs: tuple[float, ...]
    reference: tuple[float, ...]


class _Points(msgspec.Struct):
    """The one part of a record that is decoded."""

    points: list[_Values]


def records_with(points: Sequence[Point], root: PathLike) -> Iterator[Record]:
    """Every record under `root` that has the values of over half of these points, and by chance
    perhaps another."""
    wanted = Counter(map(_hash, points))
    distinct = set(wanted)
    for name, entry in _current_index(root).items():
        shared = distinct if entry.hashes is None else distinct.intersection(entry.hashes)
        if shared and 2 * sum(wanted[each] for each in shared) > len(points):
            with suppress(InputError):  # `history` names a damaged record.
                yield load_record(Path(root, name))


def _current_index(root: PathLike) -> dict[str, _Entry]:
    path, started = Path(root, INDEX_FILE), time.time()
    stored, current, settled = _load(path), {}, {}
    for name, status in record_files(root):
        state = status.st_size, status.st_mtime_ns, status.st_ctime_ns
        entry = stored.get(name)
        if entry is None or entry.state != state:
            entry = _Entry(state, _hashes_in(Path(root, name)))
        current[name] = entry
        if abs(started - status.st_mtime) > _SETTLED_SECONDS:
            settled[name] = entry
    if settled != stored:
        content = msgspec.msgpack.encode(settled)
        with suppress(InputError):  # A folder that takes no index is only slower.
            write_atomically(path, _checksum(content) + content)
    return current


def _load(path: Path) -> dict[str, _Entry]:
    with suppress(OSError, msgspec.DecodeError):
        content = path.read_bytes()
        if content[:4] == _checksum(content[4:]):
            return msgspec.msgpack.decode(content[4:], type=dict[str, _Entry])
    return {}


def _checksum(content: bytes) -> bytes:
    return zlib.crc32(content, _LAYOUT).to_bytes(4, "big")


def _hashes_in(path: Path) -> tuple[int, ...] | None:
    with suppress(OSError, ValueError, RecursionError, msgspec.DecodeError):
        return tuple(map(_hash, msgspec.json.decode(path.read_bytes(), type=_Points).points))
    return None


def _hash(point: Point | _Values) -> int:
    values = [value + 0.0 for value in point.inputs + point.reference]  # -0.0 equals 0.0.
    return zlib.crc32(struct.pack(f"<{len(values)}d", *values))
