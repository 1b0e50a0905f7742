/* A whole unit on a chip with the least that can pass for a UART and a flash controller. It is
 * sized, and never run. Its export is beside it. SERVICE, INSTALL and SELF_TEST each add a call. */
#include "model.h"
#include "rbf_service.h"

#define REGISTER (*(volatile uint32_t *)0x40000000)
#define BANKS 0x7000u
#define BANK_BYTES 1024u

static model_value sensors[MODEL_CHANNELS], reading;

/* cppcheck-suppress unusedStructMember */
RBF_UNIT(unit, model);
#ifdef FIXED
RBF_SNAPSHOTS(snapshots, 2, RBF_SETTABLE, RBF_SCALED_SENSOR("counts", "", sensors[0], 1.0f),
              RBF_SCALED_READING("celsius", "degC", reading, 0.01f));
#else
RBF_SNAPSHOTS(snapshots, 2, RBF_SETTABLE, RBF_SENSOR("counts", "", sensors[0]),
              RBF_READING("celsius", "degC", reading));
#endif

static void write_uart(void *context, const uint8_t *bytes, size_t count) {
    (void)context;
    while (count--) {
        REGISTER = *bytes++;
    }
}

static bool read(void *context, unsigned bank, uint32_t offset, void *bytes, size_t count) {
    (void)context;
    while (count--) {
        ((uint8_t *)bytes)[count] = ((volatile uint8_t *)BANKS)[bank * BANK_BYTES + offset + count];
    }
    return true;
}

static bool program(void *context, unsigned bank, uint32_t offset, const void *word, size_t count) {
    (void)context, (void)count;
    ((volatile uint32_t *)BANKS)[(bank * BANK_BYTES + offset) / 4u] = *(const uint32_t *)word;
    return true;
}

static bool erase(void *context, unsigned bank) {
    (void)context;
    REGISTER = bank;
    return true;
}

int main(void) {
    static const rbf_flash flash = {2, BANK_BYTES, 4, read, program, erase, NULL};
    static const rbf_port port = {
        .write = write_uart, .storage = &flash, .id = (const uint8_t *)0x100, .id_bytes = 8};
    rbf_unit_init(&unit, &port);
    rbf_unit_offer(&unit, &model_export, &snapshots);
#ifdef SERVICE
    static rbf_service service;
    static rbf_service_config config = {.learner = {.rule = RBF_NLMS}};
    rbf_service_init(&service, &config, rbf_unit_models(&unit, &model_export), unit.link, 0);
#endif
    for (;;) {
        const uint8_t byte = (uint8_t)REGISTER;
        rbf_unit_poll(&unit, &byte, 1);
        sensors[0] = *(volatile model_value *)&REGISTER;
        rbf_snapshots_inject(&snapshots);
        model_step(&unit, sensors, &reading);
        rbf_snapshots_take(&snapshots, REGISTER);
#ifdef SERVICE
        rbf_service_learn(&service, (const void *)sensors, (const void *)&reading);
        rbf_service_poll(&service, REGISTER);
#endif
#ifdef INSTALL
        REGISTER = rbf_unit_install(&unit, (const uint8_t *)BANKS, REGISTER);
#endif
#ifdef SELF_TEST
        REGISTER = model_self_test();
#endif
    }
}
