import re

import pytest

from rbfhil.boards import project_root
from rbfhil.protocol import c_header, messages
from rbfhil.protocol.framing import Deframer, frame
from rbfhil.protocol.packets import (
    BODIES,
    REQUESTS,
    MalformedPacketError,
    Packet,
    pack,
    unpack,
    word_fields,
)
from support.vectors import CONNECTION, CONVERSATION, framed, packet

PAGE = project_root() / "docs" / "reference" / "protocol.md"
VECTORS = [(sequence, body) for sequence, pair in enumerate(CONVERSATION) for body in pair]


def test_the_c_headers_have_not_drifted():
    library = project_root() / "firmware" / "lib" / "rbf_link"
    for path, text in c_header.render().items():
        assert (library / path).read_text() == text, c_header.__doc__


def test_the_vectors_cover_every_request():
    assert {type(request.message) for request, _ in CONVERSATION} == set(REQUESTS)


@pytest.mark.parametrize(("sequence", "body"), VECTORS)
def test_the_host_writes_and_reads_the_vectors(sequence, body):
    meaning = Packet(CONNECTION, body.kind, 7, sequence, body.message)
    on_the_line = framed(packet(body.kind, sequence, body.raw))
    assert frame(pack(meaning)) == on_the_line
    assert list(map(unpack, Deframer().feed(on_the_line))) == [meaning]


def test_the_frames_in_the_documentation_are_the_vectors():
    shown = re.findall(r"^frame +([0-9a-f ]+)$", PAGE.read_text(), re.MULTILINE)
    expected = [framed(packet(body.kind, 4, body.raw)) for body in CONVERSATION[4]]
    assert list(map(bytes.fromhex, shown)) == expected


def test_the_documentation_names_every_field_and_value():
    names = [
        *(f"| {request.kind} | {messages.protocol_name(request)} |" for request in REQUESTS),
        *(f"`{name}`" for body in BODIES.values() for name in word_fields(body)),
        *(
            f"{value:d} `{name}`"
            for enum in c_header.ENUMS
            for name, value in enum.__members__.items()
        ),
    ]
    page = PAGE.read_text()
    assert [name for name in names if name not in page] == []


@pytest.mark.parametrize("raw", [b"short", packet(99, 0), packet(0x83, 0, bytes(8))])
def test_what_is_no_message_is_malformed(raw):
    with pytest.raises(MalformedPacketError):
        unpack(raw)


def test_fields_that_a_later_release_appends_are_ignored():
    assert unpack(packet(0xFF, 0, bytes([3, 0, 0, 0, 9, 9, 9, 9]))).body == messages.Refused(3)
