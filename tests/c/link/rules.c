/* Rules of the unit that no host can see or wait for. Compiles as C and as C++, beside the exports
 * `left` and `right` of one model. */
#include "flash.h"
#include "left.h"
#include "rbf_link.h"
#include "require.h"
#include "right.h"

#include <string.h>

/* cppcheck-suppress unusedStructMember */
RBF_UNIT(unit, left, right);

/* As if later firmware had put `right` first. One file can't give a model to two RBF_UNITs. */
static const rbf_unit_entry reordered_entries[] = {
    {&right_export, right_history, right_history_words},
    {&left_export, left_history, left_history_words}};

static float counts;
RBF_SNAPSHOTS(snapshots, 4, RBF_SETTABLE, RBF_SENSOR("counts", "", counts));

static flash_chip chip;
static rbf_flash flash;
static rbf_port port;
static rbf_deframer host;
static uint16_t sequence;

static void to_host(void *context, const uint8_t *bytes, size_t count) {
    for (size_t i = 0; i < count; i++) {
        rbf_deframe((rbf_deframer *)context, bytes[i]);
    }
}

static void to_unit(void *context, const uint8_t *bytes, size_t count) {
    (void)context;
    rbf_unit_poll(&unit, bytes, count);
}

static bool is_served(rbf_kind kind, uint32_t first, float second) {
    rbf_packet packet;
    memset(&packet, 0, sizeof packet);
    packet.connection = 1;
    packet.kind = (uint8_t)kind;
    packet.sequence = sequence++;
    packet.body.contents.data[0].bits = first;
    packet.body.contents.data[1].real = second;
    packet.body_words = 2;
    rbf_frame(&packet, to_unit, NULL);
    return host.packet.kind == (kind | RBF_REPLY_BIT);
}

static bool is_injected_at(uint32_t now_ms) {
    counts = 1.0f;
    const bool injected = rbf_snapshots_inject(&snapshots);
    rbf_snapshots_take(&snapshots, now_ms);
    REQUIRE(counts == (injected ? 7.0f : 1.0f), "a sensor has the wrong value");
    return injected;
}

static void check_access(void) {
    rbf_unit_offer(&unit, &left_export, &snapshots);
    REQUIRE(is_served(RBF_KIND_HELLO, 0, 0), "no hello");
    REQUIRE(!is_served(RBF_KIND_WRITE, 0, 0), "a unit starts open");
    rbf_unit_set_access(&unit, RBF_OPEN);
    REQUIRE(is_served(RBF_KIND_INJECT, 1, 7.0f) && is_injected_at(0), "no injection");
    rbf_unit_set_access(&unit, RBF_LOCKED);
    REQUIRE(!is_injected_at(1), "an injection outlasted the lock");
    rbf_unit_set_access(&unit, RBF_OPEN);
}

/* Two snapshots have been taken, so these are the last three. Each has three words. */
static void check_numbers_that_wrap(void) {
    REQUIRE(is_served(RBF_KIND_WATCH, UINT32_MAX, 1.0f), "no snapshots");
    REQUIRE(host.packet.body_words == 2u + 3u * 3u, "snapshots that were never taken");
}

static void check_lapse(void) {
    const uint32_t start = UINT32_MAX - 5000u;
    REQUIRE(is_served(RBF_KIND_INJECT, 2, 7.0f) && is_injected_at(start), "no injection");
    REQUIRE(is_injected_at(start + 9000u) && is_served(RBF_KIND_WATCH, 0, 0), "lapsed early");
    REQUIRE(is_injected_at(start + 9001u) && is_injected_at(start + 19000u), "lapsed early");
    (void)is_injected_at(start + 19001u);
    REQUIRE(!is_injected_at(start + 19002u), "a dead host kept the sensors");
}

/* These models have no filters, so a mark in the history shows whether it was restarted. */
static bool restarts_at(uint32_t now_ms) {
    float celsius;
    left_history[0].bits = 1;
    rbf_snapshots_inject(&snapshots);
    (void)left_step(&unit, &counts, &celsius);
    rbf_snapshots_take(&snapshots, now_ms);
    return left_history[0].bits == 0;
}

static uint32_t latest_injection(void) {
    REQUIRE(is_served(RBF_KIND_WATCH, snapshots.state->taken - 1u, 1.0f), "no snapshots");
    return host.packet.body.glimpse.data[1].bits;
}

static void check_restarts(void) {
    const uint32_t at_rest = 3u | RBF_INJECTION_AT_REST, done = at_rest | RBF_INJECTION_RESTARTED;
    REQUIRE(!restarts_at(0), "a restart that nobody asked for");
    REQUIRE(is_served(RBF_KIND_INJECT, at_rest, 7.0f) && is_injected_at(0), "no injection");
    REQUIRE(latest_injection() == at_rest, "a restart was reported with no step");
    REQUIRE(restarts_at(0) && restarts_at(1) && latest_injection() == done, "not at rest");
    rbf_unit_restart(&unit, &left_export);
    REQUIRE(restarts_at(2) && latest_injection() == (done | RBF_INJECTION_OWN_RESTARTS),
            "the application's restart was not reported");
    REQUIRE(is_served(RBF_KIND_INJECT, 4, 7.0f) && !restarts_at(3), "a step began at rest");
    REQUIRE(latest_injection() == 4 && !restarts_at(4) && !restarts_at(10004), "lapsed early");
    REQUIRE(restarts_at(10005) && !restarts_at(10006), "a dead host's values stayed");
}

