import itertools

import numpy as np
import pytest

from rbfhil.fitting.setpoints import find_places

SETPOINTS = np.linspace(0, 1, 6)


def places_of(inputs, targets):
    return find_places(np.atleast_2d(inputs).T, np.atleast_2d(targets).T)


def noise(deviation, shape, seed=0):
    return np.random.default_rng(seed).normal(0, deviation, shape)


def assert_places(inputs, targets, truth):
    labels, setpoints = places_of(inputs, targets)
    assert setpoints
    assert len(set(zip(labels, truth, strict=True))) == len(set(labels)) == len(set(truth))


@pytest.mark.parametrize("readings", [2, 3, 40, 900])
@pytest.mark.parametrize(("in_input", "in_target"), [(1e-3, 0), (0, 1e-3), (2e-3, 2e-3)])
def test_setpoints_are_found_in_any_order_wherever_the_noise_is(readings, in_input, in_target):
    true = np.random.default_rng(1).permutation(SETPOINTS.repeat(readings))
    assert_places(true + noise(in_input, len(true)), true + noise(in_target, len(true), 2), true)


def test_a_converters_last_bits_do_not_split_a_place():
    true = SETPOINTS.repeat(50)
    assert_places(np.rint(4000 * true + noise(1.5, 300)), true + noise(1e-3, 300, 1), true)


def test_a_grid_of_three_inputs():
    grid = np.array(list(itertools.product(SETPOINTS, [0, 0.5, 1], [0, 1]))).repeat(4, axis=0).T
    assert_places(grid + noise(2e-3, grid.shape), grid[0] * (1 + grid[1]), np.arange(144) // 4)


def test_setpoints_a_decade_apart_stay_apart():
    true = np.repeat(10.0 ** np.arange(5), 10)
    assert_places(true * (1 + noise(0.005, 50)), true, true)


def test_both_ways_of_a_hysteresis_loop_share_a_place():
    true = np.r_[SETPOINTS, SETPOINTS[::-1]].repeat(10)
    assert_places(true + np.repeat([-0.01, 0.01], 60) + noise(1e-4, 120), true, true)


def test_rows_logged_on_the_way_to_a_setpoint_do_not_join_two_places():
    true = SETPOINTS.repeat(60)
    on_the_way = np.tile(0.2 * 0.5 ** np.arange(1, 61), 6) * (true > 0)
    labels, setpoints = places_of(true - on_the_way + noise(1e-3, 360), true)
    assert setpoints
    assert len(set(labels[on_the_way < 1e-3])) == len(SETPOINTS)


@pytest.mark.parametrize(
    ("inputs", "law"),
    [
        pytest.param(np.linspace(0, 1, 200), lambda x: np.rint(20 * x), id="quantized target"),
        pytest.param(np.linspace(0, 1, 200), lambda x: x > 0.4, id="step"),
        pytest.param(10.0 ** np.arange(6), np.log, id="table of decades"),
        pytest.param(np.r_[0:0.1:50j, 0.9:1:50j], lambda x: np.sin(60 * x), id="two short sweeps"),
    ],
)
def test_rows_that_repeat_nothing_are_each_a_place(inputs, law):
    labels, setpoints = places_of(inputs, law(inputs).astype(float))
    assert not setpoints
    assert len(set(labels)) == len(inputs)


def test_rows_that_fell_at_random_are_seldom_taken_for_setpoints():
    draws = [np.random.default_rng(seed).random(6 + seed % 40) for seed in range(200)]
    assert sum(places_of(x, x**2)[1] for x in draws) <= 2
