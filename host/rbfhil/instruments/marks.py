"""Accounting for the text around a number: each mark is a sign, a unit, a label or a status."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from rbfhil.instruments import status, units
from rbfhil.instruments.fields import CALENDAR, Field

# A word, which may hold a hyphen; an arrow; or any other sign that is not mere punctuation.
_MARK = re.compile(r"[$#@%°'*]?[^\W\d](?:[\w/^@#%°.]|-(?=[^\W\d]))*|-+>|=>|[^\s,;:=|\"'()\[\]{}]")
_SEPARATOR = re.compile(r"[,;|\t]")
# A name of one word, or of several if the first has a capital, and any unit in brackets.
_NAME = r"\"?(?:[A-Z][a-z]{3,}(?: [^\W\d]+)* )?[^\s,;:=|\"(\[]+\"? *(?:[(\[][^)\]]*[)\]] *)?[=:]"
_NEXT_NAME = re.compile(rf"(?<![^\s,;|{{])(?:- +)?{_NAME}[\s\"\[{{]*$")
_LAST_WORD = re.compile(r"(?<=[\s,;|])[^\W\d]\S*[\s,;|]*$")
# The first word of an NMEA sentence names no number.
_BARE_LABEL = re.compile(r"(?<![\w$])\w+[\s,]*$")
_SETTING = re.compile(r"(?<![^\s,;|{])\"?([^\W\d]\w*)\"? *[=:] *(?:\"([^\"]*)\"|([^\s,;|=:\"}]+))")
_UNIT_SETTING = re.compile(r"\b(?i:units?|uom)\"? *[=:] *\"?([^\s,;|\"}]+)")
_STATUS_SETTING = re.compile(r"\b(?i:status)\"? *[=:] *\"?([^\W\d]+)\b(?!\"? *[=:])")
_UNIT_OF_ALL = re.compile(r"[,;] *([^\s,;]{2,})$")
_PLUS_OR_MINUS = re.compile(r"(±|\+/-?) *$")
_PARTS_OF_A_NAME = re.compile(r"_|(?<=[a-z]{3})(?=[A-Z])")
# Not "gauge", which may name the instrument.
_MODE = re.compile(r"[AD]C|RMS|(?i:abs(olute)?|diff(erential)?)")
# Instruments abbreviate a status so. Any longer word before a number is taken for its name.
_CODE = re.compile(r"[A-Z]{2,3}|(?i:neg(ative)?|minus)")
_SHORT_NAMES = re.compile(
    r"RH|PV|CH[A-D]?|TC|RTD|PRT|TMP|HUM|DP|PH|EC|DO|ORP|TDS|CO|VOC|ADC|RAW|VAL|WGT|IN|OUT|[AD]C"
    r"|US|NR|UTC|GMT"
)


@dataclass
class Account:
    """What the marks around one number come to."""

    unit: str
    signs: list[str] = field(default_factory=list)
    """Those that a flag or a unit parts from the digits."""
    labels: list[str] = field(default_factory=list)
    stable: bool = True
    unknown: list[str] = field(default_factory=list)


def account(found: list[Field], index: int, text: str) -> Account:
    """For `found[index]`. Marks that belong to the line's other numbers can't change this one."""
    this = found[index]
    result = Account(this.unit)
    _read_after(result, _own_tail(this, is_last=index == len(found) - 1), text)
    _read_before(result, this, is_first=index == 0)
    for stated in _UNIT_SETTING.findall(text) if not result.unit else ():
        result.labels.append(stated)
        result.unknown += [] if units.symbol(stated) else [stated]
    if not any(each.unit for each in found[:-1]):  # As in `12.34,0.00,kg`, a net and a tare.
        result.labels += _UNIT_OF_ALL.findall(text) if found[-1].unit else []
    stated_status = _STATUS_SETTING.findall(status.UNSTABLE.sub("ok", text))
    result.unknown += [word for word in stated_status if not status.HARMLESS.fullmatch(word)]
    for word in filter(_MODE.fullmatch, result.labels):
        result.unit = units.with_mode(result.unit, word) or result.unit
    if len(result.signs) + this.number.startswith(("-", "+")) > 1:
        result.unknown += result.signs
    return result


def _own_tail(this: Field, is_last: bool) -> str:
    """What follows the number and its unit, less the next number's label and any settings."""
    tail = this.tail
    if not is_last:
        tail = _PLUS_OR_MINUS.sub("", tail)
        if name := _NEXT_NAME.search(tail):
            tail = tail[: name.start()]
        elif this.unit or _BARE_LABEL.search(this.lead):
            word = _LAST_WORD.search(tail)
            if word and not (this.unit and _may_be_status(word[0].strip(" ,;|\t"))):
                tail = tail[: word.start()]
    return CALENDAR.sub(" ", _SETTING.sub(" ", tail))


