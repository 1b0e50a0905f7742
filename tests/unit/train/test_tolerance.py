"""Training for a tolerance, against truths that the trainer never sees."""

import numpy as np
import pytest

from rbfhil.api import fit, predict
from rbfhil.errors import InputError
from rbfhil.exact.cycles import worst_cycles

GRID = np.linspace(0, 10, 1001)


def bowed(x):
    return 10 * x + 4 * np.sin(0.6 * x)


def logged(law=bowed, rows=100, noise=0.01, x=None):
    rng = np.random.default_rng(1)
    x = np.linspace(0, 10, rows) if x is None else x
    return x, law(x) + noise * rng.normal(size=len(x))


def true_errors(model, law=bowed):
    found = predict(model, GRID[:, None])
    assert found.in_range.all()
    return np.abs(found.outputs[:, 0] - law(GRID))


def score(model):
    (only,) = model.training["tolerance"]
    return only


def test_a_looser_tolerance_buys_a_cheaper_model_and_each_is_truly_met():
    cycles = []
    for tolerance in 0.08, 1, 5:
        model = fit(*logged(), tolerance=tolerance)
        assert score(model)["met"]
        assert true_errors(model).max() <= score(model)["share"] * tolerance <= tolerance
        assert model.training["max_error"][0] <= tolerance
        cycles.append(worst_cycles(model, "m0plus"))
    assert cycles[0] > cycles[1] > cycles[2]


def test_it_aims_at_the_largest_error():
    # The best line is 12.5 off this parabola at worst, and that of least squares 16.7.
    model = fit(*logged(np.square), tolerance=13)
    assert (len(model.centers), score(model)["met"]) == (0, True)
    assert true_errors(model, np.square).max() < 13


def test_rows_count_by_their_tolerance():
    x = np.linspace(0, 10, 300)
    allowed = 0.02 * bowed(x) + 0.01
    y = bowed(x) + allowed / 6 * np.random.default_rng(0).normal(size=len(x))
    model = fit(x, y, tolerance="2%rdg+0.01")
    assert score(model)["met"]
    assert (true_errors(model) <= 0.02 * bowed(GRID) + 0.01).all()
    assert true_errors(model).max() > 0.1  # It spends nothing where much is allowed.


def test_noise_is_named_and_placed():
    x = np.linspace(0, 10, 300)
    found = score(fit(*logged(x=x, noise=np.where(x > 8, 0.3, 0.01)), tolerance=0.2))
    assert (found["met"], found["reason"]) == (False, "noise")
    assert [each["share"] > 1 for each in found["regions"]][:3] == [False] * 3
    assert found["regions"][-1]["share"] == found["share"] > 3
    assert found["worst_at"][0] > 8


def test_drift_is_told_from_noise():
    rng = np.random.default_rng(0)
    x, y = logged(x=rng.uniform(0, 10, 200))
    found = score(fit(x, y + 0.03 * rng.normal(size=200).cumsum(), tolerance=0.1))
    assert (found["reason"], found["obstacle"]) == ("noise", "drift")


def test_a_converters_step_counts_though_setpoints_hide_it():
    held = np.repeat(np.linspace(0, 100, 21), 10)  # Each falls on a whole count, of 0.25.
    tight, loose = (score(fit(4 * held, held, tolerance=each)) for each in (0.1, 0.2))
    assert (tight["obstacle"], loose["met"]) == ("noise", True)
    assert 0.2 * loose["share"] >= 0.125


def test_a_converters_step_counts_in_a_table_too():
    def counts(lux):
        return np.rint(4095 / (1 + 1.6 * (lux / 100) ** -0.75))

    listed, between = (np.geomspace(1, 1e4, count) for count in (17, 3000))
    model = fit(counts(listed), listed, tolerance="1%rdg")
    worst = np.abs(predict(model, counts(between)[:, None]).outputs[:, 0] / between - 1).max()
    assert score(model)["share"] >= 100 * worst > 1


