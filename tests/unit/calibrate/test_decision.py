"""What a calibration achieves and what it refuses, against a truth that it doesn't know."""

from dataclasses import replace

import numpy as np
import pytest
from msgspec import structs

from rbfhil.calibrate import Terms
from rbfhil.calibrate.decision import decide
from rbfhil.calibrate.domain import Domain
from rbfhil.calibrate.record import Point
from rbfhil.calibrate.setpoints import next_setpoint
from rbfhil.calibrate.simulation import FACTORY_MODEL
from rbfhil.calibrate.survey import conformity
from rbfhil.conformance.models import random_model
from rbfhil.errors import InputError
from rbfhil.exact.compiler import compile_model
from rbfhil.exact.prediction import predict
from rbfhil.model import formula
from rbfhil.model.contract import Contract
from rbfhil.model.file import load_model
from rbfhil.model.model import Input
from support.sensors import (
    LoadCell,
    Thermistor,
    as_points,
    bridge_signals,
    encoder,
    fitted,
    staged,
)

CELL, PROBE = LoadCell().model(), Thermistor().model()
WEIGHTS, BATHS = np.linspace(0, 1000, 9), np.linspace(-10, 90, 8)


def run(model, points, tolerance=1.0, **terms):
    return decide(model, points, Terms(tolerance, **terms))


def off_by(points, index, amount):
    points[index] = structs.replace(points[index], reference=(points[index].reference[0] + amount,))
    return points


def stated(decision, digits=1):
    intervals = decision.findings.range
    return [(each.name, round(each.low, digits), round(each.high, digits)) for each in intervals]


@pytest.mark.parametrize(
    ("cell", "weights", "asked", "made"),
    [
        (LoadCell(zero=12), [0], None, "zero"),
        (LoadCell(zero=12), [0, 0, 0], None, "zero"),
        (LoadCell(zero=12, gain=-20), [0, 1000], None, "zero-span"),
        (LoadCell(gain=20), [1000], "span", "span"),
        (LoadCell(zero=12), [500, 0], "zero", "zero"),
    ],
)
def test_a_tare_or_a_zero_and_span_passes_for_its_points_alone(cell, weights, asked, made):
    decision = run(CELL, cell.points(weights, 0.05), adjust=asked)
    assert (decision.reasons, decision.findings.adjustment, stated(decision)) == ((), made, [])
    assert cell.worst(decision.new_model) < 0.3


def test_each_straight_adjustment_changes_only_what_it_names():
    points = LoadCell(zero=10, gain=0.5).points([0, 1000])
    zero, span = (run(CELL, points, 20, adjust=kind).new_model for kind in ("zero", "span"))
    assert LoadCell().errors(zero) == pytest.approx(-10, abs=1e-3)
    assert LoadCell().errors(span)[[0, -1]] == pytest.approx([0, -10.39], abs=0.01)


def test_check_points_judge_a_zero_and_span_and_do_not_move_it():
    good = run(CELL, LoadCell(5, 9, bow=0.3).points(WEIGHTS), adjust="zero-span")
    assert (good.reasons, stated(good)) == ((), [("weight", 0, 1000)])
    assert np.ravel(good.findings.errors_as_left)[[0, 4, 8]] == pytest.approx([0, 0.3, 0], abs=0.01)
    (reason,) = run(CELL, LoadCell(5, 9, bow=2).points(WEIGHTS), adjust="zero-span").reasons
    assert "at point 5" in reason
    assert "try --adjust full" in reason


@pytest.mark.parametrize(
    ("weights", "adjust", "reason"),
    [
        ([0], "span", "a point away from zero"),
        ([500, 500], "zero-span", "two different values"),
        ([0, 1000], "full", "3 places or more"),
    ],
)
def test_an_adjustment_that_the_points_cannot_give_says_why(weights, adjust, reason):
    assert reason in run(CELL, LoadCell(zero=9).points(weights), adjust=adjust).reasons[0]


def test_a_span_that_would_reverse_the_reading_is_refused():
    points = [Point((2000.0,), (1000.0,)), Point((32000.0,), (0.0,))]
    assert "does not follow" in run(CELL, points, allow_large_correction=True).reasons[0]


