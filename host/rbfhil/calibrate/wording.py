"""How points and results read, on the terminal and on paper."""

import math
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime, timezone

from rbfhil.calibrate.record import (
    Adjustment,
    Conformity,
    Findings,
    Interval,
    Outcome,
    Point,
    Record,
    Verdict,
    worst,
)
from rbfhil.data.table import count
from rbfhil.model.contract import by_bare_name
from rbfhil.model.model import Input, Output
from rbfhil.report.page import Section, as_lines, figure

_VERDICTS: dict[Verdict, str] = {
    "unfinished": "Unfinished",
    "abandoned": "Abandoned",
    "adjusted": "PASS: adjusted, and within tolerance",
    "unadjusted": "PASS: left unadjusted, and within tolerance as found",
    "failed": "FAIL: the unit is as it was found",
    "declined": "Not confirmed: the unit is unchanged",
    "restored": "Restored",
}
CONFORMITIES: dict[Conformity, str] = {"pass": "PASS", "marginal": "MARGINAL", "fail": "FAIL"}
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


def point_name(points: Sequence[Point], index: int) -> str:
    line = points[index].line
    return f"point {index + 1}" + (f" (line {line})" if line else "")


def verdict(record: Record) -> str:
    """A pass never stands without the range for which it holds."""
    if record.passed and record.findings and record.findings.results:
        return f"{_VERDICTS[record.verdict]} {extent(record, record.findings)}"
    return _VERDICTS[record.verdict]


def extent(record: Record, findings: Findings) -> str:
    if findings.range:
        together = ", with the inputs changing together as in the points" * findings.along_points
        return f"over {intervals(findings.range)}{together}"
    assert record.model_as_found
    judged = [each for n, each in enumerate(record.points) if n not in findings.outside]
    places = dict.fromkeys(readings(record.model_as_found.outputs, p.reference, 4) for p in judged)
    named = f" ({'; '.join(places)})" if len(places) <= 4 else ""
    return f"at the {'point' if len(judged) == 1 else 'points'} measured only{named}"


def intervals(stated: Sequence[Interval]) -> str:
    return ", ".join(f"{_bare(each)} {_ends(each)}" for each in stated)


def _ends(interval: Interval) -> str:
    """To a thousandth of the span or finer, rounded inwards so that no more is claimed."""
    low, high = interval.low, interval.high
    if high > low:
        step = 10.0 ** math.floor(math.log10(high - low) - 3)
        low, high = math.ceil(low / step - 0.01) * step, math.floor(high / step + 0.01) * step
    return f"{figure(low, digits=8)} to {figure(high, interval.unit, digits=8)}"


def _bare(item: Input | Output | Interval) -> str:
    """Its name without the unit that a log's heading may have left in it."""
    return next(iter(by_bare_name([item])))


def after_heading(record: Record) -> str:
    """What the second set of errors is called. A unit that did not pass was left as found."""
    return "As left" if record.passed else "If adjusted"


def results(record: Record) -> Iterator[tuple[str, str]]:
    """Headings and their text."""
    findings, model = record.findings, record.model_as_found
    if findings is None or model is None or findings.adjustment is None:
        return
    for output, result in zip(model.outputs, findings.results, strict=True):
        of = f", {output.name}" * (len(model.outputs) > 1)
        yield f"Tolerance{of}", str(result.tolerance)
        yield f"As found{of}", _outcome(result.as_found, output.unit)
        if result.as_left and findings.correction is not None:
            yield f"{after_heading(record)}{of}", _outcome(result.as_left, output.unit, fitted=True)
        budget = result.budget
        doubt = f"{error(budget.expanded, output.unit)} at most (k = {budget.coverage_factor:.3g})"
        yield f"Uncertainty{of}", doubt if budget.components else "nothing is known of it"
    if findings.correction is not None:
        change = f"by {percent(findings.correction)} of the range at most"
        yield "Adjustment", f"{ADJUSTMENTS[findings.adjustment]}, {change}"
    elif record.passed:
        why = "" if findings.adjustment == "none" else ", since it needs none"
        yield "Adjustment", f"none{why}: as left is as found"
    if findings.range:
        yield "Range", intervals(findings.range)
    yield "Points", f"{len(record.points)} in {count(findings.places, 'place')}"
    if findings.out_of_range:
        yield (
            "Flagged",
            f"{count(findings.out_of_range, 'point')}, as beyond the old model's inputs",
        )


def _outcome(outcome: Outcome, unit: str, fitted: bool = False) -> str:
    word = CONFORMITIES[outcome.conformity]
    if fitted or outcome.conformity == "marginal":
        size, share = error(outcome.bound, unit), outcome.bound_share
        text = f"largest error {size} with its uncertainty"
    else:
        text, share = f"largest error {error(abs(outcome.error), unit)}", outcome.share
    times = f"{error(share)} times" if share >= 2 else f"{percent(share)} of"
    return f"{text}, {times} the tolerance: {word}"


def found_out_of_tolerance(record: Record) -> list[str]:
    """A pass as left says nothing for the readings that the unit gave before."""
    outcomes = [result.as_found for result in record.findings.results] if record.findings else []
    if record.verdict != "adjusted" or worst(outcomes) != "fail":
        return []
    return [
        "The unit was found OUT OF TOLERANCE. Review what it has measured since it last passed."
    ]


def result_lines(record: Record) -> list[str]:
    heading = f"Unit {record.unit.unique_id}, {record.where}"
    return list(as_lines([Section(heading, [dict(results(record)), *record.reasons])]))
