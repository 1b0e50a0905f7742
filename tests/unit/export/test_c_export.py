import re
import subprocess
from dataclasses import replace
from pathlib import Path

import msgspec
import numpy as np
import pytest

from rbfhil.conformance.models import ranges, signal_paths, staged_model
from rbfhil.errors import InputError
from rbfhil.exact.compiler import compile_model, decompile
from rbfhil.exact.network import Learning, Status
from rbfhil.export import export_c
from rbfhil.model import formula
from rbfhil.verify.samples import drifted_targets, edge_inputs, ordinary_inputs
from support.benchmark_models import encoder_model
from support.kernel_cases import make_model
from support.processes import run

WARNINGS = ["-Wall", "-Wextra", "-Werror", "-pedantic"]
DRIVER = """
#include <stdio.h>
#include "model.h"

int main(void) {
    rbf_model model;
    model_value inputs[MODEL_INPUTS], outputs[MODEL_OUTPUTS];
    if (!model_self_test() || model_open(&model) != RBF_OK) return 1;
    while (fread(inputs, sizeof inputs, 1, stdin)) {
#ifdef MODEL_HISTORY_WORDS
        static rbf_word history[MODEL_HISTORY_WORDS];
        model_next(&model, history, inputs, outputs);
#else
        model_predict(&model, inputs, outputs);
#endif
        fwrite(outputs, sizeof outputs, 1, stdout);
    }
    fwrite(model_record, sizeof model_record, 1, stdout);
    for (int i = 0; i < MODEL_OUTPUTS; i++) fprintf(stderr, "%s|", model_output_names[i]);
    return 0;
}
"""


def sources(folder, pattern="*.c"):
    return sorted(path.name for path in folder.glob(pattern))


def build_and_run(folder, stdin=b"", flags=(), driver=DRIVER):
    (folder / "main.c").write_text(driver)
    run("cc", "-std=c99", *WARNINGS, *flags, *sources(folder), "-o", "main", cwd=folder)
    return subprocess.run([folder / "main"], input=stdin, capture_output=True)


@pytest.mark.parametrize(
    ("model", "arithmetic"),
    [
        (make_model(3, 9, 2, linear=True), "float32"),
        (make_model(3, 9, 2, linear=True), "fixed"),
        (make_model(4, 5, lags=2, horizon=1), "fixed"),
        (make_model(2, 5, lags=2, horizon=1, kernel="temporal"), "float32"),
        (make_model(1, 0, 2, linear=True, classifies="state"), "float32"),
        (signal_paths()["periodic"], "float32"),
        (replace(signal_paths()["chained"], sample_period=0.01), "fixed"),
        (ranges()["chained range"], "fixed"),
        (ranges()["logarithmic and periodic"], "float32"),
        (ranges()["periodic end slopes"], "float32"),
        (ranges()["logarithmic"], "fixed"),
    ],
)
def test_the_folder_gives_the_references_bits_and_a_record_to_pull(tmp_path, model, arithmetic):
    export_c(model, tmp_path, arithmetic=arithmetic)
    network = compile_model(model, arithmetic)
    inputs = network.encode_inputs(formula.spread_inputs(model, 200) * 1.2)
    expected = network.predict(inputs).outputs.tobytes()
    printed = build_and_run(tmp_path, inputs.tobytes()).stdout
    assert printed[: len(expected)] == expected

    header = (tmp_path / "model.h").read_text()
    words, size = map(int, re.findall(r"(?:IMAGE_WORDS|DESCRIPTION_BYTES) (\d+)", header))
    record = printed[len(expected) :]
    pulled = decompile(np.frombuffer(record[: 4 * words], "<u4"), record[4 * words :][:size])
    assert np.array_equal(compile_model(pulled).image, network.image)


@pytest.mark.parametrize(
    ("file", "fault"),
    [
        ("model.c", lambda text: re.sub(r"0x3CA3D70Au", "0x3CA3D70Bu", text, count=1)),
        ("rbf_float.h", lambda text: text.replace("= a * b;", "= a * b * 1.0000001f;")),
    ],
    ids=["a constant is off by one bit", "products round differently"],
)
def test_the_self_test_catches_a_wrong_build(tmp_path, file, fault):
    export_c(make_model(3, 9), tmp_path)
    (tmp_path / file).write_text(fault((tmp_path / file).read_text()))
    assert build_and_run(tmp_path).returncode == 1


