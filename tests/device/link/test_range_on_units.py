"""A model with a region, end slopes or a warm-up, on a unit and on older firmware."""

from dataclasses import replace

import numpy as np
import pytest

from rbfhil.api import open_device, push, verify
from rbfhil.conformance.models import ranges, with_end_slopes, with_map
from rbfhil.cost import cost_of
from rbfhil.deploy import same_bits
from rbfhil.exact.compiler import compile_model, describe
from rbfhil.export.room import unit_room
from rbfhil.link.info import FirmwareTooOldError
from rbfhil.model.model import Input
from support.applications import FILTERED_SOC, SOC, build_application

RANGES = ranges()


def test_a_unit_that_was_exported_without_a_region_takes_one_and_gives_it_back(tmp_path):
    model = with_end_slopes(with_map(SOC, oblique=True))
    with open_device(qemu="native", firmware=build_application()) as device:
        assert push(model, device, backups=tmp_path).live.passed
        assert device.live_model().region == model.region
        assert same_bits(model, device.live_model())


@pytest.mark.parametrize("arithmetic", ["float32", "fixed"])
@pytest.mark.parametrize("factory", [SOC, FILTERED_SOC])
def test_even_the_least_room_holds_the_same_centers_with_a_whole_range(factory, arithmetic):
    room = unit_room(compile_model(factory, arithmetic), len(factory.centers))
    later = with_end_slopes(with_map(factory, oblique=True))
    if not factory.features:  # A trained model's numbers are long.
        rng = np.random.default_rng(0)
        numbers = rng.uniform([1, 1, 0, 3], [2, 2, 1, 4], (2, 4)).tolist()
        inputs = (
            Input(item.name, *row, item.unit) for item, row in zip(SOC.inputs, numbers, strict=True)
        )
        later = replace(later, inputs=tuple(inputs))
    network = compile_model(replace(later, warm_up=9 * factory.keeps_state), arithmetic)
    assert len(network.image) + len(describe(network.model)) / 4 <= room["slot_words"]
    assert network.work_words + len(network.history) <= room["work_words"]
    assert network.history_words <= room["history_words"]


@pytest.fixture(params=[1, 2])
def older(request):
    """Today's firmware stands in, and the host takes it for an older one."""
    with open_device(qemu="mps2_an385") as device:
        device.info = replace(device.info, image_version=request.param)
        yield device


def test_older_firmware_gets_a_model_without_its_end_slopes(older, tmp_path, caplog):
    model = RANGES["end slopes"]
    plain = replace(model, end_slopes=None)
    for act in (
        lambda: older.load(model),
        lambda: verify(model, older, soak=10),
        lambda: cost_of(compile_model(model), older, "m3"),
        lambda: push(model, older, backups=tmp_path, force=True),
    ):
        caplog.clear()
        act()
        assert len(caplog.messages) == 1
        assert "too old for end slopes" in caplog.text
    assert same_bits(plain, older.live_model())


def test_older_firmware_is_refused_a_region_or_a_warm_up(older, caplog):
    for name, part in (("oblique map and end slopes", "its region"), ("warm-up", "its warm-up")):
        with pytest.raises(FirmwareTooOldError, match=f"{part}. Update the firmware.*--like"):
            older.load(RANGES[name])
    assert not caplog.messages
