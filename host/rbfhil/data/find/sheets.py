"""Workbooks as rows of cells."""

import io
import re
import warnings
import zipfile
from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import timedelta
from functools import reduce
from itertools import chain

from python_calamine import CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from rbfhil.data.find.hidden import Hidden, hidden_in
from rbfhil.data.find.limits import check_bytes, check_shape
from rbfhil.data.find.rows import Hints, Row, RowSource, TagFilter, sample_of
from rbfhil.data.find.text import text_source
from rbfhil.errors import InputError

_FAR_COLUMN = re.compile(rb'<c r="([A-Z]{2,3})\d{1,7}"[^>/]*>')
_FILLED_ROW = re.compile(rb'<c r="[A-Z]+(\d{1,7})"[^>/]*>')


def sheet_sources(data: bytes, hints: Hints) -> Iterator[tuple[str, RowSource]]:
    """Each sheet by name, and the hidden ones too if the user has named one."""
    hidden: Hidden = defaultdict(list)
    try:
        if zipfile.is_zipfile(io.BytesIO(data)):
            _check_size(archive := zipfile.ZipFile(io.BytesIO(data)))
            hidden = hidden_in(archive)
        book = CalamineWorkbook.from_filelike(io.BytesIO(data))
        for sheet in book.sheets_metadata:
            shown = hints.sheet is not None or sheet.visible == SheetVisibleEnum.Visible
            if shown and sheet.typ == SheetTypeEnum.WorkSheet:
                yield sheet.name, _source(book, sheet.name, hints, hidden)
    except InputError:
        raise
    except Exception as error:  # A damaged file fails in many ways.
        raise InputError(f"it is not a readable workbook ({error})") from error


def _check_size(archive: zipfile.ZipFile) -> None:
    """calamine allocates the whole rectangle around a sheet's cells, and aborts if it can't."""
    check_bytes(sum(part.file_size for part in archive.filelist))
    for name in archive.namelist():
        xml = archive.read(name) if name.startswith("xl/worksheets/sheet") else b""
        if far := set(_FAR_COLUMN.findall(xml)):
            letters = max(far, key=lambda letters: (len(letters), letters))
            columns = reduce(lambda total, letter: 26 * total + letter - ord("@"), letters, 0)
            check_shape(max(map(int, _FILLED_ROW.findall(xml))), columns)


def _source(book: CalamineWorkbook, name: str, hints: Hints, hidden: Hidden) -> RowSource:
    with warnings.catch_warnings():
        # It asks for an argument that its releases for Python 3.10 don't have.
        warnings.simplefilter("ignore", DeprecationWarning)
        sheet = book.get_sheet_by_name(name)
    check_shape(sheet.height, sheet.width)
    values = sheet.to_python(skip_empty_area=False)
    # A hidden header still names the columns.
    spans = (range(span.start, min(span.stop, len(values) + 1)) for span in hidden[name, "row"])
    hidden_rows = [n for n in chain(*spans) if _has_number(values[n - 1])]
    for line in hidden_rows:
        values[line - 1] = [""] * len(values[line - 1])
    if sheet.width == 1 and all(isinstance(row[-1], str) for row in values):
        pasted_log = "".join(f"{row[-1]}\n" for row in values)
        return text_source(pasted_log.encode(), hints)._replace(hidden_rows=hidden_rows)
    texts = ("\t".join(map(_text, row)) for row in sample_of(values, len(values)))
    tagged = TagFilter(hints.tag, texts) if hints.tag else None
    left_out = set(hidden_rows)

    def rows() -> Iterator[Row]:
        for line, row in enumerate(values, 1):
            cells = list(map(_text, row))
            if line not in left_out and (not tagged or tagged.keeps(line, "\t".join(cells))):
                yield line, cells

    sample = [cells for _, cells in sample_of(rows(), len(values) - len(left_out))]
    source = RowSource(rows, sample, "a sheet", other_tags=tagged.left_out if tagged else ())
    return source._replace(hidden_rows=hidden_rows, hidden_columns=hidden[name, "column"])


def _has_number(row: Sequence[object]) -> bool:
    return any(re.search(r"(?<![\w(])\d", _text(value)) for value in row)


def _text(value: object) -> str:
    if isinstance(value, timedelta):
        return repr(value.total_seconds())
    if isinstance(value, float) and not value.is_integer():
        return f"{value:.17e}"  # Never 1.234, which a decimal comma elsewhere would make 1234.
    return str(int(value) if isinstance(value, float) else value)
