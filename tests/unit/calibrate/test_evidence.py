"""A verdict claims what the points show, and each doubt counts against it."""

from dataclasses import replace
from itertools import product

import numpy as np
import pytest
from msgspec import structs

from rbfhil.calibrate import Laboratory, Terms, wording
from rbfhil.calibrate.decision import decide
from rbfhil.calibrate.domain import Domain
from rbfhil.calibrate.laboratory import Influence, ReferenceStandard
from rbfhil.calibrate.record import Check
from rbfhil.calibrate.setpoints import next_setpoint
from rbfhil.calibrate.simulation import FACTORY_MODEL
from rbfhil.calibrate.verdict import due, verdict
from rbfhil.exact.prediction import predict
from rbfhil.model.file import load_model
from rbfhil.model.formula import activations
from rbfhil.model.model import Input, Model, Output
from support.records import SAMPLE
from support.sensors import LoadCell, as_points, bridge_signals, encoder, fitted

CELL, BRIDGE = LoadCell().model(), load_model(FACTORY_MODEL)
WEIGHTS = np.linspace(0, 1000, 9)


def run(model, points, tolerance=1.0, **terms):
    return decide(model, points, Terms(tolerance, **terms))


def ends(decision):
    return [(round(each.low, 1), round(each.high, 1)) for each in decision.findings.range]


def changed(points, **fields):
    return [structs.replace(point, **fields) for point in points]


def on_the_bridge(settings, bow=0.0):
    """With an error of `bow` at the middle temperature, and none at the ends."""
    true, celsius = np.transpose(settings).astype(float)
    felt = true + bow * 4 * celsius / 60 * (1 - celsius / 60)
    return as_points(bridge_signals(felt, celsius), true[:, None])


