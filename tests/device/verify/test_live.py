"""`verify --live` and `push` on whole applications, right and wrong."""

import json
from contextlib import contextmanager
from dataclasses import replace

import msgspec
import numpy as np
import pytest

from rbfhil.api import InputError, load_model, open_device, predict, push, save_model, verify_live
from rbfhil.boards import emulate
from rbfhil.deploy import UndoneError, make_live, same_bits
from rbfhil.link.device import Device
from rbfhil.link.unit import Stamp
from rbfhil.model.model import Input, Output
from rbfhil.model.stages import Chain
from rbfhil.protocol.messages import Origin, Trouble
from support.applications import FAULTS, HEAT, SOC, build_application, factory_model, shifted

NAMED = {
    "swapped": "volts and amps are swapped",
    "baked_in": "earlier model is still in use",
    "cached_pointer": "earlier model is still in use",
    "wrong_scale": "output charge is scaled",
}


@contextmanager
def connected(*fault, **options):
    with open_device(qemu="native", firmware=build_application(*fault, **options)) as device:
        yield device


@pytest.fixture
def on(cli, tmp_path, monkeypatch):
    """Starts an application, and gives a function that runs commands on it."""
    monkeypatch.chdir(tmp_path)

    @contextmanager
    def start(*fault, **options):
        with emulate("native", firmware=build_application(*fault, **options)) as unit:

            def run(line):
                return cli(*line.split(), "--port", unit.port)

            run.port = unit.port
            yield run

    return start


@pytest.mark.parametrize("fault", FAULTS)
def test_a_wrong_application_fails_push_and_the_live_check(on, fault):
    new = shifted(factory_model(fault), 0.05)
    save_model(new, "new.json")
    with on(fault) as run:
        pushed = run("push new.json")
        assert (pushed.exit_code, NAMED[fault] in pushed.stderr) == (1, True), pushed.output
        assert "The change was undone" in pushed.stderr
        with open_device(port=run.port) as device:
            assert device.status().origin is Origin.FACTORY
            make_live(new, device)
        checked = run("verify --live")
        assert (checked.exit_code, "FAIL: the application reads" in checked.stdout) == (1, True)


@pytest.mark.parametrize("fault", FAULTS)
def test_watching_alone_finds_the_fault_too(fault, monkeypatch):
    monkeypatch.setattr(Device, "set_sensors", None)
    with connected(fault) as device:
        make_live(shifted(factory_model(fault), 0.05), device)
        monkeypatch.setattr(Device, "signals", replace(device.signals, settable=False))
        assert verify_live(device).failure


@pytest.mark.parametrize("fixed", [False, True])
def test_the_right_application_passes_both(on, fixed):
    save_model(shifted(factory_model(fixed=fixed), 0.05), "new.json")
    with on(fixed=fixed) as run:
        assert "Only a push can show" in run("verify --live").stdout
        pushed = run("push new.json")
        assert (pushed.exit_code, "over the model's range" in pushed.stdout) == (0, True)
        facts = json.loads(run("verify --live --json --report live.html").stdout)
    assert (facts["passed"], facts["mismatches"], facts["sensors_set"]) == (True, 0, True)
    assert (facts["due"], facts["partial"]) == (True, None)
    low, high = facts["covered"]["volts"]
    assert (low < 3.02, high > 4.18) == (True, True)


def test_undoing_brings_back_the_stored_model_and_its_stamp(tmp_path):
    calibrated, stamp = shifted(SOC, 1), Stamp("calibration", "0003")
    with connected("swapped") as device:
        make_live(calibrated, device, stamp)
        with pytest.raises(UndoneError):
            push(shifted(SOC, 2), device, force=True, backups=tmp_path)
        assert same_bits(device.live_model(), calibrated)
        assert device.status().stamp == stamp


def test_a_locked_unit_is_watched_and_takes_no_file():
    with connected(locked=True) as device:
        verdict = verify_live(device)
        assert verdict, verdict
        assert (verdict.sensors_set, len(verdict.sensors) >= 16) == (False, True)
        with pytest.raises(InputError, match="locked"):
            verify_live(device, [[3.5, 1]])


