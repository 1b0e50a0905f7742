/* Opens and runs an image that has a signal path. */
#include "rbf_signal_path.h"

#include "rbf_range.h"

/* Stages without history come first, so a sample is refused before it has changed any. */
INLINE rbf_status run_stages(const rbf_model *model, const path_tables *tables, rbf_word *history,
                             rbf_word *signals, bool fixed) {
    rbf_stage *const *kinds = model->path->stages;
    const rbf_word *row = tables->stages;
    rbf_word *result = signals + model->inputs;
    for (; row != tables->output_rows && !STAGE_HISTORY_SIZE(row); row += STAGE_WORDS, result++) {
        *result = signals[STAGE_SOURCE(row)];
        if (RARELY(!kinds[STAGE_KIND(row)](row, result, NULL, false))) {
            return RBF_BAD_SAMPLE;
        }
    }
    if (row == tables->output_rows) {
        return RBF_OK;
    }
    const bool start = history->bits != tables->signature->bits;
    rbf_status status = RBF_OK;
    *history++ = *tables->signature;
    do {
        *result = signals[STAGE_SOURCE(row)];
        if (limit(fixed, row, result)) {
            status = RBF_OUT_OF_RANGE;
        }
        if (RARELY(!kinds[STAGE_KIND(row)](row, result++, history, start))) {
            status = RBF_OUT_OF_RANGE;
        }
        history += STAGE_HISTORY_SIZE(row);
    } while ((row += STAGE_WORDS) != tables->output_rows);
    return status;
}

rbf_status rbf_step_path(const rbf_model *model, rbf_word *history, const rbf_word *sample,
                         rbf_word *outputs, rbf_word *work) {
    if (RARELY(model->history_words && !history)) {
        return RBF_BAD_MODEL;
    }
    const path_tables tables = tables_of(model);
    rbf_word *signals = work + model->work_words - model->inputs - stage_count(model->image);
    rbf_word *features = signals - model->features;
    const bool fixed = EITHER(model, true, false);
    for (uint32_t i = model->inputs; i--;) {
        signals[i] = sample[i];
        if (RARELY(MAGNITUDE(sample[i].bits) >= MAGNITUDE_OF_INFINITY) && !fixed) {
            return rbf_refuse_sample(model, outputs, work);
        }
    }
    const rbf_status staged = run_stages(model, &tables, history, signals, fixed);
    if (RARELY(staged == RBF_BAD_SAMPLE)) {
        return rbf_refuse_sample(model, outputs, work);
    }
    for (uint32_t d = model->features; d--;) {
        features[d] = signals[tables.sources[d].bits];
    }
    const rbf_status status = model->path->network(model, features, outputs, work);
    if (model->route == ROUTE_OUTPUT_ROWS && status != RBF_BAD_SAMPLE) {
        const rbf_status finished = model->path->finish(model, tables.output_rows, sample, outputs);
        if (RARELY(finished != RBF_OK)) {
            return finished == RBF_BAD_SAMPLE ? rbf_refuse_sample(model, outputs, work) : finished;
        }
    }
    return status == RBF_OK ? staged : status;
}

/* The last word of the history counts the samples since its start. */
rbf_status rbf_step_warming_path(const rbf_model *model, rbf_word *history, const rbf_word *sample,
                                 rbf_word *outputs, rbf_word *work) {
    if (RARELY(!history)) {
        return RBF_BAD_MODEL;
    }
    const uint32_t signature = tables_of(model).signature->bits;
    rbf_word *count = history + model->history_words - 1;
    const uint32_t earlier = history->bits == signature ? count->bits : 0;
    const rbf_status status = rbf_step_path(model, history, sample, outputs, work);
    if (USUALLY(history->bits == signature)) {
        count->bits = earlier + (status != RBF_BAD_SAMPLE && earlier != UINT32_MAX);
    }
    return status == RBF_OK && earlier < warm_up_of(model) ? RBF_OUT_OF_RANGE : status;
}

#define LIST_LEAST_HISTORY(name, least_history) least_history,

