"""Every fault ends in the clean run's bits or a clear error."""

import os
import signal
import threading
from contextlib import closing

import pytest

from rbfhil.connect import open_device
from rbfhil.errors import DeviceError, InputError
from rbfhil.link import Faults, FaultyLine
from rbfhil.link.channel import Channel
from rbfhil.link.device import Device
from rbfhil.link.errors import ConnectionLostError
from rbfhil.link.port import Port
from rbfhil.link.traffic import Traffic, decode
from rbfhil.verify import verify
from support.link import MODEL, Lesson, arrange, emulate_testbed, image_of, store

FAULTS = {
    **{name: Faults(**{name: 0.002}) for name in ("drop", "double", "flip", "insert")},
    **{name: Faults(**{name: 0.2}) for name in ("late", "repeat")},
}


@pytest.fixture
def line(testbed):
    with FaultyLine(testbed.port, seed=1, latest_seconds=0.02) as line:
        yield line


@pytest.mark.parametrize("fault", FAULTS)
def test_each_kind_of_fault_leaves_the_clean_bits(line, lesson, fault):
    line.faults = FAULTS[fault]
    with open_device(port=line.port) as device:
        assert lesson.bits_on(device) == lesson.clean_bits
        store(device, MODEL)
        assert image_of(device.live_model()) == image_of(MODEL)
        assert arrange(device).erases == 1
    assert line.injected[fault] >= 10


@pytest.mark.parametrize(("chance", "updates"), [(0.001, 5000), (0.01, 100)])
def test_all_faults_at_once_leave_the_clean_bits(line, chance, updates):
    lesson = Lesson(updates)
    line.faults = Faults(*[chance / 4] * 4, late=0.02, repeat=0.02)
    with open_device(port=line.port) as device:
        assert lesson.bits_on(device) == lesson.clean_bits
        assert device.retries > 10


def test_a_real_core_survives_them_too():
    lesson = Lesson(150)
    with (
        emulate_testbed("microbit") as emulator,
        FaultyLine(emulator.port, Faults.damage(0.002), baud=115_200) as line,
        open_device(port=line.port) as device,
    ):
        assert lesson.bits_on(device) == lesson.clean_bits
        assert device.condition().damaged_frames > 0


def test_a_doubled_update_would_be_noticed(device, lesson):
    def one_more():
        device.run(lesson.inputs[:1], lesson.targets[:1])

    assert lesson.bits_on(device, one_more) != lesson.clean_bits


def test_a_hopeless_line_fails_clearly(line, lesson):
    def ruin():
        line.faults = Faults.damage(0.5)

    with open_device(port=line.port, patience=0.5) as device:
        with pytest.raises(DeviceError, match="too noisy"):
            lesson.bits_on(device, ruin)
        with pytest.raises(DeviceError, match="has ended"):
            device.condition()
        line.faults = Faults()
        device.reconnect()
        assert lesson.bits_on(device) == lesson.clean_bits


def test_a_spell_of_deafness_is_waited_out(line, lesson):
    with open_device(port=line.port) as device:
        assert lesson.bits_on(device, lambda: line.deafen(0.3)) == lesson.clean_bits
        assert device.retries > 0


def test_a_cable_that_is_put_back_lets_the_run_finish(line, lesson):
    with open_device(port=line.port) as device:
        assert lesson.bits_on(device, lambda: line.plug_in(after=0.3)) == lesson.clean_bits


def test_a_cable_that_stays_out_is_an_error(line, lesson):
    with (
        open_device(port=line.port, patience=0.3) as device,
        pytest.raises(DeviceError, match="the port was lost"),
    ):
        lesson.bits_on(device, line.unplug)


def test_another_unit_behind_the_port_is_refused(line, lesson, tmp_path):
    with emulate_testbed(state=tmp_path / "other") as other, open_device(port=line.port) as device:
        with pytest.raises(DeviceError, match=f"this run began on {device.info.unique_id}"):
            lesson.bits_on(device, lambda: line.plug_in(other.port))
        with pytest.raises(DeviceError, match="has ended"):
            device.commit()


def test_a_reset_in_mid_run_never_passes(testbed, device, lesson):
    with pytest.raises(ConnectionLostError, match="was reset"):
        lesson.bits_on(device, testbed.reset)
    assert lesson.bits_on(device) == lesson.clean_bits


