"""Notices a reference value that was probably mistyped, as its point is taken."""

from collections.abc import Iterator

import numpy as np

from rbfhil.arrays import Floats
from rbfhil.calibrate import ratios
from rbfhil.calibrate.domain import Domain
from rbfhil.calibrate.loop import HysteresisLoop
from rbfhil.calibrate.record import Point, Record
from rbfhil.fitting.outliers import excess, is_outlier
from rbfhil.model import formula

# A sound value's usual residual: this many tolerances, and this share of the output's range for
# each whole range of an input from the nearest point so far.
_USUAL_TOLERANCES = 0.375
_USUAL_DRIFT = 0.019


def doubts(domain: Domain, record: Record, point: Point, allowed: Floats) -> Iterator[str]:
    """One for each reference value that is far from what the unit and the nearest point so far
    suggest, and so is probably mistyped, misread or in another unit."""
    inputs = np.array([point.inputs])
    predicted, distance = domain.continued(inputs)[0][0], 1.0
    if record.points:
        apart = np.linalg.norm(domain.positions(record.inputs) - domain.positions(inputs), axis=1)
        references = ratios.logarithms(domain.model, record.references)
        errors = formula.difference(domain.model, domain.continued(record.inputs)[0], references)
        predicted, distance = predicted - errors[np.argmin(apart)], min(float(apart.min()), 1.0)
    predicted = formula.exponentials(domain.model, predicted)
    predicted = point.reference + formula.difference(
        domain.model, predicted, np.array(point.reference)
    )
    usuals = _USUAL_TOLERANCES * allowed + _USUAL_DRIFT * distance * domain.spans_at(predicted)
    if loop := HysteresisLoop.of(domain):  # The nearest point may lie on the other branch.
        usuals = np.hypot(usuals, loop.heights / 2)
    rows = zip(domain.model.outputs, point.reference, predicted, usuals, strict=True)
    for output, value, near, usual in rows:
        if is_outlier(value - near, usual):
            residual, cause = min((abs(meant - near), cause) for meant, cause in _meanings(value))
            hint = f" Is it {cause}?" if excess(residual, usual) <= 0.5 else ""
            yield f"{value:g} is unlikely: {output.name} should be near {near:.4g} here.{hint}"


def _meanings(value: float) -> Iterator[tuple[float, str]]:
    yield -value, "the wrong sign"
    yield (value - 32) / 1.8, "in Fahrenheit"
    yield value - 273.15, "in kelvins"
    for power in (-3, -2, -1, 1, 2, 3):
        yield value * 10.0**power, "a misplaced decimal mark"
