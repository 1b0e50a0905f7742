"""What `history` and a certificate say of a unit, after real runs."""

from pathlib import Path

import pytest

pytestmark = pytest.mark.usefixtures("no_charts")


def test_a_looser_rerun_leaves_a_unit_failed_until_it_passes_as_tightly(site, factory):
    site.facts("calibrate", *site.points(factory, 1, 0.07), "--adjust", "none", status=1)
    loose = site.facts("calibrate", *site.points(factory, 1, 0.071)[:-1], "0.1", "--yes")
    assert "does not clear the failure" in Path(loose["certificate"]).read_text("utf-8")
    assert "which had a tolerance of 0.01" in site.run("history").stdout
    site.facts("calibrate", *site.points(factory, 1, 0.072), "--yes")
    assert site.facts("history")["units"][0]["state"] == "in date"


def test_a_replaced_unit_exits_1_and_one_with_a_damaged_record_is_due(site, factory):
    record = Path(site.facts("calibrate", *site.points(factory), "--yes")["record"])
    whole = record.read_bytes()
    record.write_bytes(whole[:-100])
    assert site.facts("history")["units"][0]["state"] == "record damaged"
    record.write_bytes(whole)
    site.store(factory)
    assert site.facts("history", status=1)["units"][0]["state"] == "REPLACED"


def test_an_instrument_that_the_laboratory_does_not_list_is_refused(site, factory):
    lab = site.folder / "lab.toml"
    lab.write_text('[[reference]]\nname = "Bath"\nuncertainty = 0.001\n')
    result = site.run("calibrate", *site.points(factory), "--lab", lab, "--instrument", "Z999")
    assert (result.exit_code, "names 'Z999'" in result.stderr, site.records()) == (2, True, [])
