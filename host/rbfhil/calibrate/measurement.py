"""A run's points under its terms: which of them count, what they cover, and their curves."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property, partial
from itertools import chain

import numpy as np

from rbfhil.arrays import Floats, Indices
from rbfhil.calibrate import ratios, uncertainty, unit_region
from rbfhil.calibrate.adjustment import straight
from rbfhil.calibrate.domain import SAME_PLACE, Domain, steady
from rbfhil.calibrate.family_fit import FamilyCurve, beyond_family, settings_of, signal_of
from rbfhil.calibrate.fit import FittedCurve, Readings
from rbfhil.calibrate.loop import HysteresisLoop
from rbfhil.calibrate.ranges import asked_ranges, on_one_arc
from rbfhil.calibrate.record import Adjustment, Point, Terms
from rbfhil.calibrate.scope import NEAR_AN_END, Scope
from rbfhil.calibrate.setpoints import open_branches, open_ends, open_middles
from rbfhil.calibrate.travel import Travel
from rbfhil.errors import CheckFailedError, InputError
from rbfhil.fitting.places import places_within
from rbfhil.model import formula
from rbfhil.model.family import Family
from rbfhil.model.model import Model
from rbfhil.model.tolerance import Tolerance, allowed_at, tolerances_for

FEWEST_PLACES = 3
"""For a verdict over a range. With fewer, no point can be checked against the others."""

# The logarithm of the odds by which the points must favor a sensor with the model's own kink.
_KINK_EVIDENCE = 8.0
_BLOCK_ROWS = 4096  # Trades memory for time.


def tolerances_of(model: Model, terms: Terms) -> tuple[Tolerance, ...]:
    """One for each output. This also refuses terms that can't apply to the model."""
    tolerances = []
    for output, tolerance in zip(
        model.outputs, tolerances_for(model, terms.tolerance), strict=True
    ):
        if tolerance is None:
            raise InputError(f"{output.name} has no tolerance: add --tolerance {output.name}=X")
        if not tolerance.at(1.0):
            raise InputError(f"the tolerance of {output.name} must be above zero")
        if output.logarithmic and terms.adjust == "zero":
            raise InputError(
                f"the model gives {output.name} by its logarithm, so it has no zero to adjust. "
                "--adjust span corrects its gain, and --adjust full an offset too"
            )
        tolerances.append(tolerance)
    asked_ranges(model, terms.range)
    for index, output in enumerate(model.outputs):
        sources = list(uncertainty.of_laboratory(terms.laboratory, model, index, np.zeros(1)))
        references = terms.laboratory.references if terms.laboratory else ()
        if references and not any(each.distribution == "normal" for each in sources):
            raise InputError(f"the laboratory's file has no reference for {output.name}")
    return tuple(tolerances)