def _read_after(result: Account, tail: str, text: str) -> None:
    for mark, before, _ in _marks(status.UNSTABLE.sub(" ", tail)):
        if mark in status.UNSTABLE_FLAGS:
            result.stable = False
        elif status.HARMLESS.fullmatch(mark) or (mark == ">" and text.startswith("<")):
            continue
        elif not result.unit and units.symbol(mark):
            # A letter in a cell of its own may as well name a channel.
            if len(mark) == 1 and _SEPARATOR.search(before):
                result.labels.append(mark)
            else:
                result.unit = units.symbol(mark)
        elif len(mark) > 1 and units.with_mode(result.unit, mark):
            result.unit = units.with_mode(result.unit, mark)
        else:
            result.unknown.append(mark)


def _read_before(result: Account, this: Field, is_first: bool) -> None:
    lead = this.lead if is_first else _SEPARATOR.split(this.lead.rstrip(" ,;|\t"))[-1]
    for mark, before, after in _marks(CALENDAR.sub(" ", status.UNSTABLE.sub(" ", lead))):
        is_name = bool(re.search(r"[=:]", after))
        if mark in "-+":
            flags = [word for word, _, _ in _marks(after)]
            if is_first and not before.strip() and all(map(_is_flag_or_unit, flags)):
                result.signs.append(mark)
            elif not (is_name and (before.strip() or not is_first)):  # As in `Bath - T: 23.4`.
                result.unknown.append(mark)
        elif not re.search(r"\w", mark):
            if not (is_name or _is_pointer(mark, after, this)):
                result.unknown.append(mark)
        elif status.HARMLESS.fullmatch(mark) or mark in ("in", "IN", "ADC"):
            continue
        elif len(mark) > 1 and units.symbol(mark) and not (is_name or result.unit):
            result.unit = units.symbol(mark)
        elif _CODE.fullmatch(mark) and not is_name and not _is_known_code(mark, result.unit):
            result.unknown.append(mark)
        else:
            result.labels += _PARTS_OF_A_NAME.split(mark) if not units.symbol(mark) else [mark]


def _marks(text: str) -> Iterator[tuple[str, str, str]]:
    """Each with the text before and after it."""
    for match in _MARK.finditer(text):
        yield match[0].rstrip(".") or ".", text[: match.start()], text[match.end() :]


def _is_flag_or_unit(word: str) -> bool:
    return bool(status.HARMLESS.fullmatch(word) or units.symbol(word))


def _may_be_status(word: str) -> bool:
    is_strange = _CODE.fullmatch(word) and not _SHORT_NAMES.fullmatch(word)
    return word in status.UNSTABLE_FLAGS or bool(is_strange and not units.symbol(word))


def _is_known_code(code: str, unit: str) -> bool:
    return bool(_SHORT_NAMES.fullmatch(code) or units.with_mode(unit, code))


def _is_pointer(mark: str, after: str, this: Field) -> bool:
    """An arrow, an opening bracket, or the start of a reply. `>1370` may be a bound instead."""
    is_signed = this.number.startswith(("-", "+"))
    return len(mark) > 1 or mark == "<" or (mark in ">#$" and (is_signed or bool(after.strip())))
