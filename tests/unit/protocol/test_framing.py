import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rbfhil.protocol.framing import Deframer, Noise, frame
from support.vectors import crc32, framed

PACKETS = [b"\1", bytes(8), bytes(range(256)), b"\xff" * 408]
STREAM = b"".join(map(frame, PACKETS))


def test_the_checksum_is_the_standard_one():
    assert crc32(b"123456789") == 0xCBF43926


def test_whole():
    assert Deframer().feed(STREAM) == PACKETS


def test_byte_by_byte():
    deframer = Deframer()
    assert [event for byte in STREAM for event in deframer.feed(bytes([byte]))] == PACKETS


def test_trailing_data_waits_for_the_rest():
    deframer = Deframer()
    assert deframer.feed(STREAM + frame(b"next")[:4]) == PACKETS
    assert deframer.feed(frame(b"next")[4:]) == [b"next"]


def test_text_between_frames_is_noise_and_harms_neither():
    events = Deframer().feed(b"boot\r\n" + frame(b"one") + b"21.5 C\r\n" + frame(b"two"))
    assert events == [Noise(b"boot\r\n"), b"one", Noise(b"21.5 C\r\n"), b"two"]


def test_endless_text_is_not_hoarded():
    deframer = Deframer()
    assert deframer.feed(b"x" * 5000) == [Noise(b"x" * 5000)]
    assert deframer.unfinished == b""


@pytest.mark.parametrize("length", range(248, 256))
def test_both_spellings_of_a_full_last_block_are_read(length):
    packet = b"\1" * length
    assert Deframer().feed(frame(packet) + framed(packet)) == [packet, packet]


def test_any_one_damaged_byte_loses_that_frame_alone():
    packet = bytes(range(20)) + bytes(4)
    body = frame(packet)[1:-1]
    for place, byte in enumerate(body):
        flips = [bytes([byte ^ 1 << bit]) for bit in range(8)]
        for damage in b"", bytes([byte, byte]), bytes([0xA5, byte]), *flips:
            events = Deframer().feed(body[:place] + damage + body[place + 1 :] + frame(b"next"))
            assert [event for event in events if not isinstance(event, Noise)] == [b"next"]


@settings(derandomize=True, deadline=None, database=None)
@given(junk=st.binary(), packet=st.binary(min_size=1, max_size=408))
def test_a_frame_is_found_after_any_junk(junk, packet):
    assert Deframer().feed(junk + frame(packet))[-1] == packet
