"""The one eigendecomposition, beside the textbook's direct solves."""

import numpy as np
import pytest
from scipy.special import gamma, kv

from rbfhil.fitting import process
from rbfhil.fitting.process import Posterior, Regression

RNG = np.random.default_rng(0)
PLACES, POINTS = RNG.random((9, 2)), RNG.random((4, 2))
VALUES = 3 + np.sin(4 * PLACES).sum(axis=1)
NOISE_SHAPE, NOISES = RNG.uniform(0.5, 3, 9), np.array([1e-3, 0.1, 2.0])
LENGTHS = np.array([0.3, 1.0])
VAGUE = 1e6
"""The variance of a constant that is as good as free."""


def priors(first, second):
    return process.matern_5_2(
        process.squared_distances(first, second) / LENGTHS[:, None, None] ** 2
    )


def posterior(free):
    return Posterior(Regression.of(priors(PLACES, PLACES), VALUES, NOISE_SHAPE, free), NOISES)


def covariances(free):
    """Of the values: (priors, noises, places, places)."""
    noise = NOISES[:, None, None] * np.diag(NOISE_SHAPE)
    return priors(PLACES, PLACES)[:, None] + noise + VAGUE * free


def close(expected):
    return pytest.approx(expected, rel=1e-4, abs=1e-4)


@pytest.mark.parametrize(
    ("kernel", "order"), [(process.matern_3_2, 1.5), (process.matern_5_2, 2.5)]
)
def test_a_matern_kernel_is_the_general_one_of_its_order(kernel, order):
    distances = np.linspace(0.01, 4, 20)
    apart = np.sqrt(2 * order) * distances
    assert kernel(distances**2) == close(
        2 ** (1 - order) / gamma(order) * apart**order * kv(order, apart)
    )


def test_the_squared_exponential_never_becomes_subnormal():
    values = process.squared_exponential(np.array([0, 4, 1450]))
    assert values[:2] == close([1, np.exp(-2)])
    assert np.finfo(float).tiny < values[2] < 1e-40


@pytest.mark.parametrize("free", [False, True])
def test_the_terms_of_the_evidence_are_those_of_the_normal_density(free):
    found, whole = posterior(free), covariances(free)
    assert found.log_determinant == close(np.linalg.slogdet(whole)[1] - np.log(VAGUE) * free)
    assert found.misfit == close(np.linalg.inv(whole) @ VALUES @ VALUES)


@pytest.mark.parametrize("free", [False, True])
def test_means_and_variances_are_those_of_a_direct_solve(free):
    means, variances = posterior(free).predict(priors(POINTS, PLACES), np.ones((2, 4)))
    across = priors(POINTS, PLACES)[:, None] + VAGUE * free
    solved = np.linalg.solve(covariances(free), across.swapaxes(2, 3)).swapaxes(2, 3)
    assert means == close(solved @ VALUES)
    assert variances == close(1 + VAGUE * free - (solved * across).sum(axis=3))


@pytest.mark.parametrize("free", [False, True])
@pytest.mark.parametrize("held", [0, 4, 7])
def test_leaving_a_place_out_is_a_refit_without_it(free, held):
    fold, found = np.isin(np.arange(9), held), posterior(free)
    residuals, variances = found.leave_one_out()
    whole = covariances(free)
    rest, across = whole[:, :, ~fold][..., ~fold], whole[:, :, ~fold][..., fold]
    solved = np.linalg.solve(rest, across)
    assert residuals[..., fold] == close(VALUES[fold] - VALUES[~fold] @ solved)
    own = whole.diagonal(axis1=2, axis2=3)[..., fold]
    assert variances[..., fold] == close(own - (solved * across).sum(axis=2))


def test_some_priors_can_be_taken_each_with_a_noise_of_its_own():
    regression = Regression.of(priors(PLACES, PLACES), VALUES, NOISE_SHAPE)
    which, noises = np.array([1, 1, 0]), np.array([0, 2, 1])
    some = Posterior(regression.take(which), NOISES[noises, None])
    assert some.weights[:, 0] == close(posterior(False).weights[which, noises])
