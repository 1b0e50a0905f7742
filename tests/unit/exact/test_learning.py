"""The rules lms, nlms and offset."""

from dataclasses import replace

import numpy as np
import pytest

from rbfhil.errors import InputError
from rbfhil.exact.compiler import compile_model
from rbfhil.exact.network import Learning, Status
from rbfhil.exact.rules import DESCRIPTORS
from rbfhil.exact.rules.descriptor import Descriptor
from rbfhil.model import formula
from support.kernel_cases import drifted_samples, make_model, rules_of, teach, tiny_model

BOTH = pytest.mark.parametrize("arithmetic", ["float32", "fixed"])


@BOTH
@pytest.mark.parametrize("rule", ["lms", "nlms", "offset"])
def test_one_step_is_the_textbook_s(rule, arithmetic):
    model = make_model(2, 7, 2, linear=True, arithmetic=arithmetic)
    x, errors = np.array([[3.0, 11.0]]), np.array([0.5, -0.25])
    p = formula.activations(model, x)[0]
    steps = 0.3 * errors / (1 + p @ p if rule == "nlms" else 1)
    learned = teach(model, Learning(rule, 0.3), x, formula.evaluate(model, x) + errors)
    moved = np.outer(steps, p) * (rule != "offset")
    limit = 1e-4 if arithmetic == "fixed" else 3e-7
    assert learned.weights - model.weights == pytest.approx(moved, abs=limit)
    assert learned.bias - model.bias == pytest.approx(steps, abs=limit)
    assert learned.linear == pytest.approx(model.linear, abs=1e-7)


@pytest.mark.parametrize(
    ("arithmetic", "size"), [("float32", 1), ("float32", 1e-12), ("fixed", 1), ("fixed", 1e-12)]
)
def test_nlms_learns_a_drifted_unit_whatever_the_output_s_size(arithmetic, size):
    model = replace(tiny_model(size), linear=None, arithmetic=arithmetic)
    network = compile_model(model)
    inputs, targets = drifted_samples(network, 3000)
    outputs = network.learn(network.learner(Learning()), inputs, targets).outputs
    errors = np.abs(network.decode_outputs(outputs) - network.decode_outputs(targets))
    before = network.decode_outputs(compile_model(model).predict(inputs).outputs)
    assert errors[-500:].mean() < np.abs(before - network.decode_outputs(targets)).mean() / 20


@pytest.mark.parametrize("rule", rules_of(make_model()))
@pytest.mark.parametrize("target", [np.nan, np.inf, -np.inf])
def test_one_bad_target_leaves_every_output_s_parameters_unchanged(rule, target):
    network = compile_model(make_model(2, 7, 3))
    learner = network.learner(Learning(rule))
    before = network.image, learner.state.copy()
    inputs, _ = drifted_samples(network, 1)
    results = network.learn(learner, inputs, network.encode_targets(np.array([[1, 2, target]])))
    assert results.status.tolist() == [Status.UPDATE_REFUSED]
    assert np.array_equal(results.outputs, network.predict(inputs).outputs)
    assert np.array_equal(network.image, before[0])
    assert np.array_equal(learner.state, before[1])


def test_a_rate_that_diverges_is_refused_before_any_weight_overflows():
    network = compile_model(make_model())
    results = network.learn(network.learner(Learning("lms", 50)), *drifted_samples(network, 200))
    assert results.status[-1] == Status.UPDATE_REFUSED
    assert np.isfinite(network.decode(network.parameters)).all()


@pytest.mark.parametrize("rule", ["lms", "nlms", "offset"])
@pytest.mark.parametrize("error", [1, -1])
def test_in_fixed_point_the_least_error_at_the_least_rate_is_still_learned(rule, error):
    network = compile_model(make_model(), "fixed")
    inputs, _ = drifted_samples(network, 1)
    before = network.predict(inputs).outputs
    targets = (before.view(np.int32) + error).view(np.uint32)
    network.learn(network.learner(Learning(rule, 1e-9)), inputs, targets)
    assert (network.decode(network.predict(inputs).outputs) - network.decode(before)) * error >= 1


def test_in_fixed_point_many_small_updates_add_up_as_in_float64():
    model, rate = make_model(1, 8, arithmetic="fixed"), 1e-4
    x = formula.spread_inputs(model, 5000)
    targets = formula.evaluate(model, x) + 0.002
    features = np.column_stack([formula.activations(model, x), np.ones(len(x))])
    exact = np.zeros(9)
    for row in features:
        exact += rate * (0.002 - row @ exact) * row
    learned = teach(model, Learning("lms", rate), x, targets)
    moved = np.append(learned.weights - model.weights, learned.bias - model.bias)
    assert moved == pytest.approx(exact, abs=0.03 * exact.max())


