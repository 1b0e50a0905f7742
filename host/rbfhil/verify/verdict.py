"""What a verification found."""

from dataclasses import asdict, dataclass

from rbfhil.arrays import Floats
from rbfhil.exact.network import Learning
from rbfhil.link.info import DeviceInfo
from rbfhil.model.model import Model
from rbfhil.verify.accuracy import ErrorLimits, Score, Shortfall
from rbfhil.verify.mismatch import Mismatch


@dataclass(frozen=True, eq=False)
class Verdict:
    """True in a test when it passed: `assert verdict, verdict` prints the reason otherwise."""

    model: Model
    """As it ran, in its arithmetic."""
    where: str
    device: DeviceInfo
    learning: Learning | None
    samples: int
    """Those that were computed and compared."""
    updates: int
    refused: int
    out_of_range: int
    mismatches: int
    first_mismatch: Mismatch | None
    max_error: float
    """The reference's largest distance from the formula in float64."""
    retries: int
    outputs: Floats | None
    """The device's, for the rows that were given."""
    limits: ErrorLimits
    learned: Model | None
    """What the device holds after learning, if it matched."""
    keep: bool
    """Whether the learned model is wanted, so that a spoiled one is a failure."""
    saturated: int
    """The updates in which fixed point had to cut a value short."""
    errors: Score | None = None
    """Of `outputs`. Under learning, each was made before its own update."""
    before: Score | None = None
    """Of the model before any learning."""
    after: Score | None = None
    shortfall: Shortfall | None = None
    """Where the errors break the limits."""
    spoiled: str | None = None
    """Why `learned` should not be kept, if data shows that."""
    warming_up: int = 0
    """The rows that are not scored, as they came too soon after a start."""

    @property
    def failure(self) -> str | None:
        if self.first_mismatch is not None:
            return f"the device differs from the reference at {self.first_mismatch}"
        if not self.samples:
            return "no sample could be computed"
        if self.learning is not None and not self.updates:
            return "every update was refused"
        if self.keep and self.spoiled:
            return f"the learned model is not fit to keep, since {self.spoiled}"
        if self.shortfall:
            return self.shortfall.reason
        return None

    @property
    def worst_sample(self) -> int | None:
        """The row that the failure speaks of, counted from 1."""
        if self.first_mismatch:
            return self.first_mismatch.sample
        blamed = self.shortfall and self.shortfall.reason == self.failure
        return self.shortfall.sample if self.shortfall and blamed else None

    @property
    def passed(self) -> bool:
        return self.failure is None

    def __bool__(self) -> bool:
        return self.passed

    def __repr__(self) -> str:
        return "\n".join(self.lines())

    def facts(self) -> dict[str, object]:
        """Plain data, for JSON."""
        counts = ("samples", "mismatches", "max_error", "retries", "updates", "refused")
        plain = (*counts, "out_of_range", "saturated", "spoiled", "warming_up")
        records = ("first_mismatch", "errors", "before", "after")
        return {
            "passed": self.passed,
            "failure": self.failure,
            **{name: getattr(self, name) for name in plain},
            **self.limits.facts(),
            **{name: (record := getattr(self, name)) and asdict(record) for name in records},
            "arithmetic": self.model.arithmetic,
            "rule": self.learning and self.learning.rule,
            "where": self.where,
            **self.device.facts(),
        }

    def summary(self) -> dict[str, str]:
        """Headings and their text, for a person."""
        rule = f", {self.updates:,} {self.learning.rule} updates" if self.learning else ""
        rows = "While learning" if self.learning else "On the scored rows"
        compared = "output and weight" if self.learning else "output"
        return {
            "Ran on": self.where,
            "Samples": (
                f"{self.samples:,} in {self.model.arithmetic}{rule} ({self.out_of_range:,} out of "
                f"range, {self.refused:,} refused, {self.retries:,} frames resent)"
            ),
            "Reference": (
                f"{self.mismatches:,} of the samples differ"
                if self.mismatches
                else f"every {compared} matches in every bit"
            ),
            "Float64": f"at most {self.max_error:.3g} from the formula",
            **self._saturation(),
            **self._scores(),
            "Verdict": (
                f"PASS: the bits match. {self.limits.coverage(rows)}"
                if self.passed
                else f"FAIL: {self.failure}"
            ),
        }

    def lines(self) -> list[str]:
        return [f"{heading:<16}{text}" for heading, text in self.summary().items()]

    def _saturation(self) -> dict[str, str]:
        text = f"{self.saturated:,} of the updates were cut short by fixed point's range"
        return {"Saturated": text} if self.saturated else {}

    def _scores(self) -> dict[str, str]:
        scores = {
            "Error before": self.before,
            "While learning" if self.learning else "Error": self.errors,
            "Error after": self.after,
        }
        lines = {heading: found.describe(self.model) for heading, found in scores.items() if found}
        if self.warming_up:
            lines["Warming up"] = f"{self.warming_up:,} of the rows, which are not scored"
        if self.spoiled and not self.keep:
            lines["Learned model"] = f"not fit to keep, since {self.spoiled}"
        return lines
