"""A file's tables, with their names, and a reason for every line that is not a row."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace

import numpy as np

from rbfhil.data.find.cells import kind_of
from rbfhil.data.find.ends import first_is_cut, last_is_cut
from rbfhil.data.find.header import HeaderMatcher, name_columns, numeric_header
from rbfhil.data.find.pairing import joined_by_stamps, with_rare_set_aside
from rbfhil.data.find.rows import (
    COMMENT,
    RECURS,
    UNSPLIT,
    Hints,
    Row,
    RowSource,
    SortedRows,
    has_words,
    is_numeric,
    sample_of,
    sort_rows,
    typical_rows,
)
from rbfhil.data.find.sections import Heading, Sections, find_sections
from rbfhil.data.find.wording import (
    count_numbers,
    is_extreme,
    is_message,
    is_summary,
    shape_of,
    tells_of_a_break,
)
from rbfhil.data.names import folded, same_unit
from rbfhil.data.table import Column, Table, count, name_lines, stacked, unnamed
from rbfhil.errors import InputError

_MOST_TABLES = 30  # The file is read again for each.
_MOST_SUMMARIES = 12  # Further from the end, a mean is that of one block of the rows.
_THOUSANDS = re.compile(r"-?[1-9]\d?,\d{3}(\.\d+)?")
_HIDDEN = "hidden in the sheet"
_CUT_OFF = "it may be cut off, as the file ends there with no line end"


def tables_in(name: str, source: RowSource, hints: Hints) -> Table:
    """The longest table among a file's rows, with the others as its rivals."""
    rows = sort_rows(source, hints)
    if not len(rows.lines):
        raise InputError(_no_rows(source, hints))
    named = source.names or hints.names
    sections = Sections() if named else find_sections(rows, source.separator == " ")
    headings = list(dict.fromkeys(heading for _, heading in sections.starts))
    if len(headings) < 2:
        return _table(name, source, rows, hints)
    if len(headings) > _MOST_TABLES:
        raise InputError(
            f"it has over {_MOST_TABLES} different headers. If all its rows are one table, name "
            "their cells with --columns"
        )
    strays = (row for row in rows.head + rows.others if sections.heading_at(row[0]) is None)
    details = sorted(row for row in strays if has_words(row[1]))
    del rows
    tables: list[Table] = []
    for heading in headings:
        if heading is not None:
            part = _section(source, sections, heading)
            if len((rows := sort_rows(part, hints)).lines):
                table = _table(name, part, rows, hints)
                if heading and heading[0][0].startswith(UNSPLIT):
                    tables.append(table)
                else:
                    _add(tables, table)
    if not tables:
        raise InputError(_no_rows(source, hints))
    return _with_rivals(tables, details, sections.unclear)


def _no_rows(source: RowSource, hints: Hints) -> str:
    if hints.names and (typical := typical_rows(source.sample)):
        names = count(len(hints.names), "name")
        return f"--columns gives {names}, and its rows have {count(len(typical[0]), 'cell')}"
    return "it has no rows of numbers" + (f" with the tag {hints.tag!r}" if hints.tag else "")


def _section(source: RowSource, sections: Sections, heading: Heading) -> RowSource:
    """The rows under one heading, to be read by themselves: their columns may be of other kinds."""

    def rows() -> Iterator[Row]:
        return (row for row in source.rows() if sections.heading_at(row[0]) == heading)

    sample = [cells for _, cells in sample_of(rows(), sum(1 for _ in rows()))]
    ending = source.ending if sections.starts[-1][1] == heading or not source.ending else "\n"
    return source._replace(rows=rows, sample=sample, ending=ending)


