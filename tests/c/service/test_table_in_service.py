"""A table in a product: it learns in service, is saved, restarts, and is replaced by an update."""

from dataclasses import replace

import numpy as np
import pytest

from rbfhil.conformance.models import random_table, tables
from rbfhil.exact.compiler import compile_model
from rbfhil.exact.network import Learning
from rbfhil.export import export_c
from rbfhil.export.update import Update
from rbfhil.model import formula
from rbfhil.model.model import Feature, Input, Output
from rbfhil.model.stages import Turn
from support.link_programs import INCLUDES, LIBRARIES, PROGRAMS
from support.processes import run

PRODUCT = """
#include <stdio.h>
#include "flash.h"
#include "model.h"
#include "rbf_service.h"

RBF_UNIT(unit, model);
static flash_chip chip;
static uint8_t update[4096];

static size_t load(const char *path, void *bytes, size_t count) {
    FILE *file = fopen(path, "rb");
    return file ? fread(bytes, 1, count, file) : 0;
}

int main(int argc, char **argv) {
    static rbf_word work[model_work_words];
    static const rbf_service_config config = {.learner = {RBF_NLMS, {RATE}}, .work = work};
    static rbf_service service;
    static rbf_model factory;
    rbf_word row[MODEL_INPUTS + MODEL_OUTPUTS], spans[MODEL_OUTPUTS];
    int32_t outputs[MODEL_OUTPUTS];
    if (!load("flash", &chip, sizeof chip)) flash_fill(&chip, 0xFF);
    flash_power_on(&chip);
    const rbf_flash flash = flash_driver(&chip);
    rbf_unit_init(&unit, &(rbf_port){.storage = &flash, .id = (const uint8_t *)"1", .id_bytes = 1});
    rbf_service_init(&service, &config, rbf_unit_models(&unit, &model_export), unit.link, 0);
    if (argc > 1 && rbf_unit_install(&unit, update, load(argv[1], update, sizeof update))) return 1;
    rbf_any_open(&factory, model_record, MODEL_IMAGE_WORDS);
    rbf_output_spans(&rbf_every_rule_table, &factory, spans, work);
    printf("%d ", spans->integer);
    while (fread(row, sizeof row, 1, stdin)) {
        model_step(&unit, &row->integer, outputs);
        for (int o = 0; o < MODEL_OUTPUTS; o++) printf("%d ", outputs[o]);
        rbf_service_learn(&service, row, &row[MODEL_INPUTS]);
    }
    if (!rbf_service_save(&service, 0)) return 2;
    return fwrite(&chip, sizeof chip, 1, fopen("flash", "wb")) != 1;
}
"""
ENCODER = replace(
    random_table({"angle": 32}),
    inputs=(Input("counts", 0.0, 1.0, 0.0, 4095.0, period=4096.0),),
    features=(Feature("counts", 0.0, 32.0, 0.0, 1.0, (Turn(4096.0),)),),
)


@pytest.mark.parametrize("table", [ENCODER, tables()["map"]], ids=["around", "map"])
def test_it_learns_the_references_bits_across_a_restart_and_an_update(table, tmp_path):
    outputs = tuple(Output(item.name, min=-4.0, max=4.0) for item in table.outputs)
    table = compile_model(replace(table, outputs=outputs)).model
    learning = Learning(largest_correction=2.0)  # The default: a quarter of the range.
    network = compile_model(table)
    learner = network.learner(learning)
    export_c(table, tmp_path, unit=True)
    (tmp_path / "main.c").write_text(PRODUCT)
    sources = [*tmp_path.glob("*.c"), PROGRAMS / "flash.c", *LIBRARIES.glob("rbf*/src/*.c")]
    flags = [*INCLUDES, f"-I{PROGRAMS}", "-DPAGE_WORDS=256u", f"-DRATE={learner.rate}"]
    run("cc", "-std=c99", *flags, *sources, "-o", tmp_path / "product")

    inputs = formula.spread_inputs(table, 300)
    inputs = inputs[formula.in_range(table, inputs)]
    targets = formula.evaluate(table, inputs) + 3
    words = network.encode_inputs(inputs), network.encode_targets(targets)

    def boot(*arguments):
        rows = np.hstack(words).tobytes()
        printed = run(tmp_path / "product", *arguments, input=rows, cwd=tmp_path)
        span, *found = np.array(printed.split(), np.int32).view(np.uint32)
        assert found == network.learn(learner, *words).outputs.ravel().tolist()
        return network.decode_outputs(np.resize(span, (1, len(outputs))))[0, 0]

    reach = np.ptp(formula.evaluate(table, inputs)[:, 0])
    assert reach / 2 < boot() < 1.5 * reach  # What bounds a unit that has no export.
    boot()
    moved = formula.evaluate(network.to_model(), inputs) - formula.evaluate(table, inputs)
    assert 1.8 < np.median(moved) <= moved.max() < 2.001

    later = replace(table, bias=table.bias + 2)
    (tmp_path / "update").write_bytes(Update.of(later, "model").encode())
    network = compile_model(later)
    learner = network.learner(learning)
    boot("update")
