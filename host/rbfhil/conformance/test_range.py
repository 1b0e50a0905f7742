"""A region, end slopes, a warm-up and a logarithmic output keep the reference's bits."""

from dataclasses import replace

import numpy as np
import pytest

from rbfhil.conformance.models import logarithmic, random_model, ranges
from rbfhil.exact.compiler import compile_model
from rbfhil.exact.network import Learning
from rbfhil.link.device import Device
from rbfhil.model.model import Arithmetic
from rbfhil.verify import verify
from rbfhil.verify.samples import drifted_targets, edge_inputs, ordinary_inputs

RANGES = ranges()
both_arithmetics = pytest.mark.parametrize("arithmetic", ["float32", "fixed"])


@both_arithmetics
@pytest.mark.parametrize("name", RANGES)
def test_it_matches_in_holes_past_the_ends_and_after_gaps_while_learning(
    rbf_device: Device, name: str, arithmetic: Arithmetic
) -> None:
    model = replace(RANGES[name], arithmetic=arithmetic)
    rbf_device.stage(compile_model(model))  # Older firmware is skipped, and not given less.
    inputs = np.vstack([ordinary_inputs(model, 100), edge_inputs(model)])
    targets, starts = drifted_targets(model, inputs), np.arange(len(inputs)) % 50 == 49
    verdict = verify(
        model, rbf_device, inputs, targets, starts=starts, learning=Learning(), soak=200
    )
    assert verdict.passed, verdict
    assert 0 < verdict.out_of_range < verdict.samples


@both_arithmetics
def test_an_exponential_matches_until_it_saturates_and_learns_no_target_without_a_logarithm(
    rbf_device: Device, arithmetic: Arithmetic
) -> None:
    model = logarithmic(random_model(1, 3, 2, linear=True), 1)
    model = replace(model, arithmetic=arithmetic)
    (low,), (high,) = model.input_range
    inputs = np.linspace(low - 200 * (high - low), high + 200 * (high - low), 400)
    assert verify(model, rbf_device, np.r_[inputs / 15, inputs]).passed
    targets = [[1, target] for target in (0, -1, -np.inf, 2, 1e-3, 1e30)]
    guarded = Learning(leak=0.01, dead_zone=[0.01, "1%"], largest_correction=[1, "50%"])
    for learning in Learning(), guarded:
        verdict = verify(model, rbf_device, np.zeros(6), targets, learning=learning)
        assert (verdict.mismatches, verdict.updates) == (0, 3)


@both_arithmetics
def test_the_warm_up_goes_on_from_one_call_to_the_next(
    rbf_device: Device, arithmetic: Arithmetic
) -> None:
    rbf_device.load(RANGES["warm-up"], arithmetic)
    rows = np.tile([3.0, 100.0], (5, 1))
    first, second = rbf_device.predict(rows), rbf_device.predict(rows)
    assert np.r_[first.warming_up, second.warming_up].tolist() == [True] * 7 + [False] * 3
    assert np.r_[first.in_range, second.in_range].tolist() == [False] * 7 + [True] * 3
    assert rbf_device.predict([[3, 100], [9, 100]], starts=True).in_range.tolist() == [True, False]
