"""Pushes, calibrations and rollbacks of a unit that never stops learning."""

import json
import re
import shutil
import struct
import time
from contextlib import ExitStack
from dataclasses import replace

import numpy as np
import pytest

from rbfhil.api import load_model, open_device, save_model
from rbfhil.boards import build, emulate, project_root
from rbfhil.data import write_csv
from rbfhil.deploy import make_live
from rbfhil.exact.compiler import compile_model, describe
from rbfhil.export import export
from rbfhil.link.device import Device
from rbfhil.link.service import COUNTS, named_counts
from rbfhil.model import formula
from support.applications import HEAT, shifted

pytestmark = pytest.mark.usefixtures("no_charts")

SOURCE = project_root() / "tests" / "c" / "service" / "application"
ORDERS = None, "teach", "misread", "save", "forget", "correction"
TAUGHT, BOUND = np.array([[2000.0]]), 2.0


def with_centers(count):
    return replace(
        HEAT,
        centers=np.linspace(-1, 1, count)[:, None],
        sigmas=np.full(count, 0.35),
        weights=np.full((1, count), 0.1),
    )


def record_words(model):
    return len(compile_model(model).image) + -(-len(describe(model)) // 4)


FACTORY = with_centers(6)
TIGHT = record_words(with_centers(16)) + 4
"""The words that hold 16 centers, but the anchor beside 8 at most."""


@pytest.fixture(scope="module")
def firmwares(tmp_path_factory):
    """As exported, and with a slot that is tight."""
    project = shutil.copytree(SOURCE, tmp_path_factory.mktemp("learner") / "application")
    export(FACTORY, project / "src", name="heat", unit=True, room=24)
    built = {"exported": build("native", project=project)}
    header = project / "src" / "heat.h"
    assert "24 centers, or 16 if it learns" in header.read_text()
    header.write_text(re.sub(r"(?<=heat_slot_words = )\d+", str(TIGHT), header.read_text()))
    return built | {"tight": build("native", project=project)}


class Unit:
    def __init__(self, folder, cli, running):
        self.folder, self._cli, self._running = folder, cli, running

    def start(self, firmware):
        """Any that runs loses its power."""
        self._running.close()
        emulator = emulate("native", firmware=firmware, state=self.folder / "unit.state")
        self.port, self.firmware = self._running.enter_context(emulator).port, firmware
        return self

    def order(self, name, value=0.0):
        with open_device(port=self.port) as device:
            return order(device, name, value)

    def run(self, command, *arguments, status=0):
        folders = {"push": "--backups", "calibrate": "--records", "rollback": "--records"}
        folder = [option, self.folder / option[2:]] if (option := folders.get(command)) else []
        result = self._cli(command, "--port", self.port, *map(str, [*folder, *arguments]))
        assert result.exit_code == status, result.output
        return result

    def facts(self, command, *arguments, status=0):
        return json.loads(self.run(command, *arguments, "--json", status=status).stdout)

    def file(self, model):
        save_model(model, self.folder / "model.json", force=True)
        return self.folder / "model.json"

    def calibrate(self, offset=0.0, ripple=0.0, tolerance=0.5, status=0):
        """Against a sensor that differs from the factory's model by this much."""
        inputs = np.linspace(*FACTORY.input_range, 25)
        true = formula.evaluate(FACTORY, inputs) + offset + ripple * np.sin(inputs / 140)
        write_csv(self.folder / "points.csv", ["counts", "celsius"], np.hstack([inputs, true]))
        options = "--points", self.folder / "points.csv", "--tolerance", tolerance, "--yes"
        return self.facts("calibrate", *options, status=status)

    def live(self):
        with open_device(port=self.port) as device:
            return device.live_model()

    def stamp(self):
        with open_device(port=self.port) as device:
            return device.status().stamp

    def stalled(self):
        """Its reading, once a reference that is far too high has taken it as far as it can."""
        with open_device(port=self.port) as device:
            order(device, "teach", 90.0)
            counts = named_counts(device.service_counts())
            deadline = time.monotonic() + 10
            while named_counts(device.service_counts())["learned"] < counts["learned"] + 40:
                assert time.monotonic() < deadline, "the unit does not learn"
            order(device, "teach")
            return pytest.approx(reading(device.live_model()), abs=0.01)


def order(device, name, value=0.0):
    reply = device.custom(struct.pack("<If", ORDERS.index(name), value))
    while struct.unpack("<If", reply)[0]:
        reply = device.custom(b"")
    return struct.unpack("<If", reply)[1]


def reading(model):
    return formula.evaluate(model, TAUGHT)[0, 0]


@pytest.fixture
def unit(tmp_path, cli):
    with ExitStack() as running:
        yield Unit(tmp_path, cli, running)


@pytest.fixture(params=["slot", "bank", "state", "released slot"])
def cramped(request, unit, firmwares, monkeypatch):
    """A unit that can run 16 centers and learn with 8, for this lack of room."""
    variables = {"bank": {"BANK_WORDS": str(TIGHT)}, "state": {"RLS_CENTERS": "8"}}
    for name, value in variables.get(request.param, {}).items():
        monkeypatch.setenv(name, value)
    if request.param == "released slot":
        counts = Device.service_counts
        monkeypatch.setattr(Device, "service_counts", lambda device: counts(device)[: len(COUNTS)])
    unit.lack = request.param.split()[-1]
    return unit.start(firmwares["tight" if unit.lack == "slot" else "exported"])


def test_a_push_that_would_stop_learning_is_refused_even_with_force(cramped):
    refusal = cramped.run("push", cramped.file(with_centers(9)), "--force", status=2).stderr
    assert "It has 9 centers, and learning has room for 8" in refusal
    most = shifted(with_centers(8), 5)
    assert cramped.facts("push", cramped.file(most))["not_learning"] is None
    assert cramped.stalled() == reading(most) + BOUND
    assert cramped.order("save")


def test_a_model_can_be_put_back_all_the_same_and_the_unit_says_what_stops_it(cramped):
    with open_device(port=cramped.port) as device:
        make_live(with_centers(9), device)
    cramped.order("teach", 90.0)
    assert cramped.facts("info")["models"][0]["obstacle"] == cramped.lack
    assert "Obstacle" in cramped.run("info").stdout
    with open_device(port=cramped.port) as device:
        service = device.service()
    assert service.last_obstacle == (cramped.lack if service.limits else None)
    assert cramped.facts("push", cramped.file(with_centers(10)))["not_learning"]


def test_a_calibration_grows_only_as_far_as_learning_has_room(unit, firmwares):
    sizes = {}
    for name, firmware in firmwares.items():
        (unit.folder / "unit.state").unlink(missing_ok=True)
        unit.start(firmware).calibrate(offset=1 + len(sizes) / 10, ripple=0.3)
        sizes[name], calibrated = len(unit.live().centers), reading(unit.live())
        assert unit.stalled() == calibrated + BOUND
        assert unit.order("save")
        assert unit.start(firmware).order("correction") == pytest.approx(BOUND, abs=0.01)
    assert sizes == {"exported": 9, "tight": 8}


def test_an_export_has_room_to_learn_with_all_the_centers_that_it_promises(unit, firmwares):
    unit.start(firmwares["exported"]).run("push", unit.file(with_centers(16)))
    assert unit.stalled() == reading(with_centers(16)) + BOUND


def test_a_unit_is_calibrated_and_rolled_back_in_the_midst_of_learning(unit, firmwares):
    start = reading(FACTORY)
    unit.start(firmwares["exported"]).order("teach", start + 1)
    assert unit.order("correction") != 0
    assert unit.order("save")
    assert unit.calibrate(offset=-3)["verdict"] == "adjusted"
    assert unit.stalled() == start - 3 + BOUND
    unit.order("teach", start - 2)
    unit.run("rollback")
    unit.order("teach")
    assert unit.stalled() == start + BOUND


@pytest.mark.parametrize("change", ["push", "calibrate", "push of itself"])
def test_a_change_that_comes_to_nothing_leaves_the_anchor_where_it_was(unit, firmwares, change):
    unit.start(firmwares["exported"]).calibrate(offset=3)
    stamp, calibrated = unit.stamp(), unit.live()
    assert unit.stalled() == reading(calibrated) + BOUND
    if change == "push of itself":
        unit.run("pull", "-o", unit.folder / "pulled.json")
        pulled = reading(load_model(unit.folder / "pulled.json"))
        assert pulled == pytest.approx(reading(calibrated) + BOUND, abs=0.01)
        unit.run("push", unit.folder / "pulled.json")
    else:
        unit.order("misread", 7.0)
        if change == "push":
            assert "undone" in unit.run("push", unit.file(FACTORY), "--force", status=1).stderr
        else:
            assert "The change is undone." in unit.calibrate(offset=-3, status=1)["reasons"]
    assert unit.start(unit.firmware).order("correction") == pytest.approx(BOUND, abs=0.01)
    assert unit.order("forget") == 0
    assert unit.start(unit.firmware).stamp() == stamp
    assert np.array_equal(compile_model(unit.live()).image, compile_model(calibrated).image)


def test_forgetting_stores_no_copy_of_a_factory_model(unit, firmwares):
    assert unit.start(firmwares["exported"]).stalled() == reading(FACTORY) + BOUND
    assert (unit.order("forget"), unit.order("correction")) == (0, 0)
    assert unit.start(unit.firmware).facts("info")["models"][0]["origin"] == "factory"


def test_a_calibration_is_kept_in_the_midst_of_learning_if_that_can_go_on(unit, firmwares):
    unit.start(firmwares["tight"]).calibrate(offset=3)
    unit.order("teach", reading(FACTORY) + 4)
    keeping = "--keep-calibration", "--records", unit.folder / "records"
    refusal = unit.run("push", unit.file(with_centers(9)), *keeping, status=2).stderr
    assert "learning has room for 8" in refusal
    unit.run("push", unit.file(replace(FACTORY, weights=1.2 * FACTORY.weights)), *keeping)
    assert unit.stalled() == reading(FACTORY) + 3 + BOUND


def test_history_holds_a_restored_model_to_its_certificate(unit, firmwares):
    def state():
        return unit.facts("history", *records)["units"][0]["state"]

    records = "--records", unit.folder / "records"
    unit.start(firmwares["exported"]).calibrate(offset=3)
    unit.stalled()
    unit.run("push", unit.file(with_centers(8)), "--keep-calibration", *records)
    assert state() == "in date"
    unit.run("rollback")
    assert state() == "in date, but has learned"
    assert unit.order("forget") == 0
    assert state() == "in date"
