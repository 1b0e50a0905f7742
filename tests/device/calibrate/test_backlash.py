"""The dialogue with a load cell whose readings depend on the way that its load took."""

import re

import numpy as np
import pytest

from rbfhil.calibrate.wording import verdict
from rbfhil.cli.console import Console
from rbfhil.link.device import Device
from support.load_cells import LoadCell, factory_model

pytestmark = pytest.mark.usefixtures("no_charts")
CELL = LoadCell(height=2.0, zero=530)
OPTIONS = (
    "--tolerance",
    "0.6",
    "--settle",
    "0.02",
    "--lag",
    "0.02",
    "--instrument",
    "scale",
    "--yes",
)


class Loader:
    """At each prompt it types the next deed, or applies it: a load, or several in turn, of which
    the host sees each."""

    def __init__(self, monkeypatch):
        self.loads, self.deeds, self._coming = [40.0], [], []
        self._counts = CELL.counts(self.loads)[-1:]
        monkeypatch.setattr(Console, "ask", lambda _, question: self._answer(question))
        monkeypatch.setattr(Device, "sense", lambda _: self._sense())

    def _answer(self, question):
        if question.startswith("Reference"):
            return str(self.loads[-1])
        if isinstance(deed := self.deeds.pop(0), str):
            return deed
        self._coming = np.ravel(deed).tolist()
        return ""

    def _sense(self):
        if self._coming:
            self.loads.append(self._coming.pop(0))
            self._counts = CELL.counts(self.loads)[-1:]
        return self._counts


def test_each_point_has_the_state_that_it_really_had(site, monkeypatch):
    site.store(factory_model())
    loader = Loader(monkeypatch)
    loader.deeds = [100, 0, 10, 30, 95, "undo", 55, (20, 100, 80), "quit"]
    assert site.run("calibrate", *OPTIONS).exit_code == 1
    loader.loads.append(0)  # While nobody watches.
    again = [70, 100, 0, 55, 80, 100, 90, 45, 20]
    loader.deeds = ["y", *again, "done", 100, 0, 10, 30, 55, 80, *again]
    result = site.run("calibrate", *OPTIONS, "--recheck")
    assert result.exit_code == 0, result.output
    (record,) = site.records()
    assert record.findings.directions == (0, -1, 1, 1, -1, -1, 0, 1, -1, 1, 1, 1, -1, -1, -1)
    assert np.abs(CELL.errors(site.live())).max() < 0.6
    assert (len(record.rechecks), record.checks["as left"].finding) == (15, "passed")
    (certificate,) = site.folder.glob("records/*/*.html")
    text = certificate.read_text("utf-8")
    assert verdict(record) in text
    assert re.findall(r">(\d+), preload<", text) == ["1", "7"]
