"""A model's columns: their names, units and ranges, and the formats of their values."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TypeVar

import numpy as np
from msgspec import structs

from rbfhil.arrays import Floats
from rbfhil.data import TrainingSet
from rbfhil.data.names import folded, same_unit, split_unit
from rbfhil.errors import InputError
from rbfhil.exact.compiler import FIXED_LIMIT, compile_model, fixed_point_cost
from rbfhil.exact.fixed_image import choose_steps
from rbfhil.model.contract import Contract, is_same_period
from rbfhil.model.model import Input, Model, Output
from rbfhil.train.recipe import Recipe

_Signal = TypeVar("_Signal", Input, Output)

# Whole numbers are a converter's counts if rounding a fraction would cost under 0.1% of their span,
# or if there are more of them than anyone would set by hand.
_SPAN_OF_COUNTS = 500
_LEVELS_OF_COUNTS = 128
_START_AFRESH = "Train without --like, and build the firmware with the new export"


def named_model(data: TrainingSet, like: Model | None = None) -> Model:
    """A model that has the columns' names and ranges, and computes nothing yet."""
    inputs = tuple(_input(data, index) for index in range(len(data.input_names)))
    least, most = data.targets.min(axis=0).tolist(), data.targets.max(axis=0).tolist()
    outputs = tuple(map(Output, data.output_names, data.output_units, least, most))
    model = blank_model(inputs, outputs, data)
    return _named_like(model, like, data) if like else model


def blank_model(inputs: Sequence[Input], outputs: Sequence[Output], data: TrainingSet) -> Model:
    return Model(
        tuple(inputs),
        tuple(outputs),
        centers=np.zeros((0, len(inputs))),
        sigmas=np.zeros(0),
        weights=np.zeros((len(outputs), 0)),
        bias=np.zeros(len(outputs)),
        horizon=data.horizon,
        classifies=data.classifies,
    )


def _input(data: TrainingSet, index: int) -> Input:
    channels = data.input_lags.count(0)
    values = data.inputs[:, index % channels :: channels]  # A channel's lags share one range.
    return Input(
        data.input_names[index],
        offset=0,
        scale=1,
        min=float(values.min()),
        max=float(values.max()),
        unit=data.input_units[index],
        lag=data.input_lags[index],
        whole=_are_counts(values),
    )


def _are_counts(values: Floats) -> bool:
    """Whether these are a converter's readings. Round setpoints are not: 23.4 lies between them."""
    if (values != np.rint(values)).any():
        return False
    return bool(np.ptp(values) >= _SPAN_OF_COUNTS or len(np.unique(values)) >= _LEVELS_OF_COUNTS)


def in_arithmetic(model: Model, recipe: Recipe) -> Model:
    """The model as it is saved. Refuses one that can't run in the formats that it must keep."""
    if not recipe.is_fixed:
        compile_model(model, "float32")
        return model
    if not recipe.like:
        return compile_model(model, "fixed").to_model()
    model = in_formats(model, recipe)
    try:
        cost = fixed_point_cost(model)
    except InputError as error:
        message = "these rows go beyond the fixed point formats that --like keeps"
        raise InputError(f"{message}. {_START_AFRESH}") from error
    if cost.fraction_of_range > FIXED_LIMIT:
        raise InputError(
            f"in the fixed point formats that --like keeps, the model would be off by "
            f"{cost.fraction_of_range:.2%} of its range. {_START_AFRESH}"
        )
    return compile_model(model).to_model()


def in_formats(model: Model, recipe: Recipe) -> Model:
    """With the fixed-point formats of the model that it is to be like, if that has any."""
    if not (recipe.like and recipe.is_fixed):
        return model
    kept = compile_model(recipe.like).model.fixed
    assert kept
    formats = structs.replace(kept, steps=choose_steps(model, kept.input_bits))
    return replace(model, arithmetic="fixed", fixed=formats)


def _named_like(model: Model, like: Model, data: TrainingSet) -> Model:
    """With `like`'s own spelling of each name and unit, once they are known to be the same."""
    if (len(model.inputs), len(model.outputs)) == (len(like.inputs), len(like.outputs)):
        inputs = (
            structs.replace(_spelt_like(item, other), whole=other.is_count and item.whole)
            for item, other in zip(model.inputs, like.inputs, strict=True)
        )
        outputs = map(_spelt_like, model.outputs, like.outputs)
        model = replace(model, inputs=tuple(inputs), outputs=tuple(outputs))
    bare = [structs.replace(item, period=None) for item in like.inputs]
    outputs_alone = [Output(item.name, item.unit) for item in like.outputs]
    _refuse_unlike(model, replace(blank_model(bare, outputs_alone, data), horizon=like.horizon))
    return model


def kept_like(model: Model, like: Model) -> Model:
    """A log with no clock is taken to have the other model's sample period, as is one near it."""
    own, other = model.sample_period, like.sample_period
    if model.needs_sample_period and (not (own and other) or is_same_period(own, other)):
        model = replace(model, sample_period=other)
    _refuse_unlike(model, like)
    return model


def _refuse_unlike(model: Model, like: Model) -> None:
    contract, wanted = (Contract.of(compile_model(each).model) for each in (model, like))
    if differences := contract.differences_from(wanted):
        raise InputError(f"the model would not be like the other: {'; '.join(differences)}")


def _spelt_like(item: _Signal, other: _Signal) -> _Signal:
    """A column with no unit is taken to be in the other's."""
    name, unit = split_unit(other.name)
    unit = other.unit or unit
    same_name = folded(split_unit(item.name)[0]) == folded(name)
    if same_name and (not item.unit or not unit or same_unit(item.unit, unit)):
        return structs.replace(item, name=other.name, unit=other.unit)
    return item
