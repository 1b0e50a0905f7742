"""Learning the few directions across the inputs along which a surface bends.

A Gaussian can be stretched along an input, but not along a diagonal. This is projection pursuit
(Friedman and Stuetzle, 1981): Gauss-Newton steps on the directions alternate with refinement of a
network that sees only them.
"""

from dataclasses import dataclass, replace

import numpy as np
from msgspec import structs

from rbfhil.arrays import Floats
from rbfhil.model.model import Input, Model
from rbfhil.train.dataset import RIDGE_PER_ROW, Dataset
from rbfhil.train.network.geometry import Geometry
from rbfhil.train.network.grow import PILOT_STEPS, grown
from rbfhil.train.network.ridge import StandardNetwork
from rbfhil.train.rows import Rows, standardized

_SIZES = (2, 4, 4, 6, 8, 8, 12, 12)  # One for each round. A small network finds the way first.
_DAMPINGS = (1e-4, 1e-2, 1.0)  # Tried in turn until a step helps.


@dataclass(frozen=True, eq=False)
class Projection:
    """In standardized units."""

    directions: Floats
    """(directions, inputs)"""
    slopes: Floats
    """(outputs, inputs): the linear term, which acts along every input."""
    network: StandardNetwork
    """The small network that the directions were learned with."""

    @classmethod
    def learn(cls, dataset: Dataset, pilot: StandardNetwork, count: int) -> "Projection":
        """Starting from the directions in which the gradient of a pilot varies most."""
        rng = np.random.default_rng(0)
        gradients = _gradients(pilot, dataset.inputs)
        gradients = gradients + pilot.coefficients[:, len(pilot.geometry) : -1, None]
        outer = np.einsum("oir,ojr->ij", gradients, gradients)
        directions = np.linalg.eigh(outer)[1][:, ::-1][:, :count].T
        directions /= (dataset.inputs @ directions.T).std(axis=0)[:, None] + 1e-9
        along = replace(dataset, inputs=dataset.inputs @ directions.T)
        network = StandardNetwork.blank(along, True, pilot.prior.design_effect)
        for size in _SIZES:
            if len(network.geometry):
                directions = _turned(dataset, directions, network)
            slopes = _linear_fit(dataset, directions, network.geometry)[1]
            along = cls(directions, slopes, network).applied(dataset)
            geometry = replace(network.geometry, low=along.inputs.min(0), high=along.inputs.max(0))
            network = grown(along, replace(network, geometry=geometry), size, PILOT_STEPS, rng).net
        return cls(directions, slopes, network)

    @property
    def unknowns(self) -> int:
        return self.directions.size + self.slopes.size

    def predict(self, inputs: Floats) -> Floats:
        return self.network.predict(inputs @ self.directions.T) + inputs @ self.slopes.T

    def applied(self, dataset: Dataset) -> Dataset:
        """What is left for a network on the directions."""
        targets = dataset.targets - dataset.inputs @ self.slopes.T
        return replace(dataset, inputs=dataset.inputs @ self.directions.T, targets=targets)

    def rows(self, rows: Rows) -> Rows:
        """The same, with the same rows held out."""
        along = self.applied(rows.dataset)
        inputs, targets = along.inputs, rows.target_scaler.undo(along.targets)
        ends = enumerate(zip(inputs.min(axis=0), inputs.max(axis=0), strict=True))
        named = replace(
            rows.blank,
            inputs=tuple(Input(f"direction {n}", 0, 1, float(a), float(b)) for n, (a, b) in ends),
            centers=np.zeros((0, len(self.directions))),
        )
        blank, of_inputs, of_targets, dataset = standardized(
            named, inputs, targets, along.sample_weight
        )
        rows = replace(rows, blank=blank, input_scaler=of_inputs, target_scaler=of_targets)
        return replace(
            rows, dataset=dataset, inputs=inputs, targets=targets, is_curve=False, domain=inputs
        )

    def folded(self, network: Model, rows: Rows) -> Model:
        """A network that was trained on the directions, as a model of these rows' inputs."""
        offsets, scales = np.array([(item.offset, item.scale) for item in network.inputs]).T
        reach = np.abs(rows.ends).max(axis=0)
        reach[reach == 0] = 1
        projection = scales[:, None] * self.directions * reach
        linear, bias = self.slopes * rows.target_scaler.spread[:, None] * reach, network.bias
        if network.linear is not None:
            linear = linear + network.linear @ projection
            bias = bias - network.linear @ (offsets * scales)
        inputs = zip(rows.blank.inputs, reach.tolist(), strict=True)
        has_centers = len(network.centers) > 0
        return replace(
            network,
            inputs=tuple(structs.replace(item, scale=item.scale / span) for item, span in inputs),
            centers=network.centers + offsets * scales if has_centers else rows.blank.centers,
            projection=projection if has_centers else None,
            linear=linear,
            bias=bias,
        )


def _gradients(network: StandardNetwork, inputs: Floats) -> Floats:
    """Of the Gaussians' sum, (outputs, inputs, rows)."""
    geometry = network.geometry
    parts = network.weights[:, :, None] * geometry.activations(inputs)
    pulls = np.einsum("okr,ki->oir", parts, geometry.sharpness * geometry.centers)
    gradients: Floats = pulls - np.einsum("okr,ki->oir", parts, geometry.sharpness) * inputs.T
    return gradients


def _basis(dataset: Dataset, directions: Floats, geometry: Geometry) -> Floats:
    activations = geometry.activations(dataset.inputs @ directions.T)
    terms = np.vstack([activations, dataset.inputs.T, np.ones(len(dataset))])
    terms *= np.sqrt(dataset.sample_weight)
    return terms


def _regressed(basis: Floats, values: Floats) -> Floats:
    ridge = RIDGE_PER_ROW * basis.shape[1] * np.eye(len(basis))
    return np.asarray(np.linalg.solve(basis @ basis.T + ridge, basis @ values.T).T, np.float64)


def _linear_fit(dataset: Dataset, directions: Floats, geometry: Geometry) -> tuple[Floats, Floats]:
    """The weighted residuals and the slopes, with the weights and a full linear term solved."""
    basis = _basis(dataset, directions, geometry)
    targets = dataset.targets.T * np.sqrt(dataset.sample_weight)
    coefficients = _regressed(basis, targets)
    return targets - coefficients @ basis, coefficients[:, len(geometry) : -1]


def _turned(dataset: Dataset, directions: Floats, network: StandardNetwork) -> Floats:
    """The directions after one damped Gauss-Newton step."""
    geometry, rows = network.geometry, len(dataset)
    basis = _basis(dataset, directions, geometry)
    residuals = _linear_fit(dataset, directions, geometry)[0]
    gradients = _gradients(network, dataset.inputs @ directions.T) * np.sqrt(dataset.sample_weight)
    jacobian: Floats = (gradients[:, :, None] * dataset.inputs.T).reshape(-1, rows)
    jacobian = (jacobian - _regressed(basis, jacobian) @ basis).reshape(len(residuals), -1, rows)
    curvature = np.einsum("oir,ojr->ij", jacobian, jacobian, optimize=True)
    descent = np.einsum("oir,or->i", jacobian, residuals)
    for damping in _DAMPINGS:
        ridge = (damping * curvature.diagonal().mean() + 1e-12) * np.eye(len(descent))
        step = np.linalg.solve(curvature + ridge, descent)
        trial: Floats = directions + step.reshape(directions.shape)
        if (_linear_fit(dataset, trial, geometry)[0] ** 2).sum() < (residuals**2).sum():
            return trial
    return directions
