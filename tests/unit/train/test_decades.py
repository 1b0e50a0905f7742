"""A logarithmic output: when it is taken, and what is stated of it, against a known law."""

import re
from functools import cache

import numpy as np
import pytest

from rbfhil.api import fit, train
from rbfhil.arrays import rms
from rbfhil.data import array_set, read_samples
from rbfhil.errors import InputError
from rbfhil.exact.parts import noting_parts, unit_parts
from rbfhil.model.training import HeldOut
from rbfhil.report import Inspection, write_model_report
from rbfhil.report.training import summary
from rbfhil.train import decades
from rbfhil.train.baselines import baseline_rmse
from rbfhil.train.near_zero import near_zero
from rbfhil.train.recipe import Recipe

NOISE = 0.01
LINE = {"inputs": "log(ohms)", "centers": 0, "linear": True, "solver": "ridge"}
"""A classic fit that is exact for `gas`, and takes no time."""


def gas(rows=120, seed=0, ends=(1, 1000), noise=NOISE, name="ppm"):
    rng = np.random.default_rng(seed)
    ppm = np.exp(rng.uniform(*np.log(ends), rows))
    return {"ohms": 3e5 * (ppm * np.exp(rng.normal(0, noise, rows))) ** -0.6, name: ppm}


def with_zero_air(log):
    return {"ohms": np.r_[6e5, 6e5, log["ohms"]], "ppm": np.r_[0, -0.1, log["ppm"]]}


def as_set(inputs, targets):
    return array_set(inputs, targets, None, None, 1, 0, None, None)


@cache
def by_default():
    log = gas()
    log["ppm"][log["ppm"].argsort()[15]] *= 1.5  # By one ppm, which no plain fit would notice.
    return train(log, "ppm")


def test_the_default_finds_both_logarithms_and_a_glitch_at_the_low_end():
    model = by_default()
    assert [item.name for item in model.outputs] == ["ppm"]
    assert model.exponentiates
    assert (model.network_inputs[0].name, len(model.centers)) == ("log(ohms)", 0)
    assert model.training["glitches"] == 1
    assert re.search(r"a factor of 1\.[45]", model.training["left_out"][0])


def test_the_stated_errors_hold_in_percent_and_in_the_unit():
    model, new = by_default(), gas(4000, seed=1)
    record, errors = model.training, model.predict(new["ohms"]).outputs[:, 0] - new["ppm"]
    assert record["rmse_percent"][0] == pytest.approx(100 * rms(errors / new["ppm"]), rel=0.2)
    assert 2.5 < record["max_error_percent"][0] < 5
    for figure in record["rmse"][0], record["epochs"][-1], record["baselines"]["linear"][0]:
        assert figure == pytest.approx(rms(errors), rel=0.4)
    assert record["max_error"][0] == pytest.approx(np.abs(errors).max(), rel=0.5)
    assert record["baselines"]["mean"][0] == pytest.approx(new["ppm"].std(), rel=0.3)
    band = record["uncertainty"]["along"][0]
    assert band["within"][0][0] > 300 * band["within"][0][-1]
    assert "% of reading" in " ".join(summary(model, HeldOut.of(model)))


def test_an_error_in_the_unit_allows_for_noise_that_is_a_lesser_share_at_the_top():
    log = gas(400, noise=0)
    log["ppm"] += np.random.default_rng(0).normal(0, np.hypot(0.1, 0.002 * log["ppm"]))
    model = train(log, "log(ppm)", **LINE)
    errors = model.predict(log["ohms"]).outputs[:, 0] - log["ppm"]
    assert model.training["rmse"][0] == pytest.approx(rms(errors), rel=0.7)


LAYOUTS = {
    "scattered": 1000 ** np.random.default_rng(5).random(200),
    "even": np.linspace(1, 1000, 300),
    "setpoints": np.geomspace(1, 1000, 10).repeat(10),
}


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize(
    ("law", "logarithmic"),
    [
        (lambda true, noise: (true**-0.3 * (1 + 0.003 * noise), true), True),
        (lambda true, noise: (np.log(true) + 0.01 * noise, true), True),
        (lambda true, noise: (30 * true * (1 - 4e-5 * true) + noise, true), False),
        (lambda true, noise: (np.log(true), true + 0.02 * noise), False),
        (lambda true, noise: (30 * true, true), False),
    ],
    ids=["power law", "log amplifier", "load cell", "exponential with even noise", "exact line"],
)
def test_it_is_taken_only_where_noise_grows(layout, law, logarithmic):
    true = LAYOUTS[layout]
    data = as_set(*law(true, np.random.default_rng(7).normal(size=len(true))))
    assert decades.by_default(data, Recipe()) == [0] * logarithmic


