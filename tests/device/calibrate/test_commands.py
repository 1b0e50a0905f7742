"""calibrate --points, history and rollback."""

import csv
import itertools
import json
import re
import shutil
from dataclasses import replace
from datetime import date, timedelta
from pathlib import Path

import numpy as np
import pytest

from rbfhil.api import InputError, load_model, open_device
from rbfhil.boards import emulate
from rbfhil.calibrate import load_record
from rbfhil.data import write_csv
from rbfhil.deploy import same_bits
from rbfhil.model.file import from_document
from support.sensors import LoadCell

CASES = Path(__file__).parent
pytestmark = pytest.mark.usefixtures("no_charts")


def test_a_script_calibrates_a_unit_for_good(site, factory):
    facts = site.facts("calibrate", *site.points(factory, 1, 0.05), "--yes")
    assert facts["committed"]
    assert facts["as_found"] == pytest.approx(0.05, rel=1e-4)
    assert facts["as_left"] < 0.002
    assert (facts["tolerance"], facts["adjust"], facts["as_found_verdict"]) == (
        0.01,
        "full",
        "fail",
    )
    assert "PASS" in Path(facts["certificate"]).read_text()
    (record,) = site.records()
    site.emulator.reset()
    assert same_bits(site.live(), from_document(record.new_model))
    assert same_bits(factory, from_document(record.model_as_found))
    assert record.id in site._cli("info", "--port", site.emulator.port).stdout

    again = site.facts("calibrate", *site.points(factory, 1, 0.05001), "--yes")
    assert (again["verdict"], again["committed"]) == ("unadjusted", False)
    assert site.stamp().id == again["id"]


@pytest.mark.parametrize(
    ("offset", "options", "typed", "verdict"),
    [(1, ["--yes"], "", "failed"), (0.02, [], "n\n", "declined"), (0.02, [], "", "declined")],
)
def test_a_run_that_does_not_pass_leaves_its_papers_and_the_unit_as_it_was(
    site, factory, offset, options, typed, verdict
):
    points = site.points(factory, offset=offset)
    facts = site.facts("calibrate", *points, *options, status=1, input=typed)
    assert (facts["committed"], site.records()[0].verdict) == (False, verdict)
    assert "not passed" in Path(facts["certificate"]).read_text()
    assert same_bits(site.live(), factory)


def test_points_may_be_saved_as_a_spreadsheet_saves_them(site, factory):
    options = site.points(factory)
    path = Path(options[1])
    text = path.read_text().replace(",", ";").replace(".", ",").replace("celsius", "Celsius")
    path.write_text(f"Bench 4\n\n{text}\n\n")
    assert site.facts("calibrate", *options[:3], "0,01", input="yes\n")["committed"]


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("celsius,other\n1,2\n", [], "column named 'drift'"),
        ("other,drift\n1,2\n", [], "celsius"),
        ("celsius,drift\n1,2\n5,\n9,2\n", [], "line 3 has no usable value for drift"),
        ("celsius,drift\n1,2\n", ["--tolerance", "drift=0"], "above zero"),
        ("celsius,drift\n1,2\n", ["--tolerance", "drift=nan"], "must be a number"),
        ("celsius,drift\n1,2\n", ["--name", "third"], "no model named"),
        ("celsius,drift\n1,2\n", ["--lab", "absent.toml"], "cannot read absent.toml"),
        ("celsius,drift\n1,2\n", ["--simulate"], "can't be measured too"),
        ("celsius,drift\n" + "1,2\n" * 5001, [], "1 to 5,000 points"),
    ],
    ids=["no target", "no input", "gap", "zero", "nan", "name", "lab", "two sources", "too many"],
)
def test_bad_input_is_named(site, factory, text, options, message):
    points = site.points(factory)
    Path(points[1]).write_text(text)
    result = site.run("calibrate", *points, *options, "--yes")
    assert result.exit_code == 2
    assert message in result.stderr
    assert not site.records()


