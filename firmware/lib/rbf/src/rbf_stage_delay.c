/* An earlier sample. Its history is the place of the oldest in a ring, and then the ring. */
#include "rbf_signal_path.h"

bool rbf_delay_stage(const rbf_word *row, rbf_word *x, rbf_word *history, bool start) {
    const uint32_t length = STAGE_HISTORY_SIZE(row) - 1u;
    rbf_word *ring = history + 1;
    if (RARELY(start || history->bits >= length)) {
        fill(ring, length, x->bits);
        history->bits = 0;
    }
    const uint32_t place = history->bits;
    const rbf_word oldest = ring[place];
    ring[place] = *x;
    *x = oldest;
    history->bits = place + 1 < length ? place + 1 : 0;
    return true;
}

bool rbf_delay_stage_fixed(const rbf_word *row, rbf_word *x, rbf_word *history, bool start) {
    return rbf_delay_stage(row, x, history, start);
}
