"""Records are found by name, through every kind of firmware update."""

import subprocess

from rbfhil.export import export
from support.applications import HEAT
from support.link_programs import INCLUDES, LIBRARIES, PROGRAMS
from support.processes import run

COMPILER = ["gcc", "-std=c99", "-Wall", "-Wextra", "-Werror", "-I.", *INCLUDES]


def test_each_model_finds_its_own_record(tmp_path):
    export(HEAT, tmp_path, name="left", unit=True)
    sources = [*tmp_path.glob("*.c"), *LIBRARIES.glob("*/src/*.c"), PROGRAMS / "pairs.c"]
    run(*COMPILER, "-c", *sources, cwd=tmp_path)

    def complaint():
        run("gcc", *tmp_path.glob("*.o"), cwd=tmp_path)
        result = subprocess.run(tmp_path / "a.out", capture_output=True, text=True)
        return result.returncode, result.stderr

    assert complaint() == (0, "")
    source = (LIBRARIES / "rbf_link" / "src" / "rbf_models.c").read_text()
    (tmp_path / "rbf_models.c").write_text(source.replace("turn % 2u != 0 || ", ""))
    run(*COMPILER, "-c", "rbf_models.c", cwd=tmp_path)
    assert complaint() == (1, "rl runs !-, and should run -l\n")
