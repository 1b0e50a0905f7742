"""The part of its inputs' box in which a model is in range, drawn with a log's rows on it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from rbfhil.arrays import Floats, Mask, spaced
from rbfhil.model import formula
from rbfhil.model.model import Model
from rbfhil.model.region import MapAxis, RegionMap, covers
from rbfhil.report.chart import ALERT, DATA, MODEL, Chart
from rbfhil.report.neurons import input_label, sweep
from rbfhil.report.plots import MOST_POINTS, label, scatter, set_input_axis

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_PIXELS = 256  # Along each side: several to a cell, so that an oblique edge looks straight.
_MOST_PANELS = 6
_MOST_TERMS = 3  # Of a weighted sum, in an axis's label.
_TRIALS = 4096


@dataclass(frozen=True, eq=False)
class _Plane:
    """One panel: where it is shaded, and how a row is placed on it."""

    levels: tuple[Floats, Floats]
    covered: Mask
    """(the second axis's levels, the first's)"""
    weights: Floats
    """(columns of a row, 2)"""
    labels: tuple[str, str]


def share_in_range(model: Model) -> float:
    """Of the box: of the raw inputs, or of the features if some depend on the past."""
    boxed = model.without_stages() if model.keeps_state else model
    return float(formula.in_range(boxed, formula.spread_inputs(boxed, _TRIALS)).mean())


def region_chart(model: Model, rows: Floats | None, wanted: Floats) -> Chart:
    """`rows` are raw inputs, or features where the model `is_drawn_by_maps`. `wanted` has the raw
    inputs of the places to measure next."""
    if by_maps := is_drawn_by_maps(model):
        drawn = model.without_stages()
        every, wanted = _planes_of_maps(drawn), formula.features(model, wanted, starts=True)
    else:
        drawn, every = model, [_plane_of_inputs(model)]
    planes = sorted(every, key=lambda plane: plane.covered.mean())[:_MOST_PANELS]
    points = wanted[:0] if rows is None else rows[spaced(len(rows), MOST_POINTS)]
    inside = formula.in_range(drawn, points)

    def draw(panels: Sequence[Axes]) -> None:
        for axes, plane in zip(panels, planes, strict=True):
            _draw(axes, plane, points, inside, wanted)
        if not by_maps:
            set_input_axis(panels[0], model, 0)
            if len(model.inputs) == 1:
                panels[0].set(yticks=[], ylim=(-1, 1))
            elif formula.logged_inputs(model)[1]:
                panels[0].set_yscale("log")
                panels[0].yaxis.set_major_formatter("{x:g}")

    caption = ["The model is in range where it is shaded" + " in every panel" * (len(planes) > 1)]
    if len(planes) < len(every):
        caption = [f"A reading in range is shaded in these {len(planes)} views, of {len(every)}"]
    caption += ["The dots are the rows"] * bool(len(points))
    caption += ["Red crosses are rows out of range"] * (not inside.all())
    caption += ["Stars show where to measure next, the best first"] * bool(len(wanted))
    inches = 3.2 if len(planes) > 1 else 4.4 if len(drawn.inputs) > 1 else 1.4
    return Chart(". ".join(caption) + ".", draw, len(planes), 2 + (len(planes) > 4), inches)


def is_drawn_by_maps(model: Model) -> bool:
    """Whether the plane of its raw inputs can't show its region."""
    return len(model.inputs) > 2 or model.keeps_state


def _draw(axes: Axes, plane: _Plane, rows: Floats, inside: Mask, wanted: Floats) -> None:
    axes.contourf(*plane.levels, plane.covered, [0.5, 1.5], colors=MODEL, alpha=0.22)
    axes.use_sticky_edges = False
    x, y = (rows @ plane.weights).T
    scatter(axes, x[inside], y[inside], DATA, len(rows))
    axes.plot(x[~inside], y[~inside], "x", color=ALERT, markersize=4, markeredgewidth=0.8)
    for number, point in enumerate(wanted @ plane.weights, 1):
        axes.plot(*point, "*", color="orange", markeredgecolor="k", markersize=13, clip_on=False)
        axes.annotate(str(number), point, (7, 4), textcoords="offset points")
    axes.set(xlabel=plane.labels[0], ylabel=plane.labels[1])


