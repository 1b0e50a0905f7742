/* The layout of an image and of the scratch, as docs/reference/arithmetic.md gives them. */
#ifndef RBF_IMAGE_H
#define RBF_IMAGE_H

#include "rbf.h"

#if defined(__BYTE_ORDER__) && __BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__
#error "rbf images are little-endian"
#endif

/* Where the assembly can be used. */
#if defined(__GNUC__) && defined(__ARM_ARCH_PROFILE) && __ARM_ARCH_PROFILE == 'M'
#define CORTEX_M 1
#ifndef __thumb2__
#define HAS_THUMB1_ONLY 1
#endif
#endif

#ifdef CORTEX_M
/* A function that is all assembly. At -O0, inline assembly can't have every register. */
#define ROUTINE __attribute__((naked, noinline))
#if __GNUC__ < 9 && !defined(__clang__)
#pragma GCC diagnostic ignored "-Wreturn-type" /* It misses that such a function returns. */
#endif
#define ARG __attribute__((unused))
#define BODY(text) __asm__(".syntax unified\n" text)

/* Where assembly finds a model's fields. */
#define AT_OUTPUTS 2
#define AT_ARITHMETIC 3
#define AT_FEATURES 8
#define AT_ROUTE 9
#define AT_LEARNABLE 28
#define AT_PADDED 32
#define AT_ROW_WORDS 36
#define FIELD(name) "[r0, #" TEXT(AT_##name) "]\n"
#define LIES_AT(field, name) (offsetof(rbf_model, field) == AT_##name)
typedef char rbf_fields_lie_where_assembly_looks
    [LIES_AT(outputs, OUTPUTS) && LIES_AT(arithmetic, ARITHMETIC) && LIES_AT(features, FEATURES) &&
             LIES_AT(route, ROUTE) && LIES_AT(learnable, LEARNABLE) && LIES_AT(padded, PADDED) &&
             LIES_AT(row_words, ROW_WORDS)
         ? 1
         : -1];
#endif

#define HEADER_WORDS 3
#define INPUT_WORDS 4
#define FLOAT_BLOCK 8
#define FIXED_BLOCK 4

#define MAGIC_OF_VERSION(version) (UINT32_C(0x464252) | ((uint32_t)(version) << 24)) /* "RBF" */
#define FLAG_FIXED 1u
#define FLAG_TEMPORAL 2u
#define FLAG_LINEAR 4u
#define FLAG_OUTPUT_ROWS 8u
#define FLAG_PATH 16u         /* in version 3 */
#define FLAG_EXPONENTIALS 32u /* likewise */
#define FLAG_TABLE 64u        /* likewise, with FLAG_PATH */

/* A model's `route` is its arithmetic, so that one comparison admits it to the inner loops, unless
 * it is one of these. */
#define ROUTE_PATH 2u
#define ROUTE_OUTPUT_ROWS 3u
#define ROUTE_PAIR 4u /* see rbf_range_thumb1.h */

/* A model's `tail` is how many outputs follow the first, unless it is one of these. */
#define TAIL_END_SLOPES RBF_MAX_OUTPUTS /* nothing, while the inputs are in range */
#define TAIL_RANGE                                                                                 \
    (RBF_MAX_OUTPUTS + 1) /* any other outputs, and then the region or the end slopes */

/* A refused sample fills the scratch with this, which no prediction leaves in its first word. */
#define SPOILED UINT32_MAX

#ifdef __GNUC__
#define INLINE static inline __attribute__((always_inline, unused))
/* Out of line, so that its caller's registers and its own don't compete. */
#define NOINLINE static __attribute__((noinline))
/* For what runs seldom, or spends its time in what it calls. */
#define FOR_SIZE __attribute__((cold))
/* Makes the compiler keep a variable in a register as written, and not derive others from it. */
#define PIN(variable) __asm__("" : "+r"(variable))
#define RARELY(condition) __builtin_expect(!!(condition), 0)
typedef uint32_t __attribute__((may_alias)) word_of_any;
#else
#define INLINE static inline
#define NOINLINE static
#define FOR_SIZE
#define PIN(variable)
#define RARELY(condition) (condition)
typedef volatile uint32_t word_of_any;
#endif

/* An AVR would copy a constant to RAM, where three tables would take most of an Uno's. */
#if defined(__AVR__) && defined(__FLASH) && !defined(__STRICT_ANSI__)
#define TABLE const __flash
#else
#define TABLE const
#endif

/* One of two expressions, by the model's arithmetic. */
#ifdef RBF_FIXED_ONLY
#define EITHER(model, in_fixed, in_float32) ((void)(model), (in_fixed))
#else
#define EITHER(model, in_fixed, in_float32)                                                        \
    ((model)->arithmetic == RBF_FIXED ? (in_fixed) : (in_float32))
#endif

#define USUALLY(condition) !RARELY(!(condition))

/* A constant as text, for assembly. */
#define TEXT(constant) QUOTED(constant)
#define QUOTED(constant) #constant

INLINE const rbf_word *input_table(const rbf_model *model) {
    return model->image + HEADER_WORDS;
}

INLINE const rbf_word *center_table(const rbf_model *model) {
    return input_table(model) + INPUT_WORDS * model->features;
}

