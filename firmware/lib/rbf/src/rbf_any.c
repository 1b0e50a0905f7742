/* One entry for every version, arithmetic and rule. */
#include "rbf_fixed.h"
#include "rbf_rule.h"
#include "rbf_signal_path.h"

#define LIST_RULE(name) &rbf_##name##_rule,
static const rbf_descriptor *const RULES[] = {RBF_EACH_RULE(LIST_RULE)};
#define RULE_COUNT (sizeof RULES / sizeof *RULES)

#define PROBES 32u

static rbf_word word_difference(const rbf_model *model, rbf_word a, rbf_word b) {
    return EITHER(model, (rbf_word){.integer = saturate((int64_t)a.integer - b.integer)},
                  (rbf_word){.real = a.real - b.real});
}

rbf_status rbf_any_open(rbf_model *model, const rbf_word *image, size_t words) {
    if (words < HEADER_WORDS ||
        !(image[0].bits == MAGIC_OF_VERSION(2) || flags_of(image) & FLAG_PATH)) {
        return rbf_open(model, image, words);
    }
    model->arithmetic = flags_of(image) & FLAG_FIXED;
    return EITHER(model, rbf_open_path_fixed, rbf_open_path)(model, image, words);
}

rbf_status rbf_any_predict(const rbf_model *model, const rbf_word *inputs, rbf_word *outputs,
                           rbf_word *work) {
    return EITHER(model, rbf_predict_fixed(model, &inputs->integer, &outputs->integer, work),
                  rbf_predict(model, &inputs->real, &outputs->real, work));
}

rbf_status rbf_any_step(const rbf_model *model, rbf_word *history, const rbf_word *sample,
                        rbf_word *outputs, rbf_word *work) {
    return EITHER(model, rbf_step_fixed(model, history, &sample->integer, &outputs->integer, work),
                  rbf_step(model, history, &sample->real, &outputs->real, work));
}

/* `share` / 2^16 of the way along an input's range. */
static rbf_word probe(const rbf_model *model, const rbf_word *row, uint32_t share) {
    const rbf_word low = row[0], high = row[1];
    return EITHER(model, (rbf_word){.bits = low.bits + scale_down(high.bits - low.bits, share)},
                  (rbf_word){.real = low.real + (high.real - low.real) * ((float)share / 65536)});
}

/* A Latin hypercube: each feature takes each of its levels once, in an order of its own. */
void rbf_any_spans(const rbf_model *model, rbf_word *spans, rbf_word *work) {
    rbf_word features[RBF_MAX_INPUTS], outputs[RBF_MAX_OUTPUTS], lows[RBF_MAX_OUTPUTS];
    const bool fixed = model->arithmetic == RBF_FIXED;
    for (uint32_t i = 0; i < PROBES; i++) {
        for (uint32_t d = 0; d < model->features; d++) {
            const uint32_t level = (i * (10 * d + 1) + 7 * d) % PROBES;
            const uint32_t share = level * UINT32_C(0xFFFF) / (PROBES - 1);
            features[d] = probe(model, input_table(model) + INPUT_WORDS * d, share);
        }
        (void)EITHER(model, rbf_network_fixed, rbf_network)(model, features, outputs, work);
        for (uint32_t o = 0; o < model->outputs; o++) {
            const int32_t rank = rank_of(fixed, outputs[o]);
            lows[o] = i && rank_of(fixed, lows[o]) < rank ? lows[o] : outputs[o];
            spans[o] = i && rank < rank_of(fixed, spans[o]) ? spans[o] : outputs[o];
        }
    }
    for (uint32_t o = 0; o < model->outputs; o++) {
        spans[o] = word_difference(model, spans[o], lows[o]);
    }
}

static const rbf_descriptor *descriptor_of(rbf_rule rule) {
    const size_t number = (size_t)rule & ~(size_t)RBF_GUARDED;
    return number < RULE_COUNT ? RULES[number] : NULL;
}

