/* Opening the network of an image, and the rest that both arithmetics share. Integers only. */
#include "rbf_range.h"
#include "rbf_signal_path.h"

/* Gives the flags that are set, and must not be. */
INLINE uint32_t read_header(rbf_model *model, const rbf_word *image, uint32_t known_flags) {
    const uint32_t shape = image[1].bits, flags = flags_of(image);
    model->image = image;
    model->inputs = model->features = (uint8_t)shape;
    model->channels = (uint8_t)(shape >> 8);
    model->outputs = (uint8_t)(shape >> 16);
    model->centers = image[2].halves[0];
    model->route = model->arithmetic = flags & FLAG_FIXED;
    model->temporal = (flags & FLAG_TEMPORAL) != 0;
    model->linear = (flags & FLAG_LINEAR) != 0;
    model->learnable = NULL;
    model->path = NULL;
    model->tail = (uint16_t)(model->outputs - 1u);
    return flags & ~(flags & FLAG_FIXED ? known_flags & ~FLAG_TEMPORAL : known_flags);
}

/* Fills in the sizes that follow from the header, and gives the words of the centers. */
INLINE uint32_t measure(rbf_model *model, uint32_t dimensions) {
    const uint32_t features = model->features;
    if (model->arithmetic == RBF_FIXED) {
        model->padded = (model->centers + FIXED_BLOCK - 1u) / FIXED_BLOCK * FIXED_BLOCK;
        model->work_words = features + model->padded;
    } else {
        model->padded = RBF_PADDED(activation_count(model));
        model->work_words = 2 * features + model->padded;
    }
    model->row_words = model->padded + 1 + linear_count(model);
    model->parameter_words = model->outputs * model->row_words;
    return model->temporal ? 2u * model->centers : block_words(model, dimensions);
}

/* Every width's coefficient is negative, so no activation exceeds 1. */
INLINE bool widths_are_negative(const rbf_model *model, uint32_t dimensions, const rbf_word *end) {
    const uint32_t together = model->temporal ? 1 : FLOAT_BLOCK;
    const uint32_t coordinates = model->temporal ? 1 : FLOAT_BLOCK * dimensions;
    uint32_t signs = UINT32_MAX;
    for (const rbf_word *word = center_table(model); word != end;) {
        word += coordinates;
        for (uint32_t k = 0; k < together; k++) {
            signs &= (word++)->bits;
        }
    }
    return signs >> 31;
}

/* Whether the FPU rounds to nearest and keeps subnormals, as it does from reset. The start-up code
 * of a program that is linked with -ffast-math changes that, however this library was compiled. */
INLINE bool fpu_is_exact(void) {
#if defined(CORTEX_M) && defined(__ARM_FP)
    uint32_t mode;
    __asm__ volatile("vmrs %0, fpscr" : "=r"(mode));
    return !(mode & 0x01C00000u); /* FZ and RMode */
#elif defined(__GNUC__) && defined(__SSE__)
    return !(__builtin_ia32_stmxcsr() & 0xE040u); /* FTZ, RC and DAZ */
#else
    return true;
#endif
}

/* The kernel shifts by these counts unchecked. */
INLINE bool fixed_words_are_sound(const rbf_model *model, uint32_t dimensions,
                                  const rbf_word *end) {
    const rbf_word *word = input_table(model);
    uint32_t shifts = 0;
    for (; word != center_table(model); word += INPUT_WORDS) {
        if (word[0].integer > word[1].integer) {
            return false;
        }
        shifts |= word[2].halves[1];
    }
    while (word != end) {
        word += FIXED_BLOCK + 2 * dimensions;
        for (uint32_t k = 0; k < FIXED_BLOCK; k++) {
            shifts |= (word++)->halves[1];
        }
    }
    return shifts < 32;
}

FOR_SIZE NOINLINE bool are_finite(const rbf_model *model, const rbf_word *words, uint32_t count) {
    return all_finite(model, words, count);
}