def test_a_reset_in_mid_commit_says_that_either_model_may_be_live(testbed, device):
    device.load(MODEL)
    device.check_contract(MODEL)  # With `force`, the next request is then the commit itself.
    testbed.reset()
    with pytest.raises(ConnectionLostError, match="the old model or the new one"):
        device.commit(force=True)


def test_a_board_that_restarts_when_its_port_opens_is_waited_for(testbed, line, lesson):
    line.deafen(0.5)
    restart = threading.Timer(0.1, testbed.reset)
    restart.start()
    with open_device(port=line.port) as device:
        assert lesson.bits_on(device) == lesson.clean_bits
        assert device.retries == 0
    restart.join()


def test_a_frozen_device_never_passes(testbed):
    def freeze(*_):
        os.kill(testbed.pid, signal.SIGSTOP)

    with (
        open_device(port=testbed.port, patience=0.3) as device,
        pytest.raises(DeviceError, match="the device has stopped"),
    ):
        verify(MODEL, device, progress=freeze)


def test_a_killed_emulator_is_reported_without_waiting(testbed, lesson):
    with closing(Port(lambda: testbed.port)) as port:
        device = Device(Channel(port, Traffic(), far_end_failure=testbed.failure))
        with pytest.raises(DeviceError, match="ended by SIGKILL"):
            lesson.bits_on(device, lambda: os.kill(testbed.pid, signal.SIGKILL))


def test_a_crash_is_reported_with_its_address():
    with (
        emulate_testbed("microbit") as emulator,
        open_device(port=emulator.port) as device,
        pytest.raises(ConnectionLostError, match="crashed at address 0x0000"),
    ):
        arrange(device, "CRASH")


def test_replies_left_from_an_earlier_connection_are_skipped(testbed, lesson, monkeypatch):
    with open_device(port=testbed.port) as earlier:
        earlier.load(MODEL)
        earlier.run(lesson.inputs)
        lines = [line.split() for line in earlier.channel.traffic.recent]
    leftovers = b"".join(bytes.fromhex(data) for _, direction, data in lines if direction == "<")
    read = Port.read
    # They come between any two frames, so each request meets an old reply with its own number.
    monkeypatch.setattr(Port, "read", lambda port: read(port).replace(b"\0\0", b"\0" + leftovers))
    with open_device(port=testbed.port) as device:
        assert lesson.bits_on(device) == lesson.clean_bits


def test_a_slow_core_causes_no_retries(testbed):
    lesson = Lesson(150)
    with FaultyLine(testbed.port, baud=115_200) as line, open_device(port=line.port) as device:
        arrange(device, "PREDICT_MILLISECONDS", 12)
        assert lesson.bits_on(device) == lesson.clean_bits
        assert device.retries == 0


def test_the_application_may_log_on_the_same_line(testbed, lesson, tmp_path):
    with open_device(port=testbed.port, traffic=tmp_path / "log") as device:
        arrange(device, "LOG")
        assert lesson.bits_on(device) == lesson.clean_bits
        assert device.retries == 0
    shown = "\n".join(decode((tmp_path / "log").read_text().splitlines()))
    for expected in "#0 Hello", "#0 Identity version=1", "Run mode=1", "sensor: 21.5 C", "Goodbye":
        assert expected in shown


def test_a_request_too_long_for_a_frame_is_refused_and_leaves_the_link_usable(device):
    with pytest.raises(InputError, match="at most 100 words"):
        device.custom(bytes(401))
    assert device.custom(bytes(400))


def test_calls_may_come_between_a_streams_batches(device, lesson):
    assert lesson.bits_on(device, device.condition) == lesson.clean_bits


def test_an_abandoned_stream_leaves_the_link_usable(device, lesson):
    device.stage(lesson.network)
    next(device.stream(lesson.inputs))
    assert lesson.bits_on(device) == lesson.clean_bits


def test_sequence_numbers_wrap_amid_faults(line, lesson, monkeypatch):
    monkeypatch.setattr("rbfhil.protocol.session._FIRST_SEQUENCE", 0xFFFF - 20)
    line.faults = Faults(flip=0.002, late=0.1, repeat=0.1)
    with open_device(port=line.port) as device:
        assert lesson.bits_on(device) == lesson.clean_bits
