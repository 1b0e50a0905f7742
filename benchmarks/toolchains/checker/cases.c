/* Runs the cases that flags.py writes, and prints a checksum of all the bits of each. */
#include "../src/rbf_any.h" /* beside the kernel's `include` */
#include "machine.h"

#include "cases.h" /* CASES, CASE_COUNT and MOST_WORDS */

static const uint32_t *next = CASES;
static uint32_t checksum;
static rbf_word image[MOST_WORDS], parameters[MOST_WORDS], state[MOST_WORDS], work[MOST_WORDS];

static uint32_t take_word(void) {
    return read_constant(next++);
}

static size_t take_array(rbf_word *words) {
    const size_t count = (size_t)take_word();
    for (size_t i = 0; i < count; i++) {
        words[i].bits = take_word();
    }
    return count;
}

static void add_word(uint32_t word) {
    checksum = (checksum << 5 | checksum >> 27) * 31u + word;
}

static void add_array(const rbf_word *words, size_t count) {
    for (size_t i = 0; i < count; i++) {
        add_word(words[i].bits);
    }
}

static void learn_sample(rbf_model *model, const rbf_learner *learner, rbf_word *history,
                         const rbf_word *sample) {
    rbf_word outputs[4];
    rbf_status status = rbf_any_step(model, history, sample, outputs, work);
    if (status != RBF_BAD_SAMPLE &&
        rbf_any_update(model, learner, outputs, sample + model->channels, work) != RBF_OK) {
        status = RBF_UPDATE_REFUSED;
    }
    add_array(outputs, model->outputs);
    add_word(status);
}

/* False if the library refused the model. */
static bool run_case(void) {
    static rbf_word history[32];
    rbf_model model;
    rbf_learner learner;
    const bool opened = rbf_any_open(&model, image, take_array(image)) == RBF_OK;
    learner.rule = (rbf_rule)take_word();
    learner.rate.bits = take_word();
    learner.state = state;
    const size_t state_words = take_array(state);
    rbf_make_learnable(&model, parameters);
    rbf_restart(history);
    checksum = 0;
    for (uint32_t left = take_word(); left; left--) {
        rbf_word sample[12];
        take_array(sample);
        if (opened) {
            learn_sample(&model, &learner, history, sample);
        }
    }
    add_array(parameters, (size_t)model.parameter_words);
    add_array(state, state_words);
    return opened;
}

static void print_result(bool accepted, uint32_t result) {
    for (int shift = 28; shift >= 0; shift -= 4) {
        print_character(accepted ? "0123456789abcdef"[result >> shift & 15] : '-');
    }
    print_character('\n');
}

/* From the exports, each of which has a prediction of its own. */
bool fixed_self_test(void);
bool float32_self_test(void);
bool line_self_test(void), decades_self_test(void), mapped_self_test(void), wrapped_self_test(void);

void run_cases(void) {
    for (int index = 0; index < CASE_COUNT; index++) {
        const bool opened = run_case();
        print_result(opened, checksum);
    }
    print_result(fixed_self_test(), 0);
#ifdef RBF_FIXED_ONLY
    print_result(false, 0);
#else
    print_result(float32_self_test(), 0);
#endif
    print_result(line_self_test(), 0);
    print_result(decades_self_test(), 0);
    print_result(mapped_self_test(), 0);
    print_result(wrapped_self_test(), 0);
}
