"""A unit in an emulator is known for one, even if its firmware never says so."""

import json
import shutil

import numpy as np
import pytest

from rbfhil.api import open_device
from rbfhil.boards import build, emulate, leads_to_emulator
from rbfhil.data import write_csv
from rbfhil.export import export
from rbfhil.link import FaultyLine
from rbfhil.model import formula
from support.applications import HEAT, SOURCE
from support.processes import run


@pytest.fixture(scope="module")
def unaware(tmp_path_factory):
    project = shutil.copytree(SOURCE.with_name("small"), tmp_path_factory.mktemp("unit") / "small")
    export(HEAT, project / "src", name="heat", unit=True)
    main = project / "src" / "main.c"
    main.write_text(main.read_text().replace("board_is_emulated()", "false"))
    return build("native", project=project)


def test_another_process_gives_it_a_certificate_that_says_emulated(unaware, tmp_path):
    counts = np.linspace(*HEAT.input_range, 8)
    rows = np.hstack([counts, formula.evaluate(HEAT, counts)])
    write_csv(tmp_path / "points.csv", ["counts", "celsius"], rows)
    options = ["--points", "points.csv", "--tolerance", "0.5", "--yes", "--records", "records"]
    with emulate("native", firmware=unaware) as emulator:
        run("rbfhil", "calibrate", "--port", emulator.port, *options, cwd=tmp_path)
    (certificate,) = tmp_path.glob("records/*/*.html")
    assert "This unit is emulated" in certificate.read_text("utf-8")
    assert json.loads(certificate.with_suffix(".json").read_bytes())["unit"]["emulated"]


def test_it_stays_emulated_when_a_command_starts_it_and_reconnects(unaware):
    with open_device(qemu="native", firmware=unaware) as device:
        device.reconnect()
        assert device.info.emulated


def test_only_a_running_emulators_own_port_leads_to_one(unaware):
    with emulate("native", firmware=unaware) as emulator:
        assert leads_to_emulator(emulator.port.replace("127.0.0.1", "localhost"))
        assert not leads_to_emulator(emulator.port.replace("127.0.0.1", "127.0.0.2"))
    assert not leads_to_emulator(emulator.port)


def test_with_no_evidence_a_unit_is_not_called_hardware(unaware):
    with (
        emulate("native", firmware=unaware) as emulator,
        FaultyLine(emulator.port) as line,
        open_device(port=line.port) as device,
    ):
        assert (device.info.emulated, device.where) == (False, f"a unit on {line.port}")
        for name, is_hardware in ("/dev/pts/3", False), ("/dev/ttyACM0", True), ("COM3", True):
            device.channel.port.name = name
            assert ("hardware" in device.where) == is_hardware
