"""rbfhil train"""

import filecmp
import itertools
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, get_args

import click
import numpy as np

from rbfhil import files
from rbfhil.cli.data_options import data_options
from rbfhil.cli.options import FILE, arithmetic_option, force_option, json_option, report_option
from rbfhil.cli.output import emit, progress_bar
from rbfhil.data import Reading, Samples, TrainingSet, parse_number, read_table
from rbfhil.data.table import count, name_lines
from rbfhil.errors import CheckFailedError, InputError
from rbfhil.exact.compiler import fixed_point_cost
from rbfhil.exact.cycles import CORES, Core, worst_cycles
from rbfhil.model.file import load_model, save_model
from rbfhil.model.model import Kernel, Model
from rbfhil.report import write_model_report
from rbfhil.report.held_out import HeldOut, Score
from rbfhil.report.model_report import offer_grid
from rbfhil.report.page import Section, as_lines
from rbfhil.train.recipe import Placement, Recipe, Solver, WidthRule
from rbfhil.train.sources import chosen_columns, listed_names
from rbfhil.train.training import fit_set

_MOST_GROUPS_PRINTED = 12


def _choice(names: object) -> "click.Choice[str]":
    return click.Choice(get_args(names), case_sensitive=False)


@click.command()
@click.argument("logs", metavar="LOG...", type=FILE, nargs=-1, required=True)
@click.option(
    "--target",
    "targets",
    metavar="NAME",
    multiple=True,
    help="The column to predict, or several as A,B.",
)
@click.option(
    "--inputs",
    metavar="A,B",
    multiple=True,
    help="Default: the other numeric columns. Each may have stages: log(A), lowpass(A,SAMPLES), "
    "diff(A) or delay(A,SAMPLES).",
)
@click.option(
    "-o", "--output", metavar="MODEL", type=FILE, required=True, help="The file to write."
)
@click.option(
    "--group",
    metavar="COLUMN",
    help="The column that tells runs or units apart. Each is held out whole, as each LOG is. "
    "Default: a column named like a serial number, or with 'none' no column.",
)
@click.option("--test", "test_path", type=FILE, help="A log that is only scored.")
@click.option(
    "--monotonic",
    metavar="INPUT",
    multiple=True,
    help="Never turn back along this input. Default: wherever the readings don't.",
)
@click.option("--no-monotonic", is_flag=True, help="Impose that along no input.")
@click.option(
    "--like",
    "like_path",
    metavar="MODEL",
    type=FILE,
    help="Keep this model's columns, arithmetic and formats, to run in its firmware.",
)
@click.option(
    "--period",
    "periods",
    metavar="COLUMN=PERIOD",
    multiple=True,
    help="An input or target that wraps around, such as degrees=360. Repeat it for each.",
)
@click.option(
    "--filters",
    type=click.Choice(["auto"], case_sensitive=False),
    help="Add the filters that help. The firmware must then sample at the log's rate.",
)
@click.option("--core", type=_choice(Core), help="Weigh the error against cycles on this core.")
@click.option(
    "--budget", metavar="CYCLES", type=int, help="The most that a prediction may take on that core."
)
@click.option("--centers", type=int, help="How many. Default: chosen by validation, 32 at most.")
@click.option("--linear/--no-linear", default=None, help="Default: chosen by validation.")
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
@click.option("--seed", type=int, default=0, help="Another seed gives another, similar model.")
@click.option("--kernel", type=_choice(Kernel), default="gaussian", help="Classic: the kernel.")
@click.option("--placement", type=_choice(Placement), help="Classic: where the centers go.")
@click.option("--goal", type=float, help="Classic: add centers until the training RMSE is this.")
@click.option(
    "--sigma",
    type=float,
    help="Classic: the width, in the unit of a single input, or in standard deviations of several.",
)
@click.option("--width", type=_choice(WidthRule), help="Classic: the rule for the widths.")
@click.option("--solver", type=_choice(Solver), help="Classic: how the weights are found.")
@click.option("--ridge", type=float, help="Classic: the penalty on squared weights.")
@click.option("--rate", type=float, help="LMS: the step size. Default: 0.05.")
@click.option("--decay", type=float, help="LMS: the step's factor per epoch. Default: 0.99.")
@click.option("--epochs", type=int, help="LMS or gradient: passes over the rows. Default: 100.")
@click.option("--random-start", is_flag=True, help="LMS: start from random normal weights.")
def command(
    logs: tuple[Path, ...],
    targets: tuple[str, ...],
    inputs: tuple[str, ...],
    output: Path,
    group: str | None,
    test_path: Path | None,
    monotonic: tuple[str, ...],
    no_monotonic: bool,
    like_path: Path | None,
    periods: tuple[str, ...],
    lags: int | None,
    horizon: int | None,
    classify: bool | None,
    reading: Reading,
    report_path: Path | None,
    force: bool,
    as_json: bool,
    **method: Any,
) -> None:
    """Fit a model to one or more logs, and state the error to expect on new readings.

    The default needs no tuning. Any option marked Classic or LMS selects a textbook method instead.
    """
    if not (targets or like_path):
        raise click.UsageError("Missing option '--target'.")
    if monotonic and no_monotonic:
        raise InputError("give --monotonic or --no-monotonic, not both")
    outputs = {files.MODEL: output, files.REPORT: report_path}
    files.check_outputs(outputs, inputs=[*logs, test_path], force=force)
    _refuse_repeats([*logs, *([test_path] if test_path else [])])
    like = load_model(like_path) if like_path else None
    tables = [read_table(path, **reading) for path in logs]
    test = read_table(test_path, **reading) if test_path else None
    demanded = listed_names(monotonic, tables[0])
    recipe = Recipe(
        monotonic=False if no_monotonic else demanded, like=like, period=_periods(periods), **method
    )
    data, chains = chosen_columns(tables, targets, inputs, lags, horizon, classify, group, like)
    with progress_bar() as progress:
        model = fit_set(data, recipe, progress, chains=chains, missing=tables[0].missing, test=test)
    save_model(model, output, force=force)
    record = HeldOut.of(model)
    assert record
    notes = [*data.notes, *_remarks(model, recipe, data)]
    if report_path:
        write_model_report(report_path, model, _samples(data, model, notes), title=output.name)
    facts = {
        "model": output,
        "inputs": [item.name for item in model.channels],
        "outputs": [item.name for item in model.outputs],
        "centers": len(model.centers),
        "linear": model.linear is not None,
        "arithmetic": model.arithmetic,
        "features": [item.name for item in model.network_inputs] if model.features else [],
        "directions": None if model.projection is None else len(model.projection),
        "cycles_by_core": {core: worst_cycles(model, core) for core in CORES},
        **model.training,
        "notes": [*notes, *record.remarks(model)],
    }
    written = [f"Wrote {path}" for path in (output, report_path) if path]
    emit(
        as_json,
        facts,
        [
            *notes,
            *_summary(model, record),
            *record.remarks(model),
            *_costs(model, record),
            *written,
        ],
    )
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
    log = data.timeline()
    targets = np.full((len(log.inputs), len(model.outputs)), np.nan)
    lines = np.zeros(len(log.inputs), np.intp)
    targets[log.order], lines[log.order] = data.targets, data.lines
    return Samples(log.inputs, targets, lines, tuple(notes), starts=log.starts)


