/* Start, reset and time. A reset runs the program again, and a signal is the timer interrupt. */
#include "native.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/time.h>
#include <time.h>
#include <unistd.h>

static char *program;
static uint32_t started;
static volatile uint64_t period, rest_until; /* in microseconds */
static void (*volatile periodic)(void);

int native_descriptor(const char *name) {
    const char *number = getenv(name);
    return number ? atoi(number) : -1;
}

void native_fail(const char *what) {
    perror(what);
    _exit(EXIT_FAILURE);
}

static uint64_t microseconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * 1000000 + (uint64_t)now.tv_nsec / 1000;
}

static void end_period(void) {
    void (*const handler)(void) = periodic;
    const uint64_t began = microseconds();
    if (handler && began >= rest_until) {
        handler();
        const uint64_t ended = microseconds();
        rest_until = ended - began >= period ? ended + period : 0;
    }
}

static void on_signal(int number) {
    if (number == SIGHUP) {
        board_reset();
    } else {
        end_period();
    }
}

static void catch_signal(int number) {
    struct sigaction action = {.sa_handler = on_signal, .sa_flags = SA_RESTART};
    sigemptyset(&action.sa_mask);
    sigaction(number, &action, NULL);
    /* A reset from a handler leaves its signal blocked. */
    sigaddset(&action.sa_mask, number);
    sigprocmask(SIG_UNBLOCK, &action.sa_mask, NULL);
}

void board_init(void) {
    program = getenv("RBFHIL_PROGRAM");
    if (!program) {
        fputs("Start this with `pio run -e native -t emulate`.\n", stderr);
        _exit(EXIT_FAILURE);
    }
    started = board_milliseconds();
    native_start_flash();
    native_start_serial();
    catch_signal(SIGALRM);
    catch_signal(SIGHUP);
    if (write(native_descriptor("RBFHIL_STARTED"), "", 1) != 1) {
        native_fail("reporting the start");
    }
}

void board_reset(void) {
    board_every(0, NULL);
    execl(program, program, (char *)NULL);
    native_fail(program);
}

bool board_is_emulated(void) {
    return true;
}

uint32_t board_milliseconds(void) {
    return (uint32_t)(microseconds() / 1000) - started;
}

void board_every(uint32_t milliseconds, void (*handler)(void)) {
    period = handler ? UINT64_C(1000) * (milliseconds > 0 ? milliseconds : 1) : 0;
    periodic = handler;
    rest_until = 0;
    const struct timeval interval = {(time_t)(period / 1000000), (suseconds_t)(period % 1000000)};
    setitimer(ITIMER_REAL, &(struct itimerval){interval, interval}, NULL);
}

uint32_t board_cost(void (*call)(void *), void *context) {
    call(context);
    return 0;
}

uint32_t board_stack_cost(void (*call)(void *), void *context) {
    return board_cost(call, context);
}

uint32_t board_stack_peak(void) {
    return 0;
}

uint32_t board_crash_address(void) {
    return 0;
}
