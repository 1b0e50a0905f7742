/* A prediction for one constant image, which the compiler unrolls and folds: no loop over a small
 * model's parts, and no work for its padding. It gives the bits of rbf_predict. An export uses it.
 *
 * `image` must be a constant that the compiler can see. The parameters may be a copy that learns.
 */
#ifndef RBF_SPECIALIZED_H
#define RBF_SPECIALIZED_H

#include "rbf_range.h"
#ifndef RBF_SPECIALIZE_FIXED
#include "rbf_exp2.h"
#endif

#if defined(__clang__)
#pragma clang diagnostic ignored "-Wpass-failed"
#define UNROLLED _Pragma("unroll")
#elif __GNUC__ >= 8
#define UNROLLED _Pragma("GCC unroll 16")
#else
#define UNROLLED
#endif

/* Unrolling trades flash for cycles. These keep it to about 2 KB. */
#define MOST_UNROLLED_INPUTS 16
#define MOST_UNROLLED_OUTPUTS 4
#define MOST_UNROLLED_TERMS 64

/* With more centers, the kernel's loop is as fast. */
#if defined(__ARM_FEATURE_MVE)
#define MOST_UNROLLED_CENTERS 2
#elif defined(HAS_THUMB1_ONLY)
#define MOST_UNROLLED_CENTERS 6
#elif defined(RBF_SPECIALIZE_FIXED)
#define MOST_UNROLLED_CENTERS 8
#else
#define MOST_UNROLLED_CENTERS 12
#endif

typedef struct {
    uint32_t inputs, centers, outputs, slopes, padded, row_words;
    bool unrolls_centers; /* or else they go through the kernel's loop */
} constant_shape;

INLINE constant_shape shape_of(const rbf_word *image) {
    const uint32_t block = flags_of(image) & FLAG_FIXED ? FIXED_BLOCK : FLOAT_BLOCK;
    constant_shape shape;
    shape.inputs = feature_count(image);
    shape.outputs = output_count(image);
    shape.centers = image[2].bits & 0xFFFFu;
    shape.slopes = flags_of(image) & FLAG_LINEAR ? shape.inputs : 0;
    shape.padded = (shape.centers + block - 1) / block * block;
    shape.row_words = shape.padded + 1 + shape.slopes;
    shape.unrolls_centers =
        shape.centers <= MOST_UNROLLED_CENTERS &&
        shape.centers * (shape.inputs + 3 + shape.outputs) <= MOST_UNROLLED_TERMS;
    return shape;
}

/* Whether the calls below serve this image, and are worth their flash. */
INLINE bool rbf_can_specialize(const rbf_word *image) {
    const constant_shape shape = shape_of(image);
#ifdef __SOFTFP__
    if (!(flags_of(image) & FLAG_FIXED)) {
        return false;
    }
#endif
    return image[0].bits != MAGIC_OF_VERSION(2) &&
           !(flags_of(image) & (FLAG_TEMPORAL | FLAG_PATH)) &&
           shape.inputs * shape.outputs <= MOST_UNROLLED_INPUTS &&
           shape.outputs <= (shape.unrolls_centers ? MOST_UNROLLED_OUTPUTS : 1);
}

typedef struct {
    const rbf_word *end_slopes; /* NULL if there are none */
    const rbf_word *maps;
    uint32_t map_count;
} constant_range;

/* The range starts where the centers end. */
INLINE constant_range range_of(const rbf_word *image, const rbf_word *head) {
    const constant_shape shape = shape_of(image);
    constant_range range = {NULL, NULL, 0};
    if (image[0].bits == MAGIC_OF_VERSION(3)) {
        range.maps = head + RANGE_HEAD_WORDS;
        range.map_count = RANGE_MAPS(head);
        if (RANGE_HAS_END_SLOPES(head)) {
            range.end_slopes = range.maps;
            range.maps += 2 * shape.outputs * shape.inputs;
        }
    }
    return range;
}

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

