/* What lies around the network on a signal path: stages before it, and output rows after.
 *
 * A new kind of stage defines `rbf_NAME_stage` and `rbf_NAME_stage_fixed` in a file of its own, and
 * its class in host/rbfhil/model/stages/kinds.py puts it in rbf_constants.h. */
#ifndef RBF_SIGNAL_PATH_H
#define RBF_SIGNAL_PATH_H

#include "rbf_image.h"
#include "rbf_parts.h"

/* A stage's row of the image. */
#define STAGE_WORDS 5
#define STAGE_KIND(row) ((row)[0].halves[0] & 0xFFu)
#define STAGE_SOURCE(row) ((row)[0].halves[0] >> 8)
#define STAGE_HISTORY_SIZE(row) ((row)[0].halves[1])
#define STAGE_SETTINGS(row) ((row) + 1) /* two words, which are the stage's own to define */
#define STAGE_LOW(row) ((row)[3])
#define STAGE_HIGH(row) ((row)[4])

/* Gives whether the sample lay beyond the stage's limits. */
INLINE bool limit(bool fixed, const rbf_word *row, rbf_word *x) {
    const int32_t rank = rank_of(fixed, *x);
    const bool below = rank < rank_of(fixed, STAGE_LOW(row));
    if (USUALLY(!below && rank <= rank_of(fixed, STAGE_HIGH(row)))) {
        return false;
    }
    *x = below ? STAGE_LOW(row) : STAGE_HIGH(row);
    return true;
}

/* An output's row, in a model with a periodic or a logarithmic one. A frequency is two words. */
#define OUTPUT_ROW_WORDS 7
#define CIRCLE_INPUT(row) ((row)[0].halves[0])
#define CIRCLE_TURNS(row) ((int16_t)(row)[0].halves[1]) /* 0 if it follows no input */
#define CIRCLE_INPUT_FREQUENCY(row) ((row) + 1)
#define CIRCLE_FREQUENCY(row) ((row) + 3)
#define CIRCLE_PERIOD(row) ((row)[5]) /* 0 if this output is not periodic */
#define CIRCLE_START(row) ((row)[6])
/* A logarithmic output has no period, and these in place of a start. */
#define LOGARITHMIC_BITS(row) ((int16_t)(row)[6].halves[0]) /* of its result, in fixed point */
#define LOGARITHMIC_MARK(row) ((row)[6].halves[1])

INLINE bool is_logarithmic(const rbf_word *row) {
    return !CIRCLE_PERIOD(row).bits && CIRCLE_START(row).bits;
}

/* A logarithmic output in one arithmetic. */
struct rbf_exponentiation {
    /* Replaces `*y` by its exponential. RBF_OUT_OF_RANGE if that saturates. */
    rbf_status (*apply)(const rbf_word *row, rbf_word *y);
    /* log(target) - log(output), in the network's format. False if the target has none. */
    bool (*error)(rbf_word output, rbf_word target, rbf_word *error);
};

/* The parts of the path, which follow the projection in the image. */
typedef struct {
    const rbf_word *signature; /* alike in images whose histories can be exchanged, and never 0 */
    const rbf_word *sources;   /* the signal that each feature is */
    const rbf_word *stages;
    const rbf_word *output_rows;
} path_tables;

INLINE path_tables tables_of(const rbf_model *model) {
    path_tables tables;
    tables.signature = projection_table(model) + projection_words(model);
    tables.sources = tables.signature + 1;
    tables.stages = tables.sources + model->features;
    tables.output_rows = tables.stages + STAGE_WORDS * stage_count(model->image);
    return tables;
}

/* Checks all but the words of the path itself, and fills in the model. */
bool rbf_open_network(rbf_model *model, const rbf_word *image, size_t words, size_t path_words,
                      const struct rbf_range *range);
rbf_status rbf_refuse_model(rbf_model *model);
rbf_status rbf_refuse_sample(const rbf_model *model, rbf_word *outputs, rbf_word *work);

INLINE rbf_status predict_linked(const rbf_model *model, const rbf_word *inputs, rbf_word *outputs,
                                 rbf_word *work) {
    return model->arithmetic == RBF_FIXED
               ? model->predict.in_fixed(model, &inputs->integer, &outputs->integer, work)
               : model->predict.in_float32(model, &inputs->real, &outputs->real, work);
}

INLINE bool all_finite(const rbf_model *model, const rbf_word *words, uint32_t count) {
    while (model->arithmetic == RBF_FLOAT32 && count--) {
        if (RARELY(MAGNITUDE(words[count].bits) >= MAGNITUDE_OF_INFINITY)) {
            return false;
        }
    }
    return true;
}

#endif
