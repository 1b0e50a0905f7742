/* Takes a script for one unit: each step is a word, and some are followed by an update's file.
 * It prints what the steps find, and holds every install to the promises of rbf_unit.h. */
#include "require.h"
#include "unit.h"

#include "rbf_service.h"

#include <string.h>

#define LONGEST_EXTENSION 256u

/* All that a refusal must leave alone. */
typedef struct {
    flash_chip chip;
    rbf_models models;
    rbf_word live[SLOT_WORDS];
} holdings;

static update_file file;

static void note(holdings *held) {
    memcpy(&held->chip, &chip, sizeof chip);
    memcpy(&held->models, unit.models, sizeof held->models);
    memset(&held->models.views[!held->models.live], 0, sizeof(rbf_slot)); /* the staging slot */
    memcpy(held->live, rbf_models_live_slot(unit.models)->words, sizeof held->live);
}

static bool still_holds(const holdings *before) {
    static holdings after;
    note(&after);
    return memcmp(before, &after, sizeof after) == 0;
}

static rbf_install_status install(size_t count) {
    static holdings before;
    rbf_update_summary summary;
    note(&before);
    const uint32_t connection = unit.link->connection;
    const rbf_install_status foreseen = rbf_unit_inspect(&unit, file.bytes, count, &summary);
    REQUIRE(still_holds(&before) && unit.link->connection == connection, "a look changed the unit");

    const rbf_install_status status = unit_install(file.bytes, count);
    REQUIRE(foreseen == (status < RBF_INSTALL_UNSUPPORTED ? status : RBF_INSTALL_OK) ||
                (foreseen == RBF_INSTALL_OK && status == RBF_INSTALL_TOO_BIG),
            "a look and an install disagree");
    if (status == RBF_INSTALL_NOT_STORED) {
        memcpy(&before.chip, &chip, sizeof chip); /* It may have used the spare bank. */
    }
    if (status != RBF_INSTALL_OK || summary.installed) {
        REQUIRE(still_holds(&before), "a refusal or a repeat changed the unit");
    }
    return status;
}

static void install_whole(void) {
    printf("%d\n", install(file.count));
}

static void inspect(void) {
    rbf_update_summary found;
    const rbf_install_status status = rbf_unit_inspect(&unit, file.bytes, file.count, &found);
    printf("%d,%s,%.24s,%d,%d\n", status, found.model != NULL ? found.model->name : "",
           found.stamp.id, found.forced, found.installed);
}

static void damage_every_way(void) {
    size_t tried = 0;
    for (size_t bit = 0; bit < 8u * file.count; bit++, tried++) {
        file.bytes[bit / 8u] ^= 1u << bit % 8u;
        REQUIRE(install(file.count) == RBF_INSTALL_DAMAGED, "a flipped bit went unnoticed");
        file.bytes[bit / 8u] ^= 1u << bit % 8u;
    }
    const uint8_t paddings[] = {0x00, 0xFF, 0x1A};
    for (size_t i = 0; i < sizeof paddings; i++) {
        memset(&file.bytes[file.count], paddings[i], LONGEST_EXTENSION);
        for (size_t count = i == 0 ? 0 : file.count; count <= file.count + LONGEST_EXTENSION;
             count++) {
            if (count != file.count) {
                REQUIRE(install(count) == RBF_INSTALL_DAMAGED, "a wrong length went unnoticed");
                tried++;
            }
        }
    }
    printf("%zu\n", tried);
}

static record live_record(void) {
    const rbf_slot *live = rbf_models_live_slot(unit.models);
    record copy = {live->extent, {{0}}};
    memcpy(copy.words, live->words, rbf_extent_words(live->extent) * sizeof(rbf_word));
    return copy;
}

static void cut_everywhere(void) {
    const flash_chip before = chip;
    const record old = live_record();
    const rbf_label old_label = unit.models->label;
    REQUIRE(install(file.count) == RBF_INSTALL_OK, "an install failed with the power on");
    const record new = live_record();
    const rbf_label new_label = unit.models->label;
    for (unsigned cuts = 0;; cuts++) {
        chip = before;
        unit_boot();
        flash_plan_cut(&chip, cuts / TEARS + 1u, (tear)(cuts % TEARS));
        const bool done = install(file.count) == RBF_INSTALL_OK;
        if (!flash_was_cut(&chip)) {
            flash_power_on(&chip);
            printf("%u\n", cuts);
            return;
        }
        unit_boot();
        REQUIRE(unit_serves(done ? &new : &old) &&
                    memcmp(&unit.models->label, done ? &new_label : &old_label, sizeof old_label) ==
                        0,
                "a cut left another model than the install reported");
        REQUIRE(install(file.count) == RBF_INSTALL_OK, "a retry after a cut was refused");
        REQUIRE(!done || chip.operations == 0, "a retry wore the flash for nothing");
        unit_boot();
        REQUIRE(unit_serves(&new), "a retry after a cut was lost");
    }
}

