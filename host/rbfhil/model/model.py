"""A trained model in the user's units, independent of any arithmetic."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Annotated, Any, Literal

import msgspec
import numpy as np

from rbfhil.arrays import Floats
from rbfhil.errors import InputError
from rbfhil.model.family import Family
from rbfhil.model.region import RegionMap, check_region
from rbfhil.model.stages import Chain, Stage, check_period
from rbfhil.model.table_rules import check_table, knots_over

Arithmetic = Literal["float32", "fixed"]
Kernel = Literal["gaussian", "temporal", "table"]
Core = Literal["m0", "m0plus", "m3", "m4f"]
Bits = Annotated[int, msgspec.Meta(ge=-200, le=200)]

MAX_INPUTS = 64
MAX_OUTPUTS = 32
MAX_CENTERS = 1024
MAX_STAGES = 128
MAX_TURNS = 1000
MAX_WARM_UP = 2**31 - 1


class Input(msgspec.Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    """One raw input, trusted from `min` to `max`.

    The network sees `(x - offset) * scale`. In a model with features these two are 0 and 1.
    """

    name: str
    offset: float
    scale: float
    min: float
    max: float
    unit: str = ""
    lag: int = 0
    """How many steps old this input is, in a time series."""
    whole: bool | None = None
    """Whether its readings are always whole numbers, if that is known."""
    period: float | None = None
    """For an angle or the like: readings this far apart mean the same."""

    @property
    def is_count(self) -> bool:
        """Whole by declaration, or failing one by having a converter's range, such as 0..4095."""
        ranges = ((low, 2**bits - 1) for bits in range(8, 32) for low in (0, -(2**bits)))
        return (self.min, self.max) in ranges if self.whole is None else self.whole


