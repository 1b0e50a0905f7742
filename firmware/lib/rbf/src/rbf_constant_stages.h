/* The stages and the output rows of a constant image, one at a time. Where these differ from the
 * general ones, they spend flash on speed or use what they know of the settings. */
#ifndef RBF_CONSTANT_STAGES_H
#define RBF_CONSTANT_STAGES_H

#include "rbf_constant_shape.h"
#include "rbf_exponential.h"
#include "rbf_stage_log.h"
#include "rbf_stage_lowpass.h"
#include "rbf_stage_wave.h"

#define NUMBER_KIND(name, least_history) name##_kind,
enum {
    RBF_EACH_STAGE(NUMBER_KIND)
};

/* Its result follows from its arguments alone, so equal calls become one. */
#define SHARED NOINLINE __attribute__((const))

#ifdef RBF_SPECIALIZE_FIXED

typedef int32_t constant_number;
#define IS_FIXED true
#define NUMBER_IN(word) ((word).integer)
#define IN_ARITHMETIC(name) name##_fixed
#define WAVE_PEAK ((rbf_word){.integer = INT32_C(1) << FUNCTION_BITS})

INLINE bool constant_log(const rbf_word *row, rbf_word *x) {
    if (RARELY(x->integer <= 0)) {
        return false;
    }
    uint32_t mantissa = x->bits, exponent = 31 - STAGE_SETTINGS(row)[0].bits;
#ifdef __ARM_FEATURE_CLZ
    exponent -= (uint32_t)__builtin_clz(mantissa);
    mantissa <<= __builtin_clz(mantissa);
#else
    PIN(exponent); /* Or the compiler would copy what follows for each of its values. */
    UNROLLED for (uint32_t round = 0; round < 5; round++) {
        const uint32_t step = 16u >> round;
        if (!(mantissa >> (32 - step))) {
            mantissa <<= step;
            exponent -= step;
        }
    }
#endif
    x->bits = logarithm_of(mantissa, exponent);
    return true;
}

INLINE uint32_t long_phase(int32_t x, int32_t frequency, uint32_t shift) {
    return (uint32_t)(long_product(x, frequency) >> shift);
}

#ifdef HAS_THUMB1_ONLY
SHARED
#else
INLINE
#endif
uint32_t shared_long_phase(int32_t x, int32_t frequency, uint32_t shift) {
    return long_phase(x, frequency, shift);
}

/* A period of 2^n counts, and each of its harmonics, needs only a short product. */
INLINE uint32_t constant_phase(const rbf_word *frequency, rbf_word x, bool shares_code) {
    const uint32_t shift = frequency[1].bits & 63;
    const uint64_t whole = (uint64_t)frequency->bits >> shift;
    if (whole << shift == frequency->bits) {
        return x.bits * (uint32_t)whole;
    }
    if (__builtin_constant_p(x.bits) || frequency->integer < 0) {
        return (uint32_t)(((int64_t)x.integer * frequency->bits) >> shift);
    }
    return shares_code ? shared_long_phase(x.integer, frequency->integer, shift)
                       : long_phase(x.integer, frequency->integer, shift);
}

INLINE bool has_phase(const rbf_word *frequency, rbf_word x) {
    (void)frequency;
    return x.integer != INT32_MIN && x.integer != INT32_MAX;
}

INLINE int32_t wave_at(uint32_t phase) {
    return sine_of(phase);
}

INLINE int32_t constant_angle(const rbf_word *row, uint32_t phase) {
    const int32_t period = CIRCLE_PERIOD(row).integer & INT32_MAX;
#ifdef HAS_THUMB1_ONLY
    uint32_t upper = (uint32_t)period >> 16;
    PIN(upper); /* The compiler would make each product of many shifts and sums. */
    const uint32_t arc = period & 0xFFFF ? (uint32_t)(long_product((int32_t)phase, period) >> 32) +
                                               (uint32_t)(sign_bits((int32_t)phase) & period)
                                         : scale_down(phase, upper);
#else
    const uint32_t arc = (uint32_t)(((uint64_t)phase * (uint32_t)period) >> 32);
#endif
    return (int32_t)(CIRCLE_START(row).bits + arc);
}

#define constant_exponential exponential_fixed

#else

