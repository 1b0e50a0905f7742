"""Telling clocks and row counters from measurements, and finding where they jump."""

import re
from dataclasses import replace

import numpy as np

from rbfhil.arrays import Floats, Indices, Mask
from rbfhil.data.names import split_unit, words
from rbfhil.data.table import DAY, Column, Table, unnamed

_TIME = re.compile(
    r"(date|up|run|unix|sys)?time(stamp)?(ms|us|s)?|ts|stamp|date|datum|epoch|unix|utc|elapsed"
    r"|clock|(uhr)?zeit|temps|tiempo|millis|micros|ticks?"
)
_TIME_UNIT = re.compile(r"t?[mnuµμ]?s|(milli|micro)?sec(ond)?s?|min(ute)?s?|h|hours?|days?")
_ORDINAL = re.compile(r"no|nr|num|number|id|idx|index|seq|sequence|counter|cnt")
_COUNTED = re.compile(
    r"[tsnik]|row|line|sample|frame|record|scan|step|packet|reading|measurement|point|obs"
    r"|observation|entry|item|iter|iteration|loop|count|unnamed|0"
)
_TICKS = {
    r"s|sec(ond)?s?": 1.0,
    r"(t|time)?ms|millis(ec(ond)?s?)?": 1e-3,
    r"(t|time)?[uμ]s|micros(ec(ond)?s?)?": 1e-6,
    r"ns": 1e-9,
    r"min(ute)?s?": 60.0,
    r"h|hours?": 3600.0,
}
_PARTS = {
    r"y(ea)?r|yyyy": 2200,
    r"mo(n|nth)?": 13,
    r"day|dd|doy": 367,
    r"h(ou)?r|hh": 25,
    r"min(ute)?": 60,
    r"s|sec(ond)?": 61,
    r"ms|msec|(milli|centi|hundredth|tenth)s?(sec(ond)?)?": 1e3,
    r"[uμ](s|sec)|micro(sec(ond)?)?": 1e6,
    r"n(s|sec)|nano(sec(ond)?)?": 1e9,
    r"(sub|frac(tion(al)?)?)(sec(ond)?)?|sec(ond)?s?frac(tion)?": np.inf,
}
"""The parts of a date and time from the largest down, each with a value that it stays below."""
_OF_A_PART = re.compile(r"time(stamp)?|stamp|tv|rtc|gps|utc|of|a|part")
_LABVIEW_TIME = ["x", "value"]


def names_time(name: str) -> bool:
    """Whether a name says that its column tells the time. That of a duration doesn't: a
    `pulse (us)` may be swept."""
    bare, unit = split_unit(name)
    said = words(bare) + words(unit)
    if any(map(_TIME.fullmatch, said)) or said == _LABVIEW_TIME:
        return True
    return bool(said) and all(_TIME_UNIT.fullmatch(word) or word == "t" for word in said)


