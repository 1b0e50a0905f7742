"""The pytest plugin, as a user's own project meets it."""

import re
import shutil
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest

from rbfhil.boards import emulate
from support import faulty_firmware as faults
from support import processes

FOUR_TESTS = """
import os
import pytest

@pytest.mark.parametrize("turn", range(4))
def test_answers(rbf_device, turn, record_property):
    record_property("worker", os.getpid())
    assert rbf_device.condition().overruns == 0
"""


@pytest.fixture
def run_pytest(tmp_path):
    def run(source, *arguments):
        (tmp_path / "test_mine.py").write_text(source)
        command = [sys.executable, "-m", "pytest", "--junitxml=out.xml", *map(str, arguments)]
        result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=200)
        if result.returncode != pytest.ExitCode.USAGE_ERROR:
            result.cases = list(ElementTree.parse(tmp_path / "out.xml").iter("testcase"))
        return result

    return run


def properties(case):
    return {item.get("name"): item.get("value") for item in case.iter("property")}


def test_each_board_runs_on_one_worker_and_is_named_in_junit(run_pytest):
    with emulate("native") as emulator:
        devices = ["--rbf-port", emulator.port, "--rbf-qemu", "mps2_an386"]
        result = run_pytest(FOUR_TESTS, "-n", 2, *devices)
    assert result.returncode == 0, result.stdout
    found = list(map(properties, result.cases))
    assert sorted(item["rbf_board"] for item in found) == 4 * ["mps2_an386"] + 4 * ["native"]
    assert len({(item["rbf_board"], item["worker"]) for item in found}) == 2
    assert len({item["worker"] for item in found}) == 2
    assert all(item["rbf_unique_id"] and item["rbf_build_id"] for item in found)


def test_a_strict_project_without_xdist_gets_no_warning(run_pytest):
    strict = ["-p", "no:xdist", "--strict-markers", "-W", "error"]
    source = "def test_answers(rbf_device): assert rbf_device.condition().overruns == 0"
    result = run_pytest(source, *strict, "--rbf-qemu", "native")
    assert result.returncode == 0, result.stdout


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "--rbf-qemu BOARD"),
        (["--rbf-port", "no-such-port"], "no such port"),
        (["--rbf-qemu", "nonesuch"], "mps2_an386"),
    ],
)
def test_a_missing_device_is_an_error(run_pytest, arguments, message):
    result = run_pytest(FOUR_TESTS, *arguments)
    assert result.returncode == 1
    assert "4 errors" in result.stdout
    assert message in result.stdout


def test_skipping_everything_is_no_pass(run_pytest):
    source = "import pytest\ndef test_nothing(rbf_device): pytest.skip('not today')"
    result = run_pytest(source, "--rbf-qemu", "native")
    assert result.returncode == 1
    assert "no test passed on qemu-native" in result.stdout


def test_a_killed_device_fails_with_its_traffic(run_pytest):
    with emulate("native") as emulator:
        source = f"""
import os, signal
def test_dies(rbf_device):
    rbf_device.condition()
    os.kill({emulator.pid}, signal.SIGKILL)
    rbf_device.channel._patience = 0.5
    rbf_device.condition()
def test_next(rbf_device): pass
"""
        result = run_pytest(source, "--rbf-port", emulator.port)
    assert result.returncode == 1
    assert "Condition" in result.cases[0].find("failure").text.partition("Latest traffic")[2]
    assert result.cases[1].find("error") is not None


def test_the_suite_fails_on_wrong_firmware(run_pytest):
    device = ["--rbf-qemu", "native", "--rbf-firmware", faults.FROZEN_BIAS.build()]
    result = run_pytest("", "-x", "--pyargs", "rbfhil.conformance", *device)
    assert result.returncode == 1
    assert "stage update" in result.stdout


def test_each_board_runs_the_firmware_that_is_paired_with_it(run_pytest):
    source = """
from rbfhil.api import Learning, verify
from rbfhil.conformance.models import random_model
def test_learns(rbf_device): assert verify(random_model(1, 3), rbf_device, learning=Learning())
"""
    wrong = f"native={faults.FROZEN_BIAS.build()}"
    result = run_pytest(source, "--rbf-qemu", wrong, "--rbf-qemu", "native")
    assert [case.find("failure") is not None for case in result.cases] == [True, False]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--rbf-qemu=a --rbf-firmware=a.elf --rbf-qemu=b --rbf-firmware=b.elf", "BOARD=ELF"),
        ("--rbf-port=auto --rbf-firmware=a.elf", "needs a board"),
    ],
)
def test_firmware_that_would_not_be_run_is_a_usage_error(run_pytest, arguments, message):
    result = run_pytest(FOUR_TESTS, *arguments.split())
    assert (result.returncode, message in result.stderr) == (pytest.ExitCode.USAGE_ERROR, True)


def test_the_manuals_job_runs_the_users_tests_and_not_the_submodules(tmp_path):
    """Its first step installs things, which this environment stands in for."""
    root = Path(__file__).parents[3]
    shutil.copytree(root / "tests", tmp_path / "rbfhil" / "tests")
    (tmp_path / ".venv").symlink_to(sys.prefix)
    (tmp_path / "test_mine.py").write_text(FOUR_TESTS)
    (step,) = re.findall(
        r"- run: >\n(.*?)```", (root / "docs" / "how-to" / "ci.md").read_text(), re.DOTALL
    )
    assert "8 passed" in processes.run(*step.split(), cwd=tmp_path)


def test_an_unrelated_run_loads_nothing_heavy(run_pytest):
    source = """
import sys
def test_alone():
    ours = {name for name in sys.modules if name.startswith("rbfhil")}
    assert ours == {"rbfhil", "rbfhil.errors", "rbfhil.pytest_plugin"}
    assert not {"numpy", "serial", "click"} & set(sys.modules)
"""
    result = run_pytest(source)
    assert result.returncode == 0, result.stdout
