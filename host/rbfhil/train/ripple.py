"""Ripple along a periodic input, such as a motor's cogging, which is too fine for Gaussians.

Each of its harmonics is a sine and a cosine that the linear term alone sees. The network is trained
on what they leave of the targets.
"""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
from msgspec import structs

from rbfhil.arrays import Floats, Mask, unit_box
from rbfhil.data import TrainingSet
from rbfhil.model.harmonics import harmonics_of
from rbfhil.model.model import MAX_INPUTS, MAX_STAGES, Input, Model, Output
from rbfhil.model.region import MapAxis
from rbfhil.model.stages import TOO_MANY_TURNS, Chain, circle
from rbfhil.train.baselines import held_out_errors
from rbfhil.train.dataset import LEAST_NOISE, Scaler
from rbfhil.train.recipe import Recipe
from rbfhil.train.rows import Rows
from rbfhil.train.spectrum import FEWEST_PLACES, SMOOTH_ORDER, Line, Rotation, Sampling, find_lines

_PLACES_PER_DEGREE, _HIGHEST_DEGREE = 40, 6  # Of the polynomial that stands for another input.
_MOST_CROSSED = 8  # The products of more features would outnumber the harmonics.
_WILD = 9.0  # In median residuals, which is six standard deviations. Such a row is not fitted.
_MOST_GROWING = 2  # Each gives the Gaussians two more dimensions.
_WORTH_GROWING = 0.25  # Of the unexplained power. Less could not lower the error by a tenth.


@dataclass(frozen=True)
class HarmonicLimits:
    inputs: tuple[str, ...] = ()
    """Those to search along."""
    most: int = MAX_INPUTS
    why_no_more: str = ""
    in_float32: bool = True
    kept: int | None = None
    """For a cheaper model with the same network: how many of the harmonics it has."""

    @classmethod
    def of(cls, recipe: Recipe, inputs: Sequence[Input], data: TrainingSet) -> "HarmonicLimits":
        """An input whose waves the user has typed keeps just those."""
        if recipe.is_classic or data.classifies or recipe.harmonics == 0:
            return cls()
        typed = {chain.input for chain in data.chains if _is_wave(chain) and not chain.keeps_state}
        pairs = zip(inputs, data.input_names, strict=True)
        names = tuple(item.name for item, name in pairs if item.period and name not in typed)
        most, why = MAX_INPUTS, ""
        if recipe.harmonics:
            most, why = recipe.harmonics, f"--harmonics is {recipe.harmonics}"
        elif recipe.linear is False:
            most, why = 0, "--no-linear leaves no term for it"
        elif recipe.like:
            most = sum(each.is_hidden for each in harmonics_of(recipe.like))
            why = f"the model for --like has {most}. If its unit has the room, give --harmonics"
        return cls(names, most, why, not recipe.is_fixed)


@dataclass(frozen=True)
class Harmonic:
    input: Input
    column: int
    order: int

    @property
    def chains(self) -> list[Chain]:
        return [Chain(self.input.name, (wave,)) for wave in circle(self._period / self.order)]

    @property
    def suits_float32(self) -> bool:
        """Whether its phase holds to a turn past each end of the input's range."""
        turns = max(-self.input.min, self.input.max) / self._period + 1
        return self.order * turns < TOO_MANY_TURNS

    def waves(self, inputs: Floats) -> Floats:
        return Rotation(inputs[:, self.column] / self._period).waves(self.order)

    @property
    def _period(self) -> float:
        assert self.input.period
        return self.input.period


