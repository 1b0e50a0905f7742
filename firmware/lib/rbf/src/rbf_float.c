/* The float32 forward pass, and the rules lms, nlms and offset. */
#include "rbf_float.h"

#include "rbf_range.h"
#include "rbf_signal_path.h"

#ifndef RBF_FIXED_ONLY
/* Each of these has sum_gaussians, dot and add_scaled, for one center or more. The first leaves
 * zeros in the padding, and the others may read it. */
#if defined(HAS_VFP) && defined(__ARM_FEATURE_MVE) && (__ARM_FEATURE_MVE & 2)
#include "rbf_float_helium.h"
#elif defined(HAS_VFP) && defined(__ARM_FEATURE_DSP)
#include "rbf_float_vfp.h"
#else
#include "rbf_float_portable.h"
#endif

/* No finite weight overflows by a step below the first. Below the second, a step times an
 * activation could be subnormal, which Helium would flush. */
#define STEP_TOO_LARGE MAGNITUDE_OF_TWO_TO(103)
#define STEP_TOO_SMALL MAGNITUDE_OF_TWO_TO(-55)

float rbf_sum_gaussians(const rbf_word *first, rbf_word *end, const rbf_word *blocks, rbf_word *p,
                        const rbf_word *weights, uint32_t centers) {
    return sum_gaussians(first, end, blocks, p, weights, centers);
}

FOR_SIZE NOINLINE float sum_temporal(const rbf_model *model, rbf_word *work) {
    rbf_word *p = ACTIVATIONS(model, work);
    for (uint32_t d = 0; d < model->features; d++) {
        const rbf_word *center = center_table(model);
        for (uint32_t k = 0; k < model->centers; k++, center += 2) {
            (p++)->real = exp2_of(
                to_exponent(product(absolute(work[d].real - center[0].real), center[1].real)));
        }
    }
    fill(p, model->padded - activation_count(model), 0);
    return dot(model->parameters, ACTIVATIONS(model, work), model->padded);
}

/* `sum` is the Gaussians' share, and `row` the output's parameters. */
INLINE float finish_output(const rbf_model *model, const rbf_word *row, float sum,
                           const rbf_word *p) {
    const rbf_word *bias = row + model->padded;
    if (model->linear) {
        const rbf_word *slope = bias + 1, *u = p - model->features;
        float linear = 0;
        do {
            linear += product((slope++)->real, u->real);
        } while (++u != p);
        sum += linear;
    }
    return sum + bias->real;
}

/* Gives `status`, unless an output is not finite. */
FOR_SIZE NOINLINE rbf_status other_outputs(const rbf_model *model, float *outputs, rbf_word *work,
                                           rbf_status status) {
    const rbf_word *row = model->parameters, *p = ACTIVATIONS(model, work);
    uint32_t o = 1;
    do {
        row += model->row_words;
        const float sum = model->centers ? dot(row, p, activation_count(model)) : 0;
        outputs[o] = finish_output(model, row, sum, p);
        if (!is_finite(outputs[o])) {
            return rbf_refuse_sample(model, (void *)outputs, work);
        }
    } while (++o != model->outputs);
    return status;
}

static float extend(float sum, float slope, float unclamped, float clamped) {
    return extended(sum, slope, unclamped, clamped);
}

FOR_SIZE NOINLINE rbf_status finish_range(const rbf_model *model, float *outputs, rbf_word *work,
                                          rbf_status status) {
    if (model->outputs > 1) {
        status = other_outputs(model, outputs, work, status);
    }
    return model->range->finish(model, (void *)outputs, work, status, extend);
}

FOR_SIZE INLINE rbf_status finish_outputs(const rbf_model *model, float *outputs, rbf_word *work,
                                          rbf_status status) {
    if (!is_finite(*outputs)) {
        return rbf_refuse_sample(model, (void *)outputs, work);
    }
    if (model->tail < TAIL_END_SLOPES) {
        return other_outputs(model, outputs, work, status);
    }
    return status == RBF_OK && model->tail == TAIL_END_SLOPES
               ? RBF_OK
               : finish_range(model, outputs, work, status);
}

/* Replaces the clamped inputs in `work` by their directions, which end where they did, and keeps
 * a copy after the activations. Gives the first direction. */
static rbf_word *project(const rbf_model *model, rbf_word *work) {
    const rbf_word *factor = projection_table(model);
    rbf_word *end = work + model->features, *first = end - direction_count(model->image);
    rbf_word *clamped = ACTIVATIONS(model, work) + model->padded;
    copy(clamped, work, model->features);
    fill(work, (uint32_t)(first - work), 0);
    for (rbf_word *direction = first; direction != end; direction++) {
        float sum = 0;
        for (uint32_t d = 0; d < model->features; d++) {
            sum += product((factor++)->real, clamped[d].real);
        }
        direction->real = sum;
    }
    return first;
}

