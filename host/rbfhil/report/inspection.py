"""Everything that can be said about a model, with or without data."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import msgspec
import numpy as np

from rbfhil.arrays import Floats, finite_rows
from rbfhil.data import Samples
from rbfhil.errors import InputError
from rbfhil.exact.prediction import predict
from rbfhil.model import formula
from rbfhil.model.model import Model
from rbfhil.model.scoring import set_score
from rbfhil.model.training import HeldOut, SetScore
from rbfhil.report.family import facts_of
from rbfhil.report.neurons import coverage_of, neurons_of
from rbfhil.report.region import share_in_range
from rbfhil.report.residuals import Residuals
from rbfhil.report.table import CellCorner, TableFacts, corners_at

Baselines = Callable[[Model, Floats, Floats], dict[str, list[float]]]
"""Fits simpler models to inputs and targets, and gives each one's held-out RMSE by output."""


@dataclass(frozen=True)
class Probe:
    """The network at one input."""

    inputs: list[float]
    outputs: list[float]
    in_range: bool
    distances: list[float]
    """To each neuron's center, in scaled units."""
    activations: list[float]
    corners: list[CellCorner]
    """What a table has in place of those two."""

    @classmethod
    def of(cls, model: Model, point: Floats) -> "Probe":
        row = point[None]
        result = predict(model, row)
        if not result.computed[0]:
            raise InputError("the model has no finite output for these values")
        found = point.tolist(), result.outputs[0].tolist(), bool(result.in_range[0])
        if model.is_table:
            return cls(*found, [], [], corners_at(model, point))
        distances, activations = formula.distances(model, row), formula.activations(model, row)
        return cls(*found, distances[0].tolist(), activations[0].tolist(), [])


class Inspection:
    """`outputs`, one row for each sample, are scored in place of the reference's: those of a
    device that was learning, say."""

    def __init__(
        self,
        model: Model,
        samples: Samples | None = None,
        at: Floats | None = None,
        outputs: Floats | None = None,
        baselines: Baselines | None = None,
    ) -> None:
        self.model, self.samples, self.held_out = model, samples, HeldOut.of(model)
        self.rows = _complete(samples.inputs) if samples else None
        self.fit = fit = Residuals.of(model, samples, outputs) if samples else None
        self.probe = None if at is None else Probe.of(model, at)
        # The neurons are judged on what the network sees, such as `log(ohms)`.
        network, seen = model.without_stages(), None
        if samples and self.rows is not None:
            seen = _complete(formula.features(model, samples.inputs, samples.starts))
        self.features = seen
        self.neurons, self.coverage = neurons_of(network, seen), coverage_of(network, seen)
        self.baselines = {}
        plain = not (model.classifies or model.keeps_state or model.wraps)
        if baselines and fit and plain and np.isfinite(fit.targets).all():
            ahead = replace(network, outputs=model.outputs) if model.exponentiates else network
            ahead = _columns_of(ahead) if model.is_table else ahead
            # A table has outputs even for rows that have no logarithm.
            if np.isfinite(features := formula.features(model, fit.inputs)).all():
                self.baselines = baselines(ahead, features, fit.targets)

    @property
    def dead(self) -> list[int]:
        return [neuron.number for neuron in self.neurons if neuron.dead]

    @property
    def out_of_range(self) -> int:
        """How many rows have an input outside the model's range, or lie outside its region."""
        if self.rows is None or self.samples is None:
            return 0
        model, inputs, (low, high) = self.model, self.samples.inputs, self.model.input_range
        has_ends = np.array([not item.period for item in model.inputs])
        outside = (((inputs < low) | (inputs > high)) & has_ends).any(axis=1)
        if model.region:
            outside |= ~predict(model, inputs, starts=self.samples.starts).in_range
        return int((outside & finite_rows(inputs)).sum())

    @property
    def classes(self) -> SetScore | None:
        """A classifier's scores on the data."""
        fit, model = self.fit, self.model
        return set_score("", model, fit.errors, fit.targets) if fit and model.classifies else None

    def facts(self) -> dict[str, object]:
        """The findings for a program."""
        model, fit = self.model, self.fit
        facts: dict[str, object] = {
            "inputs": [item.name for item in model.channels],
            "outputs": [item.name for item in model.outputs],
            "centers": len(model.centers),
            "table": TableFacts.of(model),
            "held_out": self.held_out,
            "family": facts_of(model, self.held_out),
            "neurons": self.neurons,
            "dead": self.dead,
            "coverage": self.coverage,
            "region": share_in_range(model) if model.region else None,
            "end_slopes": model.end_slopes is not None,
            "warm_up": model.warm_up,
        }
        if fit:
            facts |= {"rows": len(fit.lines), "out_of_range": self.out_of_range}
            facts |= {"errors": fit.by_output(), "baselines": self.baselines}
        if fit and (score := self.classes):
            facts |= {"accuracy": fit.accuracy(), "confusion": fit.confusion()}
            facts |= {"commonest": score.commonest, "classes": score.classes}
        return facts | ({"at": self.probe} if self.probe else {})


def _columns_of(table: Model) -> Model:
    """A blank network in its place: a fit rescales the inputs, which a table's knots forbid."""
    inputs = tuple(msgspec.structs.replace(item, period=None) for item in table.inputs)
    weights = np.zeros((len(table.outputs), 0))
    return replace(table, inputs=inputs, kernel="gaussian", knots=(), weights=weights)


def _complete(rows: Floats) -> Floats | None:
    """The rows that have every value, if any has."""
    return rows[finite_rows(rows)] if finite_rows(rows).any() else None
