"""The options that name a reference instrument."""

import click

from rbfhil.cli.options import option_group
from rbfhil.instruments.framing import FRAMING
from rbfhil.instruments.reference import BAUD, Reference

reference_options = option_group(
    "reference",
    Reference,
    click.option(
        "--reference-port",
        metavar="PORT",
        help="Read the reference from an instrument on this serial port or pyserial URL. "
        "It must print by itself, unless --reference-query or --reference-sics asks it.",
    ),
    click.option(
        "--reference-baud",
        type=click.IntRange(50, 20_000_000),
        default=BAUD,
        metavar="RATE",
        help=f"Default: {BAUD}.",
    ),
    click.option(
        "--reference-framing",
        default=FRAMING,
        metavar="7E1",
        help=f"Data bits, parity and stop bits. Default: {FRAMING}.",
    ),
    click.option(
        "--reference-query", metavar="TEXT", help="Ask for each reading in SCPI, as in READ?"
    ),
    click.option(
        "--reference-visa", metavar="RESOURCE", help="Ask this VISA instrument, by default READ?"
    ),
    click.option("--reference-sics", is_flag=True, help="The instrument is an MT-SICS balance."),
    click.option(
        "--reference-command", metavar="PROGRAM", help="Run this program for each reading."
    ),
    click.option(
        "--reference-field",
        "reference_fields",
        type=click.IntRange(1),
        metavar="N",
        multiple=True,
        help="Which number of the instrument's line to take, from 1. Repeat it for each output.",
    ),
    click.option(
        "--reference-unit",
        "reference_units",
        metavar="UNIT",
        multiple=True,
        help="What the instrument shows for an output's unit: psig for psi, VAC for V, or a "
        "spelling of its own. Repeat it for each output.",
    ),
    click.option(
        "--reference-ignore",
        metavar="TEXT",
        multiple=True,
        help="Text on the instrument's line that changes nothing about the number. Repeatable.",
    ),
    prefix="reference_",
)
