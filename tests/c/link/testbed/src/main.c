/* A unit that takes any model, which custom requests make behave like awkward hardware. */
#include "board_storage.h"
#include "rbf_models.h"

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
    SETTINGS
};

static uint32_t settings[SETTINGS];
static volatile struct {
    uint32_t erases;
    uint32_t interrupts;
    uint32_t answer_count;
    uint32_t answers[MOST_ANSWERS]; /* the different outputs that the interrupt got */
} seen;

#ifdef FACTORY_MODEL
/* The model of support/vectors.py. */
static const rbf_word image[] = {{0x01464252},    {0x04010101},    {0},
                                 {.real = 16.0f}, {.real = 24.0f}, {.real = 20.0f},
                                 {.real = 0.25f}, {.real = 1.5f},  {.real = 2.0f}};
static const rbf_export model_export = {
    .name = "model", .factory = image, .factory_extent = {sizeof image / sizeof *image, 0}};
enum {
    model_slot_words = SLOT_WORDS,
    model_work_words = WORK_WORDS,
    model_history_words = 1
};
#else
RBF_ANY_MODEL(model, SLOT_WORDS, WORK_WORDS);
#endif
/* cppcheck-suppress unusedStructMember */
RBF_UNIT(unit, model);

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
    static const rbf_word inputs[RBF_MAX_INPUTS];
    static rbf_word outputs[RBF_MAX_OUTPUTS], work[WORK_WORDS];
    const rbf_model *model = rbf_models_live(rbf_unit_models(&unit, &model_export));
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

static bool accepts(void *context, const rbf_export *model, const rbf_model *candidate) {
    (void)context, (void)model;
    return settings[ONLY_INPUTS] == 0 || settings[ONLY_INPUTS] == candidate->inputs;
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

static size_t set(void *context, const rbf_word *request, size_t words, rbf_word *reply) {
    (void)context;
    if (words == 2 && request[0].bits < SETTINGS) {
        settings[request[0].bits] = request[1].bits;
    }
    if (settings[CRASH]) {
        __builtin_trap();
    }
    rbf_unit_set_access(&unit, settings[LOCK] ? RBF_LOCKED : RBF_OPEN);
    if (settings[STAGE_OVER_LIVE]) {
        unit.models->staged->words = rbf_models_live_slot(unit.models)->words;
    }
    memcpy(reply, (const void *)&seen, sizeof seen);
    return sizeof seen / sizeof *reply;
}

static void start(void) {
    static uint8_t unique_id[BOARD_UNIQUE_ID_BYTES];
    rbf_flash flash = *board_storage();
    flash.erase = erase_bank;
    flash.program = program_word;
    const rbf_port port = {
        .write = write_serial,
        .storage = &flash,
        .id = unique_id,
        .id_bytes = sizeof unique_id,
        .access = RBF_OPEN,
        .board = BOARD_NAME,
        .sense = sense,
        .diagnose = diagnose,
        .custom = set,
        .accepts = accepts,
    };
    board_unique_id(unique_id);
    rbf_unit_init(&unit, &port);
    board_every(1, on_timer);
}

int main(void) {
    static const uint8_t text[] = "sensor: 21.5 C\r\n";
    board_init();
    start();
    for (;;) {
        uint8_t bytes[32];
        const size_t count = board_serial_read(bytes, sizeof bytes);
        rbf_unit_poll(&unit, bytes, count);
        if (settings[LOG] && count > 0) {
            board_serial_write(text, sizeof text - 1u);
        }
        board_sleep();
    }
}
