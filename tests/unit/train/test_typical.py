"""Training on several units, against sensors whose true curves it doesn't know."""

import json
from dataclasses import replace
from functools import cache
from itertools import product

import numpy as np
import pytest

from rbfhil.calibrate import Terms
from rbfhil.calibrate.decision import decide
from rbfhil.errors import InputError
from rbfhil.exact.compiler import compile_model
from rbfhil.exact.prediction import predict
from rbfhil.model.contract import Contract
from rbfhil.model.file import load_model, save_model, to_document
from rbfhil.model.formula import output_range
from rbfhil.model.training import HeldOut, without_scores
from rbfhil.report import Inspection, write_model_report
from rbfhil.report.training import summary
from rbfhil.train.sources import fit, train
from support.sensors import as_points

BATHS = np.linspace(-20, 100, 13)[:, None]


def grid(pressures, temperatures):
    levels = np.linspace(-20, 80, temperatures), np.linspace(0, 1000, pressures)
    return np.array(list(product(*levels)))[:, ::-1]


def bridge(unit, settings):
    """It falls. Offsets differ by half of the span, and gains by 30%."""
    share, warmth = settings[:, 0] / 1000, (settings[:, 1] - 25) / 50
    bent = (share - (0.03 + 0.003 * unit[2]) * share**2) * (1 - 0.09 * warmth)
    return np.column_stack([50 * unit[0] - 100 * np.exp(0.3 * unit[1]) * bent, settings[:, 1]])


def ohms(unit, settings):
    beta = 3950 * (1 + 0.01 * unit[1])
    return 1e4 * np.exp(0.3 * unit[0] + beta * (1 / (settings + 273.15) - 1 / 298.15))


def counts(unit, settings):
    return 4095 / (1 + 1e4 / ohms(unit / 3, settings))


def logged(sensor, settings, count, noise):
    """The units, and `fit`'s inputs, targets and groups."""
    rng = np.random.default_rng(0)
    units = rng.normal(size=(count, 3))
    inputs = np.vstack([sensor(unit, settings) for unit in units])
    inputs[:, 0] += rng.normal(0, noise, len(inputs)) * (inputs[:, 0] if sensor is ohms else 1)
    inputs = np.rint(inputs) if sensor is counts else inputs
    return units, inputs, np.tile(settings[:, 0], count), np.arange(count).repeat(len(settings))


def probes(count=8, name="serial"):
    _, inputs, targets, groups = logged(counts, BATHS, count, 0.3)
    return {name: groups, "adc": inputs[:, 0], "celsius": targets}


@cache
def bridges():
    units, inputs, targets, groups = logged(bridge, grid(7, 4), 10, 0.02)
    return units, fit(inputs, targets, groups=groups)


@cache
def thermometer():
    return train(probes(), "celsius", arithmetic="fixed")


def errors(model, inputs, settings):
    return predict(model, inputs).outputs[:, 0] - settings[:, 0]


def said(model):
    return " ".join(summary(model, HeldOut.of(model)))


def test_the_curve_is_the_one_that_the_units_share():
    (units, model), between = bridges(), grid(31, 11)
    typical = np.mean([bridge(unit, between) for unit in units], axis=0)
    largest = np.abs(errors(model, typical, between)).max()
    assert largest < model.training["family"]["typical_max_error"] < 2.5
    assert np.ravel(output_range(model)).tolist() == [0, 1000]
    assert (model.region, model.training["monotonic"]) == ((), {"y": {"x1": "falls"}})


def test_the_stated_error_is_that_of_each_unit_on_the_curve_of_the_others():
    units, inputs, targets, groups = logged(counts, BATHS, 6, 0.3)
    record, dense = fit(inputs, targets, groups=groups).training, np.linspace(-40, 130, 999)
    held_out = []
    for unit in range(len(units)):
        others = np.mean([counts(each, dense) for each in np.delete(units, unit, 0)], axis=0)
        off = np.interp(-inputs[groups == unit, 0], -others, dense) - BATHS[:, 0]
        held_out.append(np.sqrt(np.mean(off**2)))
    assert [each["rmse"][0] for each in record["groups"]] == pytest.approx(held_out, rel=0.05)
    assert record["rmse"][0] == pytest.approx(np.sqrt(np.mean(np.square(held_out))), rel=0.05)


def test_the_units_to_come_are_in_range():
    new = np.random.default_rng(1).normal(size=(200, 3))
    for model, sensor, settings in (
        (bridges()[1], bridge, grid(2, 2)),
        (thermometer(), counts, BATHS),
    ):
        assert np.mean([predict(model, sensor(u, settings)).in_range.all() for u in new]) >= 0.97
    assert thermometer().inputs[0].whole
    assert not predict(thermometer(), np.zeros((1, 1))).in_range[0]  # A short circuit.


@pytest.mark.parametrize("inputs", [None, "log(ohms)"])
def test_a_resistance_gets_room_by_ratios(inputs):
    _, rows, targets, groups = logged(ohms, BATHS, 8, 1e-4)
    model = train({"sn": groups, "ohms": rows[:, 0], "celsius": targets}, "celsius", inputs=inputs)
    assert rows.min() / 4 < model.inputs[0].min < rows.min() / 1.3
    assert [item.name for item in model.network_inputs] == ["log(ohms)"]
    sweep = np.geomspace(*model.input_range, 400)
    assert (np.diff(predict(model, sweep).outputs[:, 0]) < 0).all()


