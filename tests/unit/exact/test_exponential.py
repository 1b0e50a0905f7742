"""A logarithmic output in the reference, against laws whose answers are known."""

from dataclasses import replace

import numpy as np
import pytest

from rbfhil.errors import InputError
from rbfhil.exact.compiler import compile_model, decompile, describe, fixed_point_cost
from rbfhil.exact.exponential import LOGARITHM_BITS, exponential
from rbfhil.exact.network import RULES, Learning, Status
from rbfhil.exact.parts import parts_of, unit_parts
from rbfhil.exact.prediction import predict
from rbfhil.model.model import Input, Model, Output
from rbfhil.verify.accuracy import Score
from rbfhil.words import HIGHEST, decode, encode

BOTH = pytest.mark.parametrize("arithmetic", ["float32", "fixed"])


def decades(count, arithmetic="fixed", lowest=1.0):
    """ppm = lowest * 10**x, for x from 0 to `count`."""
    output = Output("ppm", "", lowest, lowest * 10**count, logarithmic=True)
    none, x = np.zeros((0, 1)), Input("x", 0.0, 1.0, 0.0, count)
    bias, slope = np.log([lowest]), np.log([[10.0]])
    return Model((x,), (output,), none, none[:, 0], none.T, bias, slope, arithmetic=arithmetic)


def taught(model, learning, rows, targets):
    network = compile_model(model)
    words = network.encode_inputs(np.c_[rows]), network.encode_targets(np.c_[targets])
    return network, network.learn(network.learner(learning), *words).status


def test_it_is_within_6e_7_over_all_of_float32():
    y = np.r_[np.linspace(-87.3, 88.7, 200_001), np.geomspace(1e-44, 1, 999), 0].astype(np.float32)
    words, saturated = exponential(y.view(np.uint32), None)
    assert np.abs(decode(words, None) / np.exp(y.astype(float)) - 1).max() < 6e-7
    assert (decode(words, None)[-1], saturated.any()) == (1, False)


def test_no_step_of_the_logarithm_lowers_it_not_even_at_a_doubling():
    for doublings in -20, 0, 7:
        first = int((doublings - 0.05) * np.log(2) * 2**LOGARITHM_BITS)
        y = np.arange(first, first + 3_200_000 if doublings == 0 else first + 300_000)
        words, _ = exponential(y.astype(np.uint32), 29 - doublings)
        assert np.diff(words.astype(np.int64)).min() > 0


@pytest.mark.parametrize(("bits", "ends"), [(None, (0x00800000, 0x7F7FFFFF)), (9, (1, HIGHEST))])
def test_it_saturates_above_zero_and_says_so_wherever_it_is_wrong(bits, ends):
    y = np.r_[-500, np.linspace(-100, 100, 20_001).astype(np.float32), 500].astype(float)
    words, saturated = exponential(encode(y, bits and LOGARITHM_BITS), bits)
    assert ((words[0], words[-1]), np.diff(words.astype(np.int64)).min()) == (ends, 0)
    errors, half_step = np.abs(decode(words, bits) - np.exp(y)), 2.0**-10 if bits else 0
    assert np.array_equal(errors > half_step + 1e-6 * np.exp(y), saturated)


@BOTH
def test_a_saturated_reading_is_out_of_range_though_its_input_is_in(arithmetic):
    model = replace(compile_model(decades(3, arithmetic)).model, linear=np.array([[40.0]]))
    for starts in None, True:
        assert predict(model, [0.1, 2.9], starts=starts).in_range.tolist() == [True, False]


