"""The emulator's life, and the state file."""

import itertools
import os
import signal
import socket
import struct
import subprocess
import sys
import time
import zlib
from contextlib import contextmanager, nullcontext
from pathlib import Path

import psutil
import pytest

from rbfhil.boards import build, emulate
from rbfhil.boards.project import platform_folder, tool_module
from rbfhil.errors import DeviceError, InputError
from support.exerciser import Exerciser, address_of, exerciser_for, exercising
from support.full_disk import room_for
from support.processes import ends_soon

KEEPERS = ["microbit", "mps2_an386", "native"]


@contextmanager
def emulate_command(board, *options):
    command = [Path(sys.executable).with_name("rbfhil"), "emulate", board, *options]
    command += ["--firmware", exerciser_for(board)]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, start_new_session=True, **pipes) as process:
        try:
            process.port = process.stdout.readline().strip()
            process.family = psutil.Process(process.pid).children(recursive=True)
            yield process
        finally:
            process.kill()


@pytest.mark.parametrize("board", ["bluepill_f103c8", "mps2_an386"])
def test_the_first_command_after_a_cold_start_is_answered(board):
    for _ in range(10):
        with exercising(board) as client:
            assert client.initialized_word() == 0x600DDA7A


@pytest.mark.parametrize("board", ["microbit", "native"])
def test_clients_take_turns_on_one_loopback_port(board):
    with emulate(board, firmware=exerciser_for(board)) as emulator:
        sockets = psutil.Process(emulator.pid).net_connections()
        assert [tuple(s.laddr) for s in sockets] == [("127.0.0.1", address_of(emulator.port)[1])]
        for turn in range(3):
            with Exerciser(emulator.port) as client:
                assert client.initialized_word() == 0x600DDA7A + turn
        assert emulator.failure() is None
    assert not psutil.pid_exists(emulator.pid)


@pytest.mark.parametrize("board", ["microbit", "native"])
def test_a_killed_emulator_says_so(board):
    with exercising(board) as client:
        os.kill(client.emulator.pid, signal.SIGKILL)
        assert "ended by SIGKILL" in str(client.emulator.wait())
        assert "ended by SIGKILL" in client.emulator.failure()
        with pytest.raises(DeviceError, match="SIGKILL"):
            client.emulator.reset()
        with pytest.raises(ConnectionRefusedError):
            socket.create_connection(address_of(client.emulator.port))


def test_a_frozen_emulator_is_still_ended():
    with exercising("microbit") as client:
        os.kill(client.emulator.pid, signal.SIGSTOP)
    assert not psutil.pid_exists(client.emulator.pid)


def test_the_emulator_ends_with_its_supervisor():
    with exercising("microbit") as client:
        qemu = psutil.Process(client.emulator.pid)
        qemu.parent().kill()
        assert ends_soon(qemu)


def test_firmware_that_cannot_run_gives_qemus_words(tmp_path):
    with pytest.raises(DeviceError, match=r"(?s)QEMU ended .*qemu-system-arm: .*missing.elf"):
        emulate("microbit", firmware=tmp_path / "missing.elf").__enter__()


def test_a_missing_qemu_gives_the_install_line(monkeypatch, cli):
    firmware = exerciser_for("microbit")
    monkeypatch.setenv("PATH", "")
    result = cli("emulate", "microbit", "--firmware", firmware)
    assert (result.exit_code, result.stdout) == (3, "")
    assert "Install it with: sudo apt install qemu-system-arm" in result.stderr


@pytest.mark.parametrize(
    ("board", "stop", "status"),
    [
        ("microbit", signal.SIGINT, 0),
        ("microbit", signal.SIGTERM, 0),
        ("microbit", signal.SIGKILL, -9),
        ("mps2_an386", signal.SIGKILL, -9),
        ("native", signal.SIGKILL, -9),
    ],
)
def test_the_command_keeps_its_state_and_leaves_no_process(tmp_path, board, stop, status):
    state = tmp_path / "new folder" / "unit, 1.state"
    with emulate_command(board, "--state", state) as process, Exerciser(process.port) as client:
        unique_id = client.unique_id()
        assert client.program(1, 3, 0xCAFE)
        os.killpg(process.pid, stop)
        assert process.wait(20) == status
        with exercising(board, state=state) as again:
            assert (again.read(1, 3), again.unique_id()) == (0xCAFE, unique_id)
        assert all(map(ends_soon, process.family))


