/* Adds learning in service to the device in memory. test_service.py loads it as a library. */
#include "rbf_service.h"
#include "require.h"
#include "unit.h"

#include <string.h>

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

void product_declare_logarithms(uint32_t outputs) {
    config.logarithmic_outputs = outputs;
}

static uint32_t bank_bytes;

/* Takes effect at the next boot. A 0 leaves the banks as they are. */
void product_limit(size_t history_words, bool shares_work, uint32_t bank_words) {
    config.history_words = history_words;
    config.work = shares_work ? unit.work : work;
    bank_bytes = bank_words != 0 ? RBF_BANK_BYTES(bank_words, 4) : 0;
}

static bool refuse(void *context, const rbf_export *model, const rbf_model *candidate) {
    (void)context, (void)model, (void)candidate;
    return false;
}

void product_refuse_models(void) {
    unit.port->accepts = refuse;
}

void product_boot(rbf_rule rule, uint32_t rate, uint32_t largest_error, bool learn_out_of_range,
                  uint32_t save_ms, uint32_t now) {
    config.learner.rule = rule;
    config.learner.rate.bits = rate;
    config.largest_error.bits = largest_error;
    config.learn_out_of_range = learn_out_of_range;
    config.save_ms = save_ms;
    unit_boot();
    unit.flash->bank_bytes = bank_bytes != 0 ? bank_bytes : unit.flash->bank_bytes;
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

void product_break_flash(unsigned operation) {
    flash_plan_cut(&chip, operation, TEAR_HALF);
}

void product_mend_flash(void) {
    flash_power_on(&chip);
}

bool product_could_learn(const rbf_word *record, uint32_t image_words, uint32_t description_bytes) {
    const rbf_extent extent = {image_words, description_bytes};
    memcpy(unit.models->staged->words, record, rbf_extent_words(extent) * sizeof *record);
    REQUIRE(rbf_models_stage(unit.models, extent) == RBF_DONE, "a record is not a model");
    return rbf_models_could_learn_staged(unit.models);
}

size_t product_slot_words(void) {
    return unit.slot_words;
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
