"""When the rows of a points file were measured, however a column spells that."""

import re
from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime, timedelta, timezone

import numpy as np

from rbfhil.arrays import Floats, Mask
from rbfhil.calibrate.record import now
from rbfhil.data import Column, Table
from rbfhil.data.clocks import is_clock, names_time
from rbfhil.data.find.stamps import read_stamp
from rbfhil.data.names import words
from rbfhil.data.table import DAY
from rbfhil.errors import InputError

Times = list[datetime | None]

_UNIX_START = datetime(1970, 1, 1, tzinfo=timezone.utc)
_1970 = _UNIX_START.toordinal() * DAY
_SPREADSHEET_1970 = 25569
_ABOUT_TIME = re.compile(r"date|time|stamp|epoch|day|when|measured|^column\d+$")
_DATE_WORD = re.compile(r"date(time)?|datum")
_PLAIN_WORD = re.compile(r"when|day|measure(d|ment)|taken|at|on|of|and|local|column\d+")
_YEAR = re.compile(r"(?<!\d)(19|20)\d\d")
# ISO 8601's basic format, as in 20260513 or 20260513T093000Z.
_COMPACT = re.compile(r"((?:19|20)\d\d)(\d\d)(\d\d)(?:[T_ -]?(\d\d):?(\d\d):?(\d\d)?(.*))?")


def possible_times(table: Table, columns: Sequence[Column], rows: Mask) -> list[Times]:
    """The times of these rows: one list, or two if day and month may be the other way round."""
    for column in columns:
        if column.is_empty and column.kind == "clock":
            _refuse_unreadable(table, column, rows)
    filled = [column for column in columns if not column.is_empty]
    dated = [found for column in filled if (found := _as_dates(table, column))]
    dated += _from_parts(filled)
    unread = [c for c in filled if _should_hold_dates(c) and not _as_dates(table, c)]
    if unread and not any(map(_is_plainly_named, dated)):
        row = int(np.isfinite(unread[0].values).argmax())
        raise _no_date(table, unread[0], table.lines[row], _cell(unread[0], row))
    if not dated:
        return [[None] * int(rows.sum())]
    column = _of_measuring(dated)
    _refuse_unreadable(table, column, rows)
    readings = [column.values[rows]]
    if column.swapped_days:
        days = readings[0] // DAY
        swapped = [column.swapped_days.get(day, np.nan) for day in days.tolist()]
        readings.append(readings[0] + (swapped - days) * DAY)
    of_day = [c.values for c in filled if c.kind == "clock" and not _clock_dates(c)]
    if of_day and not np.nansum(column.values % DAY):
        readings = [seconds + np.nan_to_num(of_day[0][rows]) for seconds in readings]
    return [list(map(_moment, seconds.tolist())) for seconds in readings]


def _from_parts(columns: Sequence[Column]) -> list[Column]:
    """A logger may give the year, the month and the day a column each."""
    by_name = {column.name.casefold(): column for column in columns if column.kind == "number"}
    if not by_name.keys() >= {"year", "month", "day"}:
        return []
    parts = zip(*(by_name[name].values for name in ("year", "month", "day")), strict=True)
    days = [read_stamp(f"{y % 100 + 2000:.0f}-{m:02.0f}-{d:02.0f}") or np.nan for y, m, d in parts]
    return [replace(by_name["day"], values=np.array(days))]


def _of_measuring(dated: Sequence[Column]) -> Column:
    """Of several, such as a reference's due date beside the day's: the oldest that is named as
    nothing but a date, or else the nearest to now."""
    if plain := [column for column in dated if _is_plainly_named(column)]:
        return min(plain, key=lambda column: np.nanmax(column.values) // DAY)
    return min(dated, key=lambda column: abs(np.nanmax(column.values) - _1970 - now().timestamp()))


def _is_plainly_named(column: Column) -> bool:
    return all(names_time(word) or _PLAIN_WORD.fullmatch(word) for word in words(column.name))


def _as_dates(table: Table, column: Column) -> Column | None:
    """With its values in seconds since the year 1, if it holds dates."""
    if column.kind == "clock":
        return _clock_dates(column)
    named = _ABOUT_TIME.search(column.name.casefold()) or names_time(column.name)
    if not (named or is_clock(table, column)):
        return None
    known = np.flatnonzero(np.isfinite(column.values)).tolist()
    seconds = np.full(len(table), np.nan)
    seconds[known] = [_compact(_cell(column, row)) for row in known]
    if np.isfinite(seconds[known]).all():
        return replace(column, values=seconds)
    counted = _counted(column) if column.kind == "number" else None
    return None if counted is None else replace(column, values=counted + _1970)


def _clock_dates(column: Column) -> Column | None:
    """A log may give the date only where it changes, and the time of day alone elsewhere."""
    has_date = column.values >= 366 * DAY
    if has_date.any():
        return replace(column, values=np.where(has_date, column.values, np.nan))
    if not _says_date(column):
        return None
    # 13.05.26 can pass for a time of day, until the column's name says otherwise.
    days = np.array([read_stamp(_cell(column, row)) or np.nan for row in range(len(has_date))])
    is_read = np.isfinite(days) == np.isfinite(column.values)
    return replace(column, values=days) if is_read.all() else None


def _compact(cell: str) -> float:
    if not (match := _COMPACT.fullmatch(cell)):
        return np.nan
    year, month, day, hour, minute, second, rest = match.groups()
    time = f"T{hour}:{minute}:{second or 0}{rest}" if hour else ""
    return read_stamp(f"{year}-{month}-{day}{time}") or np.nan


def _counted(column: Column) -> Floats | None:
    """Seconds since 1970, if the column holds Unix times or a spreadsheet's day numbers."""
    least, most = np.nanmin(column.values), np.nanmax(column.values)
    for unit in (1, 1e3, 1e6, 1e9):
        if 1e9 < least / unit < 4e9:
            return column.values / unit
    # A stopwatch passes through the same numbers, but does not stay within one of them.
    stays = most - least < 1 and re.search("time|stamp|epoch", column.name.casefold())
    is_days = not column.unit and (stays or re.search("date|datum", column.name.casefold()))
    if is_days and least > _SPREADSHEET_1970 and most < 3 * _SPREADSHEET_1970:
        return (column.values - _SPREADSHEET_1970) * DAY
    return None


def _should_hold_dates(column: Column) -> bool:
    """To pass over such a column would let old points count as undated ones."""
    if not (words(column.name) and _is_plainly_named(column)):
        return False
    has_years = any(map(_YEAR.search, column.labels)) and not column.name.startswith("column")
    return has_years or _says_date(column)


def _says_date(column: Column) -> bool:
    return any(map(_DATE_WORD.fullmatch, words(column.name)))


def _cell(column: Column, row: int) -> str:
    value = column.values[row]
    if column.kind == "clock":
        return f"{value // 3600:02.0f}.{value // 60 % 60:02.0f}.{value % 60:02.0f}"
    return column.text(row) or f"{value:.15g}"


def _refuse_unreadable(table: Table, column: Column, rows: Mask) -> None:
    for line in table.lines[rows].tolist():
        if line in column.unreadable:
            raise _no_date(table, column, line, column.unreadable[line])


def _no_date(table: Table, column: Column, line: int, cell: str) -> InputError:
    return InputError(
        f"line {line} of {table.source} has {cell!r} in column {column.name!r}, which can't be "
        "read as a date. Write it as in 2026-05-13 09:30"
    )


def _moment(seconds: float) -> datetime | None:
    if np.isnan(seconds):
        return None
    return _UNIX_START + timedelta(seconds=min(seconds - _1970, 1e11))