BY_HAND = """
#include "model.h"

int main(void) {
    rbf_model model;
    return rbf_open(&model, model_record, MODEL_IMAGE_WORDS) != RBF_OK || !model_self_test();
}
"""


@pytest.mark.parametrize("arithmetic", ["float32", "fixed"])
def test_rbf_open_takes_an_export_with_a_region_and_end_slopes(tmp_path, arithmetic):
    export_c(ranges()["oblique map and end slopes"], tmp_path, arithmetic=arithmetic)
    assert build_and_run(tmp_path, driver=BY_HAND).returncode == 0


def test_the_self_test_catches_a_kernel_that_ignores_the_region(tmp_path):
    export_c(ranges()["map"], tmp_path)
    kernel = tmp_path / "rbf_range.c"
    kernel.write_text(kernel.read_text().replace("!is_covered(placing, place)", "false"))
    assert build_and_run(tmp_path).returncode == 1


OTHER_MODELS = """
#include <string.h>
#include "model.h"

int main(void) {
    static rbf_word image[MODEL_IMAGE_WORDS], parameters[MODEL_PARAMETER_WORDS];
    rbf_word work[MODEL_WORK_WORDS];
    rbf_model own, other;
    float x[2] = {3, 17}, target = 9, before, learned, after;
    memcpy(image, model_record, sizeof image);
    if (!model_self_test() || model_open(&own)) return 1;
    rbf_open(&other, image, MODEL_IMAGE_WORDS);
    rbf_make_learnable(&own, parameters);
    rbf_predict(&own, x, &before, work);
    rbf_lms(&own, 0.1f, &before, &target, work);
    rbf_predict(&own, x, &learned, work);
    if (model_predict(&own, x, &after) || after != learned || after == before) return 2;
    return model_predict(&other, x, &after) == RBF_BAD_MODEL ? 3 : after == before ? 0 : 4;
}
"""


@pytest.mark.parametrize(("flags", "status"), [([], 0), (["-DMODEL_CONSTANTS_ONLY"], 3)])
def test_the_specialized_call_sees_learning_and_serves_other_models(tmp_path, flags, status):
    export_c(make_model(2, 3, linear=True), tmp_path)
    for path in tmp_path.glob("rbf_*.c"):
        if path.stem not in ("rbf_model", "rbf_range", "rbf_float"):
            path.unlink()
    assert build_and_run(tmp_path, flags=["-O2", *flags], driver=OTHER_MODELS).returncode == status


# Each sample is predicted twice from one history: by the export, and by rbf.h for the update.
LEARNING = """
#include <stdio.h>
#include <string.h>
#include "model.h"

int main(void) {
    static rbf_word parameters[MODEL_PARAMETER_WORDS], state[4096], history[64], spare[64];
    rbf_word inputs[MODEL_INPUTS], targets[MODEL_OUTPUTS], outputs[MODEL_OUTPUTS], head[3];
    rbf_word work[MODEL_WORK_WORDS];
    model_value x[MODEL_INPUTS], y[MODEL_OUTPUTS];
    rbf_model model;
    if (!model_self_test() || model_open(&model) || !fread(head, sizeof head, 1, stdin)) return 1;
    if (fread(state, 4, head[2].bits, stdin) != head[2].bits) return 1;
    const rbf_learner learner = {(rbf_rule)head[0].bits, head[1], state};
    rbf_make_learnable(&model, parameters);
    while (fread(inputs, sizeof inputs, 1, stdin) && fread(targets, sizeof targets, 1, stdin)) {
        memcpy(x, inputs, sizeof x);
        memcpy(spare, history, sizeof spare);
#ifdef MODEL_HISTORY_WORDS
        const rbf_status status = model_next(&model, spare, x, y);
#else
        const rbf_status status = model_predict(&model, x, y);
#endif
        fwrite(y, sizeof y, 1, stdout);
        memset(work, 0xFF, sizeof work);
        work[0].bits *= status != RBF_BAD_SAMPLE; /* The opposite of what it must leave. */
        if (STEP(&model, history, x, y, work) != status) return 2;
        memcpy(outputs, y, sizeof y);
        rbf_any_update(&model, &learner, outputs, targets, work);
    }
    return !fwrite(parameters, sizeof parameters, 1, stdout);
}
"""


