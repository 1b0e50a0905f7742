"""Plans, tried on units whose truth the plan doesn't know."""

import json
from dataclasses import replace
from itertools import groupby

import numpy as np
import pytest

from rbfhil.api import InputError, Terms, plan, save_model
from rbfhil.calibrate import load_procedure
from rbfhil.calibrate.decision import decide
from rbfhil.calibrate.domain import errors_of
from rbfhil.fitting.spread import on_a_grid
from rbfhil.model.model import Input, Model, Output
from rbfhil.production import unknown_unit
from rbfhil.production.layout import Layouts
from rbfhil.production.offers import Offer
from rbfhil.production.order import Route
from rbfhil.production.plan import choose
from rbfhil.production.settings import SettingSpace
from support.families import PRODUCTS
from support.sensors import LoadCell, as_points, encoder, fitted

BOX = on_a_grid(np.array([0.0, -20.3]), np.array([200.0, 80.4]), 15)
BRIDGE = fitted(BOX @ [[0.2, 0], [0.03, 1]], BOX[:, :1], (["mv", "celsius"], [("kPa", "")]), 0)
VECTOR = Model(
    tuple(Input(f"raw_{axis}", 0, 1e-3, -1000, 1000, whole=False) for axis in "xyz"),
    tuple(Output(axis, "g", -1, 1) for axis in "xyz"),
    *(np.zeros((0, 3)), np.zeros(0), np.zeros((3, 0)), np.zeros(3), np.eye(3)),
)


@pytest.fixture(autouse=True)
def few_units(monkeypatch):
    monkeypatch.setattr(unknown_unit, "_UNITS", 8)
    monkeypatch.setattr(unknown_unit, "_BATCH", 4)


