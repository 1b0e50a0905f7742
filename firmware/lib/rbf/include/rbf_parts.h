/* Private to the libraries. A unit reaches the kernel through tables that are filled in when it is
 * compiled, so the linker drops each part that no table names. */
#ifndef RBF_PARTS_H
#define RBF_PARTS_H

#include "rbf.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Replaces `*x`, which is finite, by the stage's result. With `start` the history holds nothing
 * yet. A stage without history gives false to refuse the sample, and one with history while its
 * result is not yet known. Any words at all in the settings or the history must do no harm. */
typedef bool rbf_stage(const rbf_word *row, rbf_word *x, rbf_word *history, bool start);
typedef rbf_status rbf_stepper(const rbf_model *model, rbf_word *history, const rbf_word *sample,
                               rbf_word *outputs, rbf_word *work);
typedef rbf_status rbf_forward(const rbf_model *model, const rbf_word *inputs, rbf_word *outputs,
                               rbf_word *work);
/* How far `x` lies into its period, with 2^32 for the whole. */
typedef uint32_t rbf_phaser(const rbf_word *frequency, rbf_word x);
/* `start` + `period` * `phase` / 2^32 */
typedef rbf_word rbf_angler(rbf_word start, rbf_word period, int64_t phase);
/* Whether the outputs' rows are sound, and ask for nothing that the model's path lacks. */
typedef bool rbf_row_opener(const rbf_model *model);
/* Turns what the network gave into the outputs, and gives a status. */
typedef rbf_status rbf_finisher(const rbf_model *model, const rbf_word *rows,
                                const rbf_word *sample, rbf_word *outputs);
/* Replaces the errors of the periodic and the logarithmic outputs. False refuses the update. */
typedef bool rbf_error_replacer(const rbf_model *model, const rbf_word *outputs,
                                const rbf_word *targets, rbf_word *errors);

/* A signal path in one arithmetic. */
struct rbf_signal_path {
    rbf_stepper *step;
    rbf_forward *network;
    rbf_stage *const *stages; /* NULL for a kind that is not linked */
    rbf_phaser *phase;        /* these two serve periodic outputs, or are NULL */
    rbf_angler *angle;
    const struct rbf_exponentiation *exponential; /* serves logarithmic ones, or is NULL */
    rbf_row_opener *open_rows;                    /* these three serve either, or are NULL */
    rbf_finisher *finish;
    rbf_error_replacer *replace_errors;
};

typedef struct rbf_rules rbf_rules;
typedef rbf_status rbf_updater(const rbf_rules *rules, rbf_model *model, const rbf_learner *learner,
                               const rbf_word *outputs, const rbf_word *targets, rbf_word *work);
typedef rbf_word rbf_subtractor(rbf_word a, rbf_word b);

/* Learning in one arithmetic. NULL stands for what is not linked. */
struct rbf_rules {
    const struct rbf_descriptor *descriptors[RBF_RULE_COUNT];
    const struct rbf_guarding *guard;
    rbf_updater *update_by_errors; /* a guard or an output's row needs these two */
    rbf_subtractor *subtract;
};

typedef struct rbf_kernel rbf_kernel;
typedef rbf_status rbf_path_opener(const rbf_kernel *kernel, rbf_model *model,
                                   const rbf_word *image, size_t words);

/* Opening and predicting in one arithmetic, likewise. */
struct rbf_kernel {
    rbf_float_predictor *predict;
    rbf_fixed_predictor *predict_fixed;
    const struct rbf_range *range;
    rbf_path_opener *open_path;
    const struct rbf_signal_path *path;
    const struct rbf_signal_path *warming_path;
    bool temporal;
};

/* As rbf_any_open, but it refuses a model that needs more than these `kernels` have. There is one
 * for each rbf_arithmetic, or NULL. */
typedef rbf_status rbf_opener(const rbf_kernel *const *kernels, rbf_model *model,
                              const rbf_word *image, size_t words);
rbf_opener rbf_open_linked;

/* rbf_predict and rbf_step in the model's own arithmetic, for a model that came from
 * rbf_open_linked or rbf_any_open. */
rbf_forward rbf_any_predict;
rbf_stepper rbf_any_step;

#define RBF_DECLARE_STAGE_(name, least_history)                                                    \
    rbf_stage rbf_##name##_stage, rbf_##name##_stage_fixed;
#define RBF_DECLARE_RULE_(name)                                                                    \
    extern const struct rbf_descriptor rbf_##name##_rule, rbf_##name##_rule_fixed,                 \
        rbf_##name##_rule_table;
