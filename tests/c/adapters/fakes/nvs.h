/* As much of ESP-IDF's key-value store as the Arduino port uses. */
#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif
#include "esp_partition.h"

typedef int esp_err_t;
typedef unsigned nvs_handle_t;
typedef struct {
    size_t used_entries;
    size_t total_entries;
} nvs_stats_t;
#define NVS_READWRITE 1
#define ESP_ERR_NVS_NOT_FOUND 0x1102

esp_err_t nvs_open(const char *name, int mode, nvs_handle_t *handle);
esp_err_t nvs_get_blob(nvs_handle_t handle, const char *key, void *bytes, size_t *count);
esp_err_t nvs_set_blob(nvs_handle_t handle, const char *key, const void *bytes, size_t count);
esp_err_t nvs_erase_key(nvs_handle_t handle, const char *key);
esp_err_t nvs_commit(nvs_handle_t handle);
esp_err_t nvs_get_stats(const char *partition, nvs_stats_t *stats);
esp_err_t nvs_get_used_entry_count(nvs_handle_t handle, size_t *count);
#ifdef __cplusplus
}
#endif
