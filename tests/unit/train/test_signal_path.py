"""Stages, periods and projections that the trainer is given, or chooses."""

from pathlib import Path

import numpy as np
import pytest
from scipy.signal import lfilter

from rbfhil.api import fit, train
from rbfhil.errors import InputError
from rbfhil.exact.cycles import worst_cycles
from rbfhil.model.contract import Contract

THERMISTOR = Path(__file__).parent / "logs" / "thermistor-table.csv"


def noise(deviation, shape, seed=0):
    return np.random.default_rng(seed).normal(0, deviation, shape)


def features(model):
    return [item.name for item in model.network_inputs]


def lagging_log(rows, seed):
    """A heater's power, in steps, and the temperature that follows it with a lag of 30 samples."""
    watts = np.random.default_rng(seed).uniform(0, 10, rows // 50).repeat(50)
    gain = -np.expm1(-1 / 30)
    settled = watts[0] + lfilter([gain], [1, gain - 1], watts - watts[0])
    celsius = 20 + 8 * settled - 0.2 * settled**2 + noise(0.05, rows, seed)
    return {"time (s)": 0.5 * np.arange(rows), "watts": watts, "celsius": celsius}


def around(first, second):
    return np.abs((first - second + 180) % 360 - 180)


@pytest.mark.parametrize("arithmetic", ["float32", "fixed"])
def test_a_thermistors_table_gets_its_logarithm(arithmetic):
    model = train(THERMISTOR, "celsius", arithmetic=arithmetic)
    celsius, kohm = np.loadtxt(THERMISTOR, delimiter=",", skiprows=1).T
    found = model.predict(kohm)
    assert features(model) == ["log(kohm)"]
    assert found.in_range.all()
    assert np.abs(found.outputs[:, 0] - celsius).max() < 0.05
    assert model.training["monotonic"] == {"celsius": {"kohm": "falls"}}


def test_a_long_log_gets_a_logarithm_only_where_it_pays():
    rng = np.random.default_rng(0)
    ohms, volts = 10 ** rng.uniform(2, 6, 200), rng.uniform(0.1, 3, 200)
    frame = {"ohms": ohms, "volts": volts, "y": np.log10(ohms) + volts + noise(0.01, 200)}
    assert features(train(frame, "y")) == ["log(ohms)", "volts"]


def test_a_model_that_needs_nothing_new_stays_in_version_1():
    volts = np.linspace(0.01, 3, 12)
    assert fit(volts, 2 * volts - 0.1 * volts**2).version == 1


def test_like_adds_nothing_that_the_other_models_firmware_lacks():
    old = train(THERMISTOR, "celsius", solver="ridge")
    assert train(THERMISTOR, like=old).version == 1
    with pytest.raises(InputError, match="can add no stages"):
        train(THERMISTOR, like=old, inputs="log(kohm)")


def test_a_given_filter_goes_into_the_contract_and_like_keeps_it():
    model = train(lagging_log(600, 0), "celsius", inputs="lowpass(WATTS,30)")
    new = lagging_log(600, 1)
    assert (features(model), model.sample_period) == (["lowpass(watts,30)"], 0.5)
    assert np.std(model.predict(new["watts"]).outputs[:, 0] - new["celsius"]) < 0.15
    assert Contract.of(train(new, like=model)) == Contract.of(model)
    with pytest.raises(InputError, match="every 2"):
        train(new | {"time (s)": 4 * new["time (s)"]}, like=model)


def test_a_lag_is_mentioned_and_on_request_filtered():
    log, new = lagging_log(1500, 0), lagging_log(1500, 1)
    plain = train(log, "celsius", centers=2)
    assert (plain.keeps_state, plain.training["seems_to_lag"]) == (False, True)
    model = train(log, "celsius", filters="auto", test=new, centers=4)
    assert model.training["test"]["rmse"][0] < 0.03 * plain.training["rmse"][0]


def test_noise_alone_suggests_no_lag_and_earns_no_filter():
    log = lagging_log(600, 0)
    log["celsius"] = log["watts"] ** 2 + noise(0.5, 600)
    assert "seems_to_lag" not in train(log, "celsius", centers=2).training
    assert not train(log, "celsius", filters="auto", centers=2).keeps_state


@pytest.mark.parametrize(("rows", "arithmetic"), [(24, "float32"), (200, "fixed")])
@pytest.mark.parametrize("way", [1, -1])
def test_an_encoder_is_corrected_across_its_seam(rows, arithmetic, way):
    def counts(degrees):
        error = 0.7 * np.sin(np.radians(degrees + 40)) + 0.4 * np.sin(np.radians(2 * degrees))
        return (way * degrees + 111 + error) % 360 * 4096 / 360

    degrees, fine = np.arange(rows) * 360 / rows, np.arange(0, 360, 0.1)
    log = {"counts": counts(degrees + noise(0.01, rows)), "degrees": degrees}
    model = train(log, "degrees", period={"counts": 4096, "degrees": 360}, arithmetic=arithmetic)
    found = model.predict(counts(fine))
    true_error = around(found.outputs[:, 0], fine).max()
    assert found.in_range.all()
    assert true_error < 0.04
    assert true_error / 2 < model.training["max_error"][0] < 0.15


def test_a_seam_that_was_not_declared_is_mentioned():
    degrees = np.arange(0.0, 360, 12)
    assert fit((degrees + 100) % 360, degrees).training["seems_to_wrap"] == ["y"]


def test_a_ridge_across_the_inputs_gets_a_projection():
    inputs = np.random.default_rng(0).random((1200, 6))
    truth = np.tanh(2 * inputs.sum(axis=1) - 6) + inputs[:, 0]
    model = fit(inputs[:500], truth[:500] + noise(0.05, 500), centers=8)
    errors = model.predict(inputs[500:]).outputs[:, 0] - truth[500:]
    assert model.dimensions == 1
    assert np.sqrt(np.mean(errors**2)) < 0.02
    assert model.training["rmse"][0] == pytest.approx(0.053, rel=0.12)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"inputs": "log(celsius)", "target": "kohm"}, "above zero"),
        ({"inputs": "lowpass(kohm)"}, "lowpass.COLUMN,SAMPLES"),
        ({"inputs": "log(kohm)", "lags": 2}, "delay"),
        ({"period": {"volts": 1}}, "only kohm, celsius"),
        ({"period": {"kohm": -1}}, "above zero"),
        ({"budget": 500}, "--core"),
        ({"core": "m0plus", "budget": 5}, "the cheapest takes"),
    ],
)
def test_what_cannot_be_built_is_refused(options, message):
    with pytest.raises(InputError, match=message):
        train(THERMISTOR, **{"target": "celsius"} | options)


def test_a_larger_budget_buys_a_smaller_error():
    x = np.linspace(0, 1, 30)
    y = np.sin(9 * x) + noise(0.002, 30)
    offers = fit(x, y, core="m0plus", kernel="gaussian").training["offers"]
    budget = offers[len(offers) // 2]["cycles"] + 1
    model = fit(x, y, core="m0plus", budget=budget, kernel="gaussian")
    assert model.arithmetic == "fixed"
    assert model.training["cycles"] == worst_cycles(model, "m0plus") <= budget
    assert offers[-1]["rmse"] < model.training["rmse"] < offers[0]["rmse"]
    true = np.std(model.predict(x).outputs[:, 0] - np.sin(9 * x))
    assert model.training["rmse"][0] == pytest.approx(true, rel=0.5)


def test_an_input_that_is_seen_only_by_its_changes_cannot_be_monotonic():
    with pytest.raises(InputError, match="sees only its changes"):
        train(lagging_log(600, 0), "celsius", inputs="diff(watts)", monotonic="watts")