def test_units_that_differ_in_gain_are_no_noise_that_grows():
    rng, units = np.random.default_rng(0), np.arange(8).repeat(10)
    true, gains = np.tile(np.geomspace(1, 1000, 10), 8), rng.normal(1, 0.03, 8)[units]
    load_cells = 30 * gains * true + rng.normal(0, 0.5, 80)
    gas_sensors = gains * true**-0.6 * rng.normal(1, 0.005, 80)
    for signal, expected in (load_cells, []), (gas_sensors, [0]):
        data = array_set(signal, true, None, None, 1, 0, units, None)
        assert decades.by_default(data, Recipe()) == expected


def test_it_is_not_taken_if_declined_or_beyond_fixed_point():
    data, wide = as_set(*gas().values()), as_set(*gas(ends=(1, 1e8)).values())
    assert not decades.by_default(data, Recipe(logarithmic=False))
    assert not decades.by_default(data, Recipe(solver="lms"))
    assert decades.by_default(wide, Recipe())
    assert not decades.by_default(wide, Recipe(arithmetic="fixed"))


def test_the_default_leaves_zero_air_out_and_then_finds_a_glitch_beyond_it():
    log = with_zero_air(gas(60))
    log["ohms"][30] = 7e5
    model = train(log, "ppm")
    assert model.exponentiates
    assert model.training["glitch_lines"] == [31]
    assert "--no-logarithmic keeps them" in model.training["left_out"][0]
    in_zero_air = model.predict([6e5])
    assert 0 < in_zero_air.outputs[0, 0] < 1
    assert not in_zero_air.in_range.any()


@pytest.mark.parametrize("signal_at_zero", [0, 50], ids=["refused", "read as 50"])
def test_it_stays_plain_if_a_logarithm_would_misread_zero(signal_at_zero):
    ppm = gas(40)["ppm"]
    signal = np.r_[[signal_at_zero] * 4, ppm * np.random.default_rng(1).normal(1, NOISE, 40)]
    model = train({"signal": signal, "ppm": np.r_[0, 0, 0, 0, ppm]}, "ppm", centers=2)
    assert not model.exponentiates
    assert "rmse_percent" not in model.training
    assert "--target 'log(ppm)'" in model.training["left_out"][0]


def test_a_tolerance_that_is_met_at_zero_too_keeps_zero_in_range():
    true = np.r_[0, 0, 0, gas(60)["ppm"]]
    signal = 0.3 + true * np.random.default_rng(1).normal(1, 0.001, len(true))
    model = train({"signal": signal, "ppm": true}, "ppm", tolerance="2%rdg+1")
    assert model.predict([0.3]).in_range.all()


@pytest.mark.parametrize("zeros", [1, 3, 40])
@pytest.mark.parametrize("noise", [0.02, -0.02], ids=["above zero", "about zero"])
def test_zero_air_with_noise_is_told_from_the_lowest_readings(zeros, noise):
    log, rng = gas(), np.random.default_rng(3)
    blanks = rng.normal(0, 0.02, zeros)
    ohms = np.r_[rng.normal(6e5, 3e3, zeros), log["ohms"]]
    data = as_set(ohms, np.r_[abs(blanks) if noise > 0 else blanks, log["ppm"]])
    assert np.flatnonzero(near_zero(data, 0)).tolist() == list(range(zeros))
    assert decades.by_default(data, Recipe()) == [0]


@pytest.mark.parametrize(
    ("true", "noise"),
    [
        (np.linspace(0.1, 1000, 100), NOISE),
        (np.geomspace(1, 1000, 300).round(), NOISE),
        (np.r_[0.01, 0.01, np.geomspace(1, 1000, 50)], NOISE),
        (np.geomspace(1, 1000, 600), 0.5),
    ],
    ids=["even sweep", "whole setpoints", "one low setpoint", "noisy throughout"],
)
def test_sound_low_rows_are_not_taken_for_zero(true, noise):
    signal = (true * np.random.default_rng(0).lognormal(0, noise, len(true))) ** -0.6
    assert not near_zero(as_set(signal, true), 0).any()


