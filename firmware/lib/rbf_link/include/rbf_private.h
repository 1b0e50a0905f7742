/* Private to the library, and to the files that `rbfhil export` writes. An application allocates a
 * unit statically, so the compiler must see these layouts. There is nothing here for an
 * application to call, read or write. */
#ifndef RBF_PRIVATE_H
#define RBF_PRIVATE_H

#include "rbf_parts.h"
#include "rbf_unit_types.h"

/* A record is a model's image, then the host's description of it, padded to a whole word. */
typedef struct {
    uint32_t image_words;
    uint32_t description_bytes;
} rbf_extent;

/* What an application is compiled against. The device compares the checksum and the shape; the
 * text lets a host say what differs. */
typedef struct {
    const char *text; /* NULL declares no contract */
    uint16_t text_bytes;
    uint32_t checksum;
    uint8_t arithmetic;
    uint8_t channels;
    uint8_t inputs;
    uint8_t outputs;
} rbf_contract;

/* A model as `rbfhil export` declares it. */
typedef struct {
    const char *name;
    rbf_contract contract;
    const rbf_word *factory; /* the record that a new unit starts with, or NULL */
    rbf_extent factory_extent;
    const rbf_word *output_spans; /* each output's max - min, or NULL */
} rbf_export;

/* One of the models that RBF_UNIT names. */
typedef struct {
    const rbf_export *exported;
    rbf_word *history; /* what the model remembers from one step to the next */
    size_t history_words;
    size_t work_words; /* the scratch of its NAME_step, and of its service */
} rbf_unit_entry;

/* The RAM for one record, and a view of the model in it. */
typedef struct {
    rbf_model model;
    rbf_word *words;
    rbf_extent extent;
    bool valid;
    uint8_t epoch; /* changes when another model becomes live, and not when the same one learns */
} rbf_slot;

/* What the application and the link tell each other about snapshots. */
typedef struct {
    volatile uint32_t taken;
    uint32_t injection;        /* the number of the one that the present sample had, or 0 */
    uint32_t heard_at;         /* when `requests` last changed */
    volatile uint8_t requests; /* counts the host's */
    uint8_t seen_requests;
    volatile uint8_t injecting; /* which of two sets of values, counted from 1, or 0 */
    uint8_t spare_set;
    volatile bool watched;
    bool stepped_injection; /* the model's history holds a host's values */
    bool own_restarts;      /* the application has called rbf_unit_restart */
} rbf_snapshots_state;

/* A sample travels in one frame. */
#define RBF_LINK_MOST_INPUTS (RBF_BODY_WORDS < 64u ? RBF_BODY_WORDS : 64u)

/* Room for the link. src/rbf_link.h has its layout, and fails to compile unless it fits. */
typedef struct rbf_link rbf_link;
typedef struct {
    void *pointers[3];
    rbf_learner learner;
    uint32_t words[7u + RBF_LINK_MOST_INPUTS];
    uint32_t packets[RBF_WINDOW + 1][RBF_BODY_WORDS + 4];
} rbf_link_memory;

#ifdef __cplusplus
extern "C" {
#endif

struct rbf_packet;
typedef rbf_refusal rbf_server(rbf_link *link, const struct rbf_packet *request,
                               struct rbf_packet *reply);
rbf_server rbf_serve_soak, rbf_serve_soak_fixed, rbf_serve_measure, rbf_serve_measure_fixed;

/* The parts that a unit has. Each pair is by rbf_arithmetic, with NULL for what is not linked. */
typedef struct {
    uint32_t parts;
    const rbf_kernel *kernels[2];
    const rbf_rules *rules[2];
    rbf_server *soak[2];
    rbf_server *measure[2];
} rbf_linked;

#ifdef __cplusplus
}
#endif

/* An export defines RBF_PARTS_OF_name as RBF_GIVEN_(its parts). A model for which that is no macro,
 * such as one from RBF_ANY_MODEL, gets every part. */
#define RBF_GIVEN_(value) ~, (value)
#define RBF_GIVEN_OR_(given, otherwise) RBF_SECOND_(given, otherwise, ~)
#define RBF_SECOND_(first, second, ...) second
#define RBF_OR_PARTS_(name) | RBF_GIVEN_OR_(RBF_PARTS_OF_##name, RBF_EVERY_PART)

#define RBF_DEFINE_LINKED_(name, parts)                                                            \
    RBF_DEFINE_IN_EACH_(name, RBF_IN_FLOAT32_(parts), RBF_IN_FIXED_(parts))
