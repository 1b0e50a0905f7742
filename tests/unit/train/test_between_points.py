"""The default against truths that it is not told: between the places, and in the stated error."""

from pathlib import Path

import numpy as np
import pytest
from scipy.interpolate import PchipInterpolator
from scipy.signal import lfilter

from rbfhil.errors import InputError
from rbfhil.exact.prediction import predict
from rbfhil.train import fit, train

LOGS = Path(__file__).parent / "logs"
FINE = np.linspace(0, 1, 1001)


def at(model, inputs):
    return predict(model, inputs).outputs[:, 0]


def noise(deviation, shape, seed=0):
    return np.random.default_rng(seed).normal(0, deviation, shape)


def largest_fall(curves):
    return (np.maximum.accumulate(curves, axis=-1) - curves).max() / np.ptp(curves)


@pytest.mark.parametrize("arithmetic", ["float32", "fixed"])
def test_five_weights_give_every_load(arithmetic):
    model = train(LOGS / "five-weights.csv", "y", arithmetic=arithmetic)
    grams = 1000 * FINE
    true_error = np.abs(at(model, 2000 + 30 * grams * (1 - 4e-5 * grams)) - grams).max()
    assert true_error < 0.15
    assert true_error < model.training["max_error"][0] < 1
    assert model.training["places"] == 5
    assert model.training["monotonic"] == {"y": {"counts": "rises"}}


def test_a_short_table_gives_a_rising_curve_through_its_rows():
    model = train(LOGS / "short-table.csv", "lux")
    volts, lux = np.loadtxt(LOGS / "short-table.csv", delimiter=",", skiprows=1).T
    assert at(model, volts) == pytest.approx(lux, abs=0.001 * lux.max())
    assert largest_fall(at(model, np.linspace(-0.1, 1.1, 2000))) < 1e-6


def test_two_rows_give_their_line_and_say_that_they_are_too_few():
    model = fit([1, 3], [10, 50])
    assert at(model, [1, 1.5, 3]) == pytest.approx([10, 20, 50], abs=1e-3)
    assert len(model.centers) == 0
    assert model.training["too_few_places"]


def test_the_order_of_the_rows_does_not_change_the_stated_error():
    table = np.loadtxt(LOGS / "unsorted.csv", delimiter=",", skiprows=1)
    for rows in table, table[table[:, 0].argsort()]:
        assert fit(*rows.T).training["rmse"][0] == pytest.approx(0.022, rel=0.4)


def test_the_stated_error_is_that_of_the_model_that_was_written():
    model = train(LOGS / "four-units.csv", "load")
    volts, load = np.loadtxt(LOGS / "four-units.csv", delimiter=",", skiprows=1).T
    written = np.sqrt(np.mean((at(model, volts) - load) ** 2))
    assert written < 1.35
    assert written <= model.training["rmse"][0] < 1.4 * written


@pytest.mark.parametrize("places", [4, 7, 11])
@pytest.mark.parametrize(
    "law",
    [lambda x: 1 / (x + 0.15), lambda x: np.tanh(5 * x - 2), lambda x: np.minimum(x, 0.63)],
    ids=["hyperbola", "S", "saturating"],
)
def test_setpoints_are_joined_as_well_as_a_spline_joins_them(law, places):
    x = np.linspace(0, 1, places)
    model = fit(x.repeat(5) + noise(1e-4, 5 * places), law(x).repeat(5))
    curve = at(model, FINE)
    true_error = np.abs(curve - law(FINE)).max()
    assert true_error < 2 * np.abs(PchipInterpolator(x, law(x))(FINE) - law(FINE)).max()
    assert model.training["max_error"][0] > true_error / 2
    assert largest_fall(np.sign(curve[-1] - curve[0]) * curve) < 1e-6


