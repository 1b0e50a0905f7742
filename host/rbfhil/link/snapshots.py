"""The application's own sensor values and readings, as it took them."""

import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from rbfhil.arrays import Floats, Mask, Words
from rbfhil.errors import DeviceError, InputError
from rbfhil.protocol.messages import (
    BODY_WORDS,
    INJECTION_AT_REST,
    INJECTION_OWN_RESTARTS,
    INJECTION_RESTARTED,
    Inject,
    Reply,
    Request,
    Watch,
)

_HEAD_WORDS = 2
"""A snapshot starts with its milliseconds and the number of the injection in force."""
# Shorter would notice a snapshot sooner, and fill the line with empty replies.
_POLL_SECONDS = 0.002
_WRAP = 2**32


@dataclass(frozen=True)
class Signal:
    """A variable of the application."""

    name: str
    unit: str
    step: float = 0.0
    """The value of one count if the application holds it as an integer, and otherwise 0."""

    @classmethod
    def of(cls, name: str, unit: str, step: float) -> "Signal":
        """A step of 0.01f means 0.01. A power of two is exact as it is."""
        exact = abs(np.frexp(step)[0]) == 0.5
        return cls(name, unit, step if exact else float(str(np.float32(step))))

    def decode(self, words: Words) -> Floats:
        with np.errstate(invalid="ignore"):
            values = words.view(np.int32 if self.step else np.float32).astype(np.float64)
        return values * (self.step or 1.0)

    def encode(self, value: float) -> bytes:
        if not self.step:
            with np.errstate(over="ignore"):
                return np.array(value, "<f4").tobytes()
        if not abs(value / self.step) < 2**31 - 1:
            raise InputError(f"the application can't hold {value:g} as its sensor {self.name!r}")
        return np.array(round(value / self.step), "<i4").tobytes()


@dataclass(frozen=True)
class Signals:
    """What one model's snapshots hold."""

    sensors: tuple[Signal, ...]
    readings: tuple[Signal, ...]
    """What the application shows or acts on."""
    settable: bool
    """Whether the application lets a test set its sensors."""
    restartable: bool = False
    """Whether the firmware can restart the model's history for a test, and does when it ends."""


@dataclass(frozen=True, eq=False)
class Snapshots:
    """One row for each snapshot, with values in the signals' own units."""

    sequence: NDArray[np.int64]
    seconds: Floats
    """By the unit's clock."""
    sensors: Floats
    readings: Floats
    """NaN where the application had no reading."""
    dropped: int = 0
    """How many the unit overwrote, unread, just before the first row."""
    injections: Words = field(default_factory=lambda: np.empty(0, np.uint32))
    """The number of the injection in force, with its flags, or 0 for the real sensors."""

    def __len__(self) -> int:
        return len(self.sequence)

    @property
    def settings(self) -> Words:
        """For each row, what `Device.inject` returned for its sensor values, or 0."""
        return self.injections % INJECTION_OWN_RESTARTS

    @property
    def at_rest(self) -> Mask:
        """Where the unit restarted the model's history, as the injection asked."""
        return np.asarray(self.injections & INJECTION_RESTARTED != 0)

    @property
    def own_restarts(self) -> bool:
        """Whether a row at rest says that the application has restarted the history itself."""
        return bool((self.injections & INJECTION_OWN_RESTARTS).any())


class _Call(Protocol):
    def __call__(self, request: Request[Reply], /) -> Reply: ...


