/* A unit with whichever model the test exports beside this. It starts only if that passes its test.
 */
#include "board_storage.h"
#include "model.h"

RBF_UNIT(unit, model);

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
                                     .access = RBF_OPEN});
    for (const bool sound = model_self_test(); sound; board_sleep()) {
        uint8_t bytes[32];
        rbf_unit_poll(&unit, bytes, board_serial_read(bytes, sizeof bytes));
    }
}
