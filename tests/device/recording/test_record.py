import itertools
import json
import os
import signal
import subprocess
import sys
import time
from dataclasses import replace

import numpy as np
import pytest

from rbfhil.boards import emulate
from rbfhil.cli.info import _listed
from rbfhil.connect import open_device
from rbfhil.data import read_table
from rbfhil.errors import CheckFailedError, DeviceError, InputError
from rbfhil.instruments import Bench, ReadingError, Reference
from rbfhil.link import FaultyLine
from rbfhil.link.snapshots import Signal
from rbfhil.recording import record
from rbfhil.recording.log import Log
from rbfhil.report.chart import axis_label
from support.applications import build_application
from support.full_disk import room_for
from support.instruments import MockBalance, MockMeter, MockPrinter


@pytest.fixture(scope="module")
def board():
    with emulate("native") as emulator:
        yield emulator


@pytest.fixture
def device(board):
    with open_device(port=board.port) as device:
        yield device


@pytest.fixture
def log(tmp_path):
    return tmp_path / "logs" / "log.csv"


def rows_of(log):
    text = log.read_text(encoding="utf-8")
    assert text.endswith("\n")
    lines = [line for line in text.splitlines() if not line.startswith("#")]
    return np.genfromtxt(lines[1:], delimiter=",", ndmin=2)


def once_after(count, action):
    """A progress callback that acts once, when that many samples have come."""
    seen = []

    def progress(label, done, total):
        if done >= count and not seen:
            seen.append(done)
            action()

    progress.seen = seen
    return progress


@pytest.mark.parametrize("name", ["native", "microbit"])
def test_a_blank_units_sweep_is_logged_beside_the_true_pressure(cli, log, name):
    result = cli("record", "--qemu", name, "--simulate", 0, "--samples", 110, "-o", log, "--json")
    facts = json.loads(result.stdout)
    assert facts["columns"] == ["time (s)", "bridge (mV)", "ambient (°C)", "pressure (kPa)"]
    assert (facts["samples"], facts["paired"]) == (110, 110)
    seconds, bridge, ambient, pressure = rows_of(log).T
    load, warmth = pressure / 200, ambient - 25
    law = 0.03 * warmth + 40 * (1 - 0.002 * warmth) * load * (1.12 - 0.12 * load)
    assert bridge == pytest.approx(law, abs=0.03)
    assert np.ptp(pressure) > 180
    assert np.median(np.diff(seconds)) == pytest.approx(0.01, abs=0.002)


def test_seconds_and_rate(device, log):
    recording = record(device, log, seconds=0.6, rate=20)
    assert np.median(np.diff(rows_of(log)[:, 0])) == pytest.approx(0.05, abs=0.011)
    assert 0.4 < recording.seconds < 0.6
    assert (recording.paired, recording.dropped) == (None, 0)


def test_a_locked_application_is_recorded_under_its_own_names(log):
    with open_device(qemu="native", firmware=build_application(locked=True)) as device:
        recording = record(device, log, samples=5, name="soc")
    assert [column.split()[0] for column in recording.columns] == ["time", "volts", "amps"]


def test_firmware_with_only_a_sense_hook_is_asked(device, log, monkeypatch):
    Bench(device, 0).apply(100, 25)
    monkeypatch.setattr(type(device), "signals", None)
    assert record(device, log, samples=20, rate=50).columns[1:] == ("sensor_1", "sensor_2")
    assert rows_of(log)[-1, 1:] == pytest.approx([21.2, 25], abs=0.15)


def test_a_meter_is_paired_in_time_and_train_reads_the_log(cli, device, log):
    started, times = time.monotonic(), []
    with MockMeter(lambda: time.monotonic() - started, seconds=0.03) as meter:
        meter.replies += ["0", "+9.9E37"]
        recording = record(
            device,
            log,
            samples=150,
            reference=Reference(meter.port, query="READ?"),
            targets=["clock (kPa)"],
            progress=lambda _, done, total: times.append((done, time.monotonic() - started)),
        )
    rows = rows_of(log)
    first_sample_at = min(at - rows[done - 1, 0] for done, at in times if done)
    paired = rows[np.isfinite(rows[:, 3])]
    assert np.median(paired[:, 3] - paired[:, 0]) == pytest.approx(first_sample_at, abs=0.02)
    assert 5 < recording.paired == len(paired) < 60
    assert "# reference: ACME, DMM-65, SN0042" in log.read_text(encoding="utf-8")
    result = cli("train", log, "--target", "clock", "-o", log.with_suffix(".json"))
    assert result.exit_code == 0, result.output
    model = json.loads(log.with_suffix(".json").read_text(encoding="utf-8"))
    assert {each["name"].split()[0] for each in model["inputs"]} <= {"bridge", "ambient"}


