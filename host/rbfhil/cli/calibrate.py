import time
from contextlib import ExitStack, suppress
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Any, get_args

import click

from rbfhil import files
from rbfhil.calibrate import wording
from rbfhil.calibrate.history import standing
from rbfhil.calibrate.laboratory import load_laboratory
from rbfhil.calibrate.points import table_points
from rbfhil.calibrate.procedure import Procedure, load_procedure
from rbfhil.calibrate.record import Adjustment, Point, Record, Terms, now
from rbfhil.calibrate.run import Confirm, Run
from rbfhil.calibrate.simulation import give_factory_model
from rbfhil.calibrate.taking import check_sensors
from rbfhil.calibrate.validity import would_void
from rbfhil.calibrate.visit import FRESH, Visit, asks_the_same, model_to_calibrate
from rbfhil.cli.console import Console, say
from rbfhil.cli.data_options import ReadOptions, data_options
from rbfhil.cli.device_options import DeviceChoice, device_options
from rbfhil.cli.dialogue import Dialogue, open_run
from rbfhil.cli.measuring import Rig
from rbfhil.cli.options import (
    FILE,
    json_option,
    login_name,
    name_option,
    readable,
    records_option,
    simulate_option,
    text_option,
    tolerance_option,
    yes_option,
)
from rbfhil.cli.output import emit
from rbfhil.cli.reference_options import reference_options
from rbfhil.data import Table, parse_number, read_table
from rbfhil.data.names import split_unit
from rbfhil.data.table import count
from rbfhil.errors import UNCHANGED, CheckFailedError, InputError, unit_is
from rbfhil.instruments import Bench, Reference, open_instrument
from rbfhil.instruments.settling import LAG_WINDOWS, SETTLE_SECONDS
from rbfhil.link.device import Device
from rbfhil.model.model import Model

_SIMULATED_SETTLE_SECONDS = 0.4
_QUIET_SECONDS = 5.0


@dataclass(frozen=True)
class _Measuring:
    """The options that only the dialogue uses."""

    settle: float | None
    lag: float | None
    recheck: bool
    reference: Reference
    simulate: float | None


