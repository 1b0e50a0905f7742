from pathlib import Path

from support.processes import run

HERE = Path(__file__).parent
FIRMWARE = HERE.parents[2] / "firmware"


def test_esp_idf_zephyr_and_the_esp32_arduino_core_keep_two_models_through_power_cuts(tmp_path):
    ports = [FIRMWARE / "ports" / name for name in ("arduino", "esp_idf/rbfhil", "zephyr")]
    folders = [
        *ports,
        *FIRMWARE.glob("lib/*/include"),
        FIRMWARE / "lib/rbf_link/src",
        HERE / "fakes",
    ]
    sources = [
        HERE / "adapters.cpp",
        ports[0] / "rbf_arduino_storage.cpp",
        ports[1] / "rbf_esp_idf.c",
        ports[2] / "rbf_zephyr.c",
        *(FIRMWARE / "lib/rbf_link/src" / name for name in ("rbf_store.c", "rbf_crc.c")),
    ]
    flags = ["-Wall", "-Wextra", "-Werror", "-DARDUINO_ARCH_ESP32", *(f"-I{f}" for f in folders)]
    run("cc", *flags, *sources, "-lstdc++", "-o", tmp_path / "adapters")
    run(tmp_path / "adapters")


def test_an_stm32h7_reads_what_it_wrote_with_its_data_cache_on_or_off(tmp_path):
    port = FIRMWARE / "ports/stm32cube"
    folders = [port, FIRMWARE / "lib/rbf_link/include", HERE / "fakes/stm32h7"]
    # The HAL takes a buffer's address as 32 bits.
    flags = ["-Wall", "-Wextra", "-Werror", "-no-pie", *(f"-I{folder}" for folder in folders)]
    run("cc", *flags, HERE / "stm32h7.c", port / "rbf_stm32cube.c", "-o", tmp_path / "stm32h7")
    run(tmp_path / "stm32h7")
