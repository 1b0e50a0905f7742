"""An emulated unit's id and flash, in a file that lasts from one start to the next.

The file is a 64-byte header, the banks, and then each page that the firmware has written outside
them. Version 1 has two banks and no pages, and is extended when it needs more. `_HEADER` and
`_PAGE` give the bytes. The file is locked while in use.
"""

from __future__ import annotations  # A stock PlatformIO may run on Python 3.9.

import fcntl
import hashlib
import os
import stat
import struct
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

from system import BAD_INPUT, fail

PAGE_BYTES = 1024
_MAGIC = b"rbfhil-state"
_VERSION = 2
_HEADER = struct.Struct("<12sI12s36s")  # magic, version, unique id, board
_PAGE = struct.Struct(f"<II{PAGE_BYTES}s")
_LOCK_SECONDS = 2  # An emulator whose command was just killed may still be ending.


class Page(NamedTuple):
    """Flash outside the banks, where firmware with a layout of its own keeps its models."""

    address: int
    original_crc: int
    """The CRC-32 of what the firmware's image put there, to tell it from another image."""
    content: bytes


class State:
    def __init__(self, board: str, bank_bytes: int, bank_count: int, path: Path | None) -> None:
        self.path = path
        self.flash_bytes = bank_bytes * bank_count
        self.descriptor = _open_locked(path) if path else _open_scratch()
        if self._size() == 0:
            # Each file is a unit of its own. Without one, a board is always the same unit.
            unique_id = os.urandom(12) if path else hashlib.sha256(board.encode()).digest()
            header = _HEADER.pack(_MAGIC, _VERSION, unique_id, board.encode())
            self._write(0, header + b"\xff" * self.flash_bytes)
        self.unique_id = self._check_header(board)
        pages_start = _HEADER.size + self.flash_bytes
        if self._size() == _HEADER.size + 2 * bank_bytes < pages_start:
            self._grow(b"\xff" * (pages_start - self._size()))
        if self._size() < pages_start or (self._size() - pages_start) % _PAGE.size:
            fail(BAD_INPUT, f"{path} is damaged: it is not the size of {board}'s flash banks")
        stored = os.pread(self.descriptor, self._size() - pages_start, pages_start)
        self.pages = [Page(*fields) for fields in _PAGE.iter_unpack(stored)]

    def load(self) -> bytes:
        return os.pread(self.descriptor, self.flash_bytes, _HEADER.size)

    def save(self, flash: bytes) -> None:
        self._write(_HEADER.size, flash)

    def save_page(self, page: Page) -> None:
        for index, stored in enumerate(self.pages):
            if stored.address == page.address:
                self.pages[index] = stored._replace(content=page.content)
                offset = _HEADER.size + self.flash_bytes + index * _PAGE.size
                self._write(offset, _PAGE.pack(*self.pages[index]))
                return
        self.pages.append(page)
        self._grow(_PAGE.pack(*page))

    def _size(self) -> int:
        return os.fstat(self.descriptor).st_size

    def _grow(self, data: bytes) -> None:
        self._write(self._size(), data)
        self._write(len(_MAGIC), struct.pack("<I", _VERSION))

    def _write(self, offset: int, data: bytes) -> None:
        size = self._size()
        try:
            with os.fdopen(self.descriptor, "wb", closefd=False) as file:
                file.seek(offset)
                file.write(data)
        except OSError as error:
            os.ftruncate(self.descriptor, size)  # Half of an addition would pass for damage.
            fail(BAD_INPUT, f"cannot write {self.path or 'a temporary file'}: {error.strerror}")

    def _check_header(self, board: str) -> bytes:
        header = os.pread(self.descriptor, _HEADER.size, 0).ljust(_HEADER.size)
        magic, version, unique_id, name = _HEADER.unpack(header)
        owner, path = name.rstrip(b"\0").decode(errors="replace"), self.path
        if magic != _MAGIC:
            fail(BAD_INPUT, f"{path} is not a state file: name a new file, or one from --state")
        if version > _VERSION:
            fail(BAD_INPUT, f"{path} was written by a newer rbfhil")
        if self._size() < _HEADER.size:
            fail(BAD_INPUT, f"{path} is damaged: its header is cut short")
        if owner != board:
            fail(BAD_INPUT, f"{path} holds the state of {owner}, not of {board}")
        return bytes(unique_id)


def _open_scratch() -> int:
    with tempfile.TemporaryFile() as file:
        return os.dup(file.fileno())


def _open_locked(path: Path) -> int:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        # The mode is read, since the system lets an administrator write to anything.
        if path.exists() and not path.stat().st_mode & 0o222:
            fail(BAD_INPUT, f"cannot write {path}: it is read-only")
        descriptor = os.open(path, os.O_RDWR | os.O_CREAT, 0o666)
    except OSError as error:
        fail(BAD_INPUT, f"cannot open {path}: {error.strerror}")
    if not stat.S_ISREG(os.fstat(descriptor).st_mode):
        fail(BAD_INPUT, f"{path} is not a regular file")
    deadline = time.monotonic() + _LOCK_SECONDS
    while True:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            return descriptor
        except BlockingIOError:
            if time.monotonic() > deadline:
                fail(BAD_INPUT, f"{path} is in use by another emulator")
            time.sleep(0.02)
