"""What the records show over time: each unit's runs, its drift, and when it is due."""

from __future__ import annotations

import calendar
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from typing import TYPE_CHECKING, Any

import numpy as np

from rbfhil.calibrate import wording
from rbfhil.calibrate.archive import History
from rbfhil.calibrate.drift import YEAR, Drift
from rbfhil.calibrate.record import Record, now
from rbfhil.calibrate.validity import Validity, validity
from rbfhil.data import write_csv
from rbfhil.files import PathLike
from rbfhil.report.chart import ALERT, DATA, MODEL, Chart, axis_label
from rbfhil.report.page import Block, Grid, Section

if TYPE_CHECKING:
    from matplotlib.axes import Axes

USUAL_INTERVAL_MONTHS = 12

_BAR_LENGTH = 20
# This fact and those after it follow the standing, whose columns so keep their places.
_AFTER_DUE = "along_points"
_HEADER = ["No.", "Record", "Verdict", "As found", "As left", "Tolerance", "Operator"]
_FLEET_HEADER = ["Unit", "Serial", "Model", "Last pass", "Drift", "A year", "Due", "State"]


@dataclass(frozen=True)
class Standing:
    """One row of the fleet's table: one model of one unit."""

    unique_id: str
    serial: str
    name: str
    record: str
    """The run that the drift is from."""
    last_pass: date | None
    output: str
    unit: str
    drift: float | None
    """Signed, where it is the most of the tolerance. At a first run, the error as found."""
    drift_per_year: float | None
    due: date | None
    """None if it is due now, having no calibration that stands."""
    state: str
    why: str = ""
    """Why it is still failed or due, where the state alone doesn't say."""


def standing(history: History, interval_months: int | None = None) -> Standing:
    """It is due after its interval, or sooner if at its rate it would leave the tolerance."""
    records, valid = history.own_runs, validity(history)
    passes = [each for each in records if each.passed]
    latest, before = valid.calibration or next(reversed(passes), None), valid.previous
    # A failed adjustment may have had a wrong reference, but a failed check is a finding.
    if checks := [each.record for each in valid.failures if _is_failed_check(each.record)]:
        latest, before = checks[-1], valid.calibration
    drift = Drift(latest, before) if latest else None
    due, state, why = None, _why_due_now(valid, records), valid.explanation()
    if history.open_run:
        state = "UNFINISHED"
    elif valid.stands and history.set_aside_by:
        state = "SET ASIDE"
        why = (
            f"Run {history.set_aside_by} took the place of the calibration of {history.name!r}. "
            f"Keep it under that sensor's new name, with --renamed-from {history.name}."
        )
    elif valid.stands:
        assert latest
        assert drift
        due, state = _due(latest, drift, interval_months)
    return Standing(
        history.unique_id,
        history.serial,
        history.name,
        latest.id if latest else "",
        passes[-1].measured.date() if passes else None,
        drift.output if drift else "",
        drift.unit if drift else "",
        drift.size if drift else None,
        drift.rate if drift else None,
        due,
        state,
        why,
    )


def _due(calibration: Record, drift: Drift, interval_months: int | None) -> tuple[date, str]:
    terms, findings, measured = calibration.terms, calibration.findings, calibration.measured
    stated = terms.laboratory.interval_months if terms and terms.laboratory else None
    due = _months_later(measured.date(), interval_months or stated or USUAL_INTERVAL_MONTHS)
    only_points = findings and findings.results and not findings.range
    state = "in date, at its points only" if only_points else "in date"
    if drift.years_left < (due - measured.date()) / YEAR:
        due, state = (measured + drift.years_left * YEAR).date(), "drifts fast"
    return due, "overdue" if due < now().date() else state


def _months_later(day: date, months: int) -> date:
    year, month = divmod(12 * day.year + day.month - 1 + months, 12)
    return date(year, month + 1, min(day.day, calendar.monthrange(year, month + 1)[1]))


def _is_failed_check(record: Record) -> bool:
    findings = record.findings
    return record.verdict == "failed" and findings is not None and findings.adjustment == "none"


def _why_due_now(valid: Validity, records: Sequence[Record]) -> str:
    if valid.failures:
        failure = valid.failures[-1].record
        if failure.verdict != "failed":
            return "FAILED as found"
        last = next(each for each in reversed(records) if each.findings)
        return "FAILED its last run" if failure is last else "FAILED, and not cleared"
    if valid.damaged:
        return "record damaged"
    if valid.void:
        return "calibration void"
    return "rolled back" if any(each.passed for each in records) else "never passed"


def fleet_section(standings: Sequence[Standing]) -> Section:
    """The soonest due comes first."""
    rows = [
        [
            each.unique_id,
            each.serial,
            each.name,
            str(each.last_pass or ""),
            "" if each.drift is None else wording.signed(each.drift, each.unit),
            "" if each.drift_per_year is None else wording.signed(each.drift_per_year, each.unit),
            str(each.due or "now"),
            each.state,
        ]
        for each in sorted(standings, key=lambda each: each.due or date.min)
    ]
    notes = [f"{each.serial or each.unique_id}: {each.why}" for each in standings if each.why]
    return Section("All units", [Grid(_FLEET_HEADER, rows), *notes])


