"""rbfhil train"""

import filecmp
import itertools
from collections.abc import Callable, Sequence
from dataclasses import fields
from pathlib import Path
from typing import Any, get_args

import click
import numpy as np

from rbfhil import files
from rbfhil.cli.data_options import ReadOptions, data_options
from rbfhil.cli.options import FILE, arithmetic_option, force_option, json_option, report_option
from rbfhil.cli.output import emit, progress_bar
from rbfhil.data import Samples, TrainingSet, parse_number
from rbfhil.data.table import count
from rbfhil.errors import CheckFailedError, InputError
from rbfhil.exact.cycles import CORES, worst_cycles
from rbfhil.model.file import load_model, save_model
from rbfhil.model.harmonics import harmonics_of
from rbfhil.model.model import Model
from rbfhil.model.training import TrainingRecord
from rbfhil.report import Inspection, family, write_model_report
from rbfhil.report.table import TableFacts
from rbfhil.report.training import notes_on, remarks, summary
from rbfhil.train.recipe import CHOICES, ClassicRecipe, Recipe
from rbfhil.train.sources import FromLogs


def _options_of(recipe: type[ClassicRecipe]) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """An option for each of the class's own fields that has a help text."""
    own = [item for item in fields(recipe) if item.metadata and item.name in recipe.__annotations__]

    def decorate(command: Callable[..., Any]) -> Callable[..., Any]:
        for item in reversed(own):
            name, kind = item.name.replace("_", "-"), (*get_args(item.type), item.type)[0]
            flags = f"--{name}/--no-{name}" if item.type == bool | None else f"--{name}"
            if item.name in CHOICES:
                kind = click.Choice(CHOICES[item.name], case_sensitive=False)
            typed: dict[str, Any] = {"is_flag": True} if kind is bool else {"type": kind}
            command = click.option(flags, default=item.default, **typed, **item.metadata)(command)
        return command

    return decorate


