"""Glitches leave the log and are named. Real features and real noise stay."""

import re
from pathlib import Path

import numpy as np
import pytest
from scipy.signal import lfilter

from rbfhil.api import fit, train
from rbfhil.data import array_set
from rbfhil.data.blank import named_model
from rbfhil.train.recipe import Recipe
from rbfhil.train.signal_path import SignalPath
from rbfhil.train.sound_rows import SiftedLog

SWEEP = np.linspace(0, 1, 400)
BURST = np.arange(150, 162)
TICKS = np.arange(len(BURST))


def noise(sigma, shape, seed=0):
    return np.random.default_rng(seed).normal(0, sigma, shape)


def quick(inputs, targets, **options):
    """Which rows are discounted does not depend on the model's size."""
    return fit(inputs, targets, centers=0, **options)


def discounted(model):
    return [line - 1 for line in model.training["glitch_lines"]]


def sifted_out(inputs, targets):
    """The rows that leave the log before any fit, which would take far longer."""

    def path_of(data):
        named = named_model(data)
        return SignalPath.of(data, named.inputs, named.outputs, [])

    data = array_set(inputs, targets, None, None, 1, 0, None, None)
    return list(SiftedLog(data, Recipe(), path_of).glitch_lines - 1)


def bench(layout, width):
    """Counts from 500 to 3,500, temperatures from 10 to 40 that matter little, and a target."""
    rng = np.random.default_rng(width)
    if layout == "random":
        shares = rng.random((1200, width))
    elif layout == "grid":
        axes = np.meshgrid(*(np.linspace(0, 1, count) for count in (8, 3, 3)[:width]))
        shares = np.column_stack([each.ravel() for each in axes]).repeat(1200 // axes[0].size, 0)
    else:
        shares = lfilter([1], [1, -1.9, 0.9025], rng.normal(size=(1200, width)), axis=0)
        shares = (shares - shares.min(axis=0)) / np.ptp(shares, axis=0)
    targets = 20 * np.exp(shares[:, 0]) + 0.2 * shares[:, 1:].sum(axis=1) + noise(0.05, len(shares))
    inputs = shares * np.r_[3000, [30] * (width - 1)] + np.r_[500, [10] * (width - 1)]
    return inputs + noise(0.02, inputs.shape, seed=1), targets


def test_three_readings_of_85_do_not_stretch_the_range():
    model = train(Path(__file__).parent / "logs/glitch.csv", "kpa", centers=4)
    assert (model.inputs[1].min, model.inputs[1].max) == pytest.approx((10, 40), abs=0.2)
    assert model.training["glitch_lines"] == [92, 457, 812]
    assert "3 rows with temp at 85" in model.training["left_out"][0]


@pytest.mark.parametrize(
    ("layout", "width", "column", "code", "rows"),
    [
        ("random", 1, 0, 65535, BURST),
        ("random", 5, 4, 85, [7, 300, 301]),
        ("random", 3, -1, 65535, np.arange(0, 1200, 30)),
        ("grid", 2, 1, -127, BURST),
        ("grid", 3, 0, 0, [400]),
        ("grid", 1, 0, 2047, BURST + 10),
        ("in time", 2, -1, 85, BURST),
        ("in time", 4, 2, 85, BURST),
    ],
)
def test_a_code_is_found_in_any_column(layout, width, column, code, rows):
    table = np.column_stack(bench(layout, width))
    assert sifted_out(table[:, :-1], table[:, -1]) == []
    table[rows, column] = code
    assert sifted_out(table[:, :-1], table[:, -1]) == list(rows)


def test_glitches_leave_the_very_model_that_the_other_rows_give():
    inputs, targets = (each[::8].copy() for each in bench("grid", 1))
    inputs[40], targets[0], targets[90] = 65535, -127, 85
    model = quick(inputs, targets, arithmetic="fixed")
    clean = quick(*(np.delete(x, [0, 40, 90], 0) for x in (inputs, targets)), arithmetic="fixed")
    assert discounted(model) == [0, 40, 90]
    assert (model.inputs, model.outputs, model.bias) == (clean.inputs, clean.outputs, clean.bias)
    assert model.training["max_error"] == clean.training["max_error"]


def test_a_reading_that_strays_from_its_setpoint_is_found_and_a_last_digit_is_not():
    celsius = np.linspace(10, 40, 6).repeat(30)
    counts = 100 * np.exp(celsius / 20) + noise(0.05, 180)
    counts[70] += 3
    celsius[[10, 100]] += 1 / 16
    assert sifted_out(counts, celsius) == [70]


def test_dropped_digits_do_not_stretch_the_range():
    inputs, targets = bench("random", 2)
    inputs[::100, 0] //= 10
    assert sifted_out(inputs, targets) == list(range(0, 1200, 100))


@pytest.mark.parametrize(
    "knock",
    [
        np.exp(-TICKS / 4),
        np.exp(-TICKS / 6) * np.cos(2 * TICKS),
        0.2 + np.abs(noise(1, len(BURST), seed=2)),
        np.exp(SWEEP[BURST[0] - 3]) - np.exp(SWEEP[BURST]),
    ],
    ids=["decaying", "ringing", "rough", "stuck"],
)
def test_a_burst_in_one_sweep_is_found_whole(knock):
    targets = np.exp(SWEEP) + noise(1e-3, len(SWEEP))
    targets[BURST] = np.exp(SWEEP[BURST]) + knock
    assert sifted_out(SWEEP, targets) == list(BURST)


def test_a_knock_bends_neither_the_curve_nor_the_stated_error():
    targets = np.exp(SWEEP) + noise(1e-3, len(SWEEP))
    targets[BURST] += 0.5 * np.exp(-TICKS / 4)
    model = fit(SWEEP, targets, centers=3)
    assert re.search(r"12 rows off .* up to 0\.(5|49)", model.training["left_out"][0])
    assert "(lines 151-162)" in model.training["left_out"][0]
    worst = np.abs(model.predict(SWEEP).outputs[:, 0] - np.exp(SWEEP)).max()
    assert worst < 1e-3 < model.training["max_error"][0] < 6e-3


def test_a_dip_of_agreeing_readings_stays_unless_a_second_sweep_lacks_it():
    once = np.exp(SWEEP) + noise(1e-3, 400) - 0.3 * np.isin(np.arange(400), BURST)
    record = quick(SWEEP, once).training
    assert record["glitches"] == 0
    assert "lines 151-162 leave the curve together" in record["left_out"][0]
    twice = np.r_[once, np.exp(SWEEP) + noise(1e-3, 400, seed=1)]
    assert sifted_out(np.tile(SWEEP, 2), twice) == list(BURST)


def test_a_setpoint_that_may_be_mistyped_bends_nothing_but_counts_in_the_stated_error():
    x = np.linspace(0, 1, 20).repeat(10)
    model = fit(x, x - 0.3 * (x == x[90]) + noise(1e-3, 200))
    assert np.abs(model.predict(x).outputs[:, 0] - x).max() < 2e-3
    assert model.training["max_error"][0] > 0.29
    (note,) = model.training["left_out"]
    assert "The setpoint on lines 91-100 is off the curve" in note


def test_one_odd_reading_stays_if_a_second_sweep_shows_it_again():
    x = np.r_[SWEEP, SWEEP[::-1]]
    assert sifted_out(x, np.exp(x) + 0.3 * (x == SWEEP[150]) + noise(1e-3, 800)) == []


@pytest.mark.parametrize(
    "feature", [lambda x: x > 0.4, lambda x: np.exp(-(((x - 0.4) / 0.006) ** 2))]
)
def test_a_step_or_a_narrow_peak_among_several_inputs_stays(feature):
    inputs = np.random.default_rng(0).random((1200, 3))
    targets = inputs.sum(axis=1) + feature(inputs[:, 0]) + noise(0.01, 1200)
    assert sifted_out(inputs, targets) == []


@pytest.mark.parametrize("law", [np.sqrt, np.square, np.log, np.reciprocal, np.tanh])
@pytest.mark.parametrize("x", [np.r_[np.linspace(1, 5, 40), 20], np.logspace(0, 5, 16)])
def test_a_lone_far_setpoint_and_a_table_over_decades_stay(x, law):
    assert sifted_out(x, law(x) * (1 + noise(1e-4, len(x)))) == []


def test_a_rare_last_level_and_a_long_tail_of_weak_inputs_stay():
    rng = np.random.default_rng(0)
    level = rng.choice([0, 20, 40, 60, 90], 400, p=[0.24, 0.24, 0.24, 0.24, 0.04])
    inputs = np.column_stack([rng.random(400), level, rng.lognormal(0, 0.6, 400)])
    assert sifted_out(inputs, inputs[:, 0] + noise(0.1, 400)) == []


def test_the_long_tail_of_real_noise_counts_in_the_stated_error():
    rng = np.random.default_rng(0)
    x, errors = rng.random(2000), 0.01 * rng.standard_t(3, 2000)
    record = quick(x, x + errors).training
    assert record["glitches"] == 0
    assert record["max_error"][0] == pytest.approx(np.abs(errors).max(), rel=0.1)


def test_frequent_spikes_are_stated_as_fresh_readings_show_them():
    rng = np.random.default_rng(0)
    levels = rng.integers(0, 64, 12_000)
    spikes = rng.laplace(0, 100, len(levels)) * (rng.random(len(levels)) < 1 / 8)
    raw = np.rint(100 + 60 * levels + noise(2, len(levels)) + spikes)
    model = quick(raw[::2], levels[::2])
    fresh = np.std(model.predict(raw[1::2]).outputs[:, 0] - levels[1::2])
    assert model.training["rmse"][0] == pytest.approx(fresh, rel=0.15)
    assert "count in the stated error" in model.training["left_out"][-1]


def test_an_odd_unit_among_many_is_no_glitch():
    x, units = np.tile(np.linspace(0, 1, 10), 25), np.arange(25).repeat(10)
    record = quick(x, x + 0.1 * (units == 7) + noise(1e-3, 250), groups=units).training
    assert (record["glitches"], record["max_error"][0]) == (0, pytest.approx(0.1, rel=0.2))


@pytest.mark.parametrize(
    "options",
    [{"inputs": ["lowpass(celsius,10)"]}, {"filters": "auto"}, {"lags": 3, "horizon": 0}],
)
def test_a_code_stretches_no_range_of_a_model_with_a_memory(options):
    celsius = 25 + 15 * np.sin(np.arange(300) / 13) * np.cos(np.arange(300) / 51)
    felt = 25 + lfilter([0.1], [1, -0.9], celsius - 25) + noise(0.02, 300)
    celsius += noise(0.1, 300, seed=1)
    celsius[[70, 200, 201]] = 85
    model = train({"celsius": celsius, "felt": felt}, "felt", centers=0, **options)
    assert model.inputs[0].max < 41
    assert {70, 200, 201} <= set(discounted(model))
    assert model.training["rmse"][0] < 1.5
