/* A logarithmic output: the exponential of what the network gave, and its error in learning. */
#include "rbf_exponential.h"

#include "rbf_float.h"
#include "rbf_look_up.h"

/* Two calls of a stage that gives a logarithm. False if the target has none. */
INLINE bool take_logarithms(rbf_stage *logarithm, rbf_word *target, rbf_word *output) {
    static const rbf_word WHOLE[STAGE_WORDS]; /* The format cancels in a ratio. */
    return logarithm(WHOLE, target, NULL, false) && logarithm(WHOLE, output, NULL, false);
}

#ifndef RBF_FIXED_ONLY
static bool error_float(rbf_word output, rbf_word target, rbf_word *error) {
    if (target.bits > LARGEST_FINITE || !take_logarithms(rbf_log_stage, &target, &output)) {
        return false;
    }
    error->real = target.real - output.real;
    return true;
}

const struct rbf_exponentiation rbf_exponential = {exponential_float, error_float};
#endif

static bool error_fixed(rbf_word output, rbf_word target, rbf_word *error) {
    if (!take_logarithms(rbf_log_stage_fixed, &target, &output)) {
        return false;
    }
    error->integer = (target.integer - output.integer) >> (FUNCTION_BITS - RBF_LOGARITHM_BITS);
    return true;
}

const struct rbf_exponentiation rbf_exponential_fixed = {exponential_fixed, error_fixed};
