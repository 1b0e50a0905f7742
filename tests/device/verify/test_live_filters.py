"""`verify --live` and `push` on applications whose model has filters, right and wrong."""

import json
import re
from contextlib import contextmanager
from dataclasses import replace

import msgspec
import numpy as np
import pytest

from rbfhil.api import InputError, open_device, predict, push, save_model, verify_live
from rbfhil.boards import emulate
from rbfhil.deploy import make_live, same_bits
from rbfhil.exact.compiler import compile_model
from rbfhil.link.device import Device
from rbfhil.model.stages import Chain
from rbfhil.verify import exercise
from support.applications import (
    FILTER_FAULTS,
    FILTERED_SOC,
    SOC,
    STEADY_SENSORS,
    build_application,
    build_filtered_application,
    filtered_model,
    shifted,
)

SAYS = {
    "clamp": "the application reads 80 for charge",
    "factory_constants": "earlier model is still in use",
    "periodic_restart": "the application reads",
    "slow_and_uncalibrated": "earlier model is still in use",
    "wrong_pace": "a sample every 0.004 s",
}
SLOW = SOC.with_stages(SOC.inputs, [Chain.parse("lowpass(volts,100000)"), Chain("amps")])
REAL_READING = predict(FILTERED_SOC, [STEADY_SENSORS]).outputs[0, 0]


@pytest.fixture(autouse=True)
def no_time_to_spare(monkeypatch):
    """What the filters need is counted in samples, and no limit in seconds may cut it short."""
    monkeypatch.setattr(exercise, "WATCH_SECONDS", 0.01)
    monkeypatch.setattr(exercise, "WATCH_SECONDS_WITH_FILTERS", 0.01)


@contextmanager
def connected(*fault, **options):
    firmware = build_filtered_application(*fault, **options)
    with open_device(qemu="native", firmware=firmware) as device:
        yield device


def reading(device):
    return device.fresh_snapshots(1).readings[0, 0]


@pytest.mark.parametrize("fault", FILTER_FAULTS)
def test_a_wrong_application_fails_push_and_the_live_check(cli, tmp_path, monkeypatch, fault):
    if fault == "periodic_restart":  # It is over as soon as a restart shows.
        monkeypatch.setattr(exercise, "WATCH_SECONDS", 60)
        monkeypatch.setattr(exercise, "WATCH_SECONDS_WITH_FILTERS", 60)
    new = shifted(filtered_model(fault), 0.5)
    save_model(new, tmp_path / "new.json")
    with emulate("native", firmware=build_filtered_application(fault)) as unit:
        pushed = cli("push", tmp_path / "new.json", "--port", unit.port)
        assert (pushed.exit_code, SAYS[fault] in pushed.stderr) == (1, True), pushed.output
        with open_device(port=unit.port) as device:
            assert same_bits(device.live_model(), filtered_model(fault))
            make_live(new, device)
        checked = cli("verify", "--live", "--port", unit.port)
    assert (checked.exit_code, "FAIL" in checked.stdout) == (1, True), checked.output


@pytest.mark.parametrize("own_history", [False, True])
def test_the_right_application_passes_over_the_range_and_reads_right_after(tmp_path, own_history):
    labels = set()
    with connected(own_history=own_history) as device:
        new = shifted(FILTERED_SOC, 0.01)
        live = push(new, device, backups=tmp_path, progress=lambda text, *_: labels.add(text)).live
        assert reading(device) == pytest.approx(REAL_READING + 0.01, abs=0.005)
    assert (live.passed, live.due, live.sensors_set, live.partial) == (True, True, True, None), live
    assert ("Waiting for the filters to settle" in labels) == own_history


def test_filters_that_would_take_an_hour_are_checked_without_waiting():
    with connected(soc=SLOW) as device:
        verdict = verify_live(device)
        assert reading(device) == REAL_READING
    assert (verdict.passed, verdict.partial) == (True, None), verdict


def test_a_host_that_vanishes_leaves_nothing_in_the_filters():
    with connected(soc=SLOW) as device:
        device.inject({"volts": 4.2, "amps": 3}, at_rest=True)
        assert reading(device) > 90
        device.set_sensors({"volts": 4.1, "amps": 3})
        device.reconnect()
        assert reading(device) == REAL_READING


def test_a_limit_is_seen_where_the_unit_can_not_restart_the_filters():
    with connected("clamp", own_history=True) as device:
        assert "reads 80 for charge" in verify_live(device).failure
        assert reading(device) == pytest.approx(REAL_READING, abs=0.005)


def test_firmware_that_announces_no_restart_is_asked_for_none():
    with connected() as device:
        about = device._about()
        device._abouts[0] = replace(about, signals=replace(about.signals, restartable=False))
        device.inject({"volts": 4, "amps": 1}, at_rest=True)
        assert device.fresh_snapshots(1).injections[0] == 1


@pytest.mark.parametrize("own_history", [False, True])
def test_rows_at_rest_give_steady_readings(own_history):
    rows = np.array([[4.1, 0.5], [3.1, 2.5], [3.7, 1.0]])
    with connected(own_history=own_history) as device:
        with pytest.raises(InputError, match="history"):
            verify_live(device, rows)
        verdict = verify_live(device, rows, at_rest=True)
    assert verdict, verdict
    steady = predict(FILTERED_SOC, rows, starts=True).outputs
    assert verdict.outputs == pytest.approx(steady, abs=0.005 if own_history else 0)