class Feature(msgspec.Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    """What the network sees of an input: its value after `stages`, less `offset`, times `scale`."""

    input: str
    offset: float
    scale: float
    min: float
    max: float
    stages: tuple[Stage, ...] = ()

    @property
    def chain(self) -> Chain:
        return Chain(self.input, self.stages)


class Output(msgspec.Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    """One network output. `min` and `max` are the range of its training targets, if known."""

    name: str
    unit: str = ""
    min: float | None = None
    max: float | None = None
    period: float | None = None
    """If set, the output wraps around, and lies from `period_start` to one period above."""
    period_start: float = 0.0
    follows: str | None = None
    """A periodic input whose angle is added before wrapping, so the network only corrects it."""
    turns: int = 1
    """The output's turns for each turn of that input; negative if it runs the other way."""
    logarithmic: bool = False
    """Whether the network gives its natural logarithm, so that it errs and learns by ratios."""

    def in_logarithms(self) -> "Output":
        """For a logarithmic output, the plain one that its network has."""
        if not self.logarithmic:
            return self
        low, high = (None if end is None else math.log(end) for end in (self.min, self.max))
        return Output(f"log({self.name})", "", low, high)


class FixedFormats(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """The integer formats of a fixed-point model. A word is its value times `2**bits`."""

    input_bits: tuple[Bits, ...]
    """One for each channel."""
    output_bits: tuple[Bits, ...]
    steps: Annotated[float, msgspec.Meta(gt=1e-60, lt=1e60)]
    """The integer steps in one scaled unit of distance."""


@dataclass(frozen=True, eq=False)
class Model:
    """A radial basis function network. Constructing one validates it.

    A time series lists every channel at lag 0, then the same channels at lag 1, and so on.
    The temporal kernel has scalar centers, and a weight for each input and center, input-major.
    A table has `knots` in place of centers, and its weights are its entries: see `table.py`.
    """

    inputs: tuple[Input, ...]
    outputs: tuple[Output, ...]
    centers: Floats
    """(centers, dimensions) in scaled units; (centers, 1) for the temporal kernel."""
    sigmas: Floats
    weights: Floats
    """(outputs, activations)"""
    bias: Floats
    linear: Floats | None = None
    """(outputs, features), where a model with no `features` has its inputs for them."""
    kernel: Kernel = "gaussian"
    horizon: int = 0
    """How many steps after the newest input the outputs lie."""
    classifies: str | None = None
    """The label column of a classifier, whose outputs are named after the labels."""
    arithmetic: Arithmetic = "float32"
    fixed: FixedFormats | None = None
    """Chosen when the model is first compiled to fixed point, and kept from then on."""
    training: dict[str, Any] = field(default_factory=dict)
    """How the model was made and how it scored. Nothing computed depends on it."""
    features: tuple[Feature, ...] = ()
    """What the network sees in place of the raw inputs, if any of them passes through a stage."""
    projection: Floats | None = None
    """(directions, features). The Gaussians see it times the scaled and clamped features."""
    sample_period: float | None = None
    """The seconds between samples that its stages count, if that is known."""
    region: tuple[RegionMap, ...] = ()
    """A reading within the inputs' box is in range only if every one of these maps covers it."""
    end_slopes: Floats | None = None
    """(2, outputs, features): what adds to `linear` below each feature's range, and above it."""
    warm_up: int = 0
    """How many samples after a start are flagged as out of range, while the filters settle."""
    family: Family | None = None
    """How its sensor's units differ. Only the file holds it: no device and no export does."""
    knots: tuple[int, ...] = ()
    """For a table: how many each input has."""

    def __post_init__(self) -> None:
        self._check_counts()
        self._check_inputs()
        self._check_features()
        self._check_periods()
        self._check_logarithms()
        check_table(self)
        self._check_arrays()
        self._check_range()

    @property
    def version(self) -> int:
        """The oldest version of the image that can hold it, and but for a family, of the file."""
        has_range = self.region or self.end_slopes is not None or self.warm_up
        if has_range or self.exponentiates or self.is_table:
            return 3
        return 2 if self.has_signal_path else 1

    @property
    def is_table(self) -> bool:
        return self.kernel == "table"

    @property
    def size(self) -> int:
        """Its centers, or a table's entries for each output."""
        return math.prod(self.knots) if self.is_table else len(self.centers)

    @property
    def size_in_words(self) -> str:
        """Such as "8 centers", or "a table of 9 by 5 entries"."""
        if self.is_table:
            return f"a table of {_by(self.knots)} entries"
        return f"{self.size} center{'s' * (self.size != 1)}"

    @property
    def has_signal_path(self) -> bool:
        """Whether anything lies ahead of the Gaussians, or after them."""
        after = self.wraps or self.exponentiates
        return bool(self.features or self.projection is not None or after)

    @property
    def novelties(self) -> str:
        """What it has that version 1 lacks, for a person to read."""
        pairs = list(zip(self.features, self.orders, strict=True))
        found = ["its table"] if self.is_table else []
        found += [str(feature.chain) for feature, order in pairs if feature.stages and order <= 1]
        if harmonics := len({(feature.input, order) for feature, order in pairs if order > 1}):
            found.append(f"{harmonics} harmonic{'s' * (harmonics > 1)}")
        found += ["its projection"] if self.projection is not None and not harmonics else []
        found += [f"the period of {item.name}" for item in self.outputs if item.period]
        found += [f"log({item.name})" for item in self.outputs if item.logarithmic]
        found += ["its region"] if self.region else []
        found += ["its end slopes"] if self.end_slopes is not None else []
        found += ["its warm-up"] if self.warm_up else []
        return ", ".join(found) or ("its features" if self.features else "")

    @property
    def orders(self) -> list[int]:
        """Each feature's cycles to a turn, or 0 unless it is a plain wave of a periodic input."""
        periods = {item.name: item.period for item in self.inputs}
        return [
            round(period / (feature.stages[0].repeats_every() or period))
            if (period := periods[feature.input]) and len(feature.stages) == 1
            else 0
            for feature in self.features
        ]

    @property
    def wraps(self) -> bool:
        """Whether any output is periodic."""
        return any(output.period for output in self.outputs)

    @property
    def exponentiates(self) -> bool:
        """Whether any output is logarithmic."""
        return any(output.logarithmic for output in self.outputs)

    @property
    def keeps_state(self) -> bool:
        """Whether a stage remembers earlier samples, so that the order of the rows matters."""
        return any(feature.chain.keeps_state for feature in self.features)

    @property
    def needs_sample_period(self) -> bool:
        """Whether a stage counts samples, so that they must come at the rate of the log."""
        return any(feature.chain.needs_sample_period for feature in self.features)

    @property
    def needs_travel(self) -> bool:
        """Whether a stage's result is unknown after a start, until its input has moved enough."""
        return any(feature.chain.travel for feature in self.features)

    @property
    def dimensions(self) -> int:
        """How many coordinates the Gaussians see."""
        return len(self.network_inputs if self.projection is None else self.projection)

    @property
    def network_inputs(self) -> tuple[Input, ...]:
        """The features as inputs with names such as `log(ohms)`, or else the inputs themselves."""
        return tuple(map(self._as_input, self.features)) or self.inputs

    def in_logarithms(self) -> "Model":
        """The same, but giving the logarithm of each logarithmic output."""
        if not self.exponentiates:
            return self
        return replace(self, outputs=tuple(map(Output.in_logarithms, self.outputs)), fixed=None)

    def without_stages(self) -> "Model":
        """The network alone: it takes the features' values, and nothing comes after it."""
        if not (self.features or self.wraps or self.exponentiates):
            return self
        outputs = (
            Output(item.name, item.unit) if item.period else item.in_logarithms()
            for item in self.outputs
        )
        return replace(
            self,
            inputs=self.network_inputs,
            outputs=tuple(outputs),
            features=(),
            sample_period=None,
            warm_up=0,
            fixed=None,
        )

    def with_stages(
        self, inputs: Sequence[Input], chains: Sequence[Chain], sample_period: float | None = None
    ) -> "Model":
        """This network, fed by one chain for each of its inputs, from these raw `inputs`."""
        if list(chains) == [Chain(item.name) for item in inputs]:
            return self
        features = (
            Feature(chain.input, item.offset, item.scale, item.min, item.max, chain.stages)
            for chain, item in zip(chains, self.inputs, strict=True)
        )
        return replace(
            self,
            inputs=tuple(msgspec.structs.replace(item, offset=0.0, scale=1.0) for item in inputs),
            features=tuple(features),
            sample_period=sample_period
            if any(each.needs_sample_period for each in chains)
            else None,
            fixed=None,
        )

    def column(self, name: str) -> int:
        """Where the input of this name lies in a row."""
        names = [item.name for item in self.channels]
        if name not in names:
            raise InputError(f"the model has no input {name!r}, only {', '.join(names)}")
        return names.index(name)

    @property
    def channels(self) -> tuple[Input, ...]:
        """The inputs that arrive at each step: all of them, unless this is a time series."""
        return tuple(item for item in self.inputs if item.lag == 0)

    @property
    def target_names(self) -> list[str]:
        """The columns that it predicts: its outputs, or a classifier's labels."""
        return [self.classifies] if self.classifies else [item.name for item in self.outputs]

    @property
    def lags(self) -> int:
        return len(self.inputs) // len(self.channels)

    @property
    def is_series(self) -> bool:
        return self.lags > 1 or self.horizon > 0

    @property
    def input_range(self) -> tuple[Floats, Floats]:
        """Each input's `min`, and each one's `max`."""
        low, high = np.array([(item.min, item.max) for item in self.inputs], dtype=float).T
        return low, high

    def with_range(self, low: Floats, high: Floats) -> "Model":
        """With another range for each raw input. The features' ranges follow, and a table gains
        the knots that it needs."""
        ends = zip(self.inputs, low.tolist(), high.tolist(), strict=True)
        inputs = [msgspec.structs.replace(item, min=start, max=end) for item, start, end in ends]
        features = [self._moved(feature, low, high) for feature in self.features]
        table = knots_over(self, features or inputs) if self.is_table else {}
        return replace(self, inputs=tuple(inputs), features=tuple(features), **table)

    def _moved(self, feature: Feature, low: Floats, high: Floats) -> Feature:
        column, chain = self.column(feature.input), feature.chain
        item, ends = self.inputs[column], np.array([low[column], high[column]])
        least, most = chain.bounds(*ends)[-1]
        steady = chain.apply(ends, np.ones(2, bool), *ends)[ends != (item.min, item.max)]
        reached = np.clip([feature.min, feature.max, *steady], least, most)
        return msgspec.structs.replace(feature, min=float(reached.min()), max=float(reached.max()))

    def _as_input(self, feature: Feature) -> Input:
        item = self.inputs[self.column(feature.input)]
        unit, whole = item.unit, item.is_count and not feature.stages
        for stage in feature.stages:
            unit = stage.unit(unit)
        numbers = (feature.offset, feature.scale, feature.min, feature.max)
        period = 1.0 if self.is_table and item.period else None  # Its knots still wrap.
        return Input(str(feature.chain), *numbers, unit, whole=whole, period=period)

    def _check_counts(self) -> None:
        for what, count, least, most in (
            ("inputs", len(self.inputs), 1, MAX_INPUTS),
            ("outputs", len(self.outputs), 1, MAX_OUTPUTS),
            ("centers", len(self.centers), 0, MAX_CENTERS),
            ("features", len(self.features), 0, MAX_INPUTS),
            ("stages", sum(len(feature.stages) for feature in self.features), 0, MAX_STAGES),
        ):
            if not least <= count <= most:
                raise InputError(f"a model has {least} to {most} {what}, not {count}")
        for what, items in (("inputs", self.channels), ("outputs", self.outputs)):
            names = [item.name for item in items]
            if repeated := [name for name in names if names.count(name) > 1]:
                raise InputError(f"two {what} are named {repeated[0]!r}")
        if self.fixed and (len(self.fixed.input_bits), len(self.fixed.output_bits)) != (
            len(self.channels),
            len(self.outputs),
        ):
            raise InputError("fixed must give bits for each input at lag 0, and for each output")
        if self.horizon < 0:
            raise InputError(f"the horizon must not be negative, and is {self.horizon}")

    def _check_inputs(self) -> None:
        for item in self.inputs:
            _check_scaling(f"input {item.name!r}", item)
        found = [(item.name, item.lag) for item in self.inputs]
        if not self.channels or found != [
            (item.name, lag) for lag in range(self.lags) for item in self.channels
        ]:
            raise InputError(
                "inputs must list each channel at lag 0, then each at lag 1, and so on"
            )

    def _check_features(self) -> None:
        chains = [feature.chain for feature in self.features]
        for feature, chain in zip(self.features, chains, strict=True):
            item = self.inputs[self.column(feature.input)]
            chain.bounds(item.min, item.max)
            _check_scaling(f"feature {chain}", feature)
            if chains.count(chain) > 1:
                raise InputError(f"two features are {chain}")
        if self.has_signal_path and self.lags > 1:
            raise InputError("with features, a projection or a period, use delay in place of lags")
        if self.features and any((item.offset, item.scale) != (0, 1) for item in self.inputs):
            raise InputError("in a model with features, they have the offsets and the scales")
        if self.has_signal_path and self.kernel == "temporal":
            raise InputError("the temporal kernel takes no features, projection or period")
        period = self.sample_period
        if period is not None and not (self.needs_sample_period and 0 < period < np.inf):
            raise InputError("a sample period is a time above zero, for stages that count samples")

    def _check_periods(self) -> None:
        for item in self.inputs:
            if item.period is not None:
                check_period(item.period)
            if item.period and not self.is_table:
                uses = [feature for feature in self.features if feature.input == item.name]
                if not self.features or not all(_is_seamless(use, item.period) for use in uses):
                    raise InputError(
                        f"input {item.name!r} is periodic, so each of its features must start "
                        f"with sin or cos, at its period of {item.period:g} or a whole part of it. "
                        "For a backlash, add a copy of its column that does not wrap"
                    )
        for output in self.outputs:
            if output.period is not None:
                check_period(output.period)
                _check_finite(f"output {output.name!r}", [output.period_start])
            if output.follows is None:
                continue
            if not (output.period and self.inputs[self.column(output.follows)].period):
                raise InputError(f"{output.name!r} follows {output.follows!r}: give each a period")
            if not 1 <= abs(output.turns) <= MAX_TURNS:
                raise InputError(f"{output.name!r} must make 1 to {MAX_TURNS} turns, either way")

    def _check_logarithms(self) -> None:
        for output in self.outputs:
            if output.logarithmic and (output.period or self.classifies):
                raise InputError(f"{output.name!r} is an angle or a class, so it has no logarithm")
            ends = [end for end in (output.min, output.max) if end is not None]
            if output.logarithmic and not all(end > 0 for end in ends):
                raise InputError(f"{output.name!r} is logarithmic, so its range must be above zero")

    def _check_arrays(self) -> None:
        inputs, outputs, centers = len(self.network_inputs), len(self.outputs), len(self.centers)
        temporal = self.kernel == "temporal"
        if not 1 <= self.dimensions <= inputs:
            raise InputError(f"the projection has 1 to {inputs} directions, not {self.dimensions}")
        for name, values, shape in (
            ("projection", self.projection, (self.dimensions, inputs)),
            ("centers", self.centers, (centers, 1 if temporal else self.dimensions)),
            ("sigmas", self.sigmas, (centers,)),
            ("weights", self.weights, (outputs, centers * inputs if temporal else self.size)),
            ("bias", self.bias, (outputs,)),
            ("linear", self.linear, (outputs, inputs)),
            ("end_slopes", self.end_slopes, (2, outputs, inputs)),
        ):
            if values is None:
                continue
            if values.shape != shape:
                raise InputError(
                    f"{name} holds {_by(values.shape)} numbers, where {inputs} inputs, "
                    f"{outputs} outputs and {self.size_in_words} need {_by(shape)}"
                )
            _check_finite(name, values)
        if (flat := np.flatnonzero(self.sigmas <= 0)).size:
            raise InputError(
                f"sigmas[{flat[0]}] is {self.sigmas[flat[0]]:g}: a width must be above zero"
            )

    def _check_range(self) -> None:
        check_region(self.region, np.array([item.max - item.min for item in self.network_inputs]))
        if not 0 <= self.warm_up <= MAX_WARM_UP * self.keeps_state:
            raise InputError("warm_up is a number of samples, for a model that has filters")
        if self.version > 2 and (self.lags > 1 or self.kernel == "temporal"):
            raise InputError("lags and the temporal kernel take no region or end slopes")


def _is_seamless(feature: Feature, period: float) -> bool:
    if not feature.stages or not (own := feature.stages[0].repeats_every()):
        return False
    harmonic = period / own
    return abs(harmonic - round(harmonic)) < 1e-9 * harmonic


def _check_scaling(what: str, item: Input | Feature) -> None:
    _check_finite(what, [item.offset, item.scale, item.min, item.max])
    if item.scale == 0:
        raise InputError(f"{what} has a scale of zero")
    if item.min > item.max:
        raise InputError(f"{what} has its min above its max")


def _by(shape: tuple[int, ...]) -> str:
    return " by ".join(map(str, shape))


def _check_finite(what: str, values: Floats | list[float]) -> None:
    if not np.all(np.abs(values) <= np.finfo(np.float32).max):
        raise InputError(f"{what} holds a number that is not finite in float32")
