"""The log that a family is trained on: a row for each unit and point. Rows are only ever added."""

import csv
import hashlib
import io
import re
from collections.abc import Iterable, Mapping, Sequence
from contextlib import closing
from pathlib import Path

import msgspec
import numpy as np
from filelock import FileLock

from rbfhil.arrays import Floats
from rbfhil.errors import InputError
from rbfhil.files import FAMILY_LOG, GrowingFile, PathLike, write_atomically
from rbfhil.link.snapshots import Signal
from rbfhil.recording.log import header_line, heading, refuse_repeats

_TEST_ID = re.compile(r"(.+)/(\d+)/([0-9a-f]{8})/([0-9a-f]{8})")
_SIMULATED = "# SIMULATED: no hardware was measured"


class FamilyLog:
    """The last column has the unit's id, the point's number, and hashes of all the points and of
    the reference's identity. By its name `train` knows it for no input, and by its form a row is
    known to be whole."""

    def __init__(
        self,
        path: PathLike,
        columns: Sequence[Signal],
        points: Sequence[Mapping[str, float]],
        simulated: bool = False,
    ) -> None:
        refuse_repeats(["serial", *(column.name for column in columns), "test_id"])
        self._path = Path(path)
        self._lock = FileLock(self._path.with_name(f".{self._path.name}.lock"))
        """Another station may be adding to the same log."""
        self._mark = _hash(points)
        self._header = header_line(["serial", *map(heading, columns), "test_id"])
        self.serials: dict[str, str] = {}
        """By the unit's id."""
        self.rows: dict[str, dict[int, Floats]] = {}
        """Each unit's values at these points, by its id and the step."""
        self._references: dict[tuple[str, int], str] = {}
        content = self._path.read_bytes() if self._path.is_file() else b""
        lines = content.decode("utf-8-sig", "replace").splitlines()
        if lines and lines[0].startswith(_SIMULATED) != simulated:
            kind = "real" if simulated else "simulated"
            raise InputError(f"{path} is a log of {kind} units: write to another file")
        lines = lines[simulated:]
        self._opening = f"{_SIMULATED}\n" * simulated + self._header
        if lines and lines[0] != self._header.rstrip("\n"):
            raise InputError(
                f"{path} has other columns than these units give, which are "
                f"{self._header.strip()}: write to another file"
            )
        for cells in csv.reader(line for line in lines[1:] if not line.startswith("#")):
            if len(cells) == len(columns) + 2 and (found := _TEST_ID.fullmatch(cells[-1])):
                self._note(found, cells)
        if content and not content.endswith(b"\n"):
            # Half a row, as a power cut may leave it, could pass for a smaller value.
            with self._lock:
                whole, end, last = self._path.read_bytes().rpartition(b"\n")
                is_whole = not end or _TEST_ID.fullmatch(last.decode("latin1").rpartition(",")[2])
                write_atomically(path, whole + end + b"# " * (not is_whole) + last + b"\n")

    def add(self, unique_id: str, serial: str, step: int, values: Floats, identity: str) -> None:
        """It is on disk when this returns. `identity` is the reference's."""
        self._references[unique_id, step] = _hash(identity)
        text, numbers = io.StringIO(), (f"{value:.10g}" for value in values)
        cells = [serial, *numbers, self._test_id(unique_id, step)]
        csv.writer(text, lineterminator="\n").writerow(cells)
        with self._lock, closing(GrowingFile(self._path, FAMILY_LOG)) as file:
            file.append(self._opening * (not self._path.stat().st_size) + text.getvalue())
        self.rows.setdefault(unique_id, {})[step] = values

    def of_other_references(self, unique_id: str, identity: str) -> list[int]:
        """The steps of the unit's rows that a reference with this identity did not measure."""
        steps = self.rows.get(unique_id, {})
        return [step for step in steps if self._references[unique_id, step] != _hash(identity)]

    def set_aside(self, rows: Iterable[tuple[str, int]]) -> None:
        """Each is a unit's id and a step. They stay as comments, which `train` passes over, and
        their points are due again."""
        if not (test_ids := {row: re.escape(self._test_id(*row)) for row in rows}):
            return
        starts = rb"(?m)^(?!#)(?=.*,\"?(?:%b)\"?\r?$)" % "|".join(test_ids.values()).encode()
        with self._lock:
            write_atomically(self._path, re.sub(starts, b"# in doubt: ", self._path.read_bytes()))
        for unique_id, step in test_ids:
            del self.rows[unique_id][step]

    def _test_id(self, unique_id: str, step: int) -> str:
        return f"{unique_id}/{step + 1}/{self._mark}/{self._references[unique_id, step]}"

    def _note(self, test_id: re.Match[str], cells: Sequence[str]) -> None:
        unique_id, number, mark, reference = test_id.groups()
        self.serials[unique_id] = cells[0]
        if mark == self._mark:
            values = np.genfromtxt([",".join(cells[1:-1])], delimiter=",", ndmin=1)
            self.rows.setdefault(unique_id, {})[int(number) - 1] = values
            self._references[unique_id, int(number) - 1] = reference


def _hash(value: object) -> str:
    return hashlib.sha256(msgspec.json.encode(value)).hexdigest()[:8]
