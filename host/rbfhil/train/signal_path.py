"""The stages and the projection between a log's raw columns and the network that is trained."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
from msgspec import structs

from rbfhil.arrays import Floats, Mask, spaced
from rbfhil.data import Timeline, TrainingSet
from rbfhil.data.blank import blank_model
from rbfhil.errors import InputError
from rbfhil.exact.prediction import predict
from rbfhil.fitting.spread import between_rows
from rbfhil.model import formula
from rbfhil.model.model import Input, Model, Output
from rbfhil.model.stages import Chain, circle
from rbfhil.train.allowed import Tolerances, allowed, in_proportion
from rbfhil.train.auto.outliers import Events, events_among, with_stray_readings
from rbfhil.train.dataset import MANY_ROWS
from rbfhil.train.network.projection import Projection
from rbfhil.train.periods import unwrapped
from rbfhil.train.ripple import HarmonicLimits, Ripple
from rbfhil.train.room import Room
from rbfhil.train.rows import Rows
from rbfhil.train.stops import Stops, even_stops

_DOMAIN_POINTS = 480  # A multiple of four, so that a circle's sine and cosine both reach 1.
_REACH_AROUND = 1 / 8  # Of a period: how far from any row an angle still counts as covered.


@dataclass(frozen=True, eq=False)
class SignalPath:
    data: TrainingSet
    inputs: tuple[Input, ...]
    """The raw ones."""
    outputs: tuple[Output, ...]
    chains: tuple[Chain, ...]
    """One for each feature. A time series has none: its windows go to the network as they are."""
    ordered: bool = False
    """Whether the rows are taken for a log in time order, though no stage has state yet."""
    projection: Projection | None = None
    room: Room | None = None
    """If the rows are those of a typical unit: the wider range that other units need."""
    harmonics: HarmonicLimits = field(default_factory=HarmonicLimits)
    tolerances: Tolerances = ()

    @classmethod
    def of(
        cls,
        data: TrainingSet,
        inputs: Sequence[Input],
        outputs: Sequence[Output],
        chains: Sequence[Chain],
    ) -> "SignalPath":
        """An input that `chains` leaves out goes as it is, or if periodic onto a circle."""
        every: list[Chain] = []
        for item in inputs:
            own = [chain for chain in chains if chain.input == item.name] or [Chain(item.name)]
            for chain in own:
                on_circle = item.period and not chain.stages
                waves = circle(item.period) if item.period else ()
                every += [Chain(item.name, (wave,)) for wave in waves] if on_circle else [chain]
        if any(data.input_lags):
            if any(chain.stages for chain in every) or any(item.period for item in outputs):
                raise InputError("--lags takes no stages or periods: use delay(COLUMN,SAMPLES)")
            every = []
        return cls(data, tuple(inputs), tuple(outputs), tuple(every))

    def with_chains(self, chains: Sequence[Chain]) -> "SignalPath":
        return self if tuple(chains) == self.chains else replace(self, chains=tuple(chains))

    def in_time(self) -> "SignalPath":
        return replace(self, ordered=True)

    def projected(self, projection: Projection) -> "SignalPath":
        return replace(self, projection=projection)

    def with_strongest(self, count: int) -> "SignalPath":
        """With only so many of its harmonics. What the network is trained on stays the same."""
        return replace(self, harmonics=replace(self.harmonics, kept=count))

    @property
    def sources(self) -> list[str]:
        """The name of each feature's input."""
        return [chain.input for chain in self.chains] or [item.name for item in self.inputs]

    def features_of(self, names: Sequence[str]) -> Mask:
        """The features that rise with these inputs, once they have settled."""
        chains = self.chains or [Chain(name) for name in self.sources]
        own = [chain for chain in chains if chain.input in names]
        for chain in own:
            if any(stage.repeats_every() for stage in chain.stages):
                raise InputError("a model can't be monotonic along a periodic input")
            if any(stage.trend == "other" for stage in chain.stages):
                raise InputError(f"a model can't be monotonic through {chain}, which may fall")
        rising = [each for each in own if all(stage.trend == "rising" for stage in each.stages)]
        for name in set(names) - {chain.input for chain in rising}:
            raise InputError(f"a model can't be monotonic along {name}: it sees only its changes")
        return np.array([chain in rising for chain in chains])

    @property
    def keeps_state(self) -> bool:
        return any(chain.keeps_state for chain in self.chains)

    @property
    def has_tied_features(self) -> bool:
        """Whether no reading can fall between two rows' features, as inside an angle's circle."""
        sources = [chain.input for chain in self.chains if not chain.keeps_state]
        return len(set(sources)) < len(sources)

    @property
    def exponentiates(self) -> bool:
        return any(item.logarithmic for item in self.outputs)

    def values_of(self, chains: Sequence[Chain]) -> Floats:
        """(rows, chains). Stages with state run over the whole log, rows without a target too."""
        if not any(chain.keeps_state for chain in chains):
            return formula.run_stages(chains, self.inputs, self.data.inputs)
        log = self.log.as_met(any(each.needs_sample_period for each in (*self.chains, *chains)))
        return formula.run_stages(chains, self.inputs, log.inputs, log.starts)[log.order]

    @cached_property
    def features(self) -> Floats:
        """What the network sees of each row."""
        return self.values_of(self.chains) if self._has_stages else self.data.inputs

    @cached_property
    def targets(self) -> Floats:
        """What the network must answer."""
        targets = unwrapped(self.inputs, self.outputs, self.data.inputs, self.data.targets)
        logged = [item.logarithmic for item in self.outputs]
        return np.log(targets, out=targets.copy(), where=logged) if any(logged) else targets

    def allowed(self, targets: Floats) -> Floats:
        """The errors that the tolerances allow, for rows of `targets`."""
        return allowed(self.outputs, self.tolerances, targets)

    @property
    def luck(self) -> float:
        """Akaike's allowance for what was chosen on the held-out rows too: a projection, and the
        order of each harmonic."""
        unknowns = len(self.ripple) + (self.projection.unknowns if self.projection else 0)
        return float(np.sqrt(1 + 2 * unknowns / self.rows.place_count))

    @property
    def inner_loops(self) -> Floats:
        """(points, outputs): what hysteresis may add to the error, at turns that the log lacks."""
        return np.zeros((1, len(self.outputs)))

    @cached_property
    def outliers(self) -> Events:
        columns = self.features, self.smooth_targets
        return with_stray_readings(events_among(*columns), self._smooth_rows, np.hstack(columns))

    @cached_property
    def ripple(self) -> Ripple:
        if not self.harmonics.inputs:
            return Ripple()
        rows = self.feature_rows
        raw = self.data.inputs[rows.kept]
        return Ripple.of(rows, raw, self.inputs, self.outputs, self.chains, self.harmonics)

    @cached_property
    def stops(self) -> list[Stops]:
        finest = max((each.order for each in self.ripple.amplitudes), default=0)
        return [*even_stops(self.inputs, self.outputs, self.data.inputs, self.targets, finest)]

    @cached_property
    def smooth_targets(self) -> Floats:
        """What the ripple leaves of `targets`."""
        return self.targets - self.ripple.at(self.data.inputs) if self.ripple else self.targets

    @property
    def kept_ripple(self) -> Ripple:
        """As the model has it."""
        return self.ripple.strongest(self.harmonics.kept)

    @cached_property
    def ripple_errors(self) -> Floats:
        """What the harmonics add to the error of each of `rows`: when they are fitted without it,
        and where the model lacks some."""
        raw, ripple = self.data.inputs[self.rows.kept], self.ripple
        errors = ripple.refitted + self.kept_ripple.at(raw) - ripple.at(raw)
        return np.broadcast_to(errors, self.rows.targets.shape)

    @cached_property
    def _smooth_rows(self) -> Rows:
        rows = self.feature_rows
        return self.ripple.taken_from(rows, self.data.inputs[rows.kept]) if self.ripple else rows

    @cached_property
    def rows(self) -> Rows:
        """What the network is trained on."""
        return self.projection.rows(self._smooth_rows) if self.projection else self._smooth_rows

    @cached_property
    def feature_rows(self) -> Rows:
        """The same, before any projection, and with the ripple still in the targets."""
        inputs, domain = self.inputs, self._domain()
        if self._has_stages:
            reached = self.features if domain is None else np.vstack([self.features, domain])
            ends = zip(self.chains, reached.min(axis=0), reached.max(axis=0), strict=True)
            inputs = tuple(Input(str(chain), 0, 1, float(a), float(b)) for chain, a, b in ends)
        outputs = [
            Output(item.name, item.unit, float(column.min()), float(column.max()))
            for item, column in zip(self.outputs, self.targets.T, strict=True)
        ]
        named = blank_model(inputs, outputs, self.data)
        rows = Rows.of(
            named, self.features, self.targets, self.data.groups, self.keeps_state or self.ordered
        )
        rows = replace(rows, tolerances=in_proportion(self.allowed(rows.targets)))
        on_axes = domain is None and not any(item.period for item in self.outputs)
        return replace(rows, domain=domain, is_curve=rows.is_curve and on_axes)

    def unprojected(self, network: Model) -> Model:
        """A network that was trained on `rows`, as one of the features."""
        return self.projection.folded(network, self._smooth_rows) if self.projection else network

    def model(self, network: Model) -> Model:
        """A network of the features, behind these stages."""
        if self._has_stages:
            inputs = [self._with_margins(item, network) for item in self.inputs]
            period = self.timeline.period if self.keeps_state else None
            network, chains = self.kept_ripple.added_to(network, self.chains)
            network = network.with_stages(inputs, chains, period)
        return replace(network, outputs=self.outputs)

    def as_taught(self, features: Floats) -> Floats:
        """Points as the solvers see them: projected, if this path is, and standardized."""
        if self.projection:
            features = self.feature_rows.input_scaler.apply(features) @ self.projection.directions.T
        return self.rows.input_scaler.apply(features)

    def raw(self, feature: int, values: Floats) -> Floats:
        """The input's own values, for a feature whose stages have an inverse."""
        return self.chains[feature].invert(values) if self.chains else values

    def in_units(self, errors: Floats, targets: Floats) -> Floats:
        """Errors of the network at these of its targets, in the outputs' own units."""
        return formula.from_logarithms(self.outputs, errors, targets)

    def rounding(self, model: Model) -> Floats:
        """What the model's arithmetic adds to its error in `targets`, on some of the rows."""
        return self.rounding_at_targets(model)[0]

    def rounding_at_targets(self, model: Model) -> tuple[Floats, Floats]:
        """With what the model gives there, in the logarithm if it is logarithmic."""
        inputs, starts = self.data.inputs[spaced(len(self.data.inputs), MANY_ROWS)], None
        if model.keeps_state:
            log = self.timeline
            inputs, starts = log.inputs[:MANY_ROWS], log.starts[:MANY_ROWS]
        found = predict(model, inputs, starts=starts)
        exact = formula.evaluate(model, inputs, starts)
        rounded, exact = (formula.logarithms(model, each) for each in (found.outputs, exact))
        return formula.difference(model, rounded, exact)[found.computed], exact[found.computed]

    @property
    def _has_stages(self) -> bool:
        return any(chain.stages for chain in self.chains)

    @property
    def timeline(self) -> Timeline:
        """The log as this path's stages meet it."""
        return self.log.as_met(any(chain.needs_sample_period for chain in self.chains))

    @cached_property
    def log(self) -> Timeline:
        if self.data.timeline is None:
            raise InputError("stages with state take no --lags or --horizon")
        return self.data.timeline()

    def _with_margins(self, item: Input, network: Model) -> Input:
        """With whatever training added to the range of its one feature, if that has an inverse."""
        own = [index for index, chain in enumerate(self.chains) if chain.input == item.name]
        if len(own) > 1 or not self.chains[own[0]].has_inverse:
            return item
        seen, wider = self.feature_rows.blank.inputs[own[0]], network.inputs[own[0]]
        low, high = self.raw(own[0], np.array([wider.min, wider.max])).tolist()
        if item.whole:
            low, high = np.ceil(low).item(), np.floor(high).item()
        return structs.replace(
            item,
            min=min(low, item.min) if wider.min < seen.min else item.min,
            max=max(high, item.max) if wider.max > seen.max else item.max,
        )

    def _domain(self) -> Floats | None:
        """The features of likely new readings, where features are tied to each other and so don't
        fill their box, as a sine and its cosine don't."""
        one_to_one = len(self.chains) <= len(self.inputs)
        if one_to_one and all(chain.has_inverse for chain in self.chains):
            return None
        if self.keeps_state:
            return self.features[spaced(len(self.features), _DOMAIN_POINTS)]
        rng, seen = np.random.default_rng(0), self.data.inputs
        points = between_rows(seen, _DOMAIN_POINTS, rng)
        for axis, item in enumerate(self.inputs):
            if item.period:
                turns = np.arange(_DOMAIN_POINTS) / _DOMAIN_POINTS
                apart = turns[:, None] - seen[spaced(len(seen), _DOMAIN_POINTS), axis] / item.period
                covered = np.abs(apart - np.rint(apart)).min(axis=1) <= _REACH_AROUND
                angles = np.resize(item.period * turns[covered], _DOMAIN_POINTS)
                points[:, axis] = rng.permutation(angles)
        return formula.run_stages(self.chains, self.inputs, points)
