"""Reading a table, with the options that settle what a file leaves open."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, TypedDict

import numpy as np

from rbfhil.data.find import Hints, find_table
from rbfhil.data.names import label_key
from rbfhil.data.numbers import Mark, parse_number
from rbfhil.data.table import Table, count, without_markers
from rbfhil.errors import InputError
from rbfhil.files import PathLike

Frame = Any
"""A data frame of pandas, Polars, PyArrow or the like, or a mapping from names to columns."""

ALL_TAGS = "all"
"""Given as the tag, this says that lines with different tags are of one kind."""


class ReadOptions(TypedDict, total=False):
    """The keywords of `read_table`, for the functions that pass them on."""

    missing: Sequence[float | str]
    sheet: str | None
    decimal: Mark | None
    tag: str | None
    table: int | None
    columns: Sequence[str] | None
    first_field: str | None


def read_table(
    path: PathLike | Frame,
    *,
    missing: Sequence[float | str] = (),
    sheet: str | None = None,
    decimal: Mark | None = None,
    tag: str | None = None,
    table: int | None = None,
    columns: Sequence[str] | None = None,
    first_field: str | None = None,
) -> Table:
    """The table in a log, workbook or array file, or in a data frame.

    `missing` lists the values that stand for no reading. `sheet` chooses a sheet or a variable in
    place of the longest one. `decimal` settles numbers such as 1,234 where the file doesn't.
    `tag` keeps only the lines that hold this word or, as `COLUMN=VALUE`, the rows with that value.
    `table` chooses one of several tables, from 1. `columns` names every cell of a row, in order,
    in place of any header. `first_field` begins each reading, where fields have a line each.
    """
    if isinstance(columns, str):
        columns = columns.split(",")
    names = tuple(name.strip() for name in columns or ())
    column, by_column, value = (tag or "").partition("=")
    word = None if by_column or label_key(column) in ("", ALL_TAGS) else column.strip()
    found = find_table(path, Hints(sheet, decimal, word, names, first_field))
    if table is not None:
        found = _numbered(found, table)
    if by_column:
        found = _rows_with(found, column.strip(), value.strip())

    def settled(each: Table) -> Table:
        return without_markers(replace(each, one_kind=bool(tag)), missing)

    sheets = {} if by_column or table else found.other_sheets
    return replace(settled(found), other_sheets={k: settled(each) for k, each in sheets.items()})


def _numbered(found: Table, number: int) -> Table:
    tables = found.with_rivals()
    if not 1 <= number <= len(tables):
        raise InputError(f"{found.source} has {count(len(tables), 'table')}, and no table {number}")
    return replace(tables[number - 1], rivals=(), unclear_split="")


def _rows_with(table: Table, name: str, value: str) -> Table:
    column = table.column(name)
    if column.kind == "text":
        codes = [c for c, label in enumerate(column.labels) if label_key(label) == label_key(value)]
        kept = np.isin(column.values, codes)
    else:
        kept = column.values == parse_number(value)
    if not kept.any():
        raise InputError(f"no row of {table.source} has {value!r} in column {column.name!r}")
    kept |= np.isin(table.lines, table.damaged)  # It may have been one of them.
    others = {} if kept.all() else {"another tag": table.lines[~kept].tolist()}
    return replace(table.take(kept), skipped={**table.skipped, **others})