def test_a_reference_in_another_unit_stops_the_run_before_it_starts(device, log):
    with MockBalance(lambda: 5.0) as balance:
        reference = Reference(balance.port, sics=True)
        with pytest.raises(ReadingError, match=r"should read in kPa.*--target"):
            record(device, log, samples=5, reference=reference)
        assert not log.exists()
        recording = record(device, log, samples=30, reference=reference, targets=["load"])
        assert recording.columns[-1] == "load (g)"
        balance.stable = False
        with pytest.raises(CheckFailedError, match=r"not stable.*holds the 30 samples"):
            record(device, log, samples=30, reference=reference, targets=["load"], force=True)


def test_dropped_samples_are_counted_and_marked(log):
    with open_device(qemu="microbit") as device:  # It keeps 15 snapshots.
        pause = once_after(30, lambda: time.sleep(1))
        recording = record(device, log, samples=60, simulate=3, progress=pause)
    gaps = [line for line in log.read_text(encoding="utf-8").splitlines() if "# gap" in line]
    assert len(gaps) == recording.gaps >= 1
    assert sum(int(line.split()[2]) for line in gaps) == recording.dropped > 0
    assert len(rows_of(log)) == len(read_table(log)) == 60


def test_a_cable_that_is_put_back_loses_nothing(board, log):
    with FaultyLine(board.port) as line, open_device(port=line.port) as device:
        pull = once_after(30, lambda: line.plug_in(after=0.3))
        recording = record(device, log, samples=80, simulate=0, progress=pull)
    assert recording.dropped == 0
    assert set(np.abs(np.diff(rows_of(log)[:, 3]))) <= {0, 4}


def test_a_cable_that_stays_out_leaves_every_sample(board, log):
    with (
        FaultyLine(board.port) as line,
        open_device(port=line.port, patience=0.3) as device,
        MockMeter(lambda: 1.0, seconds=0.4) as slow,
    ):
        pull = once_after(30, line.unplug)
        with pytest.raises(DeviceError, match=r"port was lost.*log.csv holds the \d+ samples"):
            record(
                device,
                log,
                samples=999,
                reference=Reference(slow.port, query="READ?"),
                progress=pull,
            )
    assert len(rows_of(log)) >= pull.seen[0]


def test_a_reset_is_a_gap(board, device, log):
    recording = record(device, log, samples=60, progress=once_after(30, board.reset))
    assert (recording.samples, recording.gaps) == (60, 1)
    assert np.all(np.diff(rows_of(log)[:, 0]) > 0)
    assert "# gap: the connection was lost" in log.read_text(encoding="utf-8")


def test_a_sweep_goes_on_after_a_reset(board, device, log):
    recording = record(device, log, samples=90, simulate=0, progress=once_after(30, board.reset))
    assert (recording.samples, recording.gaps) == (90, 1)
    _, bridge, _, pressure = rows_of(log).T
    assert bridge == pytest.approx(pressure / 5, abs=3)


def test_a_gauge_with_seven_data_bits_is_logged_only_in_its_framing(cli, board, log):
    with MockPrinter(lambda: 150, "{:.2f} kPag") as gauge:
        gauge.parity = "E"
        options = "--port", board.port, "--samples", 30, "-o", log, "--reference-port", gauge.port
        refused = cli("record", *options)
        assert (refused.exit_code, log.exists()) == (1, False)
        assert "--reference-framing 7E1" in " ".join(refused.stderr.split())
        result = cli("record", *options, "--reference-framing", "7E1", "--reference-unit", "kPag")
    assert result.exit_code == 0, result.output
    assert np.nanmin(rows_of(log)[:, 3]) == np.nanmax(rows_of(log)[:, 3]) == 150


def test_two_kinds_of_line_in_turn_make_no_log(device, log):
    with MockPrinter(itertools.cycle(["T=23.4", "RH=45.2"]).__next__, "{}") as printer:
        with pytest.raises(ReadingError, match="one kind of line"):
            record(device, log, samples=5, reference=Reference(printer.port), targets=["t"])
        assert not log.exists()


