/* What a board gives an application. One folder per chip family implements it. */
#ifndef BOARD_H
#define BOARD_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* The build defines BOARD_NAME, BOARD_CORE and BOARD_BUILD_ID as strings, and BOARD_RAM_BYTES,
 * BOARD_BANK_BYTES and BOARD_BANK_COUNT. */

#define BOARD_UNIQUE_ID_BYTES 12
#ifndef BOARD_RECEIVE_BYTES
#define BOARD_RECEIVE_BYTES 1024 /* a power of two */
#endif

void board_init(void);
void board_reset(void);
void board_unique_id(uint8_t id[BOARD_UNIQUE_ID_BYTES]);
/* True in QEMU and on `native`. A real board's image can run in QEMU, so it finds out. */
bool board_is_emulated(void);

/* Serial, at 115,200 baud. An interrupt keeps up to BOARD_RECEIVE_BYTES. Reading never waits. */
size_t board_serial_read(uint8_t *bytes, size_t most);
void board_serial_write(const uint8_t *bytes, size_t count);
uint32_t board_serial_overruns(void);
/* Sleeps until the next interrupt, unless received bytes are waiting. */
void board_sleep(void);

/* In QEMU an instruction takes 128 ns, and with no handler this clock moves in steps of 10. */
uint32_t board_milliseconds(void);
/* Calls `handler` from a timer interrupt, which the serial interrupt may preempt. NULL stops it.
 * The calls keep time, however long each takes. One that outlasts the period costs those that fall
 * due during it and for a period after, so that a slow handler can't starve the main loop. */
void board_every(uint32_t milliseconds, void (*handler)(void));

/* The banks of flash that an upload leaves alone. Programming only clears bits, and real
 * chips take each word once between erases. False means that the change did not stick. */
const uint32_t *board_flash_bank(unsigned bank);
size_t board_flash_bank_bytes(void);
bool board_flash_erase(unsigned bank);
bool board_flash_program(unsigned bank, size_t word_index, uint32_t word);

/* What call(context) costs beyond an empty call, with interrupts off: cycles on silicon, and
 * instructions in QEMU. `native` can't tell, and gives 0. */
uint32_t board_cost(void (*call)(void *), void *context);
/* The bytes of stack that call(context) uses, and the most used since the reset. */
uint32_t board_stack_cost(void (*call)(void *), void *context);
uint32_t board_stack_peak(void);

/* A fault resets the board. Afterwards this gives the address that faulted, or else 0.
 * On `native` a fault ends the process instead. */
#define BOARD_STACK_OVERFLOW UINT32_MAX /* given when the stack, and so the address, was lost */
uint32_t board_crash_address(void);

#ifdef __cplusplus
}
#endif
#endif
