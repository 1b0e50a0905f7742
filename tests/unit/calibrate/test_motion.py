"""Steady points must leave a model with filters right while its input moves."""

from dataclasses import replace

import numpy as np
import pytest

from rbfhil.calibrate import Terms, wording
from rbfhil.calibrate.decision import decide
from rbfhil.exact.compiler import compile_model
from rbfhil.exact.prediction import predict
from rbfhil.model import formula
from rbfhil.model.model import Input
from rbfhil.model.stages import Chain
from support.sensors import LoadCell, as_points, fitted, staged

SECONDS = 0.1 * np.arange(1500)
FELT = 50 + 25 * np.sin(SECONDS / 5) + 10 * np.sin(SECONDS / 1.7) + 8 * np.sin(SECONDS / 13)
"""The temperature of a probe, which lags behind the true one by up to 15 degrees."""
BATHS = np.linspace(FELT.min(), FELT.max(), 9)


def true_values(lagging):
    behind = FELT - Chain.parse(lagging).apply(FELT, SECONDS == 0, 0, 100)
    return FELT + 15 * behind / np.abs(behind).max()


def counts(celsius, gain=1.0, offset=0.0, bow=0.0):
    return gain * (10 * celsius + 0.01 * celsius**2) + offset + bow * (celsius / 50 - 1) ** 2


def factory(true, chains):
    """Its Gaussians lie off the steady states, as training leaves them."""
    raw = counts(FELT)
    item = Input("counts", 0, 1, raw.min(), raw.max(), whole=False)
    seen = formula.run_stages(list(map(Chain.parse, chains)), [item], raw[:, None])
    network = fitted(seen, true[:, None], (chains, [("celsius", "")]), 0)
    centers = np.random.default_rng(0).uniform(-1.5, 1.5, (6, len(chains)))
    network = replace(network, centers=centers, sigmas=np.full(6, 2.5), weights=np.zeros((1, 6)))
    design = np.c_[formula.activations(network, seen), 1 + 0 * raw, formula.scale(network, seen)]
    ridge = 1e-2 * np.eye(6, design.shape[1])
    best = np.linalg.lstsq(np.r_[design, ridge], np.r_[true, np.zeros(6)])[0][None]
    network = replace(network, weights=best[:, :6], bias=best[:, 6], linear=best[:, 7:])
    return staged(network, item, *chains)


def errors_in_motion(true, model, **drift):
    result = predict(model, counts(FELT, **drift)[:, None])
    assert result.in_range.mean() > 0.9
    return np.abs(result.outputs[:, 0] - true)[result.in_range]


@pytest.mark.parametrize(
    ("lagging", "chains", "arithmetic"),
    [
        ("delay(c,1)", ("counts", "diff(counts)"), "float32"),
        ("lowpass(c,3)", ("counts", "lowpass(counts,3)"), "float32"),
        ("lowpass(c,10)", ("counts", "lowpass(counts,10)"), "fixed"),
        ("delay(c,2)", ("counts", "delay(counts,2)"), "float32"),
        ("delay(c,1)", ("lowpass(counts,2)", "diff(counts)", "delay(counts,4)"), "float32"),
    ],
)
@pytest.mark.parametrize("drift", [{"gain": 1.03, "offset": 5}, {"gain": 0.92, "bow": 12}])
def test_a_full_adjustment_keeps_the_reading_right_in_motion(lagging, chains, arithmetic, drift):
    true = true_values(lagging)
    model = compile_model(factory(true, chains), arithmetic).model
    points = as_points(counts(BATHS, **drift)[:, None], BATHS[:, None])
    decision = decide(model, points, Terms(0.5))
    assert decision.reasons == ()
    when_new = errors_in_motion(true, model).max()
    assert errors_in_motion(true, model, **drift).max() > 2
    assert errors_in_motion(true, decision.new_model, **drift).max() < when_new + 0.25


def test_a_pass_with_filters_is_for_steady_readings(recorded):
    model, points = LoadCell().model(), LoadCell(4, 9).points(np.linspace(0, 1000, 6))
    filtered = staged(model, model.inputs[0], "lowpass(counts,50)")
    assert wording.verdict(recorded(filtered, points)).endswith(" g, for steady readings")
    assert "steady" not in wording.verdict(recorded(model, points))
