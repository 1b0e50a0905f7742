"""What an instrument's line says: its numbers, their units and last digits, and its status."""

import re
import shlex
from collections.abc import Sequence
from dataclasses import dataclass

from rbfhil.errors import CheckFailedError
from rbfhil.instruments import dialects, marks, status
from rbfhil.instruments.fields import Field, split

# SCPI sends 9.9E37 for an overload, and 9.91E37 for "not a number".
_SCPI_INFINITY = 9e37
# Older instruments send a number of their own: Fluke's 1E+9, or all nines, as in 9.99999E+9.
_OWN_INFINITY = re.compile(r"[-+]?(1(\.0{0,5})?E\+?0*9|9[9.]{3,}E\+?0*(9|[1-9]\d))", re.IGNORECASE)
# Sartorius leaves the unit's three places blank until the weight is stable.
_BLANK_UNIT = re.compile(r"(.{6})?[-+ ][ \d.]{8}\d {4}")
# One number with its thousands set apart, or two numbers.
_GROUPED = re.compile(
    r"(?<![\w.:/])[1-9]\d{0,2}(?:(?:[ ']\d{3})+(?:[.,]\d+)?|(?:,\d{3})+\.\d+|(?:\.\d{3})+,\d+)"
    r"(?![\d.])"
)
_IN_PARTS = re.compile(r"\d *(lbs? *[\d.]+ *oz|:[\d.]+ *lb:oz)|\d \d\d?/\d\d? *(lb|oz|in)", re.I)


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
    labels: tuple[tuple[str, ...], ...] = ()
    """For each value, the words that name it, which may give its unit away."""


def parse(
    line: str,
    time: float,
    fields: tuple[int, ...] = (),
    decimal_comma: bool = True,
    ignored: Sequence[str] = (),
) -> Reading:
    """`fields` numbers, from 1, the values to take. By default all are. Placeholders count.

    With `decimal_comma`, a comma between digits is the decimal mark if the line has no point.
    Text around a value must be understood, or be among `ignored`.
    """
    sent = line.strip()
    text, vouched = dialects.without(dialects.plain(sent), ignored)
    _check_status(text, sent)
    mark = "," if decimal_comma and "." not in text and re.search(r"\d,\d", text) else "."
    if mark == "," and re.search(r"\d,\d+,\d", text):
        raise ReadingError(
            f"the instrument sent {sent!r}, in which any comma may be a decimal mark"
        )
    found, shape = split(text, mark)
    chosen = _choose(found, fields, sent)
    if decimal_comma and (grouped := _grouped(text, found, chosen)):
        raise ReadingError(
            f"the instrument sent {sent!r}, in which {grouped} may be one number or two. "
            "Set it to send no thousands separator, or to put ; between numbers"
        )
    if _IN_PARTS.search(text):
        raise ReadingError(f"the instrument sent {sent!r}, a value in parts. Set a decimal unit")
    accounts = [marks.account(found, found.index(field), text) for field in chosen]
    for field, account in zip(chosen, accounts, strict=True):
        if account.unknown:
            others = ". --reference-field leaves out numbers that you don't need"
            takes_several = not fields and len(chosen) > 1
            raise ReadingError(_not_understood(sent, field, account) + others * takes_several)
    unstable = status.UNSTABLE.search(text) or _BLANK_UNIT.fullmatch(line)
    return Reading(
        time,
        values=tuple(
            float("".join(account.signs) + field.number)
            for field, account in zip(chosen, accounts, strict=True)
        ),
        units=tuple(account.unit for account in accounts),
        labels=tuple(tuple(account.labels) for account in accounts),
        resolution=tuple(_last_digit(field.number) for field in chosen),
        stable=not unstable and all(account.stable for account in accounts),
        shape=shape + vouched,
        line=sent,
    )


def _check_status(text: str, sent: str) -> None:
    if "\N{REPLACEMENT CHARACTER}" in text:
        raise ReadingError(
            f"the instrument sent {sent!r}, in which a character was lost. Check its parity, "
            "which on a serial port is --reference-framing"
        )
    if status.OVERLOAD.search(text):
        raise ReadingError(f"the instrument is out of its range: it sent {sent!r}")
    if status.ERROR.search(text):
        raise ReadingError(f"the instrument reports an error: it sent {sent!r}")
    if status.HELD.search(text):
        raise ReadingError(f"the instrument holds an old reading: it sent {sent!r}. Release it")


def _grouped(text: str, found: list[Field], chosen: list[Field]) -> str:
    """Digits that were taken for several numbers, but may well be one."""
    for match in _GROUPED.finditer(text):
        parts = [
            field
            for field in found
            if field.start < match.end() and field.start + len(field.text) > match.start()
        ]
        if len(parts) < 2:
            continue
        first, last = parts[0] in chosen, parts[-1] in chosen
        is_only_comma = "," in match[0] and text.count(",") == match[0].count(",")
        if parts[-1].unit:  # `1 101.3 kPa` is how many gauges give their address.
            is_doubtful = first or (last and is_only_comma)
        else:
            is_doubtful = (
                first and not last and is_only_comma and bool(re.search(r",\d+\.", match[0]))
            )
        if is_doubtful:
            return match[0]
    return ""


def _not_understood(sent: str, field: Field, account: marks.Account) -> str:
    mark = account.unknown[0]
    said = f"the instrument sent {sent!r}, in which {mark!r} is not understood"
    if mark in "-+":
        return f"{said}: it may or may not be the sign. Set it to send the sign before the digits"
    if mark not in field.tail and field.lead.endswith(mark) and field.text[0].isdigit():
        return (
            f"{said}. If it starts an address, give that with its digits, as in "
            "--reference-ignore '*0001'. If it means nothing, give it alone"
        )
    quoted = shlex.quote(mark)
    ignore = f"changes nothing about the number, add --reference-ignore {quoted}"
    if account.unit or not field.tail.lstrip(' ,;"').startswith(mark):
        return f"{said}. If it {ignore}"
    return f"{said}. If it is the output's unit, add --reference-unit {quoted}. If it {ignore}"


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
    places = len(mantissa.partition(".")[2])
    return float(f"1e{int(exponent[:9] or 0) - places}")