def test_a_file_runs_through_the_application_and_the_sensors_are_given_back(on):
    inputs = np.c_[np.linspace(3.1, 4.1, 20), np.linspace(2.9, 0.1, 20)]
    charge = predict(SOC, inputs).outputs[:, 0] + 0.4 * (np.arange(20) == 7)
    table = np.c_[inputs[:, ::-1], charge]
    np.savetxt("log.csv", table, "%.6f", ",", header="amps,volts,charge", comments="")
    with on() as run:
        passed, failed = (run(f"verify --live log.csv --tolerance {x}") for x in (0.41, 0.39))
        with open_device(port=run.port) as device:
            outputs = verify_live(device, {"amps": inputs[:, 1], "volts": inputs[:, 0]}).outputs
            assert np.ptp(device.fresh_snapshots(20).sensors[:, 0]) > 0
    assert (passed.exit_code, "20 of 20 rows scored" in passed.stdout) == (0, True)
    assert (failed.exit_code, "on line 9 of the data" in failed.stdout) == (1, True)
    assert (outputs == predict(SOC, inputs).outputs).all()


def test_sensors_that_sit_still_give_no_pass(monkeypatch):
    with connected() as device:
        device.set_sensors({"volts": 3.7, "amps": 1.2})
        monkeypatch.setattr(Device, "signals", replace(device.signals, settable=False))
        verdict = verify_live(device, seconds=0.3)
    assert (verdict.passed, verdict.failure) == (False, None)
    assert (verdict.due, "Move the sensors" in verdict.unchecked) == (True, True)
    assert "NOT CHECKED: these sensor values can't rule out" in repr(verdict)


def test_settings_that_are_ignored_give_no_pass(monkeypatch):
    def set_volts_only(device, values, set_sensors=Device.set_sensors):
        return set_sensors(device, values | {"amps": 1.0})

    monkeypatch.setattr(Device, "set_sensors", set_volts_only)
    with connected() as device:
        assert "did not take the sensor values" in verify_live(device).unchecked


def test_a_silent_application_gives_no_pass(monkeypatch):
    with connected() as device:
        first = device.poll_snapshots()
        columns = "sequence", "seconds", "sensors", "readings"
        nothing = replace(first, **{name: getattr(first, name)[:0] for name in columns})
        monkeypatch.setattr(Device, "poll_snapshots", lambda _: nothing)
        assert "no reading in 0.1 seconds" in verify_live(device, seconds=0.1).unchecked


def test_a_unit_that_fell_back_on_another_model_fails(monkeypatch):
    with connected() as device:
        damaged = replace(device.status(), trouble=Trouble.DAMAGED)
        monkeypatch.setattr(Device, "status", lambda _: damaged)
        assert "newest record in flash is damaged" in verify_live(device).failure


def test_each_of_two_models_is_pushed_without_touching_the_other(on):
    soc, heat = shifted(SOC, 1), shifted(HEAT, 2)
    save_model(soc, "soc.json")
    save_model(heat, "heat.json")
    with on() as run:

        def live(name):
            assert run(f"pull --name {name} -o pulled.json").exit_code == 0
            assert run(f"verify --live --name {name}").exit_code == 0
            return load_model("pulled.json")

        assert "its inputs are (counts), not (volts, amps)" in run("push heat.json --force").stderr
        assert "it has soc, heat" in run("push heat.json --name cold").stderr
        assert run("push heat.json --name heat").exit_code == 0
        assert (same_bits(live("soc"), SOC), same_bits(live("heat"), heat)) == (True, True)
        assert run("push soc.json").exit_code == 0
        assert (same_bits(live("soc"), soc), same_bits(live("heat"), heat)) == (True, True)


def test_an_application_that_samples_at_another_rate_than_its_filters_fails():
    chains = [Chain.parse("lowpass(volts,8)"), Chain("amps")]
    with connected(soc=SOC.with_stages(SOC.inputs, chains, sample_period=0.5)) as device:
        assert "filters need one every 0.5 s" in verify_live(device).failure


@pytest.mark.parametrize("end", [0, 1])
def test_a_reading_that_is_cut_off_just_short_of_an_end_fails(monkeypatch, end):
    limits = [-np.inf, np.inf]
    limits[end] = predict(SOC, [[3.0, 0], [4.2, 3]]).outputs[end, 0] + 0.2 - 0.4 * end

    def cut_off(device, values, set_sensors=Device.set_sensors):
        snapshot = set_sensors(device, values)
        return replace(snapshot, readings=snapshot.readings.clip(*limits))

    monkeypatch.setattr(Device, "set_sensors", cut_off)
    with connected() as device:
        assert verify_live(device).failure


