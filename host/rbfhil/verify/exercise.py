"""Gathers the evidence on an application: watches its sensors, and sets them where it may.

A reading of a model with filters can be judged only once the host knows what they hold. It knows
at once if the unit restarts them for it. Otherwise it waits until they have forgotten the rest.
A restart also begins any warm-up, which is waited out if the application withholds its reading.
A backlash forgets by travel alone, so the host takes it over its range and follows it from there.
A host that only watches waits until the unseen past could move the output by under 0.1% of its
span.
"""

import math
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import cycle

import numpy as np

from rbfhil.arrays import Floats, finite_rows
from rbfhil.exact.prediction import predict
from rbfhil.model.model import Model
from rbfhil.progress import Progress
from rbfhil.verify.application import Application, CannotCheckError
from rbfhil.verify.probes import Probes, settling_samples
from rbfhil.verify.readings import Findings, ReadingCheck, wrong_pace

# Longer gives sensors more time to move and a rare restart more time to show, and holds up a push.
WATCH_SECONDS, WATCH_SECONDS_WITH_FILTERS = 3.0, 20.0
# Longer waits for a slower application's snapshot, and takes longer to report a stopped one.
_PATIENCE_SECONDS = 20.0
# More snapshots would catch a rarer fault, and make every push slower.
_SNAPSHOTS = 16
# More tries would outlast a worse line, and take longer to give up on too shallow a buffer.
_TRIES = 6
# More often would end a slow check sooner after a wrong reading, and slow down a quick one.
_JUDGE_EVERY_SECONDS = 2.0
# A step is held for this share of the settling time: a time constant, so that filters never rest.
_STEP_SHARE = 0.1

_SETTLING = "Waiting for the filters to settle"
_WARMING_UP = "Waiting for the filters to warm up"
_IGNORED = (
    "the application did not take the sensor values that the test set. It must call "
    "rbf_snapshots_inject between reading its sensors and using them"
)
_DROPPED = "the unit overwrote snapshots before the host could read them"
_DEEPER = "Let RBF_SNAPSHOTS keep more snapshots"


class _AlreadyFailedError(Exception):
    """Ends the exercise, since nothing more could change the verdict."""


