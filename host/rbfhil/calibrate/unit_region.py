"""Where a model's region lies among the raw readings of one unit.

A log covered certain settings. A unit with another offset and gain reads otherwise at those, so the
maps' axes move with it. Its own points add their cells. No other hole is ever filled: the fit takes
the model's shape for granted, and in a hole that is a guess.
"""

from dataclasses import replace

import numpy as np

from rbfhil.arrays import Floats, Indices
from rbfhil.calibrate.domain import SAME_PLACE, Domain
from rbfhil.fitting.places import nearest
from rbfhil.fitting.process import squared_distances
from rbfhil.fitting.spread import far_apart
from rbfhil.model import formula
from rbfhil.model.covered import into_region, is_covered, over_region
from rbfhil.model.model import Model
from rbfhil.model.region import FINEST_CELL, MAX_CELLS, ROUNDING, MapAxis, RegionMap

# As a share of the range: how far beside the region the model's shape still holds, as it must for
# a sweep in a room that is a little warmer than the log's.
_BESIDE = 0.1
# As a share of the range. Points that spread less along an input say little of a slope along it.
_LEAST_SPREAD = 0.03
# A point brings what lies within this share of a cell, or of the range, as its next reading may.
_AROUND_IN_CELLS, _AROUND = 2 * ROUNDING, 0.002
# These trade time for precision.
_MOST_PLACES, _NEIGHBORS, _STEPS, _STEPS_CHECKED = 80, 4, 129, 9


def moved(domain: Domain, inputs: Floats, true_values: Floats) -> Model:
    """The model as found, with its region where a unit that gave these points has it."""
    model = domain.model
    as_logged, found = domain.inputs_for(inputs, true_values, domain.carriers)
    used = found & (_gaps(domain, model, as_logged) <= _BESIDE)
    spans = domain.feature_spans
    region = model.region
    if used.any():
        own, logged = (formula.features(model, x[used], starts=True) for x in (inputs, as_logged))
        shift = _linear(own, logged - own, np.where(spans > 0, spans, np.inf))
        region = tuple(
            RegionMap(_moved(each.across, *shift), _moved(each.down, *shift), each.cells)
            for each in region
        )
    return replace(
        model, region=tuple(_with_cells(each, spans[None][:0], spans) for each in region)
    )


def with_points(domain: Domain, model: Model, inputs: Floats, joined: bool) -> Model:
    """With these points covered. If `joined`, so is the way between those beside the region."""
    inputs = inputs[(domain.periodic | (inputs == inputs.clip(*domain.reach))).all(axis=1)]
    spans = domain.feature_spans

    def covering(rows: Floats) -> Model:
        seen = formula.features(model, rows, starts=True)
        return replace(model, region=tuple(_with_cells(each, seen, spans) for each in model.region))

    is_beside = _gaps(domain, model, inputs) <= _BESIDE
    beside = inputs[is_beside]
    if joined and len(beside):
        beside = np.vstack([beside, _ways_between(domain, model, beside)])
    wider = covering(np.vstack([beside, inputs]))
    if len(model.region) == 1 or is_beside.all():
        return wider
    # A cell of one map and a cell of another may together open a place where no point lies.
    rows = over_region(wider, domain.spread(*domain.reach), domain.reach)
    where, points = domain.fractions(rows), domain.fractions(inputs)
    apart = np.abs(where - points[nearest(where, points)]).max(axis=1)
    opens_more = (np.minimum(apart, _gaps(domain, covering(beside), rows)) > _BESIDE).any()
    return covering(beside) if opens_more else wider


def _gaps(domain: Domain, model: Model, inputs: Floats) -> Floats:
    """How far each row is from the region, as a share of the range."""
    anywhere = np.where(domain.periodic, np.inf, 0)
    box = domain.reach[0] - anywhere, domain.reach[1] + anywhere
    inside = into_region(model, inputs, box)
    apart = np.abs(domain.fractions(inside) - domain.fractions(inputs)).max(axis=1)
    return np.where(is_covered(model, inside), apart, np.inf)


