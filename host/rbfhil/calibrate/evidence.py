"""The checks of a run. Each gives the record back with what it has found."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace as replace_fields
from functools import partial
from itertools import compress, repeat

import numpy as np
from msgspec.structs import replace

from rbfhil.arrays import Floats, spaced
from rbfhil.calibrate import wording
from rbfhil.calibrate.adjustment import HasRoom
from rbfhil.calibrate.decision import decide
from rbfhil.calibrate.domain import SAME_PLACE, Domain, in_range
from rbfhil.calibrate.loop import HysteresisLoop
from rbfhil.calibrate.measurement import FEWEST_PLACES
from rbfhil.calibrate.prescribed import PrescribedPoints
from rbfhil.calibrate.record import Check, CheckName, Record, failed, inconclusive
from rbfhil.calibrate.sightings import Sightings
from rbfhil.calibrate.travel import Travel
from rbfhil.errors import InputError
from rbfhil.exact.compiler import compile_model, describe
from rbfhil.link.device import Device
from rbfhil.link.service import StopsLearningError
from rbfhil.model import formula
from rbfhil.model.contract import by_bare_name
from rbfhil.model.file import from_document, to_document
from rbfhil.model.model import Model
from rbfhil.progress import Progress
from rbfhil.verify import LiveVerdict, verify, verify_live

PASSED, NOT_OFFERED = Check("passed"), Check("not offered")

# Each takes a sample period of the application, which may be a second or more.
_MOST_REPLAYED = 30
# Filters show only while the sensors move. This is how long a technician is given to move them.
_MOVING_SECONDS = 120.0
_OWN_READING = "The application's own reading of {}"


def with_check(record: Record, name: CheckName, check: Check) -> Record:
    return replace(record, checks=record.checks | {name: check})


def reading_columns(device: Device, model: Model) -> list[int]:
    """Where the model's outputs are among the application's own readings, if it offers them all."""
    offered = list(by_bare_name(device.signals.readings)) if device.signals else []
    names = list(by_bare_name(model.outputs))
    return [offered.index(name) for name in names] if set(names) <= set(offered) else []


def assess(record: Record, device: Device) -> Record:
    """The points and the device's bits. A new model is made, unless the record has one."""
    assert record.terms
    found = record.found
    decision = decide(
        found,
        record.travelled,
        record.terms,
        lambda model: _has_room(device, model),
        _steps(device, found),
        from_document(record.new_model) if record.new_model else None,
    )
    new = decision.new_model
    document = record.new_model or (new and to_document(compile_model(new).model))
    record = replace(record, findings=decision.findings, new_model=document)
    record = _held_to_procedure(with_check(record, "fit", decision.check))
    if record.checks["fit"].reasons:
        return record
    return with_check(record, "device", _bits(device, [found, new] if new else [found], record))


def _held_to_procedure(record: Record) -> Record:
    """A pass would name the procedure, so it needs every one of that procedure's points."""
    terms, findings = record.terms, record.findings
    if not (terms and terms.procedure and findings):
        return record
    prescribed = PrescribedPoints(record.found, terms)
    if not (unmet := prescribed.unmet(record.points)):
        return record
    wanted = prescribed.setpoints[unmet[0]]
    others = f", or near {len(unmet) - 1} more of its points" * (len(unmet) > 1)
    lack = inconclusive(
        f"Nothing was measured near point {unmet[0] + 1} of {terms.procedure.name} "
        f"({wording.setting(prescribed.domain, wanted)}){others}."
    )
    check = Check.of_all([lack, record.checks["fit"]])
    findings = replace(findings, procedure_lacks=tuple(unmet))
    if check.finding == "inconclusive":
        findings = replace(findings, wanted=wanted)
    return with_check(replace(record, findings=findings), "fit", check)


def limits(device: Device, model: Model) -> tuple[HasRoom, list[float]]:
    """What a fit of this model must allow for: the unit's room, and the steps of its readings."""
    return partial(_has_room, device), _steps(device, model)


def check_device(record: Record, device: Device) -> Record:
    """Its bits for the record's new model alone, as the one that it holds was not judged."""
    assert record.new_model
    return with_check(record, "device", _bits(device, [from_document(record.new_model)], record))


def check_application(
    record: Record, device: Device, apply: Callable[[int], object] | None, progress: Progress
) -> Record:
    """Its own reading must follow the live model, and be within the tolerance at the points.
    `apply` has the sensors moved to one of those, if there is anyone to do that."""
    found = record.model_as_found
    previous = from_document(found) if record.new_model and found else None

    def look(*rows: int) -> LiveVerdict:
        stimuli = [partial(apply, row) for row in rows] if apply else []
        seconds = _MOVING_SECONDS if stimuli else None
        return verify_live(
            device, previous=previous, stimuli=stimuli, seconds=seconds, progress=progress
        )

    live, checks = look(), []
    model = live.model if record.kind != "rollback" and not live.failure else None
    if model and live.sensors_set and live.passed and not model.is_series:
        record, replayed, live = _replay(record, device, live, progress)
        checks.append(replayed)
    elif model and live.due and not live.sensors_set:
        live, checks = _watch(
            record, Sightings(record, _steps(device, model)), live, look if apply else None
        )
    record = replace(record, application=live.sentence(), application_part=live.partial or "")
    check = Check.of_all([_following(live), *checks]) if checks else _following(live)
    return _with_part_seen(with_check(record, "application", check), device)


