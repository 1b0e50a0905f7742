import numpy as np
import pytest

from rbfhil.errors import InputError
from rbfhil.model.formula import activations, evaluate
from rbfhil.train import fit
from rbfhil.train.classic.centers import place_centers
from rbfhil.train.classic.widths import gaussian_widths
from rbfhil.train.recipe import Recipe

X = np.linspace(0, 6, 100)[:, None]
Y = np.sin(X) + np.random.default_rng(0).uniform(-0.1, 0.1, X.shape)


def from_sine(model):
    return np.sqrt(np.mean((evaluate(model, X) - np.sin(X)) ** 2))


def test_the_textbook_example():
    model = fit(X, Y, centers=8, sigma=1.2, solver="lms", rate=0.05, epochs=200)
    assert model.sigmas / model.inputs[0].scale == pytest.approx(1.2)
    assert 0.03 < from_sine(model) < 0.08


def test_a_huge_sigma_gives_the_mean():
    assert evaluate(fit(X, Y, centers=8, sigma=1e4), X) == pytest.approx(Y.mean(), abs=1e-3)


@pytest.mark.parametrize("placement", ["kmeans", "grid", "random"])
@pytest.mark.parametrize("width", ["nearest", "mean", "max"])
def test_every_placement_and_width_rule_fits(placement, width):
    model = fit(X, Y, centers=10, placement=placement, width=width)
    assert len(model.centers) == 10
    assert np.abs(model.weights).sum() <= 16 * np.ptp(Y)
    assert from_sine(model) < 0.06


def test_lms_is_the_row_by_row_rule_with_a_decaying_step():
    x, y = np.tile(X, (2, 1)), np.tile(Y, (2, 1))
    model = fit(x, y, centers=5, rate=0.1, decay=0.5, epochs=3)
    weights = np.zeros(6)
    for rate in (0.1, 0.05, 0.025):
        for terms, target in zip(np.c_[activations(model, x), np.ones(200)], y, strict=True):
            weights += rate * (target - terms @ weights) * terms
    assert np.r_[model.weights[0], model.bias] == pytest.approx(weights)
    assert len(model.training["epochs"]) == 3


@pytest.mark.parametrize("rate", [0.7, 5, 1e30])
def test_a_step_that_diverges_is_caught_and_a_safe_one_named(rate):
    with pytest.raises(InputError, match=r"diverges.*use 0\.\d+ or less"):
        fit(X, Y, centers=8, sigma=1.2, rate=rate)


def test_rls_ends_where_ridge_regression_does():
    direct, recursive = (fit(X, Y, centers=6, solver=each, ridge=0.1) for each in ("ridge", "rls"))
    assert recursive.weights == pytest.approx(direct.weights, abs=1e-5)


def test_gradient_training_improves_on_its_start():
    plain, trained = (fit(X, Y, centers=2, solver=each) for each in ("ridge", "gradient"))
    assert from_sine(trained) < from_sine(plain) / 5


def test_growth_stops_at_the_goal():
    model = fit(X, np.sin(X), goal=0.01)
    *earlier, last = model.training["epochs"]
    assert last <= 0.01 < min(earlier)
    assert len(model.centers) == len(earlier)


def test_the_temporal_kernel_has_a_weight_for_each_lag_and_center():
    series = np.sin(np.arange(300) / 3)
    windows = np.column_stack([series[1:-1], series[:-2]])
    model = fit(windows, series[2:], lags=2, horizon=1, kernel="temporal", centers=6)
    assert (model.centers.shape, model.weights.shape) == ((6, 1), (1, 12))
    assert model.training["rmse"][0] < 0.6 * np.diff(series).std()


def test_a_grid_has_exactly_the_nodes_asked_for():
    grid = place_centers("grid", np.array([[0.0, 0.0], [3.0, 2.0]]), 12, np.random.default_rng(0))
    assert len(np.unique(grid, axis=0)) == 12
    assert sorted(len(set(axis)) for axis in grid.T) == [3, 4]


@pytest.mark.parametrize(
    ("rule", "expected"),
    [("mean", [4 / 3] * 3), ("max", [4 / 6**0.5] * 3), ("nearest", np.sqrt([8.5, 5, 12.5]))],
)
def test_width_rules(rule, expected):
    assert gaussian_widths(rule, np.array([[0.0], [1.0], [4.0]])) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"centers": -1}, "zero or more"),
        ({"centers": 5000}, "at most"),
        ({"sigma": 0}, "above zero"),
        ({"rate": float("nan")}, "above zero"),
        ({"decay": 1.5}, "at most 1"),
        ({"solver": "adam"}, "one of ridge, lms"),
        ({"sigma": 1, "width": "max"}, "not both"),
        ({"solver": "rls", "rate": 0.1}, "no effect"),
        ({"kernel": "temporal", "arithmetic": "fixed"}, "needs float32"),
        ({"width": "spread"}, "temporal kernel only"),
    ],
)
def test_a_recipe_that_makes_no_sense_is_refused(options, message):
    with pytest.raises(InputError, match=message):
        Recipe(**options)
