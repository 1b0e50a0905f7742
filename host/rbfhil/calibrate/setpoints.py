"""Where the points leave a gap, and where to take the next one."""

from collections.abc import Iterator, Sequence
from itertools import product
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from rbfhil.arrays import Floats, Indices, Mask
from rbfhil.calibrate import ratios
from rbfhil.calibrate.domain import SAME_PLACE, Domain, steady
from rbfhil.calibrate.loop import HysteresisLoop
from rbfhil.calibrate.ranges import in_units
from rbfhil.calibrate.record import Point, Setpoint, Terms
from rbfhil.calibrate.scope import LEVELS, NEAR_AN_END, Scope
from rbfhil.calibrate.travel import Travel
from rbfhil.fitting.process import squared_distances
from rbfhil.model import formula

# A circle has no ends. Three even points are the fewest that go round it.
_WIDEST_ARC = 1 / 3
# As a share of a condition's range. It lets the middle one of three levels lie well off the middle.
_WIDEST_GAP = 0.8
# How much a suggestion favors a new level of the signal over a new level of the other inputs.
_NEW_LEVEL = 1.0
# Points count to this fraction of a range, so that noise does not choose between equal suggestions.
_FINENESS = 64
_CANDIDATES = 2048
# As shares of the range from where each branch begins. It bends most soon after the turn.
_ALONG_A_BRANCH = 0.1, 0.3, 0.55, 0.8, 1.0
# As a share of the points' span. It allows thirds. Over more, a branch may bend unseen.
_WIDEST_ON_A_BRANCH = 0.36
_SHORTER = "state a shorter range with --range"
_SHORTER_OR_LOW = f"{_SHORTER}, or pass --allow-low-coverage"


class Gap(NamedTuple):
    """A setting at which a point is missing."""

    words: str
    column: int
    value: float
    otherwise: str = _SHORTER_OR_LOW
    direction: int = 0
    """1 if it must be taken going up, and -1 if going down."""


def open_ends(scope: Scope, inputs: Floats, references: Floats) -> Iterator[Gap]:
    """The ends that the points stop short of, and the arcs that they leave open."""
    settings, (starts, ends) = scope.settings(inputs, references), scope.ends
    if scope.covered is not None:
        starts, ends = scope.covered.min(axis=0), scope.covered.max(axis=0)
    # A unit that reads to the end of its range has covered it, whatever the reference says.
    read = settings if scope.limited else scope.settings(inputs, steady(scope.domain.model, inputs))
    slacks = np.maximum(NEAR_AN_END * (ends - starts), SAME_PLACE * scope.spans) * (1 + 1e-6)
    for index, item in enumerate(scope.domain.model.channels):
        name, values = scope.names[index], settings[:, index]
        start, end = starts[index], ends[index]
        if item.period and scope.turns[index]:
            around = np.sort((values - start) % item.period) + start
            arcs = np.diff(around, append=around[0] + item.period)
            first, arc = around[arcs.argmax()], arcs.max()
            if arc > _WIDEST_ARC * item.period:
                words = f"The points cover no {name} from {first:.4g} to {first + arc:.4g}"
                middle = (first + arc / 2 - start) % item.period + start
                yield from _unless_a_hole(scope, Gap(words, index, middle))
        elif not scope.terms.allow_low_coverage or name in scope.asked_for:
            ends_shown = in_units(scope.items[index], values.min(), values.max(), start, end)
            words = "The points cover {} from {:.4g} to {:.4g}, and its range is {:.4g} to {:.4g}"
            words = words.format(name, *ends_shown)
            seen = np.append(values, read[:, index])
            otherwise = _SHORTER if name in scope.asked_for else _SHORTER_OR_LOW
            if seen.min() > start + slacks[index]:
                yield Gap(words, index, start, otherwise)
            if seen.max() < end - slacks[index]:
                yield Gap(words, index, end, otherwise)


def open_middles(scope: Scope, references: Floats) -> Iterator[Gap]:
    """The signals with points at their ends alone, as for a zero and a span."""
    for signal, output in scope.led.items():
        values = references[:, output]
        middle, span = (values.min() + values.max()) / 2, np.ptp(values)
        if span and (np.abs(values - middle) >= (0.5 - NEAR_AN_END) * span).all():
            words = f"No point lies between the ends of {scope.names[signal]}"
            otherwise = "pass --adjust zero-span for a verdict at these points alone"
            yield from _unless_a_hole(scope, Gap(words, signal, middle, otherwise))


