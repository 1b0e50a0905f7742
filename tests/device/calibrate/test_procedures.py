"""`calibrate --procedure`, with the simulated sensor's model."""

import csv
import hashlib
import shutil
from dataclasses import replace

import numpy as np
import pytest
from msgspec import structs

from rbfhil.api import InputError, calibrate, load_model, load_procedure, open_device
from rbfhil.calibrate.simulation import FACTORY_MODEL
from rbfhil.cli.console import Console
from rbfhil.data import write_csv
from rbfhil.deploy import same_bits
from rbfhil.instruments import Bench
from support.sensors import bridge_signals

pytestmark = pytest.mark.usefixtures("no_charts")

GRID = "[grid]\nambient = [0, 30, 60]\npressure = [0, 70, 130, 200]\n"
SETTINGS = np.array([(p, t) for t in (60, 30, 0) for p in (0, 70, 130, 200)], float)
CHAMBER = '[[source]]\nsets = "ambient"\nread = "no-such-program"\nsoak = 1200\n'


@pytest.fixture
def procedure(tmp_path):
    shutil.copy(FACTORY_MODEL, tmp_path / "model.json")
    path = tmp_path / "line.toml"
    text = 'model = "model.json"\ntolerance = 1\nsettle = 5\nlab.name = "Bench 4"\n'
    path.write_text(text + GRID + CHAMBER)
    return path


def points_at(site, settings):
    rows = np.column_stack([bridge_signals(*settings.T), settings[:, 0]])
    write_csv(site.folder / "points.csv", ["bridge", "ambient", "pressure"], rows)
    return "--points", site.folder / "points.csv", "--yes"


def page_of(site):
    return max(site.folder.glob("records/*/*.html"), key=lambda p: p.stat().st_mtime).read_text()


def test_only_a_run_with_all_its_points_passes_under_its_name(site, procedure):
    options = "--procedure", procedure, "--tolerance", "pressure=1 kPa", "--settle", "5"
    short = site.facts("calibrate", *options, *points_at(site, np.delete(SETTINGS, 5, 0)), status=1)
    assert (short["verdict"], short["procedure_points_missing"]) == ("inconclusive", 1)
    assert short["reasons"] == [
        "Nothing was measured near point 7 of line.toml (pressure 70 kPa at ambient 30 °C)."
    ]
    assert (short["wanted"]["outputs"], short["wanted"]["inputs"][1]) == ([70], 30)
    assert "NOT COMPLETED" in page_of(site)
    assert same_bits(site.live(), load_model(FACTORY_MODEL))

    whole = site.facts("calibrate", *options, *points_at(site, SETTINGS + np.array([0.5, 0.5])))
    hashes = [hashlib.sha256(each.read_bytes()).hexdigest() for each in (procedure, FACTORY_MODEL)]
    assert (whole["verdict"], whole["procedure_sha256"]) == ("adjusted", hashes[0])
    page = page_of(site)
    assert all(text in page for text in (*hashes, "line.toml", "Bench 4"))
    assert "NOT COMPLETED" not in page
    listed = site.run("history", "--csv", site.folder / "runs.csv").output
    assert hashes[0] in listed
    header, _, last = csv.reader((site.folder / "runs.csv").read_text("utf-8-sig").splitlines())
    assert header[32:36] == ["measured_as_left", "drift", "drift_per_year", "due"]
    assert last[header.index("procedure")] == "line.toml"


@pytest.mark.parametrize(
    "option",
    [
        ("--tolerance", "2"),
        ("--range", "0:100"),
        ("--adjust", "zero"),
        ("--allow-low-coverage",),
        ("--settle", "1"),
        ("--lab", "lab.toml"),
        ("--reference-command", "other-gauge"),
    ],
    ids=lambda option: option[0],
)
def test_an_option_that_contradicts_it_is_refused(cli, procedure, monkeypatch, option):
    monkeypatch.chdir(procedure.parent)
    procedure.with_name("lab.toml").write_text('name = "Bench 5"')
    procedure.write_text(procedure.read_text() + '[gauge]\ncommand = "gauge"')
    result = cli("calibrate", "--qemu", "native", "--procedure", procedure, *option)
    assert (result.exit_code, "contradicts line.toml" in result.output) == (2, True)


def test_a_unit_of_another_product_is_refused(site, procedure):
    model = load_model(FACTORY_MODEL)
    site.store(replace(model, outputs=(structs.replace(model.outputs[0], unit="psi"),)))
    result = site.run("calibrate", "--procedure", procedure, *points_at(site, SETTINGS))
    assert "outputs pressure (kPa), and the unit's has pressure (psi)" in result.output
    terms, inputs = load_procedure(procedure).terms, bridge_signals(*SETTINGS.T)
    with open_device(port=site.emulator.port) as device, pytest.raises(InputError, match="psi"):
        calibrate(device, inputs, SETTINGS[:, :1], terms, records=site.folder / "records")
    assert not site.records()


def test_a_check_by_it_stores_no_model(site, procedure):
    options = "--procedure", procedure, "--adjust", "none", *points_at(site, SETTINGS)
    assert "holds no model" in site.run("calibrate", *options).output
    site.store(load_model(FACTORY_MODEL))
    assert site.facts("calibrate", *options, status=1)["verdict"] == "failed"


def test_the_dialogue_leads_through_the_points_and_resumes(site, procedure, monkeypatch):
    procedure.write_text(procedure.read_text().replace("70, 130", "100"))
    applied = []
    monkeypatch.setattr("rbfhil.instruments.Bench.apply", spying_on_the_bench(applied))

    def session(*commands, status):
        """Types what the gauge shows, and at each other question the next command."""
        left = iter(commands)

        def ask(_, question):
            return str(applied[-1][0]) if question.startswith("Reference") else next(left)

        monkeypatch.setattr(Console, "ask", ask)
        options = "--simulate", "--settle", "0.02", "--instrument", "G", "--yes"
        result = site.run("calibrate", "--procedure", procedure, *options)
        assert (result.exit_code, next(left, None)) == (status, None), result.output
        return result.output

    said = session("", "", "", "", "quit", status=1)
    assert said.count("Once ambient is there, let it soak for 20 min.") == 2
    said = session("y", "undo 2", "", "done", "y", *[""] * 5, "done", status=0)
    assert "Step 5 of 9: pressure 100 kPa at ambient 30 °C.\nOnce ambient is there" in said
    assert said.index("All of the procedure's points are taken") > said.index("Step 9 of 9")
    first = [(0, 0), (100, 0), (200, 0), (200, 30)]
    assert applied[:10] == [*first, (100, 0), (100, 30), (0, 30), (0, 60), (100, 60), (200, 60)]


def spying_on_the_bench(applied):
    real = Bench.apply

    def apply(bench, kilopascals, celsius):
        applied.append((kilopascals, celsius))
        return real(bench, kilopascals, celsius)

    return apply
