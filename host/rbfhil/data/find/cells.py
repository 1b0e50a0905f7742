"""Turning one column's cells into values, in the way that a sample of them suggests."""

import math
import re
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from decimal import Decimal
from functools import lru_cache

import numpy as np

from rbfhil.arrays import Floats
from rbfhil.data.find.stamps import is_stamp, likeliest_order, read_stamp, read_swapped
from rbfhil.data.names import label_key
from rbfhil.data.numbers import PREFIXES, Mark, is_absent, proven_mark, read_quantity
from rbfhil.data.table import DAY, Column, Kind

_NO_LABEL = {"", "n/a", "#n/a", "nan", "?"}
_LONG_ID = re.compile(r"\s*[0-9a-fA-F]{20,}\s*")  # A chip's id may be all digits, or look like 1e5.


@lru_cache(maxsize=1 << 14)
def kind_of(cell: str) -> Kind | None:
    """What one cell holds, or None if it holds nothing."""
    if is_absent(cell):
        return None
    if read_quantity(cell) and not _LONG_ID.fullmatch(cell):
        return "number"
    return "clock" if is_stamp(cell) else "text"


class CellReader(ABC):
    """Reads a column block by block."""

    kind: Kind

    def __init__(self) -> None:
        self.unreadable: dict[int, str] = {}

    def read(self, cells: Sequence[str], lines: Sequence[int]) -> Floats:
        """The cells' values: NaN for an absent one, and infinity for an unreadable one."""
        values = np.array([self._value(cell) for cell in cells], dtype=float)
        for row in np.flatnonzero(np.isinf(values)).tolist():
            self.unreadable[lines[row]] = cells[row].strip()
        return values

    def column(self, values: Floats) -> Column:
        """The nameless column of these values."""
        return Column("", self.kind, values, unreadable=self.unreadable)

    @abstractmethod
    def _value(self, cell: str) -> float: ...


