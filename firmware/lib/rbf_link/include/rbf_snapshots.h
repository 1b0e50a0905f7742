/* Shows a host what the application itself senses and reads, for `verify --live` and `record`.
 *
 * A snapshot copies the application's own variables, each under its own name. They reach the host
 * by a path that the model has no part in, so inputs that are swapped, a stale model or a wrong
 * scale show as a reading that the live model would not give.
 *
 *     RBF_SNAPSHOTS(snapshots, 16, RBF_SETTABLE, RBF_SENSOR("volts", "V", volts),
 *                   RBF_SCALED_READING("charge", "%", tenths, 0.1f));
 *
 *     volts = read_volts();
 *     rbf_snapshots_inject(&snapshots);
 *     ... step the model, and work out `tenths` ...
 *     rbf_snapshots_take(&snapshots, now_ms);
 *
 * Make those two calls from one context: any interrupt or task, on any core. Neither waits, and
 * each copies one word for each signal. */
#ifndef RBF_SNAPSHOTS_H
#define RBF_SNAPSHOTS_H

#include "rbf_private.h"

#ifdef __cplusplus
extern "C" {
#endif

/* A variable of the application. Name a sensor as the model's input is named, and a reading as its
 * output. A reading that is NaN stands for none. */
typedef struct {
    const char *name;
    const char *unit;
    volatile float *real;
    volatile int32_t *integer;
    float step;
    bool is_reading;
} rbf_signal;

/* A float, in `unit`. */
#define RBF_SENSOR(name, unit, variable)                                                           \
    { name, unit, &(variable), NULL, 0.0f, false }
#define RBF_READING(name, unit, variable)                                                          \
    { name, unit, &(variable), NULL, 0.0f, true }
/* An int32_t, of which one count is `step` of `unit`. Only the host multiplies. Write the step that
 * the product uses, and not the export's BITS, or a wrong scale would cancel. */
#define RBF_SCALED_SENSOR(name, unit, variable, step)                                              \
    { name, unit, NULL, &(variable), step, false }
#define RBF_SCALED_READING(name, unit, variable, step)                                             \
    { name, unit, NULL, &(variable), step, true }

typedef enum {
    RBF_READ_ONLY,
    RBF_SETTABLE /* a host may set the sensors while the unit is open */
} rbf_sensor_access;

/* Private to the library. RBF_SNAPSHOTS makes one. */
typedef struct {
    const rbf_signal *signals;
    size_t count;
    size_t depth;
    rbf_sensor_access access;
    rbf_word *memory; /* depth rows, then two sets of injected values */
    rbf_snapshots_state *state;
} rbf_snapshots;

/* Defines `name`, which keeps the latest `depth` - 1 snapshots of the signals that follow. `depth`
 * is a power of two: make it cover 50 ms or more, or `record` will count drops. It takes
 * 4 * (depth + 2) * (signals + 2) bytes of RAM, and a snapshot must fit a frame. */
#define RBF_SNAPSHOTS(name, depth, access, ...)                                                    \
    static const rbf_signal name##_signals[] = {__VA_ARGS__};                                      \
    enum {                                                                                         \
        name##_count = sizeof name##_signals / sizeof *name##_signals                              \
    };                                                                                             \
    typedef char name##_depth_is_a_power_of_two[(depth) > 1 && !((depth) & ((depth)-1)) ? 1 : -1]; \
    typedef char name##_fits_a_frame[name##_count + 4 <= RBF_BODY_WORDS ? 1 : -1];                 \
    static rbf_word name##_memory[((depth) + 2) * (name##_count + 2)];                             \
    static rbf_snapshots_state name##_state;                                                       \
    static const rbf_snapshots name = {name##_signals, name##_count,  depth,                       \
                                       access,         name##_memory, &name##_state}

/* Call this after reading the sensors. While a host is testing, it overwrites their variables with
 * the host's values, and returns true: keep the product from acting on them if that is unsafe. A
 * host's values lapse when it leaves, or has been silent for ten seconds. NAME_step then restarts
 * the model's filters. If you keep a history of your own, restart it when this turns false. */
bool rbf_snapshots_inject(const rbf_snapshots *snapshots);

/* Call this once the readings follow from the sensors. `now_ms` may wrap around. */
void rbf_snapshots_take(const rbf_snapshots *snapshots, uint32_t now_ms);

/* Whether the present host has asked for snapshots, for a product that otherwise seldom samples. */
bool rbf_snapshots_are_watched(const rbf_snapshots *snapshots);

#ifdef __cplusplus
}
#endif
#endif
