/* What an image of version 3 says of its range: a region, end slopes and a warm-up. */
#ifndef RBF_RANGE_H
#define RBF_RANGE_H

#include "rbf_fixed.h"
#include "rbf_opening.h"

#define RANGE_HEAD_WORDS 2
#define RANGE_MAPS(head) ((head)[0].halves[0])
#define RANGE_HAS_END_SLOPES(head) ((head)[0].halves[1])
#define RANGE_WARM_UP(head) ((head)[1].bits)

/* A map is the number of its terms, the terms, its placing, and then a word for each row. */
#define TERM_WORDS 3
#define TERM_SHIFT(term) ((term)[0].halves[0])
#define TERM_FEATURE(term) ((term)[0].halves[1])
#define PLACING_WORDS 4
#define PLACING_SHIFT(placing) ((placing)[2].bits)
#define PLACING_ROWS(placing) ((placing)[3].bits)

/* `sum` + `slope` * (`unclamped` - `clamped`), in float32. It is passed in by whoever predicts, so
 * that opening a model links no floating point. */
typedef float rbf_extend(float sum, float slope, float unclamped, float clamped);

struct rbf_range {
    /* Checks the words from `maps` up to the parameters, and moves `maps` to the first map. */
    bool (*open)(rbf_model *model);
    /* One of these follows the network, and gives the final status. */
    rbf_status (*finish)(const rbf_model *model, rbf_word *outputs, rbf_word *work,
                         rbf_status status, rbf_extend *extend);
    rbf_status (*finish_fixed)(const rbf_model *model, const int32_t *inputs, int32_t *outputs,
                               rbf_status status);
    /* For ROUTE_PAIR. */
    uint64_t (*scale_pair)(const rbf_word *row, const int32_t *inputs, rbf_word *doubled,
                           const rbf_word *map);
};

/* Whether `count` maps, one or more, all cover a reading that lies in the box. The `values` are the
 * features in fixed point, and in float32 the same scaled. */
bool rbf_covers(const rbf_word *map, uint32_t count, const rbf_word *values);
bool rbf_covers_fixed(const rbf_word *map, uint32_t count, const rbf_word *values);

INLINE bool has_range(const rbf_word *image, size_t words) {
    return words >= HEADER_WORDS && image[0].bits == MAGIC_OF_VERSION(3);
}

INLINE const rbf_word *end_slope_table(const rbf_model *model) {
    return model->maps - (model->sloped ? 2 * (uint32_t)model->outputs * model->features : 0);
}

INLINE uint32_t warm_up_of(const rbf_model *model) {
    return model->range ? RANGE_WARM_UP(end_slope_table(model) - RANGE_HEAD_WORDS) : 0;
}

/* Where a reading lies on a map's two axes. The sums wrap. */
typedef struct {
    uint32_t down, across;
} map_place;

INLINE void add_term(bool fixed, const rbf_word *term, const rbf_word *values, map_place *place) {
    const rbf_word value = values[TERM_FEATURE(term)];
    uint32_t level;
    if (fixed) {
        level = (uint32_t)(value.integer >> TERM_SHIFT(term));
    } else {
        const uint32_t shift = TERM_SHIFT(term) - (MAGNITUDE(value.bits) >> 24);
        level = shift < 32 ? ((value.bits << 8) | UINT32_C(0x80000000)) >> shift : 0;
        level ^= (uint32_t)sign_bits(value.integer);
    }
    place->down += level * term[1].bits;
    place->across += level * term[2].bits;
}

INLINE bool is_covered(const rbf_word *placing, map_place place) {
    const uint32_t row = (place.down + placing[0].bits) >> PLACING_SHIFT(placing);
    const uint32_t column = (place.across + placing[1].bits) >> PLACING_SHIFT(placing);
    return USUALLY(row < PLACING_ROWS(placing)) && USUALLY(column < 32) &&
           ((placing + PLACING_WORDS)[row].bits >> column & 1u);
}

/* clang-format off */
/* add_term twice and is_covered, on Thumb-1, for the map in r0 and two inputs at r1. It leaves the
 * status in r1, and spoils r0 to r6. */
#define LOOK_UP_PAIR(check_column) \
    "ldmia r1, {r1, r2}\n" \
    "ldmia r0!, {r3-r6}\n" /* r5 goes down, and r6 across */ \
    "asrs r1, r4\n" \
    "muls r5, r1, r5\n" \
    "muls r6, r1, r6\n" \
    "ldmia r0!, {r1, r3, r4}\n" \
    "asrs r2, r1\n" \
    "muls r3, r2, r3\n" \
    "muls r4, r2, r4\n" \
    "adds r5, r5, r3\n" \
    "adds r6, r6, r4\n" \
    "ldmia r0!, {r1-r4}\n" /* the placing */ \
    "adds r5, r5, r1\n" \
    "adds r6, r6, r2\n" \
    "lsrs r5, r3\n" \
    "lsrs r6, r3\n" \
    "movs r1, #1\n" /* RBF_OUT_OF_RANGE */ \
    "cmp r5, r4\n" \
    "bhs 9f\n" \
    check_column \
    "lsls r5, r5, #2\n" \
    "ldr r5, [r0, r5]\n" \
    "lsrs r5, r6\n" \
    "bics r1, r5\n" \
    "9:\n"
/* A shift by 32 to 255 leaves no bit, so a column below 256 does without this. */
#define CHECK_COLUMN "cmp r6, #32\n bhs 9f\n"
/* clang-format on */

/* The `slopes` are a pair for each feature and output: one for below the range, and one for above.
 */
void rbf_add_end_slopes_fixed(const rbf_word *image, const rbf_word *slopes, const int32_t *inputs,
                              int32_t *outputs);

/* The same in float32. False if an output is then not finite. */
INLINE bool add_end_slopes(const rbf_word *slopes, uint32_t features, const rbf_word *unclamped,
                           const rbf_word *clamped, rbf_word *outputs, uint32_t count,
                           rbf_extend *extend) {
    for (uint32_t d = 0; d < features; d++) {
        const bool above = rank_of(false, unclamped[d]) > rank_of(false, clamped[d]);
        for (uint32_t o = 0; o < count; o++, slopes += 2) {
            outputs[o].real =
                extend(outputs[o].real, slopes[above].real, unclamped[d].real, clamped[d].real);
            if (MAGNITUDE(outputs[o].bits) >= MAGNITUDE_OF_INFINITY) {
                return false;
            }
        }
    }
    return true;
}

#endif
