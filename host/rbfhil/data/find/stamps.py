"""Dates and times of day as seconds. They find gaps and date points, and are never inputs."""

import re
from collections.abc import Sequence
from datetime import date
from functools import lru_cache
from itertools import pairwise
from typing import Literal

from rbfhil.data.table import DAY

Order = Literal["day first", "month first", "year first", "dotted time"]
"""How to read 01.02.03."""

_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_MONTH = rf"(?i:{'|'.join(_MONTHS)})[a-z]*"
DATE = (
    r"(?:\d{4}-\d\d?-\d\d?|\d{4}[/.]\d\d?[/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d\d(?:\d\d)?"
    rf"|\d\d?[- ]{_MONTH}[- ]\d\d(?:\d\d)?|{_MONTH} \d\d?,? \d{{4}})"
)
STAMP = rf"(?:{DATE}[T ])?\d{{1,4}}:\d\d(?::\d\d)?(?:[.:]\d+)?(?: ?[AaPp][Mm])?Z?"
"""Matches a time of day within a line, with its date if it has one."""
_CELL = re.compile(
    rf"\[?(?:(?P<date>{DATE})(?:[T_ ]+|,\s|(?=\]?$)))?"
    r"(?:(?P<hour>\d{1,4}):(?P<minute>\d\d?)(?::(?P<second>\d\d?))?(?:[.,:](?P<part>\d+))?"
    r" ?(?P<half>[AaPp][Mm])? ?(?:Z|UTC|(?P<zone>[-+]\d\d):?(?P<zone_minute>\d\d))?)?\]?"
)
# Where dates are written with dots, the day comes first.
_EITHER_WAY = re.compile(r"\s*\[?\d\d?[-/]\d\d?[-/]\d\d")
_WITH_A_CENTURY = re.compile(r"\[?(\d\d?\.\d\d?\.\d{4}|\d{4}\.\d\d?\.\d)")
_SWAPPED: dict[Order, Order] = {"day first": "month first", "month first": "day first"}


def read_stamp(cell: str, order: Order = "day first") -> float | None:
    """Seconds since the year 1, or since midnight if the cell has no date."""
    text = cell.strip()
    is_time = order == "dotted time" and not _WITH_A_CENTURY.match(text)
    match = _CELL.fullmatch(text.replace(".", ":", 2) if is_time else text)
    if not match or not (match["date"] or match["hour"]):
        return None
    days = _days(match["date"], order) if match["date"] else 0
    if days is None:
        return None
    return days * DAY + (_time_of_day(match) if match["hour"] else 0)


def is_stamp(cell: str) -> bool:
    match = _CELL.fullmatch(cell.strip())
    return bool(match and (match["date"] or match["hour"]))


def read_swapped(cell: str, order: Order) -> float | None:
    """With day and month the other way round, if the spelling allows that."""
    if order not in _SWAPPED or not _EITHER_WAY.match(cell):
        return None
    return read_stamp(cell, _SWAPPED[order])


def likeliest_order(cells: Sequence[str]) -> Order:
    """The reading that fits the most cells, is usual for their spelling, and then runs the most
    smoothly."""

    def cost(order: Order) -> tuple[int, bool, float]:
        read = [value for cell in cells if (value := read_stamp(cell, order)) is not None]
        unusual = order == "month first" and not any(map(_EITHER_WAY.match, cells))
        return -len(read), unusual, sum(abs(later - earlier) for earlier, later in pairwise(read))

    orders: tuple[Order, ...] = ("day first", "month first", "year first", "dotted time")
    return min(orders, key=cost)


def _time_of_day(match: re.Match[str]) -> float:
    hour, minute, part = int(match["hour"]), int(match["minute"]), float(f"0.{match['part'] or 0}")
    if match["part"] and not match["second"]:
        return hour * 60 + minute + part  # A stopwatch's 59:59.9.
    if match["half"]:
        hour = hour % 12 + 12 * (match["half"].lower() == "pm")
    if match["zone"]:
        hour -= int(match["zone"])
        minute -= int(match["zone"][0] + match["zone_minute"])
    return hour * 3600 + minute * 60 + int(match["second"] or 0) + part


@lru_cache(maxsize=1024)
def _days(text: str, order: Order) -> int | None:
    numbers = [int(number) for number in re.findall(r"\d+", text)]
    if name := re.search(r"[a-z]{3}", text.lower()):
        (day, year), month = numbers, _MONTHS.index(name[0]) + 1
    elif text[:4].isdigit() or order == "year first":
        year, month, day = numbers
    elif order == "month first":
        month, day, year = numbers
    else:
        day, month, year = numbers
    try:
        return date(year + 2000 * (year < 100), month, day).toordinal()
    except ValueError:
        return None
