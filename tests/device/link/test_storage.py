"""The stored model, through real firmware. docs/reference/storage.md has the promises."""

import os
import signal
from dataclasses import replace

import numpy as np
import pytest

from rbfhil.boards import emulate
from rbfhil.conformance.models import random_model
from rbfhil.connect import open_device
from rbfhil.errors import CheckFailedError, DeviceError, InputError
from rbfhil.exact.prediction import predict
from rbfhil.link import Faults, FaultyLine
from rbfhil.protocol.messages import FeatureFlag, Stored
from support.link import arrange, emulate_testbed, image_of, store
from support.vectors import IMAGE, crc32

OLD = random_model(4, 32, seed=1)
NEW = replace(random_model(3, 9, linear=True, seed=2), arithmetic="fixed")


@pytest.mark.parametrize("board", ["native", "mps2_an386", "microbit"])
def test_each_model_is_live_after_a_kill_and_a_reset(board, tmp_path):
    for earlier, model in (None, OLD), (OLD, NEW), (NEW, OLD):
        with (
            emulate(board, state=tmp_path / "unit") as emulator,
            open_device(port=emulator.port) as device,
        ):
            live = device.live_model()
            assert (live and image_of(live)) == (earlier and image_of(earlier))
            store(device, model)
            emulator.reset()
            device.reconnect()
            assert image_of(device.live_model()) == image_of(model)
            assert device.condition().stored == Stored.LIVE
            os.kill(emulator.pid, signal.SIGKILL)


def test_another_build_of_the_firmware_keeps_the_model(tmp_path):
    with emulate_testbed(state=tmp_path / "unit") as unit, open_device(port=unit.port) as device:
        store(device, NEW)
    with emulate("native", state=tmp_path / "unit") as unit, open_device(port=unit.port) as device:
        assert image_of(device.live_model()) == image_of(NEW)


def test_booting_and_testing_erase_nothing(testbed, device, lesson):
    for _ in range(2):
        lesson.bits_on(device)
        assert arrange(device).erases == 0
        store(device, OLD)
        testbed.reset()
        device.reconnect()


def test_a_save_that_is_deaf_for_seconds_commits_once(testbed):
    with (
        FaultyLine(testbed.port, Faults.damage(0.005)) as line,
        open_device(port=line.port) as device,
    ):
        arrange(device, "ERASE_MILLISECONDS", 2600)
        device.load(NEW)
        retries_before = device.retries
        device.commit()
        assert device.retries > retries_before
        assert arrange(device).erases == 1
        assert image_of(device.live_model()) == image_of(NEW)


def test_a_save_that_does_not_stick_is_reported(testbed, device):
    store(device, OLD)
    arrange(device, "WORN_FLASH")
    with pytest.raises(CheckFailedError, match="did not stick"):
        store(device, NEW)
    assert image_of(device.live_model()) == image_of(OLD)
    testbed.reset()
    device.reconnect()
    assert image_of(device.live_model()) == image_of(OLD)


def test_a_model_that_the_application_cannot_run_is_never_stored(device):
    arrange(device, "ONLY_INPUTS", 4)
    store(device, OLD)
    with pytest.raises(InputError, match="application can't run"):
        store(device, NEW)
    assert arrange(device).erases == 1
    assert image_of(device.live_model()) == image_of(OLD)


def test_a_factory_model_serves_only_until_one_is_stored():
    with emulate_testbed(flags=["-DFACTORY_MODEL"]) as unit, open_device(port=unit.port) as device:
        assert arrange(device).erases == 0
        assert device.condition().live_checksum == crc32(IMAGE)
        store(device, NEW)
        unit.reset()
        device.reconnect()
        assert image_of(device.live_model()) == image_of(NEW)


def test_a_locked_link_can_only_be_read(device):
    store(device, OLD)
    device.load(NEW)
    arrange(device, "LOCK")
    for forbidden in (
        device.commit,
        lambda: device.predict([1, 2, 3]),
        lambda: device.load(NEW),
        lambda: arrange(device, "LOCK", 0),
    ):
        with pytest.raises(DeviceError, match="locked"):
            forbidden()
    device.reconnect()
    assert FeatureFlag.LOCKED in device.info.features
    assert image_of(device.live_model()) == image_of(OLD)
    assert device.sense().tolist() == [21.5, -3.0]


def answers_of_the_timer_interrupt(board, *settings):
    """Returns what it saw through many uploads and commits, and what the two models answer."""
    models = OLD, random_model(4, 32, seed=3)
    with emulate_testbed(board) as emulator, open_device(port=emulator.port) as device:
        store(device, models[1])
        for setting in *settings, "PREDICT_ON_TIMER":
            arrange(device, setting)
        while (seen := arrange(device)).interrupts < 200 or len(seen.answers) < 2:
            assert seen.erases < 2000
            for model in models:
                store(device, model)
    outputs = [predict(model, np.zeros(4)).outputs.item() for model in models]
    return seen.answers, set(np.array(outputs, np.float32).view(np.uint32).tolist())


@pytest.mark.parametrize("board", ["native", "microbit"])
def test_a_timer_interrupt_sees_only_the_old_model_or_the_new_one(board):
    seen, whole = answers_of_the_timer_interrupt(board)
    assert seen == whole


def test_it_would_see_mixtures_if_uploads_went_to_the_live_model():
    seen, whole = answers_of_the_timer_interrupt("native", "STAGE_OVER_LIVE")
    assert seen > whole
