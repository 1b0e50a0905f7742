/* Written by rbfhil export. The next export replaces this file. */
/* 8 centers in float32. Link rbf and rbf_link, then:
 *
 *     RBF_UNIT(unit, thermometer);
 *     rbf_unit_init(&unit, &port);
 *     rbf_status status = thermometer_step(&unit, sensors, outputs);
 */
#ifndef THERMOMETER_EXPORTED_H
#define THERMOMETER_EXPORTED_H

#include "rbf_unit.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef float thermometer_value;

enum {
    THERMOMETER_IN_COUNTS, /* counts: 500 to 3500 */
    THERMOMETER_CHANNELS
};
#define THERMOMETER_INPUTS 1

enum {
    THERMOMETER_OUT_CELSIUS, /* celsius */
    THERMOMETER_OUTPUTS
};
extern const char *const thermometer_output_names[THERMOMETER_OUTPUTS]; /* UTF-8 */

/* To learn, call rbf.h directly with this much scratch, and this much RAM for the parameters. */
#define THERMOMETER_WORK_WORDS 10
#define THERMOMETER_PARAMETER_WORDS 10

/* The image, then its description. */
#define THERMOMETER_IMAGE_WORDS 33
#define THERMOMETER_DESCRIPTION_BYTES 87
#define THERMOMETER_RECORD_WORDS 55
extern const rbf_word thermometer_record[THERMOMETER_RECORD_WORDS];

/* What code that uses this header relies on, as JSON: the inputs and outputs in order, with their
 * units and formats. A model with the same contract can replace this one. */
#define THERMOMETER_CONTRACT_CHECKSUM UINT32_C(0x7073B37C)
extern const char thermometer_contract[64];

/* For RBF_UNIT, with room for a model of 64 centers, or 48 if it learns in service. */
extern const rbf_export thermometer_export;
enum {
    thermometer_slot_words = 242,
    thermometer_work_words = 69,
    thermometer_history_words = 1
};

/* The parts that the unit links for it. `rbfhil export --with` adds more. */
#define RBF_PARTS_OF_thermometer RBF_GIVEN_( \
    RBF_PART_FLOAT32 | RBF_PART_END_SLOPES | RBF_PART_LMS | RBF_PART_NLMS)
#define RBF_EXPORTED_FLOAT32_ RBF_GIVEN_(1)

/* Runs the unit's live model on one sample, with 276 bytes of scratch on the stack. RBF_OK,
 * RBF_OUT_OF_RANGE, RBF_BAD_SAMPLE, or RBF_BAD_MODEL while no model is live. */
rbf_status thermometer_step(const rbf_unit *unit, const thermometer_value sensors[THERMOMETER_CHANNELS],
    thermometer_value outputs[THERMOMETER_OUTPUTS]);

/* Whether the constants are intact, and this build gives the reference's bits on 8 inputs. */
bool thermometer_self_test(void);

#ifdef __cplusplus
}
#endif
#endif
