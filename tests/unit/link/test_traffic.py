import pytest

from rbfhil.errors import InputError
from rbfhil.link.traffic import Traffic, decode
from support.full_disk import room_for
from support.vectors import framed, packet, words


def decoded(*chunks):
    traffic = Traffic()
    for direction, data in chunks:
        traffic.record(direction, data)
    return [line.split(maxsplit=1)[1] for line in decode(traffic.recent)]


def test_messages_are_named_even_when_they_come_in_pieces():
    reply = framed(packet(0x85, 3, words(*range(5))))
    assert decoded(
        (">", framed(packet(5, 3, words(2, 0, 5)))),
        ("<", reply[:9]),
        (">", framed(packet(11, 4))),
        ("<", reply[9:] + framed(packet(0xFF, 4, words(9))) + framed(packet(0x82, 5))),
    ) == [
        "> 12345678 #3 Read region=2 offset=0 words=5",
        "> 12345678 #4 Commit",
        "< 12345678 #3 Contents data[5]=00000000010000000200000003000000...",
        "< 12345678 #4 Refused LOCKED",
        "< 12345678 #5 Done",
    ]


def test_noise_is_shown_harmlessly_up_to_the_last_byte():
    assert decoded(("<", b"\x1b[2J" + framed(packet(99, 0)) + b"panic")) == [
        r"< noise, 4 bytes: b'\x1b[2J'",
        "< unknown packet 7856341263070000",
        "< noise, 5 bytes: b'panic'",
    ]


@pytest.mark.parametrize("line", ["time,x", "0.1 ? 00", "0.1 > zz"])
def test_another_kind_of_file_is_refused(line):
    with pytest.raises(InputError, match="line 2 is not"):
        list(decode(["", line]))


def test_a_log_is_added_to_and_no_other_kind_of_file_is(tmp_path):
    for _ in range(2):
        traffic = Traffic(tmp_path / "log")
        traffic.record(">", b"\x01")
        traffic.close()
    assert (tmp_path / "log").read_text().split()[1::3] == [">", ">"]
    (tmp_path / "model.json").write_text("{}")
    with pytest.raises(InputError, match="is not a traffic log"):
        Traffic(tmp_path / "model.json")
    assert (tmp_path / "model.json").read_text() == "{}"


def test_a_full_disk_ends_the_log_at_a_whole_line_and_not_the_run(tmp_path, caplog):
    traffic = Traffic(tmp_path / "log")
    with room_for(100):
        for _ in range(10):
            traffic.record(">", bytes(10))
    assert (tmp_path / "log").read_text().splitlines() == list(traffic.recent)[:3]
    assert len(traffic.recent) == 10
    (warning,) = caplog.messages
    assert f"cannot write {tmp_path / 'log'}" in warning
