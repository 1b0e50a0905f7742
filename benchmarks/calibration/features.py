"""Sensors with a kink or a narrow peak, which a drift of their input moves."""

from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import numpy as np

from rbfhil.calibrate import Terms
from rbfhil.calibrate.decision import decide
from rbfhil.exact.prediction import predict
from rbfhil.train import fit
from support.sensors import as_points


class Feature(NamedTuple):
    law: Callable
    """Of an input from 0 to 1."""
    tolerance: float
    period: float | None = None


FEATURES = {
    "knee": Feature(lambda x: 30 * x - 22 * np.maximum(x - 0.58, 0), 0.15),
    "dead band": Feature(lambda x: 40 * (x - np.clip(x, 0.42, 0.55)) + 2 * x, 0.3),
    "soft limit": Feature(lambda x: 50 * x - 0.45 * np.logaddexp(0, (x - 0.8) / 0.01), 0.25),
    "resonance": Feature(lambda x: 10 * x + 3 / (1 + ((x - 0.33) / 0.025) ** 2), 0.2),
    "notch": Feature(lambda x: 20 * x - 4 * np.exp(-(((x - 0.71) / 0.03) ** 2)), 0.3),
    "riser": Feature(lambda x: 10 * x + 2 * np.tanh((x - 0.47) / 0.02), 0.2),
    "cam": Feature(lambda x: 3 * np.exp(6 * (np.cos(2 * np.pi * (x - 0.3)) - 1)), 0.1, 1.0),
}


@cache
def model_of(name, kernel):
    (law, tolerance, period), inputs = FEATURES[name], np.linspace(0, 1, 400)[:, None]
    read = law(inputs) + np.random.default_rng(0).normal(0, tolerance / 40, inputs.shape)
    size = {"centers": 48} if kernel == "gaussian" else {"tolerance": tolerance / 2}
    names = {"input_names": ["x"], "output_names": ["y"], "period": period and {"x": period}}
    return fit(inputs, read, kernel=kernel, **names, **size)


def outcome(seed, kernel, room, most_further):
    """Whether it passed at first, and in the end; its points; and the true error in tolerances."""
    name, rng = list(FEATURES)[seed % len(FEATURES)], np.random.default_rng(seed)
    (law, tolerance, period), model = FEATURES[name], model_of(name, kernel)
    offset, gain = rng.uniform(-0.025, 0.025, 2) * rng.uniform(0.2, 1)
    zero, span = rng.normal(0, tolerance, 2) * (rng.random() < 0.5)

    gain, span = (0, 0) if period else (gain, span)

    def unit(x):
        return law(x + offset + gain * (x - 0.5)) + zero + span * x

    def taken(x):
        return as_points(x, unit(x) + rng.normal(0, tolerance / 25, x.shape))

    points = list(taken(np.linspace(0, 1, rng.integers(7, 26))[:, None]))
    for further in range(most_further + 1):
        decision = decide(model, points, Terms(tolerance), room(model))
        if not (wanted := decision.findings.wanted) or further == most_further:
            break
        points += taken(np.array([wanted.inputs]))
    if decision.reasons:
        return False, False, len(points), 0.0
    inputs, stated = np.linspace(0, 1, 2001)[:, None], decision.findings.range[0]
    true = unit(inputs)
    errors = np.abs(predict(decision.new_model or model, inputs).outputs - true)
    inside = (stated.low <= true) & (true <= stated.high)
    return not further, True, len(points), errors[inside].max() / tolerance
