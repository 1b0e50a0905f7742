"""Puts the application under test: its own reading, beside what its live model gives."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from numpy.typing import ArrayLike

from rbfhil.errors import InputError
from rbfhil.link.device import Device
from rbfhil.model.model import Model
from rbfhil.model.tolerance import ToleranceSpec
from rbfhil.progress import Progress, silent
from rbfhil.verify.accuracy import ErrorLimits, Score
from rbfhil.verify.application import Application, CannotCheckError
from rbfhil.verify.exercise import Exercise
from rbfhil.verify.live_verdict import LiveVerdict
from rbfhil.verify.run import given_rows


def verify_live(
    device: Device,
    inputs: ArrayLike | None = None,
    targets: ArrayLike | None = None,
    *,
    name: str | None = None,
    tolerance: ToleranceSpec | None = None,
    max_rmse: ToleranceSpec | None = None,
    seconds: float | None = None,
    at_rest: bool = False,
    previous: Model | None = None,
    stimuli: Sequence[Callable[[], object]] = (),
    progress: Progress = silent,
) -> LiveVerdict:
    """Check that the application's own reading is what its live model gives for its sensors.

    The real sensors are watched, and again after each of `stimuli`, which may move them. That only
    reads, so it works on a locked unit. It waits as long as any filters need, and up to `seconds`
    for the sensors to move. Where the application allows it, the sensors are instead set to each
    row of `inputs`, and to values over the model's range, and stepped for `seconds` to show any
    restart of the filters. A model with filters takes `inputs` only `at_rest`, each row as a steady
    state, and a backlash goes from each to the next. `tolerance` and `max_rmse` bound the readings'
    errors against `targets`. `name` selects one of the unit's models, and `previous` is one that
    was live before, which the readings must not follow.
    """
    if name is not None:
        device.select(name)
    with device.holding():
        model, status = device.live_model(), device.status()
        offered = bool(device.signals and device.signals.readings)
        verdict = LiveVerdict(device.where, device.info, device.name, status, model, due=offered)
        if status.warning or model is None:
            return replace(verdict, failure=status.warning or "the unit has no live model")
        limits = ErrorLimits(model, tolerance, max_rmse)
        inputs, targets = given_rows(model, inputs, targets, limits)
        # Firmware with no contract takes any model, and need not have a use for each.
        may_be_unused = device.contract is None
        try:
            application = Application(device, model)
        except CannotCheckError as reason:
            return replace(verdict, unchecked=str(reason), due=offered and not may_be_unused)
        if inputs is not None:
            _refuse_rows_unless_settable(application, model, at_rest)
        exercise = Exercise(application, model, previous, seconds, progress)
        verdict = replace(verdict, limits=limits)
        try:
            exercise.run(inputs, stimuli, may_be_unused)
        except CannotCheckError as reason:
            verdict = replace(verdict, unchecked=str(reason))
    if not len(application):
        return verdict
    outputs = exercise.outputs
    verdict = replace(verdict, sensors_set=not application.why_not_settable, outputs=outputs)
    if may_be_unused and exercise.has_no_reading():
        unused = "the application makes no reading with this model"
        return replace(verdict, unchecked=unused, due=False)
    verdict = _judged(verdict, application, exercise)
    if outputs is None or targets is None:
        return verdict
    verdict = replace(verdict, errors=Score.of(model, outputs, targets))
    if not verdict.failure and (shortfall := limits.shortfall(outputs, targets)):
        return replace(verdict, failure=shortfall.reason, worst_sample=shortfall.sample)
    return verdict


def _refuse_rows_unless_settable(application: Application, model: Model, at_rest: bool) -> None:
    why = application.why_not_settable
    if not why and (model.lags > 1 or (model.keeps_state and not at_rest)):
        why = "this one keeps a history of its sensors by its own clock"
        if model.needs_travel:
            why = "this one's backlash would not start where the data's did"
    if why:
        raise InputError(f"data can't be run through the application: {why}. Leave the data out")


def _judged(verdict: LiveVerdict, application: Application, exercise: Exercise) -> LiveVerdict:
    found, seen = exercise.judge(), application.seen_samples()
    doubt = found.doubt and f"{found.doubt}. {exercise.remedy()}"
    sensors, readings = seen.inputs[found.compared], seen.readings[found.compared]
    return replace(
        verdict,
        failure=found.failure,
        unchecked=None if found.failure else verdict.unchecked or doubt,
        partial=exercise.probes.part_seen(sensors, readings),
        restarts_ruled_out_seconds=exercise.restarts_ruled_out(found),
        sensors=sensors,
        mismatches=int(found.wrong.sum()),
    )
