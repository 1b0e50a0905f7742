"""What stands between some points and a pass, and which further point would settle it."""

import dataclasses
import math
from collections.abc import Iterator, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from rbfhil.calibrate import adjustment, ratios
from rbfhil.calibrate.domain import SAME_PLACE
from rbfhil.calibrate.family_fit import SPARE
from rbfhil.calibrate.measurement import FEWEST_PLACES, Measurement
from rbfhil.calibrate.record import Check, Performance, Setpoint, failed, inconclusive
from rbfhil.calibrate.scope import NEAR_AN_END, Scope
from rbfhil.calibrate.setpoints import (
    Gap,
    coming,
    farthest_setpoint,
    open_conditions,
    open_corner,
    setpoint,
)
from rbfhil.calibrate.survey import FITTED_CURVE, Sites, Survey, shares_of
from rbfhil.calibrate.wording import (
    GOING,
    error,
    percent,
    point_name,
    readings,
    setting,
    with_uncertainty,
)
from rbfhil.data.table import count
from rbfhil.fitting import outliers
from rbfhil.fitting.places import nearest
from rbfhil.model import formula
from rbfhil.model.covered import into_region, is_covered
from rbfhil.model.model import Model

MOST_CORRECTION = 0.2
"""As a share of the range. More is a wrong reference or unit more often than it is drift."""
_APART = 2 * SAME_PLACE
_TOO_COARSE = 0.25  # In tolerances. A table that misses the fitted curve by this wants more room.


class Objection(NamedTuple):
    check: Check
    wanted: Setpoint | None = None


def to_range(survey: Survey) -> Iterator[Objection]:
    """Where a verdict over a range is needed, and the points give none or too short a one."""
    measurement, scope = survey.measurement, survey.measurement.scope
    domain, gap = measurement.domain, measurement.gap
    if scope is None and measurement.needs_range:
        if gap is None or measurement.place_count < FEWEST_PLACES:
            words = f"A full adjustment needs points in {FEWEST_PLACES} places or more"
            least = "span" if domain.model.exponentiates else "zero"
            yield _to_gap(survey, words, f"pass --adjust {least} or zero-span", gap)
        else:
            yield _to_gap(survey, gap.words, gap.otherwise, gap)
    if scope is None:
        return
    if not survey.range:
        words = "The model's inputs can't give the range of the reference values. Check their unit."
        yield Objection(inconclusive(words))
    inputs = measurement.inputs[measurement.fitted]
    is_beyond = ((inputs != inputs.clip(*domain.reach)) & ~domain.periodic).any()
    if curve := measurement.family_curve:
        is_beyond = True  # It may be, where no point shows that.
        if curve.kinship.best_check > SPARE:
            words = "No point is to spare, so nothing shows that the unit is like its family"
            yield _to_gap(survey, words, "follow the points of `rbfhil plan`", None)
    else:
        for gap in open_conditions(scope, inputs):
            yield _to_gap(survey, gap.words, gap.otherwise, gap)
    if measurement.unlike_family and scope.hull is not None and not scope.is_hull_alone:
        gap = open_corner(scope, inputs, measurement.references[measurement.fitted])
        yield _to_gap(survey, gap.words, gap.otherwise, gap)
    for index, stated in enumerate(survey.range[: len(domain.spans)]):
        low, high = stated.low, stated.high
        if stated.logarithmic:
            low, high = math.log(low), math.log(high)
        short = max(low - scope.least[index], scope.most[index] - high)
        if (
            is_beyond or stated.name in scope.asked_for
        ) and np.inf > short > SAME_PLACE * domain.spans[index]:
            yield Objection(
                inconclusive(
                    f"The model reaches {stated.name} from {stated.low:.4g} to {stated.high:.4g} "
                    "only. State that with --range, or train a model for the wider range."
                )
            )


