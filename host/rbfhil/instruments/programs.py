"""A user's program that stands for an instrument. It is run with no shell."""

import os
import shlex
import shutil
import signal
import subprocess
import sys
import threading
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO

from rbfhil.errors import InputError
from rbfhil.instruments.readings import ReadingError


def arguments_of(command: str, folder: Path | None = None) -> list[str]:
    """The first is a program that exists. A path to it starts from `folder`."""
    try:
        words = shlex.split(command, posix=os.name == "posix")
    except ValueError as error:
        raise InputError(f"cannot use the command {command}: {error}") from error
    if shutil.which(_located(command, folder)):  # A path with spaces, and no arguments.
        words = [command]
    words = words if os.name == "posix" else [word.strip('"') for word in words]
    if not words or not shutil.which(program := _located(words[0], folder)):
        raise InputError(f"cannot run {command!r}: there is no such program")
    return [program, *words[1:]]


def run(
    arguments: Sequence[str],
    name: str,
    seconds: float,
    folder: Path | None = None,
    detached: bool = False,
) -> bytes:
    """The last line that it prints.

    One that is `detached` is out of reach of the terminal's Ctrl-C. If it is given up, whatever it
    has started ends with it, and so can't act later.
    """
    flags = getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0) if detached else 0
    try:
        # A pipe would be held open by any server that it leaves running.
        with TemporaryFile() as output, TemporaryFile() as errors:
            process = subprocess.Popen(
                arguments,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=errors,
                cwd=folder,
                start_new_session=detached,
                creationflags=flags,
            )
            status = _wait(process, seconds, detached)
            printed, complaint = _last_line(output), _last_line(errors)
    except OSError as error:
        raise ReadingError(f"cannot run {name}: {error.strerror}") from error
    if status is None:
        raise ReadingError(f"{name} did not end in {seconds:g} seconds")
    if status:
        said = (complaint or printed or b"no message").decode(errors="replace")
        raise ReadingError(f"{name} ended with status {status}: {said}")
    return printed


def _located(program: str, folder: Path | None) -> str:
    is_path = Path(program).name != program
    return str(folder.absolute() / program) if folder and is_path else program


def _wait(process: subprocess.Popen[bytes], seconds: float, detached: bool) -> int | None:
    """Its status, or None if it is late. `wait(seconds)` polls, which blurs a reading's time."""
    waiter = threading.Thread(target=process.wait, daemon=True)
    try:
        waiter.start()
        waiter.join(seconds)
        return process.returncode
    finally:
        if process.returncode is None:
            if sys.platform != "win32" and detached:
                with suppress(OSError):
                    os.killpg(process.pid, signal.SIGKILL)
            process.kill()
            process.wait()


def _last_line(file: IO[bytes]) -> bytes:
    file.seek(0)
    return b"".join(file.read().strip().splitlines()[-1:])
