import itertools
import os
import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import pytest

from rbfhil.calibrate.domain import Domain
from rbfhil.calibrate.record import Point
from rbfhil.calibrate.typos import doubts
from rbfhil.cli import console
from support.sensors import LoadCell


@pytest.mark.parametrize(
    ("typed", "hint"),
    [
        (-500, "wrong sign"),
        (5, "decimal mark"),
        (932, "Fahrenheit"),
        (275, "should be near 500"),
        (460, None),
    ],
)
def test_a_slip_is_queried_and_drift_is_not(typed, hint):
    point, no_points = Point((LoadCell().raw(500),), (typed,)), SimpleNamespace(points=())
    found = list(doubts(Domain(LoadCell().model()), no_points, point, np.ones(1)))
    assert hint in found[0] if hint else not found


def test_the_unit_hears_from_the_host_while_a_person_thinks(monkeypatch):
    heard, keyboard = itertools.count(1), os.pipe()

    def condition():
        if next(heard) == 3:
            os.write(keyboard[1], b"caf\xe9\n")

    device = SimpleNamespace(condition=condition, channel=SimpleNamespace(connected=True))
    monkeypatch.setattr(console, "_KEEP_ALIVE_SECONDS", 0.001)
    with os.fdopen(keyboard[0], encoding="utf-8") as stdin:
        monkeypatch.setattr("sys.stdin", stdin)
        assert console.Console(device).ask("Name?") == "caf\N{REPLACEMENT CHARACTER}"
    os.close(keyboard[1])


def test_the_commands_start_without_the_trainer_or_scipy():
    program = "import sys, rbfhil.cli.calibrate, rbfhil.cli.history; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", program], text=True).split()
    assert not {"rbfhil.train", "scipy", "matplotlib"} & set(loaded)
