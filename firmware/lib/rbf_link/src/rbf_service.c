#include "rbf_service.h"

#include "rbf_kernel.h"
#include "rbf_link.h"

#include <string.h>

/* The live record's description is extended by a guard, the saves in the model's life, and this
 * mark. No zlib stream ends with it, padded or not, and a host ignores what follows one. */
#define ANCHOR_MARK UINT32_C(0xFFFF4E41)
#define FLOAT_INFINITY UINT32_C(0x7F800000)
#define FLOAT_LN_2 UINT32_C(0x3F317218)
#define FIXED_LN_2 (UINT32_C(0xB17217F8) >> (32 - RBF_LOGARITHM_BITS))
#define FLOAT_BINADE (UINT32_C(1) << 23)
/* 1 in float32, and just below that in fixed point. */
#define RATE_OF_ANY_RULE UINT32_C(0x3F800000)

static bool is_paused(const rbf_service *service) {
    return service->link != NULL && rbf_link_pauses_learning(service->link);
}

/* NULL if the guard is not linked in the model's arithmetic. */
static const rbf_rules *rules_for(const rbf_service *service, const rbf_model *model) {
    const rbf_rules *own = service->rules[model->arithmetic];
    const rbf_rules *rules = own != NULL ? own : rbf_rules_for(service->models->unit, model);
    return rules->guard != NULL ? rules : NULL;
}

static bool shares_work(const rbf_service *service) {
    return service->link != NULL && service->link->unit->work == service->config->work;
}

static size_t work_words(const rbf_service *service) {
    const rbf_unit *unit = service->models->unit;
    return unit->work == service->config->work ? unit->work_words
                                               : unit->entries[service->models->index].work_words;
}

static size_t appended_words(const rbf_model *model) {
    return RBF_SERVICE_WORDS((size_t)model->outputs, model->parameter_words);
}

/* NULL if the slot's record has nothing appended. */
static rbf_word *guard_in(const rbf_slot *slot) {
    const size_t words = rbf_extent_words(slot->extent), appended = appended_words(&slot->model);
    const bool marked =
        words - slot->extent.image_words >= appended && slot->words[words - 1u].bits == ANCHOR_MARK;
    return marked ? &slot->words[words - appended] : NULL;
}

static rbf_word *anchor_of(rbf_word *guard, const rbf_model *model) {
    return &guard[1u + 2u * model->outputs];
}

static rbf_word *lifetime_saves_of(rbf_word *guard, const rbf_model *model) {
    return &anchor_of(guard, model)[model->parameter_words];
}

static size_t words_with_guard(const rbf_slot *slot) {
    const size_t words = rbf_extent_words(slot->extent);
    return guard_in(slot) != NULL ? words : words + appended_words(&slot->model);
}

/* All that is quick to find, and stops learning. */
static rbf_obstacle obstacle_to(const rbf_service *service, const rbf_slot *slot) {
    const rbf_service_config *config = service->config;
    const rbf_model *model = &slot->model;
    if (!slot->valid) {
        return RBF_OBSTACLE_NO_MODEL;
    }
    const rbf_rules *rules = rules_for(service, model);
    if (rules == NULL || (config->learner.rule & RBF_GUARDED) != 0) {
        return RBF_OBSTACLE_RULE;
    }
    if (!rbf_rules_can_learn(rules, &config->learner)) {
        const rbf_learner usual = {config->learner.rule, {RATE_OF_ANY_RULE}, NULL};
        return rbf_rules_can_learn(rules, &usual) ? RBF_OBSTACLE_RATE : RBF_OBSTACLE_RULE;
    }
    if (service->limits.has_sizes &&
        rbf_logarithmic_outputs(model) != config->logarithmic_outputs) {
        return RBF_OBSTACLE_LOGARITHMS;
    }
    if (rbf_rules_state_words(rules, model, config->learner.rule) > config->state_words) {
        return RBF_OBSTACLE_STATE;
    }
    const size_t history_words = rbf_history_of_stages(model);
    if (history_words > config->history_words) {
        return RBF_OBSTACLE_HISTORY;
    }
    if (history_words > 0 && shares_work(service)) {
        return RBF_OBSTACLE_SHARED_WORK; /* A history must go on while a host uses that scratch. */
    }
    if (model->work_words > work_words(service)) {
        return RBF_OBSTACLE_WORK;
    }
    return words_with_guard(slot) > service->models->unit->slot_words ? RBF_OBSTACLE_SLOT
                                                                      : RBF_OBSTACLE_NONE;
}

