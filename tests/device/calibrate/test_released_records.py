"""Runs that an earlier release left unfinished are taken up by today's state machine."""

import json
import signal

import pytest

from rbfhil.deploy import same_bits
from rbfhil.link.unit import Stamp
from rbfhil.model.file import from_document
from support.applications import SOC, build_application
from support.records import as_released

pytestmark = pytest.mark.usefixtures("no_charts")


def cut_off_once_stored(site, monkeypatch, version, **changes):
    """As a release left it: the new model live, and stamped as a calibration by version 2."""
    command = "calibrate", *site.points(SOC, 1, 3)[:3], "0.5", "--yes"
    with monkeypatch.context() as patch:
        patch.setattr(
            "rbfhil.calibrate.run.Run._check", lambda _: signal.raise_signal(signal.SIGINT)
        )
        assert site.run(*command).exit_code == 130
    old = as_released(site, version, **changes)
    site.store(from_document(old.new_model), Stamp("calibration", old.id) if version == 2 else None)
    return command, old


@pytest.mark.parametrize("version", [1, 2])
@pytest.mark.parametrize(("fault", "verdict"), [(None, "adjusted"), ("baked_in", "failed")])
def test_one_that_stored_its_model_gets_every_check(
    site_with, monkeypatch, version, fault, verdict
):
    site = site_with(build_application(fault))
    command, old = cut_off_once_stored(site, monkeypatch, version)
    assert site.facts(*command, status=int(bool(fault)))["verdict"] == verdict
    (record,) = site.records()
    assert (record.id, record.new_model) == (old.id, old.new_model)
    assert same_bits(site.live(), from_document(record.model_as_left))
    assert len(list(site.folder.glob("records/*/*.html"))) == 1
    if not fault:
        site.facts("rollback")
    assert same_bits(site.live(), SOC)


@pytest.mark.parametrize("version", [1, 2])
def test_one_that_stored_nothing_resumes_with_its_points(site_with, monkeypatch, version):
    site = site_with(build_application())
    command, old = cut_off_once_stored(site, monkeypatch, version)
    site.store(SOC)
    assert (site.facts(*command)["id"], len(site.records())) == (old.id, 1)


def test_one_whose_undo_was_cut_off_is_undone(site_with, monkeypatch):
    site = site_with(build_application("baked_in"))
    reasons = ["The application's own reading is wrong. The change is undone."]
    cut_off_once_stored(site, monkeypatch, 2, verdict="failed", reasons=reasons)
    site.facts("rollback")
    assert same_bits(site.live(), SOC)
    assert [(each.verdict, each.phase) for each in site.records()] == [("failed", "closed")]


def test_one_that_todays_rules_would_not_pass_is_undone(site_with, monkeypatch):
    site = site_with(build_application())
    _, old = cut_off_once_stored(site, monkeypatch, 2)
    rows = [row for row, point in enumerate(old.points) if point.inputs[1] in (0, 3)]
    (path,) = site.folder.glob("records/*/*.json")
    tree = json.loads(path.read_bytes())
    as_released(site, 2, points=[tree["points"][row] for row in rows], findings=None)
    site.facts("rollback")
    assert (site.records()[0].verdict, same_bits(site.live(), SOC)) == ("inconclusive", True)
