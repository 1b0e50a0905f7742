"""`station --simulate`, with procedures of users' own."""

import csv
from dataclasses import replace
from pathlib import Path

import numpy as np
import psutil
import pytest

from rbfhil.api import InputError, load_procedure, save_model, station
from rbfhil.calibrate.domain import steady
from rbfhil.instruments.sources import Source
from rbfhil.model.family import Axis, Family, Member
from rbfhil.production.simulation import sensors, simulated_fixture
from rbfhil.production.simulation.sources import SimulatedClock, SimulatedSource
from support.sensors import fitted

GRID = "[grid]\nambient = [25]\npressure = [0, 200]\n"
OWN_SOURCE = """
[[source]]
sets = "ppm"
set = "touch ran {value}"
read = "touch ran"
safe = ["touch ran"]
min = 0
max = 5000
soak = 1000
"""


@pytest.fixture(scope="module")
def gas():
    """Its condition comes before its signal, and neither is a sensor of the firmware."""
    ppm, celsius = (a.ravel() for a in np.meshgrid(np.linspace(0, 5000, 9), [0.0, 25, 50]))
    ratio = np.exp(-ppm / 8000) * (1 + celsius / 1000)
    names = ["celsius", "ratio"], [("ppm", "")]
    return fitted(np.column_stack([celsius, ratio]), ppm[:, None], names, 3)


@pytest.fixture(autouse=True)
def in_a_new_folder(tmp_path, monkeypatch, gas):
    monkeypatch.chdir(tmp_path)
    save_model(gas, "gas.json")
    Path("grid.toml").write_text(GRID)
    Path("gas.toml").write_text(
        'model = "gas.json"\ntolerance = "0.2%fs"\nlag = 1\n'
        f"[grid]\ncelsius = [0, 25, 50]\nppm = [0, 1500, 3500, 5000]\n{OWN_SOURCE}"
        '[[lab.reference]]\nname = "Analyzer"\nserial = "A7"\nuncertainty = 0.5\n'
    )


def test_a_dry_run_touches_no_source_and_resumes_with_the_same_units():
    def interrupt(news):
        if news.text.startswith("Point 3 of"):
            raise KeyboardInterrupt

    before = set(psutil.Process().children(recursive=True))
    with pytest.raises(KeyboardInterrupt):
        station("gas.toml", simulate=1, lot="L", tell=interrupt)
    assert set(psutil.Process().children(recursive=True)) <= before
    assert "UNFINISHED: 0 of 1 passed" in Path("records/lots/L.html").read_text()
    (stopped,) = csv.DictReader(Path("records/lots/L.csv").read_text().splitlines())

    lot = station("gas.toml", simulate=1, lot="L")
    (slot,) = lot.slots
    assert (lot.name, slot.unique_id, slot.verdict) == ("L", stopped["unique_id"], "adjusted")
    # Ten points were left. At two of them only the chamber moves, and its own soak is shorter.
    assert 8 * 1000 < lot.seconds < 12 * 1000
    assert not Path("ran").exists()


def test_each_run_has_new_units_and_a_seed_gives_the_same_again():
    def unit(**options):
        with simulated_fixture(load_procedure("grid.toml"), 1, "records", **options) as fixture:
            (device,) = fixture.units.values()
            return device.info.unique_id, device.sensor.exact(np.array([100.0, 25.0]))[0]

    first, second, logged = unit(), unit(), unit(seed=1, recording=True)
    assert len({*first, *second, *logged}) == 6
    assert unit(seed=1) == first


def test_simulated_rows_and_real_ones_never_share_a_log():
    real = "serial,bridge (mV),ambient (°C),pressure (kPa),test_id\n"
    Path("real.csv").write_text(real)
    with pytest.raises(InputError, match="is a log of real units"):
        station("grid.toml", simulate=1, record="real.csv")
    assert Path("real.csv").read_text() == real


@pytest.mark.parametrize(
    ("text", "options", "words"),
    [
        (GRID, ["--simulate", 0], "1 to 48 units"),
        (GRID, ["--simulate", 49], "1 to 48 units"),
        (GRID, ["--simulate", 1, "--seed", -1], "--seed is a whole number"),
        (GRID, ["--simulate", 1, "--port", "a"], "takes no --port"),
        (GRID, ["--seed", 1], "go with --simulate"),
        ("[grid]\nppm = [0, 1]", ["--simulate", 1], "only its own pressure sensors"),
        (f"[grid]\nppm = [0, 6000]\n{OWN_SOURCE}", ["--simulate", 1], "beyond its limits"),
    ],
)
def test_refusals(cli, text, options, words):
    Path("other.toml").write_text(text)
    result = cli("station", "other.toml", "--record", "log.csv", *options)
    assert (result.exit_code, words in result.output) == (2, True), result.output
    assert not Path("records").exists()


def test_the_units_lag_behind_a_chamber_and_arrive():
    clock = SimulatedClock(window=1)
    chamber = SimulatedSource("t", Source(sets="t", read="a", soak=7), [0, 100], clock, slow=True)
    chamber.set(100)
    clock.sleep(120)
    assert chamber.read() == pytest.approx(100 - 50 / np.e)
    assert 50 < chamber.felt < chamber.read() - 5
    clock.sleep(3000)
    assert (chamber.felt, chamber.source.soak) == (pytest.approx(100), 7)


def test_units_from_a_curve_scatter_about_it(gas):
    make, random = sensors.from_curve(gas, np.array([True, False])), np.random.default_rng(0)
    inputs = np.array([make(random).exact(np.array([2500.0, 25.0])) for _ in range(400)])
    assert set(inputs[:, 0]) == {25}
    errors = steady(gas, inputs)[:, 0] - 2500
    assert abs(errors.mean()) < 4
    assert errors.std() == pytest.approx(0.005 * 5000, rel=0.15)


def test_units_from_a_family_differ_as_its_ordinary_members_do(gas):
    axes = Axis("ppm", (0, 1000, 3000, 5000)), Axis("celsius", (0, 10, 30, 50))
    members = Member("a", (-1,)), Member("b", (0,)), Member("c", (1,)), Member("odd", (50,), True)
    family = Family("ratio", axes, (1.0,) * 16, ((0.1,) * 16,), 1, members, (), (1e-4,) * 16)
    make = sensors.from_family(replace(gas, family=family), np.array([True, False]))
    random = np.random.default_rng(0)
    ratios = [make(random).exact(np.array([2500.0, 25.0]))[1] for _ in range(400)]
    assert (np.mean(ratios), np.std(ratios)) == pytest.approx((1, 0.1), abs=0.015)
