"""An export, RBF_UNIT and the service together, with nothing sized or bounded by hand."""

from dataclasses import replace

import numpy as np

from rbfhil.conformance.models import random_model, signal_paths
from rbfhil.exact.compiler import compile_model
from rbfhil.exact.network import Learning
from rbfhil.export import export_c
from rbfhil.model import formula
from rbfhil.model.model import Output
from support.link_programs import INCLUDES, LIBRARIES
from support.processes import run

PRODUCT = """
#include <stdio.h>
#include "model.h"
#include "rbf_service.h"

RBF_UNIT(unit, model);

int main(void) {
    static rbf_word work[model_work_words], history[model_history_words];
    static const rbf_service_config config = {
        .learner = {.rule = RBF_NLMS, .rate = {.real = 0.5f}},
        .work = work,
        .history = history,
        .history_words = model_history_words,
    };
    static rbf_service service;
    rbf_word row[MODEL_CHANNELS + 1];
    float output;
    rbf_unit_init(&unit, &(rbf_port){.id = (const uint8_t *)"1", .id_bytes = 1});
    rbf_service_init(&service, &config, rbf_unit_models(&unit, &model_export), unit.link, 0);
    while (fread(row, sizeof row, 1, stdin)) {
        model_step(&unit, &row->real, &output);
        printf("%a\\n", output);
        rbf_service_learn(&service, row, &row[MODEL_CHANNELS]);
    }
    return 0;
}
"""


def test_a_model_with_filters_steps_and_learns_within_a_quarter_of_its_declared_range(tmp_path):
    model = replace(signal_paths()["lowpass"], outputs=(Output("y", min=-1.0, max=1.0),))
    export_c(model, tmp_path, unit=True, room=len(model.centers))
    (tmp_path / "main.c").write_text(PRODUCT)
    includes = [f"-I{folder}" for folder in LIBRARIES.glob("*/include")]
    sources = [*tmp_path.glob("*.c"), *LIBRARIES.glob("rbf*/src/*.c")]
    run("cc", "-std=c99", *includes, *sources, "-o", tmp_path / "product")

    network, inputs = compile_model(model), formula.spread_inputs(model, 100)
    rows = network.encode_inputs(np.column_stack([inputs, np.full(100, 22.0)]))
    printed = run(tmp_path / "product", input=rows.tobytes())
    learner = network.learner(Learning(largest_correction=0.5))
    expected = network.learn(learner, rows[:, :-1].copy(), rows[:, -1:].copy()).outputs
    found = list(map(float.fromhex, printed.split()))
    assert found == network.decode_outputs(expected)[:, 0].tolist()
    assert 0.45 < found[-1] - formula.evaluate(model, inputs)[-1, 0] < 0.55


NEIGHBOURS = """
#include <stdio.h>
#include <string.h>
#include "large.h"
#include "rbf_models.h"
#include "rbf_service.h"
#include "small.h"

RBF_ANY_MODEL(any, small_slot_words, small_work_words);
RBF_UNIT(unit, small, large, any);

static rbf_refusal give_the_large_model(rbf_models *models) {
    memcpy(models->staged->words, large_record, sizeof large_record);
    rbf_models_stage(models, large_export.factory_extent);
    return rbf_models_commit(models, &(rbf_label){0});
}

int main(void) {
    static rbf_word work[any_work_words];
    static const rbf_service_config config = {.learner = {RBF_NLMS, {.real = 0.5f}}, .work = work};
    static rbf_service service;
    const rbf_word zero = {0};
    rbf_unit_init(&unit, &(rbf_port){0});
    rbf_service_init(&service, &config, rbf_unit_models(&unit, &any_export), unit.link, 0);
    printf("%d ", give_the_large_model(rbf_unit_models(&unit, &small_export)) != RBF_DONE);
    printf("%d ", give_the_large_model(rbf_unit_models(&unit, &any_export)) == RBF_DONE);
    rbf_service_learn(&service, &zero, &zero);
    printf("%d", service.obstacle == RBF_OBSTACLE_WORK);
    return 0;
}
"""


def test_a_model_that_fits_a_neighbours_room_never_overruns_its_own_scratch(tmp_path):
    for name, centers in ("small", 4), ("large", 40):
        export_c(random_model(1, centers), tmp_path, name=name, unit=True)
    (tmp_path / "main.c").write_text(NEIGHBOURS)
    sources = [*tmp_path.glob("*.c"), *LIBRARIES.glob("rbf*/src/*.c")]
    run("cc", "-std=c99", *INCLUDES, *sources, "-o", tmp_path / "product")
    assert run(tmp_path / "product") == "1 1 1"
