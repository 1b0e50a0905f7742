# cmake -S examples/pico -B build -DPICO_SDK_PATH=/path/to/pico-sdk && cmake --build build
cmake_minimum_required(VERSION 3.13)
include(${PICO_SDK_PATH}/pico_sdk_init.cmake)
project(thermometer C CXX ASM)
pico_sdk_init()

add_subdirectory(../../firmware/ports/pico rbf_pico)

set(MODEL ${CMAKE_CURRENT_LIST_DIR}/../own_firmware/thermometer.json CACHE FILEPATH "The model file")
set(ROOM 64 CACHE STRING "The most centers of a model that is pushed later")
set(PARTS nlms CACHE STRING "What the unit links beyond the model's own needs, or all")
add_custom_command(
    OUTPUT model/thermometer.c model/thermometer.h
    COMMAND rbfhil export ${MODEL} --format c --unit --name thermometer --room ${ROOM}
            --with ${PARTS} -o model
    DEPENDS ${MODEL})

add_executable(thermometer main.c model/thermometer.c model/thermometer.h)
target_include_directories(thermometer PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/model)
target_link_libraries(thermometer rbf_pico hardware_adc pico_multicore pico_stdlib)
pico_add_extra_outputs(thermometer)
