/* What rbf_link needs of the kernel beyond rbf_parts.h, to teach whatever model it is given. */
#ifndef RBF_ANY_H
#define RBF_ANY_H

#include "rbf_parts.h"

typedef rbf_status rbf_rule_update(rbf_model *model, const rbf_learner *learner,
                                   const rbf_word *outputs, const rbf_word *targets,
                                   rbf_word *work);

/* Each of these takes the `rules` of the model's own arithmetic. */

/* Whether the rule and any guard are among them, and take this rate. A fixed cost. */
bool rbf_rules_can_learn(const rbf_rules *rules, const rbf_learner *learner);

/* As rbf_state_words and rbf_any_update. */
size_t rbf_rules_state_words(const rbf_rules *rules, const rbf_model *model, rbf_rule rule);
rbf_updater rbf_rules_update;

/* What rbf_rules_update would call, or NULL if a guard or an output's row comes between. */
rbf_rule_update *rbf_rules_direct(const rbf_rules *rules, const rbf_model *model, rbf_rule rule);

/* Writes every word of the rule's own state, as it is before any sample. */
void rbf_rules_start(const rbf_rules *rules, const rbf_model *model, const rbf_learner *learner);

/* A bit for each output that is logarithmic, from the lowest. */
uint32_t rbf_logarithmic_outputs(const rbf_model *model);

/* The rest need the guard to be linked. */

/* Each output's target less its value, the short way round if it is periodic, and in logarithms
 * if it is logarithmic. False if a target has no logarithm. N subtractions. */
bool rbf_rules_errors(const rbf_rules *rules, const rbf_model *model, const rbf_word *outputs,
                      const rbf_word *targets, rbf_word *errors);

typedef enum {
    RBF_GUARD_PASSED,
    RBF_GUARD_IGNORED, /* every error lay within its dead zone, and nothing changed */
    RBF_GUARD_LIMITED  /* an output's bound cut its error short */
} rbf_guard_action;

/* An update under a guard that need not lie in the learner's state. With RBF_OK it sets `action`.
 * Adds 2 * (K + D) * N multiplications, and 128 bytes of stack. */
rbf_status rbf_guarded_update(const rbf_rules *rules, rbf_model *model, const rbf_learner *learner,
                              const rbf_word *guard, const rbf_word *outputs,
                              const rbf_word *targets, rbf_word *work, rbf_guard_action *action);

/* Estimates how far each output ranges, from the network's response at 32 points spread over its
 * inputs' range. For a periodic output, that is the range of its correction, and for a logarithmic
 * one of its logarithm. Costs 32 predictions. */
void rbf_output_spans(const rbf_rules *rules, const rbf_model *model, rbf_word *spans,
                      rbf_word *work);

#endif
