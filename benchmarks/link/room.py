"""What the reference firmware holds on each board that can be emulated, and the stack it uses."""

from benchmarks._harness import heading, row
from rbfhil.boards import all_boards
from rbfhil.connect import open_device
from support.kernel_cases import rls_words
from support.link import exercise

INPUTS = 1, 4, 8, 16


def capacities() -> None:
    widths = (f"Centers at {inputs}" for inputs in INPUTS)
    heading("Room", "Board", "Slot, bytes", *widths, "With RLS at 1, 8", "Stack peak, bytes")
    for board in all_boards():
        if board.can_emulate and board.name != "native":
            row(f"`{board.name}`", *_cells(board.name))


def _cells(board: str) -> list[str]:
    with open_device(qemu=board) as device:
        exercise(device)
        info, stack_peak = device.info, device.condition().stack_peak
    with_rls = [
        sum(rls_words(inputs, n + 1) <= info.state_words for n in range(info.most_centers(inputs)))
        for inputs in (1, 8)
    ]
    return [
        f"{4 * info.slot_words:,}",
        *(f"{info.most_centers(inputs):,}" for inputs in INPUTS),
        ", ".join(map(str, with_rls)),
        f"{stack_peak:,}",
    ]