def test_the_command_fails_when_qemu_dies():
    with emulate_command("mps2_an386") as process:
        process.family[-1].kill()
        assert process.wait(20) == 3
        assert "Error: QEMU ended by SIGKILL" in process.stderr.read()


@pytest.mark.parametrize("board", KEEPERS)
def test_an_acknowledged_save_survives_killing_the_emulator(tmp_path, board):
    for start in range(3):
        with exercising(board, state=tmp_path / "state") as client:
            assert client.read(0, 0) == (start or 0xFFFFFFFF)
            assert (client.erase(0), client.program(0, 0, start + 1)) == (1, 1)
            client.reboot_by("reset")
            assert client.read(0, 0) == start + 1  # A reset brings back no older data.
            assert client.program(0, 1, start)
            os.kill(client.emulator.pid, signal.SIGKILL)
        assert (tmp_path / "state").read_bytes()[68] == start


def test_a_save_that_the_firmware_never_mentions_is_kept(tmp_path):
    def is_kept(seconds):  # Nothing tells when the save is done, so a busy machine gets longer.
        with exercising("microbit", state=tmp_path / "state") as client:
            client.send("program_in_silence", 0, 0, 42)
            time.sleep(seconds)
        return (tmp_path / "state").read_bytes()[64] == 42

    assert any(map(is_kept, [0.1, 1, 5]))


def test_each_state_file_is_a_unit_of_its_own(tmp_path):
    ids = []
    for state in tmp_path / "a", tmp_path / "b", None, None:
        with exercising("native", state=state) as client:
            ids.append(tuple(client.unique_id()))
    assert (len(set(ids)), ids[2]) == (3, ids[3])


def golden_state(version=1, board=b"microbit"):
    """Format 1, which every later release must open."""
    header = b"rbfhil-state" + bytes([version, 0, 0, 0]) + bytes(range(12)) + board.ljust(36, b"\0")
    return header + b"bank".ljust(8192, b"\xff") + b"next".ljust(8192, b"\xff")


GOLDEN_PAGE = struct.pack("<II", 0x30000, zlib.crc32(bytes(1024))) + b"page".ljust(1024)
CHECKED_STATE = golden_state(version=3)[:14] + b"\xfc\xb8" + golden_state()[16:] + GOLDEN_PAGE


@pytest.mark.parametrize(
    "content",
    [golden_state(), golden_state(version=2) + GOLDEN_PAGE, CHECKED_STATE],
    ids=["version 1", "version 2", "version 3"],
)
def test_every_format_opens_whole_and_gains_a_checksum(tmp_path, content):
    (tmp_path / "state").write_bytes(content)
    for _ in range(2):
        with exercising("microbit", state=tmp_path / "state") as client:
            words = client.read(0, 0), client.read(1, 0), client.id_word(2)
        assert [word.to_bytes(4, "little") for word in words] == [b"bank", b"next", b"\x08\t\n\x0b"]
        after = (tmp_path / "state").read_bytes()
        assert (after[12], after[16:]) == (3, content[16:])


