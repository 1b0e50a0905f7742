"""Two sensors with one contract, `pa` and `pb`, which new firmware calls `pc` and `pd`."""

import json

import numpy as np
import pytest

from rbfhil.api import emulate, predict, save_model
from support.applications import SOC, build_twins

from .conftest import Site

pytestmark = pytest.mark.usefixtures("no_charts")

OFFSETS = {"pa": 3, "pb": -2}
INPUTS = np.array([[3.1, 0.2], [3.6, 1.5], [4.1, 2.8]])


@pytest.fixture
def renamed(tmp_path, cli):
    save_model(SOC, tmp_path / "new.json")
    state = tmp_path / "unit.state"
    with emulate("native", firmware=build_twins("pa", "pb"), state=state) as emulator:
        site = Site(emulator, tmp_path, cli)
        for name, offset in OFFSETS.items():
            site.facts(
                "calibrate", *site.points(SOC, 1, offset)[:3], "0.5", "--yes", "--name", name
            )
    with emulate("native", firmware=build_twins("pc", "pd"), state=state) as emulator:
        yield Site(emulator, tmp_path, cli)


def push(site, name, *options):
    return site.run("push", site.folder / "new.json", "--name", name, *options)


def keep(site, name, old=None):
    return push(site, name, "--keep-calibration", *(["--renamed-from", old] if old else []))


def reads_as(site, name, sensor):
    errors = predict(site.live(name), INPUTS).outputs - predict(SOC, INPUTS).outputs
    return np.abs(errors - OFFSETS[sensor]).max() < 0.5


def states(site, status=None):
    """With no exit status, by the records alone."""
    if status is None:
        facts = json.loads(site._cli("history", *site.options[2:], "--json").stdout)
    else:
        facts = site.facts("history", status=status)
    return {each["name"]: each["state"] for each in facts["units"]}


@pytest.mark.parametrize(("first", "second"), [("pa", "pb"), ("pb", "pa")])
def test_each_gets_the_calibration_that_the_user_names(renamed, first, second):
    site = renamed
    assert states(site, 1) == {"pc": "DORMANT", "pd": "DORMANT"}
    assert "--renamed-from pa or --renamed-from pb" in keep(site, "pc").stderr
    assert keep(site, "pc", first).exit_code == 0
    assert states(site, 1) == {"pc": "in date", "pd": "DORMANT"}
    assert states(site)[second] == ("SET ASIDE" if second == "pa" else "in date")
    for name, old in ("pd", first), ("pd", "pc"), ("pc", second):
        assert keep(site, name, old).exit_code == 2
    assert keep(site, "pd", second).exit_code == 0
    assert reads_as(site, "pc", first)
    assert reads_as(site, "pd", second)
    assert states(site, 0) == states(site) == {"pc": "in date", "pd": "in date"}


def test_a_push_voids_the_dormant_calibration_that_it_replaces(renamed):
    site = renamed
    assert push(site, "pc", "--force").exit_code == 0
    assert states(site) == {"pa": "calibration void", "pb": "in date"}
    refused = keep(site, "pd", "pa")
    assert (refused.exit_code, "rollback" in refused.stderr) == (2, False)
    assert "--renamed-from pa or --renamed-from pb" in keep(site, "pd").stderr
    assert keep(site, "pc", "pb").exit_code == 0
    assert push(site, "pd", "--force").exit_code == 0  # What it replaces is only a copy.
    assert states(site) == {"pa": "calibration void", "pc": "in date"}
    assert reads_as(site, "pc", "pb")


def test_the_advice_to_roll_back_names_the_model(renamed):
    site = renamed
    assert keep(site, "pd", "pb").exit_code == push(site, "pd", "--force").exit_code == 0
    advice = site.run("history", "--name", "pd").stdout.split("`rbfhil ")[1].split("`")[0]
    site.facts(*advice.split())
    assert reads_as(site, "pd", "pb")
