/* Only an AVR has true EEPROM. Elsewhere the EEPROM library keeps all its bytes in one piece of
 * flash, and commit() rewrites that whole, so a power cut could take both banks, and the sketch's
 * own data with them. Each core's own means are used instead. */
#include "rbf_arduino.h"

#include <string.h>

static rbf_flash storage;

#if defined(RBF_ARDUINO_EEPROM)
#include <avr/eeprom.h>

static const uint16_t PROGRAM_BYTES = 1;

/* Banks run down from the end, since sketches keep their own data from address 0. */
static uint8_t *address_of(unsigned bank, uint32_t offset) {
    return reinterpret_cast<uint8_t *>(
        static_cast<size_t>(E2END + 1ul - (bank + 1) * storage.bank_bytes + offset));
}

static bool open_banks() {
    return storage.bank_bytes <= (E2END + 1ul) / storage.bank_count;
}

static bool read_bank(void *, unsigned bank, uint32_t offset, void *bytes, size_t count) {
    eeprom_read_block(bytes, address_of(bank, offset), count);
    return true;
}

static bool program_bank(void *, unsigned bank, uint32_t offset, const void *bytes, size_t count) {
    eeprom_update_block(bytes, address_of(bank, offset), count);
    return true;
}

/* A byte takes 3.4 ms, and can be written over. So only the record's header and its mark are
 * erased, and a new calibration writes little more than its weights. */
static bool erase_bank(void *, unsigned bank) {
    static const uint8_t HEADER_BYTES = 24, MARK_BYTES = 8;
    for (uint8_t i = 0; i < HEADER_BYTES; i++) {
        eeprom_update_byte(address_of(bank, i), 0xFF);
    }
    for (uint8_t i = MARK_BYTES; i > 0; i--) {
        eeprom_update_byte(address_of(bank, storage.bank_bytes - i), 0xFF);
    }
    return true;
}

#elif defined(RBF_ARDUINO_NVS)
#include <algorithm>
#include <nvs.h>
#include <stdio.h>

static const uint16_t PROGRAM_BYTES = 256;
/* Each program unit is one numbered key in the core's key-value store. One that is absent is
 * erased. A default bank is as large as the store has room for. Whatever that is, its mark has this
 * key. */
static const unsigned DEFAULT_MARK_KEY = 63;
/* The store keeps one page spare. A unit takes 8 entries of 32 bytes, a header and an index, and
 * lies within a page. */
static const size_t ENTRIES_PER_PAGE = 126, ENTRIES_PER_UNIT = PROGRAM_BYTES / 32 + 2;
static nvs_handle_t entries;
static unsigned mark_key;

struct entry_key {
    char text[16];
    entry_key(unsigned bank, unsigned number) {
        snprintf(text, sizeof text, "%u.%u", bank, number);
    }
};

static unsigned key_at(uint32_t offset) {
    return offset + PROGRAM_BYTES < storage.bank_bytes ? offset / PROGRAM_BYTES : mark_key;
}

/* A bank's equal share of the room that Wi-Fi and the sketch leave. A record that took more would
 * leave none for the one that is to replace it. */
static size_t units_in_share() {
    nvs_stats_t all;
    size_t own;
    if (nvs_get_stats(NULL, &all) != ESP_OK || nvs_get_used_entry_count(entries, &own) != ESP_OK) {
        return 0;
    }
    const size_t pages = all.total_entries / ENTRIES_PER_PAGE - 1;
    const size_t units = pages * (ENTRIES_PER_PAGE / ENTRIES_PER_UNIT);
    const size_t taken = (all.used_entries - own) / ENTRIES_PER_UNIT;
    return units > taken ? (units - taken) / storage.bank_count : 0;
}

/* With its mark. A record may have been stored when there was more room, and must still load. */
static size_t units_in_longest_record() {
    for (unsigned key = DEFAULT_MARK_KEY; key-- > 0;) {
        for (unsigned bank = 0; bank < storage.bank_count; bank++) {
            size_t length;
            if (nvs_get_blob(entries, entry_key(bank, key).text, NULL, &length) == ESP_OK) {
                return key + 2;
            }
        }
    }
    return 0;
}

static bool open_banks() {
    if (storage.bank_bytes % PROGRAM_BYTES != 0 ||
        nvs_open("rbfhil", NVS_READWRITE, &entries) != ESP_OK) {
        return false;
    }
    mark_key = storage.bank_bytes / PROGRAM_BYTES - 1;
    if (storage.bank_bytes == RBF_ARDUINO_BANK_BYTES) {
        const size_t share = std::min<size_t>(units_in_share(), DEFAULT_MARK_KEY + 1);
        storage.bank_bytes = PROGRAM_BYTES * std::max(share, units_in_longest_record());
        mark_key = DEFAULT_MARK_KEY;
    }
    return true;
}

