"""The real boards' drivers against fake chips that enforce the manuals' rules."""

import ctypes
import json
import shutil

import pytest

from rbfhil.boards import all_boards
from support.chips.drivers import BOARDS, Drivers, compile_drivers, manifest_of
from support.chips.nrf5 import Nrf51, Nrf52833
from support.chips.stm32 import Stm32f4, Stm32f103

# Each board's chip, and the pins that its schematic wires to the serial port.
WIRING = {
    "microbit": (Nrf51, ("P0.24", "P0.25")),
    "microbit_v2": (Nrf52833, ("P0.06", "P1.08")),
    "nucleo_f401re": (Stm32f4, ("PA2", "PA3")),
    "nucleo_f411re": (Stm32f4, ("PA2", "PA3")),
    "nucleo_f446re": (Stm32f4, ("PA2", "PA3")),
    "bluepill_f103c8": (Stm32f103, ("PA9", "PA10")),
}


@pytest.fixture(scope="module")
def libraries(tmp_path_factory):
    folder = tmp_path_factory.mktemp("drivers")
    return {board: compile_drivers(board, folder / f"{board}.so") for board in WIRING}


def started(board, library):
    drivers = Drivers(library, WIRING[board][0]())
    drivers.chip_start()
    drivers.chip_tick_every(1)
    drivers.chip_serial_start()
    return drivers


def check_set_up(board, drivers):
    chip, manifest = drivers.chip, manifest_of(board)
    assert chip.serial_pins() == WIRING[board][1]
    assert chip.baud_rate() == pytest.approx(115_200, rel=0.005)
    assert chip.tick_milliseconds() == 1
    assert manifest["build"]["defines"]["CHIP_SERIAL_IRQ"] == chip.interrupt_number(chip.serial)
    assert chip.by_address[int(manifest["openocd"]["id_address"], 0)].name == chip.id_register


def check_identity(board, drivers):
    unique_id = ctypes.create_string_buffer(12)
    drivers.chip_unique_id(unique_id)
    assert unique_id.raw == drivers.chip.unique_id
    assert not drivers.board_is_emulated() & 0xFF


def check_cycle_counter(board, drivers):
    work = ctypes.CFUNCTYPE(None, ctypes.c_void_p)(lambda _: drivers.chip.run(1_000_003))
    assert [drivers.chip_stopwatch(work, None) for _ in range(2)] == [1_000_003] * 2


def check_sending(board, drivers):
    for byte in b"\x00hello\xff":
        drivers.chip_serial_send(byte)
    assert drivers.chip.sent == b"\x00hello\xff"


def check_overrun(board, drivers):
    for byte in range(10):  # as during an erase, when no interrupt is served
        drivers.chip.arrive(byte)
    kept = drivers.take_interrupts()
    assert kept in (bytes(range(1)), bytes(range(6)))
    for byte in b"on":
        drivers.chip.arrive(byte)
        received = drivers.take_interrupts()
    assert (received, drivers.count("overrun")) == (kept + b"on", 1)


def check_flash(board, drivers):
    chip, manifest = drivers.chip, manifest_of(board)
    start, size = int(manifest["memory"]["banks_start"], 0), manifest["memory"]["bank_bytes"]
    expected = bytearray(chip.flash)
    for bank in start + size, start:
        for page in range(bank, bank + size, manifest["build"]["defines"]["CHIP_PAGE_BYTES"]):
            drivers.chip_flash_erase(page)
            assert chip.flash_is_locked()
        for address in bank, bank + size - 4:
            drivers.chip_flash_program(address, int.from_bytes(b"word", "little"))
            assert chip.flash_is_locked()
        offset = bank - chip.flash_start
        expected[offset : offset + size] = b"word" + b"\xff" * (size - 8) + b"word"
        assert chip.flash == expected


CHECKS = [
    check_set_up,
    check_identity,
    check_cycle_counter,
    check_sending,
    check_overrun,
    check_flash,
]


def test_every_real_board_has_a_fake():
    assert set(WIRING) == {board.name for board in all_boards() if board.is_real}


@pytest.mark.parametrize("check", CHECKS)
@pytest.mark.parametrize("board", WIRING)
def test_drivers_keep_the_rules(libraries, board, check):
    check(board, started(board, libraries[board]))


