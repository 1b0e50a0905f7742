"""`rbfhil record`: log a unit's sensors."""

from pathlib import Path

import click

from rbfhil import files
from rbfhil.cli.device_options import DeviceChoice, device_options
from rbfhil.cli.options import FILE, force_option, json_option, name_option, simulate_option
from rbfhil.cli.output import emit, labelled, progress_bar
from rbfhil.cli.reference_options import reference_options
from rbfhil.instruments import Reference
from rbfhil.interrupts import ended_like_ctrl_c
from rbfhil.recording import Recording, record


@click.command()
@device_options
@click.option("-o", "--output", type=FILE, required=True, help="The CSV file to write.")
@click.option("--samples", type=click.IntRange(1), metavar="N", help="Stop after this many.")
@click.option("--seconds", type=float, metavar="S", help="Stop after this long.")
@click.option(
    "--rate",
    type=float,
    metavar="HZ",
    help="Keep about this many samples a second. Default: all that the unit takes.",
)
@name_option
@reference_options
@click.option(
    "--target",
    "targets",
    metavar="'NAME (UNIT)'",
    multiple=True,
    help="The column for each of the reference's values. Default: as the unit's readings.",
)
@simulate_option("Sweep an emulated board's sensor, which")
@force_option
@json_option
def command(
    choice: DeviceChoice,
    output: Path,
    samples: int | None,
    seconds: float | None,
    rate: float | None,
    name: str | None,
    reference: Reference,
    targets: tuple[str, ...],
    simulate: float | None,
    force: bool,
    as_json: bool,
) -> None:
    """Log the unit's sensors, and a reference instrument beside them, for `rbfhil train`.

    Without --samples or --seconds it runs until Ctrl-C. The unit needs no model, and may be locked.
    """
    files.check_outputs({files.MEASUREMENTS: output, files.TRAFFIC: choice.traffic}, force=force)
    with choice.open() as device, ended_like_ctrl_c(), progress_bar() as progress:
        until = "" if samples or seconds or simulate is not None else " Ctrl-C ends it."
        click.echo(f"Recording from {device.where}.{until}", err=True)
        recording = record(
            device,
            output,
            samples=samples,
            seconds=seconds,
            rate=rate,
            name=name,
            reference=reference,
            targets=targets,
            simulate=simulate,
            force=force,
            progress=progress,
        )
    emit(as_json, vars(recording), [*labelled(_summary(recording, rate)), f"Wrote {output}"])


def _summary(recording: Recording, asked_rate: float | None) -> dict[str, str]:
    samples = f"{recording.samples:,} in {recording.seconds:.1f} s, {recording.rate:.3g} a second"
    if asked_rate and recording.rate and abs(recording.rate / asked_rate - 1) > 0.05:
        samples += f": the nearest to {asked_rate:g} that the unit's own rate gives"
    entries = {"Columns": ", ".join(recording.columns), "Samples": samples, "Dropped": "none"}
    if recording.gaps:
        gaps = "1 gap" if recording.gaps == 1 else f"{recording.gaps:,} gaps"
        entries["Dropped"] = f"{recording.dropped:,}, marked in the log as {gaps}"
    if recording.paired is not None:
        entries["Reference"] = f"beside {recording.paired:,} of the samples"
    if recording.unusable_readings:
        entries["Left out"] = (
            f"{recording.unusable_readings:,} of its readings. "
            f"The last: {recording.reference_problem}"
        )
    return entries
