"""Calibrating users' own applications, and firmware that is old, locked, wrong or short of room."""

import re
from dataclasses import replace

import numpy as np
import pytest

from rbfhil.api import InputError, load_model, open_device
from rbfhil.calibrate import Terms, calibrate, roll_back
from rbfhil.conformance.models import random_model
from rbfhil.deploy import make_live, same_bits
from rbfhil.link.device import Device
from rbfhil.link.info import DeviceInfo
from rbfhil.model import formula
from support.applications import (
    FAULTS,
    FILTER_FAULTS,
    FILTERED_SOC,
    HEAT,
    SOC,
    build_application,
    build_filtered_application,
    filtered_model,
    shifted,
)
from support.faulty_firmware import BIAS_ADDED_TWICE, Fault

pytestmark = pytest.mark.usefixtures("no_charts")
WITHOUT_UNIT = Fault("rbf_identity.c", "return RBF_FEATURE_UNIT |", "return")
WITHOUT_FLASH = Fault("rbf_identity.c", "RBF_FEATURE_STORE", "0")


def drifted(site, model, offset=3):
    return *site.points(model, 1, offset)[:3], "0.5", "--yes"


@pytest.mark.parametrize("fault", FAULTS)
def test_a_wrong_application_fails_and_keeps_its_model(site_with, fault):
    site = site_with(build_application(fault))
    found = site.live()
    facts = site.facts("calibrate", *drifted(site, SOC), status=1)
    assert "application's own reading is wrong" in facts["application"]
    assert "undone" in facts["reasons"][-1]
    assert same_bits(site.live(), found)


def test_a_wrong_application_fails_though_its_model_needs_no_adjustment(site_with):
    site = site_with(build_application("swapped"))
    assert site.facts("calibrate", *drifted(site, SOC, 0), status=1)["verdict"] == "failed"


@pytest.mark.parametrize("fault", FILTER_FAULTS)
def test_a_wrong_application_around_a_filter_does_not_pass(site_with, fault):
    site = site_with(build_filtered_application(fault))
    facts = site.facts("calibrate", *drifted(site, filtered_model(fault)), status=1)
    assert (facts["verdict"], facts["reasons"][-1]) == ("failed", "The change is undone.")
    assert same_bits(site.live(), filtered_model(fault))


@pytest.mark.parametrize("own_history", [False, True])
def test_the_right_application_around_a_filter_is_seen_at_every_point(site_with, own_history):
    site = site_with(build_filtered_application(own_history=own_history))
    facts = site.facts("calibrate", *drifted(site, FILTERED_SOC))
    assert ("over the model's range" in facts["application"], facts["application_part"]) == (
        True,
        "",
    )
    (record,) = site.records()
    assert np.array(record.replayed) == pytest.approx(record.references, abs=0.05)


def test_a_check_that_is_due_and_cannot_be_made_is_inconclusive(site_with, monkeypatch):
    monkeypatch.setattr("rbfhil.verify.exercise.WATCH_SECONDS_WITH_FILTERS", 0.2)
    site = site_with(build_filtered_application(settable=False))
    facts = site.facts("calibrate", *drifted(site, FILTERED_SOC), status=1)
    assert (facts["verdict"], "Move the sensors" in facts["reasons"][0]) == ("inconclusive", True)
    assert same_bits(site.live(), FILTERED_SOC)


def test_a_pass_says_in_which_part_a_watched_application_was_seen(site_with):
    site = site_with(build_application(settable=False))
    result = site.run("calibrate", *drifted(site, SOC))
    assert re.search("PASS.*own reading was seen only at volts", result.stdout)


@pytest.mark.parametrize(("offset", "copies"), [(0, 1), (3, 1), (3, 5)])
def test_an_application_that_is_wrong_at_a_point_alone_fails(tmp_path, monkeypatch, offset, copies):
    counts = np.repeat(np.linspace(500, 3500, 9), copies)[:, None]

    def glitch(device, values, set_sensors=Device.set_sensors):
        snapshot = set_sensors(device, values)
        snapshot.readings[snapshot.sensors[:, 0] == 2000] += 1
        return snapshot

    monkeypatch.setattr(Device, "set_sensors", glitch)
    with open_device(qemu="native", firmware=build_application()) as device:
        true = formula.evaluate(HEAT, counts) + offset
        record = calibrate(device, counts, true, Terms(0.5), records=tmp_path, name="heat")
        assert (record.verdict, same_bits(device.live_model(), HEAT)) == ("failed", True)
    assert "own reading is wrong" in record.reasons[0]


