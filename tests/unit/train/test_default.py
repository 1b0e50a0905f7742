import numpy as np
import pytest
from scipy.signal import lfilter

from rbfhil.errors import InputError
from rbfhil.exact.compiler import FIXED_GOAL, fixed_point_cost
from rbfhil.exact.prediction import predict
from rbfhil.model.formula import evaluate
from rbfhil.train import fit

SWEEP = np.linspace(0, 6, 100)


def at(model, inputs):
    return evaluate(model, np.reshape(inputs, (len(inputs), -1))).squeeze()


def rmse(model, inputs, truth):
    return np.sqrt(np.mean((at(model, inputs) - truth) ** 2))


def noise(deviation, shape=100, seed=0):
    return np.random.default_rng(seed).normal(0, deviation, shape)


def test_the_textbook_sine_over_ten_draws_of_the_noise():
    draws = np.sin(SWEEP) + np.random.default_rng(0).uniform(-0.1, 0.1, (10, 100))
    models = [fit(SWEEP, draw) for draw in draws]
    assert np.mean([rmse(model, SWEEP, np.sin(SWEEP)) for model in models]) <= 0.025
    reported = np.mean([model.training["rmse"] for model in models])
    assert reported == pytest.approx(0.1 / np.sqrt(3), rel=0.1)


@pytest.mark.parametrize("rows", [3, 5, 50])
def test_a_line_with_three_centers(rows):
    x = np.linspace(0, 6, rows)
    model = fit(x, 2 * x + 1, centers=3)
    assert len(model.centers) == 3
    assert np.abs(at(model, SWEEP) - (2 * SWEEP + 1)).max() < 0.01


def test_a_noisy_plane_gets_the_linear_model_alone():
    inputs = noise(1, (300, 3), seed=1)
    model = fit(inputs, inputs @ [1, -2, 0.5] + noise(0.1, 300))
    assert len(model.centers) == 0
    assert model.training["rmse"] == pytest.approx(model.training["baselines"]["linear"], rel=0.02)


def test_spare_centers_are_spread_over_the_rows():
    model = fit(SWEEP, 2 * SWEEP + noise(0.1), centers=8)
    positions = np.sort(model.centers[:, 0] / model.inputs[0].scale)
    assert len(positions) == 8
    assert np.ptp(positions) > 4


def test_the_linear_term_can_be_ruled_out():
    assert fit(SWEEP, SWEEP, linear=False, centers=2).linear is None


def test_idle_inputs_and_odd_scales_do_no_harm():
    units = np.array([1e-6, 1e7, 1, 1, 1, 1])
    inputs = np.random.default_rng(1).random((700, 6))
    truth = np.sin(4 * inputs[:, 0]) * inputs[:, 1]
    model = fit(inputs[:300] * units, truth[:300] + noise(0.02, 300))
    assert rmse(model, inputs[300:] * units, truth[300:]) < 0.012


def test_each_of_several_targets_is_fitted_to_its_own_noise():
    truth = np.column_stack([np.sin(SWEEP), 1000 * np.cos(SWEEP)])
    models = (fit(SWEEP, truth + noise(1, (100, 2), seed) * [0.2, 0.5]) for seed in range(4))
    largest = [np.abs(at(model, SWEEP) - truth).max(axis=0) for model in models]
    assert (np.mean(largest, axis=0) < [0.15, 0.75]).all()


def test_text_labels_make_a_classifier():
    points = np.random.default_rng(1).uniform(-1, 1, (700, 2))
    labels = np.where(np.hypot(*points.T) < 0.6, "core", np.where(points[:, 0] > 0, "east", "west"))
    model = fit(points[:200], labels[:200], output_names=["zone"], centers=6)
    names = np.array([output.name for output in model.outputs])
    accuracy = np.mean(names[at(model, points[200:]).argmax(axis=1)] == labels[200:])
    assert model.classifies == "zone"
    assert accuracy > 0.9
    assert model.training["accuracy"] == pytest.approx(accuracy, abs=0.05)


@pytest.mark.parametrize("jitter", [0, 0.01])
def test_a_long_dwell_does_not_spoil_the_rest_of_the_range(jitter):
    x = np.r_[SWEEP, 6 + noise(jitter, 3000, seed=1)]
    creep = np.r_[np.zeros(100), np.linspace(0, 0.1, 3000)]
    model = fit(x, np.sin(2 * x) + creep + noise(0.02, 3100))
    assert rmse(model, SWEEP[:90], np.sin(2 * SWEEP[:90])) < 0.012


def test_spikes_are_discounted_in_the_fit_and_in_the_score():
    targets = np.sin(SWEEP) + noise(0.02)
    targets[[20, 55, 70]] += [5, -8, 3]
    model = fit(SWEEP, targets)
    assert model.training["glitches"] == 3
    assert rmse(model, SWEEP, np.sin(SWEEP)) < 0.01
    assert 0.04 < model.training["max_error"][0] < 0.1
    assert "Discounted 3 rows off the curve" in model.training["left_out"][0]


def test_a_narrow_peak_is_no_glitch():
    x = np.linspace(0, 6, 200)
    truth = x / 3 + np.exp(-(((x - 2) / 0.06) ** 2))
    model = fit(x, truth + noise(0.01, 200))
    assert np.abs(at(model, x) - truth).max() < 0.05