@pytest.fixture
def load_cell(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    save_model(LoadCell().model(), "model.json")
    return "plan", "model.json", "--tolerance", "1"


def laboratory(path, uncertainty):
    path.write_text(f'[[reference]]\nname = "weights"\nuncertainty = {uncertainty}\n')
    return path


def fewest(model, tolerance, slow=None, **terms):
    terms = Terms(tolerance, **terms)
    space = SettingSpace(model, terms)
    layouts = Layouts(space, unknown_unit.SimulatedUnits(space, terms).priors)
    return Route(space, slow).through(layouts.best(layouts.fewest))


def test_the_procedure_has_the_points_and_units_pass_at_them(cli, load_cell):
    result = cli(*load_cell, "-o", "line/procedure.toml", "--json")
    facts, procedure = json.loads(result.stdout), load_procedure("line/procedure.toml")
    weights = [point["weight"] for point in facts["points"]]
    assert [each.outputs[0] for each in procedure.setpoints] == weights
    assert len(weights) in (5, 6)
    assert all(weight % 50 == 0 for weight in weights)
    assert (weights[0], max(weights)) == (0, 1000)
    assert weights[-1] < 1000  # It comes back, which shows hysteresis.
    assert [offer["count"] for offer in facts["offers"]][-1] == len(weights) + 2
    for seed, errors in enumerate(np.random.default_rng(5).normal(0, [4, 4, 1], (10, 3))):
        unit = LoadCell(*errors)
        decision = decide(procedure.model, unit.points(weights, 0.05, seed), procedure.terms)
        assert not decision.reasons
        assert unit.worst(decision.new_model) < 1
    assert list(plan("model.json", 1).points) == facts["points"]


def test_a_poor_reference_is_named_and_nothing_is_written(cli, load_cell, tmp_path):
    result = cli(*load_cell, "--lab", laboratory(tmp_path / "lab.toml", 1.2), "-o", "p.toml")
    assert result.exit_code == 1
    assert "120% of the tolerance: weights" in result.stdout
    assert not (tmp_path / "p.toml").exists()


def test_a_new_plan_keeps_to_the_procedures_laboratory(cli, load_cell, tmp_path):
    again = *load_cell, "-o", "line/p.toml"
    assert "taken to be exact" in cli(*again).stdout
    laboratory(tmp_path / "lab.toml", 0.1)
    assert cli(*again, "--lab", "lab.toml").exit_code == 0
    assert load_procedure("line/p.toml").laboratory.references[0].uncertainty == 0.1
    assert "another lab" in cli(*again, "--lab", laboratory(tmp_path / "b.toml", 0.2)).stderr
    laboratory(tmp_path / "lab.toml", 1.2)
    assert cli(*again).exit_code == 1


def test_another_file_is_not_replaced(cli, load_cell, tmp_path):
    (tmp_path / "notes.toml").write_text("mine")
    assert cli(*load_cell, "-o", "notes.toml").exit_code == 2
    assert cli(*load_cell, "-o", "model.json", "--force").exit_code == 2
    assert (tmp_path / "notes.toml").read_text() == "mine"


def test_a_family_shortens_the_plan(cli, tmp_path):
    product, rng = PRODUCTS["thermistor"], np.random.default_rng(3)
    save_model(product.model(rng, 24), tmp_path / "model.json")
    command = "plan", tmp_path / "model.json", "-o", tmp_path / "p.toml", "--tolerance"
    counts = []
    for options, words in ((), "family of 24 units"), (["--no-family"], "lean on no family"):
        assert words in cli(*command, product.tolerance, *options).stdout
        procedure = load_procedure(tmp_path / "p.toml")
        assert bool(procedure.terms.family) == (not options)
        baths = np.array([each.outputs for each in procedure.setpoints])
        assert (np.diff(baths[:, 0]) > 0).all()
        units = (product.unit(rng).points(baths, rng) for _ in range(8))
        assert sum(not decide(procedure.model, u, procedure.terms).reasons for u in units) >= 7
        counts.append(len(baths))
    assert counts[0] <= 4 < counts[1]
    refused = cli(*command, product.tolerance / 20)
    assert (refused.exit_code, "--no-family" in refused.stdout) == (1, True)


def test_a_bridge_has_its_corners_and_each_temperature_once():
    points = fewest(BRIDGE, 1)
    assert len(points) == 9
    assert {(0, -20), (200, -20), (0, 80), (200, 80)} <= set(map(tuple, points))
    assert [level for level, _ in groupby(points[:, 1])] == [-20, 15, 45, 80]
    assert (points[:, 0] % 10 == 0).all()
    assert (np.diff(fewest(BRIDGE, 1, slow="KPA")[:, 0]) >= 0).all()


@pytest.mark.parametrize(
    "shape",
    [lambda p, t: 2.6 * (p**3 - p), lambda p, t: 2.6 * (t**3 - t)],
    ids=["a cubic", "a cubic along the temperature"],
)
def test_shapes_that_three_levels_hide_do_not_pass_unseen(shape):
    def raw(settings):
        kilopascals, celsius = settings.T
        felt = kilopascals + 2 * shape(kilopascals / 100 - 1, (celsius - 30) / 50)
        return np.column_stack([0.5 + 0.202 * felt + 0.033 * celsius, celsius])

    def is_passed_wrongly(settings):
        decision = decide(BRIDGE, as_points(raw(settings), settings[:, :1]), Terms(1))
        box = on_a_grid(settings.min(axis=0), settings.max(axis=0), 15)
        errors = errors_of(decision.new_model or BRIDGE, raw(box), box[:, :1])
        return not decision.reasons and np.abs(errors).max() > 1

    assert is_passed_wrongly(on_a_grid(BOX.min(axis=0), BOX.max(axis=0), 3))
    assert not is_passed_wrongly(fewest(BRIDGE, 1))


def test_a_range_gives_its_own_ends():
    points = fewest(BRIDGE, 1, range=["20:123", "celsius=23:23"])
    assert (len(points), points[0, 0], points[:, 0].max()) == (5, 20, 123)
    assert set(points[:, 1]) == {23}


def test_an_angle_gets_nine_all_round():
    angles = np.sort(fewest(encoder(), 0.2)[:, 0])
    assert 0 <= angles[0] < angles[-1] < 360
    assert np.diff(angles, append=angles[0] + 360) == pytest.approx([40] * 9, abs=10)


def test_a_vector_gets_its_faces_and_a_tilt():
    points = fewest(VECTOR, 0.01)
    assert np.linalg.norm(points, axis=1) == pytest.approx([1] * 7)
    assert len({tuple(row) for row in points if np.abs(row).max() == 1}) == 6


@pytest.mark.parametrize(
    ("model", "options", "words"),
    [
        (replace(VECTOR, classifies="side"), {}, "classifier"),
        (replace(BRIDGE, horizon=1), {}, "forecast"),
        (BRIDGE, {"slow": "mv"}, "the points give only"),
        (BRIDGE, {"range": ["mv=0:20"]}, "each unit gives another mv"),
        (BRIDGE, {"path": "p.toml"}, "save the model"),
    ],
)
def test_what_cannot_be_planned_is_refused(model, options, words):
    with pytest.raises(InputError, match=words):
        plan(model, 1, **options)


@pytest.mark.parametrize(
    ("shares", "chosen", "seen"),
    [
        ([0.5, 0.955, 0.98, 1, 1, 1], 2, 5),
        ([-1, 1, 1, 1, 1], 1, 4),
        ([0.9, 0.96, 0.95], 1, 3),
        ([0.9, 0.94], None, 2),
    ],
)
def test_the_choice_leaves_a_margin_and_a_spare_point(shares, chosen, seen):
    offers = [Offer(np.zeros((3, 1)), abs(share), 0.5, has_spare=share > 0) for share in shares]
    assert choose(offers) == (offers[:seen], chosen and offers[chosen])
