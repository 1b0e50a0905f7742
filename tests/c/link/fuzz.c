/* libFuzzer's target. An input is a script for one unit: each step is an action byte, a length byte
 * and that many words. Most actions get their checksums right, so as to reach what lies behind. */
#include "require.h"
#include "unit.h"

#include "rbf_crc.h"
#include "rbf_kernel.h"

#include <string.h>

#define LONGEST_SOAK 8u

/* A lower action byte is the kind of the connection's next request. */
enum {
    SEND_BYTES = 20,
    SEND_PACKET,
    STAGE_WITH_CHECKSUM,
    OVERWRITE_BANK,
    OVERWRITE_BANK_WITH_CHECKSUM,
    PLAN_CUT,
    BOOT,
    TOGGLE_LOCK,
    INSTALL,
    INSTALL_WITH_CHECKSUM,
    ACTIONS
};

typedef union {
    uint32_t words[RBF_BODY_WORDS];
    rbf_body body;
} argument;

/* The linker puts the __wrap_ functions between the library and the kernel. */

static struct {
    bool accepted;
    size_t words;
    rbf_word image[SLOT_WORDS]; /* as it was validated, and has learned since */
} validated[2];

rbf_opener __real_rbf_open_linked;
rbf_status __real_rbf_any_predict(const rbf_model *, const rbf_word *, rbf_word *, rbf_word *);
rbf_updater __real_rbf_rules_update;
rbf_status __real_rbf_lms(rbf_model *, float, const float *, const float *, const rbf_word *);
rbf_status __real_rbf_lms_fixed(rbf_model *, int32_t, const int32_t *, const int32_t *,
                                const rbf_word *);

static size_t slot_of(const rbf_word *image) {
    return image != unit.slots;
}

static void validate(const rbf_word *image, size_t words) {
    const size_t slot = slot_of(image);
    rbf_model fresh;
    REQUIRE(words <= SLOT_WORDS, "an image longer than its slot");
    validated[slot].accepted =
        __real_rbf_open_linked(unit.linked->kernels, &fresh, image, words) == RBF_OK;
    validated[slot].words = words;
    memcpy(validated[slot].image, image, words * sizeof *image);
}

static void require_validated(const rbf_model *model) {
    const size_t slot = slot_of(model->image);
    const size_t bytes = validated[slot].words * sizeof(rbf_word);
    REQUIRE(validated[slot].accepted && memcmp(validated[slot].image, model->image, bytes) == 0,
            "the device ran a model that it had not validated");
}

rbf_status __wrap_rbf_open_linked(const rbf_kernel *const *kernels, rbf_model *model,
                                  const rbf_word *image, size_t words) {
    validate(image, words);
    return __real_rbf_open_linked(kernels, model, image, words);
}

rbf_status __wrap_rbf_any_predict(const rbf_model *model, const rbf_word *inputs, rbf_word *outputs,
                                  rbf_word *work) {
    require_validated(model);
    return __real_rbf_any_predict(model, inputs, outputs, work);
}

static rbf_status after_update(const rbf_model *model, rbf_status status) {
    if (status == RBF_OK) {
        validate(model->image, validated[slot_of(model->image)].words);
    }
    require_validated(model);
    return status;
}

rbf_status __wrap_rbf_rules_update(const rbf_rules *rules, rbf_model *model,
                                   const rbf_learner *learner, const rbf_word *outputs,
                                   const rbf_word *targets, rbf_word *work) {
    require_validated(model);
    return after_update(model,
                        __real_rbf_rules_update(rules, model, learner, outputs, targets, work));
}

/* A request to measure calls the rules directly. */

rbf_rule_update *__real_rbf_rules_direct(const rbf_rules *, const rbf_model *, rbf_rule);
static rbf_rule_update *direct_update;

static rbf_status watch_direct_update(rbf_model *model, const rbf_learner *learner,
                                      const rbf_word *outputs, const rbf_word *targets,
                                      rbf_word *work) {
    require_validated(model);
    return after_update(model, direct_update(model, learner, outputs, targets, work));
}

rbf_rule_update *__wrap_rbf_rules_direct(const rbf_rules *rules, const rbf_model *model,
                                         rbf_rule rule) {
    direct_update = __real_rbf_rules_direct(rules, model, rule);
    return direct_update != NULL ? watch_direct_update : NULL;
}

rbf_status __wrap_rbf_lms(rbf_model *model, float rate, const float *outputs, const float *targets,
                          const rbf_word *work) {
    require_validated(model);
    return after_update(model, __real_rbf_lms(model, rate, outputs, targets, work));
}

rbf_status __wrap_rbf_lms_fixed(rbf_model *model, int32_t rate, const int32_t *outputs,
                                const int32_t *targets, const rbf_word *work) {
    require_validated(model);
    return after_update(model, __real_rbf_lms_fixed(model, rate, outputs, targets, work));
}

static void shorten_soak(rbf_soak_body *soak) {
    if (soak->count <= RBF_LONGEST_SOAK) {
        soak->count %= LONGEST_SOAK;
    }
}

static void send_packet(const argument *given, size_t words) {
    rbf_packet packet = {.body_words = words > 2u ? (uint32_t)words - 2u : 0u};
    memcpy(&packet, given, sizeof *given);
    if (packet.kind == RBF_KIND_SOAK) {
        shorten_soak(&packet.body.soak);
    }
    unit_send(&packet);
}

