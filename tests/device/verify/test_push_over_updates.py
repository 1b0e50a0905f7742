"""A firmware update never costs a calibration in silence, and a unit can be made as new."""

import json
import shutil
import struct
import zlib
from contextlib import contextmanager, suppress
from dataclasses import replace

import pytest
from msgspec import structs

from rbfhil import deploy
from rbfhil.api import InputError, load_model, open_device, push_factory, save_model
from rbfhil.boards import emulate, find_board
from rbfhil.deploy import make_live, same_bits
from rbfhil.link.device import Device
from rbfhil.link.unit import Stamp
from rbfhil.protocol.messages import Origin, Trouble
from support.applications import FIXED_SOC, SOC, build_application, drifted_points, shifted

CALIBRATED, STAMP = shifted(SOC, 1), Stamp("calibration", "0003")
IN_MILLIAMPS = replace(SOC, inputs=(SOC.inputs[0], structs.replace(SOC.inputs[1], unit="mA")))
FALLING_BACK = {"soc": IN_MILLIAMPS, "flags": ("-DFALL_BACK_TO_FACTORY",)}
BETTER = shifted(SOC, 0.5)


class Killed(BaseException):
    """Nothing in the product handles it."""


class Unit:
    """One chip, which keeps its flash from one firmware to the next."""

    def __init__(self, cli, folder):
        self.folder, self.state, self._cli = folder, folder / "unit.state", cli

    @contextmanager
    def running(self, *fault, **options):
        firmware = build_application(*fault, **options)
        with emulate("native", firmware=firmware, state=self.state) as self.emulator:
            yield

    def run(self, command, *options):
        return self._cli(command, "--port", self.emulator.port, *options)

    def push(self, what, *options):
        if what != "--factory":
            save_model(what, self.folder / "new.json")
            what = self.folder / "new.json"
        return self.run("push", what, "--backups", self.folder / "backups", *options)

    def ask(self, question):
        with open_device(port=self.emulator.port) as device:
            return question(device)

    def backups(self):
        return [load_model(path) for path in sorted(self.folder.glob("backups/*/*.json"))]

    def keeps_calibration(self):
        record = self.ask(Device.stored_records)[0]
        return record.stamp == STAMP and same_bits(record.model(), CALIBRATED)


@pytest.fixture(autouse=True)
def no_charts(monkeypatch):
    monkeypatch.setattr("rbfhil.report.chart.Chart.data_uri", lambda _: "")


@pytest.fixture(scope="module")
def calibrated_state(tmp_path_factory):
    state = tmp_path_factory.mktemp("shipped") / "unit.state"
    with (
        emulate("native", firmware=build_application(), state=state) as emulator,
        open_device(port=emulator.port) as device,
    ):
        make_live(CALIBRATED, device, STAMP)
    return state


@pytest.fixture
def unit(cli, tmp_path, calibrated_state):
    unit = Unit(cli, tmp_path)
    shutil.copy(calibrated_state, unit.state)
    return unit


def cut_off(unit, *arguments):
    def stop(*_, **__):
        raise Killed

    with pytest.MonkeyPatch.context() as patch, suppress(Killed):
        patch.setattr(deploy, "verify_live", stop)
        unit.push(*arguments)


@pytest.mark.parametrize("update", [{"soc": IN_MILLIAMPS}, FALLING_BACK])
def test_a_record_that_cannot_run_is_pulled_and_only_force_replaces_it(unit, update):
    pulled, records = unit.folder / "pulled.json", ("--records", unit.folder / "records")
    points = drifted_points(unit.folder / "points.csv", IN_MILLIAMPS)
    with unit.running(**update):
        said = unit.run("pull", "-o", pulled).stdout
        assert f"does not run that model. It is from the {STAMP}" in said
        assert same_bits(load_model(pulled), CALIBRATED)
        assert f"can't run, from the {STAMP}" in " ".join(unit.run("info").stdout.split())
        for refused in (
            unit.push(IN_MILLIAMPS),
            unit.push("--factory"),
            unit.run("calibrate", "--points", points, "--tolerance", "1", "--yes", *records),
            unit.run("rollback", "--force", *records),
        ):
            assert (refused.exit_code, f"lose the unit's {STAMP}" in refused.stderr) == (2, True)
        for call in Device.revert, lambda device: make_live(IN_MILLIAMPS, device):
            with pytest.raises(InputError, match="would lose"):
                unit.ask(call)
        assert (unit.keeps_calibration(), unit.backups()) == (True, [])

        said = unit.push(shifted(IN_MILLIAMPS, 2), "--force").stdout
        assert f"It replaced the {STAMP}" in said
        assert "no model before" not in said
        (backup,) = unit.backups()
        assert same_bits(backup, CALIBRATED)


