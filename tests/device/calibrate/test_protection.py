"""A calibrated unit never turns uncalibrated unnoticed. Its true charge is 3 above SOC's."""

from contextlib import contextmanager

import numpy as np
import pytest

from rbfhil.api import emulate, load_model, predict, save_model
from rbfhil.calibrate.run import Run
from rbfhil.link.unit import Stamp, label
from rbfhil.protocol.messages import StampKind
from support.applications import HEAT, SOC, build_application, shifted

from .conftest import Site

pytestmark = pytest.mark.usefixtures("no_charts")

INPUTS = np.array([[3.1, 0.2], [3.6, 1.5], [4.1, 2.8]])


def is_true(site, offset=3):
    errors = predict(site.live(), INPUTS).outputs - predict(SOC, INPUTS).outputs - offset
    return np.abs(errors).max() < 0.5


def calibration(site, offset=3, model=SOC):
    return "calibrate", *site.points(model, 1, offset)[:3], "0.5", "--yes"


def state(site):
    """By the records alone."""
    result = site._cli("history", *site.options[2:], "--csv", site.folder / "runs.csv")
    return result.stdout.partition("All units")[2]


@pytest.fixture
def new(tmp_path):
    save_model(shifted(SOC, -1), tmp_path / "new.json")
    return tmp_path / "new.json"


@pytest.fixture
def calibrated(site):
    site.store(SOC)
    site.facts(*calibration(site))
    return site


@pytest.fixture
def start(tmp_path, cli):
    """Starts one unit, with any firmware."""

    @contextmanager
    def running(*fault, **options):
        firmware = build_application(*fault, **options)
        with emulate("native", firmware=firmware, state=tmp_path / "unit.state") as emulator:
            yield Site(emulator, tmp_path, cli)

    return running


def interrupted(site, monkeypatch, target, *command):
    def interrupt(*_):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(*target, interrupt)
        assert "same command" in site.run(*command).stderr


@pytest.mark.parametrize("kind", ["calibrate", "rollback", "keep"])
def test_an_unfinished_run_is_protected_and_claims_no_pass(calibrated, new, monkeypatch, kind):
    site = calibrated
    if kind == "rollback":
        site.facts(*calibration(site, 4))
    command = {
        "calibrate": calibration(site, 3.3),
        "rollback": ["rollback"],
        "keep": ["push", new, "--keep-calibration"],
    }[kind]
    interrupted(site, monkeypatch, (Run, "_check"), *command)
    assert label(0, site.stamp())[4] == StampKind.NONE
    elsewhere = "--records", site.folder / "other"
    for options in [], ["--keep-calibration", "--force"]:
        result = site.run("push", new, *elsewhere, *options)
        assert (result.exit_code, "unfinished run" in result.stderr) == (2, True)
    site.facts(*command)
    assert (is_true(site), site.stamp().kind) == (True, "calibration")


@pytest.mark.parametrize("by", ["update", "push"])
def test_a_lost_calibration_is_not_kept_in_silence(calibrated, new, monkeypatch, by):
    site, keep = calibrated, ("push", new, "--keep-calibration")
    interrupted(site, monkeypatch, (Run, "_check"), *keep)
    if by == "push":
        site.facts("push", new, "--force")
    else:
        site.store(load_model(new), Stamp("push"))
    result = site.run(*keep)
    assert (result.exit_code, is_true(site)) == (2, False)
    site.facts(*result.stderr.split("`")[1].split()[1:])  # As it advises.
    assert site.facts(*keep)["kept"]
    assert is_true(site)


@pytest.mark.parametrize("sees_records", [True, False])
def test_a_backup_brings_its_stamp_back(calibrated, new, sees_records):
    site, stamp = calibrated, calibrated.stamp()
    backup = site.facts("push", new, "--force")["backup"]
    assert "in date" not in state(site)
    site.facts("push", backup, *([] if sees_records else ["--records", site.folder / "other"]))
    assert (site.stamp(), is_true(site)) == (stamp, True)
    if not sees_records:
        assert "rollback --to" in site.facts("history", status=1)["mismatch"]
        site.facts("rollback", "--to", "1")
    assert site.facts("history")["units"][0]["state"] == "in date"
    assert site.run("push", new).exit_code == 2


