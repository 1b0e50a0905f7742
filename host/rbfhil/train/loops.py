"""Hysteresis as a sum of backlashes, taken out of a log so that the network learns one curve.

This is the model of Prandtl and Ishlinskii. A backlash's *slack* is its result less its input. The
two are nearly the same column, so Gaussians on both would be right only where the log turned back.
In proportion to the slack, a reversal is right wherever it comes.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from msgspec import structs

from rbfhil.arrays import Floats, Mask
from rbfhil.data import Timeline
from rbfhil.model import formula
from rbfhil.model.model import Input, Model
from rbfhil.model.region import MapAxis
from rbfhil.model.stages import Backlash, Chain, starts_among
from rbfhil.train.signal_path import SignalPath

_ALIKE = 0.95  # The correlation of two columns' steps, from which they measure the same motion.


@dataclass(frozen=True, eq=False)
class Loop:
    """The hysteresis of one feature."""

    base: Chain
    widths: tuple[float, ...]
    side: int
    """How the log came to its starts: 1 from above, -1 from below, or 0 in the loop's middle."""
    shifts: Floats
    """(widths,): what each slack adds to the feature, for a loop that lies ahead of the curve."""
    slopes: Floats
    """(widths, outputs): what it adds to the targets, for one that comes after."""
    height: Floats
    """(outputs,): between the way up and the way down."""
    unseen: Floats
    """(points, outputs): a sample of its errors on inner loops, beyond what the log shows."""
    may_be_a_lag: bool = False
    """Whether a filter explains the log as well, as it does where that has only one speed."""

    @property
    def chains(self) -> list[Chain]:
        base = self.base
        return [Chain(base.input, (*base.stages, Backlash(width))) for width in self.widths]


def slack(values: Floats, starts: Mask, width: float, side: int) -> Floats:
    """Of a backlash that came to each start from this side."""
    firsts = np.flatnonzero(starts)
    led_in = np.insert(values, firsts, values[firsts] + side * width)
    added = np.insert(np.zeros(len(values), bool), firsts, True)
    return np.asarray(Backlash(width).apply(led_in, added)[~added] - values)


class FeatureCourse:
    """One feature through a whole log."""

    def __init__(self, path: SignalPath, base: Chain, log: Timeline) -> None:
        values = formula.run_stages([base], path.inputs, log.inputs, log.starts)[:, 0]
        taken = np.isfinite(values)
        self.values, self.starts = values[taken], starts_among(log.starts, taken)
        self.gaps = starts_among(path.log.starts, taken)
        self.rows = (np.cumsum(taken) - 1)[log.order]
        """The place among those of each of the path's rows."""

    def slack(self, width: float, side: int = 0) -> Floats:
        """For each of the path's rows."""
        return np.asarray(slack(self.values, self.starts, width, side)[self.rows])

    def unknown(self, width: float) -> Mask:
        """The rows at which the slack depends on what came before the start."""
        return np.asarray(self.slack(width, 1) != self.slack(width, -1))


def copies_an_angle(path: SignalPath, base: Chain) -> bool:
    """Whether this feature is a periodic input over again, without its seam."""
    if not any(item.period for item in path.inputs):
        return False
    course = FeatureCourse(path, base, path.timeline)
    in_order = course.rows.argsort()
    steps = np.diff(course.values[course.rows[in_order]])
    for item, column in zip(path.inputs, path.data.inputs[in_order].T, strict=True):
        if item.period:
            turned = np.diff(np.unwrap(column, period=item.period))
            if abs(turned @ steps) > _ALIKE * np.linalg.norm(turned) * np.linalg.norm(steps):
                return True
    return False


