"""rbfhil inspect"""

import re
from pathlib import Path

import click
import numpy as np

from rbfhil import files
from rbfhil.arrays import Floats
from rbfhil.cli.data_options import ReadOptions, data_options
from rbfhil.cli.options import FILE, force_option, json_option, model_argument, report_option
from rbfhil.cli.output import emit
from rbfhil.data import parse_number, read_samples
from rbfhil.data.table import count
from rbfhil.errors import InputError
from rbfhil.model.file import load_model
from rbfhil.model.model import Model
from rbfhil.report.inspection import Inspection
from rbfhil.report.model_report import sections, write_model_report
from rbfhil.report.neurons import input_label
from rbfhil.report.page import as_lines
from rbfhil.train.baselines import baseline_rmse


@click.command()
@model_argument
@click.argument("data", required=False, type=FILE)
@click.option(
    "--at",
    metavar="VALUES",
    help="Show each neuron's activation, or a table's cell, at this input: a value for each of the "
    "model's inputs, in order, such as 21.5,3.",
)
@data_options
@report_option
@force_option
@json_option
def command(
    model_path: Path,
    data: Path | None,
    at: str | None,
    reading: ReadOptions,
    report_path: Path | None,
    force: bool,
    as_json: bool,
) -> None:
    """Show a model's errors beside simple baselines, its range, and its neurons or knots.

    Without DATA, the errors are those that training recorded.
    """
    files.check_outputs({files.REPORT: report_path}, inputs=[model_path, data], force=force)
    model = load_model(model_path)
    point = None if at is None else _point(model, at)
    samples = None if data is None else read_samples(model, data, **reading)
    found = Inspection(model, samples, point, baselines=baseline_rmse)
    lines = as_lines(sections(found))
    if report_path:
        write_model_report(report_path, found, model_path.name)
        lines += ["", f"Wrote {report_path}"]
    emit(as_json, found.facts(), lines)


def _point(model: Model, text: str) -> Floats:
    """Commas separate the values only if spaces and semicolons don't: they may be decimal."""
    for separator in (r"\s*;\s*|,?\s+", r"[\s,]+"):
        values = re.split(separator, text.strip())
        if len(values) == len(model.inputs):
            return np.array([parse_number(value) for value in values])
    names = ", ".join(map(input_label, model.inputs))
    raise InputError(f"--at needs {count(len(model.inputs), 'value')}, for {names}")
