/* One thread publishes two models in turn, and scribbles over each slot that it gets back. Another
 * predicts, and gives way in the middle of each visit. Takes two records' files. */
#define _POSIX_C_SOURCE 200809L
#include "require.h"
#include "unit.h"

#include <pthread.h>
#include <string.h>

#define VISITS 300u

static record records[2];
static unsigned visits;

static bool holds(const rbf_slot *slot, const record *model) {
    return slot->valid && slot->extent.image_words == model->extent.image_words &&
           memcmp(slot->model.image, model->words, 4u * model->extent.image_words) == 0;
}

static void *visit(void *unused) {
    while (__atomic_add_fetch(&visits, 1, __ATOMIC_SEQ_CST) < VISITS) {
        const rbf_slot *slot = rbf_models_enter(unit.models);
        const record *found = &records[holds(slot, &records[1])];
        unit_give_way();
        REQUIRE(holds(slot, found), "a model changed under the core that was running it");
        rbf_models_leave(unit.models);
    }
    return unused;
}

static void publish(const record *model) {
    memcpy(unit.models->staged->words, model->words, sizeof model->words);
    REQUIRE(rbf_models_stage(unit.models, model->extent) == RBF_DONE, "a record is not a model");
    REQUIRE(rbf_models_publish(unit.models) == RBF_DONE, "a model was not published");
    memset(unit.models->staged->words, 0xA5, sizeof model->words);
}

int main(int count, char **paths) {
    pthread_t other_core;
    REQUIRE(count == 3, "name two records");
    records[0] = read_record(paths[1]);
    records[1] = read_record(paths[2]);
    unit_boot();
    publish(&records[0]);
    REQUIRE(pthread_create(&other_core, NULL, visit, NULL) == 0, "no thread");
    for (unsigned turn = 1; __atomic_load_n(&visits, __ATOMIC_SEQ_CST) < VISITS; turn++) {
        publish(&records[turn % 2u]);
        unit_give_way();
    }
    return pthread_join(other_core, NULL);
}
