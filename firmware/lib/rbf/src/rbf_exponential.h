/* The exponential of a logarithmic output. It works in integers, in either arithmetic. */
#ifndef RBF_EXPONENTIAL_H
#define RBF_EXPONENTIAL_H

#include "rbf_power.h"
#include "rbf_signal_path.h"

#define LOG2_E INT32_C(1549082005) /* with 30 bits after the point */
#define LEAST_NORMAL UINT32_C(0x00800000)
#define LARGEST_FINITE UINT32_C(0x7F7FFFFF)

/* e^y is `mantissa` * 2^(`doublings` - 24), with a mantissa of 25 bits. */
typedef struct {
    uint32_t mantissa;
    int32_t doublings;
} power;

INLINE power power_of(int32_t y) {
    const int64_t exponent = long_product(y, LOG2_E);
    const uint32_t low = (uint32_t)(exponent >> (RBF_LOGARITHM_BITS + 30 - EXPONENT_BITS));
    return (power){(uint32_t)power_of_fraction(low),
                   (int32_t)(exponent >> (RBF_LOGARITHM_BITS + 30))};
}

/* Rounded towards zero, and held within 128, which is beyond any float32's logarithm. */
INLINE int32_t to_logarithm(rbf_word y) {
    const uint32_t bits = MAGNITUDE(y.bits), shift = 127 + 31 - RBF_LOGARITHM_BITS - (bits >> 24);
    int32_t size = INT32_C(128) << RBF_LOGARITHM_BITS;
    if (USUALLY(bits < MAGNITUDE_OF_TWO_TO(7))) {
        size = shift < 32 ? (int32_t)(((bits << 7) | UINT32_C(0x80000000)) >> shift) : 0;
    }
    return y.integer < 0 ? -size : size;
}

INLINE rbf_status exponential_float(const rbf_word *row, rbf_word *y) {
    (void)row;
    const power found = power_of(to_logarithm(*y));
    if (RARELY(found.doublings < -126 || found.doublings > 127)) {
        y->bits = found.doublings < 0 ? LEAST_NORMAL : LARGEST_FINITE;
        return RBF_OUT_OF_RANGE;
    }
    y->bits = ((uint32_t)(found.doublings + 126) << 23) + (found.mantissa >> 1);
    return RBF_OK;
}

INLINE rbf_status exponential_fixed(const rbf_word *row, rbf_word *y) {
    const power found = power_of(y->integer);
    const int32_t halvings = 30 - LOGARITHMIC_BITS(row) - found.doublings;
    if (RARELY(halvings < 0 || halvings > 31)) {
        y->integer = halvings < 0 ? INT32_MAX : 1;
        return RBF_OUT_OF_RANGE;
    }
    y->bits = (((found.mantissa << 7) >> halvings) + 1) >> 1;
    return RBF_OK;
}

#endif