RBF_EACH_STAGE(RBF_DECLARE_STAGE_)
RBF_EACH_RULE(RBF_DECLARE_RULE_)
rbf_float_predictor rbf_predict_gaussian;   /* rbf_predict, without the temporal kernel */
rbf_forward rbf_network, rbf_network_fixed; /* the network alone, with any projection */
rbf_stepper rbf_step_path, rbf_step_warming_path;
rbf_phaser rbf_phase, rbf_phase_fixed;
rbf_angler rbf_angle, rbf_angle_fixed;
extern const struct rbf_exponentiation rbf_exponential, rbf_exponential_fixed;
rbf_row_opener rbf_open_output_rows;
rbf_finisher rbf_finish_outputs;
rbf_error_replacer rbf_replace_errors;
rbf_path_opener rbf_open_linked_path, rbf_open_linked_table, rbf_open_table_or_path;
rbf_updater rbf_update_by_errors;
rbf_subtractor rbf_subtract, rbf_subtract_fixed;
extern const struct rbf_range rbf_end_slopes, rbf_end_slopes_fixed;
extern const struct rbf_range rbf_whole_range, rbf_whole_range_fixed;
extern const struct rbf_guarding rbf_guard, rbf_guard_fixed, rbf_guard_table;
extern const rbf_rules rbf_every_rule, rbf_every_rule_fixed;
extern const rbf_rules rbf_every_rule_table; /* as the last, and for tables too */

/* `parts` is a constant sum of RBF_PART_*. These give its share in one arithmetic, or 0. */
#define RBF_IN_FIXED_(parts) (((parts)&RBF_PART_FIXED) ? (parts) & ~RBF_PART_FLOAT32 : 0u)
#ifdef RBF_FIXED_ONLY
#define RBF_IN_FLOAT32_(parts) 0u
#else
#define RBF_IN_FLOAT32_(parts)                                                                     \
    (((parts)&RBF_PART_FLOAT32) ? (parts) & ~(RBF_PART_FIXED | RBF_PART_TABLE) : 0u)
#endif

#define RBF_IF_(parts, wanted, symbol) (((parts) & (wanted)) ? symbol : NULL)
#define RBF_OUTPUT_ROWS_ (RBF_PART_PERIOD | RBF_PART_EXP)
#define RBF_BY_ERRORS_ (RBF_PART_GUARD | RBF_PART_TABLE | RBF_OUTPUT_ROWS_)
/* What serves tables serves every other model in fixed point too. */
#define RBF_OR_TABLE_(parts, symbol, suffix)                                                       \
    (((parts)&RBF_PART_TABLE) ? symbol##_table : symbol##suffix)

/* In each of these `parts` is one arithmetic's share, and `suffix` is _fixed or nothing. */
#define RBF_RULES_(parts, suffix)                                                                  \
    {                                                                                              \
        {RBF_LINKED_RULES_(parts, suffix)},                                                        \
            RBF_IF_(parts, RBF_PART_GUARD, RBF_OR_TABLE_(parts, &rbf_guard, suffix)),              \
            RBF_IF_(parts, RBF_BY_ERRORS_, rbf_update_by_errors),                                  \
            RBF_IF_(parts, RBF_BY_ERRORS_, rbf_subtract##suffix)                                   \
    }
#define RBF_PATH_(parts, suffix, part, step, stages)                                               \
    {                                                                                              \
        RBF_IF_(parts, part, step), RBF_IF_(parts, part, rbf_network##suffix), stages,             \
            RBF_IF_(parts, RBF_PART_PERIOD, rbf_phase##suffix),                                    \
            RBF_IF_(parts, RBF_PART_PERIOD, rbf_angle##suffix),                                    \
            RBF_IF_(parts, RBF_PART_EXP, &rbf_exponential##suffix),                                \
            RBF_IF_(parts, RBF_OUTPUT_ROWS_, rbf_open_output_rows),                                \
            RBF_IF_(parts, RBF_OUTPUT_ROWS_, rbf_finish_outputs),                                  \
            RBF_IF_(parts, RBF_OUTPUT_ROWS_, rbf_replace_errors)                                   \
    }
#define RBF_DEFINE_KERNEL_(name, parts, suffix)                                                    \
    static rbf_stage *const name##_stages[] = {RBF_LINKED_STAGES_(parts, suffix)};                 \
    static const struct rbf_signal_path name##_path =                                              \
        RBF_PATH_(parts, suffix, RBF_PART_PROJECTION, rbf_step_path, name##_stages);               \
    static const struct rbf_signal_path name##_warming_path =                                      \
        RBF_PATH_(parts, suffix, RBF_PART_WARM_UP, rbf_step_warming_path, name##_stages);          \
    static const rbf_kernel name = {                                                               \
        RBF_IF_(parts, RBF_PART_FLOAT32,                                                           \
                (((parts)&RBF_PART_TEMPORAL) ? rbf_predict : rbf_predict_gaussian)),               \
        RBF_IF_(parts, RBF_PART_FIXED, rbf_predict_fixed),                                         \
        ((parts)&RBF_PART_REGION) ? &rbf_whole_range##suffix                                       \
                                  : RBF_IF_(parts, RBF_PART_END_SLOPES, &rbf_end_slopes##suffix),  \
        ((parts)&RBF_PART_TABLE)                                                                   \
            ? (((parts)&RBF_PART_PROJECTION) ? rbf_open_table_or_path : rbf_open_linked_table)     \
            : RBF_IF_(parts, RBF_PART_PROJECTION, rbf_open_linked_path),                           \
        RBF_IF_(parts, RBF_PART_PROJECTION, &name##_path),                                         \
        RBF_IF_(parts, RBF_PART_WARM_UP, &name##_warming_path),                                    \
        ((parts)&RBF_PART_TEMPORAL) != 0}

#ifdef __cplusplus
}
#endif
#endif
