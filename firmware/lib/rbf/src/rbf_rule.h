/* What a learning rule says about itself. A new one defines `rbf_NAME_rule` in a file of its own,
 * and its class in host/rbfhil/exact/rules puts it in rbf_constants.h. */
#ifndef RBF_RULE_H
#define RBF_RULE_H

#include "rbf_any.h"
#include "rbf_image.h"

typedef struct {
    /* As the updates in rbf.h. NULL if the rule does not exist in this arithmetic. */
    rbf_status (*update)(rbf_model *model, const rbf_learner *learner, const rbf_word *outputs,
                         const rbf_word *targets, const rbf_word *work);
    int32_t least_rate, most_rate; /* as words: positive floats order as their bits do */
} rbf_implementation;

typedef struct {
    rbf_implementation in_float32, in_fixed;
    /* Both are NULL if the rule keeps no state. */
    size_t (*state_words)(const rbf_model *model);
    void (*start)(const rbf_model *model, rbf_word *state);
} rbf_descriptor;

#define FLOAT_BITS_OF_TWO_TO(power) ((INT32_C(127) + (power)) << 23)

#define DECLARE_RULE(name) extern const rbf_descriptor rbf_##name##_rule;
RBF_EACH_RULE(DECLARE_RULE)

/* The learner's rule, unguarded, on errors that are already worked out. */
rbf_status rbf_learn_errors(const rbf_model *model, const rbf_learner *learner,
                            const rbf_word *errors, const rbf_word *work);

#endif
