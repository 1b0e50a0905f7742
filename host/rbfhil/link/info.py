"""What a device says about itself, and whether a model fits in it."""

import logging
import math
import struct
from dataclasses import dataclass, replace

from rbfhil.errors import DeviceError, InputError
from rbfhil.exact.layout import ImageLayout
from rbfhil.exact.network import RULES, Learner, Network
from rbfhil.exact.parts import (
    Parts,
    in_order,
    parts_in,
    parts_of,
    parts_of_version,
    parts_to_learn,
    to_ask_for,
)
from rbfhil.model.harmonics import harmonics_of
from rbfhil.model.model import MAX_CENTERS, Arithmetic, Model
from rbfhil.model.table import MAX_ENTRIES
from rbfhil.protocol.messages import BODY_WORDS, VERSION, WINDOW, FeatureFlag, Identity

USUAL_DESCRIPTION_BYTES = 256
_TEXTS = 4
_LIMITS = struct.Struct("<4I")
_PARTS = struct.Struct("<I")


class TooBigError(InputError):
    """A model, or one of its samples, does not fit this device's memory or frames."""


class MissingPartError(InputError):
    """A model or a way of learning needs a part that this device's firmware does not have."""


class FirmwareTooOldError(MissingPartError):
    """A model or a way of learning came after this device's firmware."""


