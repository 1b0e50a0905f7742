"""Real firmware behind bootloaders, two wires and consoles."""

import numpy as np
import pytest

from rbfhil.api import load_model, predict
from rbfhil.boards import emulate
from rbfhil.calibrate.simulation import FACTORY_MODEL
from rbfhil.connect import open_device
from rbfhil.data import write_csv
from rbfhil.errors import DeviceError
from rbfhil.link import FaultyLine
from rbfhil.protocol.bootloaders import LEAVE_BOOTLOADER
from rbfhil.protocol.messages import Region
from rbfhil.verify import verify
from rbfhil.verify.samples import ordinary_inputs
from support.link import MODEL, arrange


@pytest.mark.parametrize(
    "quirks",
    [
        {"half_duplex": True, "turnaround": 0.002},
        {"lf_to_crlf": True, "longest_write": 64, "baud": 115_200},
    ],
    ids=["two wires", "console and bridge"],
)
def test_verify_passes(testbed, quirks):
    with FaultyLine(testbed.port, **quirks) as line, open_device(port=line.port) as device:
        assert verify(MODEL, device, ordinary_inputs(MODEL, 100))


def test_every_procedure_works_on_two_wires(cli, model_file, tmp_path, monkeypatch):
    monkeypatch.setattr("rbfhil.report.chart.Chart.data_uri", lambda _: "")
    model = load_model(model_file)
    inputs = np.linspace(*model.input_range, 8)
    rows = np.hstack([inputs, predict(model, inputs).outputs + 0.02])
    names = [item.name for item in (*model.inputs, *model.outputs)]
    write_csv(tmp_path / "points.csv", names, rows)
    points = "--points", tmp_path / "points.csv", "--tolerance", 0.01, "--yes"
    commands = [
        ("push", FACTORY_MODEL),
        ("verify", "--live"),
        ("record", "--samples", 20, "-o", tmp_path / "log.csv"),
        ("push", model_file, "--force"),
        ("calibrate", *points, "--records", tmp_path / "records"),
    ]
    wires = {"half_duplex": True, "echo": True}
    with emulate("native") as board, FaultyLine(board.port, baud=1_000_000, **wires) as line:
        for command in commands:
            result = cli(*command, "--port", line.port)
            assert result.exit_code == 0, result.output


def test_a_changed_byte_is_named_on_a_locked_unit(testbed):
    with open_device(port=testbed.port) as device:
        arrange(device, "LOCK")
    with (
        FaultyLine(testbed.port, cr_to_lf=True, lf_to_crlf=True) as line,
        open_device(port=line.port) as device,
    ):
        assert device.info.locked
        with pytest.raises(DeviceError, match="turns CR into LF"):
            device.read(Region.LIVE, 1, start=ord("\r"))


def test_a_unit_takes_the_order_to_leave_a_bootloader_for_no_damage(device):
    device.channel.port.write(LEAVE_BOOTLOADER)
    assert device.condition().damaged_frames == 0
