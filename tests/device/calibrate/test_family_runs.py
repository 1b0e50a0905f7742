"""A pass that leans on a family holds beyond its points, and so must all that follows from it."""

import html
import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from msgspec import structs

from rbfhil.api import Terms, calibrate, load_model, open_device, push, roll_back, save_model
from rbfhil.calibrate.archive import Archive
from rbfhil.calibrate.history import standing
from rbfhil.calibrate.sightings import Sightings
from rbfhil.calibrate.simulation import FACTORY_MODEL
from rbfhil.calibrate.validity import validity
from rbfhil.data import write_csv
from rbfhil.deploy import same_bits
from rbfhil.exact.prediction import predict
from rbfhil.train.family.layout import UnitRows
from rbfhil.train.family.learning import learn_family
from support.sensors import bridge_signals

pytestmark = pytest.mark.usefixtures("no_charts")

INNER = np.array([(50, 15), (120, 15), (120, 45), (50, 45), (85, 30)], float)


def grid(pressures, temperatures):
    return np.array([(p, t) for t in temperatures for p in pressures], float)


EVERYWHERE = grid(np.linspace(0, 200, 9), np.linspace(0, 60, 5))


def signals(settings, zero=0.5, gain=0.015):
    inputs = bridge_signals(*settings.T, years=0)
    inputs[:, 0] = inputs[:, 0] * (1 + gain) + zero
    return inputs


@pytest.fixture(scope="module")
def typical():
    rng, count = np.random.default_rng(0), 16
    raw = [signals(EVERYWHERE, *rng.normal(0, [0.4, 0.015]))[:, 0] for _ in range(count)]
    log = UnitRows(
        ("bridge", "mV"),
        [("pressure", "kPa"), ("ambient", "°C")],
        np.tile(EVERYWHERE, (count, 1)),
        np.concatenate(raw) + rng.normal(0, 0.002, count * len(EVERYWHERE)),
        np.repeat(np.arange(count), len(EVERYWHERE)),
        list(map(str, range(count))),
    )
    return replace(load_model(FACTORY_MODEL), family=learn_family(log).family)


def follow(site, typical, inputs, status=0):
    save_model(typical, site.folder / "model.json")
    points = ", ".join(f"{{pressure = {p}, ambient = {t}}}" for p, t in INNER)
    (path := site.folder / "p.toml").write_text(
        f'model = "model.json"\ntolerance = 1\npoints = [{points}]'
    )
    rows = np.column_stack([inputs, INNER[:, 0]])
    write_csv(site.folder / "points.csv", ["bridge", "ambient", "pressure"], rows)
    options = "--procedure", path, "--points", site.folder / "points.csv", "--yes"
    facts = site.facts("calibrate", *options, status=status)
    page = Path(facts["certificate"]).read_text("utf-8")
    return facts, " ".join(html.unescape(re.sub("<[^>]*>", " ", page)).split())


def worst(model):
    return np.abs(predict(model, signals(EVERYWHERE)).outputs[:, 0] - EVERYWHERE[:, 0]).max()


def test_a_pass_says_what_it_leans_on_and_is_kept_and_rolled_back(site, typical):
    facts, page = follow(site, typical, signals(INNER))
    assert (facts["verdict"], facts["family_units"]) == ("adjusted", 16)
    assert "0 to 200 kPa, ambient 0 to 60 °C, leaning on a family of 16 units" in page
    assert "Between and beyond them this unit was not measured" in page
    assert "Family of no. 1: 16 units" in site.run("history").output
    first, records = site.live(), site.folder / "records"
    assert worst(first) < 1 < worst(typical)

    # Its range is wider than the family's, which then speaks for no more than it did.
    wider = typical.with_range(typical.input_range[0], typical.input_range[1] + [0, 20])
    with open_device(port=site.emulator.port) as device:
        new = replace(wider, weights=typical.weights * 1.02, family=None)
        kept = push(new, device, keep_calibration=True, records=records, force=True).record
        assert (kept.verdict, kept.family_units) == ("kept", 16)
        assert [(round(e.low), round(e.high)) for e in kept.findings.range] == [(0, 200), (0, 60)]
        assert worst(device.live_model()) < 1
        roll_back(device, records=records, to=facts["id"])
        assert same_bits(device.live_model(), first)
        assert standing(Archive.of(records, device).history()).state == "in date"


def test_a_unit_unlike_its_family_is_told_so(site, typical):
    inputs = signals(INNER)
    inputs[-1, 0] += 0.4
    facts, page = follow(site, typical, inputs, status=1)
    assert (facts["verdict"], facts["family_units"], facts["unlike_family"]) == (
        "inconclusive",
        0,
        True,
    )
    assert f"Family not used. {facts['without_family']}" in page
    assert "leaning" not in page


def test_later_runs_answer_for_its_range_and_not_its_points(site, typical):
    site.store(typical)
    records = site.folder / "records"
    with open_device(port=site.emulator.port) as device:

        def run(settings, zero=0.5, **terms):
            inputs, true = signals(settings, zero), settings[:, :1]
            record = calibrate(device, inputs, true, Terms(1, **terms), records=records)
            assert record.passed, record.reasons
            return record, validity(Archive.of(records, device).history())

        first, _ = run(INNER, family=typical.family)
        around = grid([49, 84, 121], [14, 31, 46])
        _, valid = run(around, adjust="none", range=["50:120", "ambient=15:45"])
        assert valid.calibration.id == first.id
        assert "had pressure 0 to 200 kPa" in valid.explanation()
        again, valid = run(INNER + np.array([20, 0]), family=typical.family, adjust="none")
        assert valid.calibration.id == again.id
        # A tare at its lowest point is one mid-range, where the error may be one of gain.
        _, valid = run(np.array([(70.0, 15)]), zero=0.9)
        assert (valid.calibration, "more than its points account for" in valid.void) == (None, True)


def test_an_application_seen_only_at_its_points_is_said_to_be(site, typical):
    follow(site, typical, signals(INNER))
    (record,) = site.records()
    shown = predict(record.found, record.inputs).outputs.tolist()
    pairs = zip(record.points, shown, strict=True)
    points = tuple(
        structs.replace(point, shown=tuple(row), noise=(0,), unsettled=(0,)) for point, row in pairs
    )
    right = tuple(structs.replace(each, reference=each.shown) for each in points)
    seen = Sightings(structs.replace(record, points=right), [0.0])
    assert re.fullmatch(r"pressure 5\S+ to 12\S+ kPa", seen.part_seen())
    limited = (structs.replace(each, shown=(min(each.shown[0], 120.0),)) for each in points)
    assert list(Sightings(structs.replace(record, points=tuple(limited)), [0.0]).faults())
