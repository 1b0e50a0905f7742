#include "rbf_pico.h"

#include "hardware/flash.h"
#include "hardware/irq.h"
#include "hardware/structs/rosc.h"
#include "pico/flash.h"
#include "pico/unique_id.h"

#include <string.h>

/* The SDK's Bluetooth keys, and picotool on an RP2350, use the last three sectors. */
#define END_OF_BANKS (PICO_FLASH_SIZE_BYTES - 3u * FLASH_SECTOR_SIZE)
/* For the other core to pause. More would outlast longer critical sections, and fail later. */
#define PAUSE_TIMEOUT_MS 500u
#define QUEUE_BYTES (RBF_LINK_BACKLOG_BYTES + RBF_LINK_FRAME_BYTES + 4u)

/* Writes address the chip itself, so reads must bypass an RP2350's partitions too. */
#ifdef XIP_NOCACHE_NOALLOC_NOTRANSLATE_BASE
#define WHOLE_FLASH XIP_NOCACHE_NOALLOC_NOTRANSLATE_BASE
#else
#define WHOLE_FLASH XIP_NOCACHE_NOALLOC_BASE
#endif

extern char __flash_binary_end;

static uart_inst_t *line;
static volatile uint8_t queue[QUEUE_BYTES];
static volatile size_t arrived, served;
static rbf_flash storage;

static size_t after(size_t place) {
    return place + 1u < QUEUE_BYTES ? place + 1u : 0u;
}

static void receive(void) {
    while (uart_is_readable(line)) {
        queue[arrived] = (uint8_t)uart_getc(line);
        if (after(arrived) != served) {
            arrived = after(arrived);
        }
    }
}

static void send(void *uart, const uint8_t *bytes, size_t count) {
    uart_write_blocking(uart, bytes, count);
}

rbf_port rbf_pico_port(uart_inst_t *uart) {
    static pico_unique_board_id_t board;
    const uint irq = UART0_IRQ + uart_get_index(uart);
    pico_get_unique_board_id(&board);
    line = uart;
    irq_set_exclusive_handler(irq, receive);
    irq_set_enabled(irq, true);
    uart_set_irq_enables(uart, true, false);
    return (rbf_port){
        .write = send,
        .context = uart,
        .id = board.id,
        .id_bytes = sizeof board.id,
        .board = PICO_BOARD,
        /* rp2040js has no ring oscillator. On a chip, this register has bits that read as 0. */
        .emulated = rosc_hw->status == UINT32_MAX,
    };
}

void rbf_pico_poll(const rbf_unit *unit) {
    for (const size_t end = arrived; served != end;) {
        const uint8_t byte = queue[served];
        served = after(served);
        rbf_unit_poll(unit, &byte, 1);
    }
}

/* Banks run down from the top, so that further models leave the earlier ones in place. */
static uint32_t place_of(unsigned bank, uint32_t offset) {
    return END_OF_BANKS - (bank + 1u) * storage.bank_bytes + offset;
}

typedef struct {
    uint32_t place;
    const void *page; /* NULL erases a sector */
} change;

static void apply(void *argument) {
    const change *wanted = argument;
    if (wanted->page != NULL) {
        flash_range_program(wanted->place, wanted->page, FLASH_PAGE_SIZE);
    } else {
        flash_range_erase(wanted->place, FLASH_SECTOR_SIZE);
    }
}

static bool apply_safely(change wanted) {
    return flash_safe_execute(apply, &wanted, PAUSE_TIMEOUT_MS) == PICO_OK;
}

static bool read_bank(void *context, unsigned bank, uint32_t offset, void *bytes, size_t count) {
    (void)context;
    memcpy(bytes, (const void *)(WHOLE_FLASH + place_of(bank, offset)), count);
    return true;
}

static bool program_bank(void *context, unsigned bank, uint32_t offset, const void *bytes,
                         size_t count) {
    (void)context, (void)count;
    return apply_safely((change){place_of(bank, offset), bytes});
}

/* A sector at a time, so that the other core runs in between. */
static bool erase_bank(void *context, unsigned bank) {
    (void)context;
    bool erased = true;
    for (uint32_t offset = 0; erased && offset < storage.bank_bytes; offset += FLASH_SECTOR_SIZE) {
        erased = apply_safely((change){place_of(bank, offset), NULL});
    }
    return erased;
}

const rbf_flash *rbf_pico_storage(unsigned models, uint32_t bank_bytes) {
    const uint64_t program_bytes = (uintptr_t)&__flash_binary_end - XIP_BASE;
    if (bank_bytes % FLASH_SECTOR_SIZE != 0 ||
        program_bytes + UINT64_C(2) * models * bank_bytes > END_OF_BANKS) {
        return NULL;
    }
    storage = (rbf_flash){.bank_count = 2u * models,
                          .bank_bytes = bank_bytes,
                          .program_bytes = FLASH_PAGE_SIZE,
                          .read = read_bank,
                          .program = program_bank,
                          .erase = erase_bank};
    return &storage;
}
