from collections.abc import Iterator
from pathlib import Path

import click
import numpy as np

from rbfhil import files
from rbfhil.cli.data_options import ReadOptions, data_options
from rbfhil.cli.device_options import DeviceChoice, device_options
from rbfhil.cli.options import (
    FILE,
    arithmetic_option,
    force_option,
    json_option,
    model_argument,
)
from rbfhil.cli.output import emit, progress_bar
from rbfhil.data import read_samples, write_csv
from rbfhil.errors import InputError
from rbfhil.exact.compiler import compile_model
from rbfhil.exact.prediction import Prediction, predict
from rbfhil.model.file import load_model
from rbfhil.model.model import Arithmetic, Model


@click.command()
@model_argument
@click.argument("data", type=FILE)
@click.option("-o", "--output", type=FILE, required=True, help="The CSV file to write.")
@device_options
@arithmetic_option
@data_options
@force_option
@json_option
def command(
    model_path: Path,
    data: Path,
    output: Path,
    choice: DeviceChoice,
    arithmetic: Arithmetic | None,
    reading: ReadOptions,
    force: bool,
    as_json: bool,
) -> None:
    """Write one row of predictions for each row of DATA.

    They come from the device if one is named, and otherwise from the host's reference.
    """
    outputs = {files.PREDICTIONS: output, files.TRAFFIC: choice.traffic}
    files.check_outputs(outputs, inputs=[model_path, data], force=force)
    model = compile_model(load_model(model_path), arithmetic).model
    samples = read_samples(model, data, **reading)
    if choice.named:
        with progress_bar() as progress, choice.open_to_read() as device:
            device.load(model)
            prediction = device.predict(samples.inputs, progress, starts=samples.starts)
            where = device.where
    else:
        prediction = predict(model, samples.inputs, starts=samples.starts)
        where = "the host's reference"
    rows, computed = len(samples.inputs), int(prediction.computed.sum())
    if not computed:
        raise InputError(f"no row of {data} has every input that the model needs")

    names = [f"{item.name}_predicted" for item in model.outputs]
    names += [f"{model.classifies}_predicted"] if model.classifies else []
    write_csv(output, [*names, "in_range"], _rows(model, prediction, len(names) + 1))
    outside = computed - int(prediction.in_range.sum())
    early = int(prediction.warming_up.sum())
    flagged = f"{outside:,} out of range" + f", {early:,} of those warming up" * bool(early)
    counts = {"rows": rows, "refused": rows - computed, "out_of_range": outside}
    emit(
        as_json,
        counts | {"where": where, "warming_up": early},
        [
            *samples.notes,
            f"Ran on {where}, in {model.arithmetic}",
            f"Wrote {output}: {rows:,} rows ({flagged}, {rows - computed:,} empty)",
        ],
    )


def _rows(model: Model, prediction: Prediction, width: int) -> Iterator[list[object]]:
    # A fixed-point output can have more digits than a float32.
    outputs = prediction.outputs.astype(np.float32 if model.arithmetic == "float32" else float)
    for values, in_range in zip(outputs, prediction.in_range, strict=True):
        if np.isnan(values[0]):
            yield [None] * width
        else:
            label = [model.outputs[values.argmax()].name] if model.classifies else []
            yield [*values, *label, int(in_range)]
