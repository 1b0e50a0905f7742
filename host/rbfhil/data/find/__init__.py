"""Finding the table in a log, a workbook, an array file or a data frame.

A file's content decides its kind, not its name. `text`, `fields` and `sheets` turn it into rows of
cells, `rows` sorts those into data and the rest, `sections` tells one table from the next, and
`layout` names the columns and accounts for every other line.
"""

import os
import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from rbfhil.data.find.layout import tables_in
from rbfhil.data.find.limits import MAX_BYTES, check_bytes
from rbfhil.data.find.matrices import frame_table, load_matlab, load_numpy, matrix_tables
from rbfhil.data.find.rows import Hints
from rbfhil.data.find.sheets import sheet_sources
from rbfhil.data.find.text import text_source
from rbfhil.data.names import folded
from rbfhil.data.table import Table, listed
from rbfhil.errors import InputError

__all__ = ["Hints", "find_table"]

_ZIP, _OLD_EXCEL = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"
_CONTROL = re.compile(rb"[\x01-\x08\x0e-\x1a\x1c-\x1f]")


def find_table(source: object, hints: Hints) -> Table:
    """The longest table at a path or in a data frame. Any others are its `rivals`."""
    if not isinstance(source, str | os.PathLike):
        return frame_table(source, hints)
    try:
        return _table(str(source), _content(Path(source)), hints)
    except OSError as error:
        raise InputError(f"cannot read {source}: {error.strerror}") from error
    except (InputError, UnicodeError) as error:
        raise InputError(f"cannot use {source}: {error}") from error


def _content(path: Path) -> bytes:
    size = path.stat().st_size
    check_bytes(size)
    with path.open("rb") as file:
        data = file.read(size or MAX_BYTES + 1)  # A pipe has no size.
    check_bytes(len(data))
    if not data:
        raise InputError("it is empty")
    return data


def _table(name: str, data: bytes, hints: Hints) -> Table:
    if data.startswith(b"\x93NUMPY") or (data.startswith(_ZIP) and b".npy" in data[:300]):
        return _choose(matrix_tables(name, load_numpy(data), hints), hints.sheet, "array")
    if data.startswith(b"MATLAB") and b"MAT-file" in data[:30]:
        return _choose(matrix_tables(name, load_matlab(data), hints), hints.sheet, "variable")
    if data.startswith((_ZIP, _OLD_EXCEL)):
        tables = {}
        for title, source in sheet_sources(data, hints):
            with suppress(InputError):  # A sheet of notes or charts.
                tables[title] = tables_in(name, source, hints)
        return _choose(tables, hints.sheet, "sheet")
    # A serial capture has a few control bytes, and compressed or binary data one in ten.
    if len(_CONTROL.findall(data[:100_000])) > 20 + len(data[:100_000]) // 20:
        raise InputError("it is not text, a workbook, a MATLAB file or a numpy array")
    return tables_in(name, text_source(data, hints), hints)


def _choose(tables: Mapping[str, Table], wanted: str | None, noun: str) -> Table:
    if not tables:
        raise InputError(f"no {noun} in it has rows of numbers")
    titles = [title for title in tables if wanted is None or folded(title) == folded(wanted)]
    if not titles:
        raise InputError(f"it has no {noun} {wanted!r} with data, only {listed(tables)}")

    def described(title: str) -> Table:
        table = tables[title]
        origin = f"{noun} {title!r}" if title else table.origin
        if others := [each for each in titles if each not in title.split(", ") and each != title]:
            origin += f"; --sheet can choose {listed(others)}"
        alike = [
            f"in the {noun} {other!r} too (--sheet chooses one)"
            for other in others
            if set(map(folded, tables[other].names)) & set(map(folded, table.names))
        ]
        return replace(table, origin=origin, unused=(*table.unused, *alike))

    longest, *rest = sorted(titles, key=lambda title: -len(tables[title]))
    return replace(described(longest), other_sheets={title: described(title) for title in rest})