class TestTheRange:
    @pytest.mark.parametrize("terms", [{}, {"range": ["0:1000"]}, {"adjust": "zero-span"}])
    def test_it_ends_at_the_outermost_points(self, terms):
        decision = run(CELL, LoadCell(3, 8).points(np.linspace(100, 900, 7)), **terms)
        assert (decision.reasons, ends(decision)) == ((), [(100, 900)])

    def test_it_goes_on_to_points_past_the_models(self):
        assert ends(run(CELL, LoadCell(3, 8).points(np.linspace(-50, 1005, 7)))) == [(-50, 1005)]

    def test_a_narrow_one_is_held_to_its_own_span(self):
        decision = run(CELL, LoadCell(3, 8).points([430, 460, 490]), range=["400:500"])
        assert (decision.check.finding, decision.findings.wanted.outputs) == (
            "inconclusive",
            (400,),
        )

    def test_two_inputs_give_the_box_that_every_corner_reaches(self):
        settings = [*product([0, 100, 200], [30]), *product([10, 100, 190], [2, 57])]
        decision = run(BRIDGE, on_the_bridge(settings), 0.5)
        assert (decision.reasons, ends(decision)) == ((), [(10, 190), (2, 57)])
        assert not decision.findings.along_points

    @pytest.mark.parametrize("adjust", [None, "none"])
    @pytest.mark.parametrize("levels", [3, 5, 11])
    def test_two_temperatures_say_nothing_of_those_between(self, levels, adjust):
        settings = list(product(np.linspace(0, 200, levels), [0, 60]))
        found = run(
            BRIDGE, on_the_bridge([*settings, (0, 30), (100, 30), (200, 30)]), 0.5
        ).new_model
        decision = run(found, on_the_bridge(settings, bow=1), 0.5, adjust=adjust)
        assert decision.check.finding == "inconclusive"
        assert 20 < decision.findings.wanted.inputs[1] < 40

    def test_nor_does_a_wobble_at_each_make_more_of_them(self):
        points = on_the_bridge(list(product(np.linspace(0, 200, 5), [0, 2, 58, 60])))
        (reason,) = run(BRIDGE, points, 0.5).reasons
        assert reason.startswith("The points cover no ambient from 2 to 58. Take a point at")

    def test_a_point_that_the_model_cannot_reach_fails_no_unit(self):
        decision = run(CELL, LoadCell(3, 8, 1).points([*WEIGHTS, 1500]))
        assert (decision.check.finding, "--range" in decision.reasons[0]) == ("inconclusive", True)

    def test_the_point_that_is_asked_for_lies_in_the_part_that_was_covered(self):
        points = on_the_bridge(list(product([20, 50, 80], [0, 60])))
        wanted = run(BRIDGE, points, 0.5, allow_low_coverage=True).findings.wanted
        assert (20 <= wanted.outputs[0] <= 80, wanted.inputs[1]) == (True, 30)

    def test_two_near_temperatures_do(self):
        points = on_the_bridge(list(product(np.linspace(0, 200, 5), [20, 26])))
        decision = run(BRIDGE, points, 0.5, range=["ambient=20:26"])
        assert (decision.reasons, ends(decision)) == ((), [(0, 200), (20, 26)])

    def test_a_bow_that_a_third_temperature_shows_is_corrected(self):
        decision = run(BRIDGE, on_the_bridge(list(product([0, 100, 200], [0, 30, 60])), 1.5), 0.5)
        everywhere = on_the_bridge(list(product(range(0, 201, 20), range(0, 61, 5))), 1.5)
        readings = predict(decision.new_model, [point.inputs for point in everywhere]).outputs
        assert not decision.reasons
        assert np.abs(readings - [point.reference for point in everywhere]).max() < 0.2

    def test_an_open_corner_is_asked_for_or_else_left_out_in_so_many_words(self):
        cross = on_the_bridge(
            [*product(range(0, 201, 40), [25]), (0, 0), (0, 12), (0, 45), (0, 60)]
        )
        assert run(BRIDGE, cross, 0.5).findings.wanted.outputs == pytest.approx((200,), abs=1)
        triangle = cross + on_the_bridge([(100, 42), (100, 13), (40, 52)])
        findings = (decision := run(BRIDGE, triangle, 0.5, allow_low_coverage=True)).findings
        assert (decision.reasons, findings.along_points) == ((), True)
        assert "only within what the points enclose" in wording.stated_range(findings)

    @pytest.mark.parametrize(
        "angles",
        [
            [0, 90, 180, 270, 359],
            [0, 72, 144, 216, 288],
            [0, 120, 240],
            range(0, 360, 60),
            range(0, 360, 45),
        ],
    )
    def test_a_few_angles_give_no_verdict_for_the_turn(self, angles):
        true = np.array(angles, float)[:, None]
        raw = (
            true + 1.4 * np.sin(np.radians(2 * true)) * (len(angles) == 5 and 90 in angles)
        ) % 360
        decision = run(encoder(), as_points(raw, true), 0.2)
        assert decision.check.finding == "inconclusive"
        assert np.abs(decision.findings.wanted.outputs[0] - true).min() > 10

    def test_one_angle_at_other_temperatures_does_not_vouch_for_the_turn_there(self):
        model = encoder(Input("ambient", 30, 1 / 30, 0, 60))

        def at(*sweeps):
            rows = np.array([(a, celsius) for angles, celsius in sweeps for a in angles], float)
            return run(model, as_points(rows, rows[:, :1]), 0.2).check.finding

        turn = range(0, 360, 40)
        assert at((turn, 30), ([0], 0), ([0], 60)) == "inconclusive"
        assert at((turn, 30), (turn, 0), (turn, 60)) == "passed"

    def test_angles_are_suggested_all_round(self):
        taken = np.empty((0, 1))
        for _ in range(8):
            best = next_setpoint(Domain(encoder()), Terms(0.2), taken, taken)
            taken = np.vstack([taken, best.outputs])
        assert len(np.unique(taken.round() % 360)) == 8


class TestAVectorSensor:
    model = Model(
        tuple(Input(f"raw_{axis}", 0, 1e-3, -1000, 1000, whole=False) for axis in "xyz"),
        tuple(Output(axis, "g", -1, 1) for axis in "xyz"),
        *(np.zeros((0, 3)), np.zeros(0), np.zeros((3, 0)), np.zeros(3), np.eye(3)),
    )
    faces = np.vstack([np.eye(3), -np.eye(3)])

    @staticmethod
    def raw(true, seed):
        rng = np.random.default_rng(seed)
        return 1000 * (true @ (np.eye(3) + rng.normal(0, 0.012, (3, 3))) + rng.normal(0, 0.03, 3))

    @pytest.mark.parametrize("seed", range(5))
    def test_six_faces_vouch_for_every_direction_at_their_own_magnitude(self, seed):
        rng = np.random.default_rng(seed)
        raw = self.raw(self.faces, seed) + rng.normal(0, 0.4, (6, 3))
        decision = run(self.model, as_points(raw, self.faces), 0.01)
        assert not decision.reasons
        assert "only at a magnitude of 1 g" in wording.stated_range(decision.findings)
        assert np.linalg.norm(decision.survey.probes.true_values, axis=1) == pytest.approx(
            1, abs=0.01
        )
        tilted = rng.normal(size=(200, 3))
        tilted /= np.linalg.norm(tilted, axis=1, keepdims=True)
        errors = predict(decision.new_model, self.raw(tilted, seed)).outputs - tilted
        assert np.abs(errors).max() < 0.002

    def test_with_a_point_at_rest_they_vouch_for_their_convex_hull(self):
        true = np.vstack([np.zeros(3), self.faces])
        decision = run(self.model, as_points(self.raw(true, 0), true), 0.01)
        assert (decision.reasons, decision.findings.magnitude) == ((), None)
        assert 0.99 < np.abs(decision.survey.probes.true_values).sum(axis=1).max() < 1.01

    def test_its_faces_are_suggested_first_and_no_corner_of_a_cube_ever(self):
        taken = np.empty((0, 3))
        for _ in range(10):
            best = next_setpoint(Domain(self.model), Terms(0.01), 1000 * taken, taken)
            taken = np.vstack([taken, best.outputs])
        assert sorted(taken[:6].tolist()) == sorted(self.faces.tolist())
        assert np.linalg.norm(taken, axis=1) == pytest.approx(1)


