"""The outline of a curve that flattens towards an end, as a divider's or an exponential does.

A stationary kernel suits such a curve badly: it wiggles where the curve is flat, and there every
wiggle is a large error. So a low polynomial is first fitted to the signal's logit, between two
asymptotes. As those move far off, the logit becomes a logarithm, or the signal itself.
"""

from itertools import product
from typing import NamedTuple

import numpy as np
from scipy.optimize import least_squares
from scipy.special import expit

from rbfhil.arrays import Floats
from rbfhil.train.family.layout import UnitLayout, warped
from rbfhil.train.family.surfaces import CellValues

# Logarithms of how far an asymptote lies past the signals, as a share of their span.
_STARTS, _NEAREST, _FARTHEST = np.arange(-8.0, 3), -12.0, 5.0
_SEARCHES = 4  # From the best starts, as the valley is narrow and has several floors.
_HIGHEST_DEGREE, _SPARE_LEVELS = 4, 3  # The kernel is chosen by the levels that are to spare.
_WORTHWHILE = 2.0  # How many times nearer it must come than a polynomial with as many terms.


class Outline(NamedTuple):
    """Each is a table, or has one in each column."""

    curve: Floats
    free: Floats
    """What a change in each of its parameters would do."""
    size: Floats
    """What a change in the logit would. The detail that is left goes by this."""


def outline_of(layout: UnitLayout, sample: CellValues) -> Outline | None:
    """None if a polynomial does about as well."""
    if (degree := min(layout.levels[0] - 3 - _SPARE_LEVELS, _HIGHEST_DEGREE)) < 1:
        return None
    terms, values, sizes = _terms(layout, degree), sample.values, np.sqrt(sample.noise_shape)
    seen = sample.weights @ terms

    def fitted(margins: Floats) -> tuple[Floats, Floats]:
        """The curve, and its share of the way between the asymptotes."""
        low, high = [values.min(), values.max()] + np.ptp(values) * np.exp(margins) * [-1, 1]
        weights = (values - low) * (high - values) / sizes
        logits = np.log((values - low) / (high - values))
        shares = expit(terms @ np.linalg.lstsq(seen * weights[:, None], logits * weights, None)[0])
        return low + (high - low) * shares, shares

    def misses(margins: Floats) -> Floats:
        return np.asarray((sample.weights @ fitted(margins)[0] - values) / sizes)

    starts = sorted(product(_STARTS, _STARTS), key=lambda at: np.linalg.norm(misses(np.array(at))))
    found = (least_squares(misses, at, bounds=(_NEAREST, _FARTHEST)) for at in starts[:_SEARCHES])
    best = min(found, key=lambda each: each.cost)
    curve, shares = fitted(best.x)
    size = shares * (1 - shares) / np.mean(shares * (1 - shares))
    plain = sample.weights @ _terms(layout, degree + 2) / sizes[:, None]
    left = values / sizes - plain @ np.linalg.lstsq(plain, values / sizes, None)[0]
    # A miss counts as the error that it is in the true value.
    to_errors = sizes / (sample.weights @ size)
    if np.linalg.norm(left * to_errors) < _WORTHWHILE * np.linalg.norm(best.fun * to_errors):
        return None
    return Outline(curve, np.column_stack([size[:, None] * terms, shares, 1 - shares]), size)


def _terms(layout: UnitLayout, degree: int) -> Floats:
    """(entries, terms): that degree along the true value, times a slope along each condition."""
    along = np.vander(2 * warped(layout.shares[:, 0], layout.warp) - 1, degree + 1)
    across = np.column_stack([np.ones(len(along)), layout.shares[:, 1:] - 0.5])
    return np.asarray((along[:, :, None] * across[:, None]).reshape(len(along), -1))
