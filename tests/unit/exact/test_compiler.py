"""Models into images, and back."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from msgspec.structs import replace as edited

from rbfhil.errors import InputError
from rbfhil.exact.compiler import compile_model, decompile, describe, fixed_point_cost
from rbfhil.exact.layout import ImageLayout
from rbfhil.exact.network import Learning
from rbfhil.model.file import load_model, save_model
from rbfhil.model.model import Input, Output
from support.kernel_cases import MODELS, edge_samples, make_model, rules_of

BOTH = pytest.mark.parametrize("arithmetic", ["float32", "fixed"])
# Devices and exported programs hold images like these. Never write the file again: only add to it.
GOLDEN = json.loads((Path(__file__).parent / "golden_images.json").read_text(encoding="utf-8"))


def words(text):
    return np.array([int(word, 16) for word in " ".join(text).split()], np.uint32)


def with_input(item, **changes):
    return replace(make_model(1, 4, **changes), inputs=(item,))


@pytest.mark.parametrize("name", MODELS)
def test_what_was_learned_survives_the_file_and_the_description(name, tmp_path):
    network = compile_model(MODELS[name])
    network.learn(network.learner(Learning(rules_of(MODELS[name])[-1])), *edge_samples(network, 40))
    network.learn(network.learner(Learning("lms")), *edge_samples(network, 40))
    save_model(network.to_model(), tmp_path / "model.json")
    pulled = decompile(network.image, describe(network.model))
    for model in (load_model(tmp_path / "model.json"), pulled):
        assert np.array_equal(compile_model(model).image, network.image)
        assert describe(model) == describe(network.model)


@pytest.mark.parametrize("seed", range(40))
def test_models_in_any_units_come_back_with_the_same_image(seed):
    rng = np.random.default_rng(seed)
    spans, size = 10 ** rng.uniform(-9, 9, 3), 10 ** rng.uniform(-15, 15)
    lows = spans * rng.uniform(-100, 100, 3)
    inputs = tuple(
        Input(f"x{d}", low + span / 2, rng.choice([-1, 1]) / span, low, low + span)
        for d, (low, span) in enumerate(zip(lows.tolist(), spans.tolist(), strict=True))
    )
    model = make_model(3, seed, 2, linear=True, seed=seed)
    scaled = {name: getattr(model, name) * size for name in ("weights", "bias", "linear")}
    model = replace(model, inputs=inputs, arithmetic=("float32", "fixed")[seed % 2], **scaled)
    image = compile_model(model).image
    assert np.array_equal(compile_model(decompile(image, describe(model))).image, image)
    assert fixed_point_cost(model).fraction_of_range < 2e-4


@BOTH
def test_a_pulled_model_reads_as_it_was_written(model_file, arithmetic):
    model = load_model(model_file)
    outputs = (Output('drift "µ"', "°C", -1.5, 2.25),)
    model = replace(model, outputs=outputs, horizon=2, arithmetic=arithmetic, training={"rows": 9})
    pulled = decompile(compile_model(model).image, describe(model))
    assert (pulled.inputs, pulled.outputs) == (model.inputs, model.outputs)
    assert (pulled.horizon, pulled.arithmetic, pulled.training) == (2, arithmetic, {})
    for name in ("weights", "bias", "linear"):
        assert np.array_equal(getattr(pulled, name), getattr(model, name))
    limit = 2e-5 if arithmetic == "fixed" else 0
    assert np.abs(pulled.centers - model.centers).max() <= limit
    assert np.abs(pulled.sigmas - model.sigmas).max() <= limit


@pytest.mark.parametrize("name", GOLDEN)
def test_an_image_from_the_first_release_still_gives_its_bits(name):
    golden = {key: words(text) for key, text in GOLDEN[name].items() if key != "description"}
    model = decompile(golden["image"], bytes.fromhex("".join(GOLDEN[name]["description"])))
    inputs = golden["inputs"].reshape(-1, len(model.inputs))
    for rule in rules_of(model):
        network = compile_model(model)
        results = network.learn(network.learner(Learning(rule)), inputs, golden["targets"][:, None])
        assert np.array_equal(np.append(results.outputs, network.parameters), golden[rule])


@pytest.mark.parametrize("name", ["2x7x3", "2x7x3 fixed", "temporal"])
def test_damage_gives_an_input_error_or_a_model_with_just_that_image(name):
    image, description = compile_model(MODELS[name]).image, describe(MODELS[name])
    rng, refused = np.random.default_rng(0), 0
    for index in rng.integers(len(image), size=150):
        damaged = image.copy()
        damaged[index] = rng.choice([0, 0x7F800000, 0xFFFFFFFF, image[index] ^ 1 << index % 32])
        try:
            assert np.array_equal(compile_model(decompile(damaged, description)).image, damaged)
        except InputError:
            refused += 1
    assert refused > 20
    other = describe(MODELS["4x32"])
    flipped = description[:20] + bytes([description[20] ^ 1]) + description[21:]
    for broken in (b"", description[:-1], flipped, other):
        with pytest.raises(InputError, match="description"):
            decompile(image, broken)
    for broken in (image[:0], image[:-1], np.append(image, image[:1])):
        with pytest.raises(InputError, match="image"):
            decompile(broken, description)


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (make_model(1, 2, sigmas=np.array([0.1, 1e-25])), r"sigmas\[1\] is 1e-25, too narrow"),
        (make_model(1, 1, sigmas=np.array([1e-200])), "too narrow"),
        (replace(make_model(1, 1), centers=np.array([[1e30]])), "too far out"),
        (with_input(Input("time", 1.7e9, 1e-4, 1.7e9, 1.7e9 + 86400)), "resolve input 'time'"),
        (with_input(Input("count", 4e9, 0.1, 4e9, 4e9 + 10)), "resolve input 'count'"),
        (with_input(Input("x", 0, 1e30, -1e30, 1e30)), "scale"),
        (with_input(Input("x", 0, 1e-42, 0, 1)), "scale"),
    ],
)
def test_float32_refuses_what_it_cannot_represent(model, message):
    with pytest.raises(InputError, match=message):
        compile_model(model)


def cancelling_weights():
    model = make_model(1, 2, sigmas=np.full(2, 0.5), weights=np.array([[1e4, -1e4]]))
    return replace(model, centers=np.array([[0.0], [1e-4]]))


def outgrown(**changes):
    return replace(compile_model(make_model(1, 4), "fixed").to_model(), **changes)


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (MODELS["temporal"], "needs float32"),
        (make_model(1, 2, sigmas=np.array([0.1, 1e-4])), r"sigmas\[1\] is 0.0001"),
        (cancelling_weights(), "of the output's range.*largest weight is 1e\\+04"),
        (outgrown(bias=np.array([1e6])), "a weight overflows.*Remove that key"),
        (outgrown(centers=np.full((4, 1), 3.0)), "a distance overflows"),
    ],
)
def test_fixed_point_refuses_what_it_cannot_represent(model, message):
    with pytest.raises(InputError, match=message):
        compile_model(model, "fixed")


@BOTH
def test_a_huge_width_and_a_constant_input_are_no_trouble(arithmetic):
    model = make_model(2, 2, linear=True, sigmas=np.array([1e30, 0.3]), arithmetic=arithmetic)
    constant = edited(model.inputs[1], min=21.5, max=21.5)
    model = replace(model, inputs=(model.inputs[0], constant))
    decompile(compile_model(model).image, describe(model))
    assert fixed_point_cost(model).fraction_of_range < 2e-4


def test_fixed_point_takes_the_epoch_times_that_float32_cannot():
    model = with_input(Input("time", 1.7e9, 1 / 86400, 1.7e9, 1.7e9 + 86400, whole=True))
    assert fixed_point_cost(model).fraction_of_range < 2e-4


def test_the_cost_is_one_line_that_names_the_formats(model_file):
    cost = fixed_point_cost(load_model(model_file))
    assert str(cost).startswith("fixed point (inputs Q18; outputs Q27) is within ")
    assert cost.max_error < 1e-4


@BOTH
def test_the_sizes_for_a_shape_are_those_of_its_models(arithmetic):
    network = compile_model(make_model(5, 18, 2, linear=True), arithmetic)
    layout = ImageLayout.of_shape(5, 18, 2, arithmetic)
    assert layout.image_words == len(network.image)
    assert layout.work_words == len(network.trace(np.zeros(5, np.uint32)))
