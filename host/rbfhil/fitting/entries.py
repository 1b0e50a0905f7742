"""A table's entries by sparse least squares, with the signs of its slopes held."""

from collections.abc import Sequence
from functools import reduce

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import spsolve

from rbfhil.arrays import Floats, Indices

_STIFFNESS, _SLOPE_OVER_BEND = 1e-6, 1e-3
"""A bend's weight, beside that of a lightly used entry, and a slope's beside a bend's. They only
settle the entries that no point does."""
_UNSEEN = 1e-8  # Of the most used entry's weight. Less may be a share that is mere rounding.
_HOLDING, _ROUNDS = 1e3, 6
"""A wrong slope's weight beside that of its two entries, and how often such slopes are sought."""


class EntrySolver:
    """For points that each lie among the entries `corners`, with these `shares`."""

    def __init__(self, knots: Sequence[int], corners: Indices, shares: Floats) -> None:
        self._knots, starts = tuple(knots), np.arange(len(corners) + 1) * corners.shape[1]
        shape = len(corners), int(np.prod(knots))
        self.design = sparse.csr_matrix((shares.ravel(), corners.ravel(), starts), shape)
        self._rises = [self._differences(axis, 1) for axis in range(len(knots))]
        bends = sparse.vstack([self._differences(axis, 2) for axis in range(len(knots))])
        rises = sparse.vstack(self._rises)
        self._roughness = bends.T @ bends + _SLOPE_OVER_BEND * rises.T @ rises

    def solve(self, targets: Floats, weights: Floats, directions: Sequence[int]) -> Floats:
        """The entries of one output. Along each input they may only rise (1), only fall (-1), or
        do either (0)."""
        weighted, middle = self.design.T.multiply(weights), np.average(targets, weights=weights)
        system, wanted = weighted @ self.design, weighted @ (targets - middle)
        own = system.diagonal()
        system += _STIFFNESS * np.quantile(own[own > _UNSEEN * own.max()], 0.1) * self._roughness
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
            firmness = _HOLDING * (abs(flat) @ system.diagonal())
            entries = spsolve((system + flat.T.multiply(firmness) @ flat).tocsc(), wanted)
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