def _add(tables: list[Table], new: Table) -> None:
    """Join a table to an earlier one that has the same columns in any order, or else list it."""
    for index, old in enumerate(tables):
        with suppress(InputError):
            matches = [new.find(column.name) for column in old.columns]
            pairs = [(a, b) for a, b in zip(old.columns, matches, strict=True) if b and _same(a, b)]
            if len({b for _, b in pairs}) == len(old.columns) == len(new.columns):
                tables[index] = _joined(old, new, pairs)
                return
    tables.append(new)


def _same(first: Column, second: Column) -> bool:
    aliases = [set(map(folded, column.aliases)) for column in (first, second)]
    return (
        first.kind == second.kind
        and (not first.unit or not second.unit or same_unit(first.unit, second.unit))
        and (aliases[0] <= aliases[1] or aliases[1] <= aliases[0])
    )


def _joined(old: Table, new: Table, pairs: Sequence[tuple[Column, Column]]) -> Table:
    lines = np.r_[old.lines, new.lines]
    order = np.argsort(lines, kind="stable")
    changes = np.flatnonzero(np.diff(order >= len(old))) + 1
    joined = replace(
        old,
        columns=tuple(map(stacked, pairs)),
        lines=lines,
        origin=f"{old.origin}; again above line {new.lines[0]}",
        skipped={
            reason: sorted({*old.skipped.get(reason, ()), *new.skipped.get(reason, ())})
            for reason in [*old.skipped, *new.skipped]
        },
        damaged=sorted([*old.damaged, *new.damaged]),
        breaks=sorted([*old.breaks, *new.breaks, *lines[order][changes].tolist()]),
        unused=(*old.unused, *new.unused),
        problem=old.problem or new.problem,
    )
    return joined.take(order)


def _with_rivals(tables: Sequence[Table], details: Sequence[Row], unclear: Sequence[str]) -> Table:
    strays = [line for line, cells in details if is_numeric(cells)]
    complete = []
    for table in tables:
        elsewhere = {
            "above the table": [line for line, _ in details],
            "another table": sorted(
                line for other in tables if other is not table for line in other.lines.tolist()
            ),
        }
        skipped = dict(table.skipped) | {
            reason: sorted([*lines, *table.skipped.get(reason, ())])
            for reason, lines in elsewhere.items()
            if lines
        }
        unused = [f"on {name_lines(strays)} (above the table)"] if strays else []
        complete.append(replace(table, skipped=skipped, unused=(*unused, *table.unused)))
    longest = max(complete, key=len)
    doubt = unclear[0] if unclear and len(complete) > 1 else ""
    rivals = tuple(table for table in complete if table is not longest)
    return replace(longest, rivals=rivals, unclear_split=doubt)


def _table(name: str, source: RowSource, rows: SortedRows, hints: Hints) -> Table:
    """The table of rows that are all under one header."""
    spaced = source.separator == " "
    matcher = HeaderMatcher(rows, spaced)
    if names := hints.names or source.names:
        header = [(0, list(names))]
        origin = source.layout + (", named by --columns" if hints.names else "")
    else:
        header = _header(rows, matcher)
        said = f"names on {name_lines([line for line, _ in header])}" if header else "no header"
        if not header and spaced:
            said += _cell_counts(rows)
        origin = f"{source.layout}, {said}"
    ledger = _Ledger(source)
    _trim(rows, source, bool(header), ledger)
    ledger.sort_others(rows, header, matcher)
    problem = "" if header else _misfit_header(rows, spaced) or ledger.second_kind(len(rows.lines))
    problem = problem or (_split_thousands(rows) if source.separator == "," else "")

    places = np.searchsorted(rows.lines, ledger.damaged)
    columns: list[Column] = []
    while rows.columns:  # One at a time, so that a large table is never held twice.
        column = rows.columns.pop(0)
        hidden = any(len(columns) + 1 in span for span in source.hidden_columns)
        values = np.insert(column.values, places, np.nan)
        columns.append(replace(column, values=values, set_aside=hidden * _HIDDEN))
    columns = name_columns(columns, [cells for _, cells in header])
    while (
        len(columns) > 1 and columns[-1].is_empty and columns[-1].name == unnamed(len(columns) - 1)
    ):
        columns.pop()
    if other_tags := sorted(source.other_tags):
        ledger.skipped["another tag"] = other_tags
    for line in source.hidden_rows:
        ledger.skip(line, _HIDDEN)
        ledger.breaks.append(line)
    table = Table(
        name,
        tuple(columns),
        np.insert(rows.lines, places, ledger.damaged),
        origin,
        {reason: sorted(lines) for reason, lines in ledger.skipped.items()},
        ledger.damaged,
        sorted(ledger.breaks),
        unused=tuple(f"on {name_lines(at)} ({reason})" for reason, at in ledger.unused.items()),
        problem=problem,
    )
    return joined_by_stamps(with_rare_set_aside(table) if source.own_rates else table)


