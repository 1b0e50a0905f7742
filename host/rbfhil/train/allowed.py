"""The error that `--tolerance` allows, in the terms that the network is trained in."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from rbfhil.arrays import Floats
from rbfhil.errors import InputError
from rbfhil.model.model import Model, Output
from rbfhil.model.tolerance import Tolerance, ToleranceSpec, tolerances_for

Tolerances = tuple[Tolerance | None, ...]

_WIDEST_RATIO = 1e4  # Between two rows' tolerances, as weights. Its square keeps a fit solvable.


def tolerances_to_train_for(
    named: Model, outputs: Sequence[Output], spec: ToleranceSpec | None
) -> Tolerances:
    """One for each output, or none at all. Refuses one that no model could meet."""
    if spec is None:
        return ()
    ranges = (Output(item.name, item.unit, item.min, item.max) for item in outputs)
    tolerances = tolerances_for(replace(named, outputs=tuple(ranges)), spec)
    if not any(tolerances):
        return ()
    if named.classifies:
        raise InputError("a classifier takes no --tolerance")
    for output, tolerance in zip(outputs, tolerances, strict=True):
        if tolerance and tolerance.percent_of_reading and output.period:
            raise InputError(f"{output.name} wraps around, so its --tolerance takes no %rdg")
        if tolerance and not tolerance.at(1):
            raise InputError(f"the --tolerance of {output.name} must be above zero")
        nearest_zero = np.clip(0, output.min, output.max)
        if tolerance and not tolerance.at(nearest_zero):
            raise InputError(
                f"--tolerance {tolerance} allows no error at all where {output.name} is "
                f"{nearest_zero:g}. Add a constant, as in 1%rdg+0.05 or 1%rdg+0.1%fs"
            )
    return tolerances


def allowed(outputs: Sequence[Output], tolerances: Tolerances, targets: Floats) -> Floats:
    """For rows of the network's targets. It is infinite for an output that has no tolerance."""
    found = np.full(targets.shape, np.inf)
    for index, (output, tolerance) in enumerate(zip(outputs, tolerances, strict=False)):
        if tolerance and output.logarithmic:
            values = np.exp(targets[:, index])
            found[:, index] = np.log1p(tolerance.at(values) / values)
        elif tolerance:
            found[:, index] = tolerance.at(targets[:, index])
    return found


def in_proportion(allowed_errors: Floats) -> Floats:
    """As multiples of each output's least, which is how they weigh the rows."""
    finite = np.where(np.isfinite(allowed_errors), allowed_errors, 1)
    return np.asarray(np.minimum(finite / finite.min(axis=0), _WIDEST_RATIO))
