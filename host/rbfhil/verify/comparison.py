"""Runs the device and the reference side by side."""

import zlib

import numpy as np

from rbfhil.arrays import Floats, Indices, Mask, Words
from rbfhil.exact.network import Learner, Network, Results, Status
from rbfhil.exact.prediction import decode_results, encode_rows
from rbfhil.link.batches import to_bytes
from rbfhil.link.device import Device
from rbfhil.model.formula import as_starts
from rbfhil.progress import Progress
from rbfhil.verify.mismatch import Mismatch, Replay, differing_rows, unrepeatable

Snapshot = tuple[Words, Words, Words | None]


class Comparison:
    """Stages `network` on the device, keeps the two in step, and counts what happens."""

    def __init__(
        self, device: Device, network: Network, learner: Learner | None, progress: Progress
    ) -> None:
        self.device = device
        self.network = network
        self.learner = learner
        self.progress = progress
        self.rows = 0
        self.statuses = np.zeros(len(Status), dtype=np.int64)
        self.updates = 0
        self.saturated = 0
        self.mismatches = 0
        self.first_mismatch: Mismatch | None = None
        self._replay = Replay(device, network, learner)
        device.stage(network, learner)

    def run(self, inputs: Floats, targets: Floats | None, starts: Mask | None = None) -> Floats:
        """The device's outputs for more rows, in the user's units."""
        encoded = encode_rows(self.network, inputs, targets, starts)
        numbers = self.rows + 1 + np.flatnonzero(encoded.sent)
        self.statuses[Status.BAD_SAMPLE] += len(inputs) - len(numbers)
        results = self.run_words(encoded.inputs, encoded.targets, numbers, encoded.starts)
        self.finish(len(inputs))
        return decode_results(self.network, encoded, results).outputs

    def run_words(
        self, inputs: Words, targets: Words | None, numbers: Indices, starts: Mask | None = None
    ) -> Results:
        """The device's results. Learning stops at a difference, since all that follows differs."""
        outputs = np.zeros((len(inputs), len(self.network.model.outputs)), np.uint32)
        status = np.full(len(inputs), Status.BAD_SAMPLE, np.uint8)
        starts = as_starts(starts, len(inputs))
        suspect: tuple[slice, Snapshot] | None = None
        for batch in self.device.stream(inputs, targets, starts):
            rows, before = batch.rows, self.snapshot()
            outputs[rows], status[rows] = batch.results.outputs, batch.results.status
            expected = self.expect(
                inputs[rows], None if targets is None else targets[rows], starts[rows]
            )
            self.count(expected, learning=targets is not None)
            differing = differing_rows(batch.results, expected)
            self.mismatches += differing
            if differing or batch.learned_checksum != self.checksum(targets is not None):
                suspect = suspect or (rows, before)
                if targets is not None:
                    break
            self.progress("Checking the device", rows.stop, len(inputs))
        if suspect:
            self.fail(self._locate(*suspect, inputs, targets, numbers, starts))
        return Results(outputs, status)

    def finish(self, rows: int) -> None:
        """Compare the learned words themselves, so that a pass does not rest on checksums."""
        self.rows += rows
        if self.first_mismatch is None and (mismatch := self._replay.in_learned(self.rows)):
            self.fail(mismatch)

    def expect(self, inputs: Words, targets: Words | None, starts: Mask | None = None) -> Results:
        if targets is None or self.learner is None:
            return self.network.predict(inputs, starts)
        return self.network.learn(self.learner, inputs, targets, starts)

    def count(self, results: Results, learning: bool) -> None:
        self.statuses += np.bincount(results.status, minlength=len(Status))
        if learning:
            self.saturated += results.saturated
            self.updates += int((results.status < Status.BAD_SAMPLE).sum())

    def checksum(self, learning: bool) -> int:
        crc = zlib.crc32(to_bytes(self.network.parameters))
        return zlib.crc32(to_bytes(self.learner.state), crc) if learning and self.learner else crc

    def fail(self, mismatch: Mismatch) -> None:
        self.mismatches = max(self.mismatches, 1)
        self.first_mismatch = self.first_mismatch or mismatch

    def snapshot(self) -> Snapshot:
        state = self.learner.state.copy() if self.learner else None
        return self.network.parameters.copy(), self.network.history.copy(), state

    def rewind(self, snapshot: Snapshot) -> None:
        """Put both sides back."""
        self.network.parameters, self.network.history, state = snapshot
        if self.learner is not None and state is not None:
            self.learner.state = state
        self.device.stage(self.network, self.learner)

    def _locate(
        self,
        rows: slice,
        before: Snapshot,
        inputs: Words,
        targets: Words | None,
        numbers: Indices,
        starts: Mask,
    ) -> Mismatch:
        self.rewind(before)
        for row in range(rows.start, rows.stop):
            lead_in = inputs[max(row - 1, 0) : row + 1]
            target = None if targets is None else targets[row : row + 1]
            if mismatch := self._replay.check(int(numbers[row]), lead_in, target, starts[row]):
                return mismatch
        return unrepeatable(int(numbers[rows.start]), targets is not None, self.network.model)
