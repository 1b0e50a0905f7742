"""What is kept of one run, and its file. docs/reference/calibration.md gives the format."""

import hashlib
import json
from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime, timezone
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, get_args

import msgspec
import numpy as np

from rbfhil.arrays import Floats, Indices
from rbfhil.backups import SetAside
from rbfhil.calibrate.laboratory import Laboratory
from rbfhil.errors import InputError
from rbfhil.files import PathLike
from rbfhil.link.unit import Stamp
from rbfhil.model.family import Family
from rbfhil.model.file import ModelDocument, from_document
from rbfhil.model.model import Model
from rbfhil.model.tolerance import Tolerance, ToleranceSpec, allowed_at

VERSION = 3

Verdict = Literal[
    "unfinished",
    "abandoned",
    "adjusted",
    "unadjusted",
    "failed",
    "inconclusive",
    "declined",
    "restored",
    "kept",
    "replaced",
]
Phase = Literal["measuring", "decided", "stored", "checked", "undoing", "closed"]
Finding = Literal["passed", "failed", "inconclusive", "not offered"]
CheckName = Literal["fit", "device", "storage", "application", "as left"]
Adjustment = Literal["none", "zero", "span", "zero-span", "full"]
Conformity = Literal["pass", "marginal", "fail"]
"""Inside the tolerance by the guard band or more; nearer to it than that; outside it by more."""
Moment = Annotated[datetime, msgspec.Meta(tz=True)]
Table = list[list[float]]
"""A row for each point, and a column for each output."""

if TYPE_CHECKING:
    _Specification = ToleranceSpec
else:  # msgspec needs the types that a file can hold.
    _Specification = float | str | tuple[float | str, ...] | dict[str, float | str]


def now() -> datetime:
    return datetime.now(timezone.utc)


class Unit(msgspec.Struct, frozen=True):
    unique_id: str
    board: str
    core: str
    build_id: str
    emulated: bool


class ProcedureMark(msgspec.Struct, frozen=True):
    """The procedure that a run followed."""

    name: str
    sha256: str
    files: dict[str, str] = {}
    """The SHA-256 of each file that it names, since those may change while it stays the same."""
    points: tuple[dict[str, float], ...] = ()
    """What it asks to be measured: the true values and the conditions, by name."""
    quantities: dict[str, tuple[str, ...]] = {}
    """Its model's "inputs" and "outputs", with their units."""


class Terms(msgspec.Struct, frozen=True):
    """What a calibration must meet, and who stands behind it. Each is an option of `calibrate`."""

    tolerance: _Specification
    """`0.5`, `"0.1%rdg+0.02"`, or one for each output: `{"kPa": "0.5%fs", "amps": 0.01}`."""
    operator: str = ""
    instrument: str = ""
    notes: str = ""
    allow_large_correction: bool = False
    allow_low_coverage: bool = False
    adjust: Adjustment | None = None
    """By default `zero` for one place (`span` if logarithmic), `zero-span` for two, else `full`."""
    range: Sequence[str] = ()
    """Each is `[COLUMN=]LOW:HIGH`."""
    serial: str = ""
    customer: str = ""
    conditions: str = ""
    laboratory: Laboratory | None = None
    rerate: str = ""
    """Why the range and the tolerance of earlier runs no longer apply to this unit."""
    procedure: ProcedureMark | None = None
    family: Family | None = None
    """What the verdict may lean on. The record holds it whole, so that it can be made again."""

    def __post_init__(self) -> None:
        if isinstance(self.range, str):
            raise InputError(f"range is a list of texts, as in range=[{self.range!r}]")
        if self.adjust not in (None, *get_args(Adjustment)):
            raise InputError(f"adjust is one of {', '.join(get_args(Adjustment))}")
        if isinstance(self.tolerance, float | int) and not 0 < self.tolerance < np.inf:
            raise InputError(f"the tolerance must be a number above zero, not {self.tolerance:g}")


