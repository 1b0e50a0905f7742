"""The device holds what it claims, validates what it is given, and guards its live model."""

import zlib

import numpy as np
import pytest

from rbfhil.conformance.models import random_model
from rbfhil.errors import InputError, RbfhilError
from rbfhil.exact.compiler import compile_model, describe
from rbfhil.exact.network import Learning, Rule
from rbfhil.link.batches import to_bytes
from rbfhil.link.device import Device
from rbfhil.model.model import MAX_CENTERS, Arithmetic, Model
from rbfhil.protocol.messages import Region, RunRequest, StageRequest, Write
from rbfhil.verify import verify
from rbfhil.verify.samples import ordinary_inputs


def runnable_model(device: Device, inputs: int, centers: int) -> Model:
    return compile_model(random_model(inputs, centers), device.info.arithmetic).model


def test_the_handshake_identifies_the_unit(rbf_device: Device) -> None:
    assert rbf_device.info.unique_id


def test_the_stated_capacity_is_real(rbf_device: Device) -> None:
    contract = rbf_device.contract
    inputs = len(contract.inputs) if contract else 4
    description_bytes = len(describe(runnable_model(rbf_device, inputs, 1))) if contract else 256
    centers = rbf_device.info.most_centers(inputs, 1, description_bytes)
    assert contract or centers >= 32
    model = runnable_model(rbf_device, inputs, centers)
    verdict = verify(model, rbf_device, ordinary_inputs(model, 10))
    assert verdict.passed, verdict


@pytest.mark.parametrize("rule", ["lms", "nlms", "offset"])
def test_each_live_model_computes_and_learns_the_references_bits(
    rbf_device: Device, rule: Rule
) -> None:
    """Firmware that has no live model runs a small one instead."""
    try:
        for name in rbf_device.names:
            rbf_device.select(name)
            model = rbf_device.live_model() or runnable_model(rbf_device, 1, 2)
            verdict = verify(model, rbf_device, learning=Learning(rule))
            assert verdict.passed, verdict
    finally:
        rbf_device.select(None)


def test_a_model_that_is_too_big_is_refused(rbf_device: Device) -> None:
    with pytest.raises(InputError, match="too big"):
        rbf_device.load(runnable_model(rbf_device, 64, MAX_CENTERS))


@pytest.mark.parametrize("arithmetic", ["float32", "fixed"])
def test_a_model_reads_back_with_every_bit(rbf_device: Device, arithmetic: Arithmetic) -> None:
    model = random_model(3, 9, 2, linear=True)
    rbf_device.load(model, arithmetic)
    found = compile_model(rbf_device.staged_model()).image
    assert np.array_equal(found, compile_model(model, arithmetic).image)


@pytest.mark.parametrize("damage", ["checksum", "contents"])
def test_a_damaged_model_never_runs(rbf_device: Device, damage: str) -> None:
    centers = min(2, rbf_device.info.most_centers(1))  # A table's unit has room for none.
    image = compile_model(runnable_model(rbf_device, 1, centers)).image
    data = to_bytes(~image if damage == "contents" else image)
    rbf_device.call(Write(Region.STAGED, 0, data))
    with pytest.raises(RbfhilError, match="can't validate"):
        rbf_device.call(StageRequest(len(image), 0, zlib.crc32(data) ^ (damage == "checksum")))
    with pytest.raises(RbfhilError, match="no model"):
        rbf_device.call(RunRequest(0, bytes(4)))


def test_testing_leaves_the_live_model_alone(rbf_device: Device) -> None:
    before = rbf_device.condition()
    model = runnable_model(rbf_device, 1, 6)
    assert verify(model, rbf_device, learning=Learning("nlms"), soak=100).passed
    after = rbf_device.condition()
    assert (after.live_checksum, after.stored) == (before.live_checksum, before.stored)
