"""Stopping on values that would give a wrong result without a word."""

import re
import shlex

import numpy as np

from rbfhil.arrays import Floats, Indices
from rbfhil.data.names import as_unit, words
from rbfhil.data.numbers import PREFIXES
from rbfhil.data.table import Column, Table, listed, name_lines, unnamed
from rbfhil.errors import InputError

NO_MARKERS = "none"
"""Given as a missing-value marker, this says that every other number is a reading."""

_NINES = re.compile(r"-99(\.9+)?|-?9{3,}(\.9+)?|-[67]999|-999\.25|-(8{3,}|7{3,})")
_ERROR_CODES = {
    -1,
    -127,
    -200,
    -273.15,
    -32767,
    -32768,
    32767,
    65535,
    -(2**31),
    2**31 - 1,
    2**32 - 1,
}
_OVERLOAD = 9.9e37, 1e38
"""Meters give 9.9e37, or a little more, for a reading beyond their range."""
_FAR = 10
"""How many times the others' span a value must lie beyond them to be no reading. Less would stop
on sensors with a long tail."""
_MOST_FAR_VALUES = 3  # More are a burst of readings, or glitches for the trainer to discount.
_PREFIXES = {*PREFIXES, "\N{MICRO SIGN}"}
_FLOAT32_MAX = float(np.finfo(np.float32).max)


def numbers_of(table: Table, column: Column) -> Floats:
    """A column's values, which must be numbers that can be trusted."""
    if column.kind != "number" and not column.problem:
        held = "dates or times" if column.kind == "clock" else f"text such as {_example(column)!r}"
        raise InputError(f"column {column.name!r} of {table.source} holds {held}, not numbers")
    if column.problem:
        raise InputError(f"column {column.name!r} of {table.source} {column.problem}")
    _refuse_split_readings(table, column)
    return column.values


def _refuse_split_readings(table: Table, column: Column) -> None:
    """Stop if a column beside this one has its sign, or a unit that changes from row to row."""
    place = table.columns.index(column)
    where = f"column {column.name!r} of {table.source}"
    for before in table.columns[place - 1 : place]:
        may_be_sign = before.name == unnamed(place - 1) or "sign" in words(before.name)
        if may_be_sign and _labels_in(before, column) == ["+", "-"]:
            raise InputError(f"{where} has its sign in {before.name!r}: join the two")
    for after in table.columns[place + 1 : place + 2]:
        units = _labels_in(after, column)
        if len(units) > 1 and all(map(as_unit, units)):
            bases = {unit[1:] if unit[1:] and unit[0] in _PREFIXES else unit for unit in units}
            is_named = words(after.name)[-1:] in (["unit"], ["units"])
            if len(bases) == 1 or (is_named and max(map(len, units)) > 1):
                raise InputError(
                    f"{where} mixes the units {listed(units[:4])}, as {after.name!r} says. Convert "
                    f"to one, or choose one as in --tag {shlex.quote(f'{after.name}={units[0]}')}"
                )


def _labels_in(text: Column, beside: Column) -> list[str]:
    """A column's distinct labels, in the rows where another column has a value."""
    if text.kind != "text":
        return []
    codes = np.unique(text.values[np.isfinite(text.values) & np.isfinite(beside.values)])
    return sorted(text.labels[int(code)] for code in codes)


def refuse_markers(
    table: Table, column: Column, trained: tuple[float, float] | None = None
) -> None:
    """Stop if a column plainly has a missing-value marker. `trained` is a model's range for it."""
    if NO_MARKERS in table.missing:
        return
    levels, counts = np.unique(column.known, return_counts=True)
    for step in (1, -1) if len(levels) else ():
        value, times = float(levels[::step][0]), int(counts[::step][0])
        if _OVERLOAD[0] <= abs(value) <= _OVERLOAD[1]:
            far = [value]
        elif trained is not None:
            far = [value] if _is_known(value) and _is_beyond(value, times, levels, *trained) else []
        elif _stands_apart(value, times, levels[levels != value]) or _is_a_code(
            levels[::step], counts[::step]
        ):
            far = [value]
        else:
            far = _lone_values(levels[::step], counts[::step])
        if far:
            lines = name_lines(table.lines[np.isin(column.values, far)])
            spelt = [repr(value).removesuffix(".0") for value in far]
            raise InputError(
                f"column {column.name!r} of {table.source} holds {' and '.join(spelt)} on {lines}, "
                "far from its other values, like a marker for a missing value or a glitch. Give "
                f"--missing {' --missing '.join(spelt)} to skip those rows, or "
                f"--missing {NO_MARKERS} if it is a real reading"
            )


