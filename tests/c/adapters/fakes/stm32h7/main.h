/* As much of an STM32H743's HAL and CMSIS as the adapter uses. */
#include <stdint.h>

#define STM32H7
#define DUAL_BANK
#define __DCACHE_PRESENT 1u

#define SCB_CCR_BFHFNMIGN_Msk (1u << 8)
#define SCB_CCR_DC_Msk (1u << 16)
#define FLASH_BANK1_BASE 0x08000000u
#define FLASH_BANK2_BASE 0x08100000u
#define FLASH_BANK_SIZE 0x100000u
#define FLASH_SECTOR_SIZE 0x20000u
#define FLASH_NB_32BITWORD_IN_FLASHWORD 8u
#define FLASH_OPTCR_SWAP_BANK (1u << 31)
#define FLASH_SR_DBECCERR (1u << 26)
#define FLASH_BANK_1 1u
#define FLASH_BANK_2 2u
#define FLASH_TYPEERASE_SECTORS 0u
#define FLASH_TYPEPROGRAM_FLASHWORD 1u

extern volatile struct registers { uint32_t CCR, OPTCR, SR1, SR2; } registers;
#define SCB (&registers)
#define FLASH (&registers)

#define __HAL_FLASH_CLEAR_FLAG_BANK1(flags) (FLASH->SR1 = 0)
#define __HAL_FLASH_CLEAR_FLAG_BANK2(flags) (FLASH->SR2 = 0)
#define __get_FAULTMASK() 0u
#define __set_FAULTMASK(mask) (void)(mask)
#define __DSB() (void)0
#define __ISB() (void)0

typedef enum {
    HAL_OK
} HAL_StatusTypeDef;
typedef struct {
    uint32_t TypeErase, Banks, Sector, NbSectors;
} FLASH_EraseInitTypeDef;

HAL_StatusTypeDef HAL_FLASH_Unlock(void);
HAL_StatusTypeDef HAL_FLASH_Lock(void);
HAL_StatusTypeDef HAL_FLASH_Program(uint32_t type, uint32_t address, uint32_t data_address);
HAL_StatusTypeDef HAL_FLASHEx_Erase(const FLASH_EraseInitTypeDef *request, uint32_t *failed);
void SCB_InvalidateDCache_by_Addr(const void *address, int32_t bytes);
