"""The firmware's size on each board, and how each emulator starts and runs."""

import statistics
import time

from elftools.elf.elffile import ELFFile

from benchmarks._harness import heading, row
from rbfhil.boards import Board, all_boards, build
from support.exerciser import exerciser_for, exercising

COLD_STARTS = 100
ECHO_BYTES = 1000
ECHOES = 10


def size_row(board: Board) -> None:
    with build(board.name).open("rb") as file:
        elf = ELFFile(file)
        flash = sum(segment["p_filesz"] for segment in elf.iter_segments("PT_LOAD"))
        data = sum(elf.get_section_by_name(name).data_size for name in (".data", ".bss"))
    row(f"`{board.name}`", f"{flash:,}", f"{data:,}", f"{board.ram_bytes - data:,}")


def start_seconds(board: Board) -> float:
    """From asking for an emulator to the answer to its first command, which is sent only once."""
    started = time.perf_counter()
    with exercising(board.name) as client:
        assert client.is_emulated()
        return time.perf_counter() - started


def echo_bytes_per_second(board: Board) -> float:
    with exercising(board.name) as client:
        started = time.perf_counter()
        for _ in range(ECHOES):
            client.send("echo", ECHO_BYTES)
            client.socket.sendall(bytes(ECHO_BYTES))
            client.receive(ECHO_BYTES + 4)
        return ECHOES * ECHO_BYTES / (time.perf_counter() - started)


def emulator_row(board: Board) -> None:
    exerciser_for(board.name)
    starts = [start_seconds(board) for _ in range(COLD_STARTS)]
    speed = echo_bytes_per_second(board) / 1000
    row(f"`{board.name}`", len(starts), f"{statistics.median(starts):.2f}", f"{speed:,.0f}")


def main() -> None:
    heading("The firmware's size", "Board", "Flash, bytes", "Static RAM", "RAM left for the stack")
    for board in all_boards():
        if board.name != "native":
            size_row(board)
    heading("The emulators", "Board", "Cold starts answered", "Median start, s", "Echo, kB/s")
    for board in all_boards():
        if board.name in ("bluepill_f103c8", "microbit", "mps2_an386", "native"):
            emulator_row(board)


if __name__ == "__main__":
    main()
