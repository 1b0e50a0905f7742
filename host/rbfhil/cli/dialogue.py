"""Takes a technician through a calibration, point by point."""

import re
from collections.abc import Iterator
from typing import Literal

import numpy as np
from msgspec.structs import replace

from rbfhil.calibrate.domain import SAME_PLACE, errors_of
from rbfhil.calibrate.loop import HysteresisLoop
from rbfhil.calibrate.prescribed import PrescribedPoints
from rbfhil.calibrate.procedure import Procedure
from rbfhil.calibrate.record import Record, Setpoint, Terms, now
from rbfhil.calibrate.run import Run
from rbfhil.calibrate.setpoints import next_on_loop, next_setpoint
from rbfhil.calibrate.travel import Travel
from rbfhil.calibrate.visit import FRESH, Visit, has_recent_points
from rbfhil.calibrate.wording import GOING, moment, readings, result_lines, setting, signed
from rbfhil.cli.console import Console, say
from rbfhil.cli.measuring import Gauge, Rig
from rbfhil.data.table import count
from rbfhil.errors import CheckFailedError, InputError
from rbfhil.link.errors import ConnectionLostError

_COMMANDS = "Enter measures; or type undo, undo N, list, done or quit."
_ADVICE = {
    "zero": "One point at zero is enough; any others check it.",
    "span": "One point near full scale is enough; any others check it.",
    "zero-span": "A low and a high point are enough; any others check them.",
}
_USUALLY_ENOUGH = 8
_IN_ORDER = (
    "The model has a backlash, so the order counts. Go straight from each point to the next with "
    "no overshoot, and take a point wherever you turn back. The first is only a preload."
)


def open_run(
    visit: Visit, console: Console, terms: Terms, identity: str, recheck: Literal["last", "all"]
) -> Run:
    """Offer to go on with this unit's last run, if it settled nothing. Otherwise begin anew."""
    # Refuse what is wrong before any question.
    visit.checked_terms(replace(terms, laboratory=None))
    earlier = visit.unfinished()
    if earlier and earlier.terms and not earlier.source and has_recent_points(earlier):
        say(
            f"This unit has an {earlier.verdict} run with {count(len(earlier.points), 'point')}, "
            f"begun {moment(earlier.started)} by {earlier.terms.operator}."
        )
        if console.agree("Resume it?", default=now() - earlier.measured < FRESH):
            return visit.measure_on(earlier, terms, identity, recheck=recheck)
        visit.abandon(earlier)
    if not (terms.instrument or identity or (terms.laboratory and terms.laboratory.references)):
        named = console.ask("Reference instrument (for the certificate):")
        terms = replace(terms, instrument=named)
    terms = visit.checked_terms(terms, identity)
    return visit.begin_calibration(terms, identity=identity, recheck=recheck)


