"""The image's header, and the sizes that follow from it. See docs/reference/arithmetic.md."""

import struct
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rbfhil.arrays import Floats, Words
from rbfhil.errors import InputError
from rbfhil.model.model import Arithmetic, Model

NEWEST_VERSION = 2

_HEADER = struct.Struct("<3sBBBBBHBB")
_MAGIC = b"RBF"
_FIXED, _TEMPORAL, _LINEAR, _WRAPS = 1, 2, 4, 8
_HEADER_WORDS = _HEADER.size // 4
_INPUT_WORDS, _STAGE_WORDS, _CIRCLE_WORDS = 4, 5, 7


@dataclass(frozen=True)
class ImageLayout:
    """The shape of a model as the device holds it."""

    inputs: int
    """Of the network. In version 2 these are the features."""
    channels: int
    """The raw values that arrive at each step."""
    centers: int
    outputs: int
    arithmetic: Arithmetic
    temporal: bool
    linear: bool
    version: int = 1
    directions: int = 0
    """Of the projection; 0 if there is none."""
    stages: int = 0
    wraps: bool = False

    @classmethod
    def of(cls, model: Model, stages: int = 0) -> "ImageLayout":
        return cls(
            inputs=len(model.network_inputs),
            channels=len(model.channels),
            centers=len(model.centers),
            outputs=len(model.outputs),
            arithmetic=model.arithmetic,
            temporal=model.kernel == "temporal",
            linear=model.linear is not None,
            version=model.version,
            directions=0 if model.projection is None else len(model.projection),
            stages=stages,
            wraps=model.wraps,
        )

    @classmethod
    def of_shape(
        cls, inputs: int, centers: int, outputs: int, arithmetic: Arithmetic
    ) -> "ImageLayout":
        """Of a Gaussian model with a linear term."""
        return cls(inputs, inputs, centers, outputs, arithmetic, temporal=False, linear=True)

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
        temporal, linear, wraps = (bool(flags & flag) for flag in (_TEMPORAL, _LINEAR, _WRAPS))
        shape = (inputs, channels, centers, outputs, arithmetic, temporal, linear)
        layout = cls(*shape, version, directions, stages, wraps)
        if not (channels and inputs and outputs) or len(image) != layout.image_words:
            raise InputError("its image does not have the shape that its header gives")
        return layout

    @property
    def header(self) -> Words:
        fixed = self.arithmetic == "fixed"
        chosen = {_FIXED: fixed, _TEMPORAL: self.temporal, _LINEAR: self.linear, _WRAPS: self.wraps}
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
        return 4 if self.arithmetic == "fixed" else 8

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
        unprojected = self.inputs if self.directions else 0
        signals = self.inputs + self.channels + self.stages if self.version > 1 else 0
        return self.scaled_words + self.padded + unprojected + signals

    @property
    def center_words(self) -> int:
        if self.arithmetic == "fixed":
            return self.padded // 2 * (self.dimensions + 4)
        return 2 * self.centers if self.temporal else self.padded * (self.dimensions + 1)

    @property
    def projection_words(self) -> int:
        return self.directions * (self.inputs + (1 if self.arithmetic == "fixed" else 0))

    @property
    def image_words(self) -> int:
        tables = _INPUT_WORDS * self.inputs + self.center_words + self.projection_words
        if self.version > 1:
            circles = self.outputs if self.wraps else 0
            tables += 1 + self.inputs + _STAGE_WORDS * self.stages + _CIRCLE_WORDS * circles
        return _HEADER_WORDS + tables + self.outputs * self.row_words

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