@pytest.mark.parametrize(("arithmetic", "far"), [("float32", 2), ("fixed", -2)])
def test_a_calibration_follows_an_extreme_unit_in_the_default_room(arithmetic, far):
    model = compile_model(replace(bridges()[1], family=None), arithmetic).to_model()
    unit, measured, between = np.full(3, far), grid(5, 3), grid(31, 11)
    decision = decide(
        model,
        as_points(bridge(unit, measured), measured[:, :1]),
        Terms(2.5, allow_large_correction=True),
        lambda larger: len(larger.centers) <= max(16, 2 * len(model.centers)),
    )
    assert decision.reasons == ()
    inputs = bridge(unit, between)
    fitted = decision.survey.measurement.true_values(inputs)
    assert np.abs(errors(decision.new_model, inputs, fitted)).max() < 0.2 * 2.5
    assert np.abs(errors(decision.new_model, inputs, between)).max() < 0.5 * 2.5


def test_odd_and_short_units_and_wrong_rows_are_named_and_spoil_nothing():
    log = probes(12)
    log["adc"][log["serial"] == 3] += np.rint(40 * np.sin(BATHS[:, 0] / 20))
    log["celsius"][-1] = 1000
    log["adc"][5] += 300
    log = {name: np.delete(column, np.s_[95:104]) for name, column in log.items()}
    model = train(log, "celsius")
    facts, text = model.training["family"], said(model)
    assert (facts["odd"], facts["left_out"]) == (["serial 3"], ["serial 7"])
    assert "typical unit: serial 3." in text
    assert "too little of the range: serial 7." in text
    assert model.training["glitches"] == 1
    assert facts["typical_rmse"] < 0.05
    assert model.outputs[0].max == 100


def test_too_few_units_give_the_typical_curve_and_no_family():
    model = train(probes(3), "celsius")
    assert model.family is None
    assert model.training["family"]["typical_rmse"] < 0.05
    assert "holds no family. 3 units are too few" in said(model)
    assert "fewer than about 20 units" in said(thermometer())


@pytest.mark.parametrize(
    ("column", "options", "why"),
    [
        ("run", {}, "runs"),
        ("serial", {"placement": "grid"}, "classic"),
        ("serial", {"period": {"adc": 4096}}, "angle"),
    ],
)
def test_other_groups_are_pooled_and_it_says_why(column, options, why):
    log = probes(3, column)
    given, found = (train(log, "celsius", group=g, centers=2, **options) for g in (column, None))
    assert why in given.training["no_family"] in said(given)
    assert not {"family", "no_family"} & found.training.keys()
    assert given.weights.tolist() == found.weights.tolist()


def test_units_that_are_the_same_differ_in_no_way():
    true = np.tile(np.linspace(0, 100, 9), 6)
    assert "no more than their noise" in said(fit(2 * true, true, groups=np.arange(54) // 9))


def test_a_table_of_subjects_is_pooled():
    dose, noise = np.random.default_rng(0).normal(size=(2, 60))
    model = fit(dose, dose + 0.5 * noise, groups=np.arange(60) // 15, centers=1)
    assert "family" not in model.training
    assert "No family" in said(model)


def test_like_keeps_the_contract_and_a_budget_keeps_the_room():
    like = train(probes(2), "celsius", arithmetic="fixed")
    model = train(probes(), like=like)
    assert Contract.of(model) == Contract.of(like)
    assert model.family == thermometer().family
    cheap = train(probes(), "celsius", core="m0plus", budget=700, test=probes(2))
    assert cheap.inputs[0].max == thermometer().inputs[0].max
    assert cheap.training["test"]["out_of_range"] == 0
    assert "RMSE, typical unit" in said(cheap)


def test_only_the_file_holds_the_family(tmp_path):
    model, path = thermometer(), tmp_path / "model.json"
    save_model(model, path)
    assert load_model(path).family == model.family is not None
    bare = replace(model, family=None)
    assert compile_model(model).image.tolist() == compile_model(bare).image.tolist()
    assert to_document(model) == to_document(bare)


@pytest.mark.parametrize(
    ("damage", "why"),
    [
        ({"typical": [1.0, 2.0]}, "entries"),
        ({"members": []}, "members"),
        ({"clear_ways": 99}, "clear_ways"),
        ({"signal": "volts"}, "other columns"),
        ({"scatter": "none"}, "family.scatter"),
    ],
)
def test_a_damaged_family_is_refused(tmp_path, damage, why):
    save_model(thermometer(), path := tmp_path / "model.json")
    tree = json.loads(path.read_text())
    path.write_text(json.dumps(tree | {"family": tree["family"] | damage}))
    with pytest.raises(InputError, match=f"not a usable model file.*{why}"):
        load_model(path)


def test_the_report_shows_the_family_with_no_training_record(tmp_path):
    found = Inspection(without_scores(thermometer()))
    assert found.facts()["family"].ways == thermometer().training["family"]["ways"]
    write_model_report(tmp_path / "report.html", found, "model")
    page = (tmp_path / "report.html").read_text()
    assert "The 8 units differ in" in page
    assert "The ways in which the units differ" in page
