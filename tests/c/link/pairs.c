/* Firmware is updated, and each model must find its own record. Compiles beside the export `left`.
 *
 * A firmware is a string with a letter for each model. Models `l` and `r` share a contract, other
 * small letters have one each, and a capital is an RBF_ANY_MODEL. A record's stamp is the letter of
 * the model that stored it. */
#include "left.h"
#include "rbf_models.h"
#include "require.h"

#include <ctype.h>
#include <limits.h>
#include <string.h>

#define MOST 8u
#define BANK_BYTES RBF_BANK_BYTES(left_slot_words, 4)

static uint8_t banks[2u * MOST][BANK_BYTES];
static unsigned operations, last_operation = UINT_MAX;

static bool read_bank(void *context, unsigned bank, uint32_t offset, void *bytes, size_t count) {
    (void)context;
    REQUIRE(offset + count <= BANK_BYTES, "a read past a bank's end");
    return memcpy(bytes, &banks[bank][offset], count) != NULL;
}

static bool program(void *context, unsigned bank, uint32_t offset, const void *bytes,
                    size_t count) {
    (void)context;
    return ++operations <= last_operation && memcpy(&banks[bank][offset], bytes, count) != NULL;
}

static bool erase(void *context, unsigned bank) {
    (void)context;
    return ++operations <= last_operation && memset(banks[bank], 0xFF, BANK_BYTES) != NULL;
}

static char names[MOST][2];
static rbf_export exports[MOST];
static rbf_unit_entry entries[MOST];
static rbf_models models[MOST];
static rbf_word slots[(MOST + 1u) * left_slot_words];
static rbf_port port;
static rbf_flash flash = {0, BANK_BYTES, 4, read_bank, program, erase, NULL};
static rbf_unit unit;
RBF_DEFINE_LINKED_(linked, RBF_EVERY_PART);

static uint32_t contract_checksum(char name) {
    return name == 'r' ? 'l' : (uint32_t)tolower(name);
}

static void boot(const char *firmware) {
    unit.linked = &linked;
    unit.port = &port;
    unit.flash = &flash;
    unit.entries = entries;
    unit.models = models;
    unit.count = strlen(firmware);
    unit.slots = slots;
    unit.slot_words = left_slot_words;
    unit.work_words = left_work_words;
    for (size_t i = 0; i < unit.count; i++) {
        names[i][0] = (char)tolower(firmware[i]);
        exports[i] = left_export;
        exports[i].name = names[i];
        exports[i].contract.checksum = contract_checksum(firmware[i]);
        if (isupper(firmware[i])) {
            exports[i].contract.text = NULL;
            exports[i].factory = NULL;
        }
        entries[i].exported = &exports[i];
        entries[i].work_words = left_work_words;
    }
    operations = 0;
    last_operation = UINT_MAX;
    rbf_models_start(&unit);
    REQUIRE(operations == 0, "starting wrote to flash");
}

static rbf_models *named(char name) {
    size_t index = 0;
    while (names[index][0] != name) {
        index++;
    }
    return &models[index];
}

static bool calibrate(char name) {
    const rbf_label label = {0, contract_checksum(name), {RBF_STAMP_KIND_CALIBRATION, 0, {name}}};
    const rbf_extent extent = left_export.factory_extent;
    memcpy(models->staged->words, left_export.factory, rbf_extent_words(extent) * sizeof *slots);
    REQUIRE(rbf_models_stage(named(name), extent) == RBF_DONE, "no model");
    return rbf_models_commit(named(name), &label) == RBF_DONE;
}

static void ship(const char *firmware, unsigned pairs, const char *calibrated) {
    memset(banks, 0xFF, sizeof banks);
    flash.bank_count = 2u * pairs;
    boot(firmware);
    for (; *calibrated != '\0'; calibrated++) {
        REQUIRE(calibrate(*calibrated), "no commit");
    }
}

/* For each model: whose record it runs, `-` for the factory model, `.` for none, `!` for a record
 * that it can't run, and `?` for damage. */
static const char *outcome(const char *firmware) {
    static char found[MOST + 1u];
    boot(firmware);
    memset(found, 0, sizeof found);
    for (size_t i = 0; i < unit.count; i++) {
        const rbf_models *each = &models[i];
        found[i] = each->trouble == RBF_TROUBLE_DAMAGED ? '?'
                   : each->trouble != RBF_TROUBLE_NONE  ? '!'
                   : each->origin == RBF_ORIGIN_FLASH   ? each->label.stamp.id[0]
                   : each->origin == RBF_ORIGIN_FACTORY ? '-'
                                                        : '.';
    }
    return found;
}

