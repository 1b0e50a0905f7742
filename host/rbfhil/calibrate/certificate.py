"""A finished calibration as a printable certificate, with what ISO/IEC 17025 (7.8) asks for."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from rbfhil.arrays import Floats
from rbfhil.calibrate import wording
from rbfhil.calibrate.archive import History
from rbfhil.calibrate.history import standing
from rbfhil.calibrate.laboratory import Item, Laboratory, Standard
from rbfhil.calibrate.record import Budget, Record, Result, worst
from rbfhil.calibrate.survey import conformity
from rbfhil.calibrate.validity import rerating
from rbfhil.data.table import count
from rbfhil.files import PathLike, write_atomically
from rbfhil.model import formula
from rbfhil.model.file import from_document
from rbfhil.model.model import Input
from rbfhil.report.chart import ALERT, DATA, MODEL, Chart, axis_label
from rbfhil.report.page import Grid, figure

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_CHARTED_OUTPUTS = 4
_MOST_ROWS = 150
_MOST_INPUT_COLUMNS = 3
_NOT_STATED = "not stated"
_COMPUTED = "computed: the new model's exact output for the sensor values that were measured"
_REPLAYED = "the application's own reading, with its sensors set to the values that were measured"


@dataclass(frozen=True)
class _OutputPart:
    """All that the page says of one output."""

    name: str
    chart: Chart | None
    points: Grid
    input_columns: int
    rechecks: Grid
    behavior: dict[str, str]
    budget_at: str
    budget: Grid
    totals: dict[str, str]


def write_certificate(path: PathLike, record: Record, history: History) -> None:
    """`history` is that of the unit's model, with this record or without."""
    import jinja2  # Slow to load, and only the end of a run needs it.

    pages = jinja2.Environment(
        loader=jinja2.PackageLoader("rbfhil.calibrate", "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    page = _Page(record, history)
    write_atomically(path, pages.get_template("certificate.html").render(page=page, record=record))


class _Page:
    """The texts that certificate.html sets."""

    def __init__(self, record: Record, history: History) -> None:
        assert record.terms
        assert record.findings
        assert record.model_as_found
        self._record, self._terms, self.findings = record, record.terms, record.findings
        self._found = from_document(record.model_as_found)
        self.laboratory = self._terms.laboratory or Laboratory()
        self._item = self.laboratory.item or Item()
        self._standing = standing(history.including(record))
        self.operator = self._terms.operator
        self._customer = self._terms.customer or self.laboratory.customer
        self._conditions = self._terms.conditions or self.laboratory.conditions
        self.has_as_left = self.findings.correction is not None
        self.after = wording.after_heading(record)
        self.verdict = wording.verdict(record)
        self.warnings = [*wording.found_out_of_tolerance(record), *record.reasons]
        if record.passed and self._standing.why:
            self.warnings.append(self._standing.why)
        self.most_rows = _MOST_ROWS

    def results(self) -> dict[str, str]:
        results = dict(wording.results(self._record))
        if self._terms.allow_large_correction:
            results["Waived"] = "the limit on the correction's size"
        if self._record.passed and (reason := rerating(self._record)):
            results["Rerated"] = f"earlier runs and their failures are set aside: “{reason}”"
        return results

    def found_verdict(self) -> str:
        outcomes = [result.as_found for result in self.findings.results]
        return wording.CONFORMITIES[worst(outcomes) or "fail"]

    def item(self) -> dict[str, str]:
        record, found = self._record, self._found
        quantities = ", ".join(axis_label(each.name, each.unit) for each in found.outputs)
        return {
            "Customer": self._customer or _NOT_STATED,
            "Maker": self._item.maker or _NOT_STATED,
            "Model": str(self._item.model or _NOT_STATED),
            "Serial number": self._terms.serial or _NOT_STATED,
            "Unit's own id": record.unit.unique_id,
            "Measures": f"{quantities}, by its model “{record.name}”",
            "Board": record.where,
            "Firmware build": record.unit.build_id,
        }

    def work(self) -> dict[str, str]:
        record, laboratory = self._record, self.laboratory
        times = sorted(point.time for point in record.points if point.time)
        measured = " to ".join(dict.fromkeys(map(wording.moment, times[:1] + times[-1:])))
        if record.source and record.measured > record.started:  # It can't have been UTC.
            measured = measured.replace(" UTC", "") + ", by the file's clock"
        work = {
            "Measured": measured or "not stated: the points came without dates",
            "Issued": wording.moment(record.finished or record.started),
            "Points from": record.source or ("the unit's own sensors" if times else "a program"),
            "Location": laboratory.location
            or ", ".join(laboratory.address.splitlines())
            or _NOT_STATED,
            "Conditions": self._conditions or _NOT_STATED,
            "Procedure": laboratory.procedure,
            "Notes": self._terms.notes and f"“{self._terms.notes}”",
        }
        # 7.8.4.3: a certificate names an interval only where one has been agreed.
        if laboratory.interval_months and record.passed:
            work["Next due"] = str(self._standing.due or "now")
        return {label: text for label, text in work.items() if text}

    def references(self) -> Grid:
        header = ["Reference", "Serial", "Certificate", "Traceable to", "Due", "Uncertainty"]
        return Grid(header, [_reference_row(each) for each in self.laboratory.references])

    def instrument(self) -> dict[str, str]:
        named = {"Instrument": self._terms.instrument, "Its own identity": self._record.identity}
        return {label: text for label, text in named.items() if text}

    def lacks(self) -> list[str]:
        """What ISO/IEC 17025 asks for, and nobody supplied."""
        laboratory, references = self.laboratory, self.laboratory.references
        present = {
            "the laboratory's name and address": laboratory.name and laboratory.address,
            "the customer": self._customer,
            "the item's maker and model": self._item.maker and self._item.model,
            "the unit's serial number": self._terms.serial,
            "the date of the measurements": any(point.time for point in self._record.points),
            "the ambient conditions": self._conditions,
            "the reference's own uncertainty, which the verdict therefore leaves out": references,
            "the reference's certificate and due date": references
            and all(each.certificate and each.due for each in references),
            "the reference's traceability": references
            and all(each.traceable_to.strip() for each in references),
            "who approves it": laboratory.approved_by,
        }
        return [what for what, there in present.items() if not there]

    def provenance(self) -> dict[str, str]:
        """Which figures were measured, and which computed."""
        record = self._record
        sensors = "given with the points" if record.source else "read from the unit"
        texts = {
            "Measured": f"each reference value, and the sensor values beside it ({sensors})",
            "As found": "computed: the exact output of the model as found for those sensor values",
        }
        if self.has_as_left:
            texts[self.after] = _REPLAYED if record.replayed else _COMPUTED
            own = all(recheck.by_application for recheck in record.rechecks)
            how = "the application's own reading" if own else "the sensors and the new model"
            again = f"{count(len(record.rechecks), 'point')}, through {how}"
            texts["Measured again"] = again if record.rechecks else "no point was, as left"
        if self.findings.range:
            texts["Between points"] = "computed, from a curve fitted to all the points"
        if self._found.keeps_state:
            texts["Filters"] = "at rest: the results hold for steady conditions"
        if record.application:
            texts["Application"] = record.application
        return texts

    def outputs(self) -> Iterator[_OutputPart]:
        for index, result in enumerate(self.findings.results):
            output = self._found.outputs[index]
            yield _OutputPart(
                axis_label(output.name, output.unit),
                self._chart(index, result) if index < _MOST_CHARTED_OUTPUTS else None,
                self._points(index, result),
                len(self._found.channels[:_MOST_INPUT_COLUMNS]),
                self._rechecks(index, result),
                self._behavior(result, output.unit),
                figure(result.budget.at, output.unit),
                _budget_grid(result.budget, output.unit),
                _totals(result.budget, output.unit),
            )

    def dropped(self) -> list[str]:
        outputs, channels = self._found.outputs, self._found.channels
        return [
            f"{wording.readings(outputs, each.point.reference)} "
            f"({wording.readings(channels, each.point.inputs)}), at {wording.moment(each.time)}"
            for each in self._record.dropped
        ]

    def change(self) -> str:
        """What the adjustment did to the model, besides changing its weights."""
        if self._record.new_model is None:
            return ""
        found, new = self._found, from_document(self._record.new_model)
        added = len(new.centers) - len(found.centers)
        changes = [f"adds {count(added, 'center')} to the model's {len(found.centers)}"] * bool(
            added
        )
        changes += [
            f"lets the model take {item.name} from "
            f"{figure(item.min, digits=5)} to {figure(item.max, item.unit, digits=5)}"
            for item, before in zip(new.channels, found.channels, strict=True)
            if (item.min, item.max) != (before.min, before.max)
        ]
        return f"The adjustment {', and '.join(changes)}." if changes else ""

    def _errors(self, index: int) -> dict[str, Floats]:
        record, findings = self._record, self.findings
        errors = {"As found": np.array(findings.errors_as_found)[:, index]}
        if record.replayed:
            errors[self.after] = formula.difference(
                self._found, np.array(record.replayed), record.references
            )[:, index]
        elif self.has_as_left:
            errors[self.after] = np.array(findings.errors_as_left)[:, index]
        return errors

    def _points(self, index: int, result: Result) -> Grid:
        channels = self._found.channels[:_MOST_INPUT_COLUMNS]
        errors = self._errors(index)
        header = ["Point", *(axis_label(item.name, item.unit) for item in channels)]
        header += ["Reference", "Tolerance", "U", *["Indication", "Error", "Verdict"] * len(errors)]
        rows = []
        for row, point in enumerate(self._record.points[:_MOST_ROWS]):
            true, doubt = point.reference[index], self.findings.uncertainties[row][index]
            allowed, fixed = float(result.tolerance.at(true)), _Decimals(result, doubt)
            cells = [str(row + 1), *map(_sensor_value, channels, point.inputs)]
            cells += [fixed(true), fixed(allowed), wording.uncertainty(doubt)]
            for column in errors.values():
                word = _word(column[row], doubt, allowed)
                outside = row in self.findings.outside
                cells += [fixed(true + column[row]), fixed(column[row], "+")]
                cells.append("outside" if outside else word)
            rows.append(cells)
        return Grid(header, rows)

    def _rechecks(self, index: int, result: Result) -> Grid:
        rows = []
        for recheck in self._record.rechecks:
            true, reading = recheck.point.reference[index], recheck.reading[index]
            doubt = self.findings.uncertainties[recheck.index][index]
            allowed, fixed = float(result.tolerance.at(true)), _Decimals(result, doubt)
            figures = fixed(true), fixed(allowed), wording.uncertainty(doubt), fixed(reading)
            verdict = _word(reading - true, doubt, allowed)
            rows.append([str(recheck.index + 1), *figures, fixed(reading - true, "+"), verdict])
        return Grid(
            ["Point", "Reference", "Tolerance", "U", "Indication", "Error", "Verdict"], rows
        )

    def _behavior(self, result: Result, unit: str) -> dict[str, str]:
        hysteresis = result.hysteresis
        noises = {
            "single readings, at most": result.scatter,
            "repeated points": result.repeatability,
        }
        seen = [f"{figure(s, unit, 2)} for {what}" for what, s in noises.items() if s is not None]
        return {
            "Repeatability": f"a standard deviation of {', and '.join(seen)}"
            if seen
            else "not shown, and so not in the verdict: no point was repeated",
            "Hysteresis": "not shown, and so not in the verdict: the points were not approached "
            "from both sides"
            if hysteresis is None
            else f"about {figure(hysteresis, unit, 2)}, at its widest",
        }

    def _chart(self, index: int, result: Result) -> Chart:
        """A panel for each set of errors, with a scale of its own."""
        output, true = self._found.outputs[index], self._record.references[:, index]
        errors, outcomes = self._errors(index), (result.as_found, result.as_left)
        doubts = np.array(self.findings.uncertainties)[:, index]

        def draw(panels: Sequence[Axes]) -> None:
            for axes, (title, values), outcome in zip(
                panels, errors.items(), outcomes, strict=False
            ):
                band = np.reshape(outcome.band if outcome else [], (-1, 3))
                ends = np.concatenate([true, band[:, 0]])
                levels = np.linspace(ends.min(), ends.max(), 101)
                allowed = result.tolerance.at(levels)
                marker = "_" if not np.ptp(ends) else ""
                for sign in (1, -1):
                    axes.plot(levels, sign * allowed, "--", marker=marker, ms=40, color=ALERT, lw=1)
                axes.fill_between(*band.T, color=MODEL, alpha=0.18, linewidth=0)
                axes.axhline(0, color=DATA, linewidth=0.8)
                axes.errorbar(true, values, doubts, fmt="o", ms=4, color=MODEL, lw=1, capsize=2)
                axes.set_title(title)
                axes.set_xlabel(axis_label(f"Reference {output.name}", output.unit))
                axes.set_ylabel(axis_label("Error", output.unit))

        shade = " The shade is the fitted error with its uncertainty." * bool(self.findings.range)
        caption = f"The dashed lines are the tolerance, and each bar is a point's U.{shade}"
        return Chart(caption, draw, panels=len(errors), row_inches=2.5)


class _Decimals:
    """Writes a row's figures to one decimal place: the second digit of its uncertainty (GUM 7.2.6),
    or the third of the tolerance where next to none is known."""

    def __init__(self, result: Result, doubt: float) -> None:
        tolerance = float(result.tolerance.at(result.budget.at)) or 1.0
        finest = min(max(result.budget.expanded or doubt, tolerance / 10), tolerance)
        self._places = int(np.clip(1 - np.floor(np.log10(finest)), 0, 12))

    def __call__(self, value: float, sign: str = "") -> str:
        if abs(value) >= 1e12:
            return f"{value:{sign}.3g}"
        return f"{round(value, self._places) + 0:{sign}.{self._places}f}"


def _sensor_value(item: Input, value: float) -> str:
    """To a ten-thousandth of its range, so that a column has one number of decimals."""
    if abs(value) >= 1e12 or item.max == item.min:
        return figure(value, digits=6)
    places = int(np.clip(np.ceil(4 - np.log10(item.max - item.min)), 0, 12))
    return f"{round(value, places) + 0:.{places}f}"


def _word(error: float, doubt: float, allowed: float) -> str:
    return wording.CONFORMITIES[conformity(*np.array([[error], [doubt], [allowed]]))]


def _reference_row(standard: Standard) -> list[str]:
    of = f" in {standard.output}" if standard.output else ""
    facts = standard.serial, standard.certificate, standard.traceable_to, standard.due
    stated = f"{standard.uncertainty}{of} (k = {standard.coverage_factor:g})"
    return [standard.name, *(str(fact or _NOT_STATED) for fact in facts), stated]


def _budget_grid(budget: Budget, unit: str) -> Grid:
    header = [
        "Source",
        "Distribution",
        "Degrees of freedom",
        axis_label("Standard uncertainty", unit),
    ]
    rows = [
        [
            each.source,
            each.distribution,
            _degrees(each.degrees),
            wording.uncertainty(each.uncertainty),
        ]
        for each in budget.components
    ]
    return Grid(header, rows)


def _totals(budget: Budget, unit: str) -> dict[str, str]:
    combined = wording.uncertainty(budget.combined, unit)
    expanded = wording.uncertainty(budget.expanded, unit)
    return {
        "Combined": f"{combined}, with {_degrees(budget.degrees)} effective degrees of freedom",
        "Expanded, U": f"{expanded}, with k = {budget.coverage_factor:.3g} "
        "for a coverage probability of about 95%",
    }


def _degrees(degrees: float | None) -> str:
    return "∞" if degrees is None or degrees > 1000 else f"{degrees:.3g}"
