"""A model's numbers as the words of a float32 image, and back."""

from typing import Any

import numpy as np

from rbfhil.arrays import Floats, Words
from rbfhil.errors import InputError
from rbfhil.exact.layout import ImageLayout
from rbfhil.exact.signal_path import tolerant_inputs
from rbfhil.model.model import Input, Model
from rbfhil.words import Singles, shortest, single

LOG2_E = 1.4426950408889634
# With these two limits no distance and no weighted sum is ever subnormal.
_LEAST_CENTER = 2.0**-39
_WEIGHT_GRID = 2.0**-102
_NARROWEST = 2.0**-20
_FARTHEST = 2.0**40
_PADDING_CENTER = 2.0**60
_LEAST_LEVELS = 4096
_TINY = float(np.finfo(np.float32).tiny)


def input_table(model: Model) -> Singles:
    """One row of min, max, offset and scale for each input of the network."""
    inputs = tolerant_inputs(model)
    table = single(np.array([(i.min, i.max, i.offset, i.scale) for i in inputs])) + 0
    for item, row in zip(inputs, table, strict=True):
        _check_input(item, row)
    return table


def projection_table(model: Model, inputs: Singles) -> Singles:
    """One row for each direction, and none without a projection."""
    if model.projection is None:
        return np.zeros((0, len(inputs)), np.float32)
    low, high, offset, scale = inputs.astype(float).T
    reach = np.maximum(np.abs(low - offset), np.abs(high - offset)) * np.abs(scale)
    if np.any(np.abs(model.projection) @ reach > _FARTHEST):
        raise InputError("the projection is too large for float32: let its results span about 1")
    return single(model.projection)


def center_table(model: Model, layout: ImageLayout) -> Singles:
    """One row for each center and for the padding: coordinates, then the width's coefficient."""
    centers, coefficients = _centers(model.centers), _coefficients(model.sigmas, layout)
    if (narrow := np.flatnonzero(coefficients > _coefficients(np.array(_NARROWEST), layout))).size:
        raise InputError(
            f"sigmas[{narrow[0]}] is {model.sigmas[narrow[0]]:g}, too narrow for float32: "
            "scale the inputs so that they span about 1"
        )
    if np.any(np.abs(centers) > _FARTHEST):
        raise InputError("a center is too far out for float32: scale the inputs to span about 1")
    if not layout.temporal:
        centers, coefficients = layout.pad(centers, _PADDING_CENTER), layout.pad(coefficients, 1)
    return np.column_stack([centers, -coefficients])


def parameter_words(model: Model, layout: ImageLayout) -> Words:
    weights = np.rint(model.weights / _WEIGHT_GRID) * _WEIGHT_GRID
    rows = single(layout.join_rows(weights, model.bias, model.linear)) + 0  # No negative zero.
    return rows.ravel().view(np.uint32)


def end_slope_table(model: Model) -> Singles:
    """(features, outputs, 2): where the scaled feature lies below its clamped value, and above."""
    if model.end_slopes is None:
        return np.zeros((0, 0, 2), np.float32)
    return single(_by_scaled_side(model.end_slopes, model).T) + 0


def read_end_slopes(words: Words, model: Model) -> Floats:
    table = read_numbers(words).reshape(-1, len(model.outputs), 2)
    return _by_scaled_side(table.T, model)


def _by_scaled_side(slopes: Floats, model: Model) -> Floats:
    """A negative scale swaps a feature's ends."""
    return np.where([item.scale > 0 for item in model.network_inputs], slopes, slopes[::-1])


def read_numbers(words: Words) -> Floats:
    return shortest(words.view(np.float32).astype(float), single)


def read_parameters(words: Words, layout: ImageLayout) -> dict[str, Any]:
    return layout.split_rows(read_numbers(words).reshape(layout.outputs, layout.row_words))


def read_centers(words: Words, layout: ImageLayout) -> dict[str, Any]:
    values = words.view(np.float32).astype(float)
    if layout.temporal:
        table = values.reshape(layout.centers, 2)
    else:
        table = layout.from_blocks(values, layout.dimensions + 1)
    sigmas = np.sqrt(_numerator(layout) / -table[:, -1])
    return {
        "centers": shortest(table[:, :-1], _centers),
        "sigmas": shortest(sigmas, lambda values: _coefficients(values, layout)),
    }


def _centers(centers: Floats) -> Singles:
    return single(np.where(np.abs(centers) < _LEAST_CENTER, _LEAST_CENTER, centers))


def _numerator(layout: ImageLayout) -> float:
    return LOG2_E if layout.temporal else LOG2_E / 2


def _coefficients(sigmas: Floats, layout: ImageLayout) -> Singles:
    with np.errstate(divide="ignore", over="ignore"):
        return single(np.maximum(_numerator(layout) / sigmas**2, _TINY))


def _check_input(item: Input, row: Singles) -> None:
    low, high, offset, scale = row.astype(float)
    largest = max(abs(low), abs(high), abs(offset))
    if abs(scale) < _TINY or max(abs(low - offset), abs(high - offset)) > min(
        _FARTHEST / abs(scale), float(np.finfo(np.float32).max)
    ):
        raise InputError(f"input {item.name!r} has a scale that float32 can't work with")
    step = float(np.spacing(single(largest / 2))) * 2
    if item.min < item.max and high - low < _LEAST_LEVELS * step:
        raise InputError(
            f"float32 can't resolve input {item.name!r}: it runs from {item.min:.12g} to "
            f"{item.max:.12g}, and near {largest:.3g} float32 moves in steps of {step:g}. "
            "Subtract a starting value from it first"
        )
