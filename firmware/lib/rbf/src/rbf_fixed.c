/* The fixed-point forward pass, and its rules lms, nlms and offset. Integers only. */
#include "rbf_fixed.h"

#include "rbf_range.h"
#include "rbf_signal_path.h"

/* Each of these has sum_gaussians and dot, for one center or more, and either add_scaled or all of
 * rbf_lms_fixed. The first leaves zeros in the padding, and the others may read it. */
#if defined(CORTEX_M) && defined(HAS_THUMB1_ONLY)
#include "rbf_fixed_thumb1.h"
#elif defined(CORTEX_M) && defined(__ARM_FEATURE_MVE)
#include "rbf_fixed_helium.h"
#elif defined(CORTEX_M)
#include "rbf_fixed_thumb2.h"
#else
#include "rbf_fixed_portable.h"
#endif

TABLE uint32_t rbf_powers[129] = {
    4194304, 4171652, 4149123, 4126715, 4104429, 4082262, 4060216, 4038288, 4016479, 3994788,
    3973214, 3951756, 3930414, 3909188, 3888076, 3867078, 3846194, 3825422, 3804763, 3784215,
    3763778, 3743451, 3723234, 3703127, 3683128, 3663237, 3643453, 3623776, 3604206, 3584741,
    3565381, 3546126, 3526975, 3507927, 3488983, 3470140, 3451399, 3432760, 3414221, 3395782,
    3377443, 3359203, 3341061, 3323018, 3305071, 3287222, 3269469, 3251812, 3234251, 3216784,
    3199411, 3182133, 3164947, 3147855, 3130854, 3113946, 3097129, 3080403, 3063767, 3047221,
    3030764, 3014396, 2998116, 2981925, 2965821, 2949804, 2933873, 2918028, 2902269, 2886595,
    2871006, 2855501, 2840080, 2824742, 2809486, 2794314, 2779223, 2764213, 2749285, 2734437,
    2719670, 2704982, 2690373, 2675844, 2661393, 2647020, 2632724, 2618506, 2604365, 2590300,
    2576310, 2562397, 2548558, 2534795, 2521105, 2507490, 2493948, 2480479, 2467083, 2453760,
    2440508, 2427328, 2414219, 2401181, 2388213, 2375315, 2362487, 2349728, 2337038, 2324417,
    2311864, 2299378, 2286960, 2274610, 2262325, 2250108, 2237956, 2225869, 2213848, 2201892,
    2190001, 2178174, 2166410, 2154710, 2143074, 2131500, 2119988, 2108539, 2097152};

int64_t rbf_sum_gaussians_fixed(const rbf_word *blocks, const rbf_word *first, rbf_word *p,
                                uint32_t norm, const rbf_word *weights, uint32_t centers) {
    return sum_gaussians(blocks, first, p, norm, weights, centers);
}

/* Leaves twice each scaled input from `doubled` up to `end`, the sum of their squares in `norm`,
 * and `row` past their rows, where the centers start. */
INLINE rbf_status scale_inputs(const rbf_word **row, const int32_t *inputs, rbf_word *doubled,
                               /* cppcheck-suppress constParameter ; GCC would take it as read */
                               rbf_word *end, uint32_t *norm) {
#ifdef HAS_THUMB1_ONLY
    const uint64_t both = scale_rows(*row, inputs, doubled, end);
    *row += INPUT_WORDS * (end - doubled);
    *norm = (uint32_t)both;
    return (rbf_status)(both >> 32);
#else
    rbf_status status = RBF_OK;
    *norm = 0;
    do {
        const uint32_t u = scale_fixed_input(*row, *inputs++, &status);
        (doubled++)->bits = 2 * u;
        *norm += u * u;
        *row += INPUT_WORDS;
        PIN(*row);
        PIN(inputs);
    } while (doubled != end);
    return status;
#endif
}

NOINLINE int64_t linear_term(const rbf_model *model, const rbf_word *slopes,
                             const int32_t *inputs) {
    const rbf_word *row = input_table(model);
    int64_t sum = 0;
    const int32_t *end = inputs + model->features;
    do {
        sum += sloped(row, *inputs, (slopes++)->integer);
        row += INPUT_WORDS;
    } while (++inputs != end);
    return sum;
}

