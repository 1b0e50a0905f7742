"""What `push --keep-calibration` says of a calibration that it kept."""

from pathlib import Path

from rbfhil.calibrate import wording
from rbfhil.calibrate.archive import Archive, is_live
from rbfhil.calibrate.history import standing
from rbfhil.calibrate.keeping import Kept
from rbfhil.cli.output import emit
from rbfhil.model.file import from_document


def report_kept(kept: Kept, records: Path, as_json: bool) -> None:
    record, history = kept.record, kept.history
    assert record
    archive = Archive(records, record.unit.unique_id)
    stands = standing(history)
    paths = archive.record_path(record.id), archive.certificate_path(record.id)
    due = f"It is due on {stands.due} ({stands.state})" if stands.due else "It is due now"
    if kept.was_live:
        lines = [f"The unit holds this model's fit already, from run {record.id}", due]
    else:
        lines = [*wording.result_lines(record), f"{record.application}."]
        lines += [f"Saved the model that it replaces as {kept.backup}"] * bool(kept.backup)
        assert record.keeping
        (held,) = (each for each in history.records if each.id == record.keeping.calibration)
        left = from_document(held.model_as_left) if held.model_as_left else None
        if not (record.keeping.aside or record.built_in or is_live(record.model_as_found, left)):
            lines.append("What the unit had learned in service is not carried over")
        lines += [wording.verdict(record), wording.kept_note(record), due]
        lines += [f"Wrote {path}" for path in paths]
    facts = dict(zip(("record", "certificate"), paths, strict=True))
    more = {"kept": True, "backup": kept.backup, "was_live": kept.was_live, "due": stands.due}
    emit(as_json, record.facts() | facts | more, lines)
