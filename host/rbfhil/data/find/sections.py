"""Telling where one table of a file ends and another begins."""

from bisect import bisect_right
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import groupby, pairwise
from operator import itemgetter

import numpy as np

from rbfhil.arrays import Floats
from rbfhil.data.find.cells import kind_of
from rbfhil.data.find.header import HeaderMatcher
from rbfhil.data.find.rows import RECURS, UNSPLIT, Row, SortedRows, has_words, is_numeric
from rbfhil.data.find.wording import is_message, tells_of_a_break
from rbfhil.data.names import as_unit, folded, split_unit
from rbfhil.data.relations import on_another_curve
from rbfhil.data.table import listed

Heading = tuple[tuple[str, ...], ...]
"""A header's rows, as they are compared. Empty for rows that have no header."""

_MOST_DETAIL_ROWS = 100
_MOST_BLOCKS = 10
"""A file that is interrupted more often is a log of blocks, and no pair of tables."""
_MOST_LABELS = 30
_ROWS_COMPARED = 20


@dataclass
class Sections:
    starts: list[tuple[int, Heading | None]] = field(default_factory=list)
    """From each of these lines on, the rows belong under this heading, or to no table."""
    unclear: list[str] = field(default_factory=list)
    """Where it takes a guess to say that another table begins."""

    def heading_at(self, line: int) -> Heading | None:
        return self.starts[bisect_right(self.starts, line, key=itemgetter(0)) - 1][1]


def find_sections(rows: SortedRows, spaced: bool) -> Sections:
    """Split a file wherever a different header starts another table."""
    between = rows.between()
    repeats = Counter(_heading([row]) for row in rows.others if any(row[1]))
    matcher = HeaderMatcher(rows, spaced)
    current = _heading(matcher.header_among(between.get(0, [])))
    sections = Sections([(1, current)])
    edges = [0, *between, len(rows.lines)]
    for (place, others), start, stop in zip(between.items(), edges, edges[2:], strict=False):
        if len(between) >= _MOST_BLOCKS and not any(any(cells) for _, cells in others):
            continue
        for first, last, heading in _narrower_or_wider(others, spaced):
            sections.starts += [(first, heading), (last + 1, current)]
        if not 0 < place < len(rows.lines):
            continue
        header = matcher.header_among(others)
        heading = _heading(header)
        shares_a_name = bool(_names(heading) & _names(current))
        is_repeat = bool(header) and set(heading) <= set(current)
        label = [cell for row in others if row not in header for cell in row[1] if cell.strip()]
        unheaded = not is_repeat and (
            not header
            or header[0][0] < sections.starts[-1][0]
            or (is_message(header[-1][1]) and not shares_a_name)
        )
        is_labelled = (
            (is_repeat or not header)
            and len(between) < _MOST_LABELS
            and _is_label(label, is_repeat)
        )
        if (is_labelled and _part_ways(rows, start, place, stop)) or (
            unheaded and len(between) < _MOST_BLOCKS and _differ(rows, start, place, stop, _in_kind)
        ):
            line = header[0][0] if is_repeat else int(rows.lines[place])
            sections.unclear.append(f"the rows from line {line} on look like another table")
            current = ((f"{UNSPLIT}{line}",), *current)
            sections.starts.append((line, current))
            continue
        if is_repeat or unheaded:
            continue
        line, names = header[-1]
        doubt = f"line {line} ({listed(names)}) may be a message, or the header of another table"
        set_apart = header[0][0] > rows.lines[place - 1] + 1
        jumps = _differ(rows, 0, place, len(rows.lines), _in_level)
        if not current and (place < RECURS or _are_details(rows, place)):
            sections.starts = [(at, h or None) for at, h in sections.starts]
        elif (spaced or len(rows.columns) == 1) and not shares_a_name:
            # Any message has one cell, and between spaces many have a word for each column.
            is_usual = repeats[heading[-1:]] > 1 or tells_of_a_break(" ".join(names))
            if is_usual or not (jumps or (set_apart and len(names) > 1)):
                continue
            sections.unclear.append(doubt)
        elif not current and not jumps:
            # The capture began after the header, which a reboot repeats.
            sections.starts = [(at, heading if h == () else h) for at, h in sections.starts]
        elif current and not (shares_a_name or set_apart):
            sections.unclear.append(doubt)
        sections.starts.append((header[0][0], heading))
        current = heading
    return sections