def _is_a_code(levels: Floats, counts: Indices) -> bool:
    """Whether the first of these sorted values comes again and again, far from readings that
    scatter. A setpoint is repeated no more often than the others."""
    rest = levels[1:]
    if len(rest) < 10 or counts[0] < 3 or abs(levels[0]) <= np.abs(rest).max():
        return False
    is_odd = counts[0] > 2 * np.median(counts[1:]) and abs(levels[0] - rest[0]) > 2 * np.ptp(rest)
    return bool(is_odd or abs(levels[0]) > 2 * _FAR * np.abs(rest).max())


def _lone_values(levels: Floats, counts: Indices) -> list[float]:
    """The first few of these sorted values, if they are rare and far beyond all the rest."""
    for size in range(1, min(_MOST_FAR_VALUES, len(levels) - 5) + 1):
        lone, rest = levels[:size], levels[size:]
        if len(rest) > 9:
            rest = rest[:-_MOST_FAR_VALUES]  # Those at the other end must not hide these.
        is_rare = counts[:size].sum() <= max(1, counts.sum() // 10)
        is_rest = lone[-1] == 0 and counts[size - 1] > 2  # A machine that stands still.
        if is_rare and not is_rest and abs(lone[-1] - rest[0]) > _FAR * np.ptp(rest):
            return [] if _spans_decades(levels[size - 1 :]) else lone.tolist()
    return []


def _spans_decades(levels: Floats) -> bool:
    """Whether the first of these sorted values is no further from the next, as a ratio, than the
    others are from theirs."""
    sizes = np.abs(levels[levels != 0])
    ratios = np.abs(np.diff(np.log(sizes)))
    return bool(levels[0] and ratios[0] <= 3 * np.median(ratios[1:]))


def refuse_unresolved(table: Table, column: Column, values: Floats) -> None:
    """Stop if rounding to float32, as the device must, would blur a column's values."""
    where = f"column {column.name!r} of {table.source}"
    if (largest := np.abs(values).max()) > _FLOAT32_MAX:
        raise InputError(f"{where} reaches {largest:g}, which is beyond float32: rescale it")
    error, spread = np.abs(values.astype(np.float32) - values).max(), np.ptp(values)
    if not 0 < spread < 1e4 * error:
        return
    if spread < 1e3 * error or np.diff(np.unique(values)).min() < 2 * error:
        raise InputError(
            f"float32 can't resolve {where}: it spans only {spread:.6g} near {largest:.10g}, where "
            f"rounding moves a value by up to {error:.3g}. Subtract an offset such as "
            f"{np.floor(values.min()):.0f} from it in the file and the firmware, or leave it out"
        )


def _example(column: Column) -> str:
    return column.text(int(np.argmax(column.values >= 0)))


def _is_known(value: float) -> bool:
    return value in _ERROR_CODES or bool(_NINES.fullmatch(f"{value:.7g}"))


def _stands_apart(value: float, times: int, others: Floats) -> bool:
    """Whether the lowest or highest value is a known marker, too far from the rest to be real."""
    while len(others) and _is_known(others[0]) and others[0] < -1:
        others = others[1:]  # A second marker must not hide the first.
    while len(others) and _is_known(others[-1]):
        others = others[:-1]
    if len(others) < 2 or not _is_known(value):
        return False
    distances = np.sort(np.abs(others - value))
    gap, spread = distances[0], np.ptp(others)
    if value == -1:
        return bool(times > 2 and len(others) > 9 and gap > max(5, spread / 20))
    if gap > spread * (1 if len(others) > 4 else 3):
        return True
    widest = np.diff(distances[: len(distances) // 2 + 1]).max()
    lone_negative = value < 0 <= others[0]
    return bool(
        len(others) > 9 and gap > 5 * widest and (lone_negative or (times > 1 and gap > spread / 4))
    )


def _is_beyond(value: float, times: int, levels: Floats, low: float, high: float) -> bool:
    """Whether a value is far from a model's range, and not the end of a sweep that leaves it."""
    if low <= value <= high or (value >= -1 and times < 3):
        return False
    others = levels[levels != value]
    if len(others) < 10:
        others = np.r_[others, np.linspace(low, high, 20)]
    return _stands_apart(value, times, np.unique(others))
