"""The file that `rbf_unit_install` takes. docs/reference/formats.md has its layout."""

import struct
import zlib
from copy import copy
from dataclasses import dataclass

import numpy as np

from rbfhil.arrays import Words
from rbfhil.exact.compiler import compile_model, describe
from rbfhil.export.c_folder import check_name, self_test_inputs
from rbfhil.files import UPDATE_MAGIC
from rbfhil.link.batches import to_bytes
from rbfhil.link.unit import Stamp, label, push_id
from rbfhil.model.contract import Contract
from rbfhil.model.model import Arithmetic, Model
from rbfhil.protocol.messages import STAMP_ID_BYTES
from rbfhil.protocol.packets import pad_to_words

_VERSION = 1
_ENVELOPE_BYTES = 16


@dataclass(frozen=True, eq=False)
class Update:
    name: str
    """Which of a unit's models it replaces."""
    contract: Contract
    image: Words
    description: bytes
    answers: Words
    """A row for each: the inputs, the outputs and the status."""
    stamp: Stamp
    forced: bool = False
    """It replaces any calibration."""
    unique_id: str = ""
    """Of the one unit that takes it. Empty if any does."""
    replaces: tuple[str, ...] = ()
    """The ids of the stamps that it may replace in that unit."""

    @classmethod
    def of(
        cls, model: Model, name: str, arithmetic: Arithmetic | None = None, *, forced: bool = False
    ) -> "Update":
        """For any unit, with the stamp that a push would give."""
        check_name(name)
        network = compile_model(model, arithmetic)
        inputs = self_test_inputs(network)
        results = copy(network).predict(inputs)
        return cls(
            name,
            Contract.of(network.model),
            network.image,
            describe(network.model),
            np.column_stack([inputs, results.outputs, results.status]).astype(np.uint32),
            Stamp("push", push_id(network.image)),
            forced,
        )

    def encode(self) -> bytes:
        unit = bytes.fromhex(self.unique_id)
        replaced = (each.encode().ljust(STAMP_ID_BYTES, b"\0") for each in self.replaces)
        parts = [
            _words(self.forced, len(self.image), len(self.description)),
            _words(zlib.crc32(self.name.encode())),
            label(self.contract.checksum, self.stamp),
            _words(len(unit), len(self.replaces)),
            to_bytes(self.image),
            pad_to_words(self.description),
            pad_to_words(unit),
            _words(*map(zlib.crc32, replaced)),
            to_bytes(self.answers),
        ]
        body = b"".join(parts)
        checked = _words(_VERSION, _ENVELOPE_BYTES + len(body)) + body
        return UPDATE_MAGIC + _words(zlib.crc32(checked)) + checked


def is_for_unit(data: bytes, unique_id: str) -> bool:
    """Whether a file's bytes are an update that was made for this unit."""
    return data.startswith(UPDATE_MAGIC) and bytes.fromhex(unique_id) in data[_ENVELOPE_BYTES:]


def _words(*numbers: int) -> bytes:
    return struct.pack(f"<{len(numbers)}I", *numbers)
