/* The millisecond clock. The application's handler runs in PendSV, below every other interrupt. */
#include "chip.h"
#include "core.h"
#include "runtime.h"

/* A tick costs QEMU thousands of instructions, so it gets few until there is a handler. */
#define EMULATED_TICK 10

static volatile uint32_t now, tick, period, ticks_left;
static volatile bool running, overran;
static void (*volatile periodic)(void);

static void end_period(void) {
    ticks_left = period;
    if (running || overran) {
        overran = running;
    } else {
        running = true;
        io_write(SCB_ICSR, SCB_ICSR_PENDSVSET);
    }
}

void timer_tick(void) {
    now += tick;
    if (ticks_left && --ticks_left == 0) {
        end_period();
    }
}

void timer_run_handler(void) {
    if (periodic) {
        periodic();
    }
    running = false;
}

uint32_t board_milliseconds(void) {
    return now;
}

void board_every(uint32_t milliseconds, void (*handler)(void)) {
    const uint32_t interrupts = core_mask_interrupts();
    const uint32_t new_tick = board_is_emulated() && !handler ? EMULATED_TICK : 1;
    if (new_tick != tick) {
        tick = new_tick;
        chip_tick_every(new_tick);
    }
    period = milliseconds > 0 ? milliseconds : 1;
    periodic = handler;
    ticks_left = handler ? period : 0;
    overran = false;
    core_restore_interrupts(interrupts);
}