@pytest.mark.parametrize("ultimate", [0.0006, 0.0034])
def test_the_stated_error_holds_for_a_reference_with_three_decimals(ultimate):
    mbar = ultimate + 1000 * np.exp(-np.linspace(0, 22, 150))
    volts = np.log10(mbar) + np.random.default_rng(0).normal(0, 0.002, 150)
    model = train({"volts": volts, "mbar": mbar.round(3)}, "mbar")
    found = model.predict(volts)
    errors = 100 * (found.outputs[:, 0] / mbar - 1)[found.in_range]
    assert rms(errors) < 1.2 * model.training["rmse_percent"][0] < 8


def test_the_signal_gets_a_logarithm_and_a_temperature_does_not():
    rng = np.random.default_rng(1)
    ppm, celsius = 1000 ** rng.random(80), rng.uniform(10, 35, 80)
    ohms = 3e4 * (ppm + 0.3) ** -0.6 * np.exp(-0.012 * celsius) * rng.normal(1, NOISE, 80)
    model = train({"ohms": ohms, "celsius": celsius, "ppm": ppm}, "ppm")
    assert [item.name for item in model.network_inputs] == ["log(ohms)", "celsius"]


def test_like_names_the_way_out_of_a_logarithm_that_a_colder_log_has_none_of():
    warm, cold = (gas() | {"celsius": np.arange(120) % 30.0 + low} for low in (5, -10))
    model = train(warm, "log(ppm)", **LINE | {"inputs": "log(ohms),log(celsius)"})
    with pytest.raises(InputError, match=r"--inputs 'log\(ohms\),celsius'"):
        train(cold, like=model, solver="ridge")
    assert train(cold, like=model, inputs="log(ohms),celsius", solver="ridge").exponentiates


def test_nine_setpoints_of_a_divider_that_is_steep_at_both_ends():
    def counts(lux):
        return np.rint(4095 / (1 + 50 * lux**-0.85))

    setpoints, new = np.geomspace(1, 1e4, 9), np.geomspace(1, 1e4, 500)
    model = train({"counts": counts(setpoints), "lux": setpoints}, "lux")
    true = 100 * rms(model.predict(counts(new)).outputs[:, 0] / new - 1)
    assert true < 1
    assert true / 1.5 < model.training["rmse_percent"][0] < 3 * true


def test_a_large_percentage_over_decades_is_still_better_than_the_mean():
    lux = np.geomspace(1, 1e4, 9)
    log = {"ohms": (lux * 2.0 ** np.resize([1, -1], 9)) ** -0.7, "lux": lux}
    assert not train(log, "log(lux)", **LINE).training.get("no_better_than_the_mean")


def test_asked_for_it_leaves_zero_air_out_and_says_what_is_read_there():
    record = train(with_zero_air(gas()), "log(ppm)", **LINE).training
    assert (record["rows"], record["skipped"]) == (120, 2)
    assert "Left out 2 rows in which ppm is zero or less" in record["left_out"][0]
    assert "gives 0.31" in record["left_out"][0]
    with pytest.raises(InputError, match="above zero"):
        fit([1, 2, 3], [0, -1, 2], logarithmic=True)


def test_names_with_units_in_any_case_beside_a_plain_target():
    log = gas(name="CO (ppm)")
    model = train(log | {"level": np.log(log["ohms"])}, "level, LOG(co (ppm))", **LINE)
    found = [(item.name, item.unit, item.logarithmic) for item in model.outputs]
    assert found == [("level", "", False), ("CO (ppm)", "ppm", True)]
    assert model.training["rmse_percent"] == [None, pytest.approx(100 * NOISE, rel=0.2)]
    output = fit(*gas().values(), output_names=["log(ppm)"], solver="ridge").outputs[0]
    assert (output.name, output.logarithmic) == ("ppm", True)