def _header(rows: SortedRows, matcher: HeaderMatcher) -> list[Row]:
    """The header above the first row or, where a capture began after it, its first repeat."""
    above = rows.above
    if header := matcher.header_among(above):
        return header
    if len(rows.lines) > 2:
        if above and (names := numeric_header(above[-1][1], rows.columns)):
            return [(above[-1][0], names)]
        if names := numeric_header(rows.head[0][1], rows.columns):
            rows.keep(slice(1, None))
            return [(rows.head.pop(0)[0], names)]
    between = {} if matcher.spaced or len(rows.columns) == 1 else rows.between()
    between.pop(len(rows.lines), None)
    repeats = map(matcher.header_among, between.values())
    return next((header for header in repeats if header and not is_message(header[-1][1])), [])


def _misfit_header(rows: SortedRows, spaced: bool) -> str:
    """What is wrong, if names stand right above the rows and can't be lined up with them."""
    above = [row for row in rows.above if has_words(row[1])]
    if not above or spaced:
        return ""
    cells = above[-1][1]
    names = [cell.strip() for cell in cells if cell.strip()]
    are_names = all(kind_of(name) == "text" and len(name.split()) < 4 for name in names)
    if len(names) < 2 or not are_names or is_message(names) or len(cells) == len(rows.columns):
        return ""
    return (
        f"has a header that doesn't match its rows{_cell_counts(rows)}. Correct the file, or name "
        "each cell of a row with --columns A,B,..."
    )


def _split_thousands(rows: SortedRows) -> str:
    """What is wrong, if the rows that have a cell too many are those that reach 1,000."""
    wider = [row for row in rows.others if len(row[1]) > len(rows.columns) and is_numeric(row[1])]
    if len(wider) < 2:
        return ""
    for place, column in enumerate(rows.columns):
        numbers = [",".join(cells[place : place + 2]).strip() for _, cells in wider]
        is_below = column.kind == "number" and not (np.abs(column.values) >= 1000).any()
        is_single = all(len(cells) == len(rows.columns) + 1 for _, cells in wider)
        if is_below and is_single and all(map(_THOUSANDS.fullmatch, numbers)):
            return (
                f"has a cell too many on {name_lines([line for line, _ in wider])}, where "
                f"{numbers[0]!r} may be one number. Write numbers without thousands marks"
            )
    return ""


def _cell_counts(rows: SortedRows) -> str:
    above = [row for row in rows.above if has_words(row[1])]
    if not above or len(above[-1][1]) in (1, len(rows.columns)):
        return ""
    line, cells = above[-1]
    return f": line {line} has {len(cells)} cells, and the rows have {len(rows.columns)}"


