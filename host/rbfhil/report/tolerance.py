"""How a model stands against the tolerance that it was trained for."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from rbfhil.model.model import Model, Output
from rbfhil.model.training import HeldOut, Obstacle, ToleranceScore
from rbfhil.report.chart import ALERT, MODEL, Chart, axis_label
from rbfhil.report.page import Block, Grid, figure

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def blocks(model: Model, record: HeldOut) -> Iterator[Block]:
    bits = zip(model.channels, model.fixed.input_bits if model.fixed else (), strict=False)
    counts = [item.name for item, after_the_point in bits if not after_the_point]
    for score in record.tolerance:
        output = _output(model, score)
        verdict = "Meets" if score.met else "Does not meet"
        where = ", in the part of the box that the log covers" * bool(model.region)
        where += f", at whole values of {' and '.join(counts)}" * bool(counts)
        yield (
            f"{verdict} the tolerance of {score.tolerance} for {output.name}{where}: the largest "
            f"error to expect, noise included, takes {score.share:.0%} of it."
        )
        if score.test_share is not None:
            yield f"The test file's worst row in range takes {score.test_share:.0%}."
        rows = [
            [
                f"{figure(each.low, digits=4)} to {figure(each.high, output.unit, 4)}",
                f"{each.share:.0%}",
                "over" * (each.share > 1),
            ]
            for each in score.regions
        ]
        yield Grid([output.name, "Of the tolerance", ""], rows)
        yield _chart(output, score)
        if score.worse_beyond:
            yield (
                f"That is for the values of {output.name} that the log has. Corners of the inputs' "
                "range lie past those, and there the error may reach the largest that is stated."
            )
        if not score.met:
            yield _why_not(model, record, score)


def _why_not(model: Model, record: HeldOut, score: ToleranceScore) -> str:
    values = zip(model.channels, score.worst_at, strict=False)
    near = ", ".join(f"{item.name} = {figure(value, item.unit, 4)}" for item, value in values)
    few = "too few places to vouch for" if record.too_few_places else "too little to pin down"
    limits = "--centers" + " or --harmonics" * any(item.period for item in model.inputs)
    words: dict[Obstacle | None, str] = {
        "noise": f"readings scatter too much for any curve, most of all near {near}. Average more "
        "samples for each reading, or use finer counts, or widen the tolerance.",
        "drift": "the errors last for many rows, as drift, a lag or hysteresis does, so averaging "
        "won't help. Log what drives them as an input"
        + ("." if model.keeps_state else ", or try --filters auto."),
        "units": "units differ until each is calibrated. `rbfhil plan` says how many points that "
        "takes.",
        "coverage": f"the log has {few} the curve. Measure at more places around {near}.",
        "stops": "the log stands only at even stops of a turn, and ripple may hide between them. "
        "Log a dozen rows at uneven angles too.",
        "test": "the test file has conditions that the log lacks. Train on both.",
        "size": "the log shows more of the curve than so small a model can follow. "
        f"Raise {'--budget' if record.budget else limits}.",
        "zero": "a logarithmic output can't follow the rows at zero. Add rows just above it, or "
        "leave those out if the tolerance need not hold there.",
        "rounding": f"{model.arithmetic} rounds too coarsely. Use float32, or narrow the range.",
    }
    if model.is_table:  # More entries cost no cycles, and it has only one arithmetic.
        words["size"] = "the log shows more of the curve than so small a table can follow. "
        words["size"] += "Raise --entries."
        words["rounding"] = "fixed point rounds too coarsely. Narrow the range, or use "
        words["rounding"] += "--kernel gaussian in float32."
    if record.lacks_turns(model.outputs.index(_output(model, score))):
        words["coverage"] = "the log lacks some reversals. Log small steps after turns all over."
    return f"The reason is {score.reason}: {words.get(score.obstacle, 'unknown.')}"


def _output(model: Model, score: ToleranceScore) -> Output:
    return next(item for item in model.outputs if item.name == score.output)


def _chart(output: Output, score: ToleranceScore) -> Chart:
    def draw(panels: "Sequence[Axes]") -> None:
        (axes,) = panels
        names = [f"{each.low:.3g} to {each.high:.3g}" for each in score.regions]
        shares = [100 * each.share for each in score.regions]
        colors = [ALERT if share > 100 else MODEL for share in shares]
        axes.bar(range(len(names)), shares, color=colors, tick_label=names)
        axes.axhline(100, color=ALERT, linestyle=":")
        axes.set(xlabel=axis_label(output.name, output.unit), ylabel="% of the tolerance")

    caption = f"The largest error to expect in each part of the range of {output.name}."
    return Chart(caption, draw, row_inches=2.2)
