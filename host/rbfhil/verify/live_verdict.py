"""The outcome of checking an application's own reading, for a person and as data."""

import math
from dataclasses import asdict, dataclass, field

import numpy as np

from rbfhil.arrays import Floats
from rbfhil.link.info import DeviceInfo
from rbfhil.link.unit import LiveStatus
from rbfhil.model.contract import without_unit
from rbfhil.model.model import Input, Model
from rbfhil.protocol.messages import Origin
from rbfhil.verify.accuracy import ErrorLimits, Score


@dataclass(frozen=True, eq=False)
class LiveVerdict:
    """True in a test when it passed. A check that proved too little neither passes nor fails."""

    where: str
    device: DeviceInfo
    name: str
    status: LiveStatus
    model: Model | None
    """The live one."""
    failure: str | None = None
    unchecked: str | None = None
    """Why the check could not be made, or could not have failed."""
    due: bool = True
    """False if the firmware shows no reading for this model, so that there is nothing to check."""
    partial: str | None = "none of its range"
    """The part of the model's range in which readings were compared, unless that was all of it."""
    sensors: Floats = field(default_factory=lambda: np.empty((0, 0)))
    """The model's inputs in each snapshot that was compared."""
    mismatches: int = 0
    sensors_set: bool = False
    """Whether the test set the sensors, besides watching the real ones."""
    outputs: Floats | None = None
    """The application's readings for the rows that were given."""
    errors: Score | None = None
    limits: ErrorLimits | None = None
    worst_sample: int | None = None
    """The given row that the failure speaks of, counted from 1."""
    restarts_ruled_out_seconds: float | None = None
    """For a model with filters: for how long, by the unit's clock, a restart would have shown."""

    @property
    def passed(self) -> bool:
        return self.failure is None and self.unchecked is None

    def __bool__(self) -> bool:
        return self.passed

    def __repr__(self) -> str:
        return "\n".join(self.lines())

    def facts(self) -> dict[str, object]:
        """Plain data, for JSON."""
        return {
            "passed": self.passed,
            "failure": self.failure,
            "unchecked": self.unchecked,
            "due": self.due,
            "partial": self.partial,
            "restarts_ruled_out_seconds": self.restarts_ruled_out_seconds,
            "name": self.name,
            "samples": len(self.sensors),
            "mismatches": self.mismatches,
            "sensors_set": self.sensors_set,
            "covered": {item.name: [low, high] for item, low, high in self._covered()},
            "errors": self.errors and asdict(self.errors),
            **({} if self.limits is None else self.limits.facts()),
            "where": self.where,
            **self.device.facts(),
        }

    def summary(self) -> dict[str, str]:
        """Headings and their text, for a person."""
        stamp = f", from the {self.status.stamp}" if self.status.stamp else ""
        if self.status.origin is Origin.FACTORY:
            stamp = ", as built in. Only a push can show that the application would follow another"
        lines = {"Ran on": self.where, "Live model": self.name + stamp if self.model else "none"}
        if len(self.sensors):
            source = "watched, then set by the test" if self.sensors_set else "watched"
            spans = (
                f"{without_unit(item.name, item.unit)} {low:.6g} to {high:.6g} {item.unit}".rstrip()
                for item, low, high in self._covered()
            )
            lines["Sensors"] = f"{', '.join(spans)} ({source})"
            lines["Readings"] = f"{len(self.sensors):,} compared, {self.mismatches:,} wrong"
        if self.errors and self.model:
            lines["Error"] = self.errors.describe(self.model)
        return lines | {"Verdict": self._verdict()}

    def lines(self) -> list[str]:
        return [f"{heading:<16}{text}" for heading, text in self.summary().items()]

    def sentence(self) -> str:
        """The outcome, for a command that made this check on its way."""
        if self.failure:
            return f"The application's own reading is wrong: {self.failure}"
        if self.unchecked:
            return f"The application's own reading was not checked: {self.unchecked}"
        evidence = f"{len(self.sensors):,} snapshots {self._extent()}{self._restarts()}"
        return f"The application's own reading follows it, in {evidence}"

    def _restarts(self) -> str:
        if self.restarts_ruled_out_seconds is None:
            return ""
        if not (tenths := math.floor(10 * self.restarts_ruled_out_seconds)):
            return ", with restarts of its filters not ruled out"
        span = f"{tenths / 10:g}" if tenths < 100 else f"{tenths // 10:,}"
        return f", with restarts of its filters ruled out over {span} s only"

    def _extent(self) -> str:
        if self.partial:
            return f"over only part of the model's range ({self.partial})"
        return "over the model's range"

    def _verdict(self) -> str:
        if self.failure:
            return f"FAIL: {self.failure}"
        if self.unchecked or self.limits is None:
            return f"NOT CHECKED: {self.unchecked}"
        where = f"{self._extent()}," if self.partial else "at these sensor values"
        claim = f"{where} the application reads what its live model gives"
        return f"PASS: {claim}{self._restarts()}. {self.limits.coverage()}"

    def _covered(self) -> list[tuple[Input, float, float]]:
        columns = zip(self.model.channels if self.model else (), self.sensors.T, strict=False)
        return [(item, float(each.min()), float(each.max())) for item, each in columns if each.size]
