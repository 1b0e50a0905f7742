#include "rbf_zephyr.h"

#include "../../lib/rbf_link/src/rbf_records.h"

#include <zephyr/drivers/flash.h>
#include <zephyr/storage/flash_map.h>

/* For a chip that could program less. More takes fewer commands, and wastes more of a bank. */
#define USUAL_PROGRAM_BYTES 32u

static const struct flash_area *partition;
static rbf_flash storage;

static off_t place_of(unsigned bank, uint32_t offset) {
    return (off_t)(bank * storage.bank_bytes + offset);
}

static bool read_bank(void *context, unsigned bank, uint32_t offset, void *bytes, size_t count) {
    (void)context;
    return flash_area_read(partition, place_of(bank, offset), bytes, count) == 0;
}

static bool program_bank(void *context, unsigned bank, uint32_t offset, const void *bytes,
                         size_t count) {
    (void)context;
    return flash_area_write(partition, place_of(bank, offset), bytes, count) == 0;
}

/* Flattening also serves memory that has no erase, such as the nRF54's. */
static bool erase_bank(void *context, unsigned bank) {
    (void)context;
    return flash_area_flatten(partition, place_of(bank, 0), storage.bank_bytes) == 0;
}

/* Some drivers erase every page that a range touches, and that could be the other bank's. */
static bool is_whole_pages(const struct flash_area *area, off_t start, uint32_t bytes) {
    const struct device *chip = flash_area_get_device(area);
    const off_t first = area->fa_off + start, end = first + (off_t)bytes;
    struct flash_pages_info page;
    return flash_get_page_info_by_offs(chip, first, &page) == 0 && page.start_offset == first &&
           flash_get_page_info_by_offs(chip, end - 1, &page) == 0 &&
           page.start_offset + (off_t)page.size == end;
}

const rbf_flash *rbf_zephyr_storage(uint8_t partition_id, unsigned models, uint32_t bank_bytes) {
    const struct flash_area *area;
    if (flash_area_open(partition_id, &area) != 0 ||
        UINT64_C(2) * models * bank_bytes > area->fa_size) {
        return NULL;
    }
    for (unsigned bank = 0; bank < 2u * models; bank++) {
        if (!is_whole_pages(area, (off_t)(bank * bank_bytes), bank_bytes)) {
            return NULL;
        }
    }
    const uint32_t least = flash_area_align(area);
    partition = area;
    storage = (rbf_flash){
        .bank_count = 2u * models,
        .bank_bytes = bank_bytes,
        .program_bytes = (uint16_t)(least > USUAL_PROGRAM_BYTES ? least : USUAL_PROGRAM_BYTES),
        .read = read_bank,
        .program = program_bank,
        .erase = erase_bank,
    };
    return rbf_store_exists(&storage, 0) ? &storage : NULL;
}