def _is_label(cells: Sequence[str], above_a_header: bool) -> bool:
    """Whether these cells may say what the next rows measure. Above a header that is repeated,
    only a unit does: anything else names a run."""
    said = " ".join(cells).strip("#/ :")
    if above_a_header:
        return bool(as_unit(said) or split_unit(said)[1])
    return sum(kind_of(cell) == "number" for cell in cells) < 2 and any(map(str.isalpha, said))


def _part_ways(rows: SortedRows, start: int, place: int, stop: int) -> bool:
    """Whether the rows before and after this place follow different curves."""
    numbers = [c.values[start:stop] for c in rows.columns if c.kind == "number" and not c.is_empty]
    if min(place - start, stop - place, len(numbers)) < 2:
        return False
    before, after = np.split(np.column_stack(numbers), [place - start])
    steps = np.diff([*before[-2:], *after[:2]], axis=0)
    largest = np.minimum(*(np.abs(np.diff(part, axis=0)).max(axis=0) for part in (before, after)))
    # As a clock does, or a sweep.
    goes_on = (np.ptp(steps, axis=0) < abs(steps[0]) / 4).any() or (abs(steps[1]) < largest).all()
    return not goes_on and (on_another_curve(before, after) or on_another_curve(after, before))


def _narrower_or_wider(others: Sequence[Row], spaced: bool) -> Iterator[tuple[int, int, Heading]]:
    """The first and last line, and the heading, of each table among rows that fit no other."""
    filled = [row for row in others if has_words(row[1])]
    runs = [list(run) for _, run in groupby(filled, lambda row: is_numeric(row[1]) and len(row[1]))]
    for above, run in pairwise(runs):
        width = len(run[0][1])
        header = [row for row in above[-2:] if len(row[1]) == width and _could_name(row[1])]
        is_long_enough = len(run) >= (RECURS if spaced or width == 1 else 1)
        if is_numeric(run[0][1]) and above[-1] in header and is_long_enough:
            yield header[0][0], run[-1][0], _heading(header)


def _could_name(cells: Sequence[str]) -> bool:
    kinds = set(map(kind_of, cells))
    return "number" not in kinds and not is_message(cells) and not cells[0].startswith(UNSPLIT)


def _heading(header: Sequence[Row]) -> Heading:
    return tuple(tuple(map(folded, cells)) for _, cells in header)


def _names(heading: Heading) -> set[str]:
    return {split_unit(name)[0] for row in heading for name in row if name}


def _are_details(rows: SortedRows, stop: int) -> bool:
    """Whether the first rows of a file are the likes of `Samples,1024`."""
    first = rows.columns[0]
    if stop > _MOST_DETAIL_ROWS:
        return False
    labels = [first.text(row) for row in range(stop)]
    return all(labels) and len(set(labels)) == len(labels)


def _differ(
    rows: SortedRows, start: int, place: int, stop: int, test: Callable[[Floats, Floats], bool]
) -> bool:
    """Whether, by a test, some column's values before this place differ from those after it."""
    for column in rows.columns:
        sides = (
            column.values[start:place][-_ROWS_COMPARED:],
            column.values[place:stop][:_ROWS_COMPARED],
        )
        before, after = (side[np.isfinite(side)] for side in sides)
        if column.kind == "number" and min(len(before), len(after)) > 1 and test(before, after):
            return True
    return False


def _in_level(before: Floats, after: Floats) -> bool:
    gap = max(before.min() - after.max(), after.min() - before.max())
    return bool(gap > 2 * min(np.ptp(before), np.ptp(after)) > 0)


def _in_kind(before: Floats, after: Floats) -> bool:
    """More than the readings at two setpoints do: one side is whole numbers, or varies far less."""
    narrow, wide = sorted([before, after], key=np.ptp)
    whole, other = sorted([before % 1 > 0, after % 1 > 0], key=np.mean)
    in_form = not whole.any() and len(whole) > 2 * RECURS and other.mean() > 0.4
    in_scale = np.ptp(wide) > 50 * np.ptp(narrow) and len(narrow) > 2 * RECURS
    return _in_level(before, after) and bool(in_form or in_scale)
