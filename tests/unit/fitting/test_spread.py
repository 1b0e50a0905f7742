import numpy as np
import pytest
from scipy.stats import qmc

from rbfhil.fitting import spread

LOW, HIGH = np.array([0.0, 10]), np.array([1.0, 30])


def test_the_draws_that_stored_bits_rest_on_stay_the_same():
    shares = [[0.6369616873214543, 0.2697867137638703], [0.04097352393619469, 0.016527635528529094]]
    assert spread.at_random(np.zeros(2), np.ones(2), 2).tolist() == shares


@pytest.mark.parametrize("width", [1, 2, 3, 8])
def test_even_points_are_more_even_than_random_ones(width):
    box = np.zeros(width), np.ones(width)
    even, random = spread.evenly(*box, 600), spread.at_random(*box, 600)
    assert qmc.discrepancy(even) < qmc.discrepancy(random) / 2


def test_an_overshoot_puts_points_on_every_face():
    points = spread.evenly(LOW, HIGH, 600, overshoot=0.1)
    for end in LOW, HIGH:
        assert (points == end).mean(axis=0) == pytest.approx(1 / 12, abs=0.01)


def test_a_grid_has_every_combination():
    expected = [[x, y] for x in (0, 0.5, 1) for y in (10, 20, 30)]
    assert sorted(spread.on_a_grid(LOW, HIGH, 3).tolist()) == expected


def test_points_between_rows_keep_to_what_ties_the_columns():
    x, y = spread.between_rows(np.array([LOW, HIGH]), 1000, np.random.default_rng(0)).T
    assert y == pytest.approx(10 + 20 * x)
    assert np.histogram(x, 5, (0, 1))[0].min() > 50


def test_a_crowd_does_not_push_out_the_rows_that_stand_alone():
    rows = np.r_[np.linspace(0, 0.01, 50), 0.4, 1][:, None]
    assert spread.far_apart(rows, 3).tolist() == [0, 51, 50]
    assert spread.far_apart(rows[:2], 3).tolist() == [0, 1]