@pytest.mark.parametrize(("loads", "readings"), [(5, 10), (70, 1)], ids=["grid", "sweeps"])
def test_the_surface_is_right_between_three_temperatures(loads, readings):
    def signal(load, celsius):
        return np.column_stack([(load - 0.1 * load**2) * (1 + celsius / 500), celsius])

    load, celsius = (
        a.ravel().repeat(readings) for a in np.meshgrid(np.linspace(0, 1, loads), [0, 25, 50])
    )
    model = fit(signal(load, celsius) + noise(1, (len(load), 2)) * [2e-4, 0.1], load)
    for between in 12, 37:
        assert np.abs(at(model, signal(FINE, 0 * FINE + between)) - FINE).max() < 1.5e-3


def test_a_peak_is_not_made_monotonic_unless_that_is_demanded():
    x = np.linspace(0, 1, 9)
    y = np.sin(2 * x)
    assert at(fit(x, y), FINE) == pytest.approx(np.sin(2 * FINE), abs=2e-3)
    assert largest_fall(at(fit(x, y, monotonic="X"), FINE)) < 1e-6


def test_a_plateau_in_noise_is_kept_monotonic_unless_that_is_waived():
    x = np.linspace(0, 1, 150)
    y = np.tanh(12 * x) + noise(0.02, 150)
    assert largest_fall(at(fit(x, y), FINE)) < 1e-6
    free = fit(x, y, monotonic=False)
    assert largest_fall(at(free, FINE)) > 1e-4
    assert free.training["monotonic"] == {}


def test_a_small_real_dip_in_a_precise_sweep_is_kept():
    def law(x):
        return x - 0.08 * np.exp(-(((x - 0.5) / 0.03) ** 2))

    x = np.linspace(0, 1, 200)
    assert np.abs(at(fit(x, law(x) + noise(1e-3, 200)), FINE) - law(FINE)).max() < 4e-3


def test_only_an_input_of_the_model_can_be_monotonic():
    with pytest.raises(InputError, match="has only x"):
        fit(FINE, FINE, monotonic="volts")


def test_a_slip_in_a_short_table_is_left_out_of_the_fit_and_of_the_score():
    x = np.linspace(0, 1, 15)
    y = np.exp(x) + noise(1e-3, 15)
    y[6] += 0.5
    model = fit(x, y)
    assert np.abs(at(model, FINE) - np.exp(FINE)).max() < 4e-3
    assert model.training["glitch_lines"] == [7]
    assert np.abs(at(model, FINE) - np.exp(FINE)).max() < model.training["max_error"][0] < 0.01


@pytest.mark.parametrize("rows", [20, 100])
def test_a_model_that_explains_nothing_says_so(rows):
    x = np.random.default_rng(3).random(rows)
    assert fit(x, noise(1, rows)).training["no_better_than_the_mean"] == ["y"]
    assert fit(x, 3 * x + noise(1, rows)).training["no_better_than_the_mean"] == []


@pytest.mark.parametrize("points", [6, 60])
def test_with_groups_the_stated_error_is_that_of_a_new_unit(points):
    offsets = np.array([-1, 0.5, 1, -0.5, 0]) * 0.02
    x, units = np.tile(np.linspace(0, 1, points), 5), np.arange(5).repeat(points)
    record = fit(x, x**2 + offsets[units] + noise(1e-4, len(x)), groups=units).training
    from_the_others = np.abs(offsets) * 5 / 4
    assert [group["rmse"][0] for group in record["groups"]] == pytest.approx(
        from_the_others, abs=3e-3
    )
    assert record["rmse"][0] == pytest.approx(np.sqrt(np.mean(from_the_others**2)), rel=0.15)


@pytest.mark.parametrize("linear", [None, False])
def test_staying_monotonic_never_spoils_the_fit(linear):
    inputs = np.random.default_rng(0).lognormal(0, 0.5, (150, 2))
    truth = np.tanh(inputs[:, 0] - 1) - np.tanh(inputs[:, 1] - 1)
    model = fit(inputs, truth + noise(0.05, 150), linear=linear, centers=6)
    assert np.std(at(model, inputs) - truth) < 0.03