def test_a_restart_after_a_pause_is_no_fault():
    with connected(pauses=True) as device:
        verdict = verify_live(device, seconds=1.5)
    assert verdict, verdict


def test_an_application_that_has_restarted_its_filters_is_tested_for_as_long_as_they_remember():
    slow = SOC.with_stages(SOC.inputs, [Chain.parse("lowpass(volts,100)"), Chain("amps")])
    with connected("periodic_restart", soc=slow) as device:
        device.fresh_snapshots(200)
        assert verify_live(device).failure


def test_a_pass_says_over_how_long_restarts_were_ruled_out():
    with connected() as device:
        uptime = device.fresh_snapshots(500).seconds[-1]
        verdict = verify_live(device)
        assert uptime <= verdict.facts()["restarts_ruled_out_seconds"]
        assert verdict.restarts_ruled_out_seconds <= device.fresh_snapshots(1).seconds[0]
    for text in verdict.summary()["Verdict"], verdict.sentence():
        assert re.search(r"restarts of its filters ruled out over [\d.]+ s only", text)


def test_uptime_rules_out_no_restart_that_the_unit_would_not_know_of():
    with connected(own_history=True) as device:
        before = device.fresh_snapshots(500).seconds[-1]
        verdict = verify_live(device)
        took = device.fresh_snapshots(1).seconds[0] - before
    assert 0 < verdict.restarts_ruled_out_seconds < took


def test_a_new_unit_is_tested_until_it_has_run_for_as_long_as_its_filters_remember(monkeypatch):
    monkeypatch.setattr(exercise, "WATCH_SECONDS_WITH_FILTERS", 60)
    chains = [Chain.parse("lowpass(volts,100)"), Chain("amps")]
    with connected(soc=SOC.with_stages(SOC.inputs, chains)) as device:
        assert verify_live(device).restarts_ruled_out_seconds > 1.5


def test_filters_are_probed_within_their_own_ranges():
    """Outside them a wrong reading is no failure."""
    chains = [Chain.parse(text) for text in ("lowpass(volts,8)", "lowpass(diff(amps),8)")]
    wide = SOC.with_stages(SOC.inputs, chains)
    ranges = zip(wide.features, [(3.3, 4.1), (-0.01, 0.01)], strict=True)
    features = (msgspec.structs.replace(each, min=low, max=high) for each, (low, high) in ranges)
    narrow = replace(wide, features=tuple(features))
    with connected(soc=narrow) as device:
        verdict = verify_live(device)
        assert (verdict.passed, verdict.partial) == (True, None), verdict
    with connected("periodic_restart", soc=narrow) as device:
        assert verify_live(
            device, seconds=60, stimuli=[lambda: device.fresh_snapshots(200)]
        ).failure


@pytest.mark.parametrize("own_history", [False, True])
def test_snapshots_that_are_lost_do_not_spoil_the_check(monkeypatch, own_history):
    polls = iter(range(10**9))

    def lose_some(device, poll=Device.poll_snapshots):
        if next(polls) % 7 == 6:
            poll(device)
        return poll(device)

    monkeypatch.setattr(Device, "poll_snapshots", lose_some)
    with connected(own_history=own_history) as device:
        verdict = verify_live(device)
    assert (verdict.passed, verdict.partial) == (True, None), verdict


def test_a_watch_says_which_part_of_the_range_it_saw(cli):
    sliver = "volts 3.61 to 3.63 V, 2% of its range"
    firmware = build_filtered_application("clamp", settable=False, ripple=True)
    with emulate("native", firmware=firmware) as unit:
        said = cli("verify", "--live", "--port", unit.port).stdout
        facts = json.loads(cli("verify", "--live", "--json", "--port", unit.port).stdout)
        with open_device(port=unit.port) as device:
            sentence = verify_live(device).sentence()
    assert f"PASS: over only part of the model's range ({sliver}; amps" in said
    assert (sliver in facts["partial"], sliver in sentence) == (True, True)


def test_a_watch_waits_for_the_filters_and_finds_the_factory_constants():
    waited = []
    with connected("slow_and_uncalibrated", settable=False) as device:
        make_live(shifted(filtered_model("slow_and_uncalibrated"), 0.02), device)
        assert verify_live(device, progress=lambda *step: waited.append(step)).failure
    assert any("filters to settle" in text and total >= 80 for text, _, total in waited)


def test_a_push_whose_check_is_due_and_missing_does_not_pass(cli, tmp_path):
    new = shifted(FILTERED_SOC, 0.5)
    save_model(new, tmp_path / "new.json")
    with emulate("native", firmware=build_filtered_application(settable=False)) as unit:
        pushed = cli("push", tmp_path / "new.json", "--port", unit.port)
        facts = json.loads(cli("push", tmp_path / "new.json", "--json", "--port", unit.port).stdout)
        with open_device(port=unit.port) as device:
            assert same_bits(device.live_model(), new)
    assert (pushed.exit_code, facts["passed"], facts["live"]["due"]) == (1, False, True)
    assert ("NOT CHECKED" in pushed.stdout, "Move the sensors" in pushed.stdout) == (True, True)
    assert "follows it" not in pushed.stdout


def test_filters_in_fixed_point_pass_with_a_display_in_whole_counts(tmp_path):
    fixed = compile_model(replace(FILTERED_SOC, sample_period=None), "fixed").model
    with open_device(qemu="native", firmware=build_application(soc=fixed)) as device:
        live = push(shifted(fixed, 0.05), device, backups=tmp_path).live
    assert (live.passed, live.partial) == (True, None), live