def test_a_unit_that_cannot_be_calibrated_says_why(site, model_file):
    def refusal(*options):
        result = site.run("calibrate", "--tolerance", "1", *options)
        assert result.exit_code == 2
        return result.stderr

    assert "holds no model" in refusal()
    model = site.store(load_model(model_file))
    assert "--points FILE" in refusal()
    assert "another sensor's model" in refusal("--simulate")
    site.store(replace(model, classifies="kind"))
    assert "classifier" in refusal()


def test_no_device_is_status_three(cli, tmp_path):
    assert cli("calibrate", "--port", tmp_path / "absent", "--tolerance", "1").exit_code == 3


def test_each_rollback_goes_a_step_further_back_and_can_be_undone(site, factory):
    models = [factory]
    for offset in (0.03, 0.06):
        site.facts("calibrate", *site.points(factory, 1, offset), "--yes")
        models.append(site.live())
    for earlier in (models[1], factory):
        assert site.facts("rollback")["committed"]
        assert same_bits(site.live(), earlier)
    assert "no adjustment left" in site.run("rollback").stderr

    site.facts("rollback", "--to", "3", "--as-found")
    assert same_bits(site.live(), models[2])
    assert not site.facts("rollback", "--to", site.records()[1].id)["committed"]
    assert site.run("rollback", "--to", "9").exit_code == 2


def test_another_units_records_are_never_restored(site, factory, cli):
    facts = site.facts("calibrate", *site.points(factory), "--yes")
    with emulate("native", state=site.folder / "other.state") as other:
        arguments = "rollback", "--port", other.port, *site.options[2:]
        unit = json.loads(cli("info", "--port", other.port, "--json").stdout)["unique_id"]
        shutil.copytree(Path(facts["record"]).parent, site.folder / "records" / unit)
        result = cli(*arguments)
    assert result.exit_code == 2
    assert "no usable record" in result.stderr


def test_history_lists_the_runs_and_names_a_damaged_record(site, factory, cli):
    assert site.run("history").exit_code == 2
    operator = "=1+1<script>"
    for offset in (0.02, 0.06, 5):
        site.run("calibrate", *site.points(factory, 1, offset), "--yes", "--operator", operator)
    listed = site.facts("history")["records"]
    assert [each["verdict"] for each in listed] == ["adjusted", "adjusted", "failed"]

    next(site.folder.glob("records/*")).joinpath("20200101-000000.json").write_text("{")
    page, table = site.folder / "history.html", site.folder / "history.csv"
    lines = cli("history", *site.options[2:], "--report", page, "--csv", table).stdout.splitlines()
    assert [line.count("#") for line in lines[2:5]] == [10, 20, 0]
    assert "20200101-000000.json is not a usable record" in lines[6]
    assert "<script>" not in page.read_text()
    assert next(csv.DictReader(table.read_text().splitlines()))["operator"] == "'" + operator
    assert "--to" in site.run("rollback").stderr


@pytest.mark.parametrize(
    ("name", "status", "says"),
    [
        ("points.csv", 0, "PASS: adjusted, and within tolerance over celsius -0.76 to 82.81"),
        ("points-second-run.csv", None, None),
        ("points-short-row.csv", 2, "line 13"),
    ],
)
def test_every_row_of_a_points_file_counts(site, name, status, says):
    found = site.store(load_model(CASES.parents[1] / "cli" / "verdicts" / "thermometer.json"))
    result = site.run("calibrate", "--points", CASES / name, "--tolerance", "0.5", "--yes")
    if status is None:  # The second run is 4 degrees off. It is read and fails, or is refused.
        assert result.exit_code == 2 or len(site.records()[0].points) == 16
    else:
        assert (result.exit_code, says in result.output) == (status, True), result.output
    assert same_bits(site.live(), found) == (result.exit_code != 0) == (status != 0)


def test_one_units_points_certify_neither_another_nor_itself_again(site, site_with, factory):
    other, points = site_with(), site.points(factory)
    other.store(factory)
    site.facts("calibrate", *points, "--yes")
    for unit, whose in (other, "of unit"), (site, "of this unit"):
        result = unit.run("calibrate", *points, "--yes")
        assert (result.exit_code, whose in result.stderr) == (2, True)
    assert same_bits(other.live(), factory)