@pytest.mark.parametrize(("count", "lowest"), [(1, 1), (3, 1e-12), (4, 3e9), (6, 0.02)])
def test_fixed_point_keeps_the_low_end_and_states_its_cost_as_a_share_of_the_reading(count, lowest):
    model, x = decades(count, lowest=lowest), np.linspace(0, count, 5000)
    prediction, cost = predict(model, x), fixed_point_cost(model)
    worst = np.abs(prediction.outputs[:, 0] / (lowest * 10**x) - 1).max()
    assert prediction.in_range.all()
    assert worst < (1e-3 if count == 6 else 3e-5)
    assert cost.fraction_of_range == pytest.approx(worst, rel=0.3)
    assert str(cost).endswith("% of the reading")


def test_more_decades_than_32_bits_hold_are_refused():
    with pytest.raises(InputError, match=r"ppm runs from 1 to 1e\+08, and 32 bits can't hold both"):
        compile_model(decades(8))
    assert predict(decades(30, "float32"), [30]).outputs[0, 0] == pytest.approx(1e30, rel=1e-5)


@pytest.mark.parametrize(
    ("rule", "arithmetic"),
    [*((rule, "float32") for rule in RULES), *((rule, "fixed") for rule in RULES[:3])],
)
def test_a_step_does_as_much_at_1_ppm_as_at_1000(rule, arithmetic):
    model, gains = decades(3, arithmetic), []
    for x in 0, 3:
        network, _ = taught(model, Learning(rule), [x], [1.2 * 10**x])
        gains.append(predict(network.to_model(), [x]).outputs[0, 0] / 10**x - 1)
    assert gains[0] == pytest.approx(gains[1], rel=0.02)
    assert 0.003 < gains[0] < 0.2


@BOTH
def test_offset_becomes_a_gain_and_a_pulled_model_keeps_it(arithmetic):
    network, _ = taught(decades(3, arithmetic), Learning("offset", 1), [1], [13])
    pulled = decompile(network.image, describe(network.model))
    assert pulled.outputs == network.model.outputs
    assert predict(pulled, [0, 3]).outputs[:, 0] == pytest.approx([1.3, 1300], rel=1e-5)


@BOTH
def test_a_target_that_is_not_above_zero_changes_nothing(arithmetic):
    model = decades(3, arithmetic)
    network, status = taught(model, Learning(leak=0.5), [1, 1, 1], [0, -10, -np.inf])
    assert status.tolist() == [Status.UPDATE_REFUSED] * 3
    assert np.array_equal(network.image, compile_model(model).image)


@BOTH
def test_the_guard_takes_percent_of_the_reading(arithmetic):
    model = decades(3, arithmetic)
    guarded = Learning("offset", 1, dead_zone="2%", largest_correction="10%rdg")
    for target, gain in (1015, 1), (1050, 1.05 / 1.02), (3000, 1.1), (1, 1 / 1.1):
        network, _ = taught(model, guarded, [3], [target])
        assert predict(network.to_model(), [0]).outputs[0, 0] == pytest.approx(gain, rel=1e-5)


def test_and_never_a_size_in_another_unit():
    network = compile_model(decades(3))
    for learning in Learning(dead_zone=0.5), Learning(largest_correction="5"):
        with pytest.raises(InputError, match=r"ppm is logarithmic.*such as 2%"):
            network.learner(learning)
    with pytest.raises(InputError, match="is a number from zero up"):
        network.learner(Learning(dead_zone="2%fs"))
    with pytest.raises(InputError, match="is not logarithmic"):
        compile_model(decades(3).in_logarithms()).learner(Learning(dead_zone="2%"))


def test_what_was_learned_is_judged_by_ratios():
    model, true = decades(3), np.array([[1.0], [1000.0]])
    before, after = (Score.of(model, np.c_[found], true) for found in ([1, 1010], [1.5, 1000]))
    assert "grew from 0.7071 to 35.36% of reading" in after.loss_since(before, model)
    assert before.loss_since(after, model) is None
    assert "ppm: RMSE 0.7071% of reading, largest 1%" in before.describe(model)


def test_only_such_a_model_needs_the_part():
    assert "exp" in parts_of(decades(3))
    assert "exp" not in unit_parts(decades(3).in_logarithms())
