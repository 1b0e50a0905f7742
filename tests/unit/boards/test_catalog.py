import configparser

import pytest

from rbfhil.boards import all_boards, find_board, project_root
from support.chips.drivers import manifest_of


def test_platformio_has_an_environment_for_each_board():
    settings = configparser.ConfigParser()
    settings.read(project_root() / "platformio.ini")
    environments = {name[4:] for name in settings if name.startswith("env:")}
    assert environments == {board.name for board in all_boards()}


def test_a_board_is_found_as_qemu_spells_it():
    assert find_board("MPS2-AN386").name == "mps2_an386"


@pytest.mark.parametrize(
    ("command", "board", "message"),
    [
        ("emulate", "uno", "there is no board 'uno'. The boards: bluepill_f103c8, microbit,"),
        ("flash", "../platform", "there is no board"),
        ("emulate", "microbit_v2", "QEMU has no machine like microbit_v2. These can be emulated:"),
        ("flash", "mps2_an386", "runs only under `rbfhil emulate`. These can be flashed:"),
    ],
)
def test_a_wrong_board_gets_the_right_ones(cli, command, board, message):
    result = cli(command, board)
    assert result.exit_code == 2
    assert message in result.stderr


def test_the_flash_banks_never_move():
    """A later firmware must find the model that an earlier one stored."""
    banks = {
        board.name: (manifest_of(board.name)["memory"]["banks_start"], board.bank_bytes)
        for board in all_boards()
        if board.is_real
    }
    assert banks.items() >= {
        ("bluepill_f103c8", ("0x0800E000", 4096)),
        ("microbit", ("0x0003C000", 8192)),
        ("microbit_v2", ("0x00070000", 32768)),
        ("nucleo_f401re", ("0x08040000", 131072)),
        ("nucleo_f411re", ("0x08040000", 131072)),
        ("nucleo_f446re", ("0x08040000", 131072)),
    }