typedef float constant_number;
#define IS_FIXED false
#define NUMBER_IN(word) ((word).real)
#define IN_ARITHMETIC(name) name
#define WAVE_PEAK ((rbf_word){.real = 1.0f})

/* Scaling by a power of two is exact, so it does no harm if a sum is fused with it. */
INLINE float from_24_bits(int32_t result) {
    return (float)result * (1.0f / 16777216);
}

INLINE bool constant_log(const rbf_word *row, rbf_word *x) {
    if (RARELY(x->integer < (int32_t)LEAST_NORMAL)) {
        rbf_word tiny = *x;
        const bool taken = rbf_log_stage(row, &tiny, NULL, false);
        *x = tiny;
        return taken;
    }
    x->real = from_24_bits((int32_t)logarithm_of(x->bits << 8, (x->bits >> 23) - 127));
    return true;
}

/* Only its bits are used, so no sum can be fused with it. */
INLINE rbf_word turns_of(const rbf_word *frequency, rbf_word x) {
    return (rbf_word){.real = x.real * frequency->real};
}

SHARED uint32_t shared_phase_of_turns(rbf_word turns) {
    return phase_of_turns(turns);
}

INLINE uint32_t constant_phase(const rbf_word *frequency, rbf_word x, bool shares_code) {
    const rbf_word turns = turns_of(frequency, x);
    return shares_code ? shared_phase_of_turns(turns) : phase_of_turns(turns);
}

INLINE bool has_phase(const rbf_word *frequency, rbf_word x) {
    return MAGNITUDE(turns_of(frequency, x).bits) < MAGNITUDE(TOO_MANY_TURNS);
}

INLINE float wave_at(uint32_t phase) {
    return from_24_bits(sine_of(phase));
}

INLINE float constant_angle(const rbf_word *row, uint32_t phase) {
    return CIRCLE_START(row).real +
           product(from_24_bits((int32_t)(phase >> 8)), CIRCLE_PERIOD(row).real);
}

#define constant_exponential exponential_float

#endif

SHARED constant_number shared_wave_at(uint32_t phase) {
    return wave_at(phase);
}

#define LIST_ROUTINE(name, least_history) IN_ARITHMETIC(rbf_##name##_stage),

/* An rbf_stage for a constant row. A kind that is not named here has its general routine called. */
INLINE bool constant_stage(const rbf_word *row, rbf_word *x, rbf_word *history, bool start,
                           bool shares_code) {
    static rbf_stage *const ROUTINES[] = {RBF_EACH_STAGE(LIST_ROUTINE)};
    if (STAGE_KIND(row) == log_kind) {
        return constant_log(row, x);
    }
    if (STAGE_KIND(row) == wave_kind) {
        if (RARELY(!has_phase(STAGE_SETTINGS(row), *x))) {
            return false;
        }
        const uint32_t phase =
            constant_phase(STAGE_SETTINGS(row), *x, shares_code) + WAVE_LEAD(row);
        NUMBER_IN(*x) = shares_code ? shared_wave_at(phase) : wave_at(phase);
        return true;
    }
    if (STAGE_KIND(row) == lowpass_kind) {
        IN_ARITHMETIC(lowpass)(row, x, history, start);
        return true;
    }
    rbf_word result = *x; /* A copy, so that the other signals can stay in registers. */
    const bool known = ROUTINES[STAGE_KIND(row)](row, &result, history, start);
    *x = result;
    return known;
}

/* What rbf_finish_outputs does to one output. */
INLINE rbf_status constant_output_row(const rbf_word *row, const rbf_word *sample, rbf_word *y) {
    if (!CIRCLE_PERIOD(row).bits) {
        return is_logarithmic(row) ? constant_exponential(row, y) : RBF_OK;
    }
    uint32_t phase = (uint32_t)CIRCLE_TURNS(row) *
                     constant_phase(CIRCLE_INPUT_FREQUENCY(row), sample[CIRCLE_INPUT(row)], false);
    phase += constant_phase(CIRCLE_FREQUENCY(row), *y, false);
    phase -= constant_phase(CIRCLE_FREQUENCY(row), CIRCLE_START(row), false);
    NUMBER_IN(*y) = constant_angle(row, phase);
    return IS_FIXED || USUALLY(MAGNITUDE(y->bits) < MAGNITUDE_OF_INFINITY) ? RBF_OK
                                                                           : RBF_BAD_SAMPLE;
}

#endif
