"""Points over a range. Each function gives the same ones every time, as (points, columns).

A box is given by its `low` and `high` corners, each (columns,).
"""

import itertools
import math

import numpy as np

from rbfhil.arrays import Floats, Indices


def at_random(low: Floats, high: Floats, count: int, seed: int = 0) -> Floats:
    """Independent draws from a box. Fixed-point formats and the known answers in exports are
    worked out at these, so other draws would change stored bits."""
    return np.random.default_rng(seed).uniform(low, high, (count, len(low)))


def evenly(low: Floats, high: Floats, count: int, overshoot: float = 0.0) -> Floats:
    """Without the clumps and holes of random draws, in any number of columns: a Kronecker sequence,
    whose steps are the roots of the primes (Richtmyer, 1951).

    They go past each end by `overshoot` of the range and are brought back, onto the box's faces.
    """
    primes = (n for n in itertools.count(2) if all(n % k for k in range(2, math.isqrt(n) + 1)))
    steps = np.sqrt(list(itertools.islice(primes, len(low))))
    shares = np.outer(np.arange(count) + 0.5, steps) % 1
    points: Floats = low + (high - low) * ((1 + 2 * overshoot) * shares - overshoot).clip(0, 1)
    return points


def on_a_grid(low: Floats, high: Floats, steps: int) -> Floats:
    """Every combination of `steps` values of each column, and so every corner."""
    axes = np.meshgrid(*np.linspace(low, high, steps).T)
    return np.column_stack([axis.ravel() for axis in axes])


def between_rows(rows: Floats, count: int, rng: np.random.Generator) -> Floats:
    """Each on the line between two of the rows. They stay where columns that move together go."""
    first, second = rows[rng.integers(len(rows), size=(2, count))]
    points: Floats = first + rng.random((count, 1)) * (second - first)
    return points


def far_apart(rows: Floats, most: int) -> Indices:
    """Which of the rows to keep, if at most `most` must stand for all. Each is the farthest from
    those before it (Gonzalez, "Clustering to minimize the maximum intercluster distance", 1985)."""
    if len(rows) <= most:
        return np.arange(len(rows))
    chosen, gaps = [0], np.full(len(rows), np.inf)
    while len(chosen) < most:
        gaps = np.minimum(gaps, ((rows - rows[chosen[-1]]) ** 2).sum(axis=1))
        gaps[chosen[-1]] = -1
        chosen.append(int(gaps.argmax()))
    return np.array(chosen)