def _to_gap(survey: Survey, words: str, otherwise: str, gap: Gap | None) -> Objection:
    measurement = survey.measurement
    taken = measurement.inputs, measurement.references
    scope = measurement.scope or Scope.asked(measurement.domain, measurement.terms)
    wanted = farthest_setpoint(scope, *taken, gap)
    if measurement.loop and gap and gap.direction:
        wanted = coming(scope, measurement.loop, wanted, gap.direction)
    elif preloads := int(np.sum(measurement.directions == 0)):
        words += f", not counting {count(preloads, 'point')} of preload for the model's backlash"
    where = setting(measurement.domain, wanted)
    if measurement.terms.procedure and otherwise:  # No option may contradict it.
        otherwise = "plan the procedure again, for the model that the unit has"
    advice = f"Take a point at {where}" + f", or {otherwise}" * bool(otherwise)
    return Objection(inconclusive(f"{words}. {advice}."), wanted)


def to_no_adjustment(
    survey: Survey, as_found: Sequence[Performance], why: str
) -> Iterator[Objection]:
    slips = list(_slips(survey))
    is_out = not slips and any(performance.conformity == "fail" for performance in as_found)
    yield Objection((failed if is_out else inconclusive)(f"No adjustment could be made: {why}."))
    yield from slips


def to_adjustment(
    survey: Survey, model: Model, performances: Sequence[Performance], correction: float
) -> Iterator[Objection]:
    """One wrong point pulls the whole curve away, so beside a slip nothing else is shown."""
    measurement = survey.measurement
    slips = list(_slips(survey)) if survey.range else []
    yield from slips or to_errors(survey, model, performances)
    finding = inconclusive if slips else failed
    is_usual = measurement.terms.allow_large_correction or measurement.family_curve
    if (
        correction > (most := max(MOST_CORRECTION, measurement.domain.room_in_units))
        and not is_usual
    ):
        yield Objection(
            finding(
                f"The correction is {percent(correction)} of the output's range, "
                f"and the limit is {most:.0%}. Check the reference values and their "
                "unit, or pass --allow-large-correction."
            )
        )
    if name := adjustment.turns_back(measurement.domain, model):
        words = f"The adjusted reading would turn back along {name}. Check the reference values."
        yield Objection(finding(words))


def to_errors(
    survey: Survey, model: Model, performances: Sequence[Performance]
) -> Iterator[Objection]:
    """For each output that does not pass, where it is worst."""
    for index, performance in enumerate(performances):
        if survey.is_too_noisy(index):
            yield _noise(survey, index)
        elif survey.is_too_coarse(index):
            yield _coarseness(survey, index)
        elif performance.conformity != "pass":
            yield _excess(survey, model, index, performance)


def _slips(survey: Survey) -> Iterator[Objection]:
    """For each output, the point that the others most plainly contradict, if any."""
    measurement = survey.measurement
    rows = np.flatnonzero(measurement.fitted)
    allowed, true = survey.points.allowed[rows], survey.points.true_values[rows]
    for index, (output, fit) in enumerate(
        zip(measurement.found.outputs, measurement.fits, strict=True)
    ):
        excess = outliers.excess(fit.residuals, fit.usual_residuals)
        misses = np.abs(fit.residuals)
        if output.logarithmic:
            misses = true[:, index] * np.abs(np.expm1(-fit.residuals))
        excess[misses <= allowed[:, index]] = 0
        if excess.max() > 1:
            worst = int(excess.argmax())
            wanted = _beside(survey, int(rows[worst]))
            words = (
                f"By the other points, {output.name} would be off by "
                f"{error(misses[worst], output.unit)} at "
                f"{point_name(measurement.points, int(rows[worst]))}, and the tolerance is "
                f"{error(allowed[worst, index], output.unit)}. If its reference value is wrong, "
                f"take it back. If not, take a point beside it, at "
                f"{setting(measurement.domain, wanted)}."
            )
            yield Objection(inconclusive(words), wanted)


def _beside(survey: Survey, row: int) -> Setpoint:
    """Halfway to the nearest other place. A repeat would share a fault of the setting itself."""
    measurement = survey.measurement
    where = measurement.domain.positions(measurement.inputs)
    apart = np.abs(where - where[row]).max(axis=1)
    rows = [row, int(np.where(apart > _APART, apart, np.inf).argmin())]
    inputs, true = measurement.inputs[rows], measurement.references[rows]
    domain = measurement.domain
    periods = np.array([item.period or np.inf for item in domain.model.inputs])
    step = np.diff(ratios.input_logarithms(domain.model, inputs), axis=0)[0]
    step -= np.where(domain.periodic, periods, 0) * np.rint(step / periods)
    middle = true[0] + formula.difference(domain.model, true[1], true[0]) / 2
    place, unit = domain.moved(inputs[:1], step / 2), measurement.on_this_unit
    if not is_covered(unit, place)[0]:
        place = into_region(unit, place, domain.reach, depth=0.5)
        middle = measurement.true_values(place)[0]
    return setpoint(domain, formula.exponentials(domain.model, middle), place[0])


