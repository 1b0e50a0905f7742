import subprocess
from dataclasses import replace

import msgspec
import numpy as np
import pytest

from rbfhil.conformance.models import random_model, random_table, tables
from rbfhil.errors import InputError
from rbfhil.exact.compiler import compile_model
from rbfhil.exact.network import Learning
from rbfhil.export import export_c
from rbfhil.model import formula
from rbfhil.model.model import Input
from support.processes import run
from support.table_shapes import drawn_table, even_pair, typical_tables, with_width

STRICT = ["-std=c99", "-Wall", "-Wextra", "-Wconversion", "-Wshadow", "-pedantic", "-Werror"]
CHECKED = ["-O1", "-fsanitize=undefined,address", "-fno-sanitize-recover"]
DRIVER = """
#include <stdio.h>
#include "model.h"

int main(void) {
    rbf_model model;
    model_value inputs[MODEL_INPUTS], outputs[MODEL_OUTPUTS + 1];
    if (!model_self_test() || model_open(&model) != RBF_OK) return 1;
    while (fread(inputs, sizeof inputs, 1, stdin)) {
        outputs[MODEL_OUTPUTS] = (model_value)model_predict(&model, inputs, outputs);
        fwrite(outputs, sizeof outputs, 1, stdout);
    }
    return 0;
}
"""


def many_turns():
    model = random_table({"angle": 512})
    output = msgspec.structs.replace(model.outputs[0], period=0.7, follows="angle", turns=3)
    return replace(model, outputs=(output,))


def built(folder, driver=DRIVER, flags=STRICT):
    (folder / "main.c").write_text(driver)
    run("cc", *flags, *sorted(folder.glob("*.c")), "-o", folder / "main")
    return folder / "main"


def samples(network):
    """All over the range, around its ends, and any words at all."""
    model, rng = network.model, np.random.default_rng(0)
    inside = network.encode_inputs(formula.spread_inputs(model, 3000))
    ends = network.encode_inputs(np.array(model.input_range)).view(np.int32).astype(int)
    edges = np.vstack([ends - 1, ends, ends + 1, np.outer([-(2**31), 0, 2**31 - 1], ends[0] ** 0)])
    mixed = np.column_stack([rng.choice(column, 300) for column in edges.T]).astype(np.uint32)
    return np.vstack([inside, mixed, rng.integers(2**32, size=inside.shape, dtype=np.uint32)])


@pytest.mark.parametrize("bits", [8, 16, 32])
@pytest.mark.parametrize("name", [*tables(), "many turns"])
def test_two_files_give_the_references_bits(tmp_path, name, bits):
    model = with_width(tables().get(name) or many_turns(), bits)
    assert_gives_the_references_bits(model, tmp_path)
    assert f"uint{bits}_t entries_0" in (tmp_path / "model.c").read_text()


@pytest.mark.parametrize("name", ["2 knots", "3 knots", "5 decades", "encoder"])
def test_so_does_each_short_cut(tmp_path, name):
    assert_gives_the_references_bits(typical_tables()[name], tmp_path)


def test_and_one_line_beside_whole_words_at_their_last_knot(tmp_path):
    table = random_table({"volts": 2}, 2, raw=[Input("volts", 0.0, 1.0, 1.0, 3.0)])
    assert_gives_the_references_bits(with_width(table, 16, 32), tmp_path)


@pytest.mark.parametrize("seed", range(12))
def test_and_tables_of_any_shape(tmp_path, seed):
    assert_gives_the_references_bits(drawn_table(seed), tmp_path)


@pytest.mark.parametrize("seed", range(4))
def test_and_a_map_that_is_read_by_shifts_alone(tmp_path, seed):
    assert_gives_the_references_bits(even_pair(seed), tmp_path)
    text = (tmp_path / "model.c").read_text()
    assert "row = at_1 >>" in text or "column = at_1 >>" in text
    assert "kept(" not in text


@pytest.mark.parametrize("lift", [-255, -79, 200])
@pytest.mark.parametrize("name", ["volts", "angle"])
def test_and_entries_whose_bias_is_a_few_of_their_steps(tmp_path, name, lift):
    table = random_table({name: 16})
    entries = np.random.default_rng(0).permutation(np.arange(table.size) * 17)[None]
    table = replace(table, weights=entries / 64, bias=np.full(1, lift / 64))
    assert_gives_the_references_bits(table, tmp_path)
    assert f"at_0, {lift})" in (tmp_path / "model.c").read_text()


