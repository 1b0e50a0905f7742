"""RBF_UNIT and its exports, built with no PlatformIO, from C and from C++."""

import subprocess

import pytest

from rbfhil.export import export
from support.applications import HEAT
from support.link_programs import INCLUDES, LIBRARIES, PROGRAMS
from support.processes import run

FLAGS = ["-Wall", "-Wextra", "-Werror", "-pedantic", "-I.", f"-I{PROGRAMS}", *INCLUDES]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Holds the exports, and everything but the program compiled."""
    folder = tmp_path_factory.mktemp("unit")
    for name in "left", "right":
        export(HEAT, folder, name=name, unit=True)
    sources = [*folder.glob("*.c"), *LIBRARIES.glob("*/src/*.c"), PROGRAMS / "flash.c"]
    run("gcc", "-std=c99", *FLAGS, "-c", *sources, cwd=folder)
    return folder


def link(folder, *compiler):
    command = [*compiler, *FLAGS, PROGRAMS / "rules.c", "-x", "none", *folder.glob("*.o")]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True)


@pytest.mark.parametrize("compiler", [("gcc", "-std=c99"), ("g++", "-std=c++11", "-xc++")])
def test_the_rules_hold(folder, compiler):
    built = link(folder, *compiler)
    assert built.returncode == 0, built.stderr
    run(folder / "a.out")


def test_a_file_with_another_frame_size_than_the_library_does_not_link(folder):
    assert "rbf_unit_init_24x3" in link(folder, "gcc", "-DRBF_BODY_WORDS=24").stderr