/* NULL unless the rule exists in the model's arithmetic. */
static const rbf_implementation *implementation_of(const rbf_model *model, rbf_rule rule) {
    const rbf_descriptor *descriptor = descriptor_of(rule);
    if (!descriptor) {
        return NULL;
    }
    const rbf_implementation *found =
        model->arithmetic == RBF_FIXED ? &descriptor->in_fixed : &descriptor->in_float32;
    return found->update ? found : NULL;
}

static size_t own_state_words(const rbf_model *model, rbf_rule rule) {
    const bool has_state = implementation_of(model, rule) && descriptor_of(rule)->state_words;
    return has_state ? descriptor_of(rule)->state_words(model) : 0;
}

size_t rbf_state_words(const rbf_model *model, rbf_rule rule) {
    const size_t guard = RBF_GUARD_WORDS((size_t)model->outputs, model->parameter_words);
    return own_state_words(model, rule) + (rule & RBF_GUARDED ? guard : 0);
}

void rbf_any_start(const rbf_model *model, const rbf_learner *learner) {
    if (own_state_words(model, learner->rule)) {
        descriptor_of(learner->rule)->start(model, learner->state);
    }
}

bool rbf_any_can_learn(const rbf_model *model, const rbf_learner *learner) {
    const rbf_implementation *found = implementation_of(model, learner->rule);
    return found && learner->rate.integer >= found->least_rate &&
           learner->rate.integer <= found->most_rate;
}

void rbf_any_errors(const rbf_model *model, const rbf_word *outputs, const rbf_word *targets,
                    rbf_word *errors) {
    for (uint32_t o = 0; o < model->outputs; o++) {
        errors[o] = word_difference(model, targets[o], outputs[o]);
    }
    if (model->route == ROUTE_WRAPS) {
        rbf_short_way_round(model, outputs, targets, errors);
    }
}

rbf_status rbf_learn_errors(const rbf_model *model, const rbf_learner *learner,
                            const rbf_word *errors, const rbf_word *work) {
    static const rbf_word ZEROS[RBF_MAX_OUTPUTS];
    const rbf_implementation *found = implementation_of(model, learner->rule);
    /* Against outputs of zero the errors are targets, and nothing is left to wrap. */
    rbf_model unwrapped;
    copy_bytes(&unwrapped, model, offsetof(rbf_model, tail)); /* No update reads further. */
    unwrapped.route = model->route == ROUTE_WRAPS ? ROUTE_PATH : model->route;
    return found ? found->update(&unwrapped, learner, ZEROS, errors, work) : RBF_UPDATE_REFUSED;
}

NOINLINE rbf_status update_indirectly(rbf_model *model, const rbf_learner *learner,
                                      const rbf_word *outputs, const rbf_word *targets,
                                      rbf_word *work) {
    if (learner->rule & RBF_GUARDED) {
        const rbf_word *guard = learner->state + own_state_words(model, learner->rule);
        rbf_guard_action action;
        return rbf_guarded_update(model, learner, guard, outputs, targets, work, &action);
    }
    rbf_word errors[RBF_MAX_OUTPUTS];
    rbf_any_errors(model, outputs, targets, errors);
    return rbf_learn_errors(model, learner, errors, work);
}

rbf_status rbf_any_update(rbf_model *model, const rbf_learner *learner, const rbf_word *outputs,
                          const rbf_word *targets, rbf_word *work) {
    if (USUALLY((size_t)learner->rule < RULE_COUNT && model->route <= RBF_FIXED)) {
        const rbf_descriptor *rule = RULES[learner->rule];
        const rbf_implementation *found = model->route ? &rule->in_fixed : &rule->in_float32;
        if (USUALLY(found->update)) {
            return found->update(model, learner, outputs, targets, work);
        }
    }
    return update_indirectly(model, learner, outputs, targets, work);
}
