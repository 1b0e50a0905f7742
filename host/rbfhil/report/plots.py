"""The charts of a model's report."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Literal

import numpy as np

from rbfhil.arrays import Floats, Indices, Mask, spaced
from rbfhil.model import formula
from rbfhil.model.harmonics import harmonics_of, highest_order
from rbfhil.model.model import Input, Model, Output
from rbfhil.model.training import ErrorBands
from rbfhil.report.chart import ALERT, DATA, MODEL, Chart, axis_label
from rbfhil.report.neurons import Neuron, input_label, sweep
from rbfhil.report.residuals import Residuals

if TYPE_CHECKING:
    from matplotlib.artist import Artist
    from matplotlib.axes import Axes
    from matplotlib.lines import Line2D

MOST_OUTPUTS = 8
MOST_POINTS = 5000
_MOST_TRACED = 200
_MOST_SLICES = 12
_CURVE_POINTS = 400
_POINTS_PER_CYCLE, _CYCLES_SHOWN = 8, 8
_DOTTED = " The curve is dotted where it is out of range."


def fit_chart(fit: Residuals, index: int) -> Chart:
    """One output beside its targets, then its residuals."""
    model, output = fit.model, fit.model.outputs[index]
    targets, outputs = fit.targets[:, index], fit.outputs[:, index]
    errors = fit.judged_errors[:, index]
    worst = int(np.nan_to_num(np.abs(errors)).argmax())
    shown = np.union1d(spaced(len(fit.lines), MOST_POINTS), [worst])
    flagged = shown[~fit.in_range[shown]]
    trusted = shown[fit.in_range[shown]]

    def marks(axes: Axes, x: Floats | Indices, y: Floats) -> None:
        scatter(axes, x[trusted], y[trusted], MODEL, len(shown))
        axes.plot(x[flagged], y[flagged], "x", color=ALERT, markersize=4, markeredgewidth=0.8)

    def trace(axes: Axes) -> None:
        start = max(0, min(worst - _MOST_TRACED // 2, len(fit.lines) - _MOST_TRACED))
        rows = slice(start, start + _MOST_TRACED)
        axes.plot(fit.lines[rows], targets[rows], ".", color=DATA, markersize=3, label="measured")
        axes.plot(fit.lines[rows], outputs[rows], color=MODEL, linewidth=0.8, label="model")
        axes.legend(loc="lower left", bbox_to_anchor=(0, 1), ncols=2)
        axes.set(xlabel="line of the file", ylabel=label(output))

    def curve(axes: Axes) -> None:
        ends = np.vstack([*model.input_range, fit.inputs])
        if formula.logged_inputs(model)[0]:  # A table has outputs even where there is no logarithm.
            ends = ends[ends[:, 0] > 0]
        points = sweep(model, _curve_points(model), (ends.min(axis=0), ends.max(axis=0)))
        dots = scatter(axes, fit.inputs[shown, 0], targets[shown], DATA, len(shown))
        inside = _in_range(model, points)
        line = _curve(axes, points[:, 0], _steady(model, points)[:, index], inside, MODEL)
        axes.legend([dots, line], ["measured", "model"])
        set_input_axis(axes, model, 0)
        axes.set_ylabel(label(output))

    def parity(axes: Axes) -> None:
        marks(axes, targets, outputs)
        if output.logarithmic:
            by_ratios(axes, "x")
            axes.plot(*[[outputs.min(), outputs.max()]] * 2, color=DATA, linewidth=1)
        else:
            axes.axline((targets[shown].mean(),) * 2, slope=1, color=DATA, linewidth=1)
        axes.set(xlabel=f"measured {label(output)}", ylabel=f"predicted {label(output)}")

    if model.is_series or model.keeps_state:
        draw_fit, caption = trace, "the rows around the largest error"
    elif len(model.inputs) == 1:
        draw_fit, caption = curve, "the model through the data"
    else:
        draw_fit, caption = parity, "predicted against measured"

    def draw(panels: Sequence[Axes]) -> None:
        draw_fit(panels[0])
        set_output_axis(panels[0], output)
        axes, x = panels[1], fit.inputs[:, 0] if draw_fit is curve else fit.lines
        if by_reading := output.logarithmic and draw_fit is parity:
            x = outputs
        marks(axes, x, errors)
        axes.scatter(x[worst], errors[worst], 70, "none", edgecolors=ALERT)
        axes.axhline(0, color=DATA, linewidth=1)
        axes.set(xlabel="line of the file", ylabel=error_label("predicted - measured", output))
        if by_reading:
            by_ratios(axes, "x")
            axes.set_xlabel(f"predicted {label(output)}")
        if draw_fit is curve:
            set_input_axis(axes, model, 0)

    thinned = f" {len(shown):,} rows are drawn." * (len(shown) < len(fit.lines))
    caption = f"{output.name}: {caption}, and the residuals with the largest ringed.{thinned}"
    caption += " Red crosses are rows out of range." * bool(len(flagged))
    caption += " Targets of zero or less are not drawn." * bool(np.isnan(errors).any())
    return Chart(caption, draw, panels=2, row_inches=3.3)


def class_map(fit: Residuals) -> Chart:
    """A classifier's answers over the plane of its first two inputs, or along its only one."""
    model, shown = fit.model, spaced(len(fit.lines), MOST_POINTS)
    truth, points = fit.targets[shown].argmax(axis=1), fit.inputs[shown]
    wrong = truth != fit.outputs[shown].argmax(axis=1)
    x, y = points[:, 0], points[:, 1] if len(model.inputs) > 1 else truth

    def draw(panels: Sequence[Axes]) -> None:
        (axes,) = panels
        if len(model.inputs) == 2:
            _draw_regions(axes, model)
        marks = [
            scatter(axes, x[truth == index], y[truth == index], f"C{index}", len(shown))
            for index in range(len(model.outputs))
        ]
        marks.append(axes.scatter(x[wrong], y[wrong], 40, "none", edgecolors="k", linewidths=0.6))
        names = [axis_label(output.name, "") for output in model.outputs]
        axes.legend(marks, [*names, "wrong answer"], loc="upper left", bbox_to_anchor=(1, 1))
        axes.set_xlabel(label(model.inputs[0]))
        axes.set_ylabel(label(model.inputs[1]) if len(model.inputs) > 1 else "class number")

    caption = "The rows by their true class, with wrong answers ringed."
    caption += " Only what is in range is shaded." * (len(model.inputs) == 2 and bool(model.region))
    return Chart(caption, draw, row_inches=4.2)


