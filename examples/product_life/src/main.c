/* A heat meter with two thermometers, which takes better curves over a channel of its own. The
 * link's `custom` request stands in for its radio. board.h stands for your own drivers. */
#include "board_storage.h"
#include "inlet.h"
#include "outlet.h"

#include <math.h>
#include <string.h>

#ifdef SECOND_FIRMWARE
RBF_UNIT(unit, outlet, inlet);
#else
RBF_UNIT(unit, inlet, outlet);
#endif

/* The first word of a message. The last two are for the test bench. */
enum {
    BLOCK,   /* its number, then its bytes */
    INSTALL, /* replies with an rbf_install_status */
    MEASURE, /* takes a converter's counts, and replies with both readings */
    CUT_POWER
};

#define BLOCK_BYTES 64u
static uint8_t received[32][BLOCK_BYTES];

/* The last block is padded, so the length comes from the update's own fourth word. */
static rbf_install_status install(void) {
    uint32_t length;
    memcpy(&length, &received[0][12], sizeof length);
    return length <= sizeof received ? rbf_unit_install(&unit, received, length)
                                     : RBF_INSTALL_DAMAGED;
}

/* NaN says that there is no model. */
static void measure(float counts, float *in, float *out) {
    if (inlet_step(&unit, &counts, in) > RBF_OUT_OF_RANGE) {
        *in = NAN;
    }
    if (outlet_step(&unit, &counts, out) > RBF_OUT_OF_RANGE) {
        *out = NAN;
    }
}

static uint32_t words_until_cut; /* 0 while no cut is planned */

static size_t on_message(void *context, const rbf_word *message, size_t words, rbf_word *reply) {
    (void)context;
    if (words == 2 + BLOCK_BYTES / 4 && message[0].bits == BLOCK &&
        message[1].bits < sizeof received / BLOCK_BYTES) {
        memcpy(received[message[1].bits], &message[2], BLOCK_BYTES);
    } else if (words == 1 && message[0].bits == INSTALL) {
        reply[0].bits = install();
        return 1;
    } else if (words == 2 && message[0].bits == MEASURE) {
        measure(message[1].real, &reply[0].real, &reply[1].real);
        return 2;
    } else if (words == 2 && message[0].bits == CUT_POWER) {
        words_until_cut = message[1].bits;
    }
    return 0;
}

/* A cut leaves its word half written, and loses all of RAM. */
static bool program(void *context, unsigned bank, uint32_t offset, const void *bytes,
                    size_t count) {
    if (words_until_cut != 0 && --words_until_cut == 0) {
        board_flash_program(bank, offset / 4u, *(const uint32_t *)bytes | 0xAAAAAAAAu);
        board_reset();
    }
    return board_storage_program(context, bank, offset, bytes, count);
}

static void write_uart(void *context, const uint8_t *bytes, size_t count) {
    (void)context;
    board_serial_write(bytes, count);
}

int main(void) {
    static uint8_t id[BOARD_UNIQUE_ID_BYTES];
    board_init();
    board_unique_id(id);
    rbf_flash flash = *board_storage();
    flash.program = program;
    const rbf_port port = {
        .write = write_uart,
        .storage = &flash,
        .id = id,
        .id_bytes = sizeof id,
        .access = RBF_OPEN,
        .emulated = board_is_emulated(),
        .custom = on_message,
    };
    rbf_unit_init(&unit, &port);
    for (;;) {
        uint8_t bytes[128];
        rbf_unit_poll(&unit, bytes, board_serial_read(bytes, sizeof bytes));
        board_sleep();
    }
}
