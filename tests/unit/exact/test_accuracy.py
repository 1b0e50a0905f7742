"""The references against the formula in float64."""

from dataclasses import replace

import numpy as np
import pytest

from rbfhil.exact import fixed_network, float_network
from rbfhil.exact.compiler import compile_model, fixed_point_cost
from rbfhil.exact.network import Status
from rbfhil.exact.prediction import predict
from rbfhil.model import formula
from rbfhil.model.model import Input
from support.benchmark_models import SHAPES as BENCHMARK_SHAPES
from support.benchmark_models import benchmark_model
from support.kernel_cases import MODELS, SHAPES, make_model

ORDINARY = [name for name in MODELS if name.split()[0] in (*SHAPES, "small")] + ["temporal"]


@pytest.mark.parametrize("name", ORDINARY)
def test_outputs_follow_the_formula_in_range_and_beyond(name):
    model = MODELS[name]
    low, high = model.input_range
    inputs = np.random.default_rng(0).uniform(low - 5, high + 5, (3000, len(low)))
    found, exact = predict(model, inputs), formula.evaluate(model, inputs)
    limit = 2e-4 if model.arithmetic == "fixed" else 2e-6
    assert (np.abs(found.outputs - exact).max(axis=0) <= limit * np.ptp(exact, axis=0)).all()
    assert np.array_equal(found.in_range, ((inputs >= low) & (inputs <= high)).all(axis=1))


@pytest.mark.parametrize("shape", BENCHMARK_SHAPES)
def test_fixed_point_is_within_a_thousandth_on_the_benchmark(shape):
    assert 0 < fixed_point_cost(benchmark_model(*shape)).fraction_of_range < 1e-3


def test_the_float_exponential_is_within_two_steps_and_ends_at_24_halvings():
    t = -np.linspace(0, 24, 500_001, dtype=np.float32)
    assert np.abs(float_network.exp2(t) - np.exp2(t.astype(float))).max() < 2 * 2**-24
    edges = np.array([-0.0, -1e-45, -1e-8, -24, -24.000002, -1e30, -np.inf], np.float32)
    assert float_network.exp2(edges).tolist() == [1, 1, 1, 2**-24, 0, 0, 0]


def test_the_fixed_exponential_is_within_one_step_and_never_rises():
    t = np.arange(18 << 16)
    levels = fixed_network.negative_exp2(t)
    assert np.abs(levels - 2 ** (16 - t / 2**16)).max() < 1.01
    assert (levels[0], levels[-1], np.diff(levels).max()) == (2**16, 0, 0)


def test_sums_go_in_four_lanes():
    terms = np.zeros(256, np.float32)
    terms[[0, 4, 8, 1, 5]] = 2**24, 1, -(2**24), 0.25, 0.25
    # Lane 0 loses its 1. In order the sum would be 0, and exactly it is 1.5.
    assert float_network.lane_sum(terms) == 0.5
    assert float_network.lane_sum(terms[:, None]).tolist() == [0.5]


@pytest.mark.parametrize("arithmetic", ["float32", "fixed"])
def test_a_sample_on_a_center_gives_exactly_its_weight(arithmetic):
    model = make_model(1, 1, bias=np.zeros(1), weights=np.array([[0.75]]))
    model = replace(model, centers=np.zeros((1, 1)))
    assert predict(model, [0.0], arithmetic).outputs.tolist() == [[0.75]]


@pytest.mark.parametrize("word", [0x7FC00001, 0xFF812345, 0x7F800000, 0xFF800000])
def test_a_sample_that_is_no_number_gives_plain_zeros(word):
    network = compile_model(make_model(2, 4, 2))
    results = network.predict(np.array([[0, word]], np.uint32))
    assert (results.status.tolist(), results.outputs.tolist()) == ([Status.BAD_SAMPLE], [[0, 0]])


def test_a_result_that_overflows_is_refused_in_float32_and_saturates_in_fixed_point():
    model = make_model(1, 0, linear=True)
    model = replace(model, linear=np.array([[1000.0]]))
    assert predict(model, [3e38]).refused.all()
    network = compile_model(model, "fixed")
    results = network.predict(network.encode_inputs(np.array([[1e300], [-1e300]])))
    assert (network.decode(results.outputs)[:, 0] * [1, -1] > 2**30).all()
    assert results.status.tolist() == [Status.OUT_OF_RANGE] * 2


@pytest.mark.parametrize(
    ("low", "high", "whole"),
    [(0, 4095, None), (-32768, 32767, None), (212, 3871, True), (0, 2**31 - 1, True)],
)
def test_converter_counts_go_into_fixed_point_as_they_are(low, high, whole):
    counts = Input("counts", (low + high) / 2, 1 / (high - low), low, high, whole=whole)
    model = replace(make_model(1, 8, linear=True), inputs=(counts,))
    network = compile_model(model, "fixed")
    assert network.decode(network.encode_inputs(np.array([[low], [high]]))).tolist() == [
        [low],
        [high],
    ]
    cost = fixed_point_cost(model)
    assert cost.fraction_of_range < 2e-4
    assert "whole counts, with any fraction rounded: counts " in str(cost)


def test_an_input_declared_not_whole_keeps_its_fractions():
    averaged = Input("counts", 2048, 1 / 4096, 0, 4095, whole=False)
    network = compile_model(replace(make_model(1, 8), inputs=(averaged,)), "fixed")
    assert network.decode_inputs(network.encode_inputs(np.array([[7.25]]))).item() == 7.25
