/* The adapters of frameworks that the tests can't install, over stand-ins for their flash calls.
 * Two models are saved in turn, with the power cut before each change to the flash. */
#include "rbf_arduino.h"
#include "rbf_esp_idf.h"
#include "rbf_records.h"
#include "rbf_zephyr.h"

#include <cassert>
#include <cstring>
#include <map>
#include <string>
#include <vector>

extern "C" {
#include <nvs.h>
#include <zephyr/drivers/flash.h>
#include <zephyr/storage/flash_map.h>
}

static const size_t PAGE = 4096, BLOCK = 16, PARTITION = 8 * PAGE;
static std::vector<uint8_t> cells(PARTITION, 0xFF);
static std::map<std::string, std::vector<uint8_t>> entries;
static int changes_until_cut;

static bool has_power() {
    return changes_until_cut-- > 0;
}

/* With a key, erased cells read as noise, as they do in an encrypted partition. */
static uint8_t key_at(size_t offset, bool encrypted) {
    return encrypted ? uint8_t(offset * 2654435761u >> 13) : 0;
}

static int read_cells(size_t offset, void *bytes, size_t count, bool encrypted) {
    for (size_t i = 0; i < count; i++) {
        static_cast<uint8_t *>(bytes)[i] = cells.at(offset + i) ^ key_at(offset + i, encrypted);
    }
    return 0;
}

static int write_cells(size_t offset, const void *bytes, size_t count, bool encrypted) {
    assert(offset % BLOCK == 0 && count % BLOCK == 0);
    if (!has_power()) {
        return -1;
    }
    for (size_t i = 0; i < count; i++) {
        assert(cells.at(offset + i) == 0xFF);
        cells[offset + i] = static_cast<const uint8_t *>(bytes)[i] ^ key_at(offset + i, encrypted);
    }
    return 0;
}

static int erase_cells(size_t offset, size_t count) {
    assert(offset % PAGE == 0 && count % PAGE == 0 && offset + count <= PARTITION);
    if (!has_power()) {
        return -1;
    }
    memset(&cells[offset], 0xFF, count);
    return 0;
}

const esp_partition_t *esp_partition_find_first(int, int, const char *label) {
    static const esp_partition_t partition = {PARTITION, PAGE};
    return label == NULL || strcmp(label, "models") == 0 ? &partition : NULL;
}
int esp_partition_read(const esp_partition_t *, size_t offset, void *bytes, size_t count) {
    return read_cells(offset, bytes, count, true);
}
int esp_partition_write(const esp_partition_t *, size_t offset, const void *bytes, size_t count) {
    return write_cells(offset, bytes, count, true);
}
int esp_partition_erase_range(const esp_partition_t *, size_t offset, size_t count) {
    return erase_cells(offset, count);
}

/* The second partition starts in the middle of a page. */
int flash_area_open(uint8_t id, const flash_area **area) {
    static const flash_area areas[] = {{5 * PAGE, PARTITION}, {PAGE / 2, PARTITION}};
    *area = &areas[id % 2];
    return id < 2 ? 0 : -1;
}
const device *flash_area_get_device(const flash_area *) {
    return NULL;
}
uint32_t flash_area_align(const flash_area *) {
    return BLOCK;
}
int flash_get_page_info_by_offs(const device *, off_t offset, flash_pages_info *page) {
    *page = {off_t(offset - offset % PAGE), PAGE};
    return 0;
}
int flash_area_read(const flash_area *, off_t offset, void *bytes, size_t count) {
    return read_cells(offset, bytes, count, false);
}
int flash_area_write(const flash_area *, off_t offset, const void *bytes, size_t count) {
    return write_cells(offset, bytes, count, false);
}
int flash_area_flatten(const flash_area *, off_t offset, size_t count) {
    return erase_cells(offset, count);
}

/* As in ESP-IDF: 126 entries in a page, one page spare, and 10 entries for a blob of 256 bytes,
 * which is never split. The Arduino core's default partition has 5 pages. */
static size_t nvs_pages = 5, pages_of_others;

esp_err_t nvs_get_used_entry_count(nvs_handle_t, size_t *count) {
    *count = 10 * entries.size();
    return ESP_OK;
}
esp_err_t nvs_get_stats(const char *, nvs_stats_t *stats) {
    const size_t namespaces = 1;
    *stats = {namespaces + 126 * pages_of_others + 10 * entries.size(), 126 * nvs_pages};
    return ESP_OK;
}
esp_err_t nvs_open(const char *, int, nvs_handle_t *) {
    return ESP_OK;
}
esp_err_t nvs_get_blob(nvs_handle_t, const char *key, void *bytes, size_t *count) {
    if (!entries.count(key)) {
        return ESP_ERR_NVS_NOT_FOUND;
    }
    if (bytes != NULL) {
        assert(*count >= entries[key].size());
        memcpy(bytes, entries[key].data(), entries[key].size());
    }
    *count = entries[key].size();
    return ESP_OK;
}
esp_err_t nvs_set_blob(nvs_handle_t, const char *key, const void *bytes, size_t count) {
    if (!has_power() || entries.size() >= 12 * (nvs_pages - 1 - pages_of_others)) {
        return -1;
    }
    const uint8_t *first = static_cast<const uint8_t *>(bytes);
    entries[key].assign(first, first + count);
    return ESP_OK;
}
esp_err_t nvs_erase_key(nvs_handle_t, const char *key) {
    return !has_power() ? -1 : entries.erase(key) ? ESP_OK : ESP_ERR_NVS_NOT_FOUND;
}
esp_err_t nvs_commit(nvs_handle_t) {
    return ESP_OK;
}

