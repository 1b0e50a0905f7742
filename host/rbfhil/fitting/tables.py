"""A smooth function of a few settings, as a table of its values on a grid of knots.

A table is flat, with the last setting running fastest. Between the knots it is a cubic spline.
"""

from collections.abc import Callable, Sequence
from functools import lru_cache, reduce

import numpy as np

from rbfhil.arrays import Floats

Knots = Sequence[Sequence[float]]
"""For each setting, four or more rising values."""


def grid(knots: Knots | Sequence[Floats]) -> Floats:
    """(entries, settings): every combination, with the last fastest, as a table's entries lie."""
    return np.stack(np.meshgrid(*knots, indexing="ij"), axis=-1).reshape(-1, len(knots))


def weights(knots: Knots, settings: Floats) -> Floats:
    """(rows, entries): times a table, this gives its values at those settings."""

    def combined(left: Floats, right: Floats) -> Floats:
        return (left[:, :, None] * right[:, None]).reshape(len(settings), -1)

    return reduce(combined, map(axis_weights, knots, settings.T))


def axis_weights(knots: Sequence[float], values: Floats) -> Floats:
    """(values, knots), along one setting. Past the ends the spline goes straight on."""
    spline, inside = _spline(tuple(knots)), values.clip(knots[0], knots[-1])
    return np.asarray(spline(inside) + (values - inside)[:, None] * spline(inside, 1))


@lru_cache(maxsize=16)
def _spline(knots: tuple[float, ...]) -> Callable[..., Floats]:
    from scipy.interpolate import CubicSpline  # Slow to load, and `--help` never needs it.

    spline: Callable[..., Floats] = CubicSpline(knots, np.eye(len(knots)))
    return spline
