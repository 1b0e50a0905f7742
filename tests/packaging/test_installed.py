"""The package as others install it, in an environment of its own and away from the checkout."""

import json
import sys
import zipfile

import pytest

from support.processes import run

pytestmark = pytest.mark.xdist_group("packaging")


def contents(wheel):
    with zipfile.ZipFile(wheel) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def test_git_a_folder_and_the_sdist_give_the_same_wheel(repository, wheel, tmp_path):
    for name, source in ("git", f"git+{repository.as_uri()}"), ("folder", repository):
        options = ["--no-deps", "--no-build-isolation", "--no-cache-dir", "-w", tmp_path / name]
        run(sys.executable, "-m", "pip", "wheel", *options, source)
        assert contents(tmp_path / name / wheel.name) == contents(wheel)
    assert not [name for name in contents(wheel) if ".pio" in name]


def test_the_demo_and_the_suite_run_from_the_wheel(installation, away):
    where = "from rbfhil.boards import project_root; print(project_root())"
    assert run("python", "-c", where, **away).startswith(str(installation))
    assert json.loads(run("rbfhil", "demo", "--json", **away))["passed"]
    suite = ["--pyargs", "rbfhil.conformance", "--rbf-qemu", "microbit"]
    assert " passed" in run("python", "-m", "pytest", *suite, **away)
    assert not list(installation.rglob(".pio"))
