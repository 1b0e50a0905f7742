#include "rbf_records.h"

#include "rbf_crc.h"

#include <string.h>

#define MAGIC UINT32_C(0x53464252) /* "RBFS" */
#define VERSION 2u
#define LONGEST_PART (UINT32_C(1) << 24)
/* More would read faster through a slow driver, and take more stack. */
#define CHUNK_WORDS 8u

/* The same in every version. The checksum covers every word after itself, up to the mark. */
typedef struct {
    uint32_t magic;
    uint32_t checksum;
    uint32_t version;
    uint32_t generation;
    uint32_t image_words;
    uint32_t further_bytes; /* the description and, from version 2, its padding and the tail */
} header;
#define CHECKED_HEADER_WORDS 4u

typedef struct {
    uint32_t description_bytes;
    rbf_label label;
} tail;

/* In the last units of the bank, written once the record has read back. Neither an erased mark nor
 * a torn one has a matching complement. */
typedef struct {
    uint32_t generation;
    uint32_t complement;
} mark;

typedef char
    bank_macro_is_right[RBF_BANK_BYTES(0, 1) == sizeof(header) + sizeof(tail) + sizeof(mark) ? 1
                                                                                             : -1];

typedef struct {
    const rbf_flash *flash;
    unsigned number;
    header head;
    bool sound;
    bool completed; /* a record of `generation` was once whole here, whether or not it still is */
    uint32_t generation;
} bank;

static uint32_t words_for(uint32_t bytes) {
    return (bytes + 3u) / 4u;
}

size_t rbf_extent_words(rbf_extent extent) {
    const uint32_t words = extent.image_words + words_for(extent.description_bytes);
    const bool possible = extent.image_words <= LONGEST_PART &&
                          extent.description_bytes <= LONGEST_PART && (size_t)words == words;
    return possible ? (size_t)words : SIZE_MAX;
}

static uint32_t mark_offset(const rbf_flash *flash) {
    return flash->bank_bytes - RBF_WHOLE_UNITS_((uint32_t)sizeof(mark), flash->program_bytes);
}

bool rbf_store_exists(const rbf_flash *flash, unsigned pair) {
    const uint32_t unit = flash->program_bytes;
    return pair < flash->bank_count / 2u && unit >= 1u && unit <= RBF_LARGEST_PROGRAM_BYTES &&
           flash->bank_bytes % unit == 0 && flash->bank_bytes >= RBF_BANK_BYTES(0, unit);
}

static bool read_at(const bank *from, uint32_t offset, void *bytes, size_t count) {
    return count == 0 ||
           from->flash->read(from->flash->context, from->number, offset, bytes, count);
}

static uint32_t header_checksum(const header *head) {
    return rbf_crc(0, (const uint8_t *)head + offsetof(header, version), CHECKED_HEADER_WORDS);
}

static uint32_t body_words(const header *head) {
    return head->image_words + words_for(head->further_bytes);
}

static bool holds_sound_record(const bank *from) {
    const header *head = &from->head;
    if (head->magic != MAGIC || head->image_words > LONGEST_PART ||
        head->further_bytes > LONGEST_PART ||
        body_words(head) > (from->flash->bank_bytes - sizeof *head) / 4u) {
        return false;
    }
    uint32_t crc = header_checksum(head);
    for (uint32_t done = 0; done < body_words(head); done += CHUNK_WORDS) {
        uint32_t chunk[CHUNK_WORDS];
        const uint32_t left = body_words(head) - done;
        const size_t count = left < CHUNK_WORDS ? (size_t)left : CHUNK_WORDS;
        if (!read_at(from, sizeof *head + 4u * done, chunk, 4u * count)) {
            return false;
        }
        crc = rbf_crc(crc, chunk, count);
    }
    return crc == head->checksum;
}

/* A sound record counts even without its mark, or one bad bit in a mark would lose a model. */
static void survey(bank *found, const rbf_flash *flash, unsigned number) {
    mark end;
    found->flash = flash;
    found->number = number;
    if (!read_at(found, 0, &found->head, sizeof found->head)) {
        memset(&found->head, 0, sizeof found->head);
    }
    found->sound = holds_sound_record(found);
    found->generation = found->head.generation;
    /* Version 1 had no mark, and wrote its magic word last. */
    found->completed = found->sound || (found->head.magic == MAGIC && found->head.version == 1u);
    if (!found->completed && read_at(found, mark_offset(flash), &end, sizeof end) &&
        end.generation == (uint32_t)~end.complement) {
        found->completed = true;
        found->generation = end.generation;
    }
}

static bank *newest_sound(bank banks[2]) {
    if (banks[0].sound && banks[1].sound) {
        return &banks[banks[1].generation - banks[0].generation <= INT32_MAX];
    }
    return banks[0].sound ? &banks[0] : banks[1].sound ? &banks[1] : NULL;
}

/* An erase that was cut also leaves a mark over a broken record, but an earlier one. */
static bool lost_later_record(const bank *suspect, const bank *newest) {
    return suspect->completed && !suspect->sound &&
           (newest == NULL || suspect->generation == newest->generation + 1u);
}