def open_branches(
    scope: Scope, loop: HysteresisLoop, references: Floats, ways: Indices
) -> Iterator[Gap]:
    """The stretches of a loop with no point. Its two branches meet at the outermost points."""
    values = references[:, loop.output]
    for direction, word in (1, "up"), (-1, "down"):
        levels = np.sort([values.min(), *values[ways == direction], values.max()])
        below, above = levels[np.diff(levels).argmax() :][:2]
        if above - below > _WIDEST_ON_A_BRANCH * np.ptp(values):
            name, middle = scope.domain.model.outputs[loop.output].name, (below + above) / 2
            words = (
                f"The model has a backlash, and but for its preload no point was taken going "
                f"{word} between {name} {below:.4g} and {above:.4g}"
            )
            settings = np.interp(middle, levels[[0, -1]], _bottom_and_top(scope, loop))
            value = middle if loop.signal in scope.led else settings
            yield Gap(words, loop.signal, float(value), "", direction)


def open_conditions(scope: Scope, inputs: Floats) -> Iterator[Gap]:
    """The conditions with a wide gap. A chamber's wobble at each end would show the fit a
    slope there, from which it would take the bend between them for known."""
    for index in np.flatnonzero(scope.domain.conditions[: len(scope.domain.model.channels)]):
        levels = np.sort(inputs[:, index].clip(scope.low[index], scope.high[index]))
        widest = int(np.diff(levels).argmax())
        below, above = levels[widest : widest + 2]
        if above - below > _WIDEST_GAP * scope.spans[index]:
            words = f"The points cover no {scope.names[index]} from {below:.4g} to {above:.4g}"
            gap = Gap(words, int(index), (below + above) / 2, "state less with --range")
            yield from _unless_a_hole(scope, gap)


def open_corner(scope: Scope, inputs: Floats, references: Floats) -> Gap:
    """The one farthest from the points. A family's few points may leave it far from them all."""
    corners = np.array(list(product(*np.transpose(scope.ends))))
    settings = scope.settings(inputs, references)
    apart = squared_distances(corners / scope.spans, settings / scope.spans)
    column = next(iter(scope.led), 0)
    words = "Without its family, the points leave a corner of the range open"
    return Gap(words, column, corners[apart.min(axis=1).argmax(), column], "")


def _unless_a_hole(scope: Scope, gap: Gap) -> Iterator[Gap]:
    """No point is demanded where the model's log had none."""
    near = NEAR_AN_END * scope.spans[gap.column]
    if scope.covered is None or np.abs(scope.covered[:, gap.column] - gap.value).min() <= near:
        yield gap


def next_setpoint(domain: Domain, terms: Terms, inputs: Floats, references: Floats) -> Setpoint:
    """Its ends are the true ends of the range, whatever a drifted sensor gives there. The
    `references` are in the outputs' own units."""
    whole = Scope.asked(domain, Terms(terms.tolerance, range=terms.range))
    return farthest_setpoint(whole, inputs, ratios.logarithms(domain.model, references))


def next_on_loop(domain: Domain, terms: Terms, points: Sequence[Point]) -> Setpoint | None:
    """For a model with a backlash: a preload, then up, then down, as OIML R 60 tests a load cell.
    None once those points are taken."""
    if not (loop := HysteresisLoop.of(domain)):
        return None
    scope = Scope.asked(domain, Terms(terms.tolerance, range=terms.range))
    inputs = np.reshape([point.inputs for point in points], (-1, len(domain.low)))
    references = np.reshape([point.reference for point in points], (-1, len(domain.spans)))
    references = ratios.logarithms(domain.model, references)
    start, end = _bottom_and_top(scope, loop)
    shares = (scope.settings(inputs, references)[:, loop.signal] - start) / (end - start)
    ways = loop.directions(travel) if (travel := Travel.of(domain.model, points)) else shares

    def missing(way: int) -> list[float]:
        levels = (share if way > 0 else 1 - share for share in _ALONG_A_BRANCH)
        return [at for at in levels if not (np.abs(shares - at)[ways == way] < NEAR_AN_END).any()]

    if not (missing(1) or missing(-1)):
        return None
    level = float(not points or shares[-1] < 0.5)
    if points and (way := int(ways[-1])):
        if abs(shares[-1] - (way > 0)) < NEAR_AN_END:  # It turns here.
            way = -way
        level = next((at for at in missing(way) if way * (at - shares[-1]) > 0), float(way > 0))
    gap = Gap("", loop.signal, start + level * (end - start))
    return farthest_setpoint(scope, inputs, references, gap)


