/* The requests that put samples through the staged model. */
#include "rbf_requests.h"

#include "rbf_crc.h"
#include "rbf_kernel.h"

#include <string.h>

typedef struct {
    rbf_link *link;
    rbf_model *model;
    rbf_word *history;
    bool learn;
    bool steady;
    size_t input_words;
    size_t sample_words;
} job;

rbf_word *rbf_staged_history(const rbf_link *link) {
    const rbf_model *model = &link->models->staged->model;
    return rbf_history_of_stages(model) ? link->unit->work + model->work_words : NULL;
}

static rbf_refusal start(job *task, rbf_link *link, uint32_t mode) {
    rbf_slot *slot = link->models->staged;
    task->link = link;
    task->model = &slot->model;
    task->learn = (mode & RBF_MODE_LEARN) != 0;
    task->steady = (mode & RBF_MODE_STEADY) != 0;
    task->input_words = (mode & RBF_MODE_STEPS) != 0 ? slot->model.channels : slot->model.inputs;
    task->sample_words = task->input_words + (task->learn ? slot->model.outputs : 0u);
    if (!slot->valid) {
        return RBF_REFUSAL_NO_MODEL;
    }
    task->history = rbf_staged_history(link);
    if (slot->model.inputs > RBF_LINK_MOST_INPUTS) {
        return RBF_REFUSAL_TOO_BIG;
    }
    return task->learn && !link->taught ? RBF_REFUSAL_INVALID_LEARNER : RBF_DONE;
}

static void take_inputs(const job *task, const rbf_word *inputs) {
    if (task->input_words < task->model->inputs) {
        rbf_shift(task->model, task->link->window, inputs);
    } else {
        memcpy(task->link->window, inputs, task->input_words * sizeof *inputs);
    }
}

static rbf_status compute(const job *task, const rbf_word *targets, rbf_word *outputs) {
    rbf_link *link = task->link;
    rbf_word *work = link->unit->work;
    if (task->steady) {
        rbf_restart(task->history);
    }
    const rbf_status status =
        task->history ? rbf_any_step(task->model, task->history, link->window, outputs, work)
                      : rbf_any_predict(task->model, link->window, outputs, work);
    if (task->learn && status != RBF_BAD_SAMPLE &&
        rbf_any_update(task->model, &link->learner, outputs, targets, work) != RBF_OK) {
        return RBF_UPDATE_REFUSED;
    }
    return status;
}

static rbf_status step(const job *task, const rbf_word *sample, rbf_word *outputs) {
    take_inputs(task, sample);
    const rbf_status status = compute(task, &sample[task->input_words], outputs);
    if (status == RBF_BAD_SAMPLE || status == RBF_UPDATE_REFUSED) {
        task->link->refused_samples++;
    }
    return status;
}

static uint32_t learned_checksum(const job *task) {
    const rbf_learner *learner = &task->link->learner;
    const uint32_t crc = rbf_crc(0, task->model->parameters, task->model->parameter_words);
    return task->learn ? rbf_crc(crc, learner->state, rbf_state_words(task->model, learner->rule))
                       : crc;
}

rbf_refusal rbf_serve_run(rbf_link *link, const rbf_packet *request, rbf_packet *reply) {
    const rbf_run_body *run = &request->body.run;
    job task;
    const rbf_refusal refusal = start(&task, link, run->mode);
    if (refusal != RBF_DONE) {
        return refusal;
    }
    const size_t data_words = request->body_words - RBF_WORDS_BEFORE_DATA(rbf_run_body);
    const size_t count = data_words / task.sample_words;
    const size_t output_words = count * task.model->outputs;
    const size_t reply_words =
        RBF_WORDS_BEFORE_DATA(rbf_outputs_body) + output_words + (count + 3u) / 4u;
    if (count * task.sample_words != data_words || reply_words > RBF_BODY_WORDS) {
        return RBF_REFUSAL_MALFORMED;
    }
    rbf_word *outputs = reply->body.outputs.data;
    uint8_t *statuses = (uint8_t *)&outputs[output_words];
    for (size_t i = 0; i < count; i++) {
        statuses[i] = (uint8_t)step(&task, &run->data[i * task.sample_words],
                                    &outputs[i * task.model->outputs]);
    }
    reply->body.outputs.learned_checksum = learned_checksum(&task);
    reply->body_words = (uint32_t)reply_words;
    return RBF_DONE;
}

static uint32_t scramble(uint32_t value) {
    value = (value ^ (value >> 16)) * 0x85EBCA6Bu;
    value = (value ^ (value >> 13)) * 0xC2B2AE35u;
    return value ^ (value >> 16);
}

static rbf_word draw(const rbf_model *model, uint32_t random, rbf_word base, rbf_word spread) {
    rbf_word value;
    if (model->arithmetic == RBF_FIXED) {
        value.bits = base.bits + (uint32_t)(((uint64_t)random * spread.bits) >> 32);
    } else {
        /* volatile, so that no compiler fuses the product into the sum */
        const volatile float distance = (float)(random >> 8) * spread.real;
        value.real = base.real + distance;
    }
    return value;
}