static bool outgrows_bank(const rbf_models *models, const rbf_slot *slot) {
    const uint32_t room = rbf_store_room(models->unit->flash, models->pair);
    return room > 0 && words_with_guard(slot) > room;
}

/* To the staged record, whose slot has room. */
static rbf_word *append_guard(rbf_service *service) {
    rbf_slot *slot = service->models->staged;
    const size_t words = rbf_extent_words(slot->extent), appended = appended_words(&slot->model);
    slot->extent.description_bytes = 4u * (uint32_t)(words + appended - slot->extent.image_words);
    rbf_word *guard = &slot->words[words];
    memcpy(anchor_of(guard, &slot->model), slot->model.parameters,
           slot->model.parameter_words * sizeof(rbf_word));
    lifetime_saves_of(guard, &slot->model)->bits = service->lifetime_saves;
    guard[appended - 1u].bits = ANCHOR_MARK;
    return guard;
}

static rbf_model anchored_model(const rbf_slot *slot) {
    rbf_model model = slot->model;
    rbf_word *guard = guard_in(slot);
    if (guard != NULL) {
        model.parameters = anchor_of(guard, &model);
    }
    return model;
}

/* Of a size in either arithmetic, with no floating point. */
static rbf_word halved(const rbf_model *model, rbf_word size) {
    if (model->arithmetic == RBF_FIXED) {
        size.bits /= 2u;
    } else {
        size.bits = size.bits > FLOAT_BINADE ? size.bits - FLOAT_BINADE : 0u;
    }
    return size;
}

/* A model that starts blank has all of its range to learn, and a trained one only its drift. */
static bool choose_bounds(const rbf_service *service, const rbf_slot *slot, rbf_word *bounds) {
    if (service->config->largest_correction != NULL) {
        memcpy(bounds, service->config->largest_correction, slot->model.outputs * sizeof *bounds);
        return true;
    }
    const rbf_word *declared = service->models->exported->output_spans;
    const rbf_model anchored = anchored_model(slot);
    rbf_output_spans(rules_for(service, &anchored), &anchored, bounds, service->config->work);
    const uint32_t twofold = anchored.arithmetic == RBF_FIXED ? FIXED_LN_2 : FLOAT_LN_2;
    uint32_t logarithmic = rbf_logarithmic_outputs(&anchored);
    bool found = true;
    for (size_t i = 0; i < anchored.outputs; i++, logarithmic >>= 1) {
        const bool blank = bounds[i].bits == 0;
        const bool is_declared = declared != NULL && !(logarithmic & 1u); /* in the output's unit */
        const rbf_word half = halved(&anchored, is_declared ? declared[i] : bounds[i]);
        bounds[i] = blank ? half : halved(&anchored, half);
        if (logarithmic & 1u && (bounds[i].bits == 0 || bounds[i].bits > twofold)) {
            bounds[i].bits = twofold;
        }
        found = found && bounds[i].bits != 0;
    }
    return found;
}

static bool can_learn(const rbf_service *service, const rbf_slot *slot) {
    rbf_word bounds[RBF_MAX_OUTPUTS];
    return obstacle_to(service, slot) == RBF_OBSTACLE_NONE && choose_bounds(service, slot, bounds);
}

/* What the live model can't do either, the staged one does not stop. */
static bool could_learn_staged(const rbf_models *models) {
    const rbf_service *service = (const rbf_service *)(const void *)models->service_counts;
    const rbf_slot *live = rbf_models_live_slot(models);
    if (live->valid && !can_learn(service, live)) {
        return true;
    }
    return can_learn(service, models->staged) &&
           (!outgrows_bank(models, models->staged) || (live->valid && outgrows_bank(models, live)));
}

/* A new model is its own anchor, and has nothing to save. */
static void follow_live_model(rbf_service *service) {
    const rbf_slot *live = rbf_models_live_slot(service->models);
    if (live->epoch != service->epoch || !live->valid || guard_in(live) == NULL) {
        service->epoch = live->epoch;
        service->anchored = service->unsaved = false;
    }
}

