/* Lets the live model learn in service, from reference values that the application supplies.
 * docs/reference/learning.md goes through it.
 *
 * A sample is learned in the staging slot and published in one step, so an interrupt handler that
 * predicts never sees half an update. Call everything here from the context that calls
 * rbf_unit_poll, and not from the port's callbacks. */
#ifndef RBF_SERVICE_H
#define RBF_SERVICE_H

#include "rbf_unit.h"

#ifdef __cplusplus
extern "C" {
#endif

/* By default the first save comes this long after the start, and each wait is four times the last,
 * up to a day. The first wait doubles with every RBF_SERVICE_SAVES_PER_DOUBLING saves in the
 * model's life, so no pattern of power cuts erases each bank 10,000 times within 19 years. */
#define RBF_SERVICE_FIRST_SAVE_MS (UINT32_C(10) * 60u * 1000u)
#define RBF_SERVICE_SAVE_MS (UINT32_C(24) * 60u * 60u * 1000u)
#define RBF_SERVICE_SAVES_PER_DOUBLING 2048u
#define RBF_SERVICE_HOST_TIMEOUT_MS UINT32_C(60000)

/* The room that a slot, and a bank of flash, need beside the model's own record. It holds the
 * parameters that learning began with, so that the bound outlasts a power cut. */
#define RBF_SERVICE_WORDS(outputs, parameter_words) (RBF_GUARD_WORDS(outputs, parameter_words) + 2)

typedef enum {
    RBF_SERVICE_LEARNED,
    RBF_SERVICE_PAUSED, /* a host is testing or changing a model; one that only reads is not */
    RBF_SERVICE_OUT_OF_RANGE, /* it would have retrained the edge of the range */
    RBF_SERVICE_OUTLIER,
    RBF_SERVICE_REFUSED,  /* an input, a reference, its logarithm or the update is not finite */
    RBF_SERVICE_UNSUITED, /* the service's `obstacle` says why */
    RBF_SERVICE_IN_DEAD_ZONE,
    RBF_SERVICE_NO_REFERENCE,
    RBF_SERVICE_OUTCOMES
} rbf_service_outcome;

/* What keeps the live model from learning. The numbers never change. */
typedef enum {
    RBF_OBSTACLE_NONE,
    RBF_OBSTACLE_NO_MODEL,
    RBF_OBSTACLE_RULE,    /* the model's arithmetic has none such linked, or it is RBF_GUARDED */
    RBF_OBSTACLE_RATE,    /* the rule does not take it */
    RBF_OBSTACLE_STATE,   /* state_words is too few for the rule */
    RBF_OBSTACLE_HISTORY, /* history_words is too few for the model's stages */
    RBF_OBSTACLE_SHARED_WORK,  /* the stages keep state, and `work` is the unit's */
    RBF_OBSTACLE_WORK,         /* the model needs more scratch than NAME_work_words */
    RBF_OBSTACLE_SLOT,         /* it has no room for RBF_SERVICE_WORDS beside the model */
    RBF_OBSTACLE_BOUND,        /* an output is constant, and there is no largest_correction */
    RBF_OBSTACLE_NOT_ACCEPTED, /* the port's `accepts` refuses the update */
    RBF_OBSTACLE_BANK,         /* as for the slot: the model learns, but every save fails */
    RBF_OBSTACLE_LOGARITHMS    /* the model's logarithmic outputs are not `logarithmic_outputs` */
} rbf_obstacle;

/* Rates, errors and samples are words of the live model's arithmetic. */
typedef struct {
    rbf_learner learner; /* its state serves RLS alone, and must not be the port's */
    size_t state_words;
    rbf_word *work; /* NAME_work_words long; without a history it may be `unit.work` */

    /* The rest may be zero. */

    rbf_word largest_error; /* a sample that misses by more is an outlier; zero takes any */
    bool learn_out_of_range;
    uint32_t save_ms; /* in place of the default: the time from the start or one save to the next */
    uint32_t host_timeout_ms; /* a host that is silent for this long is taken to have died */

    /* For each output, how far learning may take it from the model as it was pushed, calibrated or
     * made. By default a quarter of the output's range, or half if the model starts blank.
     * For a logarithmic output it is a quarter of its decades, up to a factor of 2. */
    const rbf_word *largest_correction;
    const rbf_word *dead_zone; /* for each output: errors up to this size teach nothing */
    rbf_word leak; /* the share of what has been learned that each update gives back; a rate */

    rbf_word *history; /* for a model whose stages keep state; not the one that predictions use */
    size_t history_words;

    /* For a logarithmic output, largest_error, largest_correction and dead_zone are each the
     * natural logarithm of a ratio, so 0.01 is 1%, with RBF_LOGARITHM_BITS in fixed point. If you
     * set any of them, set the bit `1ul << NAME_OUT_X` here for each such output. A model whose
     * logarithmic outputs are others would misread them, and so it does not learn. */
    uint32_t logarithmic_outputs;
} rbf_service_config;

typedef struct {
    /* Read these, as a host can; only this library writes them. */
    uint32_t saves;
    uint32_t failed_saves;
    uint32_t limited; /* learned samples whose error the largest correction cut short */
    uint32_t samples[RBF_SERVICE_OUTCOMES];
    uint32_t obstacle; /* the rbf_obstacle that the last sample met */

    /* The rest is private to the library. A host judges a new model by the first of it. */
    struct {
        uint32_t rule, rate, state_words, history_words, work_words, bounds_blanks;
        uint32_t has_sizes, logarithmic_outputs;
    } limits;
    const rbf_service_config *config;
    rbf_models *models;
    rbf_link *link;
    const rbf_rules *rules[2];
    uint32_t saved_at;
    uint32_t lifetime_saves;
    uint32_t heard_at;
    uint32_t heard_connection;
    uint16_t heard_sequence;
    bool unsaved;
    bool anchored;
    uint8_t epoch; /* of the model that those two are about */
} rbf_service;

/* `models` is from rbf_unit_models, and `link` is `unit.link`, or NULL if the unit is never polled.
 * `config` must outlive `service`. `now_ms` may wrap around. It links the guard and every rule, in
 * the arithmetics of the exports whose headers the calling file includes. */
#define rbf_service_init(service, config, models, link, now_ms)                                    \
    rbf_service_start_(service, config, models, link, now_ms, RBF_SERVICE_RULES_)
void rbf_service_start_(rbf_service *service, const rbf_service_config *config, rbf_models *models,
                        rbf_link *link, uint32_t now_ms, const rbf_rules *in_float32,
                        const rbf_rules *in_fixed);

/* Learns that `inputs` (the whole window, in a time series) should give `references`. Unless the
 * outcome is RBF_SERVICE_LEARNED, the live model's parameters are unchanged. If the model's stages
 * keep state, give it every sample, with NULL for `references` where there are none.
 *
 * It never writes to flash. It costs a prediction, an update and a copy of the record; and for the
 * first sample of each model, 32 predictions and 600 bytes of stack more. */
rbf_service_outcome rbf_service_learn(rbf_service *service, const rbf_word *inputs,
                                      const rbf_word *references);

/* Call this from the main loop. It hangs up on a dead host, and saves what has been learned when
 * that is due, which blocks for an erase. */
void rbf_service_poll(rbf_service *service, uint32_t now_ms);

/* Saves now if anything new has been learned, such as before switching off. It blocks for an erase,
 * and the wear is the caller's to budget. True if flash then holds all that has been learned. */
bool rbf_service_save(rbf_service *service, uint32_t now_ms);

/* Gives each output of the live model less the anchor's, in its own unit and the short way round if
 * it is periodic, as if `inputs` had always been there. It costs two predictions, and touches no
 * history. False, with `corrections` left alone, if no model is live, the model refuses the inputs,
 * or `work` is too short, or is the unit's while a host uses that. */
bool rbf_service_correction(const rbf_service *service, const rbf_word *inputs,
                            rbf_word *corrections);

typedef enum {
    RBF_FORGET_OK,           /* the anchor is live, and a power cut brings nothing learned back */
    RBF_FORGET_PAUSED,       /* nothing has changed, as a host is testing or changing a model */
    RBF_FORGET_NOT_ACCEPTED, /* nothing has changed, as the port's `accepts` refuses the anchor */
    RBF_FORGET_NOT_STORED    /* the anchor is live, but the save failed: a later one tries again */
} rbf_forget_status;

/* Goes back to the anchor, and starts the rule afresh. The stamp stays. If flash holds anything
 * that was learned it saves, as rbf_service_save does. */
rbf_forget_status rbf_service_forget(rbf_service *service, uint32_t now_ms);

#ifdef __cplusplus
}
#endif
#endif