def test_a_display_that_is_coarser_than_the_tolerance_fails(tmp_path):
    with open_device(qemu="native", firmware=build_application(fixed=True)) as device:
        inputs = [[3.5, 1.0]]
        true = formula.evaluate(SOC, np.array(inputs)).round(2) + 1.005
        record = calibrate(device, inputs, true, Terms(0.003), records=tmp_path)
    assert (record.verdict, "moves in steps of 0.01 %" in record.reasons[0]) == ("failed", True)


@pytest.mark.parametrize("blank", ["", "0000", "ffffffff"])
def test_a_unit_with_a_blank_id_gets_no_records(tmp_path, monkeypatch, blank):
    monkeypatch.setattr(DeviceInfo, "emulated", False)
    with open_device(qemu="native", firmware=build_application()) as device:
        device.info = replace(device.info, unique_id=blank)
        with pytest.raises(InputError, match="id of its own"):
            calibrate(device, [[3.5, 1]], [[50]], Terms(0.5), records=tmp_path)
        with pytest.raises(InputError, match="id of its own"):
            roll_back(device, tmp_path)


def test_history_says_when_a_unit_has_learned_since(site_with, monkeypatch):
    site = site_with(build_application())
    site.facts("calibrate", *drifted(site, SOC))
    monkeypatch.setattr(Device, "service_counts", lambda _: (1,))
    assert site.facts("history")["units"][0]["state"] == "in date"
    with open_device(port=site.emulator.port) as device:
        make_live(shifted(device.live_model(), 10), device, device.status().stamp)
    facts = site.facts("history")
    assert (facts["units"][0]["state"], facts["mismatch"]) == ("in date, but has learned", None)


def test_two_models_are_calibrated_and_rolled_back_apart(site_with):
    site = site_with(build_application())
    soc, heat = site.live("soc"), site.live("heat")
    assert "follows it" in site.facts("calibrate", *drifted(site, SOC))["application"]
    assert same_bits(site.live("heat"), heat)
    new_soc = site.live("soc")
    site.facts("calibrate", *drifted(site, HEAT), "--name", "heat")
    new_heat = site.live("heat")
    assert [same_bits(site.live("soc"), m) for m in (soc, new_soc)] == [False, True]
    assert np.array(site.records()[0].replayed) == pytest.approx(
        site.records()[0].references, abs=0.05
    )
    assert [len(site.facts("history", "--name", n)["records"]) for n in ("soc", "heat")] == [1, 1]

    site.facts("rollback")
    assert same_bits(site.live("soc"), soc)
    assert [same_bits(site.live("heat"), m) for m in (heat, new_heat)] == [False, True]
    site.facts("rollback", "--name", "heat")
    assert same_bits(site.live("heat"), heat)
    assert same_bits(site.live("soc"), soc)


def test_a_locked_unit_can_be_checked_and_not_adjusted(site_with):
    site = site_with(build_application(locked=True))
    assert "locked" in site.run("calibrate", *drifted(site, SOC)).stderr
    assert site.facts("calibrate", *drifted(site, SOC, 0.1), "--adjust", "none")["passed"]


def test_firmware_with_no_flash_is_not_adjusted(site_with, model_file):
    site = site_with(WITHOUT_FLASH.build())
    found = site.store(load_model(model_file))
    result = site.run("calibrate", *site.points(found), "--yes")
    assert (result.exit_code, "a reset would lose" in result.stderr) == (2, True)
    assert site.facts("calibrate", *site.points(found, 1, 0), "--adjust", "none")["passed"]


def test_firmware_from_before_units_calibrates_and_is_told_by_its_bits(site_with, model_file):
    site = site_with(WITHOUT_UNIT.build())
    found = site.store(load_model(model_file))
    assert "not checked" in site.facts("calibrate", *site.points(found), "--yes")["application"]
    adjusted = site.live()
    site.store(replace(found, bias=found.bias + 1))
    assert "no longer holds" in site.run("rollback").stderr
    site.store(adjusted)
    site.facts("rollback")
    assert same_bits(site.live(), found)


def test_a_device_that_computes_wrongly_fails(site_with, model_file):
    site = site_with(BIAS_ADDED_TWICE.build())
    found = site.store(replace(load_model(model_file), bias=np.ones(1)))
    facts = site.facts("calibrate", *site.points(found), "--yes", status=1)
    assert "differs from the reference" in facts["reasons"][0]


def test_a_model_that_fills_the_unit_is_adjusted_with_the_centers_that_it_has(tmp_path):
    with open_device(qemu="microbit") as device:
        model = random_model(2, device.info.most_centers(2))
        make_live(model, device)
        inputs = np.vstack([*model.input_range, formula.spread_inputs(model, 24)])
        references = 1.05 * formula.evaluate(model, inputs)
        assert calibrate(device, inputs, references, Terms("0.5%fs"), records=tmp_path).committed