static const uint32_t WORDS = 150;

/* Which version a pair of banks holds, or 0 for none. */
static uint32_t stored_version(const rbf_flash *flash, unsigned pair) {
    rbf_word words[WORDS] = {};
    rbf_found found;
    rbf_store_load(flash, pair, words, WORDS, &found);
    assert(!found.damaged && !found.unusable && words[0].bits == words[WORDS - 1].bits);
    return found.image_words == WORDS ? words[0].bits : 0;
}

static void save_through_cuts(const rbf_flash *flash) {
    assert(flash != NULL);
    uint32_t expected[2] = {0, 0}, saves = 0;
    for (uint32_t version = 1; version < 160; version++) {
        const unsigned pair = version % 2;
        const std::vector<rbf_word> words(WORDS, rbf_word{version});
        const rbf_label label = {};
        changes_until_cut = int(version / 2);
        if (rbf_store_save(flash, pair, words.data(), {WORDS, 0}, &label)) {
            expected[pair] = version;
            saves++;
        }
        assert(stored_version(flash, 0) == expected[0] && stored_version(flash, 1) == expected[1]);
    }
    assert(saves > 20 && saves < 150);
}

/* Saves the largest record that a bank of `bank_bytes` holds, if it can. */
static bool fills(const rbf_flash *flash, uint32_t bank_bytes, uint32_t version) {
    uint32_t count = bank_bytes / 4;
    while (RBF_BANK_BYTES(count, RBF_ARDUINO_PROGRAM_BYTES) > bank_bytes) {
        count--;
    }
    std::vector<rbf_word> words(count, rbf_word{version});
    const rbf_label label = {};
    return rbf_store_save(flash, 0, words.data(), {count, 0}, &label);
}

static uint32_t last_word(const rbf_flash *flash) {
    std::vector<rbf_word> words(4096);
    rbf_found found;
    rbf_store_load(flash, 0, words.data(), words.size(), &found);
    return found.image_words ? words[found.image_words - 1].bits : 0;
}

/* A record that is stored can always be replaced by one of its size. */
static void the_largest_nvs_record_takes(uint32_t bank_bytes) {
    entries.clear();
    const rbf_flash *flash = rbf_arduino_storage();
    assert(flash->bank_bytes == bank_bytes);
    assert(!fills(flash, bank_bytes + RBF_ARDUINO_PROGRAM_BYTES, 1) && entries.empty());
    for (uint32_t version = 1; version < 5; version++) {
        assert(fills(flash, bank_bytes, version) && last_word(flash) == version);
        assert(rbf_arduino_storage()->bank_bytes == bank_bytes && entries.count("0.63"));
    }
}

/* Released builds had banks of 16 KB, and filled the store as far as it went. */
static void a_released_nvs_record_beyond_the_share_stays() {
    entries.clear();
    nvs_pages = 20;
    assert(fills(rbf_arduino_storage(1, 16384), 10240, 7) && entries.count("0.63"));
    nvs_pages = 5;
    const rbf_flash *flash = rbf_arduino_storage();
    assert(last_word(flash) == 7 && !fills(flash, 10240, 8) && last_word(flash) == 7);
    assert(fills(flash, 1024, 9) && last_word(flash) == 9);
    assert(fills(flash, 1024, 10) && rbf_arduino_storage()->bank_bytes == RBF_ARDUINO_BANK_BYTES);
    assert(last_word(flash) == 10);
}

int main() {
    assert(!rbf_esp_idf_storage(NULL, 1, PAGE) && !rbf_esp_idf_storage("other", 1, PAGE));
    assert(!rbf_esp_idf_storage("models", 1, PAGE / 2) && !rbf_esp_idf_storage("models", 5, PAGE));
    save_through_cuts(rbf_esp_idf_storage("models", 2, 2 * PAGE));

    cells.assign(PARTITION, 0xFF);
    assert(!rbf_zephyr_storage(1, 1, PAGE) && !rbf_zephyr_storage(2, 1, PAGE));
    assert(!rbf_zephyr_storage(0, 1, PAGE / 2) && !rbf_zephyr_storage(0, 5, PAGE));
    save_through_cuts(rbf_zephyr_storage(0, 2, 2 * PAGE));

    assert(!rbf_arduino_storage(1, 1000));
    save_through_cuts(rbf_arduino_storage(2));
    changes_until_cut = 1000000;
    a_released_nvs_record_beyond_the_share_stays();
    the_largest_nvs_record_takes(RBF_ARDUINO_BANK_BYTES);
    pages_of_others = 1;
    the_largest_nvs_record_takes(4608);
    nvs_pages = 20;
    the_largest_nvs_record_takes(16384);
}
