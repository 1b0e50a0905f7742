/* A battery gauge whose model has filters, and the mistakes that a user might make with it.
 * support/applications.py exports the model and chooses the flags. */
#include <math.h>
#include <string.h>

#include "board_storage.h"
#include "soc.h"

/* The application's clock counts its samples, so a busy machine can't change its pace. */
#ifndef CLOCK_MILLISECONDS
#define CLOCK_MILLISECONDS 2u
#endif
#ifndef TIMER_MILLISECONDS
#define TIMER_MILLISECONDS 2u
#endif
#ifndef SENSOR_ACCESS
#define SENSOR_ACCESS RBF_SETTABLE
#endif
#define RESTART_SAMPLES 200u

RBF_UNIT(unit, soc);

static float volts, amps, charge;
static uint32_t samples, now_ms;
RBF_SNAPSHOTS(gauge, 1024, SENSOR_ACCESS, RBF_SENSOR("volts", "V", volts),
              RBF_SENSOR("amps", "A", amps), RBF_READING("charge", "%", charge));

static volatile float applied_volts = 3.62f;

/* Stands for a technician, who applies another voltage. */
static size_t apply(void *context, const rbf_word *request, size_t words, rbf_word *reply) {
    (void)context;
    (void)reply;
    float wanted = applied_volts;
    memcpy(&wanted, request, words > 0 ? sizeof wanted : 0);
    applied_volts = wanted;
    return 0;
}

static void read_sensors(void) {
    volts = applied_volts;
    amps = 1.2f;
#ifdef RIPPLE
    volts += 0.002f * (float)(samples % 11u) - 0.01f;
    amps += 0.003f * (float)(samples % 7u);
#endif
}

static rbf_status run_model(const float *inputs) {
#if defined(FACTORY_CONSTANTS) || defined(SLOW_AND_UNCALIBRATED)
    static rbf_word history[SOC_HISTORY_WORDS];
    rbf_model factory;
    rbf_word work[SOC_WORK_WORDS];
    rbf_any_open(&factory, soc_record, SOC_IMAGE_WORDS);
    return rbf_step(&factory, history, inputs, &charge, work);
#elif defined(OWN_HISTORY)
    static rbf_word history[soc_history_words];
    rbf_word work[soc_work_words];
    const rbf_model *live = rbf_models_live(rbf_unit_models(&unit, &soc_export));
    return rbf_step(live, history, inputs, &charge, work);
#else
    return soc_step(&unit, inputs, &charge);
#endif
}

static void sample(void) {
    samples++;
    now_ms += CLOCK_MILLISECONDS;
#if defined(PERIODIC_RESTART) || defined(PAUSES)
    if (samples % RESTART_SAMPLES == 0) {
        rbf_unit_restart(&unit, &soc_export);
#ifdef PAUSES
        now_ms += 2u * CLOCK_MILLISECONDS;
#endif
    }
#endif
    read_sensors();
    rbf_snapshots_inject(&gauge);
    const float inputs[] = {volts, amps};
#ifdef BLANKS
    if (run_model(inputs) != RBF_OK) {
        charge = NAN;
    }
#else
    (void)run_model(inputs);
#endif
#ifdef CLAMP
    charge = charge > CLAMP ? CLAMP : charge;
#endif
    rbf_snapshots_take(&gauge, now_ms);
}

static void write_serial(void *context, const uint8_t *bytes, size_t count) {
    (void)context;
    board_serial_write(bytes, count);
}

int main(void) {
    static uint8_t id[BOARD_UNIQUE_ID_BYTES];
    board_init();
    board_unique_id(id);
    rbf_unit_init(&unit, &(rbf_port){.write = write_serial,
                                     .storage = board_storage(),
                                     .id = id,
                                     .id_bytes = sizeof id,
                                     .custom = apply,
                                     .access = RBF_OPEN,
                                     .emulated = board_is_emulated()});
    rbf_unit_offer(&unit, &soc_export, &gauge);
    sample();
    board_every(TIMER_MILLISECONDS, sample);
    for (;;) {
        uint8_t bytes[32];
        rbf_unit_poll(&unit, bytes, board_serial_read(bytes, sizeof bytes));
        board_sleep();
    }
}