/* Replaces the scaled inputs in `work` by their directions, which end where they did, and keeps
 * a copy after the activations. Gives the first direction. Only the whole sum fits 32 bits. */
static rbf_word *project(const rbf_model *model, rbf_word *work, uint32_t *norm) {
    const rbf_word *gain = projection_table(model);
    rbf_word *end = work + model->features, *first = end - direction_count(model->image);
    rbf_word *scaled = end + model->padded;
    copy(scaled, work, model->features);
    fill(work, (uint32_t)(first - work), 0);
    *norm = 0;
    for (rbf_word *direction = first; direction != end; direction++) {
        uint32_t sum = (gain++)->bits;
        for (uint32_t d = 0; d < model->features; d++) {
            sum += (gain++)->bits * (scaled[d].bits / 2);
        }
        sum >>= 16;
        direction->bits = 2 * sum;
        *norm += sum * sum;
    }
    return first;
}

/* `sum` is the Gaussians' share, and `row` the output's parameters. */
INLINE int32_t finish_output(const rbf_model *model, const rbf_word *row, int64_t sum,
                             const int32_t *inputs) {
    const rbf_word *bias = row + model->padded;
    if (model->linear) {
        sum += linear_term(model, bias + 1, inputs);
    }
    return saturate(sum + bias->integer);
}

FOR_SIZE NOINLINE void other_outputs(const rbf_model *model, const int32_t *inputs,
                                     int32_t *outputs, const rbf_word *p) {
    const rbf_word *row = model->parameters;
    const int32_t *const last = outputs + model->outputs - 1;
    do {
        row += model->row_words;
        *++outputs =
            finish_output(model, row, model->centers ? dot(row, p, model->centers) : 0, inputs);
    } while (outputs != last);
}

FOR_SIZE NOINLINE rbf_status finish_range(const rbf_model *model, const int32_t *inputs,
                                          int32_t *outputs, const rbf_word *p, rbf_status status) {
    if (model->outputs > 1) {
        other_outputs(model, inputs, outputs, p);
    }
    return model->range->finish_fixed(model, inputs, outputs, status);
}

/* All that follows scale_inputs, which left `row`, `norm` and `status`. */
INLINE rbf_status forward(const rbf_model *model, const int32_t *inputs, int32_t *outputs,
                          rbf_word *work, rbf_word *p, const rbf_word *row, uint32_t norm,
                          rbf_status status, bool projected) {
    const rbf_word *first = projected ? project(model, work, &norm) : work;
    int64_t sum = 0;
    if (USUALLY(model->centers)) {
        sum = sum_gaussians(row, first, p, norm, model->parameters, model->centers);
    }
    *outputs = finish_output(model, model->parameters, sum, inputs);
    if (RARELY(model->tail)) {
        if (model->tail < TAIL_END_SLOPES) {
            other_outputs(model, inputs, outputs, p);
        } else if (status != RBF_OK || model->tail == TAIL_RANGE) {
            return finish_range(model, inputs, outputs, p, status);
        }
    }
    return status;
}

rbf_status rbf_network_fixed(const rbf_model *model, const rbf_word *features, rbf_word *outputs,
                             rbf_word *work) {
    const rbf_word *row = input_table(model);
    rbf_word *const p = work + model->features;
    uint32_t norm;
    const rbf_status status = scale_inputs(&row, &features->integer, work, p, &norm);
    return forward(model, &features->integer, &outputs->integer, work, p, row, norm, status,
                   direction_count(model->image) != 0);
}

INLINE rbf_status take_path(const rbf_model *model, const void *inputs, void *outputs,
                            rbf_word *work) {
    return model->arithmetic == RBF_FIXED ? model->path->step(model, NULL, inputs, outputs, work)
                                          : RBF_BAD_MODEL;
}

