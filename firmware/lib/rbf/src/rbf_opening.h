/* How an export opens its model. The calls of rbf.h open any image, so they link all that version 3
 * adds. These link just the `range` that they are given. */
#ifndef RBF_OPENING_H
#define RBF_OPENING_H

#include "rbf_parts.h"

#ifdef __cplusplus
extern "C" {
#endif

/* As the calls of rbf.h, but with no warm-up and no logarithmic output. They take version 3 if
 * there is a `range`, and otherwise an earlier one. */
rbf_status rbf_open_with(rbf_model *model, const rbf_word *image, size_t words,
                         const struct rbf_range *range);
rbf_status rbf_open_path_with(rbf_model *model, const rbf_word *image, size_t words,
                              const struct rbf_range *range);
rbf_status rbf_open_path_fixed_with(rbf_model *model, const rbf_word *image, size_t words,
                                    const struct rbf_range *range);

#ifdef __cplusplus
}
#endif
#endif