@dataclass
class _Ledger:
    """What became of each line that gave no values."""

    source: RowSource
    skipped: dict[str, list[int]] = field(default_factory=lambda: defaultdict(list))
    unused: dict[str, list[int]] = field(default_factory=lambda: defaultdict(list))
    """Those of the skipped and damaged lines that are rows of numbers."""
    damaged: list[int] = field(default_factory=list)
    breaks: list[int] = field(default_factory=list)
    _kinds: dict[str, list[tuple[int, str]]] = field(default_factory=lambda: defaultdict(list))

    def skip(self, line: int, reason: str, has_numbers: bool = True) -> None:
        self.skipped[reason].append(line)
        if has_numbers:
            self.unused[reason].append(line)

    def sort_others(self, rows: SortedRows, header: Sequence[Row], matcher: HeaderMatcher) -> None:
        first, last = rows.lines[[0, -1]]
        header_lines = [line for line, _ in header]
        header_rows = [list(map(folded, cells)) for _, cells in header]
        self.breaks += [line for line in header_lines if line > first]
        others = [
            (line, cells, (self.source.separator or "\t").join(cells).removeprefix(UNSPLIT).strip())
            for line, cells in rows.others
            if line not in header_lines and has_words(cells)
        ]
        for line, _, text in others:
            self._kinds[shape_of(text)].append((line, text))
        for line, cells, text in others:
            damaged = _is_damaged(cells, rows.columns[0])
            has_numbers = self._has_numbers(cells, text, line < first)
            if line < first:
                self.skip(line, "above the table", has_numbers)
            elif line > last:
                self.skip(line, "cut off" if damaged else "below the table", has_numbers)
            elif damaged:
                self.damaged.append(line)
                self.unused["too few or too many cells"].append(line)
            elif list(map(folded, matcher.match(cells))) in header_rows:
                self.skip(line, "the header again", False)
                self.breaks.append(line)
            else:
                reason = "another kind of line" if has_numbers else "text among the rows"
                self.skip(line, reason, has_numbers)
                if not self._is_routine(text, first):
                    self.breaks.append(line)

    def second_kind(self, rows: int) -> str:
        """What is wrong, if other lines might as well be the rows: no header says which are."""
        for lines in sorted(self._kinds.values(), key=len, reverse=True)[:3]:
            line, text = lines[0]
            numbers = 0 if text.startswith(COMMENT) else count_numbers(text)[0]
            rivals = 5 * len(lines) >= rows if numbers > 1 else numbers and len(lines) > rows
            if len(lines) >= RECURS and rivals:
                return (
                    f"has two kinds of line: {count(rows, 'row')}, and {len(lines):,} lines like "
                    f"line {line}, {text[:40]!r}. Choose those with one word by --tag WORD, or "
                    "those with so many cells by --columns A,B,..."
                )
        return ""

    def _has_numbers(self, cells: Sequence[str], text: str, above: bool) -> bool:
        """Whether a line is a row of numbers, as against a title or a detail that has one."""
        numbers, words = count_numbers(text)
        if above or text.startswith(COMMENT):
            return numbers > words + 1 or is_numeric(cells)
        in_a_cell = self.source.separator != " " and "number" in map(kind_of, cells)
        in_a_field = numbers > 0 and any(name and name in text for name in self.source.names)
        return numbers > words or in_a_cell or in_a_field

    def _is_routine(self, text: str, first_row: int) -> bool:
        """Whether the program prints this between readings as a matter of course."""
        alike = self._kinds[shape_of(text)]
        is_banner = alike[0][0] < first_row and len(alike) < 3 * RECURS
        return len(alike) >= RECURS and not (
            is_banner or text.startswith(COMMENT) or tells_of_a_break(text)
        )


def _is_damaged(cells: Sequence[str], first: Column) -> bool:
    """Whether a line was meant as a row, and is no message or record of another kind."""
    start = cells[0].strip()
    if first.kind == "text":
        return is_numeric(cells) and (len(first.labels) > RECURS or start in first.labels)
    return is_numeric(cells) and not start.lstrip("$[<*")[:1].isalpha()