static void stage_with_checksum(rbf_stage_body *stage) {
    const size_t words =
        rbf_extent_words((rbf_extent){stage->image_words, stage->description_bytes});
    stage->checksum = rbf_crc(0, unit.models->staged->words, words <= SLOT_WORDS ? words : 0);
    unit_request(RBF_KIND_STAGE, stage, 3);
}

/* The checksum's place is of no other use, so it chooses the bank. */
static void overwrite_bank(const argument *given, bool with_checksum) {
    uint32_t bank[RBF_BODY_WORDS];
    memcpy(bank, given, sizeof bank);
    const size_t words = rbf_extent_words((rbf_extent){bank[4], bank[5]});
    if (with_checksum && words <= RBF_BODY_WORDS - 6u) {
        bank[1] = rbf_crc(0, &bank[2], 4u + words);
    }
    memcpy(chip.bytes[given->words[1] % 2u], bank, sizeof bank);
    unit_boot();
}

/* An update's fourth word is its length, so a shorter one there gives any count of bytes. */
static void install(argument *given, size_t words, bool with_checksum) {
    const uint32_t count = given->words[3] < 4u * words ? given->words[3] : 4u * (uint32_t)words;
    if (with_checksum && count >= 8u) {
        given->words[3] = count;
        given->words[1] = rbf_crc_bytes(0, &given->words[2], count - 8u);
    }
    const rbf_slot *live = rbf_models_live_slot(unit.models);
    const unsigned operations = chip.operations;
    const rbf_install_status status = unit_install(given, count);
    REQUIRE(status == RBF_INSTALL_OK ||
                (live == rbf_models_live_slot(unit.models) &&
                 (chip.operations == operations || status == RBF_INSTALL_NOT_STORED)),
            "an update that was refused changed the unit");
    REQUIRE(!unit.models->staged->valid || status < RBF_INSTALL_UNSUPPORTED,
            "an update was left for a host to commit");
}

static void act(unsigned action, argument *given, size_t words) {
    switch (action) {
    case SEND_BYTES:
        rbf_unit_poll(&unit, (const uint8_t *)given, words * sizeof(uint32_t));
        break;
    case SEND_PACKET:
        send_packet(given, words);
        break;
    case STAGE_WITH_CHECKSUM:
        stage_with_checksum(&given->body.stage);
        break;
    case OVERWRITE_BANK:
    case OVERWRITE_BANK_WITH_CHECKSUM:
        overwrite_bank(given, action == OVERWRITE_BANK_WITH_CHECKSUM);
        break;
    case PLAN_CUT:
        flash_power_on(&chip);
        flash_plan_cut(&chip, given->words[0] % (RECORD_WORDS + 24u) + 1u,
                       (tear)(given->words[1] % TEARS));
        break;
    case BOOT:
        unit_boot();
        break;
    case TOGGLE_LOCK:
        rbf_unit_set_access(&unit, unit.link->locked ? RBF_OPEN : RBF_LOCKED);
        break;
    case INSTALL:
    case INSTALL_WITH_CHECKSUM:
        install(given, words, action == INSTALL_WITH_CHECKSUM);
        break;
    case RBF_KIND_SOAK:
        shorten_soak(&given->body.soak);
        /* fall through */
    default:
        unit_request((rbf_kind)action, given, words);
    }
}

static void serve_the_application(void) {
    static const rbf_word inputs[RBF_LINK_MOST_INPUTS];
    rbf_word outputs[RBF_LINK_MOST_OUTPUTS], work[WORK_WORDS];
    if (rbf_models_live(unit.models) != NULL) {
        __wrap_rbf_any_predict(rbf_models_live(unit.models), inputs, outputs, work);
    }
}

static size_t words_in(const uint8_t *step) {
    return step[1] % (RBF_BODY_WORDS + 1u);
}

/* Where the step at `start` ends. The last may be cut short. */
static size_t step_end(const uint8_t *script, size_t size, size_t start) {
    const size_t end = start + 2u <= size ? start + 2u + 4u * words_in(&script[start]) : size;
    return end < size ? end : size;
}

static size_t step_around(const uint8_t *script, size_t size, size_t place) {
    size_t start = 0;
    while (step_end(script, size, start) <= place) {
        start = step_end(script, size, start);
    }
    return start;
}

int LLVMFuzzerTestOneInput(const uint8_t *script, size_t size) {
    flash_fill(&chip, UINT32_MAX);
    unit_boot();
    for (size_t start = 0; start + 2u <= size; start = step_end(script, size, start)) {
        argument given = {{0}};
        memcpy(&given, &script[start + 2u], step_end(script, size, start) - start - 2u);
        act(script[start] % ACTIONS, &given, words_in(&script[start]));
        serve_the_application();
        unit_sample();
    }
    return 0;
}

size_t LLVMFuzzerMutate(uint8_t *script, size_t size, size_t most);

/* Changing bytes seldom gives requests a new order, so one mutation in four repeats a whole step
 * somewhere else. */
size_t LLVMFuzzerCustomMutator(uint8_t *script, size_t size, size_t most, unsigned seed) {
    uint8_t step[2u + sizeof(argument)];
    if (seed % 4u != 0 || size == 0 || size + sizeof step > most) {
        return LLVMFuzzerMutate(script, size, most);
    }
    const size_t from = step_around(script, size, (seed >> 2) % size);
    const size_t to = step_around(script, size, (seed >> 16) % size);
    const size_t length = step_end(script, size, from) - from;
    memcpy(step, &script[from], length);
    memmove(&script[to + length], &script[to], size - to);
    memcpy(&script[to], step, length);
    return size + length;
}
