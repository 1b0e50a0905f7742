import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import click
from rich.console import Console
from rich.live import Live
from rich.table import Table
from rich.text import Text

from rbfhil.calibrate import wording
from rbfhil.cli.console import say
from rbfhil.cli.options import FILE, json_option, login_name, readable, records_option, text_option
from rbfhil.cli.output import emit
from rbfhil.link.port import BAUD
from rbfhil.production.conductor import News, Tell
from rbfhil.production.lot import Lot, SlotResult
from rbfhil.production.lot_report import write_lot
from rbfhil.production.simulation import MOST_UNITS
from rbfhil.production.station import station


@click.command()
@click.argument("procedure_path", metavar="PROCEDURE", type=FILE)
@click.option("--port", "ports", metavar="PORT", multiple=True, help="Repeat it for each slot.")
@click.option("--baud", type=click.IntRange(300, 20_000_000), default=BAUD, metavar="RATE")
@click.option(
    "--simulate",
    type=int,
    metavar="N",
    help=f"With no hardware: up to {MOST_UNITS} emulated units, on simulated sources.",
)
@click.option("--qemu", metavar="BOARD", help="With --simulate: the board. Default: native.")
@click.option("--seed", type=int, help="With --simulate: the same one gives the same units again.")
@click.option(
    "--serial",
    "serials",
    type=readable,
    metavar="TEXT",
    multiple=True,
    help="Each unit's asset number, in the order of the ports. Default: the one last given.",
)
@click.option(
    "--force",
    is_flag=True,
    help="Take each --serial, though another unit had it. With --record: log these units anew.",
)
@click.option(
    "--record",
    "log",
    type=FILE,
    metavar="FILE.csv",
    help="Only log the units, for `rbfhil train --group serial`. It adds to the file.",
)
@records_option
@text_option("--lot", "NAME", "Default: the date and time.")
@click.option("--operator", type=readable, metavar="NAME", help="Default: your login name.")
@text_option("--instrument", "NAME", "The reference. With a laboratory, which of its references.")
@text_option("--customer", "NAME", "For the certificates.")
@text_option("--conditions", "TEXT", "Such as the room's temperature and humidity.")
@text_option("--notes", "TEXT", "For the certificates.")
@json_option
def command(
    procedure_path: Path,
    log: Path | None,
    records: Path,
    as_json: bool,
    **options: Any,
) -> None:
    """Calibrate a fixture of units, unattended, with the sources that a procedure commands.

    A bad unit drops out alone. After any interruption, run the same command again.
    """
    if options["operator"] is None:
        options["operator"] = "" if log else login_name()
    written: dict[str, Path] = {"log": log} if log else {}

    def deliver(lot: Lot) -> None:
        written["page"], written["table"] = write_lot(lot, records)

    with _showing() as tell:
        options |= {"record": log, "records": records, "tell": tell, "deliver": deliver}
        lot = station(procedure_path, **options)
    wrote = [f"Wrote {path}" for path in written.values() if path.exists()]
    lines = [*map(_line, lot.slots), _total(lot, "logged" if log else "passed")]
    if options["lot"] and options["lot"] != lot.name:
        lines.append(f"It is named {lot.name}, since an earlier lot's files have {options['lot']}.")
    emit(as_json, lot.facts() | written, [*lines, *wrote], lot.passed)


def _line(slot: SlotResult) -> str:
    if slot.record:
        words = wording.verdict(slot.record)
        if slot.earlier and slot.record.finished:
            words += f" (finished earlier, {wording.moment(slot.record.finished)})"
    else:
        words = f"DROPPED, {slot.cause}" if slot.cause else "logged" + " earlier" * slot.earlier
    name = slot.serial or slot.unique_id or slot.port
    return " ".join([f"Slot {slot.number}, {name}: {words}.", *slot.reasons])


def _total(lot: Lot, word: str) -> str:
    count = len(lot.slots)
    share = wording.percent(lot.passes / count)
    again = not lot.simulated and any(slot.verdict == "dropped" for slot in lot.slots)
    advice = " The same command takes what the dropped units lack." * again
    title = "Simulated lot" if lot.simulated else "Lot"
    return f"{title} {lot.name}: {lot.passes} of {count} {word} ({share}).{advice}"


@contextmanager
def _showing() -> Iterator[Tell]:
    """A live table on a terminal, and otherwise a line for each thing that lasts."""
    latest, lock = {"Bench": "Checking the units"}, threading.Lock()

    def in_lines(news: News) -> None:
        with lock, suppress(OSError):  # A lot must outlast the reader of its log.
            if news.lasting:
                say(f"{news.who}: {news.text}")

    def in_table(news: News) -> None:
        with lock:
            latest[news.who] = news.text

    def table() -> Table:
        grid = Table.grid(padding=(0, 2))
        with lock:
            for who in sorted(latest, key=lambda name: (len(name), name)):
                grid.add_row(who, Text(latest[who]))
        return grid

    if not sys.stderr.isatty():
        yield in_lines
        return
    console = Console(stderr=True)
    with Live(console=console, get_renderable=table, transient=True, redirect_stdout=False):
        yield in_table
