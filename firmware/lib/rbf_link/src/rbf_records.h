/* What rbf_store.c does: it keeps one record in a pair of banks. */
#ifndef RBF_RECORDS_H
#define RBF_RECORDS_H

#include "rbf_unit.h"

#ifdef __cplusplus
extern "C" {
#endif

/* What a record of version 2 or later ends with. */
typedef struct {
    uint32_t description_bytes;
    rbf_label label;
} rbf_tail;

typedef struct {
    bool unusable;        /* the newest sound record is too long, or of a later version */
    bool damaged;         /* a later record was completed, and no longer reads back */
    uint32_t checksum;    /* of the newest sound record, or 0 if there is none */
    uint32_t image_words; /* 0 if there is none, or it says "no model" */
    rbf_tail tail;        /* unchecked if only a damaged record is left */
} rbf_found;

/* The words that a record takes, or SIZE_MAX for lengths that no device could hold. */
size_t rbf_extent_words(rbf_extent extent);

/* The words of record that each bank of this pair holds. 0 unless `flash` has the pair, and a
 * geometry that the store can write. */
uint32_t rbf_store_room(const rbf_flash *flash, unsigned pair);

static inline bool rbf_store_exists(const rbf_flash *flash, unsigned pair) {
    return rbf_store_room(flash, pair) > 0;
}

/* Reads the first (0) or second (1) bank of a pair as it is. False past its end, or on a fault. */
bool rbf_store_read(const rbf_flash *flash, unsigned pair, unsigned which, uint32_t offset,
                    rbf_word *words, size_t count);

/* Copies the newest sound record out. It reads each record up to twice, and never writes. With no
 * capacity it only looks: any model is then `unusable`. */
void rbf_store_load(const rbf_flash *flash, unsigned pair, rbf_word *words, size_t capacity,
                    rbf_found *found);

/* Erases the newest sound record, so that the one before it counts again. */
void rbf_store_withdraw(const rbf_flash *flash, unsigned pair);

/* Erases and writes the bank that does not hold the newest sound record. True if the next start
 * will find the new record, and false if it will find the old one. */
bool rbf_store_save(const rbf_flash *flash, unsigned pair, const rbf_word *words, rbf_extent extent,
                    const rbf_label *label);

#ifdef __cplusplus
}
#endif
#endif