def _noise(survey: Survey, index: int) -> Objection:
    measurement = survey.measurement
    output, row = measurement.found.outputs[index], int(survey.noise_shares(index).argmax())
    return Objection(
        failed(
            f"Single readings of {output.name} scatter by "
            f"{error(measurement.known('scatter', index)[row], output.unit)} (one standard "
            f"deviation) at {point_name(measurement.points, row)}, and the tolerance is "
            f"{error(survey.points.allowed[row, index])}. No adjustment "
            "mends that: the reading needs a filter."
        )
    )


def _coarseness(survey: Survey, index: int) -> Objection:
    output, step = survey.measurement.found.outputs[index], survey.measurement.steps[index]
    return Objection(
        failed(
            f"The application's own reading of {output.name} moves in steps of "
            f"{error(step, output.unit)}, so rounding alone puts it off by more than the tolerance."
        )
    )


class _Worst(NamedTuple):
    """Where one output is furthest from passing, or most plainly out."""

    place: str
    setting: Setpoint
    error: float
    expanded: float
    allowed: float
    sources: dict[str, float]
    is_a_point: bool


def _worst(survey: Survey, model: Model, index: int, is_out: bool) -> _Worst:
    measurement = survey.measurement
    judged = np.flatnonzero(measurement.judged)
    errors, expanded, allowed = np.abs(survey.table(model)[:, :, index])
    guards = -expanded if is_out else np.where(survey.guarded, expanded, 0)
    shares = shares_of((errors + guards).clip(0), allowed)
    # What was measured makes a plainer case than what was fitted.
    row = int(shares[: len(judged) if shares[: len(judged)].max() > 1 else None].argmax())
    if survey.probes and row >= len(judged):
        sites, at = survey.probes, row - len(judged)
    else:
        sites, at = survey.points, int(judged[row])
    where = setpoint(measurement.domain, survey.as_stated(sites.true_values[at]), sites.inputs[at])
    sensors = readings(model.channels, where.inputs, 4)
    place = f"{readings(model.outputs, where.outputs, 4)} ({sensors})"
    if measurement.loop and sites.travel:
        direction = int(measurement.loop.directions(sites.travel)[at])
        place += f", {GOING[direction]}" * bool(direction)
        where = replace(where, after=_turns_before(survey, sites, at))
    if is_a_point := sites is survey.points:
        place = point_name(measurement.points, at)
    sizes = {each.name: float(each.uncertainties[at]) for each in sites.contributions[index]}
    return _Worst(place, where, errors[row], expanded[row], allowed[row], sizes, is_a_point)


def _turns_before(survey: Survey, sites: Sites, at: int) -> tuple[Setpoint, ...]:
    """The points to take so as to come to a site as it was come to."""
    assert sites.travel
    measurement, row = survey.measurement, int(sites.travel.rows[at])
    first = np.flatnonzero(sites.travel.starts[: row + 1])[-1]
    rows = np.arange(max(first + 1, row - 2), row)
    if not len(rows):
        return ()
    turns = dataclasses.replace(sites.travel, rows=rows)
    true = map(survey.as_stated, measurement.true_values_in_units(turns.inputs, turns))
    return tuple(map(partial(setpoint, measurement.domain), true, turns.inputs))