/* False if what arrived in RAM is not what the survey saw: failing cells read differently. */
static bool copy_out(const bank *from, rbf_word *words, size_t capacity, rbf_found *found) {
    const header *head = &from->head;
    const uint32_t tail_words = head->version == 1u ? 0u : sizeof(tail) / 4u;
    const uint32_t count = body_words(head) - tail_words;
    tail end = {head->further_bytes, {0, 0, {0, 0, {0}}}};
    found->unusable = head->version < 1u || head->version > VERSION ||
                      head->further_bytes < 4u * tail_words || count > capacity;
    if (found->unusable) {
        return true;
    }
    if (!read_at(from, sizeof *head, words, (size_t)count * 4u) ||
        !read_at(from, sizeof *head + 4u * count, &end, (size_t)tail_words * 4u)) {
        return false;
    }
    const uint32_t crc = rbf_crc(header_checksum(head), words, (size_t)count);
    const rbf_extent extent = {head->image_words, end.description_bytes};
    if (rbf_crc(crc, &end, (size_t)tail_words) != head->checksum ||
        rbf_extent_words(extent) != count) {
        return false;
    }
    found->extent = extent;
    found->label = end.label;
    return true;
}

void rbf_store_load(const rbf_flash *flash, unsigned pair, rbf_word *words, size_t capacity,
                    rbf_found *found) {
    bank banks[2], *newest;
    memset(found, 0, sizeof *found);
    if (!rbf_store_exists(flash, pair)) {
        return;
    }
    survey(&banks[0], flash, 2u * pair);
    survey(&banks[1], flash, 2u * pair + 1u);
    while ((newest = newest_sound(banks)) != NULL && !copy_out(newest, words, capacity, found)) {
        newest->sound = false;
    }
    found->damaged = lost_later_record(&banks[0], newest) || lost_later_record(&banks[1], newest);
}

uint32_t rbf_store_checksum(const rbf_flash *flash, unsigned pair) {
    bank banks[2];
    survey(&banks[0], flash, 2u * pair);
    survey(&banks[1], flash, 2u * pair + 1u);
    const bank *newest = newest_sound(banks);
    return newest != NULL ? newest->head.checksum : 0u;
}

/* Gathers bytes into whole program units. After a failure it programs nothing more. */
typedef struct {
    const bank *to;
    uint32_t offset;
    size_t filled;
    bool working;
    union {
        /* cppcheck-suppress unusedStructMember */
        uint64_t alignment;
        uint8_t bytes[RBF_LARGEST_PROGRAM_BYTES];
    } unit;
} writer;

static void put(writer *out, const void *bytes, size_t count) {
    const rbf_flash *flash = out->to->flash;
    for (size_t i = 0; i < count && out->working; i++) {
        out->unit.bytes[out->filled++] = ((const uint8_t *)bytes)[i];
        if (out->filled == flash->program_bytes) {
            out->working = flash->program(flash->context, out->to->number, out->offset,
                                          out->unit.bytes, out->filled);
            out->offset += flash->program_bytes;
            out->filled = 0;
        }
    }
}

static void finish_unit(writer *out) {
    static const uint8_t padding = 0xFF;
    while (out->filled > 0 && out->working) {
        put(out, &padding, 1);
    }
}

/* What the next start will find decides, whatever the driver said. */
static bool write_record(bank *to, const header *head, const rbf_word *words, size_t count,
                         const tail *end) {
    const rbf_flash *flash = to->flash;
    const mark last = {head->generation, ~head->generation};
    writer out = {to, 0, 0, flash->erase(flash->context, to->number), {0}};
    put(&out, head, sizeof *head);
    put(&out, words, count * sizeof *words);
    put(&out, end, sizeof *end);
    finish_unit(&out);
    survey(to, flash, to->number);
    if (!to->sound || memcmp(&to->head, head, sizeof *head) != 0) {
        /* Cells that failed once may read well at the next start. */
        (void)flash->erase(flash->context, to->number);
        return false;
    }
    out.offset = mark_offset(flash);
    put(&out, &last, sizeof last);
    finish_unit(&out);
    return true;
}

bool rbf_store_save(const rbf_flash *flash, unsigned pair, const rbf_word *words, rbf_extent extent,
                    const rbf_label *label) {
    const size_t count = rbf_extent_words(extent);
    if (!rbf_store_exists(flash, pair) || count > flash->bank_bytes / 4u ||
        RBF_BANK_BYTES(count, flash->program_bytes) > flash->bank_bytes) {
        return false;
    }
    bank banks[2];
    survey(&banks[0], flash, 2u * pair);
    survey(&banks[1], flash, 2u * pair + 1u);
    const bank *newest = newest_sound(banks);
    const bool second = newest == &banks[0] || (newest == NULL && banks[0].completed);
    const bank *kept = &banks[!second];

    const tail end = {extent.description_bytes, *label};
    header head = {
        .magic = MAGIC,
        .version = VERSION,
        .generation = kept->completed ? kept->generation + 1u : 1u,
        .image_words = extent.image_words,
        .further_bytes = 4u * words_for(extent.description_bytes) + (uint32_t)sizeof end,
    };
    head.checksum = rbf_crc(rbf_crc(header_checksum(&head), words, count), &end, sizeof end / 4u);
    return write_record(&banks[second], &head, words, count, &end);
}