INLINE rbf_status rbf_predict_specialized(const rbf_word *image, const rbf_word *parameters,
                                          const int32_t *inputs, int32_t *outputs, rbf_word *work) {
    const constant_shape shape = shape_of(image);
    const rbf_word *rows = image + HEADER_WORDS, *blocks = rows + INPUT_WORDS * shape.inputs;
    const constant_range range = range_of(image, blocks + shape.padded / 2 * (shape.inputs + 4));
    rbf_status status = look_up_region(true, range, (const rbf_word *)(const void *)inputs);
    uint32_t norm = 0;
    UNROLLED for (uint32_t d = 0; d < shape.inputs; d++) {
        const uint32_t u = scale_fixed_input(rows + INPUT_WORDS * d, inputs[d], &status);
        work[d].bits = 2 * u;
        norm += u * u;
    }
    rbf_word *p = work + shape.inputs;
    UNROLLED for (uint32_t o = 0; o < shape.outputs; o++, parameters += shape.row_words) {
        int64_t sum = 0, below = 0;
        if (shape.unrolls_centers) {
            UNROLLED for (uint32_t k = 0; k < shape.centers; k++) {
                if (o == 0) {
                    p[k].bits = constant_activation(blocks, shape.inputs, k, work, norm);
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
            sum = rbf_sum_gaussians_fixed(blocks, work, p, norm, parameters, shape.centers);
        }
        const rbf_word *bias = parameters + shape.padded;
        UNROLLED for (uint32_t d = 0; d < shape.slopes; d++) {
            sum += sloped(rows + INPUT_WORDS * d, inputs[d], bias[1 + d].integer);
        }
        outputs[o] = saturate(sum + bias->integer);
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

INLINE rbf_status rbf_predict_specialized(const rbf_word *image, const rbf_word *parameters,
                                          const float *inputs, float *outputs, rbf_word *work) {
    const constant_shape shape = shape_of(image);
    const rbf_word *table = image + HEADER_WORDS, *blocks = table + INPUT_WORDS * shape.inputs;
    rbf_word *unclamped = work + shape.inputs, *p = unclamped + shape.inputs;
    const constant_range range = range_of(image, blocks + shape.padded * (shape.inputs + 1));
    const uint32_t sloped_outputs = shape.slopes ? shape.outputs : 0;
    const uint32_t unrolled = shape.unrolls_centers ? shape.centers : 0;
    float linear[MOST_UNROLLED_OUTPUTS] = {0, 0, 0, 0};
    rbf_status status = RBF_OK;
    UNROLLED for (uint32_t d = 0; d < shape.inputs; d++) {
        float u;
        if (RARELY(!scale_input(&table, inputs[d], &work[d].real, &u, &status))) {
            goto refuse;
        }
        if (range.maps) {
            unclamped[d].real = u;
        }
        UNROLLED for (uint32_t o = 0; o < sloped_outputs; o++) {
            const float term =
                product(parameters[o * shape.row_words + shape.padded + 1 + d].real, u);
            linear[o] = d ? linear[o] + term : term;
        }
    }
    UNROLLED for (uint32_t k = 0; k < unrolled; k++) {
        p[k].real = constant_activation(blocks, shape.inputs, k, work);
    }
    UNROLLED for (uint32_t o = 0; o < shape.outputs; o++, parameters += shape.row_words) {
        float sum = shape.unrolls_centers ? sum_lanes(parameters, p, shape.centers)
                                          : rbf_sum_gaussians(work, work + shape.inputs, blocks, p,
                                                              parameters, shape.centers);
        if (shape.slopes) {
            sum = shape.centers ? sum + linear[o] : linear[o];
        }
        outputs[o] = sum + parameters[shape.padded].real;
        if (RARELY(!is_finite(outputs[o]))) {
            goto refuse;
        }
    }
    if (USUALLY(status == RBF_OK)) {
        return look_up_region(false, range, unclamped);
    }
    if (!range.end_slopes || add_end_slopes(range.end_slopes, shape.inputs, unclamped, work,
                                            (rbf_word *)(void *)outputs, shape.outputs, extended)) {
        return status;
    }
refuse:
    fill((rbf_word *)(void *)outputs, shape.outputs, 0);
    return RBF_BAD_SAMPLE;
}

#endif
#endif
