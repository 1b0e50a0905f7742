#include "rbf_service.h"

#include "rbf_kernel.h"
#include "rbf_link.h"

#include <string.h>

/* The live record's description is extended by a guard, the saves in the model's life, and this
 * mark. No zlib stream ends with it, padded or not, and a host ignores what follows one. */
#define ANCHOR_MARK UINT32_C(0xFFFF4E41)
#define FLOAT_INFINITY UINT32_C(0x7F800000)
#define FLOAT_BINADE (UINT32_C(1) << 23)

static bool is_paused(const rbf_service *service) {
    return service->link != NULL && rbf_link_pauses_learning(service->link);
}

/* NULL if the guard is not linked in the model's arithmetic. */
static const rbf_rules *rules_for(const rbf_service *service, const rbf_model *model) {
    const rbf_rules *own = service->rules[model->arithmetic];
    const rbf_rules *rules = own != NULL ? own : rbf_rules_for(service->models->unit, model);
    return rules->guard != NULL ? rules : NULL;
}

static bool suits(const rbf_service *service, const rbf_model *model) {
    const rbf_service_config *config = service->config;
    if (model == NULL || rules_for(service, model) == NULL ||
        (config->learner.rule & RBF_GUARDED) != 0) {
        return false;
    }
    /* A history must go on while a host uses the link's scratch. */
    const bool shares_work = service->link != NULL && service->link->unit->work == config->work;
    const size_t history_words = rbf_history_of_stages(model);
    return rbf_rules_state_words(rules_for(service, model), model, config->learner.rule) <=
               config->state_words &&
           rbf_rules_can_learn(rules_for(service, model), &config->learner) &&
           history_words <= config->history_words && !(history_words > 0 && shares_work);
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

static rbf_word *append_guard(rbf_service *service) {
    rbf_models *models = service->models;
    const rbf_slot *slot = models->staged;
    const size_t words = rbf_extent_words(slot->extent), appended = appended_words(&slot->model);
    const rbf_extent longer = {slot->extent.image_words,
                               4u * (uint32_t)(words + appended - slot->extent.image_words)};
    if (rbf_models_stage(models, longer) != RBF_DONE) {
        return NULL;
    }
    rbf_word *guard = &slot->words[words];
    memcpy(anchor_of(guard, &slot->model), slot->model.parameters,
           slot->model.parameter_words * sizeof(rbf_word));
    lifetime_saves_of(guard, &slot->model)->bits = service->lifetime_saves;
    guard[appended - 1u].bits = ANCHOR_MARK;
    return guard;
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
static bool choose_bounds(const rbf_service *service, const rbf_word *anchor, rbf_word *bounds) {
    const rbf_word *declared = service->models->exported->output_spans;
    rbf_model anchored = service->models->staged->model;
    anchored.parameters = anchor;
    rbf_output_spans(rules_for(service, &anchored), &anchored, bounds, service->config->work);
    bool found = true;
    for (size_t i = 0; i < anchored.outputs; i++) {
        const bool blank = bounds[i].bits == 0;
        const rbf_word half = halved(&anchored, declared != NULL ? declared[i] : bounds[i]);
        bounds[i] = blank ? half : halved(&anchored, half);
        found = found && bounds[i].bits != 0;
    }
    return found;
}

/* Gives the live model a guard with this firmware's settings. An anchor that it has stays. */
static bool anchor(rbf_service *service) {
    const rbf_service_config *config = service->config;
    rbf_models *models = service->models;
    const rbf_model *model = &models->staged->model;
    if (rbf_models_stage_live(models) != RBF_DONE) {
        return false;
    }
    rbf_word *guard = guard_in(models->staged);
    if (guard == NULL && (guard = append_guard(service)) == NULL) {
        return false;
    }
    rbf_word *zones = &guard[1], *bounds = &zones[model->outputs];
    guard[0] = config->leak;
    for (size_t i = 0; i < model->outputs; i++) {
        zones[i].bits = config->dead_zone != NULL ? config->dead_zone[i].bits : 0u;
    }
    if (config->largest_correction != NULL) {
        memcpy(bounds, config->largest_correction, model->outputs * sizeof *bounds);
    } else if (!choose_bounds(service, anchor_of(guard, model), bounds)) {
        return false;
    }
    service->lifetime_saves = lifetime_saves_of(guard, model)->bits;
    rbf_rules_start(rules_for(service, model), model, &config->learner);
    const rbf_stored stored = models->stored;
    const bool published = rbf_models_publish(models) == RBF_DONE;
    models->stored = stored; /* Nothing has been learned. */
    return published;
}

static bool is_anchored(const rbf_service *service) {
    const rbf_slot *live = rbf_models_live_slot(service->models);
    return service->anchored && live->valid && live->epoch == service->epoch &&
           guard_in(live) != NULL;
}

static bool is_outlier(const rbf_rules *rules, const rbf_model *model, const rbf_word *outputs,
                       const rbf_word *references, rbf_word limit) {
    rbf_word errors[RBF_MAX_OUTPUTS];
    const bool fixed = model->arithmetic == RBF_FIXED;
    rbf_rules_errors(rules, model, outputs, references, errors);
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
        return RBF_SERVICE_UNSUITED;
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
        return RBF_SERVICE_UNSUITED;
    }
    service->limited += action == RBF_GUARD_LIMITED;
    service->unsaved = true;
    return RBF_SERVICE_LEARNED;
}

static rbf_service_outcome learn(rbf_service *service, const rbf_word *inputs,
                                 const rbf_word *references) {
    const rbf_service_config *config = service->config;
    const bool paused = is_paused(service);
    if (!suits(service, rbf_models_live(service->models))) {
        return paused ? RBF_SERVICE_PAUSED : RBF_SERVICE_UNSUITED;
    }
    if (!paused && !is_anchored(service)) {
        service->unsaved = false;
        service->epoch = rbf_models_live_slot(service->models)->epoch;
        service->anchored = anchor(service);
        if (!service->anchored) {
            return RBF_SERVICE_UNSUITED;
        }
    }
    const rbf_model *live = rbf_models_live(service->models);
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
    return service->unsaved && is_anchored(service) && service->models->stored != RBF_STORED_LIVE;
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
    models->service_counts = &service->saves;
    models->service_words = 3u + RBF_SERVICE_OUTCOMES;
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
    if (has_news(service) && rbf_models_can_store(service->models)) {
        service->saved_at = now_ms;
        service->unsaved = rbf_models_save(service->models) != RBF_DONE;
        service->failed_saves += service->unsaved;
        service->saves += !service->unsaved;
        service->lifetime_saves += !service->unsaved;
    }
    return !has_news(service);
}
