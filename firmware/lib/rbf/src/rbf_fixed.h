/* The integer operations that fixed point is made of. */
#ifndef RBF_FIXED_H
#define RBF_FIXED_H

#include "rbf_image.h"

/* An activation has 16 bits after the point, so this many halvings leave nothing. */
#define FAR_HALVINGS 17

/* After the point, in a rate or a leak. */
#define RATE_BITS 30

/* 2^(22 - i / 128), rounded. */
extern TABLE uint32_t rbf_powers[129];

/* All ones for a negative value, or else zero. */
INLINE int32_t sign_bits(int32_t value) {
    return -(int32_t)((uint32_t)value >> 31);
}

INLINE int32_t saturate(int64_t value) {
    const int32_t low = (int32_t)value, high = (int32_t)(value >> 32);
    return RARELY(high != sign_bits(low)) ? INT32_MAX ^ sign_bits(high) : low;
}

INLINE int32_t add_saturating(int32_t a, int32_t b) {
#if defined(__GNUC__) && __GNUC__ >= 5 || defined(__clang__)
    int32_t sum;
    if (RARELY(__builtin_add_overflow(a, b, &sum))) {
        __asm__ volatile(""); /* A branch not taken costs less than conditional instructions. */
        return INT32_MIN ^ sign_bits(sum);
    }
    return sum;
#else
    return saturate((int64_t)a + b);
#endif
}

INLINE int32_t subtract_saturating(int32_t a, int32_t b) {
#if defined(__GNUC__) && __GNUC__ >= 5 && !defined(HAS_THUMB1_ONLY) || defined(__clang__)
    int32_t difference;
    if (RARELY(__builtin_sub_overflow(a, b, &difference))) {
        __asm__ volatile("");
        return INT32_MIN ^ sign_bits(difference);
    }
#else
    const int32_t difference = (int32_t)((uint32_t)a - (uint32_t)b);
    if (RARELY(((a ^ b) & (a ^ difference)) < 0)) {
        return INT32_MIN ^ sign_bits(difference);
    }
#endif
    return difference;
}

/* The low word of `high`:`low` after a shift to the right by 32 - `kept`, saturated. */
INLINE int32_t narrow(int32_t high, uint32_t low, uint32_t kept) {
    const int32_t result = (int32_t)(((uint32_t)high << kept) | (low >> 1 >> (31 - kept)));
    return RARELY(result >> kept != high) ? INT32_MAX ^ sign_bits(high) : result;
}

/* Rounds away from zero, so that no value is too small to have an effect. */
INLINE int32_t times_rate(int32_t value, int32_t rate) {
    const int64_t exact = long_product(value, rate);
    const int64_t rounded =
        exact + ((uint32_t)~sign_bits((int32_t)(exact >> 32)) >> (32 - RATE_BITS));
    return narrow((int32_t)(rounded >> 32), (uint32_t)rounded, 32 - RATE_BITS);
}

/* a * b / 2^16 rounded down, for b below 2^16. */
INLINE uint32_t scale_down(uint32_t a, uint32_t b) {
#if defined(CORTEX_M) && !defined(__ARM_FEATURE_DSP) /* The M3's long multiply is slow. */
    return (a >> 16) * b + (((uint16_t)a * b) >> 16);
#else
    return (uint32_t)(((uint64_t)a * (b << 16)) >> 32);
#endif
}

/* An input's row of the image. */
#define INPUT_MIN(row) ((row)[0].integer)
#define INPUT_MAX(row) ((row)[1].integer)
#define INPUT_GAIN(row) ((row)[2].halves[0])
#define INPUT_SHIFT(row) ((row)[2].halves[1])
#define INPUT_ORIGIN(row) ((row)[3].bits)

INLINE uint32_t scale_fixed_input(const rbf_word *row, int32_t x, rbf_status *status) {
    if (RARELY(x < INPUT_MIN(row) || x > INPUT_MAX(row))) {
        x = x < INPUT_MIN(row) ? INPUT_MIN(row) : INPUT_MAX(row);
        *status = RBF_OUT_OF_RANGE;
    }
    const uint32_t along = ((uint32_t)x - (uint32_t)INPUT_MIN(row)) << INPUT_SHIFT(row);
    return (scale_down(along, INPUT_GAIN(row)) + INPUT_ORIGIN(row)) >> 16;
}

/* One input's share of the linear term. */
INLINE int32_t sloped(const rbf_word *row, int32_t x, int32_t slope) {
    const int64_t exact = long_product(subtract_saturating(x, INPUT_MIN(row)), slope);
    return narrow((int32_t)(exact >> 32), (uint32_t)exact, INPUT_SHIFT(row));
}

INLINE uint32_t fixed_activation(uint32_t square, const rbf_word *width) {
    const uint32_t t = scale_down(square, width->halves[0]) >> width->halves[1];
    if (RARELY(t >> 16 >= FAR_HALVINGS)) {
        return 0;
    }
    TABLE uint32_t *below = &rbf_powers[(t >> 9) & 127];
    return (((below[0] << 9) - (below[0] - below[1]) * (t & 511)) >> 15) >> (t >> 16);
}

#ifdef CORTEX_M
/* clang-format off */
/* As check_route does, for the model in r0, its route in r4 and its scratch in r7. It goes on at
 * the label 1, or with the status in r0 at 9. The label 8 refuses. */
#define CHECK_ROUTE \
    "ldrb r5, " FIELD(ARITHMETIC) \
    "cmp r4, #2\n" /* ROUTE_PATH */ \
    "bne 6f\n" \
    "cmp r5, #1\n" /* RBF_FIXED */ \
    "bne 6f\n" \
    "ldr r4, [r7]\n" \
    "adds r4, #1\n" /* SPOILED */ \
    "beq 8f\n" \
    "b 1b\n" \
    "6: cmp r4, #4\n" /* ROUTE_PAIR */ \
    "beq 1b\n" \
    "movs r0, #4\n" /* RBF_BAD_MODEL */ \
    "b 9b\n" \
    "8: movs r0, #3\n" /* RBF_UPDATE_REFUSED */ \
    "b 9b\n"

/* As scale_fixed_input does, for a clamped input in r3 and its row in r4 to r7. It leaves the
 * result in r3, and twice that in r4. */
#define SCALE_CLAMPED \
    "subs r3, r3, r4\n" \
    "lsrs r5, r6, #16\n" \
    "lsls r3, r5\n" \
    "uxth r6, r6\n" \
    "uxth r4, r3\n" \
    "lsrs r3, r3, #16\n" \
    "muls r4, r6, r4\n" \
    "muls r3, r6, r3\n" \
    "lsrs r4, r4, #16\n" \
    "adds r3, r3, r4\n" \
    "adds r3, r3, r7\n" \
    "lsrs r3, r3, #16\n" \
    "lsls r4, r3, #1\n"
/* clang-format on */
#endif

/* The activations of `centers`, one or more, into `p`, and their sum by `weights`. The values from
 * `first` up to `p` are twice the scaled inputs, and `norm` is the sum of those inputs' squares. */
int64_t rbf_sum_gaussians_fixed(const rbf_word *blocks, const rbf_word *first, rbf_word *p,
                                uint32_t norm, const rbf_word *weights, uint32_t centers);

#endif