def is_clock(table: Table, column: Column, rows: Indices | slice = slice(None)) -> bool:
    """Whether a column tells the time or counts the rows. A sweep rises just as steadily, so the
    column's name, or the lack of one, must say so."""
    values = column.values[rows][np.isfinite(column.values[rows])]
    if column.kind != "number" or len(values) < 3:
        return column.kind == "clock"
    steps = np.diff(values)
    if _is_newest_first(column, values):
        return True
    rises = steps[steps > 0]
    if len(rises) < len(steps) / 20 or (steps < 0).sum() > max(len(steps) // 50, len(steps) > 8):
        return False
    if column.unit and not _TIME_UNIT.fullmatch(column.unit):
        return False
    bare = split_unit(column.name)[0]
    step = np.median(rises)
    steady = np.mean(np.abs(steps - step) <= step / 4) > 0.8
    if bare in ("T", "I", "K", "S", "t") and not column.unit:
        # These are quantities as well: a temperature swept in degrees, or a current.
        return bool(steady and (bare == "t" or (bare == "T" and values[0] == 0 and step < 1)))
    said = words(bare)
    if names_time(column.name):
        return _says_only_time(said) or len(rises) > len(steps) / 2
    counts = steady and step == 1 and values[0] % 1 == 0
    is_first = column is table.columns[0]
    if _epoch_tick(values):
        return True
    if re.fullmatch(r"column\d+", column.name):
        counts = counts and (is_first or values[0] in (0, 1))
        return bool(column.unit or counts or (steady and is_first))
    if all(_COUNTED.fullmatch(word) or _ORDINAL.fullmatch(word) for word in said):
        return bool(counts or (steady and is_first))
    return bool(counts and (_ORDINAL.fullmatch(said[-1]) or said[-1] == "count"))


def is_clock_part(table: Table, column: Column) -> bool:
    """Whether a column is the likes of `Milliseconds` beside `Time`. A duration may have such a
    name too, but it goes up and down while the rest of the clock stands still."""
    if (own := _part(column)) < 0:
        return False
    clocks = (c for c in table.columns if _tick(c) >= 1 or (names_time(c.name) and not _tick(c)))
    whole = [c for c in clocks if is_clock(table, c) and not (c.known % 1).any()]
    rest = [c for c in table.columns if c is not column and (c in whole or _part(c) >= 0)]
    if larger := [np.diff(other.values) == 0 for other in rest if _part(other) < own]:
        steps = np.diff(column.values)[np.all(larger, axis=0)]
        if np.count_nonzero(steps) > 5:
            return bool(min((steps < 0).sum(), (steps > 0).sum()) <= len(steps) / 20)
    place = table.columns.index(column)
    return any(abs(table.columns.index(other) - place) == 1 for other in rest)


def _part(column: Column) -> int:
    """Its place in `_PARTS`, if its name and its values are those of one. Otherwise -1."""
    said = "".join(word for word in words(column.name) if not _OF_A_PART.fullmatch(word))
    for place, (spelling, limit) in enumerate(_PARTS.items()):
        if column.kind == "number" and re.fullmatch(rf"(?:{spelling})s?", said):
            least = limit / 10 if limit in (1e6, 1e9) else 0  # A pulse is far shorter.
            return place if least <= column.known.max(initial=0) < limit else -1
    return -1


def is_frame_index(table: Table, column: Column) -> bool:
    """Whether this is the nameless first column of row numbers that pandas saves, in any order."""
    if column is not table.columns[0] or not table.has_header:
        return False
    values = np.sort(column.values)
    is_nameless = column.name in (unnamed(0), "Unnamed: 0")
    return is_nameless and bool(np.all(values % 1 == 0) and np.median(np.diff(values)) == 1)


def _is_newest_first(column: Column, values: Floats) -> bool:
    """Whether a column is a clock that runs backward, as in many exports from a web service.
    A `time left` is none, nor is a measured time that falls unevenly."""
    values = values[np.isfinite(values)]
    steps = np.diff(values)
    if len(steps) < 2 or (steps < 0).sum() <= 10 * (steps > 0).sum():
        return False
    if column.kind != "number":
        return column.kind == "clock" and (steps < 0).sum() > 1
    said = words(split_unit(column.name)[0])
    is_named, step = any(map(_TIME.fullmatch, said)) and _says_only_time(said), np.median(steps)
    steady = np.mean(np.abs(steps - step) < -step / 4) > 0.8
    return is_named and bool(steady or _epoch_tick(values))


def _says_only_time(said: list[str]) -> bool:
    return all(_TIME.fullmatch(word) or _TIME_UNIT.fullmatch(word) for word in said)


def oldest_first(table: Table, rows: Indices) -> Indices:
    """These rows, reversed if the file's clock runs backward over them."""
    is_backward = any(_is_newest_first(column, column.values[rows]) for column in table.columns)
    return rows[::-1] if is_backward else rows


def runs(table: Table, rows: Indices) -> Indices:
    """For each of these rows, the number of the unbroken stretch of the log that it is in."""
    starts = np.diff(np.searchsorted(table.breaks, table.lines[rows], "right"), prepend=0) != 0
    for column in table.columns:
        if is_clock(table, column, rows):
            starts |= _jumps(replace(column, values=column.values[rows]))
    return np.cumsum(starts)


def sample_period(table: Table, rows: Indices, starts: Mask) -> float | None:
    """The mean seconds from one of these rows to the next, gaps apart, if a clock tells them."""
    longest = max(np.split(rows, np.flatnonzero(starts)), key=len)
    clocks = [c for c in table.columns if _tick(c) and is_clock(table, c, longest)]
    if not clocks:
        return None
    # The finest clock, and the device's own rather than a terminal's.
    clock = max(clocks, key=lambda c: (len(np.unique(c.values[rows])), c.kind == "number"))
    steps = np.diff(clock.values[rows])[~starts[1:]]
    steps = steps[np.isfinite(steps)]
    if clock.kind == "clock":
        steps = np.where(steps < 0, steps + DAY, steps)  # Midnight.
    return float(steps.mean()) * _tick(clock) if steps.sum() > 0 else None


def _tick(column: Column) -> float:
    """The seconds in one unit of a column that may be a clock. 0 if nothing says."""
    if column.kind != "number":
        return float(column.kind == "clock")
    for word in reversed(words(f"{column.name} {column.unit}")):
        for spelling, seconds in _TICKS.items():
            if re.fullmatch(spelling, word):
                return seconds
    return 0 if column.is_empty else _epoch_tick(column.known)


def _epoch_tick(values: Floats) -> float:
    """The seconds in one unit of these values, if they can be Unix times. Otherwise 0."""
    return next((tick for tick in (1, 1e-3, 1e-6, 1e-9) if 1e9 < values.min() * tick < 2.2e9), 0)


def _jumps(clock: Column) -> Mask:
    """The rows at which a clock goes back, or goes on by well over its usual step."""
    known = np.flatnonzero(np.isfinite(clock.values))
    steps = np.diff(clock.values[known])
    if clock.kind == "clock" and np.all(clock.values[known] < DAY):
        steps %= DAY  # Midnight is no gap.
    jumps = np.zeros(len(clock.values), bool)
    if (steps > 0).any():
        usual = np.quantile(steps[steps > 0], 0.75, method="lower")
        jumps[known[1:]] = (steps < 0) | (steps > (0.5 + np.diff(known)) * usual)
    return jumps