class Point(msgspec.Struct, frozen=True, omit_defaults=True):
    """The unit's raw inputs and the true outputs, with when it was taken or its line in a file."""

    inputs: tuple[float, ...]
    reference: tuple[float, ...]
    time: Moment | None = None
    line: int | None = None
    noise: tuple[float, ...] = ()
    """For each output, the standard uncertainty of the means that were taken."""
    unsettled: tuple[float, ...] = ()
    """The standard uncertainty of what was left of the approach."""
    resolution: tuple[float, ...] = ()
    """The step of the reference instrument's last digit."""
    scatter: tuple[float, ...] = ()
    """The standard deviation of the unit's single readings."""
    shown: tuple[float, ...] = ()
    """The mean of the application's own readings, if it offers them."""
    step: int | None = None
    """Which of the procedure's points a station had applied, from 0."""
    via: tuple[tuple[float, ...], ...] = ()
    """For a model with a backlash: raw inputs at which the sensors turned, since the last point."""
    follows_gap: bool = False
    """For the same: whether nobody saw where they went before that, as when a run is resumed."""


class Dropped(msgspec.Struct, frozen=True):
    """A point that the technician took back."""

    point: Point
    time: Moment


class Setpoint(msgspec.Struct, frozen=True, omit_defaults=True):
    """What to apply for a point."""

    outputs: tuple[float, ...]
    inputs: tuple[float, ...]
    """What the sensors would give there. A signal's is only a rough figure."""
    after: "tuple[Setpoint, ...]" = ()
    """For a model with a backlash: points to take first, so that it is come to the right way."""


class Check(msgspec.Struct, frozen=True, omit_defaults=True):
    """One piece of evidence. Only what is shown to be wrong has failed."""

    finding: Finding
    reasons: tuple[str, ...] = ()

    @classmethod
    def of_all(cls, checks: Iterable["Check"]) -> "Check":
        """The worst finding, with every reason. Those of failures come first."""
        checks = sorted(checks, key=lambda check: check.finding != "failed")
        found = {check.finding for check in checks}
        order: tuple[Finding, ...] = ("failed", "inconclusive")
        reasons = dict.fromkeys(reason for check in checks for reason in check.reasons)
        return cls(next((each for each in order if each in found), "passed"), tuple(reasons))


def failed(reason: str) -> Check:
    return Check("failed", (reason,))


def inconclusive(reason: str) -> Check:
    return Check("inconclusive", (reason,))


class Interval(msgspec.Struct, frozen=True, omit_defaults=True):
    """The part of an output's or an input's range for which a verdict holds."""

    name: str
    unit: str
    low: float
    high: float
    logarithmic: bool = False
    """Whether it goes by ratios, so that its low end matters as much as its high one."""


class Component(msgspec.Struct, frozen=True, omit_defaults=True):
    """One line of an uncertainty budget, in the output's unit."""

    source: str
    distribution: Literal["normal", "rectangular", "t"]
    uncertainty: float
    """Standard."""
    degrees: float | None = None
    """Of freedom. None is infinitely many."""


class Budget(msgspec.Struct, frozen=True):
    at: float
    """The true value at which the uncertainty is the most of the tolerance."""
    components: tuple[Component, ...]
    combined: float
    degrees: float | None
    coverage_factor: float
    expanded: float


class Performance(msgspec.Struct, frozen=True):
    """How one output does under one model, at the points and over the stated range."""

    conformity: Conformity
    error: float
    """The signed error at the point where it is the most of the tolerance."""
    share: float
    """That error's share of the tolerance."""
    bound: float
    """The error and its uncertainty together, where they are the most of the tolerance."""
    bound_share: float
    band: Table = []
    """Rows of a true value, and the least and the most that the error may be near it."""


class Result(msgspec.Struct, frozen=True):
    """What was found out about one output."""

    tolerance: Tolerance
    as_found: Performance
    as_left: Performance | None
    budget: Budget
    repeatability: float | None = None
    """The standard deviation of repeated readings."""
    hysteresis: float | None = None
    """The largest difference between a falling and a rising reading."""
    scatter: float | None = None
    """The largest standard deviation of the unit's single readings at any point."""
    largest_uncertainty: float | None = None
    """Expanded, at any point or anywhere in the range."""

    @property
    def uncertainty(self) -> float:
        """The largest that is known."""
        return self.largest_uncertainty or self.budget.expanded


