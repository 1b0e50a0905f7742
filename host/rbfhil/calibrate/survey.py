"""A model's errors and their uncertainty, at the points and all over the stated range.

They are judged by guarded acceptance (JCGM 106): an error passes if it is within the tolerance by
at least its own expanded uncertainty, and fails only if it is outside by more than that.
"""

from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import chain

import numpy as np

from rbfhil.arrays import Floats
from rbfhil.calibrate import uncertainty
from rbfhil.calibrate.domain import SAME_PLACE, Domain, errors_of
from rbfhil.calibrate.fit import FittedCurve, Readings
from rbfhil.calibrate.ranges import on_one_arc, parse_ranges
from rbfhil.calibrate.record import (
    Adjustment,
    Conformity,
    Interval,
    Outcome,
    Point,
    Result,
    Terms,
)
from rbfhil.calibrate.scope import NEAR_AN_END, Gap, Scope
from rbfhil.calibrate.uncertainty import Source
from rbfhil.errors import InputError
from rbfhil.fitting.places import nearest, places_within
from rbfhil.model.model import Model
from rbfhil.model.tolerance import Tolerance, allowed_at, tolerances_for

FEWEST_PLACES = 3
"""For a verdict over a range. With fewer, no point can be checked against the others."""

FITTED_CURVE = "The fitted curve: scatter and shape"

# The logarithm of the odds by which the points must favor a sensor with the model's own kink.
_KINK_EVIDENCE = 8.0
# Single readings are shown to be too noisy once their standard deviation is over this share of the
# tolerance: a half, and the doubt in an estimate of it from some forty readings.
_NOISIEST = 0.62
# Steps of the plotted band, for one input and for several. Each must span all the other inputs.
_BAND_STEPS = 40, 10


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
        tolerances.append(tolerance)
    parse_ranges(model, terms.range)
    for index, output in enumerate(model.outputs):
        sources = list(uncertainty.of_laboratory(terms.laboratory, model, index, np.zeros(1)))
        references = terms.laboratory.references if terms.laboratory else ()
        if references and not any(each.distribution == "normal" for each in sources):
            raise InputError(f"the laboratory's file has no reference for {output.name}")
    return tuple(tolerances)


def conformity(errors: Floats, uncertainties: Floats, tolerances: Floats) -> Conformity:
    """The worst of these errors' verdicts."""
    if not (np.abs(errors) - uncertainties <= tolerances).all():
        return "fail"
    return "pass" if (np.abs(errors) + uncertainties <= tolerances).all() else "marginal"


class Measurement:
    """The points, and what they allow: which adjustment, and a verdict over which range."""

    def __init__(
        self, found: Model, points: Sequence[Point], terms: Terms, steps: Sequence[float] = ()
    ) -> None:
        self.found, self.points, self.terms = found, points, terms
        self.steps = steps or [0.0] * len(found.outputs)
        self.domain = Domain(found)
        self.tolerances = tolerances_of(found, terms)
        self.inputs = on_one_arc(found, terms, np.array([point.inputs for point in points]))
        references = np.array([point.reference for point in points])
        self.references = self.domain.unwrapped(self.inputs, references)
        asked = Scope.asked(self.domain, terms)
        self.judged = np.ones(len(points), bool)
        self.fitted = self.judged
        if terms.range:
            self.judged = asked.holds(self.inputs, self.references, SAME_PLACE)
            self.fitted = asked.holds(self.inputs, self.references, NEAR_AN_END)
        if not self.judged.any():
            raise InputError(f"no point lies within --range {', '.join(terms.range)}")
        self.places = places_within(self.domain.positions(self.inputs[self.fitted]), SAME_PLACE)
        self.place_count = int(self.places.max()) + 1
        self.adjustment = terms.adjust or self._usual_adjustment()
        fitted = self.inputs[self.fitted], self.references[self.fitted]
        self.gap: Gap | None = next(chain(asked.gaps(*fitted), asked.open_middles(fitted[1])), None)
        enough = self.place_count >= FEWEST_PLACES and not self.gap
        self.scope = asked.enclosed(*fitted) if enough else None
        """None if the verdict is for the points alone."""

    @property
    def needs_range(self) -> bool:
        """A tare or a check may speak for its points alone. A new curve may not."""
        asked = bool(self.terms.range) and self.place_count >= FEWEST_PLACES
        return asked or self.adjustment == "full"

    def allowed(self, true_values: Floats) -> Floats:
        return allowed_at(self.tolerances, true_values)

    def known(self, field: str, output: int) -> Floats:
        """One of the figures that a point has only if it was measured here."""
        return np.array([(getattr(each, field)[output:] or (0.0,))[0] for each in self.points])

    @cached_property
    def fits(self) -> list[FittedCurve]:
        return [self._fit(output) for output in range(len(self.tolerances))]

    def true_values(self, inputs: Floats) -> Floats:
        return np.column_stack([fit.true_values(inputs) for fit in self.fits])

    def _fit(self, output: int) -> FittedCurve:
        domain, rows = self.domain, self.fitted
        inputs = self.inputs[rows]
        noises = self.known("noise", output)[rows]
        given = Readings(inputs, self.references[rows, output], noises, self.places)
        fit = FittedCurve(domain, output, self.tolerances[output], given, kinked=False)
        if (np.abs(domain.fractions(inputs) - 0.5) > 0.5 + SAME_PLACE).any():
            kinked = FittedCurve(domain, output, self.tolerances[output], given, kinked=True)
            return kinked if kinked.log_evidence > fit.log_evidence + _KINK_EVIDENCE else fit
        return fit

    def _usual_adjustment(self) -> Adjustment:
        if self.place_count >= FEWEST_PLACES:
            return "full"
        apart = np.ptp(self.references[self.fitted], axis=0) > SAME_PLACE * self.domain.spans
        return (
            "zero-span"
            if self.place_count == 2 and apart.all() and not self.found.wraps
            else "zero"
        )