@pytest.fixture(scope="module")
def kernel_objects(tmp_path_factory):
    folder = tmp_path_factory.mktemp("kernel")
    export_c(make_model(1, 2), folder)
    run("cc", "-c", *sources(folder, "rbf_*.c"), cwd=folder)
    return sorted(folder.glob("*.o"))


@pytest.mark.parametrize("flags", [[], ["-DMODEL_CONSTANTS_ONLY"]], ids=["", "constants only"])
@pytest.mark.parametrize(
    ("arithmetic", "rule"), [("fixed", "nlms"), ("float32", "nlms"), ("float32", "rls")]
)
@pytest.mark.parametrize(
    "model",
    [
        ranges()["logarithmic and periodic"],
        ranges()["chained range"],
        staged_model("volts,counts,log(ohms)", 14, directions=2),
        encoder_model(3, 0),
    ],
    ids=["output rows", "history", "the kernel's loop", "no centers"],
)
def test_behind_a_signal_path_it_learns_and_follows(
    tmp_path, kernel_objects, model, arithmetic, rule, flags
):
    export_c(model, tmp_path, arithmetic=arithmetic)
    (tmp_path / "main.c").write_text(LEARNING)
    step = "-DSTEP=rbf_step_fixed" if arithmetic == "fixed" else "-DSTEP=rbf_step"
    files = ["main.c", "model.c", *kernel_objects]
    run("cc", "-std=c99", "-O2", *WARNINGS, step, *flags, *files, cwd=tmp_path)

    network = compile_model(model, arithmetic)
    rows = np.vstack([ordinary_inputs(model, 60), edge_inputs(network.model)])
    inputs = network.encode_inputs(rows)
    inputs[20] = 0xFFC00000 if arithmetic == "float32" else 2**31  # Every path refuses it.
    targets = network.encode_targets(drifted_targets(network.model, rows))
    learner, before = network.learner(Learning(rule, leak=0.001)), network.parameters
    head = np.array([learner.number, learner.rate, len(learner.state)], np.uint32)
    stdin = np.concatenate([head, learner.state, np.hstack([inputs, targets]).ravel()])
    expected = network.learn(learner, inputs, targets)
    assert expected.status[20] == Status.BAD_SAMPLE
    assert not np.array_equal(network.parameters, before)
    printed = subprocess.run(tmp_path / "a.out", input=stdin.tobytes(), capture_output=True).stdout
    assert printed == expected.outputs.tobytes() + network.parameters.tobytes()


CAN_SPECIALIZE = """
#define RBF_SPECIALIZE_FIXED
#include "rbf_specialized.h"

static const rbf_word image[64] = {{MAGIC_OF_VERSION(3)}, {FLAGS << 24 | 0x010101}};

int main(void) {
    return rbf_can_specialize(image);
}
"""


@pytest.mark.parametrize(("flag", "can"), [(4, True), (2, False), (64, False), (128, False)])
def test_an_image_with_a_flag_that_it_does_not_know_is_not_specialized(tmp_path, flag, can):
    export_c(make_model(1, 2), tmp_path)
    (tmp_path / "main.c").write_text(CAN_SPECIALIZE)
    run("cc", "-O1", f"-DFLAGS=(FLAG_FIXED | FLAG_PATH | {flag})", "main.c", cwd=tmp_path)
    assert subprocess.run(tmp_path / "a.out").returncode == can


@pytest.mark.parametrize("compiler", ["cc", "clang"])
@pytest.mark.parametrize("arithmetic", ["float32", "fixed"])
def test_a_name_that_the_kernel_uses_too_compiles_without_a_warning(tmp_path, compiler, arithmetic):
    export_c(ranges()["chained range"], tmp_path, name="stage", arithmetic=arithmetic)
    for flags in (["-O1"], ["-Os", "-DSTAGE_CONSTANTS_ONLY"]):
        run(compiler, "-std=c99", *flags, *WARNINGS, "-c", "stage.c", cwd=tmp_path)


