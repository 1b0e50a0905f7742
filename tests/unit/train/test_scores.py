"""What training says beside the stated error, on logs whose truth is known."""

import numpy as np
import pytest
from scipy.signal import lfilter

from rbfhil.api import fit, train
from rbfhil.model.model import Input, Model, Output
from rbfhil.model.training import TrainingRecord
from rbfhil.report.scores import feeding, percent
from rbfhil.report.training import summary
from rbfhil.train.free_running import free_run
from rbfhil.train.hints import _seems_to_wrap
from rbfhil.train.scores import set_score
from support.kernel_cases import make_model

PLANE = {"centers": 0, "linear": True}
QUICK = {"centers": 4, "placement": "grid", "linear": True}


def said(model):
    return "\n".join(summary(model, TrainingRecord.of(model)))


def line(rows, noise, seed, high=1.0):
    rng = np.random.default_rng(seed)
    x = rng.uniform(0, high, rows)
    return {"x": x, "y": np.minimum(x, 1) + rng.normal(0, noise, rows)}


def faults(seed, swapped=False):
    """Of 40 faults in 800 rows, 10 stand apart, and 30 look like any other row."""
    x = np.random.default_rng(seed).random(800) + 2 * (np.arange(800) % 80 == 0)
    return {"x": x, "state": np.where((np.arange(800) % 20 == 0) != swapped, "fault", "ok")}


def test_each_class_is_scored_on_its_rows_and_on_its_answers():
    targets, answers = np.eye(3)[[0, 0, 0, 0, 1]], np.eye(3)[[0, 0, 0, 1, 1]]
    score = set_score("", make_model(1, 2, 3, classifies="state"), answers - targets, targets)
    assert (score.accuracy, score.commonest) == (0.8, 0.8)
    assert [(each.rows, each.recall, each.precision) for each in score.classes] == [
        (4, 0.75, 1),
        (1, 1, 0.5),
        (0, None, None),
    ]


