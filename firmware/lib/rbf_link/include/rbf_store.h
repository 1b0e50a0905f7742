/* The flash in which a unit keeps its models, so that a power cut leaves the old one or the new
 * one. docs/reference/storage.md gives the layout. */
#ifndef RBF_STORE_H
#define RBF_STORE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* A save keeps this many bytes on the stack. Define it lower for the library, to save stack. */
#ifndef RBF_LARGEST_PROGRAM_BYTES
#ifdef __AVR__
#define RBF_LARGEST_PROGRAM_BYTES 4
#else
#define RBF_LARGEST_PROGRAM_BYTES 256
#endif
#endif

/* The bytes that a bank needs for a record of `words`: with a header, a label, and the mark that
 * completes it. */
#define RBF_BANK_BYTES(words, program_bytes)                                                       \
    (RBF_WHOLE_UNITS_(4ul * (words) + 68u, program_bytes) + RBF_WHOLE_UNITS_(8u, program_bytes))
#define RBF_WHOLE_UNITS_(bytes, unit) (((bytes) + (unit)-1u) / (unit) * (unit))

/* Flash or EEPROM, as banks of equal size that share no erase unit. Each model takes a pair, such
 * as 0 and 1. Offsets count bytes from a bank's start. The callbacks may block, and
 * return false if they fail. */
typedef struct {
    unsigned bank_count;    /* 0 where there is no flash to use */
    uint32_t bank_bytes;    /* a multiple of program_bytes */
    uint16_t program_bytes; /* the least that the chip programs at once: 1 to 256 */

    /* Reads any bytes. Where a torn ECC word faults, it must catch that and return false. */
    bool (*read)(void *context, unsigned bank, uint32_t offset, void *bytes, size_t count);
    /* Programs one whole, aligned unit from word-aligned RAM. After an erase, each unit is
     * programmed at most once, and in ascending order. */
    bool (*program)(void *context, unsigned bank, uint32_t offset, const void *bytes, size_t count);
    /* Makes the bank programmable again, and clears the record in it. Memory that can be written
     * over need only set the first 24 bytes to 0xFF, and then the last 8. */
    bool (*erase)(void *context, unsigned bank);
    void *context;
} rbf_flash;

#ifdef __cplusplus
}
#endif
#endif