@pytest.mark.parametrize("level", ["-Og", "-O1", "-Os"])
def test_a_model_too_large_to_unroll_compiles_without_a_warning(tmp_path, level):
    for model in make_model(2, 13, linear=True), make_model(40, 3), encoder_model(20, 3):
        export_c(model, tmp_path)
        run("cc", level, *WARNINGS, "-DMODEL_CONSTANTS_ONLY", "-c", "model.c", cwd=tmp_path)


def test_any_name_is_safe_and_cpp_can_use_it(tmp_path):
    names = ["*/ #error x /*", 'a"b\\', "a b", "A-B", "??/", "温度", "1", "int", "x\ny", "{{ 7 }}"]
    model = make_model(len(names), 2, len(names), classifies="*/")
    inputs, outputs = (
        tuple(
            msgspec.structs.replace(item, name=name, unit=name)
            for item, name in zip(items, names, strict=True)
        )
        for items in (model.inputs, model.outputs)
    )
    export_c(replace(model, inputs=inputs, outputs=outputs), tmp_path)
    assert build_and_run(tmp_path).stderr.decode().split("|")[:-1] == names
    run("cc", "-c", *sources(tmp_path, "rbf*.c"), cwd=tmp_path)
    as_cpp = ["-x", "c++", "main.c", "model.c", "-x", "none", *sources(tmp_path, "*.o")]
    run("c++", *WARNINGS, *as_cpp, "-o", "cpp", cwd=tmp_path)
    run("sh", "-c", "./cpp < /dev/null > /dev/null 2>&1", cwd=tmp_path)


@pytest.mark.parametrize(
    ("arithmetic", "core"),
    [
        ("fixed", ["-mcpu=cortex-m0"]),
        ("float32", ["-mcpu=cortex-m4", "-mfloat-abi=hard", "-mfpu=fpv4-sp-d16"]),
    ],
)
def test_the_documented_firmware_needs_no_float_routine_and_no_ram(tmp_path, arithmetic, core):
    export_c(make_model(1, 8), tmp_path, arithmetic=arithmetic)
    page = (Path(__file__).parents[3] / "docs" / "reference" / "export.md").read_text()
    (tmp_path / "main.c").write_text(re.search(r"```c\n(.*?)```", page, re.S)[1])
    trimmed = ["-Os", "-ffunction-sections", "-fdata-sections", "-nostartfiles"]
    link = "-Wl,--gc-sections,-e,start,-u,correct"
    run(
        "arm-none-eabi-gcc",
        "-mthumb",
        *core,
        *WARNINGS,
        *trimmed,
        link,
        *sources(tmp_path),
        cwd=tmp_path,
    )
    symbols = run("arm-none-eabi-nm", "a.out", cwd=tmp_path)
    assert re.search(r" [Rr] model_record", symbols)
    assert re.findall(r" [bBdD] ([a-z]\w*)", symbols) == ["model"]
    assert not re.search(r"__aeabi_[fd]", symbols)


def test_two_models_share_a_folder(tmp_path):
    export_c(make_model(1, 2), tmp_path)
    export_c(make_model(2, 3), tmp_path, name="pump", arithmetic="fixed")
    (tmp_path / "both.c").write_text('#include "model.h"\n#include "pump.h"\n')
    assert build_and_run(tmp_path).returncode == 0


def test_only_an_earlier_exports_files_are_replaced(tmp_path):
    files = export_c(make_model(1, 2), tmp_path)
    (tmp_path / "rbf_old.c").write_text(files[-1].read_text())
    (tmp_path / "rbf_mine.c").write_text("mine")
    export_c(make_model(1, 3), tmp_path)
    assert set(tmp_path.iterdir()) == {*files, tmp_path / "rbf_mine.c"}

    (tmp_path / "rbf.h").write_text("mine")
    with pytest.raises(InputError, match=r"rbf\.h exists"):
        export_c(make_model(1, 4), tmp_path)
    assert (tmp_path / "rbf.h").read_text() == "mine"
    assert "3 centers" in files[0].read_text()


@pytest.mark.parametrize("name", ["", "rbf", "../up", "2nd", "a-b"])
def test_a_prefix_that_c_cannot_use_is_refused(tmp_path, name):
    with pytest.raises(InputError, match="prefix"):
        export_c(make_model(1, 2), tmp_path, name=name)
