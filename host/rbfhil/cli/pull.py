from pathlib import Path

import click

from rbfhil import files
from rbfhil.cli.device_options import DeviceChoice, device_options
from rbfhil.cli.options import FILE, force_option, json_option, name_option
from rbfhil.cli.output import emit
from rbfhil.errors import CheckFailedError
from rbfhil.exact.parts import noting_parts
from rbfhil.model.file import save_model
from rbfhil.protocol.messages import Origin

_UPDATE = "Update the firmware, and the model in its flash can be pulled"


@click.command()
@device_options
@name_option
@click.option("-o", "--output", type=FILE, required=True, help="The model file to write.")
@force_option
@json_option
def command(
    choice: DeviceChoice, name: str | None, output: Path, force: bool, as_json: bool
) -> None:
    """Read a device's live model into a file that predicts the same bits.

    Where flash holds a model that the unit does not run, it reads that one.
    """
    files.check_outputs({files.MODEL: output, files.TRAFFIC: choice.traffic}, force=force)
    with choice.open_to_read() as device:
        device.select(name)
        status, name = device.status(), device.name
        dormant, warning = status.has_dormant_model, device.warning()
        # Older firmware gives only the factory model that stands in.
        if dormant and not device.gives_records and status.origin is Origin.FACTORY:
            dormant = False
            warning = f"{warning or 'the factory model is live'}. {_UPDATE}"
        if dormant and not device.gives_records:
            raise CheckFailedError(f"{device.where} has no live model: {warning}. {_UPDATE}")
        record = device.dormant_record() if dormant else None
        model = record.model() if record else device.live_model()
    if model is None:
        why = f": {warning}" if warning else ""
        raise CheckFailedError(f"{device.where} has no live model{why}. `rbfhil push` gives it one")
    save_model(noting_parts(model, device.info.linked), output, force=force)
    shape = {"centers": len(model.centers), "knots": model.knots, "arithmetic": model.arithmetic}
    which = f" {name}" if device.info.model_count > 1 else ""
    what = f"the {'stored' if record else 'live'} model{which}"
    lines = [f"Wrote {output}: {what} of unit {device.info.unique_id}, {device.where}"]
    if record:
        source = f". It is from the {record.stamp}" if record.stamp else ""
        lines.append(f"The unit does not run that model{source}")
    if warning:
        lines.append(f"Warning: {warning}")
    facts = {"name": name, "live": not dormant, "warning": warning, "where": device.where}
    emit(as_json, device.info.facts() | shape | facts, lines)
