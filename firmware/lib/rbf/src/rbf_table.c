/* Opens and runs a table. It takes the place of a signal path, so no other model pays for it. */
#include "rbf_table.h"

#include "rbf_range.h"
#include "rbf_signal_path.h"

enum {
    SPACED_EVENLY,
    SPACED_BY_OCTAVES,
    SPACED_AROUND
};
#define SPACING_WORDS 2
#define FEATURE_BITS 24 /* after the point, in octaves or a turn */

/* An output's row, in a table that has a periodic one. */
#define WRAP_WORDS 3
#define WRAP_INPUT(row) ((row)[0].halves[0])
#define WRAP_TURNS(row) ((int16_t)(row)[0].halves[1]) /* 0 if it follows no input */
#define WRAP_PERIOD(row) ((row)[1].bits)              /* 0 if this output is not periodic */
#define WRAP_START(row) ((row)[2])
#define LONGEST_PERIOD (UINT32_C(1) << 30)

INLINE const rbf_word *spacing_of(const rbf_model *model, uint32_t input) {
    return center_table(model) + SPACING_WORDS * input;
}

INLINE const rbf_word *wrap_rows(const rbf_model *model) {
    return flags_of(model->image) & FLAG_OUTPUT_ROWS ? spacing_of(model, model->inputs) : NULL;
}

INLINE int32_t clamped(const rbf_word *row, int32_t x) {
    return x < INPUT_MIN(row) ? INPUT_MIN(row) : x > INPUT_MAX(row) ? INPUT_MAX(row) : x;
}

/* `value` * `share` / 2^16 rounded down, modulo 2^32, for a share below 2^16. */
INLINE uint32_t share_of(int32_t value, uint32_t share) {
    return (uint32_t)(value >> 16) * share + ((((uint32_t)value & 0xFFFFu) * share) >> 16);
}

INLINE uint32_t phase_of(const rbf_word *spacing, int32_t x) {
    return (uint32_t)x * spacing[0].bits + share_of(x, spacing[1].halves[0]);
}

/* For a value above zero. */
INLINE uint32_t octaves_of(const rbf_word *spacing, uint32_t value) {
    uint32_t top = 31;
    for (uint32_t step = 16; step; step /= 2) {
        if (!(value >> (32 - step))) {
            value <<= step;
            top -= step;
        }
    }
    return ((top - spacing[0].bits) << FEATURE_BITS) + (value << 1 >> (32 - FEATURE_BITS));
}

/* How far a clamped sample's feature lies past the first knot. */
static uint32_t past_first(const rbf_word *row, const rbf_word *spacing, int32_t x) {
    uint32_t feature = (uint32_t)x;
    if (AXIS_SPACING(row) == SPACED_AROUND) {
        feature = phase_of(spacing, x) >> (32 - FEATURE_BITS);
    } else if (AXIS_SPACING(row) == SPACED_BY_OCTAVES) {
        feature = octaves_of(spacing, feature);
    }
    return feature - AXIS_FIRST(row);
}

bool rbf_find_cell(const rbf_model *model, const rbf_word *positions, rbf_cell *cell) {
    const rbf_word *row = input_table(model);
    uint32_t count = 1;
    cell->entries[0] = 0;
    for (uint32_t d = 0; d < model->inputs; d++, row += INPUT_WORDS, count *= 2) {
        const uint32_t knots = AXIS_KNOTS(row), lower = positions[d].halves[1];
        if (RARELY(lower >= knots)) {
            return false;
        }
        const uint32_t upper = lower + 1 < knots ? lower + 1 : 0;
        for (uint32_t k = count; k--;) {
            const uint32_t start = cell->entries[k] * knots;
            cell->entries[2 * k] = (uint16_t)(start + lower);
            cell->entries[2 * k + 1] = (uint16_t)(start + upper);
        }
    }
    cell->count = count;
    return true;
}

/* The two may differ by more than a word holds, so each is scaled in halves. */
INLINE int32_t mix(int32_t lower, int32_t upper, uint32_t fraction) {
    const uint32_t high = (uint32_t)((upper >> 16) - (lower >> 16)) * fraction;
    const uint32_t low = ((uint32_t)lower & 0xFFFFu) * (0x10000u - fraction) +
                         ((uint32_t)upper & 0xFFFFu) * fraction;
    return (int32_t)(((uint32_t)lower & 0xFFFF0000u) + high + (low >> 16));
}

