"""How points and results read, on the terminal and on paper."""

import math
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime, timezone

from rbfhil.calibrate.domain import Domain
from rbfhil.calibrate.record import (
    Adjustment,
    Assessment,
    Conformity,
    Interval,
    KeptRun,
    Performance,
    Point,
    Record,
    Result,
    Setpoint,
    Verdict,
    rollback_command,
)
from rbfhil.data.table import count
from rbfhil.link.unit import Stamp, is_protected
from rbfhil.model.contract import by_bare_name
from rbfhil.model.model import Input, Output
from rbfhil.report.page import Section, as_lines, figure

_VERDICTS: dict[Verdict, str] = {
    "unfinished": "Unfinished",
    "abandoned": "Abandoned",
    "adjusted": "PASS: adjusted, and within tolerance",
    "unadjusted": "PASS: left unadjusted, and within tolerance as found",
    "failed": "FAIL: the unit is as it was found",
    "inconclusive": "INCONCLUSIVE: the unit neither passes nor fails, and is as it was found",
    "declined": "Not confirmed: the unit is unchanged",
    "restored": "Restored",
    "replaced": "Replaced by a push",
    "kept": "PASS: kept on a new model with nothing measured anew, and within tolerance",
}
_NOT_KEPT = "NOT KEPT: the new model did not pass, which says nothing against the unit"
CONFORMITIES: dict[Conformity, str] = {"pass": "PASS", "marginal": "MARGINAL", "fail": "FAIL"}
GOING = {1: "going up", -1: "going down", 0: "preload"}
"""By a point's direction."""
ADJUSTMENTS: dict[Adjustment, str] = {
    "none": "none",
    "zero": "zero",
    "span": "span",
    "zero-span": "zero and span",
    "full": "full curve",
}


def error(value: float | None, unit: str = "") -> str:
    return "" if value is None else figure(value, unit, digits=3)


def uncertainty(value: float, unit: str = "") -> str:
    """To two digits, and never rounded down (GUM 7.2.6)."""
    step = 10.0 ** (math.floor(math.log10(value)) - 1) if 0 < value < math.inf else 0
    return figure(math.ceil(value / step - 1e-6) * step if step else value, unit, digits=2)


def with_uncertainty(value: float, expanded: float, unit: str) -> str:
    """An uncertainty too small to show in three digits is left out."""
    margin = f" ± {uncertainty(expanded)}" * bool(expanded > value / 100)
    return f"{error(value)}{margin} {unit}".rstrip()


def signed(value: float, unit: str = "") -> str:
    return "+" * bool(value > 0) + error(value, unit)


def percent(share: float) -> str:
    return f"{error(100 * share)}%" if share < 100 else "over 10,000%"


def moment(time: datetime) -> str:
    return f"{time.astimezone(timezone.utc):%Y-%m-%d %H:%M} UTC"


def readings(items: Sequence[Input | Output], values: Iterable[float], digits: int = 6) -> str:
    """Values past the last item, such as those of later lags, are left out."""
    pairs = zip(items, values, strict=False)
    return ", ".join(f"{_bare(item)} {figure(value, item.unit, digits)}" for item, value in pairs)


def setting(domain: Domain, setpoint: Setpoint) -> str:
    """What a technician sets: the true values, and the inputs that don't follow from them."""
    model = domain.model
    follow = [
        *domain.signals.values(),
        *(model.column(o.follows) for o in model.outputs if o.follows),
    ]
    free = [index for index in range(len(model.channels)) if index not in follow]
    others = readings([model.channels[i] for i in free], [setpoint.inputs[i] for i in free], 4)
    words = readings(model.outputs, setpoint.outputs, 4) + f" at {others}" * bool(others)
    first = " and then at ".join(readings(model.outputs, e.outputs, 4) for e in setpoint.after)
    return words + f", straight after a point at {first}" * bool(first)


def point_name(points: Sequence[Point], index: int) -> str:
    line = points[index].line
    return f"point {index + 1}" + (f" (line {line})" if line else "")


def verdict(record: Record) -> str:
    """A pass never stands without the range for which it holds."""
    if record.passed and record.findings and record.findings.results:
        part = record.application_part
        seen = f". The application's own reading was seen only at {part}" * bool(part)
        is_looped = bool(record.findings.directions and record.findings.range)
        at_rest = ", going up and down from end to end" * is_looped
        at_rest += f", but only {past_turns(record)}" * bool(record.findings.past_turns)
        at_rest += ", for steady readings" * record.found.needs_sample_period
        return f"{_VERDICTS[record.verdict]} {extent(record, record.findings)}{at_rest}{seen}"
    return _NOT_KEPT if record.keeping else _VERDICTS[record.verdict]


