/* What the sine's stage shares with an export that is compiled for one model. Integers only. */
#ifndef RBF_STAGE_WAVE_H
#define RBF_STAGE_WAVE_H

#include "rbf_look_up.h"
#include "rbf_signal_path.h"

#define WAVE_LEAD(row) ((uint32_t)STAGE_SETTINGS(row)[1].halves[1] << 30) /* as a phase */

/* sin(i / 128 * pi / 2) * 2^30, rounded. */
extern TABLE uint32_t rbf_sines[130];

/* 4,096.0f: from there on, float32 holds less than 1 / 2,048 of a turn. */
#define TOO_MANY_TURNS 0x45800000u

INLINE uint32_t phase_of_turns(rbf_word turns) {
    /* The mantissa, moved so that 2^32 is one turn. Whole turns fall off the top. */
    const uint32_t mantissa = (turns.bits << 8) | 0x80000000u, biased = MAGNITUDE(turns.bits) >> 24;
    uint32_t phase = 0;
    if (biased > 126 - 32 && biased < 126 + 32) {
        phase = biased < 126 ? mantissa >> (126 - biased) : mantissa << (biased - 126);
    }
    return turns.integer < 0 ? 0 - phase : phase;
}

#endif
