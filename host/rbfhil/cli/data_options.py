"""The options of every command that reads a data file."""

from typing import Literal

import click

from rbfhil.cli.options import option_group
from rbfhil.data import ReadOptions

__all__ = ["ReadOptions", "data_options"]

_MARKS: dict[str | None, Literal[".", ","]] = {"point": ".", "comma": ","}


def _reading(
    missing: tuple[str, ...],
    sheet: str | None,
    decimal: str | None,
    tag: str | None,
    table: int | None,
    columns: str | None,
    first_field: str | None,
) -> ReadOptions:
    mark, names = _MARKS.get(decimal), columns.split(",") if columns else None
    return ReadOptions(
        missing=missing,
        sheet=sheet,
        decimal=mark,
        tag=tag,
        table=table,
        columns=names,
        first_field=first_field,
    )


data_options = option_group(
    "reading",
    _reading,
    click.option(
        "--missing",
        metavar="VALUE",
        multiple=True,
        help="A value that stands for no reading, such as -9999. May be repeated. "
        "'none' says that a value which looks like one is real.",
    ),
    click.option("--sheet", metavar="NAME", help="The sheet or variable, if not the longest."),
    click.option(
        "--decimal",
        type=click.Choice(["point", "comma"], case_sensitive=False),
        help="The decimal mark, for numbers such as 1,234 that could be read both ways.",
    ),
    click.option(
        "--tag",
        metavar="WORD",
        help="Read only the lines that have this word, or with COLUMN=VALUE the rows that have "
        "that value. 'all' says that differently tagged lines are of one kind.",
    ),
    click.option(
        "--table", type=click.IntRange(1), metavar="N", help="Which of the file's tables, from 1."
    ),
    click.option(
        "--columns", metavar="A,B,...", help="A name for each cell of a row, in place of a header."
    ),
    click.option(
        "--first-field",
        metavar="NAME",
        help="The field that begins a reading, where each has a line of its own.",
    ),
)