static void check_pausing(void) {
    REQUIRE(is_served(RBF_KIND_CHECK, 0, 0) && !rbf_link_pauses_learning(unit.link),
            "a read paused");
    REQUIRE(is_served(RBF_KIND_HOLD, 1, 0) && rbf_link_pauses_learning(unit.link), "no hold");
    REQUIRE(is_served(RBF_KIND_HOLD, 0, 0) && !rbf_link_pauses_learning(unit.link), "still held");
    REQUIRE(is_served(RBF_KIND_WRITE, 0, 0) && rbf_link_pauses_learning(unit.link), "no pause");
}

static void check_names(void) {
    rbf_unit reordered = unit;
    reordered.entries = reordered_entries;
    REQUIRE(rbf_models_save(rbf_unit_models(&unit, &left_export)) == RBF_DONE, "no save");
    REQUIRE(!rbf_models_can_store(rbf_unit_models(&unit, &right_export)), "two banks served two");
    rbf_unit_init(&reordered, &port);
    REQUIRE(rbf_unit_models(&reordered, &right_export)->origin == RBF_ORIGIN_FACTORY,
            "a model took another's record");
    REQUIRE(rbf_unit_models(&reordered, &left_export)->origin == RBF_ORIGIN_FLASH,
            "a model that moved lost its record");
    rbf_unit_init(&unit, &port);
    REQUIRE(rbf_unit_models(&unit, &left_export)->origin == RBF_ORIGIN_FLASH,
            "a model lost its own record");
}

/* cppcheck-suppress constParameter ; the port sets its type */
static bool accepts_right(void *context, const rbf_export *model, const rbf_model *candidate) {
    return context == &host && model == &right_export && candidate->inputs == RIGHT_INPUTS;
}

/* `left` has a record in flash, and `right` has its factory model. */
static void check_accepting(void) {
    rbf_port choosy = port;
    choosy.accepts = accepts_right;
    rbf_unit_init(&unit, &choosy);
    REQUIRE(rbf_models_live(rbf_unit_models(&unit, &left_export)) == NULL, "a refused model ran");
    REQUIRE(rbf_models_live(rbf_unit_models(&unit, &right_export)) != NULL, "a model was refused");
}

static uint8_t four_banks[4][RBF_BANK_BYTES(left_slot_words, 4)];
static unsigned distinct_banks, banks_per_sector;

static bool read_bank(void *context, unsigned bank, uint32_t offset, void *bytes, size_t count) {
    (void)context;
    return memcpy(bytes, &four_banks[bank % distinct_banks][offset], count) != NULL;
}

static bool program_bank(void *context, unsigned bank, uint32_t offset, const void *bytes,
                         size_t count) {
    (void)context;
    return memcpy(&four_banks[bank % distinct_banks][offset], bytes, count) != NULL;
}

static bool erase_sector(void *context, unsigned bank) {
    const unsigned first = bank % distinct_banks / banks_per_sector * banks_per_sector;
    (void)context;
    return memset(four_banks[first], 0xFF, banks_per_sector * sizeof *four_banks) != NULL;
}

/* Whether `later` can be saved after `earlier`, which must outlast that in any case. */
static bool keeps_both(const rbf_export *earlier, const rbf_export *later, unsigned distinct,
                       unsigned per_sector) {
    const rbf_flash driver = {4,   sizeof *four_banks, 4, read_bank, program_bank, erase_sector,
                              NULL};
    distinct_banks = distinct;
    banks_per_sector = per_sector;
    memset(four_banks, 0xFF, sizeof four_banks);
    flash = driver;
    rbf_unit_init(&unit, &port);
    REQUIRE(rbf_models_save(rbf_unit_models(&unit, earlier)) == RBF_DONE, "no save");
    const bool saved = rbf_models_save(rbf_unit_models(&unit, later)) == RBF_DONE;
    rbf_unit_init(&unit, &port);
    REQUIRE(rbf_unit_models(&unit, earlier)->origin == RBF_ORIGIN_FLASH, "a save lost a model");
    REQUIRE((rbf_unit_models(&unit, later)->origin == RBF_ORIGIN_FLASH) == saved, "a false report");
    return saved;
}

static void check_overlapping_banks(void) {
    REQUIRE(keeps_both(&left_export, &right_export, 4, 1), "a sound driver was refused");
    REQUIRE(!keeps_both(&left_export, &right_export, 4, 4), "one sector served two models");
    REQUIRE(!keeps_both(&right_export, &left_export, 4, 4), "one sector served two models");
    REQUIRE(!keeps_both(&left_export, &right_export, 2, 1), "two banks served two models");
}

int main(void) {
    float celsius;
    flash = flash_driver(&chip);
    port.write = to_host;
    port.context = &host;
    port.storage = &flash;
    rbf_unit_init(&unit, &port);
    REQUIRE(right_step(&unit, &counts, &celsius) == RBF_OUT_OF_RANGE, "no step");
    check_access();
    check_numbers_that_wrap();
    check_lapse();
    check_restarts();
    check_pausing();
    check_names();
    check_accepting();
    check_overlapping_banks();
    return 0;
}
