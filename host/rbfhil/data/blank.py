"""A training set's columns, with their names, units and ranges, as a model yet to be fitted."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TypeVar

import numpy as np
from msgspec import structs

from rbfhil.arrays import Floats
from rbfhil.data.names import folded, same_unit, split_unit
from rbfhil.data.training import TrainingSet
from rbfhil.errors import InputError
from rbfhil.exact.compiler import compile_model
from rbfhil.model.contract import Contract
from rbfhil.model.model import Input, Model, Output

_Signal = TypeVar("_Signal", Input, Output)

# Whole numbers are a converter's counts if rounding a fraction would cost under 0.1% of their span,
# or if there are more of them than anyone would set by hand, and no script set them.
_SPAN_OF_COUNTS = 500
_LEVELS_OF_COUNTS = 128


def named_model(data: TrainingSet, like: Model | None = None) -> Model:
    """To be `like` another, it must have that one's columns, and spells them as that one does."""
    inputs = [_input(data, index) for index in range(len(data.input_names))]
    least, most = data.targets.min(axis=0).tolist(), data.targets.max(axis=0).tolist()
    outputs = list(map(Output, data.output_names, data.output_units, least, most))
    if not like:
        return blank_model(inputs, outputs, data)
    if (len(inputs), len(outputs)) == (len(like.inputs), len(like.outputs)):
        inputs = [
            structs.replace(_spelt_like(item, other), whole=other.is_count and item.whole)
            for item, other in zip(inputs, like.inputs, strict=True)
        ]
        outputs = list(map(_spelt_like, outputs, like.outputs))
    model = blank_model(inputs, outputs, data)
    # Only what the log decides can be compared yet: no period, stage or format.
    bare = [structs.replace(item, period=None) for item in like.inputs]
    outputs_alone = [Output(item.name, item.unit) for item in like.outputs]
    refuse_unlike(model, replace(blank_model(bare, outputs_alone, data), horizon=like.horizon))
    return model


def refuse_unlike(model: Model, like: Model) -> None:
    contract, wanted = (Contract.of(compile_model(each).model) for each in (model, like))
    if differences := contract.differences_from(wanted):
        raise InputError(f"the model would not be like the other: {'; '.join(differences)}")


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
    levels, rows = np.unique(values, return_counts=True)
    # A script steps through each value equally often. So does a table of a whole converter.
    is_swept = not (np.ptp(rows) or np.diff(levels, 2).any())
    is_swept &= not Input("", 0, 1, float(levels[0]), float(levels[-1])).is_count
    return bool(
        np.ptp(levels) >= _SPAN_OF_COUNTS or (len(levels) >= _LEVELS_OF_COUNTS and not is_swept)
    )


def _spelt_like(item: _Signal, other: _Signal) -> _Signal:
    """A column with no unit is taken to be in the other's."""
    name, unit = split_unit(other.name)
    unit = other.unit or unit
    same_name = folded(split_unit(item.name)[0]) == folded(name)
    if same_name and (not item.unit or not unit or same_unit(item.unit, unit)):
        return structs.replace(item, name=other.name, unit=other.unit)
    return item
