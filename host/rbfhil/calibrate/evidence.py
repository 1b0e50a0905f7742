"""The checks of a run. Each gives the record back with what it has found."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace as replace_fields
from functools import partial

import numpy as np
from msgspec.structs import replace

from rbfhil.arrays import Floats
from rbfhil.calibrate import wording
from rbfhil.calibrate.decision import decide
from rbfhil.calibrate.domain import Domain, errors_of, indications
from rbfhil.calibrate.record import Check, CheckName, Record, failed, inconclusive
from rbfhil.calibrate.survey import FEWEST_PLACES
from rbfhil.data.table import count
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


def check_application(
    record: Record, device: Device, apply: Callable[[int], object] | None, progress: Progress
) -> Record:
    """Its own reading must follow the live model, and be within the tolerance at the points.
    `apply` has the sensors moved to one of those, if there is anyone to do that."""
    replaced = record.new_model and record.model_as_found
    previous = from_document(replaced) if replaced else None
    live = verify_live(device, previous=previous, progress=progress)
    is_watched = len(live.sensors) > 0 and not (live.sensors_set or live.failure)
    seen = _seen_at_points(record) if is_watched else []
    if is_watched and previous is None and len(seen) >= FEWEST_PLACES:
        # The very model that is left was seen at work, at each point.
        live = replace_fields(live, unchecked=None)
    elif is_watched and live.unchecked and apply:
        stimuli = [partial(apply, _farthest_from_the_last(record))]
        live = verify_live(device, previous=previous, stimuli=stimuli, progress=progress)
    checks, model = [_following(live)], live.model
    part = live.partial if live.passed else None
    record = replace(record, application=live.sentence(), application_part=part or "")
    if live.passed and record.kind == "calibration" and model and not model.is_series:
        if live.sensors_set:
            record, replayed = _replay(record, device, model, progress)
            checks.append(replayed)
        elif seen:
            checks.extend(_as_shown(record, model, seen))
            sentence = f"{record.application}, and as found at {count(len(seen), 'point')}"
            record = replace(record, application=sentence)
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


def _seen_at_points(record: Record) -> list[int]:
    """Those at which the application's own reading was taken as found, and has to be the model's.
    Past the output's range, it may well have limits of its own."""
    if not any(point.shown for point in record.points):
        return []
    assert record.model_as_found
    found = from_document(record.model_as_found)
    outputs, (least, most) = indications(found, record.inputs), formula.output_range(found)
    inside = np.flatnonzero(((least <= outputs) & (outputs <= most)).all(axis=1))
    return [row for row in inside.tolist() if record.points[row].shown]


def _as_shown(record: Record, model: Model, rows: list[int]) -> Iterator[Check]:
    """Where the sensors can't be set, these readings are all that is seen of the application over
    the range. Whatever it added to the model as found, it will add to this one."""
    assert record.model_as_found
    inputs, shown = record.inputs[rows], np.array([record.points[row].shown for row in rows])
    added = formula.difference(
        model, shown, indications(from_document(record.model_as_found), inputs)
    )
    errors = added + errors_of(model, inputs, record.references[rows])
    subject = "The application does not show what its model gives, so its {}"
    return _within_tolerance(record, rows, errors, subject)


def _farthest_from_the_last(record: Record) -> int:
    """Of the points that the model has in range, since an application may skip the others."""
    assert record.model_as_found
    model = from_document(record.new_model or record.model_as_found)
    where = Domain(model).positions(record.inputs)
    inside = predict(model, record.inputs, starts=True).in_range
    return int((np.abs(where - where[-1]).sum(axis=1) * inside).argmax())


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
