"""Results on standard output, and progress on standard error."""

import json
import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager

import click
import msgspec
from rich.console import Console
from rich.progress import Progress as Bars

from rbfhil.errors import CheckFailedError, InputError
from rbfhil.progress import Progress, silent


def emit(
    as_json: bool, facts: Mapping[str, object], lines: Iterable[str], passed: bool = True
) -> None:
    """Print a command's result: `facts` for a program, or `lines` for a person. If its check has
    not `passed`, end it with that status."""
    text = "\n".join(lines)
    try:
        click.echo(_as_json(facts) if as_json else text)
    except BrokenPipeError:
        raise  # The reader has seen enough, and click ends quietly.
    except OSError as error:
        # The result says what state the unit is in, so it must still reach the user.
        raise InputError(
            f"cannot write to standard output: {error.strerror}. The work was done:\n{text}"
        ) from error
    if not passed:
        raise click.exceptions.Exit(CheckFailedError.exit_status)


def _as_json(facts: Mapping[str, object]) -> str:
    """In ASCII, which every code page carries."""
    return json.dumps(
        json.loads(msgspec.json.encode(facts, enc_hook=_plain)), separators=(",", ":")
    )


def _plain(value: object) -> object:
    return value.tolist() if hasattr(value, "tolist") else str(value)


@contextmanager
def progress_bar() -> Iterator[Progress]:
    """A bar that shows on a terminal only, and leaves nothing behind."""
    if not sys.stderr.isatty():
        yield silent
        return
    with Bars(console=Console(stderr=True), transient=True, redirect_stdout=False) as bars:
        task = bars.add_task("", total=None)
        yield lambda label, done, total: bars.update(
            task, description=label, completed=done, total=total or None
        )


def labelled(entries: Mapping[str, str | None]) -> list[str]:
    """Headings and their text, as aligned lines. One that has no text is left out."""
    shown = {heading: text for heading, text in entries.items() if text}
    width = max(map(len, shown)) + 2
    return [f"{heading:<{width}}{text}" for heading, text in shown.items()]
