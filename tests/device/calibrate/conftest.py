import itertools
import json
from contextlib import ExitStack

import numpy as np
import pytest

from rbfhil.api import load_model, open_device
from rbfhil.boards import emulate
from rbfhil.calibrate import load_record
from rbfhil.data import write_csv
from rbfhil.deploy import make_live
from rbfhil.model import formula


class Site:
    """A running unit, and the technician's folder."""

    def __init__(self, emulator, folder, cli):
        self.emulator, self.folder, self._cli = emulator, folder, cli
        self.options = ["--port", emulator.port, "--records", str(folder / "records")]

    def store(self, model, stamp=None):
        with open_device(port=self.emulator.port) as device:
            make_live(model, device, stamp)
            return device.live_model()

    def stamp(self):
        with open_device(port=self.emulator.port) as device:
            return device.status().stamp

    def live(self, name=None):
        with open_device(port=self.emulator.port) as device:
            device.select(name)
            return device.live_model()

    def records(self):
        found = map(load_record, self.folder.glob("records/*/*.json"))
        return sorted(found, key=lambda record: record.started)

    def points(self, model, gain=1.05, offset=0.02):
        """The options for eight points along one input, or for a grid over two."""
        steps = np.linspace(*model.input_range, 8 if len(model.inputs) == 1 else 4)
        inputs = np.array(list(itertools.product(*steps.T)))
        rows = np.hstack([inputs, gain * formula.evaluate(model, inputs, starts=True) + offset])
        names = [item.name for item in (*model.inputs, *model.outputs)]
        write_csv(self.folder / "points.csv", names, rows)
        return ["--points", str(self.folder / "points.csv"), "--tolerance", "0.01"]

    def run(self, command, *arguments, **options):
        return self._cli(command, *self.options, *arguments, **options)

    def facts(self, command, *arguments, status=0, **options):
        result = self.run(command, *arguments, "--json", **options)
        assert result.exit_code == status, result.output
        return json.loads(result.stdout)


@pytest.fixture
def site_with(tmp_path, cli):
    """Starts a unit with this firmware. Each has its own id, and all share one folder."""
    states = (tmp_path / f"unit{number}.state" for number in itertools.count())
    with ExitStack() as units:
        yield lambda firmware=None: Site(
            units.enter_context(emulate("native", firmware=firmware, state=next(states))),
            tmp_path,
            cli,
        )


@pytest.fixture
def site(site_with):
    return site_with()


@pytest.fixture
def factory(site, model_file):
    """The handwritten model, live on the site's unit."""
    return site.store(load_model(model_file))


@pytest.fixture
def no_charts(monkeypatch):
    """Drawing takes most of a run's time."""
    monkeypatch.setattr("rbfhil.report.chart.Chart.data_uri", lambda _: "")