def test_no_flipped_bit_or_cut_makes_another_unit_or_a_blank_one(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(platform_folder() / "tools")
    opened = tool_module("state").State
    path, page = tmp_path / "state", len(golden_state())
    places = itertools.product([*range(64), *range(page, page + 8)], range(8))
    damaged = [flipped(CHECKED_STATE, *place) for place in places]
    damaged += [CHECKED_STATE[:size] for size in (0, 1, 63, 64, page, page + 8)]
    for content in [*damaged, CHECKED_STATE]:
        path.write_bytes(content)
        with path.open("r+b") as file:
            monkeypatch.setattr(tool_module("state"), "_open_locked", lambda _: file.fileno())
            with nullcontext() if content == CHECKED_STATE else pytest.raises(SystemExit):
                opened("microbit", 8192, 2, path)
        assert path.read_bytes() == content


def flipped(content, byte, bit):
    return content[:byte] + bytes([content[byte] ^ 1 << bit]) + content[byte + 1 :]


def test_a_file_cut_to_two_of_its_four_banks_is_not_taken_for_an_early_one(tmp_path):
    with exercising("mps2_an386", state=tmp_path / "state"):
        pass
    os.truncate(tmp_path / "state", 64 + 2 * 65536)
    with pytest.raises(InputError, match="damaged"):
        exercising("mps2_an386", state=tmp_path / "state").__enter__()


def test_a_full_disk_leaves_no_empty_state_file(tmp_path):
    exerciser_for("native")
    with room_for(1000), pytest.raises(InputError, match="cannot write"):
        exercising("native", state=tmp_path / "state").__enter__()
    assert not (tmp_path / "state").exists()


@pytest.mark.parametrize(
    ("content", "complaint"),
    [
        (b'{"format": "rbfhil-model"}', "not a state file"),
        (golden_state(board=b"mps2_an386"), "state of mps2_an386, not of microbit"),
        (golden_state(version=4), "newer rbfhil"),
        (golden_state()[:-1], "damaged"),
        (golden_state()[:20], "damaged"),
        (b"", "damaged: it is empty"),
        (flipped(CHECKED_STATE, 20, 3), "damaged: its id"),
    ],
    ids=["foreign", "another board", "newer", "cut short", "half a header", "empty", "another id"],
)
def test_a_wrong_state_file_is_refused_and_left_alone(tmp_path, content, complaint):
    (tmp_path / "state").write_bytes(content)
    with pytest.raises(InputError, match=complaint):
        exercising("microbit", state=tmp_path / "state").__enter__()
    assert (tmp_path / "state").read_bytes() == content


def test_two_released_banks_load_on_a_board_that_now_has_four(tmp_path):
    header = golden_state(board=b"mps2_an386")[:64]
    released = header + b"bank".ljust(65536, b"\xff") + b"next".ljust(65532, b"\xff") + b"last"
    (tmp_path / "state").write_bytes(released)
    with exercising("mps2_an386", state=tmp_path / "state") as client:
        words = client.read(0, 0), client.read(1, 0), client.read(1, 16383)
    assert [word.to_bytes(4, "little") for word in words] == [b"bank", b"next", b"last"]
    assert (tmp_path / "state").read_bytes()[16:] == released[16:] + b"\xff" * 2 * 65536


def with_banks_at(board, address):
    project = Path(__file__).parents[2] / "c" / "boards" / "exerciser"
    return build(board, project=project, flags=[f"-Wl,--defsym=banks_start={address:#x}"])


@pytest.mark.parametrize(("board", "address"), [("microbit", 0x30000), ("mps2_an386", 0x200000)])
def test_banks_that_lie_elsewhere_are_kept(tmp_path, board, address):
    firmware = with_banks_at(board, address)
    for start in range(3):
        with (
            emulate(board, firmware=firmware, state=tmp_path / "state") as emulator,
            Exerciser(emulator.port) as client,
        ):
            assert client.read(1, 5) == start
            assert (client.erase(1), client.program(1, 5, start + 1)) == (1, 1)
            os.kill(emulator.pid, signal.SIGKILL)
    assert set((tmp_path / "state").read_bytes()[64 : 64 + 2 * 8192]) == {0xFF}


def test_firmware_that_has_grown_over_kept_data_is_refused(tmp_path):
    page = struct.pack("<II", 0, zlib.crc32(bytes(1024))) + b"model".ljust(1024)
    (tmp_path / "state").write_bytes(golden_state(version=2) + page)
    with pytest.raises(InputError, match="fills 0x0, where"):
        exercising("microbit", state=tmp_path / "state").__enter__()
    assert (tmp_path / "state").read_bytes() == golden_state(version=2) + page


def test_a_read_only_state_file_is_refused(tmp_path):
    (tmp_path / "state").write_bytes(golden_state())
    (tmp_path / "state").chmod(0o444)
    with pytest.raises(InputError, match="read-only"):
        exercising("microbit", state=tmp_path / "state").__enter__()


def test_a_state_file_in_use_is_refused(tmp_path):
    with exercising("native", state=tmp_path / "state"), pytest.raises(InputError, match="in use"):
        exercising("native", state=tmp_path / "state").__enter__()


def test_a_twin_without_flash_takes_no_state_file(tmp_path):
    with pytest.raises(InputError, match="no writable flash"):
        exercising("bluepill_f103c8", state=tmp_path / "state").__enter__()
    assert not (tmp_path / "state").exists()
