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
#if defined(__GNUC__) && defined(__ARM_FEATURE_CLZ)
    top -= (uint32_t)__builtin_clz(value | 1);
    value <<= 31 - top;
#else
    for (uint32_t step = 16; step; step /= 2) {
        if (!(value >> (32 - step))) {
            value <<= step;
            top -= step;
        }
    }
#endif
    return ((top - spacing[0].bits) << FEATURE_BITS) + (value << 1 >> (32 - FEATURE_BITS));
}

NOINLINE uint32_t spaced(const rbf_model *model, uint32_t input, int32_t x) {
    const rbf_word *spacing = spacing_of(model, input);
    return AXIS_SPACING(input_table(model) + INPUT_WORDS * input) == SPACED_AROUND
               ? phase_of(spacing, x) >> (32 - FEATURE_BITS)
               : octaves_of(spacing, (uint32_t)x);
}

/* How far a clamped sample's feature lies past the first knot. */
INLINE uint32_t past_first(const rbf_model *model, uint32_t input, const rbf_word *row, int32_t x) {
    const bool is_even = AXIS_SPACING(row) == SPACED_EVENLY;
    return (USUALLY(is_even) ? (uint32_t)x : spaced(model, input, x)) - AXIS_FIRST(row);
}

/* The two may differ by more than a word holds, so a core with no long multiply takes halves. */
INLINE int32_t mix(int32_t lower, int32_t upper, const rbf_word *position) {
#ifdef __ARM_FEATURE_DSP
    const int32_t fraction = position->halves[0];
    return (int32_t)(((int64_t)lower * (0x10000 - fraction) + (int64_t)upper * fraction) >> 16);
#else
    const uint32_t fraction = position->halves[0], rise = (uint32_t)upper - (uint32_t)lower;
    const uint32_t high = (rise >> 16) - (upper < lower ? UINT32_C(0x10000) : 0);
    return (int32_t)((uint32_t)lower + high * fraction + (((rise & 0xFFFFu) * fraction) >> 16));
#endif
}

/* Between the corners of a cell, from its `lowest`. Each input's next lies a step further. */
INLINE int32_t on_a_line(const rbf_word *lowest, const int32_t *steps, const rbf_word *positions) {
    return mix(lowest->integer, lowest[*steps].integer, positions);
}

NOINLINE int32_t on_a_plane(const rbf_word *lowest, const int32_t *steps,
                            const rbf_word *positions) {
    return mix(on_a_line(lowest, steps + 1, positions + 1),
               on_a_line(lowest + *steps, steps + 1, positions + 1), positions);
}

NOINLINE int32_t in_a_box(const rbf_word *lowest, const int32_t *steps, const rbf_word *positions) {
    return mix(on_a_plane(lowest, steps + 1, positions + 1),
               on_a_plane(lowest + *steps, steps + 1, positions + 1), positions);
}

/* Gives input `d`'s position, and leaves it in `positions`. Opening has shown that it lies on the
 * grid. */
INLINE uint32_t locate(const rbf_model *model, uint32_t d, const rbf_word *row,
                       const rbf_word *sample, rbf_word *positions, rbf_status *status) {
    int32_t x = sample[d].integer;
    if (RARELY(x < INPUT_MIN(row) || x > INPUT_MAX(row))) {
        x = x < INPUT_MIN(row) ? INPUT_MIN(row) : INPUT_MAX(row);
        *status = RBF_OUT_OF_RANGE;
    }
    const uint32_t along = past_first(model, d, row, x), shift = AXIS_SHIFT(row);
    return positions[d].bits = shift < 16 ? along << (16 - shift) : along >> (shift - 16);
}

INLINE rbf_status check_maps(const rbf_model *model, const rbf_word *positions, rbf_status status) {
    return model->map_count ? model->range->finish_fixed(model, &positions->integer, NULL, status)
                            : status;
}

