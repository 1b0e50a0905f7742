/* What rbf_store.c does: it keeps one record in a pair of banks. */
#ifndef RBF_RECORDS_H
#define RBF_RECORDS_H

#include "rbf_unit.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct {
    rbf_extent extent; /* all zero if there is no record, or the record says "no model" */
    rbf_label label;
    bool unusable; /* the newest sound record is too long, or of a later version */
    bool damaged;  /* a later record was completed, and no longer reads back */
} rbf_found;

/* The words that a record takes, or SIZE_MAX for lengths that no device could hold. */
size_t rbf_extent_words(rbf_extent extent);

/* Whether `flash` has this pair of banks, and a geometry that the store can write. */
bool rbf_store_exists(const rbf_flash *flash, unsigned pair);

/* Copies the newest sound record out. It reads each record up to twice, and never writes. */
void rbf_store_load(const rbf_flash *flash, unsigned pair, rbf_word *words, size_t capacity,
                    rbf_found *found);

/* The checksum of the newest sound record, or 0 if there is none. */
uint32_t rbf_store_checksum(const rbf_flash *flash, unsigned pair);

/* Erases and writes the bank that does not hold the newest sound record. True if the next start
 * will find the new record, and false if it will find the old one. */
bool rbf_store_save(const rbf_flash *flash, unsigned pair, const rbf_word *words, rbf_extent extent,
                    const rbf_label *label);

#ifdef __cplusplus
}
#endif
#endif
