"""Stages, projections and periods, against truths that the product does not know."""

import json
from dataclasses import replace
from pathlib import Path

import msgspec
import numpy as np
import pytest

from rbfhil.api import InputError, Model, load_model, predict, save_model
from rbfhil.conformance.models import random_model, signal_paths, staged_model
from rbfhil.exact.compiler import compile_model, decompile, describe, fixed_point_cost
from rbfhil.exact.network import Learning
from rbfhil.exact.prediction import encode_rows
from rbfhil.link.batches import to_words
from rbfhil.link.info import DeviceInfo
from rbfhil.model import formula
from rbfhil.model.contract import Contract
from rbfhil.model.file import ModelDocument, from_document
from rbfhil.model.model import Input, Output
from rbfhil.model.stages import Chain, Setting
from rbfhil.model.stages.kinds import Logarithm, Sine
from support.kernel_cases import drifted_samples, teach

PATHS = signal_paths()
BOTH = pytest.mark.parametrize("arithmetic", ["float32", "fixed"])
EACH = pytest.mark.parametrize("name", PATHS)


def fitted(chains, raw, rows, targets, centers, sigma, output=None):
    """Least squares on evenly spaced Gaussians, or on `centers` if those are given."""
    chains = [Chain.parse(text) for text in chains]
    seen = formula.run_stages(chains, [raw], rows)
    ends = zip(seen.min(axis=0).tolist(), seen.max(axis=0).tolist(), strict=True)
    inputs = tuple(Input(f"x{d}", (a + b) / 2, 2 / (b - a), a, b) for d, (a, b) in enumerate(ends))
    zeros, sigmas = np.zeros((1, len(centers))), np.full(len(centers), sigma)
    plain = Model(inputs, (output or Output("y"),), centers, sigmas, zeros, np.zeros(1))
    terms = [formula.activations(plain, seen), formula.scale(plain, seen), np.ones((len(seen), 1))]
    solved = np.linalg.lstsq(np.hstack(terms), targets, rcond=1e-5)[0].T
    weights, linear, bias = np.split(solved, [len(centers), -1], axis=1)
    return replace(plain, weights=weights, linear=linear, bias=bias[0]).with_stages([raw], chains)


def passed_through(chain, low, high, arithmetic, whole=False):
    """A model whose output is its one feature."""
    chain = Chain.parse(chain)
    feature, nothing = Input("f", 0.0, 1.0, *chain.bounds(low, high)[-1]), np.zeros((0, 1))
    plain = Model((feature,), (Output("y"),), nothing, nothing[:, 0], nothing.T, np.zeros(1))
    plain = replace(plain, linear=np.ones((1, 1)), arithmetic=arithmetic)
    return plain.with_stages([Input("x", 0.0, 1.0, low, high, whole=whole)], [chain])


def test_the_logarithm_is_within_4e_7_over_all_of_float32():
    x = np.arange(1, 0x7F800000, 4099, dtype=np.uint32)
    found = Logarithm().run(Setting(), x, None, None).view(np.float32)
    true = np.log(x.view(np.float32).astype(float))
    assert np.all(np.abs(found - true) < 2.5e-7 + np.abs(true) * 7e-8)
    assert np.all(np.diff(found) >= 0)


def test_the_sine_is_within_4e_7_and_never_beyond_one():
    phases = np.r_[0 : 2**32 : 4099, 2**30 - 200_000 : 2**30 + 200_000].astype(np.uint32)
    found = Sine(1).run(Setting(1, 0, 24), phases, None, None).view(np.int32) / 2**24
    assert np.abs(found - np.sin(phases / 2**32 * 2 * np.pi)).max() < 4e-7
    assert (found.min(), found.max()) == (-1, 1)


@BOTH
@pytest.mark.parametrize("hottest", [125, 200, 300])
def test_a_thermistor_of_up_to_five_decades_is_within_a_tenth_of_a_degree(arithmetic, hottest):
    def ohms(celsius):
        return 10e3 * np.exp(3950 * (1 / (celsius + 273.15) - 1 / 298.15))

    table, dense = (np.linspace(-40, hottest, rows)[:, None] for rows in (35, 3000))
    raw = Input("r", 0.0, 1.0, ohms(hottest), ohms(-40))
    model = fitted(["log(r)"], raw, ohms(table), table, np.linspace(-1.2, 1, 8)[:, None], 0.45)
    prediction = replace(model, arithmetic=arithmetic).predict(ohms(dense))
    assert np.abs(prediction.outputs - dense).max() < 0.1
    assert prediction.in_range.all()
    assert replace(model, arithmetic=arithmetic).predict([0, -5, np.nan]).refused.all()


