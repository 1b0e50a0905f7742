"""A unit links what its exports need, and the linker drops the rest with no flag."""

import re

import pytest

from rbfhil.errors import DeviceError
from rbfhil.export import export
from support.applications import FILTERED_SOC, HEAT
from support.bare_unit import LOGGED_HEAT, bare_unit
from support.link_programs import INCLUDES
from support.processes import run

SOFT_FLOAT = "__aeabi_f|__aeabi_u?i2f"
# A symbol of each part that a thermometer does without.
MARKS = {
    "float32": SOFT_FLOAT,
    "projection": "rbf_step_path",
    "period": "rbf_angle_fixed",
    "exp": "rbf_exponential",
    "region": "rbf_covers_fixed",
    "warm-up": "rbf_step_warming_path",
    "guard": "rbf_guard_fixed",
    "soak": "rbf_serve_soak",
    "bench": "rbf_serve_measure",
    "offset": "rbf_offset_fixed",
    "log": "rbf_logarithms",
    "wave": "rbf_sines",
    "lowpass": "rbf_lowpass_stage",
    "diff": "rbf_diff_stage",
    "delay": "rbf_delay_stage",
}


def has(program, pattern):
    return any(re.match(pattern, name) for name in program.symbols)


def parts_in(program):
    return {part for part, pattern in MARKS.items() if has(program, pattern)}


def test_a_fixed_point_thermometer_takes_at_most_14_000_bytes():
    program = bare_unit(HEAT, "fixed", "m0plus")
    assert program.flash_bytes <= 14_000
    assert {"rbf_unit_poll", "rbf_store_save", "rbf_nlms_fixed"} <= set(program.symbols)
    assert parts_in(program) == set()


def test_unoptimized_it_takes_about_half_of_the_60_kb_that_the_manual_leaves_an_f103c8():
    assert bare_unit(HEAT, "float32", "m3", flags=("-O0",)).flash_bytes <= 34 * 1024


def test_an_export_can_ask_for_more():
    assert parts_in(bare_unit(HEAT, "fixed", "m0plus", with_parts=["all"])) == set(MARKS)
    some = bare_unit(HEAT, "fixed", "m0plus", with_parts=["diff, Soak", "bench", "guard"])
    assert parts_in(some) == {"diff", "projection", "soak", "bench", "guard"}


def test_a_stage_links_no_other_not_even_for_the_self_test():
    program = bare_unit(LOGGED_HEAT, "fixed", "m0plus", "SELF_TEST")
    assert parts_in(program) == {"log", "projection"}
    filtered = bare_unit(FILTERED_SOC, "fixed", "m0plus", "SELF_TEST")
    assert parts_in(filtered) == {"lowpass", "projection", "region", "warm-up"}


def test_learning_in_service_brings_its_guard_and_no_floating_point():
    assert parts_in(bare_unit(HEAT, "fixed", "m0plus", "SERVICE")) == {"guard", "offset"}


def test_float32_links_no_fixed_point_and_no_other_kernel():
    unwanted = "rbf_predict_fixed", "rbf_powers", "sum_temporal", "rbf_rls"
    least, most = (bare_unit(HEAT, "float32", "m4f", with_parts=more) for more in ([], ["all"]))
    assert [name for name in unwanted if has(least, name)] == []
    assert all(has(most, name) for name in unwanted)


def test_nor_does_it_take_an_optimizer():
    assert parts_in(bare_unit(HEAT, "fixed", "m0plus", "SERVICE", flags=("-O0",))) == {
        "guard",
        "offset",
    }


def test_a_unit_links_under_flags_that_leave_float32_out():
    flags = "-O1", "-ffast-math", "-DRBF_FIXED_ONLY"
    program = bare_unit(HEAT, "fixed", "m0plus", "SERVICE", with_parts=["all"], flags=flags)
    assert parts_in(program) == set(MARKS) - {"float32"}
    with pytest.raises(DeviceError, match="needs exact IEEE arithmetic"):
        bare_unit(HEAT, "float32", "m0plus", flags=flags)


@pytest.mark.parametrize("model", [HEAT, FILTERED_SOC])
def test_a_units_header_has_no_call_that_runs_the_factorys_constants(tmp_path, model):
    header, _ = export(model, tmp_path, unit=True)
    assert re.findall(r"^\w+ model_(\w+)\(", header.read_text(), re.MULTILINE) == [
        "step",
        "self_test",
    ]


def test_nor_can_a_sketch_with_a_unit_open_them(tmp_path):
    export(HEAT, tmp_path, format="arduino")
    sketch = '#include "model.h"\n{}\nrbf_status start(rbf_model *m) {{ return model_open(m); }}'
    compiler = ["gcc", f"-I{tmp_path / 'src'}", *INCLUDES, "-S", "-o", "-", "-xc", "-"]
    run(*compiler, input=sketch.format("").encode())
    with pytest.raises(AssertionError, match="call model_step, or every calibration is ignored"):
        run(*compiler, input=sketch.format("RBF_UNIT(unit, model);").encode())