class Measurement:
    """The points, and what they allow: which adjustment, and a verdict over which range.

    As in its domain, `references`, `true_values` and the fits are in any logarithm.
    """

    def __init__(
        self, found: Model, points: Sequence[Point], terms: Terms, steps: Sequence[float] = ()
    ) -> None:
        self.found, self.points, self.terms = found, points, terms
        self.steps = steps or [0.0] * len(found.outputs)
        signal = signal_of(terms.family, found) if terms.family else None
        self.domain = Domain(found, signal)
        self.tolerances = tolerances_of(found, terms)
        self.fit_tolerances = tuple(map(ratios.relative_tolerance, found.outputs, self.tolerances))
        self.inputs = on_one_arc(found, terms, np.array([point.inputs for point in points]))
        references = np.array([point.reference for point in points])
        self.references_in_units = self.domain.unwrapped(self.inputs, references)
        self.references = ratios.logarithms(found, self.references_in_units)
        asked = Scope.asked(self.domain, terms)
        self.judged = np.ones(len(points), bool)
        self.fitted = self.judged
        if terms.range:
            self.judged = asked.holds(self.inputs, self.references, SAME_PLACE)
            self.fitted = asked.holds(self.inputs, self.references, NEAR_AN_END)
        if not self.judged.any():
            raise InputError(f"no point lies within --range {', '.join(terms.range)}")
        self.loop, self.travel = HysteresisLoop.of(self.domain), Travel.of(found, points)
        self.directions = np.zeros(0, np.intp)
        """Each point's, for a model with a backlash."""
        if self.loop and self.travel:
            self._leave_out_preloads(self.loop.directions(self.travel))
        self.places = places_within(self.domain.positions(self.inputs[self.fitted]), SAME_PLACE)
        self.place_count = int(self.places.max()) + 1
        self.adjustment = terms.adjust or self._usual_adjustment()
        fitted = self.inputs[self.fitted], self.references[self.fitted]
        gaps = chain(open_ends(asked, *fitted), open_middles(asked, fitted[1]))
        if self.loop:
            ways = self.directions[self.fitted]
            gaps = chain(gaps, open_branches(asked, self.loop, fitted[1], ways))
        self.gap = next(gaps, None)
        enough = self.place_count >= FEWEST_PLACES and not self.gap
        self.scope = asked.enclosed(*fitted) if enough else None
        """None if the verdict is for the points alone."""
        self.family_curve: FamilyCurve | None = None
        """Set if the verdict leans on the family."""
        self.without_family, self.unlike_family = "", False
        if terms.family:
            self.without_family = self._lean_on(terms.family, signal, asked)

    @property
    def needs_range(self) -> bool:
        """A tare or a check may speak for its points alone. A new curve may not."""
        asked = bool(self.terms.range) and self.place_count >= FEWEST_PLACES
        return asked or self.adjustment == "full"

    @property
    def fitted_travel(self) -> Travel | None:
        return self.travel and self.travel[self.fitted]

    @property
    def past_turns(self) -> dict[str, float]:
        """No point shows a dead band that is over before the first point after a turn."""
        if not (self.loop and (travel := self.travel)):
            return {}
        output, every = self.loop.output, replace(travel, rows=np.arange(len(travel.path)))
        true = self.true_values(travel.path, every)[:, output]
        true[travel.rows] = self.references[:, output]
        least = SAME_PLACE * self.domain.spans[output]
        return {self.found.outputs[output].name: travel[self.fitted].past_turns(true, least)}

    @cached_property
    def on_this_unit(self) -> Model:
        """The model as found, with the region that an adjustment would leave it."""
        domain, found = self.domain, self.found
        if not found.region or self.adjustment == "none":
            return found
        inputs, true = self.inputs[self.fitted], self.references[self.fitted]
        if self.adjustment != "full":  # One point says nothing of a gain, but a span does.
            with suppress(CheckFailedError, InputError):
                adjusted = straight(
                    found, self.adjustment, inputs, true, domain.spans, self.fitted_travel
                )
                inputs, true = domain.covered, steady(adjusted, domain.covered)
        moved = unit_region.moved(domain, inputs, true)
        return unit_region.with_points(domain, moved, self.inputs[self.judged], bool(self.scope))

    def allowed(self, true_values: Floats) -> Floats:
        """Both are in the outputs' own units."""
        return allowed_at(self.tolerances, true_values)

    def known(self, field: str, output: int) -> Floats:
        """One of the figures that a point has only if it was measured here."""
        return np.array([(getattr(each, field)[output:] or (0.0,))[0] for each in self.points])

    def known_for_fit(self, field: str, output: int) -> Floats:
        """The same, as a share of the reference if the output is logarithmic."""
        sizes = ratios.sizes(self.found, self.references_in_units)
        return self.known(field, output) / sizes[:, output]

    @cached_property
    def fits(self) -> Sequence[FittedCurve | FamilyCurve]:
        if self.family_curve:
            return [self.family_curve]
        return [self._fit(output) for output in range(len(self.tolerances))]

    def true_values(self, inputs: Floats, travel: Travel | None = None) -> Floats:
        return np.column_stack([fit.true_values(inputs, travel) for fit in self.fits])

    def true_values_in_blocks(self, inputs: Floats) -> Floats:
        """For as many rows as a large table has cells."""
        blocks = np.array_split(inputs, 1 + len(inputs) // _BLOCK_ROWS)
        return np.vstack([self.true_values(block) for block in blocks])

    def _leave_out_preloads(self, directions: Indices) -> None:
        self.directions, known = directions, directions != 0
        self.judged, self.fitted = self.judged & known, self.fitted & known
        if not self.judged.any():
            raise InputError(
                "the model has a backlash, and no point lies far enough from those before it for "
                "its state to be known. Begin with a preload: a point at full scale, then at zero"
            )

    def true_values_in_units(self, inputs: Floats, travel: Travel | None = None) -> Floats:
        return formula.exponentials(self.found, self.true_values(inputs, travel))

    def _fit(self, output: int) -> FittedCurve:
        domain, rows = self.domain, self.fitted
        inputs = self.inputs[rows]
        noises, tolerance = self.known_for_fit("noise", output)[rows], self.fit_tolerances[output]
        given = Readings(inputs, self.references[rows, output], noises, self.places)
        curve = partial(FittedCurve, domain, output, tolerance, given, travel=self.fitted_travel)
        fit = curve(kinked=False)
        if fit.aligned:  # Units may differ ahead of a bend, such as a divider's, and not behind it.
            fit = max(fit, curve(kinked=False, aligned=False), key=lambda each: each.log_evidence)
        is_beyond = (np.abs(domain.fractions(inputs) - 0.5) > 0.5 + SAME_PLACE).any()
        if is_beyond and self.found.end_slopes is None:  # With them, the model has no kink.
            kinked = curve(kinked=True, aligned=fit.aligned)
            fit = kinked if kinked.log_evidence > fit.log_evidence + _KINK_EVIDENCE else fit
        fit.follow_shifts()
        return fit

    def _lean_on(self, family: Family, signal: int | None, asked: Scope) -> str:
        """The family then stands for the places that no point saw. Gives the reason if it can't."""
        if family.axes[0].logarithmic != self.found.exponentiates:
            return "Its family and the unit's model differ in whether the output is logarithmic."
        if signal is None:
            return "Its family is of a sensor with other inputs or outputs than the unit's model."
        rows = self.fitted
        inputs, references = self.inputs[rows], self.references[rows, 0]
        if why := beyond_family(family, asked, signal, settings_of(inputs, references, signal)):
            return why
        if self.place_count < FEWEST_PLACES:
            return f"Even with its family, a range takes points in {FEWEST_PLACES} places."
        given = Readings(inputs, references, self.known_for_fit("noise", 0)[rows], self.places)
        curve = FamilyCurve(family, signal, self.fit_tolerances[0], given)
        if not curve.is_alike:
            self.unlike_family = True
            return f"Its points are unlike those of the {len(family.ordinary)} units of its family."
        self.family_curve, self.scope, self.gap = curve, curve.scope(asked), None
        return ""

    def _usual_adjustment(self) -> Adjustment:
        if self.place_count >= FEWEST_PLACES:
            return "full"
        apart = np.ptp(self.references[self.fitted], axis=0) > SAME_PLACE * self.domain.spans
        if self.place_count == 2 and apart.all() and not self.found.wraps:
            return "zero-span"
        return "span" if self.found.exponentiates else "zero"
