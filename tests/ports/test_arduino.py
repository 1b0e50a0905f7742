"""The Arduino export's own sketches, built with Debian's AVR core and run in avr8js."""

import re
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import serial

from rbfhil.api import DeviceError, export, load_model, open_device, predict, verify, verify_live
from rbfhil.conformance.models import random_model, ranges, signal_paths, tables
from rbfhil.exact.compiler import compile_model
from rbfhil.link.batches import to_bytes
from support.link import image_of, store
from support.processes import run
from tests.ports.board_time import board_seconds
from tests.ports.simulator import device_suite, simulating

THERMOMETER = load_model(Path(__file__).parents[2] / "examples/own_firmware/thermometer.json")
BOARDS = {"uno": "uno", "mega": "mega:cpu=atmega2560"}
# Debian's layout, and what its core needs to compile at all.
BUILDER = [
    *("arduino-builder", "-compile", "-warnings", "all", "-tools", "/usr/bin"),
    *("-hardware", "/usr/share/arduino/hardware", "-hardware", "/usr/share/arduino-builder"),
    *("-prefs", "tools.ctags.path=/usr/bin"),
    *("-prefs", "tools.ctags.cmd.path=/usr/bin/arduino-ctags"),
    *("-prefs", "compiler.cpp.extra_flags=-DDECIMAL_DIG=__DECIMAL_DIG__"),
]
STK500V2 = "/usr/share/arduino/hardware/arduino/avr/bootloaders/stk500v2/stk500boot_v2_mega2560.hex"
on_the_mega = pytest.mark.xdist_group("mega")


def build(folder, sketch, board):
    """The image of a sketch whose libraries are in `folder`/libraries."""
    output = folder / f"{sketch.stem}-{board}"
    output.mkdir()
    options = ["-libraries", folder / "libraries", "-build-path", output]
    run(*BUILDER, *options, "-fqbn", f"arduino:avr:{BOARDS[board]}", sketch)
    image = output / "image.bin"
    run("avr-objcopy", "-O", "binary", "-R", ".eeprom", output / f"{sketch.name}.elf", image)
    return image


def exported(folder, model, sketch, name="model", **options):
    library = folder / "libraries" / name
    export(model, library, format="arduino", name=name, **options)
    return library / "examples" / f"{name}_{sketch}" / f"{name}_{sketch}.ino"


@pytest.fixture(scope="module")
def boot(tool_folder, tmp_path_factory):
    """Opening its port resets a board, and a Mega then runs its stock bootloader."""
    bootloader = tmp_path_factory.mktemp("bootloader") / "stk500v2.bin"
    run("avr-objcopy", "-I", "ihex", "-O", "binary", STK500V2, bootloader)

    @contextmanager
    def start(board, image):
        images = [image, bootloader] if board == "mega" else [image]
        with simulating(tool_folder("npm"), "avr.js", board, *images) as arduino:
            yield arduino

    return start


def printed(arduino, count):
    """The first lines that a new board prints."""
    with serial.serial_for_url(arduino.port, timeout=60) as line:
        return [line.readline().decode().strip() for _ in range(count)]


def middle(model):
    return np.mean(model.input_range, axis=0)


@pytest.mark.parametrize("arithmetic", ["float32", "fixed"])
@pytest.mark.parametrize("kind", ["plain", "chained", "range"])
def test_the_self_test_passes_on_an_uno(boot, tmp_path, kind, arithmetic):
    models = {
        "plain": random_model(4, 16, linear=True),
        "range": ranges()["oblique map and end slopes"],
    }
    model = replace((models | signal_paths())[kind], arithmetic=arithmetic)
    image = build(tmp_path, exported(tmp_path, model, "predict"), "uno")
    with boot("uno", image) as uno:
        verdict, readings = printed(uno, 2)
        assert verdict == "Self-test passed"
        assert uno.call("spareRam") > 16
    expected = predict(model, [middle(model)]).outputs[0]
    assert list(map(float, re.findall(r":(\S+)", readings))) == pytest.approx(expected, abs=1e-3)

    weights = to_bytes(compile_model(model).parameters)
    image.write_bytes(image.read_bytes().replace(weights, bytes([weights[0] ^ 1]) + weights[1:]))
    with boot("uno", image) as uno:
        assert printed(uno, 1)[0].startswith("Self-test failed")


@pytest.mark.parametrize("kind", ["octaves", "around", "map"])
def test_a_table_passes_its_self_test_on_an_uno(boot, tmp_path, kind):
    image = build(tmp_path, exported(tmp_path, tables()[kind], "predict"), "uno")
    with boot("uno", image) as uno:
        assert printed(uno, 1) == ["Self-test passed"]


