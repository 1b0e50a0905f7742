"""Run a board's firmware, print its port and process id, and stay until standard input closes.

That happens however the command above ends, so the emulator cannot outlive it. An `r` on standard
input resets the board, and is answered with a line. Any other byte ends it.
"""

from __future__ import annotations  # A stock PlatformIO may run on Python 3.9.

import argparse
import os
import select
import signal
import socket
import subprocess
import sys
from pathlib import Path

import description
import marker
from system import BAD_INPUT, NO_DEVICE, fail

if sys.platform == "win32":
    fail(NO_DEVICE, "emulation needs Linux or macOS. On Windows use WSL: wsl --install")

from machines import Native, Qemu
from state import State


def launch(
    manifest: Path, firmware: str, listener: socket.socket, path: Path | None
) -> tuple[Native | Qemu, State]:
    name, board = manifest.stem, description.load(manifest)
    if name != "native" and "qemu" not in board:
        fail(BAD_INPUT, f"QEMU has no machine like {name}")
    if path and "qemu" in board and not board["qemu"]["has_flash"]:
        fail(BAD_INPUT, f"QEMU's twin of {name} has no writable flash, so it has no state to keep")
    state = State(name, board["memory"]["bank_bytes"], board["memory"].get("bank_count", 2), path)
    if name == "native":
        return Native(firmware, listener, state), state
    return Qemu(board, firmware, listener, state), state


def serve(machine: Native | Qemu) -> None:
    while True:
        ready, _, _ = select.select([machine.events, sys.stdin], [], [])
        if machine.events in ready:
            machine.handle_event()
        elif os.read(sys.stdin.fileno(), 1) == b"r":
            machine.reset()
            print(flush=True)
        else:
            machine.finish()
            return


def ending_of(machine: Native | Qemu) -> str:
    try:
        status = machine.process.wait(timeout=2)
    except subprocess.TimeoutExpired:
        return f"{machine.name} does not respond, or the firmware never opened its serial port"
    how = f"by {signal.Signals(-status).name}" if status < 0 else f"with status {status}"
    return f"{machine.name} ended {how}"


def close_input(*_: object) -> None:
    """Turn a signal into the end of standard input, so that it can't cut a save short."""
    os.dup2(os.open(os.devnull, os.O_RDONLY), sys.stdin.fileno())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("manifest", type=Path)
    parser.add_argument("firmware")
    parser.add_argument("--state", type=Path)
    arguments = parser.parse_args()
    for number in signal.SIGINT, signal.SIGTERM, signal.SIGHUP:
        signal.signal(number, close_input)
    with socket.create_server((marker.HOST, 0)) as listener:
        port = listener.getsockname()[1]
        machine, state = launch(arguments.manifest, arguments.firmware, listener, arguments.state)
    try:
        with marker.mark(port):
            machine.start()
            state.seal()  # Not sooner: a file that the machine refuses is left as it is.
            print(f"socket://{marker.HOST}:{port}\nProcess {machine.process.pid}", flush=True)
            serve(machine)
    except OSError:
        fail(NO_DEVICE, ending_of(machine))
    finally:
        machine.process.kill()
        machine.process.wait()


if __name__ == "__main__":
    main()
