"""Verdicts that lean on a family, against each unit's own law."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from msgspec import structs

from rbfhil.calibrate import Terms
from rbfhil.calibrate.decision import decide
from rbfhil.calibrate.family_fit import prior_for
from rbfhil.calibrate.kinship import Kinship
from rbfhil.calibrate.procedure import load_procedure
from rbfhil.exact.prediction import predict
from rbfhil.fitting import tables
from rbfhil.model.family import Member
from rbfhil.model.file import save_model
from rbfhil.model.tolerance import Tolerance
from rbfhil.production.family_points import family_offers
from rbfhil.production.plan import plan
from rbfhil.train import fit
from rbfhil.train.family.learning import learn_family
from support.families import PRODUCTS, thermistor

THERMISTOR, HALL = PRODUCTS["thermistor"], PRODUCTS["hall travel"]
COARSE_DIVIDER = PRODUCTS["coarse divider"]
THREE = np.array([[-12.0], [50], [92]])


@cache
def trained(product=THERMISTOR):
    return product.model(np.random.default_rng(0), 24)


def decided(unit, settings=THREE, **terms):
    model = trained(unit.product)
    terms = Terms(unit.product.tolerance, **{"family": model.family} | terms)
    return decide(model, unit.points(settings, np.random.default_rng(2)), terms)


def largest_error(decision, unit):
    settings = unit.product.grid((200,))
    read = predict(decision.new_model or trained(unit.product), unit.inputs(settings))
    assert read.in_range.all()
    return np.abs(read.outputs - settings).max()


def some_unit(law=None, product=THERMISTOR):
    return product.unit(np.random.default_rng(1), law)


@pytest.mark.parametrize(("product", "most"), [(THERMISTOR, 4), (COARSE_DIVIDER, 4), (HALL, 5)])
def test_new_units_pass_at_the_planned_points_and_read_right_everywhere(product, most):
    made, rng = plan(trained(product), product.tolerance), np.random.default_rng(3)
    settings = np.array([list(point.values()) for point in made.points])
    assert len(settings) <= most
    assert made.family_units == 24
    for unit in (product.unit(rng) for _ in range(4)):
        decision = decided(unit, settings)
        (stated,) = decision.findings.range
        assert decision.check.finding == "passed"
        assert decision.findings.family_units == 24
        assert (stated.low, stated.high) == pytest.approx(product.ends[0], abs=product.tolerance)
        assert largest_error(decision, unit) < product.tolerance


def test_an_adjusted_unit_flags_what_only_other_units_would_give():
    unit = some_unit()
    beyond = unit.inputs(np.array([[102.0]]))
    assert predict(trained(), beyond).in_range.all()
    assert not predict(decided(unit).new_model, beyond).in_range.any()


def test_a_unit_unlike_its_family_is_judged_without_it():
    def bowed(rng):
        plain = thermistor(rng)
        return lambda celsius: plain(celsius + 0.6 * (1 - ((celsius - 40) / 60) ** 2))

    with_it, without = decided(some_unit(bowed)), decided(some_unit(bowed), family=None)
    assert with_it.findings.unlike_family
    assert not with_it.findings.family_units
    assert "24 units" in with_it.findings.without_family
    assert (with_it.check, with_it.findings.range) == (without.check, without.findings.range)


def test_a_unit_far_along_the_familys_own_ways_is_unlike_it_too():
    def other_value(rng):
        plain = thermistor(rng)
        return lambda celsius: 65535 / (1 + (65535 / plain(celsius) - 1) / 1.3)

    assert decided(some_unit(other_value)).findings.unlike_family


def test_with_no_point_to_spare_there_is_no_pass():
    unit = some_unit(product=HALL)
    decision = decided(unit, np.array([[-4.5], [0], [4.5]]))
    assert decision.check.finding == "inconclusive"
    assert "No point is to spare" in decision.reasons[0]
    assert decision.findings.wanted


@pytest.mark.parametrize(
    ("settings", "why"),
    [(THREE[:2], "3 places"), (np.array([[-12.0], [50], [115]]), "a point lies as far as 115")],
)
def test_a_family_is_not_stretched(settings, why):
    findings = decided(some_unit(), settings).findings
    assert not findings.family_units
    assert why in findings.without_family


def test_another_sensors_family_is_not_used():
    findings = decided(some_unit(), family=trained(HALL).family).findings
    assert not findings.family_units
    assert "other inputs or outputs" in findings.without_family


def test_an_odd_member_that_the_points_would_miss_rules_out_a_pass():
    family = trained().family
    settings = tables.grid(family.knots)
    bump = np.exp(-(((settings[:, 0] - 20) / 10) ** 2)) * family.slopes(family.typical, settings)
    members = [structs.replace(each, scores=(*each.scores, 0.0)) for each in family.members]
    odd = Member("bumpy", (*[0.0] * len(family.ways), 1.0), odd=True)
    family = structs.replace(family, ways=(*family.ways, tuple(bump)), members=(*members, odd))
    assert decided(some_unit(), family=family).check.finding == "inconclusive"
    assert decided(some_unit(), np.vstack([THREE, [20]]), family=family).check.finding == "passed"


@pytest.mark.parametrize("members", [8, 24])
def test_the_band_holds_nearly_every_unit_with_long_tails_and_is_not_idle(members):
    product, rng = replace(PRODUCTS["skewed bridge"], levels=(6, 5)), np.random.default_rng(0)
    family = learn_family(product.log(rng, members)).family
    settings = np.array([[0, -20], [1000, -20], [500, 30], [0, 80], [1000, 80.0]])
    kinship = Kinship(prior_for(family, Tolerance(product.tolerance)), settings)
    everywhere, shares = product.grid(), []
    band = 2 * kinship.uncertainties(everywhere).max()
    for law in (product.law(rng) for _ in range(400)):
        if kinship.oddness(signals := law(*settings.T)) <= 1:
            errors = family.signals(kinship.table(signals), everywhere) - law(*everywhere.T)
            shares.append(np.abs(errors).max() / (band * kinship.widening(signals)))
    assert len(shares) > 380
    assert np.mean(np.array(shares) > 1) < 0.01
    assert max(shares) > 0.4


def test_a_family_that_is_too_thin_says_so_and_is_planned_without(tmp_path, monkeypatch):
    coarse = replace(THERMISTOR, levels=(7,)).model(np.random.default_rng(0), 12)
    thin = next(family_offers(coarse, Terms(0.2, family=coarse.family)))
    assert "levels too far apart" in thin.obstacle
    monkeypatch.setattr("rbfhil.production.plan.family_offers", lambda *_: [thin])
    save_model(trained(), tmp_path / "model.json")
    made = plan(tmp_path / "model.json", 0.5, tmp_path / "procedure.toml")
    assert made.assumed.startswith(thin.obstacle)
    assert made.points
    assert load_procedure(tmp_path / "procedure.toml").terms.family is None


def test_with_no_family_a_point_goes_wherever_the_models_own_log_was_too_coarse():
    rng, levels = np.random.default_rng(0), COARSE_DIVIDER.grid((7,))
    inputs, true = COARSE_DIVIDER.unit(rng).measure(np.repeat(levels, 5, axis=0), rng)
    made = plan(fit(inputs, true, output_names=["celsius"]), 0.3)
    cells = np.digitize([point["celsius"] for point in made.points], levels[:, 0])
    assert set(cells) >= set(range(1, len(levels)))
    assert "too coarse" in made.assumed


def test_settling_counts_as_a_share_of_the_tolerance_wherever_that_is():
    unit, terms = some_unit(), Terms("2%rdg+0.2", family=trained().family)
    points = [
        structs.replace(point, unsettled=(0.15 * (0.2 + 0.02 * abs(point.reference[0])),))
        for point in unit.points(THREE, np.random.default_rng(2))
    ]
    probes = decide(trained(), points, terms).survey.probes
    (settling,) = (each for each in probes.contributions[0] if each.name == "Settling")
    assert settling.uncertainties / probes.allowed[:, 0] == pytest.approx(0.15)


def test_a_plans_points_would_do_without_the_spare_one():
    offers = plan(trained(HALL), HALL.tolerance).offers
    chosen = next(each for each in offers if each.has_spare and each.pass_share > 0.95)
    assert len(chosen.settings) == trained(HALL).family.clear_ways + 1


def test_a_unit_that_is_judged_without_its_family_is_asked_for_its_corners():
    product, rng = replace(PRODUCTS["bridge"], levels=(6, 4)), np.random.default_rng(0)
    model, unit = trained(product), product.unit(rng, product.bent)
    settings = product.grid((5, 4))
    terms = Terms(product.tolerance, family=model.family)
    decision = decide(model, unit.points(np.delete(settings, [3, 4], axis=0), rng), terms)
    assert decision.findings.unlike_family
    assert "corner" in decision.reasons[0]
    wanted = decision.findings.wanted
    assert (wanted.outputs[0], wanted.inputs[1]) == pytest.approx((1000, -20), rel=0.05)
