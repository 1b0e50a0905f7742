"""The image's header, and the sizes that follow from it. See docs/reference/arithmetic.md."""

import struct
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rbfhil.arrays import Floats, Words
from rbfhil.errors import InputError
from rbfhil.exact.maps import map_words, term_count
from rbfhil.model.model import Arithmetic, Model

NEWEST_VERSION = 3

_HEADER = struct.Struct("<3sBBBBBHBB")
_MAGIC = b"RBF"
_FIXED, _TEMPORAL, _LINEAR, _OUTPUT_ROWS, _PATH, _EXPONENTIALS, _TABLE = (1 << n for n in range(7))
_HEADER_WORDS = _HEADER.size // 4
_INPUT_WORDS, _STAGE_WORDS = 4, 5
_SPACING_WORDS, _CIRCLE_WORDS = 2, 3  # Of a table, for each input and each output.
OUTPUT_ROW_WORDS = 7
RANGE_HEAD_WORDS = 2


@dataclass(frozen=True)
class ImageLayout:
    """The shape of a model as the device holds it."""

    inputs: int
    """Of the network. With a signal path these are the features."""
    channels: int
    """The raw values that arrive at each step."""
    centers: int
    """For a table, its entries."""
    outputs: int
    arithmetic: Arithmetic
    temporal: bool
    linear: bool
    has_signal_path: bool = False
    directions: int = 0
    """Of the projection; 0 if there is none."""
    stages: int = 0
    has_output_rows: bool = False
    """Whether any output is periodic or logarithmic."""
    exponentiates: bool = False
    range_words: int = 0
    """For the warm-up, the end slopes and the region; 0 before version 3."""
    table: bool = False
    """A table spaces its inputs and wraps its outputs by itself, so it has no signal path."""

    @classmethod
    def of(cls, model: Model, stages: int = 0) -> "ImageLayout":
        slopes = 0 if model.end_slopes is None else model.end_slopes.size
        maps = sum(map_words(term_count(each), len(each.cells)) for each in model.region)
        return cls(
            inputs=len(model.network_inputs),
            channels=len(model.channels),
            centers=model.size,
            outputs=len(model.outputs),
            arithmetic=model.arithmetic,
            temporal=model.kernel == "temporal",
            linear=model.linear is not None,
            has_signal_path=model.has_signal_path and not model.is_table,
            directions=0 if model.projection is None else len(model.projection),
            stages=stages,
            has_output_rows=model.wraps or model.exponentiates,
            exponentiates=model.exponentiates,
            range_words=RANGE_HEAD_WORDS + slopes + maps if model.version > 2 else 0,
            table=model.is_table,
        )

    @classmethod
    def of_shape(
        cls, inputs: int, centers: int, outputs: int, arithmetic: Arithmetic
    ) -> "ImageLayout":
        """Of a Gaussian model with a linear term."""
        return cls(inputs, inputs, centers, outputs, arithmetic, temporal=False, linear=True)

    @classmethod
    def of_table(cls, inputs: int, entries: int, outputs: int) -> "ImageLayout":
        """Of a table with no region and no periodic output."""
        plain = cls.of_shape(inputs, entries, outputs, "fixed")
        return replace(plain, linear=False, range_words=RANGE_HEAD_WORDS, table=True)

    @classmethod
    def read(cls, image: Words) -> "ImageLayout":
        header = image[:_HEADER_WORDS].astype("<u4").tobytes().ljust(_HEADER.size, b"\0")
        magic, version, *counts = _HEADER.unpack(header)
        inputs, channels, outputs, flags, centers, directions, stages = counts
        if magic != _MAGIC:
            raise InputError("it is not a model's image")
        if not 1 <= version <= NEWEST_VERSION:
            raise InputError(
                f"its image has version {version}, and this rbfhil reads up to {NEWEST_VERSION}"
            )
        arithmetic: Arithmetic = "fixed" if flags & _FIXED else "float32"
        temporal, linear, rows, exponentiates = (
            bool(flags & flag) for flag in (_TEMPORAL, _LINEAR, _OUTPUT_ROWS, _EXPONENTIALS)
        )
        shape = (inputs, channels, centers, outputs, arithmetic, temporal, linear)
        table = bool(flags & _TABLE)
        has_path = (version == 2 or bool(flags & _PATH)) and not table
        layout = cls(*shape, has_path, directions, stages, rows, exponentiates, table=table)
        if version > 2:  # Its range has the words that are left.
            left = max(len(image) - layout.image_words, RANGE_HEAD_WORDS)
            layout = replace(layout, range_words=left)
        if not (channels and inputs and outputs) or len(image) != layout.image_words:
            raise InputError("its image does not have the shape that its header gives")
        return layout

    @property
    def version(self) -> int:
        return 3 if self.range_words else 2 if self.has_signal_path else 1

    @property
    def header(self) -> Words:
        fixed = self.arithmetic == "fixed"
        chosen = {_FIXED: fixed, _TEMPORAL: self.temporal, _LINEAR: self.linear}
        chosen |= {_OUTPUT_ROWS: self.has_output_rows, _EXPONENTIALS: self.exponentiates}
        chosen |= {_PATH: self.table or (self.has_signal_path and self.version > 2)}
        chosen |= {_TABLE: self.table}
        flags = sum(flag for flag, is_set in chosen.items() if is_set)
        shape = (self.inputs, self.channels, self.outputs, flags, self.centers)
        packed = _HEADER.pack(_MAGIC, self.version, *shape, self.directions, self.stages)
        return np.frombuffer(packed, dtype="<u4")

    @property
    def dimensions(self) -> int:
        """The coordinates of a center."""
        return self.directions or self.inputs

    @property
    def block(self) -> int:
        """How many centers the device takes at once."""
        return 1 if self.table else 4 if self.arithmetic == "fixed" else 8

    @property
    def activations(self) -> int:
        return self.centers * self.inputs if self.temporal else self.centers

    @property
    def padded(self) -> int:
        """The activations, and the padding that fills their last block."""
        return self.activations + -self.activations % self.block

    @property
    def row_words(self) -> int:
        """One output's parameters: the padded weights, the bias, then the linear term."""
        return self.padded + 1 + (self.inputs if self.linear else 0)

    @property
    def scaled_words(self) -> int:
        """The scratch ahead of the activations."""
        return self.inputs * (1 if self.arithmetic == "fixed" else 2)

    @property
    def work_words(self) -> int:
        if self.table:
            return self.inputs
        unprojected = self.inputs if self.directions else 0
        signals = self.inputs + self.channels + self.stages if self.has_signal_path else 0
        return self.scaled_words + self.padded + unprojected + signals

    @property
    def center_words(self) -> int:
        if self.table:
            circles = self.outputs if self.has_output_rows else 0
            return _SPACING_WORDS * self.inputs + _CIRCLE_WORDS * circles
        if self.arithmetic == "fixed":
            return self.padded // 2 * (self.dimensions + 4)
        return 2 * self.centers if self.temporal else self.padded * (self.dimensions + 1)

    @property
    def projection_words(self) -> int:
        return self.directions * (self.inputs + (1 if self.arithmetic == "fixed" else 0))

    @property
    def image_words(self) -> int:
        tables = _INPUT_WORDS * self.inputs + self.center_words + self.projection_words
        if self.has_signal_path:
            rows = self.outputs if self.has_output_rows else 0
            tables += 1 + self.inputs + _STAGE_WORDS * self.stages + OUTPUT_ROW_WORDS * rows
        return _HEADER_WORDS + tables + self.range_words + self.outputs * self.row_words

    def split(self, image: Words) -> tuple[Words, Words, Words, Words]:
        """The table of inputs, one row each; the centers; the projection; and the parameters."""
        sizes = [
            _HEADER_WORDS,
            _INPUT_WORDS * self.inputs,
            self.center_words,
            self.projection_words,
        ]
        _, rows, centers, projection, _ = np.split(image, np.cumsum(sizes))
        parameters = image[len(image) - self.outputs * self.row_words :]
        return rows.reshape(self.inputs, _INPUT_WORDS), centers, projection, parameters

    def logarithmic_outputs(self, image: Words) -> list[int]:
        """Those whose row has no period, and yet a last word."""
        if not (self.exponentiates and self.has_output_rows and self.has_signal_path):
            return []
        end = len(image) - self.outputs * self.row_words - self.range_words
        rows = image[end - OUTPUT_ROW_WORDS * self.outputs : end].reshape(self.outputs, -1)
        return [index for index, row in enumerate(rows) if row[-1] and not row[-2]]

    def split_range(self, image: Words) -> tuple[int, Words, Words]:
        """The warm-up; the end slopes, if there are any; and the maps."""
        end = len(image) - self.outputs * self.row_words
        head, rest = np.split(image[end - self.range_words : end], [RANGE_HEAD_WORDS])
        if not len(head):
            return 0, rest, rest
        slopes, maps = np.split(rest, [2 * self.outputs * self.inputs if head[0] >> 16 else 0])
        return int(head[1]), slopes, maps

    def pad(self, values: NDArray[Any], filler: float = 0) -> NDArray[Any]:
        """Extend the first axis from the activations to whole blocks."""
        padded = np.full((self.padded, *values.shape[1:]), filler, dtype=values.dtype)
        padded[: self.activations] = values
        return padded

    def to_blocks(self, values: NDArray[Any]) -> NDArray[Any]:
        """(padded, n) as one row for each block, in which a value of every center lies together."""
        blocks, size = self.padded // self.block, values.shape[1]
        grouped = values.reshape(blocks, self.block, size).transpose(0, 2, 1)
        return np.ascontiguousarray(grouped).reshape(blocks, size * self.block)

    def from_blocks(self, blocks: NDArray[Any], size: int) -> NDArray[Any]:
        """The inverse of `to_blocks`, less the padding."""
        grouped = blocks.reshape(self.padded // self.block, size, self.block).transpose(0, 2, 1)
        return grouped.reshape(self.padded, size)[: self.centers]

    def join_rows(self, weights: Floats, bias: Floats, linear: Floats | None) -> Floats:
        """The parameters in their stored order, one row for each output."""
        return np.column_stack([self.pad(weights.T).T, bias, *([] if linear is None else [linear])])

    def split_rows(self, rows: Floats) -> dict[str, Any]:
        """The inverse of `join_rows`, as the fields of a model."""
        return {
            "weights": rows[:, : self.activations],
            "bias": rows[:, self.padded],
            "linear": rows[:, self.padded + 1 :] if self.linear else None,
        }