/* Gives the live model a guard with this firmware's settings. An anchor that it has stays. */
static rbf_obstacle anchor(rbf_service *service) {
    const rbf_service_config *config = service->config;
    rbf_models *models = service->models;
    const rbf_model *model = &models->staged->model;
    if (rbf_models_stage_live(models) != RBF_DONE) {
        return RBF_OBSTACLE_NO_MODEL;
    }
    rbf_word *guard = guard_in(models->staged);
    if (guard == NULL) {
        guard = append_guard(service);
    }
    rbf_word *zones = &guard[1], *bounds = &zones[model->outputs];
    guard[0] = config->leak;
    for (size_t i = 0; i < model->outputs; i++) {
        zones[i].bits = config->dead_zone != NULL ? config->dead_zone[i].bits : 0u;
    }
    if (!choose_bounds(service, models->staged, bounds)) {
        return RBF_OBSTACLE_BOUND;
    }
    service->lifetime_saves = lifetime_saves_of(guard, model)->bits;
    rbf_rules_start(rules_for(service, model), model, &config->learner);
    const rbf_stored stored = models->stored;
    service->anchored = rbf_models_publish(models) == RBF_DONE;
    models->stored = stored; /* Nothing has been learned. */
    return service->anchored ? RBF_OBSTACLE_NONE : RBF_OBSTACLE_NOT_ACCEPTED;
}

static rbf_service_outcome unsuited(rbf_service *service, rbf_obstacle obstacle) {
    service->obstacle = obstacle;
    return is_paused(service) ? RBF_SERVICE_PAUSED : RBF_SERVICE_UNSUITED;
}

static bool is_outlier(const rbf_rules *rules, const rbf_model *model, const rbf_word *outputs,
                       const rbf_word *references, rbf_word limit) {
    rbf_word errors[RBF_MAX_OUTPUTS];
    const bool fixed = model->arithmetic == RBF_FIXED;
    if (!rbf_rules_errors(rules, model, outputs, references, errors)) {
        return false; /* The update refuses it. */
    }
    for (size_t i = 0; limit.bits != 0 && i < model->outputs; i++) {
        const uint32_t bits = errors[i].bits;
        const uint32_t size = errors[i].integer >= 0 ? bits : fixed ? 0u - bits : bits & INT32_MAX;
        if (size > limit.bits && (fixed || size < FLOAT_INFINITY)) {
            return true;
        }
    }
    return false;
}

static rbf_service_outcome update(rbf_service *service, const rbf_word *outputs,
                                  const rbf_word *references) {
    const rbf_service_config *config = service->config;
    rbf_models *models = service->models;
    rbf_model *spare = &models->staged->model;
    if (rbf_models_stage_live(models) != RBF_DONE) {
        return unsuited(service, RBF_OBSTACLE_NO_MODEL);
    }
    rbf_word *guard = guard_in(models->staged);
    rbf_guard_action action;
    if (rbf_guarded_update(rules_for(service, spare), spare, &config->learner, guard, outputs,
                           references, config->work, &action) != RBF_OK) {
        return RBF_SERVICE_REFUSED;
    }
    if (action == RBF_GUARD_IGNORED) {
        return RBF_SERVICE_IN_DEAD_ZONE;
    }
    lifetime_saves_of(guard, spare)->bits = service->lifetime_saves + 1u; /* once this is saved */
    if (rbf_models_publish(models) != RBF_DONE) {
        return unsuited(service, RBF_OBSTACLE_NOT_ACCEPTED);
    }
    service->limited += action == RBF_GUARD_LIMITED;
    service->unsaved = true;
    return RBF_SERVICE_LEARNED;
}

