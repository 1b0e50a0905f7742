"""The certificate, its uncertainty budget, and the laboratory's file."""

import base64
import html
import re
from dataclasses import replace
from datetime import date
from pathlib import Path

import numpy as np
import pytest
from msgspec import structs

from rbfhil.calibrate import load_laboratory
from rbfhil.calibrate.archive import History
from rbfhil.calibrate.certificate import write_certificate
from rbfhil.calibrate.history import standing
from rbfhil.calibrate.laboratory import Laboratory, ReferenceStandard
from rbfhil.calibrate.record import Interval
from rbfhil.calibrate.wording import intervals
from rbfhil.errors import InputError
from support.records import RERATED, SAMPLE, in_a_row, run
from support.sensors import LoadCell

MARKUP = "<script>alert(1)</script>$\\frac{$"
MANUAL = Path(__file__).parents[3] / "docs" / "reference" / "certificates.md"
CELL = LoadCell().model()


@pytest.fixture
def lab_file(tmp_path):
    """The one in the manual."""
    (text,) = re.findall(r"```toml\n(.*?)```", MANUAL.read_text("utf-8"), re.DOTALL)
    (tmp_path / "lab.toml").write_text(text, "utf-8")
    return tmp_path / "lab.toml"


@pytest.fixture
def text_of(tmp_path, monkeypatch):
    monkeypatch.setattr("rbfhil.report.chart.Chart.data_uri", lambda _: "")

    def text_of(record, *earlier):
        write_certificate(tmp_path / "page.html", record, History("a1", list(earlier), []))
        body = (tmp_path / "page.html").read_text("utf-8").partition("<body>")[2]
        return " ".join(html.unescape(re.sub("<[^>]*>", " ", body)).split())

    return text_of


def test_a_budget_agrees_with_gtc(recorded, lab_file):
    gtc = pytest.importorskip("GTC")
    counted = replace(CELL, inputs=(structs.replace(CELL.inputs[0], whole=True),))
    readings = [500.71, 500.52, 500.83, 500.60]
    points = [
        structs.replace(point, reference=(500.0,), unsettled=(0.02,), resolution=(0.1,))
        for point in LoadCell().points(readings)
    ]
    record = recorded(counted, points, 2.0, adjust="none", laboratory=load_laboratory(lab_file))

    def within(limit):
        return gtc.ureal(0, gtc.type_b.uniform(limit))

    indication = gtc.type_a.estimate(readings) + within(1 / 60) + gtc.ureal(0, 0.02)
    indication += gtc.ureal(0, gtc.type_a.standard_deviation(readings))  # It is read only once.
    weights = gtc.ureal(500, (500 * 0.002 / 100 + 0.005) / 2) + within(0.01) + within(0.05)
    error = indication - weights - within(0.02)
    budget = record.findings.results[0].budget
    assert (budget.combined, budget.degrees) == pytest.approx((error.u, error.df), rel=1e-4)
    factor = gtc.reporting.k_factor(error.df, p=95.45)
    assert budget.expanded == pytest.approx(factor * error.u, rel=1e-3)
    assert 2.02 < factor < 3.3


def test_it_has_what_iso_17025_asks_for(recorded, lab_file, text_of):
    weights = np.repeat([0, 250, 500, 750, 1000, 750, 500, 250, 0], 2)
    points = LoadCell(4, 9).points(weights, 0.03)
    points[:2], points[8:10] = LoadCell(4, 9).points([0, 0]), LoadCell(4, 9).points([1000, 1000])
    record = recorded(CELL, points, serial="S-17", laboratory=load_laboratory(lab_file))
    dated = [structs.replace(point, time=record.started) for point in points]
    text = text_of(structs.replace(record, points=tuple(dated)))
    for fact in [
        "PASS: adjusted, and within tolerance over weight 0 to 1000 g As found: FAIL",
        "found OUT OF TOLERANCE",
        "13 times the tolerance: FAIL",
        "Example Instruments",
        "Customer Packing line 2 Maker Example Scales Model PS-1000 Serial number S-17",
        "Measured 2026-03-02 00:00 UTC Issued",
        "Conditions 23 ± 2 °C",
        "Next due 2027-03-02",
        "Weight set W-4471 C-0318",
        "2099-03-18",
        "The guard band equals U",
        "As left computed",
        "Repeatability a standard deviation of 0.0",
        "Hysteresis about 0.0",
        "Weight set, from its certificate normal",
        "claims no accreditation",
    ]:
        assert fact in text
    assert "lacks" not in text
    assert re.search(r"9 \d+ \S+ 1\.0+ 0\.\d+ 1013\.0+ \+1[23]\.\d+ FAIL \S+ \S+ PASS", text)


def test_without_a_laboratory_it_says_what_it_lacks_and_where_it_holds(recorded, text_of):
    text = text_of(recorded(CELL, LoadCell(4, 9).points([0, 1000])))
    assert "at the points measured only (weight 0 g; weight 1000 g)" in text
    assert "the verdict holds for them alone" in text
    assert "the points came without dates" in text
    assert re.search("lacks the laboratory's name.*the reference's own uncertainty", text)
    assert "Next due" not in text


