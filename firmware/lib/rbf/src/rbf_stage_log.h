/* What the logarithm's stage shares with an export that is compiled for one model. */
#ifndef RBF_STAGE_LOG_H
#define RBF_STAGE_LOG_H

#include "rbf_look_up.h"

#define LN_2 UINT32_C(11629080) /* with FUNCTION_BITS after the point */

/* ln(1 + i / 128) * 2^30, rounded. */
extern TABLE uint32_t rbf_logarithms[130];

/* ln(value * 2^exponent), for a value above zero that starts with so many `zeros`. Sums wrap, so
 * they are unsigned. */
INLINE uint32_t logarithm_of(uint32_t value, uint32_t exponent, uint32_t zeros) {
    const uint32_t position = ((value << zeros) >> 8) & POSITION_MASK;
    return (exponent + 31 - zeros) * LN_2 + look_up(rbf_logarithms, position);
}

#endif