@dataclass(frozen=True, eq=False)
class Ripple:
    """It is false if it has no harmonics."""

    amplitudes: dict[Harmonic, Floats] = field(default_factory=dict)
    """(2, outputs), of the sine and the cosine. The strongest harmonic is first."""
    refitted: Floats | float = 0.0
    """(rows, outputs): how its value at each row changes, if it is fitted without that fold."""
    growing: tuple[Harmonic, ...] = ()
    """Those that change with another input, which only Gaussians could follow."""
    notes: tuple[str, ...] = ()

    @classmethod
    def of(
        cls,
        rows: Rows,
        raw: Floats,
        inputs: Sequence[Input],
        outputs: Sequence[Output],
        chains: Sequence[Chain],
        limits: HarmonicLimits,
    ) -> "Ripple":
        """`raw` has the inputs of `rows`, whose features are `chains`."""
        if not limits.inputs or rows.place_count < FEWEST_PLACES:
            return cls()
        is_wave = np.array([_is_wave(chain) for chain in chains])
        others = rows.input_scaler.apply(rows.inputs)[:, ~is_wave]
        columns = [n for n, item in enumerate(inputs) if item.name in limits.inputs]
        searched = list(itertools.product(columns, [None, *others.T]))
        axes = [Rotation(raw[:, n] / (inputs[n].period or 1), envelope) for n, envelope in searched]
        smooth, fits = _smooth_terms(rows, is_wave), []
        for item, target in zip(outputs, rows.targets.T, strict=True):
            gears = (_turns_per_error(item, inputs[n]) for n, _ in searched)
            geared = [replace(a, turns_per_error=g) for a, g in zip(axes, gears, strict=True)]
            sampling = Sampling(geared, smooth, rows.kept, rows.place_count)
            fits.append(_robust_lines(sampling, target, rows.dataset.sample_weight))

        steady: dict[Harmonic, Floats] = {}
        growing, aliases = dict[Harmonic, float](), dict[Harmonic, int]()
        for output, (lines, _, _) in enumerate(fits):
            # An output that is smooth by itself stays with the Gaussians.
            fine = [each for each in lines if each.order * axes[each.axis].covered > SMOOTH_ORDER]
            for line in lines if fine else ():
                column, envelope = searched[line.axis]
                harmonic = Harmonic(inputs[column], column, line.order)
                if envelope is None:
                    steady.setdefault(harmonic, np.zeros((2, len(fits))))
                    steady[harmonic][:, output] = line.amplitudes
                    aliases |= {harmonic: line.alias} if line.alias else {}
                elif line in fine:
                    growing[harmonic] = growing.get(harmonic, 0) + line.power
        spread = rows.target_scaler.spread
        found = sorted(steady, key=lambda each: -np.linalg.norm(steady[each] / spread))
        taken, notes = _within(limits, found, chains)
        notes += [_on_an_alias(each, aliases[each]) for each in taken if each in aliases][:1]

        refitted = np.zeros_like(rows.targets)
        for output, (_, left, weight) in enumerate(fits):
            if own := [each.waves(raw) for each in taken if steady[each][:, output].any()]:
                errors = held_out_errors(np.hstack(own), left, weight, rows.holdout.held)
                refitted[:, output] = errors + left
        strong = (each for each in growing if growing[each] > _WORTH_GROWING)
        usable = (each for each in strong if each.suits_float32 or not limits.in_float32)
        most = sorted(usable, key=lambda each: -growing[each])[: min(_MOST_GROWING, limits.most)]
        return cls({each: steady[each] for each in taken}, refitted, tuple(most), tuple(notes))

    def __len__(self) -> int:
        return len(self.amplitudes)

    @property
    def peak(self) -> Floats | float:
        """For each output, the most that it can reach."""
        return sum((np.hypot(*sizes) for sizes in self.amplitudes.values()), 0.0)

    def strongest(self, count: int | None) -> "Ripple":
        return replace(self, amplitudes=dict(itertools.islice(self.amplitudes.items(), count)))

    def at(self, inputs: Floats) -> Floats | float:
        """(rows, outputs), for raw inputs."""
        return sum((each.waves(inputs) @ sizes for each, sizes in self.amplitudes.items()), 0.0)

    def unseen(self, points: Floats, logged: Floats, chains: Sequence[Chain]) -> Floats | float:
        """How far off it may be (points, outputs) in an arc with no rows, as a standard deviation.
        Part of a turn can't tell an order from the next, and they drift apart beyond it. `points`
        and `logged` are values of `chains`."""
        squares: Floats | float = 0.0
        for item in dict.fromkeys(each.input for each in self.amplitudes):
            first = Harmonic(item, 0, 1).chains
            if set(first) <= set(chains):
                pair = [chains.index(each) for each in first]
                rows, asked = (np.arctan2(*x[:, pair].T) / (2 * np.pi) for x in (logged, points))
                own = (sizes for each, sizes in self.amplitudes.items() if each.input == item)
                power = np.square([*own]).sum(axis=(0, 1)) / 2
                squares = squares + Rotation(rows).beyond(asked)[:, None] ** 2 * power
        return squares**0.5

    def taken_from(self, rows: Rows, raw: Floats) -> Rows:
        """What it leaves of these rows, with the same ones held out."""
        ripple, whole = self.at(raw), rows.target_scaler
        rest = whole.undo(rows.dataset.targets) - ripple
        own = Scaler.of(rest, rows.dataset.sample_weight)
        # Where it explains everything, the Gaussians must not be set to fit the rounding.
        scaler = Scaler(own.mean, np.maximum(own.spread, LEAST_NOISE * whole.spread))
        dataset = replace(rows.dataset, targets=scaler.apply(rest))
        return replace(rows, target_scaler=scaler, dataset=dataset, targets=rows.targets - ripple)

    def added_to(self, network: Model, chains: Sequence[Chain]) -> tuple[Model, list[Chain]]:
        """A network of these features with its own after them, which a projection hides."""
        own = [chain for harmonic in self.amplitudes for chain in harmonic.chains]
        if not own:
            return network, list(chains)

        def padded(values: Floats) -> Floats:
            return np.concatenate([values, np.zeros((*values.shape[:-1], len(own)))], axis=-1)

        def longer(axis: MapAxis) -> MapAxis:
            return structs.replace(axis, weights=(*axis.weights, *[0.0] * len(own)))

        width, slopes, seen = len(chains), network.end_slopes, network.projection
        linear = (
            np.zeros((len(network.outputs), width)) if network.linear is None else network.linear
        )
        maps = network.region
        return replace(
            network,
            inputs=(*network.inputs, *(Input(str(chain), 0.0, 1.0, -1.0, 1.0) for chain in own)),
            projection=padded(np.eye(width) if seen is None else seen),
            linear=np.hstack([linear, *(sizes.T for sizes in self.amplitudes.values())]),
            end_slopes=None if slopes is None else padded(slopes),
            region=tuple(
                structs.replace(m, across=longer(m.across), down=longer(m.down)) for m in maps
            ),
        ), [*chains, *own]


