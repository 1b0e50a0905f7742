"""A recorded run, made again on another model from the same points, on the same terms. Nothing here
needs a device."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple, TypeVar

import numpy as np
from msgspec.structs import replace

from rbfhil.arrays import Floats
from rbfhil.calibrate import uncertainty, wording
from rbfhil.calibrate.adjustment import HasRoom
from rbfhil.calibrate.coverage import PLAY, Coverage
from rbfhil.calibrate.decision import decide
from rbfhil.calibrate.domain import Domain
from rbfhil.calibrate.found_curve import FoundCurve, RunFindings
from rbfhil.calibrate.laboratory import Influence, ReferenceStandard
from rbfhil.calibrate.measurement import Measurement, tolerances_of
from rbfhil.calibrate.points import check_points, too_low
from rbfhil.calibrate.quantities import columns_of
from rbfhil.calibrate.ranges import parse_ranges
from rbfhil.calibrate.record import (
    Adjustment,
    Assessment,
    Check,
    Conformity,
    Interval,
    Point,
    Record,
    Terms,
    inconclusive,
)
from rbfhil.calibrate.setpoints import setpoint
from rbfhil.calibrate.survey import Survey, band, shares_of
from rbfhil.errors import InputError
from rbfhil.exact.compiler import compile_model
from rbfhil.model.contract import without_unit
from rbfhil.model.formula import output_range
from rbfhil.model.model import Input, Model, Output
from rbfhil.model.tolerance import Tolerance

# A tolerance that was made a plain figure differs from itself in its last digits.
_SAME = 1 + 1e-6

_Source = TypeVar("_Source", ReferenceStandard, Influence)


class Refit(NamedTuple):
    """One run made again. Its points and terms are in the order and the names of `start`."""

    run: Record
    start: Model
    points: tuple[Point, ...]
    terms: Terms
    findings: Assessment
    check: Check
    adjusted: Model | None
    survey: Survey
    figures: Mapping[str, tuple[float, float]] = {}
    """By the id of each run whose curve it was judged against: the largest error with its guard
    band, and the largest share of that run's tolerance."""

    @property
    def model(self) -> Model:
        return self.adjusted or self.start


def refit_all(
    model: Model, runs: Sequence[Record], standing: str, has_room: HasRoom, steps: Sequence[float]
) -> list[Refit]:
    """Each run in turn, from the model that the last one left, until one does not pass. Those
    before the `standing` one only lend the curve their shape, so only a failure counts.
    The last model answers for the range of every run that is in force."""
    refits: list[Refit] = []
    curves: list[FoundCurve] = []
    first_in_force = next((number for number, run in enumerate(runs) if run.id == standing), 0)
    for number, run in enumerate(runs):
        found = RunFindings(run, model)
        own = [curve] if (curve := found.curve()) else []
        curves = [*map(found.moved, curves), *own] if number >= first_in_force else []
        for adjustment in _adjustments(run, is_later=number > first_in_force):
            made = refit(model, run, adjustment, has_room, steps)
            made = _against(made, curves if run is runs[-1] else own)
            if made.check.finding == "passed":
                break
        refits.append(_with_advice(made))
        finding = made.check.finding
        if finding == "failed" or (finding != "passed" and number >= first_in_force):
            break
        model = made.model
    return refits


def _adjustments(run: Record, is_later: bool) -> list[Adjustment | None]:
    """The one that the run made, and failing that a full one if its points allow. A later, lesser
    run gets no such second try, which could spoil the range that it does not cover."""
    assert run.findings
    made = run.findings.adjustment if run.committed else "none"
    may_be_full = Coverage(run).has_range and not is_later
    return list(dict.fromkeys([made, "full"] if may_be_full else [made]))


def refit(
    model: Model,
    run: Record,
    adjustment: Adjustment | None,
    has_room: HasRoom,
    steps: Sequence[float],
) -> Refit:
    """With no `steps` of the application's readings, those that the run allowed for."""
    inputs, outputs = columns_of(run, model)
    every = [_reordered(point, inputs, outputs) for point in run.points]
    # The run's own curve still answers for the places of those that are left out.
    rows = [row for row, point in enumerate(every) if not too_low(model, point.reference)]
    points, judged = tuple(every[row] for row in rows), [every[r] for r in run.judged if r in rows]
    if model.exponentiates and (adjustment == "zero" or not judged):
        name = next(output.name for output in model.outputs if output.logarithmic)
        raise InputError(
            f"run {run.id} was of the zero, and the new model gives {name} by its logarithm, "
            "which has none. Push it without the calibration, and calibrate the unit again"
        )
    terms = replace(_terms(run, model, inputs, outputs), adjust=adjustment)
    check_points(model, [replace(point, time=None) for point in points])  # They may be of any age.
    terms = _with_its_range(run, model, points, judged, terms)
    if not steps and run.results:
        steps = [uncertainty.reading_step(run.results[index].budget) for index in outputs]
    decision = decide(model, points, terms, has_room, steps)
    adjusted = decision.new_model and compile_model(decision.new_model).model
    # What follows a reason's first sentence is advice for someone at the bench.
    facts = (re.split(r"(?<=\.) (?=[A-Z-])", reason)[0] for reason in decision.reasons)
    check = replace(decision.check, reasons=tuple(facts))
    if not decision.reasons and (lost := _range_lost(run, decision.findings)):
        check = inconclusive(f"With the new model the points can't vouch for {lost}.")
    return Refit(run, model, points, terms, decision.findings, check, adjusted, decision.survey)


