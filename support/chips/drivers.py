"""A board's real drivers, built for the host and run against a fake chip."""

import ctypes
import subprocess
from pathlib import Path

from rbfhil.boards import find_board, project_root

BOARDS = project_root() / "firmware" / "boards"
BUS = Path(__file__).parents[2] / "tests" / "c" / "boards" / "drivers" / "bus.c"
WORD = ctypes.c_uint32


def manifest_of(board):
    return find_board(board).description()


def compile_drivers(board, library, boards=BOARDS):
    build = manifest_of(board)["build"]
    folders = [boards / name for name in build["folders"]]
    command = ["cc", "-shared", "-fPIC", "-Wall", "-Wextra", "-Werror", "-DIO_EXTERNAL"]
    command += [f"-D{name}={value}" for name, value in build["defines"].items()]
    command += [f"-I{folder}" for folder in (boards, *folders)]
    command += [source for folder in folders[1:] for source in folder.glob("*.c")]
    subprocess.run([*command, BUS, "-o", library], check=True)
    return ctypes.CDLL(str(library))


class Drivers:
    """`drivers.chip_start()` calls the C function, and raises the first rule that it broke."""

    def __init__(self, library, chip):
        self.library, self.chip, self._broken = library, chip, []
        self._callbacks = (
            ctypes.CFUNCTYPE(WORD, WORD)(self._guarded(chip.read)),
            ctypes.CFUNCTYPE(None, WORD, WORD, WORD)(self._guarded(chip.write)),
        )
        library.bus_attach(*self._callbacks)

    def _guarded(self, access):
        def guarded(*arguments):
            try:
                return access(*arguments)
            except Exception as error:  # It can't pass through the C code.
                self._broken.append(error)
                return 0

        return guarded

    def __getattr__(self, name):
        def call(*arguments):
            result = getattr(self.library, name)(*arguments)
            if self._broken:
                raise self._broken[0]
            return result

        return call

    def count(self, name):
        return WORD.in_dll(self.library, f"{name}_count").value

    def take_interrupts(self):
        """Call the serial handler as the core would, and return all that it has received."""
        for _ in range(4):
            if self.chip.serial_interrupt_is_pending():
                self.chip_serial_interrupt()
        assert not self.chip.serial_interrupt_is_pending(), "an interrupt storm"
        return ctypes.string_at(self.library.received, self.count("received"))
