"""Sorting rows of cells into data and everything else."""

import re
from collections import Counter, defaultdict, deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import compress, cycle, islice
from typing import NamedTuple, TypeVar

import numpy as np

from rbfhil.arrays import Floats, Indices, Mask
from rbfhil.data.find.cells import CellReader, kind_of, readers_for
from rbfhil.data.find.limits import check_shape
from rbfhil.data.find.wording import is_failure, is_summary
from rbfhil.data.numbers import Mark, read_quantity
from rbfhil.data.table import Column

Row = tuple[int, list[str]]
"""A line's number and its cells."""

T = TypeVar("T")

UNSPLIT = "\0"
"""In front of a whole line, as its only cell, this says that the line is no row of the table."""
COMMENT = ("#", "//", "%", UNSPLIT)
RECURS = 3
"""How often a kind of line must occur to be a habit of the file, and no accident."""

_BLOCK_ROWS = 300  # Few enough to be gone before the garbage collector looks at them.
_SAMPLE_STRETCH = 50


class Hints(NamedTuple):
    """What the user has said about a file."""

    sheet: str | None = None
    decimal: Mark | None = None
    tag: str | None = None
    names: tuple[str, ...] = ()
    first_field: str | None = None


class RowSource(NamedTuple):
    """A file as rows of cells."""

    rows: Callable[[], Iterable[Row]]
    sample: Sequence[list[str]]
    """Some rows from all over the file."""
    layout: str
    """In words."""
    separator: str = ""
    names: Sequence[str] = ()
    """The columns' names, if no header row gives them."""
    ending: str | None = None
    """The last character of a text file. A file of another kind can't be cut short unnoticed."""
    other_tags: Iterable[int] = ()
    """The lines that `Hints.tag` left out, once the rows have been read."""
    own_rates: bool = False
    """Whether each column is logged at a rate of its own."""
    hidden_rows: Sequence[int] = ()
    """The rows of numbers that a sheet hides. They are not among `rows`."""
    hidden_columns: Sequence[range] = ()


@dataclass
class SortedRows:
    """The rows that look like data, as nameless columns, and all the other rows."""

    columns: list[Column] = field(default_factory=list)
    lines: Indices = field(default_factory=lambda: np.zeros(0, np.intp))
    others: list[Row] = field(default_factory=list)
    needed: int = 0
    """How many cells every row has. Those after them are optional."""
    widest: int = 0
    """How many cells the longest rows have, with their remarks."""
    head: list[Row] = field(default_factory=list)
    tail: deque[Row] = field(default_factory=lambda: deque(maxlen=_BLOCK_ROWS))
    """The first and the last data rows as they were written."""

    @property
    def above(self) -> list[Row]:
        """The other rows that come before the first data row."""
        return [row for row in self.others if row[0] < self.lines[0]]

    def between(self) -> dict[int, list[Row]]:
        """The other rows, by how many data rows come before them."""
        places = np.searchsorted(self.lines, [line for line, _ in self.others]).tolist()
        between: dict[int, list[Row]] = {}
        for place, row in zip(places, self.others, strict=True):
            between.setdefault(place, []).append(row)
        return between

    def keep(self, rows: Mask | slice) -> None:
        self.lines = self.lines[rows]
        for index, column in enumerate(self.columns):  # So that no table is held twice.
            self.columns[index] = replace(column, values=column.values[rows])


class TagFilter:
    """Tells the lines that have one tag, and the headers that may be theirs, from the rest."""

    def __init__(self, tag: str, sample: Iterable[str]) -> None:
        # A number could be anywhere by chance, so as a tag it must come first.
        start = r"^\W*" if kind_of(tag) == "number" else r"(?<![^\W_])"
        word = re.escape(tag.strip("$:[]<>") or tag)
        self._tag = re.compile(rf"{start}{word}(?![^\W_]|\.\d)", re.IGNORECASE)
        self._rivals = {_first_word(line) for line in sample if self._is_another_row(line)} - {""}
        self.left_out: set[int] = set()

    def keeps(self, number: int, line: str) -> bool:
        if self._is_another_row(line) or (
            _first_word(line) in self._rivals and not self._tag.search(line)
        ):
            self.left_out.add(number)
        return number not in self.left_out

    def _is_another_row(self, line: str) -> bool:
        return bool(re.search(r"(?<![\w:.])\d+(?![\w:])", line)) and not (
            self._tag.search(line) or line.startswith(COMMENT)
        )


