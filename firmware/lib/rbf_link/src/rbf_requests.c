/* The requests that move models about, and the table of all requests. */
#include "rbf_requests.h"

#include "rbf_crc.h"
#include "rbf_kernel.h"

#include <string.h>

typedef struct {
    rbf_word *words;
    size_t count;
} span;

static size_t live_words(const rbf_models *models) {
    const rbf_slot *live = rbf_models_live_slot(models);
    return live->valid ? rbf_extent_words(live->extent) : 0;
}

static span region(const rbf_link *link, uint32_t which) {
    const rbf_models *models = link->models;
    switch (which) {
    case RBF_REGION_STAGED:
        return (span){models->staged->words, link->unit->slot_words};
    case RBF_REGION_STATE:
        return (span){link->port->state, link->port->state_words};
    case RBF_REGION_LIVE:
        return (span){rbf_models_live_slot(models)->words, live_words(models)};
    case RBF_REGION_WORK:
        return (span){link->unit->work, link->unit->work_words};
    case RBF_REGION_SERVICE:
        return (span){(void *)models->service_counts, models->service_words};
    default:
        return (span){NULL, 0};
    }
}

static bool reaches(size_t length, uint32_t offset, uint32_t count) {
    return offset < length && count <= length - offset;
}

static rbf_word *within(span whole, uint32_t offset, uint32_t count) {
    return reaches(whole.count, offset, count) ? &whole.words[offset] : NULL;
}

static rbf_refusal serve_goodbye(rbf_link *link, const rbf_packet *request, rbf_packet *reply) {
    (void)request, (void)reply;
    rbf_link_hang_up(link);
    return RBF_DONE;
}

static rbf_refusal serve_check(rbf_link *link, const rbf_packet *request, rbf_packet *reply) {
    (void)request;
    rbf_condition_body *condition = &reply->body.condition;
    const rbf_slot *live = rbf_models_live_slot(link->models);
    if (live->valid) {
        condition->live_image_words = live->extent.image_words;
        condition->live_description_bytes = live->extent.description_bytes;
        condition->live_checksum = rbf_crc(0, live->words, live_words(link->models));
    }
    condition->stored = link->models->stored;
    condition->refused_samples = link->refused_samples;
    condition->damaged_frames = link->deframer.damaged_frames;
    if (link->port->diagnose != NULL) {
        link->port->diagnose(link->port->context, condition);
    }
    reply->body_words = RBF_WORDS_IN(rbf_condition_body);
    return RBF_DONE;
}

static rbf_refusal serve_write(rbf_link *link, const rbf_packet *request, rbf_packet *reply) {
    (void)reply;
    const rbf_write_body *write = &request->body.write;
    const size_t count = request->body_words - RBF_WORDS_BEFORE_DATA(rbf_write_body);
    if (write->region != RBF_REGION_STAGED && write->region != RBF_REGION_STATE &&
        write->region != RBF_REGION_WORK) {
        return RBF_REFUSAL_MALFORMED;
    }
    rbf_word *destination = within(region(link, write->region), write->offset, (uint32_t)count);
    if (destination == NULL) {
        return RBF_REFUSAL_TOO_BIG;
    }
    if (write->region == RBF_REGION_STAGED) {
        link->models->staged->valid = false;
    }
    link->taught = false;
    memcpy(destination, write->data, count * sizeof(rbf_word));
    return RBF_DONE;
}

static rbf_refusal serve_read(rbf_link *link, const rbf_packet *request, rbf_packet *reply) {
    const rbf_read_body *read = &request->body.read;
    rbf_word *contents = reply->body.contents.data;
    const size_t count = (size_t)read->words;
    if (read->words > RBF_BODY_WORDS) {
        return RBF_REFUSAL_TOO_BIG;
    }
    reply->body_words = read->words;
    if (read->region == RBF_REGION_ABOUT) {
        const size_t length = rbf_about(link->models, (size_t)read->offset, contents, count);
        return reaches(length, read->offset, read->words) ? RBF_DONE : RBF_REFUSAL_TOO_BIG;
    }
    if (read->region == RBF_REGION_FIRST_BANK || read->region == RBF_REGION_SECOND_BANK) {
        const bool given =
            rbf_store_read(link->unit->flash, link->models->pair,
                           read->region == RBF_REGION_SECOND_BANK, read->offset, contents, count);
        return given ? RBF_DONE : RBF_REFUSAL_TOO_BIG;
    }
    const rbf_word *source = within(region(link, read->region), read->offset, read->words);
    if (source == NULL) {
        return RBF_REFUSAL_TOO_BIG;
    }
    memcpy(contents, source, count * sizeof *contents);
    return RBF_DONE;
}

