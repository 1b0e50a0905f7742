"""The device's end of docs/reference/protocol.md, byte for byte, with none of the host's code."""

import socket
from urllib.parse import urlsplit

import pytest

from support.vectors import CONVERSATION, framed, packet, words

HELLO, IDENTITY = CONVERSATION[0]
READ, CONTENTS, REFUSED = 5, 0x85, 0xFF
NOT_CONNECTED, OUT_OF_ORDER, MALFORMED, UNSUPPORTED, TOO_BIG, INVALID_MODEL, NO_MODEL = range(1, 8)
INVALID_LEARNER = 8


class Client:
    def __init__(self, stream):
        self._stream = stream

    def send(self, data):
        self._stream.write(data)
        self._stream.flush()

    def expect(self, request, reply):
        self.send(framed(request))
        assert self._stream.read(len(framed(reply))).hex(" ") == framed(reply).hex(" ")

    def converse(self, steps):
        for sequence, (request, reply) in enumerate(CONVERSATION[:steps]):
            self.expect(
                packet(request.kind, sequence, request.raw), packet(reply.kind, sequence, reply.raw)
            )


@pytest.fixture
def client(testbed):
    address = "127.0.0.1", urlsplit(testbed.port).port
    with socket.create_connection(address, timeout=10) as line, line.makefile("rwb") as stream:
        yield Client(stream)


def test_the_device_answers_the_vectors_and_then_knows_no_connection(client):
    client.converse(len(CONVERSATION))
    following = len(CONVERSATION)
    client.expect(packet(3, following), packet(REFUSED, following, words(NOT_CONNECTED)))


def test_the_last_three_replies_are_kept_and_take_the_new_tag(client):
    client.converse(7)
    for sequence in 6, 4, 5, 6:
        request, reply = CONVERSATION[sequence]
        client.expect(
            packet(request.kind, sequence, request.raw, tag=99),
            packet(reply.kind, sequence, reply.raw, tag=99),
        )
    for sequence in 3, 8:
        client.expect(packet(11, sequence), packet(REFUSED, sequence, words(OUT_OF_ORDER)))
    client.expect(packet(READ, 7, words(0, 7, 1)), packet(CONTENTS, 7, words(2.0)))


def test_a_repeated_hello_changes_nothing(client):
    client.converse(4)
    client.expect(packet(HELLO.kind, 0), packet(IDENTITY.kind, 0, IDENTITY.raw))
    client.expect(packet(11, 4), packet(0x8B, 4))


def test_a_new_connection_ends_the_old_one_and_inherits_no_model(client):
    client.converse(4)
    client.expect(packet(1, 500, connection=9), packet(0x81, 500, IDENTITY.raw, connection=9))
    client.expect(packet(11, 4), packet(REFUSED, 4, words(NOT_CONNECTED)))
    client.expect(
        packet(11, 501, connection=9), packet(REFUSED, 501, words(NO_MODEL), connection=9)
    )


def test_what_is_no_request_gets_no_answer(client):
    whole = framed(packet(1, 0, connection=9))
    client.send(b"AT\r\n" + whole[:-2] + b"\0" + whole[:5] + b"x" * 70_000)
    for ignored in (
        packet(0x81, 0, IDENTITY.raw),
        packet(1, 0, connection=0),
        packet(1, 0, b"odd"),
        packet(1, 0, bytes(404)),
    ):
        client.send(framed(ignored))
    client.converse(1)
    client.expect(packet(3, 1), packet(0x83, 1, words(0, 0, 0, 0, 0, 5, 0, 0, 0)))


def test_bodies_of_every_length_cross_both_ways(client):
    client.converse(1)
    client.expect(packet(4, 1, words(0, 0) + b"\xff" * 392), packet(0x84, 1))
    for sequence, count in enumerate(range(101), start=2):
        contents = (b"\xff" * 392 + bytes(8))[: 4 * count]
        client.expect(
            packet(READ, sequence, words(0, 0, count)), packet(CONTENTS, sequence, contents)
        )


def test_bad_requests_are_refused_and_leave_the_model_staged(client):
    client.converse(4)
    refusals = [
        (0, b"", UNSUPPORTED),
        (20, b"", UNSUPPORTED),
        (14, words(1), NO_MODEL),
        (READ, words(4, 4, 2), TOO_BIG),
        (4, words(0), MALFORMED),
        (4, words(2, 0, 0), MALFORMED),
        (4, words(0, 399, 0, 0), TOO_BIG),
        (4, words(0, 0xFFFFFFFF, 0, 0), TOO_BIG),
        (READ, words(0, 0, 101), TOO_BIG),
        (READ, words(2, 0, 1), TOO_BIG),
        (7, words(4, 0.5), INVALID_LEARNER),
        (7, words(0, float("nan")), INVALID_LEARNER),
        (7, words(3, 1.0), TOO_BIG),
        (8, words(1, 22.0, 1.0), INVALID_LEARNER),
        (8, words(0, *[22.0] * 99), MALFORMED),
        (9, words(0, 0, 0, 65_537, 0, 0), MALFORMED),
        (9, words(0, 0, 0, 1, 0), MALFORMED),
    ]
    for sequence, (kind, body, reason) in enumerate(refusals, start=4):
        client.expect(packet(kind, sequence, body), packet(REFUSED, sequence, words(reason)))
    client.expect(packet(11, sequence + 1), packet(0x8B, sequence + 1))
