"""A long run whose samples both sides draw for themselves, so only checksums cross the link."""

import time
import zlib

import numpy as np

from rbfhil.arrays import Words
from rbfhil.errors import InputError
from rbfhil.exact.network import Network
from rbfhil.link.batches import to_bytes
from rbfhil.model.formula import output_range
from rbfhil.protocol.messages import LONGEST_SOAK, Digest, Mode, Soak
from rbfhil.protocol.packets import data_words
from rbfhil.verify.comparison import Comparison
from rbfhil.verify.mismatch import unrepeatable

MOST_SAMPLES = 2**32 - 1
_SHORTEST_RUN = 8
_RUN_SECONDS = 0.25


class Generator:
    """The mirror of the device's generator; docs/reference/protocol.md defines it."""

    def __init__(self, network: Network, learning: bool, seed: int) -> None:
        low, high = network.model.input_range
        margin = 0.02 * (high - low)
        ends = network.encode_inputs(np.array([low - margin, high + margin]))
        if learning:
            ends = np.hstack([ends, network.encode_targets(np.array(output_range(network.model)))])
        if ends.size > data_words(Soak):
            raise InputError(f"a soak takes at most {data_words(Soak) // 2} inputs and targets")
        self.seed = seed & 0xFFFF_FFFF
        self._fixed = network.model.arithmetic == "fixed"
        least, most = np.sort(network.decode(ends), axis=0)
        if self._fixed:
            self.columns = np.array([least, most - least]).astype(np.int64).astype(np.uint32)
        else:
            self.columns = np.array([least, (most - least) / 2**24], np.float32).view(np.uint32)

    def draw(self, first: int, count: int) -> Words:
        base, spread = self.columns
        rows = _scramble(np.arange(first, first + count).astype(np.uint32)) ^ np.uint32(self.seed)
        strides = np.arange(len(base), dtype=np.uint32) * np.uint32(0x9E3779B9)
        random = _scramble(rows[:, None] + strides)
        if self._fixed:
            return np.asarray(base + ((random.astype(np.uint64) * spread) >> 32)).astype(np.uint32)
        distance = (random >> 8).astype(np.float32) * spread.view(np.float32)
        return np.asarray(base.view(np.float32) + distance).view(np.uint32)


def _scramble(value: Words) -> Words:
    for shift, factor in (16, 0x85EBCA6B), (13, 0xC2B2AE35), (16, 1):
        value = (value ^ (value >> np.uint32(shift))) * np.uint32(factor)
    return value


class Soaker:
    """Adds a soak to a comparison."""

    def __init__(self, comparison: Comparison, generator: Generator) -> None:
        self._comparison = comparison
        self._learning = comparison.learner is not None
        self._generator = generator

    def run(self, total: int) -> None:
        if "soak" in self._comparison.device.info.parts:
            self._let_it_draw(total)
        else:
            self._send(total)

    def _send(self, total: int) -> None:
        """The same samples, over the link, for a unit that can't draw them."""
        comparison = self._comparison
        for first in range(0, total, LONGEST_SOAK):
            self._run_words(first, min(LONGEST_SOAK, total - first))
            if comparison.mismatches:
                return
        comparison.finish(total)

    def _run_words(self, first: int, count: int) -> None:
        numbers = self._comparison.rows + first + 1 + np.arange(count)
        self._comparison.run_words(*self._samples(first, count), numbers)

    def _let_it_draw(self, total: int) -> None:
        done, step = 0, _SHORTEST_RUN
        while done < total:
            count, started = min(step, total - done), time.monotonic()
            if not self._agrees(done, count):
                self._narrow(done, count)
                return
            done += count
            if time.monotonic() - started < _RUN_SECONDS:
                step = min(2 * step, LONGEST_SOAK)
            self._comparison.progress("Soaking the device", done, total)
        self._comparison.finish(total)

    def _narrow(self, first: int, count: int) -> None:
        suspect = self._comparison.rows + first + 1
        while count > _SHORTEST_RUN:
            half = count // 2
            first, count = (
                (first + half, count - half) if self._agrees(first, half) else (first, half)
            )
        self._run_words(first, count)
        self._comparison.fail(unrepeatable(suspect, self._learning, self._comparison.network.model))

    def _agrees(self, first: int, count: int) -> bool:
        """If not, both sides are put back to where they were."""
        comparison, generator = self._comparison, self._generator
        before = comparison.snapshot()
        mode = Mode.LEARN if self._learning else Mode(0)
        request = Soak(mode, generator.seed, first, count, to_bytes(generator.columns.T))
        # Runs grow only while they are quick, so only the shortest can be slow.
        found = comparison.device.call(request, _SHORTEST_RUN * comparison.device.sample_seconds)
        expected = comparison.expect(*self._samples(first, count))
        words = np.column_stack([expected.outputs, expected.status])
        if found != Digest(comparison.checksum(self._learning), zlib.crc32(to_bytes(words))):
            comparison.rewind(before)
            return False
        comparison.count(expected, self._learning)
        return True

    def _samples(self, first: int, count: int) -> tuple[Words, Words | None]:
        drawn = self._generator.draw(first, count)
        width = len(self._comparison.network.model.inputs)
        inputs, targets = map(np.ascontiguousarray, np.hsplit(drawn, [width]))
        return inputs, targets if self._learning else None