static bool open_stages(rbf_model *model, const path_tables *tables) {
    static const uint8_t LEAST_HISTORY[] = {RBF_EACH_STAGE(LIST_LEAST_HISTORY)};
    uint32_t signals = model->inputs, history = 0;
    for (const rbf_word *row = tables->stages; row != tables->output_rows; row += STAGE_WORDS) {
        const uint32_t kind = STAGE_KIND(row), words = STAGE_HISTORY_SIZE(row);
        if (kind >= sizeof LEAST_HISTORY || !model->path->stages[kind] ||
            (uint32_t)STAGE_SOURCE(row) >= signals++ || words < LEAST_HISTORY[kind] ||
            (!LEAST_HISTORY[kind] && (words || history))) {
            return false;
        }
        history += words;
    }
    for (uint32_t d = 0; d < model->features; d++) {
        if (tables->sources[d].bits >= signals) {
            return false;
        }
    }
    model->history_words = (uint16_t)(history ? history + 1 : 0);
    return history < UINT16_MAX && tables->signature->bits;
}

FOR_SIZE static bool open_path(rbf_model *model, const rbf_word *image, size_t words,
                               uint32_t arithmetic, const struct rbf_range *range,
                               const struct rbf_signal_path *path) {
    if (words < HEADER_WORDS || stage_count(image) > RBF_MAX_STAGES) {
        return false;
    }
    const uint32_t features = feature_count(image), outputs = output_count(image);
    const uint32_t rows = flags_of(image) & FLAG_OUTPUT_ROWS ? outputs : 0;
    const size_t path_words =
        1 + features + STAGE_WORDS * stage_count(image) + OUTPUT_ROW_WORDS * rows;
    if (!rbf_open_network(model, image, words, path_words, range) ||
        model->arithmetic != arithmetic) {
        return false;
    }
    model->path = path;
    model->work_words += features + model->inputs + stage_count(image);
    model->route = rows ? ROUTE_OUTPUT_ROWS : ROUTE_PATH;
    const path_tables tables = tables_of(model);
    return (rows ? path->open_rows && path->open_rows(model)
                 : !(flags_of(image) & FLAG_EXPONENTIALS)) &&
           open_stages(model, &tables);
}

static bool open_warm_up(rbf_model *model, const struct rbf_signal_path *warming) {
    if (warm_up_of(model)) {
        if (!warming || !model->history_words || model->history_words == UINT16_MAX) {
            return false;
        }
        model->history_words++;
        model->path = warming;
    }
    return true;
}

FOR_SIZE static rbf_status open_in(const rbf_kernel *kernel, uint32_t arithmetic, rbf_model *model,
                                   const rbf_word *image, size_t words) {
    const struct rbf_range *range = has_range(image, words) ? kernel->range : NULL;
    return open_path(model, image, words, arithmetic, range, kernel->path) &&
                   open_warm_up(model, kernel->warming_path)
               ? RBF_OK
               : rbf_refuse_model(model);
}

rbf_status rbf_open_linked_path(const rbf_kernel *kernel, rbf_model *model, const rbf_word *image,
                                size_t words) {
    return open_in(kernel, flags_of(image) & FLAG_FIXED, model, image, words);
}

/* Every part of a path. The arithmetic's own part would link a prediction that is not asked for. */
#define PATH_PARTS (RBF_EVERY_PART & ~(RBF_PART_FLOAT32 | RBF_PART_FIXED | RBF_PART_TABLE))

#ifndef RBF_FIXED_ONLY
RBF_DEFINE_KERNEL_(paths, PATH_PARTS, );

rbf_status rbf_open_path(rbf_model *model, const rbf_word *image, size_t words) {
    return open_in(&paths, RBF_FLOAT32, model, image, words);
}
#endif

RBF_DEFINE_KERNEL_(fixed_paths, PATH_PARTS, _fixed);

rbf_status rbf_open_path_fixed(rbf_model *model, const rbf_word *image, size_t words) {
    return open_in(&fixed_paths, RBF_FIXED, model, image, words);
}
