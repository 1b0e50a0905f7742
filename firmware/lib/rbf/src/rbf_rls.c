/* Recursive least squares on the factors U D U' of the covariance (Bierman's update), forgetting
 * only along the direction that each sample excites (Kulhavy's rule). */
#include "rbf_float.h"
#include "rbf_rule.h"

#ifndef RBF_FIXED_ONLY
#define DWELL_FRACTION 0.0625f
#define LEAST_VARIANCE 9.5367431640625e-7f /* 2^-20 */

/* The parts of the state. All but the first and the last are `size` long. */
typedef struct {
    uint32_t size;
    rbf_word *place;     /* the inputs where `regressor` was taken */
    rbf_word *regressor; /* activations, 1, and the unclamped inputs if there is a linear term */
    rbf_word *ceiling;   /* the prior's D */
    rbf_word *projected; /* scratch: U' times the regressor */
    rbf_word *direction; /* scratch: the covariance times the regressor */
    rbf_word *columns;   /* for each j, U[0..j)[j] then D[j] */
} rls_state;

static rls_state view(const rbf_model *model, rbf_word *state) {
    rls_state parts;
    parts.size = activation_count(model) + 1 + linear_count(model);
    parts.place = state;
    parts.regressor = parts.place + model->features;
    parts.ceiling = parts.regressor + parts.size;
    parts.projected = parts.ceiling + parts.size;
    parts.direction = parts.projected + parts.size;
    parts.columns = parts.direction + parts.size;
    return parts;
}

static void take_regressor(const rbf_model *model, const rbf_word *work, rbf_word *to) {
    for (uint32_t k = 0; k < activation_count(model); k++) {
        *to++ = ACTIVATIONS(model, work)[k];
    }
    (to++)->real = 1;
    for (uint32_t d = 0; d < linear_count(model); d++) {
        *to++ = UNCLAMPED(model, work)[d];
    }
}

/* One element of U' times a regressor. */
static float project(const rbf_word *column, uint32_t j, const rbf_word *regressor) {
    float sum = regressor[j].real;
    for (uint32_t i = 0; i < j; i++) {
        sum += product(column[i].real, regressor[i].real);
    }
    return sum;
}

/* The covariance of the predictions for two regressors. Fills `projected` from the first. */
static float covariance(const rls_state *state, const rbf_word *first, const rbf_word *second) {
    const rbf_word *column = state->columns;
    float sum = 0;
    for (uint32_t j = 0; j < state->size; column += ++j) {
        const float f = state->projected[j].real = project(column, j, first);
        sum +=
            product(product(column[j].real, f), first == second ? f : project(column, j, second));
    }
    return sum;
}

static bool has_barely_moved(const rbf_model *model, const rls_state *state, const rbf_word *work) {
    const rbf_word *row = input_table(model);
    for (uint32_t d = 0; d < model->features; d++, row += INPUT_WORDS) {
        const float span = product(row[1].real - row[0].real, row[3].real);
        const float moved = UNCLAMPED(model, work)[d].real - state->place[d].real;
        if (magnitude(moved) > magnitude(product(span, DWELL_FRACTION))) {
            return false;
        }
    }
    return true;
}

/* Whether a correction meant for the stored regressor would do about as much for this one. */
static bool moves_alike(const rls_state *state, const rbf_word *regressor, float *variance) {
    *variance = covariance(state, state->regressor, state->regressor);
    const float shared = covariance(state, state->regressor, regressor);
    return shared >= product(*variance, 0.875f) && shared <= product(*variance, 1.125f);
}

/* Fills `direction`, and tells whether the new factors are finite. Only `commit` stores them. */
static bool update_factors(const rls_state *state, float weight, bool commit) {
    rbf_word *column = state->columns;
    float before = 1;
    bool finite = true;
    for (uint32_t j = 0; j < state->size; column += ++j) {
        const float f = state->projected[j].real;
        const float v = product(column[j].real, f), weighted = product(weight, f);
        const float after = before + product(weighted, v), pull = weighted / before;
        for (uint32_t i = 0; i < j; i++) {
            const float u = column[i].real, next = u - product(pull, state->direction[i].real);
            state->direction[i].real += product(u, v);
            finite &= is_finite(next);
            column[i].real = commit ? next : u;
        }
        state->direction[j].real = v;
        const float d = product(column[j].real, before / after);
        finite &= is_finite(d) && is_finite(after) && after > 0;
        if (commit) {
            column[j].real = d < state->ceiling[j].real ? d : state->ceiling[j].real;
        }
        before = after;
    }
    return finite;
}

