"""Both libraries build outside PlatformIO, for a program in C or C++."""

import pytest

from rbfhil.boards import project_root
from support.processes import run

LIBRARIES = [project_root() / "firmware" / "lib" / name for name in ("rbf", "rbf_link")]
STRICT = ["-Wall", "-Wextra", "-Werror", "-pedantic"]
PROGRAM = """
#include "rbf_link.h"
#include "rbf_service.h"

static rbf_word memory[64];
static rbf_models_config storage;
static rbf_models models;
static rbf_link_config serial;
static rbf_link connection;

int main(void) {
    static const uint8_t noise[] = {3, 1, 4, 0};
    storage.memory = memory;
    storage.slot_words = 32;
    rbf_models_init(&models, &storage);
    rbf_link_init(&connection, &serial, &models);
    rbf_link_receive(&connection, noise, sizeof noise);
    return rbf_models_live(&models) != NULL || connection.deframer.damaged_frames != 1;
}
"""


def test_cmake_and_cpp(tmp_path):
    (tmp_path / "main.cpp").write_text(PROGRAM)
    (tmp_path / "CMakeLists.txt").write_text(
        "cmake_minimum_required(VERSION 3.13)\nproject(product C CXX)\n"
        f"add_compile_options({' '.join(STRICT)})\n"
        + "".join(f'add_subdirectory("{path}" {path.name})\n' for path in LIBRARIES)
        + "add_executable(product main.cpp)\ntarget_link_libraries(product PRIVATE rbf_link)\n"
    )
    run("cmake", "-B", "build", cwd=tmp_path)
    run("cmake", "--build", "build", cwd=tmp_path)
    run(tmp_path / "build" / "product")


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_make_and_c99(tmp_path, compiler):
    (tmp_path / "main.c").write_text(PROGRAM)
    for path in LIBRARIES:
        (tmp_path / path.name).symlink_to(path)
    (tmp_path / "Makefile").write_text(
        f"CFLAGS = -std=c99 {' '.join(STRICT)} -Irbf/include -Irbf_link/include\n"
        "main: main.c $(wildcard rbf/src/*.c rbf_link/src/*.c)\n"
    )
    run("make", f"CC={compiler}", cwd=tmp_path)
    run(tmp_path / "main")
