"""The record that training leaves in `Model.training`. Files and users see it as a dictionary."""

from dataclasses import replace
from typing import Any, Literal, TypeVar

import msgspec
import numpy as np

from rbfhil.arrays import Floats, figures, rms
from rbfhil.fitting import tables
from rbfhil.model.family import Family
from rbfhil.model.model import Core, Model

_Record = TypeVar("_Record", bound="HeldOut")
Reason = Literal["noise", "coverage", "size"]
Obstacle = Literal[Reason, "drift", "units", "stops", "rounding", "test", "zero"]
REASONS: dict[Obstacle, Reason] = {
    "noise": "noise",
    "drift": "noise",
    "units": "noise",
    "coverage": "coverage",
    "stops": "coverage",
    "test": "coverage",
    "size": "size",
    "rounding": "size",
    "zero": "size",
}

MOST_EPOCHS_KEPT = 100  # Enough for a plot, and short in the model file.
MOST_INPUTS_SET = 5  # Nobody sets more at will, so a log of more is nearly all holes.
FEW_ROWS_ERR = 0.1  # The median error over the RMSE, at most. For Gaussian errors it is 0.67.
CLEARLY_WORSE = 1.5  # Times the stated error. Less is no news, however many rows show it.
_WRITTEN_IF_ANY = (
    "too_few_entries",
    "groups",
    "inseparable",
    "two_levels",
    "holes_in_range",
    "seems_to_lag",
    "seems_hysteretic",
    "inner_loops",
    "too_short_for_lags",
    "only_one_speed",
    "backlash_for_a_lag",
    "angles_with_friction",
    "seems_to_wrap",
    "no_family",
    "tolerance",
)
_WRITTEN_IF_SCORED = (
    "classes",
    "rmse_interval",
    "median_error",
    "rmse_near_rows",
    "max_error_near_rows",
    "rmse_percent_near_rows",
    "max_error_percent_near_rows",
    "rmse_percent",
    "max_error_percent",
)
_WRITTEN_WITH = {
    "glitch_lines": "glitches",
    "monotonic": "glitches",
    "measure_next": "coverage",
    "budget": "core",
    "offers": "core",
}
"""Keys that are written even if empty, but only beside another: that of the method that ran."""


class ClassScore(msgspec.Struct):
    name: str
    rows: int
    recall: float | None
    """The share of its rows that are found. None if it has none."""
    precision: float | None
    """The share of its answers that are right. None if it is never the answer."""


class FreeRun(msgspec.Struct):
    """The errors of a forecast that is fed its own output."""

    steps: int
    """Of the longest run, or until one diverged. Then there are no figures."""
    rmse: list[float] = []
    max_error: list[float] = []
    diverges: bool = False


class SetScore(msgspec.Struct, omit_defaults=True):
    """The errors on one group that was held out, or on a test file."""

    name: str
    rows: int
    rmse: list[float] = []
    max_error: list[float] = []
    rmse_percent: list[float | None] = []
    max_error_percent: list[float | None] = []
    """Of reading, over the rows above zero. See `HeldOut`."""
    accuracy: float | None = None
    skipped: int = 0
    warming_up: int = 0
    """How many of the rows that are out of range came too soon after a start."""
    out_of_range: int = 0
    commonest: float | None = None
    classes: list[ClassScore] = []
    within_range: "SetScore | None" = None
    beyond_range: "SetScore | None" = None
    """The rows on either side, if any is out of range."""
    worse_than_stated: list[str] = []
    """The targets whose error in range is above the stated one by more than chance explains."""
    free_running: FreeRun | None = None


class Slice(msgspec.Struct):
    at: list[float]
    within: list[list[float]]
    """For each output, how far off the model may be at each of those values of one input."""


class ErrorBands(msgspec.Struct):
    center: list[float]
    """Where the other inputs are held."""
    along: list[Slice]


class PricedModel(msgspec.Struct, omit_defaults=True):
    """The best model that this many cycles buy."""

    cycles: int
    arithmetic: str
    centers: int
    """Or a table's entries."""
    stages: str
    rmse: list[float]
    rmse_percent: list[float | None] = []
    share: float | None = None
    """Of the tolerance, if there is one."""
    constant_bytes: int | None = None
    """In its export, without any code."""
    exported_cycles: int | None = None
    """Only a table has them: those of its own C file."""

    @property
    def is_table(self) -> bool:
        return self.exported_cycles is not None


class RegionShare(msgspec.Struct):
    low: float
    high: float
    share: float


