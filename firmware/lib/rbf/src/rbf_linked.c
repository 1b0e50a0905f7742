/* Opens and runs a model of any kind, with those parts of the kernel that are linked. */
#include "rbf_range.h"
#include "rbf_signal_path.h"

static rbf_status refuse_to_predict(const rbf_model *model, const float *inputs, float *outputs,
                                    rbf_word *work) {
    (void)model, (void)inputs, (void)outputs, (void)work;
    return RBF_BAD_MODEL;
}

static rbf_status open_in(const rbf_kernel *kernel, rbf_model *model, const rbf_word *image,
                          size_t words) {
    const uint32_t flags = flags_of(image);
    if (image[0].bits == MAGIC_OF_VERSION(2) || flags & FLAG_PATH) {
        return kernel->open_path ? kernel->open_path(kernel, model, image, words) : RBF_BAD_MODEL;
    }
    if (flags & FLAG_TEMPORAL && !kernel->temporal) {
        return RBF_BAD_MODEL;
    }
    return rbf_open_with(model, image, words, has_range(image, words) ? kernel->range : NULL);
}

FOR_SIZE rbf_status rbf_open_linked(const rbf_kernel *const *kernels, rbf_model *model,
                                    const rbf_word *image, size_t words) {
    const rbf_kernel *kernel = words < HEADER_WORDS ? NULL : kernels[flags_of(image) & FLAG_FIXED];
    if (!kernel || open_in(kernel, model, image, words) != RBF_OK) {
        model->predict.in_float32 = refuse_to_predict;
        return rbf_refuse_model(model);
    }
    if (model->arithmetic == RBF_FIXED) {
        model->predict.in_fixed = kernel->predict_fixed;
    } else {
        model->predict.in_float32 = kernel->predict;
    }
    return RBF_OK;
}

rbf_status rbf_any_predict(const rbf_model *model, const rbf_word *inputs, rbf_word *outputs,
                           rbf_word *work) {
    return predict_linked(model, inputs, outputs, work);
}
