"""Checks of a model that flags most samples: it warms up, and its region is a thin cross."""

from contextlib import contextmanager
from dataclasses import replace

import numpy as np
import pytest

from rbfhil.api import Terms, calibrate, open_device, predict, push, verify, verify_live
from rbfhil.deploy import make_live
from rbfhil.model.region import MapAxis, RegionMap
from rbfhil.verify import exercise
from support.applications import FILTERED_SOC, STEADY_SENSORS, build_filtered_application, shifted

_CELLS = np.zeros((32, 32), bool)
_CELLS[12:14] = _CELLS[:, 16] = True
CROSS = RegionMap.of(MapAxis((1.0, 0.0), 2.97, 4.23), MapAxis((0.0, 1.0), -0.07, 3.07), _CELLS)
FLAGGING = replace(FILTERED_SOC, region=(CROSS,), warm_up=40)
REAL_READING = predict(FLAGGING, [STEADY_SENSORS]).outputs[0, 0]


@pytest.fixture(autouse=True)
def no_time_to_spare(monkeypatch):
    monkeypatch.setattr(exercise, "WATCH_SECONDS", 0.01)
    monkeypatch.setattr(exercise, "WATCH_SECONDS_WITH_FILTERS", 0.01)


@contextmanager
def connected(*fault, **options):
    firmware = build_filtered_application(*fault, soc=FLAGGING, **options)
    with open_device(qemu="native", firmware=firmware) as device:
        yield device


@pytest.mark.parametrize("blanks", [False, True])
def test_a_right_application_passes_and_is_waited_for_only_if_it_must_be(tmp_path, blanks):
    labels = set()
    with connected(blanks=blanks) as device:
        new = shifted(FLAGGING, 0.01)
        live = push(new, device, backups=tmp_path, progress=lambda text, *_: labels.add(text)).live
        shown = device.fresh_snapshots(1).readings[0, 0]
        rows = [[3.1, 1.2], [3.62, 2.9]]
        replayed = verify_live(device, rows, at_rest=True).outputs
    assert (live.passed, live.due, live.unchecked, live.partial) == (True, True, None, None), live
    assert shown == pytest.approx(REAL_READING + 0.01, abs=0.005)
    assert replayed == pytest.approx(predict(new, rows, starts=True).outputs, abs=1e-3)
    assert ("Waiting for the filters to warm up" in labels) == blanks


def test_an_application_that_is_only_watched_may_warm_up_again_after_a_pause():
    with connected(blanks=True, settable=False, ripple=True, pauses=True) as device:
        verdict = verify_live(device)
    assert (verdict.passed, verdict.unchecked) == (True, None), verdict


@pytest.mark.parametrize("fault", ["clamp", "periodic_restart"])
def test_a_wrong_application_is_not_excused_by_the_flags(fault):
    with connected(fault, blanks=True) as device:
        make_live(shifted(FLAGGING, 0.5), device)
        verdict = verify_live(device, seconds=1)
    assert "the application" in verdict.failure


def test_a_calibration_sees_a_blanking_application_at_each_point_of_the_moved_region(tmp_path):
    logged = [(volts, 1.2) for volts in np.linspace(3, 4.2, 7)]
    logged += [(3.62, amps) for amps in (0, 0.6, 2, 3)]
    true = predict(FLAGGING, logged, starts=True).outputs
    inputs = np.add(logged, (0.05, 0))
    with connected(blanks=True) as device:
        record = calibrate(device, inputs, true, Terms(1.5), records=tmp_path)
    assert record.verdict == "adjusted", record.reasons
    assert record.replayed == pytest.approx(true, abs=0.3)


def test_generated_samples_reach_the_range_and_a_log_is_scored_after_its_warm_up():
    slow = replace(FLAGGING, warm_up=1500)
    inputs = np.tile(STEADY_SENSORS, (200, 1))
    targets = REAL_READING + 5.0 * (np.arange(200) < 40)
    with connected(blanks=False) as device:
        generated, soaked = verify(slow, device), verify(FLAGGING, device, soak=500)
        scored = verify(FLAGGING, device, inputs, targets, tolerance=0.1)
        late = verify(FLAGGING, device, inputs, np.roll(targets, 1), tolerance=0.1)
        short = verify(FLAGGING, device, inputs[:50], targets[:50], tolerance=0.1)
    assert (generated.passed, soaked.passed, scored.passed) == (True, True, True)
    assert generated.out_of_range < generated.samples
    assert (scored.warming_up, late.worst_sample) == (40, 41)
    assert "a pass needs at least half" in short.failure
