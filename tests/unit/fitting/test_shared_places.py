import numpy as np
import pytest

from rbfhil.fitting.places import levels_of, nearest, place_means, places_within


def test_points_share_a_place_only_if_they_are_near_in_every_column():
    points = np.array([[0.5, 0.5], [0, 0], [0.51, 0.49], [0.5, 0.6], [np.nan, 0], [0.01, 0]])
    assert places_within(points, 0.02).tolist() == [0, 1, 0, 2, 3, 1]


def test_a_slow_sweep_is_many_places():
    assert places_within(np.arange(100.0)[:, None], 9).tolist() == [n // 10 for n in range(100)]


def test_means_are_taken_by_place_and_by_weight():
    places, values = np.array([1, 0, 1]), np.array([[1.0, 10], [2, 20], [5, 50]])
    assert place_means(places, values).tolist() == [[2, 20], [3, 30]]
    assert place_means(places, values[:, 0], np.array([3.0, 7, 1])).tolist() == [2, 2]


def test_each_point_finds_its_nearest_row():
    assert nearest(np.array([[9.0, 0], [1, 1]]), np.array([[0.0, 0], [8, 3]])).tolist() == [1, 0]


@pytest.mark.parametrize(("jitter", "is_held"), [(0, True), (0.1, True), (0.15, False)])
def test_levels_are_narrow_beside_the_gaps_between_them(jitter, is_held):
    levels = np.tile([2, 0, 1], 10)
    found = levels_of((levels / 2 + np.linspace(0, jitter, 30)) / (1 + jitter))
    assert found.tolist() == levels.tolist() if is_held else found is None


@pytest.mark.parametrize("count", [5, 20, 200])
def test_a_sweep_has_no_levels(count):
    assert levels_of(np.linspace(0, 1, count)) is None
