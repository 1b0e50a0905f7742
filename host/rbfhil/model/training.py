"""The record that training leaves in `Model.training`. Files and users see it as a dictionary."""

from dataclasses import replace
from typing import Any, TypeVar

import msgspec

from rbfhil.model.model import Core, Model

_Record = TypeVar("_Record", bound="HeldOut")

MOST_EPOCHS_KEPT = 100  # Enough for a plot, and short in the model file.
_WRITTEN_IF_ANY = ("groups", "inseparable", "two_levels", "seems_to_lag", "seems_to_wrap")
_WRITTEN_WITH = {
    "glitch_lines": "glitches",
    "monotonic": "glitches",
    "budget": "core",
    "offers": "core",
}
"""Keys that are written even if empty, but only beside another: that of the method that ran."""


class SetScore(msgspec.Struct, omit_defaults=True):
    """The errors on one group that was held out, or on a test file."""

    name: str
    rows: int
    rmse: list[float] = []
    max_error: list[float] = []
    accuracy: float | None = None
    skipped: int = 0
    warming_up: int = 0
    """How many of the rows that are out of range came too soon after a start."""
    out_of_range: int = 0


class Slice(msgspec.Struct):
    at: list[float]
    within: list[list[float]]
    """For each output, how far off the model may be at each of those values of one input."""


class ErrorBands(msgspec.Struct):
    center: list[float]
    """Where the other inputs are held."""
    along: list[Slice]


class PricedModel(msgspec.Struct):
    """The best model that this many cycles buy."""

    cycles: int
    arithmetic: str
    centers: int
    stages: str
    rmse: list[float]


class HeldOut(msgspec.Struct):
    """The error to expect, and what qualifies it. A list of figures has one for each output."""

    rows: int = 0
    places: int = 0
    holdout: str = ""
    rmse: list[float] = []
    max_error: list[float] = []
    accuracy: float | None = None
    baselines: dict[str, list[float]] = {}
    epochs: list[float] = []
    too_few_places: bool = False
    no_better_than_the_mean: list[str] = []
    monotonic: dict[str, dict[str, str]] = {}
    """For an output and an input, `rises` or `falls`."""
    groups: list[SetScore] = []
    test: SetScore | None = None
    uncertainty: ErrorBands | None = None
    left_out: list[str] = []
    inseparable: list[str] = []
    two_levels: list[str] = []
    seems_to_lag: bool = False
    seems_to_wrap: list[str] = []
    core: Core | None = None
    budget: int | None = None
    cycles: int | None = None
    offers: list[PricedModel] = []

    @classmethod
    def of(cls: type[_Record], model: Model) -> _Record | None:
        """None unless the record is whole and fits the model: users may edit it, or write none."""
        try:
            record = msgspec.convert(model.training, cls)
        except msgspec.ValidationError:
            return None
        sets = [each for each in (*record.groups, record.test) if each]
        scores = [each for each in sets if each.rmse or each.max_error]
        by_output: list[list[float] | list[list[float]]] = [*record.baselines.values()]
        by_output += [record.rmse, record.max_error, *(offer.rmse for offer in record.offers)]
        by_output += [row for each in scores for row in (each.rmse, each.max_error)]
        if band := record.uncertainty:
            by_output += [part.within for part in band.along]
            ragged = any(len(row) != len(part.at) for part in band.along for row in part.within)
            if ragged or not len(band.center) == len(band.along) == len(model.inputs):
                return None
        return record if all(len(row) == len(model.outputs) for row in by_output) else None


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
        unwritten = [key for key in _WRITTEN_IF_ANY if not found[key]]
        unwritten += [key for key in found if found[_WRITTEN_WITH.get(key, key)] is None]
        if self.accuracy is not None:
            unwritten.append("too_few_places")
        if test := self.test:
            found["test"] |= {"skipped": test.skipped, "out_of_range": test.out_of_range}
        return {key: value for key, value in found.items() if key not in unwritten}


def recorded_markers(model: Model) -> list[float | str]:
    """The values that stand for no reading. A person may list them with no other record."""
    recorded = model.training.get("missing")
    markers = recorded if isinstance(recorded, list | tuple) else [recorded]
    return [marker for marker in markers if isinstance(marker, int | float | str)]


def without_scores(model: Model) -> Model:
    """For a model that has learned since, which training's scores don't describe."""
    kept = {key: value for key, value in model.training.items() if key == "missing"}
    return replace(model, training=kept)