class ToleranceScore(msgspec.Struct, omit_defaults=True):
    """One output's largest error in range, as a share of its tolerance."""

    output: str
    tolerance: str
    met: bool
    share: float
    worst_at: list[float]
    """The raw inputs."""
    regions: list[RegionShare]
    """Of the output's range."""
    reason: Reason | None = None
    obstacle: Obstacle | None = None
    """The reason, more closely."""
    test_share: float | None = None
    """That of a test file's worst row in range."""
    worse_beyond: bool = False
    """Whether corners of the inputs' range give values past the regions, with no such claim."""


class FamilyFacts(msgspec.Struct):
    """How the units of a log differ. Figures are in the output's unit."""

    units: int
    """Without those that are left out."""
    signal: str
    ways: list[float]
    """For each that is clear: the RMS error that it gives a unit that is not calibrated."""
    odd: list[str]
    left_out: list[str] = []
    """The units that cover too little of the range."""
    lacks: str = ""
    """Why the model does not hold the family, if it does not."""
    typical_rmse: float | None = None
    typical_max_error: float | None = None
    """What to expect on readings of the typical unit."""
    between_levels: float = 0.0
    """The most that the log leaves open between its levels, if that is more than its scatter."""
    reading: float | msgspec.UnsetType = msgspec.UNSET
    """For a logarithmic output, its highest. The figures hold there, and shrink in proportion."""

    @classmethod
    def of(cls, family: Family) -> "FamilyFacts":
        slopes = np.abs(family.slopes(family.typical, tables.grid(family.knots))).clip(1e-30)
        reading = figures(np.exp(family.ends[1][:1]))[0] if family.axes[0].logarithmic else None
        slopes /= reading or 1
        ways = zip(family.ways[: family.clear_ways], family.spreads, strict=False)
        sizes = np.array([spread * rms(way / slopes) for way, spread in ways])
        odd = [each.name for each in family.members if each.odd]
        unseen = np.linalg.norm(np.reshape(family.unseen, (-1, len(slopes))), axis=0)
        gap = figures((2 * unseen / slopes * (unseen > family.scatter)).max(keepdims=True), 2)[0]
        facts = cls(len(family.members), family.signal, figures(sizes, 3), odd, between_levels=gap)
        return msgspec.structs.replace(facts, reading=reading or msgspec.UNSET)


