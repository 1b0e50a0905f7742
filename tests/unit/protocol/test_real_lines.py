"""Bootloaders, two wires and consoles, in simulated time."""

import random
from functools import reduce
from operator import xor

import pytest

from rbfhil.link.channel import Channel
from rbfhil.link.errors import ConnectionLostError, LinkError
from rbfhil.link.faulty_line import Faults
from rbfhil.link.traffic import Traffic
from rbfhil.protocol.bootloaders import LEAVE_BOOTLOADER
from rbfhil.protocol.framing import Deframer
from rbfhil.protocol.messages import REPLY_BIT, Custom
from rbfhil.protocol.packets import unpack
from support.simulated_line import SimulatedPort, send

NOISE = pytest.mark.parametrize("faults", [Faults(), Faults.damage(0.002)], ids=["clean", "noisy"])
NO_REMEDY = (False, 0, False)


def carry(port, count=30, words=25):
    """Sends bytes of every value, and checks that each request was served once."""
    channel, draw = port.channel(), random.Random(1)
    bodies = [draw.randbytes(4 * words) for _ in range(count)]
    assert send(channel, bodies) == port.served == bodies
    return channel


def commands_in(written):
    """What Optiboot, Caterina or stk500v2 would act on, apart from the order to leave."""
    rest = written.replace(LEAVE_BOOTLOADER, b"")
    return [byte for byte in rest if bytes([byte]).isalpha() or byte in b"!\x1b"]


def test_a_board_that_answers_at_once_gets_one_hello_and_no_more():
    port = SimulatedPort()
    port.channel()
    assert len(Deframer().feed(port.written)) == 1
    assert port.now < 0.02


@pytest.mark.parametrize("setup", [0, 4, 9.5])
@pytest.mark.parametrize("bootloader", [0.5, 1.5, 1.9])
def test_a_bootloader_is_left_in_peace_and_given_no_command(bootloader, setup):
    port = SimulatedPort(bootloader=bootloader)
    port.deaf_until = setup
    assert port.channel().retries == 0
    assert port.now < max(setup + 2.5, 4)
    assert commands_in(port.written) == []


def test_the_order_to_leave_is_a_sound_message_and_nothing_to_a_unit():
    message = LEAVE_BOOTLOADER[LEAVE_BOOTLOADER.index(0x1B) :]
    length = int.from_bytes(message[2:4], "big")
    assert (message[1], message[4], message[5]) == (1, 0x0E, 0x11)
    assert reduce(xor, message[: length + 6]) == 0
    assert commands_in(LEAVE_BOOTLOADER.replace(b"\x1b", b"", 1)) == []
    kinds = [unpack(packet).kind for packet in Deframer().feed(LEAVE_BOOTLOADER)]
    assert [kind & REPLY_BIT for kind in kinds] == [REPLY_BIT, REPLY_BIT]


def test_a_reset_into_a_bootloader_is_reported_as_a_reset():
    port = SimulatedPort(bootloader=1.5)
    channel = port.channel()
    port.connection = None
    port.cable.open(port.now)
    with pytest.raises(ConnectionLostError):
        channel.call(Custom(b"lost"))
    channel.connect()
    assert send(channel, [b"next"]) == port.served == [b"next"]


@pytest.mark.parametrize("resets", [False, True])
def test_after_the_port_was_lost_no_data_goes_out_until_a_unit_answers(resets):
    port = SimulatedPort()
    channel = port.channel()
    read, port.trouble = port.read, "the port was lost"
    port.deaf_until = 8  # A Leonardo's bootloader, after its button is pressed.

    def reopening():
        if port.trouble and port.now > 1:
            port.trouble, port.written = None, b""
            port.connection = None if resets else port.connection
        if not port.trouble and port.now < port.deaf_until:
            assert commands_in(port.written) == []
        return read()

    port.read = reopening
    if resets:
        with pytest.raises(ConnectionLostError):
            channel.call(Custom(b"eeee"))
    else:
        assert send(channel, [b"eeee"]) == port.served == [b"eeee"]


