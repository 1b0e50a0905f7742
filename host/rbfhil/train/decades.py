"""Which targets are fitted in their logarithm, and what becomes of the rows that have none."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from rbfhil.arrays import Mask
from rbfhil.data import TrainingSet
from rbfhil.data.names import meant
from rbfhil.data.table import count, name_lines
from rbfhil.errors import InputError
from rbfhil.exact.compiler import FIXED_GOAL
from rbfhil.exact.prediction import predict
from rbfhil.model.model import Model
from rbfhil.train.auto.growing_noise import suits_a_logarithm
from rbfhil.train.recipe import Recipe
from rbfhil.train.unusable import without_samples

_WIDEST_IN_FIXED_POINT = FIXED_GOAL * 2**30  # The ratio of an output's ends that its format holds.


def required(data: TrainingSet, recipe: Recipe) -> list[int]:
    """The outputs that the user wants logarithmic, or that are so in the model to be like."""
    outputs = range(len(data.output_names))
    asked = list(outputs if recipe.logarithmic else data.logarithmic)
    for index in asked:
        if why := _obstacle(data, recipe, index):
            raise InputError(f"can't fit log({data.classifies or data.output_names[index]}): {why}")
    if not recipe.like or recipe.logarithmic is False:
        return asked
    kept = (index for index, item in enumerate(recipe.like.outputs) if item.logarithmic)
    return sorted({*asked, *(index for index in kept if not _obstacle(data, recipe, index))})


def optional(data: TrainingSet, recipe: Recipe) -> list[int]:
    """The other outputs that the trainer may make logarithmic, with no row lost."""
    least = data.targets.max(axis=0) / _WIDEST_IN_FIXED_POINT * recipe.is_fixed
    fits = data.targets.min(axis=0) > least.clip(0)
    return [index for index in _left_open(data, recipe) if fits[index]]


def by_default(data: TrainingSet, recipe: Recipe) -> list[int]:
    """The required outputs, and those optional ones whose noise grows over decades."""
    suited = (index for index in optional(data, recipe) if suits_a_logarithm(data, index))
    return sorted([*required(data, recipe), *suited])


def with_logarithms(data: TrainingSet, outputs: Sequence[int]) -> TrainingSet:
    """With just these outputs logarithmic, and without the rows in which one has no logarithm."""
    data = replace(data, logarithmic=tuple(outputs))
    if not (lost := _have_no_logarithm(data, outputs)).any():
        return data
    if not (~lost).any() or not np.ptp(data.inputs[~lost], axis=0).any():
        names = " and ".join(data.output_names[index] for index in outputs)
        raise InputError(f"a logarithm needs rows at two places or more with {names} above zero")
    return without_samples(data, lost)


def notes_on_zeros(data: TrainingSet, recipe: Recipe, model: Model) -> Iterator[str]:
    """On the targets at or below zero among all the log's rows: that they were left out, or that
    they stood in the way of a logarithm."""
    for index, item in enumerate(model.outputs):
        if not (zeros := _have_no_logarithm(data, [index])).any():
            continue
        rows = f"{count(int(zeros.sum()), 'row')} in which {item.name} is zero or less"
        rows += f" ({name_lines(data.lines[zeros])})"
        if item.logarithmic:
            yield (
                f"Left out {rows}: a logarithmic output never gets there, and the stated error is "
                f"without them.{_readings(model, index, data, zeros)}"
            )
        elif index in _left_open(data, recipe) and suits_a_logarithm(data, index):
            yield (
                f"{item.name} spans decades and its noise grows with it, so its low end would do "
                f"better with --target 'log({item.name})'. That would leave out the {rows}."
            )


def _left_open(data: TrainingSet, recipe: Recipe) -> list[int]:
    if recipe.like or recipe.is_classic or recipe.logarithmic is not None:
        return []
    others = (index for index in range(len(data.output_names)) if index not in data.logarithmic)
    return [index for index in others if not _obstacle(data, recipe, index)]


def _obstacle(data: TrainingSet, recipe: Recipe, index: int) -> str:
    """Why this output can't be logarithmic, whatever its values. Or else nothing."""
    periodic = [meant(name, data.output_names) for name in recipe.period or ()]
    wraps = recipe.like.outputs[index].period if recipe.like else None
    reasons = {
        "classes have no logarithm": data.classifies,
        "--lags and --horizon take no logarithmic target": data.horizon or any(data.input_lags),
        "a target with a --period has no logarithm": wraps or data.output_names[index] in periodic,
        "the unit for --like is built without exp. Export the firmware's model again "
        "`--with exp`, and give --like the file that `rbfhil pull` then writes": (
            not recipe.may_use("exp")
        ),
    }
    return next((reason for reason, applies in reasons.items() if applies), "")


def _have_no_logarithm(data: TrainingSet, outputs: Sequence[int]) -> Mask:
    return np.asarray((data.targets[:, list(outputs)] <= 0).any(axis=1))


def _readings(model: Model, index: int, data: TrainingSet, rows: Mask) -> str:
    """What a device will show in zero air, say, and whether it will flag that."""
    inputs, starts, own = data.inputs, None, np.flatnonzero(rows)
    if model.keeps_state and data.timeline:
        log = data.timeline()
        inputs, starts, own = log.inputs, log.starts, log.order[rows]
    found = predict(model, inputs, starts=starts)
    if not len(values := found.outputs[own[found.computed[own]], index]):
        return " The model refuses their inputs."
    ends = " to ".join(dict.fromkeys(f"{each:.3g}" for each in (values.min(), values.max())))
    reading = f"{ends} {model.outputs[index].unit}".rstrip()
    flagged = int((~found.in_range[own]).sum())
    return f" There the model gives {reading}, and flags {flagged:,} of them as out of range."