INLINE uint32_t feature_count(const rbf_word *image) {
    return image[1].bits & 0xFFu;
}

INLINE uint32_t output_count(const rbf_word *image) {
    return (image[1].bits >> 16) & 0xFFu;
}

INLINE uint32_t flags_of(const rbf_word *image) {
    return image[1].bits >> 24;
}

INLINE uint32_t direction_count(const rbf_word *image) {
    return image[2].halves[1] & 0xFFu;
}

INLINE uint32_t stage_count(const rbf_word *image) {
    return image[2].bits >> 24;
}

/* The coordinates of a center. */
INLINE uint32_t dimension_count(const rbf_model *model) {
    return direction_count(model->image) ? direction_count(model->image) : model->features;
}

INLINE uint32_t block_words(const rbf_model *model, uint32_t dimensions) {
    return model->arithmetic == RBF_FIXED ? model->padded / 2 * (dimensions + 4)
                                          : model->padded * (dimensions + 1);
}

INLINE const rbf_word *projection_table(const rbf_model *model) {
    return center_table(model) + block_words(model, dimension_count(model));
}

/* In fixed point each direction starts with its origin. */
INLINE uint32_t projection_words(const rbf_model *model) {
    const uint32_t origin = model->arithmetic == RBF_FIXED ? 1 : 0;
    return direction_count(model->image) * (origin + model->features);
}

/* Whether an update in this arithmetic may go on, for a model whose route is another. */
INLINE rbf_status check_route(const rbf_model *model, uint32_t arithmetic, const rbf_word *work) {
    if (model->route == ROUTE_OUTPUT_ROWS || model->arithmetic != arithmetic) {
        return RBF_BAD_MODEL;
    }
    return work->bits == SPOILED ? RBF_UPDATE_REFUSED : RBF_OK;
}

INLINE uint32_t activation_count(const rbf_model *model) {
    return model->temporal ? (uint32_t)model->centers * model->features : model->centers;
}

INLINE uint32_t linear_count(const rbf_model *model) {
    return model->linear ? model->features : 0u;
}

/* clang-format off */
/* high:a = a * b, signed, with the sign in the flags. It spoils b and the other three. */
#define LONG_MULTIPLY(a, b, high, t0, t1, t2) \
    "uxth " t0 ", " a "\n" \
    "asrs " high ", " a ", #16\n" \
    "muls " a ", " b ", " a "\n" \
    "uxth " t1 ", " b "\n" \
    "asrs " b ", " b ", #16\n" \
    "movs " t2 ", " t0 "\n" \
    "muls " t2 ", " t1 ", " t2 "\n" \
    "muls " t1 ", " high ", " t1 "\n" \
    "muls " t0 ", " b ", " t0 "\n" \
    "muls " high ", " b ", " high "\n" \
    "lsrs " t2 ", " t2 ", #16\n" \
    "adds " t1 ", " t1 ", " t2 "\n" \
    "uxth " t2 ", " t1 "\n" \
    "adds " t0 ", " t0 ", " t2 "\n" \
    "asrs " t1 ", " t1 ", #16\n" \
    "asrs " t0 ", " t0 ", #16\n" \
    "adds " high ", " high ", " t1 "\n" \
    "adds " high ", " high ", " t0 "\n"
/* clang-format on */

/* Where there is no long multiply, four short ones cost a third of the compiler's routine. */
INLINE int64_t long_product(int32_t a, int32_t b) {
#ifdef HAS_THUMB1_ONLY
    uint32_t low = (uint32_t)a, high, t0, t1, t2;
    __asm__(".syntax unified\n" LONG_MULTIPLY("%0", "%1", "%2", "%3", "%4", "%5")
            : "+l"(low), "+l"(b), "=&l"(high), "=&l"(t0), "=&l"(t1), "=&l"(t2)
            :
            : "cc");
    return (int64_t)(((uint64_t)high << 32) | low);
#else
    return (int64_t)a * b;
#endif
}

/* Volatile, or compilers would call memset, which a bare-metal program may not have. */
INLINE void fill(volatile rbf_word *words, uint32_t count, uint32_t bits) {
    while (count--) {
        (words++)->bits = bits;
    }
}

/* Nor memcpy. */
INLINE void copy(volatile rbf_word *to, const rbf_word *from, uint32_t count) {
    while (count--) {
        (to++)->bits = (from++)->bits;
    }
}

/* The first `bytes` of a struct, up to a whole word. */
INLINE void copy_start(volatile void *to, const void *from, size_t bytes) {
    for (size_t i = 0; 4u * i < bytes; i++) {
        ((volatile word_of_any *)to)[i] = ((const word_of_any *)from)[i];
    }
}

/* A float32's bits without the sign. They order as the magnitudes do, with NaN above all. */
#define MAGNITUDE(bits) ((uint32_t)((bits) << 1))
#define MAGNITUDE_OF_TWO_TO(power) ((uint32_t)((power) + 127) << 24)
#define MAGNITUDE_OF_INFINITY MAGNITUDE_OF_TWO_TO(128)

/* An integer that orders as a finite word does, in either arithmetic, with no floating point. */
INLINE int32_t rank_of(bool fixed, rbf_word x) {
    return fixed || x.integer >= 0 ? x.integer : INT32_MIN - x.integer;
}

#endif
