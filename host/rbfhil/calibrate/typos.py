"""Notices a reference value that was probably mistyped, as its point is taken."""

from collections.abc import Iterator

import numpy as np

from rbfhil.arrays import Floats
from rbfhil.calibrate.domain import Domain
from rbfhil.calibrate.record import Point, Record
from rbfhil.model import formula

# A typed value is queried beyond this many tolerances from what is expected, and beyond this
# share of the output's range for each whole range of an input from the nearest point so far.
_QUERIED_TOLERANCES = 3
_STEEPEST_DRIFT = 0.15


def doubts(domain: Domain, record: Record, point: Point, allowed: Floats) -> Iterator[str]:
    """One for each reference value that is far from what the unit and the nearest point so far
    suggest, and so is probably mistyped, misread or in another unit."""
    inputs = np.array([point.inputs])
    expected, distance = domain.continued(inputs)[0][0], 1.0
    if record.points:
        apart = np.linalg.norm(domain.positions(record.inputs) - domain.positions(inputs), axis=1)
        errors = formula.difference(
            domain.model, domain.continued(record.inputs)[0], record.references
        )
        expected, distance = expected - errors[np.argmin(apart)], min(float(apart.min()), 1.0)
    expected = point.reference + formula.difference(
        domain.model, expected, np.array(point.reference)
    )
    margins = _QUERIED_TOLERANCES * allowed + _STEEPEST_DRIFT * distance * domain.spans
    rows = zip(domain.model.outputs, point.reference, expected, margins, strict=True)
    for output, value, near, margin in rows:
        if abs(value - near) > margin:
            miss, cause = min((abs(meant - near), cause) for meant, cause in _meanings(value))
            hint = f" Is it {cause}?" if miss <= margin / 2 else ""
            yield f"{value:g} is unlikely: {output.name} should be near {near:.4g} here.{hint}"


def _meanings(value: float) -> Iterator[tuple[float, str]]:
    yield -value, "the wrong sign"
    yield (value - 32) / 1.8, "in Fahrenheit"
    yield value - 273.15, "in kelvins"
    for power in (-3, -2, -1, 1, 2, 3):
        yield value * 10.0**power, "a misplaced decimal mark"
