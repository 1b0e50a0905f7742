"""The formats of a model's columns, and keeping to those of a model that it is to be like."""

from dataclasses import replace

from msgspec import structs

from rbfhil.data.blank import refuse_unlike
from rbfhil.errors import InputError
from rbfhil.exact.compiler import FIXED_GOAL, FIXED_LIMIT, compile_model, fixed_point_cost
from rbfhil.exact.fixed_image import choose_steps
from rbfhil.model.contract import is_same_period
from rbfhil.model.model import Model
from rbfhil.train.recipe import Recipe

_START_AFRESH = "Train without --like, and build the firmware with the new export"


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


def suits_fixed_point(model: Model, recipe: Recipe) -> bool:
    try:
        return fixed_point_cost(in_formats(model, recipe)).fraction_of_range <= FIXED_GOAL
    except InputError:
        return False


def in_formats(model: Model, recipe: Recipe) -> Model:
    """With the fixed-point formats of the model that it is to be like, if that has any."""
    if not (recipe.like and recipe.is_fixed):
        return model
    kept = compile_model(recipe.like, "fixed").model.fixed
    assert kept
    formats = structs.replace(kept, steps=choose_steps(model, kept.input_bits))
    return replace(model, arithmetic="fixed", fixed=formats)


def kept_like(model: Model, like: Model) -> Model:
    """A log with no clock is taken to have the other model's sample period, as is one near it."""
    own, other = model.sample_period, like.sample_period
    if model.needs_sample_period and (not (own and other) or is_same_period(own, other)):
        model = replace(model, sample_period=other)
    refuse_unlike(model, compile_model(like, model.arithmetic).model)
    return model
