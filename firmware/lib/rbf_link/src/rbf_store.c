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

/* In the last units of the bank, written once the record has read back. Neither an erased mark nor
 * a torn one has a matching complement. */
typedef struct {
    uint32_t generation;
    uint32_t complement;
} mark;

typedef char bank_macro_is_right
    [RBF_BANK_BYTES(0, 1) == sizeof(header) + sizeof(rbf_tail) + sizeof(mark) ? 1 : -1];

typedef struct {
    bool sound;
    bool completed; /* a record of `generation` was once whole here, whether or not it still is */
    const rbf_flash *flash;
    unsigned number;
    header head;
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

uint32_t rbf_store_room(const rbf_flash *flash, unsigned pair) {
    const uint32_t unit = flash->program_bytes;
    if (pair >= flash->bank_count / 2u || unit < 1u || unit > RBF_LARGEST_PROGRAM_BYTES ||
        flash->bank_bytes % unit != 0) {
        return 0;
    }
    const uint32_t room = mark_offset(flash) - (uint32_t)(sizeof(header) + sizeof(rbf_tail));
    return room < flash->bank_bytes ? room / 4u : 0u; /* in too small a bank, it wrapped */
}

/* An offset may come from a host or from a damaged header, so the driver is not trusted with it. */
static bool read_at(const bank *from, uint32_t offset, void *bytes, size_t count) {
    const rbf_flash *flash = from->flash;
    return offset <= flash->bank_bytes && count <= flash->bank_bytes - offset &&
           (count == 0 || flash->read(flash->context, from->number, offset, bytes, count));
}

bool rbf_store_read(const rbf_flash *flash, unsigned pair, unsigned which, uint32_t offset,
                    rbf_word *words, size_t count) {
    const bank from = {.flash = flash, .number = 2u * pair + which};
    return rbf_store_exists(flash, pair) && offset < LONGEST_PART &&
           read_at(&from, 4u * offset, words, 4u * count);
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
        head->further_bytes > LONGEST_PART) {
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
        found->head.magic = 0;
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

/* Gives the bank with the newest sound record. A pair that does not exist is empty. */
static bank *survey_pair(bank banks[2], const rbf_flash *flash, unsigned pair) {
    memset(banks, 0, 2u * sizeof *banks);
    for (unsigned i = 0; i < 2u && rbf_store_exists(flash, pair); i++) {
        survey(&banks[i], flash, 2u * pair + i);
    }
    return newest_sound(banks);
}

/* An erase that was cut also leaves a mark over a broken record, but an earlier one. */
static bool lost_later_record(const bank *suspect, const bank *newest) {
    return suspect->completed && !suspect->sound &&
           (newest == NULL || suspect->generation == newest->generation + 1u);
}

static size_t tail_words(const header *head) {
    return head->version == 1u ? 0u : sizeof(rbf_tail) / 4u;
}

static uint32_t checksum_of(const header *head, const rbf_word *words, size_t count,
                            const rbf_tail *end) {
    return rbf_crc(rbf_crc(header_checksum(head), words, count), end, tail_words(head));
}

/* False if what arrived in RAM is not what the survey saw: failing cells read differently. Of a
 * record that is not sound, it gives only the tail. */
static bool copy_out(const bank *from, rbf_word *words, size_t capacity, rbf_found *found) {
    const header *head = &from->head;
    const size_t ending = tail_words(head);
    const uint32_t count = body_words(head) - (uint32_t)ending;
    found->tail.description_bytes = head->further_bytes;
    const bool has_tail = read_at(from, sizeof *head + 4u * count, &found->tail, 4u * ending);
    if (!from->sound) {
        return true;
    }
    found->checksum = head->checksum;
    found->image_words = head->image_words;
    found->unusable = head->version < 1u || head->version > VERSION ||
                      head->further_bytes < 4u * ending || count > capacity;
    const rbf_extent extent = {head->image_words, found->tail.description_bytes};
    return found->unusable ||
           (has_tail && read_at(from, sizeof *head, words, (size_t)count * 4u) &&
            checksum_of(head, words, (size_t)count, &found->tail) == head->checksum &&
            rbf_extent_words(extent) == count);
}

void rbf_store_load(const rbf_flash *flash, unsigned pair, rbf_word *words, size_t capacity,
                    rbf_found *found) {
    bank banks[2];
    for (bank *newest = survey_pair(banks, flash, pair);; newest = newest_sound(banks)) {
        bank *last = newest != NULL ? newest : &banks[banks[1].completed];
        memset(found, 0, sizeof *found);
        found->damaged =
            lost_later_record(&banks[0], newest) || lost_later_record(&banks[1], newest);
        if (!last->completed || copy_out(last, words, capacity, found)) {
            return;
        }
        last->sound = false;
    }
}

void rbf_store_withdraw(const rbf_flash *flash, unsigned pair) {
    bank banks[2];
    const bank *newest = survey_pair(banks, flash, pair);
    if (newest != NULL) {
        (void)flash->erase(flash->context, newest->number);
    }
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
                         const rbf_tail *end) {
    const rbf_flash *flash = to->flash;
    const mark last = {head->generation, ~head->generation};
    writer out = {to, 0, 0, flash->erase(flash->context, to->number), {0}};
    put(&out, head, sizeof *head);
    put(&out, words, count * sizeof *words);
    put(&out, end, sizeof *end);
    finish_unit(&out);
    survey(to, flash, to->number);
    if (!to->sound || to->head.checksum != head->checksum) {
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
    const uint32_t room = rbf_store_room(flash, pair);
    if (room == 0 || count > room) {
        return false;
    }
    bank banks[2];
    const bank *newest = survey_pair(banks, flash, pair);
    const bool second = newest == &banks[0] || (newest == NULL && banks[0].completed);
    const bank *kept = &banks[!second];

    const rbf_tail end = {extent.description_bytes, *label};
    header head = {
        .magic = MAGIC,
        .version = VERSION,
        .generation = kept->completed ? kept->generation + 1u : 1u,
        .image_words = extent.image_words,
        .further_bytes = 4u * words_for(extent.description_bytes) + (uint32_t)sizeof end,
    };
    head.checksum = checksum_of(&head, words, count, &end);
    return write_record(&banks[second], &head, words, count, &end);
}
