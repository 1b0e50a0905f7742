"""Stopping where it would take a guess to say which of a file's rows are meant."""

import re
import shlex
from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from rbfhil.arrays import Floats, Indices, finite_rows
from rbfhil.data.clocks import is_clock
from rbfhil.data.groups import grouping_column, is_identifier
from rbfhil.data.names import split_unit, words
from rbfhil.data.relations import interleaved_rows
from rbfhil.data.table import Column, Table, listed, name_lines, unnamed
from rbfhil.errors import InputError

_MOST_KINDS = 50  # A column with more values names things, and not kinds of line.
_ROWS_SEARCHED = 5000
_KIND_OF_LINE = re.compile(
    r"tag|type|kind|msg|message|record|topic|key|name|field|variable|parameter|quantity|measurement"
    r"|metric|signal|sensor|source|channel|chan|ch|units?|id"
)


def sheet_with(table: Table, names: Sequence[str]) -> Table:
    """The longest sheet that has these columns, or else the longest."""
    for sheet in (table, *table.other_sheets.values()):
        if any(all(_has(each, name) for name in names) for each in sheet.with_rivals()):
            return sheet
    return table


def table_with(table: Table, names: Sequence[str]) -> Table:
    """The one table of the file that has these columns. Stop if that takes a guess."""
    table = sheet_with(table, names)
    tables = table.with_rivals()
    fitting = [each for each in tables if all(_has(each, name) for name in names)]
    if fitting:
        # Beside a long table, a row or two under a header are details of the run.
        longest = max(map(len, fitting))
        fitting = [each for each in fitting if len(each) > 2 or 5 * len(each) > longest]
    if table.unclear_split:
        raise InputError(
            f"in {table.source}, {table.unclear_split}. Give --table N to read one table "
            f"({_choices(table)}), or --columns A,B,... to read all rows as one"
        )
    if table.rivals and len(fitting) != 1:
        have = f"{len(fitting) or 'none'} of them {'have' if fitting else 'has'} {listed(names)}"
        raise InputError(
            f"{table.source} has {len(tables)} tables, and {have}. "
            f"Choose one with --table N ({_choices(table)})"
        )
    chosen = fitting[0] if fitting else table
    if chosen.problem:
        raise InputError(f"{table.source} {chosen.problem}")
    for other in tables:
        if other.lines[0] == chosen.lines[-1] + 1 and not other.has_header:
            raise InputError(
                f"the rows of {table.source} go from {len(chosen.names)} cells to "
                f"{len(other.names)} on line {other.lines[0]}, with no new header. If a number "
                f"such as 1,050 was split, correct the file. Or give --table N ({_choices(table)})"
            )
    return chosen


def require_every_row(table: Table) -> None:
    """Stop if a row of numbers was left out: it may be the very point that would have failed."""
    if table.problem:
        raise InputError(f"{table.source} {table.problem}")
    if table.rivals:
        raise InputError(
            f"{table.source} has {len(table.rivals) + 1} tables, and every point must count: give "
            f"them all the same header, or choose one with --table N ({_choices(table)})"
        )
    if table.unused:
        raise InputError(
            f"{table.source} has numbers that are not used, {' and '.join(table.unused)}. "
            "Every point must count: correct the file"
        )


def refuse_mixed_kinds(table: Table, used: Sequence[Column]) -> None:
    """Stop if a column that is not used says that the rows measure different things, or if
    the readings do."""
    readings = [column for column in used if column.kind == "number"]
    for index, column in enumerate(() if table.one_kind else table.columns):
        nameless = column.name in (unnamed(index), *column.labels)
        leads = nameless and not any(
            other.kind == "number" and not is_clock(table, other) for other in table.columns[:index]
        )
        if column not in used and _tells_kinds(table, column, leads, readings):
            levels = np.unique(column.known)
            tags = list(map(column.label, levels[:4]))
            choice = tags[0] if leads and column.labels else f"{column.name}={tags[0]}"
            raise InputError(
                f"{table.source} has several kinds of line, tagged {listed(tags)}"
                f"{', ...' if len(levels) > len(tags) else ''}. Choose one, as in --tag "
                f"{shlex.quote(choice)}, or give --tag all if they measure the same things"
            )
    # A class, a mode or a unit's name may be why the rows differ.
    has_states = any(
        c.kind == "text" or 1 < len(np.unique(c.values[:_ROWS_SEARCHED])) < 4 for c in used
    )
    if len(readings) > 1 and not (table.one_kind or has_states or grouping_column(table)):
        values = np.column_stack([column.values[:_ROWS_SEARCHED] for column in readings])
        rows = np.flatnonzero(finite_rows(values))
        if (odd := interleaved_rows(values[rows])) is not None:
            raise InputError(
                f"{table.source} has two kinds of line: {name_lines(table.lines[rows[odd]])} "
                "follow each other, and not the rows around them. Remove one kind, or give "
                "--tag all if they measure the same things"
            )


def _tells_kinds(table: Table, column: Column, leads: bool, readings: Sequence[Column]) -> bool:
    """Whether a column holds tags, as against a state or a class. A nameless word at the start of
    each line is a tag unless all else speaks against it. Any other column needs more evidence."""
    said = words(split_unit(column.name)[0])
    named_so = bool(said) and all(map(_KIND_OF_LINE.fullmatch, said))
    if column.kind == "clock" or (column.kind == "number" and not (leads or named_so)):
        return False
    known = np.isfinite(column.values)
    if leads and column.is_constant and column.labels and 2 < known.sum() < len(known):
        return any(_differ_by_tag(reading.values, known.astype(np.intp)) for reading in readings)
    levels, tags = np.unique(column.values[known], return_inverse=True)
    if not 2 <= len(levels) <= min(len(tags) / 2, _MOST_KINDS) or (levels % 1).any():
        return False
    if is_identifier(table, column) and not named_so:
        return False
    alternate = np.count_nonzero(np.diff(tags)) > 2 * len(levels)
    apart = any(_differ_by_tag(reading.values[known], tags) for reading in readings)
    if leads and column.kind == "text":
        return bool(alternate or apart or column.labels[0].startswith("$"))
    successors = np.unique(tags[:-1] * len(levels) + tags[1:], return_counts=True)[1]
    in_turn = np.sort(successors)[-len(levels) :].sum() > 0.9 * (len(tags) - 1)
    takes_turns = in_turn and np.count_nonzero(np.diff(tags)) > len(tags) / 2
    return bool(apart and alternate and (leads or named_so or takes_turns))


def _differ_by_tag(values: Floats, tags: Indices) -> bool:
    """Whether the values under one tag lie clear of those under the next."""
    parts = (values[(tags == tag) & np.isfinite(values)] for tag in range(tags.max() + 1))
    ranges = sorted((part.min(), part.max()) for part in parts if len(part))
    return any(low > high for (_, high), (low, _) in pairwise(ranges))


def _has(table: Table, name: str) -> bool:
    try:
        return bool(table.find(split_unit(name)[0]) or table.column(name))
    except InputError:
        return name in table.names


def _choices(table: Table) -> str:
    return "; ".join(
        f"{number}: {', '.join(each.names[:4])} on lines {each.lines[0]} to {each.lines[-1]}"
        for number, each in enumerate(table.with_rivals(), 1)
    )