@pytest.mark.parametrize("temperatures", [(0, 50), (0, 25, 50)])
def test_a_gain_that_drifts_with_heat_is_found_from_a_small_grid(temperatures):
    def signal(load, celsius):
        return np.column_stack([300 + 2 * celsius + 3000 * load * (1 - celsius / 1000), celsius])

    load, celsius = (each.ravel() for each in np.meshgrid(np.linspace(0, 1, 5), temperatures))
    model = fit(signal(load, celsius) + noise(1, (len(load), 2)) * [0.5, 0], load)
    assert np.abs(at(model, signal(FINE, 0 * FINE + 12)) - FINE).max() < 1e-3
    assert model.training.get("rmse_near_rows", model.training["rmse"])[0] < 1e-3
    assert ("two_levels" in model.training) == (len(temperatures) == 2)


@pytest.mark.parametrize(("step", "readings"), [(0.7, 20), (0.25, 60)])
def test_rows_before_the_sensor_has_settled_are_left_out(step, readings):
    setpoints = np.linspace(0, 1, 6).repeat(readings)
    sensed = lfilter([step], [1, step - 1], setpoints)
    model = fit(np.rint(2000 * sensed + 500 * sensed**2 + noise(0.5, len(sensed))), setpoints)
    assert np.abs(at(model, 2000 * FINE + 500 * FINE**2) - FINE).max() < 1e-3
    assert "before the sensor had settled" in model.training["left_out"][0]


@pytest.mark.parametrize("readings", [1, 4])
@pytest.mark.parametrize("offset", [0, -1000])
def test_a_clipped_converter_does_not_bend_the_curve(readings, offset):
    loads = np.linspace(0, 1, 21).repeat(readings)
    counts = np.rint(5000 * loads + offset + noise(1, len(loads))).clip(0, 4095)
    model = fit(counts, loads)
    assert at(model, [30, 3950]) == pytest.approx((np.array([30, 3950]) - offset) / 5000, abs=1e-3)
    assert not predict(model, [0 if offset else 4095]).in_range[0]


def test_a_coarse_converter_on_a_ramp_loses_no_row():
    celsius = np.linspace(20, 30, 100)
    record = fit(np.rint(1.2 * celsius + noise(0.05, 100)), celsius).training
    assert (record["glitches"], record["left_out"], record["places"]) == (0, [], 13)


def test_a_room_that_warms_during_the_run_is_not_taken_for_the_sensor():
    loads = np.linspace(0, 1, 11).repeat(5)
    inputs = np.column_stack([3000 * loads + noise(6, 55), np.linspace(21, 24, 55)])
    model = fit(inputs, loads)
    assert at(model, np.c_[3000 * FINE, 0 * FINE + 21]) == pytest.approx(FINE, abs=0.01)
    assert model.training["inseparable"] == ["x1", "x2"]


@pytest.mark.parametrize("scatter", [0, 0.01])
def test_a_step_in_a_short_table_is_not_taken_for_noise(scatter):
    x = np.linspace(0, 1, 14)
    assert at(fit(x, (x > 0.5) + noise(scatter, 14)), x) == pytest.approx(1.0 * (x > 0.5), abs=0.04)


@pytest.mark.parametrize("inputs", [2, 5])
def test_a_few_rows_of_noise_in_several_inputs_are_not_called_predictable(inputs):
    x, y = np.random.default_rng(0).random((24, inputs)), noise(1, 24)
    assert fit(x, y).training["rmse"][0] > 0.85 * y.std()


def test_noise_in_the_input_counts_through_the_slope():
    true = np.linspace(0, 1, 6).repeat(200)
    assert fit(true + noise(1e-3, 1200), 5 * true).training["rmse"] == pytest.approx([5e-3], 0.15)


def test_a_grid_with_the_temperatures_inside_keeps_every_row():
    record = train(LOGS / "grid.csv", "kpa").training
    assert (record["rows"], record["places"], record["left_out"]) == (144, 24, [])