static void expect(const char *firmware, const char *wanted) {
    const char *found = outcome(firmware);
    if (strcmp(found, wanted) != 0) {
        fprintf(stderr, "%s runs %s, and should run %s\n", firmware, found, wanted);
        exit(1);
    }
}

static void check_updates(void) {
    static const struct {
        const char *shipped;
        unsigned pairs;
        const char *calibrated, *update, *wanted;
    } cases[] = {
        /* Reordered, and added. */
        {"lr", 2, "l", "rl", "-l"},
        {"lr", 2, "rl", "rl", "rl"},
        {"abcdefgh", 8, "abcdefh", "hgfedcba", "h-fedcba"},
        {"a", 3, "a", "bca", "--a"},
        {"ab", 1, "a", "ba", "-a"},
        /* Removed. */
        {"ab", 2, "ab", "b", "b"},
        {"ab", 2, "b", "a", "-"},
        /* Renamed: in place, moved, and to beyond the firmware's last place. */
        {"la", 3, "l", "ra", "!-"},
        {"ab", 3, "ab", "bc", "b!"},
        {"al", 2, "l", "r", "!"},
        {"la", 2, "l", "br", "-!"},
        /* With no contract. */
        {"AB", 2, "ab", "BA", "ba"},
        {"AB", 2, "a", "BA", ".a"},
        {"AB", 2, "ab", "ba", "ba"},
        {"ab", 2, "ab", "BA", "ba"},
        {"L", 2, "l", "r", "l"},
        {"L", 2, "l", "ar", "-l"},
        {"LB", 2, "l", "rb", "l-"},
        {"A", 2, "a", "bC", "!."},
        {"a", 2, "a", "B", "a"},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        ship(cases[i].shipped, cases[i].pairs, cases[i].calibrated);
        expect(cases[i].update, cases[i].wanted);
    }
}

static void check_saves_after_an_update(void) {
    ship("lr", 2, "l");
    boot("rl");
    REQUIRE(calibrate('r') && calibrate('r'), "no commit");
    expect("rl", "rl");
    expect("lr", "lr");

    /* A pair that says "no model" is still its model's, whatever was left in another. */
    ship("lr", 2, "lr");
    REQUIRE(rbf_models_revert(named('r')) == RBF_DONE, "no revert");
    expect("r", "-");
    expect("al", "-l");
}

/* Whichever bit decays, `l` says so or runs its record. It never runs the factory's in silence. */
static void check_decay(void) {
    ship("la", 2, "l");
    for (size_t bit = 0; bit < 8u * BANK_BYTES; bit++) {
        banks[0][bit / 8u] ^= 1u << bit % 8u;
        const char *found = outcome("al");
        /* With no length, nothing in a record can be found, and only its place is left. */
        const bool in_length = bit / 32u == 4u || bit / 32u == 5u || bit / 32u == 2u;
        REQUIRE(strcmp(found, "-?") == 0 || strcmp(found, "-l") == 0 ||
                    (in_length && strcmp(found, "?-") == 0),
                "decay was reported by the wrong model, or by none");
        banks[0][bit / 8u] ^= 1u << bit % 8u;
    }
}

/* `r` takes over the pair of `l`, and then gives it back. */
static void check_power_cuts(void) {
    bool was_cut = true;
    for (unsigned cut = 0; was_cut; cut++) {
        ship("la", 2, "la");
        boot("ar");
        last_operation = cut;
        const bool saved = calibrate('r');
        was_cut = operations > cut;
        expect("ar", saved ? "ar" : "a!");
        rbf_label label;
        REQUIRE(rbf_models_stored_label(named('r'), &label) &&
                    label.stamp.id[0] == (saved ? 'r' : 'l'),
                "the wrong label");
    }
    rbf_models_withdraw(named('r'));
    REQUIRE(rbf_models_live(named('r')) == NULL, "a withdrawn model stayed live");
    expect("la", "la");
}

static void check_standing_in(void) {
    rbf_label label;
    ship("ab", 2, "a");
    REQUIRE(!rbf_models_stored_label(named('b'), &label), "a label with no record");
    REQUIRE(rbf_models_use_factory(named('a')) == RBF_DONE, "no factory model");
    REQUIRE(rbf_models_save(named('a')) != RBF_DONE, "a stand-in was saved over a calibration");
    expect("ab", "a-");
}

int main(void) {
    check_updates();
    check_saves_after_an_update();
    check_decay();
    check_power_cuts();
    check_standing_in();
    return 0;
}
