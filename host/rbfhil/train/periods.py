"""Inputs and outputs that wrap around, such as angles."""

from collections.abc import Mapping, Sequence

import numpy as np
from msgspec import structs

from rbfhil.arrays import Floats, spaced
from rbfhil.model.model import Input, Output
from rbfhil.train.dataset import MANY_ROWS

_MOST_TURNS = 64  # A stepper's 50 pole pairs are the most that a common motor has.
_ALIKE = 0.02  # Evenly spaced rows can't tell some numbers of turns apart. The fewest is meant.
_OVERSHOOT = 0.05  # Of a period: how far noise may take a reading below zero.


def with_periods(
    inputs: Sequence[Input],
    outputs: Sequence[Output],
    periods: Mapping[str, float],
    values: Floats,
    targets: Floats,
) -> tuple[list[Input], list[Output]]:
    """With these periods, by name. A periodic output follows the input that it turns with."""
    inputs = [
        _periodic_input(item, periods[item.name]) if item.name in periods else item
        for item in inputs
    ]
    rows = spaced(len(values), MANY_ROWS)
    return inputs, [
        _periodic_output(item, periods[item.name], column, inputs, values[rows])
        if item.name in periods
        else item
        for item, column in zip(outputs, targets[rows].T, strict=True)
    ]


def unwrapped(
    inputs: Sequence[Input], outputs: Sequence[Output], values: Floats, targets: Floats
) -> Floats:
    """The targets with no seam: each periodic one less the angle that it follows, in one piece."""
    smooth = targets.copy() if any(item.period for item in outputs) else targets
    for column, item in zip(smooth.T, outputs, strict=True):
        if not item.period:
            continue
        if item.follows:
            axis = [each.name for each in inputs].index(item.follows)
            column -= item.turns * item.period * values[:, axis] / (inputs[axis].period or np.inf)
        if len(inputs) == 1 and not inputs[0].period:
            order = values[:, 0].argsort()  # It may make several turns along its one input.
            column[order] = np.unwrap(column[order], period=item.period)
            continue
        ordered = np.sort(column % item.period)
        gaps = np.diff(ordered, append=ordered[0] + item.period)
        seam = ordered[gaps.argmax()] + gaps.max() / 2 - item.period
        column[:] = (column - seam) % item.period + seam
    return smooth


def _periodic_input(item: Input, period: float) -> Input:
    start = _start(item.min, period)
    low, high = min(item.min, start), max(item.max, start + period)
    return structs.replace(item, period=period, min=low, max=high)


def _periodic_output(
    item: Output, period: float, target: Floats, inputs: Sequence[Input], values: Floats
) -> Output:
    start = _start(target.min(), period)
    item = structs.replace(item, period=period, period_start=start, min=start, max=start + period)
    ways = [(item, target / period)]
    for turns in (sign * count for count in range(1, _MOST_TURNS + 1) for sign in (1, -1)):
        for source, column in zip(inputs, values.T, strict=True):
            if source.period:
                following = structs.replace(item, follows=source.name, turns=turns)
                ways.append((following, target / period - turns * column / source.period))
    # What is left over gathers at one angle, for the right input and number of turns.
    gathered = np.array([abs(np.exp(2j * np.pi * rest).mean()) for _, rest in ways])
    return ways[int(np.argmax(gathered >= gathered.max() - _ALIKE))][0]


def _start(lowest: float, period: float) -> float:
    """From 0 to a period, or from minus to plus half of one, as the readings are."""
    return -period / 2 if lowest < -_OVERSHOOT * period else 0.0
