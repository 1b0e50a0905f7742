"""The rule rls. Its long runs are in tests/device/kernel."""

from dataclasses import replace

import numpy as np
import pytest

from rbfhil.exact.network import Learning
from rbfhil.model import formula
from support.kernel_cases import make_model, teach

MODEL = make_model(2, 10, 2, linear=True)


def regressors(x):
    activations = formula.activations(MODEL, x)
    return np.column_stack([activations, np.ones(len(x)), formula.scale(MODEL, x)])


def calibration_prior(bend):
    """Loose in gain, offset and slopes; tight, or with no `bend` singular, in single weights."""
    gain = np.concatenate([MODEL.weights[0], MODEL.bias[:1], MODEL.linear[0]])
    return 1e6 * np.outer(gain, gain) + np.diag([bend] * 10 + [1e7] * 3)


@pytest.mark.parametrize(
    "prior", [None, calibration_prior(1e-3), calibration_prior(0), np.diag([0.0] * 10 + [1, 0, 0])]
)
@pytest.mark.parametrize("count", [3, 15, 300])
def test_without_forgetting_it_gives_the_bayesian_posterior(prior, count):
    x, grid = formula.spread_inputs(MODEL, count), formula.spread_inputs(MODEL, 200, seed=1)
    errors = 0.1 * formula.evaluate(MODEL, x) + np.sin(x / 9) / 50
    learned = teach(MODEL, Learning("rls", 1, prior), x, formula.evaluate(MODEL, x) + errors)
    spread = regressors(x) @ (100 * np.eye(13) if prior is None else prior)
    change = spread.T @ np.linalg.solve(spread @ regressors(x).T + np.eye(count), errors)
    moved = formula.evaluate(learned, grid) - formula.evaluate(MODEL, grid)
    assert moved == pytest.approx(regressors(grid) @ change, abs=5e-5)


def test_forgetting_follows_a_change_that_remembering_averages_away():
    x = formula.spread_inputs(MODEL, 1500)
    targets = formula.evaluate(MODEL, x) + (np.arange(1500) >= 750)[:, None]
    forgetful, faithful = (
        np.mean(formula.evaluate(teach(MODEL, Learning("rls", rate), x, targets), x))
        - np.mean(formula.evaluate(MODEL, x))
        for rate in (0.9, 1)
    )
    assert (forgetful, faithful) == pytest.approx((1, 0.5), abs=0.03)


def test_a_slow_sweep_is_learned_though_each_step_barely_moves():
    model = make_model(1, 8, linear=True)
    x = 25 * np.sin(np.linspace(0, 4 * np.pi, 2000))[:, None]
    targets = formula.evaluate(model, x) * 1.2 + 0.5
    learned = teach(model, Learning("rls"), x, targets)
    assert np.abs(formula.evaluate(learned, x) - targets).max() < 0.005


def test_a_small_move_between_narrow_gaussians_is_not_taken_for_a_dwell():
    model = make_model(1, 2)
    model = replace(model, centers=np.array([[0.0], [0.01]]), sigmas=np.full(2, 0.003))
    x = np.array([[0.0]] * 50 + [[0.5]] * 300)
    targets = formula.evaluate(model, x) + 2 * x
    learned = teach(model, Learning("rls"), x, targets)
    assert formula.evaluate(learned, x[[0, -1]]) == pytest.approx(targets[[0, -1]], abs=0.02)