def past_turns(record: Record) -> str:
    """Rounded up, so that no more is claimed."""
    least = record.findings.past_turns if record.findings else {}
    moved = (
        f"{_bare(item)} has moved {uncertainty(least[item.name], item.unit)}"
        for item in record.found.outputs
        if item.name in least
    )
    return f"once {' and '.join(moved)} since it last turned back"


def unstamped_note(record_id: str, name: str, held: Stamp | None) -> str:
    risk = ", so an update for any unit, or a push that can't see these records, may replace it"
    return (
        f"The unit lacks the stamp of calibration {record_id}{'' if is_protected(held) else risk}. "
        f"{rollback_command(record_id, name)} stamps it, while it is not locked."
    )


def kept_note(record: Record) -> str:
    """What a kept calibration is, and is not."""
    assert record.keeping
    runs = ", then ".join(f"run {run.id}, of {moment(run.measured)}" for run in record.keeping.runs)
    note = f"Nothing was measured anew. The points of {runs}, were fitted to a new model."
    if not record.passed:
        return f"{note} The unit's standing is as it was."
    update = (
        " It was made for an update, which may not be installed yet. It was not checked on the "
        "unit, which checks only the update's known answers."
    )
    stated = record.findings and record.findings.as_left
    for run in record.keeping.runs:  # The last may have had a tighter tolerance, at fewer points.
        if (run.as_left or 0) > (stated or 0):
            note += f" Over the range of run {run.id}: {_over_its_range(run)}."
    return f"{note} The due date stays.{update * record.is_update}"


def _over_its_range(run: KeptRun) -> str:
    size, share = error(run.as_left), percent(run.share or 0)
    return f"largest error {size} with its uncertainty, and {share} of its tolerance at most"


def extent(record: Record, findings: Assessment) -> str:
    if findings.range:
        return f"over {stated_range(findings)}" + f", {leaning(findings)}" * bool(
            findings.family_units
        )
    judged = record.references[record.judged]
    outputs = record.found.outputs
    ways = [
        f", {GOING[findings.directions[r]]}" if findings.directions else "" for r in record.judged
    ]
    places = dict.fromkeys(
        readings(outputs, true, 4) + way for true, way in zip(judged, ways, strict=True)
    )
    named = f" ({'; '.join(places)})" if len(places) <= 4 else ""
    return f"at the {'point' if len(judged) == 1 else 'points'} measured only{named}"


def leaning(findings: Assessment) -> str:
    return f"leaning on a family of {count(findings.family_units, 'unit')}"


def basis(record: Record) -> Iterator[tuple[str, str]]:
    """What a verdict rests on besides its points, as headings and their text."""
    findings, mark = record.findings, record.terms and record.terms.procedure
    if findings and findings.family_units:
        units = count(findings.family_units, "unit")
        yield "Family", f"{units}, on which the verdict leans between and beyond the points"
    elif findings and findings.without_family:
        yield "Family", f"not used. {findings.without_family}"
    if mark:
        lacks = len(findings.procedure_lacks) if findings else 0
        state = f"NOT COMPLETED, with {lacks} of its points missing: " * bool(lacks)
        when = ", when the points were measured" * bool(record.keeping)
        yield "Procedure", f"{state}{mark.name}, SHA-256 {mark.sha256}{when}"


def stated_range(findings: Assessment) -> str:
    hull = ", but only within what the points enclose, which leaves corners out"
    if findings.magnitude:
        size = error(findings.magnitude, findings.range[0].unit)
        hull = f", but only at a magnitude of {size}, in the directions that the points enclose"
    joint = "and" if findings.along_points else "but"
    region = f", {joint} only where the model is in range" * findings.within_region
    return intervals(findings.range) + hull * findings.along_points + region


def intervals(stated: Sequence[Interval]) -> str:
    return ", ".join(f"{_bare(each)} {_ends(each)}" for each in stated)


def _ends(interval: Interval) -> str:
    """To a thousandth of the span or finer, rounded inwards so that no more is claimed."""
    low, high = interval.low, interval.high
    if high > low:
        sizes = (
            min(end, high - low) if interval.logarithmic else high - low for end in (low, high)
        )
        fine, coarse = (10.0 ** math.floor(math.log10(size) - 3) for size in sizes)
        low, high = math.ceil(low / fine - 0.01) * fine, math.floor(high / coarse + 0.01) * coarse
    return f"{figure(low, digits=8)} to {figure(high, interval.unit, digits=8)}"


def _bare(item: Input | Output | Interval) -> str:
    """Its name without the unit that a log's heading may have left in it."""
    return next(iter(by_bare_name([item])))


def before_heading(record: Record) -> str:
    """What the first set of errors is called. A kept calibration found nothing of the unit."""
    return "Before the fit" if record.keeping else "As found"


def after_heading(record: Record) -> str:
    """What the second set of errors is called. A unit that did not pass was left as found."""
    if record.keeping:
        return "As fitted"
    return "As left" if record.passed else "If adjusted"