@click.command()
@click.argument("logs", metavar="LOG...", type=FILE, nargs=-1, required=True)
@click.option(
    "--target",
    metavar="NAME",
    multiple=True,
    help="The column to predict, or several as A,B. log(A) fits A by ratios.",
)
@click.option(
    "--inputs",
    metavar="A,B",
    multiple=True,
    help="Default: the other numeric columns. Each may have stages, such as log(A), "
    "lowpass(A,SAMPLES) or backlash(A,WIDTH).",
)
@click.option(
    "-o", "--output", metavar="MODEL", type=FILE, required=True, help="The file to write."
)
@click.option(
    "--group",
    metavar="COLUMN",
    help="The column that tells runs or units apart. Each is held out whole, as each LOG is. "
    "Units give the typical unit's curve, and their family. "
    "Default: a column named like a serial number, or with 'none' no column.",
)
@click.option("--test", type=FILE, help="A log that is only scored.")
@click.option(
    "--monotonic",
    metavar="INPUT",
    multiple=True,
    help="Never turn back along this input. Default: wherever the readings don't.",
)
@click.option("--no-monotonic", is_flag=True, help="Impose that along no input.")
@click.option(
    "--like",
    metavar="MODEL",
    type=FILE,
    help="Keep this model's columns, arithmetic and formats, to run in its firmware.",
)
@click.option(
    "--period",
    metavar="COLUMN=PERIOD",
    multiple=True,
    help="An input or target that wraps around, such as degrees=360. Repeat it for each.",
)
@click.option(
    "--tolerance",
    metavar="[OUTPUT=]SPEC",
    multiple=True,
    help="Write the cheapest model whose largest error is within this, such as 0.1, 0.5%fs or "
    "1%rdg+0.02. If none is, write the nearest and exit with 1.",
)
@_options_of(Recipe)
@click.option("--lags", type=int, help="Time series: how many samples of each input to use.")
@click.option("--horizon", type=int, help="Time series: how many steps ahead. Default: 1.")
@click.option(
    "--classify", is_flag=True, default=None, help="The target's numbers are class labels."
)
@data_options
@arithmetic_option
@report_option
@force_option
@json_option
@_options_of(ClassicRecipe)
def command(
    logs: tuple[Path, ...],
    output: Path,
    no_monotonic: bool,
    reading: ReadOptions,
    report_path: Path | None,
    force: bool,
    as_json: bool,
    **options: Any,
) -> None:
    """Fit a model to one or more logs, and state the error to expect on new readings.

    The default needs no tuning. Any option marked Classic or LMS selects a textbook method instead.
    """
    if not (options["target"] or options["like"]):
        raise click.UsageError("Missing option '--target'.")
    if options["monotonic"] and no_monotonic:
        raise InputError("give --monotonic or --no-monotonic, not both")
    read = [*logs, *filter(None, [options["test"]])]
    files.check_outputs({files.MODEL: output, files.REPORT: report_path}, inputs=read, force=force)
    _refuse_repeats(read)
    options["monotonic"] = False if no_monotonic else options["monotonic"]
    options["like"] = options["like"] and load_model(options["like"])
    options["tolerance"] = options["tolerance"] or None
    options["period"] = _periods(options["period"])
    with progress_bar() as progress:
        recipe = FromLogs(logs, progress=progress, **reading, **options)
        model, data = recipe.run()
    save_model(model, output, force=force)
    record = TrainingRecord.of(model)
    assert record
    notes = list(notes_on(model, record, data, wanted=0 if recipe.goal else recipe.centers or 0))
    if report_path:
        write_model_report(
            report_path, Inspection(model, _samples(data, model, notes)), output.name
        )
    facts = {
        "model": output,
        "inputs": [item.name for item in model.channels],
        "outputs": [item.name for item in model.outputs],
        "centers": len(model.centers),
        "table": TableFacts.of(model),
        "linear": model.linear is not None,
        "arithmetic": model.arithmetic,
        "features": [item.name for item in model.network_inputs] if model.features else [],
        "harmonics": [{"input": x.input, "order": x.order} for x in harmonics_of(model)],
        "directions": None if model.projection is None else len(model.projection),
        "cycles_by_core": {core: worst_cycles(model, core) for core in CORES},
        **model.training,
        "notes": [*notes, *family.in_words(model, record), *remarks(model, record)],
    }
    written = [f"Wrote {path}" for path in (output, report_path) if path]
    emit(as_json, facts, [*notes, *summary(model, record), *written])
    if missed := [each for each in record.tolerance if not each.met]:
        names = " and ".join(each.output for each in missed)
        raise CheckFailedError(f"no model meets the tolerance for {names}: {output} is the nearest")
    if recipe.goal and (reached := record.epochs[-1]) > recipe.goal:
        raise CheckFailedError(
            f"the training RMSE is {reached:.3g} with {count(len(model.centers), 'center')}, "
            f"above the goal of {recipe.goal:g}: raise --centers, or try --solver gradient"
        )


def _refuse_repeats(paths: Sequence[Path]) -> None:
    """A log that is both fitted and held out would flatter the model."""
    for first, second in itertools.combinations(filter(Path.is_file, paths), 2):
        if filecmp.cmp(first, second, shallow=False):
            raise InputError(f"one log is given twice: {first} and {second} are the same")


def _periods(texts: Sequence[str]) -> dict[str, float] | None:
    pairs = [text.rpartition("=") for text in texts]
    if not all(name.strip() for name, _, _ in pairs):
        raise InputError("give --period as COLUMN=PERIOD, such as degrees=360")
    return {name.strip(): parse_number(period) for name, _, period in pairs} or None


def _samples(data: TrainingSet, model: Model, notes: Sequence[str]) -> Samples:
    """The training rows. Filters need the whole log, with the rows that have no target."""
    if not (model.keeps_state and data.timeline):
        return Samples(data.inputs, data.targets, data.lines, tuple(notes))
    log = data.timeline().as_met(model.needs_sample_period)
    targets = np.full((len(log.inputs), len(model.outputs)), np.nan)
    lines = np.zeros(len(log.inputs), np.intp)
    targets[log.order], lines[log.order] = data.targets, data.lines
    return Samples(log.inputs, targets, lines, tuple(notes), starts=log.starts)
