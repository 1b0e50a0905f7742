"""How a model stands against the tolerance that it was trained for."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from rbfhil.data.table import count
from rbfhil.model.model import Model, Output
from rbfhil.model.training import HeldOut, ToleranceScore
from rbfhil.report.chart import ALERT, MODEL, Chart, axis_label
from rbfhil.report.page import Block, Grid, figure

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def blocks(model: Model, record: HeldOut) -> Iterator[Block]:
    for score in record.tolerance:
        output = _output(model, score)
        verdict = "Meets" if score.met else "Does not meet"
        where = ", in the part of the box that the log covers" * bool(model.region)
        yield (
            f"{verdict} the tolerance of {score.tolerance} for {output.name}{where}: the largest "
            f"error to expect, noise included, takes {score.share:.0%} of it."
        )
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
            yield why_not(model, record, score)


def why_not(model: Model, record: HeldOut, score: ToleranceScore) -> str:
    values = zip(model.channels, score.worst_at, strict=False)
    near = ", ".join(f"{item.name} = {figure(value, item.unit, 4)}" for item, value in values)
    if record.family:
        return (
            "The reason is that units differ until each is calibrated. "
            "`rbfhil plan` says how many points that takes."
        )
    if score.reason == "coverage":
        few = "too few places to vouch for" if record.too_few_places else "too little to pin down"
        return f"The reason is coverage: the log has {few} the curve. Measure more near {near}."
    if score.reason == "noise":
        return (
            f"The reason is noise: readings scatter too much for any curve, most of all near "
            f"{near}. Average more samples for each reading, add an input that explains the "
            "scatter, or widen the tolerance."
        )
    advice = "Raise --budget" if record.budget else "Allow more with --centers"
    advice += ", or use float32, which rounds less" * (model.arithmetic == "fixed")
    return (
        f"The reason is size: the log shows more of the curve than a model of "
        f"{count(len(model.centers), 'center')} follows. {advice}."
    )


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
