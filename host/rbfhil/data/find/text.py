"""Text files as rows of cells: finding what separates them, and what a terminal put in front."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache, reduce
from operator import xor
from typing import NamedTuple

import chardet

from rbfhil.data.find.cells import kind_of
from rbfhil.data.find.fields import (
    LOG_LEVEL,
    field_digits,
    field_source,
    is_state_log,
    refuse_batches,
)
from rbfhil.data.find.limits import check_shape
from rbfhil.data.find.rows import (
    COMMENT,
    RECURS,
    UNSPLIT,
    Hints,
    Row,
    RowSource,
    TagFilter,
    has_words,
    is_numeric,
    sample_of,
    typical_rows,
)
from rbfhil.data.find.stamps import STAMP

_ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "cp1252", "cp1251", "gb18030", "cp932")
_SEPARATORS = {
    "\t": "tabs",
    ";": "semicolons",
    ",": "commas",
    "|": "bars",
    " ": "spaces",
    ":": "colons",
}
_LONGEST_LINE = 50_000
_SAMPLE_SIZE = 200_000
_ESCAPES = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")
_CONTROLS = dict.fromkeys({*range(32), 0xFEFF} - {ord("\t"), ord("\n")})
# After a power cut, a card holds zeros for what was lost. The two ends must not become one number.
_HOLE = re.compile(r"\0(?<=[^\0\n]\0)\0{3,}(?=[^\0\n])")
_CHECKSUM = re.compile(r"(.*?[$!](.*)|.*\d)\*([0-9A-Fa-f]{2})\s*")
_TAG = r"\[?(?P<tag>[A-Za-z][\w .-]{0,30})(?:\]:?|[:=>])"
_AFTER_STAMP = rf"(?:{LOG_LEVEL})?(?:{_TAG} *)?"
_PREFIXES = [
    re.compile(pattern)
    for pattern in (
        # Arduino's and PlatformIO's monitors; minicom, Tera Term and Zephyr; ESP-IDF.
        rf"\s*(?:({STAMP}) ?-?>|\[ *({STAMP}|\d+\.?\d*)(?:,\d+)?\]:?|[IWEDV] \((\d+)\))"
        rf" *{_AFTER_STAMP}",
        rf"\s*({STAMP})(?:(?:,\d{{3}}|:)?\s+|:(?!\d)){_AFTER_STAMP}",
        rf"\s*{_TAG}\s*",
    )
]
# What a program's print leaves around the values: Python's bytes, brackets, quotes, a semicolon.
_WRAPPER = re.compile(r"""b'(.*?)(?:\\r)?(?:\\n)?'|[(\[{<"](.*)[)\]}>"][,;]?|(.*);""")
_ENDS_WRAPPED = re.compile(r""".*[')\]}>";],?\s*$""")
_WORD = re.compile(r'"[^"]*"|\S+(?: [(\[][^()\[\]]*[)\]])?')


class _Dialect(NamedTuple):
    separator: str
    prefix: re.Pattern[str] | None = None
    wrapped: bool = False
    tags: frozenset[str] | None = None
    """The tags that the rows have, such as `DATA` in `DATA: 1,2`. None if any will do."""

    def split(self, line: str) -> list[str]:
        """One line's cells. A terminal's time stamp is the first, and then a tag if they differ."""
        if line.startswith(UNSPLIT):
            return [line]
        match = self.prefix.match(line) if self.prefix else None
        body = line[match.end() :] if match else line
        if self.wrapped and (inner := _WRAPPER.fullmatch(body.strip())):
            body = inner[inner.lastindex or 0]
        cells = _split(body, self.separator)
        if not self.prefix or not cells:
            return cells
        if body.startswith(COMMENT) and "number" in map(kind_of, cells):
            return [UNSPLIT + body]
        if self.tags is not None:
            tag = _tag_of(match)
            if tag not in self.tags and (tag or match) and is_numeric(cells):
                return [UNSPLIT + line]
            if len(self.tags) > 1:
                cells.insert(0, tag)
        if self.prefix.groups > 1:
            cells.insert(0, next(filter(None, match.groups())) if match else "")
        return cells


def _tag_of(match: re.Match[str] | None) -> str:
    return match["tag"].strip() if match and match["tag"] else ""


def text_source(data: bytes, hints: Hints) -> RowSource:
    encoding = _encoding(data[:_SAMPLE_SIZE])
    count = max(data.count(b"\n"), data.count(b"\r"))
    check_shape(count, 1)
    sample = sample_of(_lines(data, encoding), count)
    tagged = TagFilter(hints.tag, sample) if hints.tag else None
    summed = list(filter(None, map(_CHECKSUM.fullmatch, _thinned(sample))))
    has_sums = 3 * len(summed) > len(_thinned(sample))
    verified = 2 * sum(map(_sum_is_right, summed)) > len(summed)

    def lines() -> Iterator[str]:
        found = _lines(data, encoding)
        if tagged:
            found = (line if tagged.keeps(n, line) else "" for n, line in enumerate(found, 1))
        return (_without_checksum(line, verified) for line in found) if has_sums else found

    if tagged or has_sums:
        sample = sample_of(filter(None, lines()), count)
    sample = _thinned(sample)
    refuse_batches(sample)
    dialect = max(_dialects(sample), key=lambda dialect: _score(dialect, sample))
    if is_state_log(sample) or _fields_read_better(dialect, sample):
        source = field_source(lines, sample, hints.first_field)
    else:
        dialect = _with_tags(dialect, sample)
        cells = list(map(dialect.split, sample))
        width = max(map(len, typical_rows(cells)), default=0)
        check_shape(count, width)
        layout = f"separated by {_SEPARATORS[dialect.separator]}" if width > 1 else "one to a line"
        source = RowSource(lambda: _rows(lines(), dialect, width), cells, layout, dialect.separator)
    return source._replace(ending=_ending(data), other_tags=tagged.left_out if tagged else ())


def _thinned(sample: list[str]) -> list[str]:
    return sample[:: sum(map(len, sample)) // _SAMPLE_SIZE + 1]


def _ending(data: bytes) -> str:
    """The last character, past the zeros or ones that fill the rest of a card's block."""
    return data[-1 << 20 :].rstrip(b"\0\x1a\xff")[-1:].decode("latin-1") or "\n"


def _sum_is_right(match: re.Match[str]) -> bool:
    """NMEA 0183's checksum: the exclusive or of all bytes between `$` and `*`."""
    return reduce(xor, (match[2] or "").encode(), 0) == int(match[3], 16)


def _without_checksum(line: str, verified: bool) -> str:
    match = _CHECKSUM.fullmatch(line)
    if match and (not verified or _sum_is_right(match)):
        return match[1]
    is_header = not any(kind_of(cell) == "number" for cell in line.split(","))
    return line if is_header else UNSPLIT + line


def _with_tags(dialect: _Dialect, sample: Sequence[str]) -> _Dialect:
    """The dialect, knowing its rows' tags, so that a line with another isn't taken for a row."""
    if not dialect.prefix:
        return dialect
    typical = typical_rows(list(map(dialect.split, sample)))
    rows = [line for line in sample if dialect.split(line) in typical]
    tags = Counter(map(_tag_of, map(dialect.prefix.match, rows)))
    usual = frozenset(tag for tag, times in tags.items() if times >= RECURS)
    if 3 * tags[""] > len(rows):
        usual = frozenset([""])  # Among plain rows, a line that begins with words is a message.
    # Tags that don't recur are the likes of `Sample 17:`.
    return (
        dialect._replace(tags=usual)
        if 3 * sum(map(tags.__getitem__, usual)) > len(rows)
        else dialect
    )


def _encoding(start: bytes) -> str:
    # Digits say nothing of an encoding, and would drown the few letters that do.
    telling = b"\n".join(line for line in start.splitlines() if not line.isascii())
    return chardet.detect(telling, include_encodings=_ENCODINGS)["encoding"] or "utf-8"


def _dialects(sample: Sequence[str]) -> list[_Dialect]:
    """The ways in which these lines might be split, the plainest first."""

    def common(pattern: re.Pattern[str]) -> bool:
        return 3 * sum(bool(pattern.match(line)) for line in sample) > len(sample)

    wrappings = [False, True] if common(_ENDS_WRAPPED) else [False]
    return [
        _Dialect(separator, prefix, wrapped)
        for prefix in [None, *filter(common, _PREFIXES)]
        for wrapped in wrappings
        for separator in _SEPARATORS
        if separator == " " or any(separator in line for line in sample)
    ]


def _fields_read_better(dialect: _Dialect, sample: Sequence[str]) -> bool:
    """Whether named fields hold most of the digits, and about all of those on their lines."""
    digits = field_digits(sample)
    their_lines = [line for line, found in zip(sample, digits, strict=True) if found]
    return sum(digits) > max(0.9 * _score(dialect, their_lines)[0], _score(dialect, sample)[0] / 2)


def _lines(data: bytes, encoding: str) -> Iterator[str]:
    stream = io.TextIOWrapper(io.BytesIO(data), encoding, errors="replace")
    while lines := stream.readlines(1 << 18):
        text = _HOLE.sub("\N{REPLACEMENT CHARACTER}", "".join(lines))
        text = _ESCAPES.sub("", text).translate(_CONTROLS).removesuffix("\n")
        if max(map(len, lines)) <= _LONGEST_LINE:
            yield from text.split("\n")
        else:
            yield from (line[:_LONGEST_LINE] for line in text.split("\n"))


def _split(line: str, separator: str) -> list[str]:
    if '"' in line:
        if separator == " ":
            return [word.strip('"') for word in _WORD.findall(line)]
        return next(csv.reader([line], delimiter=separator, skipinitialspace=True))
    if separator == " ":
        return line.split()
    return line.split(separator) if line else []


def _score(dialect: _Dialect, sample: Sequence[str]) -> tuple[float, bool]:
    """How many digits end up in numbers and clocks, and whether a header fits."""
    rows = list(map(dialect.split, sample))
    typical = typical_rows(rows)
    if not typical or (len(typical[0]) == 1 and dialect.separator != " "):
        return 0, False
    values = (cell for cells in typical for cell in cells if kind_of(cell) in ("number", "clock"))
    above = [cells for cells in rows[: rows.index(typical[0])] if has_words(cells)]
    fits = any(len(cells) >= len(typical[0]) for cells in above[-3:])
    # Spaces also split whatever stands above the table, so they must win clearly.
    handicap = 0.9 if dialect.separator == " " and len(typical[0]) > 1 else 1
    return handicap * sum(map(str.isdigit, "".join(values))), fits


def _rows(lines: Iterable[str], dialect: _Dialect, width: int) -> Iterator[Row]:
    separator = dialect.separator
    is_plain = dialect == _Dialect(separator) and separator != " "
    for number, line in _join_quoted(lines, separator):
        # Most lines of most files need no more than this, and a large file has millions.
        cells = line.split(separator) if is_plain and '"' not in line else dialect.split(line)
        may_be_words = len(cells) != width or "(" in line or "[" in line
        if may_be_words and line and not (cells and cells[0].startswith(UNSPLIT)):
            cells = _refit(line, separator, width) or cells
        yield number, cells


def _join_quoted(lines: Iterable[str], separator: str) -> Iterator[tuple[int, str]]:
    """Numbered lines. A quoted cell may run over a few, but a stray quote swallows none."""
    opens = re.compile(rf'(?:^|{re.escape(separator)})"[^"]*$')
    closes = re.compile(rf'[^"]*"(?:$|{re.escape(separator)})')
    held: list[tuple[int, str]] = []
    for number, line in enumerate(lines, 1):
        if held and closes.match(line):
            number, line = held[0][0], " ".join([*(text for _, text in held), line])
            held.clear()
        elif held and ('"' in line or len(held) > 5):
            yield from held
            held.clear()
        if held or ('"' in line and line.count('"') % 2 and opens.search(line)):
            held.append((number, line[: _LONGEST_LINE // 8]))
        else:
            yield number, line
    yield from held


@lru_cache(maxsize=256)  # A program prints the same messages again and again.
def _refit(line: str, separator: str, width: int) -> list[str] | None:
    """Another way to split a line that has words in it, such as a header in its own style."""
    for text in (line.strip(), re.sub(r"^\s*(?:[#%]+|//|\w+:)\s*", "", line).strip()):
        ways = [re.split(r"\s{2,}|\t", text), _WORD.findall(text)] if separator == " " else []
        for cells in ways + [text.split(other) for other in "\t;," if other != separator]:
            kinds = set(map(kind_of, cells))
            if len(cells) == width and "text" in kinds and (cells in ways or len(kinds) == 1):
                return cells
    return None