@dataclass(frozen=True, eq=False)
class LoopedPath(SignalPath):
    """Its `chains`, `features` and `targets` are the network's, and so are without the loops."""

    loops: tuple[Loop, ...] = ()

    def with_chains(self, chains: Sequence[Chain]) -> SignalPath:
        """No choice of features takes away one that has a loop."""
        is_whole = all(loop.base in chains for loop in self.loops)
        return super().with_chains(chains) if is_whole else self

    def values_of(self, chains: Sequence[Chain]) -> Floats:
        values = super().values_of(chains)
        for loop, slacks in zip(self.loops, self._slacks, strict=True):
            values[:, [chain == loop.base for chain in chains]] += slacks @ loop.shifts[:, None]
        return values

    @cached_property
    def targets(self) -> Floats:
        pairs = zip(self.loops, self._slacks, strict=True)
        return np.asarray(super().targets - sum(slacks @ loop.slopes for loop, slacks in pairs))

    @property
    def luck(self) -> float:
        """Each width and its gain were learned from the held-out rows too."""
        unknowns = sum(2 * len(loop.widths) for loop in self.loops)
        return super().luck * float(np.sqrt(1 + 2 * unknowns / self.rows.place_count))

    @property
    def inner_loops(self) -> Floats:
        return np.asarray(np.linalg.norm([loop.unseen for loop in self.loops], axis=0))

    def model(self, network: Model) -> Model:
        inputs = {item.name: self._with_margins(item, network) for item in self.inputs}
        whole = super().model(network)
        network, chains = whole.without_stages(), [feature.chain for feature in whole.features]
        chains = [*(chains or self.chains), *(each for loop in self.loops for each in loop.chains)]
        features, own = list(network.inputs), len(network.inputs)
        mixing, slopes = np.eye(own, len(chains)), np.zeros((len(self.outputs), len(chains)))
        for loop in self.loops:
            # A backlash has its feature's scaling, and its whole range: it may stop anywhere.
            base, raw = chains.index(loop.base), inputs[loop.base.input]
            if loop.base.has_inverse:
                low, high = loop.base.bounds(raw.min, raw.max)[-1]
                features[base] = structs.replace(features[base], min=low, max=high)
            features += [structs.replace(features[base], name=str(each)) for each in loop.chains]
            slacks = np.eye(len(chains))[list(map(chains.index, loop.chains))]
            slacks[:, base] = -1
            mixing[base] += loop.shifts @ slacks
            slopes += loop.slopes.T @ slacks / features[base].scale
        widened = _on_mixes(network, mixing, inputs=tuple(features), slopes=slopes)
        period = self.timeline.period
        return replace(
            widened.with_stages([*inputs.values()], chains, period), outputs=self.outputs
        )

    @property
    def _has_stages(self) -> bool:
        return True

    @cached_property
    def _slacks(self) -> list[Floats]:
        """(rows, widths) for each loop."""
        courses = ((loop, FeatureCourse(self, loop.base, self.timeline)) for loop in self.loops)
        return [
            np.column_stack([course.slack(width, loop.side) for width in loop.widths])
            for loop, course in courses
        ]


def with_loops(path: SignalPath, loops: Sequence[Loop]) -> SignalPath:
    """In place of any that it has."""
    fields = {name: getattr(path, name) for name in SignalPath.__dataclass_fields__}
    return LoopedPath(**fields, loops=tuple(loops)) if loops else SignalPath(**fields)


def _on_mixes(network: Model, mixing: Floats, inputs: tuple[Input, ...], slopes: Floats) -> Model:
    """A network that sees these mixes (its inputs, `inputs`), with more slopes beside it."""

    def axis(of: MapAxis) -> MapAxis:
        return structs.replace(of, weights=tuple((of.weights @ mixing).tolist()))

    projection = mixing if network.projection is None else network.projection @ mixing
    has_centers, ends = len(network.centers) > 0, network.end_slopes
    return replace(
        network,
        inputs=inputs,
        projection=projection if has_centers else None,
        centers=network.centers if has_centers else np.zeros((0, len(inputs))),
        linear=slopes if network.linear is None else slopes + network.linear @ mixing,
        end_slopes=None if ends is None else ends @ mixing,
        region=tuple(
            structs.replace(each, across=axis(each.across), down=axis(each.down))
            for each in network.region
        ),
    )