class Survey:
    """The true values and their uncertainty wherever the verdict holds: first at the points that
    are judged, then at probes all over the scope."""

    def __init__(self, measurement: Measurement) -> None:
        self.measurement = measurement
        self.scope = scope = measurement.scope
        found, inputs = measurement.found, measurement.inputs
        outputs = range(len(found.outputs))
        self.point_sources = [list(self._at_points(output)) for output in outputs]
        self.point_uncertainties = np.column_stack([*map(uncertainty.expanded, self.point_sources)])
        margins = np.minimum(self.point_uncertainties, measurement.allowed(measurement.references))
        margins = margins.max(axis=0)
        self.probes, self.true_values = inputs[:0], measurement.references[:0]
        self.range: tuple[Interval, ...] = ()
        if scope:
            self.probes = scope.grown(margins).probes(measurement.true_values, inputs)
        if scope and len(self.probes):
            self.range = scope.stated(self.probes, measurement.true_values(self.probes), margins)
            counts = [item.is_count for item in found.inputs]
            self.probes = np.where(counts, np.rint(self.probes), self.probes)
            self.true_values = measurement.true_values(self.probes)
        self.probe_sources = [list(self._at_probes(output)) for output in outputs if self.range]
        self.probe_uncertainties = np.transpose([*map(uncertainty.expanded, self.probe_sources)])

    def errors_at_points(self, model: Model) -> Floats:
        return errors_of(model, self.measurement.inputs, self.measurement.references)

    def outcomes(self, model: Model) -> list[Outcome]:
        """Over a range, the guard band applies to the fitted error, which draws on every point.
        Each single reading must be within the tolerance as well."""
        measurement, rows = self.measurement, self.measurement.judged
        measured = self.errors_at_points(model)[rows]
        true, errors, doubts = (
            measurement.references[rows],
            measured,
            self.point_uncertainties[rows],
        )
        at_points = measurement.allowed(true)
        if self.range:
            true, doubts = self.true_values, self.probe_uncertainties
            errors = errors_of(model, self.probes, true)
        allowed = measurement.allowed(true)
        outcomes = []
        for index in range(len(model.outputs)):
            own, doubt, limit = errors[:, index], doubts[:, index], allowed[:, index]
            shares = shares_of(measured[:, index], at_points[:, index])
            bounds = np.concatenate([np.abs(own) + doubt, np.abs(measured[:, index])])
            bound_shares = np.concatenate([shares_of(bounds[: len(own)], limit), shares])
            word = conformity(own, doubt, limit)
            if shares.max() > 1 and word != "fail":
                doubt_there = self.point_uncertainties[rows, index]
                word = conformity(measured[:, index], doubt_there, at_points[:, index])
            outcomes.append(
                Outcome(
                    "fail" if self.is_too_noisy(index) or self.is_too_coarse(index) else word,
                    float(measured[shares.argmax(), index]),
                    float(shares.max()),
                    float(bounds[bound_shares.argmax()]),
                    float(bound_shares.max()),
                    _band(true[:, index], own, doubt, len(model.inputs)) if self.range else [],
                )
            )
        return outcomes

    def noise_shares(self, output: int) -> Floats:
        """The scatter of the unit's single readings at each point, as a share of the tolerance."""
        measurement = self.measurement
        allowed = measurement.allowed(measurement.references)[:, output]
        return shares_of(measurement.known("scatter", output) * measurement.judged, allowed)

    def is_too_noisy(self, output: int) -> bool:
        return bool(self.noise_shares(output).max() > _NOISIEST)

    def is_too_coarse(self, output: int) -> bool:
        """Whether rounding alone puts the application's reading out, between two of its steps."""
        measurement = self.measurement
        true = np.vstack([measurement.references[measurement.judged], self.true_values])
        least = measurement.allowed(true)[:, output].min()
        return bool(measurement.steps[output] / 2 > least > 0)

    def largest_bound(self, model: Model) -> float:
        rows = self.measurement.judged
        measured = np.abs(self.errors_at_points(model))[rows]
        if not self.range:
            return float((measured + self.point_uncertainties[rows]).max())
        fitted = np.abs(errors_of(model, self.probes, self.true_values))
        return float(max(measured.max(), (fitted + self.probe_uncertainties).max()))

    def result(self, output: int, as_found: Outcome, as_left: Outcome | None) -> Result:
        measurement, fit = self.measurement, self.measurement.fits[output]
        tolerance = measurement.tolerances[output]
        sources, true = self.point_sources[output], measurement.references[:, output]
        if self.range:
            sources, true = self.probe_sources[output], self.true_values[:, output]
        doubts = uncertainty.expanded(sources)
        worst = int(shares_of(doubts, tolerance.at(true)).argmax())
        stated = self.range[output] if self.range else None
        at = np.clip(true[worst], stated.low, stated.high) if stated else true[worst]
        usual = float(tolerance.at(measurement.references[measurement.fitted, output]).mean())
        is_measured = any(point.scatter for point in measurement.points)
        shown = self.range and fit.shows_hysteresis
        return Result(
            tolerance,
            as_found,
            as_left,
            uncertainty.budget(sources, worst, float(at)),
            fit.repeatability * usual if fit.repeats else None,
            2 * float(fit.hysteresis(self.probes).max()) if shown else None,
            float(measurement.known("scatter", output).max()) if is_measured else None,
            float(max(doubts.max(), self.point_uncertainties[:, output].max())),
        )

    def _at_points(self, output: int) -> Iterator[Source]:
        measurement, fit = self.measurement, self.measurement.fits[output]
        true = measurement.references[:, output]
        sizes = measurement.tolerances[output].at(true)
        yield from self._anywhere(output, measurement.inputs, true)
        yield Source("Settling", "normal", measurement.known("unsettled", output))
        yield Source("Noise in the mean reading", "normal", measurement.known("noise", output))
        if fit.repeats:
            counts = np.ones(len(true))
            counts[measurement.fitted] = np.bincount(fit.groups)[fit.groups]
            of_mean = fit.repeatability * sizes / np.sqrt(counts)
            yield Source("Repeatability", "t", of_mean, fit.repeats)
        if measurement.place_count >= FEWEST_PLACES:
            yield Source("Scatter about the fitted curve", "normal", fit.scatter * sizes)

    def _at_probes(self, output: int) -> Iterator[Source]:
        measurement, fit = self.measurement, self.measurement.fits[output]
        yield from self._anywhere(output, self.probes, self.true_values[:, output])
        # A lag pulls every point of a rising run the same way, so it doesn't average out.
        unsettled = np.sqrt(np.mean(measurement.known("unsettled", output) ** 2))
        yield Source("Settling", "normal", np.full(len(self.probes), unsettled))
        yield Source(FITTED_CURVE, "normal", fit.uncertainties(self.probes))
        if fit.shows_hysteresis:
            yield uncertainty.within("Hysteresis", fit.hysteresis(self.probes))

    def _anywhere(self, output: int, inputs: Floats, true: Floats) -> Iterator[Source]:
        measurement, found = self.measurement, self.measurement.found
        yield from uncertainty.of_laboratory(measurement.terms.laboratory, found, output, true)
        digit = measurement.known("resolution", output).max()
        yield uncertainty.within("Resolution of the reference", np.full(len(true), digit / 2))
        yield uncertainty.of_resolution(found, output, inputs)
        shown = np.full(len(true), measurement.steps[output])  # It may cut off, and not round.
        yield uncertainty.within("Resolution of the application's reading", shown)
        yield Source("Noise of single readings", "normal", self._scatter(output, inputs, true))

    def _scatter(self, output: int, inputs: Floats, true: Floats) -> Floats:
        """A user reads the unit once. That scatters as it did at the nearest point, or as repeated
        points did if that is more."""
        measurement = self.measurement
        own = measurement.known("scatter", output)
        if len(measured := np.flatnonzero(own)):
            positions = measurement.domain.positions
            own = own[measured[nearest(positions(inputs), positions(measurement.inputs[measured]))]]
        repeats = measurement.fits[output].repeatability * measurement.tolerances[output].at(true)
        return np.maximum(own if len(measured) else 0, repeats)


def shares_of(errors: Floats, tolerances: Floats) -> Floats:
    shares: Floats = np.abs(errors) / tolerances.clip(np.finfo(np.float32).tiny)
    return shares


def _band(true_values: Floats, errors: Floats, doubts: Floats, inputs: int) -> list[list[float]]:
    """The envelope of the errors and their uncertainty, over all the other inputs."""
    order = np.argsort(true_values)
    parts = np.array_split(order, min(_BAND_STEPS[inputs > 1], len(order)))
    levels = [true_values[rows].mean() for rows in parts]
    levels[0], levels[-1] = true_values.min(), true_values.max()
    return [
        [
            float(f"{value:.5g}")
            for value in (level, (errors - doubts)[rows].min(), (errors + doubts)[rows].max())
        ]
        for level, rows in zip(levels, parts, strict=True)
    ]
