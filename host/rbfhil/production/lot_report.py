"""A lot's page and its CSV: the yield, the causes, the spread of the errors, and each slot."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from rbfhil.calibrate import wording
from rbfhil.calibrate.record import Record
from rbfhil.data.write import write_csv
from rbfhil.files import PathLike
from rbfhil.production.lot import Lot, SlotResult
from rbfhil.report.chart import ALERT, DATA, MODEL, Chart, axis_label
from rbfhil.report.page import Block, Grid, Hyperlink, Section, write_page

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_SIMULATED = "SIMULATED: no hardware was measured, and no result is traceable to any reference."
_EMULATED = "EMULATED: {count} of these units ran in an emulator, and not on hardware."


def write_lot(lot: Lot, records: PathLike) -> tuple[Path, Path]:
    """Gives the page and the CSV."""
    folder = Path(records) / "lots"
    page, table = folder / f"{lot.name}.html", folder / f"{lot.name}.csv"
    rows = [_table_row(lot, slot, folder) for slot in lot.slots]
    write_csv(table, list(rows[0]), (row.values() for row in rows))
    sections = [_summary(lot), _causes(lot), _errors(lot), _slots(lot, folder)]
    title = f"{'Simulated lot' if lot.simulated else 'Lot'} {lot.name}"
    emulated = sum(slot.emulated for slot in lot.slots)
    caution = _SIMULATED if lot.simulated else _EMULATED.format(count=emulated) * bool(emulated)
    write_page(page, title, caution, [each for each in sections if each.blocks])
    return page, table


def _summary(lot: Lot) -> Section:
    count = len(lot.slots)
    passes = f"{lot.passes} of {count} passed ({wording.percent(lot.passes / count)})"
    word = "UNFINISHED" if lot.stopped else "PASS" if lot.passed else "FAIL"
    findings = [slot.record.findings for slot in lot.slots if slot.record and slot.record.findings]
    leaning = [each.family_units for each in findings if each.family_units]
    unlike = sum(each.unlike_family for each in findings)
    family = f"{len(leaning)} leaned on a family of {max(leaning)} units" if leaning else ""
    first = next(iter(_judged(lot)), None)
    facts = {
        "Yield": f"{word}: {passes}",
        "Stopped, as": lot.stopped,
        "Tolerance": "; ".join(map(str, first.tolerances)) if first else "",
        "Family": (family or "None leaned on a family")
        + f". {unlike} unlike it, and judged without it" * bool(unlike),
        "Procedure": lot.procedure.name,
        "Its SHA-256": lot.procedure.sha256,
        "Operator": lot.operator,
        "Started": wording.moment(lot.started),
        "Took": f"{lot.seconds / 60:.1f} minutes" + " of simulated time" * lot.simulated,
    }
    return Section("The lot", [{label: text for label, text in facts.items() if text}])


def _causes(lot: Lot) -> Section:
    failures = [slot for slot in lot.slots if not slot.passed]
    rows = [
        [str(cause), str(count), ", ".join(str(s.number) for s in failures if s.cause == cause)]
        for cause, count in Counter(slot.cause for slot in failures).most_common()
    ]
    reasons = {f"Slot {slot.number}": " ".join(slot.reasons) for slot in failures if slot.reasons}
    return Section("Causes", [Grid(["Cause", "Units", "Slots"], rows), reasons] if rows else [])


def _errors(lot: Lot) -> Section:
    if not (found := _judged(lot)):
        return Section("Errors", [])
    left = [record for record in found if record.passed]
    rows = [
        [label, str(len(shares)), *map(wording.percent, np.percentile(shares, [0, 50, 100]))]
        for label, shares in (
            ("As found, at the points", [_share_as_found(record) for record in found]),
            ("As left, over the range", [_share_as_left(record) for record in left]),
        )
        if shares
    ]
    blocks: list[Block] = [
        "Each unit's largest error, as a share of the tolerance. As left includes its uncertainty, "
        "and counts only the units that passed.",
        Grid(["", "Units", "Best", "Median", "Worst"], rows),
        Chart(
            "Dots are the errors at the points. Lines are the most and the least that each unit's "
            "error may be as left. The tolerance is dashed.",
            partial(_draw_errors, found, left),
            panels=2 * len(found[0].results),
        ),
    ]
    return Section("Errors", blocks)


def _draw_errors(found: Sequence[Record], left: Sequence[Record], panels: Sequence[Axes]) -> None:
    for index, output in enumerate(found[0].found.outputs):
        before, after = panels[2 * index : 2 * index + 2]
        for record in found:
            assert record.findings
            values, errors = record.references[:, index], record.findings.errors_as_found
            before.plot(values, np.array(errors)[:, index], ".", color=DATA, alpha=0.6)
        for record in left:
            assert record.findings
            values, errors = record.references[:, index], record.findings.errors_as_left or []
            after.plot(values, np.array(errors)[:, index], ".", color=MODEL, alpha=0.6)
            if (as_left := record.results[index].as_left) and as_left.band:
                band = np.array(as_left.band)
                after.plot(band[:, 0], band[:, 1:], color=MODEL, alpha=0.3, linewidth=0.8)
        ends = np.concatenate([record.references[:, index] for record in found])
        values = np.linspace(ends.min(), ends.max(), 101)
        allowed = found[0].tolerances[index].at(values)
        for panel, title in (before, "As found"), (after, "As left"):
            panel.plot(values, np.column_stack([-allowed, allowed]), "--", color=ALERT, linewidth=1)
            panel.set(title=title, xlabel=axis_label(output.name, output.unit))
            panel.set(ylabel=axis_label("error", output.unit))


def _slots(lot: Lot, folder: Path) -> Section:
    def row(slot: SlotResult) -> list[str]:
        figures, path = _figures(slot), _relative(slot.certificate_path, folder)
        shares = figures["as_found_share"], figures["as_left_share"]
        findings = slot.record and slot.record.findings
        return [
            str(slot.number),
            slot.serial or slot.unique_id or slot.port,
            f"PASS, {slot.verdict}" if slot.passed else f"{slot.verdict.upper()}, {slot.cause}",
            *("" if share is None else wording.percent(share) for share in shares),
            "unlike it" if findings and findings.unlike_family else "yes" * bool(slot.family_units),
            Hyperlink(path.stem, path) if path else "",
        ]

    header = "Slot", "Unit", "Verdict", "As found", "As left", "Family", "Certificate"
    return Section("Slots", [Grid(header, [row(slot) for slot in lot.slots])])


def _table_row(lot: Lot, slot: SlotResult, folder: Path) -> dict[str, object]:
    findings, path = slot.record and slot.record.findings, _relative(slot.certificate_path, folder)
    return {
        "lot": lot.name,
        "slot": slot.number,
        **{name: getattr(slot, name) for name in ("port", "unique_id", "serial")},
        **{name: getattr(slot, name) for name in ("verdict", "passed", "cause")},
        **_figures(slot),
        "family_units": slot.family_units,
        "unlike_family": bool(findings and findings.unlike_family),
        "reasons": " ".join(slot.reasons),
        "certificate": path and path.as_posix(),
        "procedure": lot.procedure.name,
        "procedure_sha256": lot.procedure.sha256,
        "operator": lot.operator,
        "simulated": lot.simulated,
        "stopped": lot.stopped,
        "emulated": slot.emulated,
    }


def _judged(lot: Lot) -> list[Record]:
    return [slot.record for slot in lot.slots if slot.record and slot.record.results]


def _figures(slot: SlotResult) -> dict[str, float | None]:
    """A unit that did not pass was left as found, whatever an adjustment would have given."""
    record = slot.record if slot.record and slot.record.results else None
    left = record if record and record.passed else None
    return {
        "as_found": slot.as_found if record else None,
        "as_found_share": _share_as_found(record) if record else None,
        "as_left": slot.as_left if left else None,
        "as_left_share": _share_as_left(left) if left else None,
    }


def _share_as_found(record: Record) -> float:
    return max(result.as_found.share for result in record.results)


def _share_as_left(record: Record) -> float:
    return max((result.as_left or result.as_found).bound_share for result in record.results)


def _relative(path: Path | None, folder: Path) -> Path | None:
    """So that the records can be moved as a whole."""
    return path and Path(os.path.relpath(path, folder))
