"""A report as sections of facts, tables and charts, shown as text or as one offline HTML file."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import PurePath
from urllib.parse import quote

import jinja2

from rbfhil.files import PathLike, write_atomically
from rbfhil.report.chart import Chart, printable


class Hyperlink(str):
    """The text of a table's cell, which on a page leads to another file."""

    href: str

    def __new__(cls, text: str, relative_path: PurePath) -> "Hyperlink":
        link = super().__new__(cls, text)
        link.href = quote(relative_path.as_posix())
        return link


@dataclass(frozen=True)
class Grid:
    """A table. Its first column names the rows."""

    header: Sequence[str]
    rows: Sequence[Sequence[str]]


Block = str | Mapping[str, str] | Grid | Chart
"""A paragraph, labelled facts, a table or a chart. All text is plain, never markup."""


@dataclass(frozen=True)
class Section:
    heading: str
    blocks: Sequence[Block]


def write_page(path: PathLike, title: str, subtitle: str, sections: Sequence[Section]) -> None:
    """Write a page that needs no other file. A fact or cell that starts with PASS, FAIL or `dead`
    is marked in color."""
    pages = jinja2.Environment(
        loader=jinja2.PackageLoader("rbfhil.report", "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    pages.tests["chart"] = lambda block: isinstance(block, Chart)
    html = pages.get_template("page.html").render(
        title=title, subtitle=subtitle, sections=sections, version=version("rbfhil")
    )
    write_atomically(path, html)


def as_lines(sections: Sequence[Section]) -> list[str]:
    """The sections for a terminal, without their charts."""
    lines: list[str] = []
    for section in sections:
        blocks = [block for block in section.blocks if not isinstance(block, Chart)]
        if blocks:
            lines += ["", section.heading]
        for index, block in enumerate(blocks):
            if index and not (isinstance(blocks[index - 1], str) and isinstance(block, str)):
                lines.append("")
            lines += [f"  {line}" for line in _block_lines(block)]
    return [printable(line).rstrip() for line in lines[1:]]


def figure(value: float, unit: str = "", digits: int = 4) -> str:
    """A number for reading, with its unit."""
    text = f"{value:.0f}" if 10**digits <= abs(value) < 1e9 else f"{value + 0:.{digits}g}"
    return f"{text} {unit}".rstrip()


def _block_lines(block: str | Mapping[str, str] | Grid) -> list[str]:
    if isinstance(block, str):
        return [block]
    rows = [block.header, *block.rows] if isinstance(block, Grid) else list(block.items())
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ["  ".join(map(str.ljust, row, widths)) for row in rows]
