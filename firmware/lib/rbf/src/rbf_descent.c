/* The descriptors of lms, nlms and offset. Their steps are the inner loops of rbf_float.c and
 * rbf_fixed.c, and stay there so that a program in fixed point links no floating point. */
#include "rbf_rule.h"

#define DESCENT(name, suffix, member, most_rate)                                                   \
    static rbf_status update_##name##suffix(rbf_model *model, const rbf_learner *learner,          \
                                            const rbf_word *outputs, const rbf_word *targets,      \
                                            rbf_word *work) {                                      \
        return rbf_##name##suffix(model, learner->rate.member, &outputs->member, &targets->member, \
                                  work);                                                           \
    }                                                                                              \
    const rbf_descriptor rbf_##name##_rule##suffix = {update_##name##suffix, 1, most_rate, NULL,   \
                                                      NULL}

DESCENT(lms, _fixed, integer, INT32_MAX);
DESCENT(nlms, _fixed, integer, INT32_MAX);
DESCENT(offset, _fixed, integer, INT32_MAX);

#ifndef RBF_FIXED_ONLY
DESCENT(lms, , real, FLOAT_BITS_OF_TWO_TO(128) - 1);
DESCENT(nlms, , real, FLOAT_BITS_OF_TWO_TO(1) - 1);
DESCENT(offset, , real, FLOAT_BITS_OF_TWO_TO(1) - 1);
#endif
