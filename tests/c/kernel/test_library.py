"""The kernel as a library in someone else's build."""

from pathlib import Path

import pytest

from rbfhil.boards import project_root
from rbfhil.conformance.models import random_table, ranges, signal_paths, tables
from rbfhil.exact import c_header
from rbfhil.exact.compiler import compile_model
from rbfhil.exact.layout import ImageLayout
from rbfhil.exact.network import Learning
from support.kernel_cases import MODELS, make_model, rls_words
from support.processes import run

LIBRARY = project_root() / "firmware" / "lib" / "rbf"
SOURCES = sorted((LIBRARY / "src").glob("*.c"))
PROGRAMS = Path(__file__).parent / "programs"
STRICT = ["-std=c99", "-Wall", "-Wextra", "-Wpedantic", "-Wconversion", "-Wshadow", "-Werror"]


def compile_with(compiler, *arguments):
    return run(compiler, f"-I{LIBRARY / 'include'}", *arguments)


@pytest.fixture(scope="module")
def fuzzer(tmp_path_factory):
    program = tmp_path_factory.mktemp("fuzz") / "fuzz"
    sanitizers = ["-fsanitize=address,undefined", "-fno-sanitize-recover=all"]
    compile_with("clang", *STRICT, *sanitizers, *SOURCES, PROGRAMS / "fuzz.c", "-o", program)
    return program


@pytest.mark.parametrize(
    "name", ["1x0", "1x1 fixed", "2x7x3", "2x7x3 fixed", "3x13 fixed", "temporal"]
)
def test_no_words_at_all_can_harm_the_kernel(fuzzer, name):
    counts = run(fuzzer, "10000", input=compile_model(MODELS[name]).image.tobytes())
    refused, updated = map(int, counts.split())
    assert refused > 1000
    assert updated > 1000


@pytest.mark.parametrize("arithmetic", ["float32", "fixed"])
@pytest.mark.parametrize("name", ["periodic", "chained"])
def test_nor_can_any_in_a_signal_path(fuzzer, name, arithmetic):
    image = compile_model(signal_paths()[name], arithmetic).image
    assert min(map(int, run(fuzzer, "20000", input=image.tobytes()).split())) > 1000


@pytest.mark.parametrize("arithmetic", ["float32", "fixed"])
@pytest.mark.parametrize(
    "name", ["end slopes", "several maps", "chained range", "logarithmic and periodic"]
)
def test_nor_can_any_in_a_range(fuzzer, name, arithmetic):
    image = compile_model(ranges()[name], arithmetic).image
    assert min(map(int, run(fuzzer, "10000", input=image.tobytes()).split())) > 1000


@pytest.mark.parametrize("name", [*tables(), "surface"])
def test_nor_can_any_in_a_table(fuzzer, name):
    """With few entries, the damage falls on the words that say where they lie."""
    table = tables().get(name) or random_table({"angle": 2, "ohms": 3})
    image = compile_model(table).image
    assert min(map(int, run(fuzzer, "40000", input=image.tobytes()).split())) > 1000


def test_cmake_builds_it_for_a_program_in_c_plus_plus(tmp_path):
    run("cmake", "-S", PROGRAMS, "-B", tmp_path)
    run("cmake", "--build", tmp_path)
    assert run(tmp_path / "calls") == "done\n"


@pytest.mark.parametrize(
    ("compiler", "flag"),
    [
        ("gcc", "-ffast-math"),
        ("gcc", "-Ofast"),
        ("gcc", "-ffinite-math-only"),
        ("gcc", "-funsafe-math-optimizations"),
        ("clang", "-ffast-math"),
    ],
)
def test_flags_that_would_change_the_bits_are_refused(compiler, flag):
    with pytest.raises(AssertionError, match="needs exact IEEE arithmetic"):
        compile_with(compiler, flag, "-fsyntax-only", LIBRARY / "src" / "rbf_float.c")


def needed_from_outside(tmp_path, flags, names):
    """The symbols that these sources leave to libraries, and their bytes of RAM."""
    linked = tmp_path / "kernel.o"
    sources = [LIBRARY / "src" / f"rbf_{name}.c" for name in names]
    compile_with("arm-none-eabi-gcc", *STRICT, *flags, "-O2", "-r", *sources, "-o", linked)
    _, data, bss = run("arm-none-eabi-size", linked).splitlines()[1].split()[:3]
    return set(run("arm-none-eabi-nm", "-uj", linked).split()), int(data) + int(bss)


def test_fixed_point_links_no_floating_point_routine(tmp_path):
    needed, _ = needed_from_outside(tmp_path, ["-mcpu=cortex-m0"], ["model", "range", "fixed"])
    assert needed <= {"__aeabi_lmul", "__aeabi_idiv", "__aeabi_uidiv"}
    needed, _ = needed_from_outside(tmp_path, ["-mcpu=cortex-m0"], ["model", "float"])
    assert "__aeabi_fmul" in needed


def test_for_fixed_point_alone_it_builds_under_any_flags_and_links_no_floating_point(tmp_path):
    flags = ["-mcpu=cortex-m0", "-DRBF_FIXED_ONLY", "-ffast-math"]
    names = [source.stem.removeprefix("rbf_") for source in SOURCES]
    needed, _ = needed_from_outside(tmp_path, flags, names)
    assert needed <= {f"__aeabi_{name}" for name in ("lmul", "idiv", "uidiv", "uidivmod", "lasr")}


def test_the_generated_header_is_current():
    assert (LIBRARY / "include" / "rbf_constants.h").read_text() == c_header.render()


def test_a_rule_with_no_descriptor_does_not_link(tmp_path):
    sources = [source for source in SOURCES if source.name != "rbf_rls.c"]
    with pytest.raises(AssertionError, match="rbf_rls_rule"):
        compile_with("gcc", *sources, PROGRAMS / "fuzz.c", "-o", tmp_path / "program")


def test_with_an_fpu_it_needs_no_library_and_has_no_globals(tmp_path):
    flags = ["-mcpu=cortex-m4", "-mfloat-abi=hard"]
    names = [source.stem.removeprefix("rbf_") for source in SOURCES]
    assert needed_from_outside(tmp_path, flags, names) == (set(), 0)


def test_the_size_macros_are_enough_for_every_kind_of_model():
    checks = []
    for inputs, centers, outputs in ((1, 1, 1), (1, 16, 2), (2, 9, 1), (8, 32, 3), (64, 1024, 32)):
        for arithmetic in ("float32", "fixed"):
            shape = inputs, centers, outputs
            layout = ImageLayout.of_shape(*shape, arithmetic)
            checks.append(f"RBF_IMAGE_WORDS{shape} >= {layout.image_words}")
            checks.append(f"RBF_WORK_WORDS{shape[:2]} >= {layout.work_words}")
        checks.append(f"RBF_RLS_WORDS({inputs}, {centers}) == {rls_words(inputs, centers)}")
    state = compile_model(make_model(8, 32, linear=True)).learner(Learning("rls")).state
    checks.append(f"RBF_RLS_WORDS(8, 32) == {len(state)}")
    source = "".join(f'_Static_assert({check}, "");\n' for check in checks)
    header = LIBRARY / "include" / "rbf.h"
    run("gcc", "-include", header, "-fsyntax-only", "-xc", "-", input=source.encode())
