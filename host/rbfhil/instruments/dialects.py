"""Makers' own ways to write a line, put as most instruments would write it."""

import re
from collections.abc import Sequence

from rbfhil.instruments import units

# A balance that is approved for trade sets its last digit apart, as in 123.5[6] or Kern's 123.5/6.
_AUXILIARY_DIGIT = re.compile(r"(?<=[\d.])\[(\d+)\]|(?<=\d)/(\d)(?= +(?i:k?g|mg|ct)\b)")
# A program may pass on what it could not decode. Only here can that have been no digit.
_LOST_DEGREE_SIGN = re.compile("(?<=\\d )\N{REPLACEMENT CHARACTER}(?=[CF])")
_CONTROL = re.compile(r"[\x00-\x08\x0e-\x1f]")
# NMEA's, which holds a different count of digits from line to line.
_CHECKSUM = re.compile(r"\*[0-9A-F]{2}$")
_INCHES_OF = re.compile(r'(?<=\d)( ?)" ?(?=Hg|H2O|WC)', re.IGNORECASE)
_DEGREES = re.compile(r"\bdegrees? ?(?=[CF])", re.IGNORECASE)
_GLUED_FLAG = re.compile(r"(?<![^\d ])(kg|lb|oz|g)(?=[GNT]\b)")
# After the digits or their unit. Before more digits or a word it is a hyphen, as in a date.
_TRAILING_SIGN = re.compile(
    r"(?<![-+\w.,:/])(\d+(?:[.,]\d+)?)( *[^\W\d]+)?([-+])(?! *[-+>.\d])([^\W\d]*)"
)
# Rice Lake's and Condec's letters: unit, gross or net, status. Without STX, KN is kilonewtons.
_INDICATOR = re.compile(r"(\x02[-+ \d.]+\d|[-+ \d.]+\d(?!KN))([LK])([GN])([MOI]?)\x03?")
_INDICATOR_UNITS = {"L": "lb", "K": "kg"}
_INDICATOR_STATUS = {"": "", "M": "MOTION", "O": "OVER", "I": "INVALID"}


def plain(line: str) -> str:
    if match := _INDICATOR.fullmatch(line):
        line = f"{match[1]} {_INDICATOR_UNITS[match[2]]} {match[3]} {_INDICATOR_STATUS[match[4]]}"
    line = _CHECKSUM.sub("", _AUXILIARY_DIGIT.sub(r"\1\2", line)).replace("\N{MINUS SIGN}", "-")
    line = _TRAILING_SIGN.sub(_sign_first, _INCHES_OF.sub(r"\1in", line))
    line = _GLUED_FLAG.sub(r"\1 ", _DEGREES.sub("deg", line))
    return _LOST_DEGREE_SIGN.sub("°", _CONTROL.sub(" ", line)).strip()


def _sign_first(match: re.Match[str]) -> str:
    digits, before, sign, after = match.groups("")
    unit = before + after
    return match[0] if unit and not units.symbol(unit) else sign + digits + unit


def without(text: str, ignored: Sequence[str]) -> tuple[str, str]:
    """The text less what the user has vouched for, and what that was. No word is cut in two."""
    found = []
    for each in sorted(ignored, key=len, reverse=True):
        before = r"(?<![\d.])" if each[0].isdigit() else r"(?<![^\W\d])" * each[0].isalpha()
        after = r"(?![^\W\d])" * each[-1].isalpha()
        text, count = re.subn(before + re.escape(each) + after, " ", text)
        found += [each] * count
    return text.strip(), " ".join(found)