/* `between` is the words from the end of the centers to the range, which has all that are left
 * ahead of the parameters. */
INLINE bool open_tables(rbf_model *model, size_t words, uint32_t dimensions, size_t between,
                        const struct rbf_range *range) {
    if (model->features > RBF_MAX_INPUTS || model->outputs - 1u >= RBF_MAX_OUTPUTS ||
        model->centers > RBF_MAX_CENTERS) {
        return false;
    }
    const uint32_t tables =
        HEADER_WORDS + INPUT_WORDS * (uint32_t)model->features + measure(model, dimensions);
    if (tables + between + model->parameter_words > words) {
        return false;
    }
    const rbf_word *end = model->image + tables;
    model->maps = end + between;
    model->parameters = model->image + (words - model->parameter_words);
    model->range = range;
    return (range ? range->open(model) : model->maps == model->parameters) &&
           are_finite(model, model->parameters, model->parameter_words) &&
           are_finite(model, input_table(model), tables - HEADER_WORDS) &&
           EITHER(model,
                  model->arithmetic == RBF_FIXED && fixed_words_are_sound(model, dimensions, end),
                  fpu_is_exact() && widths_are_negative(model, dimensions, end));
}

rbf_status rbf_refuse_model(rbf_model *model) {
    /* Of neither arithmetic, so every call refuses it. */
    model->route = model->arithmetic = UINT8_MAX;
    model->parameter_words = 0;
    model->inputs = model->channels = model->outputs = 0;
    model->history_words = 0;
    return RBF_BAD_MODEL;
}

FOR_SIZE rbf_status rbf_open_with(rbf_model *model, const rbf_word *image, size_t words,
                                  const struct rbf_range *range) {
    if (words < HEADER_WORDS || image[0].bits != MAGIC_OF_VERSION(range ? 3 : 1) ||
        image[2].halves[1] || read_header(model, image, FLAG_FIXED | FLAG_TEMPORAL | FLAG_LINEAR) ||
        model->channels - 1u >= model->inputs ||
        !open_tables(model, words, model->features, 0, range)) {
        return rbf_refuse_model(model);
    }
    model->history_words = (uint16_t)(model->channels < model->inputs ? model->inputs + 1 : 0);
    return RBF_OK;
}

FOR_SIZE bool rbf_open_network(rbf_model *model, const rbf_word *image, size_t words,
                               size_t path_words, const struct rbf_range *range) {
    if (image[0].bits != MAGIC_OF_VERSION(range ? 3 : 2) ||
        read_header(model, image,
                    FLAG_FIXED | FLAG_LINEAR | FLAG_OUTPUT_ROWS | FLAG_EXPONENTIALS) !=
            (range ? FLAG_PATH : 0) ||
        !model->features || model->channels - 1u >= RBF_MAX_INPUTS ||
        direction_count(image) > model->features ||
        !open_tables(model, words, dimension_count(model), projection_words(model) + path_words,
                     range)) {
        return false;
    }
    model->inputs = model->channels;
    model->work_words += direction_count(image) ? model->features : 0u;
    return are_finite(model, projection_table(model), projection_words(model));
}

FOR_SIZE void rbf_make_learnable(rbf_model *model, rbf_word *parameters) {
    copy(parameters, model->parameters, model->parameter_words);
    model->parameters = model->learnable = parameters;
}

rbf_status rbf_refuse_sample(const rbf_model *model, rbf_word *outputs, rbf_word *work) {
    fill(outputs, model->outputs, 0);
    /* Four at a time, since a sample that is refused at its very end is the worst case. */
    volatile rbf_word *word = work;
    for (uint32_t left = model->work_words / 4; left; left--, word += 4) {
        word[0].bits = SPOILED;
        word[1].bits = SPOILED;
        word[2].bits = SPOILED;
        word[3].bits = SPOILED;
    }
    fill(word, model->work_words % 4, SPOILED);
    return RBF_BAD_SAMPLE;
}
