/* The network of a constant image, with its region and end slopes: `constant_network`.
 *
 * `waves` has a bit for each input that is a sine, and whose range holds -1 to 1. With `for_update`
 * a prediction that is not refused leaves in `work` all that an update reuses. */
#ifndef RBF_CONSTANT_NETWORK_H
#define RBF_CONSTANT_NETWORK_H

#include "rbf_constant_shape.h"
#ifndef RBF_SPECIALIZE_FIXED
#include "rbf_exp2.h"
#endif

#ifdef HAS_THUMB1_ONLY
#define PAIR_IN_ASSEMBLY(check_column)                                                             \
    __asm__(".syntax unified\n" LOOK_UP_PAIR(check_column)                                         \
            : "+l"(word), "=l"(status)                                                             \
            : "l"(inputs)                                                                          \
            : "r2", "r3", "r4", "r5", "r6", "cc", "memory")

INLINE rbf_status look_up_pair(const rbf_word *map, const rbf_word *values) {
    const bool has_few_columns = PLACING_SHIFT(map + 1 + 2 * TERM_WORDS) >= 24;
    register const rbf_word *word __asm__("r0") = map, *inputs __asm__("r1") = values;
    register rbf_status status __asm__("r1");
    if (has_few_columns) {
        PAIR_IN_ASSEMBLY("");
    } else {
        PAIR_IN_ASSEMBLY(CHECK_COLUMN);
    }
    return status;
}
#endif

/* The status that a reading has if it lies in the box. */
INLINE rbf_status look_up_region(bool fixed, constant_range range, const rbf_word *values) {
    if (!range.map_count) {
        return RBF_OK;
    }
    const uint32_t terms = range.maps->bits;
#ifdef HAS_THUMB1_ONLY /* The compiler would make each product of many shifts and sums. */
    if (fixed && range.map_count == 1 && terms == 2 &&
        TERM_FEATURE(range.maps + 1 + TERM_WORDS) == 1) {
        return look_up_pair(range.maps, values);
    }
#else
    if (range.map_count == 1) {
        map_place place = {0, 0};
        UNROLLED for (uint32_t i = 0; i < terms; i++) {
            add_term(fixed, range.maps + 1 + TERM_WORDS * i, values, &place);
        }
        return is_covered(range.maps + 1 + TERM_WORDS * terms, place) ? RBF_OK : RBF_OUT_OF_RANGE;
    }
#endif
    return (fixed ? rbf_covers_fixed : rbf_covers)(range.maps, range.map_count, values)
               ? RBF_OK
               : RBF_OUT_OF_RANGE;
}

/* An update reads the activations' padding, and takes the first word for a sign of refusal. */
INLINE void complete_scratch(constant_shape shape, rbf_word *work, rbf_word *p) {
    if (shape.unrolls_centers || shape.dimensions < shape.inputs) {
        work->bits = 0;
    }
    const uint32_t padding = shape.unrolls_centers ? shape.padded - shape.centers : 0;
    UNROLLED for (uint32_t k = 0; k < padding; k++) {
        fill(p + shape.centers + k, 1, 0);
    }
}

#ifdef RBF_SPECIALIZE_FIXED

INLINE uint32_t constant_activation(const rbf_word *blocks, uint32_t inputs, uint32_t k,
                                    const rbf_word *doubled, uint32_t norm) {
    const rbf_word *block = blocks + k / FIXED_BLOCK * (2 * inputs + 2 * FIXED_BLOCK);
    const uint32_t lane = k % FIXED_BLOCK;
    uint32_t square = norm + block[lane].bits;
    UNROLLED for (uint32_t d = 0; d < inputs; d++) {
        square -= doubled[d].bits * block[FIXED_BLOCK + 2 * d + lane / 2].halves[lane % 2];
    }
    return fixed_activation(square, &block[FIXED_BLOCK + 2 * inputs + lane]);
}

/* As scale_fixed_input, for an input that can't leave its range. */
INLINE uint32_t scale_inside(const rbf_word *row, int32_t x) {
    const uint32_t along = ((uint32_t)x - (uint32_t)INPUT_MIN(row)) << INPUT_SHIFT(row);
    return (scale_down(along, INPUT_GAIN(row)) + INPUT_ORIGIN(row)) >> 16;
}

INLINE int32_t slope_share(int32_t along, int32_t slope, uint32_t kept) {
    const int64_t exact = long_product(along, slope);
    return narrow((int32_t)(exact >> 32), (uint32_t)exact, kept);
}

SHARED_ON_THUMB1 int32_t shared_slope_share(int32_t along, int32_t slope, uint32_t kept) {
    return slope_share(along, slope, kept);
}