@BOTH
@pytest.mark.parametrize("step", [1, -1])
def test_a_slow_low_pass_settles_on_a_step_of_one_count(arithmetic, step):
    network = compile_model(passed_through("lowpass(x,5000)", 0, 2**24 - 1, arithmetic, whole=True))
    samples = network.encode_inputs(np.r_[9e6, np.full(40_000, 9e6 + step)][:, None])
    network.predict(samples)
    settled = network.parts_of_trace(network.trace(samples[-1]))["lowpass(x,5000)"]
    network.predict(samples[-1:], starts=True)
    assert settled == network.parts_of_trace(network.trace(samples[-1]))["lowpass(x,5000)"]


@BOTH
def test_each_stage_with_state_does_what_its_name_says(arithmetic):
    x, starts = np.array([1, 2, np.nan, 4, 8, 3, 5]), np.arange(7) == 5
    for chain, expected in {
        "diff(x)": [0, 1, np.nan, 2, 4, 0, 2],
        "delay(x,2)": [1, 1, np.nan, 1, 2, 3, 3],
    }.items():
        model = passed_through(chain, 0, 10, arithmetic)
        assert model.predict(x, starts=starts).outputs[:, 0] == pytest.approx(
            expected, abs=1e-5, nan_ok=True
        )
        assert np.array_equal(formula.evaluate(model, x[:, None], starts)[:, 0], expected, True)
    response = passed_through("lowpass(x,20)", 0, 10, arithmetic).predict([0] + [10] * 20).outputs
    assert response[-1, 0] == pytest.approx(10 * (1 - 1 / np.e), abs=1e-5)


@BOTH
def test_a_wild_sample_is_flagged_and_soon_forgotten(arithmetic):
    prediction = passed_through("lowpass(x,20)", 0, 10, arithmetic).predict([5, 1e30] + [5] * 100)
    assert np.flatnonzero(~prediction.in_range).tolist() == [1]
    assert prediction.outputs[-1, 0] == pytest.approx(5, abs=0.01)


def encoder_truth(measured):
    angle = np.radians(measured)
    return (measured + 200 + 0.8 * np.sin(angle + 1) + 0.3 * np.sin(2 * angle)) % 360


def encoder():
    measured, around = np.arange(0, 360, 5.0)[:, None], np.radians(np.arange(0, 360, 45))
    model = fitted(
        ["sin(a,360)", "cos(a,360)"],
        Input("a", 0.0, 1.0, 0.0, 360.0, period=360.0),
        measured,
        (encoder_truth(measured) - measured) % 360,
        np.column_stack([np.sin(around), np.cos(around)]),
        0.8,
    )
    return replace(model, outputs=(Output("angle", period=360.0, follows="a"),))


@BOTH
def test_an_encoder_is_right_across_both_seams_and_on_later_turns(arithmetic):
    model, measured = replace(encoder(), arithmetic=arithmetic), np.arange(-400, 800, 0.05)[:, None]
    prediction = model.predict(measured)
    errors = formula.difference(model, prediction.outputs, encoder_truth(measured))
    assert np.abs(errors).max() < 0.01
    assert 0 <= prediction.outputs.min() < prediction.outputs.max() < 360
    assert prediction.in_range.all()


@BOTH
def test_and_learns_the_short_way_round(arithmetic):
    model = replace(encoder(), arithmetic=arithmetic)
    measured = np.random.default_rng(0).uniform(0, 360, (400, 1))
    slipped = (encoder_truth(measured) + 20) % 360
    learned = teach(model, Learning(), measured, slipped)
    assert np.abs(formula.difference(model, learned.predict(measured).outputs, slipped)).max() < 0.1


def test_a_target_of_more_turns_than_its_format_holds_stays_the_same_angle():
    network = compile_model(encoder(), "fixed")
    rows = encode_rows(network, [10, 10, 10], [25, 25 + 360_000, 25 - 360_000])
    assert network.decode_outputs(rows.targets).tolist() == [[25]] * 3


@EACH
def test_both_arithmetics_follow_the_formula(name):
    model = PATHS[name]
    inputs, starts = formula.spread_inputs(model, 500), np.arange(500) % 90 == 0
    outputs = predict(model, inputs, starts=starts).outputs
    assert (
        np.abs(formula.difference(model, outputs, formula.evaluate(model, inputs, starts))).max()
        < 3e-5
    )
    assert fixed_point_cost(model).fraction_of_range < 5e-4


