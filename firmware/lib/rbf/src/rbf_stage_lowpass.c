/* The low-pass as a stage of any model. */
#include "rbf_stage_lowpass.h"

#ifndef RBF_FIXED_ONLY
bool rbf_lowpass_stage(const rbf_word *row, rbf_word *x, rbf_word *history, bool start) {
    lowpass(row, x, history, start);
    return true;
}
#endif

bool rbf_lowpass_stage_fixed(const rbf_word *row, rbf_word *x, rbf_word *history, bool start) {
    lowpass_fixed(row, x, history, start);
    return true;
}
