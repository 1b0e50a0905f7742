"""What a model must be to be a table, and how its knots keep spanning its range."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any

import msgspec

from rbfhil.errors import InputError
from rbfhil.model.stages import Octaves, Turn
from rbfhil.model.table import KNOT_ROUNDING, MAX_ENTRIES, MAX_TABLE_INPUTS, continued

if TYPE_CHECKING:
    from rbfhil.model.model import Feature, Input, Model


def check_table(model: Model) -> None:
    """For a network, that it has nothing of a table's."""
    stages = [stage for feature in model.features for stage in feature.stages]
    spacings = [stage for stage in stages if isinstance(stage, Octaves | Turn)]
    if not model.is_table:
        if model.knots or spacings:
            raise InputError("only a table has knots, or the stages octaves and turn")
        return
    others = {
        "centers": len(model.centers),
        "linear term": model.linear is not None,
        "projection": model.projection is not None,
        "end slopes": model.end_slopes is not None,
        "logarithmic output": model.exponentiates,
        "lags": model.is_series,
        "classes": model.classifies,
        **{f"stage {stage.name}": stage not in spacings for stage in stages},
    }
    if unfit := [name for name, is_there in others.items() if is_there]:
        raise InputError(f"a table takes no {unfit[0]}")
    if model.arithmetic != "fixed":
        raise InputError('a table is in fixed point: it must say "arithmetic": "fixed"')
    if len(model.inputs) > MAX_TABLE_INPUTS:
        raise InputError(f"a table has 1 to {MAX_TABLE_INPUTS} inputs, not {len(model.inputs)}")
    if len(model.knots) != len(model.inputs) or min(model.knots) < 2:
        raise InputError("knots must give a number for each input of a table, from 2 up")
    _check_entries(model.knots)
    names = [item.name for item in model.inputs]
    if model.features and [feature.input for feature in model.features] != names:
        raise InputError("a table's features are one for each input, in their order")
    for item, feature in zip(model.inputs, model.features, strict=False):
        _check_spacing(item, feature)
    for item, count in zip(model.network_inputs, model.knots, strict=True):
        _check_knots(item, count)


def knots_over(model: Model, seen: list[Any]) -> dict[str, Any]:
    """A table's fields for what it is to see, whose offsets change in place."""
    added = [
        (0, 0) if raw.period else _knots_lacking(item, count)
        for raw, item, count in zip(model.inputs, seen, model.knots, strict=True)
    ]
    for index, (item, (below, _)) in enumerate(zip(seen, added, strict=True)):
        seen[index] = msgspec.structs.replace(item, offset=item.offset - below / item.scale)
    knots = tuple(count + sum(more) for count, more in zip(model.knots, added, strict=True))
    _check_entries(knots)
    return {"knots": knots, "weights": continued(model.knots, model.weights, added)}


def _knots_lacking(item: Input | Feature, count: int) -> tuple[int, int]:
    """Below and above the `count` that a table has, for them to span this range."""
    low, high = ((end - item.offset) * item.scale for end in (item.min, item.max))
    below, above = (math.ceil(past - KNOT_ROUNDING) for past in (-low, high - (count - 1)))
    return max(below, 0), max(above, 0)


def _check_entries(knots: tuple[int, ...]) -> None:
    if math.prod(knots) > MAX_ENTRIES:
        raise InputError(f"a table has up to {MAX_ENTRIES:,} entries, not {math.prod(knots):,}")


def _check_spacing(item: Input, feature: Feature) -> None:
    if feature.stages not in ([(Turn(item.period),)] if item.period else [(), (Octaves(),)]):
        raise InputError(
            f"a table can't take {feature.chain}: a periodic input has the stage turn, "
            "with its period, and any other has octaves or none"
        )
    low, high = feature.chain.bounds(item.min, item.max)[-1]
    if max(abs(feature.min - low), abs(feature.max - high)) * feature.scale > KNOT_ROUNDING:
        raise InputError(f"by its input's range, {feature.chain} runs from {low!r} to {high!r}")


def _check_knots(item: Input, count: int) -> None:
    if math.frexp(item.scale)[0] != 0.5:
        raise InputError(
            f"a table's knots lie a power of two apart, so {item.name} can't have "
            f"the scale {item.scale:g}"
        )
    if item.period and (item.offset, item.scale * item.period) != (0, count):
        raise InputError(
            f"the {count} knots of {item.name} make one turn, so its feature turn needs "
            f"the offset 0 and the scale {count}"
        )
    if not item.period and any(_knots_lacking(item, count)):
        raise InputError(
            f"the knots of {item.name} run from {item.offset:g} to "
            f"{item.offset + (count - 1) / item.scale:g}, and must span its range"
        )
