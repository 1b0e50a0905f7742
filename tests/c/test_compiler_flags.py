"""Whatever the flags, a build is exact or is refused. `./run bench toolchains` tries many more."""

import subprocess

import pytest

from rbfhil.boards import project_root
from rbfhil.conformance.models import random_model
from rbfhil.export import export
from support.processes import run

KERNEL = project_root() / "firmware" / "lib" / "rbf"
SOURCES = sorted(KERNEL.glob("src/*.c"))
STRICT = ["-std=c99", "-Wall", "-Wextra", "-Werror", f"-I{KERNEL / 'include'}"]
M4F = ["-mcpu=cortex-m4", "-mfpu=fpv4-sp-d16", "-mfloat-abi=hard"]
M55 = ["-mcpu=cortex-m55", "-mfloat-abi=hard"]
ARM_CLANG = ["clang", "--target=arm-none-eabi", "-ffreestanding", *M4F]
# GCC has defined these only since version 12.
OLD_GCC = ["arm-none-eabi-gcc", "-U__ASSOCIATIVE_MATH__", "-U__RECIPROCAL_MATH__"]
# What armclang is by default, as far as the library can tell.
ARMCLANG = [*ARM_CLANG, "-D__ARMCC_VERSION=6190004", "-ffinite-math-only"]
SELF_TEST = '#include "model.h"\nint main(void) { return !model_self_test(); }\n'


def complaints_of(folder, *command):
    return subprocess.run(
        [*command, "-c", *STRICT], cwd=folder, capture_output=True, text=True
    ).stderr


@pytest.mark.parametrize(
    ("compiler", "flags"),
    [
        (OLD_GCC, "-O2 -funsafe-math-optimizations"),
        (OLD_GCC, "-O0 -funsafe-math-optimizations"),
        (OLD_GCC, "-Os -freciprocal-math"),
        (OLD_GCC, "-O1 -fno-signed-zeros"),
        (ARM_CLANG, "-O2 -funsafe-math-optimizations"),
        (ARM_CLANG, "-O2 -fno-honor-nans"),
    ],
)
def test_flags_that_no_macro_gives_away_are_refused(tmp_path, compiler, flags):
    complaints = complaints_of(tmp_path, *compiler, *flags.split(), KERNEL / "src" / "rbf_rls.c")
    assert "rbf needs exact IEEE arithmetic" in complaints


def test_armclang_builds_fixed_point_and_is_told_its_flag_for_float32(tmp_path):
    export(random_model(2, 5), tmp_path)
    assert "-ffp-mode=full" in complaints_of(tmp_path, *ARMCLANG, "rbf_float.c")
    export(random_model(2, 5), tmp_path, name="whole", arithmetic="fixed")
    assert not complaints_of(tmp_path, *ARMCLANG, "whole.c", *tmp_path.glob("rbf_*.c"))
    assert "this float32 model" in complaints_of(tmp_path, *ARMCLANG, "model.c")


@pytest.mark.parametrize(("arithmetic", "status"), [("float32", 1), ("fixed", 0)])
def test_a_program_that_flushes_to_zero_opens_only_fixed_point(tmp_path, arithmetic, status):
    """Linking with -ffast-math sets that mode, although no source was compiled with it."""
    export(random_model(2, 5), tmp_path, arithmetic=arithmetic)
    (tmp_path / "main.c").write_text(SELF_TEST)
    run("gcc", "-c", *tmp_path.glob("*.c"), cwd=tmp_path)
    for flag, expected in ("-O2", 0), ("-ffast-math", status):
        run("gcc", flag, *tmp_path.glob("*.o"), cwd=tmp_path)
        assert subprocess.run(tmp_path / "a.out").returncode == expected


@pytest.mark.parametrize(
    "compiler",
    [
        ["arm-none-eabi-gcc", *M4F, "-O0"],
        [*ARM_CLANG, "-O0"],
        [*ARM_CLANG[:3], *M55, "-O0"],
        [*ARM_CLANG[:3], *M55, "-O1", "-fomit-frame-pointer"],  # It objects to any use of r9.
    ],
)
def test_the_assembly_has_registers_enough_without_r9(tmp_path, compiler):
    loops = KERNEL / "src" / "rbf_float.c", KERNEL / "src" / "rbf_fixed.c"
    assert not complaints_of(tmp_path, *compiler, "-ffixed-r9", *loops)


def test_no_shift_or_constant_needs_an_int_of_32_bits(tmp_path):
    compiler = ["clang", "--target=msp430", "-ffreestanding", "-pedantic", "-fsyntax-only"]
    assert not complaints_of(tmp_path, *compiler, *SOURCES)
