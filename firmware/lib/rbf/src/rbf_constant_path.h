/* The signal path of a constant image: what rbf_step_path and rbf_step_warming_path do. */
#ifndef RBF_CONSTANT_PATH_H
#define RBF_CONSTANT_PATH_H

#include "rbf_constant_network.h"
#include "rbf_constant_stages.h"

INLINE const rbf_word *stage_row(constant_shape shape, uint32_t stage) {
    return shape.path.stages + STAGE_WORDS * stage;
}

/* The words of the history ahead of a stage's own. The first is the signature. */
INLINE uint32_t history_before(constant_shape shape, uint32_t stage) {
    uint32_t words = 1;
    UNROLLED for (uint32_t s = 0; s < shape.stages; s++) {
        words += s < stage ? STAGE_HISTORY_SIZE(stage_row(shape, s)) : 0u;
    }
    return words;
}

/* Stages with history come last. */
INLINE bool has_history(constant_shape shape) {
    return shape.stages && STAGE_HISTORY_SIZE(stage_row(shape, shape.stages - 1));
}

/* Whether there are so many of this stage's kind that they should share their code. */
INLINE bool is_common(constant_shape shape, const rbf_word *row) {
    uint32_t count = 0;
    UNROLLED for (uint32_t s = 0; s < shape.stages; s++) {
        count += STAGE_KIND(stage_row(shape, s)) == STAGE_KIND(row);
    }
    return count > MOST_INLINE_COPIES;
}

/* A bit for each feature that is a sine whose range holds -1 to 1, and not far more. */
INLINE uint32_t waves_in_range(const rbf_word *image) {
    const constant_shape shape = shape_of(image);
    const int32_t peak = rank_of(IS_FIXED, WAVE_PEAK);
    uint32_t waves = 0;
    UNROLLED for (uint32_t d = 0; d < shape.inputs; d++) {
        const rbf_word *row = image + HEADER_WORDS + INPUT_WORDS * d;
        const uint32_t source = shape.path.sources[d].bits;
        const bool is_wave = source >= shape.channels &&
                             STAGE_KIND(stage_row(shape, source - shape.channels)) == wave_kind;
        const int32_t min = rank_of(IS_FIXED, row[0]), max = rank_of(IS_FIXED, row[1]);
        waves |= (uint32_t)(is_wave && min <= -peak && peak <= max && min > peak - INT32_MAX) << d;
    }
    return waves;
}

/* The stages without history. False if one refuses the sample, or that is not finite. */
INLINE bool run_functions(constant_shape shape, const constant_number *sample, rbf_word *signals) {
    UNROLLED for (uint32_t i = 0; i < shape.channels; i++) {
        NUMBER_IN(signals[i]) = sample[i];
        if (!IS_FIXED && RARELY(MAGNITUDE(signals[i].bits) >= MAGNITUDE_OF_INFINITY)) {
            return false;
        }
    }
    UNROLLED for (uint32_t s = 0; s < shape.stages; s++) {
        const rbf_word *row = stage_row(shape, s);
        if (!STAGE_HISTORY_SIZE(row)) {
            rbf_word x = signals[STAGE_SOURCE(row)];
            if (RARELY(!constant_stage(row, &x, NULL, false, is_common(shape, row)))) {
                return false;
            }
            signals[shape.channels + s] = x;
        }
    }
    return true;
}

/* The stages with history. */
INLINE rbf_status run_filters(constant_shape shape, rbf_word *history, bool start,
                              rbf_word *signals) {
    rbf_status status = RBF_OK;
    UNROLLED for (uint32_t s = 0; s < shape.stages; s++) {
        const rbf_word *row = stage_row(shape, s);
        if (STAGE_HISTORY_SIZE(row)) {
            rbf_word x = signals[STAGE_SOURCE(row)];
            if (limit(IS_FIXED, row, &x)) {
                status = RBF_OUT_OF_RANGE;
            }
            if (RARELY(!constant_stage(row, &x, history + history_before(shape, s), start,
                                       is_common(shape, row)))) {
                status = RBF_OUT_OF_RANGE;
            }
            signals[shape.channels + s] = x;
        }
    }
    return status;
}

/* The network on its features, and then the outputs' rows. */
INLINE rbf_status run_network(const rbf_word *image, const rbf_word *parameters,
                              const rbf_word *signals, constant_number *outputs, rbf_word *work,
                              bool for_update) {
    const constant_shape shape = shape_of(image);
    const uint32_t rows = flags_of(image) & FLAG_OUTPUT_ROWS ? shape.outputs : 0;
    constant_number features[MOST_UNROLLED_INPUTS];
    UNROLLED for (uint32_t d = 0; d < shape.inputs; d++) {
        features[d] = NUMBER_IN(signals[shape.path.sources[d].bits]);
    }
    rbf_status status = constant_network(image, parameters, features, waves_in_range(image),
                                         outputs, work, for_update);
    if (!IS_FIXED && RARELY(status == RBF_BAD_SAMPLE)) {
        return status;
    }
    UNROLLED for (uint32_t o = 0; o < rows; o++) {
        rbf_word y;
        NUMBER_IN(y) = outputs[o];
        const rbf_status finished =
            constant_output_row(shape.path.output_rows + OUTPUT_ROW_WORDS * o, signals, &y);
        outputs[o] = NUMBER_IN(y);
        if (RARELY(finished == RBF_BAD_SAMPLE)) {
            return finished;
        }
        status = finished == RBF_OK ? status : finished;
    }
    return status;
}

/* It leaves the outputs of a refused sample to its caller. */
INLINE rbf_status constant_path(const rbf_word *image, const rbf_word *parameters,
                                rbf_word *history, const constant_number *sample,
                                constant_number *outputs, rbf_word *work, bool for_update) {
    const constant_shape shape = shape_of(image);
    rbf_word signals[MOST_UNROLLED_INPUTS + MOST_UNROLLED_STAGES];
    if (has_history(shape) && RARELY(!history)) {
        return RBF_BAD_MODEL;
    }
    if (RARELY(!run_functions(shape, sample, signals))) {
        return RBF_BAD_SAMPLE;
    }
    if (!has_history(shape)) {
        return run_network(image, parameters, signals, outputs, work, for_update);
    }
    const uint32_t warm_up = range_of(image).warm_up;
    rbf_word *count = history + history_before(shape, shape.stages);
    const bool start = RARELY(history->bits != shape.path.signature->bits);
    if (start) {
        *history = *shape.path.signature;
        if (warm_up) {
            count->bits = 0;
        }
    }
    const rbf_status staged = run_filters(shape, history, start, signals);
    const rbf_status status = run_network(image, parameters, signals, outputs, work, for_update);
    if (!IS_FIXED && RARELY(status == RBF_BAD_SAMPLE)) {
        return status;
    }
    if (warm_up) {
        const uint32_t earlier = count->bits;
        count->bits = earlier + (earlier != UINT32_MAX);
        if (RARELY(earlier < warm_up)) {
            return RBF_OUT_OF_RANGE;
        }
    }
    return (rbf_status)(status | staged);
}

#endif