@click.command()
@device_options
@name_option
@click.option("--points", type=FILE, help="Take the inputs and reference values from this file.")
@click.option(
    "--procedure",
    "procedure_path",
    type=FILE,
    metavar="FILE.toml",
    help="Follow this procedure: its tolerance, range, points, family and references.",
)
@tolerance_option
@click.option(
    "--adjust",
    type=click.Choice(get_args(Adjustment), case_sensitive=False),
    help="What may change. Default: zero for one place, zero-span for two, else full.",
)
@click.option(
    "--range",
    metavar="[COLUMN=]LOW:HIGH",
    multiple=True,
    help="Calibrate only this part of the output's range, or of an input's.",
)
@click.option("--allow-low-coverage", is_flag=True, help="Take the range that the points cover.")
@click.option(
    "--allow-large-correction",
    is_flag=True,
    help="Accept a correction above a fifth of the output's range.",
)
@text_option("--rerate", "REASON", "Why less is now asked of the unit than in earlier runs.")
@records_option
@yes_option
@click.option("--lab", type=FILE, metavar="FILE.toml", help="The laboratory and its references.")
@text_option("--serial", "TEXT", "The unit's asset number. Default: the one last given.")
@text_option("--customer", "NAME", "For the certificate.")
@text_option("--conditions", "TEXT", "Such as the room's temperature and humidity.")
@click.option("--operator", type=readable, metavar="NAME", help="Default: your login name.")
@text_option("--instrument", "NAME", "The reference. With --lab, which of its references.")
@text_option("--notes", "TEXT", "For the certificate.")
@click.option(
    "--settle",
    type=click.FloatRange(0.01, 600),
    metavar="SECONDS",
    help=f"How long each point is averaged. Default: {SETTLE_SECONDS:g}.",
)
@click.option(
    "--lag",
    type=click.FloatRange(0, 36_000),
    metavar="SECONDS",
    help=f"The slowest time constant to allow for. Default: {LAG_WINDOWS} times --settle.",
)
@click.option("--recheck", is_flag=True, help="After adjusting, measure every point again.")
@reference_options
@simulate_option("Try it on an emulated board, whose sensor")
@data_options
@json_option
def command(
    choice: DeviceChoice,
    name: str | None,
    points: Path | None,
    procedure_path: Path | None,
    tolerance: tuple[str, ...],
    records: Path,
    yes: bool,
    lab: Path | None,
    operator: str | None,
    reading: ReadOptions,
    as_json: bool,
    **options: Any,
) -> None:
    """Correct one unit against a reference instrument, prove it, and write a certificate.

    Without --points, a dialogue takes each point from the unit's own sensors. A PASS means that
    the unit is within the tolerance over the range that is printed beside it.
    """
    measuring = _Measuring(*(options.pop(field.name) for field in fields(_Measuring)))
    procedure = None if procedure_path is None else load_procedure(procedure_path)
    terms = Terms(
        procedure.terms.tolerance if procedure and not tolerance else _specification(tolerance),
        operator=login_name() if operator is None else operator,
        laboratory=None if lab is None else load_laboratory(lab),
        **options,
    )
    if points and (
        measuring.reference.named or measuring.simulate is not None or measuring.recheck
    ):
        raise InputError("--points gives the reference values, so they can't be measured too")
    if procedure:
        terms, measuring = procedure.joined_with(terms), _as_prescribed(measuring, procedure)
    inputs = [points, lab, *(procedure.paths if procedure else ())]
    files.check_outputs({files.TRAFFIC: choice.traffic}, inputs=inputs)
    table = None if points is None else read_table(points, **reading)
    with ExitStack() as until_closed:
        with choice.open() as device, ExitStack() as tools, unit_is(UNCHANGED):
            device.select(name)
            console = Console(device)
            bench = None if measuring.simulate is None else Bench(device, measuring.simulate)
            if bench:
                give_factory_model(device, procedure.model if procedure else None)
            if procedure and terms.adjust != "none" and procedure.prepare(device):
                say("The unit had no model, so it was first given the procedure's.")
            rig = _rig(device, console, measuring, bench, tools) if table is None else None
            visit = Visit(device, records, rig, _Waiting(), _say_closed)
            until_closed.enter_context(visit.telling())
            tools.enter_context(device.holding())  # The model as found must stay as it is.
            confirmation = _Confirmation(console, visit, yes)
            if rig:
                run = _converse(visit, rig, terms, confirmation, measuring.recheck, procedure)
            elif table is not None:
                run = _from_table(visit, table, terms, confirmation)
        # Last of all, so that a run which is cut off at any request is still open for the next.
        record = run.close()
        shown = confirmation.was_shown and record.verdict in ("adjusted", "declined")
        _report(visit, run, as_json, shown)


def _specification(texts: tuple[str, ...]) -> float | tuple[str, ...]:
    """A lone number stays a number, in the record and in --json."""
    if not texts:
        raise click.UsageError("Missing option '--tolerance'. Or give --procedure.")
    with suppress(InputError):
        if len(texts) == 1 and not texts[0].strip("+-0123456789.,eE "):
            return parse_number(texts[0])
    return tuple(map(readable, texts))


def _as_prescribed(measuring: _Measuring, procedure: Procedure) -> _Measuring:
    """A simulated bench has a gauge and a pace of its own."""
    if measuring.simulate is not None:
        return measuring
    document, reference = procedure.document, measuring.reference
    gauge = procedure.agreed(
        "--reference", reference if reference != Reference() else None, document.gauge
    )
    return replace(
        measuring,
        settle=procedure.agreed("--settle", measuring.settle, document.settle),
        lag=procedure.agreed("--lag", measuring.lag, document.lag),
        reference=gauge or reference,
    )


