"""Emulated units on a simulated bench. Their flash is kept, so that a lot can be resumed."""

import hashlib
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace
from pathlib import Path

import numpy as np
from msgspec import structs

from rbfhil import boards
from rbfhil.arrays import Floats
from rbfhil.calibrate.prescribed import name_among
from rbfhil.calibrate.procedure import Procedure
from rbfhil.connect import ConnectedDevice
from rbfhil.errors import InputError
from rbfhil.files import PathLike, write_atomically
from rbfhil.instruments.opening import OpenSources, left_safe
from rbfhil.instruments.settling import SETTLE_SECONDS
from rbfhil.instruments.sources import check_limits
from rbfhil.link.channel import PATIENCE_SECONDS, Channel
from rbfhil.link.port import BAUD, Port
from rbfhil.link.snapshots import Signals, Snapshots
from rbfhil.link.traffic import Traffic
from rbfhil.production.fixture import Fixture
from rbfhil.production.simulation import sensors
from rbfhil.production.simulation.sensors import SensorMaker, SimulatedSensor
from rbfhil.production.simulation.sources import (
    CONTROLLER_LAG,
    SimulatedClock,
    SimulatedGauge,
    SimulatedSource,
)

MOST_UNITS = 48
"""Each takes two processes and four open files, and macOS allows a program 256 of those."""

_FINISHED = "finished"


class SimulatedUnit(ConnectedDevice):
    """Real firmware, whose sensors the host simulates."""

    def __init__(
        self,
        channel: Channel,
        sensor: SimulatedSensor,
        settings: Sequence[SimulatedSource],
        random: np.random.Generator,
    ) -> None:
        self.sensor, self._settings, self._random = sensor, settings, random
        self._has_just_sensed = False
        super().__init__(channel, "a simulated fixture")

    @property
    def signals(self) -> Signals | None:
        """The application is a pressure gauge, and is checked only with such a sensor."""
        return super().signals if self.sensor.suits_application else None

    def sense(self) -> Floats:
        self._has_just_sensed = True
        exact = self.sensor.exact(np.array([source.felt for source in self._settings]))
        return exact + self.sensor.noise * self._random.standard_normal(len(exact))

    def poll_snapshots(self) -> Snapshots:
        """None go with a simulated reading, since the application did not see that."""
        is_beside_a_reading, self._has_just_sensed = self._has_just_sensed, False
        if not (is_beside_a_reading and self._watcher):
            return super().poll_snapshots()
        signals = self._watcher.signals
        sensed, read = (np.empty((0, len(each))) for each in (signals.sensors, signals.readings))
        return Snapshots(np.empty(0, np.int64), np.empty(0), sensed, read)


@contextmanager
def simulated_fixture(
    procedure: Procedure,
    count: int,
    records: PathLike,
    board_name: str = "native",
    seed: int | None = None,
    recording: bool = False,
) -> Iterator[Fixture]:
    """It opens none of the procedure's ports and runs none of its programs.

    The units' flash is kept under `records`. The same `seed` gives the same units again.
    By default they are new, unless the last such block ended with an error. Those of a `recording`
    are never those of a lot.
    """
    if not 1 <= count <= MOST_UNITS:
        raise InputError(f"--simulate takes 1 to {MOST_UNITS} units, not {count}")
    if seed is not None and not 0 <= seed < 2**32:
        raise InputError(f"--seed is a whole number from 0 to {2**32 - 1}")
    document = procedure.document
    clock = SimulatedClock(document.settle or SETTLE_SECONDS)
    check_limits(document.sources, document.points)
    outputs, conditions, make_sensor = _product_of(procedure)
    stated = {source.sets: source for source in document.sources}
    logged = (
        [each.name for each in procedure.model.outputs if each.logarithmic]
        if procedure.model
        else []
    )
    sources = {
        name: SimulatedSource(
            name,
            stated.get(name),
            [p[name] for p in document.points],
            clock,
            name not in outputs,
            name in logged,
        )
        for name in document.points[0]
    }
    board = boards.find_board(board_name)
    folder, seed = _folder_of(records, seed, board.name, procedure, recording)

    def random_for(slot: int) -> np.random.Generator:
        return np.random.default_rng([seed, recording, slot])

    @contextmanager
    def open_sources(names: Sequence[str], _: Mapping[str, str]) -> Iterator[OpenSources]:
        controllers = tuple(sources.values())
        gauge = SimulatedGauge([sources[name] for name in names], clock, random_for(0))
        if procedure.laboratory and procedure.laboratory.references:
            gauge.identity = ""  # It stands in for one of those, and must not contradict them.
        with left_safe(controllers):
            yield OpenSources(controllers, gauge)

    settings = [sources[name] for name in (*outputs, *conditions)]
    with ExitStack() as opened:
        units = {}
        for slot in range(1, count + 1):
            channel = opened.enter_context(_emulated(board, folder / f"{slot}.state"))
            random = random_for(slot)
            unit = SimulatedUnit(channel, make_sensor(random), settings, random)
            if recording and procedure.model:  # The log's columns are named after its inputs.
                procedure.prepare(unit)
            units[f"simulated-{slot}"] = unit
        yield Fixture(units, open_sources, clock, simulated=True)
    write_atomically(folder / _FINISHED, "")