def response_chart(model: Model, rows: Floats | None, outputs: Sequence[int]) -> Chart:
    """Outputs along each input, with the others held at a typical value."""
    ramps = sweep(model, _curve_points(model))
    typical = np.median(ramps if rows is None else rows, axis=0)
    held = "the middle of their range" if rows is None else "their median"
    if model.region and not _in_range(model, typical[None])[0]:
        typical, held = _nearest_in_range(model, rows, typical), "a central place in range"
    items = [model.outputs[index] for index in outputs]
    name = model.classifies or items[0].name

    def draw(panels: Sequence[Axes]) -> None:
        for column, axes in enumerate(panels):
            points = np.tile(typical, (len(ramps), 1))
            points[:, column] = ramps[:, column]
            inside = _in_range(model, points)
            curves = [
                _curve(axes, ramps[:, column], values, inside, f"C{number}")
                for number, values in enumerate(_steady(model, points)[:, outputs].T)
            ]
            set_input_axis(axes, model, column)
            if column:
                axes.sharey(panels[0])
        set_output_axis(panels[0], items[0])
        panels[0].set_ylabel("score" if model.classifies else label(items[0]))
        if model.classifies:
            panels[0].legend(curves, [axis_label(item.name, "") for item in items])

    count = min(len(model.inputs), _MOST_SLICES)
    others = f", with the others at {held}" * (count > 1)
    which = "each input" if count == len(model.inputs) else f"the first {count} inputs"
    settled = ", once the filters have settled" if model.keeps_state else ""
    caption = f"{name} along {which}{others}{settled}." + _DOTTED * bool(model.region)
    return Chart(caption, draw, count, columns=4, row_inches=2.2)


