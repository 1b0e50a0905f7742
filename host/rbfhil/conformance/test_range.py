"""A region, end slopes and a warm-up keep the reference's bits."""

from dataclasses import replace

import numpy as np
import pytest

from rbfhil.conformance.models import ranges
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
def test_the_warm_up_goes_on_from_one_call_to_the_next(
    rbf_device: Device, arithmetic: Arithmetic
) -> None:
    rbf_device.load(RANGES["warm-up"], arithmetic)
    rows = np.tile([3.0, 100.0], (5, 1))
    first, second = rbf_device.predict(rows), rbf_device.predict(rows)
    assert np.r_[first.warming_up, second.warming_up].tolist() == [True] * 7 + [False] * 3
    assert np.r_[first.in_range, second.in_range].tolist() == [False] * 7 + [True] * 3
    assert rbf_device.predict([[3, 100], [9, 100]], starts=True).in_range.tolist() == [True, False]