rbf_status rbf_predict_fixed(const rbf_model *model, const int32_t *inputs, int32_t *outputs,
                             rbf_word *work) {
    const rbf_word *row;
    rbf_word *p;
    uint32_t norm;
    rbf_status status;
    if (USUALLY(model->route == RBF_FIXED)) {
        row = input_table(model);
        p = work + model->features;
        status = scale_inputs(&row, inputs, work, p, &norm);
#ifdef HAS_THUMB1_ONLY
    } else if (model->route == ROUTE_PAIR) {
        row = input_table(model);
        const uint64_t both = model->range->scale_pair(row, inputs, work, model->maps);
        row += 2 * INPUT_WORDS;
        p = work + 2;
        norm = (uint32_t)both;
        status = (rbf_status)(both >> 32);
#endif
    } else {
        return take_path(model, inputs, outputs, work);
    }
    return forward(model, inputs, outputs, work, p, row, norm, status, false);
}

/* Moves one output's bias by `gain` times its error, and gives that step. */
INLINE int32_t move_bias(const rbf_model *model, rbf_word *row, int32_t gain, int32_t output,
                         int32_t target) {
    const int32_t step = times_rate(subtract_saturating(target, output), gain);
    rbf_word *bias = row + model->padded;
    bias->integer = add_saturating(bias->integer, step);
    return step;
}

INLINE rbf_status check_can_update_fixed(const rbf_model *model, const rbf_word *work) {
    if (RARELY(model->route != RBF_FIXED) && check_route(model, RBF_FIXED, work) != RBF_OK) {
        return check_route(model, RBF_FIXED, work);
    }
    return RARELY(!model->learnable) ? RBF_UPDATE_REFUSED : RBF_OK;
}

#ifndef LMS_IN_ASSEMBLY
INLINE void descend_row(const rbf_model *model, rbf_word *row, int32_t rate, int32_t output,
                        int32_t target, const rbf_word *work) {
    const int32_t step = move_bias(model, row, rate, output, target);
    if (USUALLY(model->centers)) {
        add_scaled(row, step, work + model->features, model->centers);
    }
}

NOINLINE rbf_status descend_rows(rbf_model *model, int32_t rate, const int32_t *outputs,
                                 const int32_t *targets, const rbf_word *work) {
    const rbf_status status = check_can_update_fixed(model, work);
    for (uint32_t o = 0; status == RBF_OK && o < model->outputs; o++) {
        rbf_word *row = model->learnable + o * model->row_words;
        descend_row(model, row, rate, outputs[o], targets[o], work);
    }
    return status;
}

rbf_status rbf_lms_fixed(rbf_model *model, int32_t rate, const int32_t *outputs,
                         const int32_t *targets, const rbf_word *work) {
    if (RARELY(model->route != RBF_FIXED || model->outputs != 1 || !model->learnable)) {
        return descend_rows(model, rate, outputs, targets, work);
    }
    descend_row(model, model->learnable, rate, *outputs, *targets, work);
    return RBF_OK;
}
#endif

rbf_status rbf_nlms_fixed(rbf_model *model, int32_t rate, const int32_t *outputs,
                          const int32_t *targets, const rbf_word *work) {
    if (RARELY(model->arithmetic != RBF_FIXED)) {
        return RBF_BAD_MODEL;
    }
    /* 1 + the activations' squares, with 20 bits after the point. */
    uint32_t power = UINT32_C(1) << 20;
    for (uint32_t k = 0; k < model->centers; k++) {
        const uint32_t level = work[model->features + k].bits >> 6;
        power += level * level;
    }
    const uint32_t gain = scale_down((uint32_t)rate, INT32_MAX / ((power >> 5) | 1));
    return rbf_lms_fixed(model, (int32_t)(gain | 1), outputs, targets, work);
}

rbf_status rbf_offset_fixed(rbf_model *model, int32_t rate, const int32_t *outputs,
                            const int32_t *targets, const rbf_word *work) {
    const rbf_status status = check_can_update_fixed(model, work);
    for (uint32_t o = 0; status == RBF_OK && o < model->outputs; o++) {
        (void)move_bias(model, model->learnable + o * model->row_words, rate, outputs[o],
                        targets[o]);
    }
    return status;
}
