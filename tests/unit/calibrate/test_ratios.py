"""A logarithmic output, against sensors whose laws only these tests know."""

from dataclasses import replace

import numpy as np
import pytest

from rbfhil.api import InputError, plan, predict
from rbfhil.calibrate import Terms, wording
from rbfhil.calibrate.coverage import Coverage
from rbfhil.calibrate.decision import decide
from rbfhil.calibrate.domain import Domain
from rbfhil.calibrate.laboratory import Laboratory, ReferenceStandard
from rbfhil.calibrate.overreach import margins, overreach
from rbfhil.calibrate.points import check_points
from rbfhil.calibrate.record import Interval, Point
from rbfhil.calibrate.refit import refit_all
from rbfhil.calibrate.setpoints import next_setpoint
from rbfhil.calibrate.typos import doubts
from rbfhil.model.file import from_document
from rbfhil.report.family import in_words
from support.decades import METAL_OXIDE as GAS
from support.decades import power_law
from support.sensors import fitted

MODEL = power_law("ohms", 1e5, -0.6)
TERMS = Terms(GAS.tolerance)
LEVELS = [1, 3, 10, 30, 100, 300, 1000]


def unit(gain=1.0, exponent=1.0, zero=0.0):
    """One that the model reads as gain * (ppm + zero) ** exponent."""
    return lambda ppm: 1e5 * (gain * (ppm + zero) ** exponent) ** -0.6


def points(sensor, levels=LEVELS):
    return [Point((sensor(each),), (float(each),)) for each in levels]


@pytest.mark.parametrize("arithmetic", ["float32", "fixed"])
def test_a_pass_reads_right_in_every_decade(arithmetic):
    model, drifted = replace(MODEL, arithmetic=arithmetic), unit(1.15, 0.97, 0.25)
    decision = decide(model, points(drifted), TERMS)
    findings, (stated,) = decision.findings, decision.findings.range
    assert not decision.reasons
    assert (stated.low, stated.high) == (1, 1000)
    assert (
        GAS.largest_error(decision.new_model, drifted) < 0.3 < 4 < GAS.largest_error(model, drifted)
    )
    read = 1.15 * (np.array(LEVELS) + 0.25) ** 0.97
    assert np.ravel(findings.errors_as_found) == pytest.approx(read - LEVELS, rel=0.01, abs=0.01)
    assert findings.correction == pytest.approx(0.065, abs=0.01)


def test_an_offset_that_only_the_lowest_decade_shows_does_not_pass_unseen():
    drifted, check = unit(zero=0.2), Terms(GAS.tolerance, adjust="none")
    assert decide(MODEL, points(drifted), check).check.finding == "failed"
    evenly = decide(MODEL, points(drifted, [1, 250, 500, 750, 1000]), TERMS)
    assert evenly.check.finding == "inconclusive"
    assert 2 < evenly.findings.wanted.outputs[0] < 100
    short = decide(MODEL, points(drifted, LEVELS[2:]), TERMS)
    assert "cover ppm from 10 to 1000, and its range is 1 to 1000" in short.reasons[0]
    assert short.findings.wanted.outputs == pytest.approx([1])
    part = decide(MODEL, points(drifted, LEVELS[2:]), Terms(GAS.tolerance, range=["10:1000"]))
    assert wording.intervals(part.findings.range) == "ppm 10 to 1000 ppm"


def test_uncertainties_count_in_the_decade_that_they_are_of():
    def finding(uncertainty, **measured):
        laboratory = Laboratory(references=(ReferenceStandard("Gas", uncertainty=uncertainty),))
        taken = [
            Point(p.inputs, p.reference, **{k: (v * p.reference[0],) for k, v in measured.items()})
            for p in points(unit(1.1))
        ]
        return decide(MODEL, taken, Terms(GAS.tolerance, laboratory=laboratory)).check.finding

    assert finding("1%rdg", resolution=0.003, scatter=0.003, noise=0.001) == "passed"
    assert finding(0.1) == finding("0.1%rdg", unsettled=0.012) == "inconclusive"


def test_points_are_suggested_by_ratios():
    taken = []
    for _ in range(5):
        true = np.reshape(taken, (-1, 1))
        taken += next_setpoint(Domain(MODEL), TERMS, unit()(true), true).outputs
    assert sorted(taken) == pytest.approx(np.geomspace(1, 1000, 5))
    narrow = Interval("mbar", "", 0.00051234, 1000.04, logarithmic=True)
    assert wording.intervals([narrow]) == "mbar 0.0005124 to 1000"


def test_one_point_corrects_the_gain_and_two_the_exponent_too():
    for drifted, levels in (unit(1.1), [300]), (unit(1.1, 0.98), [2, 500]):
        decision = decide(MODEL, points(drifted, levels), TERMS)
        assert (decision.reasons, decision.findings.range) == ((), ())
        assert GAS.largest_error(decision.new_model, drifted) < 0.01
    with pytest.raises(InputError, match="no zero to adjust"):
        decide(MODEL, points(unit()), Terms(GAS.tolerance, adjust="zero"))


