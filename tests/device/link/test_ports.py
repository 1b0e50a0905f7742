"""Ports of every kind, and ports with the wrong thing behind them."""

import os
import shutil
import socket
import subprocess
import threading
import time
import tty
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from select import select
from types import SimpleNamespace

import pytest
import serial
from msgspec import structs
from serial import rfc2217

from rbfhil.connect import open_device
from rbfhil.errors import DeviceError, InputError
from rbfhil.link.channel import Channel
from rbfhil.link.device import Device
from rbfhil.link.port import Port
from rbfhil.link.traffic import Traffic
from rbfhil.protocol.messages import Contents, Identity, Outputs
from rbfhil.protocol.packets import unpack
from rbfhil.verify import verify
from support.link import MODEL


@contextmanager
def repeating(step):
    finished = threading.Event()

    def repeat():
        while not finished.is_set():
            step()

    thread = threading.Thread(target=repeat)
    thread.start()
    try:
        yield
    finally:
        finished.set()
        thread.join()


@contextmanager
def new_pty():
    """Gives the far end's descriptor, and the name of the port."""
    far, near = os.openpty()
    tty.setraw(near)
    os.set_blocking(far, False)
    try:
        yield far, os.ttyname(near)
    finally:
        os.close(far)
        os.close(near)


@contextmanager
def pty_to(port):
    def carry():
        if select([far], [], [], 0)[0]:
            device.write(os.read(far, 4096))
        os.write(far, device.read())

    with new_pty() as (far, name), closing(Port(lambda: port)) as device, repeating(carry):
        yield name


def fail_to_open(port, kind=DeviceError):
    with pytest.raises(kind) as caught, open_device(port=port, patience=0.3):
        pass
    return str(caught.value)


def test_a_pty_works_and_a_second_opener_is_told(testbed, lesson):
    with pty_to(testbed.port) as name, open_device(port=name) as device:
        assert "another program has it open" in fail_to_open(name)
        assert lesson.bits_on(device) == lesson.clean_bits


def test_the_port_may_come_back_under_another_name(testbed, lesson):
    with ExitStack() as cable:
        first = cable.enter_context(pty_to(testbed.port))
        with pty_to(testbed.port) as second, closing(Port(iter([first, second]).__next__)) as port:
            device = Device(Channel(port, Traffic()))
            assert lesson.bits_on(device, cable.close) == lesson.clean_bits
            assert port.name == second


@contextmanager
def ser2net(path):
    with socket.create_server(("127.0.0.1", 0)) as spare:
        number = spare.getsockname()[1]
    settings = [
        "connection: &board",
        f"  accepter: telnet(rfc2217),tcp,127.0.0.1,{number}",
        f"  connector: serialdev,{path},115200n81,local",
    ]
    command = ["ser2net", "-n", "-u", "-Y", "#".join(settings)]
    with subprocess.Popen(command) as server:
        try:
            listening = f"0100007F:{number:04X} 00000000:0000 0A"
            while server.poll() is None and listening not in Path("/proc/net/tcp").read_text():
                time.sleep(0.01)
            yield f"rfc2217://127.0.0.1:{number}"
        finally:
            server.kill()


@pytest.mark.skipif(not shutil.which("ser2net"), reason="ser2net is not on the PATH")
@pytest.mark.filterwarnings("ignore::DeprecationWarning:serial")
def test_a_remote_board_works_through_ser2net(testbed, lesson):
    with pty_to(testbed.port) as name, ser2net(name) as url, open_device(port=url) as device:
        assert lesson.bits_on(device) == lesson.clean_bits
        assert device.retries == 0


@contextmanager
def forgetful_server(port, unanswered):
    """An RFC 2217 server before `port`, which never sends the confirmations in `unanswered`."""

    def confirm(data):
        if not (data.startswith(rfc2217.IAC + rfc2217.SB) and data[3:4] in unanswered):
            client.sendall(data)

    def carry():
        nonlocal client, manager
        if client is None and select([listener], [], [], 0.01)[0]:
            client = stack.enter_context(listener.accept()[0])
            settings = stack.enter_context(serial.serial_for_url("loop://"))
            manager = rfc2217.PortManager(settings, SimpleNamespace(write=confirm))
        if client is not None:
            with suppress(ConnectionError):
                if select([client], [], [], 0)[0]:
                    device.write(b"".join(manager.filter(client.recv(4096))))
                client.sendall(b"".join(manager.escape(device.read())))

    client = manager = None
    with ExitStack() as stack:
        listener = stack.enter_context(socket.create_server(("127.0.0.1", 0)))
        device = stack.enter_context(closing(Port(lambda: port)))
        with repeating(carry):
            yield f"rfc2217://127.0.0.1:{listener.getsockname()[1]}"