class _Confirmation:
    def __init__(self, console: Console, visit: Visit, yes: bool) -> None:
        self._console, self._visit, self._yes = console, visit, yes
        self.was_shown = False

    def __call__(self, outcome: Record) -> bool:
        warnings = list(filter(None, [would_void(self._visit.history, outcome)]))
        if self._yes:
            if warnings:
                say(*warnings)
            return True
        say("", *wording.result_lines(outcome), *warnings)
        self.was_shown = True
        try:
            return self._console.agree("Store this calibration in the unit?")
        except EOFError:
            if not outcome.source:
                raise
            say("Nobody answered. In a script, pass --yes.")
            return False


class _Waiting:
    """Says what a check is waiting for, once it has taken long enough for anyone to wonder."""

    def __init__(self) -> None:
        self._label, self._next = "", 0.0

    def __call__(self, label: str, done: int, total: int) -> None:
        if label == self._label and time.monotonic() < self._next:
            return
        if label == self._label:
            say(f"{label}: {done / max(total, 1):.0%}")
        self._label, self._next = label, time.monotonic() + _QUIET_SECONDS


def _say_closed(record: Record) -> None:
    say(f"Run {record.id} was interrupted, and is now closed. {wording.verdict(record)}.")


def _from_table(visit: Visit, table: Table, terms: Terms, confirm: Confirm) -> Run:
    def points_for(model: Model, checked: Terms) -> list[Point]:
        points = table_points(model, table, [visit.archive.unique_id, checked.serial])
        say(*table.notes)
        if len(points) < len(table) and not model.is_series:
            say(f"Took the {count(len(points), 'row')} of this unit.")
        return points

    return visit.calibrate(points_for, terms, confirm, readable(table.source))


def _rig(
    device: Device, console: Console, measuring: _Measuring, bench: Bench | None, tools: ExitStack
) -> Rig:
    model = model_to_calibrate(device)
    check_sensors(device, model)
    seconds = measuring.settle or (_SIMULATED_SETTLE_SECONDS if bench else SETTLE_SECONDS)
    lag = seconds if bench and measuring.lag is None else measuring.lag
    instrument = None
    if measuring.reference.named:
        units = [output.unit or split_unit(output.name)[1] for output in model.outputs]
        instrument = tools.enter_context(open_instrument(measuring.reference, units))
    return Rig(device, console, seconds, lag, instrument, bench)


def _converse(
    visit: Visit,
    rig: Rig,
    terms: Terms,
    confirm: Confirm,
    recheck: bool,
    procedure: Procedure | None,
) -> Run:
    def is_the_same(earlier: Record) -> bool:
        is_fresh = now() - earlier.measured < FRESH
        lacks_recheck = recheck and earlier.recheck != "all"
        return is_fresh and not (earlier.source or lacks_recheck) and asks_the_same(earlier, terms)

    say(f"Unit {visit.device.info.unique_id}, {visit.device.where}")
    identity = readable(rig.instrument.identity) if rig.instrument else ""
    if identity:
        say(f"Reference: {identity}")
    try:
        if run := visit.take_up(is_the_same, recheck):
            return run
        run = open_run(visit, rig.console, terms, identity, "all" if recheck else "last")
        run.decide(Dialogue(run, rig, procedure).hold(), confirm)
    except EOFError:
        raise CheckFailedError("the run is unfinished") from None
    return run


def _report(visit: Visit, run: Run, as_json: bool, shown: bool) -> None:
    record = run.record
    paths = visit.archive.record_path(record.id), visit.archive.certificate_path(record.id)
    written = dict(zip(("record", "certificate"), paths, strict=True))
    lines = [] if shown else wording.result_lines(record)
    if record.interrupted:
        say(f"Run {record.id} was interrupted, and is now finished.")
    lines += [f"{record.application}."] * record.passed + wording.found_out_of_tolerance(record)
    if record.passed and (why := standing(run.history()).why):
        lines.append(why)
    lines += [
        wording.unstamped_note(record.id, record.name, record.stamp_as_found)
    ] * record.unstamped
    lines += [wording.verdict(record), *(f"Wrote {path}" for path in paths if path.exists())]
    wanted = record.findings.wanted if record.findings else None
    emit(as_json, record.facts() | written | {"wanted": wanted}, lines, record.passed)
