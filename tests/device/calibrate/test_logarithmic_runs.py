"""A logarithmic output on a running unit, by the commands that a user would give."""

from dataclasses import replace

import numpy as np
import pytest

from rbfhil.api import InputError, load_procedure, save_model, station
from rbfhil.data import write_csv
from support.decades import METAL_OXIDE as GAS
from support.decades import power_law

MODEL = power_law("ohms", 1e5, -0.6)


def drifted(ppm):
    return 1e5 * (1.1 * (ppm + 0.2)) ** -0.6


def test_points_from_a_file_are_fitted_and_kept(site, tmp_path, request):
    site.store(replace(MODEL, arithmetic="fixed"))
    options = "--points", str(tmp_path / "points.csv"), "--tolerance", GAS.tolerance, "--yes"
    ppm = np.array([0, 1, 3, 10, 30, 100, 300, 1000])
    write_csv(options[1], ["ohms", "ppm"], np.column_stack([drifted(ppm), ppm]))
    refused = site.run("calibrate", *options)
    assert (refused.exit_code, site.records()) == (2, [])
    assert "line 2 has ppm 0, but the model gives its logarithm" in " ".join(refused.output.split())

    write_csv(options[1], ["ohms", "ppm"], np.column_stack([drifted(ppm), ppm])[1:])
    facts = site.facts("calibrate", *options)
    assert (facts["verdict"], facts["as_found"]) == ("adjusted", pytest.approx(100.2, abs=0.1))
    assert GAS.largest_error(site.live(), drifted) < 0.3
    (certificate,) = tmp_path.glob("records/*/*.html")
    assert "over ppm 1 to 1000 ppm" in certificate.read_text()

    request.getfixturevalue("no_charts")
    save_model(replace(MODEL, bias=MODEL.bias - 0.03, arithmetic="fixed"), tmp_path / "new.json")
    kept = site.run("push", str(tmp_path / "new.json"), "--keep-calibration")
    assert kept.exit_code == 0, kept.output
    assert site.records()[-1].verdict == "kept"
    assert GAS.largest_error(site.live(), drifted) < 0.3


@pytest.mark.usefixtures("no_charts")
def test_a_station_follows_a_procedure_over_decades(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    save_model(MODEL, "gas.json")
    procedure, opening = tmp_path / "gas.toml", 'model = "gas.json"\ntolerance = "2%rdg"\n'
    procedure.write_text(f"{opening}[grid]\nppm = [0, 30, 1000]\n")
    with pytest.raises(InputError, match="point 1 has ppm 0"):
        load_procedure(procedure)
    procedure.write_text(f"{opening}[grid]\nppm = [1, 3, 10, 50, 200, 1000]\n")
    (slot,) = station(procedure, simulate=1, seed=1).slots
    assert slot.verdict == "adjusted", slot.reasons
    assert slot.record.references[:, 0] == pytest.approx([1, 3, 10, 50, 200, 1000], rel=0.01)