@pytest.mark.parametrize("sign", [1, -1])
def test_fixed_point_saturates_and_never_wraps(sign):
    network = compile_model(make_model(1, 4, sigmas=np.full(4, 1.0)), "fixed")
    limit = 2**31 - 1 if sign > 0 else -(2**31)
    network.parameters = (sign * (2**31 - 9) * np.array([1, -1, -1, -1, 1])).astype(np.uint32)
    inputs, _ = drifted_samples(network, 2)
    targets = network.encode_targets(np.full((2, 1), sign * 1e9))
    results = network.learn(network.learner(Learning("lms", 1.9)), inputs, targets)
    assert network.decode(network.parameters)[[0, 4]].tolist() == [limit, limit]
    assert network.decode(results.outputs)[1, 0] == limit


@pytest.mark.parametrize(
    ("arithmetic", "learning", "message"),
    [
        ("fixed", Learning("rls"), "needs float32"),
        ("fixed", Learning("lms", 2), "below 2"),
        ("fixed", Learning("lms", 1e-12), "from 1e-9"),
        ("float32", Learning("lms", 0), "above 0"),
        ("float32", Learning("lms", np.nan), "above 0"),
        ("float32", Learning("lms", 1e39), "finite"),
        ("float32", Learning("nlms", 2), "below 2"),
        ("float32", Learning("offset", -1), "above 0"),
        ("float32", Learning("rls", 0.05), "forgetting factor"),
        ("float32", Learning("adam"), "one of lms, nlms"),
        ("float32", Learning("rls", 1, np.eye(3)), "33 by 33"),
        ("float32", Learning("rls", 1, -np.eye(33)), "semidefinite"),
        ("float32", Learning("rls", 1, np.tri(33)), "symmetric"),
    ],
)
def test_a_rule_that_cannot_work_is_refused(arithmetic, learning, message):
    with pytest.raises(InputError, match=message):
        compile_model(make_model(), arithmetic).learner(learning)


def test_updates_that_saturate_are_counted():
    network = compile_model(make_model(1, 4), "fixed")
    inputs, targets = drifted_samples(network, 50)
    assert network.learn(network.learner(Learning()), inputs, targets).saturated == 0
    beyond = network.encode_targets(np.full((50, 1), 1e9))
    assert network.learn(network.learner(Learning("lms", 1.9)), inputs, beyond).saturated > 20


def moved_by(arithmetic, drift, **guard):
    """How far the output ends from where it began, at one input where the truth has drifted."""
    model, x = make_model(2, 7, arithmetic=arithmetic), np.tile([3.0, 11.0], (300, 1))
    before = formula.evaluate(model, x)
    learned = teach(model, Learning("nlms", 0.5, **guard), x, before + drift)
    return (formula.evaluate(learned, x) - before)[0, 0]


@BOTH
@pytest.mark.parametrize(
    ("drift", "guard", "expected"),
    [
        (-2, {"largest_correction": 0.3}, -0.3),
        (0.2, {"largest_correction": 0.3}, 0.2),
        (0.09, {"dead_zone": 0.1}, 0),
        (0.5, {"dead_zone": 0.1}, 0.4),
        # Where a step and the leak balance: c = (1 - leak) * (c + rate * (drift - c)).
        (1, {"leak": 0.1}, 0.45 / 0.55),
    ],
)
def test_a_guard_settles_where_it_should(arithmetic, drift, guard, expected):
    assert moved_by(arithmetic, drift, **guard) == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize(
    "guard",
    [{"leak": 2}, {"dead_zone": -1}, {"dead_zone": [1, 2]}, {"largest_correction": 0}],
)
def test_a_guard_that_cannot_work_is_refused(guard):
    with pytest.raises(InputError, match=next(iter(guard)).replace("_", " ")):
        compile_model(make_model()).learner(Learning(**guard))


def test_a_rule_with_no_implementation_is_an_error(monkeypatch):
    class Unwritten(Descriptor):
        name, default_rate, rates = "unwritten", 0.1, (0, 1)

    monkeypatch.setitem(DESCRIPTORS, "unwritten", Unwritten())
    network = compile_model(make_model())
    with pytest.raises(InputError, match="no implementation"):
        network.learn(network.learner(Learning("unwritten")), *drifted_samples(network, 1))
