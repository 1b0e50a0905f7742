/* 2^t for t <= 0 in integers, which no flag and no mode of the FPU can change. */
#ifndef RBF_EXP2_H
#define RBF_EXP2_H

#include "rbf_float.h"
#include "rbf_power.h"

#ifndef RBF_FIXED_ONLY
/* -|t| with EXPONENT_BITS after the point, rounded towards zero and saturated, as VCVT does. */
INLINE int32_t to_exponent(float t) {
#ifdef HAS_VFP
    __asm__("vcvt.s32.f32 %0, %0, #" TEXT(EXPONENT_BITS) : "+t"(t));
    return (rbf_word){.real = t}.integer;
#else
    const uint32_t bits = magnitude(t);
    if (bits >= MAGNITUDE_OF_TWO_TO(31 - EXPONENT_BITS)) {
        return INT32_MIN;
    }
    const uint32_t shift = 127 + 31 - EXPONENT_BITS - (bits >> 24);
    return shift < 32 ? -(int32_t)(((bits << 7) | 0x80000000u) >> shift) : 0;
#endif
}

/* The activation for what to_exponent gave. */
INLINE float exp2_of(int32_t t) {
    const uint32_t halvings = (uint32_t)(-(t >> EXPONENT_BITS));
#ifndef HAS_VFP
    if (halvings > ACTIVATION_BITS) {
        return 0;
    }
#endif
    const int32_t sum = power_of_fraction((uint32_t)t);
    rbf_word level;
#ifdef HAS_VFP
    __asm__("lsr %0, %1, %2" : "=r"(level.bits) : "r"(sum), "r"(halvings)); /* by up to 32 */
    float result = level.real;
    __asm__("vcvt.f32.u32 %0, %0, #" TEXT(ACTIVATION_BITS) : "+t"(result));
    return result;
#else
    level.real = (float)(sum >> halvings);
    level.bits -= level.bits ? (uint32_t)ACTIVATION_BITS << 23 : 0;
    return level.real;
#endif
}
#endif

#endif
