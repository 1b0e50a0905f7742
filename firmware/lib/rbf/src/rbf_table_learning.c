/* lms, nlms and the guard for a table, on the entries of one cell. A program that links tables has
 * these descriptors in place of the fixed-point ones, to which they pass any other model. */
#include "rbf_rule.h"
#include "rbf_table.h"

#define MOST_CORNERS (1u << RBF_MAX_TABLE_INPUTS)

/* The entries around a sample, and their activations, which add up to exactly 2^16. */
typedef struct {
    uint32_t count;
    uint16_t entries[MOST_CORNERS + 1];
    rbf_word shares[MOST_CORNERS];
} table_cell;

/* False if the scratch is no prediction's. */
static bool find_cell(const rbf_model *model, const rbf_word *positions, table_cell *cell) {
    const rbf_word *row = input_table(model);
    cell->count = 1;
    cell->entries[0] = 0;
    cell->shares[0].bits = UINT32_C(1) << 16;
    for (uint32_t d = 0; d < model->inputs; d++, row += INPUT_WORDS, cell->count *= 2) {
        const uint32_t position = positions[d].bits;
        if (RARELY(position >> 16 >= AXIS_KNOTS(row))) {
            return false;
        }
        for (uint32_t k = cell->count; k--;) {
            const uint32_t lower = cell->entries[k] * AXIS_KNOTS(row) + (position >> 16);
            const uint32_t whole = cell->shares[k].bits, upper = whole * (position & 0xFFFFu) >> 16;
            cell->entries[2 * k] = (uint16_t)lower;
            cell->entries[2 * k + 1] = (uint16_t)(lower + (uint32_t)knots_to_next(row, position));
            cell->shares[2 * k].bits = whole - upper;
            cell->shares[2 * k + 1].bits = upper;
        }
    }
    return true;
}

/* Divides them by the sum of their squares. */
static void normalize(rbf_word *shares, uint32_t count) {
    uint32_t power = 0, k = 0;
    do {
        power += (shares[k].bits >> 4) * (shares[k].bits >> 4);
    } while (++k < count);
    const uint32_t inverse = (UINT32_C(1) << 28) / (power >> 8);
    while (k--) {
        shares[k].bits = (shares[k].bits * inverse) >> 12;
    }
}

static rbf_status descend(rbf_model *model, int32_t rate, const int32_t *outputs,
                          const int32_t *targets, const rbf_word *work, bool normalized) {
    /* The rules are given a periodic output's errors under another route, and no other call is. */
    if (model->arithmetic != RBF_FIXED || !is_table(model) ||
        (flags_of(model->image) & FLAG_OUTPUT_ROWS && model->route == ROUTE_OUTPUT_ROWS)) {
        return RBF_BAD_MODEL;
    }
    table_cell cell;
    rbf_word *row = model->learnable;
    if (!row || !find_cell(model, work, &cell)) {
        return RBF_UPDATE_REFUSED;
    }
    if (normalized) {
        normalize(cell.shares, cell.count);
    }
    for (uint32_t o = 0; o < model->outputs; o++, row += model->row_words) {
        const int32_t step = times_rate(subtract_saturating(targets[o], outputs[o]), rate);
        for (uint32_t k = 0; k < cell.count; k++) {
            rbf_word *entry = row + cell.entries[k];
            const int64_t change = (long_product(step, cell.shares[k].integer) + 0x8000) >> 16;
            entry->integer = saturate(entry->integer + change);
        }
    }
    return RBF_OK;
}

#define TABLE_DESCENT(name, normalized)                                                            \
    rbf_status rbf_##name##_table(rbf_model *model, int32_t rate, const int32_t *outputs,          \
                                  const int32_t *targets, const rbf_word *work) {                  \
        return descend(model, rate, outputs, targets, work, normalized);                           \
    }                                                                                              \
    static rbf_status update_##name(rbf_model *model, const rbf_learner *learner,                  \
                                    const rbf_word *outputs, const rbf_word *targets,              \
                                    rbf_word *work) {                                              \
        return (is_table(model) ? rbf_##name##_table : rbf_##name##_fixed)(                        \
            model, learner->rate.integer, &outputs->integer, &targets->integer, work);             \
    }                                                                                              \
    const rbf_descriptor rbf_##name##_rule_table = {update_##name, 1, INT32_MAX, NULL, NULL}

TABLE_DESCENT(lms, false);
TABLE_DESCENT(nlms, true);

/* To the guard, the corners that have a share and the bias are a small network of their own. */
typedef struct {
    rbf_model model;
    rbf_guard_share own;
    table_cell cell;
    rbf_word row[MOST_CORNERS + 1], anchor[MOST_CORNERS + 1];
} cell_network;

static bool gather(const rbf_model *model, const rbf_guard_share *own, cell_network *small) {
    table_cell *cell = &small->cell;
    uint32_t count = 0;
    if (!find_cell(model, own->work, cell)) {
        return false;
    }
    for (uint32_t k = 0; k < cell->count; k++) {
        if (cell->shares[k].bits) {
            cell->shares[count] = cell->shares[k];
            cell->entries[count++] = cell->entries[k];
        }
    }
    cell->entries[count] = (uint16_t)model->padded;
    for (uint32_t k = 0; k <= count; k++) {
        small->row[k] = own->row[cell->entries[k]];
        small->anchor[k] = own->anchor[cell->entries[k]];
    }
    small->model.features = 0;
    small->model.padded = small->model.centers = (uint16_t)count;
    small->model.row_words = count + 1;
    small->own = (rbf_guard_share){own->leak,     own->dead_zone, own->bound,
                                   small->anchor, small->row,     cell->shares};
    return true;
}

static bool admit(const rbf_model *model, const rbf_guard_share *own, rbf_word *error,
                  rbf_guard_action *action) {
    cell_network small;
    if (!is_table(model)) {
        return rbf_guard_fixed.admit(model, own, error, action);
    }
    return gather(model, own, &small) &&
           rbf_guard_fixed.admit(&small.model, &small.own, error, action);
}

static void hold(const rbf_model *model, const rbf_guard_share *own) {
    cell_network small;
    if (!is_table(model)) {
        rbf_guard_fixed.hold(model, own);
    } else if (gather(model, own, &small)) {
        rbf_guard_fixed.hold(&small.model, &small.own);
        for (uint32_t k = 0; k < small.model.row_words; k++) {
            own->row[small.cell.entries[k]] = small.row[k];
        }
    }
}

/* A periodic input ranges over every word, and even steps through those may all meet one phase. */
static rbf_word between(rbf_word low, rbf_word high, uint32_t along) {
    const rbf_word scattered = {.bits = along * UINT32_C(0x9E3779B9)};
    return low.integer == INT32_MIN + 1 ? scattered : rbf_guard_fixed.between(low, high, along);
}

const struct rbf_guarding rbf_guard_table = {rbf_guarded_update, admit, hold, between};
