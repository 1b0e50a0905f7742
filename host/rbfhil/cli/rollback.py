import sys
from contextlib import ExitStack
from pathlib import Path

import click

from rbfhil.calibrate.rollback import begin_rollback, unless_failed
from rbfhil.calibrate.visit import Visit
from rbfhil.cli.console import Console
from rbfhil.cli.device_options import DeviceChoice, device_options
from rbfhil.cli.options import json_option, name_option, records_option, yes_option
from rbfhil.cli.output import emit
from rbfhil.errors import UNCHANGED, InputError, unit_is


@click.command()
@device_options
@name_option
@records_option
@click.option("--to", metavar="RECORD", help="A record's number or name, as `history` lists it.")
@click.option("--as-found", is_flag=True, help="With --to: the model that it found, not left.")
@click.option(
    "--force",
    is_flag=True,
    help="Go on though the unit holds a calibration, or a model with another contract, that these "
    "records did not leave.",
)
@yes_option
@json_option
def command(
    choice: DeviceChoice,
    name: str | None,
    records: Path,
    to: str | None,
    as_found: bool,
    force: bool,
    yes: bool,
    as_json: bool,
) -> None:
    """Restore an earlier model, saving the present one first. By default, undo the last adjustment.

    It asks on a terminal only, since a rollback can itself be undone.
    """
    if as_found and to is None:
        raise InputError("--as-found needs --to")
    with ExitStack() as until_closed:
        with choice.open() as device, unit_is(UNCHANGED):
            device.select(name)
            unit, visit = device.info.unique_id, Visit(device, records)
            until_closed.enter_context(visit.telling())

            def confirm(source: str) -> bool:
                question = f"Restore unit {unit} to record {source}?"
                return yes or not sys.stdin.isatty() or Console(device).agree(question)

            with device.holding():
                run = begin_rollback(visit, to, as_found, force, confirm)
            facts = {"where": device.where, **device.info.facts()}
        record = run.close() if run else None
    facts = {"committed": record is not None and unless_failed(record).committed, **facts}
    if record is None:
        emit(as_json, facts, [f"Unit {unit} holds that model already."])
        return
    path = visit.archive.record_path(record.id)
    if record.kind != "rollback":
        lines = [
            f"Run {record.id} did not pass, and had yet to be undone. Unit {unit} is as before."
        ]
        emit(as_json, facts | {"source": f"{record.id} as found", "record": path}, lines)
        return
    lines = [
        f"Restored unit {unit} to record {record.source}, on {record.where}",
        f"{record.application}.",
        f"The model that it replaces is in {path}",
    ]
    emit(as_json, facts | {"source": record.source, "record": path}, lines)
