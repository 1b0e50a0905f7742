/* Opens and runs the region and the end slopes of an image of version 3. Integers only. */
#include "rbf_range.h"

#include "rbf_float.h"
#include "rbf_signal_path.h"

#ifdef HAS_THUMB1_ONLY
#include "rbf_range_thumb1.h"
#define SCALE_PAIR scale_pair
#else
#define SCALE_PAIR NULL
#endif

INLINE bool covers(bool fixed, const rbf_word *word, uint32_t count, const rbf_word *values) {
    do {
        const rbf_word *placing = word + 1 + TERM_WORDS * word->bits;
        map_place place = {0, 0};
        for (word++; word != placing; word += TERM_WORDS) {
            add_term(fixed, word, values, &place);
        }
        if (!is_covered(placing, place)) {
            return false;
        }
        word += PLACING_WORDS + PLACING_ROWS(placing);
    } while (--count);
    return true;
}

/* Gives the head, and leaves `maps` past the end slopes. NULL if they are not all there. */
INLINE const rbf_word *open_head(rbf_model *model) {
    const rbf_word *head = model->maps;
    const size_t words = (size_t)(model->parameters - head);
    if (model->temporal || words < RANGE_HEAD_WORDS || RANGE_HAS_END_SLOPES(head) > 1) {
        return NULL;
    }
    const uint32_t slopes =
        2 * (uint32_t)RANGE_HAS_END_SLOPES(head) * model->outputs * model->features;
    if (words - RANGE_HEAD_WORDS < slopes || !all_finite(model, head + RANGE_HEAD_WORDS, slopes)) {
        return NULL;
    }
    model->maps += RANGE_HEAD_WORDS + slopes;
    model->sloped = RANGE_HAS_END_SLOPES(head);
    model->map_count = 0;
    if (model->sloped) {
        model->tail = model->outputs > 1 ? TAIL_RANGE : TAIL_END_SLOPES;
    }
    return head;
}

FOR_SIZE static bool open_end_slopes(rbf_model *model) {
    const rbf_word *head = open_head(model);
    return head && !RANGE_MAPS(head) && !RANGE_WARM_UP(head) && model->maps == model->parameters;
}

/* Gives the word after a map. NULL if the map is not sound, or runs into the parameters. */
INLINE const rbf_word *open_map(const rbf_model *model, const rbf_word *word) {
    const size_t left = (size_t)(model->parameters - word);
    if (!left || word->bits > model->features ||
        left < 1 + TERM_WORDS * word->bits + PLACING_WORDS) {
        return NULL;
    }
    const rbf_word *placing = word + 1 + TERM_WORDS * word->bits, *rows = placing + PLACING_WORDS;
    uint32_t shifts = PLACING_SHIFT(placing), least_feature = 0;
    for (word++; word != placing; word += TERM_WORDS) {
        if (TERM_FEATURE(word) < least_feature || TERM_FEATURE(word) >= model->features) {
            return NULL;
        }
        least_feature = TERM_FEATURE(word) + 1u;
        shifts |= model->arithmetic == RBF_FIXED ? TERM_SHIFT(word) : 0u;
    }
    const bool fits = PLACING_ROWS(placing) <= (size_t)(model->parameters - rows);
    return shifts < 32 && fits ? rows + PLACING_ROWS(placing) : NULL;
}

FOR_SIZE static bool open_whole_range(rbf_model *model) {
    const rbf_word *head = open_head(model);
    const bool has_path = flags_of(model->image) & FLAG_PATH;
    if (!head || RANGE_MAPS(head) > RBF_MAX_MAPS || (RANGE_WARM_UP(head) && !has_path)) {
        return false;
    }
    const rbf_word *end = model->maps;
    for (uint32_t left = RANGE_MAPS(head); left && end; left--) {
        end = open_map(model, end);
    }
    if (end != model->parameters) {
        return false;
    }
    if (model->range->scale_pair && !has_path && model->features == 2 && RANGE_MAPS(head) == 1 &&
        model->maps->bits == 2) {
        model->route = ROUTE_PAIR;
    } else if (RANGE_MAPS(head)) {
        model->map_count = (uint8_t)RANGE_MAPS(head);
        model->tail = TAIL_RANGE;
    }
    return true;
}

