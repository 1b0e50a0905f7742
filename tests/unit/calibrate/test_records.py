"""Records of every version, and what is made of them."""

import base64
import json
import re
from datetime import date, datetime, timezone
from pathlib import Path

import numpy as np
import pytest

from rbfhil.calibrate import history, load_record, wording
from rbfhil.calibrate.archive import History
from rbfhil.calibrate.record import Point, encode_record
from rbfhil.errors import InputError
from rbfhil.exact.prediction import predict
from rbfhil.model.file import from_document
from rbfhil.report.page import as_lines, write_page
from support.decades import power_law
from support.sensors import LoadCell

GOLDEN = {version: Path(__file__).with_name(f"record_v{version}.json") for version in (1, 2, 3)}
WEIGHTS = np.linspace(0, 1000, 5)


@pytest.mark.parametrize("version", GOLDEN)
def test_a_stored_record_opens_and_its_model_gives_its_errors(version):
    record = load_record(GOLDEN[version])
    outputs = predict(from_document(record.model_as_found), record.inputs).outputs
    errors = np.array(record.findings.errors_as_found)
    assert outputs - record.references == pytest.approx(errors, abs=1e-3)
    assert (record.verdict, record.terms.tolerance, len(record.points)) == ("adjusted", 0.5, 10)
    assert record.model_as_left == record.new_model


@pytest.mark.parametrize("version", GOLDEN)
@pytest.mark.parametrize(
    ("right", "wrong", "message"),
    [
        (r'"version": \d', '"version": 4', "has version 4"),
        ('"adjusted"', '"fine"', "verdict"),
        (r'"sigmas": \[', '"sigmas": [1,', "sigmas holds"),
        (r'"inputs": \[', '"inputs": [1,', "points do not match"),
        (r'"errors_as_found": \[', '"errors_as_found": [[1],', "points do not match"),
        (r"\{", "", "not a usable record"),
        (r'\n  "as_left": [^,]*', '\n  "as_left": 99', "changed after it was written"),
        (r'\n  "as_found": [^,]*', '\n  "as_found": 0.1', "changed after it was written"),
        ('"tolerance": 0.5', '"tolerance": 0.01', "changed after it was written"),
        ('"adjusted"', '"unadjusted"', "changed after it was written"),
    ],
)
def test_a_damaged_or_edited_record_is_refused(tmp_path, version, right, wrong, message):
    path = tmp_path / "record.json"
    path.write_text(re.sub(right, wrong, GOLDEN[version].read_text("utf-8"), count=1), "utf-8")
    with pytest.raises(InputError, match=message):
        load_record(path)


def test_the_checksum_covers_every_value_and_not_the_layout(tmp_path):
    tree, path = json.loads(GOLDEN[2].read_bytes()), tmp_path / "record.json"
    path.write_text(json.dumps(tree, indent=4), newline="\r\n")
    assert load_record(path) == load_record(GOLDEN[2])
    for change in {"where": "elsewhere"}, {"checksum": None}, {"version": 1}:
        path.write_text(json.dumps(tree | change))
        with pytest.raises(InputError, match="changed after"):
            load_record(path)


def test_a_record_reads_back_as_it_was_written(recorded, tmp_path):
    points = LoadCell(3, 4).points(WEIGHTS)
    for tolerance in 1, np.float64(1), {"weight": "0.1%rdg+1"}, ["1"]:
        record = recorded(LoadCell().model(), points, tolerance, range=["0:1000"])
        (tmp_path / "record.json").write_bytes(encode_record(record))
        assert load_record(tmp_path / "record.json").findings == record.findings


@pytest.mark.parametrize("version", GOLDEN)
def test_a_history_lists_and_plots_it(tmp_path, version):
    past = History("unit", [load_record(GOLDEN[version])], [])
    sections = [history.fleet_section([history.standing(past)]), history.unit_section(past, False)]
    assert "2027-12-31" in "".join(as_lines(sections))
    write_page(tmp_path / "page.html", "", "", sections)
    (image,) = re.findall(r'base64,([^"]+)', (tmp_path / "page.html").read_text("utf-8"))
    assert "Error where it counts most (kPa)" in base64.b64decode(image).decode()


def test_only_the_largest_error_is_called_that(recorded):
    """The model reads 0.1 ppm too much at 1 ppm, and 10 too much at 1000."""
    read = {1: 1.1, 30: 30.3, 1000: 1010}
    points = [Point((1e5 * shown**-0.6,), (float(true),)) for true, shown in read.items()]
    model = power_law("ohms", 1e5, -0.6).with_range(np.array([1e3]), np.array([1e5]))
    constant, relative = (recorded(model, points, each, adjust="none") for each in (2, "2%rdg"))
    assert dict(wording.results(constant))["As found"].startswith("largest error 10 ppm, 5 times")
    as_found = dict(wording.results(relative))["As found"]
    assert as_found.startswith("error 0.1 ppm where it counts most, 5 times")
    table = as_lines([history.unit_section(History("unit", [relative], []), False)])
    assert "+10 ppm" in "".join(table)


@pytest.fixture
def after(recorded, monkeypatch):
    """The standing, in April 2026, of a cell whose gain was found so far off on these days."""
    monkeypatch.setattr(history, "now", lambda: datetime(2026, 4, 1, tzinfo=timezone.utc))

    def after(*visits, interval=None):
        model, records = LoadCell().model(), []
        for day, gain, *adjust in visits:
            points = LoadCell(gain=gain).points(WEIGHTS)
            records.append(recorded(model, points, day=day, adjust=next(iter(adjust), None)))
            model = from_document(records[-1].model_as_left)
        return history.standing(History("a1", records, []), interval)

    return after


def test_drift_has_a_sign_and_a_rate_and_a_fast_one_is_due_sooner(after):
    slow = after(("2024-03-01", 5), ("2026-03-01", 4.2))
    assert (slow.drift, slow.drift_per_year) == pytest.approx((-0.8, -0.4), abs=0.01)
    assert (slow.due, slow.state) == (date(2027, 3, 1), "in date")
    fast = after(("2025-03-01", 5), ("2026-03-01", 9))
    assert fast.drift_per_year == pytest.approx(4, abs=0.05)
    assert (fast.due.month, fast.state) == (5, "drifts fast")


def test_an_error_that_was_left_in_the_unit_is_not_counted_as_drift_again(after):
    twice = after(("2025-03-01", 0.3, "none"), ("2026-03-01", 0.8, "none"))
    assert twice.drift == pytest.approx(0.5, abs=0.01)
    assert (twice.due.year, twice.due.month) == (2026, 7)


def test_a_first_run_has_no_rate_and_a_lapsed_or_failed_unit_says_so(after):
    first = after(("2025-01-31", -3), interval=13)
    assert (first.drift_per_year, first.due, first.state) == (None, date(2026, 2, 28), "overdue")
    failed = after(("2025-03-01", 5), ("2026-03-01", 9, "none"))
    assert (failed.due, failed.state, round(failed.drift)) == (None, "FAILED its last run", 4)
