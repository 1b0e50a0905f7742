/* Calls the board's functions on request. A request is a byte and three words; a reply, a word. */
#include "board.h"

#define PING 0xFF /* a request of one byte, which is sent back */

enum command {
    INITIALIZED_WORD,
    ECHO,
    STALL_THEN_ECHO,
    ID_WORD,
    IS_EMULATED,
    MILLISECONDS,
    EVERY,
    HANDLER_CALLS,
    TIME_OF_CALL,
    CALLS_IN_SPIN,
    FLOAT_WORK,
    BANK_BYTES,
    ERASE,
    PROGRAM,
    PROGRAM_IN_SILENCE,
    READ,
    COST_OF_SPIN,
    STACK_COST,
    STACK_PEAK,
    RECURSE,
    CRASH,
    CRASH_ADDRESS,
    RESET
};

static uint32_t initialized = 0x600DDA7A;
static volatile uint32_t handler_calls, handler_milliseconds, call_times[16];
static volatile float seed = 1.0f;

static void receive(void *destination, size_t size) {
    for (size_t count = 0; count < size;) {
        board_sleep();
        count += board_serial_read((uint8_t *)destination + count, size - count);
    }
}

static uint32_t echo(uint32_t count) {
    static uint8_t bytes[BOARD_RECEIVE_BYTES];
    receive(bytes, count);
    board_serial_write(bytes, count);
    return count;
}

/* Two instructions a turn. */
static void spin(void *turns) {
#ifdef __arm__
    __asm__ volatile(".syntax unified\n1: subs %0, #1\n bne 1b" : "+l"(turns) : : "cc");
#else
    (void)turns;
#endif
}

static void use_256_bytes(void *context) {
    volatile uint8_t bytes[256];
    bytes[0] = 0;
    *(uint8_t *)context = bytes[0];
}

static uint32_t recurse(uint32_t depth) {
    volatile uint32_t frame[8];
    frame[0] = depth;
    return depth ? recurse(depth - 1) + frame[0] : 0;
}

/* Keeps floats in registers for a long time, so that a handler which spoils them is noticed. */
static uint32_t float_work(uint32_t steps) {
    float a = seed, b = 2 * seed, c = 3 * seed;
    for (uint32_t i = 0; i < steps; i++) {
        a += b / 1024;
        b += c / a;
        c += 1 / b;
    }
    return (uint32_t)(a + b + c);
}

static void handler(void) {
    const uint32_t began = board_milliseconds();
    seed = (float)(float_work(3) > 0);
    while (board_milliseconds() - began < handler_milliseconds) {
    }
    if (handler_calls < sizeof call_times / sizeof *call_times) {
        call_times[handler_calls] = began;
    }
    handler_calls++;
}

static uint32_t every(uint32_t period, uint32_t busy_milliseconds, uint32_t calls_awake) {
    handler_milliseconds = busy_milliseconds;
    board_every(period, period ? handler : NULL);
    while (handler_calls < calls_awake) {
    }
    return handler_calls;
}

static uint32_t calls_in_spin(uint32_t turns) {
    const uint32_t before = handler_calls;
    spin((void *)(uintptr_t)turns);
    return handler_calls - before;
}

static uint32_t id_word(uint32_t index) {
    uint32_t id[BOARD_UNIQUE_ID_BYTES / 4];
    board_unique_id((uint8_t *)id);
    return id[index];
}

static uint32_t stall_until_overruns(uint32_t count) {
    const uint8_t stalled = 0;
    board_serial_write(&stalled, 1);
    while (board_serial_overruns() < count) {
    }
    return echo(BOARD_RECEIVE_BYTES);
}

/* Sends nothing, as when an application saves by itself. */
static uint32_t program_in_silence(uint32_t bank, uint32_t index, uint32_t word) {
    board_flash_program(bank, index, word);
    return echo(1);
}

__attribute__((noinline)) static void crash(void) {
    __builtin_trap();
}

static uint32_t serve(enum command command, uint32_t a, uint32_t b, uint32_t c) {
    uint8_t byte;
    // clang-format off
    switch (command) {
    case INITIALIZED_WORD:   return initialized++;
    case ECHO:               return echo(a);
    case STALL_THEN_ECHO:    return stall_until_overruns(a);
    case ID_WORD:            return id_word(a);
    case IS_EMULATED:        return board_is_emulated();
    case MILLISECONDS:       return board_milliseconds();
    case EVERY:              return every(a, b, c);
    case HANDLER_CALLS:      return handler_calls;
    case TIME_OF_CALL:       return call_times[a];
    case CALLS_IN_SPIN:      return calls_in_spin(a);
    case FLOAT_WORK:         return float_work(a);
    case BANK_BYTES:         return (uint32_t)board_flash_bank_bytes();
    case ERASE:              return board_flash_erase(a);
    case PROGRAM:            return board_flash_program(a, b, c);
    case PROGRAM_IN_SILENCE: return program_in_silence(a, b, c);
    case READ:               return board_flash_bank(a)[b];
    case COST_OF_SPIN:       return board_cost(spin, (void *)(uintptr_t)a);
    case STACK_COST:         return board_stack_cost(use_256_bytes, &byte);
    case STACK_PEAK:         return board_stack_peak();
    case RECURSE:            return recurse(a);
    case CRASH:              crash(); break;
    case CRASH_ADDRESS:      return board_crash_address();
    case RESET:              board_reset(); break;
    }
    // clang-format on
    return 0;
}

int main(void) {
    board_init();
    for (;;) {
        uint8_t command;
        uint32_t words[3];
        receive(&command, 1);
        if (command == PING) {
            board_serial_write(&command, 1);
            continue;
        }
        receive(words, sizeof words);
        const uint32_t reply = serve((enum command)command, words[0], words[1], words[2]);
        board_serial_write((const uint8_t *)&reply, sizeof reply);
    }
}
