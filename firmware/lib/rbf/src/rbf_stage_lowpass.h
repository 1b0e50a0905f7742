/* A first-order low-pass. Its history is its result, and a carry: what the last step lost to
 * rounding goes into the next, so it settles on its input however slow it is.
 * Its settings are the gain, and in fixed point the bits that the result has more than a sample. */
#ifndef RBF_STAGE_LOWPASS_H
#define RBF_STAGE_LOWPASS_H

#include "rbf_signal_path.h"

#define GAIN_BITS 31

#if !defined(RBF_FIXED_ONLY) && !defined(RBF_SPECIALIZE_FIXED)
#include "rbf_float.h"

INLINE void lowpass(const rbf_word *row, rbf_word *x, rbf_word *history, bool start) {
    if (start) {
        history[1].real = 0;
    } else {
        const float y = history[0].real, gain = STAGE_SETTINGS(row)[0].real;
        const float step = product(gain, x->real - y) + history[1].real;
        x->real = y + step;
        history[1].real = step - (x->real - y);
    }
    history[0] = *x;
}
#endif

/* (x - y) * gain, where the difference has 33 bits. */
INLINE int64_t gap_times(int32_t x, int32_t y, int32_t gain) {
#if defined(HAS_THUMB1_ONLY) && defined(RBF_SPECIALIZE_FIXED) /* Larger, and faster. */
    const int32_t wrapped = (int32_t)((uint32_t)x - (uint32_t)y);
    const int32_t lost = ((wrapped < 0) - (x < y)) * gain;
    return long_product(wrapped, gain) + (int64_t)((uint64_t)(uint32_t)lost << 32);
#else
    return ((int64_t)x - y) * gain;
#endif
}

INLINE void lowpass_fixed(const rbf_word *row, rbf_word *x, rbf_word *history, bool start) {
    x->bits <<= STAGE_SETTINGS(row)[1].bits & 31;
    if (start) {
        history[1].bits = UINT32_C(1) << (GAIN_BITS - 1);
    } else {
        const int32_t y = history[0].integer, gain = STAGE_SETTINGS(row)[0].integer & INT32_MAX;
        const int64_t step = gap_times(x->integer, y, gain) + (history[1].integer & INT32_MAX);
        x->integer = (int32_t)(y + (step >> GAIN_BITS));
        history[1].integer = (int32_t)(step & INT32_MAX);
    }
    history[0] = *x;
}

#endif
