"""Uncertainty budgets, by the Guide to the Expression of Uncertainty in Measurement (JCGM 100).

The measurand is the unit's error, a difference, so every sensitivity coefficient is 1 or -1.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from rbfhil.arrays import Floats
from rbfhil.calibrate.domain import steady_readings
from rbfhil.calibrate.laboratory import Laboratory
from rbfhil.calibrate.record import Budget, Component
from rbfhil.errors import InputError
from rbfhil.model.model import Model
from rbfhil.model.tolerance import Tolerance, tolerances_for

# With this many degrees of freedom, Student's distribution is the normal one.
_MANY_DEGREES = 1e7

READING_STEP = "Resolution of the application's reading"


@dataclass(frozen=True, eq=False)
class Contribution:
    """One source of uncertainty, at each of some points."""

    name: str
    distribution: Literal["normal", "rectangular", "t"]
    uncertainties: Floats
    """Standard."""
    degrees: float = np.inf


def within(name: str, limits: Floats) -> Contribution:
    """Something that is only known to lie within `limits` either way (4.3.7)."""
    return Contribution(name, "rectangular", limits / np.sqrt(3))


def expanded(sources: Sequence[Contribution]) -> Floats:
    """For a coverage probability of 95.45%."""
    combined, degrees = _combine(sources)
    return combined * _coverage_factors(degrees)


def budget(sources: Sequence[Contribution], index: int, at: float) -> Budget:
    combined, degrees = (float(values[index]) for values in _combine(sources))
    factor = float(_coverage_factors(np.array(degrees)))
    components = tuple(
        Component(each.name, each.distribution, size, _finite(each.degrees))
        for each in sources
        if (size := float(each.uncertainties[index]))
    )
    return Budget(at, components, combined, _finite(degrees), factor, factor * combined)


def reading_step(recorded: Budget) -> float:
    """The step of the application's reading that a budget allows for, or 0."""
    sizes = (each.uncertainty for each in recorded.components if each.source == READING_STEP)
    return float(np.sqrt(3) * next(sizes, 0.0))


def of_laboratory(
    laboratory: Laboratory | None, model: Model, output: int, values: Floats
) -> Iterator[Contribution]:
    """The references and influences that bear on one output, at these true values."""
    for each in laboratory.references if laboratory else ():
        if size := stated(model, output, each.output, each.uncertainty, each.name):
            sizes = size.at(values) / each.coverage_factor
            yield Contribution(f"{each.name}, from its certificate", "normal", sizes)
        if each.drift and (drift := stated(model, output, each.output, each.drift, each.name)):
            yield within(f"{each.name}, drift since", drift.at(values))
    for other in laboratory.influences if laboratory else ():
        if limit := stated(model, output, other.output, other.limit, other.source):
            yield within(other.source, limit.at(values))


def of_resolution(model: Model, output: int, inputs: Floats) -> Contribution:
    """A converter's count is a step in the reading (F.2.2.1)."""
    squares = np.zeros(len(inputs))
    for item, step in zip(model.inputs, np.eye(len(model.inputs)), strict=True):
        if item.is_count:
            up, down = (steady_readings(model, inputs + half) for half in (step / 2, -step / 2))
            apart = up - down
            squares += apart[:, output] ** 2
    return within("Resolution of the unit", np.sqrt(squares) / 2)


def stated(model: Model, output: int, name: str, size: float | str, what: str) -> Tolerance | None:
    """None if it is for another output, which may be another model's."""
    own = model.outputs[output].name
    if name and name.casefold() != own.casefold():
        return None
    try:
        return tolerances_for(model, {own: size} if name else size, option="its value")[output]
    except InputError as error:
        raise InputError(f"{what} in the laboratory's file: {error}") from error


def _combine(sources: Sequence[Contribution]) -> tuple[Floats, Floats]:
    """The combined standard uncertainty (5.1.2), and its effective degrees of freedom (G.4.1)."""
    sizes = np.array([each.uncertainties for each in sources])
    combined = np.hypot.reduce(sizes, axis=0)
    shares = sizes / np.where(combined > 0, combined, 1)
    inverse = (1 / np.array([each.degrees for each in sources])) @ shares**4
    return combined, 1 / inverse.clip(1 / _MANY_DEGREES)


def _coverage_factors(degrees: Floats) -> Floats:
    from scipy.special import ndtr, stdtrit  # Slow to load, and `--help` never needs it.

    factors = np.full(degrees.shape, 2.0)
    few = degrees < _MANY_DEGREES
    factors[few] = stdtrit(degrees[few], ndtr(2.0))
    return factors


def _finite(degrees: float) -> float | None:
    return degrees if degrees < _MANY_DEGREES else None