class Assessment(msgspec.Struct, frozen=True, omit_defaults=True):
    """An error is the unit's output less the reference."""

    as_found: float
    """The largest error at any point."""
    errors_as_found: Table
    coverage: list[float]
    """The share of each channel's range."""
    places: int
    out_of_range: int
    as_left: float | None = None
    """The largest error that the verdict allows for. As found if the unit was left alone, and None
    if no adjustment could be made."""
    errors_as_left: Table | None = None
    correction: float | None = None
    """The largest change, as a share of the output's range."""
    fitted_on: Literal["device", "host"] | None = None
    """Version 1 only. All that follows came later."""
    adjustment: Adjustment | None = None
    range: tuple[Interval, ...] = ()
    """Empty if the verdict holds for the points alone."""
    along_points: bool = False
    """Whether it holds only in the part of that range which the points enclose."""
    within_region: bool = False
    """Whether it holds only where the model that is left is in range, since that has a region."""
    magnitude: float | None = None
    """If set, it holds only for a vector of this size, since the points had no other."""
    outside: tuple[int, ...] = ()
    """The points, from 0, that lie outside the range and so have no verdict."""
    uncertainties: Table = []
    """Expanded."""
    results: tuple[Result, ...] = ()
    wanted: Setpoint | None = None
    """The point that would do most to settle an inconclusive verdict, if any would."""
    family_units: int = 0
    """How many units are behind the family that the verdict leans on, or 0 if it leans on none."""
    without_family: str = ""
    """Why it was judged without the family that its terms have, as a sentence."""
    unlike_family: bool = False
    """Whether that was since its points are unlike those of the family's units."""
    procedure_lacks: tuple[int, ...] = ()
    """The points of its procedure, from 0, near which none was measured."""
    directions: tuple[int, ...] = ()
    """For a model with a backlash, each point's: 1 going up, -1 going down, and 0 for a preload,
    whose state is not known. A preload is `outside` too."""
    past_turns: dict[str, float] = {}
    """With those and a range: how far this output must have moved since it last turned back."""


class Recheck(msgspec.Struct, frozen=True):
    """A point that was measured after the adjustment."""

    index: int
    """Of the point that it repeats, from 0."""
    point: Point
    reading: tuple[float, ...]
    by_application: bool
    """Whether that is the application's own reading. If not, it is the model's, on the device."""


class KeptRun(msgspec.Struct, frozen=True):
    """An earlier run, as it came out when it was made again on a new model."""

    id: str
    measured: Moment
    points: int
    adjustment: Adjustment
    finding: Finding
    extent: str
    """Where that holds, in words."""
    as_left: float | None = None
    """The last model's largest error over this run's range, with its uncertainty."""
    share: float | None = None
    """The same, as a share of this run's tolerance."""


class Keeping(msgspec.Struct, frozen=True):
    """How a calibration was carried over to a new model, with nothing measured anew."""

    calibration: str
    """The id of the pass that the unit held."""
    runs: tuple[KeptRun, ...]
    """Oldest first. The record's points, terms and findings are those of the last."""
    model: ModelDocument
    """The new model, as it was given."""
    start: ModelDocument | None = None
    """What the runs before the last made of it, if they changed it."""
    replaces: tuple[str, ...] = ()
    """Only for an update: the ids of the calibrations that it may be installed over."""
    backup: str = ""
    """Where the model that it replaces was saved."""
    aside: SetAside | None = None
    """Set if that model was in flash, and the unit was not running it."""
    renamed_from: str = ""
    """The name that the model had, if the user has said that it was another."""


