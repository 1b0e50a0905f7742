"""Calibrating tables, against laws that the fit does not know."""

from dataclasses import replace

import numpy as np
import pytest

from rbfhil.calibrate import Terms
from rbfhil.calibrate.decision import decide
from rbfhil.calibrate.domain import Domain
from rbfhil.exact.prediction import predict
from rbfhil.fitting import tables
from rbfhil.model import formula
from rbfhil.model.model import Input
from rbfhil.model.region import MapAxis, RegionMap
from support.sensors import as_points
from support.table_sensors import Motor, largest_miss, nearest_table

VOLTS, WARMTH = Input("volts", 0, 1, 0, 8), Input("celsius", 0, 1, 0, 64)
ANGLE = Input("angle", 0, 1, 0, 360, period=360)
DENSE = np.linspace(0, 8, 4001)[:, None]


def bowed(volts):
    return 10 * volts + 0.5 * volts * (8 - volts)


def decided(model, law, inputs, tolerance, most=8192, **terms):
    inputs = np.reshape(inputs, (len(inputs), -1)).astype(float)
    points, terms = as_points(inputs, law(*inputs.T)[:, None]), Terms(tolerance, **terms)
    return decide(model, points, terms, lambda each: each.size <= most)


def test_points_on_the_knots_do_not_pass_a_table_that_sags_between_them():
    knots = np.arange(0, 9, 2.0)
    model = replace(nearest_table(bowed, (VOLTS, 2)), weights=bowed(knots)[None])
    assert largest_miss(model, bowed, DENSE) == pytest.approx(0.5, abs=0.01)
    assert decided(model, bowed, knots, 0.4, adjust="none").reasons


@pytest.mark.parametrize("law", [bowed, lambda volts: 10 * volts + np.sin(volts * np.pi / 4)])
def test_a_straight_line_gains_the_knots_that_a_bent_unit_needs(law):
    line, stops = nearest_table(lambda volts: 10 * volts, (VOLTS, 8)), np.linspace(0, 8, 13)
    roomy, tight = (decided(line, law, stops, 0.2, most) for most in (64, 4))
    assert roomy.reasons == ()
    assert largest_miss(roomy.new_model, law, DENSE) < min(0.03, roomy.findings.as_left)
    assert tight.new_model.size <= 4
    assert "gives a firmware room for more" in tight.reasons[0]


def test_what_a_table_leaves_between_its_knots_counts_though_a_grid_of_probes_misses_it():
    """It has 32 cells along an input that is probed at 23 levels."""

    def law(volts, celsius):
        return 10 * volts + 0.05 * celsius + 3 * np.exp(-((volts - 4.625) ** 2) / 0.5)

    model = nearest_table(law, (VOLTS, 0.25), (WARMTH, 64))
    stops = tables.grid([np.linspace(0, 8, 9), np.linspace(0, 64, 3)])
    probes = decided(model, law, stops, 0.5, adjust="none").survey.probes
    true = largest_miss(model, law, tables.grid([DENSE[:, 0], np.array([0.0, 64])]))
    assert np.abs(probes.errors(model)).max() == pytest.approx(true, rel=0.03)


@pytest.mark.parametrize("gain", [1, 1.03])
def test_entries_in_a_byte_are_not_taken_for_the_sensors_shape(gain):
    fine = nearest_table(bowed, (VOLTS, 0.25))
    model = replace(fine, weights=gain * np.rint(fine.weights * 2) / 2)
    assert largest_miss(model, lambda volts: gain * bowed(volts), DENSE) > 0.2
    assert np.abs(Domain(model).curve(DENSE) - gain * bowed(DENSE)).max() < 0.12


def test_round_numbers_are_not_taken_for_rounding():
    model = nearest_table(lambda volts: np.minimum(8 * volts, 32), (VOLTS, 0.25))
    flat = Domain(replace(model, weights=np.rint(model.weights))).curve(DENSE[3000:])
    assert flat == pytest.approx(32, abs=1e-3)


@pytest.mark.parametrize(
    ("adjust", "stops", "offset", "gain"),
    [("zero", [0.1], 1, 1), ("span", [7.5], 0, 1.04), ("zero-span", [0.1, 7.5], 1, 1.04)],
)
def test_a_zero_and_a_span_keep_the_knots(adjust, stops, offset, gain):
    def unit(volts):
        return offset + gain * bowed(volts)

    model = nearest_table(bowed, (VOLTS, 0.25))
    decision = decided(model, unit, stops, 0.2, adjust=adjust)
    assert (decision.reasons, decision.new_model.knots) == ((), model.knots)
    assert largest_miss(decision.new_model, unit, DENSE) < 0.02


@pytest.mark.parametrize(("step", "most"), [(0.25, 64), (0.25, 33), (2**-10, 8192)])
def test_a_unit_that_reads_past_the_range_gets_a_wider_table_within_its_room(step, most):
    def unit(volts):
        return bowed(volts - 0.5)

    volts = Input("volts", 0, 1, 0, 8 - step * (most == 8192))
    model = nearest_table(bowed, (volts, step))
    decision = decided(model, unit, np.linspace(0.5, 8.5, 9), 0.3, most)
    assert decision.reasons == ()
    assert decision.new_model.size <= most
    assert predict(decision.new_model, DENSE + 0.5).in_range.all()
    assert largest_miss(decision.new_model, unit, DENSE + 0.5) < 0.1