def test_ctrl_c_while_rows_are_written_loses_and_doubles_none(device, log, monkeypatch):
    write, given = Log.write, []

    def interrupted(self, rows):
        given.extend(rows)
        if rows and len(given) == len(rows):
            signal.raise_signal(signal.SIGINT)
        write(self, rows)

    monkeypatch.setattr(Log, "write", interrupted)
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    with pytest.raises(KeyboardInterrupt, match=r"holds the \d+ samples"):
        record(device, log, samples=9999)
    signal.signal(signal.SIGINT, handler)
    assert len(rows_of(log)) == len(given) > 0


@pytest.mark.parametrize(("stop", "status"), [("SIGINT", 0), ("SIGTERM", 0), ("SIGKILL", -9)])
def test_a_signal_ends_the_command_with_a_whole_log(board, log, stop, status):
    command = [sys.executable, "-m", "rbfhil", "record", "--port", board.port, "-o", log]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        while process.poll() is None and not (log.exists() and log.stat().st_size):
            time.sleep(0.02)
        os.kill(process.pid, signal.Signals[stop])
        assert process.wait(20) == status
        assert status or f"Samples  {len(rows_of(log))} in" in process.stdout.read()
    assert len(rows_of(log)) > 0


def test_a_full_disk_leaves_whole_rows(device, log):
    with room_for(3000), pytest.raises(InputError, match=r"cannot write.*holds the") as failure:
        record(device, log, samples=9999)
    assert f"the {len(rows_of(log))} samples" in str(failure.value)


def test_an_earlier_log_is_replaced_only_by_force(cli, board, log):
    options = "--port", board.port, "--samples", 3, "-o", log
    assert cli("record", *options).exit_code == 0
    first = log.read_bytes()
    assert (cli("record", *options).exit_code, log.read_bytes()) == (2, first)
    assert cli("record", *options, "--force", "--name", "aux").exit_code == 2
    assert log.read_bytes() == first
    assert cli("record", *options, "--force", "--samples", 1).exit_code == 0
    assert len(rows_of(log)) == 1


@pytest.mark.parametrize(
    "options",
    [
        {"rate": 0},
        {"seconds": float("nan")},
        {"targets": ["load"]},
        {"targets": ["Bridge"], "reference": Reference(command="echo 1")},
        {"targets": ["(g)"], "reference": Reference(command="echo 1")},
        {"simulate": 3, "reference": Reference(command="echo 1")},
    ],
)
def test_options_that_make_no_sense(device, log, options):
    with pytest.raises(InputError):
        record(device, log, samples=1, **options)
    assert not log.exists()


def test_a_real_board_is_never_swept(device, log):
    device.info = replace(device.info, features=type(device.info.features)(0))
    with pytest.raises(InputError, match="needs an emulated board"):
        record(device, log, simulate=3)


@pytest.mark.parametrize(
    ("name", "unit", "heading"),
    [
        ("cell (mV)", "mV", "cell (mV)"),
        ("cell [mV]", "mV", "cell [mV]"),
        ("cell, mV", "mV", "cell, mV"),
        ("oven (degC)", "°C", "oven (degC)"),
        ("flow (sccm)", "sccm", "flow [sccm]"),
        ("cell (left)", "mV", "cell (left) (mV)"),
    ],
)
def test_a_heading_has_its_unit_once(log, name, unit, heading):
    assert Log(log, [Signal(name, unit)], [], {}, force=False).columns[1] == heading


def test_nor_do_other_labels_repeat_a_unit():
    assert axis_label("cell, mV", "mV") == "cell, mV"
    assert _listed([Signal("cell (mV)", "mV")]) == "cell [mV]"


def test_a_name_with_its_unit_and_one_without_are_one_column(log):
    with pytest.raises(InputError, match="two columns"):
        Log(log, [Signal("cell (mV)", "mV")], [Signal("cell", "mV")], {}, force=False)


def test_names_from_firmware_stay_text(log):
    sensors = [Signal("=1+1", ""), Signal("a,\nb", "µS/cm at 25 °C")]
    assert Log(log, sensors, [], {"unit": "x,=1\ny"}, force=False)._head == (
        '# unit: x, =1 y\ntime (s),\'=1+1,"a, b [µS/cm at 25 °C]"\n'
    )
