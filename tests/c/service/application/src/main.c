/* A thermometer that learns in service, for `native`. The environment may choose RLS by giving its
 * RLS_CENTERS, and smaller banks by their BANK_WORDS. */
#include "board_storage.h"
#include "heat.h"
#include "rbf_service.h"

#include <stdlib.h>

/* cppcheck-suppress unusedStructMember */
RBF_UNIT(unit, heat);

static float counts, celsius;
RBF_SNAPSHOTS(thermometer, 256, RBF_SETTABLE, RBF_SENSOR("counts", "", counts),
              RBF_READING("celsius", "degC", celsius));

static rbf_service service;
static const rbf_word taught_counts = {.real = 2000.0f};

/* A test's orders wait for the main loop, since a callback may not call the service. */
enum {
    NOTHING,
    TEACH,   /* this reference from now on, or none for 0 */
    MISREAD, /* by this much */
    SAVE,
    FORGET,
    CORRECTION
};
static rbf_word order[2], result;
static float reference, misreading;

static size_t take_order(void *context, const rbf_word *request, size_t words, rbf_word *reply) {
    (void)context;
    for (size_t i = 0; i < words && i < 2u; i++) {
        order[i] = request[i];
    }
    reply[0] = order[0];
    reply[1] = result;
    return 2;
}

static void obey(void) {
    reference = order[0].bits == TEACH ? order[1].real : reference;
    misreading = order[0].bits == MISREAD ? order[1].real : misreading;
    if (order[0].bits == SAVE) {
        result.real = rbf_service_save(&service, 0);
    } else if (order[0].bits == FORGET) {
        result.real = rbf_service_forget(&service, 0);
    } else if (order[0].bits == CORRECTION) {
        rbf_service_correction(&service, &taught_counts, &result);
    }
    order[0].bits = NOTHING;
}

static void sample(void) {
    counts = 2000.0f;
    rbf_snapshots_inject(&thermometer);
    heat_step(&unit, &counts, &celsius);
    celsius += misreading;
    rbf_snapshots_take(&thermometer, board_milliseconds());
}

/* The reference is noisy, so the model never stands still. */
static void learn(void) {
    const rbf_word noisy = {.real = reference + 1e-3f * (float)rand() / (float)RAND_MAX};
    rbf_service_learn(&service, &taught_counts, reference != 0.0f ? &noisy : NULL);
}

static void write_serial(void *context, const uint8_t *bytes, size_t count) {
    (void)context;
    board_serial_write(bytes, count);
}

int main(void) {
    static uint8_t id[BOARD_UNIQUE_ID_BYTES];
    static rbf_word work[heat_work_words], state[RBF_RLS_WORDS(1, 16)];
    static const rbf_word bound = {.real = 2.0f};
    const char *rls_centers = getenv("RLS_CENTERS"), *bank_words = getenv("BANK_WORDS");
    const rbf_service_config config = {
        .learner = {rls_centers != NULL ? RBF_RLS : RBF_NLMS, {.real = 0.9f}, state},
        .state_words = rls_centers != NULL ? RBF_RLS_WORDS(1, atoi(rls_centers)) : 0,
        .work = work,
        .largest_correction = &bound,
    };
    rbf_flash flash = *board_storage();
    if (bank_words != NULL) {
        flash.bank_bytes = RBF_BANK_BYTES(atoi(bank_words), 4);
    }
    board_init();
    board_unique_id(id);
    rbf_unit_init(&unit, &(rbf_port){.write = write_serial,
                                     .storage = &flash,
                                     .id = id,
                                     .id_bytes = sizeof id,
                                     .access = RBF_OPEN,
                                     .emulated = true,
                                     .custom = take_order});
    rbf_unit_offer(&unit, &heat_export, &thermometer);
    rbf_service_init(&service, &config, rbf_unit_models(&unit, &heat_export), unit.link, 0);
    board_every(1, sample);
    for (;;) {
        uint8_t bytes[32];
        rbf_unit_poll(&unit, bytes, board_serial_read(bytes, sizeof bytes));
        obey();
        learn();
        board_sleep();
    }
}
