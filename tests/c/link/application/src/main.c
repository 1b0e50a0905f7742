/* A battery gauge with a thermometer beside it, as a user would write it, and the mistakes that a
 * user might make. support/applications.py exports its two models and chooses the flags. */
#include "board_storage.h"
#include "heat.h"
#include "soc.h"

#ifndef SENSOR_ACCESS
#define SENSOR_ACCESS RBF_SETTABLE
#endif
#ifndef ACCESS
#define ACCESS RBF_OPEN
#endif

RBF_UNIT(unit, soc, heat);

static float volts, amps, counts, celsius;

#ifdef SOC_BITS_OUT_CHARGE
#ifdef WRONG_SCALE
#define CHARGE_BITS (SOC_BITS_OUT_CHARGE - 1)
#else
#define CHARGE_BITS SOC_BITS_OUT_CHARGE
#endif
#define VOLTS ((int32_t)(volts * (float)(1L << SOC_BITS_IN_VOLTS)))
#define AMPS ((int32_t)(amps * (float)(1L << SOC_BITS_IN_AMPS)))
#define SHOWN(output)                                                                              \
    ((int32_t)(((int64_t)(output)*100 + (1L << (CHARGE_BITS - 1))) >> CHARGE_BITS))
#define CHARGE RBF_SCALED_READING("charge", "%", charge, 0.01f)
static int32_t charge;
#else
#define VOLTS volts
#define AMPS amps
#define SHOWN(output) (output)
#define CHARGE RBF_READING("charge", "%", charge)
static float charge;
#endif

RBF_SNAPSHOTS(gauge, 256, SENSOR_ACCESS, RBF_SENSOR("volts", "V", volts),
              RBF_SENSOR("amps", "A", amps), CHARGE);
RBF_SNAPSHOTS(thermometer, 256, SENSOR_ACCESS, RBF_SENSOR("counts", "", counts),
              RBF_READING("celsius", "degC", celsius));

/* Goes from `low` to `high` and back. */
static float wander(float low, float high, uint32_t period_ms) {
    const float phase = (float)(board_milliseconds() % period_ms) / (float)period_ms;
    return low + (high - low) * 2.0f * (phase < 0.5f ? phase : 1.0f - phase);
}

#if defined(BAKED_IN) || defined(CACHED_POINTER)
static rbf_status predict(const rbf_model *model, const void *inputs, void *output) {
    rbf_word work[soc_work_words];
    return rbf_any_predict(model, inputs, output, work);
}
#endif

static rbf_status run_model(const soc_value *inputs, soc_value *output) {
#if defined(BAKED_IN)
    rbf_model factory;
    rbf_any_open(&factory, soc_record, SOC_IMAGE_WORDS);
    return predict(&factory, inputs, output);
#elif defined(CACHED_POINTER)
    static const rbf_model *cached;
    cached = cached != NULL ? cached : rbf_models_live(rbf_unit_models(&unit, &soc_export));
    return predict(cached, inputs, output);
#else
    return soc_step(&unit, inputs, output);
#endif
}

static void sample(void) {
    volts = wander(3.1f, 4.1f, 4000);
    amps = wander(0.2f, 2.8f, 2700);
    rbf_snapshots_inject(&gauge);
#ifdef SWAPPED
    const soc_value inputs[] = {AMPS, VOLTS};
#else
    const soc_value inputs[] = {VOLTS, AMPS};
#endif
    soc_value output;
    if (run_model(inputs, &output) <= RBF_OUT_OF_RANGE) {
        charge = SHOWN(output);
    }
    rbf_snapshots_take(&gauge, board_milliseconds());

    counts = wander(600.0f, 3400.0f, 5000);
    rbf_snapshots_inject(&thermometer);
    heat_step(&unit, &counts, &celsius);
    rbf_snapshots_take(&thermometer, board_milliseconds());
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
                                     .access = ACCESS,
                                     .emulated = board_is_emulated()});
#ifdef FALL_BACK_TO_FACTORY
    rbf_models *models = rbf_unit_models(&unit, &soc_export);
    if (models->trouble == RBF_TROUBLE_BREAKS_CONTRACT) {
        rbf_models_use_factory(models);
    }
#endif
    rbf_unit_offer(&unit, &soc_export, &gauge);
    rbf_unit_offer(&unit, &heat_export, &thermometer);
    sample();
    board_every(2, sample);
    for (;;) {
        uint8_t bytes[32];
        rbf_unit_poll(&unit, bytes, board_serial_read(bytes, sizeof bytes));
        board_sleep();
    }
}
