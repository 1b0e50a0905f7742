/* Learning by any of the rules that are linked. */
#include "rbf_fixed.h"
#include "rbf_rule.h"
#include "rbf_signal_path.h"

rbf_status rbf_refuse_update(rbf_model *model, const rbf_learner *learner, const rbf_word *outputs,
                             const rbf_word *targets, rbf_word *work) {
    (void)model, (void)learner, (void)outputs, (void)targets, (void)work;
    return RBF_UPDATE_REFUSED;
}

/* NULL unless the rule is linked. */
static const rbf_descriptor *descriptor_of(const rbf_rules *rules, rbf_rule rule) {
    const size_t number = (size_t)rule & ~(size_t)RBF_GUARDED;
    return number < RBF_RULE_COUNT ? rules->descriptors[number] : NULL;
}

static size_t own_state_words(const rbf_rules *rules, const rbf_model *model, rbf_rule rule) {
    const rbf_descriptor *found = descriptor_of(rules, rule);
    return found && found->state_words ? found->state_words(model) : 0;
}

size_t rbf_rules_state_words(const rbf_rules *rules, const rbf_model *model, rbf_rule rule) {
    const size_t guard = RBF_GUARD_WORDS((size_t)model->outputs, model->parameter_words);
    return own_state_words(rules, model, rule) + (rule & RBF_GUARDED ? guard : 0);
}

void rbf_rules_start(const rbf_rules *rules, const rbf_model *model, const rbf_learner *learner) {
    if (own_state_words(rules, model, learner->rule)) {
        descriptor_of(rules, learner->rule)->start(model, learner->state);
    }
}

bool rbf_rules_can_learn(const rbf_rules *rules, const rbf_learner *learner) {
    const rbf_descriptor *found = descriptor_of(rules, learner->rule);
    return found && (rules->guard || !(learner->rule & RBF_GUARDED)) &&
           learner->rate.integer >= found->least_rate && learner->rate.integer <= found->most_rate;
}

rbf_word rbf_subtract_fixed(rbf_word a, rbf_word b) {
    a.integer = subtract_saturating(a.integer, b.integer);
    return a;
}

#ifndef RBF_FIXED_ONLY
rbf_word rbf_subtract(rbf_word a, rbf_word b) {
    a.real -= b.real;
    return a;
}
#endif

bool rbf_rules_errors(const rbf_rules *rules, const rbf_model *model, const rbf_word *outputs,
                      const rbf_word *targets, rbf_word *errors) {
    for (uint32_t o = 0; o < model->outputs; o++) {
        errors[o] = rules->subtract(targets[o], outputs[o]);
    }
    return model->route != ROUTE_OUTPUT_ROWS ||
           model->path->replace_errors(model, outputs, targets, errors);
}

rbf_status rbf_learn_errors(const rbf_rules *rules, const rbf_model *model,
                            const rbf_learner *learner, const rbf_word *errors, rbf_word *work) {
    static const rbf_word ZEROS[RBF_MAX_OUTPUTS];
    const rbf_descriptor *found = descriptor_of(rules, learner->rule);
    /* Against outputs of zero the errors are targets, and nothing is left to wrap or raise. */
    rbf_model unwrapped;
    copy_start(&unwrapped, model, offsetof(rbf_model, tail)); /* No update reads further. */
    unwrapped.route = model->route == ROUTE_OUTPUT_ROWS ? ROUTE_PATH : model->route;
    return found ? found->update(&unwrapped, learner, ZEROS, errors, work) : RBF_UPDATE_REFUSED;
}

rbf_status rbf_update_by_errors(const rbf_rules *rules, rbf_model *model,
                                const rbf_learner *learner, const rbf_word *outputs,
                                const rbf_word *targets, rbf_word *work) {
    if (model->arithmetic > RBF_FIXED) {
        return RBF_BAD_MODEL;
    }
    if (learner->rule & RBF_GUARDED && rules->guard) {
        const rbf_word *guard = learner->state + own_state_words(rules, model, learner->rule);
        rbf_guard_action action;
        return rules->guard->update(rules, model, learner, guard, outputs, targets, work, &action);
    }
    if (learner->rule & RBF_GUARDED || !rules->subtract) {
        return RBF_UPDATE_REFUSED;
    }
    rbf_word errors[RBF_MAX_OUTPUTS];
    return rbf_rules_errors(rules, model, outputs, targets, errors)
               ? rbf_learn_errors(rules, model, learner, errors, work)
               : RBF_UPDATE_REFUSED;
}

rbf_rule_update *rbf_rules_direct(const rbf_rules *rules, const rbf_model *model, rbf_rule rule) {
    const bool is_direct = (size_t)rule < RBF_RULE_COUNT && model->route != ROUTE_OUTPUT_ROWS;
    return is_direct && rules->descriptors[rule] ? rules->descriptors[rule]->update : NULL;
}

rbf_status rbf_rules_update(const rbf_rules *rules, rbf_model *model, const rbf_learner *learner,
                            const rbf_word *outputs, const rbf_word *targets, rbf_word *work) {
    rbf_rule_update *const update = rbf_rules_direct(rules, model, learner->rule);
    if (USUALLY(update)) {
        return update(model, learner, outputs, targets, work);
    }
    return rules->update_by_errors
               ? rules->update_by_errors(rules, model, learner, outputs, targets, work)
               : RBF_UPDATE_REFUSED;
}