/* As sloped, for a sine whose range holds -1 to 1. */
INLINE int32_t sloped_wave(const rbf_word *row, int32_t x, int32_t slope, bool shares_code) {
    const int32_t along = x - INPUT_MIN(row);
    return shares_code ? shared_slope_share(along, slope, INPUT_SHIFT(row))
                       : slope_share(along, slope, INPUT_SHIFT(row));
}

/* Leaves twice each coordinate from `first` on, and gives the sum of their squares. */
INLINE uint32_t place_inputs(const rbf_word *image, const int32_t *inputs, uint32_t waves,
                             rbf_word *first, rbf_status *status) {
    const constant_shape shape = shape_of(image);
    uint32_t scaled[MOST_UNROLLED_INPUTS], norm = 0;
    UNROLLED for (uint32_t d = 0; d < shape.inputs; d++) {
        const rbf_word *row = image + HEADER_WORDS + INPUT_WORDS * d;
        scaled[d] = waves >> d & 1u ? scale_inside(row, inputs[d])
                                    : scale_fixed_input(row, inputs[d], status);
        if (!shape.directions) {
            first[d].bits = 2 * scaled[d];
            norm += scaled[d] * scaled[d];
        }
    }
    UNROLLED for (uint32_t j = 0; j < shape.directions; j++) {
        const rbf_word *gains = shape.projection + j * (1 + shape.inputs);
        uint32_t sum = gains[0].bits;
        UNROLLED for (uint32_t d = 0; d < shape.inputs; d++) {
            sum += gains[1 + d].bits * scaled[d];
        }
        sum >>= 16;
        first[j].bits = 2 * sum;
        norm += sum * sum;
    }
    return norm;
}

INLINE rbf_status constant_network(const rbf_word *image, const rbf_word *parameters,
                                   const int32_t *inputs, uint32_t waves, int32_t *outputs,
                                   rbf_word *work, bool for_update) {
    const constant_shape shape = shape_of(image);
    const constant_range range = range_of(image);
    rbf_word own[MOST_UNROLLED_INPUTS]; /* Unlike the scratch, this can stay in registers. */
    rbf_word *p = work + shape.inputs, *first = shape.unrolls_centers ? own : p - shape.dimensions;
    rbf_status status = look_up_region(true, range, (const rbf_word *)(const void *)inputs);
    const uint32_t norm = place_inputs(image, inputs, waves, first, &status);
    UNROLLED for (uint32_t o = 0; o < shape.outputs; o++, parameters += shape.row_words) {
        int64_t sum = 0, below = 0;
        if (shape.unrolls_centers) {
            UNROLLED for (uint32_t k = 0; k < shape.centers; k++) {
                if (o == 0) {
                    p[k].bits = constant_activation(shape.blocks, shape.dimensions, k, first, norm);
                }
#ifdef HAS_THUMB1_ONLY
                sum += (parameters[k].integer >> 16) * p[k].integer;
                below += (uint16_t)parameters[k].bits * p[k].bits;
#else
                below += (int64_t)parameters[k].integer * p[k].integer;
#endif
            }
            sum += below >> 16;
        } else {
            sum = rbf_sum_gaussians_fixed(shape.blocks, first, p, norm, parameters, shape.centers);
        }
        const rbf_word *bias = parameters + shape.padded;
        const bool shares_code = shape.slopes * shape.outputs > MOST_INLINE_COPIES;
        UNROLLED for (uint32_t d = 0; d < shape.slopes; d++) {
            const rbf_word *row = image + HEADER_WORDS + INPUT_WORDS * d;
            sum += waves >> d & 1u ? sloped_wave(row, inputs[d], bias[1 + d].integer, shares_code)
                                   : sloped(row, inputs[d], bias[1 + d].integer);
        }
        outputs[o] = saturate(sum + bias->integer);
    }
    if (for_update) {
        complete_scratch(shape, work, p);
    }
    if (range.end_slopes && RARELY(status != RBF_OK)) {
        rbf_add_end_slopes_fixed(image, range.end_slopes, inputs, outputs);
    }
    return status;
}

#else

INLINE float constant_activation(const rbf_word *blocks, uint32_t inputs, uint32_t k,
                                 const rbf_word *clamped) {
    const rbf_word *center =
        blocks + k / FLOAT_BLOCK * (inputs + 1) * FLOAT_BLOCK + k % FLOAT_BLOCK;
    float sum = 0;
    UNROLLED for (uint32_t d = 0; d < inputs; d++) {
        const float apart = clamped[d].real - center[d * FLOAT_BLOCK].real;
        sum = d ? sum + product(apart, apart) : product(apart, apart);
    }
    return exp2_of(to_exponent(product(sum, center[inputs * FLOAT_BLOCK].real)));
}