@pytest.mark.parametrize("copies", [1, 4])
def test_pure_noise_is_never_reported_as_predictable(copies):
    inputs, targets = noise(1, (60, 2), seed=1), noise(1, 60)
    order = np.random.default_rng(2).permutation(np.tile(np.arange(60), copies))
    model = fit(inputs[order], targets[order])
    assert model.training["rows"] == 60 * copies
    assert model.training["rmse"][0] > 0.97 * targets.std()


def test_neighbors_in_time_do_not_flatter_the_score():
    walks = np.cumsum(noise(1, (400, 3)), axis=0)
    model = fit(walks[:, :2], walks[:, 2])
    assert "blocks" in model.training["holdout"]
    assert model.training["rmse"][0] > 3 * np.diff(walks[:, 2]).std()


def test_weights_stay_small_enough_for_both_arithmetics():
    targets = np.exp(SWEEP / 2) + np.sin(3 * SWEEP)
    model = fit(SWEEP, targets, centers=24)
    prediction = predict(model, SWEEP)
    assert prediction.in_range.all()
    assert np.abs(prediction.outputs[:, 0] - at(model, SWEEP)).max() < 1e-5 * np.ptp(targets)
    assert fixed_point_cost(model).fraction_of_range <= FIXED_GOAL


def test_the_stated_error_has_the_rounding_of_the_arithmetic():
    targets = 1e6 + SWEEP / 3  # The fit is exact, and float32 has steps of 1/16 here.
    model = fit(SWEEP, targets)
    errors = predict(model, SWEEP).outputs[:, 0] - targets
    assert model.training["max_error"] == pytest.approx([np.abs(errors).max()], rel=0.01)
    assert model.training["rmse"] == pytest.approx([np.sqrt(np.mean(errors**2))], rel=0.01)


def test_a_step_is_softened_for_fixed_point():
    counts = np.arange(0, 4000, 20)
    model = fit(counts, (counts > 1500) + noise(0.01, 200), arithmetic="fixed", centers=8)
    assert model.arithmetic == "fixed"
    assert model.fixed.input_bits == (0,)
    assert fixed_point_cost(model).fraction_of_range <= FIXED_GOAL


@pytest.mark.parametrize(
    ("values", "whole"),
    [
        (range(-10, 70, 10), False),
        (range(101), False),
        (range(301), False),
        ([*range(20, 220), 57, 58], True),
        (range(256), True),
        (range(0, 4096, 512), True),
    ],
)
def test_only_a_converters_counts_are_taken_as_whole_numbers(values, whole):
    assert fit(values, values, solver="ridge").inputs[0].whole == whole


def test_many_rows_are_drawn_from_without_losing_a_short_sweep():
    x = np.r_[noise(0.001, 40_000, seed=1), SWEEP]
    model = fit(x, np.cos(x) + noise(0.01, len(x)), centers=2)
    assert model.training["rows"] == len(x)
    assert rmse(model, SWEEP, np.cos(SWEEP)) < 0.01


def test_a_constant_target_is_reproduced():
    model = fit(SWEEP[:30], np.full(30, 3.3))
    assert len(model.centers) == 0
    assert at(model, SWEEP) == pytest.approx(3.3)


def test_a_constant_input_is_ignored():
    inputs = np.column_stack([SWEEP, np.full(100, 7.0)])
    assert rmse(fit(inputs, np.sin(SWEEP), centers=3), inputs, np.sin(SWEEP)) < 0.01


def test_more_centers_than_rows_still_give_a_smooth_curve():
    x = np.linspace(0, 6, 6)
    model = fit(x, x**2, centers=20)
    assert len(model.centers) == 20
    assert rmse(model, SWEEP, SWEEP**2) < 0.02


def test_a_repeated_table_of_cases_is_learned():
    cases = np.tile([[0, 0], [0, 1], [1, 0], [1, 1]], (10, 1))
    assert rmse(fit(cases, cases[:, 0] ^ cases[:, 1]), cases[:4], [0, 1, 1, 0]) < 0.01


def test_rows_that_are_not_finite_are_skipped():
    record = fit([0, 1, np.nan, 3, 4], [0, 2, 4, np.inf, 8]).training
    assert (record["rows"], record["skipped"]) == (3, 2)


@pytest.mark.parametrize(
    ("inputs", "targets", "message"),
    [
        ([1], [2], "at least 2 rows"),
        ([1, 1, 1], [1, 2, 3], "the same inputs"),
        ([1, 2, 3], [1, 2], "3 rows of inputs came with 2"),
        ([], [], "rows by columns"),
        ([[1, 2], [3]], [1, 2], "not a table of numbers"),
        ([1, 2], ["on", "on"], "2 to 32 labels"),
        (1.7e9 + SWEEP, SWEEP, "float32 can't resolve"),
        (1e200 * SWEEP, SWEEP, "not finite in float32"),
    ],
)
def test_unusable_arrays_are_refused(inputs, targets, message):
    with pytest.raises(InputError, match=message):
        fit(inputs, targets)


def test_a_plain_bend_is_kept_in_a_long_log_that_drifts():
    volts = 3 + 2 * np.tanh(lfilter([0.1], [1, -0.99], noise(1, 2000, seed=1)))
    targets = 10 * np.sqrt(volts) + np.linspace(-0.6, 0.6, 2000) + noise(0.03, 2000)
    model, inside = fit(volts, targets), np.linspace(1.5, 4.5, 50)
    line = np.polyval(np.polyfit(volts, targets, 1), inside)
    assert "blocks" in model.training["holdout"]
    assert rmse(model, inside, 10 * np.sqrt(inside)) < 0.6 * np.std(line - 10 * np.sqrt(inside))