bool rbf_covers_fixed(const rbf_word *map, uint32_t count, const rbf_word *values) {
    return covers(true, map, count, values);
}

/* The low bits of a slope are also its shift. */
FOR_SIZE void rbf_add_end_slopes_fixed(const rbf_word *image, const rbf_word *slopes,
                                       const int32_t *inputs, int32_t *outputs) {
    const uint32_t count = output_count(image);
    const rbf_word *row = image + HEADER_WORDS;
    for (uint32_t left = feature_count(image); left;
         left--, row += INPUT_WORDS, slopes += 2 * count) {
        const int32_t x = *inputs++;
        if (x < INPUT_MIN(row) || x > INPUT_MAX(row)) {
            const bool above = x > INPUT_MAX(row);
            const int32_t beyond = subtract_saturating(x, row[above].integer);
            for (uint32_t o = 0; o < count; o++) {
                const rbf_word slope = slopes[2 * o + above];
                const int64_t exact = long_product(beyond, slope.integer);
                outputs[o] = add_saturating(
                    outputs[o], narrow((int32_t)(exact >> 32), (uint32_t)exact, slope.bits & 31));
            }
        }
    }
}

static rbf_status past_ends_fixed(const rbf_model *model, const int32_t *inputs, int32_t *outputs,
                                  rbf_status status) {
    if (status != RBF_OK && model->sloped) {
        rbf_add_end_slopes_fixed(model->image, end_slope_table(model), inputs, outputs);
    }
    return status;
}

static rbf_status finish_fixed(const rbf_model *model, const int32_t *inputs, int32_t *outputs,
                               rbf_status status) {
    if (RARELY(status != RBF_OK || !model->map_count)) {
        return past_ends_fixed(model, inputs, outputs, status);
    }
    const rbf_word *values = (const rbf_word *)(const void *)inputs;
    return rbf_covers_fixed(model->maps, model->map_count, values) ? RBF_OK : RBF_OUT_OF_RANGE;
}

const struct rbf_range rbf_end_slopes_fixed = {open_end_slopes, NULL, past_ends_fixed, NULL};
const struct rbf_range rbf_whole_range_fixed = {open_whole_range, NULL, finish_fixed, SCALE_PAIR};

#ifndef RBF_FIXED_ONLY
bool rbf_covers(const rbf_word *map, uint32_t count, const rbf_word *values) {
    return covers(false, map, count, values);
}

FOR_SIZE static rbf_status past_ends(const rbf_model *model, rbf_word *outputs, rbf_word *work,
                                     rbf_status status, rbf_extend *extend) {
    if (status != RBF_OUT_OF_RANGE || !model->sloped) {
        return status;
    }
    const rbf_word *clamped =
        direction_count(model->image) ? ACTIVATIONS(model, work) + model->padded : work;
    return add_end_slopes(end_slope_table(model), model->features, UNCLAMPED(model, work), clamped,
                          outputs, model->outputs, extend)
               ? status
               : rbf_refuse_sample(model, outputs, work);
}

static rbf_status finish(const rbf_model *model, rbf_word *outputs, rbf_word *work,
                         rbf_status status, rbf_extend *extend) {
    if (RARELY(status != RBF_OK || !model->map_count)) {
        return past_ends(model, outputs, work, status, extend);
    }
    const rbf_word *values = UNCLAMPED(model, work);
    return rbf_covers(model->maps, model->map_count, values) ? RBF_OK : RBF_OUT_OF_RANGE;
}

const struct rbf_range rbf_end_slopes = {open_end_slopes, past_ends, NULL, NULL};
const struct rbf_range rbf_whole_range = {open_whole_range, finish, NULL, NULL};
#endif

rbf_status rbf_open(rbf_model *model, const rbf_word *image, size_t words) {
    const struct rbf_range *range = NULL;
    if (has_range(image, words)) {
        model->arithmetic = flags_of(image) & FLAG_FIXED;
        range = EITHER(model, &rbf_whole_range_fixed, &rbf_whole_range);
    }
    return rbf_open_with(model, image, words, range);
}
