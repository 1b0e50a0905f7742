import itertools
from contextlib import ExitStack, contextmanager, nullcontext

import numpy as np
import pytest

from rbfhil.boards import emulate
from rbfhil.calibrate.procedure import load_procedure
from rbfhil.connect import open_device
from rbfhil.instruments import Instrument, Reading
from rbfhil.instruments.clock import Clock
from rbfhil.instruments.opening import OpenSources, left_safe
from rbfhil.instruments.sources import Controller, Source
from rbfhil.link.device import Device
from rbfhil.production.fixture import Fixture
from rbfhil.production.lot_logging import record_lot
from rbfhil.production.station import run_lot
from support.station import feeling, write_procedure


class StillClock(Clock):
    seconds = 0.0

    def now(self):
        return self.seconds

    def sleep(self, seconds):
        self.seconds += seconds


class PromptSource(Controller):
    """It arrives at once, and keeps a log. `before` is called with each value, and may raise."""

    def __init__(self, name, soak, moves):
        super().__init__(
            Source(sets=name, set="{value}", read="?", min=0, max=200, safe=(), soak=soak)
        )
        self.felt, self.before, self._moves = 0.0, lambda value: None, moves

    def start(self):
        """It is always ready."""

    def read(self):
        return self.felt

    def set(self, value):
        self.before(value)
        self._moves.append((self.source.sets, value))
        self.felt = value

    def make_safe(self):
        self._moves.append((self.source.sets, "safe"))
        self.felt = 0.0


class PromptGauge(Instrument):
    def __init__(self, source, clock):
        self._source, self._clock, self.shows = source, clock, float

    def listening(self):
        return nullcontext(
            lambda: [Reading(self._clock.now(), (self.shows(self._source.felt),), ("",), (0.001,))]
        )


class Floor:
    """Emulated units on a simulated bench. `faults` has, by a unit's port, what it makes of its
    sensors' values."""

    def __init__(self, folder, stack):
        self.folder, self.records, self._stack = folder, folder / "records", stack
        self.clock, self.moves, self.news, self.faults = StillClock(), [], [], {}
        self.pressure, self.chamber = (
            PromptSource("pressure", 10, self.moves),
            PromptSource("ambient", 600, self.moves),
        )
        self.gauge = PromptGauge(self.pressure, self.clock)
        self.on_news, self._numbers = lambda text: None, itertools.count()
        self.keys = {"settle": 1.0, "lag": 0.5}

    def units(self, count):
        states = [self.folder / f"{next(self._numbers)}.state" for _ in range(count)]
        return [self._stack.enter_context(emulate("native", state=s)) for s in states]

    def sense(self):
        felt = feeling(lambda _: (self.pressure.felt, self.chamber.felt))
        return lambda unit: self.faults.get(unit.channel.port.name, np.asarray)(felt(unit))

    def run(self, units, log=None, **options):
        self.moves.clear()
        procedure = load_procedure(write_procedure(self.folder / "procedure.toml", **self.keys))
        with ExitStack() as stack:
            opened = (open_device(port=unit.port, patience=1) for unit in units)
            self.devices = {
                u.port: stack.enter_context(d) for u, d in zip(units, opened, strict=True)
            }
            fixture = Fixture(self.devices, self._open_sources, self.clock)
            if log:
                return record_lot(fixture, procedure, log, tell=self._tell, **options)
            return run_lot(fixture, procedure, records=self.records, tell=self._tell, **options)

    def _tell(self, news):
        self.news.append(news.text)
        self.on_news(news.text)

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
    """To save time it has blank certificates, and few readings in a window."""
    monkeypatch.setattr("rbfhil.calibrate.run.write_certificate", lambda path, *_: path.touch())
    monkeypatch.setattr("rbfhil.instruments.settling._READINGS_PER_WINDOW", 9)
    with ExitStack() as stack:
        floor = Floor(tmp_path, stack)
        monkeypatch.setattr(Device, "sense", floor.sense())
        yield floor