static rbf_status look_up(const rbf_model *model, const rbf_word *sample, rbf_word *outputs,
                          rbf_word *positions) {
    rbf_status status = RBF_OK;
    const rbf_word *row = input_table(model);
    for (uint32_t d = 0; d < model->inputs; d++, row += INPUT_WORDS) {
        const int32_t x = clamped(row, sample[d].integer);
        const uint32_t along = past_first(row, spacing_of(model, d), x), shift = AXIS_SHIFT(row);
        positions[d].bits = shift < 16 ? along << (16 - shift) : along >> (shift - 16);
        status = x == sample[d].integer ? status : RBF_OUT_OF_RANGE;
    }
    rbf_cell cell;
    (void)rbf_find_cell(model, positions, &cell); /* Opening has shown that each is on the grid. */
    const rbf_word *entries = model->parameters;
    for (uint32_t o = 0; o < model->outputs; o++, entries += model->row_words) {
        int32_t mixed[MOST_CORNERS];
        uint32_t count = cell.count, k = 0;
        do {
            mixed[k] = entries[cell.entries[k]].integer;
        } while (++k < count);
        for (const rbf_word *position = positions + model->inputs; count /= 2;) {
            position--;
            for (k = 0; k < count; k++) {
                mixed[k] = mix(mixed[2 * k], mixed[2 * k + 1], position->halves[0]);
            }
        }
        outputs[o].integer = add_saturating(mixed[0], entries[model->padded].integer);
    }
    return model->map_count ? model->range->finish_fixed(model, &positions->integer, NULL, status)
                            : status;
}

/* From 0 up to the period, for a negative value too. */
static uint32_t modulo(int32_t value, uint32_t period) {
    const uint32_t sign = (uint32_t)sign_bits(value);
    return ((((uint32_t)value ^ sign) % period) ^ sign) + (period & sign);
}

static uint32_t wrapped(const rbf_model *model, const rbf_word *row, const rbf_word *sample,
                        int32_t output) {
    const uint32_t d = WRAP_INPUT(row), period = WRAP_PERIOD(row);
    const int32_t x = clamped(input_table(model) + INPUT_WORDS * d, sample[d].integer);
    const uint32_t phase = (uint32_t)WRAP_TURNS(row) * phase_of(spacing_of(model, d), x);
    const uint32_t arc =
        share_of((int32_t)period, phase >> 16) + (((phase & 0xFFFFu) * (period >> 16)) >> 16);
    const uint32_t sum = modulo(subtract_saturating(output, WRAP_START(row).integer), period) + arc;
    return WRAP_START(row).bits + (sum < period ? sum : sum - period);
}

static rbf_status step(const rbf_model *model, rbf_word *history, const rbf_word *sample,
                       rbf_word *outputs, rbf_word *work) {
    (void)history;
    const rbf_status status = look_up(model, sample, outputs, work);
    const rbf_word *row = wrap_rows(model);
    for (uint32_t o = 0; row && o < model->outputs; o++, row += WRAP_WORDS) {
        if (WRAP_PERIOD(row)) {
            outputs[o].bits = wrapped(model, row, sample, outputs[o].integer);
        }
    }
    return status;
}

static bool take_short_ways(const rbf_model *model, const rbf_word *outputs,
                            const rbf_word *targets, rbf_word *errors) {
    (void)outputs, (void)targets;
    const rbf_word *row = wrap_rows(model);
    for (uint32_t o = 0; row && o < model->outputs; o++, row += WRAP_WORDS) {
        const uint32_t period = WRAP_PERIOD(row);
        if (period) {
            const uint32_t ahead = modulo(errors[o].integer, period);
            errors[o].bits = ahead < period - period / 2 ? ahead : ahead - period;
        }
    }
    return true;
}

static const struct rbf_signal_path TABLE_PATH = {
    .step = step, .network = look_up, .replace_errors = take_short_ways};

