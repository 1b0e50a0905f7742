"""Calibrating by ratios, for a model with a logarithmic output.

Its domain, scope, fitted curve and adjustment are in the logarithm, where every decade is as long
as the next. Errors are judged, recorded and shown in the output's own unit.
"""

import numpy as np
from msgspec.structs import asdict
from numpy.typing import ArrayLike

from rbfhil.arrays import Floats, Mask
from rbfhil.model import formula
from rbfhil.model.model import Model, Output
from rbfhil.model.tolerance import Tolerance

# It stands in for zero and below, which have no logarithm.
_TINY = float(np.finfo(np.float32).tiny)
_LARGEST_LOGARITHM = 40.0  # Keeps an absurd fit from overflowing.


class RelativeTolerance(Tolerance, frozen=True):
    """That of an output's logarithm, at the logarithms of true values."""

    def at(self, values: ArrayLike) -> Floats:
        true = np.exp(np.clip(values, -_LARGEST_LOGARITHM, _LARGEST_LOGARITHM))
        relative: Floats = np.log1p(super().at(true) / true)
        return relative


def relative_tolerance(output: Output, tolerance: Tolerance) -> Tolerance:
    """A plain output's stays as it is."""
    return RelativeTolerance(**asdict(tolerance)) if output.logarithmic else tolerance


def logged_outputs(model: Model) -> Mask:
    return np.array([output.logarithmic for output in model.outputs])


def logarithms(model: Model, values: Floats) -> Floats:
    """As `formula.logarithms`, but zero and below lie far down, where NaN would pass any check."""
    return _logarithms(logged_outputs(model), values)


def sizes(model: Model, values: Floats) -> Floats:
    """What turns a small change in the logarithms at these values into one in the outputs."""
    return np.where(logged_outputs(model), np.maximum(values, _TINY), 1.0)


def in_units(output: Output, deviations: Floats, true_values: Floats) -> Floats:
    """Standard uncertainties of a logarithm, as those whose interval reaches as far upwards."""
    if not output.logarithmic:
        return deviations
    return np.asarray(true_values * np.expm1((2 * deviations).clip(max=_LARGEST_LOGARITHM)) / 2)


def logged_inputs(model: Model) -> Mask:
    """The inputs that go by ratios too."""
    return np.asarray(
        formula.logged_inputs(model) & (model.input_range[0] > 0) & model.exponentiates
    )


def input_logarithms(model: Model, inputs: ArrayLike) -> Floats:
    """Raw inputs, with the logarithm of each of the `logged_inputs`."""
    rows = np.asarray(inputs, float)
    return _logarithms(logged_inputs(model), rows) if model.exponentiates else rows


def input_exponentials(model: Model, rows: Floats) -> Floats:
    """The inverse of `input_logarithms`."""
    if not model.exponentiates:
        return rows
    return np.asarray(np.exp(rows, out=rows.copy(), where=logged_inputs(model)))


def between(model: Model, low: Floats, high: Floats, shares: Floats | float) -> Floats:
    """Raw inputs at these shares of the way, which end exactly at `low` and at `high`."""
    rows, logged = low * (1 - shares) + high * shares, logged_inputs(model)
    if logged.any():
        start, end = np.maximum([low, high], _TINY)
        rows = np.where(logged, start ** (1 - shares) * end**shares, rows)
    return rows


def levels(model: Model, index: int, low: float, high: float, count: int) -> Floats:
    """Of one input: evenly spaced, or by ratios if it goes by those."""
    if logged_inputs(model)[index]:
        return np.geomspace(max(low, _TINY), max(high, _TINY), count)
    return np.linspace(low, high, count)


def tidy(value: float) -> float:
    """Without the digits that a logarithm and its inverse leave behind."""
    return float(f"{value:.12g}")


def _logarithms(logged: Mask, values: Floats) -> Floats:
    return np.where(logged, np.log(np.maximum(values, _TINY)), values) if logged.any() else values
