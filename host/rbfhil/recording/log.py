"""The CSV file of a recording, written row by row."""

import csv
import io
import math
import time
from collections.abc import Mapping, Sequence

import numpy as np

from rbfhil.data.names import folded, same_unit, split_unit
from rbfhil.errors import InputError
from rbfhil.files import MEASUREMENTS, GrowingFile, PathLike
from rbfhil.link.snapshots import Signal
from rbfhil.model.contract import without_unit
from rbfhil.recording.pairing import Row

_TIME = Signal("time", "s")
# What a power cut of this computer can lose. Each sync holds up the polling for a moment.
_SYNC_SECONDS = 10.0


class Log:
    """The file is made with its first row, so a run that fails to start leaves none."""

    def __init__(
        self,
        path: PathLike,
        sensors: Sequence[Signal],
        targets: Sequence[Signal],
        about: Mapping[str, str],
        force: bool,
    ) -> None:
        signals = _TIME, *sensors, *targets
        self.columns = tuple(map(heading, signals))
        refuse_repeats([signal.name for signal in signals])
        refuse_repeats(self.columns)
        self.samples = self.dropped = self.gaps = self.paired = 0
        self.seconds = 0.0
        self._path, self._force = path, force
        self._sensors, self._targets = sensors, targets
        self._head = "".join(_comment(f"{key}: {text}") for key, text in about.items() if text)
        self._head += header_line(self.columns)
        self._file: GrowingFile | None = None
        self._synced = time.monotonic()

    def write(self, rows: Sequence[Row]) -> None:
        if not rows:
            return
        self._file = self._file or GrowingFile(self._path, MEASUREMENTS, force=self._force)
        self._file.append(("" if self.samples else self._head) + "".join(map(self._lines, rows)))
        for sample, reference in rows:
            self.samples += 1
            self.paired += bool(reference)
            self.dropped += sample.dropped
            self.gaps += bool(sample.dropped or sample.restarted)
            self.seconds = sample.seconds
        if time.monotonic() - self._synced > _SYNC_SECONDS:
            self._file.sync()
            self._synced = time.monotonic()

    def close(self) -> None:
        if self._file:
            self._file.close()

    def _lines(self, row: Row) -> str:
        sample, reference = row
        gap = ""
        if sample.restarted:
            gap = _comment(f"gap: the connection was lost, and about {sample.dropped} dropped")
        elif sample.dropped:
            gap = _comment(f"gap: {sample.dropped} dropped")
        cells = [f"{sample.seconds:.3f}", *map(_number, self._sensors, sample.sensors.tolist())]
        cells += [f"{value:.10g}" for value in reference] or [""] * len(self._targets)
        return f"{gap}{','.join(cells)}\n"


def refuse_repeats(names: Sequence[str]) -> None:
    names = list(map(folded, names))
    if twice := next((name for name in names if names.count(name) > 1), None):
        raise InputError(f"two columns would be named {twice!r}. --target names the reference")


def heading(signal: Signal) -> str:
    """With the unit once. A name that came from a log's heading may have it already."""
    stated = split_unit(signal.name)[1]
    if not signal.unit or (stated and same_unit(stated, signal.unit)):
        return signal.name
    name = without_unit(signal.name, signal.unit)
    usual = f"{name} ({signal.unit})"
    return usual if split_unit(usual) == (name, signal.unit) else f"{name} [{signal.unit}]"


def header_line(columns: Sequence[str]) -> str:
    """A spreadsheet would run a name that starts like a formula."""
    text = io.StringIO()
    names = (" ".join(name.split()) for name in columns)
    guarded = ("'" + name if name.startswith(("=", "+", "-", "@")) else name for name in names)
    csv.writer(text, lineterminator="\n").writerow(guarded)
    return text.getvalue()


def _comment(text: str) -> str:
    """With a space after each comma, no cell that a spreadsheet makes of it is a formula."""
    words = text.replace(",", ", ").replace(";", "; ").replace('"', "'").split()
    return f"# {' '.join(words)}\n"


def _number(signal: Signal, value: float) -> str:
    """The fewest digits that give back the application's own value."""
    if not math.isfinite(value):
        return ""
    return f"{value:.12g}" if signal.step else str(np.float32(value))
