"""Column names and units, from the rows above the data."""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from rbfhil.data.clocks import names_time
from rbfhil.data.find.cells import kind_of
from rbfhil.data.find.rows import COMMENT, UNSPLIT, Row, SortedRows, has_words
from rbfhil.data.find.wording import is_banner
from rbfhil.data.names import as_unit, folded, split_unit
from rbfhil.data.table import Column, unnamed

_COMMENT_MARK = re.compile(r"^(?:#+|//|%)\s*(?=\w)")
_REMARK = re.compile(
    r"(comment|note|remark|annotation|kommentar|bemerkung|description|event|marker|message|label"
    r"|flag|alarm|status|state|info)s?",
    re.IGNORECASE,
)
_NAMES_A_SIZE = re.compile(r"[^\W\d_]$|\dV\d$")
_MOST_HEADER_ROWS = 3
_MOST_ROWS_SEARCHED = 100


class HeaderMatcher:
    """Lines up rows of words with a table's columns."""

    def __init__(self, rows: SortedRows, spaced: bool) -> None:
        columns = rows.columns
        self.spaced = spaced
        self._numeric = [column.kind == "number" and not column.is_empty for column in columns]
        self._is_tag = list(map(_is_tag, columns))
        self._needed, self._first_kind = rows.needed, columns[0].kind
        filled = [index + 1 for index, column in enumerate(columns) if not column.is_empty]
        self._filled = max([rows.widest, *filled])

    def header_among(self, rows: Sequence[Row]) -> list[Row]:
        """The last run of header rows. Where spaces separate, any message might pass for one, so it
        must stand right above the data and have exactly a word for each column."""
        header: list[Row] = []
        # An oscilloscope puts its settings under the last names, on a line of their own.
        valued = 0
        for line, cells in reversed([r for r in rows[-_MOST_ROWS_SEARCHED:] if has_words(r[1])]):
            if header and header[0][0] > line + 1 and not is_units_row(header[0][1]):
                break
            names = self.match(
                cells[: self._filled] if self._filled < len(cells) <= valued + 1 else cells
            )
            if "number" in map(kind_of, cells[self._filled :]) and kind_of(cells[0]) == "text":
                valued = len(cells)
            if self.spaced and len(cells) > len(names):
                names = []
            if names and (
                self._names_most(names) or is_units_row(names) or sum(map(bool, names)) > 1
            ):
                header.insert(0, (line, names))
            elif header or (self.spaced and not cells[0].startswith(COMMENT)):
                break
        header = header[-_MOST_HEADER_ROWS:]
        return header if any(self._names_most(names) for _, names in header) else []

    def match(self, cells: Sequence[str]) -> list[str]:
        """One cell for each column, or none if this row isn't names or fits in several ways."""
        names = [" ".join(cell.split()) for cell in cells] or [""]
        names[0] = _COMMENT_MARK.sub("", names[0])
        for index, name in enumerate(names[:2]):  # A terminal stamps the header like any line.
            if not any(names[:index]) and (
                kind_of(name) == "clock" or (_is_value(name) and not index)
            ):
                names[index] = ""
        if not any(names) or any(map(_is_value, names)) or names[0].startswith(UNSPLIT):
            return []
        width = len(self._numeric)
        while len(names) < width and not names[-1]:
            names.pop()  # A separator at the end of the line is no column's name.
        lacking = width - len(names)
        if sum(map(bool, names)) == 1 and is_banner(max(names)):
            return []
        if lacking <= 0:
            # Rows may leave off a remark. Any other name too many may be missing anywhere in them.
            spare = filter(None, names[self._filled :] if lacking else [])
            return names[:width] if all(map(_REMARK.fullmatch, spare)) else []
        if lacking == sum(self._is_tag):
            return ["" if is_tag else names.pop(0) for is_tag in self._is_tag]
        from_first = len(names) >= self._needed and not _REMARK.fullmatch(names[-1])
        to_last = not any(self._numeric[:lacking])
        if from_first and to_last and self._first_kind == "clock":
            from_first = not names[0] or names_time(names[0])
            to_last = not from_first
        if from_first == to_last:
            return []
        return names + [""] * lacking if from_first else [""] * lacking + names

    def _names_most(self, row: Sequence[str]) -> bool:
        """Whether a row names enough of the numbers to be a header, and not a title."""
        named = [bool(name) for name, numeric in zip(row, self._numeric, strict=True) if numeric]
        return 2 * sum(named) > len(named) or (sum(named) == 1 and bool(row[-1]))


