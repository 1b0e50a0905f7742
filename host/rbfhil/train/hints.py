"""What a log can't tell, and what its errors say of options that were not given."""

from itertools import compress
from typing import Any

import numpy as np

from rbfhil.arrays import Floats, figures, rms, spaced, unit_box
from rbfhil.fitting.places import levels_of
from rbfhil.model import formula
from rbfhil.model.model import Model
from rbfhil.train.auto.filters import FEWEST_ROWS, suggests_a_lag
from rbfhil.train.auto.friction import angles_with_friction
from rbfhil.train.auto.hysteresis import behind_backlashes, seems_hysteretic
from rbfhil.train.auto.one_speed import lags_at_one_speed
from rbfhil.train.auto.screening import Screening
from rbfhil.train.loops import LoopedPath
from rbfhil.train.recipe import Recipe
from rbfhil.train.signal_path import SignalPath

_MOST_ROWS = 200_000  # Running every filter over more would take longer than training.
_SEAM = 0.8  # Of the target's range. A jump as large between neighbors is hardly a sensor's.
_STEP = 0.25  # Of that range. Larger steps are no part of a smooth curve.
_MOST_STRAYS = 0.04  # The share of steps that may be larger, as those to and from a glitch are.


def hints(path: SignalPath, model: Model, recipe: Recipe) -> dict[str, Any]:
    """Those that apply, as keys of the training record."""
    data = path.data
    if recipe.is_classic or data.classifies:
        return _of_state(path, recipe)
    found = _of_a_curve(path, model) if path.rows.is_curve else {}
    may_filter = data.timeline and not (recipe.like or found.get("seems_to_wrap"))
    if may_filter and len(data.inputs) <= _MOST_ROWS:
        found |= _of_the_past(path, model, recipe, bool(found.get("inseparable")))
    return {key: value for key, value in (found | _of_state(path, recipe)).items() if value}


def _of_a_curve(path: SignalPath, model: Model) -> dict[str, Any]:
    data, rows = path.data, path.rows
    drawn = spaced(len(data.inputs), _MOST_ROWS)
    targets = zip(model.outputs, data.targets[drawn].T, strict=True)
    inputs = zip(path.sources, rows.inputs.T, strict=True)
    return {
        "seems_to_wrap": [
            item.name for item, each in targets if _seems_to_wrap(data.inputs[drawn], each)
        ],
        "two_levels": [name for name, column in inputs if _has_two_levels(column)],
        "inseparable": list(compress(path.sources, map(any, rows.tied))),
    }


def _of_the_past(
    path: SignalPath, model: Model, recipe: Recipe, inseparable: bool
) -> dict[str, Any]:
    """What the errors say of a lag, and of the direction of travel."""
    is_typed = any(chain.travel for chain in path.data.chains)
    loops, also_lags = behind_backlashes(path) if is_typed else (False, False)
    if also_lags and not loops:
        return {"backlash_for_a_lag": True}
    may_advise = path.rows.is_curve and not recipe.filters
    if not (may_advise or any(item.period for item in path.inputs)):
        return {}
    outputs = formula.evaluate(model.in_logarithms(), path.data.inputs)
    residuals = formula.difference(model, outputs, formula.logarithms(model, path.data.targets))
    if not may_advise:
        has_backlash = any(feature.chain.travel for feature in model.features)
        return (
            {} if has_backlash else {"angles_with_friction": angles_with_friction(path, residuals)}
        )
    if not model.keeps_state:
        loops, also_lags = seems_hysteretic(path, residuals)
    # Where inputs move together, one tells the time, and so does any filter.
    may_lag = not inseparable and (also_lags or not loops)
    return {
        "seems_to_lag": may_lag and suggests_a_lag(Screening(path), residuals),
        "seems_hysteretic": loops and not is_typed,
    }


def _of_state(path: SignalPath, recipe: Recipe) -> dict[str, Any]:
    one_speed = bool(recipe.filters) and lags_at_one_speed(path)
    found = {
        "too_short_for_lags": bool(recipe.filters) and len(path.data.inputs) < FEWEST_ROWS,
        "only_one_speed": one_speed,
    }
    if not isinstance(path, LoopedPath):
        return found
    may_be_a_lag = any(loop.may_be_a_lag for loop in path.loops)
    return found | {
        "inner_loops": figures(rms(path.inner_loops)),
        "only_one_speed": one_speed or may_be_a_lag,
    }


def _has_two_levels(column: Floats) -> bool:
    """A flag of 0 and 1 has nothing between its levels to be unsure of."""
    levels = levels_of(unit_box(column))
    return levels is not None and levels.max() == 1 and not np.isin(column, (0, 1)).all()


def _seems_to_wrap(values: Floats, target: Floats) -> bool:
    """Whether, along some input, the target runs smoothly off one end of its range and comes back
    at the other. If it runs along another with no jump, it is a sweep that was repeated."""
    span, wraps = np.ptp(target), False
    if np.diff(np.sort(target)).max() >= _STEP * span:
        return False  # A real step leaves the middle of the range empty.
    # In the file's order, a grid's rows with the same input would climb and fall back too.
    shuffled = np.random.default_rng(0).permutation(len(target))
    for column in values.T:
        steps = np.diff(target[np.lexsort([shuffled, column])]) / span
        seams, smooth = np.abs(steps) > _SEAM, np.abs(steps) < _STEP
        turns, travel = np.sign(steps[seams]).sum(), steps[smooth].sum()
        if abs(travel) > _SEAM and np.mean(~seams & ~smooth) <= _MOST_STRAYS:
            if not turns:
                return False
            wraps |= bool(turns * travel < 0)
    return wraps
