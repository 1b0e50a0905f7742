"""The curve that a run found, as later runs have moved it, and how far a new model is from it.

A fit takes its model's shape for granted between the points. Where the old shape and the new one
part ways there, one of them is wrong, and the points can't say which. So the distance between
them gets half of that run's uncertainty, and all of a later run's.
"""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from rbfhil.arrays import Floats
from rbfhil.calibrate import ratios
from rbfhil.calibrate.adjustment import straight
from rbfhil.calibrate.domain import errors_of, steady
from rbfhil.calibrate.measurement import Measurement
from rbfhil.calibrate.points import least_true_values
from rbfhil.calibrate.quantities import columns_of
from rbfhil.calibrate.record import Record
from rbfhil.calibrate.scope import NEAR_AN_END
from rbfhil.calibrate.survey import Survey
from rbfhil.calibrate.travel import Travel
from rbfhil.errors import CheckFailedError, InputError
from rbfhil.fitting.places import nearest
from rbfhil.model import formula
from rbfhil.model.covered import is_covered
from rbfhil.model.file import from_document
from rbfhil.model.model import Model

# The guard band against a found curve, as a share of U: one standard uncertainty. The new fit
# to the same points has all of its own U, and all of both refuses one better curve in eight.
_GUARD = 0.5

Curve = Callable[[Floats, Travel | None], Floats]


class RunFindings:
    """What one run found, with its inputs and outputs in the order of a new model's."""

    def __init__(self, run: Record, model: Model) -> None:
        assert run.terms
        self.run, self._inputs, self._outputs = run, *columns_of(run, model)
        self._measurement = Measurement(run.found, run.travelled, run.terms)
        self._survey = Survey(self._measurement)
        self._model = model

    def curve(self) -> "FoundCurve | None":
        """None if its verdict is for its points alone."""
        if not (probes := self._survey.probes):
            return None
        return FoundCurve(
            self,
            probes.inputs[:, self._inputs],
            self._reordered(self._measurement.true_values_in_units),
            probes.expanded[:, self._outputs],
            probes.travel and probes.travel.with_columns(self._inputs),
        )

    def allowed(self, true_values: Floats) -> Floats:
        return self._measurement.allowed(self._own(true_values))[:, self._outputs]

    def moved(self, earlier: "FoundCurve") -> "FoundCurve":
        """An earlier curve as this run shows it to lie. It takes this run's adjustment, and then
        what is left over at the nearest place that this run saw. If this run's model was
        logarithmic, those are ratios."""
        measurement, sites = self._measurement, self._survey.probes or self._survey.points
        rows = np.ones(len(sites.inputs), bool) if self._survey.probes else measurement.judged
        seen, true = sites.inputs[rows][:, self._inputs], sites.true_values[rows][:, self._outputs]
        way = sites.travel and sites.travel[rows].with_columns(self._inputs)
        found = self.run.found

        def logarithms(values: Floats) -> Floats:
            return ratios.logarithms(found, self._own(values))[:, self._outputs]

        def before(inputs: Floats, travel: Travel | None) -> Floats:
            return logarithms(earlier.true_values(inputs, travel))

        change = self._change(before)
        positions = self._reordered_inputs(measurement.domain.positions)
        where, probes = positions(seen), positions(earlier.inputs)
        near = np.abs(where - probes[nearest(where, probes)]).max(axis=1) <= NEAR_AN_END
        over = formula.difference(
            self._model, logarithms(true), before(seen, way) + change(seen, way)
        )

        def true_values(inputs: Floats, travel: Travel | None) -> Floats:
            rest = over[near][nearest(positions(inputs), where[near])] if near.any() else 0
            moved = self._own(before(inputs, travel) + change(inputs, travel) + rest)
            return formula.exponentials(found, moved)[:, self._outputs]

        # A point or two can't show their own scatter, so it is taken to be that of the earlier run.
        usual = earlier.origin._survey.points.expanded.max(axis=0)[earlier.origin._outputs]
        own = sites.expanded[rows].max(axis=0)[self._outputs]
        shift = own if self._survey.probes else np.maximum(usual, own)
        if (logged := ratios.logged_outputs(found)[self._outputs]).any():
            own = sites.expanded[rows][:, self._outputs]
            if not self._survey.probes:
                own = np.maximum(own, earlier.expanded[nearest(where, probes)])
            shares = (own / np.where(logged, true, 1))[nearest(probes, where)]
            sizes = np.abs(earlier.true_values(earlier.inputs, earlier.travel))
            shift = np.where(logged, shares * sizes, shift)
        return replace(earlier, true_values=true_values, shift_uncertainty=shift)

    def _change(self, earlier: Curve) -> Curve:
        """A zero or a span is made again, so that it mends only what the curve itself is off by."""
        run, measurement = self.run, self._measurement
        found = run.found
        left = from_document(run.new_model) if run.committed and run.new_model else found
        if left is not found and measurement.adjustment != "full":
            inputs, way = measurement.inputs[measurement.fitted], measurement.fitted_travel
            curve = self._own(
                earlier(inputs[:, self._inputs], way and way.with_columns(self._inputs))
            )
            drift = formula.difference(found, measurement.references[measurement.fitted], curve)
            targets, spans = steady(found, inputs, way) + drift, measurement.domain.spans
            with suppress(CheckFailedError, InputError):
                left = straight(found, measurement.adjustment, inputs, targets, spans, way)
        ends = found.input_range  # Beyond them the model as found is clamped, and shows nothing.

        def change(inputs: Floats, travel: Travel | None) -> Floats:
            way = travel and replace(travel, path=travel.path.clip(*ends))
            return steady(left, inputs.clip(*ends), way) - steady(found, inputs.clip(*ends), way)

        return self._reordered(change)

    def _own(self, outputs: Floats) -> Floats:
        return outputs[:, np.argsort(self._outputs)]

    def _reordered_inputs(self, function: Callable[[Floats], Floats]) -> Callable[[Floats], Floats]:
        return lambda inputs: function(inputs[:, np.argsort(self._inputs)])

    def _reordered(self, function: Curve) -> Curve:
        order = np.argsort(self._inputs)

        def reordered(inputs: Floats, travel: Travel | None) -> Floats:
            own = function(inputs[:, order], travel and travel.with_columns(order))
            return own[:, self._outputs]

        return reordered


@dataclass(frozen=True, eq=False)
class FoundCurve:
    origin: RunFindings
    inputs: Floats
    """All over the range that its run vouches for."""
    true_values: Curve
    expanded: Floats
    travel: Travel | None
    shift_uncertainty: Floats | float = 0.0
    """Expanded, if a later run has moved it. No new fit covers that, so all of it counts."""

    def compared(self, model: Model) -> Floats:
        """True values, errors, guard bands and tolerances, each (inputs, outputs). Where the model
        is out of its region, or far below a logarithmic range, nothing is claimed of it."""
        true = self.true_values(self.inputs, self.travel)
        inside = is_covered(model, self.inputs)[:, None]
        inside = inside & ~(true < least_true_values(model)).any(axis=1, keepdims=True)
        guards = np.hypot(_GUARD * self.expanded, self.shift_uncertainty)
        errors = errors_of(model, self.inputs, true, self.travel)
        return np.array([true, errors * inside, guards * inside, self.origin.allowed(true)])
