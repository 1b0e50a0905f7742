"""The real firmware of each release, built from the repository's history, with today's host."""

import os
import subprocess
import sys
from functools import cache
from pathlib import Path

import pytest

from rbfhil.boards import emulate, project_root
from rbfhil.calibrate import load_record
from rbfhil.calibrate.archive import is_live
from rbfhil.calibrate.simulation import FACTORY_MODEL
from rbfhil.conformance.models import logarithmic, random_model, tables, with_end_slopes
from rbfhil.connect import open_device
from rbfhil.deploy import same_bits
from rbfhil.link.info import FirmwareTooOldError
from rbfhil.link.unit import Stamp
from rbfhil.model.file import load_model
from rbfhil.protocol.messages import Origin, Region, Trouble
from support.applications import HEAT, SOC, build_application, drifted_points
from support.link import store
from support.processes import run
from support.vectors import crc32, words

FIRST, SECOND = "ac602dc", "8d8f2ff"
BUILD = "from rbfhil.boards import build; print(build('native'))"


@pytest.fixture(scope="module")
def firmware_of(tmp_path_factory):
    @cache
    def build(release):
        """By that release's own host. The cache of builds makes it quick after the first time."""
        command = ["git", "archive", release, "firmware", "host", "platformio.ini"]
        try:
            archive = subprocess.run(command, cwd=project_root(), capture_output=True, check=True)
        except (OSError, subprocess.CalledProcessError):
            pytest.skip(f"the history of this checkout does not have the release {release}")
        folder = tmp_path_factory.mktemp(release)
        run("tar", "-x", cwd=folder, input=archive.stdout)
        own_host = os.environ | {"PYTHONPATH": str(folder / "host")}
        return Path(run(sys.executable, "-c", BUILD, cwd=folder, env=own_host).strip())

    return build


def live_words(device):
    condition = device.condition()
    count = condition.live_image_words + -(-condition.live_description_bytes // 4)
    return device.read(Region.LIVE, count).tolist()


@pytest.mark.parametrize("release", [FIRST, SECOND])
def test_it_serves_every_command_and_its_flash_outlasts_an_update(
    firmware_of, release, cli, tmp_path, monkeypatch
):
    monkeypatch.setattr("rbfhil.report.chart.Chart.data_uri", lambda _: "")
    state, pulled, records = tmp_path / "unit", tmp_path / "pulled.json", tmp_path / "records"
    points = drifted_points(tmp_path / "points.csv", load_model(FACTORY_MODEL))
    with emulate("native", firmware=firmware_of(release), state=state) as emulator:
        for command in [
            ("verify", FACTORY_MODEL, "--learn", "nlms"),
            ("push", FACTORY_MODEL),
            ("info",),
            ("pull", "-o", pulled),
            ("calibrate", "--points", points, "--tolerance", "1", "--yes", "--records", records),
        ]:
            result = cli(*command, "--port", emulator.port)
            assert result.exit_code == 0, result.output
        with open_device(port=emulator.port) as device:
            assert (device.gives_records, device.info.image_version) == (
                False,
                1 if release == FIRST else 2,
            )
            left = live_words(device)
    assert same_bits(load_model(pulled), load_model(FACTORY_MODEL))
    (record,) = map(load_record, records.glob("*/*.json"))
    assert record.verdict == "adjusted"
    with emulate("native", state=state) as emulator, open_device(port=emulator.port) as device:
        status = device.status()
        assert (status.origin, status.trouble) == (Origin.FLASH, Trouble.NONE)
        assert status.stamp == (None if release == FIRST else record.stamp_as_left)
        assert live_words(device) == left
        assert is_live(record.new_model, device.stored_model())


@pytest.mark.parametrize("release", [FIRST, SECOND])
def test_it_is_refused_a_logarithmic_output_by_name(firmware_of, release):
    gas = logarithmic(random_model(1, 2))
    with open_device(qemu="native", firmware=firmware_of(release)) as device:
        for model in gas, with_end_slopes(gas):
            with pytest.raises(FirmwareTooOldError, match=r"for log\(y0\)\."):
                device.load(model)


def test_the_first_release_s_record_goes_to_the_model_that_can_run_it(firmware_of, tmp_path):
    for firmware in firmware_of(FIRST), build_application():
        with (
            emulate("native", firmware=firmware, state=tmp_path / "unit") as emulator,
            open_device(port=emulator.port) as device,
        ):
            if device.names == ("model",):
                store(device, HEAT)
                continue
            assert device.status().is_as_new
            device.select("heat")
            assert device.status().origin is Origin.FLASH


def test_the_second_release_loads_today_s_record(firmware_of, tmp_path):
    stamp = Stamp("calibration", "0003")
    with emulate("native", state=tmp_path / "unit") as unit, open_device(port=unit.port) as device:
        device.load(SOC)
        device.commit(stamp)
    with (
        emulate("native", firmware=firmware_of(SECOND), state=tmp_path / "unit") as unit,
        open_device(port=unit.port) as device,
    ):
        assert (device.status().stamp, same_bits(device.live_model(), SOC)) == (stamp, True)


@pytest.mark.parametrize("release", [FIRST, SECOND])
def test_a_record_that_it_can_neither_run_nor_give_takes_force(firmware_of, release, cli, tmp_path):
    state = tmp_path / "unit"
    with emulate("native", state=state) as unit, open_device(port=unit.port) as device:
        store(device, SOC)
    flash = state.read_bytes()
    start, checked = flash.index(b"RBFS") + 4, words(1, 1, 1, 0) + b"junk"
    state.write_bytes(flash[:start] + words(crc32(checked)) + checked + flash[start + 24 :])
    with emulate("native", firmware=firmware_of(release), state=state) as emulator:
        port = "--port", emulator.port
        assert "Update the firmware" in cli("pull", "-o", tmp_path / "pulled.json", *port).stderr
        refused = cli("push", FACTORY_MODEL, *port)
        assert (refused.exit_code, "Update the firmware" in refused.stderr) == (2, True)
        forced = cli("push", FACTORY_MODEL, "--force", *port)
        assert (forced.exit_code, "There is no backup" in forced.stdout) == (0, True)


@pytest.mark.parametrize("release", [FIRST, SECOND])
def test_it_is_refused_a_table_by_name(firmware_of, release):
    with open_device(qemu="native", firmware=firmware_of(release)) as device:
        assert device.info.most_entries() == 0
        for table in tables().values():
            with pytest.raises(FirmwareTooOldError, match=r"for its table\."):
                device.load(table)
