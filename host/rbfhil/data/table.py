"""A table of named columns, whatever file it came from."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np

from rbfhil.arrays import Floats, Indices, Mask
from rbfhil.data.names import folded, label_key, same_unit, short_name, skeleton, split_unit
from rbfhil.data.numbers import read_quantity
from rbfhil.errors import InputError

Kind = Literal["number", "clock", "text"]

DAY = 86400.0
_RUNS_NAMED = 4
_SHEETS_NAMED = 5


@dataclass(frozen=True, eq=False)
class Column:
    name: str
    kind: Kind
    values: Floats
    """One for each row: the number, the seconds, or the index into `labels`. NaN if absent."""
    unit: str = ""
    labels: tuple[str, ...] = ()
    aliases: tuple[str, ...] = ()
    """What the header's other rows call it."""
    unreadable: Mapping[int, str] = field(default_factory=dict)
    """The cells that should have held a number, by line."""
    problem: str = ""
    """Why its values can't be trusted. This matters only if the column is used."""
    set_aside: str = ""
    """Why the file itself makes it no default input."""
    swapped_days: Mapping[int, int] = field(default_factory=dict)
    """For dates such as 03/04/2026, if all can be read with day and month swapped: each day as it
    was read, and the day that it would then be. Both count from the year 1."""

    @property
    def spellings(self) -> list[str]:
        """Every name that it answers to."""
        full = [self.name, *self.aliases]
        with_unit = [f"{self.name} ({self.unit})"] if self.unit else []
        return [*full, *(split_unit(name)[0] for name in full), *with_unit, short_name(self.name)]

    @property
    def known(self) -> Floats:
        """The values that are not absent."""
        return self.values[np.isfinite(self.values)]

    @property
    def is_empty(self) -> bool:
        return bool(np.isnan(self.values).all())

    @property
    def is_constant(self) -> bool:
        return self.is_empty or bool(np.nanmin(self.values) == np.nanmax(self.values))

    def label(self, value: float) -> str:
        """One of its values, as a label."""
        return self.labels[int(value)] if self.kind == "text" else f"{value:.15g}"

    def text(self, row: int) -> str:
        """The label in one row of a text column, or nothing."""
        value = self.values[row]
        return self.labels[int(value)] if self.kind == "text" and value >= 0 else ""


@dataclass(frozen=True, eq=False)
class Table:
    source: str
    """The file, and the sheet or variable within it."""
    columns: tuple[Column, ...]
    lines: Indices
    """Each row's line in the file, from 1."""
    origin: str
    """How the table was laid out, in words."""
    skipped: Mapping[str, Sequence[int]] = field(default_factory=dict)
    """The lines that are not rows, by reason."""
    damaged: Sequence[int] = ()
    """The lines of rows that have too few or too many cells. All their values are absent."""
    breaks: Sequence[int] = ()
    """The lines at which something interrupts the rows."""
    missing: tuple[float | str, ...] = ()
    """The markers that were read as absent values."""
    unused: tuple[str, ...] = ()
    """Where rows of numbers were left out without the user's saying so, and why."""
    problem: str = ""
    """Why the rows can't be trusted, and what settles it. This matters only if they are used."""
    rivals: tuple["Table", ...] = ()
    """The file's other tables."""
    other_sheets: Mapping[str, "Table"] = field(default_factory=dict)
    """The file's other sheets or variables by name, the longest first."""
    unclear_split: str = ""
    """Why this table and its rivals might be one after all."""
    one_kind: bool = False
    """Whether the user has said that all these rows are of one kind."""

    def __len__(self) -> int:
        return len(self.lines)

    @property
    def names(self) -> list[str]:
        return [column.name for column in self.columns]

    @property
    def has_header(self) -> bool:
        return self.names != [unnamed(index) for index in range(len(self.columns))]

    @property
    def notes(self) -> list[str]:
        """Which table was found, and which lines were passed over."""
        found = (
            f"Read {count(len(self), 'row')} of {count(len(self.columns), 'column')} from "
            f"{self.source}, lines {self.lines[0]} to {self.lines[-1]} ({self.origin})."
        )
        return [found] + [
            f"Passed over {name_lines(lines)}: {reason}." for reason, lines in self.skipped.items()
        ]

    def take(self, rows: Indices | Mask) -> "Table":
        columns = tuple(replace(column, values=column.values[rows]) for column in self.columns)
        return replace(self, columns=columns, lines=self.lines[rows])

    def with_rivals(self) -> list["Table"]:
        """Every table of the file, in its order."""
        return sorted([self, *self.rivals], key=lambda table: table.lines[0])

    def find(self, name: str) -> Column | None:
        """The column with this name. An exact spelling wins over a looser one."""
        exact = [column for column in self.columns if column.name == name]
        return exact[0] if exact else self._alike(name, folded) or self._alike(name, skeleton)

    def find_in_any_unit(self, name: str) -> Column | None:
        return self.find(name) or self.find(split_unit(name)[0])

    def column(self, name: str) -> Column:
        """The column with this name, or with this number from 1."""
        if found := self.find(name):
            return found
        bare, unit = split_unit(name)
        if (found := self.find(bare)) and (not found.unit or same_unit(found.unit, unit)):
            return found
        if name.strip().isdecimal() and 1 <= int(name) <= len(self.columns):
            return self.columns[int(name) - 1]
        raise self.no_column(name)

    def no_column(self, name: str) -> InputError:
        if self.problem:
            return InputError(f"{self.source} {self.problem}")
        if self.has_header:
            choice = f"Its columns are {listed(self.names)}"
        else:
            choice = f"Its columns go by number, 1 to {len(self.columns)} ({self.origin})"
            choice += ", unless --columns names them"
        if "another kind of line" in self.skipped:
            lines = name_lines(self.skipped["another kind of line"])
            choice += f". If it is on {lines}, choose those lines with --tag"
        for title, sheet in list(self.other_sheets.items())[:_SHEETS_NAMED]:
            choice += f". --sheet {title!r} has {listed(sheet.names)}"
        return InputError(f"{self.source} has no column {name!r}. {choice}")

    def _alike(self, name: str, key: Callable[[str], str]) -> Column | None:
        wanted = key(name)
        found = [column for column in self.columns if key(column.name) == wanted] or [
            column for column in self.columns if wanted in map(key, column.spellings)
        ]
        if not wanted or not found:
            return None
        if len(found) > 1:
            numbers = " and ".join(str(self.columns.index(column) + 1) for column in found)
            raise InputError(
                f"{name!r} could be {listed(column.name for column in found)} in {self.source}: "
                f"give the exact name, or the column's number ({numbers})"
            )
        return found[0]


