import os
import shutil
import sys
import sysconfig
import venv
from pathlib import Path

import pytest

from support.processes import run

ROOT = Path(__file__).parents[2]


@pytest.fixture(scope="session")
def repository(tmp_path_factory):
    """The working tree as a git repository, with the leftovers of a build in it."""
    copy = tmp_path_factory.mktemp("packaging") / "repository"
    skipped = shutil.ignore_patterns(".git", ".venv", ".pio", ".*_cache", "__pycache__", "dist")
    shutil.copytree(ROOT, copy, ignore=skipped)
    leftover = copy / "firmware" / "footprint" / ".pio" / "leftover.o"
    leftover.parent.mkdir()
    leftover.touch()
    git = ["git", "-C", copy, "-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    for step in ["init"], ["add", "."], ["commit", "--no-gpg-sign", "-m", "Test"]:
        run(*git, *step)
    return copy


@pytest.fixture(scope="session")
def wheel(repository):
    """Built through the sdist, which is how the sdist installs."""
    run(sys.executable, "-m", "build", "--no-isolation", repository)
    (built,) = (repository / "dist").glob("*.whl")
    return built


@pytest.fixture(scope="session")
def installation(wheel, tmp_path_factory):
    """A virtual environment that holds the wheel."""
    home = tmp_path_factory.mktemp("installation") / "a fresh environment"
    venv.create(home, symlinks=True)
    python = home / "bin" / "python"
    run(sys.executable, "-m", "pip", "--python", python, "install", "--no-deps", wheel)
    # The dependencies come from this environment. Its .pth files, and so the checkout, do not.
    (packages,) = home.glob("lib/*/site-packages")
    (packages / "dependencies.pth").write_text(sysconfig.get_path("purelib"))
    return home


@pytest.fixture
def away(installation, tmp_path):
    """Options for a process that runs in an empty folder, with that environment activated."""
    variables = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    variables["PATH"] = f"{installation / 'bin'}{os.pathsep}{variables['PATH']}"
    variables["RBFHIL_CACHE"] = str(installation.with_name("cache"))
    return {"cwd": tmp_path, "env": variables}