class Record(msgspec.Struct, frozen=True, kw_only=True):
    format: Literal["rbfhil-record"] = "rbfhil-record"
    version: int = VERSION
    id: str
    kind: Literal["calibration", "rollback", "kept", "push"]
    phase: Phase = "measuring"
    verdict: Verdict = "unfinished"
    """Given as the run is closed, and no sooner."""
    reasons: tuple[str, ...] = ()
    started: Moment
    finished: Moment | None = None
    software: str
    unit: Unit
    name: str = ""
    """Which of the unit's models. Version 1 has none, and means the first."""
    where: str
    terms: Terms | None = None
    identity: str = ""
    """What the reference instrument says that it is."""
    source: str = ""
    """The file that the points came from, or the record that a rollback took its model from."""
    points: tuple[Point, ...] = ()
    dropped: tuple[Dropped, ...] = ()
    findings: Assessment | None = None
    checks: dict[CheckName, Check] = {}
    recheck: Literal["last", "all"] | None = None
    """Which points are to be measured again after an adjustment."""
    declined: bool = False
    interrupted: bool = False
    """Whether a later command had to finish it."""
    application: str = ""
    """What came of comparing the application's own reading with the model, in words."""
    application_part: str = ""
    """The part of the range in which that was seen, unless it was all."""
    replayed: Table = []
    """The application's own readings as left, with its sensors set to each point's values."""
    rechecks: tuple[Recheck, ...] = ()
    stamp_as_found: Stamp | None = None
    """What the unit said had made its model."""
    built_in: bool = False
    """Whether the model as found was the firmware's own, and so not a stored one."""
    new_stamp: Stamp | None = None
    """What a rollback or a push stored with its model."""
    unstamped: bool = False
    """Whether it passed on a locked unit, which could not be given its stamp."""
    to_built_in: bool = False
    """Whether a rollback stores "no model", so that its new model is the firmware's own."""
    anchor_as_found: tuple[int, ...] = ()
    """What learning in service had begun from, as `Device.live_anchor` gives it."""
    new_anchor: tuple[int, ...] = ()
    """What a rollback restored with its model."""
    pushed_as: str = ""
    """The model that a push was for, if it replaced a dormant calibration of another `name`."""
    keeping: Keeping | None = None
    model_as_found: ModelDocument | None
    new_model: ModelDocument | None = None
    """Live if `committed`. Until the run is closed, it may be live or not."""

    def __post_init__(self) -> None:
        model, findings = self.judged_model, self.findings
        shape = (len(model.inputs), len(model.outputs)) if model else (0, 0)
        shapes = {(len(point.inputs), len(point.reference)) for point in self.points}
        tables = (findings.errors_as_found, findings.errors_as_left) if findings else ()
        widths = [shape[1]] * len(self.points)
        if shapes - {shape} or any(rows and list(map(len, rows)) != widths for rows in tables):
            raise InputError("its points do not match its model and its errors")
        if self.passed and not (self.terms and findings):
            raise InputError("it passed with no terms or findings")
        if (self.kind == "kept") != bool(self.keeping and self.keeping.runs):
            raise InputError("its kind does not match the runs that it kept")

    @property
    def committed(self) -> bool:
        return self.verdict in ("adjusted", "restored", "kept", "replaced")

    @property
    def passed(self) -> bool:
        return self.verdict in ("adjusted", "unadjusted", "kept")

    @property
    def is_update(self) -> bool:
        """Whether it was made with no device, so that the unit may hold its model or not."""
        return bool(self.keeping and self.keeping.replaces)

    @property
    def judged_model(self) -> ModelDocument | None:
        """The one with the errors as found. For a kept calibration, the new one before its fit."""
        return (self.keeping.start or self.keeping.model) if self.keeping else self.model_as_found

    @property
    def found(self) -> Model:
        """The `judged_model`. Only a rollback may have none."""
        assert self.judged_model
        return from_document(self.judged_model)

    @property
    def model_as_left(self) -> ModelDocument | None:
        return self.new_model if self.committed else self.model_as_found

    @property
    def stamp_as_left(self) -> Stamp | None:
        if self.passed:
            return Stamp("calibration", self.id, self.measured.replace(microsecond=0))
        return self.new_stamp if self.committed else self.stamp_as_found

    @property
    def provisional_stamp(self) -> Stamp:
        """What its new model has until the checks have passed."""
        return Stamp("unfinished run", self.id, self.started.replace(microsecond=0))

    @property
    def inputs(self) -> Floats:
        return np.array([point.inputs for point in self.points])

    @property
    def references(self) -> Floats:
        return np.array([point.reference for point in self.points])

    @property
    def travelled(self) -> tuple[Point, ...]:
        """The points, each by way of those that were taken back just before it."""
        points = list(self.points)
        undone = [(each.point.time or each.time, each.point) for each in self.dropped]
        for time, gone in sorted(undone, key=lambda each: each[0], reverse=True):
            later = (row for row, point in enumerate(points) if point.time and point.time > time)
            if (row := next(later, None)) is not None and not points[row].follows_gap:
                via = (*gone.via, gone.inputs, *points[row].via)
                points[row] = msgspec.structs.replace(
                    points[row], via=via, follows_gap=gone.follows_gap
                )
        return tuple(points)

    @property
    def measured(self) -> datetime:
        """When the last point was taken, or failing that, when the run began."""
        if self.keeping:
            return self.keeping.runs[-1].measured
        return max((point.time for point in self.points if point.time), default=self.started)

    @property
    def is_dated(self) -> bool:
        return all(point.time for point in self.points)

    @property
    def judged(self) -> Indices:
        """The points that have a verdict."""
        return np.delete(
            np.arange(len(self.points)), self.findings.outside if self.findings else ()
        )

    @property
    def results(self) -> tuple[Result, ...]:
        return self.findings.results if self.findings else ()

    @property
    def family_units(self) -> int:
        return self.findings.family_units if self.findings else 0

    def ends_beyond_points(self, name: str) -> list[float]:
        """Those of an output's or a condition's stated range, if the verdict leans on a family.
        Any other range lies between the points."""
        stated = self.findings.range if self.findings and self.family_units else ()
        return [end for each in stated if each.name == name for end in (each.low, each.high)]

    @property
    def conformity_as_found(self) -> Conformity | None:
        """The worst output's."""
        found = {result.as_found.conformity for result in self.results}
        return max(found, key=get_args(Conformity).index, default=None)

    @property
    def tolerances(self) -> list[Tolerance]:
        """Version 1 has one number for all outputs, and an unfinished run only what was typed."""
        stated = self.terms and self.terms.tolerance
        if self.model_as_found and isinstance(stated, float) and not self.results:
            return [Tolerance(stated, unit=output.unit) for output in self.model_as_found.outputs]
        return [result.tolerance for result in self.results]

    def allowed(self, true_values: Floats) -> Floats:
        return allowed_at(self.tolerances, true_values)

    def facts(self) -> dict[str, object]:
        """A summary as plain data. A kept calibration found nothing, and took no points."""
        findings, terms, kept = self.findings, self.terms, self.keeping
        return {
            "id": self.id,
            "kind": self.kind,
            "started": self.started,
            "verdict": self.verdict,
            "passed": self.passed,
            "committed": self.committed,
            "as_found": None if kept else findings and findings.as_found,
            "as_left": findings and findings.as_left,
            "points": 0 if kept else len(self.points),
            "reasons": self.reasons,
            **{name: terms and getattr(terms, name) for name in _FIRST_TERMS},
            "where": self.where,
            **msgspec.structs.asdict(self.unit),
            "name": self.name,
            **{
                name: terms and getattr(terms, name)
                for name in ("serial", "customer", "conditions")
            },
            "measured": self.measured,
            "adjust": findings and findings.adjustment,
            "range": findings.range if findings else (),
            "as_found_verdict": None if kept else self.conformity_as_found,
            "uncertainty": max((result.uncertainty for result in self.results), default=None),
            "application": self.application,
            "measured_as_left": len(self.rechecks),
            "along_points": bool(findings and findings.along_points),
            "magnitude": findings and findings.magnitude,
            "application_part": self.application_part,
            "within_region": bool(findings and findings.within_region),
            "kept_from": kept and " ".join(run.id for run in kept.runs),
            "for_update": self.is_update,
            "family_units": self.family_units,
            "without_family": findings.without_family if findings else "",
            "unlike_family": bool(findings and findings.unlike_family),
            "procedure": terms and terms.procedure and terms.procedure.name,
            "procedure_sha256": terms and terms.procedure and terms.procedure.sha256,
            "procedure_points_missing": len(findings.procedure_lacks) if findings else 0,
        }


