"""Messages to and from the bytes of a packet: a header and a body."""

import struct
from dataclasses import dataclass
from typing import Any, get_args

from rbfhil.protocol.messages import BODY_WORDS, REFUSED_KIND, REPLY_BIT, Message, Refused, Request

_HEADER = struct.Struct("<IBBH")

REQUESTS: tuple[type[Request[Any]], ...] = tuple(Request.__subclasses__())
BODIES: dict[int, type[Message]] = {
    **{request.kind: request for request in REQUESTS},
    **{
        request.kind | REPLY_BIT: get_args(vars(request)["__orig_bases__"][0])[0]
        for request in REQUESTS
    },
    REFUSED_KIND: Refused,
}
"""The body that goes with each kind."""


class MalformedPacketError(ValueError):
    """A packet passed its checksum, yet is no message of this protocol."""


@dataclass(frozen=True)
class Packet:
    connection: int
    kind: int
    tag: int
    """Numbers each transmission. The reply repeats it, which shows what was lost."""
    sequence: int
    body: Message


def word_fields(body: type[Message]) -> tuple[str, ...]:
    return tuple(name for name in body.__struct_fields__ if name != "data")


def has_data(body: type[Message]) -> bool:
    return "data" in body.__struct_fields__


def data_words(body: type[Message], body_words: int = BODY_WORDS) -> int:
    """How many words the `data` of this message can hold, in a body of at most `body_words`."""
    return body_words - len(word_fields(body))


def pad_to_words(data: bytes) -> bytes:
    return data + bytes(-len(data) % 4)


def pack(packet: Packet) -> bytes:
    words = [getattr(packet.body, name) for name in word_fields(type(packet.body))]
    return (
        _HEADER.pack(packet.connection, packet.kind, packet.tag, packet.sequence)
        + struct.pack(f"<{len(words)}I", *words)
        + pad_to_words(getattr(packet.body, "data", b""))
    )


def unpack(raw: bytes) -> Packet:
    try:
        connection, kind, tag, sequence = _HEADER.unpack_from(raw)
        body = BODIES[kind]
        layout = struct.Struct(f"<{len(word_fields(body))}I")
        values: list[Any] = list(layout.unpack_from(raw, _HEADER.size))
    except (struct.error, KeyError) as error:
        raise MalformedPacketError(raw.hex()) from error
    if has_data(body):
        values.append(raw[_HEADER.size + layout.size :])
    return Packet(connection, kind, tag, sequence, body(*values))
