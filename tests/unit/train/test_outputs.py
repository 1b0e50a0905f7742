"""Outputs that are trained together, against known truths and against each one alone."""

from pathlib import Path

import numpy as np
import pytest

from rbfhil.arrays import rms
from rbfhil.exact.prediction import predict
from rbfhil.train import fit, train

LOGS = Path(__file__).parent / "logs"


def test_an_input_that_only_one_output_needs_is_kept():
    record = train(LOGS / "two-outputs.csv", ["y1", "y2"]).training
    assert record["rmse"] == pytest.approx([0.02, 0.02], rel=0.15)
    assert record["monotonic"] == {"y1": {"a": "rises"}}


def test_each_output_is_as_good_as_alone_and_states_its_error():
    def law(x):
        return np.c_[100 * np.log(x[:, 0] + 0.2), np.sin(7 * x[:, 1]), x[:, 0] - 2 * x[:, 1]]

    rng, noise = np.random.default_rng(0), np.array([0.1, 0.03, 0.01])
    inputs, probes = rng.random((150, 2)), rng.uniform(0.03, 0.97, (1000, 2))
    targets = law(inputs) + noise * rng.normal(size=(150, 3))
    model = fit(inputs, targets)
    together = rms(predict(model, probes).outputs - law(probes))
    alone = np.hstack([predict(fit(inputs, column), probes).outputs for column in targets.T])
    assert (together < 1.3 * rms(alone - law(probes))).all()
    assert model.training["rmse"] == pytest.approx(np.hypot(together, noise), rel=0.25)


def test_an_edge_in_one_output_is_not_rounded_for_the_sake_of_a_smooth_one():
    inputs, probes = np.linspace(0, 1, 15), np.linspace(0, 1, 500)
    edge = np.minimum(inputs, 0.5)
    together = predict(fit(inputs, np.c_[edge, np.sin(5 * inputs)]), probes).outputs[:, 0]
    alone = predict(fit(inputs, edge), probes).outputs[:, 0]
    assert together == pytest.approx(alone, abs=0.002)


def test_a_noisy_output_does_not_hide_what_a_logarithm_gains_for_another():
    rng = np.random.default_rng(0)
    inputs, probes = 10 ** rng.uniform(0, 4, 100), np.geomspace(1.5, 8000, 200)
    noise = rng.normal(size=(100, 2)) * [0.001, 1]
    model = fit(inputs, np.c_[np.log(inputs), inputs / 5000] + noise)
    assert predict(model, probes).outputs[:, 0] == pytest.approx(np.log(probes), abs=0.002)