# These keep their places among the columns of `history --csv`.
_FIRST_TERMS = Terms.__struct_fields__[:6]


def names_in(model: ModelDocument | None) -> list[str]:
    """Of its inputs and outputs. One run's points suit another's model only if these agree."""
    return [item.name for item in model.inputs + model.outputs] if model else []


def rollback_command(record_id: str, name: str, as_found: bool = False) -> str:
    """For advice. It names the model, since records can't tell whether the unit has others."""
    options = " --as-found" * as_found + f" --name {name}" * bool(name)
    return f"`rbfhil rollback --to {record_id}{options}`"


def encode_record(record: Record) -> bytes:
    """In today's version, sealed with a checksum."""
    current = msgspec.structs.replace(record, version=VERSION)
    tree = json.loads(msgspec.json.encode(current, enc_hook=float))
    text = msgspec.json.encode(tree | {"checksum": _checksum(tree)})
    return msgspec.json.format(text, indent=1) + b"\n"


def load_record(path: PathLike) -> Record:
    """Read and validate one record, of any version."""
    try:
        tree = json.loads(Path(path).read_bytes())
        version = tree.get("version") if isinstance(tree, dict) else None
        if version not in range(1, VERSION + 1):
            raise InputError(f"it has version {version}, and this rbfhil reads 1 to {VERSION}")
        checksum = tree.pop("checksum", None)
        record = msgspec.convert(tree, Record)
        for document in filter(
            None, (record.model_as_found, record.judged_model, record.new_model)
        ):
            from_document(document)
        if not (_adds_up(record) if version == 1 else checksum == _checksum(tree)):
            raise InputError("it was changed after it was written")
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from error
    except (InputError, ValueError, RecursionError, msgspec.ValidationError) as error:
        raise InputError(f"{path} is not a usable record: {error}") from error
    return record if version == VERSION else _with_phase(record)


