"""Measures a point at the bench: the unit's sensors, its own reading, and the reference."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from rbfhil.calibrate.domain import SAME_PLACE, Domain, indications, steady_readings
from rbfhil.calibrate.points import too_low
from rbfhil.calibrate.record import Point, Recheck, Record, Setpoint
from rbfhil.calibrate.taking import STILL_THERE, PointTaker, Taken
from rbfhil.calibrate.typos import doubts
from rbfhil.calibrate.wording import readings, setting, signed
from rbfhil.cli.console import Console, say
from rbfhil.data import parse_number
from rbfhil.errors import CheckFailedError, InputError
from rbfhil.instruments import Bench, Instrument
from rbfhil.instruments.clock import Clock
from rbfhil.instruments.settling import Settled
from rbfhil.link.device import Device
from rbfhil.model import formula
from rbfhil.model.model import Output
from rbfhil.report.chart import axis_label


@dataclass(frozen=True)
class Rig:
    """How points are measured."""

    device: Device
    console: Console
    seconds: float
    lag: float | None
    instrument: Instrument | None = None
    bench: Bench | None = None

    def apply(self, record: Record, index: int) -> None:
        point, domain = record.points[index], Domain(record.found)
        if self.bench:
            self.bench.apply(point.reference[0], point.inputs[1])
        else:
            where = setting(domain, Setpoint(point.reference, point.inputs))
            self.console.ask(f"To check the application, apply {where}. Then press Enter>")
            say("If it then waits for the sensors to move, change what is applied.")

    def measure_as_left(self, record: Record) -> Iterator[Recheck]:
        return Gauge(self, record).measure_as_left(record)


class Gauge(PointTaker):
    """A rig, set up for one run and the model that is live in it."""

    def __init__(self, rig: Rig, record: Record) -> None:
        super().__init__(rig.device, record, rig.seconds, rig.lag)
        self._rig, self._console = rig, rig.console

    def measure(self, record: Record, suggested: Setpoint) -> Point | None:
        """None if the technician gives it up."""
        model, bench, instrument = self.live, self._rig.bench, self._rig.instrument
        gauge = bench.apply(suggested.outputs[0], suggested.inputs[1]) if bench else None
        say(f"Waiting for the sensors{' and the reference' * bool(instrument)} to settle...")
        taken = self._take(instrument)
        outputs = indications(model, taken.inputs)[0]
        sensors = readings(model.channels, taken.settled.inputs)
        say(f"The unit reads {readings(model.outputs, outputs)} ({sensors}).")
        if gauge is not None:
            say(f"The simulated gauge shows {gauge:g}.")
        return self._believed_point(record, taken)

    def measure_as_left(self, record: Record) -> Iterator[Recheck]:
        """Every point again, if that was asked for or the bench can set them. Otherwise the last
        one, which is most likely still applied."""
        rig, done = self._rig, {recheck.index for recheck in record.rechecks}
        everywhere = record.recheck == "all" or (rig.bench and not rig.instrument)
        say("", "Measuring the unit as left.")
        for index in range(0 if everywhere else len(record.points) - 1, len(record.points)):
            # Someone may have taken the last point away while the run was interrupted.
            asks = not rig.bench and (record.recheck == "all" or record.interrupted)
            while index not in done:
                answer = self._apply_again(record, index) if asks or rig.bench else ""
                if answer == "done":
                    return
                try:
                    recheck = None if answer == "skip" else self._recheck(record, index)
                except CheckFailedError as error:
                    say(f"Point {index + 1} was not measured again: {error}.")
                    if asks:
                        continue
                    recheck = None
                done.add(index)
                if recheck:
                    errors = np.subtract(recheck.reading, recheck.point.reference)
                    reading = readings(self.live.outputs, recheck.reading)
                    say(f"  {index + 1}: {reading}, error {', '.join(map(signed, errors))}")
                    yield recheck

    def _apply_again(self, record: Record, index: int) -> str:
        point = record.points[index]
        if self._rig.bench:
            self._rig.apply(record, index)
            return ""
        where = setting(self.domain, Setpoint(point.reference, point.inputs))
        cost = ", which rules out a PASS" * (record.recheck == "all")
        question = f"Apply {where} again. Enter measures; or type skip or done{cost}>"
        while (answer := self._console.ask(question).lower()) not in ("", "skip", "done"):
            pass
        return answer

    def _recheck(self, record: Record, index: int) -> Recheck | None:
        model, earlier, rig = self.live, record.points[index], self._rig
        taken = self._take(rig.instrument or rig.bench)
        settled = taken.settled
        # An instrument says what is applied. Without one, only the unit itself can.
        if settled.reference:
            applied, before = settled.reference.mean, np.array(earlier.reference)
        else:
            applied, before = steady_readings(model, np.vstack([taken.inputs, earlier.inputs]))
        has_new_value = settled.reference is not None or record.recheck == "all"
        near = STILL_THERE * self.steady_enough(np.array(earlier.reference))
        moved = np.abs(formula.difference(model, applied, before))
        if (moved > (SAME_PLACE * self.domain.spans_at(before) if has_new_value else near)).any():
            raise CheckFailedError("it is not what is applied now")
        if settled.reference or not has_new_value:
            true = tuple(applied.tolist()) if settled.reference else earlier.reference
            point: Point | None = taken.point(true)
        else:
            point = self._believed_point(record, taken)
        return taken.recheck(index, point) if point else None

    def _believed_point(self, record: Record, taken: Taken) -> Point | None:
        while (reference := self._reference(taken.settled)) is not None:
            point = taken.point(reference)
            found = list(doubts(self.domain, record, point, self.allowed(np.array(reference))))
            if why := too_low(self.live, reference):
                say(
                    f"This point has {why}."
                    + " To give it up, type skip." * (not taken.settled.reference)
                )
            elif not found or self._console.agree(" ".join([*found, "Keep it?"])):
                return point
            if taken.settled.reference:
                break
        return None

    def _take(self, instrument: Instrument | None) -> Taken:
        return self.take(instrument, lambda status: say(f"  {status}"), Clock())

    def _reference(self, settled: Settled) -> tuple[float, ...] | None:
        if settled.reference:
            return tuple(settled.reference.mean.tolist())
        values = []
        for output in self.live.outputs:
            if (value := self._typed(output)) is None:
                return None
            values.append(value)
        return tuple(values)

    def _typed(self, output: Output) -> float | None:
        question = f"Reference {axis_label(output.name, output.unit)}:"
        while (answer := self._console.ask(question)).lower() != "skip":
            # Nobody types thousands marks, and a value that is 1,000 times off gets queried.
            number = answer if "." in answer else answer.replace(",", ".")
            try:
                return parse_number(number.removesuffix(output.unit))
            except InputError as error:
                say(f"{error}. To give this point up, type skip.")
        return None