def test_none_reports_the_unit_as_found_and_changes_nothing():
    good, bad = (run(CELL, LoadCell(gain=g).points(WEIGHTS), adjust="none") for g in (0.8, 1.3))
    assert (good.reasons, good.new_model, bad.new_model) == ((), None, None)
    assert "The unit is off by 1.3 g at point 9" in bad.reasons[0]


def test_three_good_points_on_a_load_cell_pass():
    for seed, rng in enumerate(map(np.random.default_rng, range(20))):
        cell = LoadCell(*rng.uniform(-1, 1, 3) * [15, 25, 0.15])
        decision = run(CELL, cell.points([0, 500, 1000], 0.07, seed))
        assert (decision.reasons, stated(decision, 0)) == ((), [("weight", 0, 1000)])
        assert cell.worst(decision.new_model) < 0.5


@pytest.mark.parametrize("index", range(3))
@pytest.mark.parametrize("slip", [-4, 5, 30])
def test_three_points_with_a_slip_do_not_pass(index, slip):
    assert run(CELL, off_by(LoadCell(5, 9).points([0, 500, 1000]), index, slip)).reasons


@pytest.mark.parametrize("arithmetic", ["float32", "fixed"])
@pytest.mark.parametrize("probe", [Thermistor(11_000), Thermistor(9_300, 4100)])
def test_eight_points_correct_a_thermistor_out_to_its_true_ends(probe, arithmetic):
    found = compile_model(PROBE, arithmetic).model
    decision = run(found, probe.points(BATHS, 0.02), 0.5)
    assert (decision.reasons, stated(decision)) == ((), [("celsius", -10, 90)])
    assert probe.worst(decision.new_model) < min(1.5 * decision.findings.as_left, 0.12)
    assert predict(decision.new_model, probe.raw(BATHS)[:, None]).in_range.all()
    assert Contract.of(compile_model(decision.new_model).model) == Contract.of(found)


@pytest.mark.parametrize("arithmetic", ["float32", "fixed"])
def test_a_model_with_no_centers_gains_what_a_bend_needs_if_there_is_room(arithmetic):
    cell, found = LoadCell(3, 8, bow=4), compile_model(CELL, arithmetic).model
    roomy = run(found, cell.points(WEIGHTS))
    assert not roomy.reasons
    assert 1 <= len(roomy.new_model.centers) <= 3
    assert cell.worst(roomy.new_model) < 0.1
    full = decide(found, cell.points(WEIGHTS), Terms(1.0), lambda model: not len(model.centers))
    assert (len(full.new_model.centers), bool(full.reasons)) == (0, True)
    assert not len(run(found, LoadCell(3, 8).points(WEIGHTS, 0.02)).new_model.centers)


@pytest.mark.parametrize(
    "model",
    [
        random_model(1, 3),
        random_model(2, 0, linear=True),
        random_model(2, 6, outputs=3),
        compile_model(random_model(2, 6, outputs=2), "fixed").model,
        random_model(1, 4, lags=2, kernel="temporal"),
        random_model(8, 16),
    ],
    ids=["no linear term", "no centers", "three outputs", "fixed", "temporal", "eight inputs"],
)
def test_gain_offset_and_slopes_are_corrected_in_any_model(model):
    low, high = model.input_range
    spans = np.ptp(formula.output_range(model), axis=0)

    def drifted(inputs):
        slopes = ((inputs - low) / (high - low)).mean(axis=1, keepdims=True)
        return inputs, 1.03 * formula.evaluate(model, inputs) + 0.04 * spans * (slopes - 0.5)

    inputs = np.vstack([low, high, formula.spread_inputs(model, 12 + 3 * len(low))])
    decision = run(model, as_points(*drifted(inputs)), 0.004 * spans.max())
    assert not decision.reasons
    inputs, true = drifted(formula.spread_inputs(model, 500, seed=1))
    assert np.abs(predict(decision.new_model, inputs).outputs - true).max() < 0.004 * spans.max()


