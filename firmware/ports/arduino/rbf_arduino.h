/* A unit in an Arduino sketch: the link over any Stream, and storage in the board's own memory.
 *
 *     rbf_port port = rbf_arduino_port(Serial);
 *     port.storage = rbf_arduino_storage();
 *     rbf_unit_init(&unit, &port);                 in setup()
 *     rbf_arduino_poll(&unit, Serial);             in loop()
 *
 * An exported model's header includes this. docs/platforms/arduino.md goes through it. */
#ifndef RBF_ARDUINO_H
#define RBF_ARDUINO_H

#include <Arduino.h>

#include "rbf_unit.h"

#if defined(__AVR__) && defined(E2END)
#define RBF_ARDUINO_EEPROM
#define RBF_ARDUINO_BANK_BYTES ((E2END + 1ul) / 8 * 3) /* a quarter is left for the sketch */
#define RBF_ARDUINO_PROGRAM_BYTES 1u
#elif defined(ARDUINO_ARCH_ESP32)
#define RBF_ARDUINO_NVS
/* Half of what the default NVS holds. This size stands for a bank's share of the room that is
 * there. */
#define RBF_ARDUINO_BANK_BYTES 6144ul
#define RBF_ARDUINO_PROGRAM_BYTES 256u
#elif defined(ARDUINO_ARCH_RP2040) && !defined(ARDUINO_ARCH_MBED)
#define RBF_ARDUINO_RP2040_FLASH
#define RBF_ARDUINO_BANK_BYTES 16384ul
#define RBF_ARDUINO_PROGRAM_BYTES 256u
#else
#define RBF_ARDUINO_BANK_BYTES 0ul
#define RBF_ARDUINO_PROGRAM_BYTES 1u
#endif

/* A locked port with no storage that writes to `stream`, and has the chip's unique id. On a chip
 * whose id is not known here, `id` is NULL: set it. */
rbf_port rbf_arduino_port(Stream &stream);

/* Two banks for each of `models`. Later firmware finds the stored models only if it keeps
 * `bank_bytes`. NULL if they don't fit, or the board has no storage that is safe in a power cut. */
const rbf_flash *rbf_arduino_storage(unsigned models = 1,
                                     uint32_t bank_bytes = RBF_ARDUINO_BANK_BYTES);

/* Serves the host, and returns at once if it is silent. It waits for the rest of a frame that has
 * begun, so the core's receive buffer need only hold what arrives between two calls. */
void rbf_arduino_poll(const rbf_unit *unit, Stream &stream);

/* As delay(), but it serves the host meanwhile. */
void rbf_arduino_delay(const rbf_unit *unit, Stream &stream, uint32_t milliseconds);

/* A value for a fixed-point model. One that is too large, or NaN, becomes one that is out of range.
 */
int32_t rbf_to_fixed(float value, int bits);
float rbf_from_fixed(int32_t value, int bits);

#endif
