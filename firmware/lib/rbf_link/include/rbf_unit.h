/* The one thing that an application sets up: its models, their storage and the link to a host.
 *
 *     #include "soc.h"                             from rbfhil export --unit --name soc
 *     RBF_UNIT(unit, soc);
 *
 *     rbf_unit_init(&unit, &port);                 once
 *     rbf_unit_poll(&unit, bytes, count);          in the main loop
 *     soc_step(&unit, sensors, &percent);          anywhere
 *
 * C99 or C++11, with no heap. Hardware is reached through the port's callbacks alone. Call
 * everything here from one context, unless its comment says otherwise. The application may print
 * text on the same line between calls. docs/reference/embedding.md goes through it. */
#ifndef RBF_UNIT_H
#define RBF_UNIT_H

#include "rbf_snapshots.h"
#include "rbf_store.h"

#ifdef __cplusplus
extern "C" {
#endif

/* The longest frame on the line, and the received bytes that must be able to wait while a request
 * is served. */
#define RBF_LINK_FRAME_BYTES (sizeof(rbf_word) * (RBF_BODY_WORDS + 4u))
#define RBF_LINK_BACKLOG_BYTES ((RBF_WINDOW - 1u) * (RBF_LINK_FRAME_BYTES + 4u))

#define RBF_DONE ((rbf_refusal)0)

typedef void (*rbf_writer)(void *context, const uint8_t *bytes, size_t count);

typedef enum {
    RBF_LOCKED, /* a host can read the models and the snapshots, and change nothing */
    RBF_OPEN    /* anyone on the serial line can replace a model */
} rbf_access;

/* What the product gives the unit. It is copied, but its texts, id and state must last. */
typedef struct {
    rbf_writer write;         /* sends bytes to the host, and may block */
    const rbf_flash *storage; /* two banks for each model; with NULL, a reset loses a push */
    const uint8_t *id;        /* unique to this unit: records and backups are filed under it */
    size_t id_bytes;
    rbf_access access;

    /* The rest may be zero. */

    void *context; /* passed to each callback */
    const char *board;
    const char *core;
    const char *build_id;
    bool emulated;
    rbf_word *state; /* for a host to test a rule that has state, such as RLS */
    size_t state_words;
    /* Reads the first model's sensors on demand, in the order and units of its inputs. Returns how
     * many. An application that offers snapshots does not need this. */
    size_t (*sense)(void *context, float *inputs, size_t most);
    /* Fills in cost->count and cost->stack_bytes for call(argument), which it may repeat. */
    void (*measure)(void *context, void (*call)(void *), void *argument, rbf_cost_body *cost);
    /* Fills in the overruns, the stack peak and the crash address. */
    void (*diagnose)(void *context, rbf_condition_body *condition);
    /* Answers the application's own requests. Returns the reply's words, RBF_BODY_WORDS at most. */
    size_t (*custom)(void *context, const rbf_word *request, size_t words, rbf_word *reply);
    /* Called again and again while a new model waits for a step to end. Under an RTOS, sleep here
     * if the task that steps has a lower priority than the one that polls, on the same core. */
    void (*wait)(void);
    /* Whether the application can run `candidate` as `model`, which is a &NAME_export. One that
     * fails is never stored or made live. NULL accepts any that keeps the contract. */
    bool (*accepts)(void *context, const rbf_export *model, const rbf_model *candidate);
} rbf_port;

/* What made a stored model. */
typedef struct {
    uint32_t kind;               /* an rbf_stamp_kind */
    uint32_t time;               /* seconds since 1970, UTC */
    char id[RBF_STAMP_ID_BYTES]; /* UTF-8, padded with zeros: a full one has no terminator */
} rbf_stamp;

/* Stored beside a record. A checksum of 0 is unknown, as in every record of version 1. */
typedef struct {
    uint32_t name_checksum;
    uint32_t contract_checksum;
    rbf_stamp stamp;
} rbf_label;

/* One named model of a unit: its live version, and the staged one that is being prepared. */
typedef struct rbf_models {
    /* Read these; only this library writes them. */
    rbf_origin origin;
    rbf_trouble trouble;
    rbf_stored stored;
    rbf_label label; /* its `stamp` tells which push or calibration made the live model */

    /* The rest is private to the library. */
    uint8_t service_words;
    uint8_t index;           /* among the unit's models */
    uint8_t pair;            /* of banks */
    volatile uint8_t live;   /* which of `views`: a byte, which every core writes in one step */
    volatile uint8_t visits; /* odd during a step */
    const struct rbf_unit *unit;
    const rbf_export *exported;
    const rbf_snapshots *snapshots;
    uint32_t *service_counts;
    rbf_slot *staged; /* whichever of the first model's `views` is not live */
    rbf_slot views[2];
    bool (*could_learn_staged)(const struct rbf_models *models); /* NULL without a service */
} rbf_models;

/* A constant that RBF_UNIT defines. Other files declare it as `extern const rbf_unit unit`. */
typedef struct rbf_unit {
    /* For rbf_service_init and its configuration. */
    rbf_link *link;
    rbf_word *work;

    /* The rest is private to the library. */
    rbf_port *port;
    rbf_flash *flash;
    const rbf_unit_entry *entries;
    rbf_models *models;
    size_t count;
    rbf_word *slots;
    size_t slot_words;
    size_t work_words; /* a model that needs more, with its stages' history, is refused */
    const rbf_linked *linked;
} rbf_unit;

/* Defines `unit` and all its memory, at file scope, for one to eight exported models. Each finds
 * its stored record by its name, so later firmware may reorder them. There is a slot for each model
 * and one for staging, all of the size that the largest needs. */
#define RBF_UNIT(unit, ...)                                                                        \
    RBF_EACH_(RBF_DEFINE_MODEL_, __VA_ARGS__)                                                      \
    static const rbf_unit_entry unit##_entries[] = {RBF_EACH_(RBF_ENTRY_, __VA_ARGS__)};           \
    typedef union {                                                                                \
        RBF_EACH_(RBF_SLOT_, __VA_ARGS__)                                                          \
    } unit##_any_slot;                                                                             \
    typedef union {                                                                                \
        RBF_EACH_(RBF_WORK_, __VA_ARGS__)                                                          \
    } unit##_any_work;                                                                             \
    RBF_DEFINE_LINKED_(unit##_linked, (0u RBF_EACH_(RBF_OR_PARTS_, __VA_ARGS__)));                 \
    static rbf_link_memory unit##_link;                                                            \
    static rbf_port unit##_port_copy;                                                              \
    static rbf_flash unit##_flash_copy;                                                            \
    static rbf_models unit##_models[RBF_COUNT_(__VA_ARGS__)];                                      \
    static rbf_word unit##_slots[(RBF_COUNT_(__VA_ARGS__) + 1) * sizeof(unit##_any_slot)];         \
    static rbf_word unit##_work[sizeof(unit##_any_work)];                                          \
    extern const rbf_unit unit;                                                                    \
    const rbf_unit unit = {(rbf_link *)&unit##_link, unit##_work,    &unit##_port_copy,            \
                           &unit##_flash_copy,       unit##_entries, unit##_models,                \
                           RBF_COUNT_(__VA_ARGS__),  unit##_slots,   sizeof(unit##_any_slot),      \
                           sizeof(unit##_any_work),  &unit##_linked}

/* Declares a model for RBF_UNIT with no export, so with no contract, factory model or NAME_step:
 * for firmware that records the log from which its first model will be trained, or that runs any
 * model through rbf_models_live. Its unit links every part of the library. */
#define RBF_ANY_MODEL(name, slot_words, work_words)                                                \
    enum {                                                                                         \
        name##_slot_words = (slot_words),                                                          \
        name##_work_words = (work_words),                                                          \
        name##_history_words = 1                                                                   \
    };                                                                                             \
    static const rbf_export name##_export = {#name, {NULL, 0, 0, 0, 0, 0, 0}, NULL, {0, 0}, NULL}

/* Makes each model's stored version live, or else its factory model. Reads flash, and never writes
 * it. Until it has returned, no model may be stepped. */
#define rbf_unit_init RBF_OF_THIS_SIZE_(rbf_unit_init)
void rbf_unit_init(const rbf_unit *unit, const rbf_port *port);

/* Takes received bytes, and serves each request that they complete before it returns. A byte costs
 * a few instructions; a request, its samples or an erase. RBF_LINK_BACKLOG_BYTES may arrive
 * meanwhile. */
void rbf_unit_poll(const rbf_unit *unit, const uint8_t *bytes, size_t count);

/* Opens or locks the unit. No request can. Locking gives the sensors back from a host. */
void rbf_unit_set_access(const rbf_unit *unit, rbf_access access);

/* Lets a host read the application's snapshots of one model. Call it after rbf_unit_init. */
void rbf_unit_offer(const rbf_unit *unit, const rbf_export *model, const rbf_snapshots *snapshots);

/* One model's `origin`, `trouble` and `label.stamp`, and the handle for the next two calls and
 * rbf_service_init. `model` is &NAME_export. NULL if the unit has no such model. */
rbf_models *rbf_unit_models(const rbf_unit *unit, const rbf_export *model);

/* The live model, for the calls of rbf.h, or NULL while there is none. Ask again for each
 * prediction. Code that preempts rbf_unit_poll on the same core may call this and rbf_unit_models:
 * it sees a whole model, which stays whole until that code returns. */
const rbf_model *rbf_models_live(const rbf_models *models);

/* Runs the factory model until the next start or commit, whatever is stored: for when `trouble`
 * says why nothing is live. The record in flash stays. Whatever was staged is gone. RBF_DONE, or
 * why it could not. */
rbf_refusal rbf_models_use_factory(rbf_models *models);

/* What NAME_step calls. It costs one prediction and three memory barriers, never waits, and may run
 * in any one interrupt or task, on any core. While no model is live it gives RBF_BAD_MODEL, and
 * leaves `outputs` alone. */
rbf_status rbf_unit_step(const rbf_unit *unit, const rbf_export *model, const void *sensors,
                         void *outputs, rbf_word *work);

/* After a gap in the samples: the next step starts as if its sample had always been there. Call it
 * from the context that steps. A backlash needs none if its input stayed still: to carry it over a
 * reset, copy the array NAME_history back after rbf_unit_init. */
void rbf_unit_restart(const rbf_unit *unit, const rbf_export *model);

/* The numbers never change, so a product may report them to its server. */
typedef enum {
    RBF_INSTALL_OK,
    RBF_INSTALL_DAMAGED,                /* or cut short, or padded, or no update at all */
    RBF_INSTALL_LATER_VERSION,          /* of the file's format than this firmware reads */
    RBF_INSTALL_OTHER_UNIT,             /* it was made --for-unit, and not for this one */
    RBF_INSTALL_NO_SUCH_MODEL,          /* its --name is none of this unit's */
    RBF_INSTALL_OTHER_CONTRACT,         /* such as another arithmetic, or other inputs */
    RBF_INSTALL_TOO_BIG,                /* for the unit's RAM, or for a bank */
    RBF_INSTALL_WOULD_LOSE_CALIBRATION, /* or a record that may be one */
    RBF_INSTALL_UNSUPPORTED,   /* the model needs a part that is not linked, or is not valid */
    RBF_INSTALL_WRONG_ANSWERS, /* this unit computes other bits than the host did */
    RBF_INSTALL_WOULD_STOP_LEARNING,
    RBF_INSTALL_NOT_ACCEPTED, /* by the port's `accepts`, or it keeps too long a history */
    RBF_INSTALL_NOT_STORED    /* the flash failed */
} rbf_install_status;

/* Stores the model in a file from `rbfhil export --format update`, and makes it live, even while
 * the unit is locked or being stepped. `count` is the file's exact length, and `bytes` may lie at
 * any address. It blocks for an erase. A refusal leaves the live and the stored model as they were,
 * and so does an update that is already installed, which succeeds. It hangs up on a host that is
 * testing or changing a model. Nothing here proves who made the file: that is for your channel. */
rbf_install_status rbf_unit_install(const rbf_unit *unit, const void *bytes, size_t count);

/* What an update holds. It is all zeros for one that is damaged, or of a later version. */
typedef struct {
    const rbf_export *model; /* a &NAME_export, or NULL if the unit has none of that name */
    rbf_stamp stamp;
    bool forced;    /* it replaces any calibration */
    bool installed; /* the unit has it already */
} rbf_update_summary;

/* Makes those checks of rbf_unit_install that come before RBF_INSTALL_UNSUPPORTED, which need not
 * run the model. It changes nothing, and disturbs no host. */
rbf_install_status rbf_unit_inspect(const rbf_unit *unit, const void *bytes, size_t count,
                                    rbf_update_summary *summary);

#ifdef __cplusplus
}
#endif
#endif