@pytest.mark.parametrize(("top", "passes"), [(900, True), (880, False), (500, False)])
def test_a_full_adjustment_needs_points_within_a_tenth_of_each_end(top, passes):
    for weights in np.linspace(0, top, 6), 1000 - np.linspace(0, top, 6):
        reasons = run(CELL, LoadCell(2, -3).points(weights)).reasons
        assert not reasons if passes else "--range" in reasons[0]


@pytest.mark.parametrize(
    "terms", [{"range": ["0:40"]}, {"range": ["Celsius=40:0"]}, {"allow_low_coverage": True}]
)
def test_a_limited_range_is_stated_and_the_rest_keeps_its_shape(terms):
    probe = Thermistor(10_600, 3900)
    decision = run(PROBE, probe.points(np.linspace(0, 40, 6)), 0.3, **terms)
    assert (decision.reasons, stated(decision)) == ((), [("celsius", 0, 40)])
    assert probe.worst(decision.new_model, 0, 40) < 0.05
    rest = Thermistor().raw(np.linspace(45, 90, 50))[:, None]
    before, after = (formula.evaluate(m, rest)[:, 0] for m in (PROBE, decision.new_model))
    assert np.abs(np.polyval(np.polyfit(before, after, 1), before) - after).max() < 0.05


def test_half_the_range_never_spoils_a_good_probe():
    probe = Thermistor(10_060)
    for seed in range(8):
        points = probe.points(np.linspace(-10, 40, 6), 0.08, seed)
        assert (
            probe.worst(run(PROBE, points, 0.5, allow_low_coverage=True).new_model or PROBE) < 0.5
        )


def test_a_range_is_held_to_its_points_and_points_outside_it_are_not_judged():
    cell = LoadCell(3, 8)
    assert "from 0 to 400" in run(CELL, cell.points([0, 200, 400]), range=["0:600"]).reasons[0]
    decision = run(CELL, off_by(cell.points([0, 200, 400, 600, 990]), 4, 50), range=["0:600"])
    assert (decision.reasons, decision.findings.outside) == ((), (4,))
    by_input = run(CELL, cell.points([0, 200, 400, 600]), range=["counts=2000:20000"])
    assert stated(by_input)[1] == ("counts", 2090, 20000)
    beyond = run(CELL, LoadCell(gain=80).points(np.linspace(0, 1190, 7)), range=["0:1190"])
    assert "The model reaches weight" in beyond.reasons[0]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("5", "LOW:HIGH"),
        ("mass=0:1", "has only"),
        ("a:b", "not a number"),
        ("40:80", "no point"),
        ("0:1500", "far past"),
    ],
)
def test_a_range_that_makes_no_sense_is_named(text, message):
    with pytest.raises(InputError, match=message):
        run(CELL, LoadCell().points(WEIGHTS), range=[text])


def test_a_gap_between_the_points_counts_against_the_verdict():
    probe = Thermistor(11_000, 3800)
    (reason,) = run(PROBE, probe.points([-10, -5, 5, 90], 0.03), 0.2).reasons
    assert "Take a point at celsius 5" in reason
    assert not run(PROBE, probe.points(BATHS, 0.03), 0.2).reasons


@pytest.mark.parametrize(
    ("error", "doubt", "word"),
    [
        (0.5, 0.5, "pass"),
        (-0.5, 0.51, "marginal"),
        (1, 0.1, "marginal"),
        (-1.01, 0, "fail"),
        (1.2, 0.3, "marginal"),
    ],
)
def test_the_guard_band_is_the_uncertainty(error, doubt, word):
    assert conformity(np.array([0, error]), np.array([0, doubt]), np.ones(2)) == word


def test_one_reading_over_the_tolerance_fails_however_good_the_curve():
    for slip, passes in (0.95, True), (1.05, False):
        points = off_by(LoadCell().points(np.repeat(WEIGHTS, 20)), 90, slip)
        assert (not run(CELL, points, adjust="none").reasons) == passes


def test_a_range_that_was_asked_for_binds_any_adjustment_that_has_three_places():
    cell, terms = LoadCell(3, 8), {"adjust": "zero-span", "range": ["0:600"]}
    assert "from 0 to 400" in run(CELL, cell.points([0, 200, 400]), **terms).reasons[0]
    two = run(CELL, cell.points([0, 600]), **terms)
    assert (two.reasons, stated(two)) == ((), [])


