"""A serial line's data bits, parity and stop bits, and the text that its bytes stand for."""

import re
from typing import NamedTuple

from rbfhil.errors import InputError
from rbfhil.instruments.readings import ReadingError

FRAMING = "8N1"
_SEVEN_BITS = 0x7F
_UTF8_SIGNS = re.compile("°|º|µ|μ|Ω".encode())
# Latin-1's signs, and the degree of IBM's code page, as `surrogateescape` leaves them. Each is
# also a digit or a letter with its parity bit set, so it counts only where a unit can stand.
_EIGHT_BIT_SIGN = re.compile(
    r"[\udcb0\udcba\udcf8](?!,?[\d.])|\udcb5(?=[A-Za-z])|(?<=[a-z])[\udcb2\udcb3]"
)
_SIGNS = str.maketrans("\udcb0\udcba\udcf8\udcb5\udcb2\udcb3", "°°°µ²³")
_UNDECODED = re.compile(r"[\udc80-\udcff]")


class Framing(NamedTuple):
    """Seven data bits and the bit after them travel as one byte, which is made and checked here.

    pyserial never checks parity, and neither a pty nor a raw TCP bridge can be set to it.
    """

    data_bits: int
    parity: str
    stop_bits: int

    @classmethod
    def named(cls, name: str) -> "Framing":
        if not (match := re.fullmatch(r"([78])([NEOMS])([12])", str(name).upper())):
            raise InputError(
                f"--reference-framing is written as 7E1, not {name!r}: 7 or 8 data bits; "
                "N, E, O, M or S for the parity; and 1 or 2 stop bits"
            )
        return cls(int(match[1]), match[2], int(match[3]))

    def __str__(self) -> str:
        return f"{self.data_bits}{self.parity}{self.stop_bits}"

    @property
    def of_port(self) -> "Framing":
        """What the port itself is set to."""
        if self.data_bits == 8 or str(self) == "7N1":
            return self
        return Framing(8, "N", self.stop_bits - (self.parity == "N"))

    @property
    def bits(self) -> int:
        """In each character, with its start bit."""
        return 1 + self.data_bits + (self.parity != "N") + self.stop_bits

    def encode(self, text: str) -> bytes:
        if self.data_bits == 8:
            return text.encode()
        return bytes(byte | self._eighth_bit(byte) << 7 for byte in text.encode())

    def decode(self, line: bytes) -> str:
        text = decode(line) if self.data_bits == 8 else self._checked(line)
        if text is None:
            raise ReadingError(
                f"the instrument sent {line[:40]!r}, which is not text in {self}. {_advice(line)}"
            )
        return text

    def _checked(self, line: bytes) -> str | None:
        text = seven_bits(line)
        # A bridge that is itself set to this framing has already taken the parity off.
        return text if line.isascii() or self.encode(text) == line else None

    def _eighth_bit(self, byte: int) -> int:
        ones = byte.bit_count()
        return {"E": ones % 2, "O": 1 - ones % 2, "S": 0}.get(self.parity, 1)


def decode(line: bytes) -> str | None:
    """The text of 8-bit bytes. None if one stands for nothing, or the eighth bit may be parity."""
    text = line.decode(errors="surrogateescape")
    text = _EIGHT_BIT_SIGN.sub(lambda sign: sign[0].translate(_SIGNS), text)
    may_be_parity = not _UTF8_SIGNS.sub(b"", line).isascii() and _seven_bit_framing(line)
    return None if may_be_parity or _UNDECODED.search(text) else text


def seven_bits(line: bytes) -> str:
    return bytes(byte & _SEVEN_BITS for byte in line).decode()


def _seven_bit_framing(line: bytes) -> str:
    """The usual framing that gives every byte the eighth bit that it has, or ""."""
    text, names = seven_bits(line), ("7E1", "7O1", "7N2")
    return next((name for name in names if Framing.named(name).encode(text) == line), "")


def _advice(line: bytes) -> str:
    if name := _seven_bit_framing(line):
        return f"It looks like {name}: give --reference-framing {name}"
    return "Set --reference-framing and --reference-baud to match it"
