"""A table's entries by sparse least squares, with the signs of its slopes held."""

from collections.abc import Sequence
from functools import reduce

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import spsolve

from rbfhil.arrays import Floats, Indices

_STIFFNESS = 1e-6
"""Of a bend, beside a usual entry's weight. It only settles the entries that no point does."""
_HOLDING, _ROUNDS = 1e3, 6  # A slope's weight, likewise, and how often wrong ones are sought.


class EntrySolver:
    """For points that each lie among the entries `corners`, with these `shares`."""

    def __init__(self, knots: Sequence[int], corners: Indices, shares: Floats) -> None:
        self._knots, starts = tuple(knots), np.arange(len(corners) + 1) * corners.shape[1]
        shape = len(corners), int(np.prod(knots))
        self.design = sparse.csr_matrix((shares.ravel(), corners.ravel(), starts), shape)
        self._rises = [self._differences(axis, 1) for axis in range(len(knots))]
        bends = sparse.vstack([self._differences(axis, 2) for axis in range(len(knots))])
        self._roughness = bends.T @ bends + _STIFFNESS * sparse.identity(shape[1])

    def solve(self, targets: Floats, weights: Floats, directions: Sequence[int]) -> Floats:
        """The entries of one output. Along each input they may only rise (1), only fall (-1), or
        do either (0)."""
        weighted, middle = self.design.T.multiply(weights), np.average(targets, weights=weights)
        system, wanted = weighted @ self.design, weighted @ (targets - middle)
        own = system.diagonal()
        system += _STIFFNESS * np.quantile(own[own > 0], 0.1) * self._roughness
        entries = spsolve(system.tocsc(), wanted)
        if not any(directions):
            return np.asarray(entries + middle)
        pairs = zip(directions, self._rises, strict=True)
        rises = sparse.vstack([sign * each for sign, each in pairs if sign], format="csr")
        held = np.zeros(rises.shape[0], bool)
        for _ in range(_ROUNDS):
            if not (wrong := (rises @ entries < 0) & ~held).any():
                break
            held |= wrong
            flat = rises[held]
            entries = spsolve((system + _HOLDING * own.max() * flat.T @ flat).tocsc(), wanted)
        return self._monotonic(entries + middle, directions)

    def _monotonic(self, entries: Floats, directions: Sequence[int]) -> Floats:
        """Midway between the two envelopes, which leaves the other inputs' directions alone."""
        grid = entries.reshape(self._knots)
        for axis, sign in enumerate(directions):
            if sign:
                upper = np.maximum.accumulate(sign * grid, axis)
                lower = np.flip(np.minimum.accumulate(np.flip(sign * grid, axis), axis), axis)
                grid = sign * (upper + lower) / 2
        return grid.ravel()

    def _differences(self, axis: int, order: int) -> sparse.csr_matrix:
        factors = [sparse.identity(count, format="csr") for count in self._knots]
        for _ in range(order):
            factors[axis] = factors[axis][1:] - factors[axis][:-1]
        return reduce(lambda outer, inner: sparse.csr_matrix(sparse.kron(outer, inner)), factors)
