"""From a run's points to an adjustment, and whether it passes. Nothing here needs a device."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from rbfhil.arrays import Floats
from rbfhil.calibrate import adjustment, objections, ratios
from rbfhil.calibrate.adjustment import HasRoom
from rbfhil.calibrate.domain import Domain, in_range, steady_readings
from rbfhil.calibrate.measurement import Measurement
from rbfhil.calibrate.objections import Objection
from rbfhil.calibrate.probing import are_within
from rbfhil.calibrate.record import Assessment, Check, Performance, Point, Terms
from rbfhil.calibrate.survey import Sites, Survey
from rbfhil.calibrate.table.refitting import WantedOutputs
from rbfhil.calibrate.travel import Travel
from rbfhil.errors import CheckFailedError, InputError
from rbfhil.fitting.places import nearest
from rbfhil.model.covered import is_covered
from rbfhil.model.model import Model
from rbfhil.model.tolerance import allowed_at

# A unit that passes as found is adjusted only if that takes its error below this share, since
# noise alone makes any fit look a little better.
_WORTHWHILE_SHARE = 0.5
# An error below this share of the tolerance is not worth a write to flash.
_NEGLIGIBLE_SHARE = 0.01
# How much more a model may stray from its target outside a limited range than inside.
_OUTSIDE_LENIENCE = 3.0
# And in a hole of its region, where it need only stay tame.
_HOLE_LENIENCE = 10.0
_FAR_OFF = 0.1  # Of a span. It is more than a unit drifts, so the model is another unit's.


class _Change(NamedTuple):
    model: Model
    performances: Sequence[Performance]
    correction: float


@dataclass(frozen=True, eq=False)
class Decision:
    findings: Assessment
    new_model: Model | None
    """None if the unit is to stay as found, or if no adjustment could be made."""
    check: Check
    survey: Survey

    @property
    def reasons(self) -> tuple[str, ...]:
        """Why it does not pass. Empty if it does."""
        return self.check.reasons


def decide(
    found: Model,
    points: Sequence[Point],
    terms: Terms,
    has_room: HasRoom = lambda _: True,
    steps: Sequence[float] = (),
    adjusted: Model | None = None,
) -> Decision:
    """`steps` are those of the application's own readings. With `adjusted`, that model is judged,
    and none is made."""
    measurement = Measurement(found, points, terms, steps)
    survey = Survey(measurement)
    as_found = survey.performances(found)

    def conclude(against: Iterable[Objection], change: _Change | None = None) -> Decision:
        against = list(against)
        check = Check.of_all(each.check for each in against)
        wanted = next(filter(None, (each.wanted for each in against)), None)
        findings = _findings(survey, as_found, check.finding == "passed", change)
        if check.finding == "inconclusive":
            findings = replace(findings, wanted=wanted)
        return Decision(findings, change and change.model, check, survey)

    stays = _all_pass(as_found) and adjusted is None
    uncovered = list(objections.to_range(survey))
    if measurement.adjustment == "none":
        return conclude([*uncovered, *objections.to_errors(survey, found, as_found)])
    if uncovered or (stays and not _may_improve(measurement)):
        return conclude(uncovered)
    try:
        model = adjusted or adjustment.with_end_slopes(
            measurement.domain, _adjusted(survey, has_room)
        )
        if model.is_table:  # Its errors are largest at other places than those of the one found.
            survey = Survey(measurement, model)
            as_found = survey.performances(found)
            stays &= _all_pass(as_found)
        change = _Change(model, survey.performances(model), _correction(survey, model))
    except (CheckFailedError, InputError) as why:  # The latter: it outgrows its number formats.
        return conclude([] if stays else objections.to_no_adjustment(survey, as_found, str(why)))
    against = list(objections.to_adjustment(survey, *change))
    if stays and (against or not _improves(survey, as_found, change.performances)):
        return conclude([])
    return conclude(against, change)


def _all_pass(performances: Sequence[Performance]) -> bool:
    return all(each.conformity == "pass" for each in performances)


def _may_improve(measurement: Measurement) -> bool:
    """An adjustment from part of the range could spoil the rest of a good unit, so such a unit
    is adjusted only on request."""
    asked, scope = measurement.terms.adjust, measurement.scope
    whole = scope is not None and not scope.limited
    return whole or asked is not None


def _improves(
    survey: Survey, as_found: Sequence[Performance], as_left: Sequence[Performance]
) -> bool:
    measurement, before = survey.measurement, max(each.share for each in as_found)
    was, would_be = (
        is_covered(model, measurement.inputs)
        for model in (measurement.found, measurement.on_this_unit)
    )
    if (would_be & ~was).any():  # A right reading is of no use while it is flagged.
        return True
    if before < _NEGLIGIBLE_SHARE:
        return False
    if measurement.adjustment != "full":
        return True
    return max(each.bound_share for each in as_left) < _WORTHWHILE_SHARE * before


def _widened(survey: Survey, has_room: HasRoom) -> Model:
    """The model as found, with a range of inputs that takes in all that is judged."""
    measurement = survey.measurement
    domain, inputs = measurement.domain, measurement.inputs[measurement.fitted]
    start = measurement.on_this_unit
    if all(fit.kinked for fit in measurement.fits):
        return start
    if survey.probes:
        inputs = np.vstack([inputs, survey.probes.inputs])
    scope = measurement.scope
    is_all_judged = measurement.adjustment == "full" and scope is not None and not scope.limited
    model = adjustment.widened(domain, start, inputs, has_room, may_coarsen=is_all_judged)
    curve = measurement.family_curve
    signal = curve.signal if curve else domain.spare_signal if _is_far_off(survey) else None
    if signal is not None and not measurement.terms.range:
        model = adjustment.narrowed(domain, model, inputs, signal)
    # Unclamped, the Gaussians may turn back just past the range. A table is held to its directions.
    is_refitted = model.is_table and measurement.adjustment == "full"
    return start if not is_refitted and adjustment.turns_back(domain, model) else model


def _is_far_off(survey: Survey) -> bool:
    """Whether the model as found says little of this unit beyond what is judged."""
    measurement, scope = survey.measurement, survey.measurement.scope
    if measurement.adjustment != "full" or not (scope and survey.probes) or scope.limited:
        return False
    errors = survey.probes.errors(measurement.found)
    errors = errors / measurement.domain.spans_at(survey.probes.true_values)
    return bool(np.abs(errors).max() > _FAR_OFF)


def _adjusted(survey: Survey, has_room: HasRoom) -> Model:
    measurement, scope, probes = survey.measurement, survey.measurement.scope, survey.probes
    domain, rows = measurement.domain, measurement.fitted
    inputs, start = measurement.inputs[rows], _widened(survey, has_room)
    if measurement.adjustment != "full":
        _refuse_held_readings(domain, start, inputs)
        given = inputs, measurement.references[rows], domain.spans, measurement.fitted_travel
        return adjustment.straight(start, measurement.adjustment, *given)
    assert scope
    assert probes
    if start.is_table:
        wanted = partial(_wanted_of_a_table, survey, start)
        return adjustment.table_following(domain, start, wanted, has_room)
    rest = domain.spread(*start.input_range)
    loop = measurement.loop
    travel = Travel.joined([way(rest) for way in loop.ways()]) if loop else None
    rest = travel.inputs if travel else rest
    targets = measurement.true_values(rest, travel)
    outside = ~scope.holds(rest, targets) | scope.is_hull_alone | ~is_covered(start, rest)
    rest, targets, travel = rest[outside], targets[outside], travel and travel[outside]
    if scope.limited:
        targets = _shape_as_found(measurement, probes, rest, travel)
    targets = np.vstack([ratios.logarithms(start, probes.true_values), targets])
    scales = _scales(measurement, targets)
    scales[len(probes.inputs) :] *= _OUTSIDE_LENIENCE
    scales[len(probes.inputs) :][~is_covered(start, rest)] *= _HOLE_LENIENCE
    grid = np.vstack([probes.inputs, rest])
    travel = travel and probes.travel and Travel.joined([probes.travel, travel])
    return adjustment.following(domain, start, grid, targets, scales, has_room, travel)


def _refuse_held_readings(domain: Domain, start: Model, inputs: Floats) -> None:
    """A zero or a span from such a reading would be right there, and wrong everywhere else."""
    past = np.abs(inputs - inputs.clip(*start.input_range)) * ~domain.periodic
    if start.is_table and past.any():
        name = start.inputs[int(past.any(axis=0).argmax())].name
        raise CheckFailedError(
            f"a point's {name} lies far past the table's range, where that only holds its end value"
        )


def _scales(measurement: Measurement, targets: Floats) -> Floats:
    scales = allowed_at(measurement.fit_tolerances, targets)
    least = 0.02 * scales.max(axis=0) * ~ratios.logged_outputs(measurement.found)
    return np.asarray(np.maximum(scales, least))


def _wanted_of_a_table(survey: Survey, start: Model, inputs: Floats) -> WantedOutputs:
    measurement, scope, probes = survey.measurement, survey.measurement.scope, survey.probes
    assert scope
    assert probes
    targets, covered = measurement.true_values_in_blocks(inputs), is_covered(start, inputs)
    judged = covered & are_within(scope, probes.inputs, inputs, targets)
    if scope.limited and not judged.all():
        targets[~judged] = _shape_as_found(measurement, probes, inputs[~judged], None)
    lenience = np.where(judged, 1, _OUTSIDE_LENIENCE) * np.where(covered, 1, _HOLE_LENIENCE)
    return WantedOutputs(targets, lenience[:, None] * _scales(measurement, targets), judged)


def _shape_as_found(
    measurement: Measurement, probes: Sites, inputs: Floats, travel: Travel | None
) -> Floats:
    """Outside a limited range, the curve as found, moved to meet the new one at the nearest edge.
    A change of gain goes on too, as far as it is large beside the tolerance and so is no noise."""
    domain = measurement.domain
    inner = domain.continued(probes.inputs, probes.travel)[0]
    outer = domain.continued(inputs, travel)[0]
    corrections = ratios.logarithms(domain.model, probes.true_values) - inner
    centered, allowed = inner - inner.mean(axis=0), allowed_at(measurement.fit_tolerances, inner)
    gains = (centered * corrections).sum(axis=0) / (centered**2).sum(axis=0).clip(1e-300)
    effects = gains * np.ptp(inner, axis=0) / allowed.max(axis=0) / 2
    gains *= effects**4 / (1 + effects**4)
    gains[[bool(output.period) for output in domain.model.outputs]] = 0  # A turn stays a turn.
    edge = nearest(domain.positions(inputs), domain.positions(probes.inputs))
    targets: Floats = outer + corrections[edge] + gains * (outer - inner[edge])
    return targets


def _correction(survey: Survey, model: Model) -> float:
    domain = survey.measurement.domain
    has_room = survey.measurement.family_curve or domain.spare_signal is not None
    probes = survey.probes if has_room else None
    inputs = probes.inputs if probes else domain.covered  # The rest is other units' range.
    change = steady_readings(model, inputs) - steady_readings(domain.model, inputs)
    return float(np.max(np.abs(change) / domain.spans_in_units))


def _findings(
    survey: Survey, as_found: Sequence[Performance], passed: bool, change: _Change | None
) -> Assessment:
    measurement = survey.measurement
    found, domain, scope = measurement.found, measurement.domain, measurement.scope
    errors = survey.points.errors(found)
    largest = float(np.abs(errors[measurement.judged]).max())
    as_left: Sequence[Performance | None] = as_found if passed else [None] * len(as_found)
    bound, errors_as_left = (largest, errors) if passed else (None, None)
    correction = None
    if change:
        model, as_left, correction = change
        bound, errors_as_left = survey.largest_bound(model), survey.points.errors(model)
    covered = np.ptp(domain.fractions(measurement.inputs).clip(0, 1), axis=0)
    flagged = ~in_range(found, measurement.inputs, measurement.travel)
    return Assessment(
        as_found=largest,
        errors_as_found=errors.tolist(),
        coverage=np.where(domain.high > domain.low, covered, 1.0)[: len(found.channels)].tolist(),
        places=measurement.place_count,
        out_of_range=int(flagged.sum() - np.sum(measurement.directions == 0)),
        as_left=bound,
        errors_as_left=None if errors_as_left is None else errors_as_left.tolist(),
        correction=correction,
        adjustment=measurement.adjustment,
        range=survey.range,
        along_points=scope is not None and scope.hull is not None,
        within_region=bool(found.region and survey.range),
        magnitude=scope.magnitude if scope else None,
        outside=tuple(np.flatnonzero(~measurement.judged).tolist()),
        uncertainties=survey.points.expanded.tolist(),
        results=tuple(map(survey.result, range(len(as_found)), as_found, as_left)),
        family_units=len(curve.family.ordinary) if (curve := measurement.family_curve) else 0,
        without_family=measurement.without_family,
        unlike_family=measurement.unlike_family,
        directions=tuple(measurement.directions.tolist()),
        past_turns=measurement.past_turns if survey.range else {},
    )