def test_a_rare_class_that_is_mostly_missed_is_named():
    model = train(faults(0) | {"run": np.arange(800) // 400}, "state", test=faults(1), **QUICK)
    record = model.training
    for score in record, record["test"], *record["groups"]:
        assert score["commonest"] == pytest.approx(0.95, abs=0.005)
        assert score["classes"][0]["recall"] == pytest.approx(0.25, abs=0.05)
    assert "mostly misses fault: 30 of its 40 test rows" in said(model)
    assert "disagrees" not in said(model)
    assert "disagrees" in said(train(faults(0), "state", test=faults(1, swapped=True), **QUICK))


def test_a_class_that_could_not_be_held_out_is_not_judged():
    x = np.r_[np.random.default_rng(0).random(60), 5]
    text = said(fit(x, np.where(x > 2, "fault", "ok"), **QUICK))
    assert "No row of fault could be held out" in text
    assert "no better" not in text


def test_only_all_is_a_hundred_percent():
    assert list(map(percent, (1, 0.9999, 0.0001, 0))) == ["100%", "99.9%", "0.1%", "0%"]


@pytest.mark.parametrize(
    ("noise", "high", "worse"), [(0.01, 1, False), (0.03, 1, True), (0.01, 2, False)]
)
def test_a_test_disagrees_only_if_its_rows_in_range_do(noise, high, worse):
    model = train(line(200, 0.01, 0), "y", test=line(100, noise, 1, high), **PLANE)
    test = model.training["test"]
    assert ("worse_than_stated" in test, "disagrees" in said(model)) == (worse, worse)
    if high > 1:
        assert test["within_range"]["rmse"][0] == pytest.approx(0.01, rel=0.25)
        assert test["beyond_range"]["rmse"][0] > test["rmse"][0] > 0.3


def test_two_rows_are_too_few_to_disagree():
    test = {"x": np.array([0.3, 0.6]), "y": np.array([0.318, 0.582])}
    text = said(train(line(200, 0.01, 0), "y", test=test, **PLANE))
    assert ("may be chance" in text, "disagrees" in text) == (True, False)


@pytest.mark.parametrize(("units", "spread", "widest"), [(3, 1, 7), (8, 1, 2.1), (8, 0, 1.5)])
def test_the_interval_holds_the_error_of_new_units(units, spread, widest):
    rng, held = np.random.default_rng(0), []
    x, serial = np.tile(np.linspace(0, 1, 20), units), np.arange(units).repeat(20)
    for _ in range(30):
        y = x + rng.normal(0, spread, units)[serial] + rng.normal(0, 0.1, len(x))
        model = fit(x, y, groups=serial, **QUICK | {"centers": 2})
        bias = model.predict(x).outputs[:, 0] - x
        ((low, high),) = model.training["rmse_interval"]
        held.append(low < np.sqrt(np.mean(bias**2) + spread**2 + 0.01) < high)
        assert high < widest * model.training["rmse"][0]
    assert sum(held) >= 26
    assert f"With only {units} groups scored" in said(model)


@pytest.mark.parametrize(("lags", "horizon", "way"), [(1, 1, 1), (3, 1, -1), (2, 4, 1)])
def test_a_forecast_states_its_error_when_fed_its_own_output(lags, horizon, way):
    """Two units, a gap, and noise that no input shows: running free misses all that it moves."""
    rng = np.random.default_rng(0)
    drive, unseen = rng.normal(0, 1, (2, 1200))
    feedback = [1, *[0] * (horizon - 1), -0.9]
    y = lfilter([*[0] * horizon, 1], feedback, drive + 0.1 * unseen)
    missed = np.std(lfilter([0.1], feedback, unseen))
    y[300] = np.nan
    log = {"time": np.arange(1200.0), "serial": np.arange(1200) // 600, "u": drive, "y": y}
    log = {name: column[::way] for name, column in log.items()}
    model = train(log, "y", lags=lags, horizon=horizon, test=log, **PLANE)
    record = model.training
    assert record["rmse"][0] == pytest.approx(0.1, rel=0.1)
    assert record["free_running"]["rmse"][0] == pytest.approx(missed, rel=0.15)
    assert record["free_running"]["steps"] == 600 - (lags - 1) - horizon
    assert record["test"]["free_running"] == record["free_running"]
    assert "must measure y" in next(feeding(model))
    assert "Fed its own output" in said(model)


def test_a_forecast_from_other_columns_has_no_free_run():
    model = train(line(50, 0.01, 0), "y", inputs="x", lags=3, **QUICK)
    assert "free_running" not in model.training
    (needs,) = feeding(model)
    assert "the first 2 results" in needs


def test_a_free_run_that_diverges_has_no_figure():
    none = {"centers": np.zeros((0, 1)), "sigmas": np.zeros(0), "weights": np.zeros((1, 0))}
    signals = (Input("y", 0, 1, -1, 1),), (Output("y", "", -1, 1),)
    doubling = Model(*signals, **none, bias=np.zeros(1), linear=np.array([[2.0]]), horizon=1)
    y = np.cos(np.arange(2000.0))[:, None]
    run = free_run(doubling, y[:-1], y[1:], None)
    assert (run.diverges, run.steps, run.rmse) == (True, 3, [])


def test_an_encoder_with_one_slip_is_not_called_useless():
    degrees = np.arange(0.0, 360, 6)
    counts = (degrees + 100 + 0.3 * np.sin(np.radians(degrees)) + 30 * (degrees == 120)) % 360
    periods = {"counts": 360, "degrees": 360}
    model = train({"counts": counts, "degrees": degrees}, "degrees", period=periods)
    assert model.training["no_better_than_the_mean"] == []
    assert model.training["glitch_lines"] == [21]


def test_an_rmse_that_a_few_rows_make_is_given_beside_the_usual_error():
    x = np.linspace(0, 1, 200)
    y = np.exp(11 * x) * np.random.default_rng(0).lognormal(0, 0.05, 200)
    model = fit(x, y, logarithmic=False)
    assert model.training["median_error"][0] < 0.1 * model.training["rmse"][0]
    assert "Most rows err far less" in said(model)


def test_a_stated_error_above_the_means_is_warned_of_though_one_end_widens_the_spread():
    x = np.linspace(0, 1, 40)
    y = 1e3 / (x + 0.0025) * np.random.default_rng(0).lognormal(0, 0.2, 40)
    record = fit(x, y, logarithmic=False).training
    warned = record["no_better_than_the_mean"] == ["y"]
    assert warned == (record["rmse"][0] > 0.95 * record["baselines"]["mean"][0])


def test_only_a_seam_is_taken_for_one():
    rng, ramp = np.random.default_rng(0), np.linspace(0, 1, 100)
    sweeps, room = np.tile(ramp, 3), np.linspace(20, 22, 300)
    arms = np.r_[ramp, 0 * ramp]
    temperature = np.r_[rng.normal(0, 0.01, 100), ramp]
    assert not _seems_to_wrap(np.c_[sweeps, room], sweeps)
    assert not _seems_to_wrap(np.c_[sweeps, np.arange(300) // 100], sweeps)
    assert not _seems_to_wrap(np.c_[arms + 0.1 * temperature, temperature], arms)
    assert not _seems_to_wrap(ramp[:, None], np.where(np.arange(100) == 95, 0, ramp))
    assert _seems_to_wrap(np.c_[rng.random(100), (0.3 - ramp) % 1], ramp)
