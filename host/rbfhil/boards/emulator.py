"""A board running in QEMU, or natively, behind a loopback socket."""

import platform
import re
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

from rbfhil.boards.building import build
from rbfhil.boards.catalog import Board, all_boards, find_board
from rbfhil.boards.project import tool_command, tool_error, tool_module
from rbfhil.errors import DeviceError, InputError, RbfhilError
from rbfhil.files import PathLike

_ENDING_SECONDS = 0.25
_RESET, _QUIT = b"r", b"q"
_UNUSED_NETWORK_CARD = re.compile(r".*warning: nic .* has no peer\n")  # at every MPS start
_NOT_ON_WINDOWS = (
    "emulation needs Linux or macOS. On Windows, install WSL (wsl --install) and run this there. "
    "Or run `rbfhil emulate BOARD` there, and give the port that it prints to --port here"
)


class Emulator:
    """A running board. `port` is its pyserial URL, and `pid` the process of QEMU or the program."""

    def __init__(self, board: Board, supervisor: subprocess.Popen[bytes], log: IO[bytes]) -> None:
        self.board = board
        self._supervisor = supervisor
        self._log = log
        self.port = self._read_line()
        self.pid = int(self._read_line().split()[-1])

    def failure(self) -> str | None:
        """Why it has ended, or None. It waits a moment first, as its port may close before it."""
        try:
            self._supervisor.wait(_ENDING_SECONDS)
        except subprocess.TimeoutExpired:
            return None
        return str(self.wait())

    def reset(self) -> None:
        """Press the reset button, and return once the firmware listens. Clients stay connected."""
        _tell(self._supervisor, _RESET)
        self._read_line()

    def wait(self) -> RbfhilError:
        """Block until it ends, which it never does by design, and return the reason."""
        status = self._supervisor.wait()
        self._log.seek(0)
        log = self._log.read().decode(errors="replace")
        return tool_error(status, _UNUSED_NETWORK_CARD.sub("", log))

    def _read_line(self) -> str:
        assert self._supervisor.stdout
        line = self._supervisor.stdout.readline()
        if not line:
            raise self.wait()
        return line.decode().strip()


@contextmanager
def emulate(
    board_name: str | Path, *, firmware: PathLike | None = None, state: PathLike | None = None
) -> Iterator[Emulator]:
    """Run `firmware`, by default the reference one. `state` keeps its flash between starts."""
    board = find_board(board_name)
    if platform.system() == "Windows":  # Before a build, which would ask for a compiler in vain.
        raise DeviceError(_NOT_ON_WINDOWS)
    if not board.can_emulate:
        others = ", ".join(other.name for other in all_boards() if other.can_emulate)
        raise InputError(f"QEMU has no machine like {board.name}. These can be emulated: {others}")
    command = tool_command("emulate.py", board.manifest, Path(firmware or build(board.manifest)))
    command += [f"--state={Path(state)}"] if state else []
    with (
        tempfile.TemporaryFile() as log,
        # If this process dies, the supervisor sees its input close, and ends the emulator.
        subprocess.Popen(
            command,
            bufsize=0,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=log,
            start_new_session=True,
        ) as supervisor,
    ):
        try:
            yield Emulator(board, supervisor, log)
        finally:
            _tell(supervisor, _QUIT)  # A forked child may be holding the input open.


def leads_to_emulator(port: str) -> bool:
    """Whether `port` is that of an emulator on this computer, whichever process started it."""
    url = re.match(r"(?i)socket://([^/?]+):(\d+)", port)
    return bool(url and tool_module("marker").is_marked(url[1], int(url[2])))


def _tell(supervisor: subprocess.Popen[bytes], request: bytes) -> None:
    assert supervisor.stdin
    with suppress(BrokenPipeError):
        supervisor.stdin.write(request)
