"""Checks of the kernel on a device, shared by the tests and the benchmarks."""

import numpy as np

from rbfhil.exact.compiler import compile_model
from rbfhil.exact.network import Learning
from rbfhil.model import formula
from rbfhil.protocol.messages import Region
from support.kernel_cases import MODELS, edge_samples, rules_of

BUILDS = {
    "-O0": {"flags": ["-O0"]},
    "-Os": {"flags": ["-Os"]},
    "-O3": {"flags": ["-O3"]},
    "-O3 -flto": {"flags": ["-O3", "-flto"]},
    "-std=gnu11 -ffp-contract=fast": {"flags": ["-std=gnu11", "-ffp-contract=fast"]},
    "clang -O0": {"compiler": "clang", "flags": ["-O0"]},
    "clang -O3 -ffp-contract=fast": {"compiler": "clang", "flags": ["-O3", "-ffp-contract=fast"]},
}


def differences_on(device, samples=40, every_rule=True):
    """The models and rules for which the device's words differ from the reference's."""
    return [
        f"{name} {rule}"
        for index, (name, model) in enumerate(MODELS.items())
        for turn, rule in enumerate(rules_of(model))
        if every_rule or turn == index % len(rules_of(model))
        if not matches(device, model, rule, samples)
    ]


def matches(device, model, rule, samples):
    network = compile_model(model)
    learner = network.learner(Learning(rule))
    inputs, targets = edge_samples(network, samples)
    device.stage(network, learner)
    found = device.run(inputs, targets)
    expected = network.learn(learner, inputs, targets)
    pairs = [
        (found.outputs, expected.outputs),
        (found.status, expected.status),
        (device.read(Region.STAGED, len(network.image)), network.image),
        (device.read(Region.STATE, len(learner.state)), learner.state),
    ]
    return all(np.array_equal(*pair) for pair in pairs)


def error_growth_in_a_dwell(device, model, steps, jitter, warm):
    """How much `rls` lets the error over the whole range grow while the input stays at one point.

    The sensor has noise, and a ripple of the same size that the model can't follow.
    """
    rng, (low, high), noise = np.random.default_rng(0), model.input_range, 0.01

    def sensor(x):
        ripple = np.sin(40 * ((x - low) / (high - low)).sum(axis=1, keepdims=True))
        return formula.evaluate(model, x) + noise * ripple

    def teach(x):
        assert not device.learn(x, sensor(x) + rng.normal(0, noise, (len(x), 1))).refused.any()

    def error():
        x = formula.spread_inputs(model, 4000, seed=1)
        return np.sqrt(np.mean((formula.evaluate(device.staged_model(), x) - sensor(x)) ** 2))

    device.load(model, learning=Learning("rls"))
    if warm:
        teach(formula.spread_inputs(model, 2000))
    before = error()
    teach(low + (high - low) * rng.normal(0.4, jitter, (steps, len(low))))
    return error() / before - 1
