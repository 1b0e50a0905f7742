/* What rbf_link needs of the kernel beyond rbf.h, to run and teach whatever model it is given. */
#ifndef RBF_ANY_H
#define RBF_ANY_H

#include "rbf.h"

/* rbf_predict and rbf_step in the model's own arithmetic, for a few instructions more. */
rbf_status rbf_any_predict(const rbf_model *model, const rbf_word *inputs, rbf_word *outputs,
                           rbf_word *work);
rbf_status rbf_any_step(const rbf_model *model, rbf_word *history, const rbf_word *sample,
                        rbf_word *outputs, rbf_word *work);

/* Whether the rule exists in the model's arithmetic, and takes this rate. A fixed cost. */
bool rbf_any_can_learn(const rbf_model *model, const rbf_learner *learner);

/* Writes every word of the rule's own state, as it is before any sample. */
void rbf_any_start(const rbf_model *model, const rbf_learner *learner);

/* Each output's target less its value, the short way round if it is periodic. N subtractions. */
void rbf_any_errors(const rbf_model *model, const rbf_word *outputs, const rbf_word *targets,
                    rbf_word *errors);

typedef enum {
    RBF_GUARD_PASSED,
    RBF_GUARD_IGNORED, /* every error lay within its dead zone, and nothing changed */
    RBF_GUARD_LIMITED  /* an output's bound cut its error short */
} rbf_guard_action;

/* rbf_any_update, under a guard that need not lie in the learner's state. With RBF_OK it sets
 * `action`. Adds 2 * (K + D) * N multiplications, and 128 bytes of stack. */
rbf_status rbf_guarded_update(rbf_model *model, const rbf_learner *learner, const rbf_word *guard,
                              const rbf_word *outputs, const rbf_word *targets, rbf_word *work,
                              rbf_guard_action *action);

/* Estimates how far each output ranges, from the network's response at 32 points spread over its
 * inputs' range. For a periodic output, that is the range of its correction. Costs 32 predictions.
 */
void rbf_any_spans(const rbf_model *model, rbf_word *spans, rbf_word *work);

#endif
