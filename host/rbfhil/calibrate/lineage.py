"""The runs behind a unit's calibration: each began from the model that the one before it left."""

from collections.abc import Sequence

from rbfhil.calibrate.archive import History, is_live
from rbfhil.calibrate.coverage import Coverage
from rbfhil.calibrate.record import Record
from rbfhil.errors import InputError
from rbfhil.link.unit import Stamp
from rbfhil.model.model import Model


def pass_behind(records: Sequence[Record], stamp: Stamp | None, model: Model | None) -> str | None:
    """The id of the pass that left this model. The first release kept no stamps, so failing one,
    the model's bits tell."""
    if stamp and stamp.kind == "calibration":
        return stamp.id
    passes = (each for each in reversed(records) if each.passed)
    return next((each.id for each in passes if is_live(each.model_as_left, model)), None)


def runs_behind(history: History, record_id: str) -> list[Record]:
    """The runs that measured the unit and led to this pass, oldest first. A tare says nothing of
    the curve, and a pass as found with few points may rest on an adjustment with many."""
    passes = {each.id: each for each in history.records if each.passed}
    runs: list[Record] = []
    wanted: str | None = record_id
    while wanted:
        if (record := passes.pop(wanted, None)) is None:
            if runs and _made_whole_curve(runs[0]):
                break
            state = "damaged" if wanted in history.damaged else "missing"
            raise InputError(
                f"the calibration rests on the points of run {wanted}, whose record is {state}. "
                "Restore it from a copy, or name its folder with --records"
            )
        if record.keeping:
            wanted = record.keeping.runs[-1].id
            continue
        runs.insert(0, record)
        before = [each for each in history.records if each.started < record.started]
        wanted = pass_behind(before, record.stamp_as_found, record.found)
    return runs


def _made_whole_curve(record: Record) -> bool:
    assert record.terms
    assert record.findings
    is_limited = record.terms.range or record.terms.allow_low_coverage
    is_full = record.committed and record.findings.adjustment in ("full", None)
    return is_full and Coverage(record).has_range and not is_limited
