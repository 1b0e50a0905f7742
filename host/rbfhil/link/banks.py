"""The records in a model's two banks of flash. docs/reference/storage.md gives the layout."""

import struct
import zlib
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

from rbfhil.arrays import Words
from rbfhil.errors import InputError
from rbfhil.exact.compiler import decompile
from rbfhil.exact.prediction import RunnableModel
from rbfhil.link.batches import to_bytes, to_words
from rbfhil.link.unit import Stamp, read_stamp
from rbfhil.protocol.messages import STAMP_ID_BYTES, Region

_MAGIC = b"RBFS"
_HEADER = struct.Struct("<4s5I")
_CHECKED_FROM = 8
_LOOSE_NAME = 0xFFFF  # A checksum up to this binds no firmware.
_TAIL = struct.Struct(f"<5I{STAMP_ID_BYTES}s")

Reader = Callable[[Region, int, int], Words]
"""Takes a region, a number of words and where they start."""


@dataclass(frozen=True)
class StoredRecord:
    """A record whose checksum is right, whether or not the firmware can run it."""

    data: bytes
    checksum: int
    version: int
    generation: int
    image_words: int

    @property
    def stamp(self) -> Stamp | None:
        if self.version != 1:
            with suppress(ValueError, struct.error):
                return read_stamp(*_TAIL.unpack(self.data[_HEADER.size :][-_TAIL.size :])[3:])
        return None

    def has_other_name(self, name: str) -> bool:
        """Whether it is bound to a model with another name than this."""
        return _LOOSE_NAME < self._checksums[0] != zlib.crc32(name.encode())

    def has_other_contract(self, checksum: int) -> bool:
        return self._checksums[1] not in (0, checksum)

    @property
    def _checksums(self) -> tuple[int, ...]:
        """Of its model's name and of its contract, or 0 if unknown."""
        tail = self.data[_HEADER.size :][-_TAIL.size :]
        return _TAIL.unpack(tail)[1:3] if self.version == 2 and len(tail) == _TAIL.size else (0, 0)

    def model(self) -> RunnableModel | None:
        """None for a record that says "no model". InputError if this rbfhil can't read it."""
        if self.version not in (1, 2):
            raise InputError(f"the stored record has version {self.version}, from a newer rbfhil")
        if not self.image_words:
            return None
        end = _HEADER.size + 4 * self.image_words
        length = _HEADER.unpack_from(self.data)[-1]
        if self.version == 2:
            length = int.from_bytes(self.data[-_TAIL.size :][:4], "little")
        image = to_words(self.data[_HEADER.size : end])
        return RunnableModel.of(decompile(image, self.data[end : end + length]))


def read_records(read: Reader) -> list[StoredRecord]:
    """The sound ones, newest first, by the firmware's own rule."""
    banks = (_read_record(read, bank) for bank in (Region.FIRST_BANK, Region.SECOND_BANK))
    records = [record for record in banks if record]
    if len(records) == 2 and (records[1].generation - records[0].generation) % 2**32 < 2**31:
        records.reverse()
    return records


def _read_record(read: Reader, bank: Region) -> StoredRecord | None:
    header_words = _HEADER.size // 4
    try:
        data = to_bytes(read(bank, header_words, 0))
        magic, checksum, version, generation, image_words, further_bytes = _HEADER.unpack(data)
        if magic != _MAGIC:
            return None
        data += to_bytes(read(bank, image_words + -(-further_bytes // 4), header_words))
    except InputError:  # The unit refuses a word that was torn, or is past the bank's end.
        return None
    if zlib.crc32(data[_CHECKED_FROM:]) != checksum:
        return None
    return StoredRecord(data, checksum, version, generation, image_words)
