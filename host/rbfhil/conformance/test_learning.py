"""Every weight keeps the reference's bits while the device learns."""

from dataclasses import replace

import numpy as np
import pytest

from rbfhil.conformance.models import random_model
from rbfhil.exact.compiler import compile_model
from rbfhil.exact.network import Learning, Rule
from rbfhil.exact.parts import parts_to_learn
from rbfhil.link.device import Device
from rbfhil.model import formula
from rbfhil.model.model import Arithmetic, Model
from rbfhil.verify import Verdict, verify
from rbfhil.verify.samples import drifted_targets, edge_inputs, ordinary_inputs

every_rule = pytest.mark.parametrize(
    ("arithmetic", "rule"),
    [
        *(("float32", rule) for rule in ("lms", "nlms", "offset", "rls")),
        *(("fixed", rule) for rule in ("lms", "nlms", "offset")),
    ],
)


def learning_for(device: Device, model: Model, rule: Rule) -> Learning:
    learner = compile_model(model).learner(Learning(rule))
    device.info.check_parts(parts_to_learn(learner))
    if not device.info.holds(learner):
        pytest.skip(f"this firmware sets too little memory aside for {rule}")
    return Learning(rule)


def learn_a_drift(device: Device, model: Model, rule: Rule) -> Verdict:
    inputs = ordinary_inputs(model, 200)
    learning = learning_for(device, model, rule)
    verdict = verify(model, device, inputs, drifted_targets(model, inputs), learning=learning)
    assert verdict.passed, verdict
    assert verdict.updates == len(inputs)
    return verdict


@every_rule
def test_a_drift_is_learned(rbf_device: Device, arithmetic: Arithmetic, rule: Rule) -> None:
    model = replace(random_model(3, 10, 2, linear=True), arithmetic=arithmetic)
    verdict = learn_a_drift(rbf_device, model, rule)
    assert verdict.before
    assert verdict.after
    assert max(verdict.after.rmse) < max(verdict.before.rmse) / 2


@pytest.mark.parametrize(
    "model",
    [
        random_model(2, 7, lags=2),
        replace(random_model(2, 7, lags=2), arithmetic="fixed"),
        random_model(1, 5, lags=2, kernel="temporal"),
    ],
    ids=["float32", "fixed", "temporal"],
)
def test_a_series_is_learned(rbf_device: Device, model: Model) -> None:
    learn_a_drift(rbf_device, model, "nlms")


@every_rule
def test_edge_inputs_and_targets_match(
    rbf_device: Device, arithmetic: Arithmetic, rule: Rule
) -> None:
    model = random_model(2, 7)
    inputs = edge_inputs(model)
    learning = learning_for(rbf_device, model, rule)
    for targets in np.zeros(len(inputs)), inputs[::-1, 0]:
        verdict = verify(
            model, rbf_device, inputs, targets, learning=learning, arithmetic=arithmetic
        )
        assert verdict.passed, verdict


@pytest.mark.parametrize("rule", ["lms", "nlms"])
def test_weights_that_decay_to_nothing_match(rbf_device: Device, rule: Rule) -> None:
    model = random_model(1, 5)
    model = replace(model, weights=model.weights * 1e-30, bias=model.bias * 1e-30)
    inputs = ordinary_inputs(model, 300)
    verdict = verify(model, rbf_device, inputs, np.zeros(300), learning=Learning(rule, 0.3))
    assert verdict.passed, verdict


@pytest.mark.parametrize(("arithmetic", "rule"), [("float32", "lms"), ("fixed", "nlms")])
def test_ten_thousand_updates_match(rbf_device: Device, arithmetic: Arithmetic, rule: Rule) -> None:
    model, learning = random_model(4, 32), Learning(rule)
    verdict = verify(model, rbf_device, learning=learning, arithmetic=arithmetic, soak=10_000)
    assert verdict.passed, verdict
    assert verdict.updates == 10_000


@every_rule
def test_a_leak_a_dead_zone_and_a_bound_match(
    rbf_device: Device, arithmetic: Arithmetic, rule: Rule
) -> None:
    model = replace(random_model(2, 5, linear=True), arithmetic=arithmetic)
    inputs = ordinary_inputs(model, 100)
    targets = drifted_targets(model, inputs)
    drift = float(np.median(targets - formula.evaluate(model, inputs)))
    learning = Learning(rule, leak=0.01, dead_zone=drift / 3, largest_correction=drift / 2)
    verdict = verify(model, rbf_device, inputs, targets, learning=learning)
    assert verdict.passed, verdict


def test_what_is_not_finite_is_refused_and_counted(rbf_device: Device) -> None:
    model = replace(random_model(1, 4), bias=np.array([3e38]))
    rbf_device.load(model, learning=Learning("lms", 0.1))
    before = compile_model(rbf_device.staged_model()).image
    inputs = [np.nan, np.inf, -np.inf, 0, 0, 0]
    targets = [1, 1, 1, np.nan, np.inf, -3e38]
    assert rbf_device.learn(inputs, targets).refused.all()
    assert rbf_device.condition().refused_samples == len(inputs)
    assert np.array_equal(compile_model(rbf_device.staged_model()).image, before)
