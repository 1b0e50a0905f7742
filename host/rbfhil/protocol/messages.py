"""Every message, declared once. The device's header is generated from this file.

Each field is one little-endian word, except a last one named `data`, which is any number of words.
"""

import re
from enum import IntEnum, IntFlag
from typing import ClassVar, Generic, TypeVar

import msgspec

VERSION = 1
BODY_WORDS = 100
"""The longest body: the widest sample with its targets fits. A small device states less."""
WINDOW = 3
"""The requests that may be unanswered at once, and the replies that a device keeps, at most."""
STAMP_ID_BYTES = 24
LONGEST_SOAK = 65_536
"""The samples that one request may ask a device to draw."""
STACK_OVERFLOW = 0xFFFF_FFFF
"""The crash address of a device that lost its stack, and with it the true address."""
INJECTION_AT_REST = 1 << 31
"""In an Inject's number: restart the model's history at each sample."""
INJECTION_RESTARTED = 1 << 30
"""Added to such a number in a snapshot: the unit did. It can't if the application keeps its own."""
INJECTION_OWN_RESTARTS = 1 << 29
"""Added likewise: since the reset, the application has itself restarted the history."""
REPLY_BIT = 0x80
REFUSED_KIND = 0xFF


class Refusal(IntEnum):
    NOT_CONNECTED = 1
    OUT_OF_ORDER = 2
    MALFORMED = 3
    UNSUPPORTED = 4
    TOO_BIG = 5
    INVALID_MODEL = 6
    NO_MODEL = 7
    INVALID_LEARNER = 8
    LOCKED = 9
    NOT_ACCEPTED = 10
    NOT_STORED = 11


class Region(IntEnum):
    STAGED = 0
    STATE = 1
    LIVE = 2
    WORK = 3
    ABOUT = 4
    """The selected model's name, storage and contract, and what its snapshots hold."""
    SERVICE = 5
    """The counts of learning in service."""
    FIRST_BANK = 6
    SECOND_BANK = 7
    """The selected model's flash, as it is."""


class FeatureFlag(IntFlag):
    EMULATED = 1
    LOCKED = 2
    STORE = 4
    SENSORS = 8
    COST = 16
    UNIT = 32
    """The handshake states the frame size, a commit takes a label, and kinds 14 to 19 exist."""
    DIAGNOSIS = 64
    BANKS = 128
    """A model's banks can be read, ABOUT gives their room, and a Revert may withdraw a record."""


class Mode(IntFlag):
    LEARN = 1
    STEPS = 2
    """Each sample is one step for the delay line, not a whole window."""
    STEADY = 4
    """Stages with state start afresh at each sample."""


class Stored(IntEnum):
    NOTHING = 0
    LIVE = 1
    OLDER = 2
    """The live model has learned in service since the last save."""
    UNUSABLE = 3
    """Flash holds a sound record that this firmware can't run."""


class Origin(IntEnum):
    """Where the live model came from."""

    NOWHERE = 0
    FLASH = 1
    FACTORY = 2
    OLDER_RECORD = 3
    RAM = 4
    """It was committed on a unit that has no flash, so a reset loses it."""


class Trouble(IntEnum):
    """Why the newest record in flash is not the live model."""

    NONE = 0
    DAMAGED = 1
    BREAKS_CONTRACT = 2
    UNUSABLE = 3
    """It is too big for this firmware, or of a later version."""


class StampKind(IntEnum):
    NONE = 0
    PUSH = 1
    CALIBRATION = 2


class SignalKind(IntFlag):
    READING = 1
    """The application shows it or acts on it. Any other signal is a sensor."""
    INTEGER = 2
    SETTABLE = 4
    RESTARTABLE = 8
    """The firmware knows INJECTION_AT_REST, and restarts the history when an injection ends."""


class Message(msgspec.Struct, frozen=True):
    """A body with no fields."""


class Refused(Message, frozen=True):
    reason: int