def test_an_undone_push_brings_the_record_back_even_after_interruptions(unit):
    new = shifted(FIXED_SOC, 2)
    with unit.running("baked_in", fixed=True, flags=FALLING_BACK["flags"]):
        before = unit.ask(Device.status)
        assert before.has_dormant_model
        cut_off(unit, new, "--force")
        cut_off(unit, new, "--force")
        undone = unit.push(new, "--force")
        assert (undone.exit_code, "The change was undone" in undone.stderr) == (1, True), (
            undone.output
        )
        assert unit.ask(Device.status) == before
        unit.emulator.reset()
        assert unit.ask(Device.status).trouble is Trouble.BREAKS_CONTRACT
        assert unit.keeps_calibration()


def test_a_locked_unit_gives_its_record(unit):
    with unit.running(locked=True):
        assert unit.keeps_calibration()


def test_a_record_from_a_later_release_is_backed_up_as_it_is(unit):
    state = bytearray(unit.state.read_bytes())
    start = state.index(b"RBFS")
    image_words, further_bytes = struct.unpack_from("<2I", state, start + 16)
    end = start + 24 + 4 * image_words + further_bytes
    struct.pack_into("<I", state, start + 8, 3)
    struct.pack_into("<I", state, start + 4, zlib.crc32(state[start + 8 : end]))
    unit.state.write_bytes(state)
    with unit.running():
        assert "from a newer rbfhil" in unit.run("pull", "-o", unit.folder / "pulled.json").stderr
        assert f"lose the unit's {STAMP}" in unit.push("--factory").stderr
        assert unit.push("--factory", "--force").exit_code == 0
    (backup,) = unit.folder.glob("backups/*/*")
    assert backup.read_bytes() == state[start:end]


def test_a_model_that_no_bank_holds_is_refused_before_it_is_staged(unit, monkeypatch):
    with unit.running(), open_device(port=unit.emulator.port) as device:
        about = device._about()
        assert 4 * about.bank_words == find_board("native").bank_bytes - 76
        monkeypatch.setattr(device, "_about", lambda: replace(about, bank_words=20))
        monkeypatch.setattr(device, "stage", None)
        with pytest.raises(InputError, match="a bank holds 80"):
            deploy.push(SOC, device, force=True)


def test_the_factory_model_takes_force_and_follows_later_firmware(unit):
    with unit.running():
        assert f"lose the unit's {STAMP}" in unit.push("--factory").stderr
        assert unit.keeps_calibration()
        cut_off(unit, "--factory", "--force")
        facts = json.loads(unit.push("--factory", "--json").stdout)
        assert (facts["passed"], facts["lost_calibration"]) == (True, STAMP.id)
        assert same_bits(load_model(facts["backup"]), CALIBRATED)
    with unit.running(soc=BETTER):
        assert same_bits(unit.ask(Device.live_model), BETTER)


def test_a_factory_model_that_the_application_does_not_follow_is_undone(unit):
    with unit.running("cached_pointer"):
        with pytest.raises(deploy.UndoneError, match="earlier model again"):
            unit.ask(lambda device: push_factory(device, force=True))
        assert unit.keeps_calibration()


def test_firmware_with_no_factory_model_refuses(unit):
    with emulate("native", state=unit.state) as unit.emulator:
        refused = unit.push("--factory", "--force")
        assert (refused.exit_code, "has no factory model" in refused.stderr) == (2, True)
        assert unit.keeps_calibration()
        assert "either MODEL or --factory" in unit.push(SOC, "--factory").stderr
        assert "either MODEL or --factory" in unit.run("push").stderr


def test_a_rollback_to_the_factory_model_stores_no_copy(cli, tmp_path):
    unit, records = Unit(cli, tmp_path), ("--records", tmp_path / "records")
    points = drifted_points(tmp_path / "points.csv", SOC)
    with unit.running():
        result = unit.run("calibrate", "--points", points, "--tolerance", "1", "--yes", *records)
        assert (result.exit_code, unit.ask(Device.status).origin) == (0, Origin.FLASH)
    with unit.running(soc=BETTER):
        assert unit.run("rollback", *records).exit_code == 0
        assert same_bits(unit.ask(Device.live_model), BETTER)
        assert "no longer holds" not in unit.run("history", *records).output
        assert "already" in unit.run("rollback", "--to", "1", "--as-found", *records).stdout
    with unit.running():
        assert same_bits(unit.ask(Device.live_model), SOC)
