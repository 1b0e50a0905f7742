"""Rows of samples into Run requests, and their replies back into results."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from rbfhil.arrays import Mask, Words
from rbfhil.errors import DeviceError
from rbfhil.exact.network import Results
from rbfhil.link.info import TooBigError
from rbfhil.model.model import Model
from rbfhil.protocol.messages import BODY_WORDS, Mode, Outputs, RunRequest
from rbfhil.protocol.packets import data_words, pad_to_words


@dataclass(frozen=True, eq=False)
class Batch:
    """The device's answer for some rows."""

    rows: slice
    results: Results
    learned_checksum: int
    """The CRC-32, after these rows, of the parameters and then the learner's state."""


def to_bytes(words: Words) -> bytes:
    return words.astype("<u4").tobytes()


def to_words(data: bytes) -> Words:
    return np.frombuffer(pad_to_words(data), "<u4").astype(np.uint32)


def split(
    model: Model,
    inputs: Words,
    targets: Words | None,
    most_samples: Callable[[int], int],
    body_words: int = BODY_WORDS,
    starts: Mask | None = None,
) -> Iterator[tuple[slice, RunRequest]]:
    """A window that follows from the one before travels as one step for the delay line.

    `most_samples` is asked before each request, with the words in one sample.
    """
    channels, outputs = len(model.channels), len(model.outputs)
    modes = np.where(_follows(inputs, channels), int(Mode.STEPS), 0)
    if model.keeps_state and starts is not None:
        modes[starts] = Mode.STEADY
    most_answers = 4 * data_words(Outputs, body_words) // (4 * outputs + 1)
    start = 0
    while start < len(inputs):
        mode = Mode(int(modes[start]))
        columns = [inputs[:, :channels] if mode == Mode.STEPS else inputs]
        if targets is not None:
            columns.append(targets)
            mode |= Mode.LEARN
        width = sum(part.shape[1] for part in columns)
        fitting = min(data_words(RunRequest, body_words) // width, most_answers)
        if not fitting:
            raise TooBigError(
                f"one sample of this model is too big for the device's frames of {body_words} "
                "words: build its firmware with a larger RBF_BODY_WORDS"
            )
        count = min(max(1, most_samples(width)), fitting)
        alike = np.append(modes[start : start + count] == modes[start], False)
        rows = slice(start, start + int(alike.argmin()))
        yield rows, RunRequest(mode, to_bytes(np.hstack([part[rows] for part in columns])))
        start = rows.stop


def _follows(windows: Words, channels: int) -> Mask:
    follows = np.zeros(len(windows), dtype=bool)
    if windows.shape[1] > channels:
        follows[1:] = (windows[1:, channels:] == windows[:-1, :-channels]).all(axis=1)
    return follows


def read_batch(model: Model, rows: slice, reply: Outputs) -> Batch:
    count, outputs = rows.stop - rows.start, len(model.outputs)
    output_bytes = 4 * count * outputs
    if len(reply.data) != output_bytes + count + -count % 4:
        raise DeviceError(f"the device did not give one result for each of {count} samples")
    results = Results(
        to_words(reply.data[:output_bytes]).reshape(count, outputs),
        np.frombuffer(reply.data, np.uint8, count, output_bytes),
    )
    return Batch(rows, results, reply.learned_checksum)
