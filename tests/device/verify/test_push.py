"""`push` keeps the contract and a calibration, and any failure says what the unit holds."""

from dataclasses import replace

import numpy as np
import pytest

from rbfhil.api import CheckFailedError, Device, open_device, save_model
from rbfhil.boards import emulate
from rbfhil.deploy import make_live, same_bits
from rbfhil.exact.compiler import compile_model
from rbfhil.link.unit import Stamp
from rbfhil.model.model import Input, Model, Output
from rbfhil.protocol.messages import Commit

VOLTS, AMPS = Input("volts", 3, 1, 2, 4, "V"), Input("amps", 1, 1, 0, 2, "A")
GAUGE = Model(
    (VOLTS, AMPS),
    (Output("charge", "%", 0, 100),),
    centers=np.zeros((1, 2)),
    sigmas=np.ones(1),
    weights=np.array([[10.0]]),
    bias=np.array([50.0]),
)
RETRAINED = replace(GAUGE, bias=np.array([51.0]))


class Unit:
    def __init__(self, port, cli, folder):
        self.port, self._cli, self._file = port, cli, folder / "model.json"

    def push(self, model, *options):
        save_model(model, self._file)
        return self._cli("push", self._file, "--port", self.port, *options)

    def store(self, model, stamp=None):
        with open_device(port=self.port) as device:
            make_live(model, device, stamp)

    def holds(self, model):
        with open_device(port=self.port) as device:
            return same_bits(device.live_model(), model)

    def stamp(self):
        with open_device(port=self.port) as device:
            return device.status().stamp


@pytest.fixture(scope="module")
def port():
    with emulate("native") as emulator:
        yield emulator.port


@pytest.fixture
def unit(port, cli, tmp_path):
    unit = Unit(port, cli, tmp_path)
    unit.store(GAUGE)
    return unit


@pytest.mark.parametrize(
    ("model", "says"),
    [
        (replace(GAUGE, inputs=(AMPS, VOLTS)), "(amps, volts), not (volts, amps)"),
        (replace(GAUGE, outputs=(Output("charge", "Ah"),)), "is in Ah, not in %"),
        (replace(GAUGE, arithmetic="fixed"), "arithmetic is fixed, not float32"),
    ],
)
def test_another_contract_takes_force(unit, model, says):
    refused = unit.push(model)
    assert (refused.exit_code, says in refused.stderr) == (2, True)
    assert "live model was not changed" in refused.stderr
    assert unit.holds(GAUGE)
    assert unit.push(model, "--force").exit_code == 0
    assert unit.holds(model)


def test_retraining_may_not_move_a_fixed_point_format(unit):
    live = compile_model(GAUGE, "fixed").model
    smaller = replace(GAUGE, outputs=(Output("charge", "%", 0, 60),), arithmetic="fixed")
    (bits,) = live.fixed.output_bits
    unit.store(live)
    assert f"format Q{bits + 1}, not Q{bits}" in unit.push(smaller).stderr
    assert unit.holds(live)
    assert unit.push(replace(smaller, fixed=live.fixed)).exit_code == 0


def test_a_push_says_that_it_could_not_check_the_application(unit):
    result = unit.push(RETRAINED)
    assert result.exit_code == 0
    assert "The application's own reading was not checked" in result.stdout
    assert unit.stamp().kind == "push"


def test_a_calibration_is_lost_only_by_force(unit):
    stamp = Stamp("calibration", "0007")
    unit.store(GAUGE, stamp)
    refused = unit.push(RETRAINED)
    assert (refused.exit_code, "lose the unit's calibration 0007" in refused.stderr) == (2, True)
    assert unit.push(GAUGE).exit_code == 0
    assert (unit.holds(GAUGE), unit.stamp()) == (True, stamp)
    assert unit.push(RETRAINED, "--force").exit_code == 0
    assert (unit.holds(RETRAINED), unit.stamp().kind) == (True, "push")


@pytest.mark.parametrize(
    "stored",
    [
        replace(GAUGE, bias=np.array([51.00001])),
        replace(RETRAINED, outputs=(Output("charge", "%"),)),
    ],
    ids=["image", "description"],
)
def test_a_model_that_reads_back_differently_is_undone(unit, monkeypatch, stored):
    commit = Device.commit

    def commit_another_once(device, stamp, **options):
        monkeypatch.setattr(Device, "commit", commit)
        device.load(stored)
        commit(device, stamp, **options)

    monkeypatch.setattr(Device, "commit", commit_another_once)
    result = unit.push(RETRAINED)
    assert result.exit_code == 1
    assert "read back is not the one that was stored. The change was undone" in result.stderr
    assert unit.holds(GAUGE)
    monkeypatch.setattr(Device, "commit", commit_another_once)
    with pytest.raises(CheckFailedError, match="read back"):
        unit.store(RETRAINED)


@pytest.mark.parametrize(
    ("place", "says", "left"),
    [
        ("rbfhil.deploy.verify", "live model was not changed", GAUGE),
        ("rbfhil.link.device.Device.call", "old model or the new one", GAUGE),
        ("rbfhil.deploy.verify_live", "new model is live, but its checks did not", RETRAINED),
    ],
)
def test_ctrl_c_says_what_the_unit_holds(unit, monkeypatch, place, says, left):
    def interrupt(*_, **__):
        raise KeyboardInterrupt

    def call_until_commit(device, request, *others, call=Device.call):
        return interrupt() if isinstance(request, Commit) else call(device, request, *others)

    monkeypatch.setattr(place, call_until_commit if place.endswith("call") else interrupt)
    result = unit.push(RETRAINED)
    assert (result.exit_code, says in result.stderr) == (130, True)
    assert unit.holds(left)
