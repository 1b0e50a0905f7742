/* A table's image. A prediction leaves each input's position in the scratch. */
#ifndef RBF_TABLE_H
#define RBF_TABLE_H

#include "rbf_fixed.h"
#include "rbf_parts.h"

/* An input's row starts with INPUT_MIN and INPUT_MAX. */
#define AXIS_FIRST(row) ((row)[2].bits)
#define AXIS_KNOTS(row) ((uint32_t)(row)[3].halves[0])
#define AXIS_SHIFT(row) ((row)[3].halves[1] & 0xFFu)
#define AXIS_SPACING(row) ((row)[3].bits >> 24)

INLINE bool is_table(const rbf_model *model) {
    return flags_of(model->image) & FLAG_TABLE;
}

/* From the knot below a position, which has 16 bits after the point, to the knot above. After the
 * last comes the first. */
INLINE int32_t knots_to_next(const rbf_word *row, uint32_t position) {
    const uint32_t lower = position >> 16;
    return USUALLY(lower + 1 < AXIS_KNOTS(row)) ? 1 : -(int32_t)lower;
}

#endif