@dataclass(frozen=True)
class DeviceInfo:
    """The handshake."""

    board: str
    core: str
    unique_id: str
    build_id: str
    protocol: int
    features: FeatureFlag
    slot_words: int
    work_words: int
    state_words: int
    body_words: int = BODY_WORDS
    """The longest body of a frame."""
    window: int = WINDOW
    """The requests that may be unanswered at once."""
    image_version: int = 1
    """The latest version of an image that the firmware runs."""
    model_count: int = 1
    linked: Parts | None = None
    """The parts that the firmware names. One that names none has all that its release had."""

    @property
    def parts(self) -> Parts:
        """What the firmware can run and learn."""
        known = parts_of_version(self.image_version)
        return known if self.linked is None else known & self.linked

    @property
    def arithmetic(self) -> Arithmetic:
        """One that it has."""
        return "float32" if "float32" in self.parts else "fixed"

    @property
    def locked(self) -> bool:
        return FeatureFlag.LOCKED in self.features

    @property
    def can_store(self) -> bool:
        """Whether a committed model outlasts a reset."""
        return FeatureFlag.STORE in self.features

    @property
    def emulated(self) -> bool:
        return FeatureFlag.EMULATED in self.features

    def facts(self) -> dict[str, object]:
        """Which unit this is, as plain data."""
        names = ("board", "core", "unique_id", "build_id", "emulated")
        return {name: getattr(self, name) for name in names}

    def most_centers(
        self, inputs: int, outputs: int = 1, description_bytes: int = USUAL_DESCRIPTION_BYTES
    ) -> int:
        """The largest model of this shape in `arithmetic`, leaving room for its description."""
        image_words = self.slot_words - math.ceil(description_bytes / 4)
        for centers in range(MAX_CENTERS, 0, -1):
            layout = ImageLayout.of_shape(inputs, centers, outputs, self.arithmetic)
            if layout.image_words <= image_words and layout.work_words <= self.work_words:
                return centers
        return 0

    def most_entries(
        self, description_bytes: int = USUAL_DESCRIPTION_BYTES, like: ImageLayout | None = None
    ) -> int:
        """Of a table that is otherwise `like` this one, or has one input and one output."""
        like = like or ImageLayout.of_table(1, 0, 1)
        left = self.slot_words - math.ceil(description_bytes / 4) - like.image_words
        most = min(like.centers + left // like.outputs, MAX_ENTRIES)
        return most if "table" in self.parts and most >= 2**like.inputs else 0

    def runnable(self, model: Model) -> Model:
        """The model, less its end slopes if only they are too new for this firmware.

        They change no reading that is in range, so that is no reason to refuse it.
        """
        if model.version <= self.image_version or model.end_slopes is None:
            return model
        plain = replace(model, end_slopes=None)
        if plain.version > self.image_version:
            return model
        logging.getLogger(__name__).warning(
            "The unit's firmware is too old for end slopes, so it gets the model without them. "
            "Only readings that are out of range differ"
        )
        return plain

    def check_parts(self, needed: Parts) -> None:
        """Refuse, by name, what the unit does not link."""
        if not (missing := to_ask_for(needed - self.parts)):
            return
        advice = [f"export its model again `--with {','.join(missing)}` and rebuild the firmware"]
        if "table" in missing:
            advice.insert(0, "train `--like` the unit's model, with --kernel gaussian")
        elif {"float32", "fixed"} & set(missing):
            advice.insert(0, f"give --arithmetic {self.arithmetic}")
        elif set(missing) - {*RULES, "guard", "bench"}:
            advice.insert(0, "train `--like` the unit's model")
        raise MissingPartError(
            f"the unit's firmware is built without {', '.join(missing)}, and has only "
            f"{', '.join(in_order(self.parts))}: {', or '.join(advice)}"
        )

    def holds(self, learner: Learner) -> bool:
        return len(learner.state) <= self.state_words

    def check_room(self, network: Network, record_words: int, learner: Learner | None) -> None:
        model = network.model
        self._check_version(network, learner)
        needed = parts_of(model) | (parts_to_learn(learner) if learner else set())
        self.check_parts(needed)
        shape, board = model.size_in_words, self.board or "the unit"
        shape += f" by {len(model.inputs)} inputs" * (not model.is_table)
        for what, words, room in (
            ("for the model and its names", record_words, self.slot_words),
            ("of scratch", network.work_words + len(network.history), self.work_words),
        ):
            if words > room:
                advice = self._what_fits(network, 4 * (record_words - len(network.image)))
                raise TooBigError(
                    f"the model ({shape}) is too big for {board}: "
                    f"it needs {4 * words} bytes {what}, and there are {4 * room}. {advice}"
                )
        if learner is not None and not self.holds(learner):
            raise TooBigError(
                f"the model is too big for {learner.rule}{' under a guard' * learner.guarded} on "
                f"{board}: that needs {4 * len(learner.state)} bytes, and the firmware's "
                f"`rbf_port.state` has {4 * self.state_words}"
            )

    def _what_fits(self, network: Network, description_bytes: int) -> str:
        model = network.model
        most = self.most_centers(len(model.inputs), len(model.outputs), description_bytes)
        fewer = f"That is about {most} Gaussian centers at this shape: train with fewer"
        if model.is_table:
            most = self.most_entries(description_bytes, network.layout)
            fewer = f"That is {most:,} entries at this shape: train with --entries {most}"
            fewer = fewer if most else "No table of this shape fits: train with --kernel gaussian"
        elif self.most_entries() and not self.most_centers(1):  # A table's unit has no scratch.
            return (
                "It has no room for Gaussians: train with --kernel table, or export this model "
                "`--unit --with table` and rebuild the firmware"
            )
        elif harmonics := len(harmonics_of(model)):
            fewer = f"Each harmonic takes room, and it has {harmonics}: train with fewer "
            fewer += "--harmonics or --centers"
        elif most >= model.size and model.features:
            fewer = f"Its {len(model.features)} features take the room: train with fewer"
        return f"{fewer}, or give the firmware more room, as `rbfhil export --unit --room` does"

    def _check_version(self, network: Network, learner: Learner | None) -> None:
        model = network.model
        if model.version > self.image_version:
            raise FirmwareTooOldError(
                f"the model needs newer firmware than the unit has, for {self._lacks(model)}. "
                "Update the firmware, or train one that it can run: `rbfhil pull` the unit's "
                "model, and give that file to `rbfhil train --like`"
            )
        if learner is not None and learner.guarded and self.image_version < 2:
            raise FirmwareTooOldError(
                "the unit's firmware has no leak, dead zone or largest correction: update it"
            )

    def _lacks(self, model: Model) -> str:
        if model.is_table:
            return "its table"
        if self.image_version < 2:
            return replace(model, end_slopes=None).novelties or model.novelties
        parts = {"its region": model.region, "its warm-up": model.warm_up}
        parts |= {f"log({item.name})": item.logarithmic for item in model.outputs}
        return ", ".join(name for name, part in parts.items() if part) or "its end slopes"


def read_identity(identity: Identity) -> DeviceInfo:
    if identity.version != VERSION:
        raise DeviceError(
            f"the device speaks protocol {identity.version}, and this rbfhil speaks {VERSION}. "
            "Flash it with `rbfhil flash`: its stored model is kept"
        )
    *texts, rest = identity.data.split(b"\0", _TEXTS)
    rest = rest[len(rest) % 4 :]
    states_limits = identity.features & FeatureFlag.UNIT
    if len(texts) < _TEXTS or (states_limits and len(rest) < _LIMITS.size):
        raise DeviceError("the device's handshake is incomplete")
    board, core, unique_id, build_id = (text.decode(errors="replace") for text in texts)
    info = DeviceInfo(
        board,
        core,
        unique_id,
        build_id,
        identity.version,
        FeatureFlag(identity.features),
        identity.slot_words,
        identity.work_words,
        identity.state_words,
        *(_LIMITS.unpack_from(rest) if states_limits else ()),
    )
    if not states_limits or len(rest) < _LIMITS.size + _PARTS.size:
        return info
    return replace(info, linked=parts_in(*_PARTS.unpack_from(rest, _LIMITS.size)))
