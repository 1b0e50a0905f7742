"""Gaussian process regression, for a prior that the caller chooses.

Chapters and equations are those of Rasmussen and Williams, "Gaussian Processes for Machine
Learning" (2006). In shapes, `...` stands for any leading axes, along which lie several priors.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from rbfhil.arrays import Floats, Indices

_MOST_SQUARED_DISTANCE = 200  # Farther on, the exponential gives subnormal numbers, which are slow.
_LEAST_PRECISION = 1e-30  # Of a place that alone decides the constant, and so can't be predicted.


def squared_distances(first: Floats, second: Floats) -> Floats:
    """(rows of `first`, rows of `second`). The kernels take these, in units of their length."""
    from scipy.spatial.distance import cdist

    squares: Floats = cdist(first, second, "sqeuclidean")
    return squares


def squared_exponential(squares: Floats) -> Floats:
    """For curves that are smooth in every derivative (4.9)."""
    return np.exp(-0.5 * np.minimum(squares, _MOST_SQUARED_DISTANCE))


def matern_5_2(squares: Floats) -> Floats:
    """For curves with two derivatives (4.17)."""
    apart = np.sqrt(5 * squares)
    return np.asarray((1 + apart + apart**2 / 3) * np.exp(-apart))


def matern_3_2(squares: Floats) -> Floats:
    """For curves with one derivative (4.17)."""
    apart = np.sqrt(3 * squares)
    return np.asarray((1 + apart) * np.exp(-apart))


@dataclass(frozen=True, eq=False)
class Regression:
    """Values whose covariance is the prior's, plus `noise * diag(noise_shape)`.

    In units of the noise's shape, the noise only adds to each eigenvalue of the prior. So one
    eigendecomposition serves every level of noise, where Cholesky's would be needed for each.
    """

    eigenvalues: Floats
    """(..., places), rising."""
    basis: Floats
    """(..., places, places). Its columns take values into those units, and onto eigenvectors."""
    values: Floats
    """(places,)."""
    noise_shape: Floats
    """(places,): how the noise's variance differs between them."""
    free_constant: bool
    """Whether the curve has a constant term of which nothing is known beforehand (section 2.7)."""

    @classmethod
    def of(
        cls, covariance: Floats, values: Floats, noise_shape: Floats, free_constant: bool = False
    ) -> "Regression":
        """From the prior's covariance (..., places, places)."""
        whiten = noise_shape**-0.5
        eigenvalues, vectors = np.linalg.eigh(covariance * np.outer(whiten, whiten))
        basis = vectors * whiten[:, None]
        return cls(np.maximum(eigenvalues, 0), basis, values, noise_shape, free_constant)

    def take(self, priors: Indices) -> "Regression":
        """With only these priors, along the first axis."""
        return replace(self, eigenvalues=self.eigenvalues[priors], basis=self.basis[priors])


class Posterior:
    """What the values say of the curve, at each of the noise's variances (..., levels).

    The logarithm of the evidence is `-(log_determinant + misfit) / 2`, but for a constant (2.30,
    2.45). If the prior and the noise share an unknown factor, `misfit` over the degrees of freedom
    estimates it. The means don't depend on it, and the variances are to be multiplied by it.
    """

    def __init__(self, regression: Regression, noises: Floats) -> None:
        self._regression, self._basis = regression, regression.basis
        # These are along the eigenvectors, (..., levels, places), where the inverse is diagonal.
        self._inverse = 1 / (regression.eigenvalues[..., None, :] + noises[..., None])
        self._centered = (regression.values @ self._basis)[..., None, :]
        if regression.free_constant:  # By generalized least squares (2.42).
            ones = self._basis.sum(axis=-2)[..., None, :]
            self._solved_ones = self._inverse * ones
            self._constant_variance = 1 / (self._solved_ones @ _transposed(ones))
            self._constant = self._solved_ones @ _transposed(self._centered)
            self._constant *= self._constant_variance
            self._centered = self._centered - self._constant * ones
        self._solved = self._inverse * self._centered

    @cached_property
    def misfit(self) -> Floats:
        """(..., levels): the values' squared Mahalanobis distance from the prior's mean."""
        misfit: Floats = (self._solved * self._centered).sum(axis=-1)
        return misfit

    @cached_property
    def log_determinant(self) -> Floats:
        """(..., levels): of the values' covariance. The more it allows, the larger this is."""
        total: Floats = np.log(self._regression.noise_shape).sum() - np.log(self._inverse).sum(-1)
        if self._regression.free_constant:
            total -= np.log(self._constant_variance[..., 0])
        return total

    @cached_property
    def weights(self) -> Floats:
        """(..., levels, places): how much of each place's covariance the mean has (2.27)."""
        return self._solved @ _transposed(self._basis)

    def predict(self, across: Floats, own: Floats) -> tuple[Floats, Floats]:
        """The curve's means and variances (..., levels, points), without the noise.

        `across` (..., points, places) is the prior's covariance of the points with the places, and
        `own` (..., points) is its variance at the points.
        """
        across = _transposed(across @ self._basis)
        means = self._solved @ across  # (2.25)
        variances = np.maximum(own[..., None, :] - self._inverse @ across**2, 0)  # (2.26)
        if self._regression.free_constant:  # (2.42)
            means += self._constant
            variances += self._constant_variance * (1 - self._solved_ones @ across) ** 2
        return means, variances

    def leave_one_out(self) -> tuple[Floats, Floats]:
        """Each value less what the others predict for it, and the variance of that residual, noise
        included. Both are (..., levels, places), and need no refit (5.12)."""
        precisions = self._inverse @ _transposed(self._basis**2) - self._through_constant**2
        variances = 1 / np.maximum(precisions, _LEAST_PRECISION)
        return self.weights * variances, variances

    @cached_property
    def _through_constant(self) -> Floats:
        """(..., levels, places). A free constant takes this one's outer product off the inverse."""
        if not self._regression.free_constant:
            return np.zeros(1)
        solved = self._solved_ones @ _transposed(self._basis)
        return np.asarray(solved * np.sqrt(self._constant_variance))


def _transposed(matrices: Floats) -> Floats:
    return matrices.swapaxes(-1, -2)