/* Tells whether one output's new parameters are finite. Only `commit` stores them. */
static bool update_row(const rbf_model *model, const rls_state *state, rbf_word *row, float step,
                       bool commit) {
    const uint32_t weights = activation_count(model);
    bool finite = true;
    for (uint32_t j = 0; j < state->size; j++) {
        rbf_word *parameter = row + (j < weights ? j : j - weights + model->padded);
        const float next = parameter->real + product(step, state->direction[j].real);
        finite &= is_finite(next);
        if (commit) {
            parameter->real = j < weights && magnitude(next) < SMALLEST_WEIGHT ? 0 : next;
        }
    }
    return finite;
}

static size_t state_words(const rbf_model *model) {
    const uint32_t size = activation_count(model) + 1 + linear_count(model);
    /* Halving first keeps the largest model's count within 32 bits. */
    return model->features + (size % 2 ? (size + 9) / 2 * size : size / 2 * (size + 9));
}

void rbf_rls_start(const rbf_model *model, rbf_word *state, float variance) {
    if (model->arithmetic != RBF_FLOAT32) {
        return;
    }
    const rls_state parts = view(model, state);
    fill(state, (uint32_t)state_words(model), 0);
    for (uint32_t d = 0; d < model->features; d++) {
        parts.place[d].real = FLT_MAX;
    }
    for (uint32_t j = 0; j < parts.size; j++) {
        parts.ceiling[j].real = parts.columns[j * (j + 3) / 2].real = variance;
    }
}

/* A trial pass comes first, so that a refusal changes nothing. */
static bool update(rbf_model *model, const rls_state *state, float forgetting, float variance,
                   const float *outputs, const float *targets) {
    const float weight =
        forgetting - (1 - forgetting) / (variance > LEAST_VARIANCE ? variance : LEAST_VARIANCE);
    /* Volatile, or clang's -freciprocal-math would turn the divisions below into products. */
    const volatile float spread = 1 + variance;
    bool finite = is_finite(variance);
    for (int commit = 0; commit < 2 && finite; commit++) {
        finite = update_factors(state, weight, commit);
        for (uint32_t o = 0; o < model->outputs; o++) {
            const float step = (targets[o] - outputs[o]) / spread;
            finite &=
                update_row(model, state, model->learnable + o * model->row_words, step, commit);
        }
    }
    return finite;
}

rbf_status rbf_rls(rbf_model *model, float forgetting, const float *outputs, const float *targets,
                   const rbf_word *work, rbf_word *state) {
    const rbf_status status = check_can_update(model, work);
    if (status != RBF_OK) {
        return status;
    }
    const rls_state parts = view(model, state);
    take_regressor(model, work, parts.direction);
    /* In a dwell the stored regressor stands in, or jitter would pass for evidence about slopes. */
    float variance = 0;
    const bool dwelling = forgetting < 1 && has_barely_moved(model, &parts, work) &&
                          moves_alike(&parts, parts.direction, &variance);
    if (!dwelling) {
        variance = covariance(&parts, parts.direction, parts.direction);
    }
    const bool updated = update(model, &parts, forgetting, variance, outputs, targets);
    if (updated && !dwelling) {
        take_regressor(model, work, parts.regressor);
        for (uint32_t d = 0; d < model->features; d++) {
            parts.place[d] = UNCLAMPED(model, work)[d];
        }
    }
    fill(parts.projected, 2 * parts.size, 0);
    return updated ? RBF_OK : RBF_UPDATE_REFUSED;
}

static rbf_status update_learner(rbf_model *model, const rbf_learner *learner,
                                 const rbf_word *outputs, const rbf_word *targets, rbf_word *work) {
    return rbf_rls(model, learner->rate.real, &outputs->real, &targets->real, work, learner->state);
}

static void start(const rbf_model *model, rbf_word *state) {
    rbf_rls_start(model, state, RBF_RLS_VARIANCE);
}

const rbf_descriptor rbf_rls_rule = {update_learner, FLOAT_BITS_OF_TWO_TO(-1),
                                     FLOAT_BITS_OF_TWO_TO(0), state_words, start};
#endif

const rbf_descriptor rbf_rls_rule_fixed = NO_SUCH_RULE;
