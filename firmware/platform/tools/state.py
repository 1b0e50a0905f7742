"""An emulated unit's id and flash, in a file that lasts from one start to the next.

The file is a 64-byte header, the banks, and then each page that the firmware has written outside
them. `_HEADER` and `_PAGE` give the bytes. The file is locked while in use.

Version 3 has a checksum of which unit this is, and of what the file holds where. The contents of
the flash are the firmware's to check. Versions 1 and 2 have a zero there, and become version 3 when
they are used. Version 1 has two banks and no pages, and is extended when it needs more.
"""

from __future__ import annotations  # A stock PlatformIO may run on Python 3.9.

import binascii
import fcntl
import hashlib
import os
import stat
import struct
import tempfile
import time
from pathlib import Path
from typing import NamedTuple, NoReturn

from system import BAD_INPUT, fail

PAGE_BYTES = 1024
_MAGIC = b"rbfhil-state"
_VERSION = 3
_UNCHECKED_VERSION = 2
_HEADER = struct.Struct("<12sHH12s36s")  # magic, version, checksum, unique id, board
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
        self.pages: list[Page] = []
        self._board = board
        is_new = not (path and os.path.exists(path))  # noqa: PTH110, as it never raises
        self.descriptor = _open_locked(path) if path else _open_scratch()
        if is_new and self._size() == 0:
            self._create()
        version, checksum, self.unique_id = self._read_header()
        pages_start = _HEADER.size + self.flash_bytes
        lacks_banks = self._size() == _HEADER.size + 2 * bank_bytes < pages_start
        if not lacks_banks:
            self._read_pages(pages_start)
        if checksum != (self._checksum() if version == _VERSION else 0):
            self._refuse_as_damaged("its id or its layout does not match its checksum")
        if lacks_banks:
            self._grow(b"\xff" * (pages_start - self._size()))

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

    def seal(self) -> None:
        """Give the file the checksum of its present layout."""
        self._write_version(_VERSION, self._checksum())

    def _checksum(self) -> int:
        places = (struct.pack("<II", page.address, page.original_crc) for page in self.pages)
        layout = struct.pack("<I", self._size()) + b"".join(places)
        return binascii.crc_hqx(self.unique_id + layout, 0xFFFF)

    def _size(self) -> int:
        return os.fstat(self.descriptor).st_size

    def _create(self) -> None:
        """Each file is a unit of its own. Without one, a board is always the same unit."""
        board = self._board.encode()
        unique_id = os.urandom(12) if self.path else hashlib.sha256(board).digest()
        header = _HEADER.pack(_MAGIC, _UNCHECKED_VERSION, 0, unique_id, board)
        try:
            self._write(0, header + b"\xff" * self.flash_bytes)
        except SystemExit:
            if self.path:
                self.path.resolve().unlink()  # Left empty, it would pass for a unit that was lost.
            raise

    def _grow(self, data: bytes) -> None:
        """Meanwhile the file has no checksum, so that an interruption leaves one that opens."""
        self._write_version(_UNCHECKED_VERSION, 0)
        self._write(self._size(), data)
        self.seal()

    def _write_version(self, version: int, checksum: int) -> None:
        self._write(len(_MAGIC), struct.pack("<HH", version, checksum))

    def _write(self, offset: int, data: bytes) -> None:
        size = self._size()
        try:
            with os.fdopen(self.descriptor, "wb", closefd=False) as file:
                file.seek(offset)
                file.write(data)
        except OSError as error:
            os.ftruncate(self.descriptor, size)  # Half of an addition would pass for damage.
            fail(BAD_INPUT, f"cannot write {self.path or 'a temporary file'}: {error.strerror}")

    def _read_header(self) -> tuple[int, int, bytes]:
        """The version, the checksum and the unique id."""
        if self._size() == 0:
            self._refuse_as_damaged("it is empty")
        header = os.pread(self.descriptor, _HEADER.size, 0).ljust(_HEADER.size)
        magic, version, checksum, unique_id, name = _HEADER.unpack(header)
        owner, path = name.rstrip(b"\0").decode(errors="replace"), self.path
        if magic != _MAGIC:
            fail(BAD_INPUT, f"{path} is not a state file: name a new file, or one from --state")
        if self._size() < _HEADER.size:
            self._refuse_as_damaged("its header is cut short")
        if version > _VERSION:
            fail(BAD_INPUT, f"{path} was written by a newer rbfhil")
        if owner != self._board:
            fail(BAD_INPUT, f"{path} holds the state of {owner}, not of {self._board}")
        return version, checksum, unique_id

    def _read_pages(self, start: int) -> None:
        if self._size() < start or (self._size() - start) % _PAGE.size:
            self._refuse_as_damaged(f"it is not the size of {self._board}'s flash banks")
        stored = os.pread(self.descriptor, self._size() - start, start)
        self.pages = [Page(*fields) for fields in _PAGE.iter_unpack(stored)]

    def _refuse_as_damaged(self, sign: str) -> NoReturn:
        remedy = "Restore a copy, or name a new file to start a blank unit"
        fail(BAD_INPUT, f"{self.path} is damaged: {sign}. {remedy}")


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