def test_a_backup_stamps_no_other_unit_and_no_other_model(calibrated, site_with, new):
    backup, other = calibrated.facts("push", new, "--force")["backup"], site_with()
    refused = other.run("push", backup)
    assert (refused.exit_code, "backup of the calibration" in refused.stderr) == (2, True)
    other.facts("push", backup, "--force")
    save_model(shifted(load_model(backup), 1), new)
    calibrated.facts("push", new)
    assert other.stamp().kind == calibrated.stamp().kind == "push"


def test_a_rollback_mends_a_missing_stamp(calibrated, new):
    site, stamp = calibrated, calibrated.stamp()
    site.store(site.live(), Stamp("push"))
    assert "lacks the stamp" in site.run("history").stdout
    assert site.run("push", new).exit_code == 2
    assert site.facts("rollback", "--to", "1")["committed"]
    assert (site.stamp(), is_true(site), "in date" in state(site)) == (stamp, True, True)
    assert not site.facts("rollback", "--to", "1")["committed"]


def test_a_push_that_could_not_leave_its_record_does_so_when_repeated(calibrated, new, monkeypatch):
    interrupted(
        calibrated, monkeypatch, ["rbfhil.calibrate.pushes._record"], "push", new, "--force"
    )
    calibrated.facts("push", new, "--force")
    assert "in date" not in state(calibrated)
    calibrated.facts("rollback")
    assert is_true(calibrated)


@pytest.mark.parametrize("step", ["_store", "_check"])
@pytest.mark.parametrize("then", ["again", "keep"])
def test_an_interrupted_push_is_unfinished(calibrated, new, monkeypatch, step, then):
    site, push = calibrated, ("push", new, "--force")

    def interrupt(*_):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(f"rbfhil.deploy._Push.{step}", interrupt)
        site.run(*push)
    assert "UNFINISHED" in state(site)
    if then == "again":
        site.facts(*push)
        assert [each.verdict for each in site.records()] == ["adjusted", "replaced"]
        site.facts("rollback")
    elif step == "_check":
        site.facts(*site.run("push", new, "--keep-calibration").stderr.split("`")[1].split()[1:])
    else:
        site.facts("push", new, "--keep-calibration")
    assert (is_true(site), "in date" in state(site)) == (True, True)


def test_a_backup_takes_force_over_a_calibration(calibrated, new):
    stamp = calibrated.stamp()
    backup = calibrated.facts("push", new, "--keep-calibration")["backup"]
    assert "--force replaces it with the backup's" in calibrated.run("push", backup).stderr
    calibrated.facts("push", backup, "--force")
    assert (calibrated.stamp(), "in date" in state(calibrated)) == (stamp, True)


def test_a_wiped_model_is_due_and_history_checks_every_model(start):
    with start() as site:
        site.facts(*calibration(site))
        site.facts(*calibration(site, model=HEAT), "--name", "heat")
        wipe, heat = ("push", "--factory", "--force", "--name", "heat"), site.live("heat")
        site.facts(*wipe)
        assert [bool(each["due"]) for each in site.facts("history")["units"]] == [True, False]
        site.facts("rollback", "--name", "heat")
        assert np.array_equal(site.live("heat").bias, heat.bias)
        assert state(site).count("in date") == 2
        site.facts(*wipe, "--records", site.folder / "other")
        facts = site.facts("history", status=1)
        assert [each["state"] for each in facts["units"]] == ["in date", "REPLACED"]
        assert facts["mismatch"].startswith("heat: ")


def test_a_pass_on_a_locked_unit_says_that_it_left_no_stamp(start, new):
    with start(locked=True) as site:
        assert "lacks the stamp" in site.run(*calibration(site, 0.05), "--adjust", "none").stdout
    with start() as site:
        assert "lose the unit's calibration" in site.run("push", new).stderr
        assert is_true(site, 0.05)


def test_a_locked_or_dormant_calibration_stays_and_can_be_kept(start, new):
    with start() as site:
        assert "lacks the stamp" not in site.run(*calibration(site)).stdout
    with start(locked=True) as site:
        assert "locked" in site.run("rollback").stderr
        assert (len(site.records()), "in date" in state(site)) == (1, True)
        site.facts(*calibration(site, 3.05), "--adjust", "none")
    with start(fixed=True) as site:
        facts = site.facts("history", status=1)
        assert facts["units"][0]["state"] == "DORMANT"
        assert "--keep-calibration" in facts["mismatch"]
    with start() as site:
        assert site.facts("push", new, "--keep-calibration")["kept"]
        assert is_true(site)