class Exercise:
    """`seconds` is how long to wait for the sensors to move, or to step them, if not the usual."""

    def __init__(
        self,
        application: Application,
        model: Model,
        previous: Model | None,
        seconds: float | None,
        progress: Progress,
    ) -> None:
        self._application, self._model, self._progress = application, model, progress
        self._check = ReadingCheck(model, application.sensors, application.readings, previous)
        self.probes = Probes(model)
        self._settling = settling_samples(model)
        usual = WATCH_SECONDS_WITH_FILTERS if model.keeps_state else WATCH_SECONDS
        self._seconds = usual if seconds is None else seconds
        self._swing_seconds = WATCH_SECONDS if seconds is None else seconds
        self._patience = _PATIENCE_SECONDS if seconds is None else seconds
        self._patience += 2 * (model.sample_period or 0)
        self._restartable = self._withholds = False
        self._known_from = math.inf  # The row from which the host knows what the filters hold.
        self._next_judged = math.inf
        self.outputs: Floats | None = None
        """The readings for the rows that were given."""

    def run(
        self, rows: Floats | None, stimuli: Sequence[Callable[[], object]], may_be_unused: bool
    ) -> None:
        """With `may_be_unused`, an application that has no reading is not waited for."""
        application = self._application
        application.start_watching()
        self._take(1, "Waiting for the application")
        self._patience = max(self._patience, _PATIENCE_SECONDS)
        for stimulate in stimuli:
            stimulate()
            self._take(2, "Watching the application")
        if application.why_not_settable:
            self._take(_SNAPSHOTS - 1, "Watching the application", self._seconds)
            if not (may_be_unused and self.has_no_reading()):
                self._watch()
            return
        try:
            if self._model.needs_travel:
                self._travel_to(self.probes.middle)
            elif self._settling:
                self._hold(self.probes.middle, 1, at_rest=True)
                self._restartable = application.latest.at_rest
            if self._model.keeps_state and may_be_unused and self.has_no_reading():
                return
            self._set_sensors(rows)
            if self._restartable and (found := self.judge()).withheld and not found.failure:
                self._withholds = True
                self._set_sensors(rows)
        except CannotCheckError:
            with suppress(CannotCheckError):
                self._recover()
            raise
        finally:
            application.release()
        self._recover()

    def has_no_reading(self) -> bool:
        """Whether it showed none at all, though the model would have given one."""
        seen = self._application.seen_samples()
        if not np.isnan(seen.readings).all():
            return False
        flags_a_start = self._model.warm_up or self._model.needs_travel
        starts = seen.gaps | seen.at_rest if flags_a_start else True
        return bool(predict(self._model, seen.inputs, starts=starts).in_range.any())

    def judge(self) -> Findings:
        seen = self._application.seen_samples()
        found = self._check.judge(seen)
        if pace := wrong_pace(self._model, seen):
            return replace(found, failure=pace, doubt=None)
        return found

    def restarts_ruled_out(self, found: Findings) -> float | None:
        """Over how many seconds, for a model with filters."""
        if not self._model.keeps_state or found.failure:
            return None
        application = self._application
        seen = found.restart_would_show * application.period
        return max(seen, application.seconds_without_restart)

    def remedy(self) -> str:
        """What would settle a doubt that is left."""
        if self._application.dropped:
            return f"{_DROPPED.capitalize()}. {_DEEPER}"
        if self._application.why_not_settable:
            how = "from end to end of" if self._model.needs_travel else "within"
            return (
                f"Move the sensors {how} the range while it watches (`verify --live --seconds S` "
                "gives more time), or let a test set them, with RBF_SETTABLE on an open unit"
            )
        return "Check the model's range, and that RBF_SNAPSHOTS shows each signal in fine steps"

    def _watch(self) -> None:
        """Stops as soon as waiting longer could not change the outcome."""
        # The second wait is for a fault so small that the last trace of the past could hide it.
        for samples in (self._settling, 2 * self._settling) if self._settling else ():
            if wrong_pace(self._model, self._application.seen_samples()):
                return
            self._await_unbroken(samples)
            if not self.judge().doubt:
                return
        deadline = time.monotonic() + self._seconds
        while time.monotonic() < deadline and self.judge().doubt:
            left = deadline - time.monotonic()
            self._take(len(self._application), "Waiting for the sensors to move", left)

    def _await_unbroken(self, samples: int) -> None:
        application = self._application
        application.poll(self._patience)  # Time may have passed, and snapshots with it.
        samples += _SNAPSHOTS
        most = len(application) + _TRIES * samples
        while application.unbroken < samples and len(application) < most:
            self._progress(_SETTLING, application.unbroken, samples)
            application.poll(self._patience)

    def _set_sensors(self, rows: Floats | None) -> None:
        self._next_judged = math.inf
        if rows is not None:
            self._replay(rows)
        with suppress(_AlreadyFailedError):
            self._drive()

    def _replay(self, rows: Floats) -> None:
        self.outputs = np.full((len(rows), len(self._model.outputs)), np.nan)
        for row in np.flatnonzero(finite_rows(rows)).tolist():
            if self._model.needs_travel:
                self._hold(rows[row], self._settling + 1, at_rest=False)
                self.outputs[row] = self._application.latest.readings
            else:
                self.outputs[row] = self._rest_at(rows[row])
            self._progress("Running the application", row + 1, len(rows))

    def _drive(self) -> None:
        self._next_judged = time.monotonic() + _JUDGE_EVERY_SECONDS
        points = [*self.probes.extremes, *self.probes.across]
        rests_slowly = self._must_wait or self._withholds or self._model.needs_travel
        for done, values in enumerate(points):
            # Waiting at every probe would take hours, and a limit shows at the extremes.
            if rests_slowly and done >= len(self.probes.extremes):
                self._step_to(values, 1)
            else:
                self._rest_at(values)
            self._progress("Running the application", done + 1, len(points))
        if self._model.keeps_state:
            self._test_filters()
        for _ in range(_TRIES):
            if (telling := self.judge().telling) is None:
                return
            rest, step = telling[:, : len(self._model.channels)]
            self._rest_at(rest)
            self._step_to(step, 1)

    def _test_filters(self) -> None:
        """A restart shows only if it comes while the filters are moving."""
        if self._restartable:
            # A unit that has just started may not have run for as long as its filters remember.
            memory = min(self._settling * self._application.period, self._seconds)
            unproved = memory - self._application.seconds_without_restart
            self._swing(_SNAPSHOTS, max(self._swing_seconds, unproved))
            self._rest_at(self.probes.middle)  # Its snapshot tells of any restart so far.
            if self._application.own_restarts:
                self._swing(self._settling, self._seconds)
        else:
            self._swing(self._settling or _SNAPSHOTS, self._swing_seconds)

    def _swing(self, samples: int, seconds: float) -> None:
        """Step to and fro for both so many samples and so long, not counting what was lost."""
        pair = self.probes.swing()
        each = math.ceil(_STEP_SHARE * min(self._settling or samples, samples))
        if self._restartable:
            self._rest_at(pair[1])
        done, elapsed, failures = 0, 0.0, 0
        for values in cycle(pair):
            count, start = len(self._application), time.monotonic()
            if self._step_to(values, each):
                done, failures = done + len(self._application) - count, 0
                elapsed += time.monotonic() - start
            elif (failures := failures + 1) == _TRIES:
                raise CannotCheckError(f"{_DROPPED}. {_DEEPER}")
            if done >= samples and elapsed >= seconds:
                return
            share = min(done / samples, elapsed / seconds if seconds else 1)
            self._progress("Testing the filters", int(100 * share), 100)

    @property
    def _must_wait(self) -> bool:
        return bool(self._settling) and not self._restartable

    def _rest_at(self, values: Floats) -> Floats:
        """The steady reading for these sensor values."""
        application = self._application
        self._stop_if_failed()
        if self._model.needs_travel:
            return self._travel_to(values)
        if not self._settling:
            sensors, readings = application.set(values)
            self._require_taken(values, sensors)
            if self._model.lags > 1:
                application.start_watching()
                self._take(1, "Running the application")
            return readings
        self._hold(values, self._settling + 1 if self._must_wait else 1, self._restartable)
        self._known_from = len(application) - application.held
        if self._withholds:
            self._hold(values, self._model.warm_up + 1, at_rest=False)
        return application.latest.readings

    def _travel_to(self, values: Floats) -> Floats:
        """By way of a preload, which is made again if the host missed a sample of it."""
        application = self._application
        for _ in range(_TRIES):
            first, *others = *self.probes.preload(values), values
            self._hold(first, self._settling + 1, at_rest=False)
            self._known_from = len(application) - application.held
            for row in others:
                self._hold(row, self._settling + 1, at_rest=False)
            if len(application) - application.unbroken <= self._known_from:
                return application.latest.readings
        raise CannotCheckError(f"{_DROPPED}. {_DEEPER}")

    def _step_to(self, values: Floats, samples: int) -> bool:
        """Whether the host could follow the filters through the step. If not, they rest there."""
        application = self._application
        if self._model.keeps_state:
            self._hold(values, samples, at_rest=False)
            if len(application) - application.unbroken <= self._known_from:
                return True
        self._rest_at(values)
        return False

    def _hold(self, values: Floats, samples: int, at_rest: bool) -> None:
        application = self._application
        application.poll(self._patience)  # So that no gap spans the change.
        application.hold(values, at_rest)
        deadline, most = time.monotonic() + self._patience, len(application) + _SNAPSHOTS
        while application.held < samples:
            if application.held:
                self._require_taken(values, application.latest.inputs)
                self._stop_if_failed()
                if samples > self._settling:
                    self._progress(_SETTLING, application.held, samples)
                elif self._withholds and samples > self._model.warm_up:
                    self._progress(_WARMING_UP, application.held, samples)
            elif len(application) > most and time.monotonic() > deadline:
                raise CannotCheckError(_IGNORED)
            application.poll(self._patience)
        self._require_taken(values, application.latest.inputs)

    def _require_taken(self, values: Floats, sensors: Floats) -> None:
        if not self._application.took(values, sensors):
            raise CannotCheckError(_IGNORED)

    def _stop_if_failed(self) -> None:
        if (start := time.monotonic()) < self._next_judged:
            return
        if self.judge().failure:
            raise _AlreadyFailedError
        now = time.monotonic()
        self._next_judged = now + max(_JUDGE_EVERY_SECONDS, 10 * (now - start))

    def _recover(self) -> None:
        """Filters that the unit does not restart still hold the test's values. Those that it does
        restart must warm up again."""
        self._application.release()
        if self._must_wait or self._withholds:
            self._application.poll(self._patience)
            samples = self._model.warm_up if self._withholds else self._settling
            self._take(samples + 1, "Waiting for the filters to recover")

    def _take(self, count: int, label: str, seconds: float = math.inf) -> None:
        """Wait for `count` more rows, or for `seconds`."""
        application = self._application
        start, deadline = len(application), time.monotonic() + seconds
        while len(application) < start + count and time.monotonic() < deadline:
            self._progress(label, len(application) - start, count)
            application.poll(self._patience)