def results(record: Record) -> Iterator[tuple[str, str]]:
    """Headings and their text."""
    findings, model = record.findings, record.judged_model
    if findings is None or model is None or findings.adjustment is None:
        return
    for run in record.keeping.runs[:-1] if record.keeping else ():
        outcome = f"{run.finding} {run.extent}" if run.finding == "passed" else "for its shape only"
        if run.finding == "passed" and run.share is not None:
            outcome += f", {_over_its_range(run)}"
        made = f"{count(run.points, 'point')}, adjustment: {ADJUSTMENTS[run.adjustment]}"
        yield f"Run {run.id}", f"{made}; {outcome}"
    for output, result in zip(model.outputs, findings.results, strict=True):
        of = f", {output.name}" * (len(model.outputs) > 1)
        yield f"Tolerance{of}", str(result.tolerance)
        yield f"{before_heading(record)}{of}", _performance(result, result.as_found, output.unit)
        if result.as_left and (findings.correction is not None or record.keeping):
            yield (
                f"{after_heading(record)}{of}",
                _performance(result, result.as_left, output.unit, fitted=True),
            )
        yield f"Uncertainty{of}", _uncertainty(result, output.unit)
    if findings.correction is not None:
        change = f"by {percent(findings.correction)} of the range at most"
        made = ADJUSTMENTS[findings.adjustment]
        if findings.adjustment == "zero-span" and any(each.logarithmic for each in model.outputs):
            made += " (of the logarithm: a gain and an exponent)"
        yield "Adjustment", f"{made}, {change}"
    elif record.passed:
        why = "" if findings.adjustment == "none" else ", since it needs none"
        yield "Adjustment", f"none{why}" + ": as left is as found" * (not record.keeping)
    if findings.range:
        yield "Range", stated_range(findings)
    if record.terms and record.terms.range:
        yield "Asked for", ", ".join(record.terms.range)
    ways = ", ".join(f"{findings.directions.count(way)} {word}" for way, word in GOING.items())
    places = count(findings.places, "place") + f": {ways}" * bool(findings.directions)
    yield "Points", f"{len(record.points)} in {places}"
    yield from basis(record)
    if findings.range and (unseen := _unseen(findings.results)):
        yield "Not seen", f"{' and '.join(unseen)}, which the verdict therefore leaves out"
    if findings.out_of_range:
        which = "unfitted" if record.keeping else "old"
        yield (
            "Flagged",
            f"{count(findings.out_of_range, 'point')}, as out of the {which} model's range",
        )


def _unseen(results: Sequence[Result]) -> list[str]:
    is_seen = {
        "hysteresis": all(each.hysteresis is not None for each in results),
        "the noise of single readings": all(
            each.scatter is not None or each.repeatability is not None for each in results
        ),
    }
    return [what for what, seen in is_seen.items() if not seen]


def _uncertainty(result: Result, unit: str) -> str:
    largest, budget = result.uncertainty, result.budget
    if not largest:
        return "nothing is known of it"
    most, budgeted = uncertainty(largest, unit), uncertainty(budget.expanded, unit)
    differs = f", and {budgeted} where it counts most" * (most != budgeted)
    return f"{most} at most{differs} (k = {budget.coverage_factor:.3g})"


def _performance(result: Result, performance: Performance, unit: str, fitted: bool = False) -> str:
    word = CONFORMITIES[performance.conformity]
    if fitted or (performance.conformity != "pass" and performance.share <= 1):
        size, share = error(performance.bound, unit), performance.bound_share
        text = f"error {size} with its uncertainty"
    else:
        text, share = f"error {error(abs(performance.error), unit)}", performance.share
    # Where the tolerance grows with the reading, a larger error may be a smaller share of it.
    text = (
        f"{text} where it counts most" if result.tolerance.percent_of_reading else f"largest {text}"
    )
    times = f"{error(share)} times" if share >= 2 else f"{percent(share)} of"
    return f"{text}, {times} the tolerance: {word}"


def found_out_of_tolerance(record: Record) -> list[str]:
    """The verdict is on the unit as left, and says nothing for its readings before."""
    is_out = record.conformity_as_found == "fail"
    is_over = is_out or any(result.as_found.share > 1 for result in record.results)
    if record.verdict == "failed" or record.keeping or not is_over:
        return []
    how = "was found" if is_out else "may have been"
    advice = "Review what it has measured since it last passed."
    if record.terms and record.terms.procedure and not record.stamp_as_found:
        advice = "That is usual for a new one. If it has been in use, review what it has measured."
    return [f"The unit {how} OUT OF TOLERANCE. {advice}"]


def result_lines(record: Record) -> list[str]:
    heading = f"Unit {record.unit.unique_id}, {record.where}"
    return list(as_lines([Section(heading, [dict(results(record)), *record.reasons])]))
