#include "rbf_samples.h"

#include "rbf_crc.h"
#include "rbf_kernel.h"

#include <string.h>

rbf_word *rbf_staged_history(const rbf_link *link) {
    const rbf_model *model = &link->models->staged->model;
    return rbf_history_of_stages(model) ? link->unit->work + model->work_words : NULL;
}

rbf_refusal rbf_job_start(rbf_job *job, rbf_link *link, uint32_t mode) {
    rbf_slot *slot = link->models->staged;
    job->link = link;
    job->model = &slot->model;
    job->learn = (mode & RBF_MODE_LEARN) != 0;
    job->steady = (mode & RBF_MODE_STEADY) != 0;
    job->input_words = (mode & RBF_MODE_STEPS) != 0 ? slot->model.channels : slot->model.inputs;
    job->sample_words = job->input_words + (job->learn ? slot->model.outputs : 0u);
    if (!slot->valid) {
        return RBF_REFUSAL_NO_MODEL;
    }
    job->history = rbf_staged_history(link);
    job->rules = rbf_rules_for(link->unit, job->model);
    if (slot->model.inputs > RBF_LINK_MOST_INPUTS) {
        return RBF_REFUSAL_TOO_BIG;
    }
    return job->learn && !link->taught ? RBF_REFUSAL_INVALID_LEARNER : RBF_DONE;
}

static void take_inputs(const rbf_job *job, const rbf_word *inputs) {
    if (job->input_words < job->model->inputs) {
        rbf_shift(job->model, job->link->window, inputs);
    } else {
        memcpy(job->link->window, inputs, job->input_words * sizeof *inputs);
    }
}

static rbf_status compute(const rbf_job *job, const rbf_word *targets, rbf_word *outputs) {
    rbf_link *link = job->link;
    rbf_word *work = link->unit->work;
    if (job->steady) {
        rbf_restart(job->history);
    }
    const rbf_status status =
        job->history ? rbf_any_step(job->model, job->history, link->window, outputs, work)
                     : rbf_any_predict(job->model, link->window, outputs, work);
    if (job->learn && status != RBF_BAD_SAMPLE &&
        rbf_rules_update(job->rules, job->model, &link->learner, outputs, targets, work) !=
            RBF_OK) {
        return RBF_UPDATE_REFUSED;
    }
    return status;
}

rbf_status rbf_job_step(const rbf_job *job, const rbf_word *sample, rbf_word *outputs) {
    take_inputs(job, sample);
    const rbf_status status = compute(job, &sample[job->input_words], outputs);
    if (status == RBF_BAD_SAMPLE || status == RBF_UPDATE_REFUSED) {
        job->link->refused_samples++;
    }
    return status;
}

uint32_t rbf_job_checksum(const rbf_job *job) {
    const rbf_learner *learner = &job->link->learner;
    const uint32_t crc = rbf_crc(0, job->model->parameters, job->model->parameter_words);
    const size_t words =
        job->learn ? rbf_rules_state_words(job->rules, job->model, learner->rule) : 0u;
    return rbf_crc(crc, learner->state, words);
}

rbf_refusal rbf_serve_run(rbf_link *link, const rbf_packet *request, rbf_packet *reply) {
    const rbf_run_body *run = &request->body.run;
    rbf_job job;
    const rbf_refusal refusal = rbf_job_start(&job, link, run->mode);
    if (refusal != RBF_DONE) {
        return refusal;
    }
    const size_t data_words = request->body_words - RBF_WORDS_BEFORE_DATA(rbf_run_body);
    const size_t count = data_words / job.sample_words;
    const size_t output_words = count * job.model->outputs;
    const size_t reply_words =
        RBF_WORDS_BEFORE_DATA(rbf_outputs_body) + output_words + (count + 3u) / 4u;
    if (count * job.sample_words != data_words || reply_words > RBF_BODY_WORDS) {
        return RBF_REFUSAL_MALFORMED;
    }
    rbf_word *outputs = reply->body.outputs.data;
    uint8_t *statuses = (uint8_t *)&outputs[output_words];
    for (size_t i = 0; i < count; i++) {
        statuses[i] = (uint8_t)rbf_job_step(&job, &run->data[i * job.sample_words],
                                            &outputs[i * job.model->outputs]);
    }
    reply->body.outputs.learned_checksum = rbf_job_checksum(&job);
    reply->body_words = (uint32_t)reply_words;
    return RBF_DONE;
}
