/* An interrupt before every store to memory, all through uploads and commits. A timer would hardly
 * ever hit the few instructions of the switch, so clang's -fsanitize-coverage=trace-stores calls
 * the handler. Takes two records' files, and prints the number of interrupts. */
#include "require.h"
#include "unit.h"

#include "rbf_crc.h"
#include "rbf_kernel.h"

#include <string.h>

#define UNTRACED __attribute__((no_sanitize("coverage")))

static record records[2];
static rbf_word answers[2];
static const record *serving, *committing;
static bool enabled;
static unsigned long interrupts;

static rbf_word predict(const rbf_model *model) {
    static const rbf_word inputs[RBF_LINK_MOST_INPUTS];
    rbf_word outputs[RBF_LINK_MOST_OUTPUTS], work[WORK_WORDS];
    REQUIRE(rbf_any_predict(model, inputs, outputs, work) <= RBF_OUT_OF_RANGE, "no prediction");
    return outputs[0];
}

static void handle_interrupt(void) {
    interrupts++;
    if (committing != NULL && unit_serves(committing)) {
        serving = committing;
    }
    REQUIRE(unit_serves(serving), "an interrupt saw neither the old model nor the new one");
    REQUIRE(serving == NULL ||
                predict(rbf_models_live(unit.models)).bits == answers[serving - records].bits,
            "an interrupt predicted with a mixture of models");
}

#define INTERRUPT_ON_STORE(bytes)                                                                  \
    UNTRACED void __sanitizer_cov_store##bytes(void *address) {                                    \
        (void)address;                                                                             \
        if (enabled) {                                                                             \
            enabled = false;                                                                       \
            handle_interrupt();                                                                    \
            enabled = true;                                                                        \
        }                                                                                          \
    }
INTERRUPT_ON_STORE(1)
INTERRUPT_ON_STORE(2)
INTERRUPT_ON_STORE(4)
INTERRUPT_ON_STORE(8)
INTERRUPT_ON_STORE(16)

static void ask(rbf_kind kind, const void *body, size_t words) {
    enabled = true;
    REQUIRE(unit_request(kind, body, words) == (kind | RBF_REPLY_BIT), "a request was refused");
    enabled = false;
}

static void push(const record *model) {
    const size_t words = rbf_extent_words(model->extent);
    const rbf_stage_body stage = {model->extent.image_words, model->extent.description_bytes,
                                  rbf_crc(0, model->words, words)};
    rbf_write_body write = {.region = RBF_REGION_STAGED};
    memcpy(write.data, model->words, words * sizeof(rbf_word));
    ask(RBF_KIND_HELLO, "", 0);
    ask(RBF_KIND_WRITE, &write, 2u + words);
    ask(RBF_KIND_STAGE, &stage, 3);
    committing = model;
    ask(RBF_KIND_COMMIT, "", 0);
    committing = NULL;
    REQUIRE(serving == model, "no interrupt saw the new model");
}

int main(int count, char **paths) {
    REQUIRE(count == 3, "name two records");
    for (size_t i = 0; i < 2; i++) {
        rbf_model model;
        records[i] = read_record(paths[i + 1]);
        rbf_any_open(&model, records[i].words, records[i].extent.image_words);
        answers[i] = predict(&model);
    }
    unit_boot();
    for (size_t i = 0; i < 4; i++) {
        push(&records[i % 2]);
    }
    printf("%lu\n", interrupts);
    return 0;
}
