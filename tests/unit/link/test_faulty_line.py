"""The line in front of loop://, which sends back whatever it gets."""

import socket
import time

import pytest

from rbfhil.errors import DeviceError, InputError
from rbfhil.link import Faults, FaultyLine
from rbfhil.link.faulty_line import Cable, Quirks


def connect(line):
    host, number = line.port.removeprefix("socket://").split(":")
    assert host == "127.0.0.1"
    return socket.create_connection((host, int(number)), timeout=10)


def round_trip(client, data):
    client.sendall(data)
    with client.makefile("rb") as stream:
        return stream.read(len(data))


def test_it_serves_one_client_after_another():
    with FaultyLine("loop://") as line:
        for text in b"first", b"second":
            with connect(line) as client:
                assert round_trip(client, text) == text


def test_faults_strike_both_ways_and_can_be_changed():
    with FaultyLine("loop://", Faults(flip=1)) as line, connect(line) as client:
        assert round_trip(client, b"0123456789") != b"0123456789"
        assert line.injected == {"flip": 20}
        line.faults = Faults()
        assert round_trip(client, b"0123456789") == b"0123456789"


def test_it_is_never_faster_than_its_baud_rate():
    with FaultyLine("loop://", baud=9600) as line, connect(line) as client:
        started = time.monotonic()
        round_trip(client, bytes(96))
        assert time.monotonic() - started >= 0.1


def test_a_deaf_line_loses_what_was_sent_meanwhile():
    with FaultyLine("loop://") as line, connect(line) as client:
        line.deafen(0.5)
        client.sendall(b"lost")
        time.sleep(0.5)
        assert round_trip(client, b"kept") == b"kept"


def test_unplugged_it_hangs_up_and_refuses():
    with FaultyLine("loop://") as line:
        with connect(line) as client:
            round_trip(client, b"x")
            line.unplug()
            assert client.recv(1) == b""
        with pytest.raises(ConnectionRefusedError):
            connect(line)
        line.plug_in()
        with connect(line) as client:
            assert round_trip(client, b"back") == b"back"


@pytest.mark.parametrize(
    ("quirk", "heard"),
    [
        ({"lf_to_crlf": True}, b"a\r\r\n\x11\x13\xe9z"),
        ({"cr_to_lf": True}, b"a\n\n\x11\x13\xe9z"),
        ({"xon_xoff": True}, b"a\r\n\xe9z"),
        ({"data_bits": 7}, b"a\r\n\x11\x13iz"),
        ({"longest_write": 2}, b"a\r"),
    ],
)
def test_each_change_of_bytes(quirk, heard):
    with FaultyLine("loop://", **quirk) as line, connect(line) as client:
        client.sendall(b"a\r\n\x11\x13\xe9z")
        with client.makefile("rb") as stream:
            assert stream.read(len(heard)) == heard
            client.sendall(b".")
            assert stream.read(1) == b"."


def crossing(cable, sent, seconds):
    """What reaches each end. `sent` has, by millisecond, what the host and the device write."""
    to_device = to_host = b""
    for step in range(int(1000 * seconds)):
        now = step / 1000
        requests, replies = cable.take(now)
        to_device, to_host = to_device + requests, to_host + replies
        request, reply = sent.get(step, (b"", b""))
        cable.from_host(request, Faults(), now)
        cable.from_device(reply, Faults(), now)
    return to_device, to_host


def test_on_two_wires_bytes_that_meet_are_lost():
    sent = {0: (b"abc", b"ABCDE"), 20: (b"held", b""), 40: (b"late", b"")}
    assert crossing(Cable(Quirks(), 9600), sent, 0.1) == (b"abcheldlate", b"ABCDE")
    assert crossing(Cable(Quirks(half_duplex=True), 9600), sent, 0.1) == (b"heldlate", b"DE")
    slow = Cable(Quirks(half_duplex=True, turnaround=0.03, echo=True), 9600)
    assert crossing(slow, sent, 0.1) == (b"late", b"DElate")


def test_a_bootloader_stays_while_bytes_come():
    cable = Cable(Quirks(bootloader=1), None)
    cable.open(0)
    sent = {900: (b"a", b""), 1800: (b"b", b""), 2900: (b"c", b""), 2950: (b"d", b"")}
    assert crossing(cable, sent, 3) == (b"cd", b"")


def test_bad_settings_are_refused_at_once(tmp_path):
    with pytest.raises(DeviceError, match="no such port"), FaultyLine(str(tmp_path / "tty")):
        pass
    with pytest.raises(InputError, match="baud"):
        FaultyLine("loop://", baud=0)
    for name, value in {"data_bits": 9, "bootloader": -1, "turnaround": 0.1}.items():
        with pytest.raises(InputError, match=name):
            FaultyLine("loop://", **{name: value})