static rbf_refusal serve_stage(rbf_link *link, const rbf_packet *request, rbf_packet *reply) {
    (void)reply;
    const rbf_stage_body *stage = &request->body.stage;
    const rbf_extent extent = {stage->image_words, stage->description_bytes};
    rbf_slot *slot = link->models->staged;
    link->taught = false;
    memset(link->window, 0, sizeof link->window);
    const rbf_refusal refusal = rbf_models_stage(link->models, extent);
    if (refusal != RBF_DONE) {
        return refusal;
    }
    rbf_restart(rbf_staged_history(link));
    slot->valid = rbf_crc(0, slot->words, rbf_extent_words(extent)) == stage->checksum;
    return slot->valid ? RBF_DONE : RBF_REFUSAL_INVALID_MODEL;
}

static rbf_refusal serve_teach(rbf_link *link, const rbf_packet *request, rbf_packet *reply) {
    (void)reply;
    const rbf_teach_body *teach = &request->body.teach;
    const rbf_slot *slot = link->models->staged;
    link->taught = false;
    if (!slot->valid) {
        return RBF_REFUSAL_NO_MODEL;
    }
    if (teach->rule > UINT8_MAX) {
        return RBF_REFUSAL_INVALID_LEARNER;
    }
    link->learner.rule = (rbf_rule)teach->rule;
    link->learner.rate.bits = teach->rate;
    link->learner.state = link->port->state;
    const rbf_rules *rules = rbf_rules_for(link->unit, &slot->model);
    if (!rbf_rules_can_learn(rules, &link->learner)) {
        return RBF_REFUSAL_INVALID_LEARNER;
    }
    link->taught =
        rbf_rules_state_words(rules, &slot->model, link->learner.rule) <= link->port->state_words;
    return link->taught ? RBF_DONE : RBF_REFUSAL_TOO_BIG;
}

static rbf_refusal serve_if_linked(rbf_link *link, const rbf_packet *request, rbf_packet *reply) {
    const rbf_slot *slot = link->models->staged;
    const rbf_linked *linked = link->unit->linked;
    rbf_server *const *servers = request->kind == RBF_KIND_SOAK ? linked->soak : linked->measure;
    if (!slot->valid) {
        return RBF_REFUSAL_NO_MODEL;
    }
    rbf_server *serve = servers[slot->model.arithmetic];
    return serve != NULL ? serve(link, request, reply) : RBF_REFUSAL_UNSUPPORTED;
}

static rbf_refusal serve_commit(rbf_link *link, const rbf_packet *request, rbf_packet *reply) {
    (void)reply;
    const rbf_word *data = request->body.commit.data;
    const rbf_export *exported = link->models->exported;
    rbf_label label;
    memset(&label, 0, sizeof label);
    if (request->body_words >= 1u + RBF_WORDS_IN(label.stamp)) {
        label.contract_checksum = data[0].bits;
        memcpy(&label.stamp, &data[1], sizeof label.stamp);
    }
    /* The shape alone would let swapped inputs through. */
    if (link->models->staged->valid && exported->contract.text != NULL &&
        label.contract_checksum != exported->contract.checksum) {
        return RBF_REFUSAL_NOT_ACCEPTED;
    }
    return rbf_models_commit(link->models, &label);
}

static rbf_refusal serve_revert(rbf_link *link, const rbf_packet *request, rbf_packet *reply) {
    (void)reply;
    if (request->body_words == 0) {
        return rbf_models_revert(link->models);
    }
    rbf_models_withdraw(link->models);
    return request->body.revert.data[0].bits != 0 ? rbf_models_use_factory(link->models) : RBF_DONE;
}

static rbf_refusal serve_select(rbf_link *link, const rbf_packet *request, rbf_packet *reply) {
    (void)reply;
    const uint32_t index = request->body.select.model;
    if (index >= link->unit->count) {
        return RBF_REFUSAL_NO_MODEL;
    }
    link->models = &link->unit->models[index];
    return RBF_DONE;
}

static rbf_refusal serve_hold(rbf_link *link, const rbf_packet *request, rbf_packet *reply) {
    (void)reply;
    link->holding = request->body.hold.holding != 0;
    return RBF_DONE;
}

