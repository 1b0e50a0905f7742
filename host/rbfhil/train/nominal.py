"""Targets that are nominal: a reference that was set to a few values, and logged as exactly those.

All the noise is then in the signal, and a staircase through the setpoints fits better than the true
curve does. So each row slides a little way along the curve, which changes its error about the true
curve hardly at all. The noise ends up in the target, and a flat step misses by more than it.
"""

from dataclasses import replace

import numpy as np
from numpy.polynomial import chebyshev

from rbfhil.arrays import Floats, Indices, unit_box
from rbfhil.train.dataset import Dataset

_MOST_INPUTS = 6  # Among more, few logs have the rows to show a setpoint's noise.
_SPARE_PLACES = 4  # Of a setpoint, beyond its unknowns. With fewer, a flat step gains little.
_SLIDE = 3.0  # In the signal's noise. More would teach the errors of the slope that it follows.
_MOST_NOISE = 0.05  # Of the step to the next setpoint. Wider steps are the curve's own.
_MOST_DEGREE = 4  # Of the signal as a polynomial in the target. A higher one rings between them.
_RIDGE = 1e-4  # A term that only jitter shows stays at zero.


def with_noise_in_the_target(dataset: Dataset, places: Indices) -> Dataset:
    """With one input, places alone prevent a staircase, as a setpoint is then just one of them."""
    if not 1 < dataset.width <= _MOST_INPUTS or dataset.targets.shape[1] > 1:
        return dataset
    target = dataset.targets[:, 0]
    levels, setpoints = np.unique(target, return_inverse=True)
    signal = int(np.abs(target @ dataset.inputs).argmax())
    others = np.delete(unit_box(dataset.inputs), signal, axis=1) - 0.5
    first, second = np.triu_indices(others.shape[1])
    conditions = np.column_stack([others, others[:, first] * others[:, second]])
    visits = np.bincount(setpoints[np.unique(places, return_index=True)[1]])
    held = np.flatnonzero(visits > conditions.shape[1] + _SPARE_PLACES)
    if len(levels) < 3 or not len(held):
        return dataset

    readings, rng = dataset.inputs[:, signal], np.random.default_rng(0)
    slopes, moves = _slopes(readings, target, others, conditions, len(levels)), 0 * readings
    for setpoint in held:
        rows = setpoints == setpoint
        terms = np.column_stack([np.ones(rows.sum()), conditions[rows]])
        noise = readings[rows] - terms @ np.linalg.lstsq(terms, readings[rows])[0]
        step = np.diff(levels[max(setpoint - 1, 0) : setpoint + 2]).max() * np.abs(slopes[rows])
        # Beside a sweep, the next setpoint is no further than the noise.
        if noise.std() < _MOST_NOISE * max(step.min(), np.ptp(readings) / 20):
            moves[rows] = _SLIDE * noise.std() * rng.choice([-1, 1], len(noise)) - noise
    if not (slopes * slopes[0] > 0).all():
        return dataset
    inputs = dataset.inputs.copy()
    inputs[:, signal] = (readings + moves).clip(readings.min(), readings.max())
    targets = target + (inputs[:, signal] - readings) / slopes
    return replace(dataset, inputs=inputs, targets=targets[:, None])


def _slopes(
    readings: Floats, target: Floats, others: Floats, conditions: Floats, levels: int
) -> Floats:
    """Of the signal along the target, at each row. In this direction no staircase can fit."""
    along, degree = 2 * unit_box(target) - 1, min(levels - 1, _MOST_DEGREE)
    terms = np.column_stack(
        [chebyshev.chebvander(along, degree), conditions, others * along[:, None]]
    )
    ridge = _RIDGE * len(terms) * (np.arange(terms.shape[1]) > degree)
    solved = np.linalg.lstsq(terms.T @ terms + np.diag(ridge), terms.T @ readings)[0]
    gains = others @ solved[-others.shape[1] :]
    slopes: Floats = chebyshev.chebval(along, chebyshev.chebder(solved[: degree + 1])) + gains
    return slopes * 2 / np.ptp(target)
