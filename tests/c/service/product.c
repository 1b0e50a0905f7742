/* Adds learning in service to the device in memory. test_service.py loads it as a library. */
#include "rbf_service.h"
#include "unit.h"

#define STATE_WORDS 128u

rbf_service service;

static rbf_word work[WORK_WORDS], state[STATE_WORDS], history[HISTORY_WORDS];
static rbf_service_config config = {.learner = {.state = state},
                                    .state_words = STATE_WORDS,
                                    .work = work,
                                    .history = history,
                                    .history_words = HISTORY_WORDS};

void product_guard(uint32_t leak, const rbf_word *dead_zone, const rbf_word *largest_correction,
                   const rbf_word *declared_spans) {
    config.leak.bits = leak;
    config.dead_zone = dead_zone;
    config.largest_correction = largest_correction;
    model_export.output_spans = declared_spans;
}

void product_boot(rbf_rule rule, uint32_t rate, uint32_t largest_error, bool learn_out_of_range,
                  uint32_t save_ms, uint32_t now) {
    config.learner.rule = rule;
    config.learner.rate.bits = rate;
    config.largest_error.bits = largest_error;
    config.learn_out_of_range = learn_out_of_range;
    config.save_ms = save_ms;
    unit_boot();
    rbf_service_init(&service, &config, unit.models, unit.link, now);
}

/* As if the firmware had been compiled against the live model. */
void product_declare_contract(void) {
    const rbf_model *live = rbf_models_live(unit.models);
    model_export.contract = (rbf_contract){.text = "",
                                           .arithmetic = live->arithmetic,
                                           .channels = live->channels,
                                           .inputs = live->inputs,
                                           .outputs = live->outputs};
}

void product_wipe(void) {
    model_export.contract.text = NULL;
    flash_fill(&chip, UINT32_MAX);
}

void product_break_flash(void) {
    flash_plan_cut(&chip, 1, TEAR_HALF);
}

unsigned product_flash_operations(void) {
    return chip.operations;
}

bool product_store(const rbf_word *record, uint32_t image_words, uint32_t description_bytes) {
    return unit_commit(record, (rbf_extent){image_words, description_bytes});
}

const rbf_word *product_live_image(void) {
    return rbf_models_live(unit.models)->image;
}

size_t product_live_words(void) {
    return rbf_extent_words(rbf_models_live_slot(unit.models)->extent);
}

const uint32_t *product_watched_counts(void) {
    return unit.models->service_counts;
}

unsigned product_watched_words(void) {
    return unit.models->service_words;
}

bool product_request(rbf_kind kind, const uint32_t *body, size_t words) {
    return unit_request(kind, body, words) == (kind | RBF_REPLY_BIT);
}
