"""A host keeps within the parts that a unit links, and so does the unit itself."""

import json
import subprocess
import sys
import zlib
from dataclasses import replace

import numpy as np
import pytest

from rbfhil.api import InputError, fit, load_model, open_device, push, verify
from rbfhil.boards import emulate
from rbfhil.conformance.models import random_model, ranges, signal_paths
from rbfhil.errors import DeviceError
from rbfhil.exact.compiler import compile_model
from rbfhil.exact.network import Learning
from rbfhil.exact.parts import BITS, EVERY_PART, parts_of, unit_parts, with_bases
from rbfhil.link.batches import to_bytes
from rbfhil.link.info import MissingPartError
from rbfhil.protocol import messages
from support.applications import HEAT, build_lone_unit
from support.bare_unit import LOGGED_HEAT

FIXED_HEAT = compile_model(HEAT, "fixed").model
OTHERS = [
    *signal_paths().values(),
    *ranges().values(),
    random_model(1, 3, lags=2),
    random_model(1, 3, lags=2, kernel="temporal"),
]


def takes(device, model):
    """Whether the device itself stages it, with no check by the host."""
    image = to_bytes(compile_model(model).image)
    for start in range(0, len(image), 360):
        device.call(messages.Write(0, start // 4, image[start : start + 360]))
    try:
        device.call(messages.StageRequest(len(image) // 4, 0, zlib.crc32(image)))
    except DeviceError:
        return False
    return True


@pytest.mark.parametrize(
    ("arithmetic", "more"),
    [
        ("fixed", ""),
        ("float32", "log,region,lowpass,exp"),
        ("fixed", "float32,wave,period,temporal"),
    ],
)
def test_a_unit_runs_just_the_models_whose_parts_it_names(arithmetic, more):
    factory = compile_model(HEAT, arithmetic).model
    firmware = build_lone_unit(factory, with_parts=more, room=400)
    models = [*OTHERS, *(replace(each, arithmetic="fixed") for each in OTHERS[:-1])]
    with open_device(qemu="native", firmware=firmware) as device:
        assert device.info.parts == unit_parts(factory, more)
        suits = [parts_of(model) <= device.info.parts for model in models]
        assert [takes(device, model) for model in models] == suits
        assert 0 < sum(suits) < len(models)
        for model, should_run in zip(models, suits, strict=True):
            if should_run:
                assert verify(model, device, learning=Learning())
            else:
                with pytest.raises(MissingPartError):
                    device.stage(compile_model(model))


@pytest.fixture(scope="module")
def port():
    with emulate("native", firmware=build_lone_unit(FIXED_HEAT)) as emulator:
        yield emulator.port


def test_the_rest_is_refused_by_name(port, tmp_path):
    logged = replace(LOGGED_HEAT, arithmetic="fixed")
    with open_device(port=port) as device:
        for attempt, words in [
            (lambda: verify(HEAT, device), "without float32.*--arithmetic fixed.*--with float32`"),
            (lambda: verify(logged, device), "without log,.*--like.*--with log`"),
            (lambda: verify(FIXED_HEAT, device, learning=Learning("offset")), "--with offset`"),
            (lambda: verify(FIXED_HEAT, device, learning=Learning(leak=0.1)), "--with guard`"),
            (lambda: device.cost(FIXED_HEAT), "--with bench`"),
        ]:
            with pytest.raises(InputError, match=words):
                attempt()
        device.load(FIXED_HEAT)
        for request in messages.Teach(2, 1), messages.Teach(128, 1), messages.Soak(0, 0, 0, 1, b""):
            with pytest.raises(InputError, match=r"no learning rule|does not offer"):
                device.call(request)


def test_a_soak_is_sent_to_a_unit_that_cannot_draw_it(port):
    with open_device(port=port) as device, open_device(qemu="native") as reference:
        assert reference.info.parts == EVERY_PART
        for each in device, reference:
            assert verify(FIXED_HEAT, each, learning=Learning(), soak=3000).updates == 3000
        sent, drawn = (compile_model(each.staged_model()).image for each in (device, reference))
        assert np.array_equal(sent, drawn)


def test_the_device_suite_runs_what_applies(port, tmp_path):
    command = [sys.executable, "-m", "pytest", "--pyargs", "rbfhil.conformance", "--rbf-port", port]
    ran = subprocess.run([*command, "-rAs"], cwd=tmp_path, capture_output=True, text=True)
    assert ran.returncode == 0, ran.stdout
    assert "built without float32" in ran.stdout
    passed = [line for line in ran.stdout.splitlines() if line.startswith("PASSED")]
    for name in "stated_capacity", "damaged_model", "live_model_computes", "edge_inputs_and":
        assert any(name in line for line in passed)


@pytest.mark.parametrize("more", ["", "log"])
def test_like_keeps_within_what_the_unit_has(cli, tmp_path, more):
    """Over these decades a logarithm wins by far."""
    counts = np.geomspace(5, 3500, 80)
    pulled = tmp_path / "pulled.json"
    with emulate("native", firmware=build_lone_unit(HEAT, with_parts=more)) as emulator:
        assert cli("pull", "--port", emulator.port, "-o", pulled).exit_code == 0
        shown = json.loads(cli("info", "--port", emulator.port, "--json").stdout)["parts"]
        assert ("log" in shown) == bool(more)
        model = fit(counts, 10 * np.log(counts), like=load_model(pulled))
        assert bool(model.features) == bool(more)
        with open_device(port=emulator.port) as device:
            assert push(model, device, backups=tmp_path)
    assert cli("inspect", pulled).exit_code == 0


def test_like_a_model_file_keeps_within_its_default_export():
    counts = np.geomspace(5, 3500, 80)
    sloped = replace(HEAT, end_slopes=np.zeros((2, 1, 1)))
    for like in HEAT, sloped:
        assert parts_of(fit(counts, 10 * np.log(counts), like=like)) <= unit_parts(like)


def test_each_part_keeps_a_bit_of_its_own():
    assert len(set(BITS.values())) == len(BITS)
    assert max(BITS.values()) < 2**32
    kept = {"float32": 0, "bench": 10, "lms": 16, "rls": 19, "log": 22, "delay": 26}
    assert {name: BITS[name].bit_length() - 1 for name in kept} == kept


def test_a_part_brings_all_that_it_is_built_on():
    for part in EVERY_PART:
        assert with_bases(with_bases([part])) == with_bases([part])
    with pytest.raises(InputError, match="no part 'logs': there are float32, "):
        unit_parts(HEAT, ["logs"])


def test_firmware_that_drops_a_stored_models_part_names_it_and_like_does_without(cli, tmp_path):
    counts, state, pulled = np.geomspace(500, 3500, 60), tmp_path / "unit", tmp_path / "pulled.json"
    with (
        emulate("native", firmware=build_lone_unit(HEAT, with_parts="log"), state=state) as before,
        open_device(port=before.port) as device,
    ):
        push(LOGGED_HEAT, device, backups=tmp_path)
    with emulate("native", firmware=build_lone_unit(HEAT), state=state) as after:
        assert "export `--with log` would let it run" in cli("info", "--port", after.port).output
        assert cli("pull", "--port", after.port, "-o", pulled).exit_code == 0
        model = fit(counts, 10 * np.log(counts), like=load_model(pulled))
        with open_device(port=after.port) as device:
            assert push(model, device, backups=tmp_path, force=True).backup


def test_like_takes_the_formats_of_an_export_in_fixed_point(port, tmp_path):
    counts = np.linspace(500, 3500, 40)
    model = fit(counts, counts / 1000, like=HEAT, arithmetic="fixed")  # Alone, it has finer steps.
    with open_device(port=port) as device:
        device.check_contract(model)
        with pytest.raises(InputError, match="train `--like` that file"):
            device.check_contract(replace(model, fixed=None))