def test_a_point_far_past_the_range_is_not_taken_for_its_end():
    def unit(volts):
        return 10 * volts / 1.3

    model = nearest_table(lambda volts: 10 * volts, (VOLTS, 1))
    decision = decided(model, unit, np.linspace(0, 10.4, 7), 0.3, allow_large_correction=True)
    assert decision.findings.range[0].high == pytest.approx(unit(9.6), abs=0.5)


def test_knots_by_octaves_follow_a_logarithm():
    def unit(ohms):
        return 1.02 * 20 * np.log(ohms / 1.05)

    model = nearest_table(lambda x: 20 * np.log(x), (Input("ohms", 0, 1, 90, 9e4), 1), octaves=True)
    decision = decided(model, unit, np.geomspace(95, 8e4, 9), 0.5)
    assert decision.reasons == ()
    rows = np.geomspace(95, 8e4, 3001)[:, None]
    assert largest_miss(model, lambda ohms: 20 * np.log(ohms), rows) > 0.5
    assert largest_miss(decision.new_model, unit, rows) < 0.1


def test_outside_a_limited_range_the_curve_keeps_its_shape():
    model = nearest_table(bowed, (VOLTS, 0.25))
    stops, asked = np.linspace(2, 5, 5), ("volts=2:5",)
    decision = decided(model, lambda volts: bowed(volts) + 1, stops, 0.2, range=asked)
    assert decision.reasons == ()
    assert largest_miss(decision.new_model, lambda volts: bowed(volts) + 1, DENSE) < 0.03


def test_a_table_that_only_rose_still_does():
    def law(volts):
        return 40 * np.tanh(volts / 2)

    def unit(volts):
        return law(volts) - 0.05 * volts

    decision = decided(nearest_table(law, (VOLTS, 0.25)), unit, np.linspace(0, 8, 13), 0.3)
    assert np.diff(unit(DENSE[:, 0])).min() < 0
    assert decision.reasons == ()
    assert np.diff(predict(decision.new_model, DENSE).outputs[:, 0]).min() >= 0


def test_the_region_moves_with_the_unit_and_its_hole_stays():
    def law(volts, celsius):
        return bowed(volts) + 0.1 * celsius

    covered = np.ones((4, 4), bool)
    covered[3, 3] = False
    region = RegionMap.of(MapAxis((1.0, 0.0), -0.1, 8.1), MapAxis((0.0, 1.0), -1, 65), covered)
    model = replace(nearest_table(law, (VOLTS, 0.5), (WARMTH, 32)), region=(region,))
    stops = tables.grid([np.array([0, 2, 4, 6, 8.0]), np.array([0, 24, 47, 64.0])])
    stops = stops[formula.in_range(model, stops)] + [0.3, 0]
    decision = decided(model, lambda volts, celsius: law(volts - 0.3, celsius), stops, 0.5)
    assert decision.reasons == ()
    inside = predict(decision.new_model, np.vstack([stops, [7.5, 60]])).in_range
    assert inside.tolist() == [True] * len(stops) + [False]


@pytest.mark.parametrize("stops", [12, 24, 48])
def test_even_stops_that_hide_a_tables_ripple_pass_no_motor(stops):
    model, unit = nearest_table(Motor().torque, (ANGLE, 1 / 512)), Motor(size=1.4)
    decision = decided(model, unit.torque, np.arange(stops) * 360 / stops, Motor.TOLERANCE)
    assert unit.largest_error(model) > 4
    assert decision.check.finding == "inconclusive"


def test_stops_that_see_the_ripple_leave_the_motor_within_its_tolerance():
    model, unit = nearest_table(Motor().torque, (ANGLE, 1 / 512)), Motor(1.3, 0.1, 0.05)
    decision = decided(model, unit.torque, np.arange(37) * 360 / 37, Motor.TOLERANCE)
    assert decision.reasons == ()
    assert unit.largest_error(decision.new_model) < 0.3


def test_a_ripple_that_grows_with_another_input_does_so_on_the_unit_too():
    def torque(size):
        return lambda angle, volts: volts + size * volts / 8 * np.sin(np.radians(12 * angle))

    model = nearest_table(torque(0.5), (ANGLE, 1 / 256), (VOLTS, 8))
    seeing, blind = (tables.grid([np.arange(n) * 360 / n, np.array([0, 4, 8.0])]) for n in (17, 12))
    assert decided(model, torque(0.8), blind, 0.1).reasons
    decision = decided(model, torque(0.8), seeing, 0.1)
    assert decision.reasons == ()
    rows = tables.grid([np.linspace(0, 360, 1001), np.linspace(0, 8, 5)])
    assert largest_miss(decision.new_model, torque(0.8), rows) < 0.03


def test_a_zero_past_the_range_is_taken_from_the_curve_and_not_from_its_end_cell():
    def unit(volts):
        return bowed(volts + 1)

    decision = decided(nearest_table(bowed, (VOLTS, 0.25)), unit, [-1], 0.2, adjust="zero")
    assert decision.new_model.bias[0] == pytest.approx(bowed(0) - bowed(-1), abs=0.05)


@pytest.mark.parametrize(
    ("volts", "most", "words"),
    [(-0.5, 33, "no room to add knots"), (-3, 64, "holds its end value")],
)
def test_a_zero_that_the_table_cannot_reach_is_refused(volts, most, words):
    model = nearest_table(bowed, (VOLTS, 0.25))
    decision = decided(model, lambda at: bowed(at) + 1, [volts], 0.2, most, adjust="zero")
    assert decision.new_model is None
    assert words in decision.reasons[0]
