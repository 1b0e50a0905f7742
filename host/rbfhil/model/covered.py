"""Steady raw inputs within a model's region, which may be too thin for any draw to hit."""

import numpy as np

from rbfhil.arrays import Floats, Mask
from rbfhil.fitting.places import nearest
from rbfhil.fitting.spread import between_rows
from rbfhil.model import formula
from rbfhil.model.model import Model
from rbfhil.model.region import ROUNDING, RegionMap, covers

_ROUNDS = 5  # More would save the few rows that one map keeps pushing out of another.
_SLOPE_STEP = 1e-5  # Of the range.
_INSIDE = 1.5 * ROUNDING

Box = tuple[Floats, Floats]


def is_covered(model: Model, inputs: Floats) -> Mask:
    """The box is not checked."""
    return covers(model.region, formula.features(model, inputs, starts=True))


def into_region(model: Model, inputs: Floats, box: Box, depth: float = _INSIDE) -> Floats:
    """Each row that a map leaves out goes to the nearest covered cell, and `depth` of the way into
    it, without leaving the box. That is done map by map, so some may still be outside."""
    moved, spans = inputs.copy(), np.ptp(model.input_range, axis=0)
    feature_spans = np.ptp(model.without_stages().input_range, axis=0)
    for each in model.region * _ROUNDS:
        if not (out := ~each.covers(formula.features(model, moved, starts=True))).any():
            continue
        rows = moved[out]
        here, *beside = (
            each.in_cells(formula.features(model, rows + step, starts=True))
            for step in (0, *np.diag(_SLOPE_STEP * spans))
        )
        slopes = np.nan_to_num(np.stack(beside, axis=2) - here[..., None]) / _SLOPE_STEP
        way = _way_in(each, np.nan_to_num(here), feature_spans, depth)
        steps = (np.linalg.pinv(slopes, rcond=1e-6) @ way[..., None])[..., 0]
        moved[out] = (rows + steps * spans).clip(*box)
    return moved


def over_region(model: Model, inputs: Floats, box: Box, depth: float = _INSIDE) -> Floats:
    """From rows all over a box, about twice as many over its covered part, or none. Those that had
    to move crowd at the region's far edges, so the others are drawn between them."""
    if not model.region:
        return inputs
    moved = into_region(model, inputs, box, depth)
    between = between_rows(moved, len(moved), np.random.default_rng(0))
    rows = np.vstack([moved, into_region(model, between, box, depth)])
    return np.compress(is_covered(model, rows), rows, axis=0)


def _way_in(each: RegionMap, here: Floats, spans: Floats, depth: float) -> Floats:
    """In cells, down and across."""
    sizes = [
        (axis.high - axis.low) / count / (axis.extent(spans) or 1)
        for axis, count in zip(each.axes, each.covered.shape, strict=True)
    ]
    corners = np.argwhere(each.covered)
    corner = corners[nearest(here * sizes, (corners + 0.5) * sizes)]
    inside = np.where(np.floor(here) == corner, here, here.clip(corner + depth, corner + 1 - depth))
    way: Floats = inside - here
    return way