#define RBF_DEFINE_IN_EACH_(name, real, fixed)                                                     \
    RBF_DEFINE_KERNEL_(name##_kernel, real, );                                                     \
    RBF_DEFINE_KERNEL_(name##_kernel_fixed, fixed, _fixed);                                        \
    static const rbf_rules name##_rules = RBF_RULES_(real, );                                      \
    static const rbf_rules name##_rules_fixed = RBF_RULES_(fixed, _fixed);                         \
    static const rbf_linked name = {(real) | (fixed),                                              \
                                    RBF_PAIR_(real, fixed, RBF_EVERY_PART, &name##_kernel),        \
                                    RBF_PAIR_(real, fixed, RBF_EVERY_PART, &name##_rules),         \
                                    RBF_PAIR_(real, fixed, RBF_PART_SOAK, rbf_serve_soak),         \
                                    RBF_PAIR_(real, fixed, RBF_PART_BENCH, rbf_serve_measure)}
#define RBF_PAIR_(real, fixed, part, symbol)                                                       \
    { RBF_IF_(real, part, symbol), RBF_IF_(fixed, part, symbol##_fixed) }

/* An export defines RBF_EXPORTED_FLOAT32_ or RBF_EXPORTED_FIXED_ likewise. With neither, a service
 * learns in both. One that has the part `table` defines RBF_EXPORTED_TABLE_ too. */
#define RBF_SERVICE_RULES_                                                                         \
    RBF_SERVICE_RULES_IF_(RBF_GIVEN_OR_(RBF_EXPORTED_FLOAT32_, 0),                                 \
                          RBF_GIVEN_OR_(RBF_EXPORTED_FIXED_, 0),                                   \
                          RBF_GIVEN_OR_(RBF_EXPORTED_TABLE_, 0))
#define RBF_SERVICE_RULES_IF_(real, fixed, table)                                                  \
    ((real) || !(fixed) ? &rbf_every_rule : NULL),                                                 \
        ((table) || !((real) || (fixed)) ? &rbf_every_rule_table                                   \
         : (fixed)                       ? &rbf_every_rule_fixed                                   \
                                         : NULL)

/* A file that was compiled with another frame size than the library fails to link. */
#define RBF_OF_THIS_SIZE_(name)                                                                    \
    RBF_JOIN_(RBF_JOIN_(name##_, RBF_BODY_WORDS), RBF_JOIN_(x, RBF_WINDOW))
#define RBF_JOIN_(first, second) RBF_JOIN_EXPANDED_(first, second)
#define RBF_JOIN_EXPANDED_(first, second) first##second

/* The parts of RBF_UNIT. */
#define RBF_DEFINE_MODEL_(name)                                                                    \
    static rbf_word name##_history[name##_history_words];                                          \
    RBF_GIVEN_OR_(RBF_FORBIDDEN_BY_##name, )
#define RBF_ENTRY_(name) {&name##_export, name##_history, name##_history_words, name##_work_words},
#define RBF_SLOT_(name) char name##_slot[name##_slot_words];
#define RBF_WORK_(name) char name##_work[name##_work_words];

#define RBF_COUNT_(...) RBF_NINTH_(__VA_ARGS__, 8, 7, 6, 5, 4, 3, 2, 1, 0)
#define RBF_NINTH_(a, b, c, d, e, f, g, h, count, ...) count
#define RBF_EACH_(each, ...) RBF_JOIN_(RBF_EACH_, RBF_COUNT_(__VA_ARGS__))(each, __VA_ARGS__)
#define RBF_EACH_1(each, name) each(name)
#define RBF_EACH_2(each, name, ...) each(name) RBF_EACH_1(each, __VA_ARGS__)
#define RBF_EACH_3(each, name, ...) each(name) RBF_EACH_2(each, __VA_ARGS__)
#define RBF_EACH_4(each, name, ...) each(name) RBF_EACH_3(each, __VA_ARGS__)
#define RBF_EACH_5(each, name, ...) each(name) RBF_EACH_4(each, __VA_ARGS__)
#define RBF_EACH_6(each, name, ...) each(name) RBF_EACH_5(each, __VA_ARGS__)
#define RBF_EACH_7(each, name, ...) each(name) RBF_EACH_6(each, __VA_ARGS__)
#define RBF_EACH_8(each, name, ...) each(name) RBF_EACH_7(each, __VA_ARGS__)

#endif