def test_a_rollback_stops_at_another_laptops_calibration(site, factory):
    site.facts("calibrate", *site.points(factory, 1, 0.03), "--yes")
    site.facts("calibrate", *site.points(factory, 1, 0.06), "--yes", "--records", site.folder / "b")
    theirs = site.live()
    for options in [], ["--to", "1"]:
        result = site.run("rollback", *options)
        assert (result.exit_code, "--force" in result.stderr) == (2, True)
    assert same_bits(site.live(), theirs)
    assert site.facts("history", status=1)["mismatch"]
    site.facts("rollback", "--force")
    assert same_bits(site.live(), factory)


def test_history_notices_a_push_and_a_rollback_brings_the_stamp_back(
    site, factory, cli, model_file
):
    first = site.facts("calibrate", *site.points(factory), "--yes")
    assert site.facts("history")["mismatch"] is None
    push = "push", model_file, "--port", site.emulator.port
    assert first["id"] in cli(*push).stderr
    assert cli(*push, "--force").exit_code == 0
    assert f"no longer holds what record {first['id']} left" in site.run("history").stdout
    site.facts("rollback", "--to", "1")
    (row,) = site.facts("history")["units"]
    assert (site.stamp().id, row["state"]) == (first["id"], "in date")
    site.facts("rollback")
    assert (site.stamp(), site.facts("history")["units"][0]["state"]) == (None, "rolled back")


def test_a_fleet_is_one_table(site, site_with, factory, cli):
    other = site_with()
    other.store(factory)
    site.facts("calibrate", *site.points(factory, 1, 0.03), "--yes", "--serial", "A-1")
    other.facts("calibrate", *other.points(factory, 1, -0.05), "--yes", "--serial", "B-2")
    table = cli("history", *site.options[2:]).stdout.partition("All units")[2]
    assert re.search(r"A-1 +model +\S+ +-0.03 ", table)
    assert re.search(r"B-2 +model +\S+ +\+0.05 ", table)
    assert "A-1" not in cli("history", *site.options[2:], "--unit", "b-2").stdout


def test_a_released_record_lists_and_rolls_back(site):
    golden = CASES.parents[1] / "unit" / "calibrate" / "record_v1.json"
    old = load_record(golden)
    site.store(from_document(old.new_model))
    with open_device(port=site.emulator.port) as device:
        unit = device.info.unique_id
    path = site.folder / "records" / unit / f"{old.id}.json"
    path.parent.mkdir(parents=True)
    text = golden.read_text("utf-8").replace(old.unit.unique_id, unit).replace('"2026-', '"2020-')
    path.write_text(text, "utf-8")
    listed = site.facts("history")
    assert (listed["records"][0]["as_left"], listed["mismatch"]) == (old.findings.as_left, None)
    site.facts("rollback")
    assert same_bits(site.live(), from_document(old.model_as_found))
    assert path.read_text("utf-8") == text


def test_a_full_disk_at_the_certificate_says_that_the_unit_has_changed(site, factory, monkeypatch):
    def full(path, _):
        raise InputError(f"cannot write {path}: No space left on device")

    command = "calibrate", *site.points(factory), "--yes"
    with monkeypatch.context() as patch:
        patch.setattr("rbfhil.calibrate.certificate.write_atomically", full)
        result = site.run(*command)
    assert result.exit_code == 2
    assert re.search("No space left on device. The unit HAS the new model", result.stderr)
    assert not same_bits(site.live(), factory)
    assert Path(site.facts(*command)["certificate"]).exists()
    assert [record.verdict for record in site.records()] == ["adjusted"]


