"""The `rbfhil` command. A subcommand's module loads only when it runs, to keep start-up quick."""

import io
import os
import sys
from contextlib import suppress
from importlib import import_module
from typing import Any, NoReturn

import click

from rbfhil.errors import RbfhilError, from_system

COMMANDS = {
    "demo": "Train on real data, run it in QEMU, and check every bit.",
    "record": "Log a unit's sensors, and a reference beside them.",
    "train": "Fit a model to a log.",
    "inspect": "Show a model's errors, baselines, and neurons or knots.",
    "predict": "Run a model over a file, on the host or a device.",
    "verify": "Check a device against the host's reference.",
    "bench": "Measure what a model costs on a device.",
    "export": "Write a model as C or ONNX.",
    "boards": "List the supported boards, and those connected.",
    "flash": "Build the firmware and program a real board.",
    "emulate": "Run the firmware in QEMU and print its port.",
    "info": "Describe a device.",
    "push": "Verify a model on a device, make it live and store it.",
    "pull": "Read a device's live model.",
    "plan": "Choose the fewest calibration points, and write a procedure.",
    "calibrate": "Correct one unit against a reference instrument.",
    "station": "Calibrate or log a fixture of units, unattended.",
    "history": "List a unit's calibrations and plot its drift.",
    "rollback": "Restore a unit's earlier model.",
    "decode": "Print a traffic log as messages.",
}
_INTERRUPTED = 130


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        command: click.Command = import_module(f"rbfhil.cli.{cmd_name}").command
        return command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl(list(COMMANDS.items()))

    def main(self, *arguments: Any, **options: Any) -> Any:
        if isinstance(sys.stdout, io.TextIOWrapper):
            # Windows redirects in a code page, which lacks most of the signs in names and units.
            sys.stdout.reconfigure(errors="backslashreplace")
        try:
            return super().main(*arguments, **options)
        except OSError as error:
            _stop(from_system(error))

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except RbfhilError as error:
            _stop(error)
        except KeyboardInterrupt as interrupt:
            click.echo(f"\nInterrupted. {interrupt}".rstrip(), err=True)
            ctx.exit(_INTERRUPTED)


def _stop(error: RbfhilError) -> NoReturn:
    with suppress(OSError):
        click.echo(f"Error: {error}", err=True)
    for stream in sys.stdout, sys.stderr:
        try:
            stream.flush()
        except OSError:  # Python would try again as it ends, and print that failure too.
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
    sys.exit(error.exit_status)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="rbfhil")
def main() -> None:
    """Train a small RBF network, run it on a Cortex-M board, and prove that the bits match.

    Exit status: 0 done or passed, 1 a check failed, 2 bad input, 3 no device or a dead link.
    """
