"""Several logs as one, and the units or runs that their rows come from."""

import re
from collections.abc import Sequence

import numpy as np

from rbfhil.arrays import Indices
from rbfhil.data.names import as_unit, same_unit, words
from rbfhil.data.table import Column, Table, stacked
from rbfhil.errors import InputError

_NUMBERED = r"(id|no|nr|num|number|name|code|index|idx|serial(no|number)?|sn)"
_OF_A_UNIT = re.compile(
    rf"(serial|sn|ser|seriennummer|unit|device|dev|dut|uut|board|pcb|specimen|subject|asset){_NUMBERED}?"
    r"|(sensor|probe|part|cell|chip|node|module|motor|battery)"
    r"(id|no|nr|number|name|serial(no|number)?|sn)|u?u?id"
)
_OF_A_RUN = re.compile(
    rf"(test)?(run|batch|lot|trial|session|experiment|repeat|repetition|replicate|rep){_NUMBERED}?"
    r"|(test|sweep|log|file)(id|no|nr|num|number|name)"
)


def is_identifier(table: Table, column: Column) -> bool:
    """Whether a column's name says that it tells units or runs apart, and its values could."""
    name = _bare_name(column)
    if column.unit or not (_OF_A_UNIT.fullmatch(name) or _OF_A_RUN.fullmatch(name)):
        return False
    if column.kind == "text":
        return not (name == "unit" and any(len(t) > 1 and as_unit(t) for t in column.labels))
    if name == "id" and any(_bare_name(other) == "iq" for other in table.columns):
        return False  # A motor's direct and quadrature currents.
    return column.kind == "number" and bool(np.all((column.known >= 0) & (column.known % 1 == 0)))


def names_units(table: Table, column: Column) -> bool:
    """Whether a column identifies units, as against runs."""
    return is_identifier(table, column) and bool(_OF_A_UNIT.fullmatch(_bare_name(column)))


def names_runs(column: Column) -> bool:
    return bool(_OF_A_RUN.fullmatch(_bare_name(column)))


def grouping_column(table: Table, used: Sequence[Column] = ()) -> Column | None:
    """The identifier that groups the rows, if one repeats. A unit's wins over a run's."""

    def repeats(column: Column) -> bool:
        return 2 <= len(np.unique(column.known)) <= len(column.known) / 2

    found = [c for c in table.columns if c not in used and is_identifier(table, c) and repeats(c)]
    return min(found, key=lambda column: not names_units(table, column), default=None)


def identified_groups(table: Table, used: Sequence[Column]) -> Indices:
    """Each row's group by `grouping_column`, or 0 if there is none."""
    column = grouping_column(table, used)
    return groups_of(column)[0] if column else np.zeros(len(table), np.intp)


def groups_of(column: Column) -> tuple[Indices, list[str]]:
    """Each row's group, and the groups' names. Rows with no value are a group of their own."""
    if column.kind == "text":
        column = stacked([column])
    levels, groups = np.unique(column.values, return_inverse=True)

    def name(level: float) -> str:
        if np.isnan(level):
            return f"no {column.name}"
        if column.kind == "clock":
            return f"{column.name} #{np.searchsorted(levels, level) + 1}"
        return f"{column.name} {column.label(level)}"

    return groups, list(map(name, levels))


def rows_by_group(groups: Indices) -> list[Indices]:
    """The rows of each group that has any, in file order."""
    order = np.argsort(groups, kind="stable")
    return np.split(order, np.flatnonzero(np.diff(groups[order])) + 1)


def matched_columns(tables: Sequence[Table]) -> list[list[Column | None]]:
    """For each name in any table, its column in every table, or None where one lacks it."""
    matched: list[list[Column | None]] = [[column] for column in tables[0].columns]
    for earlier, table in enumerate(tables[1:], 1):
        firsts = [next(filter(None, parts)) for parts in matched]
        free = [c for c in table.columns if all(c.name != first.name for first in firsts)]
        for parts, first in zip(matched, firsts, strict=True):
            found = table.find_in_any_unit(first.name)
            if found in free:
                free.remove(found)
            elif found and found.name != first.name:
                found = None  # It answers to this name too, but belongs to another.
            parts.append(found)
        matched += [[*[None] * earlier, column] for column in free]
    return matched


def refuse_other_units(tables: Sequence[Table], parts: Sequence[Column]) -> None:
    stated = [(table, part) for table, part in zip(tables, parts, strict=True) if part.unit]
    for table, part in stated[1:]:
        if not same_unit(part.unit, stated[0][1].unit):
            raise InputError(
                f"column {part.name!r} of {table.source} is in {part.unit}, and "
                f"{stated[0][1].name!r} of {stated[0][0].source} is in {stated[0][1].unit}: "
                "convert one"
            )


def _bare_name(column: Column) -> str:
    return "".join(words(column.name))
