/* A dead zone, a bound and a leak around any rule. All three measure from the anchor. */
#include "rbf_fixed.h"
#include "rbf_float.h"
#include "rbf_rule.h"
#include "rbf_signal_path.h"

typedef rbf_guard_share share;

#define PROBES 32u

static share share_of(const rbf_model *model, const rbf_word *guard, const rbf_word *work,
                      uint32_t o) {
    const rbf_word *zones = guard + 1, *bounds = zones + model->outputs;
    const uint32_t start = o * model->row_words;
    return (share){
        guard[0], zones[o], bounds[o], bounds + model->outputs + start, model->learnable + start,
        work};
}

static int64_t clamp_wide(int64_t x, int64_t low, int64_t high) {
    return x < low ? low : x > high ? high : x;
}

static bool admit_fixed(const rbf_model *model, const share *own, rbf_word *error,
                        rbf_guard_action *action) {
    const uint32_t bias = model->padded;
    int64_t correction = 0;
    for (uint32_t k = 0; k < model->centers; k++) {
        const int64_t moved = (int64_t)own->row[k].integer - own->anchor[k].integer;
        correction += moved * own->work[model->features + k].integer;
    }
    correction = (correction >> 16) + own->row[bias].integer - own->anchor[bias].integer;
    const int64_t e = error->integer, zone = own->dead_zone.integer, bound = own->bound.integer;
    const int64_t beyond = e - clamp_wide(e, -zone, zone);
    error->integer = saturate(clamp_wide(beyond, -bound - correction, bound - correction));
    *action = -zone < e && e < zone      ? RBF_GUARD_IGNORED
              : error->integer == beyond ? RBF_GUARD_PASSED
                                         : RBF_GUARD_LIMITED;
    return true;
}

static void hold_fixed(const rbf_model *model, const share *own) {
    for (uint32_t k = 0; k < model->row_words; k++) {
        const int64_t anchor = own->anchor[k].integer, bound = own->bound.integer;
        const int32_t moved = saturate(clamp_wide(own->row[k].integer - anchor, -bound, bound));
        const int32_t leaked = own->leak.integer ? times_rate(moved, own->leak.integer) : 0;
        own->row[k].integer = saturate(anchor + moved - leaked);
    }
}

static rbf_word between_fixed(rbf_word low, rbf_word high, uint32_t along) {
    low.bits += scale_down(high.bits - low.bits, along);
    return low;
}

const struct rbf_guarding rbf_guard_fixed = {rbf_guarded_update, admit_fixed, hold_fixed,
                                             between_fixed};

#ifndef RBF_FIXED_ONLY
static float clamp_float(float x, float low, float high) {
    return x < low ? low : x > high ? high : x;
}

static bool admit_float(const rbf_model *model, const share *own, rbf_word *error,
                        rbf_guard_action *action) {
    const rbf_word *work = own->work;
    const uint32_t bias = model->padded;
    float correction = 0;
    for (uint32_t k = 0; k < activation_count(model); k++) {
        correction +=
            product(own->row[k].real - own->anchor[k].real, ACTIVATIONS(model, work)[k].real);
    }
    correction += own->row[bias].real - own->anchor[bias].real;
    for (uint32_t d = 0, k = bias + 1; d < linear_count(model); d++, k++) {
        correction +=
            product(own->row[k].real - own->anchor[k].real, UNCLAMPED(model, work)[d].real);
    }
    const float e = error->real, zone = own->dead_zone.real, bound = own->bound.real;
    const float beyond = e - clamp_float(e, -zone, zone);
    error->real = clamp_float(beyond, -bound - correction, bound - correction);
    *action = -zone < e && e < zone   ? RBF_GUARD_IGNORED
              : error->real == beyond ? RBF_GUARD_PASSED
                                      : RBF_GUARD_LIMITED;
    return is_finite(e) && is_finite(correction);
}

static void hold_float(const rbf_model *model, const share *own) {
    for (uint32_t k = 0; k < model->row_words; k++) {
        const float anchor = own->anchor[k].real, bound = own->bound.real;
        float held = clamp_float(own->row[k].real, anchor - bound, anchor + bound);
        held -= product(own->leak.real, held - anchor);
        if (is_finite(held) && held != own->row[k].real) {
            own->row[k].real = magnitude(held) < SMALLEST_WEIGHT ? 0 : held;
        }
    }
}

static rbf_word between_float(rbf_word low, rbf_word high, uint32_t along) {
    low.real += (high.real - low.real) * ((float)along / 65536);
    return low;
}

const struct rbf_guarding rbf_guard = {rbf_guarded_update, admit_float, hold_float, between_float};
#endif

rbf_status rbf_guarded_update(const rbf_rules *rules, rbf_model *model, const rbf_learner *learner,
                              const rbf_word *guard, const rbf_word *outputs,
                              const rbf_word *targets, rbf_word *work, rbf_guard_action *action) {
    rbf_word errors[RBF_MAX_OUTPUTS];
    if (!model->learnable || work->bits == SPOILED ||
        !rbf_rules_errors(rules, model, outputs, targets, errors)) {
        return RBF_UPDATE_REFUSED;
    }
    bool ignored = true, limited = false;
    for (uint32_t o = 0; o < model->outputs; o++) {
        const share own = share_of(model, guard, work, o);
        if (!rules->guard->admit(model, &own, &errors[o], action)) {
            return RBF_UPDATE_REFUSED;
        }
        ignored &= *action == RBF_GUARD_IGNORED;
        limited |= *action == RBF_GUARD_LIMITED;
    }
    *action = ignored ? RBF_GUARD_IGNORED : limited ? RBF_GUARD_LIMITED : RBF_GUARD_PASSED;
    if (ignored) {
        return RBF_OK;
    }
    const rbf_status status = rbf_learn_errors(rules, model, learner, errors, work);
    for (uint32_t o = 0; status == RBF_OK && o < model->outputs; o++) {
        const share own = share_of(model, guard, work, o);
        rules->guard->hold(model, &own);
    }
    return status;
}

/* A Latin hypercube: each feature takes each of its levels once, in an order of its own. */
void rbf_output_spans(const rbf_rules *rules, const rbf_model *model, rbf_word *spans,
                      rbf_word *work) {
    rbf_word features[RBF_MAX_INPUTS], outputs[RBF_MAX_OUTPUTS], lows[RBF_MAX_OUTPUTS];
    const bool fixed = model->arithmetic == RBF_FIXED;
    rbf_forward *const network = model->path ? model->path->network : rbf_any_predict;
    for (uint32_t i = 0; i < PROBES; i++) {
        for (uint32_t d = 0; d < model->features; d++) {
            const uint32_t level = (i * (10 * d + 1) + 7 * d) % PROBES;
            const rbf_word *row = input_table(model) + INPUT_WORDS * d;
            features[d] =
                rules->guard->between(row[0], row[1], level * UINT32_C(0xFFFF) / (PROBES - 1));
        }
        (void)network(model, features, outputs, work);
        for (uint32_t o = 0; o < model->outputs; o++) {
            const int32_t rank = rank_of(fixed, outputs[o]);
            lows[o] = i && rank_of(fixed, lows[o]) < rank ? lows[o] : outputs[o];
            spans[o] = i && rank < rank_of(fixed, spans[o]) ? spans[o] : outputs[o];
        }
    }
    for (uint32_t o = 0; o < model->outputs; o++) {
        spans[o] = rules->subtract(spans[o], lows[o]);
    }
}
