"""A connected device."""

import os
import re
import zlib
from collections import deque
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from rbfhil.arrays import Floats, Mask, Words
from rbfhil.errors import OLD_OR_NEW, CheckFailedError, DeviceError, InputError, unit_is
from rbfhil.exact.compiler import compile_model, decompile, describe
from rbfhil.exact.network import Learner, Learning, Network, Results
from rbfhil.exact.prediction import Prediction, RunnableModel, decode_results, encode_rows
from rbfhil.link.banks import StoredRecord, read_records
from rbfhil.link.batches import Batch, read_batch, split, to_bytes, to_words
from rbfhil.link.channel import Channel
from rbfhil.link.errors import ConnectionLostError, LinkError
from rbfhil.link.info import DeviceInfo, FirmwareTooOldError, TooBigError, read_identity
from rbfhil.link.service import OBSTACLES, Service, StopsLearningError, anchor_in
from rbfhil.link.snapshots import Signals, Snapshots, Watcher
from rbfhil.link.unit import About, LiveStatus, Stamp, label, read_about, read_status
from rbfhil.model.contract import Contract
from rbfhil.model.model import Arithmetic, Model
from rbfhil.progress import Progress, silent
from rbfhil.protocol import messages
from rbfhil.protocol.messages import (
    Condition,
    FeatureFlag,
    Origin,
    Region,
    Reply,
    Request,
    RunRequest,
    Stored,
)
from rbfhil.protocol.packets import data_words, pad_to_words

# A Cortex-M0 at 16 MHz spends up to 800 cycles of software floating point on a word of a model.
_SLOWEST_SECONDS_PER_WORD = 50e-6
_SLOWEST_SAVE_SECONDS = 5.0
# The wait for a reply grows with its work, so this keeps a frozen device from going long unnoticed.
_LONGEST_REQUEST_SECONDS = 8.0
# Longer waits for a slower application's snapshot, and takes longer to report a stopped one.
_PATIENCE_SECONDS = 5.0


class _ChangedError(DeviceError):
    """The live model learned in service while it was being read."""


def _is_physical(port: str) -> bool:
    """A network port or a pseudo-terminal could lead to anything, so neither shows hardware."""
    return "://" not in port and not re.match(r"/dev/(pts/|ttys\d)", os.path.realpath(port))


