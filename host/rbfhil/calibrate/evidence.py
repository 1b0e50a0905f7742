"""The checks of a run. Each gives the record back with what it has found."""

from collections.abc import Iterator, Sequence

import numpy as np
from msgspec.structs import replace

from rbfhil.arrays import Floats
from rbfhil.calibrate import wording
from rbfhil.calibrate.decision import decide
from rbfhil.calibrate.domain import errors_of
from rbfhil.calibrate.record import Check, CheckName, Record, failed, inconclusive
from rbfhil.errors import InputError
from rbfhil.exact.compiler import compile_model, describe
from rbfhil.exact.prediction import predict
from rbfhil.link.device import Device
from rbfhil.model import formula
from rbfhil.model.contract import by_bare_name
from rbfhil.model.file import from_document, to_document
from rbfhil.model.model import Model
from rbfhil.progress import Progress
from rbfhil.verify import LiveVerdict, verify, verify_live

PASSED, NOT_OFFERED = Check("passed"), Check("not offered")

# Each takes a sample period of the application, which may be a second or more.
_MOST_REPLAYED = 30


def with_check(record: Record, name: CheckName, check: Check) -> Record:
    return replace(record, checks=record.checks | {name: check})


def reading_columns(device: Device, model: Model) -> list[int]:
    """Where the model's outputs are among the application's own readings, if it offers them all."""
    offered = list(by_bare_name(device.signals.readings)) if device.signals else []
    names = list(by_bare_name(model.outputs))
    return [offered.index(name) for name in names] if set(names) <= set(offered) else []


def assess(record: Record, device: Device) -> Record:
    """The points and the device's bits. A new model is made, unless the record has one."""
    assert record.model_as_found
    assert record.terms
    found = from_document(record.model_as_found)
    readings = device.signals.readings if device.signals else ()
    steps = [abs(readings[column].step) for column in reading_columns(device, found)]
    decision = decide(
        found,
        record.points,
        record.terms,
        lambda model: _has_room(device, model),
        steps,
        from_document(record.new_model) if record.new_model else None,
    )
    new = decision.new_model
    document = record.new_model or (new and to_document(compile_model(new).model))
    record = replace(record, findings=decision.findings, new_model=document)
    record = with_check(record, "fit", decision.check)
    if decision.reasons:
        return record
    return with_check(record, "device", _bits(device, [found, new] if new else [found], record))


def check_application(record: Record, device: Device, progress: Progress) -> Record:
    """Its own reading must follow the live model, and be within the tolerance at the points."""
    replaced = record.new_model and record.model_as_found
    previous = from_document(replaced) if replaced else None
    live = verify_live(device, previous=previous, progress=progress)
    checks, model = [_following(live)], live.model
    part = live.partial if live.passed else None
    record = replace(record, application=live.sentence(), application_part=part or "")
    if live.passed and record.kind == "calibration" and model and not model.is_series:
        if live.sensors_set:
            record, replayed = _replay(record, device, model, progress)
            checks.append(replayed)
        else:
            checks.extend(_as_shown(record, model))
    return with_check(record, "application", Check.of_all(checks) if live.due else checks[0])


def check_as_left(record: Record) -> Record:
    """From the points that were measured again."""
    checks = [
        check
        for each in record.rechecks
        for check in _within_tolerance(
            record,
            [each.index],
            np.subtract([each.reading], [each.point.reference]),
            "Measured again, the adjusted {}",
        )
    ]
    done = {each.index for each in record.rechecks}
    left = [str(index + 1) for index in range(len(record.points)) if index not in done]
    if record.recheck == "all" and left:
        words = f"--recheck asks for every point again, and these are missing: {', '.join(left)}."
        checks.append(inconclusive(words))
    return with_check(record, "as left", Check.of_all(checks) if checks or done else NOT_OFFERED)