@pytest.mark.parametrize("tolerance", [0.1, None])
def test_a_table_that_is_steep_at_both_ends_is_followed_closely(tolerance):
    def counts(celsius):
        coldness = 1 / (celsius + 273.15) - 1 / 298.15
        return 4095 / (1 + np.exp(6e4 * coldness**2 - 3950 * coldness))

    listed, between = np.arange(-40.0, 121, 10), np.linspace(-40, 120, 999)
    model = fit(counts(listed).round(1), listed, tolerance=tolerance)
    assert not tolerance or score(model)["met"]
    assert predict(model, counts(between)[:, None]).outputs[:, 0] == pytest.approx(between, abs=0.1)


def test_a_gap_is_named_and_placed():
    x = np.r_[np.linspace(0, 2, 40), np.linspace(8, 10, 40)]
    found = score(fit(*logged(x=x), tolerance=0.06))
    assert found["reason"] == "coverage"
    assert 3 < found["worst_at"][0] < 7


def test_too_few_places_never_meet_it():
    assert score(fit([0, 1, 2, 3], [0, 2, 4, 6], tolerance=1))["reason"] == "coverage"


@pytest.mark.parametrize(
    "limit", [{"centers": 1}, {"core": "m0plus", "budget": 400, "kernel": "gaussian"}]
)
def test_size_is_named(limit):
    model = fit(*logged(), tolerance=0.08, **limit)
    assert score(model)["reason"] == "size"
    assert 0.08 < true_errors(model).max() <= 0.08 * score(model)["share"]


def test_spare_centers_are_kept():
    model = fit(*logged(), tolerance=1, centers=8)
    assert (len(model.centers), score(model)["met"]) == (8, True)


def test_fixed_point_meets_it_with_its_rounding():
    model = fit(*logged(noise=0.001), tolerance=0.02, core="m0plus")
    assert (model.arithmetic, score(model)["met"]) == ("fixed", True)
    assert true_errors(model).max() < 0.02


def test_rounding_is_named():
    found = score(fit(*logged(noise=0), tolerance=0.0005, arithmetic="fixed"))
    assert (found["reason"], found["obstacle"]) == ("size", "rounding")


def test_an_output_with_no_tolerance_keeps_its_accuracy():
    x, y = logged()
    model = fit(x, np.c_[y, y], output_names=["loose", "free"], tolerance={"loose": 5})
    assert score(model)["output"] == "loose"
    assert np.abs(predict(model, GRID[:, None]).outputs[:, 1] - bowed(GRID)).max() < 0.03


def test_a_signal_that_drifts_meets_it_over_the_targets_range():
    def signal(value, warmth):
        return np.c_[np.tanh(value / 45) * (1 + 0.05 * warmth), warmth]

    rng = np.random.default_rng(0)
    value, warmth = rng.uniform([-50, -1], [50, 1], (2300, 2)).T
    inputs = signal(value, warmth)
    model = fit(inputs[:300], value[:300] + rng.normal(0, 0.01, 300), tolerance=0.3)
    found = predict(model, inputs[300:])
    assert score(model)["met"]
    assert found.in_range.mean() > 0.95
    assert np.abs(found.outputs[:, 0] - value[300:])[found.in_range].max() < 0.3


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"tolerance": "1%rdg"}, "allows no error at all where y is 0"),
        ({"tolerance": 0}, "must be above zero"),
        ({"tolerance": "other=1"}, "the model's outputs are: y"),
        ({"tolerance": 1, "solver": "lms"}, "classic method takes no"),
        ({"tolerance": "1%rdg+1", "period": {"y": 360}}, "takes no %rdg"),
    ],
)
def test_what_no_model_could_meet_is_refused(options, words):
    with pytest.raises(InputError, match=words):
        fit(*logged(noise=0), **options)


def test_a_table_over_decades_takes_its_logarithm_only_where_that_is_cheaper():
    x = np.geomspace(1, 1000, 25)
    power, line = (fit(x, y, tolerance="0.5%rdg") for y in (3 * x**-1.4, 3 * x))
    assert [score(each)["met"] for each in (power, line)] == [True, True]
    assert [each.outputs[0].logarithmic for each in (power, line)] == [True, False]
    between = np.geomspace(1, 1000, 500)
    assert predict(power, between[:, None]).outputs[:, 0] == pytest.approx(3 * between**-1.4, 5e-3)