class HeldOut(msgspec.Struct):
    """The error to expect, and what qualifies it. A list of figures has one for each output."""

    rows: int = 0
    places: int = 0
    holdout: str = ""
    rmse: list[float] = []
    max_error: list[float] = []
    rmse_percent: list[float | None] = []
    max_error_percent: list[float | None] = []
    """Of reading, if any output is logarithmic. None for one that is not."""
    accuracy: float | None = None
    commonest: float | None = None
    """The accuracy of always answering the commonest class."""
    classes: list[ClassScore] = []
    rmse_interval: list[list[float]] = []
    """With few groups: where the RMSE of new ones lies, with 95% confidence."""
    median_error: list[float] = []
    """Only if most rows err far less than an output's RMSE."""
    free_running: FreeRun | None = None
    baselines: dict[str, list[float]] = {}
    epochs: list[float] = []
    too_few_entries: bool = False
    """Whether most of a table's error is from its size."""
    too_few_places: bool = False
    no_better_than_the_mean: list[str] = []
    monotonic: dict[str, dict[str, str]] = {}
    """For an output and an input, `rises` or `falls`."""
    groups: list[SetScore] = []
    test: SetScore | None = None
    uncertainty: ErrorBands | None = None
    coverage: float | None = None
    """The share of the inputs' box that the rows pin down."""
    measure_next: list[list[float]] = []
    """Raw inputs at which further rows would help most."""
    holes_in_range: bool = False
    """Whether the stated error is that of the whole box, for firmware that can't flag a hole."""
    rmse_near_rows: list[float] = []
    max_error_near_rows: list[float] = []
    rmse_percent_near_rows: list[float | None] = []
    max_error_percent_near_rows: list[float | None] = []
    """For readings like the log's, if the largest error is then much less."""
    left_out: list[str] = []
    inseparable: list[str] = []
    two_levels: list[str] = []
    seems_to_lag: bool = False
    seems_hysteretic: bool = False
    inner_loops: list[float] = []
    """The part of the RMSE that is for reversals unlike the log's, in a model with backlashes."""
    only_one_speed: bool = False
    backlash_for_a_lag: bool = False
    """Whether a backlash was asked for where the log shows only a lag."""
    angles_with_friction: list[str] = []
    """Periodic inputs whose direction of travel the errors depend on."""
    too_short_for_lags: bool = False
    """Whether `--filters auto` could try only backlashes."""
    seems_to_wrap: list[str] = []
    tolerance: list[ToleranceScore] = []
    core: Core | None = None
    budget: int | None = None
    cycles: int | None = None
    offers: list[PricedModel] = []
    """With a family, their errors are those on the typical unit."""
    family: FamilyFacts | None = None
    no_family: str = ""
    """Why the groups that the user named were pooled."""

    @classmethod
    def of(cls: type[_Record], model: Model) -> _Record | None:
        """None unless the record is whole and fits the model: users may edit it, or write none."""
        try:
            record = msgspec.convert(model.training, cls)
        except msgspec.ValidationError:
            return None
        sets = [each for each in (*record.groups, record.test) if each]
        sets += [part for each in sets for part in (each.within_range, each.beyond_range) if part]
        runs = [each.free_running for each in (record, record.test) if each and each.free_running]
        scores: list[SetScore | FreeRun] = [each for each in sets if each.rmse or each.max_error]
        scores += [run for run in runs if not run.diverges]
        by_output: list[list[float] | list[list[float]]] = [*record.baselines.values()]
        by_output += [record.rmse, record.max_error, *(offer.rmse for offer in record.offers)]
        by_output += [row for each in scores for row in (each.rmse, each.max_error)]
        by_output += [each for each in (record.rmse_interval, record.median_error) if each]
        by_output += [each for each in (record.rmse_near_rows, record.max_error_near_rows) if each]
        if any(len(ends) != 2 for ends in record.rmse_interval):
            return None
        if any(len(point) != len(model.inputs) for point in record.measure_next):
            return None
        if {each.output for each in record.tolerance} - {item.name for item in model.outputs}:
            return None
        if band := record.uncertainty:
            by_output += [part.within for part in band.along]
            ragged = any(len(row) != len(part.at) for part in band.along for row in part.within)
            if ragged or not len(band.center) == len(band.along) == len(model.inputs):
                return None
        return record if all(len(row) == len(model.outputs) for row in by_output) else None

    def lacks_turns(self, output: int) -> bool:
        """Whether most of this output's error is for reversals that the log does not show."""
        percent = self.rmse_percent[output] if output < len(self.rmse_percent) else None
        rmse = percent / 100 if percent else self.rmse[output]
        return any(2 * part**2 > rmse**2 for part in self.inner_loops[output : output + 1])


class TrainingRecord(HeldOut):
    """With what became of the log's rows."""

    skipped: int = 0
    missing: list[float | str] = []
    glitches: int | None = None
    """How many rows were discounted. None for a classic method, which looks for none."""
    glitch_lines: list[int] = []
    warm_up: int | None = None
    """The samples that its filters need after a start, whether or not the model flags them."""

    def as_dict(self) -> dict[str, Any]:
        """Without the keys that don't apply."""
        found = msgspec.to_builtins(self, enc_hook=lambda numpy_scalar: numpy_scalar.item())
        unwritten = [key for key in _WRITTEN_IF_ANY + _WRITTEN_IF_SCORED if not found[key]]
        unwritten += [key for key in found if found[_WRITTEN_WITH.get(key, key)] is None]
        if self.accuracy is not None:
            unwritten.append("too_few_places")
        if test := self.test:
            found["test"] |= {"skipped": test.skipped, "out_of_range": test.out_of_range}
        return {key: value for key, value in found.items() if key not in unwritten}


def percents(model: Model, shares: Floats) -> list[float | None]:
    """For each output its share of the reading in percent, if it is logarithmic and has one."""
    pairs = zip(model.outputs, figures(100 * shares), strict=True)
    return [each if item.logarithmic and np.isfinite(each) else None for item, each in pairs]


def fed_back(model: Model) -> dict[int, int]:
    """For each output of a forecast whose own past is an input, that input's channel."""
    channels = [item.name for item in model.channels] if model.horizon else []
    outputs = enumerate(item.name for item in model.outputs if not model.classifies)
    return {index: channels.index(name) for index, name in outputs if name in channels}


def recorded_markers(model: Model) -> list[float | str]:
    """The values that stand for no reading. A person may list them with no other record."""
    recorded = model.training.get("missing")
    markers = recorded if isinstance(recorded, list | tuple) else [recorded]
    return [marker for marker in markers if isinstance(marker, int | float | str)]


def without_scores(model: Model) -> Model:
    """For a model that has learned since, which training's scores don't describe."""
    kept = {key: value for key, value in model.training.items() if key == "missing"}
    return replace(model, training=kept)