@pytest.mark.filterwarnings("ignore::DeprecationWarning:serial")
def test_a_server_need_not_confirm_a_purge_or_the_modem_lines(testbed):
    unanswered = rfc2217.SERVER_PURGE_DATA, rfc2217.SERVER_SET_CONTROL
    with forgetful_server(testbed.port, unanswered) as url, open_device(port=url) as device:
        assert verify(MODEL, device)


@pytest.mark.filterwarnings("ignore::DeprecationWarning:serial")
def test_a_server_that_confirms_no_baud_rate_gets_a_remedy(testbed):
    with forgetful_server(testbed.port, [rfc2217.SERVER_SET_BAUDRATE]) as url:
        assert "use socket://" in fail_to_open(f"{url}?timeout=0.5")


def test_a_silent_port_names_what_to_check():
    with new_pty() as (_, name):
        assert "runs rbfhil's firmware at 115200 baud" in fail_to_open(name)


def test_an_echo_is_not_taken_for_a_device():
    assert "only echoes" in fail_to_open("loop://")


def test_a_chattering_port_is_quoted():
    def chatter():
        with suppress(BlockingIOError):
            os.write(far, b"$GPGGA,123519,4807.038,N\r\n" * 10)

    with new_pty() as (far, name), repeating(chatter):
        assert "$GPGGA" in fail_to_open(name)


def test_a_port_that_never_drains_is_given_up(monkeypatch):
    monkeypatch.setattr("rbfhil.link.port._WRITE_SECONDS", 0.1)
    with new_pty() as (_, name), serial.Serial(name) as flow_control:
        flow_control.set_output_flow_control(False)
        assert "takes no more bytes" in fail_to_open(name)


def test_a_port_that_cannot_be_opened_says_why(tmp_path):
    (tmp_path / "file").touch()
    assert "no such port" in fail_to_open(str(tmp_path / "ttyACM0"))
    assert "not a serial port" in fail_to_open(str(tmp_path / "file"))
    assert "socket://HOST:NUMBER" in fail_to_open("socket://127.0.0.1", InputError)
    assert "not known" in fail_to_open("nonsense://", InputError)
    with socket.socket() as unserved:
        unserved.bind(("127.0.0.1", 0))
        assert "refused" in fail_to_open(f"socket://127.0.0.1:{unserved.getsockname()[1]}")


def test_a_user_without_permission_is_told_the_cure(tmp_path, monkeypatch):
    def deny(*_):
        raise PermissionError(13, "Permission denied")

    with monkeypatch.context() as patch:  # Permissions would not stop root.
        patch.setattr(os, "open", deny)
        assert "usermod -aG dialout" in fail_to_open(str(tmp_path / "ttyACM0"))


@pytest.mark.parametrize(
    ("body", "changes", "message"),
    [
        (Outputs, {"data": b""}, "one result for each"),
        (Outputs, {"data": bytes(8)}, "one result for each"),
        (Contents, {"data": b""}, "gave 0 words"),
        (Identity, {"version": 2}, "speaks protocol 2"),
        (Identity, {"data": b"native\0\0"}, "handshake is incomplete"),
    ],
)
def test_a_sound_frame_with_results_missing_never_passes(
    testbed, monkeypatch, body, changes, message
):
    def tampered(raw):
        packet = unpack(raw)
        if isinstance(packet.body, body):
            return replace(packet, body=structs.replace(packet.body, **changes))
        return packet

    monkeypatch.setattr("rbfhil.protocol.session.unpack", tampered)
    with pytest.raises(DeviceError, match=message), open_device(port=testbed.port) as device:
        verify(MODEL, device)
