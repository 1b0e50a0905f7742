/* Periodic outputs. Angles add as phases, which wrap by themselves. */
#include "rbf_float.h"
#include "rbf_signal_path.h"

static void wrap(const rbf_model *model, const rbf_word *row, const rbf_word *sample,
                 rbf_word *outputs) {
    const struct rbf_wrapping *circle = model->path->wrapping;
    for (uint32_t o = 0; o < model->outputs; o++, row += CIRCLE_WORDS) {
        if (CIRCLE_PERIOD(row).bits) {
            const uint32_t followed =
                circle->phase(CIRCLE_INPUT_FREQUENCY(row), sample[CIRCLE_INPUT(row)]);
            const uint32_t phase = circle->phase(CIRCLE_FREQUENCY(row), outputs[o]) -
                                   circle->phase(CIRCLE_FREQUENCY(row), CIRCLE_START(row)) +
                                   (uint32_t)CIRCLE_TURNS(row) * followed;
            outputs[o] = circle->angle(CIRCLE_START(row), CIRCLE_PERIOD(row), phase);
        }
    }
}

static void short_way_round(const rbf_model *model, const rbf_word *outputs,
                            const rbf_word *targets, rbf_word *errors) {
    const struct rbf_wrapping *circle = model->path->wrapping;
    const rbf_word *row = tables_of(model).circles, zero = {0};
    for (uint32_t o = 0; o < model->outputs; o++, row += CIRCLE_WORDS) {
        if (CIRCLE_PERIOD(row).bits && all_finite(model, &targets[o], 1)) {
            const uint32_t apart = circle->phase(CIRCLE_FREQUENCY(row), targets[o]) -
                                   circle->phase(CIRCLE_FREQUENCY(row), outputs[o]);
            errors[o] = circle->angle(zero, CIRCLE_PERIOD(row), (int32_t)apart);
        }
    }
}

static rbf_word angle_fixed(rbf_word start, rbf_word period, int64_t phase) {
    start.bits += (uint32_t)((phase * (period.integer & INT32_MAX)) >> 32);
    return start;
}

const struct rbf_wrapping rbf_wrapping_fixed = {wrap, short_way_round, rbf_phase_fixed,
                                                angle_fixed};

#ifndef RBF_FIXED_ONLY
static rbf_word angle(rbf_word start, rbf_word period, int64_t phase) {
    start.real += product(product((float)(int32_t)(phase >> 8), 1.0f / 16777216), period.real);
    return start;
}

const struct rbf_wrapping rbf_wrapping = {wrap, short_way_round, rbf_phase, angle};
#endif
