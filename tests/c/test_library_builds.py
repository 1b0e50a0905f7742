"""Both libraries build outside PlatformIO, for a program in C or C++."""

import pytest

from rbfhil.boards import project_root
from rbfhil.protocol.messages import Hello
from support.processes import run
from support.vectors import framed, packet

LIBRARIES = [project_root() / "firmware" / "lib" / name for name in ("rbf", "rbf_link")]
STRICT = ["-Wall", "-Wextra", "-Werror", "-pedantic"]
PROGRAM = """
#include "rbf_service.h"
#include "rbf_unit.h"

RBF_ANY_MODEL(model, 32, 8);
RBF_UNIT(unit, model);

static rbf_port port;
static size_t replied;

static void count_reply(void *context, const uint8_t *bytes, size_t count) {
    (void)context, (void)bytes;
    replied += count;
}

int main(void) {
    static const uint8_t hello[] = {HELLO};
    port.write = count_reply;
    rbf_unit_init(&unit, &port);
    rbf_unit_poll(&unit, hello, sizeof hello);
    return rbf_models_live(rbf_unit_models(&unit, &model_export)) != NULL || replied == 0;
}
""".replace("HELLO", ", ".join(map(str, framed(packet(Hello.kind, 0)))))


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
