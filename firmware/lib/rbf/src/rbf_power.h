/* The power of two of a fraction, which an activation and an exponential share. Integers only. */
#ifndef RBF_POWER_H
#define RBF_POWER_H

#include "rbf_image.h"

#define EXPONENT_BITS 26   /* t has this many bits after the point, so it saturates at -32 */
#define ACTIVATION_BITS 24 /* and the result has this many */

/* 2^(24.5 + f) for f from -0.5 to 0.5, exact at -0.5. C5 fits one of Helium's immediates. */
#define EXP2_C5 31744
#define EXP2_C4 229579
#define EXP2_C3 1316916
#define EXP2_C2 5699624
#define EXP2_C1 16446003
#define EXP2_C0 23726569

INLINE int32_t horner_step(int32_t sum, int32_t fraction, int32_t coefficient) {
#if defined(CORTEX_M) && defined(__ARM_FEATURE_DSP)
    __asm__("smmla %0, %1, %2, %3" : "=r"(sum) : "r"(sum), "r"(fraction), "r"(coefficient));
    return sum;
#elif defined(HAS_THUMB1_ONLY) && defined(RBF_SPECIALIZE_FIXED)
    /* The sum has 25 bits. With a signed low half, no partial product carries. */
    const int32_t low = (int16_t)sum, high = (sum - low) >> 16;
    const int32_t below = (uint16_t)fraction, above = fraction >> 16;
    return coefficient + high * above + ((low * above + high * below + (low * below >> 16)) >> 16);
#else
    return coefficient + (int32_t)(long_product(sum, fraction) >> 32);
#endif
}

/* 2^(24 + f), where f is the fraction of `t`. */
INLINE int32_t power_of_fraction(uint32_t t) {
    const int32_t fraction = (int32_t)((t << (32 - EXPONENT_BITS)) ^ 0x80000000u);
    int32_t sum = horner_step(EXP2_C5, fraction, EXP2_C4);
    sum = horner_step(sum, fraction, EXP2_C3);
    sum = horner_step(sum, fraction, EXP2_C2);
    sum = horner_step(sum, fraction, EXP2_C1);
    return horner_step(sum, fraction, EXP2_C0);
}

#endif