def _against(made: Refit, curves: Sequence[FoundCurve]) -> Refit:
    """One bound gives the verdict and the figures: the largest error with its guard band, by the
    new fit or by any of these curves."""
    if made.check.finding != "passed":
        return made
    model, findings, survey = made.model, made.findings, made.survey
    own = survey.measurement.allowed
    checks, figures, stated = [made.check], {}, []
    for curve in curves:
        true, errors, guards, allowed = table = curve.compared(model)
        run, bounds = curve.origin.run, np.abs(errors) + guards
        shares = shares_of(bounds, allowed)
        figures[run.id] = float(bounds.max()), float(shares.max())
        # A point that was held to less can't have the whole range set beside its tolerance.
        if run is made.run or (allowed <= _SAME * own(true)).all():
            stated.append([true, errors, guards, allowed if run is made.run else own(true)])
        if shares.max() > 1 and len(checks) == 1:
            row, column = np.unravel_index(shares.argmax(), shares.shape)
            _, error, guard, tolerance = np.abs(table[:, row, column])
            apart = wording.with_uncertainty(error, guard, model.outputs[column].unit)
            wanted = setpoint(survey.measurement.domain, true[row], curve.inputs[row])
            findings = replace(findings, wanted=wanted)
            checks.append(
                inconclusive(
                    f"At {wording.readings(model.outputs, true[row], 4)} the fitted model is "
                    f"{apart} from the curve that run {run.id} found, and the tolerance is "
                    f"{wording.error(tolerance)}. The points can't say which is right."
                )
            )
    findings = replace(findings, as_left=survey.largest_bound(model))
    if stated:
        findings = _including(made, findings, np.concatenate(stated, axis=1))
    return made._replace(findings=findings, check=Check.of_all(checks), figures=figures)


def _including(made: Refit, findings: Assessment, table: Floats) -> Assessment:
    """The figures as left, with the errors of a table from `FoundCurve.compared`."""
    if probes := made.survey.probes:
        own = probes.true_values, probes.errors(made.model), probes.expanded, probes.allowed
        table = np.concatenate([table, own], axis=1)
    results, largest = [], findings.as_left or 0.0
    for result, columns in zip(findings.results, np.moveaxis(table, 2, 0), strict=True):
        true, errors, guards, allowed = columns
        bounds, left = np.abs(errors) + guards, result.as_left
        shares, largest = shares_of(bounds, allowed), max(largest, float(bounds.max()))
        assert left
        if shares.max() > left.bound_share:
            word: Conformity = "marginal" if shares.max() > _SAME else left.conformity
            bound, share = float(bounds[shares.argmax()]), float(shares.max())
            left = replace(left, conformity=word, bound=bound, bound_share=share)
        if probes:
            left = replace(left, band=band(true, errors, guards, len(made.model.inputs)))
        found = result.as_found if made.adjusted else replace(result.as_found, band=left.band)
        results.append(replace(result, as_found=found, as_left=left))
    return replace(findings, as_left=largest, results=tuple(results))


def _with_advice(made: Refit) -> Refit:
    if made.check.finding != "inconclusive" or not (wanted := made.findings.wanted):
        return made
    where = wording.setting(made.survey.measurement.domain, wanted)
    advice = f"To settle it, calibrate the unit again with a further point at {where}."
    return made._replace(check=replace(made.check, reasons=(*made.check.reasons, advice)))


def _reordered(point: Point, inputs: list[int], outputs: list[int]) -> Point:
    """What the application showed then says nothing of it with another model."""
    by_output = {
        name: tuple(values[index] for index in outputs)
        for name in ("reference", "noise", "unsettled", "resolution", "scatter")
        if (values := getattr(point, name))
    }
    own = tuple(point.inputs[index] for index in inputs)
    return replace(point, inputs=own, shown=(), **by_output)


