"""A connected device."""

import zlib
from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress

import numpy as np
from numpy.typing import ArrayLike

from rbfhil.arrays import Floats, Mask, Words
from rbfhil.errors import OLD_OR_NEW, CheckFailedError, InputError, unit_is
from rbfhil.exact.compiler import compile_model, decompile, describe
from rbfhil.exact.network import Learner, Learning, Network, Results
from rbfhil.exact.prediction import Prediction, RunnableModel, decode_results, encode_rows
from rbfhil.link.batches import Batch, read_batch, split, to_bytes
from rbfhil.link.channel import Channel
from rbfhil.link.errors import LinkError
from rbfhil.link.holdings import Holdings
from rbfhil.link.info import FirmwareTooOldError, TooBigError
from rbfhil.link.snapshots import Signals, Snapshots, Watcher
from rbfhil.link.unit import Stamp, label
from rbfhil.model.contract import Contract
from rbfhil.model.model import Arithmetic, Model
from rbfhil.progress import Progress, silent
from rbfhil.protocol import messages
from rbfhil.protocol.messages import (
    FeatureFlag,
    Region,
    Reply,
    Request,
    RunRequest,
)
from rbfhil.protocol.packets import pad_to_words

# A Cortex-M0 at 16 MHz spends up to 800 cycles of software floating point on a word of a model.
_SLOWEST_SECONDS_PER_WORD = 50e-6
_SLOWEST_SAVE_SECONDS = 5.0
# The wait for a reply grows with its work, so this keeps a frozen device from going long unnoticed.
_LONGEST_REQUEST_SECONDS = 8.0
# Longer waits for a slower application's snapshot, and takes longer to report a stopped one.
_PATIENCE_SECONDS = 5.0


class Device(Holdings):
    """Samples go through the staged model. Only `commit`, `revert` and `withdraw` change the live
    one."""

    def __init__(self, channel: Channel, emulator: str | None = None) -> None:
        super().__init__(channel, emulator)
        self._watcher: Watcher | None = None
        self._network: Network | None = None
        self.sample_seconds = 0.0
        """How long the slowest device would take over one sample of the staged model."""

    def reconnect(self) -> None:
        self._network = self._watcher = None
        super().reconnect()

    def select(self, name: str | None) -> None:
        before = self._selected
        super().select(name)
        if self._selected != before:
            self._watcher = None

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
            declared = self._about().contract_checksum
            data = label(declared or Contract.of(self._network.model).checksum, stamp)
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

    @property
    def _has_sense_hook(self) -> bool:
        return FeatureFlag.SENSORS in self.info.features and self._selected == 0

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
        if network.model.warm_up or network.model.needs_travel:
            history = self.read(Region.WORK, len(network.history), network.work_words)
        results = self.run(rows.inputs, rows.targets, progress, rows.starts)
        return decode_results(network, rows, results, history)

    def _staged(self) -> Network:
        if self._network is None:
            raise InputError("no model is staged on the device: load one first")
        return self._network
