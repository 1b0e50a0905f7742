/* Soak: a long run of samples that the device draws for itself. */
#include "rbf_crc.h"
#include "rbf_samples.h"

static uint32_t scramble(uint32_t value) {
    value = (value ^ (value >> 16)) * 0x85EBCA6Bu;
    value = (value ^ (value >> 13)) * 0xC2B2AE35u;
    return value ^ (value >> 16);
}

typedef rbf_word drawing(uint32_t random, rbf_word base, rbf_word spread);

static rbf_refusal serve(rbf_link *link, const rbf_packet *request, rbf_packet *reply,
                         drawing *draw) {
    const rbf_soak_body *soak = &request->body.soak;
    rbf_job job;
    const rbf_refusal refusal = rbf_job_start(&job, link, soak->mode);
    if (refusal != RBF_DONE) {
        return refusal;
    }
    if (request->body_words != RBF_WORDS_BEFORE_DATA(rbf_soak_body) + 2u * job.sample_words ||
        soak->count > RBF_LONGEST_SOAK) {
        return RBF_REFUSAL_MALFORMED;
    }
    /* The reply's body serves as scratch: a sample, then its outputs and their status. */
    if (job.sample_words + job.model->outputs + 1u > RBF_BODY_WORDS) {
        return RBF_REFUSAL_TOO_BIG;
    }
    rbf_word *sample = reply->body.contents.data;
    rbf_word *results = &sample[job.sample_words];
    uint32_t crc = 0;
    for (uint32_t i = 0; i < soak->count; i++) {
        const uint32_t row = scramble(soak->first + i) ^ soak->seed;
        for (uint32_t column = 0; column < job.sample_words; column++) {
            sample[column] = draw(scramble(row + column * 0x9E3779B9u), soak->data[2u * column],
                                  soak->data[2u * column + 1u]);
        }
        results[job.model->outputs].bits = rbf_job_step(&job, sample, results);
        crc = rbf_crc(crc, results, job.model->outputs + 1u);
    }
    reply->body.digest.learned_checksum = rbf_job_checksum(&job);
    reply->body.digest.outputs_checksum = crc;
    reply->body_words = RBF_WORDS_IN(rbf_digest_body);
    return RBF_DONE;
}

static rbf_word draw_fixed(uint32_t random, rbf_word base, rbf_word spread) {
    base.bits += (uint32_t)(((uint64_t)random * spread.bits) >> 32);
    return base;
}

rbf_refusal rbf_serve_soak_fixed(rbf_link *link, const rbf_packet *request, rbf_packet *reply) {
    return serve(link, request, reply, draw_fixed);
}

#ifndef RBF_FIXED_ONLY
static rbf_word draw_float32(uint32_t random, rbf_word base, rbf_word spread) {
    /* volatile, so that no compiler fuses the product into the sum */
    const volatile float distance = (float)(random >> 8) * spread.real;
    base.real += distance;
    return base;
}

rbf_refusal rbf_serve_soak(rbf_link *link, const rbf_packet *request, rbf_packet *reply) {
    return serve(link, request, reply, draw_float32);
}
#endif