class Device:
    """Everything here works on the staged model. Only `commit` and `revert` change the live one.

    A unit may hold several named models. `select` chooses one; at first that is the unit's first.
    """

    def __init__(self, channel: Channel, emulator: str | None = None) -> None:
        self.channel = channel
        self.info = self._identify()
        channel.window = self.info.window
        self._emulator = emulator
        self._selected = 0
        self._abouts: dict[int, About] = {}
        self._watcher: Watcher | None = None
        self._holding = False
        self._network: Network | None = None
        self.sample_seconds = 0.0
        """How long the slowest device would take over one sample of the staged model."""

    @property
    def where(self) -> str:
        """Where results come from, for a person to read."""
        board, core = self.info.board or "a unit", self.info.core
        if self._emulator:
            return (
                f"{board} ({core}) in {self._emulator}" if core else f"{board} in {self._emulator}"
            )
        port = self.channel.port.name
        kind = "emulated" if self.info.emulated else "hardware" if _is_physical(port) else ""
        details = ", ".join(filter(None, [core, kind]))
        return f"{board} ({details}) on {port}" if details else f"{board} on {port}"

    def _identify(self) -> DeviceInfo:
        return read_identity(self.channel.connect())

    @property
    def retries(self) -> int:
        return self.channel.retries

    def reconnect(self) -> None:
        """Start afresh, after a reset or a dead link, and with the same unit only."""
        self._network = None
        found = self._identify()
        if found.unique_id != self.info.unique_id:
            self.channel.disconnect()
            raise DeviceError(
                f"{self.channel.port.name} now leads to unit {found.unique_id}, "
                f"and this run began on {self.info.unique_id}"
            )
        self.info, self._abouts, self._watcher, self._holding = found, {}, None, False
        self.channel.window = found.window
        if self._selected:
            self.channel.call(messages.Select(self._selected))
            self._note_storage()

    @property
    def names(self) -> tuple[str, ...]:
        """The names of the unit's models, in the firmware's order."""
        selected = self._selected
        for index in range(self.info.model_count):
            if index not in self._abouts:
                self._select(index)
                self._about()
        self._select(selected)
        return tuple(self._abouts[index].name for index in range(self.info.model_count))

    @property
    def name(self) -> str:
        """The name of the selected model."""
        return self._about().name

    def select(self, name: str | None) -> None:
        """Choose the model that later calls are about. None is the unit's first."""
        if name is not None and name not in self.names:
            raise InputError(
                f"the unit has no model named {name!r}: it has {', '.join(self.names)}"
            )
        before = self._selected
        self._select(0 if name is None else self.names.index(name))
        if self._selected != before:
            self._watcher = None
            self._note_storage()

    @property
    def contract(self) -> Contract | None:
        """What the application was compiled against, if its firmware says."""
        return self._about().contract

    def check_contract(self, model: Model) -> None:
        """Refuse, in words, a model that breaks the contract that the firmware declares."""
        if self.contract is None:
            return
        if found := Contract.of(compile_model(model).model).differences_from(self.contract):
            raise InputError(
                f"the unit's application can't run this model as {self.name!r}: {'; '.join(found)}"
            )

    def status(self) -> LiveStatus:
        """Where the live model came from, and what made it."""
        described = self.call(messages.Describe()) if self._is_unit else None
        return read_status(self.condition(), described)

    def load(
        self, model: Model, arithmetic: Arithmetic | None = None, learning: Learning | None = None
    ) -> None:
        """Stage a model, and the rule that `learn` is to use."""
        network = compile_model(self.info.runnable(model), arithmetic)
        self.stage(network, None if learning is None else network.learner(learning))

    def predict(
        self, inputs: ArrayLike, progress: Progress = silent, *, starts: ArrayLike | None = None
    ) -> Prediction:
        """Run raw inputs (rows, inputs) through the staged model.

        Stages with state carry on from the last call, and start afresh where `starts` is true.
        """
        return self._compute(inputs, None, progress, starts)

    def learn(
        self, inputs: ArrayLike, targets: ArrayLike, *, starts: ArrayLike | None = None
    ) -> Prediction:
        """Predict, then learn, each row in order."""
        return self._compute(inputs, targets, silent, starts)

    def staged_model(self) -> RunnableModel:
        """The staged model as the device has it now, with all that it has learned."""
        network = self._staged()
        image = self.read(Region.STAGED, len(network.image))
        return RunnableModel.of(decompile(image, describe(network.model)))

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

    def check_replaceable(self) -> None:
        """Refuse, in words, to go on where flash holds a model that the unit does not run."""
        status = self.status()
        if not status.has_dormant_model:
            return
        why = status.warning or "the application runs the factory model instead"
        if not self.gives_records:
            raise InputError(
                f"this would lose the model in the unit's flash, which may be a calibration: {why}"
                ". Update the firmware, and `rbfhil pull` can save it. `rbfhil push --force` "
                "replaces it with no backup"
            )
        stamp = self.dormant_record().stamp
        keep = ". `rbfhil push --keep-calibration` fits its points to a model that the unit runs"
        raise InputError(
            f"this would lose the unit's {stamp or 'stored model'}: {why}. `rbfhil pull` saves it, "
            "and `rbfhil push --force` replaces it after a backup"
            + keep
            * bool(stamp and stamp.kind == "calibration")
        )

    def check_room_to_store(self, model: Model) -> None:
        """Refuse a model that fits the unit's RAM and not its flash, if the firmware says."""
        network, room = compile_model(model), self._about().bank_words
        words = len(network.image) + len(pad_to_words(describe(network.model))) // 4
        if self.gives_records and 0 < room < words <= self.info.slot_words:
            raise TooBigError(
                f"the model is too big for the unit's flash: it needs {4 * words} bytes, and a "
                f"bank holds {4 * room}. Train with fewer centers, or give the unit larger banks"
            )

    def commit(
        self, stamp: Stamp | None = None, *, force: bool = False, anchor: Sequence[int] = ()
    ) -> None:
        """Store the staged model with `stamp` and make it live, in one step. None stays staged.

        Without `force`, this and `revert` stop at a stored model that the unit does not run.
        `anchor` is for a model that is put back: what `live_anchor` gave when it was live.
        """
        data = b""
        if self._is_unit and self._network is not None:
            self.check_contract(self._network.model)
            data = label(Contract.of(self._network.model), stamp)
        if not force:
            self.check_replaceable()
        if anchor and (network := self._network):
            with suppress(TooBigError, CheckFailedError):  # With no room, the model comes first.
                self.stage(network, anchor=anchor)
                return self._store(messages.Commit(data))
            self.stage(network)
        return self._store(messages.Commit(data))

    def revert(self, *, force: bool = False) -> None:
        """Go back for good to what a new unit runs: its factory model, or none."""
        if not self._is_unit:
            raise InputError("the unit's firmware is too old to forget a stored model")
        if not force:
            self.check_replaceable()
        self._store(messages.Revert())

    def withdraw(self, *, then_factory: bool = False) -> None:
        """Erase the newest record, so that the one before it counts again."""
        if not self.gives_records:
            raise FirmwareTooOldError("the unit's firmware is too old to withdraw a record")
        self._store(messages.Revert(int(then_factory).to_bytes(4, "little")))

    def _store(self, request: Request[Reply]) -> None:
        try:
            self.call(request, _SLOWEST_SAVE_SECONDS)
        except (LinkError, KeyboardInterrupt):
            with unit_is(OLD_OR_NEW):
                raise
        self._network = None

    @contextmanager
    def holding(self) -> Iterator[None]:
        """Pause learning in service meanwhile. Firmware of before units pauses for any host."""
        if self._holding or not self._is_unit:
            yield
            return
        self.call(messages.Hold(1))
        self._holding = True
        try:
            yield
        finally:
            self._holding = False
            if self.channel.connected:
                self.call(messages.Hold(0))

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
            fewer = f". It has {len(model.centers)} centers, and learning has room for {most}"
            raise StopsLearningError(
                f"the new model would stop the unit's learning in service: {OBSTACLES[obstacle]}"
                + (fewer if most else "")
            )

    @property
    def can_sense(self) -> bool:
        return self._has_sense_hook or bool(self.signals and self.signals.sensors)

    def sense(self) -> Floats:
        """One reading of the application's sensors, in the order of the model's inputs."""
        if not self.can_sense:
            raise InputError("the device can't read its sensors: its firmware does not offer that")
        if self._has_sense_hook:
            return np.frombuffer(self.call(messages.Sense()).data, "<f4").astype(np.float64)
        offered = [sensor.name for sensor in self._watch().signals.sensors]
        live = None if self.contract else self.live_model()
        contract = self.contract or (Contract.of(live) if live else None)
        wanted = [item.name for item in contract.inputs] if contract else offered
        if missing := [name for name in wanted if name not in offered]:
            raise InputError(f"the unit has no sensor {missing[0]!r}: it has {', '.join(offered)}")
        return self.fresh_snapshots(1).sensors[0, [offered.index(name) for name in wanted]]

    @property
    def signals(self) -> Signals | None:
        """What the selected model's snapshots hold, if the application takes any."""
        return self._about().signals

    def poll_snapshots(self) -> Snapshots:
        """The snapshots since the last poll, without waiting. The first poll starts from now."""
        return self._watch().poll()

    def fresh_snapshots(self, count: int, patience: float = _PATIENCE_SECONDS) -> Snapshots:
        """Wait for `count` snapshots of samples taken after this call, each for `patience` s."""
        return self._watch().fresh(count, patience)

    def set_sensors(
        self, values: Mapping[str, float], patience: float = _PATIENCE_SECONDS
    ) -> Snapshots:
        """Make the application take these values for its sensors, and give its first snapshot.

        That lasts until `release_sensors`, the end of the connection, or ten silent seconds.
        """
        return self._watch().set(values, patience)

    def inject(self, values: Mapping[str, float], *, at_rest: bool = False) -> int:
        """`set_sensors` without the wait. Gives the number that its snapshots have as `settings`.

        `at_rest` asks for the model's history to restart at each sample. Snapshots say if it did.
        """
        return self._watch().inject(values, _PATIENCE_SECONDS, at_rest)

    def release_sensors(self) -> None:
        """Give the application its real sensors back."""
        if self.channel.connected:
            self._watch().release()

    def custom(self, data: bytes) -> bytes:
        """Exchange whole words with the application's own handler."""
        if len(data) > 4 * self.info.body_words:
            raise InputError(f"a custom request holds at most {self.info.body_words} words")
        return self.call(messages.Custom(data)).data

    def condition(self) -> Condition:
        """The live model's checksum, and the device's counters."""
        return self.call(messages.CheckRequest())

    # What follows works in words, for checks that must see every bit.

    def stage(
        self, network: Network, learner: Learner | None = None, anchor: Sequence[int] = ()
    ) -> None:
        image, description = network.image, describe(network.model)
        if anchor:
            description = pad_to_words(description) + to_bytes(np.array(anchor, np.uint32))
        record = to_bytes(image) + pad_to_words(description)
        self.info.check_room(network, len(record) // 4, learner)
        self._network = None
        self._write(Region.STAGED, record)
        self.call(messages.StageRequest(len(image), len(description), zlib.crc32(record)))
        self._write(Region.WORK, to_bytes(network.history), network.work_words)
        touched_words = len(image) + 8 * network.work_words
        if learner is not None:
            self._write(Region.STATE, to_bytes(learner.state))
            self.call(messages.Teach(learner.number, learner.rate))
            touched_words += 2 * len(learner.state)
        self._network = network
        self.sample_seconds = touched_words * _SLOWEST_SECONDS_PER_WORD

    def stream(
        self, inputs: Words, targets: Words | None = None, starts: Mask | None = None
    ) -> Iterator[Batch]:
        """Predict each row, and with targets learn from it. Batches arrive in order."""
        model = self._staged().model
        sent: deque[slice] = deque()

        def most_samples(width: int) -> int:
            quick_enough = int(_LONGEST_REQUEST_SECONDS / self.sample_seconds)
            return min(self.channel.pacing.frame_words // width, quick_enough)

        def jobs() -> Iterator[tuple[RunRequest, float]]:
            for rows, run in split(
                model, inputs, targets, most_samples, self.info.body_words, starts
            ):
                sent.append(rows)
                yield run, (rows.stop - rows.start) * self.sample_seconds

        for reply in self._exchange(jobs()):
            yield read_batch(model, sent.popleft(), reply)

    def run(
        self,
        inputs: Words,
        targets: Words | None = None,
        progress: Progress = silent,
        starts: Mask | None = None,
    ) -> Results:
        """All of `stream` at once."""
        outputs = np.empty((len(inputs), len(self._staged().model.outputs)), np.uint32)
        status = np.empty(len(inputs), np.uint8)
        for batch in self.stream(inputs, targets, starts):
            outputs[batch.rows], status[batch.rows] = batch.results.outputs, batch.results.status
            progress("Running on the device", batch.rows.stop, len(inputs))
        return Results(outputs, status)

    def read(self, region: Region, words: int, start: int = 0) -> Words:
        pieces = self._pieces(words, self.info.body_words)
        reads = ((messages.Read(region, start + offset, count), 0) for offset, count in pieces)
        replies = self._exchange(reads)
        contents = to_words(b"".join(reply.data for reply in replies))
        if len(contents) != words:
            raise DeviceError(f"the device gave {len(contents)} words when asked for {words}")
        return contents

    def call(self, request: Request[Reply], work_seconds: float = 0) -> Reply:
        """Send any one message. `work_seconds` is how long the slowest device would need."""
        (reply,) = self._exchange([(request, work_seconds)])
        return reply

    @property
    def _is_unit(self) -> bool:
        return FeatureFlag.UNIT in self.info.features

    @property
    def _has_sense_hook(self) -> bool:
        return FeatureFlag.SENSORS in self.info.features and self._selected == 0

    def _select(self, index: int) -> None:
        if index != self._selected:
            self.call(messages.Select(index))
            self._selected = index

    def _note_storage(self) -> None:
        """The handshake speaks for the first model, and a later one may have no banks."""
        features = self.info.features & ~FeatureFlag.STORE
        if self._about().can_store:
            features |= FeatureFlag.STORE
        self.info = replace(self.info, features=features)

    def _about(self) -> About:
        if self._selected not in self._abouts:
            about = About()
            if self._is_unit:
                words = self.call(messages.Describe()).about_words
                about = read_about(to_bytes(self.read(Region.ABOUT, words)))
            self._abouts[self._selected] = about
        return self._abouts[self._selected]

    def _watch(self) -> Watcher:
        if self.signals is None:
            raise InputError(f"the unit's firmware takes no snapshots of {self.name!r}")
        self._watcher = self._watcher or Watcher(self.call, self.signals)
        return self._watcher

    def _compute(
        self,
        inputs: ArrayLike,
        targets: ArrayLike | None,
        progress: Progress,
        starts: ArrayLike | None,
    ) -> Prediction:
        network = self._staged()
        rows = encode_rows(network, inputs, targets, starts)
        history = None
        if network.model.warm_up:
            history = self.read(Region.WORK, len(network.history), network.work_words)
        results = self.run(rows.inputs, rows.targets, progress, rows.starts)
        return decode_results(network, rows, results, history)

    def _staged(self) -> Network:
        if self._network is None:
            raise InputError("no model is staged on the device: load one first")
        return self._network

    def _write(self, region: Region, data: bytes, start: int = 0) -> None:
        most = data_words(messages.Write, self.info.body_words)
        writes = (
            (messages.Write(region, start + offset, data[4 * offset : 4 * (offset + count)]), 0)
            for offset, count in self._pieces(len(data) // 4, most)
        )
        deque(self._exchange(writes), maxlen=0)

    def _pieces(self, words: int, most: int) -> Iterator[tuple[int, int]]:
        offset = 0
        while offset < words:
            count = min(words - offset, most, self.channel.pacing.frame_words)
            yield offset, count
            offset += count

    def _check_length(self, job: tuple[Request[Reply], float]) -> tuple[Request[Reply], float]:
        """The device would drop a frame that is too long, as if the line had damaged it."""
        request, most = job[0], self.info.body_words
        if len(getattr(request, "data", b"")) > 4 * data_words(type(request), most):
            name = messages.protocol_name(type(request)).lower()
            raise TooBigError(
                f"a request to {name} is too big for the device's frames "
                f"of {most} words: build its firmware with a larger RBF_BODY_WORDS"
            )
        return job

    def _exchange(self, jobs: Iterable[tuple[Request[Reply], float]]) -> Iterator[Reply]:
        try:
            yield from self.channel.stream(map(self._check_length, jobs))
        except ConnectionLostError as error:
            self.reconnect()
            cause = _cause_of_restart(self.channel.call(messages.CheckRequest()).crash_address)
            raise ConnectionLostError(
                f"in mid-run the device {cause}. Its staged model is gone"
            ) from error


def _cause_of_restart(crash_address: int) -> str:
    if crash_address == messages.STACK_OVERFLOW:
        return "overflowed its stack"
    if crash_address:
        return f"crashed at address {crash_address:#010x}"
    return "was reset, or another host took it over"
