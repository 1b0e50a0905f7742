/* A table's image, and the cell that a prediction leaves in the scratch. */
#ifndef RBF_TABLE_H
#define RBF_TABLE_H

#include "rbf_fixed.h"
#include "rbf_parts.h"

/* An input's row starts with INPUT_MIN and INPUT_MAX. */
#define AXIS_FIRST(row) ((row)[2].bits)
#define AXIS_KNOTS(row) ((uint32_t)(row)[3].halves[0])
#define AXIS_SHIFT(row) ((row)[3].halves[1] & 0xFFu)
#define AXIS_SPACING(row) ((row)[3].bits >> 24)

#define MOST_CORNERS (1u << RBF_MAX_TABLE_INPUTS)

INLINE bool is_table(const rbf_model *model) {
    return flags_of(model->image) & FLAG_TABLE;
}

/* The entries around a sample, with the last input fastest. */
typedef struct {
    uint32_t count;
    uint16_t entries[MOST_CORNERS];
} rbf_cell;

/* From each input's position, which has 16 bits after the point. False if one is off the grid. */
bool rbf_find_cell(const rbf_model *model, const rbf_word *positions, rbf_cell *cell);

#endif
