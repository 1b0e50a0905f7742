/* Putting samples through the staged model: what Run, Soak and Measure share. */
#ifndef RBF_SAMPLES_H
#define RBF_SAMPLES_H

#include "rbf_requests.h"

typedef struct {
    rbf_link *link;
    rbf_model *model;
    const rbf_rules *rules;
    rbf_word *history;
    bool learn;
    bool steady;
    size_t input_words;
    size_t sample_words;
} rbf_job;

rbf_refusal rbf_job_start(rbf_job *job, rbf_link *link, uint32_t mode);

/* Predicts one sample, and learns it if the job does. */
rbf_status rbf_job_step(const rbf_job *job, const rbf_word *sample, rbf_word *outputs);

/* Of the parameters, and of the rule's state if the job learns. */
uint32_t rbf_job_checksum(const rbf_job *job);

#endif
