"""The reference firmware on `native`, behind the faulty line."""

import time

from benchmarks._harness import heading, row
from rbfhil.boards import emulate
from rbfhil.connect import open_device
from rbfhil.link import Faults, FaultyLine
from rbfhil.link.port import BAUD
from rbfhil.protocol.framing import BITS_PER_BYTE
from rbfhil.verify import verify
from rbfhil.verify.samples import ordinary_inputs
from support.link import MODEL, Lesson

UPDATES = 100_000
LINE_LIMIT = BAUD / BITS_PER_BYTE / (4 * len(MODEL.inputs))


def speed() -> None:
    """Timed from opening the port to closing it: handshake, upload and comparison included."""
    columns = "Samples", "Damaged bytes", "Seconds", "Samples a second", "Of the line's limit"
    heading(f"`verify` at {BAUD:,} baud", *columns)
    for samples, chance in (1000, 0), (10_000, 0), (10_000, 0.001):
        inputs = ordinary_inputs(MODEL, samples)
        with (
            emulate("native") as board,
            FaultyLine(board.port, Faults.damage(chance), baud=BAUD) as line,
        ):
            started = time.perf_counter()
            with open_device(port=line.port) as device:
                assert verify(MODEL, device, inputs)
            seconds = time.perf_counter() - started
        rate = samples / seconds
        share = f"{rate / LINE_LIMIT:.0%}"
        row(f"{samples:,}", f"{chance:.1%}", f"{seconds:.2f}", f"{rate:.0f}", share)


def faults() -> None:
    title = f"{UPDATES:,} updates, each output and the final weights the same as a clean run's"
    heading(title, "Damaged bytes", "Faults", "Retries", "Seconds")
    lesson = Lesson(UPDATES)
    for chance in 0.001, 0.01:
        with emulate("native") as board, FaultyLine(board.port, Faults.damage(chance)) as line:
            started = time.perf_counter()
            with open_device(port=line.port) as device:
                assert lesson.bits_on(device) == lesson.clean_bits
        seconds = time.perf_counter() - started
        row(f"{chance:.1%}", f"{line.injected.total():,}", f"{device.retries:,}", f"{seconds:.0f}")
