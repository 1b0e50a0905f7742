/* A whole device in memory, and a host that talks to it. */
#ifndef UNIT_H
#define UNIT_H

#include "flash.h"
#include "rbf_link.h"

#define SLOT_WORDS RECORD_WORDS
/* Tight, so that the fuzzer meets models that need more. */
#define WORK_WORDS (3u * PAGE_WORDS / 4u)
#define HISTORY_WORDS 16u

typedef struct {
    rbf_extent extent;
    rbf_word words[SLOT_WORDS];
} record;

typedef struct {
    size_t count;
    uint8_t bytes[4096];
} update_file;

extern flash_chip chip;
extern const rbf_unit unit;
/* It starts with a name alone. A test may give it more. */
extern rbf_export model_export;

/* Starts from the flash alone, as after a power cut. */
void unit_boot(void);
/* Lets another thread run. It is the port's `wait`. */
void unit_give_way(void);
/* The application takes a snapshot. */
void unit_sample(void);
/* Frames a packet and hands it to the device. */
void unit_send(rbf_packet *packet);
/* Sends the next request of the present connection, and returns the kind of its reply. */
uint8_t unit_request(rbf_kind kind, const void *body, size_t words);
/* Puts a record in the staging slot and commits it, with no host. */
bool unit_commit(const rbf_word *words, rbf_extent extent);
/* Installs a copy that lies at an odd address, and ends where its allocation does. */
rbf_install_status unit_install(const void *bytes, size_t count);
/* NULL stands for no model. */
bool unit_serves(const record *model);

/* The file holds the two words of the extent, then the record. */
record read_record(const char *path);
update_file read_update(const char *path);

#endif