def _terms(run: Record, model: Model, inputs: list[int], outputs: list[int]) -> Terms:
    """A share of full scale must not grow with the model's range, so it becomes a plain figure."""
    assert run.terms
    old = run.found
    names = {old.outputs[at].name: new.name for new, at in zip(model.outputs, outputs, strict=True)}
    names |= {
        old.inputs[at].name: new.name for new, at in zip(model.channels, inputs, strict=False)
    }
    asked = {names[name]: ends for name, ends in parse_ranges(old, run.terms.range).items()}
    for output, lowest in zip(model.outputs, output_range(model)[0].tolist(), strict=True):
        if output.logarithmic and (ends := asked.get(output.name)) and ends[0] <= 0:
            asked[output.name] = lowest, ends[1]
    ranges = tuple(f"{name}={low:.9g}:{high:.9g}" for name, (low, high) in asked.items())
    terms = replace(run.terms, range=ranges, rerate="")
    spans = (np.ptp(output_range(each), axis=0) for each in (old, model))
    if np.array_equal(*spans) and old.target_names == model.target_names:
        return terms
    columns = {output.name: index for output, index in zip(model.outputs, outputs, strict=True)}
    tolerances = run.tolerances or tolerances_of(old, run.terms)
    terms = replace(terms, tolerance={name: _plain(tolerances[at]) for name, at in columns.items()})
    if not (laboratory := terms.laboratory):
        return terms

    def for_each_output(sources: Sequence[_Source], *fields: str) -> Iterator[_Source]:
        for source in sources:
            for name, index in columns.items():
                sizes = {
                    field: _plain(size)
                    for field in fields
                    if (given := getattr(source, field))
                    and (size := uncertainty.stated(old, index, source.output, given, name))
                }
                if source.output.casefold() in ("", old.outputs[index].name.casefold()):
                    yield replace(source, output=name, **sizes)

    references = tuple(for_each_output(laboratory.references, "uncertainty", "drift"))
    influences = tuple(for_each_output(laboratory.influences, "limit"))
    return replace(
        terms, laboratory=replace(laboratory, references=references, influences=influences)
    )


def _plain(size: Tolerance) -> str:
    return f"{size.percent_of_reading:.9g}%rdg+" * bool(size.percent_of_reading) + (
        f"{size.constant:.9g}"
    )


def _with_its_range(
    run: Record, model: Model, points: Sequence[Point], judged: Sequence[Point], terms: Terms
) -> Terms:
    """The points owe no more than they did. Where the new model goes further than they reach, the
    verdict is asked for between their ends: those of their settings, or else of their inputs."""
    assert run.findings
    if not Coverage(run).has_range:
        return terms
    signals, asked = Domain(model).signals, parse_ranges(model, terms.range)
    inputs = dict(zip(model.channels, np.transpose([p.inputs for p in judged]), strict=False))
    outputs = dict(zip(model.outputs, np.transpose([p.reference for p in judged]), strict=True))
    led = {model.inputs[signal]: model.outputs[output] for output, signal in signals.items()}
    values: dict[Input | Output, Floats] = dict([*inputs.items(), *outputs.items()])
    own = {without_unit(item.name, item.unit): item for item in values}
    for stated in run.findings.range if run.family_units else ():  # Its points may enclose less.
        values[own[without_unit(stated.name, stated.unit)]] = np.array([stated.low, stated.high])
    for items in (), [led.get(item, item) for item in inputs], inputs:
        ends = (
            f"{item.name}={values[item].min():.9g}:{values[item].max():.9g}"
            for item in items
            if not item.period and item.name not in asked
        )
        narrowed = replace(terms, range=(*terms.range, *ends))
        with suppress(InputError):
            scope = Measurement(model, points, narrowed).scope
            if scope and (scope.hull is None or run.findings.along_points or not run.results):
                return narrowed
    return terms


def _range_lost(run: Record, findings: Assessment) -> str:
    """What the run's verdict held for, and this one's does not. Both lie between the same points,
    so their lengths tell."""
    assert run.findings
    if Coverage(run).has_range and not findings.range:
        return "the range between them"
    if run.findings.range and findings.along_points > run.findings.along_points:
        return "the corners of their range"
    stated = {without_unit(each.name, each.unit): each for each in findings.range}

    def is_lost(then: Interval) -> bool:
        today = stated.get(without_unit(then.name, then.unit), then)
        ends = np.array([[today.low, today.high], [then.low, then.high]])
        lengths = np.ptp(np.log(ends.clip(then.low)) if then.logarithmic else ends, axis=1)
        return bool(lengths[0] < (1 - PLAY) * lengths[1])

    return wording.intervals([*filter(is_lost, run.findings.range)])