@pytest.mark.parametrize(
    ("board", "uart", "pins", "function", "baud"),
    [
        ("nucleo_f411re", "USART1", ("PA15", "PB3"), 7, 115_200),
        ("nucleo_f401re", "USART2", ("PD5", "PD6"), 7, 9600),
        ("nucleo_f446re", "USART3", ("PB10", "PC5"), 7, 1_000_000),
        ("nucleo_f446re", "UART4", ("PA0", "PA1"), 8, 115_200),
        ("nucleo_f446re", "UART5", ("PC12", "PD2"), 8, 115_200),
        ("nucleo_f411re", "USART6", ("PA11", "PA12"), 8, 57_600),
        ("bluepill_f103c8", "USART1", ("PA9", "PA10"), 0, 115_200),
        ("bluepill_f103c8", "USART1", ("PB6", "PB7"), 1, 115_200),
        ("bluepill_f103c8", "USART2", ("PD5", "PD6"), 1, 230_400),
        ("bluepill_f103c8", "USART3", ("PC10", "PC11"), 1, 115_200),
        ("bluepill_f103c8", "USART3", ("PD8", "PD9"), 3, 115_200),
        ("microbit", "UART0", ("P0.09", "P0.11"), None, 38_400),
        ("microbit_v2", "UART0", ("P1.09", "P0.31"), None, 250_000),
    ],
)
def test_an_own_board_gets_its_uart_and_pins(tmp_path, board, uart, pins, function, baud):
    serial = {"uart": uart, "tx": pins[0], "rx": pins[1], "baud": baud}
    own = tmp_path / "own.json"
    own.write_text(json.dumps({"extends": board, "serial": serial}))
    chip = WIRING[board][0]() if function is None else WIRING[board][0](uart)
    drivers = Drivers(compile_drivers(own, tmp_path / "own.so"), chip)
    drivers.chip_start()
    drivers.chip_serial_start()
    assert chip.serial_pins() == pins
    assert function is None or chip.pin_function() == function
    assert chip.baud_rate() == pytest.approx(baud, rel=0.005)
    assert manifest_of(own)["build"]["defines"]["CHIP_SERIAL_IRQ"] == chip.interrupt_number(uart)
    check_sending(board, drivers)


@pytest.mark.parametrize("board", ["nucleo_f411re", "bluepill_f103c8"])
def test_an_overrun_with_no_byte_waiting_is_cleared(libraries, board):
    drivers = started(board, libraries[board])
    drivers.chip.arrive(1)
    drivers.chip.late_byte = 2
    assert (drivers.take_interrupts(), drivers.count("overrun")) == (b"\x01", 1)


@pytest.mark.parametrize("board", ["microbit", "microbit_v2"])
def test_the_nordic_tick_clears_its_event(libraries, board):
    drivers = started(board, libraries[board])
    drivers.chip["TIMER1_EVENTS_COMPARE0"].value = 1
    drivers.chip_tick_interrupt()
    assert (drivers.chip["TIMER1_EVENTS_COMPARE0"].value, drivers.count("tick")) == (0, 1)
    irq = manifest_of(board)["build"]["defines"]["CHIP_TICK_IRQ"]
    assert irq == drivers.chip.interrupt_number("TIMER1")


@pytest.mark.parametrize(
    ("board", "file", "right", "wrong", "complaint"),
    [
        ("microbit", "nrf5/uart.c", "0x40002524u", "0x40002528u", "no register"),
        ("microbit", "nrf5/uart.c", "io_write(UART_EVENTS_ERROR, 0);", "", "storm"),
        ("microbit_v2", "nrf5/uart.c", "io_write(UART_EVENTS_TXDRDY, 0);", "", "sent over"),
        (
            "nucleo_f411re",
            "stm32f4/clocks_and_pins.c",
            "+ 0x40)",
            "+ 0x44)",
            "clock was on|reserved",
        ),
        ("nucleo_f411re", "stm32/stm32.h", "0xCDEF89AB", "0xCDEF89AC", "wrong key"),
        ("nucleo_f411re", "stm32f4/flash.c", "SR_BSY BIT(16)", "SR_BSY BIT(0)", "busy"),
        ("nucleo_f411re", "stm32f4/flash.c", "CR_SNB(5 +", "CR_SNB(4 +", "before an erase"),
        ("bluepill_f103c8", "stm32f1/flash.c", "half(address,", "half(address + 1,", "unaligned"),
    ],
)
def test_the_fakes_catch_a_wrong_driver(tmp_path, board, file, right, wrong, complaint):
    boards = shutil.copytree(BOARDS, tmp_path / "boards")
    (boards / file).write_text((boards / file).read_text().replace(right, wrong))
    library = compile_drivers(board, tmp_path / "wrong.so", boards)
    with pytest.raises(AssertionError, match=complaint):
        [check(board, started(board, library)) for check in CHECKS]
