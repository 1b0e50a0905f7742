"""The libraries, the adapters and the exports are clean under the warnings that SDKs turn on."""

import subprocess
from pathlib import Path

import pytest

from rbfhil.boards import project_root
from rbfhil.conformance.models import random_model, signal_paths
from rbfhil.export import export
from support.processes import run
from support.sdk_warnings import SDK_WARNINGS

FIRMWARE = project_root() / "firmware"
FAKES = Path(__file__).parent / "adapters" / "fakes"
PORTS = [FIRMWARE / "ports" / name for name in ("esp_idf/rbfhil", "stm32cube", "zephyr")]
ARDUINO = FIRMWARE / "ports" / "arduino"
M0 = "-mcpu=cortex-m0plus"
M4F = "-mcpu=cortex-m4 -mfpu=fpv4-sp-d16 -mfloat-abi=hard"
M55 = "-mcpu=cortex-m55 -mfloat-abi=hard"
GCC, CLANG = "arm-none-eabi-gcc", "clang --target=arm-none-eabi"
APPLICATION = """
#include "NAME.h"
#include "rbf_service.h"

static float sensor;
static int32_t reading;
RBF_UNIT(unit, NAME);
RBF_SNAPSHOTS(snapshots, 4, RBF_SETTABLE, RBF_SENSOR("x", "", sensor),
              RBF_SCALED_READING("y", "", reading, 0.01f));

void offer(void) { rbf_unit_offer(&unit, &NAME_export, &snapshots); }
"""


@pytest.fixture(scope="module")
def exports(tmp_path_factory):
    folder = tmp_path_factory.mktemp("exports")
    sources = []
    for arithmetic in "float32", "fixed":
        for kind, model in ("plain", random_model(2, 5)), ("chained", signal_paths()["chained"]):
            for unit in False, True:
                name = f"{kind}_{arithmetic}{'_unit' * unit}"
                export(model, folder / name, name=name, arithmetic=arithmetic, unit=unit)
                sources.append(folder / name / f"{name}.c")
        sources.append(folder / name / f"application_{arithmetic}.c")
        sources[-1].write_text(APPLICATION.replace("NAME", name))
    return sources


@pytest.fixture(scope="module")
def c_library():
    """clang has none for Arm, so it gets GCC's."""
    used = run(GCC, "-M", "-xc", "-", input=b"#include <string.h>").split()
    return next(Path(path).parent for path in used if path.endswith("/string.h"))


def complaints_of(command, sources, folder):
    folders = [*FIRMWARE.glob("lib/*/include"), *PORTS, ARDUINO, FAKES, FAKES / "stm32h7"]
    command = [*command.split(), *SDK_WARNINGS, *(f"-I{each}" for each in folders), *sources]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True).stderr


# Some of GCC's warnings come from its optimizer, so one build is whole: at Zephyr's default level.
@pytest.mark.parametrize(
    "command",
    [
        f"{GCC} {M0} -Os -S",
        *(f"{GCC} {core} -fsyntax-only" for core in (M4F, M55)),
        *(f"{CLANG} {core} -fsyntax-only" for core in (M0, M4F, M55)),
        "gcc -fsyntax-only",
        "clang -fsyntax-only",
    ],
)
def test_nothing_warns(command, exports, c_library, tmp_path):
    command += f" -isystem {c_library}" * command.startswith(CLANG)
    adapters = [source for port in PORTS for source in port.glob("*.c")]
    sources = [*FIRMWARE.glob("lib/*/src/*.c"), *adapters, *exports]
    assert complaints_of(command, sources, tmp_path) == ""


@pytest.mark.parametrize("compiler", ["g++", "clang++"])
def test_nor_does_the_esp32s_arduino_port(compiler, tmp_path):
    command = f"{compiler} -DARDUINO_ARCH_ESP32 -fsyntax-only"
    assert complaints_of(command, ARDUINO.glob("*.cpp"), tmp_path) == ""
