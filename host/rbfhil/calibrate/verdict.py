"""A run's verdict, from the evidence in its record and nothing else."""

from rbfhil.calibrate.record import Check, CheckName, Record, Verdict, inconclusive

_SUBJECTS: dict[CheckName, str] = {
    "fit": "The points",
    "device": "The device's arithmetic",
    "storage": "The stored model",
    "application": "The application's own reading",
    "as left": "The unit as left",
}


def due(record: Record) -> list[CheckName]:
    """The checks that a pass needs. One that the firmware can't offer must be on record as such."""
    if record.kind == "rollback":
        return ["storage", "application"]
    if record.is_update:
        return ["fit"]
    measures_again = record.kind == "calibration" and record.new_model and record.recheck
    again: list[CheckName] = ["as left"] if measures_again else []
    return ["fit", "device", "storage", "application", *again]


def may_pass(record: Record) -> bool:
    """Whether nothing stands in its way so far."""
    return not record.declined and _objections(record).finding == "passed"


def verdict(record: Record) -> tuple[Verdict, tuple[str, ...]]:
    """With its reasons. A check that is due and missing never passes."""
    against = _objections(record)
    if against.finding == "failed":
        return "failed", against.reasons
    if against.finding == "inconclusive":
        return "inconclusive", against.reasons
    if record.declined:
        return "declined", ()
    if missing := [name for name in due(record) if name not in record.checks]:
        gaps = (inconclusive(f"{_SUBJECTS[name]} could not be checked.") for name in missing)
        return "inconclusive", Check.of_all(gaps).reasons
    if record.kind == "rollback":
        return "restored", ()
    if record.kind == "kept":
        return "kept", ()
    return ("adjusted" if record.new_model else "unadjusted"), ()


def _objections(record: Record) -> Check:
    """A rollback vouches for nothing, so only a failure stops it."""
    checks = record.checks.values()
    return Check.of_all(c for c in checks if record.kind != "rollback" or c.finding == "failed")
