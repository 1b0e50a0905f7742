"""The best weights for one geometry, under a ridge that the rows' own evidence sets.

The noise and the ridges are re-estimated as in MacKay, "Bayesian interpolation" (1992).
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from rbfhil.arrays import Floats
from rbfhil.train.dataset import Dataset
from rbfhil.train.network.geometry import Geometry

NOISE_FLOOR = 1e-11  # A standardized variance that float32's rounding would exceed anyway.
_LEAST_RIDGE_PER_ROW = 1e-13  # Keeps the normal equations solvable in float64.
_MOST_RIDGE = 1e9  # Has switched a term off already, and more could overflow.
_VAGUE = 0.1
"""Keeps a ridge finite when its coefficients are all but zero."""


@dataclass(frozen=True, eq=False)
class Prior:
    """What is believed before the weights are solved. Arrays have one entry per output."""

    linear: bool
    design_effect: float
    """How many rows count as one independent row (Kish, 1965). It multiplies the noise."""
    noise: Floats
    weight_ridge: Floats
    linear_ridge: Floats
    least_noise: Floats | float = NOISE_FLOOR
    balanced: bool = False
    """Whether several outputs compete for the centers, each to get down to its least noise."""

    @property
    def unit(self) -> Floats:
        """What each output's squared error is divided by, where the geometry is chosen.

        By its noise, the product of the RMSEs is made least, which gives one output up to perfect
        the others. Balanced, it is their sum, with each as a multiple of its least.
        """
        return np.sqrt(self.noise * self.least_noise) if self.balanced else self.noise

    def ridges(self, centers: int, terms: int) -> Floats:
        """The penalty on each coefficient, (outputs, terms). The bias is free."""
        ridges = np.zeros((len(self.noise), terms))
        ridges[:, :centers] = self.weight_ridge[:, None]
        ridges[:, centers:-1] = self.linear_ridge[:, None]
        return ridges


@dataclass(frozen=True, eq=False)
class StandardNetwork:
    """A network in standardized units."""

    geometry: Geometry
    prior: Prior
    coefficients: Floats
    """(outputs, terms): the weights, the linear term if there is one, and the bias."""

    @classmethod
    def blank(cls, dataset: Dataset, linear: bool, design_effect: float = 1.0) -> "StandardNetwork":
        """Where growth starts: no centers, and a vague prior."""
        outputs = dataset.targets.shape[1]
        ridge = np.full(outputs, 1e-2)
        prior = Prior(linear, design_effect, np.ones(outputs), ridge, ridge)
        return cls(Geometry.empty(dataset.inputs), prior, np.zeros((outputs, 0)))

    @property
    def weights(self) -> Floats:
        return self.coefficients[:, : len(self.geometry)]

    def predict(self, inputs: Floats, ends: Floats | None = None) -> Floats:
        """(rows, outputs). As on the device, the Gaussians are clamped to `ends` (2, inputs)."""
        clamped = inputs if ends is None else inputs.clip(*ends)
        return (
            _terms(self.geometry.activations(clamped), inputs, self.prior).T @ self.coefficients.T
        )


@dataclass(frozen=True, eq=False)
class RidgeFit:
    """A geometry's ridge regression on some rows."""

    dataset: Dataset
    geometry: Geometry
    prior: Prior
    terms: Floats
    """(terms, rows), each row times the root of its sample_weight."""
    gram: Floats
    moments: Floats

    @classmethod
    def of(cls, dataset: Dataset, geometry: Geometry, prior: Prior) -> "RidgeFit":
        root = np.sqrt(dataset.sample_weight)
        terms = _terms(geometry.activations(dataset.inputs), dataset.inputs, prior)
        terms *= root
        moments = (dataset.targets.T * root) @ terms.T
        return cls(dataset, geometry, prior, terms, terms @ terms.T, moments)

    @cached_property
    def ridges(self) -> Floats:
        return self.prior.ridges(len(self.geometry), len(self.gram))

    @cached_property
    def systems(self) -> Floats:
        """Each output's normal equations, (outputs, terms, terms)."""
        return self.gram + self.ridges[:, :, None] * np.eye(len(self.gram))

    @cached_property
    def net(self) -> StandardNetwork:
        coefficients = np.linalg.solve(self.systems, self.moments[:, :, None])
        return StandardNetwork(
            self.geometry, self.prior, np.asarray(coefficients[:, :, 0], np.float64)
        )

    @cached_property
    def residuals(self) -> Floats:
        """(outputs, rows), weighted as the terms are."""
        weighted = self.dataset.targets.T * np.sqrt(self.dataset.sample_weight)
        return weighted - self.net.coefficients @ self.terms

    @cached_property
    def squared_error(self) -> Floats:
        total: Floats = np.einsum("or,or->o", self.residuals, self.residuals)
        return total

    @cached_property
    def cost(self) -> float:
        """Twice the negative log posterior, less a constant."""
        misfit = self.squared_error + (self.ridges * self.net.coefficients**2).sum(axis=1)
        penalty = self.geometry.prior_precision @ self.geometry.departure**2
        return float((misfit / self.prior.unit).sum() + penalty)

    def reweighed(self, geometry_freedom: float = 0.0) -> "RidgeFit":
        """One step of MacKay's re-estimation of the noise and the ridges.

        `geometry_freedom` is how many of the geometry's unknowns the rows have had to pay for.
        """
        prior, count, centers = self.prior, self.dataset.count, len(self.geometry)
        determined = 1 - self.ridges * np.linalg.inv(self.systems).diagonal(axis1=1, axis2=2)
        freedom = determined.sum(axis=1) + geometry_freedom / len(determined)
        unexplained = self.squared_error / np.maximum(count - freedom, 0.1 * count)
        noise = prior.design_effect * self.dataset.pooled(unexplained) + prior.least_noise

        def ridge(part: slice) -> Floats:
            size = (self.net.coefficients[:, part] ** 2).sum(axis=1)
            precision = (determined[:, part].sum(axis=1) + _VAGUE) / (size + _VAGUE * noise)
            ridges: Floats = (noise * precision).clip(_LEAST_RIDGE_PER_ROW * count, _MOST_RIDGE)
            return ridges

        weight_ridge = prior.weight_ridge
        if centers:
            restraint = weight_ridge * np.minimum(self.excess, 3) ** 2
            weight_ridge = np.maximum(ridge(slice(centers)), restraint)
        linear_ridge = ridge(slice(centers, -1))
        prior = replace(prior, noise=noise, weight_ridge=weight_ridge, linear_ridge=linear_ridge)
        return replace(self, prior=prior)

    @property
    def excess(self) -> Floats:
        """The size of each output's weights, as a share of the limit."""
        size: Floats = np.abs(self.net.weights).sum(axis=1)
        return size / (self.geometry.limits.weights * self.dataset.target_range)

    def restrained(self) -> "RidgeFit":
        """With the ridge raised until the weights are within their limit."""
        solution = self
        while (over := solution.excess > 1.1).any():
            ridge = solution.prior.weight_ridge * np.where(over, 1.5, 1)
            solution = replace(solution, prior=replace(solution.prior, weight_ridge=ridge))
        return solution


def _terms(activations: Floats, inputs: Floats, prior: Prior) -> Floats:
    linear = [inputs.T] if prior.linear else []
    return np.concatenate([activations, *linear, np.ones((1, len(inputs)))])
