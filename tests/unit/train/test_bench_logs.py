"""Logs as a bench makes them: nominal setpoints, whole counts, dwells and ramps."""

import itertools

import numpy as np
import pytest

from rbfhil.exact.prediction import predict
from rbfhil.train import fit, train


def grid(*levels):
    return np.array(list(itertools.product(*levels)), float)


def bridge(settings):
    """The inputs for rows of kPa, degrees Celsius, and perhaps volts and percent humidity."""
    kpa, celsius, *others = settings.T
    volts, humidity = others or (3.3, 50)
    t = celsius - 25
    counts = 3000 + 400 * kpa * (1 - 2e-3 * t) * (1 - 2e-4 * kpa) + 12 * t + 0.08 * t**2
    return np.c_[(counts + 4 * (humidity - 50)) * volts / 3.3, settings[:, 1:]]


def read(settings):
    noise = np.random.default_rng(0).normal(0, 1, settings.shape)
    inputs = bridge(settings) + noise * [3, 0.05, 0.001, 0.2][: settings.shape[1]]
    return np.c_[np.rint(inputs[:, 0]), inputs[:, 1:].round(3)]


def dwells(setpoints, readings, celsius=25):
    return grid(np.linspace(0, 100, setpoints), [celsius]).repeat(readings, axis=0)


def ramp(kpa, readings):
    return grid([kpa], np.linspace(-20, 85, readings))


def worst(model, settings):
    return np.abs(predict(model, bridge(settings)).outputs[:, 0] - settings[:, 0]).max()


@pytest.mark.parametrize(
    "settings",
    [
        pytest.param(np.r_[dwells(11, 10), ramp(0, 200)], id="a ramp at zero"),
        pytest.param(np.r_[dwells(5, 10), ramp(50, 100)], id="a ramp at half load"),
        pytest.param(grid([0, 50, 100], [-20, 25, 85], [3, 3.3, 3.6], [20, 50, 80]), id="a grid"),
    ],
)
def test_nominal_setpoints_give_no_staircase(settings):
    between = grid(np.arange(101), [25], [3.3], [50])[:, : settings.shape[1]]
    assert worst(fit(read(settings), settings[:, 0]), between) < 0.3


def test_single_readings_in_the_empty_corners_are_no_glitches():
    settings = np.r_[dwells(21, 4), ramp(0, 60), grid([50, 100], [-20, 85])]
    model = fit(read(settings), settings[:, 0])
    assert (model.training["glitches"], model.training["coverage"]) == (0, 1)
    assert worst(model, grid(np.arange(0, 101, 5), np.arange(-20, 86, 5))) < 0.3


@pytest.mark.parametrize("first", [120, 240])
def test_a_thermometer_that_reads_zero_for_one_dwell_is_named(first):
    settings = np.vstack([dwells(11, 8, celsius) for celsius in (-20, 25, 70)])
    inputs = read(settings)
    inputs[first : first + 8, 1] = 0
    model = fit(inputs, settings[:, 0])
    assert model.training["glitch_lines"] == list(range(first + 1, first + 9))
    assert worst(model, grid(np.arange(0, 101, 5), np.arange(-20, 71, 5))) < 0.25


def test_a_room_that_moves_the_signal_while_the_load_dwells_is_no_bystander():
    settings = np.c_[dwells(5, 40)[:, 0], np.linspace(22, 26, 200)]
    counts, celsius = read(settings).T
    model = train({"counts": counts, "room": celsius, "kpa": settings[:, 0]}, "kpa")
    assert len(model.inputs) == 2
    assert worst(model, settings) < min(0.5, model.training["max_error"][0])
    assert not predict(model, bridge(np.array([[100.0, 22]]))).in_range[0]
    assert "seems_to_lag" not in model.training
