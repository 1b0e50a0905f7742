"""Everything in board.h, on every board that can be emulated."""

import random
import time

import numpy as np
import pytest
from elftools.elf.elffile import ELFFile

from rbfhil.boards import all_boards
from support.exerciser import exerciser_for, exercising

# The Nucleos differ only in their names and chip ids, so one stands for all.
MACHINES = {board.qemu_machine: board.name for board in all_boards() if board.qemu_machine}
CORES = list(MACHINES.values())
ERASED = 0xFFFFFFFF
STACK_OVERFLOW = 0xFFFFFFFF
RECEIVE_BYTES = 1024


@pytest.fixture(scope="module", params=[*CORES, "native"])
def running(request):
    with exercising(request.param) as client:
        yield client


@pytest.fixture
def board(running):
    running.emulator.reset()
    return running


cores_only = pytest.mark.parametrize("running", CORES, indirect=True, scope="module")


def test_a_reset_starts_the_program_afresh_as_the_same_unit(board):
    unique_id = board.unique_id()
    assert [board.initialized_word() for _ in range(2)] == [0x600DDA7A, 0x600DDA7B]
    board.reboot_by("reset")
    assert (board.initialized_word(), board.crash_address()) == (0x600DDA7A, 0)
    assert board.unique_id() == unique_id != [0, 0, 0]
    assert board.is_emulated() == 1


def test_serial_carries_every_byte(board):
    data = random.Random(0).randbytes(RECEIVE_BYTES - 13)
    board.send("echo", len(data))
    board.socket.sendall(data)
    assert (board.receive(len(data)), board.answer()) == (data, len(data))


@cores_only
def test_a_full_queue_keeps_its_bytes_and_counts_the_rest(board):
    data = random.Random(1).randbytes(RECEIVE_BYTES + 5)
    board.send("stall_then_echo", 5)
    board.receive(1)
    board.socket.sendall(data)
    assert (board.receive(RECEIVE_BYTES), board.answer()) == (data[:RECEIVE_BYTES], RECEIVE_BYTES)


def test_the_handler_runs_at_most_once_a_period_until_stopped(board):
    start = board.milliseconds()
    board.every(5)
    deadline = time.monotonic() + 20
    while board.handler_calls() < 5:
        assert time.monotonic() < deadline
    calls = board.every(0)
    assert board.milliseconds() - start >= 5 * calls - 10
    board.float_work(2000)
    assert board.handler_calls() == calls


def gaps_between_calls(board, period, busy_milliseconds, calls):
    # QEMU's time follows the computer's while the core sleeps. So a late wake-up can bring two
    # ticks together, and the handler then reads the second. Awake, it only counts instructions.
    calls_awake = 0 if board.emulator.board.name == "native" else calls
    board.every(period, busy_milliseconds, calls_awake)
    deadline = time.monotonic() + 20
    while board.handler_calls() < calls:
        assert time.monotonic() < deadline
        time.sleep(0.02)
    board.every(0)
    return np.diff([board.time_of_call(call) for call in range(calls)])


def test_the_time_that_a_handler_takes_does_not_lengthen_its_period(board):
    gaps = gaps_between_calls(board, 20, 7, calls=12)
    if board.emulator.board.name == "native":  # A busy computer delays a call, or drops one.
        assert np.median(abs((gaps + 10) % 20 - 10)) <= 4
        assert gaps.min() <= 21
    else:
        assert set(gaps) == {20}


def test_a_handler_that_outlasts_its_period_leaves_the_main_loop_a_whole_one(board):
    gaps = gaps_between_calls(board, 10, 19, calls=4)
    assert gaps.min() >= 19 + 10 - 1
    assert board.emulator.board.name == "native" or set(gaps) == {30}


@cores_only
def test_the_period_is_right_by_the_cores_own_time(board):
    """At 128 ns an instruction this spin takes 2 s, and the interrupts add under 2%."""
    board.every(20)
    assert 100 <= board.calls_in_spin(7_812_500) <= 102


def test_a_handler_that_uses_floats_leaves_the_main_loops_alone(board):
    name, core = board.emulator.board.name, board.emulator.board.core
    steps = 2_000_000 if name == "native" else 500 if core in ("Cortex-M0", "Cortex-M3") else 30_000
    undisturbed = board.float_work(steps)
    before = board.every(1)
    assert board.float_work(steps) == undisturbed
    assert board.handler_calls() >= before + 2


def test_flash_keeps_the_rules_and_lasts_through_resets(board):
    last = board.bank_bytes() // 4 - 1
    if not board.emulator.board.keeps_state:
        assert (board.erase(0), board.program(0, 0, 0x1234)) == (0, 0)
        return
    assert [board.erase(0), board.erase(1), board.program(0, last, 0xF0F0)] == [1, 1, 1]
    assert board.program(0, last, 0xFF00) == 0
    assert [board.program(1, 0, 7), board.erase(1), board.program(1, 1, 9)] == [1, 1, 1]
    absent = 4  # No board has more banks than two models need.
    refused = board.erase(absent), board.program(absent, 0, 0), board.program(0, last + 1, 0)
    assert refused == (0, 0, 0)
    board.reboot_by("reset")
    board.emulator.reset()
    assert [board.read(0, last), board.read(1, 0), board.read(1, 1)] == [0xF000, ERASED, 9]


@cores_only
def test_costs_are_exact_counts_of_instructions(board):
    board.every(1)  # A handler must add nothing.
    turns = [1, 2, 3, 50, 1001, 65_537, 2_000_000]
    assert [board.cost_of_spin(count) for count in turns] == [2 * count for count in turns]


@cores_only
def test_the_stack_is_measured(board):
    board.recurse(10)
    peak = board.stack_peak()
    assert 10 * 32 < peak < 1024
    board.every(1)
    assert board.stack_cost() == 256
    assert board.stack_peak() >= peak


@cores_only
def test_a_fault_resets_the_board_and_says_where(board):
    with exerciser_for(board.emulator.board.name).open("rb") as file:
        (crash,) = ELFFile(file).get_section_by_name(".symtab").get_symbol_by_name("crash")
    board.reboot_by("crash")
    assert board.crash_address() == crash["st_value"] & ~1
    board.reboot_by("reset")
    assert board.crash_address() == 0


@cores_only
def test_a_stack_overflow_is_a_fault(board):
    board.reboot_by("recurse", board.emulator.board.ram_bytes // 32)
    assert board.crash_address() == STACK_OVERFLOW