/* As a firmware update does: the file's model is compiled in, with its contract. */
static void upload_firmware(void) {
    static rbf_word words[sizeof file.bytes / sizeof(rbf_word)];
    rbf_model model;
    memcpy(words, file.bytes, sizeof words);
    model_export.factory = &words[19];
    model_export.factory_extent = (rbf_extent){words[5].bits, words[6].bits};
    rbf_any_open(&model, model_export.factory, words[5].bits);
    model_export.contract = (rbf_contract){
        "", 0, words[8].bits, model.arithmetic, model.channels, model.inputs, model.outputs};
    unit_boot();
}

static void tell_stamp(void) {
    printf("%.24s.\n", unit.models->label.stamp.id);
}

static void lock(void) {
    rbf_unit_set_access(&unit, RBF_LOCKED);
}

static bool refuse(void *context, const rbf_export *model, const rbf_model *candidate) {
    (void)context, (void)model, (void)candidate;
    return false;
}

static void accept_nothing(void) {
    unit.port->accepts = refuse;
}

static void use_factory(void) {
    REQUIRE(rbf_models_use_factory(unit.models) == RBF_DONE, "there is no factory model");
}

static void remove_flash(void) {
    unit.flash->bank_count = 0;
}

static void shrink_banks(void) {
    unit.flash->bank_bytes = 128;
}

static void fail_flash(void) {
    flash_plan_cut(&chip, 1, TEAR_ALL);
}

/* Of the second record that was stored. */
static void decay(void) {
    chip.bytes[1][40] ^= 1u;
    unit_boot();
    REQUIRE(unit.models->trouble == RBF_TROUBLE_DAMAGED, "no record decayed");
}

static void store_unstamped(void) {
    const record live = live_record();
    REQUIRE(unit_commit(live.words, live.extent), "a commit failed");
}

static void store_unfinished(void) {
    static const rbf_label label = {0, 0, {RBF_STAMP_KIND_NONE, 1800000000u, "20270115-080000"}};
    const record live = live_record();
    memcpy(unit.models->staged->words, live.words,
           rbf_extent_words(live.extent) * sizeof *live.words);
    REQUIRE(rbf_models_stage(unit.models, live.extent) == RBF_DONE, "a record is not a model");
    REQUIRE(rbf_models_commit(unit.models, &label) == RBF_DONE, "a commit failed");
}

static void learn_and_save(void) {
    static rbf_word work[WORK_WORDS];
    static const rbf_word inputs[RBF_LINK_MOST_INPUTS], reference = {.real = 1.0f};
    static const rbf_service_config config = {
        .learner = {.rule = RBF_NLMS, .rate = {.real = 0.5f}},
        .work = work,
        .learn_out_of_range = true,
    };
    static rbf_service service;
    rbf_service_init(&service, &config, unit.models, unit.link, 0);
    REQUIRE(rbf_service_learn(&service, inputs, &reference) == RBF_SERVICE_LEARNED &&
                rbf_service_save(&service, 0),
            "nothing was learned");
}

static void greet(void) {
    unit_request(RBF_KIND_HELLO, "", 0);
}

static void hold(void) {
    unit_request(RBF_KIND_HOLD, &(rbf_hold_body){1}, 1);
}

static void write_staged(void) {
    unit_request(RBF_KIND_WRITE, &(rbf_write_body){.region = RBF_REGION_STAGED}, 3);
}

static void tell_if_served(uint8_t reply) {
    puts(reply == 0 || reply == RBF_KIND_REFUSED ? "refused" : "served");
}

static void check(void) {
    tell_if_served(unit_request(RBF_KIND_CHECK, "", 0));
}

static void commit(void) {
    tell_if_served(unit_request(RBF_KIND_COMMIT, "", 0));
}

static const struct {
    const char *word;
    void (*act)(void);
    bool takes_file;
} steps[] = {
    {"install", install_whole, true},
    {"inspect", inspect, true},
    {"damage", damage_every_way, true},
    {"cut", cut_everywhere, true},
    {"firmware", upload_firmware, true},
    {"boot", unit_boot, false},
    {"stamp", tell_stamp, false},
    {"lock", lock, false},
    {"accept-nothing", accept_nothing, false},
    {"use-factory", use_factory, false},
    {"remove-flash", remove_flash, false},
    {"shrink-banks", shrink_banks, false},
    {"fail-flash", fail_flash, false},
    {"decay", decay, false},
    {"store-unstamped", store_unstamped, false},
    {"store-unfinished", store_unfinished, false},
    {"learn", learn_and_save, false},
    {"greet", greet, false},
    {"hold", hold, false},
    {"write", write_staged, false},
    {"check", check, false},
    {"commit", commit, false},
};

int main(int count, char **words) {
    flash_fill(&chip, UINT32_MAX);
    unit_boot();
    for (int next = 1; next < count; next++) {
        size_t i = 0;
        while (strcmp(steps[i].word, words[next]) != 0) {
            i++;
            REQUIRE(i < sizeof steps / sizeof *steps, "there is no such step");
        }
        if (steps[i].takes_file) {
            file = read_update(words[++next]);
        }
        steps[i].act();
    }
    return 0;
}
