/* An application with the link in it, which custom requests make behave like awkward hardware. */
#include "board_storage.h"
#include "rbf_link.h"

#include <string.h>

#define SLOT_WORDS 400
#define WORK_WORDS 64
#define MOST_ANSWERS 8u

/* A request is one of these and a value. The reply is always `seen`. */
enum {
    REPORT,
    ERASE_MILLISECONDS,
    PREDICT_MILLISECONDS,
    LOG,
    LOCK,
    WORN_FLASH,
    ONLY_INPUTS,
    PREDICT_ON_TIMER,
    STAGE_OVER_LIVE,
    CRASH,
    FACTORY_MODEL,
    SETTINGS
};

static uint32_t settings[SETTINGS];
static volatile struct {
    uint32_t erases;
    uint32_t interrupts;
    uint32_t answer_count;
    uint32_t answers[MOST_ANSWERS]; /* the different outputs that the interrupt got */
} seen;

static rbf_models models;
static rbf_link link;

static void stall(uint32_t milliseconds) {
    const uint32_t started = board_milliseconds();
    while (board_milliseconds() - started < milliseconds) {
        board_sleep();
    }
}

rbf_status __real_rbf_any_predict(const rbf_model *, const rbf_word *, rbf_word *, rbf_word *);

rbf_status __wrap_rbf_any_predict(const rbf_model *model, const rbf_word *inputs, rbf_word *outputs,
                                  rbf_word *work) {
    stall(settings[PREDICT_MILLISECONDS]);
    return __real_rbf_any_predict(model, inputs, outputs, work);
}

static void note_answer(uint32_t answer) {
    for (uint32_t i = 0; i < seen.answer_count; i++) {
        if (seen.answers[i] == answer) {
            return;
        }
    }
    if (seen.answer_count < MOST_ANSWERS) {
        seen.answers[seen.answer_count++] = answer;
    }
}

static void on_timer(void) {
    static const rbf_word inputs[RBF_LINK_MOST_INPUTS];
    static rbf_word outputs[RBF_LINK_MOST_OUTPUTS], work[WORK_WORDS];
    const rbf_model *model = rbf_models_live(&models);
    if (settings[PREDICT_ON_TIMER]) {
        const bool whole = model && __real_rbf_any_predict(model, inputs, outputs, work) == RBF_OK;
        note_answer(whole ? outputs[0].bits : UINT32_MAX);
        seen.interrupts++;
    }
}

/* As on a real chip, the bytes that arrive meanwhile are lost. */
static bool erase_bank(void *context, unsigned bank) {
    (void)context;
    const uint32_t started = board_milliseconds();
    while (board_milliseconds() - started < settings[ERASE_MILLISECONDS]) {
        uint8_t lost[32];
        board_serial_read(lost, sizeof lost);
        board_sleep();
    }
    seen.erases++;
    return board_flash_erase(bank);
}

/* Worn flash loses a bit, and its driver doesn't notice. */
static bool program_word(void *context, unsigned bank, uint32_t offset, const void *bytes,
                         size_t count) {
    uint32_t word;
    memcpy(&word, bytes, sizeof word);
    word &= settings[WORN_FLASH] ? ~2u : ~0u;
    return board_storage_program(context, bank, offset, &word, count);
}

static bool accepts(const rbf_model *model) {
    return settings[ONLY_INPUTS] == 0 || settings[ONLY_INPUTS] == model->inputs;
}

static void write_serial(void *context, const uint8_t *bytes, size_t count) {
    (void)context;
    board_serial_write(bytes, count);
}

static size_t sense(void *context, float *inputs, size_t most) {
    (void)context, (void)most;
    inputs[0] = 21.5f;
    inputs[1] = -3.0f;
    return 2;
}

static void diagnose(void *context, rbf_condition_body *condition) {
    (void)context;
    condition->crash_address = board_crash_address();
}

/* The model of support/vectors.py. */
static void offer_factory_model(void) {
    static const rbf_word image[] = {{0x01464252},    {0x04010101},    {0},
                                     {.real = 16.0f}, {.real = 24.0f}, {.real = 20.0f},
                                     {.real = 0.25f}, {.real = 1.5f},  {.real = 2.0f}};
    rbf_models_start_with(&models, image, (rbf_extent){sizeof image / sizeof *image, 0});
}

static size_t set(void *context, const rbf_word *request, size_t words, rbf_word *reply) {
    (void)context;
    if (words == 2 && request[0].bits < SETTINGS) {
        settings[request[0].bits] = request[1].bits;
    }
    if (settings[CRASH]) {
        __builtin_trap();
    }
    if (settings[FACTORY_MODEL]) {
        offer_factory_model();
    }
    rbf_link_lock(&link, settings[LOCK] != 0);
    if (settings[STAGE_OVER_LIVE]) {
        models.staged->words = rbf_models_live_slot(&models)->words;
    }
    memcpy(reply, (const void *)&seen, sizeof seen);
    return sizeof seen / sizeof *reply;
}

static void start(void) {
    static uint8_t unique_id[BOARD_UNIQUE_ID_BYTES];
    static rbf_word memory[2 * SLOT_WORDS], work[WORK_WORDS];
    static rbf_models_config models_config = {
        .memory = memory, .slot_words = SLOT_WORDS, .work_words = WORK_WORDS, .accepts = accepts};
    static const rbf_link_config link_config = {
        .board = BOARD_NAME,
        .unique_id = unique_id,
        .unique_id_bytes = sizeof unique_id,
        .work = work,
        .write = write_serial,
        .sense = sense,
        .diagnose = diagnose,
        .custom = set,
    };
    board_unique_id(unique_id);
    models_config.flash = *board_storage();
    models_config.flash.erase = erase_bank;
    models_config.flash.program = program_word;
    rbf_models_init(&models, &models_config);
    rbf_link_init(&link, &link_config, &models);
    board_every(1, on_timer);
}

int main(void) {
    static const uint8_t text[] = "sensor: 21.5 C\r\n";
    board_init();
    start();
    for (;;) {
        uint8_t bytes[32];
        const size_t count = board_serial_read(bytes, sizeof bytes);
        rbf_link_receive(&link, bytes, count);
        if (settings[LOG] && count > 0) {
            board_serial_write(text, sizeof text - 1u);
        }
        board_sleep();
    }
}