def _first_word(line: str) -> str:
    match = re.search(r"(?<!\w)[^\W\d]\w*", line)
    return match[0] if match else ""


def sample_of(rows: Iterable[T], count: int) -> list[T]:
    """Stretches of rows from all over a file that has about `count` of them."""
    period = max(count // 8 + 1, _SAMPLE_STRETCH)
    return list(
        compress(rows, cycle([True] * _SAMPLE_STRETCH + [False] * (period - _SAMPLE_STRETCH)))
    )


def has_words(cells: Sequence[str]) -> bool:
    """False for an empty row, and for a rule such as `-----`."""
    return any(character.isalnum() for cell in cells for character in cell)


def is_numeric(cells: Sequence[str]) -> bool:
    """Whether a row has more numbers than words."""
    kinds = list(map(kind_of, cells))
    return kinds.count("number") > kinds.count("text") and not cells[0].startswith(COMMENT)


def typical_rows(sample: Sequence[list[str]]) -> list[list[str]]:
    """The rows of the width that is most like a table's: many rows, and mostly numbers."""
    by_width: dict[int, list[list[str]]] = defaultdict(list)
    votes: dict[int, float] = defaultdict(float)
    for cells in sample:
        kinds = list(filter(None, map(kind_of, cells)))
        if numbers := kinds.count("number"):
            by_width[len(cells)].append(cells)
            votes[len(cells)] += min(numbers, 3) * numbers / len(kinds)
    return by_width[max(votes, key=votes.__getitem__, default=0)]


def sort_rows(source: RowSource, hints: Hints) -> SortedRows:
    if hints.names:
        width = len(hints.names)
        sized = (cells for cells in source.sample if not has_words(cells[width:]))
        typical = typical_rows([cells[:width] for cells in sized if len(cells) >= width])
        shortest = width
    else:
        typical, shortest = _with_optional_cells(typical_rows(source.sample), source.sample)
    if not typical:
        return SortedRows()
    width, spaced = len(typical[0]), source.separator == " "
    check_shape(0, width)
    readers = readers_for(typical, hints.decimal, source.separator == ";")
    filled = _needed_width(typical, readers)
    found = SortedRows(needed=_needed_width(typical, readers[:shortest]))
    remarked = (c for c in source.sample if c[width:] and is_numeric(c[:width]) and not spaced)
    found.widest = max(
        (len(cells) for cells in remarked if kind_of(cells[-1]) == "text"), default=0
    )
    fitting = _fitting(source.rows(), _Shape(found.needed, filled, width, spaced), found.others)
    lines, parts = [found.lines], [[np.zeros(0)] for _ in readers]
    while block := list(islice(fitting, _BLOCK_ROWS)):
        numbers, table = zip(*block, strict=True)
        by_column = zip(readers, zip(*table, strict=True), strict=True)
        values = np.array([reader.read(cells, numbers) for reader, cells in by_column])
        is_data = _are_data(values, readers, table, spaced)
        found.others += compress(block, (~is_data).tolist())
        found.tail.extend(compress(block, is_data.tolist()))
        found.head = found.head or list(found.tail)
        lines.append(np.array(numbers)[is_data])
        for part, column in zip(parts, np.where(np.isinf(values), np.nan, values), strict=True):
            part.append(column[is_data])
    found.lines = np.concatenate(lines)
    found.columns = [reader.column(np.concatenate(parts.pop(0))) for reader in readers]
    found.others.sort()
    return found


def _with_optional_cells(
    typical: list[list[str]], sample: Sequence[list[str]]
) -> tuple[list[list[str]], int]:
    """The typical rows, with those that plainly differ only by cells at their end, all padded to
    one width. Also the width of the shortest."""
    if not typical:
        return [], 0
    rows, shortest = list(typical), len(typical[0])
    numeric = list(filter(is_numeric, sample))
    for width, times in Counter(map(len, numeric)).items():
        if width != len(typical[0]) and times >= RECURS:
            others = [cells for cells in numeric if len(cells) == width]
            if _lack_their_end(*sorted([others, typical], key=lambda rows: len(rows[0]))):
                rows, shortest = rows + others, min(shortest, width)
    width = max(map(len, rows))
    return [cells + [""] * (width - len(cells)) for cells in rows], shortest


def _lack_their_end(short: Sequence[list[str]], long: Sequence[list[str]]) -> bool:
    """Whether the short rows' cells are like the long rows' first ones, and unlike any others."""
    ours, theirs = (list(map(_Likeness.of, zip(*rows, strict=True))) for rows in (short, long))
    in_place = all(map(_Likeness.fits, ours, theirs))
    # If a cell were missing anywhere else, the last one would be the long rows' last.
    return in_place and ours[-1].kind != "text" and not ours[-1].fits(theirs[-1])


class _Likeness(NamedTuple):
    """What a column's cells have in common."""

    kind: str | None
    spelling: str
    """The usual unit or label."""
    low: float
    high: float

    @classmethod
    def of(cls, cells: Sequence[str]) -> "_Likeness":
        kind = Counter(map(kind_of, cells)).most_common(1)[0][0]
        if kind != "number":
            label, times = Counter(cells).most_common(1)[0]
            return cls(kind, label if kind == "text" and times == len(cells) else "", 0, 0)
        found = list(filter(None, map(read_quantity, cells)))
        values = [quantity.value for quantity in found]
        return cls(kind, found[0].unit, min(values), max(values))

    def fits(self, other: "_Likeness") -> bool:
        gap = max(self.low - other.high, other.low - self.high)
        spans = self.high - self.low, other.high - other.low
        return self[:2] == other[:2] and gap <= min(max(spans) / 2, 2 * min(spans))


class _Shape(NamedTuple):
    needed: int
    """How many cells every row has."""
    filled: int
    """After so many cells, there are only notes or nothing."""
    width: int
    spaced: bool

    def fits(self, cells: list[str]) -> bool:
        """Whether a row has its values in their places, though it is too short or too long."""
        if len(cells) < self.needed or (cells[0].startswith(COMMENT) and kind_of(cells[0])):
            return False
        if len(cells) <= self.width:
            # If the last value is not in its place, the row has lost a cell before it, not a note.
            last = kind_of(cells[self.needed - 1])
            return last in ("number", "clock") or len(cells) == self.width
        # A remark may follow the values, but a spare number means that they are out of place.
        kinds = list(map(kind_of, cells))
        if "number" in kinds[self.filled :] or (self.spaced and "text" in kinds[: self.width]):
            return False
        values = (cell for cell, kind in zip(cells, kinds, strict=True) if kind == "number")
        return any(cell.strip()[-1].isdigit() for cell in values)


def _fitting(rows: Iterable[Row], shape: _Shape, others: list[Row]) -> Iterator[Row]:
    """The rows that have a cell for each column. The rest are added to `others`."""
    width = shape.width
    for row in rows:
        line, cells = row
        if len(cells) == width and not cells[0].startswith(COMMENT):
            yield row
        elif shape.fits(cells):
            yield line, (cells + [""] * width)[:width]
        else:
            others.append(row)


def _needed_width(typical: Sequence[list[str]], readers: Sequence[CellReader]) -> int:
    """How many cells a row can't do without: notes and empty cells at its end may be left off."""
    needed = [
        index + 1
        for index, reader in enumerate(readers)
        if reader.kind != "text" and any(cells[index].strip() for cells in typical)
    ]
    return max(needed, default=len(readers))


def _are_data(
    values: Floats, readers: Sequence[CellReader], table: Sequence[list[str]], spaced: bool
) -> Mask:
    """Which rows hold readings, even if some of those are absent or unreadable. Where spaces
    separate, half a row of numbers is not enough: `Retry 3` is a message."""
    numeric = values[[reader.kind == "number" for reader in readers]]
    good, bad = np.isfinite(numeric).sum(axis=0), np.isinf(numeric).sum(axis=0)
    is_data: Mask = good > bad if spaced else (good >= bad) | np.isfinite(numeric[:1]).any(axis=0)
    for row in np.flatnonzero((good == 0) & (bad == 0)).tolist():
        is_data[row] = has_words(table[row]) and "text" not in map(kind_of, table[row])
    for row in np.flatnonzero(is_data & np.isinf(values).any(axis=0)).tolist():
        words = [cell.strip() for cell in compress(table[row], np.isinf(values[:, row]))]
        # A word in the place of the first value says what else the line is, as in `Samples,1024`.
        titled = np.isinf(values[0, row]) and words[0].lstrip("$[<*")[:1].isalpha()
        is_data[row] = not any(map(is_summary, words)) and (not titled or is_failure(words[0]))
    return is_data