def _costs(model: Model, record: HeldOut) -> Iterator[str]:
    if record.core:
        title = f"What more cycles buy on a {CORES[record.core]} (estimates at zero wait states):"
        yield from as_lines([Section(title, [offer_grid(model, record)])])
        return
    with_fpu, without = (worst_cycles(model, core) for core in ("m4f", "m0plus"))
    fixed = ""
    if model.arithmetic == "float32" and model.kernel == "gaussian":
        fixed = f", or {worst_cycles(model, 'm0plus', 'fixed'):,} there with --arithmetic fixed"
    yield (
        f"A prediction takes at most {with_fpu:,} cycles on a Cortex-M4F, and {without:,} on an "
        f"M0+ with no FPU{fixed} (estimates at zero wait states)."
    )


def _remarks(model: Model, recipe: Recipe, data: TrainingSet) -> Iterator[str]:
    if glitches := model.training.get("glitches"):
        lines = name_lines(np.array(model.training["glitch_lines"]))
        yield f"Discounted {count(glitches, 'row')} far from the neighboring ones ({lines})."
    if len(model.centers) < (recipe.centers or 0) and not recipe.goal:
        yield f"The distinct rows have room for only {count(len(model.centers), 'center')}."
    for item, column in zip(model.inputs, data.inputs.T, strict=True):
        if (
            model.lags == 1
            and not item.period
            and (item.min < column.min() or item.max > column.max())
        ):
            ends = f"{item.min:.6g} to {item.max:.6g}"
            yield f"The range of {item.name} is {ends}: a little past the rows, for the next ones."
    if model.needs_sample_period:
        rate = f"every {model.sample_period:g} s" if model.sample_period else "at the log's rate"
        yield f"Its filters count samples, so the firmware must give it one {rate}."
    if model.arithmetic == "fixed":
        yield f"The model in {fixed_point_cost(model)}."


def _summary(model: Model, record: HeldOut) -> Iterator[str]:
    linear = "" if model.linear is None else " and a linear term"
    lags = f" at {model.lags} lags" if model.lags > 1 else ""
    seen = model.network_inputs if model.features else model.channels
    if model.projection is not None:
        lags = f", projected on {count(model.dimensions, 'direction')}"
    repeats = 2 * record.places <= record.rows and not model.is_series
    yield (
        f"Fitted {count(len(model.centers), 'center')}{linear} to {count(record.rows, 'row')} "
        f"of {', '.join(item.name for item in seen)}{lags}"
        + (f", at {count(record.places, 'place')}." if repeats else ".")
    )
    yield f"Held out for the score: {record.holdout}."
    for index, line in enumerate(_errors(model, record)):
        others = [f"{name} {rmse[index]:.3g}" for name, rmse in record.baselines.items()]
        yield (
            f"  {line}"
            if model.classifies
            else f"  {line} (RMSE of baselines: {', '.join(others)})"
        )
    if len(record.groups) <= _MOST_GROUPS_PRINTED:
        for group in record.groups:
            unscored = "not scored, as no other group covers its range"
            yield f"    {group.name}: {'; '.join(_errors(model, group)) or unscored}"
    if test := record.test:
        beyond = f", {test.out_of_range:,} of them out of range" * bool(test.out_of_range)
        skipped = f"; {test.skipped:,} more lack a value" * bool(test.skipped)
        yield f"Tested on {test.name} ({count(test.rows, 'row')}{beyond}{skipped}):"
        yield from (f"  {line}" for line in _errors(model, test))


def _errors(model: Model, score: HeldOut | Score) -> Iterator[str]:
    if score.accuracy is not None:
        labels = ", ".join(item.name for item in model.outputs)
        yield f"{model.classifies} ({labels}): {score.accuracy:.1%} right"
        return
    for item, rmse, largest in zip(model.outputs, score.rmse, score.max_error, strict=False):
        unit = f" {item.unit}".rstrip()
        yield f"{item.name}: RMSE {rmse:.3g}{unit}, largest error {largest:.3g}{unit}"