/* The sums here skip their first +0, and lanes that hold nothing else. That can change only the
 * sign of a zero, which is lost when the bias is added: no parameter is -0. */
INLINE float sum_lanes(const rbf_word *weights, const rbf_word *p, uint32_t centers) {
    float lanes[4] = {0, 0, 0, 0};
    UNROLLED for (uint32_t k = 0; k < centers; k++) {
        const float term = product(weights[k].real, p[k].real);
        lanes[k % 4] = k < 4 ? term : lanes[k % 4] + term;
    }
    const float first = centers > 1 ? lanes[0] + lanes[1] : lanes[0];
    return centers > 2 ? first + (centers > 3 ? lanes[2] + lanes[3] : lanes[2]) : first;
}

/* Harmonics leave most factors zero. Those too can change only the sign of a zero. */
INLINE void project_inputs(constant_shape shape, const rbf_word *clamped, rbf_word *first) {
    UNROLLED for (uint32_t j = 0; j < shape.directions; j++) {
        const rbf_word *factors = shape.projection + j * shape.inputs;
        float sum = 0;
        bool is_empty = true;
        UNROLLED for (uint32_t d = 0; d < shape.inputs; d++) {
            if (MAGNITUDE(factors[d].bits)) {
                const float term = product(factors[d].real, clamped[d].real);
                sum = is_empty ? term : sum + term;
                is_empty = false;
            }
        }
        first[j].real = sum;
    }
}

INLINE rbf_status constant_network(const rbf_word *image, const rbf_word *parameters,
                                   const float *inputs, uint32_t waves, float *outputs,
                                   rbf_word *work, bool for_update) {
    const constant_shape shape = shape_of(image);
    const constant_range range = range_of(image);
    const rbf_word *table = image + HEADER_WORDS;
    rbf_word *unclamped = work + shape.inputs, *p = unclamped + shape.inputs;
    /* Unlike the scratch, these can stay in registers. */
    rbf_word own[MOST_UNROLLED_INPUTS], unprojected[MOST_UNROLLED_INPUTS];
    rbf_word *first = shape.unrolls_centers ? own : unclamped - shape.dimensions;
    rbf_word *clamped = shape.directions ? unprojected : first;
    const uint32_t sloped_outputs = shape.slopes ? shape.outputs : 0;
    const uint32_t unrolled = shape.unrolls_centers ? shape.centers : 0;
    float linear[MOST_UNROLLED_OUTPUTS] = {0, 0, 0, 0};
    rbf_status status = RBF_OK;
    UNROLLED for (uint32_t d = 0; d < shape.inputs; d++) {
        float u;
        if (waves >> d & 1u) {
            const rbf_word *row = image + HEADER_WORDS + INPUT_WORDS * d;
            clamped[d].real = u = product(inputs[d] - row[2].real, row[3].real);
            table = row + INPUT_WORDS;
        } else if (RARELY(!scale_input(&table, inputs[d], &clamped[d].real, &u, &status))) {
            goto refuse;
        }
        if (range.maps || for_update) {
            unclamped[d].real = u;
        }
        UNROLLED for (uint32_t o = 0; o < sloped_outputs; o++) {
            const float term =
                product(parameters[o * shape.row_words + shape.padded + 1 + d].real, u);
            linear[o] = d ? linear[o] + term : term;
        }
    }
    project_inputs(shape, clamped, first);
    UNROLLED for (uint32_t k = 0; k < unrolled; k++) {
        p[k].real = constant_activation(shape.blocks, shape.dimensions, k, first);
    }
    UNROLLED for (uint32_t o = 0; o < shape.outputs; o++, parameters += shape.row_words) {
        float sum = shape.unrolls_centers ? sum_lanes(parameters, p, shape.centers)
                                          : rbf_sum_gaussians(first, unclamped, shape.blocks, p,
                                                              parameters, shape.centers);
        if (shape.slopes) {
            sum = shape.centers ? sum + linear[o] : linear[o];
        }
        outputs[o] = sum + parameters[shape.padded].real;
        if (RARELY(!is_finite(outputs[o]))) {
            goto refuse;
        }
    }
    if (for_update) {
        complete_scratch(shape, work, p);
    }
    if (USUALLY(status == RBF_OK)) {
        return look_up_region(false, range, unclamped);
    }
    if (!range.end_slopes || add_end_slopes(range.end_slopes, shape.inputs, unclamped, clamped,
                                            (rbf_word *)(void *)outputs, shape.outputs, extended)) {
        return status;
    }
refuse:
    fill((rbf_word *)(void *)outputs, shape.outputs, 0);
    return RBF_BAD_SAMPLE;
}

#endif

#endif