class Dialogue:
    def __init__(self, run: Run, rig: Rig, procedure: Procedure | None = None) -> None:
        assert run.record.terms
        self._run, self._terms, self._console = run, run.record.terms, rig.console
        self._gauge = Gauge(rig, run.record)
        self._procedure, self._model = procedure, self._gauge.domain.model
        self._prescribed = PrescribedPoints(self._model, self._terms)
        self._domain = self._prescribed.domain
        self._applied: dict[str, float] = {}
        """The procedure's point that was taken last. Its values have soaked."""

    def hold(self) -> Record:
        """The outcome that the technician settles for. Raises EOFError if they leave first."""
        advice = _ADVICE.get(self._terms.adjust or "", "About ten points are enough.")
        if self._procedure:
            points = count(len(self._procedure.document.points), "point")
            advice = f"{self._procedure.mark.name} has {points}."
        say(f"{advice} Each is saved at once.", _COMMANDS)
        if self._model.needs_travel:
            say(_IN_ORDER)
        self._list()
        wanted = None
        while True:
            self._take_points(wanted)
            try:
                outcome = self._run.assess()
            except InputError as error:
                say(f"These points can't be used: {error}.")
                continue
            if outcome.passed:
                return outcome
            say("", *result_lines(outcome))
            wanted = outcome.findings.wanted if outcome.findings else None
            offer = f", and take one at {setting(self._domain, wanted)}" if wanted else ""
            if not self._console.agree(f"Go back to the points{offer}?", default=True):
                return outcome
            self._list()

    def _take_points(self, wanted: Setpoint | None) -> None:
        """`wanted` is suggested until a point has been taken."""
        may_do = False
        queue = [*wanted.after, replace(wanted, after=())] if wanted else []
        while True:
            record = self._run.record
            inputs = record.inputs.reshape(-1, len(self._model.inputs))
            references = record.references.reshape(-1, len(self._model.outputs))
            taken = len(inputs)
            step = next(iter(self._prescribed.unmet(record.points)), None)
            if step is None:
                looped = next_on_loop(self._domain, self._terms, record.travelled)
                best = next(iter(queue), looped) or next_setpoint(
                    self._domain, self._terms, inputs, references
                )
                is_usual = taken >= _USUALLY_ENOUGH and not looped
                is_enough = may_do or is_usual or self._procedure is not None
                ending = ["All of the procedure's points are taken."] * bool(self._procedure)
                next_words = f"Best next: {setting(self._domain, best)}."
                say("", *ending, next_words + " Or type done." * is_enough)
            else:
                best, queue = self._prescribed.setpoints[step], []
                say("", *self._instructions(step))
            answer = self._console.ask(f"Point {taken + 1}>").lower()
            if answer == "quit":
                raise EOFError
            if answer == "done" and taken:
                return
            if answer == "":
                if not self._try_point(best):
                    continue
                self._note_taken(step)
                if queue:
                    queue, may_do = queue[1:], len(queue) == 1
            elif answer == "list":
                self._list()
            elif undo := re.fullmatch(r"undo\s*(\d{0,6})", answer):
                self._undo(int(undo[1] or taken))
            else:
                say("There is no point yet." if answer == "done" else _COMMANDS)

    def _instructions(self, step: int) -> Iterator[str]:
        """For one of the procedure's points. What is already applied need not soak again."""
        assert self._procedure
        document, known = self._procedure.document, self._procedure.mark.points[step]
        point = document.points[step]
        further = ", ".join(
            f"{name} {value:g}" for name, value in point.items() if name not in known
        )
        where = setting(self._domain, self._prescribed.setpoints[step])
        yield (
            f"Step {step + 1} of {len(document.points)}: {where}"
            + f" ({further})" * bool(further)
            + "."
        )
        for source in document.sources:
            if source.soak and self._applied.get(source.sets) != point[source.sets]:
                wait = f"{source.soak / 60:.3g} min" if source.soak >= 120 else f"{source.soak:g} s"
                yield f"Once {source.sets} is there, let it soak for {wait}."

    def _note_taken(self, step: int | None) -> None:
        self._applied = {}
        if self._procedure and step is not None:
            if step in self._prescribed.unmet(self._run.record.points):
                say(f"That point is kept, but it is not near step {step + 1}.")
            else:
                self._applied = self._procedure.document.points[step]

    def _try_point(self, suggested: Setpoint) -> bool:
        try:
            if point := self._gauge.measure(self._run.record, suggested):
                self._run.add(point)
                self._gauge.note_kept()
                say(self._describe(len(self._run.record.points)))
                return True
            say("The point was not taken.")
        except ConnectionLostError:
            self._gauge.has_lost_track = True
            say("The unit was reset while it measured. Take this point again.")
        except (CheckFailedError, InputError) as error:
            say(f"The point was not taken: {error.args[0]}.")
        return False

    def _undo(self, number: int) -> None:
        if 1 <= number <= len(self._run.record.points):
            self._run.drop(number - 1)
            say(f"Dropped point {number}. The record and the certificate will show that.")
        else:
            say("There is no such point.")

    def _list(self) -> None:
        for number in range(1, len(self._run.record.points) + 1):
            say(self._describe(number))

    def _describe(self, number: int) -> str:
        point, going = self._run.record.points[number - 1], ""
        if travel := Travel.of_run(self._run.record):
            travel = travel[np.array([number - 1])]
            if not (direction := int(HysteresisLoop(self._domain).directions(travel)[0])):
                return f"  {number}: {readings(self._model.outputs, point.reference)}, a preload."
            going = f" {GOING[direction]}"
        inputs, true = np.array([point.inputs]), np.array([point.reference])
        errors = errors_of(self._model, inputs, true, travel)[0]
        within = (np.abs(errors) <= self._gauge.allowed(np.array(point.reference))).all()
        word = "within" if within else "over"
        outside = np.abs(self._domain.fractions(np.array([point.inputs])) - 0.5).max() - 0.5
        beyond = " An input is outside the model's range." if outside > SAME_PLACE else ""
        return (
            f"  {number}: {readings(self._model.outputs, point.reference)}{going}, "
            f"error {', '.join(map(signed, errors))}, {word} tolerance.{beyond}"
        )
