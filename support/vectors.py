"""A conversation with the `native` testbed, written from docs/reference/protocol.md alone.

The model is y = 1.5 + 2 * (x - 20) * 0.25, for x from 16 to 24.
"""

import struct
from typing import NamedTuple

from rbfhil.exact.parts import BITS
from rbfhil.protocol import messages as m

CONNECTION = 0x12345678
IMAGE_VERSION = 3


def crc32(data):
    crc = 0xFFFFFFFF
    for byte in data:
        crc ^= byte
        for _ in range(8):
            crc = crc >> 1 ^ 0xEDB88320 * (crc & 1)
    return crc ^ 0xFFFFFFFF


def framed(packet):
    blocks = b""
    for run in (packet + words(crc32(packet))).split(b"\0"):
        while len(run) >= 254:
            blocks, run = blocks + b"\xff" + run[:254], run[254:]
        blocks += bytes([len(run) + 1]) + run
    return b"\0" + blocks + b"\0"


def words(*values):
    return b"".join(struct.pack("<f" if isinstance(v, float) else "<I", v) for v in values)


def packet(kind, sequence, body=b"", *, tag=7, connection=CONNECTION):
    return struct.pack("<IBBH", connection, kind, tag, sequence) + body


def scramble(value):
    value = (value ^ value >> 16) * 0x85EBCA6B % 2**32
    value = (value ^ value >> 13) * 0xC2B2AE35 % 2**32
    return value ^ value >> 16


def soak_digest(seed, first, count):
    """With a base of 0 and a spread of 1, x is a whole number and y = x / 2 - 8 is exact."""
    draws = (scramble(scramble(row) ^ seed) >> 8 for row in range(first, first + count))
    return crc32(b"".join(words(x / 2 - 8, 1) for x in draws))


class Body(NamedTuple):
    kind: int
    raw: bytes
    message: m.Message


def done(kind):
    return Body(kind, b"", m.Message())


def refused(reason):
    return Body(0xFF, words(reason), m.Refused(reason))


IMAGE = b"RBF\1" + bytes([1, 1, 1, 4]) + words(0, 16.0, 24.0, 20.0, 0.25, 1.5, 2.0)
TEXTS = b"native\0\0bef32d2c315a289576f2a682\0\0\0\0" + words(
    100, 3, IMAGE_VERSION, 1, sum(BITS.values())
)
STAMP = words(2, 1_700_000_000) + b"run-7".ljust(24, b"\0")
FACTORY, LEARNED = crc32(words(1.5, 2.0)), crc32(words(2.0, 2.0))
LIVE = crc32(IMAGE[:-8] + words(2.0, 2.0))
DIGEST = soak_digest(9, 100, 3)

CONVERSATION = [
    (
        Body(1, b"", m.Hello()),
        Body(0x81, words(1, 236, 400, 64, 0) + TEXTS, m.Identity(1, 236, 400, 64, 0, TEXTS)),
    ),
    (Body(8, words(0, 22.0), m.RunRequest(0, words(22.0))), refused(7)),
    (Body(4, words(0, 0) + IMAGE, m.Write(0, 0, IMAGE)), done(0x84)),
    (Body(6, words(9, 0, crc32(IMAGE)), m.StageRequest(9, 0, crc32(IMAGE))), done(0x86)),
    (
        Body(8, words(0, 22.0, 28.0), m.RunRequest(0, words(22.0, 28.0))),
        Body(0x88, words(FACTORY, 2.5, 5.5, 0x100), m.Outputs(FACTORY, words(2.5, 5.5, 0x100))),
    ),
    (Body(7, words(2, 0.5), m.Teach(2, 0x3F000000)), done(0x87)),
    (
        Body(8, words(1, 22.0, 3.5), m.RunRequest(1, words(22.0, 3.5))),
        Body(0x88, words(LEARNED, 2.5, 0), m.Outputs(LEARNED, words(2.5, 0))),
    ),
    (Body(5, words(0, 7, 1), m.Read(0, 7, 1)), Body(0x85, words(2.0), m.Contents(words(2.0)))),
    (
        Body(9, words(0, 9, 100, 3, 0.0, 1.0), m.Soak(0, 9, 100, 3, words(0.0, 1.0))),
        Body(0x89, words(LEARNED, DIGEST), m.Digest(LEARNED, DIGEST)),
    ),
    (Body(10, words(0, 22.0), m.Measure(0, words(22.0))), refused(4)),
    (Body(11, words(77) + STAMP, m.Commit(words(77) + STAMP)), done(0x8B)),
    (
        Body(3, b"", m.CheckRequest()),
        Body(0x83, words(9, 0, LIVE, 1, 0, 0, 0, 0, 0), m.Condition(9, 0, LIVE, 1, 0, 0, 0, 0, 0)),
    ),
    (Body(12, b"", m.Sense()), Body(0x8C, words(21.5, -3.0), m.Contents(words(21.5, -3.0)))),
    (
        Body(13, words(0, 0), m.Custom(words(0, 0))),
        Body(0x8D, words(1) + bytes(40), m.Contents(words(1) + bytes(40))),
    ),
    (Body(14, words(0), m.Select(0)), done(0x8E)),
    (
        Body(15, b"", m.Describe()),
        Body(
            0x8F,
            words(1, 0, 5, 0) + STAMP,
            m.Provenance(1, 0, 5, 0, 2, 1_700_000_000, STAMP[8:]),
        ),
    ),
    (Body(17, words(1), m.Hold(1)), done(0x91)),
    (Body(18, words(0, 5), m.Watch(0, 5)), refused(4)),
    (Body(19, words(1, 2.0), m.Inject(1, words(2.0))), refused(4)),
    (Body(16, b"", m.Revert()), done(0x90)),
    (Body(2, b"", m.Goodbye()), done(0x82)),
]
