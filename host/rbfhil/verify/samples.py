"""Samples for a model that comes with no data."""

from itertools import product

import numpy as np

from rbfhil.arrays import Floats, spaced
from rbfhil.exact.compiler import compile_table
from rbfhil.exact.prediction import predict
from rbfhil.fitting.spread import at_random
from rbfhil.model import formula
from rbfhil.model.covered import over_region
from rbfhil.model.knots import KnotLine
from rbfhil.model.model import Model

_FLOAT32 = np.finfo(np.float32)
_MAGNITUDES = np.array(
    [0, _FLOAT32.smallest_subnormal, 1e-40, _FLOAT32.tiny, 1e-20, 1e20, _FLOAT32.max, np.inf]
)
_SPANS_BEYOND = (0, 0.1, 1, 1000)
_MOST_CENTERS = 32
_MOST_KNOTS = 32  # Of each input. More would hold up a push over a slow line.
_MOST_SINGLE_INPUTS = 4
_LONGEST_WARM_UP = 5000  # Waiting out a longer one would hold up a push over a slow line.
_ROWS_FOR_EACH_SIDE = 8


def ordinary_inputs(model: Model, count: int, seed: int = 0) -> Floats:
    """Rows from all over the range and a little past it. A time series gets running windows."""
    low, high = (end[: len(model.channels)] for end in model.input_range)
    margin = 0.02 * (high - low)
    steps = at_random(low - margin, high + margin, count + model.lags - 1, seed)
    if any(logged := formula.logged_inputs(model)):  # An even spread would miss the low decades.
        steps = np.where(logged, formula.spread_inputs(model, count, seed), steps)
    steps = np.where([item.is_count for item in model.channels], np.rint(steps), steps)
    return np.hstack([steps[model.lags - 1 - lag :][:count] for lag in range(model.lags)])


def steady_in_range(model: Model, count: int) -> Floats:
    """Rows of channels at which the model is in range once its filters are at rest, if any is."""
    spread = over_region(model, formula.spread_inputs(model, count), model.input_range)
    spread = np.where([item.is_count for item in model.inputs], np.rint(spread), spread)
    spread = spread[:, : len(model.channels)]
    # A filter's range is what it reached in the log, which is often less than its input's.
    inside = predict(model, np.tile(spread, model.lags), starts=True).in_range
    return np.compress(inside, spread, axis=0)


def inputs_in_range(model: Model, count: int) -> Floats:
    """For a model that may flag every ordinary row. The first is held until any warm-up ends."""
    rows = steady_in_range(model, count)
    return np.vstack([rows[:1].repeat(min(model.warm_up, _LONGEST_WARM_UP), axis=0), rows])


def edge_inputs(model: Model) -> Floats:
    """The range's ends and beyond, the centers or knots, the region, and float32's corner cases."""
    low, high = model.input_range
    width = len(model.inputs)
    awkward = [
        *(low - spans * (high - low) for spans in _SPANS_BEYOND),
        *(high + spans * (high - low) for spans in _SPANS_BEYOND),
        np.nextafter(low.astype(np.float32), -np.inf),
        np.nextafter(high.astype(np.float32), np.inf),
        *(np.full(width, value) for value in (*_MAGNITUDES, *-_MAGNITUDES, np.nan)),
    ]
    rows = list(awkward)
    for turn, values in enumerate(awkward):
        for step in range(min(width, _MOST_SINGLE_INPUTS)):
            column = (turn * _MOST_SINGLE_INPUTS + step) % width
            rows.append(np.where(np.arange(width) == column, values, (low + high) / 2))
    own = (
        _around_knots(model)
        if model.is_table
        else formula.unscale(model, model.centers[:_MOST_CENTERS])
    )
    return np.vstack([*rows, own, *formula.region_inputs(model, _ROWS_FOR_EACH_SIDE)])


def _around_knots(table: Model) -> Floats:
    """On knots and one word to either side, along each input. Then the grid's corners, and the
    middle of the cells there, in which every input takes its first or its last step at once."""
    steps = np.ldexp(1.0, -np.array(compile_table(table).formats.input_bits))
    rows, ends = [], []
    for column, item in enumerate(table.inputs):
        knots = KnotLine(table, column).values
        chosen = np.union1d(knots[spaced(len(knots), _MOST_KNOTS)], knots[[0, 1, -2, -1]])
        if item.period:  # The seam again, some turns away.
            chosen = np.append(chosen, item.period * np.array([-3, -1, 2]))
        values = (chosen[:, None] + steps[column] * np.array([-1, 0, 1])).ravel()
        rows.append(formula.spread_inputs(table, len(values), seed=column))
        rows[-1][:, column] = values
        edges = knots if item.period else knots.clip(item.min, item.max)
        ends.append([edges[0], edges[:2].mean(), edges[-2:].mean(), edges[-1]])
    return np.vstack([*rows, *product(*ends)])


def drifted_targets(model: Model, inputs: Floats, seed: int = 0) -> Floats:
    """What the model's subject would read after drifting by a few percent, with noise."""
    if model.exponentiates:
        return formula.exponentials(model, drifted_targets(model.in_logarithms(), inputs, seed))
    low, high = formula.output_range(model)
    span = np.where(high > low, high - low, 1.0)
    noise = np.random.default_rng(seed + 1).normal(0, 0.005, (len(inputs), len(span)))
    outputs = formula.evaluate(model, np.clip(inputs, *model.input_range))
    drifted: Floats = outputs + 0.03 * (outputs - low) + (0.02 + noise) * span
    return drifted
