"""Wherever a model says that it is in range, it is as good as it states. The truths are known."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from rbfhil.exact.prediction import predict
from rbfhil.model.training import HeldOut
from rbfhil.report.training import remarks
from rbfhil.train import fit, train

LOGS = Path(__file__).parent / "logs"


def bridge(kpa, celsius):
    """The inputs of one-factor.csv."""
    t = celsius - 25
    counts = 400 + 30 * kpa * (1 - 0.002 * t) - 0.03 * kpa**2 + 4 * t + 0.03 * t**2
    return np.column_stack([counts, celsius])


def surface(points):
    first, second, *others = points.T
    return 50 * first + 10 * np.sin(2 * second) + 15 * first * second + 5 * sum(others) * first


def fitted(points, **options):
    noise = np.random.default_rng(0).normal(0, 0.05, len(points))
    return fit(points, surface(points) + noise, **options)


def grid(*levels):
    axes = np.meshgrid(*(np.linspace(0, 1, count) for count in levels))
    return np.stack(axes, -1).reshape(-1, len(levels))


def uniform(rows, width, seed=1):
    return np.random.default_rng(seed).random((rows, width))


def assert_as_stated(model, inputs, truth, times=1):
    found = predict(model, inputs)
    assert found.in_range.sum() > 100
    largest = np.abs(found.outputs[:, 0] - truth)[found.in_range].max()
    assert largest < times * model.training["max_error"][0]


def said(model):
    return "\n".join(remarks(model, HeldOut.of(model)))


@pytest.fixture(scope="module", params=["float32", "fixed"])
def one_factor(request):
    return train(LOGS / "one-factor.csv", "kpa", arithmetic=request.param)


KPA, CELSIUS = (grid(150, 150) * [100, 100] - [0, 20]).T


def test_two_sweeps_vouch_for_themselves_and_not_for_their_corners(one_factor):
    rows = np.loadtxt(LOGS / "one-factor.csv", delimiter=",", skiprows=1)
    assert predict(one_factor, rows[:, :2]).in_range.all()
    assert not predict(one_factor, bridge(np.array([50]), np.array([70]))).in_range[0]
    assert_as_stated(one_factor, bridge(KPA, CELSIUS), KPA)
    assert one_factor.training["max_error"][0] < 2.5
    assert one_factor.training["max_error_near_rows"][0] < 0.3


def test_in_a_hole_it_is_no_worse_than_a_plane(one_factor):
    rows = np.loadtxt(LOGS / "one-factor.csv", delimiter=",", skiprows=1)
    inputs = bridge(KPA, CELSIUS)
    in_box = inputs[:, 0] <= rows[:, 0].max()
    *slopes, bias = np.linalg.lstsq(np.c_[rows[:, :2], np.ones(len(rows))], rows[:, 2])[0]
    errors = np.abs([predict(one_factor, inputs).outputs[:, 0] - KPA, inputs @ slopes + bias - KPA])
    of_model, of_plane = errors[:, in_box].max(axis=1)
    assert of_model <= of_plane


def test_measuring_where_it_says_covers_the_box():
    rows = grid(9, 1)
    rows = np.vstack([rows, rows[:, ::-1]]).repeat(3, axis=0)
    before = fitted(rows)
    assert before.training["coverage"] < 0.3
    assert "Measure next near:\n  x1 = 1, x2 = 1 (roughly y" in said(before)
    after = fitted(np.vstack([rows, np.repeat(before.training["measure_next"], 3, axis=0)]))
    assert (after.region, after.training["coverage"]) == ((), 1)
    assert_as_stated(after, points := uniform(2000, 2), surface(points))


def test_firmware_that_cannot_hold_a_region_gets_the_error_of_the_whole_box():
    kpa, celsius = (grid(5, 3) * [100, 100] - [0, 20]).T
    older = fit(bridge(kpa, celsius), kpa, input_names=["counts", "temp"], output_names=["kpa"])
    model = train(LOGS / "one-factor.csv", like=older)
    assert older.version == model.version == 1
    assert_as_stated(model, bridge(KPA, CELSIUS), KPA)
    assert model.training["rmse"][0] > 2
    assert "the stated error is that of the whole box" in said(model)


@pytest.mark.parametrize("width", [3, 5])
def test_each_of_several_inputs_is_in_range_along_its_own_sweep(width):
    def sweeps(along):
        return np.vstack([np.where(axis, along[:, None], 0.3) for axis in np.eye(width)])

    model, rng = fitted(sweeps(np.linspace(0, 1, 7).repeat(3))), np.random.default_rng(0)
    between = sweeps(rng.random(300))
    assert predict(model, between).in_range.all()
    assert predict(model, uniform(2000, width)).in_range.mean() < 0.05
    beside = between + rng.normal(0, 0.03, between.shape)
    assert_as_stated(model, beside, surface(beside), times=2)


def test_nearly_all_of_an_l_is_in_range_and_its_far_corner_is_not():
    points = uniform(3000, 2)
    within = points[points.min(axis=1) < 0.2]
    model = fitted(within[:150])
    assert predict(model, within[150:]).in_range.mean() > 0.98
    assert not predict(model, [[0.9, 0.9]]).in_range[0]
    assert_as_stated(model, points, surface(points))


@pytest.mark.parametrize("width", [2, 3])
def test_inputs_that_were_tied_are_in_range_only_together(width):
    points = uniform(5000, width)
    tied = points.copy()
    tied[:, -1] = points[:, :-1].mean(axis=1) + 0.02 * points[:, -1]
    model = fitted(tied[:150])
    assert predict(model, tied[150:]).in_range.mean() > 0.97
    assert predict(model, points).in_range.mean() < 0.15
    assert_as_stated(model, points, surface(points))


@pytest.mark.parametrize("rows", [grid(5, 3), grid(4, 3, 3), uniform(80, 2), uniform(120, 4)])
def test_a_well_covered_log_needs_no_region(rows):
    model, points = fitted(rows), uniform(3000, rows.shape[1], seed=2)
    assert not model.region
    assert predict(model, points).in_range.mean() > 0.98
    assert "covers" not in said(model)


def test_a_grid_whose_signal_drifts_keeps_the_version_that_any_firmware_runs():
    assert train(LOGS / "grid.csv", "kpa").version == 1


def test_a_log_round_the_edge_of_the_box_does_not_vouch_for_its_middle():
    rows = grid(15, 15)
    model = fitted(rows[np.abs(rows - 0.5).max(axis=1) == 0.5])
    assert predict(model, [[0.5, 0], [0.5, 0.5]]).in_range.tolist() == [True, False]
    assert model.training["measure_next"][0] == pytest.approx([0.5, 0.5], abs=0.1)
    assert "has lost its region" in said(replace(model, region=()))


def test_two_levels_vouch_for_nothing_between_them():
    model = fitted(grid(8, 2) * 2)
    assert predict(model, [[1, 0], [1, 1], [1, 2]]).in_range.tolist() == [True, False, True]
    assert model.training["measure_next"][0][1] == pytest.approx(1, abs=0.2)


def test_a_two_level_design_vouches_for_its_own_corners_alone():
    rows = 1 + grid(2, 2, 2)
    model = fit(rows, rows.prod(axis=1))
    assert predict(model, rows).in_range.all()
    assert not predict(model, [[1.5, 1, 1], [1.5, 1.5, 1.5]]).in_range.any()


@pytest.mark.parametrize(
    "rows",
    [
        pytest.param(grid(5, 5, 5)[(grid(5, 5, 5) == 0).any(axis=1)], id="three faces"),
        pytest.param(grid(3, 3, 3)[(grid(3, 3, 3) == 0.5).sum(axis=1) % 2 == 1], id="Box-Behnken"),
    ],
)
def test_a_hole_that_no_pair_of_inputs_shows_is_in_the_stated_error(rows):
    def power(points):
        return np.prod([100, 0.5, 0.5] + points * [150, 9.5, 0.5], axis=1)

    model, points = fit(rows, power(rows)), uniform(3000, 3)
    assert_as_stated(model, points, power(points), times=2)
    assert "can't show how three inputs act together" in said(model)
    assert set(model.training["measure_next"][0]) <= {0, 1}


def test_a_sharp_bend_through_three_levels_is_in_the_stated_error():
    def flow(points):
        drop, pressure, kelvin = ([2, 100, 260] + points * [48, 400, 100]).T
        return 10 * np.sqrt(drop * pressure / kelvin)

    rows, points = grid(3, 3, 3), uniform(3000, 3)
    assert_as_stated(fit(rows, flow(rows)), points, flow(points), times=2)


def test_a_switch_has_nothing_between_its_two_values_to_measure():
    assert not fitted(grid(8, 2)).region


@pytest.mark.parametrize(("logged", "in_range"), [(360, True), (220, False)])
def test_an_angle_is_in_range_only_where_the_log_turned(logged, in_range):
    def torque(degrees):
        return np.sin(np.radians(degrees)) + 0.3 * np.sin(np.radians(3 * degrees + 20))

    degrees = np.arange(0, logged, 4.0)
    noise = np.random.default_rng(0).normal(0, 0.003, len(degrees))
    model = fit(degrees, torque(degrees) + noise, period={"x": 360})
    assert predict(model, degrees + 2 * in_range).in_range.all()
    assert (predict(model, [290]).in_range[0], not model.region) == (in_range, in_range)
    assert_as_stated(model, np.arange(360.0), torque(np.arange(360.0)))


def test_a_room_that_warmed_during_the_sweep_is_left_out():
    model, counts = train(LOGS / "together.csv", "celsius"), np.linspace(300, 3900, 500)
    assert [item.name for item in model.inputs] == ["counts"]
    assert_as_stated(model, counts, 0.02 * counts + 2e-6 * counts**2 - 10)


def test_named_it_stays_and_the_model_is_right_wherever_it_is_in_range():
    model = train(LOGS / "together.csv", "celsius", inputs="counts,room")
    counts, room = (grid(200, 200) * [3600, 5] + [300, 20]).T
    assert_as_stated(model, np.c_[counts, room], 0.02 * counts + 2e-6 * counts**2 - 10)


@pytest.mark.parametrize("target", ["difference", "mean"])
def test_an_input_that_adds_something_or_would_do_as_well_is_kept(tmp_path, target):
    rng = np.random.default_rng(0)
    true = rng.uniform(0, 100, 120)
    a, b = true + rng.normal(0, 1, (2, 120))
    columns = np.c_[a, b, a + 5 * (a - b) if target == "difference" else true]
    np.savetxt(tmp_path / "log.csv", columns, delimiter=",", header="a,b,y", comments="")
    assert len(train(tmp_path / "log.csv", "y").inputs) == 2