def test_a_range_on_an_input_leaves_out_the_points_on_either_side():
    decision = run(CELL, LoadCell(3, 8).points(WEIGHTS), range=["counts=9000:25000"])
    assert (decision.reasons, decision.findings.outside) == ((), (0, 1, 7, 8))


def test_a_point_that_stands_out_by_less_than_the_tolerance_is_no_slip():
    assert not run(CELL, off_by(LoadCell(3, 8).points(np.linspace(0, 1000, 15)), 7, 0.7)).reasons


def test_points_that_leave_the_middle_out_are_told_so():
    assert (
        "Take a point at weight 500 g"
        in run(CELL, LoadCell(3, 4).points([0, 40, 80, 1000])).reasons[0]
    )


@pytest.mark.parametrize(("loop", "passes"), [(0.6, True), (1.9, False)])
def test_hysteresis_and_repeatability_are_reported_and_count(loop, passes):
    up, down = LoadCell(4, 6, -loop / 2), LoadCell(4, 6, loop / 2)
    rising, falling = np.repeat(WEIGHTS[::2], 3), np.repeat(WEIGHTS[6::-2], 3)
    decision = run(CELL, up.points(rising, 0.02) + down.points(falling, 0.02, seed=1))
    (result,) = decision.findings.results
    assert result.hysteresis == pytest.approx(loop, rel=0.1)
    assert result.repeatability == pytest.approx(0.02, rel=0.4)
    assert (not decision.reasons) == passes
    assert run(CELL, up.points(WEIGHTS)).findings.results[0].hysteresis is None


@pytest.mark.parametrize("index", range(10))
@pytest.mark.parametrize("slip", [2, -20])
def test_a_typo_is_blamed_on_its_own_point(index, slip):
    points = Thermistor(11_000).points(np.linspace(-10, 90, 10), 0.02)
    assert f"at point {index + 1}," in run(PROBE, off_by(points, index, slip), 0.5).reasons[0]


def test_repeats_do_not_vouch_for_each_other():
    points = off_by(Thermistor(11_000).points(BATHS), 7, 2)
    decision = run(PROBE, [point for point in points for _ in range(5)], 0.5)
    assert (bool(decision.reasons), decision.findings.places) == (True, 8)


def test_a_long_dwell_does_not_spoil_the_rest_of_the_range():
    probe = Thermistor(11_000)
    dwell = [off_by([each], 0, 0.15)[0] for each in probe.points(np.full(1000, 25), 0.02)]
    decision = run(PROBE, probe.points(BATHS, 0.02) + dwell, 0.5)
    assert not decision.reasons
    assert probe.worst(decision.new_model, 50, 90) < 0.1


@pytest.mark.parametrize("seed", range(3))
def test_shuffled_references_never_pass(seed):
    values = np.random.default_rng(seed).permutation(BATHS)
    assert run(PROBE, as_points(Thermistor().raw(BATHS)[:, None], values[:, None]), 0.5).reasons


@pytest.mark.parametrize(("zero", "passes"), [(190, True), (210, False)])
def test_a_correction_over_a_fifth_of_the_range_must_be_allowed(zero, passes):
    points = LoadCell(zero=zero).points([0])
    reasons = run(CELL, points).reasons
    assert not reasons if passes else "--allow-large-correction" in reasons[0]
    assert not run(CELL, points, allow_large_correction=True).reasons


def test_fahrenheit_for_celsius_is_refused():
    points = as_points(Thermistor().raw(BATHS)[:, None], 32 + 1.8 * BATHS[:, None])
    assert "--allow-large-correction" in " ".join(run(PROBE, points, 0.5).reasons)
    assert not run(PROBE, points, 0.5, allow_large_correction=True).reasons


