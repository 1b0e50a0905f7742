"""One recording, from the first sample to the last."""

import math
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass
from datetime import datetime, timezone
from pathlib import Path

from rbfhil.data.names import split_unit
from rbfhil.errors import CheckFailedError, DeviceError, InputError, RbfhilError, unit_is
from rbfhil.files import MEASUREMENTS, PathLike, check_output
from rbfhil.instruments import Bench, Reading, ReadingError, Reference, open_instrument
from rbfhil.instruments.instrument import Heard
from rbfhil.interrupts import uninterrupted
from rbfhil.link.device import Device
from rbfhil.link.errors import ConnectionLostError
from rbfhil.link.snapshots import Signal, Snapshots
from rbfhil.progress import Progress, silent
from rbfhil.recording.log import Log
from rbfhil.recording.pairing import Pairing, Row
from rbfhil.recording.sampling import Sample, Sampler, open_sensors

SIMULATED_SAMPLES = 600
# Shorter suits a unit that keeps fewer snapshots, and fills the line with empty replies.
_POLL_SECONDS = 0.01
_FIRST_SAMPLE_SECONDS = 120.0
# At the end: for the reading that follows the last sample, or for a unit that has gone quiet.
_LINGER_SECONDS = 2.0


@dataclass(frozen=True)
class Recording:
    """What a log holds."""

    path: Path
    columns: tuple[str, ...]
    samples: int
    seconds: float
    """From the first sample to the last, by the unit's clock."""
    rate: float
    """Samples a second, or 0 if there was only one."""
    dropped: int
    gaps: int
    paired: int | None
    """How many samples have the reference's value beside them. None if there was no reference."""
    unusable_readings: int
    """The reference's readings that were unstable, out of range or errors."""
    reference_problem: str
    """What was wrong with the last of those."""


def record(
    device: Device,
    path: PathLike,
    *,
    samples: int | None = None,
    seconds: float | None = None,
    rate: float | None = None,
    name: str | None = None,
    reference: Reference | None = None,
    targets: Sequence[str] = (),
    simulate: float | None = None,
    force: bool = False,
    progress: Progress = silent,
) -> Recording:
    """Log the sensors of the unit's model `name` to a CSV file that `train` reads.

    It ends after `samples` or `seconds`, or with neither at Ctrl-C. `rate` keeps every so many of
    the unit's samples, to come nearest to that many a second. `targets` names the columns of the
    `reference`, as in "load (g)"; by default they are named as the unit's readings. `simulate`
    sweeps the simulated sensor, aged by that many years, and logs its gauge. An existing file is
    replaced only with `force`. However it ends, the file keeps every sample that had come.
    """
    reference = reference if reference and reference.named else None
    _check_options(samples, seconds, rate, reference, targets, simulate)
    check_output(path, MEASUREMENTS, force=force)
    if simulate is not None and samples is None and seconds is None:
        samples = SIMULATED_SAMPLES
    if name is not None:
        device.select(name)
    columns = [Signal(*split_unit(target.strip())) for target in targets]
    about = {"unit": f"{device.info.unique_id} {device.where}", "started": _now()}
    with ExitStack() as stack:
        bench, heard = None, None
        if simulate is not None:
            bench = Bench(device, simulate)
            stack.enter_context(bench.sweeping())
            columns, about["reference"] = [Signal("pressure", "kPa")], bench.identity
        if reference:
            columns = columns or readings_of(device)
            units = [column.unit for column in columns] or None
            instrument = stack.enter_context(open_instrument(reference, units))
            heard = stack.enter_context(instrument.listening())
            columns = _confirmed(columns, heard, named=bool(targets))
            about["reference"] = instrument.identity or instrument.where
        sensors, poll = open_sensors(device, rate)
        log = stack.enter_context(closing(Log(path, sensors, columns, about, force)))
        run = _Run(poll, Sampler(rate), log, heard, bench, samples, seconds)
        try:
            run.until_done(progress)
        except KeyboardInterrupt:
            if samples or seconds or not log.samples:
                raise KeyboardInterrupt(_kept(log, path)) from None
        except RbfhilError:
            with unit_is(_kept(log, path)):
                raise
    if not log.samples:
        raise DeviceError("the unit's application took no snapshot, so nothing was written")
    if heard and not log.paired:
        why = run.pairing.problem or "no reading came near a sample"
        raise CheckFailedError(f"no sample has a reference value: {why}. {_kept(log, path)}")
    return Recording(
        path=Path(path),
        columns=log.columns,
        samples=log.samples,
        seconds=log.seconds,
        rate=(log.samples + log.dropped - 1) / log.seconds if log.seconds else 0.0,
        dropped=log.dropped,
        gaps=log.gaps,
        paired=log.paired if columns else None,
        unusable_readings=run.pairing.unusable,
        reference_problem=run.pairing.problem,
    )


