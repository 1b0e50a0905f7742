"""A table on a running unit, by the commands that a user would give."""

import html
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from rbfhil.api import fit, plan, save_model, station
from rbfhil.calibrate.updates import write_updates
from rbfhil.data import write_csv
from rbfhil.deploy import same_bits
from rbfhil.model.file import from_document
from rbfhil.model.model import Input
from support.families import PRODUCTS
from support.table_sensors import largest_miss, nearest_table

pytestmark = pytest.mark.usefixtures("no_charts")

VOLTS = Input("volts", 0, 1, 0, 8)
DENSE = np.linspace(0, 8, 2001)[:, None]


def nominal(volts):
    return 10 * volts


def unit(volts):
    return 1 + 9.8 * volts + 0.1 * volts * (8 - volts)


@pytest.fixture
def calibrated(site):
    """A straight line of two knots, on a bowed unit."""
    line = site.store(nearest_table(nominal, (VOLTS, 8)))
    volts, path = np.linspace(0, 8, 9), site.folder / "points.csv"
    write_csv(path, ["volts", "value"], np.column_stack([volts, unit(volts)]))
    return line, site.facts("calibrate", "--points", path, "--tolerance", "0.2", "--yes")


def test_a_table_gains_knots_and_is_rolled_back(site, calibrated):
    line, facts = calibrated
    assert facts["verdict"] == "adjusted"
    assert largest_miss(site.live(), unit, DENSE) < min(0.02, facts["as_left"])
    page = " ".join(html.unescape(Path(facts["certificate"]).read_text("utf-8")).split())
    assert f"turns a table of 2 entries into a table of {site.live().size} entries" in page
    assert site.run("history").exit_code == 0
    undone = site.run("rollback", "--yes")
    assert undone.exit_code == 0, undone.output
    assert same_bits(site.live(), line)


@pytest.mark.usefixtures("calibrated")
def test_a_calibration_is_kept_from_table_to_table_to_gaussians_and_back(site):
    finer = replace(nearest_table(nominal, (VOLTS, 0.125)), fixed=site.live().fixed)
    names = {"input_names": ["volts"], "output_names": ["value"]}
    network = fit(DENSE[::20], nominal(DENSE[::20]), kernel="gaussian", like=finer, **names)
    for model in finer, network, finer:
        save_model(model, site.folder / "new.json")
        kept = site.run("push", site.folder / "new.json", "--keep-calibration")
        assert kept.exit_code == 0, kept.output
        assert (site.records()[-1].verdict, site.live().kernel) == ("kept", model.kernel)
        assert largest_miss(site.live(), unit, DENSE) < 0.05


@pytest.mark.usefixtures("calibrated")
def test_an_update_keeps_to_the_room_that_the_unit_is_known_to_have(site):
    options = {"for_unit": "all", "records": site.folder / "records"}
    written = write_updates(nearest_table(nominal, (VOLTS, 4)), site.folder, **options)
    assert (len(written.files), written.left_out) == (1, {})
    kept = site.records()[-1]
    assert kept.verdict == "kept"
    assert 3 < from_document(kept.new_model).size <= site.live().size


def test_a_station_calibrates_a_familys_table(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    product = PRODUCTS["thermistor"]
    model = product.model(np.random.default_rng(0), 12, kernel="table")
    made = plan(model, product.tolerance)
    assert made.family_units
    save_model(model, "probe.json")
    points = ", ".join(f"{{celsius = {each['celsius']}}}" for each in made.points)
    Path("p.toml").write_text(f'model = "probe.json"\ntolerance = 0.2\npoints = [{points}]')
    (slot,) = station("p.toml", simulate=1, seed=1).slots
    assert slot.verdict == "adjusted", slot.reasons
    assert slot.record.family_units