def test_it_is_one_file_in_which_names_stay_text(recorded, tmp_path):
    model = replace(CELL, outputs=(structs.replace(CELL.outputs[0], name=MARKUP),))
    texts = dict.fromkeys(["operator", "instrument", "notes", "serial", "customer"], MARKUP)
    points = LoadCell(4, 9).points([0, 500, 1000])
    record = recorded(
        model, points, unit='"}</style>' + MARKUP, fields={"identity": MARKUP}, **texts
    )
    write_certificate(tmp_path / "page.html", record, History("a1", [], []))
    page = (tmp_path / "page.html").read_text("utf-8")
    (image,) = [base64.b64decode(data).decode() for data in re.findall(r'base64,([^"]+)', page)]
    assert page.count("src=") == page.count("</style>") == 1
    assert "<script" not in page + image
    assert "&lt;script&gt;" in page


@pytest.mark.parametrize(
    ("right", "wrong", "message"),
    [("uncertainty =", "uncertanty =", "uncertanty"), ("[[reference]]", "[[reference]", "line")],
)
def test_a_mistake_in_the_laboratorys_file_is_named(lab_file, right, wrong, message):
    lab_file.write_text(lab_file.read_text("utf-8").replace(right, wrong), "utf-8")
    with pytest.raises(InputError, match=message):
        load_laboratory(lab_file)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "it is empty"),
        ("# To be filled in\n[item]\n", "it is empty"),
        ("name = " + "[" * 5000 + "]" * 5000, "not a usable laboratory file"),
        ("name = " + "{a = " * 5000 + "1" + "}" * 5000, "not a usable laboratory file"),
        ("[[reference]]\nname = 'W'\nuncertainty = 1\ncoverage_factor = 95", "not a percentage"),
    ],
    ids=["nothing", "a heading", "arrays", "tables", "95 for k"],
)
def test_an_empty_or_absurd_laboratory_file_is_refused(lab_file, text, message):
    lab_file.write_text(text)
    with pytest.raises(InputError, match=message):
        load_laboratory(lab_file)


def test_a_reference_must_be_in_date(lab_file):
    lab_file.write_text(lab_file.read_text("utf-8"), "utf-8-sig")
    lab = load_laboratory(lab_file)
    lab.check_dates(date(2099, 3, 18))
    with pytest.raises(InputError, match="Weight set was due"):
        lab.check_dates(date(2099, 3, 19))


def test_it_lacks_traceability_and_the_item_unless_they_are_stated(text_of):
    untraced = ReferenceStandard("Gauge", 0.01, certificate="C-1", due=date(2099, 1, 1))
    text = text_of(run(1, laboratory=Laboratory(references=(untraced,))))
    assert re.search("lacks [^.]*the item's maker and model[^.]*the reference's traceability", text)
    assert "Maker not stated Model not stated" in text
    assert "traceability" not in text_of(SAMPLE)
    assert "emulated. No hardware was measured, and no result is traceable" in text_of(SAMPLE)


def test_every_uncertainty_is_rounded_up_to_two_digits(text_of):
    findings, (result,) = SAMPLE.findings, SAMPLE.findings.results
    parts = (structs.replace(result.budget.components[0], uncertainty=0.01211),)
    budget = structs.replace(result.budget, components=parts, combined=0.03611, expanded=0.07221)
    results = (structs.replace(result, budget=budget),)
    findings = structs.replace(findings, uncertainties=[[0.1231]] * 10, results=results)
    text = text_of(structs.replace(SAMPLE, findings=findings))
    assert text.count(" 0.500 0.13 ") == len(SAMPLE.points) + len(SAMPLE.rechecks)
    assert " 0.013 Combined 0.037 kPa," in text
    assert "Expanded, U 0.073 kPa," in text


def test_it_is_next_due_when_the_history_says(text_of):
    tare, drifted = (in_a_row(run(1), last)[1] for last in (run(100, (0, 0)), run(200, drift=4)))
    for last, before_the_interval in (tare, date(2027, 1, 3)), (drifted, date(2026, 12, 1)):
        due = standing(History("a1", [run(1), last], [])).due
        assert due < before_the_interval
        assert f"Next due {due}" in text_of(last, run(1))
    assert "does not renew the due date" in text_of(tare, run(1))


def test_a_pass_says_if_it_clears_no_failure_or_sets_one_aside(text_of):
    failed = run(1, verdict="failed")
    text = text_of(run(2, (0, 0)), failed)
    assert f"does not clear the failure of run {failed.id}, which had pressure 0 to 200" in text
    assert "Next due now" in text
    assert "failure" not in text_of(run(2), failed)
    assert "set aside: “now a rough gauge”" in text_of(run(2, tolerance=5, terms=RERATED), failed)


def test_a_range_is_rounded_inwards_and_names_its_unit_once():
    stated = [Interval("ambient (°C)", "°C", -0.089066, 60.083), Interval("supply", "", 3.3, 3.3)]
    assert intervals(stated) == "ambient -0.08 to 60.08 °C, supply 3.3 to 3.3"
