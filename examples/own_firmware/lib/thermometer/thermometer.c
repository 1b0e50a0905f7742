/* Written by rbfhil export. The next export replaces this file. */
#include "thermometer.h"

#ifdef RBF_FIXED_ONLY
#error "rbf needs exact IEEE arithmetic for this float32 model: no -ffast-math, no RBF_FIXED_ONLY"
#endif

const char *const thermometer_output_names[THERMOMETER_OUTPUTS] = {
    "celsius",
};

const rbf_word thermometer_record[THERMOMETER_RECORD_WORDS] = {
    {0x01464252u}, {0x04010101u}, {0x00000008u}, {0x43FA0000u}, {0x455AC000u}, {0x44FA0000u},
    {0x3A2EC33Eu}, {0xBFB2D8C1u}, {0xBF7782EDu}, {0x3FC66680u}, {0xBFB81123u}, {0x3F703E7Cu},
    {0x3EAA64ACu}, {0x3F301D77u}, {0xBEF98908u}, {0xC081B0A3u}, {0xC00BCB0Cu}, {0xC0645C50u},
    {0xC1235243u}, {0xBFB6A3DBu}, {0xC0250B29u}, {0xC1A7A2B5u}, {0xBF894F65u}, {0x42AB6AB0u},
    {0x42BEE028u}, {0xC29DD9A8u}, {0x41A76C2Eu}, {0xC2D438D6u}, {0x41705F53u}, {0xBDD97322u},
    {0x4268F331u}, {0xC183A7DCu}, {0x435B5C7Eu}, {0xCB25DA78u}, {0x20C00A3Du}, {0xBBE1400Cu},
    {0xF892A738u}, {0x3212CF1Bu}, {0x20A16294u}, {0xBFDEB076u}, {0xF86F2EA5u}, {0x888109E0u},
    {0x9FD9EE39u}, {0x3818C061u}, {0xEAAA36F7u}, {0x6B8DB5AFu}, {0xB07CDE2Eu}, {0x173305C4u},
    {0x644B988Au}, {0xD9096CC8u}, {0xF9C81CBBu}, {0x2EFA5214u}, {0x5B5B3E84u}, {0xE417D511u},
    {0x00DC191Au},
};

const char thermometer_contract[] =
    "{\"inputs\":[[\"counts\",\"\",null]],\"outputs\":[[\"celsius\",\"\",null"
    "]]}";

static const rbf_word output_spans[THERMOMETER_OUTPUTS] = {
    {0x42E09846u},
};

const rbf_export thermometer_export = {
    "thermometer",
    {thermometer_contract, sizeof thermometer_contract - 1, THERMOMETER_CONTRACT_CHECKSUM,
     RBF_FLOAT32, THERMOMETER_CHANNELS, THERMOMETER_INPUTS, THERMOMETER_OUTPUTS},
    thermometer_record,
    {THERMOMETER_IMAGE_WORDS, THERMOMETER_DESCRIPTION_BYTES},
    output_spans,
};

rbf_status thermometer_step(const rbf_unit *unit, const thermometer_value sensors[THERMOMETER_CHANNELS],
    thermometer_value outputs[THERMOMETER_OUTPUTS]) {
    rbf_word work[thermometer_work_words];
    return rbf_unit_step(unit, &thermometer_export, sensors, outputs, work);
}

typedef struct {
    rbf_word inputs[THERMOMETER_INPUTS];
    rbf_word outputs[THERMOMETER_OUTPUTS];
    uint8_t status; /* An enum takes two bytes of an AVR's RAM. */
} known_answer;

static const known_answer known_answers[] = {
    {{{0x43FA0000u}},
     {{0xC208C132u}},
     0},
    {{{0x455AC000u}},
     {{0x429C3704u}},
     0},
    {{{0xC37A0000u}},
     {{0xC30FDE8Au}},
     1},
    {{{0x4584D000u}},
     {{0x433BC9C0u}},
     1},
    {{{0x453B5EEBu}},
     {{0x425C8650u}},
     0},
    {{{0x45411897u}},
     {{0x426A9792u}},
     0},
    {{{0x4546076Bu}},
     {{0x42776B0Eu}},
     0},
    {{{0x452807D6u}},
     {{0x4231A8DBu}},
     0},
};

/* The self-test links no more of the kernel than the unit does. */
RBF_DEFINE_KERNEL_(kernel, (RBF_PART_FLOAT32 | RBF_PART_END_SLOPES | RBF_PART_LMS | RBF_PART_NLMS), );

static rbf_status thermometer_open(rbf_model *model) {
    static const rbf_kernel *const kernels[] = {&kernel, NULL};
    return rbf_open_linked(kernels, model, thermometer_record, THERMOMETER_IMAGE_WORDS);
}

/* Both checks read through volatile, so that the compiler can't work out their result itself. */
static bool is_intact(const volatile rbf_word *record) {
    uint32_t checksum = 0x811C9DC5u;
    for (size_t i = 0; i < THERMOMETER_RECORD_WORDS; i++) {
        checksum = (checksum ^ record[i].bits) * 0x01000193u;
    }
    return checksum == 0xB625058Fu;
}

static bool gives(const rbf_model *model, const volatile known_answer *known) {
    rbf_word inputs[THERMOMETER_INPUTS], outputs[THERMOMETER_OUTPUTS], work[THERMOMETER_WORK_WORDS];
    for (size_t i = 0; i < THERMOMETER_INPUTS; i++) {
        inputs[i].bits = known->inputs[i].bits;
    }
    bool same = rbf_any_predict(model, inputs, outputs, work) == (rbf_status)known->status;
    for (size_t i = 0; same && i < THERMOMETER_OUTPUTS; i++) {
        same = outputs[i].bits == known->outputs[i].bits;
    }
    return same;
}

bool thermometer_self_test(void) {
    rbf_model model;
    bool passed = is_intact(thermometer_record) && thermometer_open(&model) == RBF_OK;
    for (size_t i = 0; passed && i < sizeof known_answers / sizeof *known_answers; i++) {
        passed = gives(&model, &known_answers[i]);
    }
    return passed;
}