def test_a_failed_sensor_gives_no_reading_in_fixed_point(boot, tmp_path):
    sketch = exported(tmp_path, replace(THERMOMETER, arithmetic="fixed"), "predict")
    sketch.write_text(re.sub(r"= \S+; // trained", "= NAN; //", sketch.read_text(), count=1))
    with boot("uno", build(tmp_path, sketch, "uno")) as uno:
        assert printed(uno, 2)[1].endswith(":nan")


def test_a_sketch_can_use_two_libraries(boot, tmp_path):
    exported(tmp_path, random_model(2, 3, lags=2), "predict", "pump")
    exported(tmp_path, replace(THERMOMETER, arithmetic="fixed"), "predict", "heat")
    sketch = tmp_path / "both" / "both.ino"
    sketch.parent.mkdir()
    sketch.write_text(
        "#include <pump.h>\n#include <heat.h>\nvoid loop() {}\nvoid setup() {\n"
        "Serial.begin(115200); Serial.println(pump_self_test() + heat_self_test()); }\n"
    )
    with boot("uno", build(tmp_path, sketch, "uno")) as uno:
        assert printed(uno, 1) == ["2"]


@pytest.fixture(scope="module")
def unit_image(tmp_path_factory):
    folder = tmp_path_factory.mktemp("mega")
    sketch = exported(folder, THERMOMETER, "unit", room=80, with_parts="all")
    # The suite's guards and `rls` need memory that the example does not set aside.
    state = "static rbf_word state[200]; port.state = state; port.state_words = 200;"
    sketch.write_text(sketch.read_text().replace("port.access =", f"{state} port.access ="))
    return build(folder, sketch, "mega")


@pytest.fixture
def mega(boot, unit_image):
    with boot("mega", unit_image) as arduino:
        yield arduino


@on_the_mega
def test_a_mega_connects_through_its_bootloader_and_again_after_a_reset(mega):
    with open_device(port=mega.port) as device:
        assert verify(THERMOMETER, device)
        mega.call("reset")
        with pytest.raises(DeviceError, match="was reset"):
            device.condition()
        mega.call("reset")
        device.reconnect()
        assert verify(THERMOMETER, device)


@on_the_mega
def test_the_bootloader_stays_while_bytes_come(mega):
    assert printed(mega, 1)[0]
    left_alone = board_seconds()
    with serial.serial_for_url(mega.port, timeout=0.01) as line:
        while board_seconds() < 3 * left_alone:
            line.write(b"0")
            assert line.read() == b""


@on_the_mega
def test_the_device_suite_passes_on_a_mega_with_few_frames_resent(mega, tmp_path):
    counts = device_suite(mega.port, tmp_path)
    assert counts["passed"] >= 80
    assert counts["resent"] <= 5
    with open_device(port=mega.port) as device:
        assert device.info.emulated
    spare = mega.call("spareRam")
    print(f"{spare} bytes of RAM were never used")
    assert spare > 1000


@on_the_mega
def test_a_power_cut_leaves_the_old_model_or_the_new_one(mega):
    """The models are nearly alike, since a bank keeps the bytes that need no change."""
    models = [replace(THERMOMETER, bias=THERMOMETER.bias + step) for step in range(9)]
    with open_device(port=mega.port) as device:
        store(device, models[0])
        store(device, models[1])
        live, outcomes = models[1], set()
        for model, steps in zip(models[2:], [1, 30, 61, 90, 115, 130, 10_000], strict=True):
            mega.call("cutPowerAfter", steps)
            try:
                store(device, model)
            except DeviceError:
                assert steps < 10_000
            else:
                mega.call("reset")
            device.reconnect()
            found = image_of(device.live_model())
            assert found in (image_of(live), image_of(model))
            assert device.status().trouble.name == "NONE"
            outcomes.add(found == image_of(model))
            live = model if found == image_of(model) else live
        assert outcomes == {False, True}
        assert verify_live(device, previous=THERMOMETER)
    assert set(mega.call("readEeprom")[:1024]) == {0xFF}


def test_a_slow_sketch_in_fixed_point_reads_right(boot, tmp_path):
    model = replace(signal_paths()["log"], arithmetic="fixed")
    sketch = exported(tmp_path, model, "unit")
    poll = "rbf_arduino_poll(&unit, Serial);"
    text = sketch.read_text().replace(poll, "rbf_arduino_delay(&unit, Serial, 20);")
    assert "Serial.begin(" in text
    sketch.write_text(text.replace("Serial.begin(", "delay(3000); Serial.begin("))
    image = build(tmp_path, sketch, "mega")
    with boot("mega", image) as mega, open_device(port=mega.port) as device:
        # The sketch may have begun to listen in the middle of a Hello.
        damaged = device.condition().damaged_frames
        verdict = verify_live(device)
        assert verdict, verdict
        assert verify(model, device)
        assert device.condition().damaged_frames == damaged