rbf_refusal rbf_serve_soak(rbf_link *link, const rbf_packet *request, rbf_packet *reply) {
    const rbf_soak_body *soak = &request->body.soak;
    job task;
    const rbf_refusal refusal = start(&task, link, soak->mode);
    if (refusal != RBF_DONE) {
        return refusal;
    }
    if (request->body_words != RBF_WORDS_BEFORE_DATA(rbf_soak_body) + 2u * task.sample_words ||
        soak->count > RBF_LONGEST_SOAK) {
        return RBF_REFUSAL_MALFORMED;
    }
    /* The reply's body serves as scratch: a sample, then its outputs and their status. */
    if (task.sample_words + task.model->outputs + 1u > RBF_BODY_WORDS) {
        return RBF_REFUSAL_TOO_BIG;
    }
    rbf_word *sample = reply->body.contents.data;
    rbf_word *results = &sample[task.sample_words];
    uint32_t crc = 0;
    for (uint32_t i = 0; i < soak->count; i++) {
        const uint32_t row = scramble(soak->first + i) ^ soak->seed;
        for (uint32_t column = 0; column < task.sample_words; column++) {
            sample[column] = draw(task.model, scramble(row + column * 0x9E3779B9u),
                                  soak->data[2u * column], soak->data[2u * column + 1u]);
        }
        results[task.model->outputs].bits = step(&task, sample, results);
        crc = rbf_crc(crc, results, task.model->outputs + 1u);
    }
    reply->body.digest.learned_checksum = learned_checksum(&task);
    reply->body.digest.outputs_checksum = crc;
    reply->body_words = RBF_WORDS_IN(rbf_digest_body);
    return RBF_DONE;
}

/* The calls that an application would make, with as little as possible around them. */
typedef struct {
    rbf_model *model;
    const rbf_word *inputs;
    rbf_word *outputs;
    rbf_word *work;
    const rbf_learner *learner;
    const rbf_word *targets;
    rbf_word *history;
} trial;

static void predict_float32(void *argument) {
    const trial *call = argument;
    (void)rbf_predict(call->model, &call->inputs->real, &call->outputs->real, call->work);
}

static void predict_fixed(void *argument) {
    const trial *call = argument;
    (void)rbf_predict_fixed(call->model, &call->inputs->integer, &call->outputs->integer,
                            call->work);
}

static void lms_float32(void *argument) {
    const trial *call = argument;
    (void)rbf_predict(call->model, &call->inputs->real, &call->outputs->real, call->work);
    (void)rbf_lms(call->model, call->learner->rate.real, &call->outputs->real, &call->targets->real,
                  call->work);
}

static void lms_fixed(void *argument) {
    const trial *call = argument;
    (void)rbf_predict_fixed(call->model, &call->inputs->integer, &call->outputs->integer,
                            call->work);
    (void)rbf_lms_fixed(call->model, call->learner->rate.integer, &call->outputs->integer,
                        &call->targets->integer, call->work);
}

static void predict_and_update(void *argument) {
    const trial *call = argument;
    if (rbf_any_predict(call->model, call->inputs, call->outputs, call->work) != RBF_BAD_SAMPLE) {
        (void)rbf_any_update(call->model, call->learner, call->outputs, call->targets, call->work);
    }
}

static void step_and_perhaps_update(void *argument) {
    const trial *call = argument;
    const rbf_status status =
        rbf_any_step(call->model, call->history, call->inputs, call->outputs, call->work);
    if (call->learner != NULL && status != RBF_BAD_SAMPLE) {
        (void)rbf_any_update(call->model, call->learner, call->outputs, call->targets, call->work);
    }
}

rbf_refusal rbf_serve_measure(rbf_link *link, const rbf_packet *request, rbf_packet *reply) {
    const rbf_measure_body *measure = &request->body.measure;
    const rbf_port *port = link->port;
    job task;
    const rbf_refusal refusal =
        port->measure == NULL ? RBF_REFUSAL_UNSUPPORTED : start(&task, link, measure->mode);
    if (refusal != RBF_DONE) {
        return refusal;
    }
    if (request->body_words != RBF_WORDS_BEFORE_DATA(rbf_measure_body) + task.sample_words) {
        return RBF_REFUSAL_MALFORMED;
    }
    rbf_word outputs[RBF_LINK_MOST_OUTPUTS];
    const rbf_word *targets = &measure->data[task.input_words];
    trial call = {
        task.model, link->window, outputs, link->unit->work, task.learn ? &link->learner : NULL,
        targets,    task.history};
    const bool fixed = task.model->arithmetic == RBF_FIXED;
    void (*calls)(void *) = fixed ? predict_fixed : predict_float32;
    if (task.history) {
        calls = step_and_perhaps_update;
    } else if (task.learn && link->learner.rule == RBF_LMS && !task.model->path) {
        calls = fixed ? lms_fixed : lms_float32;
    } else if (task.learn) {
        calls = predict_and_update;
    }
    /* A refused sample costs less, so the host needs to know of it. */
    reply->body.cost.status = step(&task, measure->data, outputs);
    port->measure(port->context, calls, &call, &reply->body.cost);
    reply->body_words = RBF_WORDS_IN(rbf_cost_body);
    return RBF_DONE;
}
