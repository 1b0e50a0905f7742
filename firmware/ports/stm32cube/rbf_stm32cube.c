#include "rbf_stm32cube.h"

#include "main.h" /* where CubeMX includes the chip's HAL */

#include <string.h>

/* What one erase clears: a page or a sector. `bytes` is 0 outside the flash that may be used. */
typedef struct {
    uint32_t start;
    uint32_t bytes;
    FLASH_EraseInitTypeDef request;
} erase_unit;

#if defined(STM32F0) || defined(STM32F1) || defined(STM32F3)
#define PROGRAM_BYTES 4u
#define PROGRAM_TYPE FLASH_TYPEPROGRAM_WORD

static erase_unit unit_at(uint32_t address) {
    const uint32_t start = address - address % FLASH_PAGE_SIZE;
    const uint32_t flash_bytes = 1024u * *(const volatile uint16_t *)FLASHSIZE_BASE;
    return (erase_unit){start,
                        address - FLASH_BASE < flash_bytes ? FLASH_PAGE_SIZE : 0u,
                        {.TypeErase = FLASH_TYPEERASE_PAGES, .PageAddress = start, .NbPages = 1}};
}

#elif defined(STM32F4)
#define PROGRAM_BYTES 4u
#define PROGRAM_TYPE FLASH_TYPEPROGRAM_WORD

static uint32_t usable_bytes(void) {
    uint32_t kilobytes = *(const volatile uint16_t *)FLASHSIZE_BASE;
#ifdef SYSCFG_MEMRMP_UFB_MODE
    if (SYSCFG->MEMRMP & SYSCFG_MEMRMP_UFB_MODE) {
        return 0;
    }
#endif
#ifdef FLASH_OPTCR_DB1M
    kilobytes /= FLASH->OPTCR & FLASH_OPTCR_DB1M ? 2u : 1u;
#endif
    return 1024u * (kilobytes < 1024u ? kilobytes : 1024u);
}

/* Four sectors of 16 KB, one of 64 KB, and the rest of 128 KB. */
static erase_unit unit_at(uint32_t address) {
    const uint32_t offset = address - FLASH_BASE;
    const uint32_t bytes = offset < 0x10000u ? 0x4000u : offset < 0x20000u ? 0x10000u : 0x20000u;
    const uint32_t sector = offset < 0x10000u ? offset / 0x4000u : 4u + offset / 0x20000u;
    return (erase_unit){address - offset % bytes,
                        offset < usable_bytes() ? bytes : 0u,
                        {.TypeErase = FLASH_TYPEERASE_SECTORS,
                         .Sector = sector,
                         .NbSectors = 1,
                         .VoltageRange = FLASH_VOLTAGE_RANGE_3}};
}

#elif defined(STM32G0) || defined(STM32G4) || (defined(STM32L4) && !defined(FLASH_OPTR_DB1M))
#define PROGRAM_BYTES 8u
#define PROGRAM_TYPE FLASH_TYPEPROGRAM_DOUBLEWORD
#ifdef FLASH_ECCR_ECCD2
#define TORN_WORD_FLAGS (FLASH_ECCR_ECCD | FLASH_ECCR_ECCD2)
#else
#define TORN_WORD_FLAGS FLASH_ECCR_ECCD
#endif

/* Pages are numbered in the first half, which is at FLASH_BASE unless the halves are swapped. */
static uint32_t usable_bytes(void) {
#if defined(SYSCFG_MEMRMP_FB_MODE)
    return SYSCFG->MEMRMP & SYSCFG_MEMRMP_FB_MODE ? 0u : FLASH_BANK_SIZE;
#elif defined(FLASH_OPTR_nSWAP_BANK)
    return FLASH->OPTR & FLASH_OPTR_nSWAP_BANK ? FLASH_BANK_SIZE : 0u;
#else
    return FLASH_BANK_SIZE;
#endif
}

static erase_unit unit_at(uint32_t address) {
#ifdef FLASH_OPTR_DBANK
    const uint32_t bytes =
        FLASH->OPTR & FLASH_OPTR_DBANK ? FLASH_PAGE_SIZE : FLASH_PAGE_SIZE_128_BITS;
#else
    const uint32_t bytes = FLASH_PAGE_SIZE;
#endif
    const uint32_t offset = address - FLASH_BASE;
    return (erase_unit){address - offset % bytes,
                        offset < usable_bytes() ? bytes : 0u,
                        {.TypeErase = FLASH_TYPEERASE_PAGES,
                         .Banks = FLASH_BANK_1,
                         .Page = offset / bytes,
                         .NbPages = 1}};
}

#elif defined(STM32H7)
#define PROGRAM_BYTES (4u * FLASH_NB_32BITWORD_IN_FLASHWORD)

static erase_unit unit_at(uint32_t address) {
    uint32_t half = FLASH_BANK_1, offset = address - FLASH_BANK1_BASE, usable = FLASH_BANK_SIZE;
#ifdef DUAL_BANK
    if (address >= FLASH_BANK2_BASE) {
        half = FLASH_BANK_2;
        offset = address - FLASH_BANK2_BASE;
    }
    usable = FLASH->OPTCR & FLASH_OPTCR_SWAP_BANK ? 0u : usable;
#endif
    erase_unit unit = {address - offset % FLASH_SECTOR_SIZE,
                       offset < usable ? FLASH_SECTOR_SIZE : 0u,
                       {.TypeErase = FLASH_TYPEERASE_SECTORS,
                        .Banks = half,
                        .Sector = offset / FLASH_SECTOR_SIZE,
                        .NbSectors = 1}};
#ifdef FLASH_VOLTAGE_RANGE_3
    unit.request.VoltageRange = FLASH_VOLTAGE_RANGE_3;
#endif
    return unit;
}