def test_a_monotonic_model_stays_so():
    raw = np.linspace(0, 1, 200)[:, None]
    model = fitted(raw, 100 * (1 - (1 - raw) ** 2) + raw, (["x"], [("y", "")]), 6)
    inputs = np.linspace(0, 1, 12)[:, None]
    drooping = as_points(inputs, formula.evaluate(model, inputs) - 3 * inputs**4)
    decision = run(model, drooping, 2.0)
    assert not decision.reasons
    assert (np.diff(formula.evaluate(decision.new_model, raw), axis=0) >= -1e-4).all()
    assert run(model, drooping, 0.1).reasons


@pytest.mark.parametrize("arithmetic", ["float32", "fixed"])
def test_keeping_a_model_monotonic_costs_only_where_it_would_turn_back(arithmetic):
    raw = np.linspace(0, 1, 200)[:, None]
    model = fitted(raw, 100 * (1 - (1 - raw) ** 2) + raw, (["x"], [("y", "")]), 6)
    model, inputs = compile_model(model, arithmetic).model, np.linspace(0, 1, 15)[:, None]

    def true(x):
        return formula.evaluate(model, x) + 12 * x * (1 - x)

    decision = run(model, as_points(inputs, true(inputs)), 0.5)
    assert not decision.reasons
    left = formula.evaluate(decision.new_model, raw)
    assert np.diff(true(raw), axis=0).min() < -0.01 < 0 <= np.diff(left, axis=0).min()
    assert np.abs(left - true(raw)).max() < 0.3


def test_a_healthy_unit_is_left_alone_unless_a_fit_is_clearly_better():
    for noise in 0, 0.1:
        assert run(CELL, LoadCell().points(WEIGHTS, noise)).new_model is None
    assert run(CELL, LoadCell(gain=0.6).points(WEIGHTS, 0.02)).new_model
    assert run(CELL, LoadCell(zero=0.6).points([0])).new_model is None
    assert run(CELL, LoadCell(zero=0.6).points([0]), adjust="zero").new_model
    assert run(CELL, LoadCell(zero=0.006).points([0]), adjust="zero").new_model is None


def test_the_range_stays_for_a_sensor_that_really_is_flat_beyond_it():
    model = random_model(1, 3)
    inputs = np.linspace(*(1.2 * end for end in model.input_range), 16)
    decision = run(model, as_points(inputs, 1.05 * formula.evaluate(model, inputs)), 0.001)
    assert not decision.reasons
    assert np.allclose(decision.new_model.input_range, model.input_range)


@pytest.mark.parametrize("arithmetic", ["float32", "fixed"])
@pytest.mark.parametrize("field", ["inputs", "reference"])
def test_an_absurd_value_fails(arithmetic, field):
    points = LoadCell(3, 4).points(WEIGHTS)
    points[3] = structs.replace(points[3], **{field: (1e29,)})
    assert run(compile_model(CELL, arithmetic).model, points).reasons


@pytest.mark.parametrize("arithmetic", ["float32", "fixed"])
def test_a_model_on_a_logarithm_is_corrected_over_its_decades(arithmetic):
    def ohms(celsius, at_25=10_000, beta=3950):
        return at_25 * np.exp(beta * (1 / (celsius[:, None] + 273.15) - 1 / 298.15))

    true = np.linspace(-40, 125, 300)
    network = fitted(np.log(ohms(true)), true[:, None], (["ohms"], [("celsius", "")]), 8)
    raw = Input("ohms", 0, 1, ohms(true).min(), ohms(true).max(), whole=False)
    model = compile_model(staged(network, raw, "log(ohms)"), arithmetic).model
    baths = np.linspace(-40, 125, 9)
    decision = run(model, as_points(ohms(baths, 10_400, 3990), baths[:, None]), 0.3)
    assert (decision.reasons, stated(decision)) == ((), [("celsius", -40, 125)])
    assert (
        np.abs(predict(decision.new_model, ohms(true, 10_400, 3990)).outputs[:, 0] - true).max()
        < 0.1
    )


def test_each_point_is_a_steady_state_of_a_model_with_a_filter():
    model = staged(CELL, CELL.inputs[0], "lowpass(counts,50)")
    decision = run(model, LoadCell(4, 9, bow=2).points(WEIGHTS))
    assert (decision.reasons, decision.new_model.features[0].stages) == (
        (),
        model.features[0].stages,
    )
    assert decision.findings.as_found == pytest.approx(13, abs=0.01)


