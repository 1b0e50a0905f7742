/* A prediction for one constant image, which the compiler unrolls and folds: no loop over a small
 * model's parts, and no work for its padding. It gives the bits of rbf_predict, or behind stages
 * with history those of rbf_step. An export uses it.
 *
 * `image` must be a constant that the compiler can see. The parameters may be a copy that learns.
 */
#ifndef RBF_SPECIALIZED_H
#define RBF_SPECIALIZED_H

#include "rbf_constant_path.h"

/* An image with any other flag is laid out in a way that nothing here knows. */
#define SPECIALIZED_FLAGS                                                                          \
    (FLAG_FIXED | FLAG_LINEAR | FLAG_OUTPUT_ROWS | FLAG_PATH | FLAG_EXPONENTIALS)

/* At -Og, GCC unrolls nothing, and the result would be several times slower and larger than the
 * general call. No macro tells that level, but it alone doesn't track which bits are known. */
INLINE bool compiler_folds(void) {
    uint32_t unknown = 0;
    PIN(unknown);
    const uint32_t even = 4 * unknown + 2;
    return __builtin_constant_p(even & 1);
}

/* Whether the calls below serve this image, and are worth their flash. */
INLINE bool rbf_can_specialize(const rbf_word *image) {
    if (!compiler_folds() || flags_of(image) & ~SPECIALIZED_FLAGS) {
        return false;
    }
#ifdef __SOFTFP__
    if (!(flags_of(image) & FLAG_FIXED)) {
        return false;
    }
#endif
    const constant_shape shape = shape_of(image);
    /* A loop over the stages would link every kind. A 16-bit core would spend most of its flash. */
#if defined(CANNOT_UNROLL) || __SIZEOF_INT__ < 4
    if (shape.has_path) {
        return false;
    }
#endif
    return shape.inputs * shape.outputs <= MOST_UNROLLED_INPUTS &&
           shape.outputs <= (shape.unrolls_centers ? MOST_UNROLLED_OUTPUTS : 1) &&
           shape.channels <= MOST_UNROLLED_INPUTS && shape.stages <= MOST_UNROLLED_STAGES &&
           shape.directions * shape.inputs <= MOST_UNROLLED_TERMS;
}

/* For an image with no signal path. */
INLINE rbf_status rbf_predict_specialized(const rbf_word *image, const rbf_word *parameters,
                                          const constant_number *inputs, constant_number *outputs,
                                          rbf_word *work) {
    return constant_network(image, parameters, inputs, 0, outputs, work, false);
}

/* Whether `model` is this image, opened with its signal path. One that was refused is not. */
INLINE bool rbf_is_path_of(const rbf_model *model, const rbf_word *image) {
    return USUALLY(model->image == image) && USUALLY(model->arithmetic == IS_FIXED);
}

/* For an image with a signal path. With `for_update` it leaves in `work` what an update reuses. */
INLINE rbf_status rbf_step_specialized(const rbf_word *image, const rbf_model *model,
                                       rbf_word *history, const constant_number *sample,
                                       constant_number *outputs, rbf_word *work, bool for_update) {
    const rbf_status status =
        constant_path(image, model->parameters, history, sample, outputs, work, for_update);
    if (RARELY(status == RBF_BAD_SAMPLE)) {
        if (for_update) {
            return rbf_refuse_sample(model, (rbf_word *)(void *)outputs, work);
        }
        fill((rbf_word *)(void *)outputs, output_count(image), 0);
    }
    return status;
}

/* Opening asks only whether each kind of stage is there. */
static inline bool compiled_in(const rbf_word *row, rbf_word *x, rbf_word *history, bool start) {
    (void)row, (void)x, (void)history, (void)start;
    return false;
}

#define LIST_COMPILED_IN(name, least_history) compiled_in,

/* As RBF_DEFINE_KERNEL_, for a path whose `stepper` is its specialized call. It links what opening
 * and learning need, and none of the general prediction. */
#define RBF_DEFINE_SPECIALIZED_KERNEL_(name, parts, suffix, stepper)                               \
    static rbf_stage *const name##_stages[] = {RBF_EACH_STAGE(LIST_COMPILED_IN)};                  \
    static const struct rbf_signal_path name##_path = {                                            \
        .step = stepper,                                                                           \
        .stages = name##_stages,                                                                   \
        .phase = RBF_IF_(parts, RBF_PART_PERIOD, rbf_phase##suffix),                               \
        .angle = RBF_IF_(parts, RBF_PART_PERIOD, rbf_angle##suffix),                               \
        .exponential = RBF_IF_(parts, RBF_PART_EXP, &rbf_exponential##suffix),                     \
        .open_rows = RBF_IF_(parts, RBF_OUTPUT_ROWS_, rbf_open_output_rows),                       \
        .replace_errors = RBF_IF_(parts, RBF_OUTPUT_ROWS_, rbf_replace_errors)};                   \
    static const rbf_kernel name = {                                                               \
        .range = ((parts)&RBF_PART_REGION)                                                         \
                     ? &rbf_whole_range##suffix                                                    \
                     : RBF_IF_(parts, RBF_PART_END_SLOPES, &rbf_end_slopes##suffix),               \
        .path = &name##_path,                                                                      \
        .warming_path = &name##_path}

#endif