def _linear(features: Floats, shifts: Floats, spans: Floats) -> tuple[Floats, Floats]:
    """The slopes and offsets that give `shifts`, by ridge regression."""
    middle = features.mean(axis=0)
    rows = (features - middle) / spans
    squares = rows.T @ rows + len(rows) * _LEAST_SPREAD**2 * np.eye(len(spans))
    slopes = np.linalg.solve(squares, rows.T @ shifts) / spans[:, None]
    return slopes, shifts.mean(axis=0) - middle @ slopes


def _moved(axis: MapAxis, slopes: Floats, offsets: Floats) -> MapAxis:
    weights, shift = axis.weights + slopes @ axis.weights, float(offsets @ axis.weights)
    return MapAxis(tuple(weights.tolist()), axis.low - shift, axis.high - shift)


def _ways_between(domain: Domain, model: Model, points: Floats) -> Floats:
    """From each point outside the region to its neighbors, where that strays no further."""
    points = points[far_apart(domain.fractions(points), _MOST_PLACES)]
    where, gaps = domain.fractions(points), _gaps(domain, model, points)
    neighbors = squared_distances(where, where).argsort(axis=1)[:, 1 : 1 + _NEIGHBORS]
    pairs = np.column_stack([np.indices(neighbors.shape)[0].ravel(), neighbors.ravel()])
    pairs = pairs[gaps[pairs].any(axis=1)]

    def along(pairs: Indices, steps: int) -> Floats:
        ways: Floats = np.linspace(points[pairs[:, 0]], points[pairs[:, 1]], steps)
        return ways.reshape(-1, points.shape[1])

    strays = _gaps(domain, model, along(pairs, _STEPS_CHECKED)).reshape(_STEPS_CHECKED, len(pairs))
    return along(pairs[strays.max(axis=0) <= gaps[pairs].max(axis=1) + SAME_PLACE], _STEPS)


def _with_cells(each: RegionMap, features: Floats, spans: Floats) -> RegionMap:
    """A map that also covers these rows, and that is not too fine for a box of these `spans`."""
    counts = each.covered.shape
    sizes = np.array([axis.high - axis.low for axis in each.axes]) / counts
    whole = np.array([axis.extent(spans) for axis in each.axes]) / sizes
    parts = MAX_CELLS // np.array(counts)
    around = np.maximum(_AROUND_IN_CELLS / parts, _AROUND * whole)
    new = each.in_cells(features[~each.covers(features)])
    if not len(new) and (FINEST_CELL * whole < 1).all():
        return each
    # All in the map's present cells: a rectangle for each covered cell, and one for each row.
    old = np.argwhere(each.covered)
    starts, ends = np.vstack([old, new - around]), np.vstack([old + 1, new + around])
    axes, overlaps = [], []
    for index, axis in enumerate(each.axes):
        first, last = starts[:, index, None], ends[:, index, None]
        edges = _edges(first.min(), last.max(), 1 / parts[index], FINEST_CELL * whole[index])
        shared = np.minimum(last, edges[1:]) - np.maximum(first, edges[:-1])
        overlaps.append(shared > ROUNDING / 2 / parts[index])
        axes.append(MapAxis(axis.weights, *(axis.low + sizes[index] * edges[[0, -1]]).tolist()))
    return RegionMap.of(axes[1], axes[0], overlaps[0].T @ overlaps[1])


def _edges(first: float, last: float, size: float, finest: float) -> Floats:
    """Of cells from `first` to `last`. They keep to the grid of this `size` if that is possible,
    since any other grid makes every arm of the region a cell wider."""
    start, end = np.floor(first / size), np.ceil(last / size)
    if end - start <= MAX_CELLS and size > finest:
        return size * np.arange(start, end + 1)
    return first + max((last - first) / MAX_CELLS, 1.01 * finest) * np.arange(MAX_CELLS + 1)