def _plane_of_inputs(model: Model) -> _Plane:
    """One input gets a strip."""
    width = len(model.inputs)
    x, y = (*sweep(model, _PIXELS).T, np.array([-1.0, 1.0]))[:2]
    covered = formula.in_range(model, _grid(x, y)[:, :width]).reshape(len(y), -1)
    names = [*map(label, model.inputs), ""]
    return _Plane((x, y), covered, np.eye(2)[:width], (names[0], names[1]))


def _planes_of_maps(network: Model) -> list[_Plane]:
    """Maps of the same two features share a panel. One of more is drawn on its own axes."""
    uses = [
        set(np.flatnonzero(np.any([each.across.weights, each.down.weights], axis=0)).tolist())
        for each in network.region
    ]
    maps = list(zip(network.region, uses, strict=True))
    pairs = list(dict.fromkeys(tuple(sorted(used)) for used in uses if len(used) == 2))
    for feature in (min(used, default=0) for used in uses if len(used) < 2):
        if not any(feature in pair for pair in pairs):
            pairs.append((feature, (feature + 1) % len(network.inputs)))
    planes = [
        _plane_of_pair(network, list(pair), [each for each, used in maps if used <= set(pair)])
        for pair in pairs
    ]
    return planes + [_plane_of_map(network, each) for each, used in maps if len(used) > 2]


def _plane_of_pair(network: Model, pair: list[int], maps: Sequence[RegionMap]) -> _Plane:
    x, y = sweep(network, _PIXELS)[:, pair].T
    weights = np.eye(len(network.inputs))[:, pair]
    features = np.zeros((_PIXELS**2, len(network.inputs)))
    features[:, pair] = _grid(x, y)
    first, second = (label(network.inputs[index]) for index in pair)
    return _Plane((x, y), covers(maps, features).reshape(len(y), -1), weights, (first, second))


def _plane_of_map(network: Model, region_map: RegionMap) -> _Plane:
    """A slab has one axis, and is drawn against the feature that counts most in it."""
    axes, covered = [region_map.across, region_map.down], region_map.covered
    low, high = network.input_range
    for index, (axis, other) in enumerate(zip(axes, axes[::-1], strict=True)):
        if not any(axis.weights) or (index and axis.weights == other.weights):
            chief = (np.abs(other.weights) * (high - low)).argmax()
            axes[index] = MapAxis(tuple(np.eye(len(low))[chief]), low[chief], high[chief])
    x, y = (np.linspace(axis.low, axis.high, _PIXELS) for axis in axes)
    cells = np.ix_(*(np.arange(_PIXELS) * size // _PIXELS for size in covered.shape))
    first, second = (_sum_label(network, np.array(axis.weights)) for axis in axes)
    weights = np.column_stack([axis.weights for axis in axes])
    return _Plane((x, y), covered[cells], weights, (first, second))


def _sum_label(network: Model, weights: Floats) -> str:
    """Its largest terms."""
    low, high = network.input_range
    order = (-np.abs(weights) * (high - low)).argsort()[: np.count_nonzero(weights)]
    if len(order) == 1 and weights[order[0]] == 1:
        return label(network.inputs[order[0]])
    terms = [f"{weights[d]:+.2g} {input_label(network.inputs[d])}" for d in order[:_MOST_TERMS]]
    return " ".join(terms).removeprefix("+") + " …" * (len(order) > _MOST_TERMS)


def _grid(x: Floats, y: Floats) -> Floats:
    return np.column_stack([each.ravel() for each in np.meshgrid(x, y)])
