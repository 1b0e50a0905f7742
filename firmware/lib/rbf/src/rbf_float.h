/* What keeps float32 arithmetic to the specified bits, whatever the compiler's flags. */
#ifndef RBF_FLOAT_H
#define RBF_FLOAT_H

#include <float.h>

#include "rbf_image.h"

#ifndef RBF_FIXED_ONLY

#include "rbf_float_flags.h"

#if defined(CORTEX_M) && defined(__ARM_FP)
#define HAS_VFP 1
#define FLOAT_REGISTER "+t"
#elif defined(__GNUC__) && defined(__SSE__)
#define FLOAT_REGISTER "+x"
#elif defined(__GNUC__) && defined(__SOFTFP__)
#define FLOAT_REGISTER "+r"
#endif

/* The contraction guard. Every scalar product comes from here, rounded and hidden from the
 * optimizer, which could otherwise fuse it with the next sum. Flags override pragmas; not this. */
INLINE float product(float a, float b) {
#ifdef FLOAT_REGISTER
    float rounded = a * b;
    __asm__("" : FLOAT_REGISTER(rounded));
#else
    volatile float rounded = a * b;
#endif
    return rounded;
}

INLINE uint32_t magnitude(float value) {
    rbf_word word;
    word.real = value;
    return MAGNITUDE(word.bits);
}

INLINE float absolute(float value) {
    return (rbf_word){.bits = magnitude(value) >> 1}.real;
}

INLINE bool is_finite(float value) {
    return magnitude(value) < MAGNITUDE_OF_INFINITY;
}

/* With no FPU, a NaN counts as beyond one of the infinities. Either way it lies in no range. */
INLINE bool is_at_most(float a, float b) {
#ifdef __SOFTFP__
    const int32_t first = (rbf_word){.real = a}.integer, second = (rbf_word){.real = b}.integer;
    return (first < 0 ? INT32_MIN - first : first) <= (second < 0 ? INT32_MIN - second : second);
#elif !defined(__OPTIMIZE__) /* where clang's -fno-honor-nans can't be noticed, and refused */
    return magnitude(a) <= MAGNITUDE_OF_INFINITY && magnitude(b) <= MAGNITUDE_OF_INFINITY && a <= b;
#else
    return a <= b;
#endif
}

typedef struct {
    float min, max, offset, scale;
} input_row;

INLINE input_row next_input_row(const rbf_word **table) {
#ifdef HAS_VFP
    register float min __asm__("s0"), max __asm__("s1"), offset __asm__("s2"), scale __asm__("s3");
    __asm__("vldmia %0!, {s0-s3}"
            : "+r"(*table), "=t"(min), "=t"(max), "=t"(offset), "=t"(scale)
            :
            : "memory");
    return (input_row){min, max, offset, scale};
#else
    const rbf_word *row = *table;
    *table += INPUT_WORDS;
    return (input_row){row[0].real, row[1].real, row[2].real, row[3].real};
#endif
}

/* Scales the input whose row is next in `table`. False if it is not finite. */
INLINE bool scale_input(const rbf_word **table, float x, float *clamped, float *unclamped,
                        rbf_status *status) {
    const input_row row = next_input_row(table);
    float u = product(x - row.offset, row.scale);
    *unclamped = u;
    if (RARELY(!is_at_most(row.min, x)) || RARELY(!is_at_most(x, row.max))) {
        if (!is_finite(x)) {
            return false;
        }
        u = product((is_at_most(x, row.max) ? row.min : row.max) - row.offset, row.scale);
        *status = RBF_OUT_OF_RANGE;
    }
    *clamped = u;
    return true;
}

/* An rbf_extend, for rbf_range.h. */
INLINE float extended(float sum, float slope, float unclamped, float clamped) {
    return sum + product(slope, unclamped - clamped);
}

/* The activations of `centers`, one or more, into `p`, and their sum by `weights`. The scaled
 * inputs run from `first` up to `end`, which is not const, or GCC warns that it is read. */
float rbf_sum_gaussians(const rbf_word *first, rbf_word *end, const rbf_word *blocks, rbf_word *p,
                        const rbf_word *weights, uint32_t centers);

/* Any float32 from here up is a multiple of 2^-102, as every weight must be. */
#define SMALLEST_WEIGHT MAGNITUDE_OF_TWO_TO(-79)

/* The scratch holds the clamped inputs, the unclamped ones, then the activations. */
#define UNCLAMPED(model, work) ((work) + (model)->features)
#define ACTIVATIONS(model, work) ((work) + 2 * (model)->features)

INLINE rbf_status check_can_update(const rbf_model *model, const rbf_word *work) {
    if (RARELY(model->route != RBF_FLOAT32) &&
        check_route(model, RBF_FLOAT32, work) == RBF_BAD_MODEL) {
        return RBF_BAD_MODEL;
    }
    return RARELY(!model->learnable || work->bits == SPOILED) ? RBF_UPDATE_REFUSED : RBF_OK;
}

#endif /* RBF_FIXED_ONLY */
#endif