def for_simulated_log(procedure: Procedure) -> Procedure:
    """The default `lag` is for a probe in a bath. Here it would log the same rows, ten times as
    slowly. A lot keeps it, since the wait bears on the verdicts."""
    if procedure.document.lag is not None:
        return procedure
    return replace(procedure, document=structs.replace(procedure.document, lag=CONTROLLER_LAG))


@contextmanager
def _emulated(board: boards.Board, state: Path) -> Iterator[Channel]:
    with (
        closing(Traffic(None)) as traffic,
        boards.emulate(board.manifest, state=state) as emulator,
        closing(Port(lambda: emulator.port, BAUD)) as port,
    ):
        channel = Channel(port, traffic, PATIENCE_SECONDS, emulator.failure)
        try:
            yield channel
        finally:
            channel.disconnect()


def _product_of(procedure: Procedure) -> tuple[list[str], list[str], SensorMaker]:
    """The points' names for the outputs and for the conditions, and what makes each sensor."""
    model, points = procedure.model, procedure.document.points
    if model is None:
        names = [name_among(name, dict.fromkeys(points[0], "")) for name in sensors.BRIDGE_SETTINGS]
        if None in names:
            raise InputError(
                f"{procedure.mark.name} names no model, so --simulate has only its own pressure "
                "sensors. Their points give pressure (in kPa) and ambient (in °C)"
            )
        return [str(names[0])], [str(names[1])], sensors.bridge
    outputs = [item.name for item in model.outputs]
    given = [item.name in points[0] and item.name not in outputs for item in model.channels]
    conditions = [item.name for item, is_set in zip(model.channels, given, strict=True) if is_set]
    settings = np.array([[point[name] for name in (*outputs, *conditions)] for point in points])
    if sensors.is_of_the_bridge(model, settings):
        return outputs, conditions, sensors.bridge
    if all(given):
        raise InputError(
            "the points give every input of the model, so no sensor is left to simulate"
        )
    make = sensors.from_family if model.family else sensors.from_curve
    return outputs, conditions, make(model, np.array(given))


def _folder_of(
    records: PathLike, seed: int | None, board: str, procedure: Procedure, recording: bool
) -> tuple[Path, int]:
    """Where the units' flash is kept, and their seed. Both are in the folder's name."""
    root, mark = Path(records) / "simulated-units", procedure.mark
    kind = hashlib.sha256(repr((board, mark.sha256, mark.files, recording)).encode()).hexdigest()[
        :8
    ]
    if seed is None:
        found = (re.fullmatch(r"seed-(\d+)-(\w+)", path.name) for path in root.glob("seed-*"))
        used = {(int(each[1]), each[2]): root / each[0] for each in found if each}
        open_ones = (
            n for (n, k), at in used.items() if k == kind and not (at / _FINISHED).exists()
        )
        seed = max(open_ones, default=max((n for n, _ in used), default=0) + 1)
    return root / f"seed-{seed}-{kind}", seed
