"""A finished calibration as a printable certificate, with what ISO/IEC 17025 (7.8) asks for."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from itertools import repeat
from typing import TYPE_CHECKING

import numpy as np

from rbfhil.arrays import Floats
from rbfhil.calibrate import ratios, wording
from rbfhil.calibrate.archive import History
from rbfhil.calibrate.history import standing
from rbfhil.calibrate.laboratory import Item, Laboratory, ReferenceStandard
from rbfhil.calibrate.record import Point, Record
from rbfhil.calibrate.survey import conformity
from rbfhil.calibrate.travel import Travel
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
_OF_A_POINT, _OF_AN_ERROR = ["Reference", "Tolerance", "U"], ["Indication", "Error", "Verdict"]
_NOT_STATED = "not stated"
_COMPUTED = "computed: the new model's exact output for the sensor values that were measured"
_REPLAYED = "the application's own reading, with its sensors set to the values that were measured"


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
        self._record, self._terms, self.findings = record, record.terms, record.findings
        self._found = record.found
        self.laboratory = self._terms.laboratory or Laboratory()
        self._item = self.laboratory.item or Item()
        self._standing = standing(history.including(record))
        self.operator = self._terms.operator
        self._customer = self._terms.customer or self.laboratory.customer
        self._conditions = self._terms.conditions or self.laboratory.conditions
        self.has_as_left = self.findings.correction is not None
        self.before, self.after = wording.before_heading(record), wording.after_heading(record)
        self.kept_note = wording.kept_note(record) if record.keeping else ""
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
        return wording.CONFORMITIES[self._record.conformity_as_found or "fail"]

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
        origin = record.source or ("the unit's own sensors" if times else "a program")
        if record.keeping:
            origin = f"the record of run {record.keeping.runs[-1].id}, which had them from {origin}"
        work = {
            "Measured": measured or "not stated: the points came without dates",
            "Issued": wording.moment(record.finished or record.started),
            "Points from": origin,
            "Location": laboratory.location
            or ", ".join(laboratory.address.splitlines())
            or _NOT_STATED,
            "Conditions": self._conditions or _NOT_STATED,
            "Method" if self._terms.procedure else "Procedure": laboratory.procedure,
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
        measured = f"each reference value, and the sensor values beside it ({sensors})"
        model = "the model as found"
        if record.keeping:
            measured = f"nothing anew. Run {record.keeping.runs[-1].id} measured {measured}"
            model = "the new model" + ", as the earlier runs left it," * bool(record.keeping.start)
        texts = {
            "Measured": measured,
            self.before: f"computed: the exact output of {model} for those sensor values",
        }
        if self.has_as_left:
            texts[self.after] = _REPLAYED if record.replayed else _COMPUTED
            own = all(recheck.by_application for recheck in record.rechecks)
            how = "the application's own reading" if own else "the sensors and the new model"
            again = f"{count(len(record.rechecks), 'point')}, through {how}"
            texts["Measured again"] = again if record.rechecks else "no point was, as left"
        if self.findings.family_units:
            texts["Away from points"] = "computed, from a curve fitted to the points and the family"
        elif self.findings.range:
            texts["Between points"] = "computed, from a curve fitted to all the points"
        if record.keeping and any(run.share for run in record.keeping.runs):
            texts["Stated error"] = (
                "the larger of that by the new fit, plus U, and the distance from the curve that "
                "the calibration found, plus half of its U, combined with that of any later shift"
            )
        if self._found.needs_travel:
            texts["Backlash"] = (
                "as the points left it, taken in their order. A preload has no verdict, since its "
                "state is not known"
            )
        if self.findings.past_turns:
            texts["After a turn"] = (
                f"the results hold only {wording.past_turns(record)}. No point was nearer to a "
                "turn both ways, and a dead band there would not have shown"
            )
        if self._found.needs_sample_period:
            texts["Filters"] = "at rest: the results hold for steady conditions"
        if record.application:
            texts["Application"] = record.application
        if (mark := self._terms.procedure) and mark.files and not record.keeping:
            named = (f"{name}, SHA-256 {sha256}" for name, sha256 in mark.files.items())
            texts["The procedure's files"] = "; ".join(named)
        return texts

    def outputs(self) -> list[_OutputPart]:
        return [_OutputPart(self._record, index) for index in range(len(self._found.outputs))]

    def dropped(self) -> list[str]:
        outputs, channels = self._found.outputs, self._found.channels
        return [
            f"{wording.readings(outputs, each.point.reference)} "
            f"({wording.readings(channels, each.point.inputs)}), at {wording.moment(each.time)}"
            for each in self._record.dropped
        ]

    def change(self) -> str:
        """What the adjustment did to the model, besides changing its weights or entries."""
        if self._record.new_model is None:
            return ""
        found, new = self._found, from_document(self._record.new_model)
        added = len(new.centers) - len(found.centers)
        changes = [f"adds {count(added, 'center')} to the model's {len(found.centers)}"] * bool(
            added
        )
        if new.knots != found.knots:
            changes.append(f"turns {found.size_in_words} into {new.size_in_words}")
        changes += [
            f"lets the model take {item.name} from "
            f"{figure(item.min, digits=5)} to {figure(item.max, item.unit, digits=5)}"
            for item, before in zip(new.channels, found.channels, strict=True)
            if (item.min, item.max) != (before.min, before.max)
        ]
        return f"The adjustment {', and '.join(changes)}." if changes else ""


class _OutputPart:
    """All that the page says of one output."""

    def __init__(self, record: Record, index: int) -> None:
        assert record.findings
        self._record, self._findings, self._index = record, record.findings, index
        found, self._result = record.found, record.results[index]
        self._output, self.channels = found.outputs[index], found.channels[:_MOST_INPUT_COLUMNS]
        self.name = axis_label(self._output.name, self._output.unit)
        self.budget_at = figure(self._result.budget.at, self._output.unit)
        self._expanded = np.array(self._findings.uncertainties)[:, index]
        before, after = wording.before_heading(record), wording.after_heading(record)
        self._errors = {before: np.array(self._findings.errors_as_found)[:, index]}
        if record.replayed:
            errors = formula.difference(found, np.array(record.replayed), record.references)
            self._errors[after] = errors[:, index]
        elif self._findings.correction is not None:
            self._errors[after] = np.array(self._findings.errors_as_left)[:, index]

    def points(self) -> Grid:
        rows, logged = [], ratios.logged_inputs(self._record.found).tolist()
        for row, point in enumerate(self._record.points[:_MOST_ROWS]):
            errors = [column[row] for column in self._errors.values()]
            cells = self._cells(row, point, errors, row not in self._findings.outside)
            ways = [wording.GOING[way] for way in self._findings.directions[row : row + 1]]
            name = ", ".join([str(row + 1), *ways])
            rows.append([name, *map(_sensor_value, self.channels, point.inputs, logged), *cells])
        sensors = (axis_label(item.name, item.unit) for item in self.channels)
        return Grid(["Point", *sensors, *_OF_A_POINT, *_OF_AN_ERROR * len(self._errors)], rows)

    def rechecks(self) -> Grid:
        rows, found, again = [], self._record.found, self._record.rechecks
        travel = Travel.of(found, [each.point for each in again])
        for each, known in zip(
            again, travel.is_known(found) if travel else repeat(True), strict=False
        ):
            error = each.reading[self._index] - each.point.reference[self._index]
            rows.append([str(each.index + 1), *self._cells(each.index, each.point, [error], known)])
        return Grid(["Point", *_OF_A_POINT, *_OF_AN_ERROR], rows)

    def budget(self) -> Grid:
        size = axis_label("Standard uncertainty", self._output.unit)
        rows = [
            [c.source, c.distribution, _degrees(c.degrees), wording.uncertainty(c.uncertainty)]
            for c in self._result.budget.components
        ]
        return Grid(["Source", "Distribution", "Degrees of freedom", size], rows)

    def totals(self) -> dict[str, str]:
        budget, unit = self._result.budget, self._output.unit
        combined = wording.uncertainty(budget.combined, unit)
        expanded = wording.uncertainty(budget.expanded, unit)
        return {
            "Combined": f"{combined}, with {_degrees(budget.degrees)} effective degrees of freedom",
            "Expanded, U": f"{expanded}, with k = {budget.coverage_factor:.3g} "
            "for a coverage probability of about 95%",
        }

    def behavior(self) -> dict[str, str]:
        result, unit = self._result, self._output.unit
        noises = {
            "single readings, at most": result.scatter,
            "repeated points": result.repeatability,
        }
        seen = [f"{figure(s, unit, 2)} for {what}" for what, s in noises.items() if s is not None]
        why = "the points were not approached from both sides"
        if self._findings.family_units:
            why = "only the scatter of the family's own points is allowed for"
        return {
            "Repeatability": f"a standard deviation of {', and '.join(seen)}"
            if seen
            else "not shown, and so not in the verdict: no point was repeated",
            "Hysteresis": f"not shown, and so not in the verdict: {why}"
            if result.hysteresis is None
            else f"about {figure(result.hysteresis, unit, 2)}, at its widest",
        }

    def chart(self) -> Chart | None:
        """A panel for each set of errors, with a scale of its own."""
        if self._index >= _MOST_CHARTED_OUTPUTS:
            return None
        output, result, errors = self._output, self._result, self._errors
        true, bars = self._record.references[:, self._index], self._expanded
        spaced = np.geomspace if output.logarithmic else np.linspace
        unit = "% of reading" if output.logarithmic else output.unit

        def shown(values: Floats) -> Floats | float:
            return 100 / values if output.logarithmic else 1.0

        def draw(panels: Sequence[Axes]) -> None:
            both = zip(panels, errors.items(), (result.as_found, result.as_left), strict=False)
            for axes, (title, values), performance in both:
                band = np.reshape(performance.band if performance else [], (-1, 3))
                ends = np.concatenate([true, band[:, 0]])
                levels = spaced(ends.min(), ends.max(), 101)
                allowed = result.tolerance.at(levels) * shown(levels)
                band[:, 1:] *= shown(band[:, :1])
                marker = "_" if not np.ptp(ends) else ""
                for sign in (1, -1):
                    axes.plot(levels, sign * allowed, "--", marker=marker, ms=40, color=ALERT, lw=1)
                axes.fill_between(*band.T, color=MODEL, alpha=0.18, linewidth=0)
                axes.axhline(0, color=DATA, linewidth=0.8)
                dots = true, values * shown(true), bars * shown(true)
                axes.errorbar(*dots, fmt="o", ms=4, color=MODEL, lw=1, capsize=2)
                axes.set_xscale("log" if output.logarithmic else "linear")
                axes.set_title(title)
                axes.set_xlabel(axis_label(f"Reference {output.name}", output.unit))
                axes.set_ylabel(axis_label("Error", unit))

        shade = " The shade is the fitted error with its uncertainty." * bool(self._findings.range)
        caption = f"The dashed lines are the tolerance, and each bar is a point's U.{shade}"
        return Chart(caption, draw, panels=len(errors), row_inches=2.5)

    def _cells(
        self, row: int, point: Point, errors: Sequence[float], judged: bool = True
    ) -> list[str]:
        """The figures have one decimal place: the second digit of the uncertainty (GUM 7.2.6), or
        the third of the tolerance where next to none is known."""
        result, true, expanded = self._result, point.reference[self._index], self._expanded[row]
        allowed, usual = result.tolerance.at([true, result.budget.at]).tolist()
        known = result.budget.expanded or expanded
        if self._output.logarithmic:  # Each decade has its own.
            usual, known = allowed, expanded
        finest = min(max(known, (usual or 1) / 10), usual or 1)
        fixed = partial(_fixed, places=1 - np.floor(np.log10(finest)))
        cells = [fixed(true), fixed(allowed), wording.uncertainty(expanded)]
        for error in errors:
            word = wording.CONFORMITIES[conformity(*np.array([[error], [expanded], [allowed]]))]
            cells += [fixed(true + error), fixed(error, sign="+"), word if judged else "outside"]
        return cells


def _fixed(value: float, places: float, sign: str = "") -> str:
    if abs(value) >= 1e12:
        return f"{value:{sign}.3g}"
    decimals = int(np.clip(places, 0, 12))
    return f"{round(value, decimals) + 0:{sign}.{decimals}f}"


def _sensor_value(item: Input, value: float, by_ratios: bool) -> str:
    """To a ten-thousandth of its range, so that a column has one number of decimals."""
    if abs(value) >= 1e12 or item.max == item.min or by_ratios:
        return figure(value, digits=6)
    return _fixed(value, np.ceil(4 - np.log10(item.max - item.min)))


def _reference_row(standard: ReferenceStandard) -> list[str]:
    of = f" in {standard.output}" if standard.output else ""
    facts = standard.serial, standard.certificate, standard.traceable_to, standard.due
    stated = f"{standard.uncertainty}{of} (k = {standard.coverage_factor:g})"
    return [standard.name, *(str(fact or _NOT_STATED) for fact in facts), stated]


def _degrees(degrees: float | None) -> str:
    return "∞" if degrees is None or degrees > 1000 else f"{degrees:.3g}"