@pytest.mark.parametrize("celsius", [(-20, 10, 25, 40), (-40, 20, 25, 30), (0, 50), (80, 30, 25)])
@pytest.mark.parametrize("readings", [1, 6])
@pytest.mark.parametrize("serpentine", [False, True])
def test_no_grid_is_taken_for_a_sensor_that_settles(celsius, readings, serpentine):
    ways = [celsius[::-1] if serpentine and step % 2 else celsius for step in range(6)]
    kpa = np.arange(6.0).repeat(len(celsius) * readings)
    heat = np.repeat(ways, readings)
    inputs = np.c_[400 * kpa - 14 * heat, heat] + noise(1, (len(kpa), 2)) * [1.5, 0.02]
    assert fit(inputs, kpa, centers=0).training["left_out"] == []


def test_one_sweep_in_time_order_does_as_well_as_its_rows_shuffled():
    model = train(LOGS / "one-sweep.csv", "offset")
    celsius, offset = np.loadtxt(LOGS / "one-sweep.truth.csv", delimiter=",", skiprows=1).T
    assert np.sqrt(np.mean((at(model, celsius) - offset) ** 2)) < 0.25
    assert model.training["rmse"][0] == pytest.approx(2.0, rel=0.1)


def test_the_stated_error_has_no_jump_as_rows_are_added():
    def stated(rows):
        x = np.linspace(0, 1, rows)
        draws = (np.sin(5 * x) + noise(0.01, rows, seed) for seed in range(3))
        return np.mean([fit(x, y).training["rmse"][0] for y in draws])

    assert [stated(rows) for rows in (39, 40, 41, 42)] == pytest.approx([0.0105] * 4, rel=0.12)


def bridge_error(model):
    kpa, celsius = np.random.default_rng(1).uniform([0, 0], [100, 50], (500, 2)).T
    return np.std(at(model, np.c_[bridge(kpa, celsius), celsius]) - kpa)


def bridge(kpa, celsius):
    return 1000 + 20 * kpa - 0.03 * kpa**2 + 0.8 * (celsius - 25) * (1 + kpa / 200)


@pytest.mark.parametrize(
    ("kpa", "celsius"),
    [
        (np.linspace(0, 100, 6).repeat(100), np.tile(np.linspace(0, 50, 100), 6)),
        (np.tile(np.linspace(0, 100, 5).repeat(3), 20), np.linspace(0, 50, 300)),
    ],
    ids=["a ramp at each setpoint", "setpoints cycled during one ramp"],
)
def test_nominal_setpoints_under_a_moving_temperature_give_no_staircase(kpa, celsius):
    inputs = np.c_[bridge(kpa, celsius), celsius] + noise(1, (len(kpa), 2)) * [0.5, 0.05]
    model = fit(inputs, kpa)
    assert bridge_error(model) < 0.03
    assert model.training["rmse"][0] == pytest.approx(0.03, rel=0.5)


def test_a_sensor_that_settles_at_each_point_of_a_grid():
    kpa, celsius = np.repeat([(p, t) for p in range(0, 101, 25) for t in (0, 25, 50)], 50, axis=0).T
    counts = 980 + lfilter([0.2], [1, -0.8], bridge(kpa, celsius) - 980)
    model = fit(np.c_[counts, celsius] + noise(1, (750, 2)) * [0.5, 0.05], kpa)
    assert model.training["places"] == 15
    assert bridge_error(model) < 0.05


def test_a_peak_between_uneven_setpoints_is_no_ringing():
    x = np.repeat([0, 0.1, 0.2, 0.5, 1, 2, 5, 7, 10], 3)
    model, fine = fit(x, x * np.exp(-x / 8) + noise(0.003, 27)), 10 * FINE
    assert np.abs(at(model, fine) - fine * np.exp(-fine / 8)).max() < 0.01


def test_a_grid_does_not_ring_in_its_widest_gap_or_get_a_projection():
    def volts(charge, celsius):
        cell = 3.45 + 0.4 * charge + 0.3 * charge**3 - 0.4 * np.exp(-12 * charge)
        return np.c_[cell * (1 + celsius / 1200), celsius]

    charge, celsius = (a.ravel() for a in np.meshgrid(np.linspace(0, 1, 6), [-10, 10, 30, 50]))
    model = fit(volts(charge, celsius), charge + noise(1e-4, 24))
    assert model.projection is None
    assert largest_fall(at(model, volts(FINE, 0 * FINE + 20))) < 1e-6
