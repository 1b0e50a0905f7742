/* Damages a sound image at random, and runs whatever rbf_open accepts on arbitrary words.
 * Usage: fuzz ROUNDS < IMAGE. Every array is of just the promised size, for the sanitizers. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "../src/rbf_any.h" /* beside the kernel's `include` */

#define MAX_WORDS 4096
#define REQUIRE(condition) ((condition) ? (void)0 : (fputs(#condition "\n", stderr), exit(1)))

static uint32_t draw(void) {
    static uint64_t seed = 1;
    seed = seed * 6364136223846793005u + 1442695040888963407u;
    return (uint32_t)(seed >> 32);
}

/* Wild, extreme, or a float near 1. */
static uint32_t any_word(uint32_t wildness) {
    static const uint32_t EDGES[] = {0,          1,          0x80000000, 0x7FFFFFFF,
                                     0xFFFFFFFF, 0x7F7FFFFF, 0x7F800000, 0x001FFFFF};
    if (draw() % 16 >= wildness) {
        return 0x3E800000 + draw() % 0x1000000;
    }
    return draw() % 2 ? draw() : EDGES[draw() % 8];
}

static rbf_word *any_words(size_t count) {
    const uint32_t wildness = draw() % 2 ? draw() % 17 : 0;
    rbf_word *words = malloc(count * sizeof *words);
    for (size_t i = 0; i < count; i++) {
        words[i].bits = any_word(wildness);
    }
    return words;
}

static bool all_finite(const rbf_model *model, const rbf_word *words, size_t count) {
    bool finite = true;
    while (model->arithmetic == RBF_FLOAT32 && count--) {
        finite &= (words[count].bits & 0x7F800000) != 0x7F800000;
    }
    return finite;
}

/* Tells whether the update was made. */
static bool exercise(rbf_model *model) {
    const size_t parameter_bytes = model->parameter_words * sizeof(rbf_word);
    rbf_learner learner = {
        (rbf_rule)(draw() % 5 + (draw() % 2 ? RBF_GUARDED : 0)), {any_word(4)}, NULL};
    learner.state = any_words(rbf_state_words(model, learner.rule));
    rbf_word *inputs = any_words(model->inputs), *sample = any_words(model->channels);
    rbf_word *outputs = any_words(model->outputs), *targets = any_words(model->outputs);
    rbf_word *work = any_words(model->work_words), *learned = any_words(model->parameter_words);
    const rbf_word *before = model->parameters;

    rbf_make_learnable(model, learned);
    rbf_output_spans(model->arithmetic == RBF_FIXED ? &rbf_every_rule_table : &rbf_every_rule,
                     model, outputs, work);
    rbf_shift(model, inputs, sample);
    rbf_status predicted = rbf_any_predict(model, inputs, outputs, work);
    if (model->history_words) {
        /* The first step signs the history, so that the second trusts any words after that. */
        rbf_word *history = any_words(model->history_words);
        (void)rbf_any_step(model, history, sample, outputs, work);
        history[1 + draw() % (model->history_words - 1u)].bits = any_word(16);
        predicted = rbf_any_step(model, history, sample, outputs, work);
        free(history);
    }
    const bool updated = rbf_any_update(model, &learner, outputs, targets, work) == RBF_OK;
    REQUIRE(predicted <= RBF_BAD_SAMPLE && all_finite(model, outputs, model->outputs));
    REQUIRE(all_finite(model, learned, model->parameter_words));
    REQUIRE(updated ? predicted != RBF_BAD_SAMPLE : !memcmp(learned, before, parameter_bytes));

    rbf_word *const arrays[] = {learner.state, inputs, sample, outputs, targets, work, learned};
    for (size_t i = 0; i < sizeof arrays / sizeof *arrays; i++) {
        free(arrays[i]);
    }
    return updated;
}

static void damage(rbf_word *image, size_t count) {
    for (uint32_t left = count ? draw() % 4 : 0; left; left--) {
        rbf_word *word = &image[draw() % (draw() % 4 || count < 3 ? count : 3)];
        word->bits = draw() % 2 ? any_word(16) : word->bits ^ 1u << draw() % 32;
    }
}

int main(int argc, char *const argv[]) {
    static rbf_word sound[MAX_WORDS];
    const size_t sound_count = fread(sound, sizeof *sound, MAX_WORDS / 2, stdin);
    unsigned refused = 0, updated = 0;
    for (long left = argc > 1 ? atol(argv[1]) : 0; left; left--) {
        const size_t count = draw() % 8 ? sound_count : draw() % (2 * sound_count);
        rbf_word *image = memcpy(malloc(count * sizeof *image), sound, count * sizeof *image);
        rbf_model model;
        damage(image, count);
        if (rbf_any_open(&model, image, count) == RBF_OK) {
            updated += exercise(&model);
        } else {
            refused++;
            REQUIRE(rbf_any_predict(&model, sound, sound, sound) == RBF_BAD_MODEL);
        }
        free(image);
    }
    printf("%u %u\n", refused, updated);
    return 0;
}
