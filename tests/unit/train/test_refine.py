from dataclasses import replace

import numpy as np
import pytest

from rbfhil.train.dataset import Dataset
from rbfhil.train.network.geometry import Geometry
from rbfhil.train.network.refine import refine
from rbfhil.train.network.ridge import RidgeFit, StandardNetwork


def bumps(inputs, count, rng):
    centers = rng.normal(0, 0.5, (count, inputs.shape[1]))
    log_sigmas = rng.normal(0.5 * np.log(inputs.shape[1]), 0.2, count)
    return Geometry.empty(inputs).with_centers(centers, log_sigmas)


def test_both_forms_of_the_derivative_agree_with_finite_differences():
    rng = np.random.default_rng(0)
    inputs, weights, demand = (rng.normal(size=shape) for shape in [(40, 3), (1, 4), 40])
    geometry = replace(bumps(inputs, 4, rng), log_scales=rng.normal(0, 0.3, 3))
    activations = geometry.activations(inputs)
    steps = 1e-6 * np.eye(len(geometry.departure))
    moved = np.array([geometry.moved(step).activations(inputs) for step in steps])
    expected = weights[0] @ (moved - activations) @ demand / 1e-6

    gradient = geometry.gradient(inputs, weights.T * demand * activations)
    slopes = geometry.slopes(inputs, activations, weights) @ demand
    assert gradient == pytest.approx(expected, abs=1e-4)
    assert slopes * np.r_[weights.repeat(4), 1, 1, 1] == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize(("width", "count"), [(2, 3), (60, 3)], ids=["Newton", "quasi-Newton"])
def test_refining_recovers_a_network_from_a_disturbed_start(width, count):
    rng = np.random.default_rng(1)
    inputs = rng.normal(size=(300, width))
    truth = bumps(inputs, count, rng)
    samples = Dataset(
        inputs, (rng.normal(0, 3, (2, count)) @ truth.activations(inputs)).T, np.ones(300)
    )
    disturbed = truth.moved(rng.normal(0, 0.1, len(truth.departure)))
    start = RidgeFit.of(samples, disturbed, StandardNetwork.blank(samples, linear=False).prior)
    assert (refine(start, 30)[0].squared_error < start.squared_error / 100).all()
