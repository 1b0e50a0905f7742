"""Ways to find the coefficients (terms, outputs) for fixed terms (rows, terms).

The last term is the constant one. Each solver yields its coefficients as they improve.
"""

from collections.abc import Iterator

import numpy as np
from scipy.linalg import solve_triangular

from rbfhil.arrays import Floats
from rbfhil.errors import InputError
from rbfhil.model.training import MOST_EPOCHS_KEPT
from rbfhil.train.dataset import RIDGE_PER_ROW
from rbfhil.train.network.geometry import LOOSE

_LMS_BLOCK_ROWS = 128  # Spreads numpy's overhead, at a cost that grows with the square.
_RLS_RIDGE = 1e-3  # A smaller one loses digits in the first updates.
_RLS_BIAS_VARIANCE = 1e8  # Leaves the bias as good as free.


def least_squares(terms: Floats, targets: Floats, ridge: float | None) -> Iterator[Floats]:
    """Ridge regression with a free bias. The default ridge is just enough for small weights."""
    means, level = terms[:, :-1].mean(axis=0), targets.mean(axis=0)
    centered = terms[:, :-1] - means
    strengths, directions = np.linalg.eigh(centered.T @ centered)
    kept = strengths > 1e-14 * strengths.max(initial=0)
    strengths, directions = strengths[kept, None], directions[:, kept]
    moments = directions.T @ (centered.T @ (targets - level))
    penalty = RIDGE_PER_ROW * len(terms) if ridge is None else ridge
    limit = LOOSE.weights * np.ptp(targets, axis=0) + np.spacing(np.abs(level))
    while True:
        weights = directions @ (moments / (strengths + penalty))
        if ridge is not None or (np.abs(weights).sum(axis=0) <= limit).all():
            break
        penalty *= 2
    yield np.vstack([weights, level - means @ weights])


def lms(terms: Floats, targets: Floats, start: Floats, rates: Floats) -> Iterator[Floats]:
    """One epoch at each rate, with an update after every row, in file order."""
    coefficients = start
    tolerable = 10 * np.abs(targets - terms @ start).max()
    for rate in rates:
        for first in range(0, len(terms), _LMS_BLOCK_ROWS):
            block, wanted = (part[first : first + _LMS_BLOCK_ROWS] for part in (terms, targets))
            # A row's error depends linearly on the errors before it, so one triangular
            # solve gives the errors that a loop over the rows would meet.
            errors = solve_triangular(
                rate * block @ block.T,
                wanted - block @ coefficients,
                lower=True,
                unit_diagonal=True,
                check_finite=False,
            )
            if not np.abs(errors).max() <= tolerable:
                raise InputError(
                    f"LMS diverges at a rate of {rate:g}: "
                    f"with these centers, use {safe_rate(terms):.2g} or less"
                )
            coefficients = coefficients + rate * block.T @ errors
        yield coefficients


def safe_rate(terms: Floats) -> float:
    """The LMS rate at which no update overshoots its own row."""
    return float(1 / (terms**2).sum(axis=1).max())


def rls(terms: Floats, targets: Floats, ridge: float | None) -> Iterator[Floats]:
    """One pass of recursive least squares, which ends where ridge regression does."""
    covariance = np.eye(terms.shape[1]) / (ridge or _RLS_RIDGE)
    covariance[-1, -1] = _RLS_BIAS_VARIANCE
    coefficients = np.zeros((terms.shape[1], targets.shape[1]))
    coefficients[-1] = targets[0]
    for rows in np.array_split(np.arange(len(terms)), min(MOST_EPOCHS_KEPT, len(terms))):
        for row, target in zip(terms[rows], targets[rows], strict=True):
            gain = covariance @ row
            innovation = 1 + row @ gain
            coefficients = coefficients + np.outer(gain / innovation, target - row @ coefficients)
            covariance -= np.outer(gain, gain) / innovation
        yield coefficients
