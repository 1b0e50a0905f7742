"""The laboratory's file: what stays the same from one certificate to the next."""

import re
from collections.abc import Sequence
from datetime import date
from itertools import combinations
from typing import Annotated

import msgspec

from rbfhil.calibrate.toml_files import read_toml, unusable
from rbfhil.data.table import listed
from rbfhil.errors import InputError
from rbfhil.files import PathLike

# Student's t for one degree of freedom.
_LARGEST_FACTOR = 14


class ReferenceStandard(
    msgspec.Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True
):
    """A reference instrument, or a set of weights."""

    name: str
    uncertainty: float | str
    """Expanded, as its certificate gives it, and written as a tolerance is."""
    coverage_factor: Annotated[float, msgspec.Meta(ge=1, le=100)] = 2.0
    drift: float | str = 0.0
    """The most that it may have changed since, such as its data sheet's figure for a year."""
    output: str = ""
    """The output that it measures. By default, all."""
    serial: str | int = ""
    certificate: str | int = ""
    traceable_to: str = ""
    due: date | None = None
    identity: str = ""
    """Part of what it says that it is, for an instrument that does not give its serial."""

    @property
    def label(self) -> str:
        return f"{self.name} ({self.serial})" if self.serial else self.name

    def measures(self, output: str) -> bool:
        return self.output.casefold() in ("", output.casefold())

    def is_named(self, name: str) -> bool:
        return name.casefold() in (*_parts(self.name.casefold()), str(self.serial).casefold())

    def says(self, identity: str) -> bool:
        """Whether this is the instrument that gave that identity."""
        marks = [str(mark) for mark in (self.serial, self.identity) if mark] or [self.name]
        whole_words = rf'(?<![^\s,"])({"|".join(map(re.escape, marks))})(?![^\s,"])'
        return bool(re.search(whole_words, identity, re.IGNORECASE))


class Influence(msgspec.Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    """Any other source of uncertainty, such as the gradient in a bath."""

    source: str
    limit: float | str
    """The most that it may be, either way."""
    output: str = ""


class Item(msgspec.Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    """The product that is calibrated, as its nameplate has it."""

    maker: str = ""
    model: str | int = ""


class Laboratory(msgspec.Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    name: str = ""
    address: str = ""
    location: str = ""
    """Where the work is done, if not at the address."""
    procedure: str = ""
    approved_by: str = ""
    customer: str = ""
    conditions: str = ""
    interval_months: Annotated[int, msgspec.Meta(ge=1, le=1200)] | None = None
    references: tuple[ReferenceStandard, ...] = msgspec.field(default=(), name="reference")
    influences: tuple[Influence, ...] = msgspec.field(default=(), name="influence")
    item: Item | None = None

    def using(self, instrument: str, identity: str, outputs: Sequence[str]) -> "Laboratory":
        """With only the references that a run of these outputs uses, or a refusal if that would
        take a guess. `instrument` is what the user names, and `identity` what the instrument
        says that it is. Each may be several, joined by semicolons."""
        if not self.references:
            return self
        for output in outputs:
            if not any(each.measures(output) for each in self.references):
                raise InputError(f"the laboratory's file has no reference for {output}")
        offered = [each for each in self.references if any(map(each.measures, outputs))]
        used = _chosen(offered, _parts(instrument), _parts(identity))
        for output in outputs:
            if not any(each.measures(output) for each in used):
                only = _only_one_for(output, offered, identity)
                # One for all outputs gives way where another was chosen.
                used.append(msgspec.structs.replace(only, output=output) if used else only)
        return msgspec.structs.replace(self, references=tuple(used))

    def check_dates(self, day: date) -> None:
        for each in self.references:
            if each.due and each.due < day:
                raise InputError(
                    f"the reference {each.name} was due for calibration on {each.due}, so it "
                    "can't vouch for a unit today. Use another, and name it with --instrument"
                )


def _parts(text: str) -> list[str]:
    return list(dict.fromkeys(filter(None, map(str.strip, text.split(";")))))


def _labels(references: Sequence[ReferenceStandard]) -> str:
    return listed(dict.fromkeys(each.label for each in references))


def _chosen(
    offered: list[ReferenceStandard], names: list[str], identities: list[str]
) -> list[ReferenceStandard]:
    """Every name and every identity must be that of a reference."""
    by_name = {name: [each for each in offered if each.is_named(name)] for name in names}
    by_identity = {said: [each for each in offered if each.says(said)] for said in identities}
    for name, found in by_name.items():
        if not found:
            raise InputError(
                f"--instrument names {name!r}, and the laboratory's file has only "
                f"{_labels(offered)} for this unit. Give a reference's name or serial"
            )
    # With no serial to contradict it, the user's word says which reference an instrument is.
    vouched_for = [
        found
        for found in by_name.values()
        if not any(e.serial or e.identity or any(map(e.says, identities)) for e in found)
    ]
    unknown = [said for said, found in by_identity.items() if not found]
    if len(unknown) > len(vouched_for):
        raise InputError(
            f"the instrument says that it is {unknown[-1]!r}, and the laboratory's file has only "
            f"{_labels(offered)} for this unit. Add it there. If it is one of those, give that "
            'reference the serial that it says, or what it says as identity = "..."'
        )
    matches = {text: found for text, found in (by_name | by_identity).items() if found}
    certain = {each for found in matches.values() if not _are_rivals(found) for each in found}
    for text, found in matches.items():
        if certain.isdisjoint(found):
            raise InputError(
                f"{text!r} could be any of {_labels(found)} in the laboratory's file. "
                "Give --instrument a name or a serial that only one has"
            )
    return [each for each in offered if each in certain]


def _are_rivals(references: Sequence[ReferenceStandard]) -> bool:
    """One instrument may be listed once for each output."""
    pairs = combinations(references, 2)
    return any(one.measures(other.output) or other.measures(one.output) for one, other in pairs)


def _only_one_for(
    output: str, offered: Sequence[ReferenceStandard], identity: str
) -> ReferenceStandard:
    """An instrument that is read gives every output, so beside it no other can be assumed."""
    found = [each for each in offered if each.measures(output)]
    if len(found) > 1 or identity:
        raise InputError(
            f"the laboratory's file has {_labels(found)} for {output}, and a certificate may name "
            'only what was used. Say which with --instrument NAME, or "NAME; NAME" for several'
        )
    return found[0]


def load_laboratory(path: PathLike) -> Laboratory:
    """Read a TOML file. An unknown key is refused, as it may be a misspelt one."""
    return read_laboratory(path)[0]


def read_laboratory(path: PathLike) -> tuple[Laboratory, str]:
    """With the file's SHA-256."""
    laboratory, sha256 = read_toml(path, Laboratory, "laboratory file")
    with unusable(path, "laboratory file"):
        check_laboratory(laboratory)
    return laboratory, sha256


def check_laboratory(laboratory: Laboratory, name: str = "it") -> None:
    if not any(msgspec.to_builtins(laboratory).values()):
        raise InputError(f"{name} is empty")
    for each in laboratory.references:
        if each.coverage_factor > _LARGEST_FACTOR:
            raise InputError(
                f"{each.name} has a coverage_factor of {each.coverage_factor:g}. "
                "That is k, usually 2, and not a percentage"
            )