def test_a_column_that_is_named_so_wins():
    log = gas()
    log["log(ppm)"] = np.log(log["ppm"])
    by_frame = fit(log["ohms"], log, output_names=["log(ppm)"], solver="ridge")
    for model in train(log, "log(ppm)", **LINE), by_frame:
        assert (model.outputs[0].name, model.exponentiates) == ("log(ppm)", False)


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        ({"lags": 2}, "--lags"),
        ({"period": {"PPM": 360}}, "--period"),
        ({"classify": True}, "class"),
    ],
)
def test_what_can_have_no_logarithm_is_refused(options, reason):
    log = {"ohms": np.arange(40.0), "ppm": np.tile([1, 10, 100, 10], 10)}
    with pytest.raises(InputError, match=rf"log\(ppm\).*{reason}"):
        train(log, "log(ppm)", inputs="ohms", **options)


def test_like_keeps_the_choice_and_needs_no_part_that_the_unit_lacks():
    data, logged, plain = as_set(*gas().values()), by_default(), train(gas(), "ppm", **LINE)
    assert train(gas(seed=2), like=logged, solver="ridge").exponentiates
    assert not decades.by_default(data, Recipe(like=plain))
    assert not decades.by_default(data, Recipe(like=noting_parts(logged, unit_parts(plain))))
    with pytest.raises(InputError, match="--with exp"):
        train(gas(), "log(ppm)", like=plain)


@pytest.mark.parametrize(
    ("ends", "noise", "worse"), [((500, 900), NOISE, []), ((2, 9), 0.05, ["ppm"])]
)
def test_a_test_file_is_judged_in_percent(ends, noise, worse):
    test = train(gas(), "log(ppm)", test=gas(200, 3, ends, noise), **LINE).training["test"]
    assert test.get("worse_than_stated", []) == worse
    assert test["rmse_percent"][0] == pytest.approx(100 * noise, rel=0.2)
    assert test["rmse"][0] == pytest.approx(noise * np.mean(ends), rel=0.3)


def test_groups_and_offers_have_both_figures():
    logs = [gas(30, seed) for seed in range(3)]
    record = train(logs, "log(ppm)", inputs="log(ohms)", core="m4f").training
    for score in *record["groups"], record["offers"][-1]:
        assert 0.5 < score["rmse_percent"][0] < 2
        assert 0.5 < score["rmse"][0] < 8
    low, high = record["rmse_interval"][0]
    assert low < record["rmse"][0] < high


def test_inspecting_a_log_with_zero_air(tmp_path):
    model, path = by_default(), tmp_path / "log.csv"
    table = np.column_stack([*with_zero_air(gas(seed=4)).values()])
    np.savetxt(path, table, delimiter=",", header="ohms,ppm", comments="")
    found = Inspection(model, read_samples(model, path), baselines=baseline_rmse)
    assert found.fit.by_output()[0].rmse_percent == pytest.approx(100 * NOISE, rel=0.2)
    assert found.baselines["linear"][0] == pytest.approx(found.fit.by_output()[0].rmse, rel=0.5)
    write_model_report(tmp_path / "page.html", found, "gas")
    assert "% of reading" in (tmp_path / "page.html").read_text()


def test_rows_at_zero_have_to_meet_a_tolerance_that_reaches_them():
    ppm = np.repeat([0, 1, 2, 5, 10, 20, 50, 100, 200, 500, 1000, 2000], 4).astype(float)
    millivolts = 20 + 5 * ppm**0.9 * np.random.default_rng(0).normal(1, 0.002, len(ppm))
    for tolerance, allowed in ("2%rdg+0.1", 0.1), ("2%rdg+5", 5):
        model = fit(millivolts, ppm, tolerance=tolerance, logarithmic=True)
        (score,), at_zero = model.training["tolerance"], model.predict([[20]]).outputs[0, 0]
        assert score["met"] == (at_zero <= allowed) == (allowed == 5)
        assert score["met"] or score["obstacle"] == "zero"
        assert model.training["max_error"][0] <= 1.01 * score["share"] * (40 + allowed)


def test_decades_that_fixed_point_cannot_hold_are_named():
    volts = np.linspace(1, 8, 60)
    mbar = 10 ** (volts - 10) * np.random.default_rng(0).normal(1, 0.002, 60)
    model = fit(volts, mbar, arithmetic="fixed")
    assert "more decades than fixed point holds" in " ".join(model.training["left_out"])