static rbf_status look_up(const rbf_model *model, rbf_word *history, const rbf_word *sample,
                          rbf_word *outputs, rbf_word *positions) {
    (void)history;
    rbf_status status = RBF_OK;
    int32_t steps[RBF_MAX_TABLE_INPUTS];
    const rbf_word *row = center_table(model), *lowest = model->parameters;
    uint32_t d = model->features, stride = 1;
    do {
        d--;
        row -= INPUT_WORDS;
        const uint32_t position = locate(model, d, row, sample, positions, &status);
        steps[d] = knots_to_next(row, position) * (int32_t)stride;
        lowest += (position >> 16) * stride;
        stride *= AXIS_KNOTS(row);
    } while (d);
    const rbf_word *bias = model->parameters + stride;
    for (uint32_t left = model->outputs;; lowest += model->row_words, bias += model->row_words) {
        const int32_t mixed = model->features == 1   ? on_a_line(lowest, steps, positions)
                              : model->features == 2 ? on_a_plane(lowest, steps, positions)
                                                     : in_a_box(lowest, steps, positions);
        (outputs++)->integer = add_saturating(mixed, bias->integer);
        if (USUALLY(!--left)) {
            break;
        }
    }
    return check_maps(model, positions, status);
}

/* Where flash is scarce the loops serve every table. On Thumb-1 they still beat a straight line. */
#if defined(HAS_THUMB1_ONLY) || defined(__AVR__)
#define UNROLLS false
#else
#define UNROLLS true
#endif

/* The same for one output, of one input or of two, with no loop. */
static rbf_status look_up_curve(const rbf_model *model, rbf_word *history, const rbf_word *sample,
                                rbf_word *outputs, rbf_word *positions) {
    (void)history;
    rbf_status status = RBF_OK;
    const rbf_word *row = input_table(model);
    const rbf_word at = {.bits = locate(model, 0, row, sample, positions, &status)};
    const int32_t step = knots_to_next(row, at.bits);
    const int32_t mixed = on_a_line(model->parameters + (at.bits >> 16), &step, &at);
    outputs->integer = add_saturating(mixed, model->parameters[model->padded].integer);
    return check_maps(model, positions, status);
}

static rbf_status look_up_surface(const rbf_model *model, rbf_word *history, const rbf_word *sample,
                                  rbf_word *outputs, rbf_word *positions) {
    (void)history;
    rbf_status status = RBF_OK;
    const rbf_word *first = input_table(model), *second = first + INPUT_WORDS;
    const rbf_word down = {.bits = locate(model, 0, first, sample, positions, &status)};
    const rbf_word across = {.bits = locate(model, 1, second, sample, positions, &status)};
    const uint32_t stride = AXIS_KNOTS(second);
    const rbf_word *lower = model->parameters + (down.bits >> 16) * stride + (across.bits >> 16);
    const rbf_word *upper = lower + knots_to_next(first, down.bits) * (int32_t)stride;
    const int32_t step = knots_to_next(second, across.bits);
    const int32_t mixed =
        mix(on_a_line(lower, &step, &across), on_a_line(upper, &step, &across), &down);
    outputs->integer = add_saturating(mixed, model->parameters[model->padded].integer);
    return check_maps(model, positions, status);
}

static rbf_status look_up_alone(const rbf_model *model, const rbf_word *sample, rbf_word *outputs,
                                rbf_word *work) {
    return look_up(model, NULL, sample, outputs, work);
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

static rbf_status look_up_and_wrap(const rbf_model *model, rbf_word *history,
                                   const rbf_word *sample, rbf_word *outputs, rbf_word *work) {
    const rbf_status status = look_up(model, history, sample, outputs, work);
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

#define PATH_BY(stepper)                                                                           \
    { .step = stepper, .network = look_up_alone, .replace_errors = take_short_ways }

static const struct rbf_signal_path *path_of(const rbf_model *model) {
    static const struct rbf_signal_path PLAIN = PATH_BY(look_up), CURVE = PATH_BY(look_up_curve),
                                        SURFACE = PATH_BY(look_up_surface),
                                        WRAPPING = PATH_BY(look_up_and_wrap);
    if (wrap_rows(model)) {
        return &WRAPPING;
    }
    return !UNROLLS || model->outputs > 1 || model->features > 2 ? &PLAIN
           : model->features == 1                                ? &CURVE
                                                                 : &SURFACE;
}

/* Whether every sample finds a cell among the `entries`. */
FOR_SIZE static bool axes_are_sound(const rbf_model *model, uint32_t entries) {
    const rbf_word *row = input_table(model);
    uint32_t product = 1;
    for (uint32_t d = 0; d < model->inputs; d++, row += INPUT_WORDS) {
        const uint32_t spacing = AXIS_SPACING(row);
        uint32_t least = 0, most = (UINT32_C(1) << FEATURE_BITS) - 1;
        if (spacing != SPACED_AROUND) {
            least = past_first(model, d, row, INPUT_MIN(row));
            most = past_first(model, d, row, INPUT_MAX(row));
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
    model->path = path_of(model);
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
