from collections.abc import Iterator
from dataclasses import replace

import click

from rbfhil.cli.device_options import DeviceChoice, device_options
from rbfhil.cli.options import json_option
from rbfhil.cli.output import emit, progress_bar
from rbfhil.demo import GAIN, OFFSET, DemoResult, run_demo

_DEFAULT_BOARD = "mps2_an386"


@click.command()
@device_options
@json_option
def command(choice: DeviceChoice, as_json: bool) -> None:
    """Train on NIST's copper measurements, let a device learn a drifted copy, and check every bit.

    With no device named, it builds the firmware for a Cortex-M4F and runs it in QEMU.
    """
    choice = choice if choice.named else replace(choice, qemu=_DEFAULT_BOARD)
    with progress_bar() as progress:
        progress("Starting the device", 0, 1)
        with choice.open() as device:
            outcome = run_demo(device, progress)
    facts = {"passed": not outcome.failure, "failure": outcome.failure, "rmse": outcome.errors}
    emit(as_json, outcome.learning.facts() | facts, _lines(outcome))
    if outcome.failure:
        raise click.exceptions.Exit(1)


def _lines(outcome: DemoResult) -> Iterator[str]:
    learning, errors = outcome.learning, outcome.errors
    yield f"Data     thermal expansion of copper, {outcome.rows} measurements (T. Hahn, NIST)"
    yield f"Model    {len(learning.model.centers)} Gaussian centers, fitted to four rows in five"
    yield f"Ran on   {learning.where}"
    if outcome.failure:
        yield f"\nFAIL: {outcome.failure}"
        return
    yield "\nThe device's error (RMSE) on the other rows:"
    for name, label in (
        ("new", "as trained"),
        ("before", f"drifted by {GAIN - 1:.0%} and {OFFSET}, before learning"),
        ("after", f"after {learning.updates:,} updates on the device"),
    ):
        yield f"  {label:<42}{errors[name]:.3f}"
    yield "\nPASS: every output and weight matched the host in every bit."