@pytest.mark.parametrize("value", [0, -0.02, 0.003])
def test_zero_air_is_refused_by_name(value):
    with pytest.raises(InputError, match=f"point 2 has ppm {value:g}, .* take the lowest near 1$"):
        check_points(MODEL, [*points(unit(), [10]), Point((4e5,), (value,))])
    with pytest.raises(InputError, match="must begin above zero"):
        decide(MODEL, points(unit()), Terms(GAS.tolerance, range=["0:100"]))


def test_a_slip_in_the_lowest_decade_is_named(recorded):
    taken = points(unit(1.05), np.geomspace(1, 1000, 10))
    wrong = Point(taken[1].inputs, (1.5 * taken[1].reference[0],))
    decision = decide(MODEL, [taken[0], wrong, *taken[2:]], TERMS)
    assert "would be off by 1.08 ppm at point 2" in decision.reasons[0]
    earlier, typed = recorded(MODEL, taken[2:], GAS.tolerance), Point(taken[0].inputs, (10.0,))
    assert "decimal mark" in next(doubts(Domain(MODEL), earlier, typed, np.array([0.25])))
    assert not any(doubts(Domain(MODEL), earlier, taken[0], np.array([0.07])))


def test_a_run_of_the_upper_decades_neither_renews_nor_quietly_spoils_the_lowest(recorded):
    whole = recorded(MODEL, points(unit(1.1)), GAS.tolerance)
    left = from_document(whole.new_model)
    upper = recorded(left, points(unit(1.1), LEVELS[2:]), GAS.tolerance, range=["10:1000"])
    assert upper.passed
    assert Coverage(upper).shortfall(Coverage(whole)) == "ppm 1 to 1000 ppm"
    tilted = recorded(left, points(unit(1.1 * 1000**0.02, 0.98), [300, 1000]), GAS.tolerance)
    assert abs(overreach(tilted, whole)[0, 0]) > margins(whole)[0, 0]
    spanned = recorded(left, points(unit(1.14), [1000]), GAS.tolerance)
    assert spanned.committed
    assert (abs(overreach(spanned, whole)) < margins(whole)).all()


def kept(model, *runs):
    return refit_all(model, runs, runs[0].id, lambda _: True, [])[-1]


def test_a_full_run_and_a_later_span_are_kept(recorded):
    whole = recorded(MODEL, points(unit(1.1, zero=0.1)), GAS.tolerance)
    drifted = unit(1.14, zero=0.1)
    later = recorded(
        from_document(whole.new_model), points(drifted, [1000]), GAS.tolerance, "2026-04-01"
    )
    made = kept(replace(MODEL, bias=MODEL.bias - 0.03), whole, later)
    assert made.check.finding == "passed"
    assert GAS.largest_error(made.model, drifted) < 0.3


def test_a_calibration_is_kept_between_a_plain_model_and_a_logarithmic_one(recorded):
    ppm = np.linspace(0, 1000, 30)[:, None]
    plain = fitted(ppm, ppm, (["volts"], [("ppm", "ppm")]), 1)
    ratios = power_law("volts", 1.0, 1)
    levels, loose = [0, *LEVELS, 600], "2%rdg+0.3"
    first = recorded(plain, [Point((1.05 * each,), (float(each),)) for each in levels], loose)
    for model, run in (ratios, first), (plain, recorded(ratios, first.points[1:], loose)):
        made = kept(model, run)
        assert made.check.finding == "passed", made.check
        read = predict(made.model, 1.05 * np.geomspace(1, 1000, 50)[:, None]).outputs[:, 0]
        assert read == pytest.approx(np.geomspace(1, 1000, 50), rel=0.01, abs=0.05)
    tare = recorded(plain, [Point((0.5,), (0.0,))], loose)
    with pytest.raises(InputError, match="was of the zero"):
        kept(ratios, tare)


def test_a_family_over_decades_gets_a_short_plan_that_holds():
    rng = np.random.default_rng(0)
    model = GAS.family_model(12, rng)
    assert model.family.signal_logarithmic
    assert "% of reading RMS in ppm" in " ".join(in_words(model, None))
    levels = [point["ppm"] for point in plan(model, GAS.tolerance).points]
    assert min(levels) == 1
    assert len(levels) <= 5
    terms = Terms(GAS.tolerance, family=model.family)
    for drifts in (1, -1, 1.5), (-1, 1, -1.5):
        drifted = GAS.unit(*drifts)
        decision = decide(model, GAS.points(drifted, levels, rng), terms)
        assert (decision.reasons, decision.findings.family_units) == ((), 12)
        assert GAS.largest_error(decision.new_model, drifted) < 0.5