def _is_wave(chain: Chain) -> bool:
    return any(stage.repeats_every() for stage in chain.stages)


def _turns_per_error(output: Output, angle: Input) -> float:
    """An output that follows the angle is trained on the difference between the two."""
    return (
        1 / (output.turns * output.period) if output.period and output.follows == angle.name else 0
    )


def _smooth_terms(rows: Rows, is_wave: Mask) -> Floats:
    """What stands for the network while the ripple is sought."""
    features = 2 * unit_box(rows.inputs) - 1
    degree = np.clip(rows.place_count // _PLACES_PER_DEGREE, 1, _HIGHEST_DEGREE)
    terms = [np.ones(len(features)), *features.T]
    terms += [column**n for column in features.T[~is_wave] for n in range(2, degree + 1)]
    if len(is_wave) <= _MOST_CROSSED and degree > 1:
        pairs = itertools.combinations(range(len(is_wave)), 2)
        terms += [features[:, a] * features[:, b] for a, b in pairs if not is_wave[[a, b]].all()]
    return np.column_stack(terms)


def _robust_lines(
    sampling: Sampling, target: Floats, weight: Floats
) -> tuple[list[Line], Floats, Floats]:
    """With the residuals, and the rows' weights. Glitches are told only once the ripple is known,
    so they are still among the rows."""
    low, high = np.quantile(target, [0.02, 0.98])
    tame = target.clip(2 * low - high, 2 * high - low) - np.median(target)
    lines, left = find_lines(sampling, tame, weight)
    limit = max(_WILD * np.median(np.abs(left)), LEAST_NOISE * (high - low))
    if (wild := np.abs(left) > limit).any():
        weight = weight * ~wild
        lines, left = find_lines(sampling, tame, weight)
    return lines, left, weight


def _within(
    limits: HarmonicLimits, found: list[Harmonic], chains: Sequence[Chain]
) -> tuple[list[Harmonic], list[str]]:
    """Those that the model can have, and why it lacks the others."""
    usable = [each for each in found if each.suits_float32 or not limits.in_float32]
    stages = sum(len(chain.stages) for chain in chains)
    room = min(MAX_INPUTS - len(chains), MAX_STAGES - stages) // 2
    taken = usable[: min(room, limits.most)]
    too_far = "float32 loses its phase so many turns from zero. Wrap the angle, or use fixed point"
    no_room = limits.why_no_more if limits.most < room else f"a model has {MAX_INPUTS} features"
    notes = _left_out([each for each in found if each not in usable], too_far)
    return taken, [*notes, *_left_out(usable[len(taken) :], no_room)]


def _left_out(harmonics: list[Harmonic], why: str) -> Iterator[str]:
    if fine := [each for each in harmonics if each.order > SMOOTH_ORDER]:
        more = f" and {len(fine) - 1} weaker" * (len(fine) > 1)
        yield (
            f"Left out a harmonic of {fine[0].input.name} at {fine[0].order} cycles a turn{more}, "
            f"as {why}."
        )


def _on_an_alias(harmonic: Harmonic, alias: int) -> str:
    return (
        f"The rows are evenly spaced in {harmonic.input.name}, so {alias} cycles a turn would look "
        f"just like {harmonic.order}. If the ripple may be that fine, log at uneven angles too."
    )