class Identity(Message, frozen=True):
    version: int
    features: int
    slot_words: int
    work_words: int
    state_words: int
    data: bytes
    """Board, core, unique id and build id, each ended by a zero byte. Then, from a whole
    word: the longest body, the window, the latest version of an image, the count of models, and
    the parts that are linked."""


class Condition(Message, frozen=True):
    live_image_words: int
    live_description_bytes: int
    live_checksum: int
    stored: int
    refused_samples: int
    damaged_frames: int
    overruns: int
    stack_peak: int
    crash_address: int


class Contents(Message, frozen=True):
    data: bytes


class Outputs(Message, frozen=True):
    learned_checksum: int
    data: bytes
    """Every sample's outputs, then a status byte for each."""


class Digest(Message, frozen=True):
    learned_checksum: int
    outputs_checksum: int


class CostReply(Message, frozen=True):
    count: int
    stack_bytes: int
    status: int


class Provenance(Message, frozen=True):
    origin: int
    trouble: int
    about_words: int
    service_words: int
    stamp_kind: int
    stamp_time: int
    data: bytes
    """The stamp's id."""


class Glimpse(Message, frozen=True):
    first: int
    taken: int
    """How many snapshots there have been, modulo 2^32."""
    data: bytes
    """For each snapshot: its milliseconds, the number of the injection in force, its signals."""


Reply = TypeVar("Reply", bound=Message)


class Request(Message, Generic[Reply], frozen=True):
    """A message from the host. The type argument is the body of its reply."""

    kind: ClassVar[int]


class Hello(Request[Identity], frozen=True):
    kind = 1


class Goodbye(Request[Message], frozen=True):
    kind = 2


class CheckRequest(Request[Condition], frozen=True):
    kind = 3


class Write(Request[Message], frozen=True):
    kind = 4
    region: int
    offset: int
    data: bytes


class Read(Request[Contents], frozen=True):
    kind = 5
    region: int
    offset: int
    words: int


class StageRequest(Request[Message], frozen=True):
    kind = 6
    image_words: int
    description_bytes: int
    checksum: int


class Teach(Request[Message], frozen=True):
    kind = 7
    rule: int
    rate: int


class RunRequest(Request[Outputs], frozen=True):
    kind = 8
    mode: int
    data: bytes
    """Each sample's inputs, followed by its targets when learning."""


class Soak(Request[Digest], frozen=True):
    kind = 9
    mode: int
    seed: int
    first: int
    count: int
    data: bytes
    """A base and a spread for each input, and for each target when learning."""


class Measure(Request[CostReply], frozen=True):
    kind = 10
    mode: int
    data: bytes
    """One sample."""


class Commit(Request[Message], frozen=True):
    kind = 11
    data: bytes = b""
    """Nothing, or a label: the contract's checksum, then the stamp's kind, time and id."""


class Sense(Request[Contents], frozen=True):
    kind = 12


class Custom(Request[Contents], frozen=True):
    kind = 13
    data: bytes
    """Passed to the application, which defines its meaning."""


class Select(Request[Message], frozen=True):
    kind = 14
    model: int


class Describe(Request[Provenance], frozen=True):
    kind = 15


class Revert(Request[Message], frozen=True):
    kind = 16
    data: bytes = b""
    """Nothing stores "no model". A word erases the newest record instead, so that the one before
    it counts again: then 1 runs the factory model, as `rbf_models_use_factory` does."""


class Hold(Request[Message], frozen=True):
    kind = 17
    holding: int


class Watch(Request[Glimpse], frozen=True):
    kind = 18
    first: int
    most: int


class Inject(Request[Message], frozen=True):
    kind = 19
    number: int
    data: bytes
    """A value for each sensor, or nothing to give the real ones back."""


def protocol_name(declared: type) -> str:
    """As in C and the docs. A class has one of these endings where its name is taken in Python."""
    return re.sub(r"(Request|Reply|Flag)$", "", declared.__name__)
