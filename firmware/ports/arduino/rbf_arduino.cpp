#include "rbf_arduino.h"

#include <math.h>

#if defined(__AVR__) && defined(SPMCSR)
#include <avr/boot.h>
#elif defined(ARDUINO_ARCH_RP2040) && !defined(ARDUINO_ARCH_MBED)
#include <pico/unique_id.h>
#endif

/* A frame's bytes are at most this far apart, down to 9,600 baud. More would suit a slower line,
 * and hold the sketch longer after a stray byte. */
static const uint32_t LONGEST_GAP_MICROSECONDS = 2000;

static void write_stream(void *stream, const uint8_t *bytes, size_t count) {
    static_cast<Stream *>(stream)->write(bytes, count);
}

static void let_other_tasks_run() {
    delay(1);
}

template <typename T, size_t count> static void set_id(rbf_port &port, const T (&id)[count]) {
    port.id = reinterpret_cast<const uint8_t *>(id);
    port.id_bytes = sizeof id;
}

static void identify(rbf_port &port) {
#if defined(__AVR__) && defined(SPMCSR)
#ifndef SIGRD
#define SIGRD 5 /* Some chips' headers leave it out. */
#endif
    /* The signature row holds the chip's lot, wafer and place on it. */
    static const uint8_t FIRST_ID_BYTE = 0x0E, ATMEL = 0x1E;
    static uint8_t id[10];
    const uint8_t interrupt_state = SREG;
    cli();
    eeprom_busy_wait();
    for (uint8_t i = 0; i < sizeof id; i++) {
        id[i] = boot_signature_byte_get(FIRST_ID_BYTE + i);
    }
    port.emulated = boot_signature_byte_get(0) != ATMEL; /* Simulators have no such row. */
    SREG = interrupt_state;
    set_id(port, id);
#elif defined(__AVR__) && defined(SIGROW_SERNUM0)
    static uint8_t id[10];
    for (uint8_t i = 0; i < sizeof id; i++) {
        id[i] = (&SIGROW_SERNUM0)[i];
    }
    set_id(port, id);
#elif defined(ARDUINO_ARCH_ESP32)
    static const uint64_t id[] = {ESP.getEfuseMac()};
    set_id(port, id);
#elif defined(ARDUINO_ARCH_RP2040) && !defined(ARDUINO_ARCH_MBED)
    static pico_unique_board_id_t board;
    pico_get_unique_board_id(&board);
    set_id(port, board.id);
#elif defined(ARDUINO_ARCH_SAMD)
#ifdef __SAMD51__
    static const uintptr_t addresses[] = {0x008061FC, 0x00806010, 0x00806014, 0x00806018};
#else
    static const uintptr_t addresses[] = {0x0080A00C, 0x0080A040, 0x0080A044, 0x0080A048};
#endif
    static uint32_t id[4];
    for (size_t i = 0; i < 4; i++) {
        id[i] = *reinterpret_cast<const volatile uint32_t *>(addresses[i]);
    }
    set_id(port, id);
#elif defined(ARDUINO_ARCH_STM32)
    static const uint32_t id[] = {HAL_GetUIDw0(), HAL_GetUIDw1(), HAL_GetUIDw2()};
    set_id(port, id);
#else
    (void)port;
#endif
}

rbf_port rbf_arduino_port(Stream &stream) {
    rbf_port port = {};
    port.write = write_stream;
    port.context = &stream;
    port.board = "arduino";
    port.wait = let_other_tasks_run;
    identify(port);
    return port;
}

/* -1 if none comes in time. */
static int next_byte_of_frame(Stream &stream) {
    int byte = stream.read();
    if (byte < 0) {
        const uint32_t since = micros();
        while ((byte = stream.read()) < 0 && micros() - since < LONGEST_GAP_MICROSECONDS) {
        }
    }
    return byte;
}

void rbf_arduino_poll(const rbf_unit *unit, Stream &stream) {
    /* One frame at most, so that neither a busy host nor noise can starve the sketch. */
    int byte = stream.read();
    for (size_t taken = 1; byte >= 0; taken++) {
        const uint8_t received = static_cast<uint8_t>(byte);
        rbf_unit_poll(unit, &received, 1);
        const bool ends_frame = received == 0 && taken > 1;
        byte = ends_frame || taken == RBF_LINK_FRAME_BYTES ? -1 : next_byte_of_frame(stream);
    }
}

void rbf_arduino_delay(const rbf_unit *unit, Stream &stream, uint32_t milliseconds) {
    const uint32_t since = millis();
    do {
        rbf_arduino_poll(unit, stream);
        yield();
    } while (millis() - since < milliseconds);
}

int32_t rbf_to_fixed(float value, int bits) {
    const float scaled = ldexpf(value, bits), limit = 2147483648.0f;
    return scaled >= limit ? INT32_MAX : scaled > -limit ? lrintf(scaled) : INT32_MIN;
}

float rbf_from_fixed(int32_t value, int bits) {
    return ldexpf(static_cast<float>(value), -bits);
}
