"""The model's formula in float64: what both arithmetics approximate.

Every function takes raw inputs. Stages with state take the rows as consecutive samples, and start
afresh at the first and wherever `starts` is true. With `starts=True` each row is a steady state.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from rbfhil.arrays import Floats, Mask, finite_rows
from rbfhil.errors import InputError
from rbfhil.fitting.spread import at_random
from rbfhil.model.model import Input, Model, Output
from rbfhil.model.region import covers
from rbfhil.model.stages import Chain, starts_among
from rbfhil.model.table import interpolate, triangles

WILDEST_LOGARITHM = 50.0  # Of an error's ratio. A wilder one would overflow, once squared.
_BLOCK_ROWS = 8192
_SEARCHED_LEVELS = 2049  # Trades time for how nearly `unscale` undoes a stage.
_SEARCHED_ROWS = 8192  # Trades time for how small a part of the box `region_inputs` can find.


def as_starts(starts: ArrayLike | None, rows: int) -> Mask:
    """One flag for each row."""
    flags = np.asarray(False if starts is None else starts)
    if flags.dtype != bool or flags.shape not in ((), (rows,)):
        raise InputError(f"starts must be true or false for each of the {rows} rows")
    return np.broadcast_to(flags, rows)


def run_stages(
    chains: Sequence[Chain], inputs: Sequence[Input], rows: Floats, starts: ArrayLike | None = None
) -> Floats:
    """(rows, chains). A bad sample gives a row of NaN, and leaves every stage's state as it was."""
    names = [item.name for item in inputs]
    columns = [names.index(chain.input) for chain in chains]

    def through(values: Floats, fresh: Mask) -> Floats:
        return np.column_stack(
            [
                chain.apply(values[:, column], fresh, inputs[column].min, inputs[column].max)
                for chain, column in zip(chains, columns, strict=True)
            ]
        )

    good = finite_rows(rows)
    good[good] = finite_rows(through(rows[good], np.ones(good.sum(), bool)))
    results = np.full((len(rows), len(chains)), np.nan)
    results[good] = through(rows[good], starts_among(as_starts(starts, len(rows)), good))
    return results


def features(model: Model, inputs: Floats, starts: ArrayLike | None = None) -> Floats:
    """What the network sees, before scaling: one column for each of `model.network_inputs`."""
    if not model.features:
        return inputs
    return run_stages([feature.chain for feature in model.features], model.inputs, inputs, starts)


def scale(model: Model, inputs: Floats, starts: ArrayLike | None = None) -> Floats:
    """The features in scaled units, unclamped: what the linear term multiplies."""
    offsets, scales = _scaling(model)
    scaled: Floats = (features(model, inputs, starts) - offsets) * scales
    return scaled


