from dataclasses import asdict
from pathlib import Path

import click

from rbfhil import files
from rbfhil.calibrate.archive import Archive, History, files_in
from rbfhil.calibrate.history import (
    USUAL_INTERVAL_MONTHS,
    fleet_section,
    unit_section,
    write_table,
)
from rbfhil.calibrate.renaming import former_models
from rbfhil.calibrate.seen import Seen, see
from rbfhil.cli.device_options import DeviceChoice, device_options
from rbfhil.cli.options import FILE, force_option, json_option, records_option, report_option
from rbfhil.cli.output import emit
from rbfhil.errors import InputError
from rbfhil.report.page import Section, as_lines, write_page


@click.command()
@records_option
@click.option(
    "--unit", metavar="ID", default="", help="A unit's serial, its id or the start of it."
)
@device_options
@click.option("--name", metavar="NAME", help="Which of the units' models. Default: all.")
@click.option(
    "--interval",
    type=click.IntRange(1, 1200),
    metavar="MONTHS",
    help=f"Between calibrations. Default: the laboratory's, or {USUAL_INTERVAL_MONTHS}.",
)
@report_option
@click.option("--csv", "csv_path", type=FILE, help="Write the list for a spreadsheet.")
@force_option
@json_option
def command(
    records: Path,
    unit: str,
    choice: DeviceChoice,
    name: str | None,
    interval: int | None,
    report_path: Path | None,
    csv_path: Path | None,
    force: bool,
    as_json: bool,
) -> None:
    """List calibration records, with each unit's drift and when it is due.

    It covers every unit, or one by --unit or --port. With --port it also checks that the unit still
    holds what its last record left, and exits 1 if not.
    """
    outputs = {files.REPORT: report_path, files.HISTORY_TABLE: csv_path}
    outputs[files.TRAFFIC] = choice.traffic
    files.check_outputs(outputs, inputs=files_in(records), force=force)
    if choice.named:
        models = _on_device(records, choice, name)
        shown = [each for each in models if each.history.records or each.mismatch] or models[:1]
    else:
        models = shown = [Seen(history) for history in _on_disk(records, unit, name)]
    histories = [e.history for e in shown if e.history.records or e.history.problems]
    mismatch = ". ".join(each.prefix + each.mismatch for each in models if each.mismatch) or None
    listed = [record for history in histories for record in history.records]
    problems = list(dict.fromkeys(problem for each in histories for problem in each.problems))
    known = [e for e in shown if e.history.records or e.history.damaged or e.mismatch]
    if not known:
        raise InputError(
            problems[0] if problems else f"{records} has no record of a model {name!r}"
        )
    standings = [each.standing(interval) for each in known]
    summary = [fleet_section(standings)]
    if warnings := [each.warning for each in models if each.warning]:
        summary.append(Section("Warning", [*warnings]))
    if report_path:
        sections = [unit_section(history, bars=False) for history in histories]
        write_page(report_path, "Calibration history", "", [*summary, *sections])
    if csv_path and not histories:
        raise InputError(f"there are no records to write to {csv_path}: {mismatch}")
    if csv_path:
        write_table(csv_path, histories, standings)
    lines = as_lines([*(unit_section(history, bars=True) for history in histories), *summary])
    lines += [f"Wrote {path}" for path in (report_path, csv_path) if path]
    facts = {
        "records": [record.facts() for record in listed],
        "problems": problems,
        "units": list(map(asdict, standings)),
        "mismatch": mismatch,
    }
    emit(as_json, facts, lines, passed=not mismatch)


def _on_device(records: Path, choice: DeviceChoice, name: str | None) -> list[Seen]:
    with choice.open() as device:
        archive, models = Archive(records, device.info.unique_id), []
        former = former_models(archive, device)
        for each in device.names if name is None else [name]:
            device.select(each)
            models.append(see(archive.history_of(device), device, former))
        if not any(each.history.records or each.history.problems for each in models):
            recorded = archive.history().records
            if recorded and any(each.mismatch for each in models):
                return models
            names = ", ".join(map(repr, device.names if name is None else [name]))
            which = (
                f"{names} of " * bool(recorded or len(models) == 1) + f"unit {archive.unique_id}"
            )
            why = "".join(f": {each.mismatch}" for each in models if each.mismatch)
            raise InputError(f"{records} has no record of {which}{why}")
        return models


def _on_disk(records: Path, unit: str, name: str | None) -> list[History]:
    units = [archive.history() for archive in Archive.all_in(records)]
    if not units:
        raise InputError(f"{records} holds no records. --records names the folder")
    by_serial = [
        each
        for each in units
        if unit
        and any(r.terms and r.terms.serial.casefold() == unit.casefold() for r in each.records)
    ]
    chosen = by_serial or [each for each in units if each.unique_id.startswith(unit.lower())]
    if not chosen:
        known = ", ".join(each.unique_id for each in units)
        raise InputError(f"{records} has no record of unit {unit}. It has: {known}")
    models = [history for each in chosen for history in each.by_model()]
    # A unit with no usable record may have had that model.
    return [
        each
        for each in models
        if name is None or not each.records or any(r.name == name for r in each.records)
    ]