def _trim(rows: SortedRows, source: RowSource, headed: bool, ledger: _Ledger) -> None:
    """Take out the rows that have a table's shape and are no readings."""
    dropped: dict[int, str] = {}
    size, last_line = len(rows.lines), rows.tail[-1][0]
    if source.ending is not None and size > 1:
        is_last = not any(line > last_line and has_words(cells) for line, cells in rows.others[-9:])
        is_open = is_last and (source.ending.isalnum() or source.ending in ".-+_")
        if last_is_cut([cells for _, cells in rows.tail], not is_open):
            dropped[size - 1] = _CUT_OFF if is_open else "its last number looks cut off"
        if not headed and rows.lines[0] <= 2 and first_is_cut([cells for _, cells in rows.head]):
            dropped[0] = "its first number looks cut off"
    end = _start_of_summaries(rows)
    dropped |= dict.fromkeys(range(end - _is_total(rows, end), size), "a total or a summary")
    if not headed:
        dropped |= dict.fromkeys(_stray_tags(rows.columns[0]), "another kind of line")
    if dropped and len(dropped) < size:
        for row, reason in sorted(dropped.items()):
            ledger.skip(int(rows.lines[row]), reason)
            if 0 < row < end - 1:
                ledger.breaks.append(int(rows.lines[row]))
        rows.keep(~np.isin(np.arange(size), list(dropped)))


def _stray_tags(first: Column) -> list[int]:
    """The few rows that don't begin with the word that all the others do."""
    if first.kind != "text":
        return []
    times = Counter(first.known.tolist())
    usual = [code for code, number in times.items() if number >= RECURS]
    if len(usual) != 1 or times[usual[0]] < 0.8 * len(first.values):
        return []
    return np.flatnonzero(np.isfinite(first.values) & (first.values != usual[0])).tolist()


def _is_total(rows: SortedRows, end: int) -> bool:
    """Whether each number in the row before `end` is the sum of those above it."""
    columns = [column.values[:end] for column in rows.columns]
    pairs = [(v[-1], np.nansum(v[:-1])) for v in columns if abs(v[-1]) > 0]
    return end > 5 and bool(pairs) and all(math.isclose(*pair, rel_tol=1e-6) for pair in pairs)


def _start_of_summaries(rows: SortedRows) -> int:
    """The first of the last rows that sum up the others, or the number of rows if none does."""
    end = len(rows.lines)
    for row in range(max(1, end - _MOST_SUMMARIES), end):
        # What follows a mean has any name, such as `Slope`, but is no reading.
        label, below = _summary_label(rows, row), range(row + 1, end)
        is_block = row > len(below) and all(_own_labels(rows, later) for later in below)
        if label and not is_extreme(label) and is_block and _is_statistic(rows, row):
            end = row
            break
    while end > 1 and _summary_label(rows, end - 1):
        end -= 1
    return end


def _is_statistic(rows: SortedRows, row: int) -> bool:
    """Whether a number in this row is the mean, median or sum of those above it, as rounded."""
    for column in rows.columns:
        above = column.values[:row][np.isfinite(column.values[:row])]
        if column.kind == "number" and len(above):
            statistics = np.array([above.mean(), np.median(above), above.sum()])
            if (np.abs(statistics - column.values[row]) < np.ptp(above) / 100).any():
                return True
    return False


def _own_labels(rows: SortedRows, row: int) -> list[str]:
    """This row's labels that no other row has."""
    labelled = (column for column in rows.columns if column.text(row))
    return [c.text(row) for c in labelled if (c.values == c.values[row]).sum() == 1]


def _summary_label(rows: SortedRows, row: int) -> str:
    label = next(filter(is_summary, _own_labels(rows, row)), "")
    if is_extreme(label):
        # The largest of the rows above can't lie beyond them all: this is a point of its own.
        for values in (column.values for column in rows.columns if column.kind == "number"):
            above = values[:row][np.isfinite(values[:row])]
            if len(above) and max(above.min() - values[row], values[row] - above.max()) > (
                np.ptp(above) / 100
            ):
                return ""
    return label
