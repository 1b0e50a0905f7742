"""How the units that a model was trained on differ, in words and charts."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

import numpy as np

from rbfhil.arrays import Floats
from rbfhil.data.table import count
from rbfhil.model.family import Axis, Family
from rbfhil.model.model import Model
from rbfhil.model.training import FamilyFacts, HeldOut
from rbfhil.report.chart import ALERT, DATA, MODEL, Chart, axis_label
from rbfhil.report.page import Block, figure

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_ENOUGH_UNITS = 20  # With fewer, the doubt about their spread costs a plan further points.
_MOST_WAYS_DRAWN = 6
_STEPS = 8  # Between two knots.


def facts_of(model: Model, record: HeldOut | None) -> FamilyFacts | None:
    """A model keeps its family when it loses its training record, as by learning."""
    if record and record.family and (model.family or record.family.lacks):
        return record.family
    return FamilyFacts.of(model.family) if model.family else None


def in_words(model: Model, record: HeldOut | None) -> Iterator[str]:
    if record and record.no_family:
        yield f"No family, so the groups are pooled: {record.no_family.rstrip('.')}."
    if not (facts := facts_of(model, record)):
        return
    output, ordinary = model.outputs[0], facts.units - len(facts.odd)
    unit, scale = ("% of reading", 100 / facts.reading) if facts.reading else (output.unit, 1)

    def size(error: float, digits: int, unit: str = unit) -> str:
        return figure(scale * error, unit, digits).replace(" % of", "% of")

    if facts.typical_rmse is not None and facts.typical_max_error is not None:
        errors = facts.typical_rmse, facts.typical_max_error
        rmse, largest = (size(each, 3) for each in errors)
        yield (
            f"The model is the typical unit's. On that unit, {output.name} has an RMSE of {rmse}, "
            f"and {largest} at most."
        )
    if facts.ways:
        first, last = [size(each, 2, "") for each in facts.ways[:-1]], size(facts.ways[-1], 2)
        sizes = f"{', '.join(first)} and {last}" if first else last
        yield (
            f"The {ordinary} units differ in {count(len(facts.ways), 'clear way')}, by "
            f"{sizes} RMS in {output.name}."
        )
    else:
        yield f"The {ordinary} units differ by no more than their noise."
    if facts.odd:
        yield f"Unlike the rest, and no part of the typical unit: {', '.join(facts.odd)}."
    if facts.left_out:
        yield f"Left out, for covering too little of the range: {', '.join(facts.left_out)}."
    if facts.between_levels and not facts.lacks:
        yield (
            f"Between the levels that were measured, a unit's curve is uncertain by up to "
            f"{size(facts.between_levels, 2)}. More levels would shorten a plan."
        )
    if facts.lacks:
        yield f"The model holds no family. {facts.lacks[0].upper()}{facts.lacks[1:].rstrip('.')}."
    elif ordinary < _ENOUGH_UNITS:
        yield (
            f"The model holds their family, but with fewer than about {_ENOUGH_UNITS} units, "
            "`rbfhil plan` needs more points."
        )
    else:
        yield "The model holds their family, for `rbfhil plan`."


def blocks(model: Model, record: HeldOut | None) -> Iterator[Block]:
    yield from in_words(model, record)
    if family := model.family:
        yield _members_chart(family)
        if family.ways[: family.clear_ways]:
            yield _ways_chart(family)


def _members_chart(family: Family) -> Chart:
    output = family.axes[0]

    def draw(panels: Sequence[Axes]) -> None:
        for axis, axes in enumerate(panels):
            settings = _sweep(family, axis)
            for member, deviation in zip(family.members, family.deviations, strict=True):
                along, errors = _along(family, axis, settings), _errors(family, deviation, settings)
                (line,) = axes.plot(along, errors, color=DATA, linewidth=0.8)
                if member.odd:
                    line.set(color=ALERT, linewidth=1.2, zorder=3)
                    end = along[-1], errors[-1]
                    axes.annotate(member.name, end, color=ALERT, ha="right", va="bottom")
            axes.axhline(0, color=MODEL)
            _set_axis(axes, family.axes[axis])
            axes.set_ylabel(axis_label("from the typical unit", _error_unit(output)))

    held = " The other settings are held at the middle of their ranges." * (len(family.axes) > 1)
    caption = f"Each unit's error in {output.name}, if it is not calibrated.{held}"
    return Chart(caption, draw, len(family.axes))


def _ways_chart(family: Family) -> Chart:
    output, ways = family.axes[0], family.ways[: min(family.clear_ways, _MOST_WAYS_DRAWN)]
    spreads = family.spreads

    def draw(panels: Sequence[Axes]) -> None:
        for number, (axes, way, spread) in enumerate(zip(panels, ways, spreads, strict=False), 1):
            for label, color, settings in _at_conditions(family):
                errors = _errors(family, spread * np.array(way), settings)
                axes.plot(_along(family, 0, settings), errors, color=color, label=label)
            _set_axis(axes, output)
            axes.set_ylabel(axis_label(f"way {number}", _error_unit(output)))
        if family.axes[1:]:
            title, lines = family.axes[1].name, panels[0].get_lines()
            panels[0].figure.legend(handles=lines, title=title, loc="outside upper center", ncols=3)

    caption = "The ways in which the units differ: the error from one standard deviation of each."
    return Chart(caption, draw, len(ways), columns=3, row_inches=2.4)


def _at_conditions(family: Family) -> Iterator[tuple[str, str, Floats]]:
    """Sweeps of the true value, at both ends of the first condition and between them."""
    if not family.axes[1:]:
        yield "", MODEL, _sweep(family, 0)
        return
    condition = family.axes[1]
    levels = np.linspace(condition.knots[0], condition.knots[-1], 3)
    for level, color in zip(levels, (MODEL, DATA, ALERT), strict=True):
        settings = _sweep(family, 0)
        settings[:, 1] = level
        yield figure(level, condition.unit, 3), color, settings


def _sweep(family: Family, axis: int) -> Floats:
    knots = family.knots[axis]
    steps = np.linspace(0, len(knots) - 1, _STEPS * len(knots))
    settings = np.tile(np.mean(family.ends, axis=0), (len(steps), 1))
    settings[:, axis] = np.interp(steps, range(len(knots)), knots)
    return settings


def _errors(family: Family, deviation: Floats, settings: Floats) -> Floats:
    """Of a unit that is read as if it were the typical one."""
    signals = family.signals(family.typical + deviation, settings)
    errors = family.true_values(family.typical, signals, settings[:, 1:]) - settings[:, 0]
    return np.asarray(100 * np.expm1(errors) if family.axes[0].logarithmic else errors)


def _error_unit(output: Axis) -> str:
    return "% of reading" if output.logarithmic else output.unit


def _along(family: Family, axis: int, settings: Floats) -> Floats:
    return np.exp(settings[:, axis]) if family.axes[axis].logarithmic else settings[:, axis]


def _set_axis(axes: Axes, axis: Axis) -> None:
    axes.set_xlabel(axis_label(axis.name, axis.unit))
    axes.set_xscale("log" if axis.logarithmic else "linear")
