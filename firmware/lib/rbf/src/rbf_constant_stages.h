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

/* From -1 to 1. It has no branch, for whose sides the compiler would copy all that follows. */
INLINE int32_t sine_of(uint32_t phase) {
    PIN(phase);
    const uint32_t mirrored = phase ^ (uint32_t)sign_bits((int32_t)(phase << 1));
    const int32_t size = (int32_t)look_up(rbf_sines, (mirrored >> 7) & POSITION_MASK);
    return (size ^ sign_bits((int32_t)phase)) - sign_bits((int32_t)phase);
}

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
    uint32_t value = x->bits, exponent = 0 - STAGE_SETTINGS(row)[0].bits;
#ifdef __ARM_FEATURE_CLZ
    x->bits = logarithm_of(value, exponent, (uint32_t)__builtin_clz(value));
#else
    PIN(exponent); /* Or the compiler would copy what follows for each of its values. */
    UNROLLED for (uint32_t round = 0; round < 5; round++) {
        const uint32_t step = 16u >> round;
        if (!(value >> (32 - step))) {
            value <<= step;
            exponent -= step;
        }
    }
    x->bits = logarithm_of(value, exponent, 0);
#endif
    return true;
}

/* In plain C, which the compiler can work out for a constant. */
INLINE uint32_t exact_phase(const rbf_word *frequency, rbf_word x) {
    return (uint32_t)(((int64_t)x.integer * frequency[0].bits) >> (frequency[1].bits & 63));
}

INLINE uint32_t long_phase(int32_t x, int32_t frequency, uint32_t shift) {
    return (uint32_t)(long_product(x, frequency) >> shift);
}

SHARED_ON_THUMB1 uint32_t shared_long_phase(int32_t x, int32_t frequency, uint32_t shift) {
    return long_phase(x, frequency, shift);
}

/* A period of 2^n counts, and each of its harmonics, needs only a short product. */
INLINE uint32_t constant_phase(const rbf_word *frequency, rbf_word x, bool shares_code) {
    const uint32_t shift = frequency[1].bits & 63;
    const uint64_t whole = (uint64_t)frequency->bits >> shift;
    if (whole << shift == frequency->bits) {
        return x.bits * (uint32_t)whole;
    }
    if (frequency->integer < 0) {
        return exact_phase(frequency, x);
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
    /* The exponent's last bit lies where the mantissa's leading one would, which is not read. */
    x->real = from_24_bits((int32_t)logarithm_of(x->bits, (x->bits >> 23) - 150, 8));
    return true;
}

/* Only its bits are used, so no sum can be fused with it. */
INLINE rbf_word turns_of(const rbf_word *frequency, rbf_word x) {
    return (rbf_word){.real = x.real * frequency->real};
}

/* In plain C, which the compiler can work out for a constant. */
INLINE uint32_t exact_phase(const rbf_word *frequency, rbf_word x) {
    return phase_of_turns(turns_of(frequency, x));
}

/* As phase_of_turns. Arm's shift by a register's low byte gives zero from 32 up, so of the two
 * shifts only the one that applies leaves any bit. */
INLINE uint32_t branchless_phase(rbf_word turns) {
#ifdef HAS_VFP
    const uint32_t mantissa = (turns.bits << 8) | 0x80000000u, biased = MAGNITUDE(turns.bits) >> 24;
    uint32_t raised, lowered;
    __asm__("lsl %0, %1, %2" : "=r"(raised) : "r"(mantissa), "r"(biased - 126));
    __asm__("lsr %0, %1, %2" : "=r"(lowered) : "r"(mantissa), "r"(126 - biased));
    const uint32_t sign = (uint32_t)sign_bits(turns.integer);
    return ((raised | lowered) ^ sign) - sign;
#else
    return phase_of_turns(turns);
#endif
}

SHARED uint32_t shared_phase_of_turns(uint32_t turns) {
    return branchless_phase((rbf_word){.bits = turns});
}

INLINE uint32_t constant_phase(const rbf_word *frequency, rbf_word x, bool shares_code) {
    const rbf_word turns = turns_of(frequency, x);
    return shares_code ? shared_phase_of_turns(turns.bits) : branchless_phase(turns);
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

/* An rbf_stage for a constant row. What is not named here goes through its general routine. */
INLINE bool constant_stage(const rbf_word *row, rbf_word *x, rbf_word *history, bool start,
                           bool shares_code) {
    static rbf_stage *const ROUTINES[] = {RBF_EACH_STAGE(LIST_ROUTINE)};
    if (STAGE_KIND(row) == log_kind && !shares_code) {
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
    if (STAGE_KIND(row) == lowpass_kind && !(shares_code && IS_FIXED)) {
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
    phase -= exact_phase(CIRCLE_FREQUENCY(row), CIRCLE_START(row));
    NUMBER_IN(*y) = constant_angle(row, phase);
    return IS_FIXED || USUALLY(MAGNITUDE(y->bits) < MAGNITUDE_OF_INFINITY) ? RBF_OK
                                                                           : RBF_BAD_SAMPLE;
}

#endif
