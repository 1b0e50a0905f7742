/* Taking one sample at a time, for every kind of model. */
#include "rbf_signal_path.h"

void rbf_restart(rbf_word *history) {
    if (history) {
        history->bits = 0;
    }
}

void rbf_shift(const rbf_model *model, void *window, const void *sample) {
    /* Bytes, because they may stand for floats and integers alike. */
    unsigned char *to = (unsigned char *)window;
    const unsigned char *from = (const unsigned char *)sample;
    const size_t step = model->channels * sizeof(rbf_word);
    for (size_t i = model->inputs * sizeof(rbf_word); i-- > 0;) {
        to[i] = i < step ? from[i] : to[i - step];
    }
}

/* The history of a time series in version 1 is its shape, and then its window. */
static const rbf_word *next_window(const rbf_model *model, rbf_word *history,
                                   const rbf_word *sample) {
    const bool start = history->bits != model->image[1].bits;
    volatile rbf_word *window = history + 1;
    history->bits = model->image[1].bits;
    for (uint32_t i = model->inputs; !start && i-- > model->channels;) {
        window[i].bits = window[i - model->channels].bits;
    }
    for (uint32_t i = 0; i < (start ? model->inputs : model->channels); i++) {
        window[i].bits = i < model->channels ? sample[i].bits : window[i - model->channels].bits;
    }
    return history + 1;
}

#ifndef RBF_FIXED_ONLY
rbf_status rbf_step(const rbf_model *model, rbf_word *history, const float *sample, float *outputs,
                    rbf_word *work) {
    const rbf_word *words = (const rbf_word *)(const void *)sample;
    if (!model->history_words || !history || model->arithmetic != RBF_FLOAT32) {
        return model->history_words ? RBF_BAD_MODEL : rbf_predict(model, sample, outputs, work);
    }
    if (model->path) {
        return model->path->step(model, history, words, (rbf_word *)(void *)outputs, work);
    }
    if (!all_finite(model, words, model->channels)) {
        return rbf_refuse_sample(model, (rbf_word *)(void *)outputs, work);
    }
    return rbf_predict(model, &next_window(model, history, words)->real, outputs, work);
}
#endif

rbf_status rbf_step_fixed(const rbf_model *model, rbf_word *history, const int32_t *sample,
                          int32_t *outputs, rbf_word *work) {
    const rbf_word *words = (const rbf_word *)(const void *)sample;
    if (!model->history_words || !history || model->arithmetic != RBF_FIXED) {
        return model->history_words ? RBF_BAD_MODEL
                                    : rbf_predict_fixed(model, sample, outputs, work);
    }
    if (model->path) {
        return model->path->step(model, history, words, (rbf_word *)(void *)outputs, work);
    }
    return rbf_predict_fixed(model, &next_window(model, history, words)->integer, outputs, work);
}

rbf_status rbf_any_step(const rbf_model *model, rbf_word *history, const rbf_word *sample,
                        rbf_word *outputs, rbf_word *work) {
    if (model->history_words) {
        if (RARELY(!history)) {
            return RBF_BAD_MODEL;
        }
        if (model->path) {
            return model->path->step(model, history, sample, outputs, work);
        }
        if (RARELY(!all_finite(model, sample, model->channels))) {
            return rbf_refuse_sample(model, outputs, work);
        }
        sample = next_window(model, history, sample);
    }
    return predict_linked(model, sample, outputs, work);
}