#else
#error "this STM32 family has no adapter: fill in an rbf_flash yourself, as rbf_store.h describes"
#endif

static uint32_t first_address;
static rbf_flash storage;

static uint32_t address_of(unsigned bank, uint32_t offset) {
    return first_address + bank * storage.bank_bytes + offset;
}

#ifdef STM32H7
/* Clears the error flags, which would make the HAL's next call fail. True if a word was torn. */
static bool clear_errors(void) {
    uint32_t flags = FLASH->SR1;
    __HAL_FLASH_CLEAR_FLAG_BANK1(FLASH_FLAG_ALL_ERRORS_BANK1);
#ifdef DUAL_BANK
    flags |= FLASH->SR2;
    __HAL_FLASH_CLEAR_FLAG_BANK2(FLASH_FLAG_ALL_ERRORS_BANK2);
#endif
    return (flags & FLASH_SR_DBECCERR) != 0;
}

/* A torn word gives a bus fault, which the core can ignore only while faults are masked. */
static bool copy_from_flash(void *bytes, uint32_t address, size_t count) {
    const uint32_t fault_mask = __get_FAULTMASK(), control = SCB->CCR;
    (void)clear_errors();
    __set_FAULTMASK(1);
    SCB->CCR = control | SCB_CCR_BFHFNMIGN_Msk;
    __DSB();
    __ISB();
    memcpy(bytes, (const void *)(uintptr_t)address, count);
    __DSB();
    SCB->CCR = control;
    __ISB();
    __set_FAULTMASK(fault_mask);
    return !clear_errors();
}

static HAL_StatusTypeDef program_unit(uint32_t address, const void *bytes) {
    return HAL_FLASH_Program(FLASH_TYPEPROGRAM_FLASHWORD, address, (uint32_t)(uintptr_t)bytes);
}

#else
static volatile bool reading, torn;

/* Clears the error flags, which would make the HAL's next call fail. Writing a 1 clears each. */
static void clear_errors(void) {
    const uint32_t flags = FLASH->SR;
    FLASH->SR = flags;
}

static bool copy_from_flash(void *bytes, uint32_t address, size_t count) {
    torn = false;
    reading = true;
    __DSB();
    memcpy(bytes, (const void *)address, count);
    __DSB();
    __ISB();
    reading = false;
    return !torn;
}

static HAL_StatusTypeDef program_unit(uint32_t address, const void *bytes) {
    uint64_t data = 0;
    memcpy(&data, bytes, PROGRAM_BYTES);
    return HAL_FLASH_Program(PROGRAM_TYPE, address, data);
}
#endif

bool rbf_stm32cube_handles_nmi(void) {
#ifdef TORN_WORD_FLAGS
    if (reading && (FLASH->ECCR & TORN_WORD_FLAGS) != 0) {
        FLASH->ECCR |= TORN_WORD_FLAGS;
        torn = true;
        return true;
    }
#endif
    return false;
}

static bool begin_change(void) {
    (void)clear_errors();
    return HAL_FLASH_Unlock() == HAL_OK;
}

static void end_change(uint32_t address, uint32_t bytes) {
    (void)HAL_FLASH_Lock();
#if defined(__DCACHE_PRESENT) && __DCACHE_PRESENT
    /* While the cache is off this can give a bus fault, and turning it on invalidates it all. */
    if (SCB->CCR & SCB_CCR_DC_Msk) {
        SCB_InvalidateDCache_by_Addr((void *)(uintptr_t)(address & ~UINT32_C(31)), (int32_t)bytes);
    }
#else
    (void)address, (void)bytes;
#endif
}

static bool read_bank(void *context, unsigned bank, uint32_t offset, void *bytes, size_t count) {
    (void)context;
    return copy_from_flash(bytes, address_of(bank, offset), count);
}

static bool program_bank(void *context, unsigned bank, uint32_t offset, const void *bytes,
                         size_t count) {
    (void)context;
    const uint32_t address = address_of(bank, offset);
    const bool done = begin_change() && program_unit(address, bytes) == HAL_OK;
    end_change(address, count);
    return done;
}

static bool erase_bank(void *context, unsigned bank) {
    (void)context;
    bool done = begin_change();
    for (uint32_t offset = 0; done && offset < storage.bank_bytes;) {
        erase_unit unit = unit_at(address_of(bank, offset));
        uint32_t failed_unit;
        done = unit.bytes != 0 && HAL_FLASHEx_Erase(&unit.request, &failed_unit) == HAL_OK;
        offset += unit.bytes;
    }
    end_change(address_of(bank, 0), storage.bank_bytes);
    return done;
}

static bool is_whole_units(uint32_t address, uint32_t bytes) {
    while (bytes > 0) {
        const erase_unit unit = unit_at(address);
        if (unit.start != address || unit.bytes == 0 || unit.bytes > bytes) {
            return false;
        }
        address += unit.bytes;
        bytes -= unit.bytes;
    }
    return true;
}

const rbf_flash *rbf_stm32cube_storage(uint32_t address, unsigned models, uint32_t bank_bytes) {
    for (unsigned bank = 0; bank < 2u * models; bank++) {
        if (!is_whole_units(address + bank * bank_bytes, bank_bytes)) {
            return NULL;
        }
    }
    first_address = address;
    storage = (rbf_flash){.bank_count = 2u * models,
                          .bank_bytes = bank_bytes,
                          .program_bytes = PROGRAM_BYTES,
                          .read = read_bank,
                          .program = program_bank,
                          .erase = erase_bank};
    return &storage;
}