def uncertainty_chart(model: Model, band: ErrorBands, index: int, fit: Residuals | None) -> Chart:
    """For each input, the curve with its band, and the band alone: beside a precise sensor's
    whole range it is thinner than the line."""
    output = model.outputs[index]
    measured = fit if len(model.inputs) == 1 else None

    def draw(panels: Sequence[Axes]) -> None:
        for axis, part in enumerate(band.along):
            whole, close = panels[2 * axis : 2 * axis + 2]
            x = np.interp(
                np.linspace(0, len(part.at) - 1, _CURVE_POINTS), range(len(part.at)), part.at
            )
            points = np.tile(band.center, (len(x), 1))
            points[:, axis] = x
            curve, inside = formula.evaluate(model, points)[:, index], _in_range(model, points)
            within = np.interp(x, part.at, part.within[index])
            around = curve - within, curve + within
            if output.logarithmic:
                shares = np.interp(x, part.at, part.within[index] / np.interp(part.at, x, curve))
                within, around = 100 * shares, (curve / (1 + shares), curve * (1 + shares))
            for axes, middle, edges in (whole, curve, around), (close, 0 * x, (-within, within)):
                axes.fill_between(x, *edges, inside.tolist(), color=MODEL, alpha=0.2, lw=0)
                _curve(axes, x, middle, inside, MODEL)
                set_input_axis(axes, model, axis)
            if measured:
                shown = spaced(len(measured.lines), MOST_POINTS)
                for axes, y in (whole, measured.targets), (close, -measured.judged_errors):
                    scatter(axes, measured.inputs[shown, 0], y[shown, index], DATA, len(shown))
            whole.set_ylabel(label(output))
            set_output_axis(whole, output)
            close.set_ylabel(error_label("from the model", output))

    others = " The other inputs are held at a central place." * (len(model.inputs) > 1)
    caption = (
        f"{output.name} between the places. The true curve probably lies within the band, which "
        f"the right side magnifies.{others}{_DOTTED * bool(model.region)}"
    )
    return Chart(caption, draw, panels=2 * len(band.along))


def epochs_chart(epochs: Sequence[float]) -> Chart:
    def draw(panels: Sequence[Axes]) -> None:
        (axes,) = panels
        axes.plot(range(1, len(epochs) + 1), epochs, ".-", color=MODEL, markersize=4)
        axes.set(xlabel="epoch", ylabel="RMSE")
        axes.locator_params("x", integer=True)
        if not logarithmic_if_wide(axes, epochs):
            axes.set_ylim(0, 1.1 * max(epochs))

    caption = "The training error per epoch or step. Of a long run, 100 evenly spaced ones."
    return Chart(caption, draw, row_inches=2.2)


def activation_chart(model: Model, neurons: Sequence[Neuron]) -> Chart:
    """Each neuron of a model with one input."""

    def draw(panels: Sequence[Axes]) -> None:
        (axes,) = panels
        points = sweep(model, _CURVE_POINTS)
        for neuron, curve in zip(neurons, formula.activations(model, points).T, strict=True):
            axes.plot(points, curve, color=ALERT if neuron.dead else MODEL, linewidth=1)
        axes.set(xlabel=label(model.inputs[0]), ylabel="activation")

    caption = "Each neuron's activation. Dead neurons are red."
    return Chart(caption, draw, row_inches=2.2)


def ripple_chart(model: Model, index: int, fit: Residuals | None) -> Chart:
    """A few cycles of the strongest harmonic, which a whole turn is too crowded to show."""
    chief = max(harmonics_of(model), key=lambda each: each.amplitudes[index])
    column, output = model.column(chief.input), model.outputs[index]
    period = model.inputs[column].period or 0
    rows = fit.inputs if fit else sweep(model, 3)
    typical, width = np.median(rows, axis=0), period * min(_CYCLES_SHOWN / chief.order, 1)
    points = np.tile(typical, (_curve_points(model), 1))
    points[:, column] += np.linspace(-width / 2, width / 2, len(points))

    def from_the_angle(inputs: Floats, values: Floats) -> Floats:
        return formula.difference(model, values, formula.followed(model, inputs))[:, index]

    def draw(panels: Sequence[Axes]) -> None:
        (axes,), x = panels, points[:, column]
        if fit and len(model.inputs) == 1:
            angles = (rows[:, 0] - x[0]) % period + x[0]
            near = np.flatnonzero(angles <= x[-1])
            near = near[spaced(len(near), MOST_POINTS)]
            scatter(axes, angles[near], from_the_angle(rows, fit.targets)[near], DATA, len(near))
        curve = from_the_angle(points, formula.evaluate(model, points, starts=True))
        _curve(axes, x, curve, _in_range(model, points), MODEL)
        axes.set(xlabel=label(model.inputs[column]), ylabel=label(output))

    less = f", less the angle of {output.follows}" if output.follows else ""
    return Chart(f"{output.name} over a few cycles of its ripple{less}.", draw, row_inches=2.6)


