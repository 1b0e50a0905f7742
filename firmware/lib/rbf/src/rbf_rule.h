/* What a learning rule says about itself. A new one defines `rbf_NAME_rule` and
 * `rbf_NAME_rule_fixed` in a file of its own, and its class in host/rbfhil/exact/rules puts it in
 * rbf_constants.h. */
#ifndef RBF_RULE_H
#define RBF_RULE_H

#include "rbf_any.h"
#include "rbf_image.h"

/* One rule in one arithmetic. */
typedef struct rbf_descriptor {
    rbf_rule_update *update;       /* as those in rbf.h */
    int32_t least_rate, most_rate; /* as words: positive floats order as their bits do */
    /* Both are NULL if the rule keeps no state. */
    size_t (*state_words)(const rbf_model *model);
    void (*start)(const rbf_model *model, rbf_word *state);
} rbf_descriptor;

/* The descriptor for an arithmetic in which a rule does not exist. It takes no rate. */
rbf_rule_update rbf_refuse_update;
#define NO_SUCH_RULE                                                                               \
    { rbf_refuse_update, 1, 0, NULL, NULL }

#define FLOAT_BITS_OF_TWO_TO(power) ((INT32_C(127) + (power)) << 23)

/* One output's share of a guard. */
typedef struct {
    rbf_word leak, dead_zone, bound;
    const rbf_word *anchor;
    rbf_word *row;
    const rbf_word *work; /* as the prediction left it */
} rbf_guard_share;

/* The guard in one arithmetic. */
struct rbf_guarding {
    rbf_status (*update)(const rbf_rules *rules, rbf_model *model, const rbf_learner *learner,
                         const rbf_word *guard, const rbf_word *outputs, const rbf_word *targets,
                         rbf_word *work, rbf_guard_action *action);
    /* Makes an error what the rule may see. False if that is not finite. */
    bool (*admit)(const rbf_model *model, const rbf_guard_share *own, rbf_word *error,
                  rbf_guard_action *action);
    /* Brings the parameters within the bound, and then lets them leak. */
    void (*hold)(const rbf_model *model, const rbf_guard_share *own);
    /* `along` / 2^16 of the way from `low` to `high`. */
    rbf_word (*between)(rbf_word low, rbf_word high, uint32_t along);
};

/* The learner's rule, unguarded, on errors that are already worked out. */
rbf_status rbf_learn_errors(const rbf_rules *rules, const rbf_model *model,
                            const rbf_learner *learner, const rbf_word *errors, rbf_word *work);

#endif