def coming(scope: Scope, loop: HysteresisLoop, wanted: Setpoint, direction: int) -> Setpoint:
    """`wanted`, after a point at the end from which it is come to in this direction."""
    gap = Gap("", loop.signal, _bottom_and_top(scope, loop)[direction < 0])
    end = farthest_setpoint(scope, np.array([wanted.inputs]), np.array([wanted.outputs]), gap)
    inputs = np.where(np.arange(len(end.inputs)) == loop.signal, end.inputs, wanted.inputs)
    return replace(wanted, after=(Setpoint(end.outputs, tuple(inputs.tolist())),))


def _bottom_and_top(scope: Scope, loop: HysteresisLoop) -> tuple[float, float]:
    """The signal's settings at the lowest and the highest true value."""
    start, end = (float(side[loop.signal]) for side in scope.ends)
    return (start, end) if loop.signal in scope.led or loop.sign > 0 else (end, start)


def farthest_setpoint(
    scope: Scope, inputs: Floats, references: Floats, gap: Gap | None = None
) -> Setpoint:
    """The one in `scope` that is farthest from every point so far, and fills `gap`."""
    domain, model, channels = scope.domain, scope.domain.model, len(scope.domain.model.channels)
    start, end = (side[:channels] for side in scope.ends)
    size = np.where(end > start, end - start, np.inf)
    taken = (scope.settings(inputs, references)[:, :channels] - start) / size
    taken = np.round(taken * _FINENESS) / _FINENESS
    steps = np.random.default_rng(0).integers(LEVELS, size=(_CANDIDATES, channels))
    levels = np.unique(np.vstack([np.zeros(channels), steps]), axis=0) / (LEVELS - 1)
    if scope.covered is not None:
        levels = (scope.covered - start) / size
    unmoved = levels.copy()
    if gap:
        levels[:, gap.column] = (gap.value - start[gap.column]) / size[gap.column]
    if domain.is_vector:
        levels = _on_a_sphere(levels, domain.carriers[:channels], taken, gap)
    if scope.covered is not None:
        inside = scope.covers(start + levels * (end - start))
        moves = np.abs(levels - unmoved).max(axis=1)
        levels = levels[inside] if inside.any() else unmoved[[moves.argmin()]]
    level = levels[_distances(scope, levels, taken).argmax()]
    settings = np.tile(start + level * (end - start), model.lags)
    place = np.where(np.isin(np.arange(len(settings)), list(scope.led)), domain.low, settings)
    for signal, output in scope.led.items():
        line = np.tile(place, (1000, 1))
        line[:, signal] = ratios.levels(
            model, signal, scope.low[signal], scope.high[signal], len(line)
        )
        place = line[np.abs(domain.continued(line)[0][:, output] - settings[signal]).argmin()]
    outputs = domain.continued(place[None])[0]
    outputs[0, list(scope.led.values())] = settings[list(scope.led)]
    return setpoint(domain, formula.exponentials(model, outputs[0]), place)


def setpoint(domain: Domain, outputs: Floats, inputs: Floats) -> Setpoint:
    wrapped = formula.wrap(domain.model, outputs[None])[0]
    return Setpoint(tuple(wrapped.tolist()), tuple(inputs.tolist()))


def _distances(scope: Scope, levels: Floats, taken: Floats) -> Floats:
    turns = scope.turns[: levels.shape[1]]
    apart = np.abs(levels[:, None] - taken)
    apart[..., turns] = 0.5 - np.abs(apart[..., turns] % 1 - 0.5)
    distances: Floats = (apart**2).sum(axis=2).min(axis=1, initial=np.inf)
    if (
        len(taken) >= 2 ** levels.shape[1]
    ):  # After the corners, since a curve bends along its signal.
        distances += _NEW_LEVEL * apart.min(axis=1)[:, list(scope.led)].sum(axis=1)
    return distances


def _on_a_sphere(levels: Floats, axes: Mask, taken: Floats, gap: Gap | None) -> Floats:
    """Gravity gives a vector sensor no corner of a cube. Each end of each axis comes first."""
    faces = 0.5 + np.vstack([np.eye(axes.sum()), -np.eye(axes.sum())]) / 2
    if gap and axes[gap.column]:
        moved = np.where(axes, 0.5, levels)
        moved[:, gap.column] = levels[:, gap.column]
        return moved
    away = squared_distances(faces, taken[:, axes]).min(axis=1, initial=np.inf)
    arms = levels[:, axes] - 0.5
    lengths = np.linalg.norm(arms, axis=1, keepdims=True)
    moved = levels.copy()
    moved[:, axes] = 0.5 + arms / (2 * lengths).clip(1e-9)
    if away.max() > NEAR_AN_END**2:
        moved[:, axes] = faces[away.argmax()]
    return np.compress(lengths[:, 0] > 0, moved, axis=0)
