"""Which targets are fitted in their logarithm, and what becomes of the rows that have none."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from rbfhil.arrays import Floats, Mask
from rbfhil.data import TrainingSet
from rbfhil.data.names import meant
from rbfhil.data.table import count, name_lines
from rbfhil.errors import InputError
from rbfhil.exact.compiler import FIXED_GOAL
from rbfhil.exact.prediction import predict
from rbfhil.model.model import Model
from rbfhil.train.auto.growing_noise import spans_decades, suits_a_logarithm
from rbfhil.train.near_zero import near_zero
from rbfhil.train.recipe import Recipe
from rbfhil.train.signal_path import SignalPath
from rbfhil.train.tolerance_score import with_share_at_zero
from rbfhil.train.trained import Trained
from rbfhil.train.unusable import without_rows

_WIDEST_IN_FIXED_POINT = FIXED_GOAL * 2**30  # The ratio of an output's ends that its format holds.
_WIDE_TOLERANCE = 10.0  # The ratio of its ends. Up to this, weighing the rows does as well.
_READS_ZERO = 0.005  # Of the top of the range: about as far off as a plain fit is at zero.
_ODD_ZEROS, _DROPOUTS = 0.1, 0.01  # Of the rows at zero, and of all rows: these may be glitches.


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


def by_default(data: TrainingSet, recipe: Recipe) -> list[int]:
    """The required outputs, and those others whose noise grows over decades."""
    suited = (index for index in _left_open(data, recipe) if suits_a_logarithm(data, index))
    optional = (index for index in suited if _is_optional(data, recipe, index))
    return sorted([*required(data, recipe), *optional])


def refuse_a_table_blind_to_decades(data: TrainingSet, recipe: Recipe) -> None:
    """A table has no logarithm to give the low decades their weight. Only a tolerance can."""
    if not recipe.is_table or recipe.tolerance is not None or recipe.logarithmic is False:
        return
    for_gaussians = replace(recipe, kernel="gaussian", entries=None, like=None)
    for index in _left_open(data, for_gaussians):
        if suits_a_logarithm(data, index):
            raise InputError(
                f"{data.output_names[index]} spans decades, and a table would be far off at its "
                "low end. Give a --tolerance in percent of reading, such as 1%rdg, or "
                "--no-logarithmic if only the absolute error matters"
            )


def misreads_zero(data: TrainingSet, recipe: Recipe, model: Model) -> bool:
    """Whether a logarithm that nobody asked for fails the rows that it left out. They are in the
    log because the device will meet them, so it must read next to nothing there."""
    for index in _left_open(data, recipe):
        if not (model.outputs[index].logarithmic and (zeros := near_zero(data, index)).any()):
            continue
        values, in_range = _readings(model, index, data, zeros)
        others = data.targets[~zeros, index]
        allowed = min(2 * others.min(), _READS_ZERO * others.max())
        wrong = ~(values - data.targets[zeros, index].clip(0) <= allowed)
        are_dropouts = in_range[wrong].all() and wrong.sum() <= _DROPOUTS * len(zeros)
        if wrong.mean() > _ODD_ZEROS and not are_dropouts:
            return True
    return False


def judged_at_zero(data: TrainingSet, trained: Trained) -> Trained:
    """A tolerance that allows some error at zero holds for the rows that a logarithm left out."""
    asked = [(index, each) for index, each in enumerate(trained.path.tolerances) if each]
    if not (scores := list(trained.facts.get("tolerance", ()))):
        return trained
    for place, (index, tolerance) in enumerate(asked):
        is_logged = trained.model.outputs[index].logarithmic
        if is_logged and tolerance.at(0) and (zeros := near_zero(data, index)).any():
            values, targets = _readings(trained.model, index, data, zeros)[0], data.targets[zeros]
            errors = np.nan_to_num(values - targets[:, index], nan=data.targets[:, index].max())
            shares = np.abs(errors) / tolerance.at(targets[:, index])
            row = shares.argsort()[-1 - int(_ODD_ZEROS * len(shares))]
            scores[place] = with_share_at_zero(scores[place], shares[row], data.inputs[zeros][row])
    return replace(trained, facts=trained.facts | {"tolerance": scores})


def worth_both(data: TrainingSet, recipe: Recipe, path: SignalPath) -> list[int]:
    """The optional outputs whose tolerance may be met either way: those that this path has as
    logarithms, and those that are allowed far less at their low end."""
    ends = np.array([path.targets.min(axis=0), path.targets.max(axis=0)])
    low, high = path.allowed(ends)
    wide = [item.logarithmic for item in path.outputs] | (high > _WIDE_TOLERANCE * low)
    judged = (index for index in _left_open(data, recipe) if path.tolerances[index] and wide[index])
    return [index for index in judged if _is_optional(data, recipe, index)]


def rows_lost(data: TrainingSet, outputs: Sequence[int]) -> Mask:
    """If these outputs are logarithmic."""
    lost = np.zeros(len(data.targets), bool)
    for index in outputs:
        lost |= near_zero(data, index)
    return lost


def with_logarithms(data: TrainingSet, outputs: Sequence[int]) -> TrainingSet:
    """With just these outputs logarithmic, and without the rows in which one has no logarithm."""
    data = replace(data, logarithmic=tuple(outputs))
    if not (lost := rows_lost(data, outputs)).any():
        return data
    if not (~lost).any() or not np.ptp(data.inputs[~lost], axis=0).any():
        names = " and ".join(data.output_names[index] for index in outputs)
        raise InputError(f"a logarithm needs rows at two places or more with {names} above zero")
    return without_rows(data, lost)


def notes_on_decades(data: TrainingSet, recipe: Recipe, model: Model) -> Iterator[str]:
    """On the targets at or near zero that a logarithm left out, or on what stood in its way."""
    for index, item in enumerate(model.outputs):
        is_open = not item.logarithmic and index in _left_open(data, recipe)
        if not (item.logarithmic or (is_open and spans_decades(data, index))):
            continue
        zeros = near_zero(data, index)
        is_too_wide = not zeros.all() and _is_too_wide(data.targets[~zeros, index], recipe)
        if is_open and is_too_wide and suits_a_logarithm(data, index):
            yield (
                f"{item.name} spans more decades than fixed point holds, so it was not fitted in "
                "its logarithm, and its low decades are lost in the stated error. Use float32, or "
                "a narrower range."
            )
            continue
        if not zeros.any():
            continue
        rows = f"{count(int(zeros.sum()), 'row')} in which {item.name} is "
        most = data.targets[zeros, index].max()
        rows += (
            f"{most:.3g} or less, too near zero to know in percent" if most > 0 else "zero or less"
        )
        rows += f" ({name_lines(data.lines[zeros])})"
        if item.logarithmic:
            remedy = " --no-logarithmic keeps them." if index in _left_open(data, recipe) else ""
            yield (
                f"Left out {rows}: a logarithmic output never gets to zero, and the stated error "
                f"is without them. {_said_of(model, index, data, zeros)}{remedy}"
            )
        elif suits_a_logarithm(data, index):
            yield (
                f"{item.name} spans decades and its noise grows with it, so its low end would do "
                f"better with --target 'log({item.name})'. That would leave out the {rows}."
            )


def _is_optional(data: TrainingSet, recipe: Recipe, index: int) -> bool:
    """Whether its format would hold this output, and no other output would lose a row by it."""
    zeros = near_zero(data, index)
    if zeros.all() or (zeros.any() and len(data.output_names) > 1):
        return False
    return not _is_too_wide(data.targets[~zeros, index], recipe)


def _is_too_wide(targets: Floats, recipe: Recipe) -> bool:
    return recipe.is_fixed and bool(targets.max() >= _WIDEST_IN_FIXED_POINT * targets.min())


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
        "a table takes no logarithmic target": recipe.is_table,
        "a target with a --period has no logarithm": wraps or data.output_names[index] in periodic,
        "the unit for --like is built without exp. Export the firmware's model again "
        "`--with exp`, and give --like the file that `rbfhil pull` then writes": (
            not recipe.may_use("exp")
        ),
    }
    return next((reason for reason, applies in reasons.items() if applies), "")


def _readings(model: Model, index: int, data: TrainingSet, rows: Mask) -> tuple[Floats, Mask]:
    """What a device gives for these rows, or NaN if it refuses, and whether they are in range."""
    inputs, starts, own = data.inputs, None, np.flatnonzero(rows)
    if model.keeps_state and data.timeline:
        log = data.timeline()
        inputs, starts, own = log.inputs, log.starts, log.order[rows]
    found = predict(model, inputs, starts=starts)
    computed = found.computed[own]
    return np.where(computed, found.outputs[own, index], np.nan), found.in_range[own] & computed


def _said_of(model: Model, index: int, data: TrainingSet, rows: Mask) -> str:
    """What a device will show in zero air, say, and whether it will flag that."""
    values, in_range = _readings(model, index, data, rows)
    if np.isnan(values).all():
        return "The model refuses their inputs."
    ends = dict.fromkeys(f"{each:.3g}" for each in (np.nanmin(values), np.nanmax(values)))
    reading = f"{' to '.join(ends)} {model.outputs[index].unit}".rstrip()
    flagged = int((~in_range).sum())
    return f"There the model gives {reading}, and flags {flagged:,} of them as out of range."