def _check_options(
    samples: int | None,
    seconds: float | None,
    rate: float | None,
    reference: Reference | None,
    targets: Sequence[str],
    simulate: float | None,
) -> None:
    for option, value in {"samples": samples, "seconds": seconds, "rate": rate}.items():
        if value is not None and not 1e-6 <= value < math.inf:
            raise InputError(f"--{option} must be a number above zero, not {value}")
    if reference and simulate is not None:
        raise InputError("--simulate has a gauge of its own, so it takes no reference instrument")
    if targets and not reference:
        raise InputError("--target names a reference instrument's column, and none is given")
    if isinstance(targets, str) or not all(split_unit(each.strip())[0] for each in targets):
        raise InputError("each target is a name, with its unit if you like: 'load (g)'")


def _now() -> str:
    return datetime.now(timezone.utc).isoformat(timespec="seconds")


def _kept(log: Log, path: PathLike) -> str:
    return f"{path} holds the {log.samples:,} samples so far" if log.samples else "No log was made"


def readings_of(device: Device) -> list[Signal]:
    """What the unit is meant to read, which is what a reference beside it measures."""
    if device.signals and device.signals.readings:
        return list(device.signals.readings)
    declared = device.contract or device.live_model()
    return [Signal(each.name, each.unit) for each in declared.outputs] if declared else []


def _confirmed(columns: list[Signal], heard: Heard, named: bool) -> list[Signal]:
    """Hear the instrument before anything is written. It gives the units that `columns` lacks."""
    readings = _one_by_one(heard)
    first = next(readings)
    if first.problem:
        names = ", ".join(column.name for column in columns)
        hint = f". It is logged as {names}, unless --target says otherwise" if names else ""
        raise ReadingError(first.problem + ("" if named else hint))
    # Of two kinds of line that take turns, chance would choose the one to log.
    if (second := next(readings)).is_other_kind:
        raise ReadingError(second.problem)
    if not columns:
        numbers = [""] if len(first.values) == 1 else range(1, len(first.values) + 1)
        columns = [Signal(f"reference{number}", "") for number in numbers]
    shown = zip(columns, first.units, strict=True)
    return [Signal(column.name, column.unit or unit) for column, unit in shown]


def _one_by_one(heard: Heard) -> Iterator[Reading]:
    while True:
        yield from heard()
        time.sleep(_POLL_SECONDS)


class _Run:
    def __init__(
        self,
        poll: Callable[[], Snapshots],
        sampler: Sampler,
        log: Log,
        heard: Heard | None,
        bench: Bench | None,
        samples: int | None,
        seconds: float | None,
    ) -> None:
        self.pairing = Pairing()
        self._poll, self._sampler, self._log = poll, sampler, log
        self._heard, self._bench = heard, bench
        self._samples, self._seconds = samples, seconds
        self._taken = 0
        self._is_full = self._was_reset = False

    def until_done(self, progress: Progress) -> None:
        started = last_came = time.monotonic()
        try:
            while not self._is_full:
                snapshots = self._next_snapshots()
                now = time.monotonic()
                last_came = now if snapshots else last_came
                with uninterrupted():
                    self._store(self._sampler.add(snapshots, now) if snapshots else [])
                progress(*self._status())
                is_quiet = now - last_came > _LINGER_SECONDS
                if is_quiet and now - started > (self._seconds or math.inf):
                    break
                if last_came == started and now - started > _FIRST_SAMPLE_SECONDS:
                    break
                time.sleep(_POLL_SECONDS)
            deadline = time.monotonic() + _LINGER_SECONDS
            while self.pairing.waiting and time.monotonic() < deadline:
                time.sleep(_POLL_SECONDS)
                with uninterrupted():
                    self._store([])
        finally:
            with uninterrupted():
                self._store(self._sampler.release(), final=True)

    def _next_snapshots(self) -> Snapshots | None:
        try:
            if self._bench and self._was_reset:
                self._bench.start_sweep()
            self._was_reset = False
            return self._poll()
        except ConnectionLostError:  # The device has connected again, and to the same unit.
            self._was_reset = True
            with uninterrupted():
                self._store(self._sampler.release())
                self._sampler.restart()
            return None

    def _store(self, samples: list[Sample], final: bool = False) -> None:
        samples = [sample for sample in samples if self._is_wanted(sample)]
        rows: list[Row]
        if self._heard:
            self.pairing.add(samples, self._heard())
            rows = self.pairing.rows(self._sampler.period, final)
        elif self._bench:
            rows = [(each, (self._bench.swept_pressure(each.sequence),)) for each in samples]
        else:
            rows = [(each, ()) for each in samples]
        self._log.write(rows)

    def _is_wanted(self, sample: Sample) -> bool:
        self._is_full |= self._seconds is not None and round(sample.seconds, 6) >= self._seconds
        if self._is_full:
            return False
        self._taken += 1
        self._is_full = self._taken == self._samples
        return True

    def _status(self) -> tuple[str, int, int]:
        log = self._log
        label = f"{self._taken:,} samples, {log.dropped:,} dropped"
        if self._heard:
            label += f", {log.paired:,} with a reference, {self.pairing.unusable:,} bad readings"
        if self._samples or not self._seconds:
            return label, self._taken, self._samples or 0
        return label, round(1000 * log.seconds), round(1000 * self._seconds)
