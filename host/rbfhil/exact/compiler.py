"""From a model to what the device holds, and back."""

from copy import copy
from dataclasses import dataclass, replace

import numpy as np

from rbfhil.arrays import Words
from rbfhil.errors import InputError
from rbfhil.exact import description as descriptions
from rbfhil.exact.fixed_image import choose_formats
from rbfhil.exact.fixed_network import FixedNetwork
from rbfhil.exact.float_network import FloatNetwork
from rbfhil.exact.network import Network
from rbfhil.exact.table_network import TableNetwork
from rbfhil.model import formula
from rbfhil.model.model import Arithmetic, FixedFormats, Model
from rbfhil.words import cannot_represent

FIXED_GOAL = 1e-3
"""The error, as a fraction of the output's range, that a model trained for fixed point keeps to."""
FIXED_LIMIT = 5e-3
"""Above this error a model is refused."""


@dataclass(frozen=True)
class FixedPointCost:
    """The formats of a model in fixed point, and its largest error against float64."""

    formats: FixedFormats
    max_error: float
    """In the unit of the output that fares worst."""
    fraction_of_range: float
    """For a logarithmic output, the share of the reading."""
    counts: tuple[str, ...]
    """The inputs that go in as they are."""
    of_reading: bool = False
    """Whether the output that fares worst is logarithmic."""

    @property
    def whole(self) -> str:
        """What `fraction_of_range` is a share of."""
        return "the reading" if self.of_reading else "the output's range"

    def __str__(self) -> str:
        text = (
            f"fixed point (inputs {_q(self.formats.input_bits)}; "
            f"outputs {_q(self.formats.output_bits)}) is within {self.max_error:.2g} of float64, "
            f"{self.fraction_of_range * 100:.2g}% of {self.whole}"
        )
        if not self.counts:
            return text
        return (
            f"{text}. Taken as whole counts, with any fraction rounded: {', '.join(self.counts)} "
            '(to keep fractions, set "whole": false in the model file and remove its key "fixed")'
        )


def _q(bits: tuple[int, ...]) -> str:
    return f"Q{bits[0]}" if len(set(bits)) == 1 else f"Q{min(bits)} to Q{max(bits)}"


def compile_model(model: Model, arithmetic: Arithmetic | None = None) -> Network:
    """The model in an arithmetic, by default its own. InputError if that can't represent it."""
    if (arithmetic or model.arithmetic) == "float32":
        if model.is_table:
            raise InputError("a table is in fixed point, and has no form in float32")
        return FloatNetwork(model)
    network = _fixed_network(model)
    # Formats that a model already has stand, so whatever a device has learned can be read back.
    if model.fixed is None and (cost := _cost_of(network)).fraction_of_range > FIXED_LIMIT:
        _check_decades(network)
        raise cannot_represent(
            f"it would be off by {cost.max_error:.2g}, {cost.fraction_of_range:.2%} of "
            f"{cost.whole}, where {FIXED_LIMIT:.1%} is allowed. Its largest weight is "
            f"{np.abs(model.weights).max(initial=0):.3g}. Train it with --arithmetic fixed, "
            "or use float32"
        )
    return network


def compile_table(model: Model) -> TableNetwork:
    network = compile_model(model)
    assert isinstance(network, TableNetwork)
    return network


def fixed_point_cost(model: Model) -> FixedPointCost:
    """Measure over the model's range. A large error is no refusal."""
    return _cost_of(_fixed_network(model))


def _cost_of(network: FixedNetwork | TableNetwork) -> FixedPointCost:
    model = network.model
    if model.end_slopes is not None:  # They act only beyond the range, where no error is stated.
        return _cost_of(FixedNetwork(replace(model, end_slopes=None), network.formats))
    inputs = np.vstack([*model.input_range, formula.spread_inputs(model, 4096)])
    # Stages with state get each row as a steady state, and then all as one stream.
    steady = np.ones(len(inputs), bool)
    if model.keeps_state:
        inputs, steady = np.vstack([inputs, inputs]), np.concatenate([steady, ~steady])
    results = copy(network).predict(network.encode_inputs(inputs), steady)
    outputs, exact = (
        network.decode_outputs(results.outputs),
        formula.evaluate(model, inputs, steady),
    )
    low, high = formula.output_range(model)
    logarithmic = np.array([item.logarithmic for item in model.outputs])
    # In corners that no data reached, an exponential may pass any format. It is flagged there.
    outputs, exact = (np.where(logarithmic, np.minimum(y, high), y) for y in (outputs, exact))
    apart = np.abs(formula.difference(model, outputs, exact))
    errors = apart.max(axis=0)
    # An output that hardly varies is judged by its size.
    ranges = np.maximum(high - low, np.abs(high) * 1e-4)
    fractions = errors / np.where(ranges > 0, ranges, 1)
    for index in np.flatnonzero(logarithmic).tolist():
        shares = apart[:, index] / np.maximum(exact[:, index], low[index])
        fractions[index] = max(shares.max(), _rounding_share(network.formats, index, low[index]))
    worst = fractions.argmax()
    channels = zip(model.channels, network.formats.input_bits, strict=True)
    counts = tuple(item.name for item, bits in channels if item.is_count and bits == 0)
    sizes = float(errors[worst]), float(fractions[worst])
    return FixedPointCost(network.formats, *sizes, counts, bool(logarithmic[worst]))


def _rounding_share(formats: FixedFormats, output: int, reading: float) -> float:
    return float(2.0 ** -(formats.output_bits[output] + 1) / reading)


def _check_decades(network: FixedNetwork | TableNetwork) -> None:
    model = network.model
    for index, (low, high) in enumerate(zip(*formula.output_range(model), strict=True)):
        item = model.outputs[index]
        if item.logarithmic and _rounding_share(network.formats, index, low) > FIXED_LIMIT:
            raise cannot_represent(
                f"{item.name} runs from {low:.3g} to {high:.3g}, and 32 bits can't hold both ends "
                f"to {FIXED_LIMIT:.1%} of the reading. Use float32, or a narrower range"
            )


def describe(model: Model) -> bytes:
    """What the image of a model, in the model's own arithmetic, can't give back."""
    formats = (model.fixed or choose_formats(model)) if model.arithmetic == "fixed" else None
    return descriptions.pack(model, formats)


def description_words(model: Model) -> int:
    """What its description takes in a record, which pads it to a whole word."""
    return -(-len(describe(model)) // 4)


def decompile(image: Words, description: bytes) -> Model:
    """The model that compiles to `image`."""
    try:
        model = descriptions.unpack(image, description)
        if not np.array_equal(compile_model(model).image, image):
            raise InputError("no model compiles to its image")
    except (InputError, ValueError) as error:
        raise InputError(f"the stored model can't be read: {error}") from error
    return model


def _fixed_network(model: Model) -> FixedNetwork | TableNetwork:
    if model.kernel == "temporal":
        raise cannot_represent("the temporal kernel needs float32")
    kind = TableNetwork if model.is_table else FixedNetwork
    return kind(model, model.fixed or choose_formats(model))
