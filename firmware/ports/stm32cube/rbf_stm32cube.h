/* Storage in an STM32's own flash, through the HAL: F0, F1, F3, F4, G0, G4, L4 (not L4+) and H7.
 * docs/platforms/others.md goes through it. */
#ifndef RBF_STM32CUBE_H
#define RBF_STM32CUBE_H

#include "rbf_store.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Two banks for each of `models`, upwards from `address`, which the linker must leave free. Later
 * firmware finds the stored models only if it keeps `address` and `bank_bytes`.
 *
 * NULL unless each bank is whole pages or sectors. Where the chip's flash has two halves (ST's own
 * "banks"), they must not be swapped, and only an H7 can use the second. */
const rbf_flash *rbf_stm32cube_storage(uint32_t address, unsigned models, uint32_t bank_bytes);

/* On a G0, G4 or L4, reading a word that a power cut tore raises an NMI. Without this at the top of
 * NMI_Handler, such a unit would hang at every start:
 *
 *     if (rbf_stm32cube_handles_nmi()) return;
 */
bool rbf_stm32cube_handles_nmi(void);

#ifdef __cplusplus
}
#endif
#endif