static rbf_service_outcome learn(rbf_service *service, const rbf_word *inputs,
                                 const rbf_word *references) {
    const rbf_service_config *config = service->config;
    const bool paused = is_paused(service);
    follow_live_model(service);
    rbf_obstacle obstacle = obstacle_to(service, rbf_models_live_slot(service->models));
    if (obstacle == RBF_OBSTACLE_NONE && !paused && !service->anchored) {
        obstacle = anchor(service);
    }
    if (obstacle != RBF_OBSTACLE_NONE) {
        rbf_restart(config->history); /* It misses this sample. */
        return unsuited(service, obstacle);
    }
    const rbf_slot *slot = rbf_models_live_slot(service->models);
    const rbf_model *live = &slot->model;
    service->obstacle =
        outgrows_bank(service->models, slot) ? RBF_OBSTACLE_BANK : RBF_OBSTACLE_NONE;
    const bool wanted = !paused && references != NULL;
    rbf_word outputs[RBF_MAX_OUTPUTS];
    rbf_status status = RBF_OK;
    if (rbf_history_of_stages(live) > 0) {
        status = rbf_any_step(live, config->history, inputs, outputs, config->work);
    } else if (wanted) {
        status = rbf_any_predict(live, inputs, outputs, config->work);
    }
    if (!wanted) {
        return paused ? RBF_SERVICE_PAUSED : RBF_SERVICE_NO_REFERENCE;
    }
    if (status == RBF_BAD_SAMPLE) {
        return RBF_SERVICE_REFUSED;
    }
    if (status == RBF_OUT_OF_RANGE && !config->learn_out_of_range) {
        return RBF_SERVICE_OUT_OF_RANGE;
    }
    if (is_outlier(rules_for(service, live), live, outputs, references, config->largest_error)) {
        return RBF_SERVICE_OUTLIER;
    }
    return update(service, outputs, references);
}

/* Each request that is served moves the sequence on. The host that is hung up on is told so at its
 * next request, and never finds its staged model silently changed. */
static void watch_host(rbf_service *service, uint32_t now) {
    rbf_link *link = service->link;
    const uint32_t timeout = service->config->host_timeout_ms;
    if (link->connection != service->heard_connection ||
        link->next_sequence != service->heard_sequence) {
        service->heard_connection = link->connection;
        service->heard_sequence = link->next_sequence;
        service->heard_at = now;
    } else if (now - service->heard_at >= (timeout != 0 ? timeout : RBF_SERVICE_HOST_TIMEOUT_MS)) {
        rbf_link_hang_up(link);
    }
}

static bool has_news(const rbf_service *service) {
    return service->unsaved && service->models->stored != RBF_STORED_LIVE;
}

/* A failed save wears the flash too, so it lengthens the wait as well. */
static uint32_t wait_between_saves(const rbf_service *service) {
    const uint32_t doublings = service->lifetime_saves / RBF_SERVICE_SAVES_PER_DOUBLING +
                               2u * (service->saves + service->failed_saves);
    if (service->config->save_ms != 0) {
        return service->config->save_ms;
    }
    return doublings < 8u ? RBF_SERVICE_FIRST_SAVE_MS << doublings : RBF_SERVICE_SAVE_MS;
}

void rbf_service_start_(rbf_service *service, const rbf_service_config *config, rbf_models *models,
                        rbf_link *link, uint32_t now_ms, const rbf_rules *in_float32,
                        const rbf_rules *in_fixed) {
    memset(service, 0, sizeof *service);
    service->config = config;
    service->models = models;
    service->link = link;
    service->rules[RBF_FLOAT32] = in_float32;
    service->rules[RBF_FIXED] = in_fixed;
    service->saved_at = now_ms;
    rbf_restart(config->history);
    service->limits.rule = config->learner.rule;
    service->limits.rate = config->learner.rate.bits;
    service->limits.state_words = (uint32_t)config->state_words;
    service->limits.history_words = shares_work(service) ? 0u : (uint32_t)config->history_words;
    service->limits.work_words = (uint32_t)work_words(service);
    service->limits.bounds_blanks =
        config->largest_correction != NULL || models->exported->output_spans != NULL;
    service->limits.has_sizes = config->largest_error.bits != 0 ||
                                config->largest_correction != NULL || config->dead_zone != NULL;
    service->limits.logarithmic_outputs = config->logarithmic_outputs;
    models->service_counts = &service->saves;
    models->service_words = (offsetof(rbf_service, limits) + sizeof service->limits) / 4u;
    models->could_learn_staged = could_learn_staged;
}

rbf_service_outcome rbf_service_learn(rbf_service *service, const rbf_word *inputs,
                                      const rbf_word *references) {
    const rbf_service_outcome outcome = learn(service, inputs, references);
    service->samples[outcome]++;
    if (!is_paused(service)) {
        service->models->staged->valid = false; /* A host must not commit what it did not stage. */
    }
    return outcome;
}

