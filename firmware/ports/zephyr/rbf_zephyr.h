/* Storage in a flash partition, for Zephyr 3.7 and later.
 * docs/platforms/others.md goes through it. */
#ifndef RBF_ZEPHYR_H
#define RBF_ZEPHYR_H

#include "rbf_store.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Two banks for each of `models`, from the start of the partition with this id. Later firmware
 * finds the stored models only if it keeps `bank_bytes`. NULL unless they fit, and each is whole
 * pages. */
const rbf_flash *rbf_zephyr_storage(uint8_t partition_id, unsigned models, uint32_t bank_bytes);

#ifdef __cplusplus
}
#endif
#endif