def _excess(survey: Survey, model: Model, index: int, performance: Performance) -> Objection:
    measurement, output = survey.measurement, model.outputs[index]
    is_out, tolerance = performance.conformity == "fail", measurement.tolerances[index]
    worst = _worst(survey, model, index, is_out)
    subject = "The unit is" if model is measurement.found else "The adjusted unit would be"
    size = with_uncertainty(worst.error, worst.expanded, output.unit or f"in {output.name}")
    words = (
        f"{subject} off by {size} at {worst.place}, and the tolerance is {error(worst.allowed)}."
    )
    wanted = None
    at_full_scale = tolerance.at(measurement.domain.spans[index])
    if not (tolerance.constant or output.logarithmic) and worst.allowed < 0.05 * at_full_scale:
        advice = (
            "A percentage of the reading allows nothing at zero: add a term, as in 0.1%rdg+0.02."
        )
    elif is_out:
        advice = _other_adjustment(survey, model) if model is not measurement.found else ""
    else:
        advice, wanted = _what_would_settle(survey, model, index, worst)
    return Objection((failed if is_out else inconclusive)(f"{words} {advice}".rstrip()), wanted)


def _other_adjustment(survey: Survey, model: Model) -> str:
    made, probes = survey.measurement.adjustment, survey.probes
    misses = shares_of(probes.errors(model), probes.allowed).max() if probes else 0
    if made == "full" and model.is_table and misses > _TOO_COARSE:
        return (
            f"As {model.size_in_words}, the model can't follow these points more closely. "
            "`rbfhil export --unit --room` gives a firmware room for more."
        )
    if made == "full":
        return "The model can't follow these points more closely."
    return f"--adjust {made} is not enough for it: try --adjust full."


def _what_would_settle(
    survey: Survey, model: Model, index: int, worst: _Worst
) -> tuple[str, Setpoint | None]:
    measurement = survey.measurement
    if survey.range and worst.is_a_point and worst.expanded < worst.allowed:
        return "Take that point back, and measure it again.", worst.setting
    lasting = {name: size for name, size in worst.sources.items() if name != FITTED_CURVE}
    left = max(worst.error - worst.sources.get(FITTED_CURVE, 0), 0)
    if survey.range and left + 2 * math.hypot(*lasting.values()) < worst.allowed:
        wanted = _in_a_new_place(survey, worst.setting) if model.region else worst.setting
        where = setting(measurement.domain, wanted)
        advice = f"The points leave the curve too uncertain. Take a point at {where}"
        if _passes_within_the_hull(measurement, model):
            advice += ", or pass --allow-low-coverage for what they enclose"
        elif model.region:
            advice += ", or state less with --range"
        if measurement.fits[index].winds:
            advice += ". The model's own curve winds: one from more setpoints may need fewer points"
        return f"{advice}.", wanted
    if measurement.adjustment == "full" and worst.error > worst.expanded and not worst.is_a_point:
        return _other_adjustment(survey, model), None
    source = max(lasting, key=lambda name: lasting[name])
    advice = f"Most of the uncertainty is from: {source}. It takes less of that to settle this"
    can_adjust = survey.range and measurement.adjustment != "full" and worst.error > worst.expanded
    return advice + ", or --adjust full" * bool(can_adjust) + ".", None


def _in_a_new_place(survey: Survey, wanted: Setpoint) -> Setpoint:
    """A thin strip's edge may be so near a point on its sweep as to count as a repeat of that,
    which shows nothing. Then this is the most uncertain probe nearby that would not."""
    assert survey.probes
    probes, positions = survey.probes, survey.measurement.domain.positions
    where = positions(np.vstack([wanted.inputs, probes.inputs]))
    taken = positions(survey.measurement.inputs)
    is_new = np.abs(where - taken[nearest(where, taken)]).max(axis=1) > _APART
    near = is_new[1:] & (np.abs(where[1:] - where[0]).max(axis=1) <= NEAR_AN_END)
    if is_new[0] or not near.any():
        return wanted
    row = int((near * shares_of(probes.expanded, probes.allowed).max(axis=1)).argmax())
    true = survey.as_stated(probes.true_values[row])
    return setpoint(survey.measurement.domain, true, probes.inputs[row])


def _passes_within_the_hull(measurement: Measurement, model: Model) -> bool:
    """Whether open corners are all that keeps this model from passing."""
    scope = measurement.scope
    if scope is None or scope.hull is None or scope.is_hull_alone:
        return False
    terms = replace(measurement.terms, allow_low_coverage=True)
    lenient = Measurement(measurement.found, measurement.points, terms, measurement.steps)
    within = Survey(lenient, model)
    passes = all(each.conformity == "pass" for each in within.performances(model))
    return passes and not any(to_range(within))
