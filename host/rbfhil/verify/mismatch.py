"""Narrows a difference down to one sample, one stage and one value."""

from dataclasses import dataclass, replace

import numpy as np

from rbfhil.arrays import Words
from rbfhil.exact.network import Learner, Network, Results, Status
from rbfhil.exact.table_image import FRACTION_BITS
from rbfhil.link.device import Device
from rbfhil.model.model import Model
from rbfhil.protocol.messages import Region

_NOUNS = {"scaling": "input", "projection": "direction", "activation": "center"}


@dataclass(frozen=True)
class Mismatch:
    """The first place where the device and the reference part."""

    sample: int
    """Counted from 1."""
    stage: str
    """Such as "log(ohms)"; or scaling, projection, activation, sum, range, filters or update.
    A table has position, interpolation, range and update."""
    what: str
    device: str
    reference: str

    def __str__(self) -> str:
        return (
            f"sample {self.sample}, stage {self.stage}, {self.what}: "
            f"the device has {self.device}, and the reference {self.reference}"
        )


def unrepeatable(sample: int, learning: bool, model: Model) -> Mismatch:
    what = "a difference at or after this sample that a replay did not show again"
    stage = "update" if learning else "interpolation" if model.is_table else "sum"
    return Mismatch(sample, stage, what, "one result", "another")


@dataclass(frozen=True)
class Replay:
    """Runs one sample at a time on both sides, which must start in the same state."""

    device: Device
    network: Network
    learner: Learner | None

    def check(
        self, sample: int, lead_in: Words, targets: Words | None, start: bool = False
    ) -> Mismatch | None:
        """`lead_in` ends with the sample's inputs. The row before them drives the delay line."""
        network, inputs = self.network, lead_in[-1:]
        history = np.zeros_like(network.history) if start else network.history.copy()
        self._set_history(history)
        traced = network.trace(inputs[0])
        found = self.device.run(inputs if len(history) else lead_in)
        found, expected = Results(found.outputs[-1:], found.status[-1:]), network.predict(inputs)
        if differing_rows(found, expected):
            narrow = self._in_table if network.model.is_table else self._in_prediction
            return narrow(sample, traced, found, expected)
        if targets is not None and self.learner is not None:
            self._set_history(history)
            found = self.device.run(inputs, targets)
            expected = self.network.learn(self.learner, inputs, targets)
        return self.in_learned(sample) or _in_status(sample, "update", found, expected)

    def in_learned(self, sample: int) -> Mismatch | None:
        """Read back all that a sample can change."""
        history = self.network.history
        kept = self.device.read(Region.WORK, len(history), self.network.work_words)
        if mismatch := self._first(sample, "filters", "word of history", kept, history):
            return mismatch
        expected = self.network.parameters
        start = len(self.network.image) - len(expected)
        found = self.device.read(Region.STAGED, len(expected), start)
        mismatch = self._first(sample, "update", "parameter", found, expected)
        if mismatch and self.network.model.is_table:
            index = int(np.argmax(found != expected))
            return replace(mismatch, what=_parameter_name(self.network.model, index))
        if mismatch or self.learner is None:
            return mismatch
        state = self.device.read(Region.STATE, len(self.learner.state))
        noun = "word of the guard" if self.network.model.is_table else "covariance term"
        return self._first(sample, "update", noun, state, self.learner.state)

    def _set_history(self, history: Words) -> None:
        if len(history):
            self.network.history = history
            self.device.stage(self.network, self.learner)

    def _in_prediction(
        self, sample: int, traced: Words, found: Results, expected: Results
    ) -> Mismatch | None:
        if Status.BAD_SAMPLE not in (found.status[0], expected.status[0]):
            work = self.device.read(Region.WORK, self.network.work_words)
            inside = self.network.parts_of_trace(work)
            for stage, words in self.network.parts_of_trace(traced).items():
                noun = _NOUNS.get(stage, "result")
                if mismatch := self._first(sample, stage, noun, inside[stage], words):
                    return mismatch
        model = self.network.model
        stage = "range" if model.region or model.warm_up or model.needs_travel else "scaling"
        return _in_status(sample, stage, found, expected) or self._first(
            sample, "sum", "output", found.outputs[0], expected.outputs[0]
        )

    def _in_table(
        self, sample: int, positions: Words, found: Results, expected: Results
    ) -> Mismatch | None:
        table, work = self.network.model, self.device.read(Region.WORK, len(positions))
        for item, *words in zip(table.inputs, work.tolist(), positions.tolist(), strict=True):
            if words[0] != words[1]:
                return Mismatch(sample, "position", f"input {item.name}", *map(_position, words))
        if mismatch := _in_status(sample, "range", found, expected):
            return mismatch
        outputs = found.outputs[0], expected.outputs[0]
        mismatch = self._first(sample, "interpolation", "output", *outputs)
        cell = ", ".join(str(1 + each) for each in positions >> FRACTION_BITS)
        return mismatch and replace(mismatch, what=f"{mismatch.what} in cell ({cell})")

    def _first(
        self, sample: int, stage: str, noun: str, found: Words, expected: Words
    ) -> Mismatch | None:
        differing = np.flatnonzero(found != expected)
        if not differing.size:
            return None
        index = int(differing[0])
        words = np.array([found[index], expected[index]], dtype=np.uint32)
        device, reference = (
            f"{value:.10g} ({word:#010x})"
            for value, word in zip(self.network.decode(words), words, strict=True)
        )
        return Mismatch(sample, stage, f"{noun} {index + 1}", device, reference)


def _position(word: int) -> str:
    cell, fraction = divmod(word, 2**FRACTION_BITS)
    return f"{fraction / 2**FRACTION_BITS:.5f} of the way through cell {cell + 1} ({word:#010x})"


def _parameter_name(table: Model, index: int) -> str:
    output, entry = divmod(index, table.size + 1)
    if entry == table.size:
        return f"the bias of {table.outputs[output].name}"
    knot = ", ".join(str(1 + each) for each in np.unravel_index(entry, table.knots))
    return f"the entry of {table.outputs[output].name} at knot ({knot})"


def differing_rows(found: Results, expected: Results) -> int:
    differs = (found.outputs != expected.outputs).any(axis=1) | (found.status != expected.status)
    return int(differs.sum())


def _in_status(sample: int, stage: str, found: Results, expected: Results) -> Mismatch | None:
    if found.status[0] == expected.status[0]:
        return None
    names = {int(status): status.name for status in Status}
    device, reference = (names.get(int(r.status[0]), str(r.status[0])) for r in (found, expected))
    return Mismatch(sample, stage, "status", device, reference)
