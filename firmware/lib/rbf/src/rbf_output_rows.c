/* What follows the network, by each output's row: wrapping, or an exponential. */
#include "rbf_float.h"
#include "rbf_signal_path.h"

FOR_SIZE bool rbf_open_output_rows(const rbf_model *model) {
    const struct rbf_signal_path *path = model->path;
    const rbf_word *row = tables_of(model).output_rows;
    uint32_t needed = 0;
    for (uint32_t left = model->outputs; left; left--, row += OUTPUT_ROW_WORDS) {
        if (CIRCLE_INPUT(row) >= model->inputs || (CIRCLE_PERIOD(row).bits && !path->phase)) {
            return false;
        }
        if (is_logarithmic(row)) {
            if (!path->exponential || LOGARITHMIC_MARK(row) != 1) {
                return false;
            }
            needed = FLAG_EXPONENTIALS;
        }
    }
    return (flags_of(model->image) & FLAG_EXPONENTIALS) == needed && (model->range || !needed);
}

/* Angles add as phases, which wrap by themselves. */
rbf_status rbf_finish_outputs(const rbf_model *model, const rbf_word *row, const rbf_word *sample,
                              rbf_word *outputs) {
    const struct rbf_signal_path *path = model->path;
    const rbf_word *const end = outputs + model->outputs;
    rbf_status status = RBF_OK;
    do {
        if (CIRCLE_PERIOD(row).bits) {
            uint32_t phase = (uint32_t)CIRCLE_TURNS(row) *
                             path->phase(CIRCLE_INPUT_FREQUENCY(row), sample[CIRCLE_INPUT(row)]);
            phase += path->phase(CIRCLE_FREQUENCY(row), *outputs);
            phase -= path->phase(CIRCLE_FREQUENCY(row), CIRCLE_START(row));
            *outputs = path->angle(CIRCLE_START(row), CIRCLE_PERIOD(row), phase);
            if (RARELY(!all_finite(model, outputs, 1))) {
                return RBF_BAD_SAMPLE;
            }
        } else if (is_logarithmic(row) && path->exponential->apply(row, outputs) != RBF_OK) {
            status = RBF_OUT_OF_RANGE;
        }
        row += OUTPUT_ROW_WORDS;
    } while (++outputs != end);
    return status;
}

bool rbf_replace_errors(const rbf_model *model, const rbf_word *outputs, const rbf_word *targets,
                        rbf_word *errors) {
    const struct rbf_signal_path *path = model->path;
    const rbf_word *row = tables_of(model).output_rows, zero = {0};
    for (uint32_t o = 0; o < model->outputs; o++, row += OUTPUT_ROW_WORDS) {
        if (is_logarithmic(row)) {
            if (!path->exponential->error(outputs[o], targets[o], &errors[o])) {
                return false;
            }
        } else if (CIRCLE_PERIOD(row).bits && all_finite(model, &targets[o], 1)) {
            const uint32_t apart = path->phase(CIRCLE_FREQUENCY(row), targets[o]) -
                                   path->phase(CIRCLE_FREQUENCY(row), outputs[o]);
            errors[o] = path->angle(zero, CIRCLE_PERIOD(row), (int32_t)apart);
        }
    }
    return true;
}

FOR_SIZE uint32_t rbf_logarithmic_outputs(const rbf_model *model) {
    uint32_t found = 0;
    for (uint32_t o = 0; flags_of(model->image) & FLAG_EXPONENTIALS && o < model->outputs; o++) {
        found |= (uint32_t)is_logarithmic(tables_of(model).output_rows + OUTPUT_ROW_WORDS * o) << o;
    }
    return found;
}

rbf_word rbf_angle_fixed(rbf_word start, rbf_word period, int64_t phase) {
    start.bits += (uint32_t)((phase * (period.integer & INT32_MAX)) >> 32);
    return start;
}

#ifndef RBF_FIXED_ONLY
rbf_word rbf_angle(rbf_word start, rbf_word period, int64_t phase) {
    start.real += product(product((float)(int32_t)(phase >> 8), 1.0f / 16777216), period.real);
    return start;
}
#endif
