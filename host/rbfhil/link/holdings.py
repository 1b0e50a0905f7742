"""Reads the live and the stored models of a device, and judges what may replace them."""

import zlib
from contextlib import suppress

from rbfhil.errors import DeviceError, InputError
from rbfhil.exact.compiler import compile_model, decompile, description_words
from rbfhil.exact.parts import parts_of, to_ask_for
from rbfhil.exact.prediction import RunnableModel
from rbfhil.link.banks import StoredRecord, read_records
from rbfhil.link.batches import to_bytes, to_words
from rbfhil.link.conversation import Conversation
from rbfhil.link.info import FirmwareTooOldError, TooBigError
from rbfhil.link.service import OBSTACLES, Service, StopsLearningError, anchor_in
from rbfhil.link.unit import Stamp
from rbfhil.model.model import Model
from rbfhil.protocol import messages
from rbfhil.protocol.messages import (
    FeatureFlag,
    Origin,
    Region,
    Stored,
    Trouble,
)


class _ChangedError(DeviceError):
    """The live model learned in service while it was being read."""


class Holdings(Conversation):
    """Nothing here changes the device."""

    def live_model(self) -> RunnableModel | None:
        """The model that serves the application, if there is one."""
        try:
            return self._read_live_model()
        except _ChangedError:
            with self.holding():
                return self._read_live_model()

    def _read_live_model(self) -> RunnableModel | None:
        condition = self.condition()
        if not condition.live_image_words:
            return None
        image_end = 4 * condition.live_image_words
        end = image_end + condition.live_description_bytes
        record = to_bytes(self.read(Region.LIVE, -(-end // 4)))
        if zlib.crc32(record) != condition.live_checksum:
            raise _ChangedError("the live model changed while it was being read")
        return RunnableModel.of(decompile(to_words(record[:image_end]), record[image_end:end]))

    @property
    def gives_records(self) -> bool:
        """Whether the firmware lets a host read its flash."""
        return FeatureFlag.BANKS in self.info.features

    @property
    def has_factory_model(self) -> bool:
        """An export gives a unit both its contract and its factory model."""
        return self.contract is not None or self.status().origin is Origin.FACTORY

    def stored_records(self) -> list[StoredRecord]:
        """The sound records in the selected model's banks, newest first."""
        if not self.gives_records:
            raise FirmwareTooOldError(
                "the unit's firmware is too old to give a stored model that it doesn't run. "
                "Update the firmware, and the model can be pulled"
            )
        with self.holding():
            return read_records(self.read) if self.info.can_store else []

    def stored_model(self) -> RunnableModel | None:
        """The model in flash, even one that the firmware can't run, if there is one."""
        if not self.gives_records:
            if (stored := self.condition().stored) == Stored.NOTHING:
                return None
            if stored == Stored.LIVE:
                return self.live_model()
        records = self.stored_records()
        return records[0].model() if records else None

    def dormant_record(self) -> StoredRecord:
        """The newest record, where the status says that the unit has a dormant model."""
        if not (records := self.stored_records()):
            raise DeviceError("the model in the unit's flash no longer reads back")
        return records[0]

    def stored_stamp(self) -> Stamp | None:
        """A dormant model's, where the firmware gives one, and else the live model's."""
        status = self.status()
        is_readable = status.has_dormant_model and self.gives_records
        return self.dormant_record().stamp if is_readable else status.stamp

    @property
    def keeps_stamps(self) -> bool:
        return self._is_unit and self.info.can_store

    def warning(self) -> str | None:
        """The status's, but more exact: the unit reports another name as a broken contract, and
        can't say which part a model lacks."""
        status = self.status()
        if not (status.has_dormant_model and self.gives_records):
            return status.warning
        record, about = self.dormant_record(), self._about()
        if status.trouble is Trouble.BREAKS_CONTRACT and record.has_other_name(about.name):
            too = " and contract" * record.has_other_contract(about.contract_checksum)
            return status.warning_of(f"the model in flash was stored under another name{too}")
        with suppress(InputError):  # The record may be beyond this rbfhil too.
            model = record.model()
            if model and (missing := ",".join(to_ask_for(parts_of(model) - self.info.parts))):
                return f"{status.warning}. An export `--with {missing}` would let it run"
        return status.warning

    def check_replaceable(self) -> None:
        """Refuse, in words, to go on where flash holds a model that the unit does not run."""
        status = self.status()
        if not status.has_dormant_model:
            return
        why = self.warning() or "the application runs the factory model instead"
        if not self.gives_records:
            raise InputError(
                f"this would lose the model in the unit's flash, which may be a calibration: {why}"
                ". Update the firmware, and `rbfhil pull` can save it. `rbfhil push --force` "
                "replaces it with no backup"
            )
        record, keep = self.dormant_record(), ""
        stamp = record.stamp
        if stamp and stamp.kind == "calibration":
            keep = ". `rbfhil push --keep-calibration` fits its points to a model that it runs"
            if record.has_other_name(self._about().name):
                keep += ", with --renamed-from and the old name if it is the same sensor"
        raise InputError(
            f"this would lose the unit's {stamp or 'stored model'}: {why}. `rbfhil pull` saves it, "
            f"and `rbfhil push --force` replaces it after a backup{keep}"
        )

    def check_room_to_store(self, model: Model) -> None:
        """Refuse a model that fits the unit's RAM and not its flash, if the firmware says."""
        network, room = compile_model(model), self._about().bank_words
        words = len(network.image) + description_words(network.model)
        if self.gives_records and 0 < room < words <= self.info.slot_words:
            fewer = "fewer centers"
            if model.is_table:
                most = model.size + (room - words) // len(model.outputs)
                fewer = f"--entries {most}" if most >= 2 ** len(model.inputs) else "Gaussians"
            raise TooBigError(
                f"the model is too big for the unit's flash: it needs {4 * words} bytes, and a "
                f"bank holds {4 * room}. Train with {fewer}, or give the unit larger banks"
            )

    def service_counts(self) -> tuple[int, ...]:
        """The counts of learning in service, or nothing if the selected model does not learn."""
        words = self.call(messages.Describe()).service_words if self._is_unit else 0
        return tuple(self.read(Region.SERVICE, words).tolist())

    def service(self) -> Service | None:
        """None if the selected model does not learn in service."""
        if not (words := self.service_counts()):
            return None
        bank_words = self._about().bank_words if FeatureFlag.BANKS in self.info.features else None
        return Service.read(words, self.info.slot_words, bank_words)

    def live_anchor(self) -> tuple[int, ...]:
        """The words in which learning in service keeps what the live model began as, if it does."""
        if not self.service_counts():
            return ()
        with self.holding():
            condition = self.condition()
            if not (image_words := condition.live_image_words):
                return ()
            words = image_words + -(-condition.live_description_bytes // 4)
            return anchor_in(self.read(Region.LIVE, words), image_words)

    def check_room_to_learn(self, model: Model) -> None:
        """Refuse, in words, a model that would stop learning in service, or its saving."""
        if (service := self.service()) is None:
            return
        network = compile_model(self.info.runnable(model))
        if (obstacle := service.obstacle_to(network)) is None:
            return
        live = self.live_model()
        before = service.obstacle_to(compile_model(live)) if live else None
        if before is None or (before == "bank" and obstacle != "bank"):
            most = service.most_centers(network)
            what = "entries" if model.is_table else "centers"
            fewer = f". It has {model.size} {what}, and learning has room for {most}"
            raise StopsLearningError(
                f"the new model would stop the unit's learning in service: {OBSTACLES[obstacle]}"
                + (fewer if most else "")
            )