def with_laboratory(**fields):
    return {"laboratory": Laboratory(**fields)}


COUNTED = replace(CELL, inputs=(structs.replace(CELL.inputs[0], whole=True),))
SOURCES = {
    "weights, from its certificate": (
        {},
        with_laboratory(references=(ReferenceStandard("weights", 0.4),)),
    ),
    "weights, drift since": (
        {},
        with_laboratory(references=(ReferenceStandard("weights", 1e-6, drift=0.4),)),
    ),
    "draft": ({}, with_laboratory(influences=(Influence("draft", 0.4),))),
    "Resolution of the reference": ({"resolution": (0.8,)}, {}),
    "Settling": ({"unsettled": (0.2,)}, {}),
    "Noise of single readings": ({"scatter": (0.2,)}, {}),
}


class TestEachSourceOfUncertaintyAlone:
    """The unit is 0.7 of the tolerance off, and passes until the one source is added."""

    @staticmethod
    def spoils(source, passes, does_not):
        assert (passes.check.finding, does_not.check.finding) == ("passed", "inconclusive")
        components = does_not.findings.results[0].budget.components
        assert max(components, key=lambda each: each.uncertainty).source.startswith(source)

    @pytest.mark.parametrize("weights", [[0], WEIGHTS], ids=["a point", "a range"])
    @pytest.mark.parametrize("source", SOURCES)
    def test_those_that_are_given(self, source, weights):
        points, (fields, terms) = LoadCell(zero=0.7).points(weights), SOURCES[source]
        decision = run(CELL, changed(points, **fields), adjust="none", **terms)
        self.spoils(source, run(CELL, points, adjust="none"), decision)
        assert (source in decision.reasons[0], decision.findings.wanted) == (True, None)

    @pytest.mark.parametrize("weights", [[0], WEIGHTS], ids=["a point", "a range"])
    def test_the_steps_of_the_converter_and_of_the_display(self, weights):
        points = LoadCell(zero=0.035).points(weights)
        fine = run(CELL, points, 0.05, adjust="none")
        self.spoils("Resolution of the unit", fine, run(COUNTED, points, 0.05, adjust="none"))
        shown = decide(CELL, points, Terms(0.05, adjust="none"), steps=[0.04])
        self.spoils("Resolution of the application", fine, shown)

    @pytest.mark.parametrize(
        ("weights", "source"), [([0], "Noise in the mean"), (WEIGHTS, "The fitted curve")]
    )
    def test_the_noise_of_the_mean(self, weights, source):
        points = LoadCell(zero=0.7).points(weights)
        noisy = run(CELL, changed(points, noise=(0.3,)), adjust="none")
        self.spoils(source, run(CELL, points, adjust="none"), noisy)

    def test_repeats_at_a_point(self):
        def repeated(apart):
            points = [LoadCell(zero=0.3 + each).points([0])[0] for each in (-apart, apart)]
            return run(CELL, points, adjust="none")

        assert repeated(0.001).check.finding == "passed"
        assert "Repeatability" in [
            c.source for c in repeated(0.15).findings.results[0].budget.components
        ]
        assert repeated(0.15).check.finding == "inconclusive"

    def test_repeats_over_a_range_though_their_mean_is_sure(self):
        def repeated(apart):
            cells = [LoadCell(zero=0.45 + each) for each in (-apart, apart)] * 6
            return run(CELL, [c.points([w])[0] for w in WEIGHTS for c in cells], adjust="none")

        self.spoils("Noise of single readings", repeated(0.01), repeated(0.35))

    def test_the_scatter_about_the_curve(self):
        def zigzag(size):
            zeros = 0.8 - size * (np.arange(8) % 2)
            points = [LoadCell(zero=z).points([50 * n])[0] for n, z in enumerate(zeros)]
            return run(CELL, points, adjust="none")

        assert not zigzag(0.4).findings.range
        self.spoils("Scatter about the fitted curve", zigzag(0), zigzag(0.4))

    def test_the_fitted_curve(self):
        few, many = (LoadCell(zero=0.7).points(w) for w in ([0, 150, 1000], WEIGHTS))
        self.spoils("The fitted curve", *(run(CELL, p, adjust="none") for p in (many, few)))

    def test_hysteresis(self):
        def looped(width):
            up, down = LoadCell(0.2, 0, -width / 2), LoadCell(0.2, 0, width / 2)
            return run(CELL, up.points(WEIGHTS) + down.points(WEIGHTS[-2::-1]), adjust="none")

        self.spoils("Hysteresis", looped(0.1), looped(1.5))

    def test_where_the_end_of_the_range_lies_among_the_inputs(self):
        """This model is flat past its last input, where a true 100 may yet lie."""
        raw = np.linspace(0, 1, 100)[:, None]
        model = fitted(raw, 100 * raw, (["x"], [("y", "")]), 14)
        flat = np.linalg.lstsq(np.c_[activations(model, raw), raw * 0 + 1], 100 * raw, rcond=1e-7)[
            0
        ]
        model = replace(model, weights=flat[:-1].T, bias=flat[-1], linear=None)
        points = as_points(raw[::11], predict(model, raw[::11]).outputs)
        laboratory = with_laboratory(references=(ReferenceStandard("gauge", 0.6),))
        decision = run(model, points, adjust="none", **laboratory)
        assert decision.findings.results[0].budget.expanded < 0.7
        assert decision.check.finding == "inconclusive"
        assert not run(model, points, adjust="none", range=["5:95"], **laboratory).reasons