class Watcher:
    """Follows one model's snapshots for one connection."""

    def __init__(self, call: _Call, signals: Signals) -> None:
        self.signals = signals
        self._call = call
        self._width = _HEAD_WORDS + len(signals.sensors) + len(signals.readings)
        self._next_polled: int | None = None
        self._after_gap: tuple[int, Words, int] | None = None
        self._injections = 0
        self._latest: tuple[int, int] | None = None
        self._period = 0.0  # Between the latest two snapshots, so that a slow unit is waited for.

    def poll(self) -> Snapshots:
        """Consecutive rows, up to the present. Rows that follow a gap wait for the next poll."""
        if self._next_polled is None:
            self._next_polled = self._call(Watch(0, 0)).taken
        first, rows, present = self._after_gap or self._fetch(self._next_polled)
        self._after_gap = None
        while len(rows) and first + len(rows) < present and not self._after_gap:
            start, more, taken = self._fetch(first + len(rows))
            if start == first + len(rows) and len(more):
                rows = np.vstack([rows, more])
            else:
                self._after_gap = start, more, taken
        found = self._decode(first + np.arange(len(rows)), rows)
        if not len(rows):
            return found
        dropped, self._next_polled = first - self._next_polled, first + len(rows)
        return replace(found, dropped=dropped)

    def fresh(self, count: int, patience: float) -> Snapshots:
        # The very next snapshot may be of a sample that has already begun.
        first = self._call(Watch(0, 0)).taken + 1
        return self._await(first, count, patience, lambda rows: np.ones(len(rows), bool))

    def set(self, values: Mapping[str, float], patience: float) -> Snapshots:
        first = self._call(Watch(0, 0)).taken
        number = self.inject(values, patience)
        return self._await(first, 1, patience, lambda rows: rows[:, 1] == number)

    def inject(self, values: Mapping[str, float], patience: float, at_rest: bool = False) -> int:
        sensors = self.signals.sensors
        names = [sensor.name for sensor in sensors]
        if not self.signals.settable:
            raise InputError("the unit's application does not let a test set its sensors")
        if unknown := [name for name in values if name not in names]:
            raise InputError(f"the unit has no sensor {unknown[0]!r}: it has {', '.join(names)}")
        if len(values) < len(names):
            present = self.fresh(1, patience).sensors[0].tolist()
            values = dict(zip(names, present, strict=True)) | dict(values)
        data = b"".join(sensor.encode(values[sensor.name]) for sensor in sensors)
        self._injections += 1
        flag = INJECTION_AT_REST if at_rest and self.signals.restartable else 0
        self._call(Inject(self._injections | flag, data))
        return self._injections

    def release(self) -> None:
        if self._injections:
            self._call(Inject(0, b""))

    def _await(
        self, first: int, count: int, patience: float, is_wanted: Callable[[Words], Mask]
    ) -> Snapshots:
        sequence, rows = np.empty(0, np.int64), np.empty((0, self._width), np.uint32)
        patience += 2 * self._period
        deadline = time.monotonic() + patience
        while len(rows) < count:
            start, more, _ = self._fetch(first)
            wanted = np.flatnonzero(is_wanted(more))
            sequence, rows = np.append(sequence, start + wanted), np.vstack([rows, more[wanted]])
            if len(wanted):
                deadline = time.monotonic() + patience
            elif time.monotonic() > deadline:
                raise DeviceError(
                    f"the unit's application gave no such snapshot in {patience:g} seconds"
                )
            if len(more):
                first = start + len(more)
            else:
                time.sleep(_POLL_SECONDS)
        return self._decode(sequence[:count], rows[:count])

    def _fetch(self, first: int) -> tuple[int, Words, int]:
        """The number of the first row that the unit still has, its rows, and the present number."""
        reply = self._call(Watch(first % _WRAP, BODY_WORDS))
        if len(reply.data) % (4 * self._width):
            raise DeviceError("the unit's snapshots are not as wide as it said")
        rows = np.frombuffer(reply.data, "<u4").reshape(-1, self._width)
        start = _unwrap(reply.first, first)
        return start, rows, _unwrap(reply.taken, start)

    def _decode(self, sequence: NDArray[np.int64], rows: Words) -> Snapshots:
        milliseconds = []
        for number, word in zip(sequence.tolist(), rows[:, 0].tolist(), strict=True):
            last_number, last_time = self._latest or (number, word)
            now = _unwrap(word, last_time)
            if number > last_number:
                self._period = max(now - last_time, 0) / (number - last_number) / 1000
            self._latest = number, now
            milliseconds.append(now)
        sensors, readings = np.hsplit(rows[:, _HEAD_WORDS:], [len(self.signals.sensors)])
        return Snapshots(
            sequence,
            np.array(milliseconds, float) / 1000,
            _values(self.signals.sensors, sensors),
            _values(self.signals.readings, readings),
            injections=rows[:, 1],
        )


def _values(signals: Sequence[Signal], words: Words) -> Floats:
    values = np.empty(words.shape)
    for column, signal in enumerate(signals):
        values[:, column] = signal.decode(words[:, column].copy())
    return values


def _unwrap(word: int, near: int) -> int:
    """The number nearest to `near` whose low 32 bits are `word`."""
    return near + (word - near + _WRAP // 2) % _WRAP - _WRAP // 2
