/* A radial basis function network with exactly specified bits: see docs/reference/arithmetic.md.
 *
 * C99. No heap, no libm, no globals: all memory is the caller's. Any function may run in an
 * interrupt handler, given scratch of its own and a model that nothing changes meanwhile. Arrays
 * that are passed to one call must not overlap. A program links only the calls that it makes.
 * With RBF_FIXED_ONLY defined, the library has no floating point at all, and opens no float32
 * image.
 *
 * Costs are given in D inputs, K centers and N outputs. `rbfhil bench` counts your own model's. */
#ifndef RBF_H
#define RBF_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* The limits, rbf_rule, and rbf_status:
 *   RBF_OK
 *   RBF_OUT_OF_RANGE    Computed, with an input outside its min..max, at a place that the model's
 *                       region leaves out, while its filters warm up, or with a logarithmic output
 *                       that its format can't hold.
 *   RBF_BAD_SAMPLE      An input or the result is not finite, or a stage refused it. The outputs
 *                       are zero.
 *   RBF_UPDATE_REFUSED  Nothing was learned, and the model is unchanged.
 *   RBF_BAD_MODEL       The image is not sound, or this call does not serve its kind of model. */
#include "rbf_constants.h"

#ifdef __cplusplus
extern "C" {
#endif

/* A value in either arithmetic. */
typedef union {
    uint32_t bits;
    int32_t integer;
    float real;
    uint16_t halves[2];
} rbf_word;

typedef enum {
    RBF_FLOAT32,
    RBF_FIXED
} rbf_arithmetic;

typedef struct rbf_model rbf_model;
typedef rbf_status rbf_float_predictor(const rbf_model *, const float *, float *, rbf_word *);
typedef rbf_status rbf_fixed_predictor(const rbf_model *, const int32_t *, int32_t *, rbf_word *);

/* A checked view of an image. It may be copied. Only this library writes its fields, and those
 * marked private may change in any release. The bytes go first, where a Cortex-M0 reaches them in
 * one instruction. */
struct rbf_model {
    uint8_t inputs;   /* the raw values that a prediction takes */
    uint8_t channels; /* those that arrive at each step; fewer than `inputs` in a time series */
    uint8_t outputs;
    uint8_t arithmetic; /* an rbf_arithmetic */
    bool temporal;
    bool linear;
    uint16_t centers;       /* 0 in a table */
    uint8_t features;       /* private: the values that the network sees */
    uint8_t route;          /* private: the arithmetic, if there is nothing around the network */
    uint16_t history_words; /* what rbf_step keeps between samples; 0 if it keeps nothing */
    uint32_t work_words;    /* scratch that a prediction and its update need */
    uint32_t parameter_words;
    const rbf_word *image;
    const rbf_word *parameters; /* the end of the image, or the copy given to rbf_make_learnable */
    rbf_word *learnable;        /* NULL until rbf_make_learnable */
    uint32_t padded;            /* private: the activations, padded to whole blocks */
    uint32_t row_words;         /* private: one output's share of the parameters */
    const struct rbf_signal_path *path; /* private: NULL if there is nothing around the network */
    uint16_t tail;     /* private, as is all that follows: what comes after the first output */
    uint8_t map_count; /* the maps that are looked up there */
    bool sloped;
    const rbf_word *maps;
    const struct rbf_range *range; /* NULL before version 3 */
    union {
        rbf_float_predictor *in_float32;
        rbf_fixed_predictor *in_fixed;
    } predict; /* for those that take any model */
};

/* Enough words for any Gaussian model of this shape in an image of version 1, in either
 * arithmetic, to size arrays with. A temporal model needs no more than a Gaussian one of
 * `inputs * centers` centers. End slopes and a region add to the image. An export gives its own
 * model's exact sizes. */
#define RBF_PADDED(centers) (((centers) + 7) / 8 * 8)
#define RBF_WORK_WORDS(inputs, centers) (2 * (inputs) + RBF_PADDED(centers))
#define RBF_PARAMETER_WORDS(inputs, centers, outputs)                                              \
    ((outputs) * (RBF_PADDED(centers) + 1 + (inputs)))
#define RBF_IMAGE_WORDS(inputs, centers, outputs)                                                  \
    (3 + 4 * (inputs) + RBF_PADDED(centers) * ((inputs) + 1 + ((inputs) == 1)) +                   \
     RBF_PARAMETER_WORDS(inputs, centers, outputs))
#define RBF_RLS_WORDS(inputs, centers)                                                             \
    ((inputs) + ((centers) + 1 + (inputs)) * ((centers) + 10 + (inputs)) / 2)

/* ---- Opening ---- */

/* Each checks every word of an image, which must outlive the model, in one pass over it. It gives
 * RBF_OK, or RBF_BAD_MODEL and a model that every other call refuses.
 *   rbf_open             A network alone, in either arithmetic.
 *   rbf_open_path        One with stages, a projection, or periodic or logarithmic outputs, in
 *                        float32.
 *   rbf_open_path_fixed  The same in fixed point.
 *   rbf_any_open         Any of these, or a table, which predicts by the calls for fixed point.
 * The model may also have a region, end slopes or a warm-up. */
rbf_status rbf_open(rbf_model *model, const rbf_word *image, size_t words);
rbf_status rbf_open_path(rbf_model *model, const rbf_word *image, size_t words);
rbf_status rbf_open_path_fixed(rbf_model *model, const rbf_word *image, size_t words);
rbf_status rbf_any_open(rbf_model *model, const rbf_word *image, size_t words);

/* Copies the parameters to `parameter_words` of RAM, which may be where they already are, and
 * uses them from there. */
void rbf_make_learnable(rbf_model *model, rbf_word *parameters);

/* ---- Predicting ---- */

/* Gives `outputs` for raw `inputs`, and leaves in `work` what an update reuses. RBF_BAD_MODEL for
 * a model of the other arithmetic, or one whose stages keep state: that takes rbf_step.
 * Costs about K * (D + N) multiplications. */
rbf_status rbf_predict(const rbf_model *model, const float *inputs, float *outputs, rbf_word *work);
rbf_status rbf_predict_fixed(const rbf_model *model, const int32_t *inputs, int32_t *outputs,
                             rbf_word *work);

/* As rbf_predict, for any model: takes the next `sample` of `channels` values, and keeps what the
 * model needs of earlier ones in `history_words` of `history`, which may be NULL if that is 0.
 * Call it once in every sample period. A sample that is not finite, or that a stage refuses, leaves
 * the history as it was.
 *
 * A history that is all zeros, or was kept for other stages, starts as if the sample had always
 * been there, and begins any warm-up. Each stage adds a fixed cost, and a time series one copy of
 * its window. */
rbf_status rbf_step(const rbf_model *model, rbf_word *history, const float *sample, float *outputs,
                    rbf_word *work);
rbf_status rbf_step_fixed(const rbf_model *model, rbf_word *history, const int32_t *sample,
                          int32_t *outputs, rbf_word *work);

/* Call this after a gap in the samples: the next one starts the history afresh. One store. */
void rbf_restart(rbf_word *history);

/* For a time series whose window you keep yourself: ages `window` (`inputs` values of either
 * arithmetic) by one step and puts `sample` (`channels` values) first. Copies D words. */
void rbf_shift(const rbf_model *model, void *window, const void *sample);

/* ---- Learning ---- */

/* A rate from 0 up to 2, or a leak, as fixed point takes it. A constant folds at compile time. */
#define RBF_FIXED_RATE(rate) ((int32_t)((rate)*1073741824.0 + 0.5))

/* Each update follows a prediction that gave `outputs` and `work`, and needs a learnable model.
 * RBF_OK, or RBF_UPDATE_REFUSED with nothing changed, as it is after RBF_BAD_SAMPLE. RBF_BAD_MODEL
 * for a model of the other arithmetic, or with a periodic or logarithmic output: that takes
 * rbf_any_update.
 *   lms     Moves the weights and the bias. Costs K * N multiplications.
 *   nlms    The same, with a step that suits any model. Costs K more, and one division.
 *   offset  Moves the bias alone. Costs N multiplications. */
rbf_status rbf_lms(rbf_model *model, float rate, const float *outputs, const float *targets,
                   const rbf_word *work);
rbf_status rbf_nlms(rbf_model *model, float rate, const float *outputs, const float *targets,
                    const rbf_word *work);
rbf_status rbf_offset(rbf_model *model, float rate, const float *outputs, const float *targets,
                      const rbf_word *work);
rbf_status rbf_lms_fixed(rbf_model *model, int32_t rate, const int32_t *outputs,
                         const int32_t *targets, const rbf_word *work);
rbf_status rbf_nlms_fixed(rbf_model *model, int32_t rate, const int32_t *outputs,
                          const int32_t *targets, const rbf_word *work);
rbf_status rbf_offset_fixed(rbf_model *model, int32_t rate, const int32_t *outputs,
                            const int32_t *targets, const rbf_word *work);

/* A table learns by these, on the entries of the sample's cell alone: 2^D * N multiplications. The
 * calls above give RBF_BAD_MODEL for a table, as these do for any other model, and for a table with
 * a periodic output. That, and `offset`, take rbf_any_update. */
rbf_status rbf_lms_table(rbf_model *model, int32_t rate, const int32_t *outputs,
                         const int32_t *targets, const rbf_word *work);
rbf_status rbf_nlms_table(rbf_model *model, int32_t rate, const int32_t *outputs,
                          const int32_t *targets, const rbf_word *work);

/* Recursive least squares is an update like those, in float32, that moves the linear term too. It
 * costs up to 4 * (K + D)^2 multiplications. `forgetting` is from 0.5 to 1, which forgets nothing.
 * rbf_rls_start fills rbf_state_words() of `state`, and gives each parameter the same prior
 * `variance`, as a multiple of the targets' noise variance. RBF_RLS_VARIANCE suits most models. */
void rbf_rls_start(const rbf_model *model, rbf_word *state, float variance);
rbf_status rbf_rls(rbf_model *model, float forgetting, const float *outputs, const float *targets,
                   const rbf_word *work, rbf_word *state);

/* ---- Learning by any rule, for any model. This links every arithmetic and rule. ---- */

typedef struct {
    rbf_rule rule; /* with RBF_GUARDED added, a guard follows the rule's own state */
    rbf_word rate;
    rbf_word *state; /* rbf_state_words() long; for RLS, filled by rbf_rls_start */
} rbf_learner;

/* The words of state that a rule needs for this model; 0 for most. A fixed cost. */
size_t rbf_state_words(const rbf_model *model, rbf_rule rule);

/* The learner's update, with that call's contract and cost. A periodic output learns the short way
 * round. A logarithmic one takes its target in its own unit, and learns from log(target / output).
 * RBF_UPDATE_REFUSED if that target is not above zero, or the model's arithmetic has no such rule.
 */
rbf_status rbf_any_update(rbf_model *model, const rbf_learner *learner, const rbf_word *outputs,
                          const rbf_word *targets, rbf_word *work);

/* A guard keeps any rule near an anchor: see docs/reference/learning.md. It is an array of words in
 * the model's arithmetic: the leak, each output's dead zone, each output's bound, then the anchor,
 * which is a copy of the parameters. A logarithmic output's dead zone and bound are not in its
 * unit: each is the natural logarithm of a ratio, with RBF_LOGARITHM_BITS in fixed point. */
#define RBF_GUARD_WORDS(outputs, parameter_words) (1 + 2 * (outputs) + (parameter_words))

#ifdef __cplusplus
}
#endif
#endif