class TestWhatALaterRunMayNotUndo:
    """A unit with a straight model, whose truth is its reading plus `drift`."""

    @pytest.fixture
    def check(self, site):
        cell = LoadCell()
        site.store(cell.model())
        runs = itertools.count()

        def check(drift, weights, *options, status=0, days_ago=None):
            true = np.array(weights, float)
            counts = cell.raw(true - drift(true)) + 1e-3 * next(runs)
            day = [str(date.today() - timedelta(days=days_ago or 0))] * len(true)
            names = ["counts", "weight", "date"][: 2 + (days_ago is not None)]
            rows = [row[: len(names)] for row in zip(counts, true, day, strict=True)]
            write_csv(site.folder / "points.csv", names, rows)
            arguments = "--points", site.folder / "points.csv", "--yes", "--tolerance"
            result = site.run("calibrate", *arguments, *options or ["1"])
            assert result.exit_code == status, result.output
            return result.output

        return check

    @staticmethod
    def state(site):
        return json.loads(site.run("history", "--json").stdout)["units"][0]["state"]

    nine = np.linspace(0, 1000, 9)

    def test_points_from_before_its_last_run(self, check):
        check(lambda _: 5, self.nine, days_ago=0)
        assert "has newer ones" in check(lambda _: 0, self.nine, status=2, days_ago=20)

    def test_points_from_before_a_calibration_on_other_records(self, site, check):
        check(lambda _: 5, self.nine)
        shutil.rmtree(site.folder / "records")
        said = check(lambda _: 0, self.nine, status=2, days_ago=3)
        assert "before the unit's calibration" in said
        check(lambda _: 5, self.nine, days_ago=0)

    def test_a_failure_between_its_own_points(self, site, check):
        def wave(true):
            return 4 * np.sin(true / 500 * np.pi)

        check(wave, self.nine, "1", "--adjust", "none", status=1)
        assert "not measured again" in check(wave, [0, 500, 1000])
        assert self.state(site).startswith("FAILED")
        check(wave, np.linspace(0, 1000, 12))
        assert self.state(site) == "in date"

    def test_a_push_over_the_calibration(self, site, check):
        check(lambda true: 0.01 * true, self.nine)
        site.store(LoadCell().model())
        check(lambda true: 0.01 * true, [0])
        assert self.state(site) == "calibration void"

    @pytest.mark.parametrize(
        ("drift", "weights", "tolerance", "state"),
        [
            (lambda _: 5, [0], "1", "in date"),
            (lambda true: 0.01 * true, [500], "1", "calibration void"),
            (lambda true: 0.003 * true, nine, "10 --adjust none", "calibration void"),
            (lambda true: 0.0005 * true, nine, "10 --adjust none", "in date"),
        ],
        ids=["a tare", "a gain taken for an offset", "out by the old tolerance", "within it"],
    )
    def test_what_it_finds_itself(self, site, check, drift, weights, tolerance, state):
        check(lambda _: 0, self.nine)
        check(drift, weights, *tolerance.split())
        assert self.state(site) == state

    @pytest.mark.parametrize(
        ("drift", "weights", "adjust"),
        [
            (lambda true: 0.6 + 0 * true, [50], "span"),
            (lambda true: 0.012 * true, [0, 50], "zero-span"),
            (lambda true: 5 - 0.01 * true, [0, 50], "zero-span"),
        ],
    )
    def test_a_gain_from_part_of_the_range(self, site, check, drift, weights, adjust):
        check(lambda _: 0, self.nine)
        assert "Storing this voids" in check(drift, weights, "1", "--adjust", adjust)
        assert self.state(site) == "calibration void"

    @pytest.mark.parametrize(("gain", "weight"), [(0.15, 1000), (-0.02, 950), (0.0005, 300)])
    def test_a_span_that_its_point_accounts_for(self, site, check, gain, weight):
        check(lambda _: 0, self.nine)
        assert "voids" not in check(lambda true: gain * true, [weight], "1", "--adjust", "span")
        assert self.state(site) == "in date"

    def test_small_spans_add_up(self, site, check):
        check(lambda _: 0, self.nine)
        for offset, state in (0.03, "in date"), (0.06, "calibration void"):
            check(lambda _, offset=offset: offset, [50], "1", "--adjust", "span")
            assert self.state(site) == state
