"""The host's side of the protocol on a simulated line, in simulated time. Nothing here waits."""

import itertools
import sys

import pytest

from rbfhil.link import channel as channel_module
from rbfhil.link.errors import ConnectionLostError, LinkError
from rbfhil.link.faulty_line import Faults
from rbfhil.protocol import pacing, session
from rbfhil.protocol.messages import Custom
from rbfhil.protocol.pacing import Pacing
from rbfhil.protocol.session import Session
from support.simulated_line import SimulatedPort, numbered, send


@pytest.mark.parametrize("window", [1, 2, 3])
@pytest.mark.parametrize(
    "faults",
    [Faults.damage(0.01), Faults(late=0.3), Faults(repeat=0.3), Faults(*[0.002] * 4, 0.1, 0.1)],
    ids=["damage", "late", "repeat", "all"],
)
def test_each_request_is_served_once_and_in_order(faults, window, monkeypatch):
    monkeypatch.setattr(session, "_FIRST_SEQUENCE", 0xFFFF - 20)
    port = SimulatedPort(faults, window)
    assert send(port.channel(), numbered(300)) == port.served == numbered(300)


def test_a_clean_line_is_kept_full_and_nothing_is_repeated():
    port = SimulatedPort()
    channel = port.channel()
    send(channel, numbered(100, words=100))
    assert (channel.retries, channel.pacing.frame_words) == (0, 100)
    assert 100 * 400 * 10 / port.baud / port.now > 0.94


def test_frames_shrink_on_a_bad_line():
    channel = SimulatedPort(Faults.damage(0.01)).channel()
    send(channel, numbered(50, words=20))
    assert channel.pacing.frame_words < 30


@pytest.mark.parametrize("window", [1, 2, 3])
def test_no_more_requests_are_on_their_way_than_the_device_keeps_replies(window):
    fresh = Session(Pacing(115_200))
    for _ in range(window):
        assert fresh.has_room(window)
        fresh.submit(Custom(b""))
    assert not fresh.has_room(window)


@pytest.mark.parametrize(("deaf", "work", "survives"), [(14, 0, 1), (16, 0, 0), (19, 5, 1)])
def test_patience_is_fifteen_seconds_beyond_the_work(deaf, work, survives):
    port = SimulatedPort()
    channel = port.channel()
    port.deaf_until = deaf
    if survives:
        channel.call(Custom(b"once"), work)
        assert port.served == [b"once"]
        assert channel.retries < 100
    else:
        with pytest.raises(LinkError, match=r"in 15\.1 seconds: the device has stopped"):
            channel.call(Custom(b"once"), work)


def test_a_board_that_is_slow_to_start_is_no_bad_line():
    port = SimulatedPort()
    port.deaf_until = 5
    assert port.channel().retries == 0


def test_time_that_the_host_spends_elsewhere_is_no_silence():
    port = SimulatedPort()
    channel = port.channel()
    for _ in channel.stream((Custom(body), 0) for body in numbered(8)):
        port.now += 60
    assert channel.retries == 0


def test_a_reset_ends_the_connection():
    port = SimulatedPort()
    channel = port.channel()
    port.connection = None
    with pytest.raises(ConnectionLostError):
        send(channel, numbered(5))
    assert (channel.connected, port.served) == (False, [])


def interrupting_at(line_count):
    lines = itertools.count(1)
    files = session.__file__, pacing.__file__, channel_module.__file__

    def trace(frame, event, _):
        if frame.f_code.co_filename not in files:
            return None
        if event == "line" and next(lines) == line_count:
            raise KeyboardInterrupt
        return trace

    return trace


# An interrupt that lands while a generator is being closed is reported and dropped by Python.
@pytest.mark.filterwarnings("ignore::pytest.PytestUnraisableExceptionWarning")
def test_ctrl_c_at_any_line_leaves_the_connection_usable():
    tracer, interrupted = sys.gettrace(), 0
    for line_count in range(1, 700):
        port = SimulatedPort()
        channel = port.channel()
        try:
            sys.settrace(interrupting_at(line_count))
            send(channel, numbered(4, words=1))
        except KeyboardInterrupt:
            interrupted += 1
        finally:
            sys.settrace(tracer)
        assert send(channel, [b"next"]) == [b"next"]
        assert port.served[:-1] == numbered(len(port.served) - 1, words=1)
        channel.disconnect()
    assert interrupted > 400
