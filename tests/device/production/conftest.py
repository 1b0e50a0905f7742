from contextlib import ExitStack, contextmanager

import numpy as np
import pytest

from rbfhil.boards import emulate
from rbfhil.calibrate.procedure import load_procedure
from rbfhil.connect import open_device
from rbfhil.instruments.opening import OpenSources, left_safe
from rbfhil.instruments.sources import Source
from rbfhil.link.device import Device
from rbfhil.production.fixture import Fixture
from rbfhil.production.lot_logging import record_lot
from rbfhil.production.simulation.sources import SimulatedClock, SimulatedGauge, SimulatedSource
from rbfhil.production.station import run_lot
from support.station import POINTS, feeling, write_procedure


class PromptSource(SimulatedSource):
    """It arrives at once, and keeps a log. `before` is called with each value, and may raise."""

    def __init__(self, name, soak, floor):
        stated = Source(sets=name, read="?", soak=soak)
        super().__init__(name, stated, [point[name] for point in POINTS], floor.clock, False)
        self._floor, self._lag, self.before = floor, 1e-9, lambda value: None

    def set(self, value):
        self.before(value)
        self._floor.moves.append((self.source.sets, value))
        super().set(value)

    def make_safe(self):
        self._floor.moves.append((self.source.sets, "safe"))
        super().make_safe()


class Floor:
    """Emulated units on a simulated bench. `faults` has, by a unit's port, what it makes of its
    sensors' values."""

    def __init__(self, folder, stack):
        self.folder, self.records, self._stack = folder, folder / "records", stack
        self.clock, self.moves, self.news, self.faults = SimulatedClock(), [], [], {}
        self.pressure, self.chamber = PromptSource("pressure", 10, self), PromptSource("ambient", 600, self)
        self.gauge = SimulatedGauge([self.pressure], self.clock, np.random.default_rng(0))
        self.keys = {"settle": 1.0, "lag": 0.5}

    def units(self, count, **options):
        return [self._stack.enter_context(emulate("native", **options)) for _ in range(count)]

    def sense(self):
        felt = feeling(lambda _: (self.pressure.felt, self.chamber.felt))
        return lambda unit: self.faults.get(unit.channel.port.name, np.asarray)(felt(unit))

    def run(self, units, log=None, **options):
        self.moves.clear()
        procedure = load_procedure(write_procedure(self.folder / "procedure.toml", **self.keys))
        with ExitStack() as stack:
            opened = (open_device(port=unit.port, patience=1) for unit in units)
            devices = {u.port: stack.enter_context(d) for u, d in zip(units, opened, strict=True)}
            fixture = Fixture(devices, self._open_sources, self.clock)
            if log:
                return record_lot(fixture, procedure, log, tell=self.news.append, **options)
            return run_lot(
                fixture, procedure, records=self.records, tell=self.news.append, **options
            )

    def pressures(self):
        return [value for name, value in self.moves if name == "pressure" and value != "safe"]

    def at_move(self, number, deed):
        """Do this once, before the pressure is set for that time in a run, from 1."""

        def before(_):
            if len(self.pressures()) + 1 == number:
                self.pressure.before = lambda _: None
                deed()

        self.pressure.before = before

    @contextmanager
    def _open_sources(self, outputs, units):
        assert list(outputs) == ["pressure"]
        with left_safe([self.pressure, self.chamber]):
            yield OpenSources((self.pressure, self.chamber), self.gauge)


@pytest.fixture
def floor(tmp_path, monkeypatch):
    """Certificates and their charts are left out, as they would take most of the time."""
    monkeypatch.setattr("rbfhil.calibrate.run.write_certificate", lambda path, *_: path.touch())
    with ExitStack() as stack:
        floor = Floor(tmp_path, stack)
        monkeypatch.setattr(Device, "sense", floor.sense())
        yield floor
