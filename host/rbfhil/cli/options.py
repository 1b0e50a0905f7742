"""Arguments and options that several commands share."""

import getpass
from collections.abc import Callable
from contextlib import suppress
from functools import wraps
from inspect import signature
from pathlib import Path
from typing import Any

import click

Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]

FOLDER = click.Path(file_okay=False, path_type=Path)
FILE = click.Path(dir_okay=False, path_type=Path)
EXISTING_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)

model_argument = click.argument("model_path", metavar="MODEL", type=FILE)
json_option = click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
arithmetic_option = click.option(
    "--arithmetic",
    type=click.Choice(["float32", "fixed"], case_sensitive=False),
    help="Use this arithmetic. A model is float32 unless its file says otherwise.",
)
report_option = click.option(
    "--report", "report_path", type=FILE, help="Write a one-file HTML report."
)
force_option = click.option(
    "--force", is_flag=True, help="Replace a file that is not of the kind being written."
)
name_option = click.option(
    "--name", metavar="NAME", help="Which of the unit's models. Default: its first."
)
tolerance_option = click.option(
    "--tolerance",
    metavar="[OUTPUT=]SPEC",
    multiple=True,
    help="The largest error allowed: 0.5 in the output's unit, 0.1%rdg (of the reading), 0.5%fs "
    "(of the output's span), or a sum such as 0.1%rdg+0.02. Repeat it for each output.",
)
renamed_from_option = click.option(
    "--renamed-from",
    metavar="NAME",
    help="The name that this same sensor's model had when it was calibrated.",
)
records_option = click.option(
    "--records",
    type=FOLDER,
    default="records",
    show_default=True,
    help="The folder of records and certificates, with a folder in it for each unit.",
)
yes_option = click.option("--yes", is_flag=True, help="Store the model without asking.")


def readable(text: str) -> str:
    """Without the stray bytes that another encoding leaves, which JSON can't hold."""
    return text.encode(errors="replace").decode()


def text_option(name: str, metavar: str, help_text: str) -> Decorator:
    return click.option(name, type=readable, metavar=metavar, default="", help=help_text)


def login_name() -> str:
    with suppress(KeyError, OSError):
        return getpass.getuser()
    return ""


def simulate_option(sensor: str) -> Decorator:
    """`sensor` begins the help: what the command does with the simulated sensor."""
    return click.option(
        "--simulate",
        type=click.FloatRange(0, 50),
        metavar="[YEARS]",
        is_flag=False,
        flag_value=3,
        help=f"{sensor} has drifted for YEARS. Default: 3.",
    )


def option_group(
    name: str, build: Callable[..., object], *options: Decorator, prefix: str = ""
) -> Decorator:
    """Options that reach the command as the one argument `name`, which `build` makes of them.

    Each is named as a parameter of `build`, after `prefix`.
    """

    def decorate(command: Callable[..., Any]) -> Callable[..., Any]:
        def gather(**given: Any) -> Any:
            own = {key: given.pop(prefix + key) for key in signature(build).parameters}
            return command(**given, **{name: build(**own)})

        decorated: Callable[..., Any] = wraps(command)(gather)
        for option in reversed(options):
            decorated = option(decorated)
        return decorated

    return decorate