def _has_room(device: Device, model: Model) -> bool:
    try:
        network = compile_model(model)
        words = len(network.image) - (-len(describe(network.model)) // 4)
        device.info.check_room(network, words, None)
    except InputError:
        return False
    return True


def _bits(device: Device, models: Sequence[Model], record: Record) -> Check:
    """The decision rests on the host's reference, so the device must give the same bits."""
    if device.info.locked:
        return NOT_OFFERED
    for model in models:
        try:
            verdicts = verify(model, device, record.inputs), verify(model, device)
        except InputError as error:
            return inconclusive(f"The unit can't run the model: {error}.")
        if failure := verdicts[0].failure or verdicts[1].failure:
            return failed(f"The unit can't be trusted: {failure}.")
    return PASSED


def _following(live: LiveVerdict) -> Check:
    if live.failure:
        return failed(f"{live.sentence()}.")
    if not live.due:
        return NOT_OFFERED
    return inconclusive(f"{live.sentence()}.") if live.unchecked else PASSED


def _replay(
    record: Record, device: Device, model: Model, progress: Progress
) -> tuple[Record, Check]:
    """Set the application's sensors to the points', where a limit of its own may show."""
    by_size = np.argsort(record.references[:, 0])
    rows = np.unique(by_size[np.linspace(0, len(by_size) - 1, _MOST_REPLAYED).round().astype(int)])
    replay = verify_live(device, record.inputs[rows], at_rest=True, progress=progress)
    if not replay.passed or replay.outputs is None:
        return replace(record, application=replay.sentence()), _following(replay)
    errors = formula.difference(model, replay.outputs, record.references[rows])
    inside = predict(model, record.inputs[rows], starts=True).in_range
    subject = "The application's own reading of {}"
    check = Check.of_all(_within_tolerance(record, rows[inside].tolist(), errors[inside], subject))
    if len(rows) == len(record.points) and np.isfinite(replay.outputs).all():
        record = replace(record, replayed=replay.outputs.tolist())
    return record, check


def _as_shown(record: Record, model: Model) -> Iterator[Check]:
    """Where the sensors can't be set, what the application showed at each point is all that is seen
    of it over the range. Whatever it added to the model as found, it will add to this one."""
    assert record.model_as_found
    found, inputs = from_document(record.model_as_found), record.inputs
    before, (least, most) = predict(found, inputs, starts=True), formula.output_range(found)
    # An application may well limit its reading to the output's range.
    usable = before.in_range & ((least <= before.outputs) & (before.outputs <= most)).all(axis=1)
    if rows := [row for row, point in enumerate(record.points) if point.shown and usable[row]]:
        shown = np.array([record.points[row].shown for row in rows])
        errors = formula.difference(model, shown, before.outputs[rows])
        errors += errors_of(model, inputs[rows], record.references[rows])
        subject = "The application does not show what its model gives, so its {}"
        yield from _within_tolerance(record, rows, errors, subject)


def _within_tolerance(
    record: Record, rows: Sequence[int], errors: Floats, subject: str
) -> Iterator[Check]:
    """For each output, the worst error at these points, if that is over the tolerance."""
    assert record.findings
    assert record.model_as_found
    findings, outputs = record.findings, record.model_as_found.outputs
    judged = ~np.isin(rows, findings.outside)
    for index, (output, result) in enumerate(zip(outputs, findings.results, strict=True)):
        sizes = np.abs(errors[:, index])
        allowed = result.tolerance.at(record.references[rows, index])
        doubts = np.array(findings.uncertainties)[rows, index]
        if len(over := np.flatnonzero(judged & (sizes > allowed))):
            worst = over[(sizes - doubts - allowed)[over].argmax()]
            yield (failed if sizes[worst] - doubts[worst] > allowed[worst] else inconclusive)(
                f"{subject.format(output.name)} is off by "
                f"{wording.with_uncertainty(sizes[worst], doubts[worst], output.unit)} at "
                f"{wording.point_name(record.points, rows[worst])}, and the tolerance is "
                f"{wording.error(allowed[worst])}."
            )