@NOISE
@pytest.mark.parametrize("echo", [False, True])
@pytest.mark.parametrize("turnaround", [0, 0.003, 0.03])
def test_two_wires_get_one_frame_at_a_time(faults, echo, turnaround):
    port = SimulatedPort(faults, half_duplex=True, echo=echo, turnaround=turnaround)
    channel = carry(port)
    assert channel.pacing.half_duplex
    if faults == Faults():
        before = channel.retries
        send(channel, [bytes(400)] * 10)
        assert channel.retries == before


@pytest.mark.parametrize("work", [0.02, 0.1, 0.5])
def test_a_device_that_is_slow_to_reply_works_on_two_wires(work):
    port = SimulatedPort(half_duplex=True, turnaround=0.003)
    port.work_seconds = work
    assert carry(port, 60).retries < 60


def test_two_wires_work_even_if_probes_are_lucky(monkeypatch):
    monkeypatch.setattr("rbfhil.protocol.probes.Examination._find_collisions", lambda _: None)
    port = SimulatedPort(half_duplex=True)
    assert carry(port).pacing.half_duplex
    assert port.now < 6


def test_repeats_do_not_destroy_a_slow_reply_for_ever():
    """Behind a bridge, the line is twelve times slower than the host takes it to be."""
    port = SimulatedPort(half_duplex=True, true_baud=9600)
    channel = carry(port, words=4)
    assert channel.pacing.remedies == (True, 0, False)
    assert send(channel, [b"long" * 100]) == [b"long" * 100]


def test_returns_that_a_console_adds_are_taken_out():
    port = SimulatedPort(lf_to_crlf=True)
    channel = carry(port)
    assert send(channel, [b"\r\n\n\r"]) == [b"\r\n\n\r"]
    assert channel.retries == 0


@NOISE
@pytest.mark.parametrize("half_duplex", [False, True])
def test_writes_are_cut_for_a_bridge_with_a_short_buffer(faults, half_duplex):
    channel = carry(SimulatedPort(faults, longest_write=64, half_duplex=half_duplex))
    assert channel.pacing.remedies == (half_duplex, 0, True)


@NOISE
@pytest.mark.parametrize(
    ("quirks", "cause"),
    [
        ({"cr_to_lf": True}, "turns CR into LF"),
        ({"cr_to_lf": True, "lf_to_crlf": True}, "turns CR into LF"),
        ({"xon_xoff": True}, "software flow control"),
        ({"xon_xoff": True, "half_duplex": True, "turnaround": 0.005}, "software flow control"),
        ({"data_bits": 7}, "seven bits"),
    ],
)
def test_what_cannot_be_worked_around_is_named_quickly(faults, quirks, cause):
    port = SimulatedPort(faults, **quirks)
    with pytest.raises(LinkError, match=cause):
        carry(port)
    assert port.now < 5


def test_an_adapter_that_cuts_off_each_reply_is_named():
    port = SimulatedPort()
    deliver = port.cable.from_device
    port.cable.from_device = lambda reply, *rest: deliver(reply[6:], *rest)
    with pytest.raises(LinkError, match="slow to release the line"):
        port.channel()


@pytest.mark.parametrize(
    "faults",
    [Faults.damage(0.01), Faults.damage(0.05), Faults(flip=0.03), Faults(drop=0.1, late=0.3)],
)
def test_noise_is_given_no_other_cause(faults):
    for seed in range(4):
        port = SimulatedPort(faults, seed=seed)
        channel = Channel(port, Traffic(), clock=lambda port=port: port.now)
        failure = ""
        try:
            channel.connect()
            send(channel, [b"\r\n\x11\x13" * 8] * 10)
        except LinkError as error:
            failure = str(error)
        assert "cannot use" not in failure
        assert channel.pacing.remedies == NO_REMEDY


@pytest.mark.parametrize("turnaround", [0.02, 0.06, 0.08])
def test_a_long_turnaround_is_waited_out(turnaround):
    carry(SimulatedPort(half_duplex=True, turnaround=turnaround), count=6)


def test_a_turnaround_beyond_all_reason_is_not_taken_for_changed_bytes():
    with pytest.raises(LinkError, match="no answer"):
        carry(SimulatedPort(half_duplex=True, turnaround=0.15), count=6)


def test_light_noise_costs_no_probes():
    channel = carry(SimulatedPort(Faults.damage(0.0005)), 200)
    assert channel.retries > 10
    assert not channel.pacing.is_examined
