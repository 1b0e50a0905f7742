/* As much of the ESP32's Arduino core as the port uses. */
#include <stddef.h>
#include <stdint.h>

struct Stream {
    int read();
    size_t write(const uint8_t *bytes, size_t count);
};

extern struct EspClass { uint64_t getEfuseMac(); } ESP;

void delay(uint32_t milliseconds);
void yield();
uint32_t micros();
uint32_t millis();
