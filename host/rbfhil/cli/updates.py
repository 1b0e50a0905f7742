"""What `rbfhil export` says of the updates that it wrote."""

from collections.abc import Iterator

from rbfhil.calibrate.updates import WrittenUpdates


def update_facts(written: WrittenUpdates) -> dict[str, object]:
    updates = [
        {
            "file": path,
            "name": update.name,
            "contract_checksum": update.contract.checksum,
            "stamp": update.stamp,
            "unique_id": update.unique_id or None,
            "replaces": update.replaces,
            "forced": update.forced,
        }
        for path, update in written.files.items()
    ]
    return {
        "format": "update",
        "arithmetic": next((each.contract.arithmetic for each in written.files.values()), None),
        "files": list(written.files),
        "updates": updates,
        "left_out": written.left_out,
    }


def update_lines(written: WrittenUpdates) -> Iterator[str]:
    for path, update in written.files.items():
        whom = f"unit {update.unique_id}" if update.unique_id else "any unit"
        size, stamp = len(update.encode()), update.stamp
        yield f"Wrote {path} ({size} bytes) for {whom}, which will show {stamp.kind} {stamp.id}"
    if first := next(iter(written.files.values()), None):
        contract = first.contract
        yield (
            f"A unit needs a model named {first.name!r}, in {contract.arithmetic}, with "
            f"{first.name.upper()}_CONTRACT_CHECKSUM 0x{contract.checksum:08X}"
        )
        if first.forced and first.unique_id:
            yield "FORCED: it replaces any calibration, even one that is later than the records"
        elif first.forced:
            yield "FORCED: it replaces any calibration, and those units then need calibrating again"
        elif first.unique_id:
            yield "It keeps the calibration in the records. A unit with a later one refuses it"
        else:
            yield "A calibrated unit refuses it. Make that unit's own with --for-unit"
    yield from written.omissions()