class _Clocks(CellReader):
    kind = "clock"

    def __init__(self, sample: Sequence[str]) -> None:
        super().__init__()
        self._order = likeliest_order(sample)
        self._swapped: dict[int, int | None] = {}

    def _value(self, cell: str) -> float:
        seconds = read_stamp(cell, self._order)
        if seconds is None:
            return _failure(cell)
        if (day := int(seconds // DAY)) not in self._swapped:
            other = read_swapped(cell, self._order)
            self._swapped[day] = None if other is None else int(other // DAY)
        return seconds

    def column(self, values: Floats) -> Column:
        """One date that can be read only one way settles it for all."""
        dates = np.unique(values[values >= DAY] // DAY).astype(int).tolist()
        swapped = {day: other for day in dates if (other := self._swapped[day]) is not None}
        is_open = len(swapped) == len(dates)
        return replace(super().column(values), swapped_days=swapped if is_open else {})


class _Labels(CellReader):
    kind = "text"

    def __init__(self, problem: str) -> None:
        super().__init__()
        self._problem = problem
        self._codes: dict[str, int] = {}

    def _value(self, cell: str) -> float:
        label = cell.strip()
        if label.lower() in _NO_LABEL:
            return math.nan
        return self._codes.setdefault(label, len(self._codes))

    def column(self, values: Floats) -> Column:
        known = np.isfinite(values)  # Headers and messages passed through here too.
        used, values[known] = np.unique(values[known], return_inverse=True)
        labels = list(self._codes)
        kept = tuple(labels[int(code)] for code in used)
        return Column("", "text", values, labels=kept, problem=self._problem)


class _Numbers(CellReader):
    kind = "number"

    def __init__(self, sample: Sequence[str], mark: Mark, problem: str) -> None:
        super().__init__()
        self._mark, self._problem = mark, problem
        units = Counter(found.unit for found in map(read_quantity, sample) if found)
        self._unit = units.most_common(1)[0][0] if units else ""
        self._other_units: Counter[str] = Counter()
        # One letter may be a unit, as in 5m. Several, as in 470n and 2.2u, are prefixes.
        letters = {cell.strip()[-1] for cell in sample if kind_of(cell) == "number"}
        prefixes = (units.keys() | letters) & PREFIXES.keys()
        self._prefixed = len(prefixes) > 1 and units.keys() <= {"", *PREFIXES}
        if self._prefixed:
            self._unit = ""
        # Beside 5 V, a bare 6 is in volts. Beside 1.2 kΩ, a bare 934 may be in either unit.
        self._bare_is_alike = self._unit[:1] not in PREFIXES

    def read(self, cells: Sequence[str], lines: Sequence[int]) -> Floats:
        if self._bare_is_alike and (self._mark == "." or "." not in "".join(cells)):
            with suppress(ValueError):
                pointed = cells if self._mark == "." else [c.replace(",", ".") for c in cells]
                filled = pointed if all(pointed) else [cell or "nan" for cell in pointed]
                values = np.fromiter(map(float, filled), float, len(cells))
                return np.where(np.isfinite(values), values, np.nan)
        return super().read(cells, lines)

    def _value(self, cell: str) -> float:
        if self._mark == "." and (self._bare_is_alike or cell.endswith(self._unit)):
            try:
                value = float(cell.removesuffix(self._unit) or "nan")
                return value if math.isfinite(value) else math.nan
            except ValueError:
                pass
        if not (found := read_quantity(cell, self._mark)):
            return _failure(cell)
        if self._prefixed and found.unit in PREFIXES:
            return float(Decimal(repr(found.value)).scaleb(PREFIXES[found.unit]))
        is_bare = not found.unit and (self._bare_is_alike or not found.value)
        if found.unit != self._unit and not is_bare:
            self._other_units[found.unit] += 1
            return math.inf
        return found.value

    def column(self, values: Floats) -> Column:
        problem = self._problem
        for unit, times in self._other_units.most_common(1):
            # One cell in a unit that has nothing to do with the column's is only damaged.
            pair = sorted([unit, self._unit], key=len)
            related = pair[1][:1] in PREFIXES and pair[0] == pair[1][1:]
            if times > max(0 if related else 1, len(values) // 100):
                both = f"{self._unit or 'none'!r} and {unit or 'none'!r}"
                problem = problem or f"mixes the units {both}: convert to one"
        return Column("", "number", values, self._unit, (), (), self.unreadable, problem)


def readers_for(
    sample: Sequence[Sequence[str]], decimal: Mark | None, semicolons: bool
) -> list[CellReader]:
    """A reader for each column of some typical rows."""
    columns = list(zip(*sample, strict=True))
    marks = [proven_mark(cells) for cells in columns]
    usual = max(filter(None, marks), key=marks.count, default=None)
    usual = None if marks.count(".") == marks.count(",") else usual
    readers: list[CellReader] = []
    for cells, own in zip(columns, marks, strict=True):
        kind = _column_kind(cells)
        if kind == "number":
            mark = decimal or own
            mark, doubt = (mark, "") if mark else _guess(cells, usual, semicolons)
            readers.append(_Numbers(cells, mark, _hexadecimal(cells) or doubt))
        else:
            readers.append(_Clocks(cells) if kind == "clock" else _Labels(_hexadecimal(cells)))
    return readers


def _column_kind(cells: Sequence[str]) -> Kind:
    kinds = Counter(filter(None, map(kind_of, cells)))
    # One word in many rows, such as ERR, stands for a failed reading and makes no text column.
    texts = {label_key(cell) for cell in cells if kind_of(cell) == "text"}
    if len({cell for cell in cells if kind_of(cell) == "number"}) > 2 * len(texts):
        del kinds["text"]
    return kinds.most_common(1)[0][0] if kinds else "number"


def _hexadecimal(cells: Sequence[str]) -> str:
    """What is wrong, if the cells are in base 16 with no 0x. Some would pass for decimals."""
    filled = [cell.strip().upper() for cell in cells if kind_of(cell)]
    digits = [cell for cell in filled if re.fullmatch(r"-?[0-9A-F]{1,16}H?", cell)]
    plain = [cell for cell in digits if re.fullmatch(r"-?\d+H?", cell)]
    lettered = [cell for cell in digits if cell not in plain]
    # E1 and BAD are error codes, unless there are many such.
    if len(set(lettered)) < 4:
        lettered = [cell for cell in lettered if not re.fullmatch(r"E\d+|\D+", cell)]
    if len(digits) < 0.9 * len(filled) or len(lettered) <= len(filled) / 20:
        return ""
    fits = len(plain) > len(lettered) / 2 and max(map(len, lettered)) <= max(map(len, plain))
    if all(re.fullmatch(r"-?\d+E\d+", cell) for cell in lettered) and "H" not in "".join(plain):
        # 1E5 is a power of ten if it is in its place in a sorted column.
        values = np.array(list(map(float, digits)))
        fits = fits and not ((values[1:] >= values[:-1]).all() or (values[1:] <= values[:-1]).all())
    elif not all(re.fullmatch(r"-?\d+[ACF]|\D+", cell) for cell in lettered):  # 21C has a unit.
        fits = True
    return fits * f"holds hexadecimal numbers such as {lettered[0]!r}: write them with 0x in front"


def _guess(cells: Sequence[str], usual: Mark | None, semicolons: bool) -> tuple[Mark, str]:
    """The decimal mark of a column in which no cell proves one, and any doubt about it.
    `usual` is the mark that the file's other columns prove."""
    unclear = [cell for cell in cells if (found := read_quantity(cell)) and found.two_ways]
    if not unclear:
        return usual or ".", ""
    mark: Mark = "," if "," in unclear[0] else "."
    if usual and usual != mark:
        return usual, ""
    beside_hundreds = any(re.fullmatch(r"\s*-?\d{3}\s*", cell) for cell in cells)
    if mark == ",":
        doubtful = beside_hundreds or not (usual or semicolons)
    else:
        doubtful = beside_hundreds and semicolons and not usual
    return mark, doubtful * (
        f"holds {unclear[0].strip()!r}, where {mark!r} could mark decimals or thousands: "
        "give --decimal comma or --decimal point"
    )


def _failure(cell: str) -> float:
    return math.nan if is_absent(cell) else math.inf
