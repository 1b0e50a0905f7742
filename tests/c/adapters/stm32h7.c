/* The STM32Cube adapter over a stand-in for an H7. With the data cache on, the core sees a change
 * to the flash only once its lines are invalidated. With it off, invalidating them is a fault. */
#include "main.h"
#include "rbf_stm32cube.h"

#include <assert.h>
#include <string.h>
#include <sys/mman.h>

#define FIRST_ADDRESS 0x081C0000u
#define WORD_BYTES 32u

volatile struct registers registers;
static uint8_t cells[2 * FLASH_SECTOR_SIZE], *seen;

static bool is_cached(void) {
    return SCB->CCR & SCB_CCR_DC_Msk;
}

static HAL_StatusTypeDef changed(void) {
    if (!is_cached()) {
        memcpy(seen, cells, sizeof cells);
    }
    return HAL_OK;
}

void SCB_InvalidateDCache_by_Addr(const void *address, int32_t bytes) {
    const uintptr_t offset = (uintptr_t)address - FIRST_ADDRESS;
    assert(is_cached());
    memcpy(seen + offset, cells + offset, (size_t)bytes);
}

HAL_StatusTypeDef HAL_FLASH_Unlock(void) {
    return HAL_OK;
}

HAL_StatusTypeDef HAL_FLASH_Lock(void) {
    return HAL_OK;
}

HAL_StatusTypeDef HAL_FLASH_Program(uint32_t type, uint32_t address, uint32_t data_address) {
    assert(type == FLASH_TYPEPROGRAM_FLASHWORD);
    memcpy(cells + (address - FIRST_ADDRESS), (const void *)(uintptr_t)data_address, WORD_BYTES);
    return changed();
}

HAL_StatusTypeDef HAL_FLASHEx_Erase(const FLASH_EraseInitTypeDef *request, uint32_t *failed) {
    const uint32_t address = FLASH_BANK2_BASE + request->Sector * FLASH_SECTOR_SIZE;
    assert(request->TypeErase == FLASH_TYPEERASE_SECTORS && request->Banks == FLASH_BANK_2);
    memset(cells + (address - FIRST_ADDRESS), 0xFF, request->NbSectors * FLASH_SECTOR_SIZE);
    *failed = UINT32_MAX;
    return changed();
}

static void write_and_read(const rbf_flash *flash, unsigned bank, uint8_t value) {
    static uint8_t word[WORD_BYTES];
    const uint32_t last = flash->bank_bytes - WORD_BYTES;
    uint8_t found = 0;
    memset(word, value, sizeof word);
    assert(flash->erase(NULL, bank) && flash->read(NULL, bank, last, &found, 1) && found == 0xFF);
    assert(flash->program(NULL, bank, last, word, sizeof word));
    assert(flash->read(NULL, bank, last, &found, 1) && found == value);
}

int main(void) {
    seen = mmap((void *)FIRST_ADDRESS, sizeof cells, PROT_READ | PROT_WRITE,
                MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    const rbf_flash *flash = rbf_stm32cube_storage(FIRST_ADDRESS, 1, FLASH_SECTOR_SIZE);
    assert(seen == (void *)FIRST_ADDRESS && flash != NULL);
    for (uint8_t turn = 0; turn < 4; turn++) {
        SCB->CCR = turn < 2 ? 0 : SCB_CCR_DC_Msk;
        write_and_read(flash, turn % 2u, turn);
    }
    return 0;
}