static bool read_bank(void *, unsigned bank, uint32_t offset, void *bytes, size_t count) {
    uint8_t unit[PROGRAM_BYTES];
    for (size_t i = 0; i < count; i++, offset++) {
        if (i == 0 || offset % PROGRAM_BYTES == 0) {
            size_t length = sizeof unit;
            memset(unit, 0xFF, sizeof unit);
            const esp_err_t error =
                nvs_get_blob(entries, entry_key(bank, key_at(offset)).text, unit, &length);
            if (error != ESP_OK && error != ESP_ERR_NVS_NOT_FOUND) {
                return false;
            }
        }
        static_cast<uint8_t *>(bytes)[i] = unit[offset % PROGRAM_BYTES];
    }
    return true;
}

static bool program_bank(void *, unsigned bank, uint32_t offset, const void *bytes, size_t count) {
    const unsigned key = key_at(offset);
    return (key == mark_key || key + 2 <= units_in_share()) &&
           nvs_set_blob(entries, entry_key(bank, key).text, bytes, count) == ESP_OK &&
           nvs_commit(entries) == ESP_OK;
}

static bool erase_bank(void *, unsigned bank) {
    for (unsigned key = 0; key <= mark_key; key++) {
        const esp_err_t error = nvs_erase_key(entries, entry_key(bank, key).text);
        if (error != ESP_OK && error != ESP_ERR_NVS_NOT_FOUND) {
            return false;
        }
    }
    return nvs_commit(entries) == ESP_OK;
}

#elif defined(RBF_ARDUINO_RP2040_FLASH)
#include <hardware/flash.h>

extern "C" uint8_t _FS_start;
extern "C" char __flash_binary_end;

static const uint16_t PROGRAM_BYTES = FLASH_PAGE_SIZE;

/* Banks run down from the file system, in room for the sketch that an upload does not reach. */
static uintptr_t address_of(unsigned bank, uint32_t offset) {
    return reinterpret_cast<uintptr_t>(&_FS_start) - (bank + 1) * storage.bank_bytes + offset;
}

static bool open_banks() {
    const uintptr_t room =
        reinterpret_cast<uintptr_t>(&_FS_start) - reinterpret_cast<uintptr_t>(&__flash_binary_end);
    return storage.bank_bytes % FLASH_SECTOR_SIZE == 0 &&
           storage.bank_bytes <= room / storage.bank_count;
}

/* While one exists, neither core runs code from flash. Under FreeRTOS the core's own call stops
 * the interrupts too. */
struct flash_guard {
    flash_guard() {
#ifndef __FREERTOS
        noInterrupts();
#endif
        rp2040.idleOtherCore();
    }
    ~flash_guard() {
        rp2040.resumeOtherCore();
#ifndef __FREERTOS
        interrupts();
#endif
    }
};

static bool read_bank(void *, unsigned bank, uint32_t offset, void *bytes, size_t count) {
    memcpy(bytes, reinterpret_cast<const void *>(address_of(bank, offset)), count);
    return true;
}

static bool program_bank(void *, unsigned bank, uint32_t offset, const void *bytes, size_t count) {
    const flash_guard guard;
    flash_range_program(address_of(bank, offset) - XIP_BASE, static_cast<const uint8_t *>(bytes),
                        count);
    return true;
}

static bool erase_bank(void *, unsigned bank) {
    for (uint32_t offset = 0; offset < storage.bank_bytes; offset += FLASH_SECTOR_SIZE) {
        const flash_guard guard;
        flash_range_erase(address_of(bank, offset) - XIP_BASE, FLASH_SECTOR_SIZE);
    }
    return true;
}
#endif

const rbf_flash *rbf_arduino_storage(unsigned models, uint32_t bank_bytes) {
    storage.bank_count = 2 * models;
    storage.bank_bytes = bank_bytes;
#if defined(RBF_ARDUINO_EEPROM) || defined(RBF_ARDUINO_NVS) || defined(RBF_ARDUINO_RP2040_FLASH)
    static_assert(PROGRAM_BYTES == RBF_ARDUINO_PROGRAM_BYTES, "sketches size their banks by this");
    storage.program_bytes = PROGRAM_BYTES;
    storage.read = read_bank;
    storage.program = program_bank;
    storage.erase = erase_bank;
    return models > 0 && open_banks() ? &storage : NULL;
#else
    return NULL;
#endif
}
