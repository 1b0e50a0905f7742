"""What came of one fixture-load of units."""

from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Literal

from rbfhil.calibrate.record import ProcedureMark, Record

Cause = Literal[
    "no answer",
    "reset",
    "swapped",
    "unsuitable",
    "no reading",
    "noisy",
    "not settled",
    "stuck",
    "off point",
    "stopped",
    "out of tolerance",
    "too little evidence",
    "arithmetic",
    "storage",
    "application",
    "as left",
]
"""Why a slot did not pass, in few enough kinds to count."""


@dataclass(frozen=True)
class SlotResult:
    number: int
    """From 1, in the order of the ports."""
    port: str
    verdict: str
    """Its record's, or `dropped` if it got none, or `logged` for a unit that was only recorded."""
    unique_id: str = ""
    serial: str = ""
    cause: Cause | None = None
    """None if it passed."""
    reasons: tuple[str, ...] = ()
    record: Record | None = None
    record_path: Path | None = None
    certificate_path: Path | None = None
    earlier: bool = False
    """Whether an earlier command had finished it, so that this one measured nothing."""
    emulated: bool = False

    @property
    def passed(self) -> bool:
        return self.cause is None

    @property
    def as_found(self) -> float | None:
        """The largest error at any point."""
        return self.record.findings.as_found if self.record and self.record.findings else None

    @property
    def as_left(self) -> float | None:
        """The largest error that the verdict allows for."""
        return self.record.findings.as_left if self.record and self.record.findings else None

    @property
    def family_units(self) -> int:
        """How many units are behind the family that its verdict leans on, or 0."""
        return self.record.findings.family_units if self.record and self.record.findings else 0

    def facts(self) -> dict[str, object]:
        names = "port", "unique_id", "serial", "verdict", "passed", "cause", "reasons", "earlier"
        figures = "as_found", "as_left", "family_units"
        paths = {"record": self.record_path, "certificate": self.certificate_path}
        return {"slot": self.number, **{n: getattr(self, n) for n in (*names, *figures)}, **paths}


@dataclass(frozen=True)
class Lot:
    name: str
    """It is fit to be a file's name."""
    procedure: ProcedureMark
    slots: tuple[SlotResult, ...]
    started: datetime
    seconds: float
    """How long this command took, by the bench's clock."""
    operator: str = ""
    simulated: bool = False
    stopped: str = ""
    """Why it ended before every slot had its turn, if it did."""

    @property
    def passes(self) -> int:
        return sum(slot.passed for slot in self.slots)

    @property
    def passed(self) -> bool:
        return self.passes == len(self.slots)

    def facts(self) -> dict[str, object]:
        return {
            "lot": self.name,
            "procedure": self.procedure,
            "started": self.started,
            "seconds": self.seconds,
            "passed": self.passed,
            "yield": self.passes / len(self.slots),
            "slots": [slot.facts() for slot in self.slots],
        }