def numeric_header(cells: Sequence[str], columns: Sequence[Column]) -> list[str]:
    """The names in a row that reads like `410,435,grade`, or like pandas' `0,1,2`."""
    names = [cell.strip() for cell in cells]
    if len(names) != len(columns):
        return []
    if len(names) > 2 and names == list(map(str, range(len(names)))):
        # Names from 0 would shadow the columns' numbers from 1.
        fractional = all((column.values[:50] % 1 > 0).any() for column in columns)
        return [""] * len(names) if fractional else []
    over_numbers = [n for n, column in zip(names, columns, strict=True) if column.kind == "number"]
    words = [name for name in over_numbers if name[:1].isalpha() and kind_of(name) == "text"]
    numbers = [int(name) for name in over_numbers if name.isdecimal()]
    # Channels and wavelengths are whole, and rise.
    are_channels = len(numbers) > 1 and bool(np.all(np.diff(numbers) > 0))
    fits = are_channels and words and len(words) + len(numbers) == len(over_numbers)
    return names if fits else []


def is_units_row(row: Sequence[str]) -> bool:
    cells = [cell for cell in row if cell]
    return 3 * sum(bool(as_unit(cell)) for cell in cells) >= len(cells)


def name_columns(columns: Sequence[Column], header: Sequence[Sequence[str]]) -> list[Column]:
    """Name the columns after the header's most telling row. The others give units and aliases."""
    tags = [] if header else _tags_as_names(columns)
    rows = list(header) or [tags if sum(map(bool, tags)) > 1 else [""] * len(columns)]
    main = max(reversed(range(len(rows))), key=lambda index: _telling(rows, index))
    names = _qualified(rows[main], rows[main - 1] if main else [""] * len(columns))
    named: list[Column] = []
    for index, (column, name) in enumerate(zip(columns, names, strict=True)):
        aliases = [row[index] for row in rows if row[index] not in ("", name)]
        aliases += [tag for tag in tags[index : index + 1] if tag not in ("", name)]
        below = (as_unit(row[index]) for row in rows[main + 1 :])
        unit = column.unit or split_unit(name)[1] or next(filter(None, below), "")
        name = name or (aliases[0] if aliases and header else unnamed(index))
        if names.count(name) > 1 or name in (earlier.name for earlier in named):
            name, aliases = f"{name} #{index + 1}", [name, *aliases]
        named.append(replace(column, name=name, unit=unit, aliases=tuple(aliases)))
    return named


def _is_value(cell: str) -> bool:
    """True for 410 and 12:00, and false for 410nm and 3V3."""
    return kind_of(cell) == "clock" or (
        kind_of(cell) == "number" and not _NAMES_A_SIZE.search(cell)
    )


def _is_tag(column: Column) -> bool:
    """Whether a column is empty, or one word on every line, such as a unit."""
    return column.is_empty or (column.kind == "text" and column.is_constant)


def _tags_as_names(columns: Sequence[Column]) -> list[str]:
    """The names in lines such as `temp 21.5 load 3`, if every number has one."""
    tags = ["", *(column.text(0).rstrip(":=") if _is_tag(column) else "" for column in columns)]
    names = [tag * (column.kind == "number") for tag, column in zip(tags, columns, strict=False)]
    numbers = sum(column.kind == "number" for column in columns)
    return names if len(set(names) - {""}) == numbers else [""] * len(columns)


def _telling(rows: Sequence[Sequence[str]], index: int) -> tuple[bool, int]:
    distinct = [len({folded(cell) for cell in row if cell}) for row in rows]
    is_units = index > 0 and distinct[index - 1] >= distinct[index] and is_units_row(rows[index])
    return not is_units, distinct[index]


def _qualified(names: Sequence[str], groups: Sequence[str]) -> list[str]:
    """Repeated names with their group's name in front, as in `Accel X` and `Gyro X`."""
    qualified, group = [], ""
    for name, above in zip(names, groups, strict=True):
        group = above or group
        qualified.append(f"{group} {name}".strip() if name and names.count(name) > 1 else name)
    return qualified