def stacked(parts: Sequence[Column]) -> Column:
    """One column's parts end to end. Labels that differ only in case become one."""
    filled = [part for part in parts if not part.is_empty] or parts
    first = replace(
        parts[0],
        kind=filled[0].kind,
        unit=next((part.unit for part in parts if part.unit), ""),
        unreadable={line: cell for part in parts for line, cell in part.unreadable.items()},
        problem=next((part.problem for part in parts if part.problem), ""),
    )
    if all(part.kind != "text" for part in filled):
        return replace(first, values=np.concatenate([part.values for part in parts]))
    labels: dict[str, tuple[int, str]] = {}
    values = []
    for part in parts:
        levels, places = np.unique(part.values, return_inverse=True)
        codes = np.full(len(levels), np.nan)
        for place, level in enumerate(levels[np.isfinite(levels)]):
            label = part.label(level)
            codes[place] = labels.setdefault(label_key(label), (len(labels), label))[0]
        values.append(codes[places])
    spellings = tuple(label for _, label in labels.values())
    return replace(first, kind="text", values=np.concatenate(values), labels=spellings)


def without_markers(table: Table, markers: Sequence[float | str]) -> Table:
    """The table with every cell that holds one of `markers` absent."""
    markers = [_marker(marker) for marker in markers]
    numbers = [marker for marker in markers if not isinstance(marker, str)]
    texts = {marker if isinstance(marker, str) else f"{marker:g}" for marker in markers}

    def cleaned(column: Column) -> Column:
        codes = [code for code, label in enumerate(column.labels) if folded(label) in texts]
        marked = np.isin(column.values, numbers if column.kind == "number" else codes)
        if not marked.any():
            return column
        return replace(column, values=np.where(marked, np.nan, column.values))

    missing = tuple(dict.fromkeys([*table.missing, *markers]))
    rivals = tuple(without_markers(rival, markers) for rival in table.rivals)
    columns = tuple(map(cleaned, table.columns))
    return replace(table, columns=columns, missing=missing, rivals=rivals)


def _marker(given: float | str) -> float | str:
    if not isinstance(given, str):
        return given
    found = read_quantity(given)
    return found.value if found else folded(given)


def unnamed(index: int) -> str:
    """The name of a column that has none."""
    return f"column{index + 1}"


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def listed(names: Iterable[str]) -> str:
    return ", ".join(map(repr, names))


def name_lines(lines: Sequence[int] | Indices) -> str:
    """Line numbers in short, such as `lines 1-3, 9 and 20 more`."""
    runs = np.split(np.asarray(lines), np.flatnonzero(np.diff(lines) != 1)[:_RUNS_NAMED] + 1)
    shown = [f"{run[0]}-{run[-1]}" if len(run) > 1 else str(run[0]) for run in runs[:_RUNS_NAMED]]
    rest = f" and {len(runs[-1]):,} more" if len(runs) > _RUNS_NAMED else ""
    return f"line{'s' * (len(lines) > 1)} {', '.join(shown)}{rest}"
