"""Which values make one reading, where a log has them on separate lines.

The field that begins a reading is told by:

1. A blank line, a message or a new time stamp before each reading.
2. The pairing in which the fields explain one another best.
3. A pause in the time stamps, and the device's banner. With no banner, a file that holds only
   whole turns of the fields is taken to begin with a reading.
"""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from rbfhil.arrays import Floats
from rbfhil.data.clocks import names_time
from rbfhil.data.find.wording import shape_of
from rbfhil.data.relations import fitting_starts, stand_still
from rbfhil.data.table import Column, Table, listed
from rbfhil.errors import InputError

# A terminal prints these when it opens the port, wherever the device has got to.
_NOT_THE_DEVICE = re.compile(
    r"(?i)^\W*(#|--- )|putty|term\b|minicom|picocom|monitor|/dev/|\bcom\d|\bport\b|\blog\b|\d:\d\d:"
)


class FieldLine(NamedTuple):
    text: str
    field: str
    """The first of a reading's fields that it has, if any."""
    time: float


def marked_opener(lines: Sequence[FieldLine]) -> str | None:
    """The field that as a rule follows a line of something else, or a new time stamp."""
    marks = Counter(
        line.field
        for before, line in pairwise(lines)
        if line.field and (not before.field or abs(line.time - before.time) > 0)
    )
    field = _clear_winner(marks)
    return field if 2 * marks[field or ""] >= sum(line.field == field for line in lines) else None


def likeliest_opener(
    lines: Sequence[FieldLine], last: str, names: Sequence[str], values: Floats
) -> str:
    """The field that opens a reading, where nothing marks each one. `values` has a column for each
    of `names`, paired from the file's first field on. `last` is the field of its last line."""
    filled = [line for line in lines if line.field]
    turn = [name for name in names if any(line.field == name for line in filled)]
    # A device prints a reading at once, so a capture seldom both begins and ends within one.
    if_whole = turn[0] if last == turn[-1] else None
    signs = {_after_banner(lines) or if_whole, _after_pause(filled)}
    fits = fitting_starts(values)
    fitting = [name for name in turn if fits[names.index(name)]] or turn
    if len(likely := signs.intersection(fitting)) == 1:
        return str(likely.pop())
    if len(fitting) > 1 and not stand_still(values):
        raise InputError(
            f"its fields are on separate lines, and nothing shows which of {listed(fitting)} "
            "begins a reading: it may have begun or ended within one. Give --first-field NAME"
        )
    return fitting[0]


def _after_banner(lines: Sequence[FieldLine]) -> str | None:
    """The field that follows the device's greeting. Half of a field's line is no greeting."""
    shapes = {shape_of(line.text) for line in lines[:100] if line.field}
    for place, line in enumerate(lines):
        if line.field and sum(bool(each.field) for each in lines[:place]) > len(shapes):
            break
        is_half = any(shape.endswith(shape_of(line.text)) for shape in shapes)
        has_words = re.search(r"[A-Za-z]{3}|[^\W\d]{4}", line.text)
        if has_words and not (line.field or is_half or _NOT_THE_DEVICE.search(line.text)):
            return next((later.field for later in lines[place:] if later.field), None)
    return None


def _after_pause(lines: Sequence[FieldLine]) -> str | None:
    gaps = np.abs(np.diff([line.time for line in lines]))
    if not (gaps > 0).any():
        return None
    longest = np.quantile(gaps[gaps > 0], 0.9)
    waits: Counter[str] = Counter()
    for line, gap in zip(lines[1:], np.nan_to_num(gaps), strict=True):
        waits[line.field] += round(100 * min(gap / longest, 1))
    return _clear_winner(waits)


def _clear_winner(votes: Counter[str]) -> str | None:
    (field, most), (_, second), *_ = [*votes.most_common(2), ("", 0), ("", 0)]
    return field if most > 2 * second else None


def joined_by_stamps(table: Table) -> Table:
    """The table with one row for each reading, where every series has rows and stamps of its own.
    A value joins the nearest row of the rarer series, if within a quarter of their period."""
    clocks = list(filter(_is_stamps, table.columns))
    series = [c for c in table.columns if c not in clocks and not c.is_constant]
    clocks = [c for c in clocks if c.kind != "text" and 10 * len(c.known) > 9 * len(table)]
    if not clocks or len(series) < 2 or any(len(c.known) == len(table) for c in series):
        return table
    times = max(clocks, key=lambda clock: len(np.unique(clock.known))).values.copy()
    values = np.array([column.values for column in table.columns])
    has = np.isfinite([column.values for column in series])
    kept, is_host = np.ones(len(table), bool), np.zeros(len(table), bool)
    for present in sorted(has, key=np.count_nonzero):
        own, hosts = np.flatnonzero(present & kept), np.flatnonzero(is_host & kept)
        period, spacing = _period(times[own]), _period(times[hosts])
        hosts, guests = hosts[~present[hosts]], own[~is_host[own]]
        if len(guests):
            after = np.searchsorted(guests, hosts)
            beside = guests[np.clip([after - 1, after], 0, len(guests) - 1)]
            skews = np.abs(times[beside] - times[hosts])
            guests = np.where(skews[0] < skews[1], *beside)
            near = skews.min(axis=0) < min(period / 2, spacing / 4)
            near &= ~(has[:, hosts] & has[:, guests]).any(axis=0)
            guests, first = np.unique(guests[near], return_index=True)
            hosts = hosts[near][first]
            if spacing > 2 * period:  # The faster series has the truer time for those that follow.
                hosts, guests = guests, hosts
            mine = values[:, hosts]
            values[:, hosts] = np.where(np.isnan(mine), values[:, guests], mine)
            has[:, hosts] |= has[:, guests]
            kept[guests] = False
        is_host |= present
    if kept.all():
        return table
    columns = tuple(replace(c, values=v) for c, v in zip(table.columns, values, strict=True))
    origin = f"{table.origin}; lines are joined by their time stamps"
    return with_rare_set_aside(replace(table, columns=columns, origin=origin).take(kept))


def with_rare_set_aside(table: Table) -> Table:
    """As an input, the likes of a signal strength once a minute would cost most of the rows."""
    counts = {c: len(c.known) for c in table.columns if not _is_stamps(c) and not c.is_empty}
    rare = [c for c in counts if 3 * counts[c] < min(sorted(counts.values())[-2:])]
    reason = "logged far less often than the others"
    columns = (replace(c, set_aside=reason) if c in rare else c for c in table.columns)
    return replace(table, columns=tuple(columns))


def _is_stamps(column: Column) -> bool:
    return column.kind == "clock" or names_time(column.name)


def _period(times: Floats) -> float:
    steps = np.abs(np.diff(times[np.isfinite(times)]))
    return float(np.quantile(steps, 0.25)) if len(steps) else np.inf
