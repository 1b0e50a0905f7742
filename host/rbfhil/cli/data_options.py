"""The options of every command that reads a data file."""

from collections.abc import Callable
from functools import wraps
from typing import Any, Literal

import click

from rbfhil.data import ReadOptions

__all__ = ["ReadOptions", "data_options"]

_MARKS: dict[str | None, Literal[".", ","]] = {"point": ".", "comma": ","}


def data_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """Add the options, and pass them to the command as one argument, `reading`."""

    @click.option(
        "--missing",
        metavar="VALUE",
        multiple=True,
        help="A value that stands for no reading, such as -9999. May be repeated. "
        "'none' says that a value which looks like one is real.",
    )
    @click.option("--sheet", metavar="NAME", help="The sheet or variable, if not the longest.")
    @click.option(
        "--decimal",
        type=click.Choice(["point", "comma"], case_sensitive=False),
        help="The decimal mark, for numbers such as 1,234 that could be read both ways.",
    )
    @click.option(
        "--tag",
        metavar="WORD",
        help="Read only the lines that have this word, or with COLUMN=VALUE the rows that have "
        "that value. 'all' says that differently tagged lines are of one kind.",
    )
    @click.option(
        "--table", type=click.IntRange(1), metavar="N", help="Which of the file's tables, from 1."
    )
    @click.option(
        "--columns", metavar="A,B,...", help="A name for each cell of a row, in place of a header."
    )
    @wraps(command)
    def with_reading(**others: Any) -> Any:
        columns = others.pop("columns")
        reading = ReadOptions(
            missing=others.pop("missing"),
            sheet=others.pop("sheet"),
            decimal=_MARKS.get(others.pop("decimal")),
            tag=others.pop("tag"),
            table=others.pop("table"),
            columns=columns.split(",") if columns else None,
        )
        return command(reading=reading, **others)

    return with_reading
