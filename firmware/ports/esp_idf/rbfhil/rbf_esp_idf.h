/* Storage in a partition, plain or encrypted. docs/platforms/others.md goes through it. */
#ifndef RBF_ESP_IDF_H
#define RBF_ESP_IDF_H

#include "rbf_store.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Two banks for each of `models`, from the start of the data partition with this label.
 * `bank_bytes` is a multiple of 4096, and later firmware finds the stored models only if it keeps
 * it. NULL if there is no such partition, or they don't fit. */
const rbf_flash *rbf_esp_idf_storage(const char *label, unsigned models, uint32_t bank_bytes);

#ifdef __cplusplus
}
#endif
#endif