def raw_angle(true):
    return (true - 3 + np.sin(np.radians(true + 40)) + 0.4 * np.sin(np.radians(2 * true))) % 360


def angle_error(model, true, remounted=0):
    readings = predict(model, raw_angle(true + remounted)).outputs
    return np.abs(formula.difference(model, readings, true)).max()


@pytest.mark.parametrize(
    ("start", "terms"),
    [
        (100, {"allow_low_coverage": True}),
        (100, {"range": ("raw=98:157",)}),
        (330, {"allow_low_coverage": True}),
        (330, {"range": ("raw=327:28",)}),
        (330, {"range": ("raw=-33:28",)}),
    ],
)
def test_part_of_a_turn_is_vouched_for_and_no_more(start, terms):
    true = np.arange(start, start + 61, 10.0)[:, None]
    decision = run(encoder(), as_points(raw_angle(true), true % 360), 0.2, **terms)
    assert decision.reasons == ()
    assert stated(decision)[0][1:] == pytest.approx((start, start + 60), abs=1)
    assert angle_error(decision.new_model, np.arange(start, start + 60.0)[:, None]) < 0.1


def test_an_angle_is_limited_by_its_input():
    with pytest.raises(InputError, match="raw=LOW:HIGH"):
        run(encoder(), as_points([[0.0]], [[0.0]]), range=("345:35",))


def test_an_encoder_that_is_remounted_by_half_a_turn_is_corrected():
    true = np.arange(0, 360, 30.0)[:, None]
    points = as_points(raw_angle(true + 183), true)
    decision = run(encoder(), points, 0.2, allow_large_correction=True)
    assert decision.reasons == ()
    assert angle_error(decision.new_model, np.arange(360.0)[:, None], 183) < 0.1


@pytest.mark.parametrize("count", [9, 25])
@pytest.mark.parametrize("bias", [0, 1e-12, 1e-7, 1e-5, 1e-3])
def test_an_ideal_encoder_with_no_centers_is_adjusted(bias, count):
    true = np.arange(0, 360, 360 / count)[:, None]
    decision = run(replace(encoder(), bias=np.array([bias])), as_points(raw_angle(true), true), 0.1)
    assert decision.reasons == ()
    assert angle_error(decision.new_model, np.arange(360.0)[:, None]) < 0.02


def test_an_angle_is_corrected_across_its_seam():
    model, raw = encoder(), raw_angle
    true, dense = np.arange(0, 360, 30.0)[:, None], np.arange(0, 360.0)[:, None]
    decision = run(model, as_points(raw(true), true), 0.2)
    assert (decision.reasons, stated(decision)[0]) == ((), ("angle", 0, 360))
    for arc, covers in (np.arange(5, 360, 45), True), (np.arange(5, 220, 30), False):
        reasons = run(model, as_points(raw(arc[:, None]), arc[:, None]), 0.5).reasons
        assert ("The points cover" not in " ".join(reasons)) == covers
    readings = predict(decision.new_model, raw(dense)).outputs
    assert np.abs(formula.difference(model, readings, dense)).max() < 0.1
    assert run(model, as_points(raw(true[:1]), true[:1]), 0.2).new_model.bias == pytest.approx(
        2.357, abs=0.01
    )


class TestTwoOutputs:
    raw = np.linspace(0, 1, 9)[:, None]
    true = raw * [500, 10]
    model = fitted(raw, true, (["x"], [("pressure", "kPa"), ("current", "A")]), 0)
    each = ("pressure=1", "current=0.02")

    def points(self, current_errors):
        return as_points(self.raw, self.true + np.outer(current_errors, [0, 1]))

    def test_each_needs_a_tolerance_of_its_own(self):
        for tolerance, message in (1.0, "kPa"), ("pressure=1", "current has no tolerance"):
            with pytest.raises(InputError, match=message):
                run(self.model, self.points(np.zeros(9)), tolerance)

    @pytest.mark.parametrize(
        ("errors", "terms", "reason"),
        [
            (0.75 * (np.arange(9) == 4), {}, "current would be off by 0.75 A at point 5"),
            (np.full(9, 0.03), {"adjust": "none"}, "off by 0.03 A"),
            (0.1 * np.arange(9), {"adjust": "zero"}, "off by 0.8 A"),
            (np.full(9, 2.5), {}, "--allow-large-correction"),
        ],
    )
    def test_every_guard_looks_at_the_second_too(self, errors, terms, reason):
        assert reason in " ".join(run(self.model, self.points(errors), self.each, **terms).reasons)

    def test_the_second_is_adjusted_though_the_first_is_good(self):
        decision = run(self.model, self.points(np.full(9, 0.75)), self.each)
        assert [r.as_found.conformity for r in decision.findings.results] == ["pass", "fail"]
        assert formula.evaluate(decision.new_model, self.raw)[4] == pytest.approx([250, 5.75])


