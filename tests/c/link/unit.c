#define _POSIX_C_SOURCE 200809L
#include "unit.h"

#include "require.h"

#include <sched.h>
#include <string.h>

#define STATE_WORDS RBF_RLS_WORDS(2, 2)

flash_chip chip;

rbf_export model_export = {.name = "model"};
enum {
    model_slot_words = SLOT_WORDS,
    model_work_words = WORK_WORDS,
    model_history_words = HISTORY_WORDS
};
/* cppcheck-suppress unusedStructMember */
RBF_UNIT(unit, model);

static rbf_deframer host;
static unsigned replies;

static void to_host(void *context, const uint8_t *bytes, size_t count) {
    (void)context;
    for (size_t i = 0; i < count; i++) {
        replies += rbf_deframe(&host, bytes[i]);
    }
    REQUIRE(host.damaged_frames == 0, "the device sent a damaged frame");
}

static void to_device(void *context, const uint8_t *bytes, size_t count) {
    (void)context;
    rbf_unit_poll(&unit, bytes, count);
}

static size_t sense(void *context, float *inputs, size_t most) {
    (void)context;
    memset(inputs, 0, most * sizeof *inputs);
    return most;
}

static void measure(void *context, void (*call)(void *), void *argument, rbf_cost_body *cost) {
    (void)context, (void)cost;
    call(argument);
}

static size_t echo(void *context, const rbf_word *request, size_t words, rbf_word *reply) {
    (void)context;
    memcpy(reply, request, words * sizeof *reply);
    return words;
}

static float sensed, shown;
static int32_t counts;
RBF_SNAPSHOTS(snapshots, 4, RBF_SETTABLE, RBF_SENSOR("sensed", "", sensed),
              RBF_READING("shown", "V", shown), RBF_SCALED_SENSOR("counts", "", counts, 1.0f));

void unit_sample(void) {
    rbf_snapshots_inject(&snapshots);
    rbf_snapshots_take(&snapshots, 0);
}

void unit_give_way(void) {
    sched_yield();
}

void unit_boot(void) {
    static rbf_word state[STATE_WORDS];
    memset(unit_slots, 0, sizeof unit_slots);
    memset(state, 0, sizeof state);
    memset(snapshots.state, 0, sizeof *snapshots.state);
    flash_power_on(&chip);
    const rbf_flash flash = flash_driver(&chip);
    const rbf_port port = {
        .write = to_host,
        .storage = &flash,
        .access = RBF_OPEN,
        .id = (const uint8_t *)"\x12\x34\x56\x78\x9a",
        .id_bytes = 5,
        .board = "memory",
        .state = state,
        .state_words = STATE_WORDS,
        .sense = sense,
        .measure = measure,
        .custom = echo,
        .wait = unit_give_way,
    };
    rbf_unit_init(&unit, &port);
    rbf_unit_offer(&unit, &model_export, &snapshots);
    REQUIRE(chip.operations == 0, "booting changed the flash");
}

void unit_send(rbf_packet *packet) {
    rbf_frame(packet, to_device, NULL);
}

uint8_t unit_request(rbf_kind kind, const void *body, size_t words) {
    rbf_packet packet = {
        .connection =
            kind == RBF_KIND_HELLO ? unit.link->connection % 1000u + 1u : unit.link->connection,
        .kind = (uint8_t)kind,
        .sequence = unit.link->next_sequence,
        .body_words = (uint32_t)words,
    };
    memcpy(&packet.body, body, words * sizeof(rbf_word));
    replies = 0;
    unit_send(&packet);
    return replies > 0 ? host.packet.kind : 0;
}

bool unit_commit(const rbf_word *words, rbf_extent extent) {
    static const rbf_label no_label;
    memcpy(unit.models->staged->words, words, rbf_extent_words(extent) * sizeof *words);
    REQUIRE(rbf_models_stage(unit.models, extent) == RBF_DONE, "a record is not a model");
    return rbf_models_commit(unit.models, &no_label) == RBF_DONE;
}

rbf_install_status unit_install(const void *bytes, size_t count) {
    uint8_t *block = malloc(count + 1u);
    REQUIRE(block != NULL, "out of memory");
    memcpy(&block[1], bytes, count);
    const rbf_install_status status = rbf_unit_install(&unit, &block[1], count);
    free(block);
    return status;
}

bool unit_serves(const record *model) {
    if (model == NULL || rbf_models_live(unit.models) == NULL) {
        return model == NULL && rbf_models_live(unit.models) == NULL;
    }
    const size_t bytes = rbf_extent_words(model->extent) * sizeof(rbf_word);
    return memcmp(&rbf_models_live_slot(unit.models)->extent, &model->extent,
                  sizeof model->extent) == 0 &&
           memcmp(rbf_models_live(unit.models)->image, model->words, bytes) == 0;
}

record read_record(const char *path) {
    record model = {0};
    FILE *file = fopen(path, "rb");
    REQUIRE(file != NULL, "a record's file is missing");
    const size_t words = fread(&model, sizeof(rbf_word), sizeof model / sizeof(rbf_word), file);
    fclose(file);
    REQUIRE(words == 2u + rbf_extent_words(model.extent), "a record does not fit the slot");
    return model;
}

update_file read_update(const char *path) {
    update_file update = {0};
    FILE *file = fopen(path, "rb");
    REQUIRE(file != NULL, "an update's file is missing");
    update.count = fread(update.bytes, 1, sizeof update.bytes, file);
    fclose(file);
    REQUIRE(update.count < sizeof update.bytes * 3u / 4u, "an update is too long for the tests");
    return update;
}