void rbf_service_poll(rbf_service *service, uint32_t now_ms) {
    if (is_paused(service)) {
        watch_host(service, now_ms);
    } else if (now_ms - service->saved_at >= wait_between_saves(service)) {
        (void)rbf_service_save(service, now_ms);
    }
}

bool rbf_service_save(rbf_service *service, uint32_t now_ms) {
    follow_live_model(service);
    if (has_news(service) && rbf_models_can_store(service->models)) {
        service->saved_at = now_ms;
        service->unsaved = rbf_models_save(service->models) != RBF_DONE;
        service->failed_saves += service->unsaved;
        service->saves += !service->unsaved;
        service->lifetime_saves += !service->unsaved;
    }
    return !has_news(service);
}

static bool predict_at_rest(const rbf_model *model, const rbf_word *inputs, rbf_word *outputs,
                            rbf_word *work) {
    rbf_status status;
    if (rbf_history_of_stages(model) > 0) {
        rbf_word *history = &work[model->work_words];
        rbf_restart(history);
        status = rbf_any_step(model, history, inputs, outputs, work);
    } else {
        status = rbf_any_predict(model, inputs, outputs, work);
    }
    return status == RBF_OK || status == RBF_OUT_OF_RANGE;
}

bool rbf_service_correction(const rbf_service *service, const rbf_word *inputs,
                            rbf_word *corrections) {
    const rbf_slot *slot = rbf_models_live_slot(service->models);
    const rbf_model *live = &slot->model;
    if (!slot->valid || rules_for(service, live) == NULL ||
        live->work_words + rbf_history_of_stages(live) > work_words(service) ||
        (shares_work(service) && service->link->staging)) {
        return false;
    }
    const rbf_model anchored = anchored_model(slot);
    rbf_word *work = service->config->work;
    rbf_word now[RBF_MAX_OUTPUTS], before[RBF_MAX_OUTPUTS];
    if (!predict_at_rest(live, inputs, now, work) ||
        !predict_at_rest(&anchored, inputs, before, work)) {
        return false;
    }
    const rbf_rules *rules = rules_for(service, live);
    (void)rbf_rules_errors(rules, live, before, now, corrections);
    for (uint32_t i = 0, left = rbf_logarithmic_outputs(live); left != 0; i++, left >>= 1) {
        corrections[i] = left & 1u ? rules->subtract(now[i], before[i]) : corrections[i];
    }
    return true;
}

/* Makes the anchor live, as an update would, unless it is. False if the application refuses it. */
static bool publish_anchor(rbf_service *service) {
    rbf_models *models = service->models;
    const rbf_slot *live = rbf_models_live_slot(models);
    const rbf_word *parameters = anchored_model(live).parameters;
    const size_t bytes = live->model.parameter_words * sizeof *parameters;
    if (memcmp(live->model.parameters, parameters, bytes) == 0) {
        return true;
    }
    if (rbf_models_stage_live(models) != RBF_DONE) {
        return false;
    }
    rbf_word *saves = lifetime_saves_of(guard_in(models->staged), &live->model);
    if (!service->anchored) {
        service->lifetime_saves = saves->bits;
    }
    saves->bits = service->lifetime_saves + 1u;
    memcpy(models->staged->model.learnable, parameters, bytes);
    const bool published = rbf_models_publish(models) == RBF_DONE;
    models->staged->valid = false;
    service->unsaved = service->unsaved || published;
    return published;
}

rbf_forget_status rbf_service_forget(rbf_service *service, uint32_t now_ms) {
    rbf_models *models = service->models;
    if (is_paused(service)) {
        return RBF_FORGET_PAUSED;
    }
    if (rbf_models_live(models) == NULL) {
        return RBF_FORGET_OK;
    }
    follow_live_model(service);
    if (!publish_anchor(service)) {
        return RBF_FORGET_NOT_ACCEPTED;
    }
    if (service->anchored) {
        const rbf_model *live = rbf_models_live(models);
        rbf_rules_start(rules_for(service, live), live, &service->config->learner);
    }
    /* Flash then has nothing learned. And a copy of the factory model would hide later firmware's.
     */
    if (models->origin == RBF_ORIGIN_FACTORY || !rbf_models_can_store(models) ||
        outgrows_bank(models, rbf_models_live_slot(models))) {
        service->unsaved = false;
    }
    return rbf_service_save(service, now_ms) ? RBF_FORGET_OK : RBF_FORGET_NOT_STORED;
}