def test_single_readings_that_scatter_past_the_tolerance_fail_however_sure_their_mean():
    points = changed(LoadCell(3, 8).points(WEIGHTS), scatter=(2.0,), noise=(0.05,))
    decision = run(CELL, points)
    assert (decision.check.finding, "scatter by 2 g" in decision.reasons[0]) == ("failed", True)


def test_a_reading_that_would_run_the_other_way_is_refused():
    points = as_points(LoadCell().raw(WEIGHTS)[:, None], 1000 - WEIGHTS[:, None])
    (reason,) = run(CELL, points, allow_large_correction=True).reasons
    assert "would turn back along counts" in reason


@pytest.mark.parametrize(
    ("zero", "finding"), [(0.6, "passed"), (1.2, "inconclusive"), (1.4, "failed")]
)
def test_only_an_error_that_is_out_by_more_than_its_uncertainty_fails(zero, finding):
    terms = with_laboratory(references=(ReferenceStandard("weights", 0.3),))
    for weights in [0], WEIGHTS:
        decision = run(CELL, LoadCell(zero=zero).points(weights), adjust="none", **terms)
        assert decision.check.finding == finding


def test_the_summarys_uncertainty_covers_every_points(recorded):
    record = recorded(CELL, LoadCell(3, 8).points(np.linspace(0, 1000, 15), 0.15))
    largest = wording.uncertainty(np.max(record.findings.uncertainties), "g")
    assert dict(wording.results(record))["Uncertainty"].startswith(f"{largest} at most, and ")


class TestTheVerdict:
    record = structs.replace(SAMPLE, recheck="all")
    passed = dict.fromkeys(["fit", "device", "storage", "application", "as left"], Check("passed"))

    def of(self, checks, **fields):
        return verdict(structs.replace(self.record, checks=checks, **fields))[0]

    def test_it_needs_every_check_that_is_due(self):
        assert (self.of(self.passed), due(self.record)) == ("adjusted", list(self.passed))
        assert self.of(self.passed, new_model=None) == "unadjusted"
        assert self.of(self.passed, declined=True) == "declined"

    @pytest.mark.parametrize("name", passed)
    def test_each_check_counts(self, name):
        assert self.of({k: v for k, v in self.passed.items() if k != name}) == "inconclusive"
        for finding in "inconclusive", "failed":
            assert self.of(self.passed | {name: Check(finding, ("Why.",))}) == finding

    def test_a_failure_outweighs_a_doubt(self):
        assert self.of({"fit": Check("inconclusive"), "device": Check("failed")}) == "failed"
