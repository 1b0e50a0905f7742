/* Measure: the calls that an application would make, with as little as possible around them. */
#include "rbf_kernel.h"
#include "rbf_samples.h"

typedef struct {
    rbf_model *model;
    const rbf_word *inputs;
    rbf_word *outputs;
    rbf_word *work;
    const rbf_learner *learner;
    const rbf_word *targets;
    rbf_word *history;
    const rbf_rules *rules;
    rbf_rule_update *update;
} trial;

typedef void calling(void *argument);

static void predict_and_update(void *argument) {
    const trial *call = argument;
    if (rbf_any_predict(call->model, call->inputs, call->outputs, call->work) != RBF_BAD_SAMPLE) {
        (void)call->update(call->model, call->learner, call->outputs, call->targets, call->work);
    }
}

static void predict_and_update_indirectly(void *argument) {
    const trial *call = argument;
    if (rbf_any_predict(call->model, call->inputs, call->outputs, call->work) != RBF_BAD_SAMPLE) {
        (void)rbf_rules_update(call->rules, call->model, call->learner, call->outputs,
                               call->targets, call->work);
    }
}

static void step_and_perhaps_update(void *argument) {
    const trial *call = argument;
    const rbf_status status =
        rbf_any_step(call->model, call->history, call->inputs, call->outputs, call->work);
    if (call->learner != NULL && status != RBF_BAD_SAMPLE) {
        (void)rbf_rules_update(call->rules, call->model, call->learner, call->outputs,
                               call->targets, call->work);
    }
}

static rbf_refusal serve(rbf_link *link, const rbf_packet *request, rbf_packet *reply,
                         calling *predict, calling *lms) {
    const rbf_measure_body *measure = &request->body.measure;
    const rbf_port *port = link->port;
    rbf_job job;
    const rbf_refusal refusal =
        port->measure == NULL ? RBF_REFUSAL_UNSUPPORTED : rbf_job_start(&job, link, measure->mode);
    if (refusal != RBF_DONE) {
        return refusal;
    }
    if (request->body_words != RBF_WORDS_BEFORE_DATA(rbf_measure_body) + job.sample_words) {
        return RBF_REFUSAL_MALFORMED;
    }
    rbf_word outputs[RBF_LINK_MOST_OUTPUTS];
    const rbf_word *targets = &measure->data[job.input_words];
    trial call = {job.model,
                  link->window,
                  outputs,
                  link->unit->work,
                  job.learn ? &link->learner : NULL,
                  targets,
                  job.history,
                  job.rules,
                  rbf_rules_direct(job.rules, job.model, link->learner.rule)};
    calling *calls = predict;
    if (job.history) {
        calls = step_and_perhaps_update;
    } else if (job.learn && link->learner.rule == RBF_LMS && !job.model->path) {
        calls = lms;
    } else if (job.learn) {
        calls = call.update != NULL ? predict_and_update : predict_and_update_indirectly;
    }
    /* A refused sample costs less, so the host needs to know of it. */
    reply->body.cost.status = rbf_job_step(&job, measure->data, outputs);
    port->measure(port->context, calls, &call, &reply->body.cost);
    reply->body_words = RBF_WORDS_IN(rbf_cost_body);
    return RBF_DONE;
}

#define DEFINE_MEASURE(suffix, member)                                                             \
    static void predict##suffix(void *argument) {                                                  \
        const trial *call = argument;                                                              \
        (void)rbf_predict##suffix(call->model, &call->inputs->member, &call->outputs->member,      \
                                  call->work);                                                     \
    }                                                                                              \
    static void lms##suffix(void *argument) {                                                      \
        const trial *call = argument;                                                              \
        (void)rbf_predict##suffix(call->model, &call->inputs->member, &call->outputs->member,      \
                                  call->work);                                                     \
        (void)rbf_lms##suffix(call->model, call->learner->rate.member, &call->outputs->member,     \
                              &call->targets->member, call->work);                                 \
    }                                                                                              \
    rbf_refusal rbf_serve_measure##suffix(rbf_link *link, const rbf_packet *request,               \
                                          rbf_packet *reply) {                                     \
        return serve(link, request, reply, predict##suffix, lms##suffix);                          \
    }

DEFINE_MEASURE(_fixed, integer)
#ifndef RBF_FIXED_ONLY
DEFINE_MEASURE(, real)
#endif