def assert_gives_the_references_bits(model, tmp_path):
    assert sorted(path.name for path in export_c(model, tmp_path)) == ["model.c", "model.h"]
    network = compile_model(model)
    inputs = samples(network)
    program = built(tmp_path, flags=STRICT + CHECKED)
    done = subprocess.run([program], input=inputs.tobytes(), capture_output=True, check=True)
    expected = network.predict(inputs)
    found = np.frombuffer(done.stdout, np.uint32).reshape(len(inputs), -1)
    assert np.array_equal(found, np.column_stack([expected.outputs, expected.status]))
    assert set(expected.status) == {0, 1}


@pytest.mark.parametrize(
    ("old", "new"),
    [("*/\n    0u", "*/\n    1u"), ("lower << 16", "upper << 16")],
)
def test_the_self_test_finds_a_changed_entry_or_formula(tmp_path, old, new):
    model = with_width(random_table({"volts": 56}), 16)
    export_c(replace(model, weights=np.sort(model.weights)), tmp_path)
    text = (tmp_path / "model.c").read_text()
    assert old in text
    (tmp_path / "model.c").write_text(text.replace(old, new))
    assert subprocess.run([built(tmp_path)], input=b"").returncode == 1


SHARED = """
#include "lut.h"
#include "other_lut.h"
#include "model.h"

int main(void) {
    rbf_model table, network;
    rbf_word work[MODEL_WORK_WORDS];
    int32_t x = 0, y;
    if (!lut_self_test() || !other_lut_self_test() || !model_self_test()) return 1;
    if (lut_open(&table) != RBF_OK || model_open(&network) != RBF_OK) return 2;
    if (lut_predict(&table, &x, &y) != RBF_OK) return 3;
    if (lut_predict(&network, &x, &y) != RBF_BAD_MODEL) return 4;
    return rbf_predict_fixed(&table, &x, &y, work) == RBF_BAD_MODEL ? 0 : 5;
}
"""


def test_it_shares_a_folder_with_a_network_and_neither_runs_the_other(tmp_path):
    export_c(random_model(1, 3), tmp_path, arithmetic="fixed")
    for name in "lut", "other_lut":
        export_c(tables()["even"], tmp_path, name=name)
    assert subprocess.run([built(tmp_path, SHARED, ["-std=c99"])]).returncode == 0


def test_it_takes_away_the_kernel_of_the_network_that_it_replaces(tmp_path):
    export_c(random_model(1, 3), tmp_path)
    export_c(tables()["even"], tmp_path)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["model.c", "model.h"]


LEARNER = """
#include <stdio.h>
#include "model.h"

int main(void) {
    static rbf_word entries[MODEL_PARAMETER_WORDS], work[MODEL_WORK_WORDS];
    rbf_model model;
    int32_t sample[2], y;
    if (!model_self_test() || model_open(&model) != RBF_OK) return 1;
    rbf_make_learnable(&model, entries);
    while (fread(sample, sizeof sample, 1, stdin)) {
        rbf_predict_fixed(&model, sample, &y, work);
        if (rbf_nlms_fixed(&model, 1, &y, sample + 1, work) != RBF_BAD_MODEL) return 2;
        if (rbf_nlms_table(&model, RBF_FIXED_RATE(0.5), &y, sample + 1, work) != RBF_OK) return 3;
    }
    work[0].bits = UINT32_MAX;
    if (rbf_lms_table(&model, 1, &y, sample + 1, work) != RBF_UPDATE_REFUSED) return 4;
    fwrite(entries, sizeof entries, 1, stdout);
    return 0;
}
"""


def test_with_a_rule_it_brings_the_kernel_and_learns(tmp_path):
    network = compile_model(tables()["around"])
    export_c(network.model, tmp_path, with_parts=["nlms"])
    angles = formula.spread_inputs(network.model, 500)
    inputs, targets = network.encode_inputs(angles), network.encode_targets(np.sin(angles / 57.3))
    network.learn(network.learner(Learning("nlms")), inputs, targets)
    rows = np.hstack([inputs, targets]).tobytes()
    program = built(tmp_path, LEARNER, ["-std=c99", "-O2"])
    done = subprocess.run([program], input=rows, capture_output=True, check=True)
    assert done.stdout == network.parameters.tobytes()


def test_what_a_table_cannot_do_is_refused_by_name(tmp_path):
    model = compile_model(tables()["even"]).model
    with pytest.raises(InputError, match="float32"):
        export_c(model, tmp_path, arithmetic="float32")
    with pytest.raises(InputError, match="rls"):
        export_c(model, tmp_path, with_parts=["rls"])
    largest = np.full(1, 2.0 ** (31 - model.fixed.output_bits[0]) - 0.1)
    with pytest.raises(InputError, match="reach the limits"):
        export_c(replace(model, bias=largest), tmp_path)
    assert not list(tmp_path.iterdir())
