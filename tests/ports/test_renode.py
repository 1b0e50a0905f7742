"""A second opinion on the images that are flashed. QEMU has no nRF52, and no flash for an STM32."""

import json
import re
import sys
from dataclasses import replace

import pytest

from rbfhil.boards import build
from rbfhil.conformance.models import random_model
from rbfhil.connect import open_device
from support.link import image_of, store
from support.processes import run
from tests.ports.renode import NRF52833, STM32F4, running

BOARDS = {"microbit_v2": (NRF52833, "uart0"), "nucleo_f411re": (STM32F4, "usart2")}
CYCLE_COUNTER = "dwt: Miscellaneous.DWT @ sysbus 0xE0001000\n    frequency: 16000000\n"


@pytest.fixture(
    scope="module",
    params=[pytest.param(board, marks=pytest.mark.xdist_group(board)) for board in BOARDS],
)
def unit(request, tool_folder, tmp_path_factory):
    folder, firmware = tmp_path_factory.mktemp("renode"), build(request.param)
    with running(tool_folder("renode"), *BOARDS[request.param], firmware, folder) as renode:
        yield renode


def test_the_device_suite_passes(unit, tmp_path):
    suite = ["--pyargs", "rbfhil.conformance", "--rbf-port", unit.port]
    output = run(sys.executable, "-m", "pytest", "-q", *suite, cwd=tmp_path)
    assert int(re.search(r"(\d+) passed", output)[1]) >= 58


def test_each_model_is_live_after_a_reset(unit):
    """The third goes over the first, so it needs a bank to be erased again."""
    models = [random_model(4, 32, seed=seed) for seed in range(3)]
    models[1] = replace(models[1], arithmetic="fixed")
    with open_device(port=unit.port) as device:
        for model in models:
            store(device, model)
            unit.reset()
            device.reconnect()
            assert image_of(device.live_model()) == image_of(model)


def test_it_does_not_pass_for_hardware(unit, cli, model_file):
    assert json.loads(cli("info", "--port", unit.port, "--json").stdout)["emulated"]
    bench = cli("bench", model_file, "--port", unit.port)
    assert (bench.exit_code, "has no counter" in bench.stderr) == (2, True)


def test_an_own_board_with_an_id_and_a_cycle_counter_is_still_emulated(tool_folder, tmp_path):
    own = tmp_path / "probe.json"
    serial = {"uart": "USART1", "tx": "PB6", "rx": "PB7"}
    own.write_text(json.dumps({"extends": "nucleo_f411re", "serial": serial}))
    prefix = tool_folder("renode")
    with running(prefix, STM32F4, "usart1", build(own), tmp_path, CYCLE_COUNTER) as unit:
        unit.command("sysbus WriteDoubleWord 0x1FFF7A10 0x31415926")
        unit.reset()
        with open_device(port=unit.port) as device:
            assert (device.info.board, device.info.emulated) == ("probe", True)
