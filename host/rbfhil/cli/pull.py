from pathlib import Path

import click

from rbfhil import files
from rbfhil.cli.device_options import DeviceChoice, device_options
from rbfhil.cli.options import FILE, force_option, json_option, name_option
from rbfhil.cli.output import emit
from rbfhil.errors import CheckFailedError
from rbfhil.exact.parts import noting_parts
from rbfhil.model.file import save_model


@click.command()
@device_options
@name_option
@click.option("-o", "--output", type=FILE, required=True, help="The model file to write.")
@force_option
@json_option
def command(
    choice: DeviceChoice, name: str | None, output: Path, force: bool, as_json: bool
) -> None:
    """Read a device's live model into a file that predicts the same bits."""
    files.check_outputs({files.MODEL: output, files.TRAFFIC: choice.traffic}, force=force)
    with choice.open_to_read() as device:
        device.select(name)
        model, name, warning = device.live_model(), device.name, device.status().warning
    if model is None:
        why = f": {warning}" if warning else ""
        raise CheckFailedError(f"{device.where} has no live model{why}. `rbfhil push` gives it one")
    save_model(noting_parts(model, device.info.linked), output, force=force)
    shape = {"centers": len(model.centers), "arithmetic": model.arithmetic}
    which = f" {name}" if device.info.model_count > 1 else ""
    lines = [
        f"Wrote {output}: the live model{which} of unit {device.info.unique_id}, {device.where}"
    ]
    if warning:
        lines.append(f"Warning: {warning}")
    facts = {"name": name, "warning": warning, "where": device.where}
    emit(as_json, device.info.facts() | shape | facts, lines)