def _with_phase(record: Record) -> Record:
    """Versions 1 and 2 tell how far a run has got by what else they hold."""
    if record.verdict == "failed" and record.finished is None:
        checks: dict[CheckName, Check] = {"application": Check("failed", record.reasons)}
        return msgspec.structs.replace(record, phase="undoing", checks=checks)
    if record.verdict != "unfinished":
        return msgspec.structs.replace(record, phase="closed")
    return msgspec.structs.replace(record, phase="decided" if record.new_model else "measuring")


def _checksum(tree: Mapping[str, Any]) -> str:
    """Of the values, so that other line ends or indentation change nothing."""
    return hashlib.sha256(json.dumps(tree, sort_keys=True).encode()).hexdigest()


def _adds_up(record: Record) -> bool:
    """Version 1 has no checksum, but its figures and its verdict must follow from its errors."""
    findings, terms = record.findings, record.terms
    if record.committed and record.new_model is None:
        return False
    if findings is None:
        return True
    for largest, errors in (
        (findings.as_found, findings.errors_as_found),
        (findings.as_left, findings.errors_as_left),
    ):
        if largest != (np.abs(errors).max() if errors else None):
            return False
    if record.verdict == "unadjusted" and (
        record.new_model or findings.as_left != findings.as_found
    ):
        return False
    tolerance = terms and terms.tolerance
    if findings.results or not isinstance(tolerance, float):
        return False
    return not record.passed or (findings.as_left is not None and findings.as_left <= tolerance)
