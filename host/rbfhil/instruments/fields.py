"""The places in an instrument's line that hold a value, and the shape of the text around them."""

import re
from dataclasses import dataclass, replace

from rbfhil.instruments import units

# Digits that follow a letter are part of a name, such as CH1, and so is an exponent after them.
# So are those of inH2O@4C. Balances pad after the sign.
_NUMBER = (
    r"(?:(?<!\d[eE])[-+] *|(?<![\w{0}])(?<!\d[eE][-+])(?<![A-Za-z]@))"
    r"(?:\d+(?:[{0}]\d*)?|[{0}]\d+)(?:[eE][-+]?\d+)?"
)
_PLACEHOLDERS = (
    # Filler for all the digits or some, as in ***.*, 12.** and -.--. An arrow is none.
    r"[-+]?(?<![\w.])[\d.]*(?:[*#_/?]\.?[*#_/?]|[xX]+\.[xX])[*#_/?xX.\d]*",
    r"-\.?-[-.\d]*(?![-.>])",
    # Vaisala's weather stations put # after a value that is not valid. Microsoft's C has 1.#INF.
    r"[-+]?(?<![\w.])\d+\.\d*#[A-Z]*",
    r"[-+]?(?<![\w/])(?:(?i:nan|inf(?:inity)?|ovf|n/a|n\.a\.|open|short(?:ed)?|missing|timeout"
    r"|undefined|disconnected|no[ _]?(?:probe|sensor|data|signal|value))|null|NULL|None|NA|NC|EEE+)"
    r"(?![\w/]|\"? *[=:])",
    # Nothing or a dash: in a cell that comes before a number, or after a name.
    r"(?:^|(?<=[,;])) *-?(?= *[,;].*\d)",
    r"(?:(?<==)|(?<=[=:]) *-)(?= *(?:[,;]|$)| +[^\W\d]\w*[=:])",
)
_NAMED_WORD = re.compile(r"\b([^\W\d]+)(\d*)\"? *[=:] *\"?([^\W\d]\w*)\b(?! *[=:])")
# A word that is followed by = or : names the next number.
_WORD = r"[^\s\d,;=:?\"|+-][^\s,;=:?\"|]*(?![^\s,;?\"|])"
_WORDS_AFTER = re.compile(rf"[ \t]*({_WORD})(?: ({_WORD}))?")
_CELL_AFTER = re.compile(r" *[,;:] *([^\s,;:]{2,}) *(?:[,;]|$)")
_BRACKETS_BEFORE = re.compile(r"[(\[]([^()\[\]]+)[)\]] *[=:] *$")
# In `V 12.0 A 1.5` each word names the number after it.
_LABELS_FIRST = re.compile(r"([^\W\d]+[ ,]+[-+]?[\d.]+[\s,]+)+[^\W\d]+[ ,]+[-+]?[\d.]+")
CALENDAR = re.compile(
    r"\b(Mon|Tue|Wed|Thu|Fri|Sat|Sun|Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec|[AP]M)\b",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Field:
    """A number, or whatever stands in the place of one."""

    text: str
    number: str
    """As Python writes it, or "" for a placeholder."""
    unit: str
    lead: str
    """The text between the field before, with its unit, and this one."""
    start: int
    tail: str = ""
    """The text between this field, with its unit, and the next."""


def split(text: str, decimal_mark: str) -> tuple[list[Field], str]:
    """The line's fields, and its shape: what is left without values, units, dates and spacing."""
    number = f"(?P<number>{_NUMBER.format(decimal_mark)})"
    found = re.finditer("|".join([*_PLACEHOLDERS, number]), text)
    places = {match.start(): (match.end(), bool(match["number"])) for match in found}
    places = {start: (end, False) for start, end in _words_for_numbers(text)} | places
    fields, taken = [], 0
    for start, (end, is_number) in sorted(places.items()):
        if start < taken:  # Part of a unit, as the 2 of `cm^2` is.
            continue
        lead, written = text[taken:start], text[start:end]
        unit, taken = _unit(lead, text, end)
        digits = written.replace(" ", "").replace(",", ".") if is_number else ""
        fields.append(Field(written.strip(), digits, unit, lead, start))
    gaps = [*(field.lead for field in fields), text[taken:]]
    fields = [replace(field, tail=tail) for field, tail in zip(fields, gaps[1:], strict=True)]
    return fields, re.sub(r"[^\S\n]|[-+]", "", CALENDAR.sub("", "\n".join(gaps)))


def _words_for_numbers(text: str) -> list[tuple[int, int]]:
    """Any word is a placeholder if a unit follows it, or it is the value of a numbered channel."""
    return [
        named.span(3)
        for named in _NAMED_WORD.finditer(text)
        if not re.match(r" +[-+]?[\d.]", text[named.end() :])
        and (
            _unit("", text, named.end())[0]
            or (named[2] and re.search(rf"\b{named[1]}\d+\"? *[=:] *[-+]?[\d.]", text))
        )
    ]


def _unit(lead: str, text: str, end: int) -> tuple[str, int]:
    """The unit of the field that ends at `end`, and where the unit ends if it follows the field."""
    spellings = []
    if not _LABELS_FIRST.fullmatch(text):
        if words := _WORDS_AFTER.match(text, end):
            # As in `deg F`, `psi A` and `V AC`. After a weight, N and T are net and tare.
            if words[2] and units.kind(words[1]) != "mass":
                spellings.append((words[1] + words[2], words.end()))
            spellings.append((words[1], words.end(1)))
        if cell := _CELL_AFTER.match(text, end):
            spellings.append((cell[1], cell.end(1)))
    if brackets := _BRACKETS_BEFORE.search(lead):
        spellings.append((brackets[1], end))
    known = ((units.symbol(spelling), stop) for spelling, stop in spellings)
    return next((each for each in known if each[0]), ("", end))