/* Whether every sample finds a cell among the `entries`. */
static bool axes_are_sound(const rbf_model *model, uint32_t entries) {
    const rbf_word *row = input_table(model);
    uint32_t product = 1;
    for (uint32_t d = 0; d < model->inputs; d++, row += INPUT_WORDS) {
        const uint32_t spacing = AXIS_SPACING(row);
        uint32_t least = 0, most = (UINT32_C(1) << FEATURE_BITS) - 1;
        if (spacing != SPACED_AROUND) {
            least = past_first(row, spacing_of(model, d), INPUT_MIN(row));
            most = past_first(row, spacing_of(model, d), INPUT_MAX(row));
        }
        product *= AXIS_KNOTS(row);
        if (spacing > SPACED_AROUND || (spacing == SPACED_AROUND && AXIS_FIRST(row)) ||
            (spacing == SPACED_BY_OCTAVES && INPUT_MIN(row) <= 0) ||
            INPUT_MIN(row) > INPUT_MAX(row) || least > most || AXIS_SHIFT(row) >= 32 ||
            most >> AXIS_SHIFT(row) >= AXIS_KNOTS(row) || AXIS_KNOTS(row) < 2 ||
            product > RBF_MAX_ENTRIES) {
            return false;
        }
    }
    return product == entries;
}

static bool wraps_are_sound(const rbf_model *model) {
    const rbf_word *row = wrap_rows(model);
    for (uint32_t o = 0; row && o < model->outputs; o++, row += WRAP_WORDS) {
        if (WRAP_INPUT(row) >= model->inputs || WRAP_PERIOD(row) > LONGEST_PERIOD) {
            return false;
        }
    }
    return true;
}

FOR_SIZE static bool open_table(rbf_model *model, const rbf_word *image, size_t words,
                                const struct rbf_range *range) {
    if (!has_range(image, words) || !range ||
        (flags_of(image) & ~FLAG_OUTPUT_ROWS) != (FLAG_FIXED | FLAG_PATH | FLAG_TABLE)) {
        return false;
    }
    const uint32_t inputs = feature_count(image), outputs = output_count(image);
    const uint32_t entries = image[2].bits, rows = flags_of(image) & FLAG_OUTPUT_ROWS ? outputs : 0;
    const uint32_t head = HEADER_WORDS + (INPUT_WORDS + SPACING_WORDS) * inputs + WRAP_WORDS * rows;
    if (inputs - 1u >= RBF_MAX_TABLE_INPUTS || (image[1].halves[0] >> 8) != inputs ||
        outputs - 1u >= RBF_MAX_OUTPUTS || entries > RBF_MAX_ENTRIES ||
        head + outputs * (entries + 1) > words) {
        return false;
    }
    model->inputs = model->channels = model->features = (uint8_t)inputs;
    model->outputs = (uint8_t)outputs;
    model->arithmetic = RBF_FIXED;
    model->temporal = model->linear = false;
    model->centers = model->history_words = 0;
    model->route = ROUTE_OUTPUT_ROWS; /* So the Gaussians' own updates refuse it. */
    model->work_words = inputs;
    model->padded = entries;
    model->row_words = entries + 1;
    model->parameter_words = outputs * model->row_words;
    model->image = image;
    model->parameters = image + (words - model->parameter_words);
    model->learnable = NULL;
    model->path = &TABLE_PATH;
    model->maps = image + head;
    model->range = range;
    return range->open(model) && !model->sloped && !warm_up_of(model) &&
           axes_are_sound(model, entries) && wraps_are_sound(model);
}

rbf_status rbf_open_linked_table(const rbf_kernel *kernel, rbf_model *model, const rbf_word *image,
                                 size_t words) {
    return open_table(model, image, words, kernel->range) ? RBF_OK : rbf_refuse_model(model);
}

rbf_status rbf_open_table_or_path(const rbf_kernel *kernel, rbf_model *model, const rbf_word *image,
                                  size_t words) {
    return flags_of(image) & FLAG_TABLE ? rbf_open_linked_table(kernel, model, image, words)
                                        : rbf_open_linked_path(kernel, model, image, words);
}

rbf_status rbf_open_table(rbf_model *model, const rbf_word *image, size_t words) {
    return open_table(model, image, words, &rbf_whole_range_fixed) ? RBF_OK
                                                                   : rbf_refuse_model(model);
}
