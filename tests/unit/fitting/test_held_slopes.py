import numpy as np
import pytest
from scipy.optimize import isotonic_regression

from rbfhil.fitting.monotonic import nearest_feasible


def test_with_a_term_for_each_value_it_is_isotonic_regression():
    rng = np.random.default_rng(0)
    values, weights = np.linspace(0, 3, 200) + rng.normal(size=200), rng.uniform(0.2, 5, 200)
    found = nearest_feasible(np.diag(weights), values, np.diff(np.eye(200), axis=0), 0)
    assert found == pytest.approx(isotonic_regression(values, weights=weights).x, abs=1e-6)


def test_only_a_slope_that_is_short_is_moved_and_only_to_the_least():
    slopes = np.array([[1.0, 0], [0, -1]])
    assert nearest_feasible(np.eye(2), np.array([2.0, -1]), slopes, 0.1).tolist() == [2, -1]
    assert nearest_feasible(np.eye(2), np.array([2.0, 1]), slopes, 0.1) == pytest.approx([2, -0.1])