INLINE rbf_status forward(const rbf_model *model, const float *inputs, float *outputs,
                          rbf_word *work, uint32_t directions, bool may_be_temporal) {
    const rbf_word *table = input_table(model);
    rbf_word *clamped = work, *const end = UNCLAMPED(model, work), *p = end;
    rbf_status status = RBF_OK;
    do {
        if (RARELY(!scale_input(&table, *inputs++, &clamped->real, &(p++)->real, &status))) {
            return rbf_refuse_sample(model, (void *)outputs, work);
        }
    } while (++clamped != end);
    const rbf_word *first = directions ? project(model, work) : work;
    float sum = 0;
    if (USUALLY(model->centers)) {
        sum = may_be_temporal && RARELY(model->temporal)
                  ? sum_temporal(model, work)
                  : sum_gaussians(first, end, center_table(model), p, model->parameters,
                                  model->centers);
    }
    *outputs = finish_output(model, model->parameters, sum, p);
    if (RARELY(!is_finite(*outputs)) || RARELY(model->tail)) {
        return finish_outputs(model, outputs, work, status);
    }
    return status;
}

rbf_status rbf_network(const rbf_model *model, const rbf_word *features, rbf_word *outputs,
                       rbf_word *work) {
    return forward(model, &features->real, &outputs->real, work, direction_count(model->image),
                   false);
}

INLINE rbf_status take_path(const rbf_model *model, const void *inputs, void *outputs,
                            rbf_word *work) {
    return model->arithmetic == RBF_FLOAT32 ? model->path->step(model, NULL, inputs, outputs, work)
                                            : RBF_BAD_MODEL;
}

rbf_status rbf_predict(const rbf_model *model, const float *inputs, float *outputs,
                       rbf_word *work) {
    if (RARELY(model->route != RBF_FLOAT32)) {
        return take_path(model, inputs, outputs, work);
    }
    return forward(model, inputs, outputs, work, 0, true);
}

rbf_status rbf_predict_gaussian(const rbf_model *model, const float *inputs, float *outputs,
                                rbf_word *work) {
    if (RARELY(model->route != RBF_FLOAT32)) {
        return take_path(model, inputs, outputs, work);
    }
    return forward(model, inputs, outputs, work, 0, false);
}

/* Moves one output's bias, and `count` of its weights. */
INLINE void descend_row(const rbf_model *model, rbf_word *row, float step, const rbf_word *work,
                        uint32_t count) {
    row[model->padded].real += step;
    if (USUALLY(count)) {
        add_scaled(row, step, ACTIVATIONS(model, work), count);
    }
}

/* Moves each bias, and `count` of the weights, by `gain` times its output's error. */
INLINE rbf_status descend(rbf_model *model, float gain, const float *outputs, const float *targets,
                          const rbf_word *work, uint32_t count) {
    const rbf_status status = check_can_update(model, work);
    if (status != RBF_OK) {
        return status;
    }
    /* The first output's step is checked below, where nothing has changed yet. */
    for (uint32_t o = model->outputs - 1u; o; o--) {
        if (magnitude(product(gain, targets[o] - outputs[o])) >= STEP_TOO_LARGE) {
            return RBF_UPDATE_REFUSED;
        }
    }
    rbf_word *row = model->learnable;
    for (uint32_t o = 0; o < model->outputs; o++, row += model->row_words) {
        const float step = product(gain, targets[o] - outputs[o]);
        if (magnitude(step) >= STEP_TOO_LARGE) {
            return RBF_UPDATE_REFUSED;
        }
        descend_row(model, row, step, work, magnitude(step) >= STEP_TOO_SMALL ? count : 0);
    }
    return RBF_OK;
}

FOR_SIZE NOINLINE rbf_status any_lms(rbf_model *model, float rate, const float *outputs,
                                     const float *targets, const rbf_word *work) {
    return descend(model, rate, outputs, targets, work, activation_count(model));
}

rbf_status rbf_lms(rbf_model *model, float rate, const float *outputs, const float *targets,
                   const rbf_word *work) {
#ifdef HAS_VFP
    /* With one output and an ordinary step, the checks would cost more than eight weights do. */
    if (USUALLY(model->route == RBF_FLOAT32) && USUALLY(model->outputs == 1) &&
        USUALLY(model->learnable) && USUALLY(work->bits != SPOILED)) {
        const float step = product(rate, *targets - *outputs);
        if (USUALLY(magnitude(step) - STEP_TOO_SMALL < STEP_TOO_LARGE - STEP_TOO_SMALL)) {
            descend_row(model, model->learnable, step, work, model->padded);
            return RBF_OK;
        }
    }
#endif
    return any_lms(model, rate, outputs, targets, work);
}

rbf_status rbf_nlms(rbf_model *model, float rate, const float *outputs, const float *targets,
                    const rbf_word *work) {
    if (RARELY(model->arithmetic != RBF_FLOAT32)) {
        return RBF_BAD_MODEL;
    }
    const rbf_word *p = ACTIVATIONS(model, work);
    const float power = (model->padded ? dot(p, p, model->padded) : 0) + 1;
    return rbf_lms(model, rate / power, outputs, targets, work);
}

rbf_status rbf_offset(rbf_model *model, float rate, const float *outputs, const float *targets,
                      const rbf_word *work) {
    return descend(model, rate, outputs, targets, work, 0);
}
#endif
