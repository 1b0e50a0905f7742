/* The calls whose cycles `rbfhil bench` estimates, as an application would make them. It runs them
 * one at a time in an emulator, with no board around them. */
#include "rbf_any.h"

/* host/rbfhil/cost/calls.py fills this in. */
typedef struct {
    rbf_model *model;
    const rbf_word *inputs;
    rbf_word *outputs;
    rbf_word *work;
    const rbf_word *targets;
    rbf_word *history;
    rbf_learner learner;
} trial;

#define DEFINE_CALLS(arithmetic, suffix, member)                                                   \
    rbf_status predict_##arithmetic(const trial *call) {                                           \
        return rbf_predict##suffix(call->model, &call->inputs->member, &call->outputs->member,     \
                                   call->work);                                                    \
    }                                                                                              \
    rbf_status lms_##arithmetic(const trial *call) {                                               \
        rbf_predict##suffix(call->model, &call->inputs->member, &call->outputs->member,            \
                            call->work);                                                           \
        return rbf_lms##suffix(call->model, call->learner.rate.member, &call->outputs->member,     \
                               &call->targets->member, call->work);                                \
    }

DEFINE_CALLS(float32, , real)
DEFINE_CALLS(fixed, _fixed, integer)

rbf_status step(const trial *call) {
    return rbf_any_step(call->model, call->history, call->inputs, call->outputs, call->work);
}

/* For any model and any rule. With no history, the inputs are a time series' whole window. */
rbf_status learn(const trial *call) {
    const rbf_status status =
        call->history ? step(call)
                      : rbf_any_predict(call->model, call->inputs, call->outputs, call->work);
    return status == RBF_BAD_SAMPLE ? status
                                    : rbf_any_update(call->model, &call->learner, call->outputs,
                                                     call->targets, call->work);
}
