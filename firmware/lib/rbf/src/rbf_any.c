/* The calls of rbf.h that serve every version, arithmetic and rule. */
#include "rbf_rule.h"

#define ALL_BUT_TABLES (RBF_EVERY_PART & ~RBF_PART_TABLE)

RBF_DEFINE_KERNEL_(whole_kernel, RBF_IN_FLOAT32_(RBF_EVERY_PART), );
RBF_DEFINE_KERNEL_(whole_kernel_fixed, RBF_IN_FIXED_(RBF_EVERY_PART), _fixed);

const rbf_rules rbf_every_rule = RBF_RULES_(RBF_IN_FLOAT32_(RBF_EVERY_PART), );
const rbf_rules rbf_every_rule_fixed = RBF_RULES_(RBF_IN_FIXED_(ALL_BUT_TABLES), _fixed);
const rbf_rules rbf_every_rule_table = RBF_RULES_(RBF_IN_FIXED_(RBF_EVERY_PART), _fixed);

rbf_status rbf_any_open(rbf_model *model, const rbf_word *image, size_t words) {
    static const rbf_kernel *const KERNELS[] = {
        RBF_IF_(RBF_IN_FLOAT32_(RBF_EVERY_PART), RBF_PART_FLOAT32, &whole_kernel),
        &whole_kernel_fixed};
    return rbf_open_linked(KERNELS, model, image, words);
}

INLINE const rbf_rules *rules_of(const rbf_model *model) {
    return model->arithmetic == RBF_FIXED ? &rbf_every_rule_table : &rbf_every_rule;
}

size_t rbf_state_words(const rbf_model *model, rbf_rule rule) {
    return rbf_rules_state_words(rules_of(model), model, rule);
}

static rbf_status update_indirectly(rbf_model *model, const rbf_learner *learner,
                                    const rbf_word *outputs, const rbf_word *targets,
                                    rbf_word *work) {
    return rbf_update_by_errors(rules_of(model), model, learner, outputs, targets, work);
}

rbf_status rbf_any_update(rbf_model *model, const rbf_learner *learner, const rbf_word *outputs,
                          const rbf_word *targets, rbf_word *work) {
    static const rbf_descriptor *const RULES[][RBF_RULE_COUNT] = {
        {RBF_LINKED_RULES_(RBF_IN_FLOAT32_(RBF_EVERY_PART), )},
        {RBF_LINKED_RULES_(ALL_BUT_TABLES, _fixed)}};
    rbf_rule_update *update = update_indirectly;
    if (USUALLY((size_t)learner->rule < RBF_RULE_COUNT && model->route <= RBF_FIXED)) {
        update = RULES[model->route][learner->rule]->update;
    }
    return update(model, learner, outputs, targets, work);
}