def _curve_points(model: Model) -> int:
    return max(_CURVE_POINTS, _POINTS_PER_CYCLE * highest_order(model), *model.knots)


def label(item: Input | Output) -> str:
    return axis_label(input_label(item) if isinstance(item, Input) else item.name, item.unit)


def set_input_axis(axes: Axes, model: Model, column: int) -> None:
    axes.set_xlabel(label(model.inputs[column]))
    if formula.logged_inputs(model)[column]:
        by_ratios(axes, "x")


def set_output_axis(axes: Axes, output: Output) -> None:
    if output.logarithmic:
        by_ratios(axes, "y")


def by_ratios(axes: Axes, name: Literal["x", "y"]) -> None:
    (axes.set_xscale if name == "x" else axes.set_yscale)("log", nonpositive="mask")
    axis = axes.xaxis if name == "x" else axes.yaxis
    axis.set_major_formatter("{x:g}")
    # Less than a decade may hold no power of ten to label.
    low, high = axis.get_data_interval()
    axis.set_minor_formatter("{x:g}" if 0 < high < 5 * low else "")


def error_label(name: str, output: Output) -> str:
    return f"{name} (% of reading)" if output.logarithmic else axis_label(name, output.unit)


def logarithmic_if_wide(axes: Axes, errors: Sequence[float]) -> bool:
    if wide := max(errors) > 20 * min(errors) > 0:
        axes.set_yscale("log")
        axes.yaxis.set_major_formatter("{x:g}")
    return wide


def _in_range(model: Model, points: Floats) -> Mask:
    return formula.in_range(model, points, starts=True)


def _nearest_in_range(model: Model, rows: Floats | None, point: Floats) -> Floats:
    """Among the rows, or else over the box. The point itself, if none is in range."""
    others = formula.spread_inputs(model, MOST_POINTS) if rows is None else rows
    others = others[_in_range(model, others)]
    spans = np.ptp(model.input_range, axis=0)
    apart = np.abs((others - point) / np.where(spans > 0, spans, 1)).sum(axis=1)
    return others[apart.argmin()] if len(others) else point


def _curve(axes: Axes, x: Floats, y: Floats, in_range: Mask, color: str) -> Line2D:
    if not in_range.all():
        axes.plot(x, y, ":", color=DATA, linewidth=1)
    return axes.plot(x, np.where(in_range, y, np.nan), color=color)[0]


def _steady(model: Model, points: Floats) -> Floats:
    """The outputs along a line of inputs, with a break where a periodic one wraps around."""
    outputs = formula.evaluate(model, points, starts=True)
    periods = np.array([item.period or np.inf for item in model.outputs])
    outputs[1:][np.abs(np.diff(outputs, axis=0)) > periods / 2] = np.nan
    return outputs


def scatter(axes: Axes, x: Floats | Indices, y: Floats | Indices, color: str, crowd: int) -> Artist:
    size, alpha = (14, 0.9) if crowd < 500 else (5, 0.5)
    return axes.scatter(x, y, size, color, alpha=alpha, linewidths=0, rasterized=crowd >= 500)


def _draw_regions(axes: Axes, model: Model) -> None:
    x, y = np.meshgrid(*sweep(model, 200).T)
    points = np.c_[x.ravel(), y.ravel()]
    answers = formula.evaluate(model, points, starts=True).argmax(axis=1)
    answers[~_in_range(model, points)] = -1
    classes = range(len(model.outputs))
    for index in classes:
        region = (answers == index).reshape(x.shape)
        axes.contourf(x, y, region, [0.5, 1.5], colors=f"C{index}", alpha=0.12)
