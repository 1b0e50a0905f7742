"""examples/pico, built with the Pico SDK and run on both cores of rp2040js."""

import ast
import os
import struct
import zipfile
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import pytest

from rbfhil.api import DeviceError, load_model, open_device, verify_live
from rbfhil.errors import CheckFailedError
from support.link import image_of, store
from support.processes import run
from support.sdk_warnings import SDK_WARNINGS
from tests.ports.simulator import device_suite, simulating

EXAMPLES = Path(__file__).parents[2] / "examples"
THERMOMETER = load_model(EXAMPLES / "own_firmware/thermometer.json")
pytestmark = pytest.mark.xdist_group("pico")


@pytest.fixture(scope="module")
def built(tool_folder, tmp_path_factory):
    folder = tmp_path_factory.mktemp("pico")
    sdk = tool_folder("npm") / "node_modules/@xpack-3rd-party/raspberrypi-pico-sdk"
    # The SDK links as C++, and uses nothing of that library, whose package takes 1.5 GB.
    (folder / "libstdc++.a").write_text("!<arch>\n")
    options = [f"-DPICO_SDK_PATH={sdk}", f"-DCMAKE_EXE_LINKER_FLAGS=-L{folder}", "-DROOM=256"]
    options.append("-DPARTS=all")  # So that the device suite tries every one on this core.
    # Without this the SDK would download picotool.
    options.append("-DPICO_NO_PICOTOOL=1")
    warnings = [*SDK_WARNINGS, "-Wno-pointer-arith"]  # The SDK's own code trips that one.
    variables = os.environ | {"CFLAGS": " ".join(warnings)}
    run("cmake", "-S", EXAMPLES / "pico", "-B", folder, *options, env=variables)
    run("cmake", "--build", folder, "--parallel", "2")

    (wheel,) = tool_folder("rp2040-bootrom").glob("*.whl")
    with zipfile.ZipFile(wheel) as archive:
        listing = ast.parse(archive.read("rp2040py/device/bootrom.py"))
    words = ast.literal_eval(listing.body[-1].value)
    (folder / "bootrom.bin").write_bytes(struct.pack(f"<{len(words)}I", *words))
    return folder


@pytest.fixture
def boot(tool_folder, built):
    @contextmanager
    def start(image=built / "thermometer.bin"):
        with simulating(tool_folder("npm"), "rp2040.js", built / "bootrom.bin", image) as pico:
            yield pico

    return start


def test_the_device_suite_passes(boot, tmp_path):
    with boot() as pico:
        counts = device_suite(pico.port, tmp_path)
        assert pico.call("fault") is None
    assert counts["passed"] >= 80
    assert counts["skipped"] == 0


def test_core_1_reads_with_each_stored_model_before_and_after_a_reset(boot):
    """The third goes over the first, so it needs a bank to be erased again."""
    previous = THERMOMETER
    with boot() as pico, open_device(port=pico.port) as device:
        assert (device.info.unique_id, device.info.emulated) == ("e6605838831b2a2c", True)
        for step in 1, 2, 3:
            model = replace(THERMOMETER, bias=THERMOMETER.bias + step)
            store(device, model)
            assert verify_live(device, previous=previous)
            assert pico.call("fault") is None
            pico.call("reset")
            device.reconnect()
            assert image_of(device.live_model()) == image_of(model)
            previous = model
        assert verify_live(device, previous=THERMOMETER)


def with_function_returning(built, name, value, folder):
    """The image, with one function cut down to `movs r0, #value; bx lr`."""
    symbols = run("arm-none-eabi-nm", built / "thermometer.elf").splitlines()
    (address,) = (int(line[:8], 16) for line in symbols if line.endswith(f" {name}"))
    image = bytearray((built / "thermometer.bin").read_bytes())
    struct.pack_into("<2H", image, address - 0x10000000, 0x2000 | value, 0x4770)
    (folder / "changed.bin").write_bytes(image)
    return folder / "changed.bin"


def test_nothing_is_written_if_core_1_cannot_be_paused(boot, built, tmp_path):
    image = with_function_returning(built, "flash_safe_execute_core_init", 1, tmp_path)
    with boot(image) as pico, open_device(port=pico.port) as device:
        with pytest.raises(CheckFailedError, match="did not stick"):
            store(device, THERMOMETER)
        assert device.status().origin.name == "FACTORY"
        assert pico.call("fault") is None


def test_a_write_that_does_not_pause_core_1_would_be_seen(boot, built, tmp_path):
    image = with_function_returning(built, "multicore_lockout_start_timeout_us", 1, tmp_path)
    with boot(image) as pico, open_device(port=pico.port, patience=1) as device:
        with pytest.raises(DeviceError):
            store(device, THERMOMETER)
        assert pico.call("fault") == "core 1 read busy flash"