def test_a_percentage_of_the_reading_is_held_at_each_value():
    small, large = (LoadCell(**{name: 0.5}).points(WEIGHTS) for name in ("zero", "gain"))
    assert not run(CELL, large, "0.1%rdg+0.1", adjust="none").reasons
    assert "at point 1," in run(CELL, small, "0.1%rdg+0.1", adjust="none").reasons[0]
    assert "allows nothing at zero" in " ".join(run(CELL, small, "0.1%rdg", adjust="none").reasons)
    assert not run(CELL, small, "0.06%fs", adjust="none").reasons


def test_a_step_of_the_converter_that_is_coarser_than_the_tolerance_cannot_pass():
    counted = replace(CELL, inputs=(structs.replace(CELL.inputs[0], whole=True),))
    points = LoadCell().points(WEIGHTS)
    assert "Resolution of the unit" in run(counted, points, 0.015).reasons[0]
    assert not run(CELL, points, 0.015).reasons


class TestTheSimulatedBridge:
    model = load_model(FACTORY_MODEL)

    def suggested(self, count, **terms):
        settings = np.empty((0, 2))
        for _ in range(count):
            taken = bridge_signals(*settings.T), settings[:, :1]
            best = next_setpoint(Domain(self.model), Terms(0.5, **terms), *taken)
            settings = np.vstack([settings, [best.outputs[0], best.inputs[1]]])
        return settings

    def test_suggestions_reach_true_zero_and_full_scale_and_then_the_middle(self):
        settings = self.suggested(5).tolist()
        assert sorted(settings[:4]) == [[0, 0], [0, 60], [200, 0], [200, 60]]
        assert settings[4] == [100, 30]
        assert self.suggested(2, range=["50:80", "ambient=23:23"]).tolist() == [[50, 23], [80, 23]]

    def test_a_tare_at_two_temperatures_is_a_zero(self):
        inputs = bridge_signals(np.zeros(2), np.array([20.0, 26.0]))
        assert (
            run(self.model, as_points(inputs, np.zeros((2, 1))), 0.5).findings.adjustment == "zero"
        )

    def test_what_it_states_holds_in_every_corner(self):
        settings = self.suggested(10)
        decision = run(self.model, as_points(bridge_signals(*settings.T), settings[:, :1]), 0.5)
        assert stated(decision) == [("pressure", 0, 200), ("ambient", 0, 60)]
        true, celsius = np.reshape(
            np.meshgrid(np.linspace(0, 200, 41), np.arange(0, 61, 5)), (2, -1)
        )
        errors = predict(decision.new_model, bridge_signals(true, celsius)).outputs[:, 0] - true
        assert np.abs(errors).max() < decision.findings.as_left < 0.5

    def test_one_temperature_or_a_diagonal_vouches_for_no_more_than_that(self):
        true = np.linspace(0, 200, 8)
        for celsius, fault in (np.full(8, 23.0), "ambient from 23 to 23"), (0.3 * true, "enclose"):
            points = as_points(bridge_signals(true, celsius), true[:, None])
            assert fault in run(self.model, points, 0.5).reasons[0]
            limited = run(self.model, points, 0.5, allow_low_coverage=True)
            assert (limited.reasons, limited.findings.along_points) == ((), fault == "enclose")
            assert stated(limited)[-1] == ("ambient", celsius[0], celsius[-1])