def unit_section(history: History, bars: bool) -> Section:
    """With `bars`, the errors as found are plotted in the table too, for a terminal."""
    records = history.records
    header, rows = _HEADER, [[str(n), *_row(record)] for n, record in enumerate(records, 1)]
    if bars:
        header = [*header, "Drift, as found"]
        rows = [[*row, bar] for row, bar in zip(rows, _bars(records), strict=True)]
    blocks: list[Block] = [Grid(header, rows)] if rows else []
    blocks += [f"{r.id} restored {r.source}." for r in records if r.verdict == "restored"]
    blocks += [f"{r.id}: {wording.kept_note(r)}" for r in records if r.keeping]
    blocks += _bases(records)
    blocks += [f"Left out: {why}" for why in history.problems]
    if passed := [record for record in history.own_runs if record.passed]:
        blocks.append(_drift_chart(passed))
    name = history.name
    return Section(f"Unit {history.unique_id}" + f", {name}" * (name not in ("", "model")), blocks)


def _bases(records: Sequence[Record]) -> list[str]:
    """Each family and procedure once, with the numbers of its runs."""
    runs: dict[tuple[str, str], list[str]] = {}
    for number, record in enumerate(records, 1):
        for basis in wording.basis(record):
            runs.setdefault(basis, []).append(str(number))
    return [f"{what} of no. {', '.join(each)}: {text}" for (what, text), each in runs.items()]


def write_table(
    path: PathLike, histories: Sequence[History], standings: Sequence[Standing]
) -> None:
    """A row for each record, for a spreadsheet. The one that a unit's drift is from has its
    standing too."""
    latest = {(each.unique_id, each.record): each for each in standings}
    rows = []
    for record in (record for history in histories for record in history.records):
        own = latest.get((record.unit.unique_id, record.id))
        facts = record.facts()
        tolerance = facts["tolerance"]
        last = {name: facts.pop(name) for name in list(facts)[list(facts).index(_AFTER_DUE) :]}
        rows.append(
            facts
            | {
                "started": record.started.isoformat(),
                "measured": record.measured.isoformat(),
                "reasons": " ".join(record.reasons),
                "tolerance": tolerance if isinstance(tolerance, float) else _tolerance_text(record),
                "range": wording.intervals(record.findings.range if record.findings else ()),
            }
            | {name: own and getattr(own, name) for name in ("drift", "drift_per_year", "due")}
            | last
        )
    damaged = dict.fromkeys((name, each.unique_id) for each in histories for name in each.damaged)
    rows += [
        {"id": name, "kind": None, "started": None, "verdict": "damaged", "unique_id": unique_id}
        for name, unique_id in damaged
    ]
    write_csv(path, list(rows[0]), (map(row.get, rows[0]) for row in rows))


def _tolerance_text(record: Record) -> str:
    return "; ".join(dict.fromkeys(map(str, record.tolerances)))


def _error_unit(record: Record) -> str:
    """Outputs in different units have none in common."""
    outputs = record.judged_model.outputs if record.judged_model else ()
    units = {output.unit for output in outputs}
    return units.pop() if len(units) == 1 else ""


def _row(record: Record) -> list[str]:
    findings, unit = record.findings, _error_unit(record)
    return [
        record.id,
        "not kept" if record.keeping and record.finished and not record.passed else record.verdict,
        wording.signed(_largest_as_found(record), unit) if findings and not record.keeping else "",
        wording.error(findings.as_left if findings and record.passed else None, unit),
        _tolerance_text(record),
        record.terms.operator if record.terms else "",
    ]


def _largest_as_found(record: Record) -> float:
    assert record.findings
    errors = np.array(record.findings.errors_as_found)[record.judged].ravel()
    return float(errors[np.abs(errors).argmax()])


def _bars(records: Sequence[Record]) -> list[str]:
    """A failed run gets none, as its reference may be what was wrong."""
    errors = [
        each.findings.as_found if each.findings and each.passed and not each.keeping else 0
        for each in records
    ]
    return ["#" * round(_BAR_LENGTH * error / (max(errors) or 1)) for error in errors]


def _drift_chart(passes: Sequence[Record]) -> Chart:
    def draw(panels: Sequence[Axes]) -> None:
        (axes,) = panels
        times: Any = [record.measured for record in passes]
        found, allowed = np.transpose([(each.size, each.allowed) for each in map(Drift, passes)])
        left = np.where([record.committed for record in passes], 0, found)
        axes.plot(np.repeat(times, 2), np.column_stack([found, left]).ravel(), color=DATA)
        axes.plot(times, allowed, "_--", color=DATA, label="tolerance")
        axes.plot(times, -allowed, "_--", color=DATA)
        axes.plot(times, found, "x", color=ALERT, mew=2, label="as found")
        axes.plot(times, left, "o", color=MODEL, label="as left")
        axes.set_xlabel("Time (UTC)")
        axes.set_ylabel(axis_label("Error where it counts most", _error_unit(passes[-1])))
        axes.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=3)

    return Chart(
        "The error at each calibration that passed. An adjustment returns it to zero.", draw
    )
