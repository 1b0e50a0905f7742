"""Packets to and from a byte stream: CRC-32, COBS, and a zero byte on either side."""

import zlib
from dataclasses import dataclass

from cobs import cobs

BITS_PER_BYTE = 10
"""On the line, with the start and stop bits."""
_CRC_BYTES = 4
_LONGEST_RUN = 4096


@dataclass(frozen=True)
class Noise:
    """Bytes between frames: a damaged frame, or the application's own log."""

    raw: bytes


def frame(packet: bytes) -> bytes:
    encoded: bytes = cobs.encode(packet + _crc(packet))
    return b"\0" + encoded + b"\0"


class Deframer:
    """Takes a stream in pieces of any size, and gives back its packets."""

    def __init__(self) -> None:
        self.unfinished = b""

    def feed(self, data: bytes) -> list[bytes | Noise]:
        *runs, self.unfinished = (self.unfinished + data).split(b"\0")
        if len(self.unfinished) > _LONGEST_RUN:
            runs.append(self.unfinished)
            self.unfinished = b""
        return [_decode(run) for run in runs if run]


def without_added_returns(data: bytes) -> bytes:
    """Undoes a console's turning of each LF into CR LF."""
    return data.replace(b"\r\n", b"\n")


def _decode(run: bytes) -> bytes | Noise:
    return _sound_packet(run) or _sound_packet(without_added_returns(run)) or Noise(run)


def _sound_packet(run: bytes) -> bytes | None:
    try:
        decoded: bytes = cobs.decode(run)
    except cobs.DecodeError:
        return None
    packet = decoded[:-_CRC_BYTES]
    return packet if decoded[-_CRC_BYTES:] == _crc(packet) else None


def _crc(packet: bytes) -> bytes:
    return zlib.crc32(packet).to_bytes(_CRC_BYTES, "little")