def test_a_program_names_the_model_too(tmp_path):
    with connected() as device:
        assert push(shifted(HEAT, 1), device, name="heat", backups=tmp_path).live.name == "heat"
        assert verify_live(device, name="soc").name == "soc"


def test_a_reading_that_is_missing_now_and_then_fails(monkeypatch):
    set_sensors = Device.set_sensors

    def blank_when_warm(device, values):
        snapshot = set_sensors(device, values)
        snapshot.readings[snapshot.sensors[:, 1] > 50] = np.nan
        return snapshot

    monkeypatch.setattr(Device, "set_sensors", blank_when_warm)
    with open_device(qemu="native") as device:
        inputs = Input("bridge", 0, 1, 0, 4), Input("ambient", 0, 1, 0, 60)
        make_live(replace(SOC, inputs=inputs, outputs=(Output("pressure"),)), device)
        assert "has no reading for pressure" in verify_live(device).failure


def test_a_delay_line_is_followed_from_snapshot_to_snapshot():
    older = tuple(msgspec.structs.replace(item, lag=1) for item in SOC.inputs)
    wider = {"centers": np.tile(SOC.centers, 2), "linear": np.array([[38.0, 6, -9, 2]])}
    series = replace(SOC, inputs=SOC.inputs + older, **wider)
    with connected(soc=series) as device:
        verdict = verify_live(device)
        assert verdict, verdict
        assert np.ptp(verdict.sensors[:, 0]) > 1.1
        with pytest.raises(InputError, match="history"):
            verify_live(device, np.ones((1, 4)))


@pytest.mark.parametrize(
    ("change", "says"),
    [
        ({}, "no sensor named counts (it has bridge, ambient)"),
        (
            {"inputs": (Input("bridge", 0, 1, 0, 9, "V"),)},
            "bridge is in mV, and the model's is in V",
        ),
        ({"inputs": (Input("bridge", 20, 0.05, 0, 40),), "arithmetic": "fixed"}, "no reading with"),
    ],
)
def test_a_model_that_the_application_does_not_use_is_not_checked(change, says):
    with open_device(qemu="native") as device:
        make_live(replace(HEAT, outputs=(Output("pressure"),), **change), device)
        verdict = verify_live(device)
    assert (verdict.passed, verdict.failure, says in verdict.unchecked) == (False, None, True)
    assert not verdict.due


def test_the_reference_firmware_is_not_waited_for_over_filters_that_it_does_not_run():
    gauge = replace(HEAT, inputs=(Input("bridge", 20, 0.05, 0, 40),), outputs=(Output("pressure"),))
    with open_device(qemu="native") as device:
        make_live(gauge.with_stages(gauge.inputs, [Chain.parse("lowpass(bridge,1e5)")]), device)
        assert not verify_live(device).due


def test_a_check_is_due_where_a_contract_is_declared_and_the_signals_do_not_match(monkeypatch):
    with connected() as device:
        renamed = tuple(replace(each, name="level") for each in device.signals.readings)
        monkeypatch.setattr(Device, "signals", replace(device.signals, readings=renamed))
        verdict = verify_live(device)
    assert (verdict.due, "no reading named charge" in verdict.unchecked) == (True, True)


def test_a_change_between_the_probes_is_looked_for_where_it_is(tmp_path):
    bump = {
        "centers": np.vstack([SOC.centers, [0.2, -0.85]]),
        "sigmas": np.r_[SOC.sigmas, 0.02],
        "weights": np.c_[SOC.weights, 3.0],
    }
    with connected() as device:
        assert push(replace(SOC, **bump), device, backups=tmp_path).live.passed
    with connected("baked_in") as device, pytest.raises(UndoneError):
        push(replace(SOC, **bump), device, backups=tmp_path)


@pytest.mark.parametrize(
    ("line", "status", "says"),
    [
        ("--live --simulate", 0, "PASS"),
        ("--live", 1, "no live model"),
        ("--live --simulate --name aux", 1, "does not show its reading"),
        ("--live MODEL", 2, "takes no MODEL"),
        ("--live --soak 5", 2, "--soak does not go with --live"),
        ("MODEL --name aux", 2, "--name needs --live"),
    ],
)
def test_the_command_on_the_reference_firmware(cli, model_file, line, status, says):
    result = cli("verify", *line.replace("MODEL", str(model_file)).split(), "--qemu", "native")
    assert (result.exit_code, says in result.output) == (status, True), result.output