static rbf_refusal serve_sense(rbf_link *link, const rbf_packet *request, rbf_packet *reply) {
    (void)request;
    if (link->port->sense == NULL) {
        return RBF_REFUSAL_UNSUPPORTED;
    }
    float inputs[RBF_LINK_MOST_INPUTS];
    const size_t count = link->port->sense(link->port->context, inputs, RBF_LINK_MOST_INPUTS);
    if (count > RBF_LINK_MOST_INPUTS) {
        return RBF_REFUSAL_TOO_BIG;
    }
    memcpy(reply->body.contents.data, inputs, count * sizeof *inputs);
    reply->body_words = (uint32_t)count;
    return RBF_DONE;
}

static rbf_refusal serve_custom(rbf_link *link, const rbf_packet *request, rbf_packet *reply) {
    const rbf_port *port = link->port;
    if (port->custom == NULL) {
        return RBF_REFUSAL_UNSUPPORTED;
    }
    const size_t count = port->custom(port->context, request->body.custom.data, request->body_words,
                                      reply->body.contents.data);
    reply->body_words = (uint32_t)count;
    return count <= RBF_BODY_WORDS ? RBF_DONE : RBF_REFUSAL_TOO_BIG;
}

typedef enum {
    READS,     /* served while locked too */
    INSTRUCTS, /* the application */
    STAGES     /* or changes a model, so learning in service stands aside from then on */
} effect;

typedef struct {
    rbf_server *serve;
    uint8_t least_words;
    uint8_t effect;
} handler;

static const handler handlers[] = {
    [RBF_KIND_GOODBYE] = {serve_goodbye, 0, READS},
    [RBF_KIND_CHECK] = {serve_check, 0, READS},
    [RBF_KIND_WRITE] = {serve_write, RBF_WORDS_BEFORE_DATA(rbf_write_body), STAGES},
    [RBF_KIND_READ] = {serve_read, RBF_WORDS_IN(rbf_read_body), READS},
    [RBF_KIND_STAGE] = {serve_stage, RBF_WORDS_IN(rbf_stage_body), STAGES},
    [RBF_KIND_TEACH] = {serve_teach, RBF_WORDS_IN(rbf_teach_body), STAGES},
    [RBF_KIND_RUN] = {rbf_serve_run, RBF_WORDS_BEFORE_DATA(rbf_run_body), STAGES},
    [RBF_KIND_SOAK] = {serve_if_linked, RBF_WORDS_BEFORE_DATA(rbf_soak_body), STAGES},
    [RBF_KIND_MEASURE] = {serve_if_linked, RBF_WORDS_BEFORE_DATA(rbf_measure_body), STAGES},
    [RBF_KIND_COMMIT] = {serve_commit, 0, STAGES},
    [RBF_KIND_SENSE] = {serve_sense, 0, READS},
    [RBF_KIND_CUSTOM] = {serve_custom, 0, INSTRUCTS},
    [RBF_KIND_SELECT] = {serve_select, RBF_WORDS_IN(rbf_select_body), READS},
    [RBF_KIND_DESCRIBE] = {rbf_serve_describe, 0, READS},
    [RBF_KIND_REVERT] = {serve_revert, 0, STAGES},
    [RBF_KIND_HOLD] = {serve_hold, RBF_WORDS_IN(rbf_hold_body), READS},
    [RBF_KIND_WATCH] = {rbf_serve_watch, RBF_WORDS_IN(rbf_watch_body), READS},
    [RBF_KIND_INJECT] = {rbf_serve_inject, RBF_WORDS_BEFORE_DATA(rbf_inject_body), INSTRUCTS},
};

rbf_refusal rbf_serve(rbf_link *link, const rbf_packet *request, rbf_packet *reply) {
    if (request->kind >= sizeof handlers / sizeof *handlers ||
        handlers[request->kind].serve == NULL) {
        return RBF_REFUSAL_UNSUPPORTED;
    }
    const handler *chosen = &handlers[request->kind];
    if (request->body_words < chosen->least_words) {
        return RBF_REFUSAL_MALFORMED;
    }
    if (link->locked && chosen->effect != READS) {
        return RBF_REFUSAL_LOCKED;
    }
    link->staging = link->staging || chosen->effect == STAGES;
    return chosen->serve(link, request, reply);
}