def unscale(model: Model, points: Floats) -> Floats:
    """Raw inputs for places such as centers. A scalar center stands for every input.

    Many inputs project to one place, and stages reach only some places. Then these are the steady
    inputs that come nearest, starting from the middle of the range.
    """
    offsets, scales = _scaling(model)
    if model.projection is not None:
        middle = (np.mean(model.without_stages().input_range, axis=0) - offsets) * scales
        points = middle + (points - model.projection @ middle) @ np.linalg.pinv(model.projection).T
    if not model.features:
        unscaled: Floats = points / scales + offsets
        return unscaled
    levels = _along_range(model, np.linspace(0, 1, _SEARCHED_LEVELS)[:, None])
    reached = scale(model, levels, starts=True)
    raw = np.tile(levels[_SEARCHED_LEVELS // 2], (len(points), 1))
    for column, item in enumerate(model.inputs):
        if own := [d for d, feature in enumerate(model.features) if feature.input == item.name]:
            misses = sum(np.square(points[:, d, None] - reached[:, d]) for d in own)
            raw[:, column] = levels[np.argmin(misses, axis=1), column]
    return raw


def places(model: Model, inputs: Floats, starts: ArrayLike | None = None) -> Floats:
    """Where the rows lie among the centers: the features clamped, scaled and projected."""
    network = model.without_stages()
    clamped = scale(network, np.clip(features(model, inputs, starts), *network.input_range))
    return clamped if model.projection is None else clamped @ model.projection.T


def distances(model: Model, inputs: Floats, starts: ArrayLike | None = None) -> Floats:
    """The scaled distance behind each activation, (rows, activations)."""
    where = places(model, inputs, starts)
    if model.kernel == "temporal":
        apart = np.abs(where[:, :, None] - model.centers[:, 0])
        return apart.reshape(len(inputs), model.weights.shape[1])
    squares = np.zeros((len(inputs), len(model.centers)))
    for column, centers in zip(where.T, model.centers.T, strict=True):
        squares += (column[:, None] - centers) ** 2
    return np.sqrt(squares)


def activations(model: Model, inputs: Floats, starts: ArrayLike | None = None) -> Floats:
    """Each neuron's response, (rows, activations)."""
    if model.is_table:
        return triangles(model.knots, places(model, inputs, starts))
    apart = distances(model, inputs, starts)
    if model.kernel == "temporal":
        return np.exp(-apart / np.tile(model.sigmas**2, len(model.inputs)))
    return np.exp(-0.5 * (apart / model.sigmas) ** 2)


def evaluate(model: Model, inputs: Floats, starts: ArrayLike | None = None) -> Floats:
    """The outputs (rows, outputs) for raw inputs (rows, inputs)."""
    network, seen = model.without_stages(), features(model, inputs, starts)
    outputs = np.empty((len(inputs), len(model.outputs)))
    for start in range(0, len(inputs), _BLOCK_ROWS):
        block = slice(start, start + _BLOCK_ROWS)
        outputs[block] = _weighted_sums(network, seen[block]) + model.bias
    if model.linear is not None:
        outputs += scale(network, seen) @ model.linear.T
    if model.end_slopes is not None:
        (low, high), (below, above) = network.input_range, model.end_slopes * _scaling(model)[1]
        outputs += np.minimum(seen - low, 0) @ below.T + np.maximum(seen - high, 0) @ above.T
    outputs = exponentials(model, outputs)
    return wrap(model, outputs + followed(model, inputs)) if model.wraps else outputs


@np.errstate(all="ignore")
def logarithms(model: Model, outputs: Floats) -> Floats:
    """Rows of outputs, with the logarithm of each logarithmic one. It is NaN from zero down."""
    if not model.exponentiates:
        return outputs
    logged = np.where(outputs > 0, np.log(outputs), np.nan)
    return np.where([item.logarithmic for item in model.outputs], logged, outputs)


@np.errstate(over="ignore")
def exponentials(model: Model, outputs: Floats) -> Floats:
    """The inverse of `logarithms`."""
    if not model.exponentiates:
        return outputs
    return np.where([item.logarithmic for item in model.outputs], np.exp(outputs), outputs)


@np.errstate(over="ignore", invalid="ignore")
def from_logarithms(outputs: Sequence[Output], errors: Floats, targets: Floats) -> Floats:
    """Errors in the outputs' units, from errors and targets as the network has them."""
    if not any(logged := [item.logarithmic for item in outputs]):
        return errors
    in_unit = np.exp(targets) * np.expm1(np.minimum(errors, WILDEST_LOGARITHM))
    return np.where(logged, in_unit, errors)


def in_range(model: Model, inputs: Floats, starts: ArrayLike | None = None) -> Mask:
    """Whether each row's features lie in their box and in the region. Warming up is left aside."""
    seen, (low, high) = features(model, inputs, starts), model.without_stages().input_range
    return np.asarray(((low <= seen) & (seen <= high)).all(axis=1) & covers(model.region, seen))


def followed(model: Model, inputs: Floats) -> Floats:
    """(rows, outputs): the angle that each output takes from the input that it follows, or 0."""
    angles = np.zeros((len(inputs), len(model.outputs)))
    for index, output in enumerate(model.outputs):
        if output.follows is not None and output.period:
            column = model.column(output.follows)
            turns = output.turns * inputs[:, column] / (model.inputs[column].period or np.inf)
            angles[:, index] = turns * output.period
    return angles


@np.errstate(invalid="ignore")
def wrap(model: Model, outputs: Floats) -> Floats:
    """With each periodic output brought into its own period."""
    wrapped = outputs.copy()
    for values, output in zip(wrapped.T, model.outputs, strict=True):
        if output.period:
            values[:] = (values - output.period_start) % output.period + output.period_start
    return wrapped


@np.errstate(invalid="ignore")
def difference(model: Model, first: Floats, second: Floats) -> Floats:
    """`first - second` for rows of outputs, the short way round where an output is periodic."""
    apart = np.array(first - second, dtype=float)
    for index, output in enumerate(model.outputs):
        if output.period:
            apart[..., index] -= output.period * np.rint(apart[..., index] / output.period)
    return apart


def spread_inputs(model: Model, count: int, seed: int = 0) -> Floats:
    """Raw inputs drawn evenly from the model's range, or from its logarithm. Counts are whole."""
    ones = np.ones(len(model.inputs))
    return _along_range(model, at_random(0 * ones, ones, count, seed))


def region_inputs(model: Model, count: int) -> list[Floats]:
    """Steady inputs: up to `count` that the region covers, then as many in each map's holes alone.

    A region may be a sliver of the box, so the search also looks around the centers.
    """
    if not model.region:
        return []
    rows = spread_inputs(model, _SEARCHED_ROWS)
    if len(model.centers):
        near = np.resize(unscale(model, model.centers), rows.shape)
        shares = np.geomspace(0.01, 1, len(rows))[:, None]
        rows = np.vstack([rows, near + shares * (rows - near)])
    rows = rows[in_range(replace(model, region=()), rows, starts=True)]
    seen = features(model, rows, starts=True)
    misses = np.array([~each.covers(seen) for each in model.region])
    missed = misses.sum(axis=0)
    return [rows[chosen][:count] for chosen in (missed == 0, *(misses & (missed == 1)))]


def output_range(model: Model) -> tuple[Floats, Floats]:
    """Each output's lowest and highest value: as stated, or else as the model reaches."""
    network = model.without_stages()
    reached = evaluate(network, np.vstack([*network.input_range, spread_inputs(network, 4096)]))
    least, most = exponentials(model, np.array([reached.min(axis=0), reached.max(axis=0)]))
    for index, output in enumerate(model.outputs):
        if output.min is not None and output.max is not None:
            least[index], most[index] = output.min, output.max
        elif output.period:
            least[index], most[index] = output.period_start, output.period_start + output.period
    return least, most


def logged_inputs(model: Model) -> list[bool]:
    """For each input, whether a feature sees its ratios, as a logarithm does."""
    logged = {item.input for item in model.features if item.stages and item.stages[0].sees_ratios}
    return [item.name in logged for item in model.inputs]


def _weighted_sums(network: Model, seen: Floats) -> Floats:
    if network.is_table:  # All but a few of its activations are zero.
        return interpolate(network.knots, network.weights, places(network, seen))
    return activations(network, seen) @ network.weights.T


def _scaling(model: Model) -> tuple[Floats, Floats]:
    offsets, scales = np.array([(item.offset, item.scale) for item in model.network_inputs]).T
    return offsets, scales


@np.errstate(all="ignore")
def _along_range(model: Model, shares: Floats) -> Floats:
    low, high = model.input_range
    values = np.where(
        logged_inputs(model), low * (high / low) ** shares, low + (high - low) * shares
    )
    return np.where([item.is_count for item in model.inputs], np.rint(values), values)
