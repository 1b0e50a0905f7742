"""Takes the rounding out of entries that were made to fit a byte."""

from collections.abc import Sequence

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import splu

from rbfhil.arrays import Floats, spaced

# Such entries span 128 to 255 steps, until their range is changed. Fewer are round numbers that
# someone chose, and more are too fine to matter.
_FEWEST_STEPS, _MOST_STEPS = 96, 512
_ON_A_STEP, _ENTRIES_TRIED = 1e-3, 64
_ORDER = 3  # Of the differences that count as roughness, so that a parabola has none.
# Of the rounding's root mean square. The rest of it looks just like the curve.
_REMOVED = 0.9
_STIFFNESSES, _HALVINGS = (-4.0, 10.0), 10  # In decades.


def unrounded(grid: Floats, coordinates: Sequence[Floats | None]) -> Floats:
    """The smoothest entries that would round to about these (Whittaker, 1923). `coordinates` has
    the knots of each input, or None where a ripple may be true."""
    roughness = {
        axis: _roughness(knots)
        for axis, knots in enumerate(coordinates)
        if knots is not None and len(knots) > _ORDER
    }
    if not (roughness and (step := _step(grid.ravel()))):
        return grid
    (low, high), smooth = _STIFFNESSES, grid
    for _ in range(_HALVINGS):
        middle = (low + high) / 2
        tried = _smoothed(grid, roughness, 10**middle)
        if (tried - grid).std() > _REMOVED * step / np.sqrt(12):
            high = middle
        else:
            low, smooth = middle, tried
    return smooth.clip(grid - step / 2, grid + step / 2)


def _step(entries: Floats) -> float:
    """0 if they show none. After a change of gain it is no longer a power of two."""
    span, counts = float(np.ptp(entries)), np.arange(1, _MOST_STEPS + 1)
    shares = (entries[spaced(len(entries), _ENTRIES_TRIED)] - entries.min()) / (span or 1)
    steps = np.outer(counts, shares)
    fitting = counts[np.abs(steps - np.rint(steps)).max(axis=1) < _ON_A_STEP]
    return span / int(fitting[0]) if len(fitting) and fitting[0] >= _FEWEST_STEPS else 0.0


def _roughness(knots: Floats) -> sparse.csc_matrix:
    """By divided differences, as knots in octaves are not quite even in the logarithm."""
    at = (knots - knots[0]) / np.diff(knots).mean()
    differences = sparse.csr_matrix(sparse.identity(len(at)))
    for order in range(1, _ORDER + 1):
        runs = sparse.diags(order / (at[order:] - at[:-order]))
        differences = sparse.csr_matrix(runs @ (differences[1:] - differences[:-1]))
    return sparse.csc_matrix(differences.T @ differences)


def _smoothed(grid: Floats, roughness: dict[int, sparse.csc_matrix], stiffness: float) -> Floats:
    for axis, each in roughness.items():
        lines = np.moveaxis(grid, axis, 0)
        system = sparse.csc_matrix(sparse.identity(len(lines)) + stiffness * each)
        solved = splu(system).solve(lines.reshape(len(lines), -1))
        grid = np.moveaxis(solved.reshape(lines.shape), 0, axis)
    return grid
