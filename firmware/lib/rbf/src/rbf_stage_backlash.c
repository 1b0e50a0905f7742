/* A result that follows its input once that is a width away, which is its setting. Its history is
 * three ranks: the result, then the least and the most that it could be, whatever came before the
 * start. It is known once those two meet. */
#include "rbf_float.h"
#include "rbf_signal_path.h"

NOINLINE bool drag(const rbf_word *row, rbf_word x, rbf_word *history, int32_t below,
                   int32_t above) {
    for (rbf_word *each = history; each != history + 3; each++) {
        const int32_t raised = each->integer < below ? below : each->integer;
        each->integer = raised > above ? above : raised;
    }
    /* A wild sample may or may not have moved the sensor. */
    if (RARELY(x.bits == STAGE_LOW(row).bits || x.bits == STAGE_HIGH(row).bits)) {
        history[1].integer = INT32_MIN;
        history[2].integer = INT32_MAX;
    }
    return history[1].bits == history[2].bits;
}

INLINE void begin(rbf_word *history, int32_t rank) {
    history[0].integer = rank;
    history[1].integer = INT32_MIN;
    history[2].integer = INT32_MAX;
}

#ifndef RBF_FIXED_ONLY
bool rbf_backlash_stage(const rbf_word *row, rbf_word *x, rbf_word *history, bool start) {
    rbf_word below, above;
    below.real = x->real - STAGE_SETTINGS(row)[0].real;
    above.real = x->real + STAGE_SETTINGS(row)[0].real;
    if (start) {
        begin(history, rank_of(false, *x));
    }
    const bool known = drag(row, *x, history, rank_of(false, below), rank_of(false, above));
    x->integer = rank_of(false, history[0]); /* A rank's rank is the word. */
    return known;
}
#endif

bool rbf_backlash_stage_fixed(const rbf_word *row, rbf_word *x, rbf_word *history, bool start) {
    const int32_t width = STAGE_SETTINGS(row)[0].integer & INT32_MAX;
    const int32_t below = x->integer < INT32_MIN + width ? INT32_MIN : x->integer - width;
    const int32_t above = x->integer > INT32_MAX - width ? INT32_MAX : x->integer + width;
    if (start) {
        begin(history, x->integer);
    }
    const bool known = drag(row, *x, history, below, above);
    *x = history[0];
    return known;
}
