"""What an instrument's line says: its numbers, their units and last digits, and its status."""

import re
from dataclasses import dataclass
from decimal import Decimal

from rbfhil.errors import CheckFailedError
from rbfhil.instruments.fields import Field, split

# SCPI sends 9.9E37 for an overload, and 9.91E37 for "not a number".
_SCPI_INFINITY = 9e37
# Older instruments send a number of their own: Fluke's 1E+9, or all nines, as in 9.99999E+9.
_OWN_INFINITY = re.compile(r"[-+]?(1(\.0{0,5})?E\+?0*9|9[9.]{3,}E\+?0*(9|[1-9]\d))", re.IGNORECASE)
_OVERLOAD = re.compile(
    # OL is A&D's and Fluke's.
    r"(?i:\b(O\.?L|0\.L|OVLD?|O(VER)?FLO?W?|(OVER|UNDER)[ _-]?(LOAD|RANGE|FLOW)|OUT OF RANGE)\b"
    r"(?![=:] *0\b))"
    # `S +` is MT-SICS. H, L, High and Low alone are Sartorius's.
    r"|(?i:^(SI? *[-+]|(Stat +)?(H|L|High|Low))$)"
    # Radwag marks the weight with ^ or v, and Keithley puts O before the function.
    r"|^(SU?I? *)?[\^v][-+ \d.,]*[^\s\d]*$|^O([AD]C[VAI]|OHM)"
    # A bound, as in T=>1370 or <0.1, is no value.
    r"|[=:] *>[-+]?[\d.]|< *[-+]?[\d.][^>]*$"
)
# `E 12` is Sartorius's, `EC,E01` A&D's, and ES, ET and EL are MT-SICS. `err=0` is no error.
_ERROR = re.compile(
    r"\b(ERR(OR)?|FAULT|FAIL(ED|URE)?|INVALID)(?![a-z])(?![=:] *0\b)"
    r"|^(E[ -]?\d+|EC,.*|E[STL]|-\d{3}, *\"?[a-z].*)$",
    re.IGNORECASE,
)
# `S D` and SD are MT-SICS, US is A&D's, and ? is Ohaus's and Radwag's.
_UNSTABLE = re.compile(r"^(S ?D|US)\b|\?|\b(?i:unstable)\b")
# Sartorius leaves the unit's three places blank until the weight is stable.
_BLANK_UNIT = re.compile(r"(.{6})?[-+ ][ \d.]{8}\d {4}")
# A balance that is approved for trade sets its last digit apart, as in 123.5[6].
_AUXILIARY_DIGIT = re.compile(r"(?<=[\d.])\[(\d+)\]")
# A program may pass on what it could not decode. Only here can that have been no digit.
_LOST_DEGREE_SIGN = re.compile("(?<=\\d )\N{REPLACEMENT CHARACTER}(?=[CF])")
_CONTROL = re.compile(r"[\x00-\x08\x0e-\x1f]")
# NMEA's, which holds a different count of digits from line to line.
_CHECKSUM = re.compile(r"\*[0-9A-F]{2}$")


class ReadingError(CheckFailedError):
    """The reference or a sensor gave nothing that can be used as a measurement."""


@dataclass(frozen=True)
class Reading:
    """One answer of an instrument. It has either values or a problem."""

    time: float
    """When it was measured, by `time.monotonic`."""
    values: tuple[float, ...] = ()
    units: tuple[str, ...] = ()
    """For each value, or "" where the instrument names none."""
    resolution: tuple[float, ...] = ()
    """The worth of each value's last digit."""
    stable: bool = True
    """False if the instrument itself says that it has not settled."""
    problem: str = ""
    shape: str = ""
    """What its line has around the values. Lines that mean the same have the same."""
    line: str = ""
    """As it was sent."""
    is_other_kind: bool = False
    """The problem is that its line has another shape than the first one had."""


def parse(
    line: str, time: float, fields: tuple[int, ...] = (), decimal_comma: bool = True
) -> Reading:
    """`fields` numbers, from 1, the values to take. By default all are. Placeholders count.

    With `decimal_comma`, a comma between digits is the decimal mark if the line has no point.
    """
    sent = line.strip()
    text = _CHECKSUM.sub("", _AUXILIARY_DIGIT.sub(r"\1", sent)).replace("\N{MINUS SIGN}", "-")
    text = _LOST_DEGREE_SIGN.sub("°", _CONTROL.sub(" ", text)).strip()
    if "\N{REPLACEMENT CHARACTER}" in text:
        raise ReadingError(
            f"the instrument sent {sent!r}, in which a character was lost. Check its parity, "
            "which on a serial port is --reference-framing"
        )
    if _OVERLOAD.search(text):
        raise ReadingError(f"the instrument is out of its range: it sent {sent!r}")
    if _ERROR.search(text):
        raise ReadingError(f"the instrument reports an error: it sent {sent!r}")
    mark = "," if decimal_comma and "." not in text and re.search(r"\d,\d", text) else "."
    if mark == "," and re.search(r"\d,\d+,\d", text):
        raise ReadingError(
            f"the instrument sent {sent!r}, in which any comma may be a decimal mark"
        )
    found, shape = split(text, mark)
    chosen = _choose(found, fields, sent)
    return Reading(
        time,
        values=tuple(float(field.number) for field in chosen),
        units=tuple(field.unit for field in chosen),
        resolution=tuple(_last_digit(field.number) for field in chosen),
        stable=not (_UNSTABLE.search(text) or _BLANK_UNIT.fullmatch(line)),
        shape=shape,
        line=sent,
    )


def _choose(found: list[Field], numbers: tuple[int, ...], sent: str) -> list[Field]:
    if not any(field.number for field in found):
        raise ReadingError(f"the instrument sent {sent!r}, which holds no number")
    if max(numbers, default=0) > len(found):
        raise ReadingError(f"the instrument sent {sent!r}, which has no number {max(numbers)}")
    chosen = []
    for number in numbers or range(1, len(found) + 1):
        field = found[number - 1]
        if not field.number:
            raise ReadingError(
                f"the instrument sent {sent!r}, with {field.text or 'nothing'} in place of "
                f"number {number}"
            )
        if abs(float(field.number)) >= _SCPI_INFINITY or _OWN_INFINITY.fullmatch(field.number):
            raise ReadingError(
                f"the instrument is out of its range, or has no value: it sent {sent!r}"
            )
        chosen.append(field)
    return chosen


def _last_digit(number: str) -> float:
    mantissa, _, exponent = number.lower().partition("e")
    places = Decimal(mantissa).as_tuple().exponent
    return float(f"1e{int(places) + int(exponent[:9] or 0)}")
