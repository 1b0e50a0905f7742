"""What a unit says of each of its models: its name and contract, its origin, and its stamp."""

import struct
import zlib
from dataclasses import dataclass, field
from datetime import datetime, timezone
from typing import Literal

from rbfhil.arrays import Words
from rbfhil.errors import DeviceError, InputError
from rbfhil.link.batches import to_bytes
from rbfhil.link.snapshots import Signal, Signals, Snapshots
from rbfhil.model.contract import Contract
from rbfhil.protocol.messages import (
    STAMP_ID_BYTES,
    Condition,
    Origin,
    Provenance,
    SignalKind,
    StampKind,
    Stored,
    Trouble,
)

__all__ = ["About", "LiveStatus", "Signal", "Signals", "Snapshots", "Stamp"]

_LABEL = struct.Struct(f"<3I{STAMP_ID_BYTES}s")
_ABOUT = struct.Struct("<3I")
_SIGNAL = struct.Struct("<If")
_Maker = Literal["push", "calibration", "unfinished run"]
_WIRE_KINDS: dict[_Maker, StampKind] = {
    "push": StampKind.PUSH,
    "calibration": StampKind.CALIBRATION,
    "unfinished run": StampKind.NONE,
}
_TROUBLES = {
    Trouble.DAMAGED: "the newest record in flash is damaged",
    Trouble.BREAKS_CONTRACT: "the model in flash breaks this firmware's contract",
    Trouble.UNUSABLE: "this firmware can't run the model in flash",
}
_STAND_INS: dict[Origin | None, str] = {
    Origin.OLDER_RECORD: "the model that was stored before it is live",
    Origin.FACTORY: "the factory model is live",
}


@dataclass(frozen=True)
class Stamp:
    """What made a stored model, and when. The unit keeps it beside the model."""

    kind: _Maker
    """A model is an unfinished run's until its checks have passed. On the wire that is an id with
    no kind, which firmware protects and no release takes for a pass."""
    id: str = ""
    time: datetime = field(
        default_factory=lambda: datetime.now(timezone.utc).replace(microsecond=0)
    )

    def __post_init__(self) -> None:
        if len(self.id.encode()) > STAMP_ID_BYTES:
            raise InputError(f"a stamp's id has at most {STAMP_ID_BYTES} bytes: {self.id!r}")

    def __str__(self) -> str:
        when = f"of {self.time.astimezone(timezone.utc):%Y-%m-%d %H:%M} UTC"
        return " ".join(filter(None, [self.kind, self.id, when]))


def is_calibration(stamp: Stamp | None) -> bool:
    return stamp is not None and stamp.kind == "calibration"


def is_protected(stamp: Stamp | None) -> bool:
    """Whether it takes force to replace its model."""
    return stamp is not None and stamp.kind != "push"


@dataclass(frozen=True)
class LiveStatus:
    """Where a live model came from."""

    origin: Origin | None
    """None if the firmware is too old to say."""
    trouble: Trouble
    stamp: Stamp | None
    stored: Stored

    @property
    def has_dormant_model(self) -> bool:
        """Whether flash holds a model that the unit does not run: the firmware can't, or the
        application chose the factory model."""
        chosen = self.origin is Origin.FACTORY and self.stored is not Stored.NOTHING
        return chosen or self.stored is Stored.UNUSABLE

    @property
    def is_as_new(self) -> bool:
        """Whether the factory model is live because nothing is stored."""
        return self.origin is Origin.FACTORY and self.stored is Stored.NOTHING

    @property
    def warning(self) -> str | None:
        """Why the unit does not run what was last stored in it, if it doesn't."""
        if self.trouble is Trouble.NONE:
            return None
        return self.warning_of(_TROUBLES[self.trouble])

    def warning_of(self, cause: str) -> str:
        return f"{cause}, so {_STAND_INS.get(self.origin, 'no model is live')}"


@dataclass(frozen=True)
class About:
    """What is fixed when the firmware is built. The defaults stand for firmware that can't say."""

    name: str = "model"
    contract: Contract | None = None
    signals: Signals | None = None
    bank_words: int = 0
    """The longest record that its banks hold. Firmware without the feature BANKS gives 1."""
    contract_checksum: int = 0
    """Of the very text that the firmware holds, which may spell out a default. 0 if it has none."""

    @property
    def can_store(self) -> bool:
        return self.bank_words > 0


def push_id(image: Words) -> str:
    """The id in the stamp of a model that was pushed, or installed from an update for any unit."""
    return f"{zlib.crc32(to_bytes(image)):08x}"


def label(contract_checksum: int, stamp: Stamp | None) -> bytes:
    """What goes with a commit."""
    if stamp is None:
        return _LABEL.pack(contract_checksum, StampKind.NONE, 0, b"")
    seconds = max(0, int(stamp.time.timestamp()))
    return _LABEL.pack(contract_checksum, _WIRE_KINDS[stamp.kind], seconds, stamp.id.encode())


def read_status(condition: Condition, described: Provenance | None) -> LiveStatus:
    try:
        stored = Stored(condition.stored)
        if described is None:
            trouble = Trouble.UNUSABLE if stored is Stored.UNUSABLE else Trouble.NONE
            return LiveStatus(None, trouble, None, stored)
        origin, trouble = Origin(described.origin), Trouble(described.trouble)
        stamp = read_stamp(described.stamp_kind, described.stamp_time, described.data)
        return LiveStatus(origin, trouble, stamp, stored)
    except ValueError as error:
        raise DeviceError(f"the unit's firmware is newer than this rbfhil: {error}") from error


def read_stamp(kind: int, seconds: int, text: bytes) -> Stamp | None:
    """Raises ValueError for a kind from a later release."""
    name = text[:STAMP_ID_BYTES].rstrip(b"\0").decode(errors="ignore")
    if StampKind(kind) is StampKind.NONE and not name:
        return None
    maker = next(each for each, number in _WIRE_KINDS.items() if number == kind)
    return Stamp(maker, name, datetime.fromtimestamp(seconds, timezone.utc))


def read_about(data: bytes) -> About:
    """Three counts, the contract, a kind and a step for each signal, then all the texts."""
    try:
        bank_words, contract_bytes, count = _ABOUT.unpack_from(data)
        table = _ABOUT.size + contract_bytes
        texts = table + count * _SIGNAL.size
        name, *words = data[texts:].decode(errors="replace").split("\0")[: 1 + 2 * count]
        rows = zip(_SIGNAL.iter_unpack(data[table:texts]), words[::2], words[1::2], strict=True)
        found = [
            (SignalKind(kind), Signal.of(text, unit, step)) for (kind, step), text, unit in rows
        ]
    except (struct.error, ValueError) as error:
        raise DeviceError("the unit's description of its model is malformed") from error
    signals = Signals(
        tuple(signal for kind, signal in found if SignalKind.READING not in kind),
        tuple(signal for kind, signal in found if SignalKind.READING in kind),
        any(SignalKind.SETTABLE in kind for kind, _ in found),
        any(SignalKind.RESTARTABLE in kind for kind, _ in found),
    )
    contract = Contract.decode(data[_ABOUT.size : table]) if contract_bytes else None
    return About(
        name,
        contract,
        signals if found else None,
        bank_words,
        zlib.crc32(data[_ABOUT.size : table]),
    )
