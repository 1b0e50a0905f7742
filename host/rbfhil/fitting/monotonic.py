"""Least squares with the signs of a curve's slopes held."""

import numpy as np

from rbfhil.arrays import Floats, spaced

_ROUNDS, _PROBES_PER_ROUND = 30, 60  # Few probes ever bind, and solving for all would be slow.
_ROUNDING = 1e-9  # A slope that is this little short counts as held.


def nearest_feasible(system: Floats, best: Floats, slopes: Floats, least: float) -> Floats:
    """The least-squares coefficients (terms,) among those with `slopes @ coefficients >= least`.

    `system` (terms, terms) is the matrix of the normal equations, and `best` (terms,) their
    solution. `slopes` (probes, terms) has each term's slope at each probe, negated where the curve
    must fall. A slope is let be at half of `least`. The worst probes are added in rounds.
    """
    factor = np.linalg.cholesky(system + np.eye(len(system)) * 1e-13 * system.trace())
    found, held = best, np.zeros(0, np.intp)
    for _ in range(_ROUNDS):
        margins = slopes @ found - least
        broken = np.flatnonzero(margins < -max(least / 2, _ROUNDING))
        if not len(broken):
            break
        broken = broken[margins[broken].argsort()]
        held = np.union1d(held, broken[spaced(len(broken), _PROBES_PER_ROUND)])
        found = best + _shortest_step(factor, slopes[held], least - slopes[held] @ best)
    return found


def _shortest_step(factor: Floats, slopes: Floats, needs: Floats) -> Floats:
    """The step with `slopes @ step >= needs` that adds least to the squares, which grow by those of
    `factor.T @ step` (Lawson and Hanson, "Solving Least Squares Problems", chapter 23)."""
    from scipy.linalg import solve_triangular
    from scipy.optimize import nnls

    # In terms of `factor.T @ step`, it is the point of a polyhedron that is nearest the origin.
    normals = solve_triangular(factor, slopes.T, lower=True)
    lengths = np.linalg.norm(normals, axis=0) + 1e-30
    distances = needs / lengths
    scale = distances.max()
    # Their algorithm LDP reads that point from the residual of a nonnegative least squares.
    matrix = np.vstack([normals / lengths, distances / scale])
    aim = np.eye(len(matrix))[-1]
    residual = matrix @ nnls(matrix, aim, maxiter=50 * sum(matrix.shape))[0] - aim
    step: Floats = solve_triangular(factor.T, -scale * residual[:-1] / min(residual[-1], -1e-30))
    return step
