"""Builds through the cache, and through `pio` itself."""

import os
import re
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

from rbfhil.boards import build, emulate, project_root
from rbfhil.errors import DeviceError
from support.exerciser import PROJECT, Exerciser
from support.processes import ends_soon

PROGRAM = """
#include "board.h"

static volatile uint8_t buffer[BYTES];

int main(void) {
    board_serial_write((const uint8_t *)"id=" BOARD_BUILD_ID, 11);
    return buffer[0];
}
"""


@pytest.fixture
def project(tmp_path, monkeypatch):
    monkeypatch.setenv("RBFHIL_CACHE", str(tmp_path / "a cache"))
    folder = shutil.copytree(PROJECT, tmp_path / "my project")
    (folder / "src" / "main.c").write_text(PROGRAM)
    return folder


@pytest.fixture
def runs(monkeypatch):
    """The commands that have been run."""
    commands, run = [], subprocess.run
    monkeypatch.setattr(subprocess, "run", lambda c, **kw: commands.append(c) or run(c, **kw))
    return commands


def build_id(firmware):
    return re.search(rb"id=([0-9a-f]{8})", firmware.read_bytes())[1]


def test_equal_inputs_build_once_and_any_change_builds_again(project, runs):
    def build_with(size):
        return build("native", project=project, flags=[f"-DBYTES={size}"])

    files = sorted(project.rglob("*"))
    with ThreadPoolExecutor() as pool:
        (first,) = set(pool.map(build_with, [1, 1, 1]))
    assert (build_with(1), len(runs)) == (first, 1)
    other_flags = build_with(2)
    (project / "src" / "main.c").write_text(PROGRAM.replace("[0]", "[0] + 1"))
    assert len({build_id(firmware) for firmware in (first, other_flags, build_with(1))}) == 3
    assert sorted(project.rglob("*")) == files


def test_the_link_fails_if_the_stack_would_not_fit(project):
    with pytest.raises(DeviceError, match="too little RAM for the stack"):
        build("bluepill_f103c8", project=project, flags=["-DBYTES=7200"])


def test_a_missing_compiler_gives_the_install_line(project, monkeypatch):
    monkeypatch.setenv("PATH", "")
    with pytest.raises(DeviceError, match=r"^arm-none-eabi-gcc .* apt install gcc-arm-none-eabi"):
        build("microbit", project=project)


@pytest.mark.parametrize(
    ("system", "line"), [("win32", "winget install Arm."), ("darwin", "brew install")]
)
def test_other_systems_get_their_own_install_line(system, line):
    code = f"import sys, system; sys.platform = {system!r}; system.require('arm-none-eabi-gcc')"
    tools = project_root() / "firmware" / "platform" / "tools"
    command = [sys.executable, "-c", code]
    result = subprocess.run(command, cwd=tools, env={"PATH": ""}, capture_output=True)
    assert line in result.stderr.decode()


def test_clang_and_other_flags_give_working_firmware():
    firmware = build("mps2_an386", project=PROJECT, flags=["-Os"], compiler="clang")
    assert b"clang version" in firmware.read_bytes()
    with emulate("mps2_an386", firmware=firmware) as emulator, Exerciser(emulator.port) as client:
        assert client.cost_of_spin(10) == 20


@pytest.fixture
def pio(tmp_path):
    """Start `pio run` in a copy of the checkout, where the rbfhil package can't be imported."""
    checkout = tmp_path / "check out"
    shutil.copytree(project_root() / "firmware", checkout / "firmware")
    shutil.copy(project_root() / "platformio.ini", checkout)
    (tmp_path / "rbfhil.py").write_text("raise ImportError")
    environment = os.environ | {
        "PYTHONPATH": str(tmp_path),
        "PLATFORMIO_SETTING_ENABLE_TELEMETRY": "no",
        "PLATFORMIO_DISABLE_UPGRADE_CHECK": "true",
    }
    return lambda *arguments, within=(): subprocess.Popen(
        [*within, sys.executable, "-m", "platformio", "run", *arguments],
        cwd=checkout,
        env=environment,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )


def test_pio_builds_with_no_network_and_its_upload_fails_with_no_probe(pio):
    isolated = ["unshare", "--map-root-user", "--net"]
    if not shutil.which("unshare") or subprocess.run([*isolated, "true"]).returncode:
        pytest.skip("this system does not allow a private network")
    upload = pio("-e", "microbit_v2", "-t", "upload", "--upload-port", "none", within=isolated)
    output, _ = upload.communicate()
    assert upload.returncode == 1
    assert re.search(r"(?s)Flash: .*Error: no DAPLink probe", output)


def test_pio_emulates_until_it_is_killed(pio):
    with pio("-e", "mps2_an385", "-t", "upload") as process:
        try:
            assert any(line.startswith("socket://127.0.0.1:") for line in process.stdout)
            family = psutil.Process(process.pid).children(recursive=True)
            assert family[-1].name() == "qemu-system-arm"
        finally:
            process.kill()
    assert all(map(ends_soon, family))
