/* What the compiler can work out about a constant image, and how much of one it should unroll. */
#ifndef RBF_CONSTANT_SHAPE_H
#define RBF_CONSTANT_SHAPE_H

#include "rbf_range.h"
#include "rbf_signal_path.h"

#if defined(__clang__)
#pragma clang diagnostic ignored "-Wpass-failed"
#define UNROLLED _Pragma("unroll")
#elif __GNUC__ >= 8
#define UNROLLED _Pragma("GCC unroll 16")
#else
#define UNROLLED
#define CANNOT_UNROLL
#endif

/* Unrolling trades flash for cycles. These keep it to about 2 KB. */
#define MOST_UNROLLED_INPUTS 16
#define MOST_UNROLLED_OUTPUTS 4
#define MOST_UNROLLED_TERMS 64
#define MOST_UNROLLED_STAGES 16
/* More stages of one kind than these share one copy of their code, for a call each. */
#define MOST_INLINE_COPIES 2

/* For what is long only where there is no long multiply. */
#ifdef HAS_THUMB1_ONLY
#define SHARED_ON_THUMB1 NOINLINE __attribute__((const))
#else
#define SHARED_ON_THUMB1 INLINE
#endif

/* With more centers, the kernel's loop is as fast. */
#if defined(__ARM_FEATURE_MVE)
#define MOST_UNROLLED_CENTERS 2
#elif defined(HAS_THUMB1_ONLY)
#define MOST_UNROLLED_CENTERS 6
#elif defined(RBF_SPECIALIZE_FIXED)
#define MOST_UNROLLED_CENTERS 8
#else
#define MOST_UNROLLED_CENTERS 12
#endif

typedef struct {
    uint32_t inputs; /* the network's, which behind a signal path are the features */
    uint32_t centers, outputs, slopes, padded, row_words;
    uint32_t directions, dimensions;
    uint32_t channels, stages;
    bool has_path;
    bool unrolls_centers; /* or else they go through the kernel's loop */
    const rbf_word *blocks, *projection;
    path_tables path;
} constant_shape;

INLINE constant_shape shape_of(const rbf_word *image) {
    const bool fixed = flags_of(image) & FLAG_FIXED;
    const uint32_t block = fixed ? FIXED_BLOCK : FLOAT_BLOCK;
    constant_shape shape;
    shape.inputs = feature_count(image);
    shape.outputs = output_count(image);
    shape.centers = image[2].bits & 0xFFFFu;
    shape.slopes = flags_of(image) & FLAG_LINEAR ? shape.inputs : 0;
    shape.padded = (shape.centers + block - 1) / block * block;
    shape.row_words = shape.padded + 1 + shape.slopes;
    shape.directions = direction_count(image);
    shape.dimensions = shape.directions ? shape.directions : shape.inputs;
    shape.channels = (image[1].bits >> 8) & 0xFFu;
    shape.stages = stage_count(image);
    shape.has_path = image[0].bits == MAGIC_OF_VERSION(2) || flags_of(image) & FLAG_PATH;
    shape.unrolls_centers =
        shape.centers <= MOST_UNROLLED_CENTERS &&
        shape.centers * (shape.dimensions + 3 + shape.outputs) <= MOST_UNROLLED_TERMS;
    shape.blocks = image + HEADER_WORDS + INPUT_WORDS * shape.inputs;
    shape.projection = shape.blocks + (fixed ? shape.padded / 2 * (shape.dimensions + 4)
                                             : shape.padded * (shape.dimensions + 1));
    shape.path.signature = shape.projection + shape.directions * (fixed + shape.inputs);
    shape.path.sources = shape.path.signature + shape.has_path;
    shape.path.stages = shape.path.sources + shape.has_path * shape.inputs;
    shape.path.output_rows = shape.path.stages + STAGE_WORDS * shape.stages;
    return shape;
}

typedef struct {
    const rbf_word *end_slopes; /* NULL if there are none */
    const rbf_word *maps;
    uint32_t map_count, warm_up;
} constant_range;

INLINE constant_range range_of(const rbf_word *image) {
    const constant_shape shape = shape_of(image);
    const uint32_t rows = flags_of(image) & FLAG_OUTPUT_ROWS ? shape.outputs : 0;
    const rbf_word *head = shape.path.output_rows + OUTPUT_ROW_WORDS * rows;
    constant_range range = {NULL, NULL, 0, 0};
    if (image[0].bits == MAGIC_OF_VERSION(3)) {
        range.maps = head + RANGE_HEAD_WORDS;
        range.map_count = RANGE_MAPS(head);
        range.warm_up = RANGE_WARM_UP(head);
        if (RANGE_HAS_END_SLOPES(head)) {
            range.end_slopes = range.maps;
            range.maps += 2 * shape.outputs * shape.inputs;
        }
    }
    return range;
}

#endif