def test_a_projection_is_the_network_on_combined_inputs():
    ridge, wide = random_model(1, 6), random_model(3, 6)
    direction = np.array([[0.3, -0.2, 0.4]])
    model = replace(ridge, inputs=wide.inputs, projection=direction)
    inputs = formula.spread_inputs(model, 50)
    combined = formula.unscale(ridge, formula.scale(wide, inputs) @ direction.T)
    unclamped = ridge.with_range(np.array([-1e9]), np.array([1e9]))
    assert formula.evaluate(model, inputs) == pytest.approx(formula.evaluate(unclamped, combined))


@BOTH
@EACH
def test_it_comes_back_whole_from_a_file_and_from_a_device(name, arithmetic, tmp_path):
    network = compile_model(PATHS[name], arithmetic)
    network.learn(network.learner(Learning()), *drifted_samples(network, 5))
    save_model(decompile(network.image, describe(network.model)), tmp_path / "model.json")
    loaded = load_model(tmp_path / "model.json")
    assert compile_model(loaded).image.tolist() == network.image.tolist()
    assert (loaded.inputs, loaded.outputs) == (network.model.inputs, network.model.outputs)
    assert json.loads((tmp_path / "model.json").read_text())["version"] == (
        3 if name == "backlash" else 2
    )


@pytest.mark.parametrize(
    "case", json.loads(Path(__file__).with_name("golden_paths.json").read_text())
)
def test_what_was_stored_in_version_2_keeps_its_bits(case):
    image, inputs, outputs = (to_words(bytes.fromhex(case[key])) for key in ("image", "in", "out"))
    from_file = from_document(msgspec.convert(case["model"], ModelDocument))
    for model in from_file, decompile(image, bytes.fromhex(case["description"])):
        network = compile_model(model)
        assert network.image.tolist() == image.tolist()
        found = network.predict(inputs.reshape(-1, len(model.inputs))).outputs
        assert found.ravel().tolist() == outputs.tolist()


def test_a_model_that_needs_nothing_new_stays_version_1():
    model = random_model(2, 3)
    assert model.with_stages(model.inputs, [Chain("x0"), Chain("x1")]).version == 1


def test_released_firmware_is_told_apart():
    released = DeviceInfo("board", "M0", "id", "build", 1, 0, 1000, 1000, 1000)
    with pytest.raises(InputError, match=r"newer firmware.*log\(ohms\).*--like"):
        released.check_room(compile_model(PATHS["log"]), 10, None)
    network = compile_model(random_model(1, 1))
    with pytest.raises(InputError, match="no leak"):
        released.check_room(network, 10, network.learner(Learning(leak=0.1)))


def test_the_contract_holds_state_and_its_period_and_leaves_other_stages_free():
    plain, logged, filtered = (
        Contract.of(staged_model(chains)) for chains in ("volts", "log(volts)", "lowpass(volts,9)")
    )
    assert logged == plain
    assert filtered.differences_from(plain) == [
        "it takes a sample at a steady rate through filters, not each sample by itself"
    ]
    slow, fast = (Contract.of(replace(PATHS["diff"], sample_period=s)) for s in (1, 0.1))
    assert "every 0.1 s" in fast.differences_from(slow)[0]


def test_a_wider_range_reaches_the_features():
    model = staged_model("log(ohms),diff(volts)").with_range(np.array([5, 2.5]), np.array([4e5, 5]))
    assert predict(model, [[5, 5]]).in_range.all()
    assert not predict(model, [[4, 5]]).in_range.any()


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: Chain.parse("lowpass(volts)"), r"lowpass\(COLUMN,SAMPLES\)"),
        (lambda: Chain.parse("delay(volts,1.5)"), "can't read"),
        (lambda: Chain.parse("lowpass(volts,0)"), "time constant"),
        (lambda: Chain.parse("log(lowpass(volts,5))"), "innermost"),
        (lambda: staged_model("log(counts)"), "above zero"),
        (lambda: staged_model("lowpass(angle,5)"), "sin or cos"),
        (lambda: staged_model("sin(angle,250)"), "sin or cos"),
        (lambda: replace(PATHS["log"], sample_period=1.0), "stages that count samples"),
        (
            lambda: replace(PATHS["log"], outputs=(Output("y", period=1, follows="ohms"),)),
            "a period",
        ),
        (lambda: compile_model(passed_through("log(x)", 1e-9, 1e3, "fixed")), "low end"),
        (lambda: compile_model(passed_through("sin(x,1)", 0, 5e3, "float32")), "high end.*periods"),
    ],
)
def test_what_cannot_work_is_refused(make, message):
    with pytest.raises(InputError, match=message):
        make()


@pytest.mark.parametrize("text", ["R (ohm)", "lowpass(log(R (ohm)),2.5)", "delay(cos(a,6.28),3)"])
def test_a_chain_reads_as_it_is_typed(text):
    assert str(Chain.parse(text)) == text
