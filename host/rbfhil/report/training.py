"""What training did, and the error that it states, in words."""

from collections.abc import Iterator

from rbfhil.data import TrainingSet
from rbfhil.data.table import count
from rbfhil.exact.compiler import fixed_point_cost
from rbfhil.exact.cycles import CORES, worst_cycles
from rbfhil.model.model import Model
from rbfhil.model.training import HeldOut, SetScore, TrainingRecord
from rbfhil.report.page import Grid, Section, as_lines, figure

_MOST_GROUPS_PRINTED = 12


def notes_on(model: Model, record: TrainingRecord, data: TrainingSet, wanted: int) -> Iterator[str]:
    """What became of the rows, and of the number of centers that was `wanted`."""
    yield from data.notes
    if len(model.centers) < wanted:
        yield f"The distinct rows have room for only {count(len(model.centers), 'center')}."
    for item, column in zip(model.inputs, data.inputs.T, strict=True):
        widened = item.min < column.min() or item.max > column.max()
        if widened and model.lags == 1 and not item.period:
            ends = f"{item.min:.6g} to {item.max:.6g}"
            yield f"The range of {item.name} is {ends}: a little past the rows, for the next ones."
    if model.needs_sample_period:
        rate = f"every {model.sample_period:g} s" if model.sample_period else "at the log's rate"
        yield f"Its filters count samples, so the firmware must give it one {rate}."
    if model.arithmetic == "fixed":
        yield f"The model in {fixed_point_cost(model)}."


def summary(model: Model, record: HeldOut) -> Iterator[str]:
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
        yield f"  {line}" + f" (RMSE of baselines: {', '.join(others)})" * (not model.classifies)
    if len(record.groups) <= _MOST_GROUPS_PRINTED:
        for group in record.groups:
            unscored = "not scored, as no other group covers its range"
            yield f"    {group.name}: {'; '.join(_errors(model, group)) or unscored}"
    if test := record.test:
        beyond = f", {test.out_of_range:,} of them out of range" * bool(test.out_of_range)
        skipped = f"; {test.skipped:,} more lack a value" * bool(test.skipped)
        yield f"Tested on {test.name} ({count(test.rows, 'row')}{beyond}{skipped}):"
        yield from (f"  {line}" for line in _errors(model, test))
    yield from remarks(model, record)
    yield from _costs(model, record)


def _errors(model: Model, score: HeldOut | SetScore) -> Iterator[str]:
    if score.accuracy is not None:
        labels = ", ".join(item.name for item in model.outputs)
        yield f"{model.classifies} ({labels}): {score.accuracy:.1%} right"
        return
    for item, rmse, largest in zip(model.outputs, score.rmse, score.max_error, strict=False):
        unit = f" {item.unit}".rstrip()
        yield f"{item.name}: RMSE {rmse:.3g}{unit}, largest error {largest:.3g}{unit}"


def remarks(model: Model, record: HeldOut) -> Iterator[str]:
    """What a reader must know beside the figures."""
    yield from record.left_out
    if record.inseparable:
        yield (
            f"{' and '.join(record.inseparable)} move together in this log, so it can't tell "
            "their effects apart, and the stated error holds only while they do. Name the "
            "sensor alone with --inputs, or log the others at further values."
        )
    for name in record.two_levels:
        yield (
            f"{name} is at only two levels, too few to tell a bend between them. The stated "
            "error takes it that there is none."
        )
    if record.too_few_places:
        yield (
            f"Too few places ({record.places}) to tell how the curve runs between them: the "
            "stated error is only a guess. Measure at more places."
        )
    for name in record.no_better_than_the_mean:
        rival = "always answering the commonest class" if model.classifies else "the mean"
        yield f"The model is no better than {rival} for {name}: these inputs don't explain it."
    for name in record.seems_to_wrap:
        yield (
            f"{name} jumps from one end of its range to the other. If it wraps around, give "
            "--period for it, and for any input that does."
        )
    if record.seems_to_lag:
        yield "The errors follow the inputs' past, as a lag's do. Try --filters auto."
    for name, trends in record.monotonic.items():
        ways = " and ".join(f"only {way} with {item}" for item, way in trends.items())
        yield f"Kept monotonic: {name} {ways}."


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


def offer_grid(model: Model, record: HeldOut) -> Grid:
    rows = [
        [
            f"{offer.cycles:,}",
            ", ".join(
                figure(rmse, item.unit, 3)
                for rmse, item in zip(offer.rmse, model.outputs, strict=True)
            ),
            offer.arithmetic,
            str(offer.centers),
            offer.stages,
            "chosen" if offer.cycles == record.cycles else "",
        ]
        for offer in record.offers
    ]
    stages = "With" if any(offer.stages for offer in record.offers) else ""
    return Grid(["Cycles", "Stated RMSE", "Arithmetic", "Centers", stages, ""], rows)
