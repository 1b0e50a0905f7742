"""The warnings that SDKs turn on by default, as errors. The Pico SDK turns on none."""

# From cmake/compiler/gcc/compiler_flags.cmake, and its twin for clang.
_ZEPHYR = "-Wall -Wformat-security -Wdouble-promotion -Wpointer-arith -Wexpansion-to-defined"
# From tools/cmake/build.cmake.
_ESP_IDF = "-Wall -Wextra"
SDK_WARNINGS = [*_ZEPHYR.split(), *_ESP_IDF.split(), "-Werror"]