def check_as_left(record: Record, device: Device) -> Record:
    """From the points that were measured again. With a backlash, the first are a preload."""
    travel = Travel.of(record.found, [each.point for each in record.rechecks])
    checks = [
        check
        for each in compress(
            record.rechecks, travel.is_known(record.found) if travel else repeat(1)
        )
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
    check = Check.of_all(checks) if checks or done else NOT_OFFERED
    return _with_part_seen(with_check(record, "as left", check), device)


def _with_part_seen(record: Record, device: Device) -> Record:
    """One watch sees a sliver of the range. The points may have shown the rest."""
    if record.checks["application"].finding != "passed":
        return replace(record, application_part="")
    if not (record.application_part and record.kind != "rollback"):
        return record
    seen = Sightings(record, _steps(device, record.found))
    return replace(record, application_part=seen.part_seen())


def _steps(device: Device, model: Model) -> list[float]:
    readings = device.signals.readings if device.signals else ()
    steps = [abs(readings[column].step) for column in reading_columns(device, model)]
    return steps or [0.0] * len(model.outputs)


def _has_room(device: Device, model: Model) -> bool:
    try:
        network = compile_model(model)
        words = len(network.image) - (-len(describe(network.model)) // 4)
        device.info.check_room(network, words, None)
        device.check_room_to_store(model)
        device.check_room_to_learn(model)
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
            device.check_room_to_learn(model)
        except StopsLearningError as error:
            return inconclusive(f"Nothing was stored, as {error}.")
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
    record: Record, device: Device, live: LiveVerdict, progress: Progress
) -> tuple[Record, Check, LiveVerdict]:
    """Set the application's sensors to the points', where a limit of its own may show."""
    by_size = np.argsort(record.references[:, 0])
    rows = np.sort(by_size[spaced(len(by_size), _MOST_REPLAYED)])
    travel, loop = Travel.of_run(record), HysteresisLoop.of(Domain(record.found))
    travel = travel[rows].shortened(loop.signal) if travel and loop else None
    path = travel.path if travel else record.inputs[rows]
    replay = verify_live(device, path, at_rest=True, progress=progress)
    if not replay.passed or replay.outputs is None or (model := live.model) is None:
        return record, PASSED, replay
    outputs = replay.outputs[travel.rows] if travel else replay.outputs
    errors = formula.difference(model, outputs, record.references[rows])
    inside = in_range(model, record.inputs[rows], travel)
    check = Check.of_all(
        _within_tolerance(record, rows[inside].tolist(), errors[inside], _OWN_READING)
    )
    if len(rows) == len(record.points) and np.isfinite(outputs).all():
        record = replace(record, replayed=outputs.tolist())
    return record, check, live


def _watch(
    record: Record, seen: Sightings, live: LiveVerdict, look: Callable[[int], LiveVerdict] | None
) -> tuple[LiveVerdict, list[Check]]:
    """For an application whose sensors can't be set. `look` watches it at a point applied again."""
    assert live.model
    if checks := list(seen.faults()):
        return live, checks
    if record.new_model is None and len(seen.rows):
        errors = formula.difference(live.model, seen.shown, record.references[seen.rows])
        checks += _within_tolerance(record, seen.rows.tolist(), errors, _OWN_READING)
        if len(seen.rows) >= FEWEST_PLACES:  # The very model that is left was seen at work.
            return replace_fields(live, unchecked=None), checks
    positions = Domain(live.model).positions
    for row in seen.in_doubt() if record.new_model else []:
        if (live := look(row) if look else live).failure:
            return live, checks
        watched = positions(np.vstack([record.inputs[row], *live.sensors]))
        if not (np.abs(watched[1:] - watched[0]).max(axis=1) <= SAME_PLACE).any():
            where = wording.point_name(record.points, row)
            words = f"The application was off at {where} as found, and was not seen there as left."
            checks.append(inconclusive(words))
    return look(_farthest_from_the_last(record)) if live.unchecked and look else live, checks


def _farthest_from_the_last(record: Record) -> int:
    """Of the points that the model has in range, since an application may skip the others."""
    model = from_document(record.new_model) if record.new_model else record.found
    where = Domain(model).positions(record.inputs)
    inside = in_range(model, record.inputs, Travel.of_run(record))
    return int((np.abs(where - where[-1]).sum(axis=1) * inside).argmax())


def _within_tolerance(
    record: Record, rows: Sequence[int], errors: Floats, subject: str
) -> Iterator[Check]:
    """For each output, the worst error at these points, if that is over the tolerance."""
    assert record.findings
    judged, limits = np.isin(rows, record.judged), record.allowed(record.references[rows])
    for index, output in enumerate(record.found.outputs):
        sizes, allowed = np.abs(errors[:, index]), limits[:, index]
        expanded = np.array(record.findings.uncertainties)[rows, index]
        if len(over := np.flatnonzero(judged & (sizes > allowed))):
            worst = over[(sizes - expanded - allowed)[over].argmax()]
            yield (failed if sizes[worst] - expanded[worst] > allowed[worst] else inconclusive)(
                f"{subject.format(output.name)} is off by "
                f"{wording.with_uncertainty(sizes[worst], expanded[worst], output.unit)} at "
                f"{wording.point_name(record.points, rows[worst])}, and the tolerance is "
                f"{wording.error(allowed[worst])}."
            )
