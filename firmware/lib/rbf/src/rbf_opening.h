/* How an export opens its model. The calls of rbf.h open any image, so they link all that version 3
 * adds. This links just the `range` that it is given, and for a signal path rbf_open_linked_path
 * links just what its kernel names. */
#ifndef RBF_OPENING_H
#define RBF_OPENING_H

#include "rbf_parts.h"

#ifdef __cplusplus
extern "C" {
#endif

/* As rbf_open. It takes version 3 if there is a `range`, and otherwise version 1. */
rbf_status rbf_open_with(rbf_model *model, const rbf_word *image, size_t words,
                         const struct rbf_range *range);

#ifdef __cplusplus
}
#endif
#endif
