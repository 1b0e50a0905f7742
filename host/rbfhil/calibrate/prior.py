"""How a sensor may have drifted, before any point is seen: a sum of shapes of unknown sizes."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from rbfhil.arrays import Floats
from rbfhil.calibrate import ratios
from rbfhil.calibrate.domain import Domain, steady
from rbfhil.calibrate.loop import HysteresisLoop
from rbfhil.calibrate.shift import InputShifts
from rbfhil.calibrate.strips import SimpleTerms
from rbfhil.calibrate.travel import Travel
from rbfhil.calibrate.wiggle import Wiggle
from rbfhil.fitting.process import matern_3_2, squared_distances, squared_exponential
from rbfhil.fitting.spread import evenly
from rbfhil.model.harmonics import harmonic_waves
from rbfhil.model.tolerance import Tolerance

# Each size is drawn evenly in its logarithm, between the knots given. A wider prior passes fewer
# good units that have few points, and a narrower one passes more bad ones.
# In units of the drift as found:
_SHIFTS = (0.02, 1.0)
_BENDS = (0.001, 0.02, 0.1, 0.7)
# In units of the tolerance:
_RIPPLES = (0.002, 0.02, 0.06, 0.13, 0.25, 0.5, 1.0, 5.0)
_OVERTONES = (0.002, 0.03, 0.3, 1.0, 3.0)
_HYSTERESES = (0.002, 0.03, 0.2, 1.5)
# In units of the model's own wiggle. At the first, that is the sensor's true shape:
_WIGGLES = (0.002, 1.0, 1.3, 1.7, 2.3, 3.0, 4.0)
# Points often lie where the model was trained, and is right. So no points clear it of a wiggle of
# up to this many tolerances. More asks for many points of a sensor with a true kink.
_UNCLEARED_WIGGLE = 0.06
# In units of a model's own loop, if it has a backlash:
_LOOP_HEIGHT, _LOOP_SHAPES = 0.5, (0.04, 0.15, 0.5)
# The size of a shape that only points can rule out, in tolerances or, if more, in units of the
# drift. It is large enough that none passes unseen. A bend in the gain has this share of it.
_OPEN, _OPEN_DRIFT, _SECOND_ORDER = 1.5, 0.3, 0.5
# As shares of the range: over what distance a smooth ripple, and a sharp one, changes.
_SMOOTH_LENGTH, _SHARP_LENGTH = 0.3, 0.25
_ACROSS_THE_SIGNAL = 0.3
# The share of a table's corners that the sensor may truly have, and the cells over which it may
# stray from the table's smooth curve.
_TRUE_CORNERS, _CELL_LENGTH = 0.35, 1.0

# These trade time for precision.
_DRAWS = 256
_MOST_INPUTS_TO_SHIFT = 8

# As a share of how far the inputs may go past their range.
_SLOPE_STEP = 0.1
_LARGEST_ZERO = 5.0  # A logarithm. It keeps an absurd point from overflowing.


def never_zero(tolerance: Tolerance, values: Floats, ends: tuple[float, float]) -> Floats:
    """The tolerance at these values of a range. A percentage of the reading alone would vanish,
    but not in the logarithm."""
    if isinstance(tolerance, ratios.RelativeTolerance):
        return tolerance.at(values)
    return tolerance.at(values).clip(0.02 * tolerance.at(ends).max())


class Shapes(NamedTuple):
    """The ways in which one output drifts, at some points. Each array has a row for each."""

    as_found: Floats
    tolerances: Floats
    positions: Floats
    loop: Floats
    """Half of a hysteresis loop, which closes at the ends, and of a backlash, which doesn't."""
    cells: Floats
    """For a table, `TableCurve.cells`. A network has no columns here."""
    terms: dict[str, Floats]
    """The other shapes but for ripples, in groups that each have one size."""

    def changed(self, change: Callable[[Floats], Floats]) -> "Shapes":
        found, tolerances, positions, loop, cells = map(change, self[:-1])
        terms = {name: change(rows) for name, rows in self.terms.items()}
        return Shapes(found, tolerances, positions, loop, cells, terms)


class DriftPrior:
    """For one output, whose points' true values lie between `ends`. With `kinked`, the sensor is
    taken to follow the model's clamping beyond its range."""

    def __init__(
        self, domain: Domain, output: int, tolerance: Tolerance, ends: Floats, kinked: bool
    ) -> None:
        self._domain, self._output, self._tolerance = domain, output, tolerance
        self._ends, self._kinked = ends, kinked
        self._simple = SimpleTerms(domain, output)
        self.wiggle = Wiggle(domain, output, self.tolerances)
        self.own_loop = HysteresisLoop.of(domain)

    def tolerances(self, values: Floats) -> Floats:
        ends = self._domain.least[self._output], self._domain.most[self._output]
        return never_zero(self._tolerance, values, ends)

    def shapes(
        self, inputs: Floats, travel: Travel | None = None, likely: InputShifts | None = None
    ) -> Shapes:
        """With no `likely` shifts of the inputs, any shift is taken to be a small one."""
        domain, output = self._domain, self._output
        if self._kinked:
            found = domain.curve(inputs, travel)
            beyond = np.zeros_like(found)
        else:
            found, beyond = domain.continued(inputs, travel)
        found, span = found[:, output], domain.spans[output]
        # An absurd point must not overflow the squares of these.
        level = ((found - domain.least[output]) / span - 0.5).clip(-10, 10)[:, None]
        where = (domain.fractions(inputs) - 0.5).clip(-10, 10)
        if likely:
            constant, moved, rest = likely.effects(inputs)
            as_found, on_model = found + constant, likely.moved(inputs)
        else:
            slopes = self._slopes(inputs) / span
            moved = np.hstack([slopes, slopes * where[:, : slopes.shape[1]]])
            as_found, on_model, rest = found, inputs, inputs[:, :0]
        others = where * (domain.conditions | domain.periodic)
        where, others = domain.on_circles(inputs, where), domain.on_circles(inputs, others)
        level *= not domain.model.outputs[output].period  # An angle has no gain.
        zeros = self._zeros(inputs, found)
        fourth_sines, fourth_cosines = np.split(domain.harmonic(inputs, 4), 2, axis=1)
        terms = {
            "offset and gain": np.hstack([np.ones_like(level), level]),
            # What an offset or a gain in each input does to the curve, and a slope along it.
            "shifts": np.hstack([moved, where, zeros]),
            "moved features": rest,
            # A gain that changes with the output, or with an input.
            "bends": np.hstack([2 * level**2, 2 * level * others, others**2]),
            "open": np.hstack([self._open_shapes(inputs, level), self._open_zeros(inputs, zeros)]),
            # An angle's next two harmonics. Distorted sines and cosines give the fourth in one
            # phase alone, which eight even points can miss.
            "thirds": domain.harmonic(inputs, 3),
            "fourth sines": fourth_sines,
            "fourth cosines": fourth_cosines,
            # Each unit has a ripple of its own, in any phase, which even points can all miss.
            "the model's harmonics": harmonic_waves(domain.model, inputs, output),
            "beyond the range": beyond[:, [output]],
            "beside the log": self._simple.at(inputs, level[:, 0]) * self._simple.sizes,
        }
        lowest, highest = self._ends
        tolerances = self.tolerances(found.clip(lowest - span, highest + span))
        along = ((found - lowest) / ((highest - lowest) or span)).clip(0, 1)
        loop = np.column_stack([4 * along * (1 - along) * tolerances, tolerances / 4])
        terms["the model's wiggle"] = tolerances[:, None] * self.wiggle.shapes(found)
        if self.own_loop:
            terms |= self._loop_terms(inputs, travel, np.hstack([level, others]), tolerances)
        cells = inputs[:, :0]
        if table := domain.table:
            cells = table.cells(on_model, output)
            terms["the model's harmonics"] = table.waves(inputs, output)
            terms["the table's corners"] = table.departures(on_model)[:, [output]]
        positions = domain.positions(inputs).clip(-10, 10)
        return Shapes(as_found, tolerances, positions, loop, cells, terms)

    def shift_slopes(self, shapes: Shapes) -> Floats:
        """The first of the "shifts": those whose sizes make up one of `InputShifts`."""
        inputs = len(self._domain.low)
        return shapes.terms["shifts"][:, : 2 * inputs * (inputs <= _MOST_INPUTS_TO_SHIFT)]

    def unseen(self, points: Shapes, shapes: Shapes) -> Floats:
        """The least standard uncertainty at `shapes`, in a region's strips."""
        simple = self._simple
        return simple.unseen(*(s.terms["beside the log"] / simple.sizes for s in (points, shapes)))

    def covariances(self, one: Shapes, other: Shapes) -> Floats:
        """(terms and ripples, points of one, points of the other), for sizes of 1."""
        stretch = self._stretch(one.positions.shape[1])
        squares = squared_distances(one.positions * stretch, other.positions * stretch)
        tolerances, in_cells = np.outer(one.tolerances, other.tolerances), []
        if self._domain.table:
            apart = squared_distances(one.cells[:, 1:], other.cells[:, 1:]) / _CELL_LENGTH**2
            in_cells = [np.outer(one.cells[:, 0], other.cells[:, 0]) * matern_3_2(apart)]
        return np.array(
            [
                *(rows @ other.terms[name].T for name, rows in one.terms.items()),
                tolerances * squared_exponential(squares / _SMOOTH_LENGTH**2),
                tolerances * matern_3_2(squares / _SHARP_LENGTH**2),
                *in_cells,
            ]
        )

    @staticmethod
    def variances(shapes: Shapes) -> Floats:
        """The diagonals of `covariances`."""
        ripples = [shapes.tolerances**2] * 2 + list(shapes.cells.T[:1] ** 2)
        return np.array([*((rows**2).sum(axis=1) for rows in shapes.terms.values()), *ripples])

    def draw_sizes(self, shapes: Shapes, drifts: Floats) -> tuple[Floats, Floats]:
        """The variances (draws, terms and ripples) that multiply `covariances`, and those of the
        hysteresis (draws,). They are scaled to the drifts as found."""
        tolerance, largest = shapes.tolerances.mean(), np.sort(np.abs(drifts))[::-1]
        # One wrong point must not set the size of every shape.
        usual = max(min(largest[0], 1.5 * largest[:2][-1]), tolerance)
        shares = iter(evenly(np.zeros(9), np.ones(9), _DRAWS).T)

        def drawn(knots: tuple[float, ...]) -> Floats:
            logs: Floats = np.interp(next(shares), np.linspace(0, 1, len(knots)), np.log(knots))
            return np.exp(logs)

        ripples, is_sharp = drawn(_RIPPLES), next(shares) < 0.5
        has_loop = "shape of the loop" in shapes.terms
        shifts, bends = drawn(_SHIFTS), drawn(_BENDS)
        hystereses = drawn(_LOOP_SHAPES if has_loop else _HYSTERESES)
        uncleared = _UNCLEARED_WIGGLE / max(self.wiggle.size, _UNCLEARED_WIGGLE)
        sizes = {
            "offset and gain": 3 * max(largest[0], tolerance),
            "shifts": usual * shifts,
            "moved features": 1.0,
            "bends": usual * bends,
            "open": max(_OPEN * tolerance, _OPEN_DRIFT * usual),
            "the model's harmonics": 1.0,
            "thirds": tolerance * drawn(_OVERTONES),
            "fourth sines": tolerance * drawn(_OVERTONES),
            "fourth cosines": tolerance * drawn(_OVERTONES),
            "the model's wiggle": drawn(_WIGGLES).clip(uncleared),
            "the table's corners": _TRUE_CORNERS,
            "beyond the range": 1.0,
            "beside the log": 1.0,
            "height of the loop": _LOOP_HEIGHT,
            "shape of the loop": hystereses,
        }
        columns = *(sizes[name] for name in shapes.terms), ripples * ~is_sharp, ripples * is_sharp
        in_cells = [1.0] if self._domain.table else []
        return np.column_stack(np.broadcast_arrays(*columns, *in_cells)) ** 2, hystereses**2

    def _loop_terms(
        self, inputs: Floats, travel: Travel | None, where: Floats, tolerances: Floats
    ) -> dict[str, Floats]:
        """The unit's loop may be higher or lower than the model's, more so in one part of the
        range, and may open sooner or later after a turn. None of that moves its middle."""
        assert self.own_loop
        model = self._domain.unclamped
        own = (steady(model, inputs, travel) - steady(model, inputs))[:, [self._output]]
        half = np.maximum(self.own_loop.heights[self._output] / 2, tolerances)[:, None]
        shapes = half * self.own_loop.shapes(travel or Travel.through(inputs)) * bool(travel)
        changes = 2 * own * where, 4 * own * where[:, :1] ** 2
        return {"height of the loop": own, "shape of the loop": np.hstack([shapes, *changes])}

    def _open_shapes(self, inputs: Floats, level: Floats) -> Floats:
        """What no other shape says anything about, so that only points can: the zero and the gain
        along each condition, with their bends, and an angle's first two harmonics with slopes."""
        domain = self._domain
        along = 2 * (domain.fractions(inputs) - 0.5).clip(-10, 10)[:, domain.conditions]
        gains = 2 * level * (self._output in domain.signals)
        bends = along**2, _SECOND_ORDER * gains * along**2
        harmonics = np.hstack([domain.harmonic(inputs, order) for order in (1, 2)])
        changes = _SECOND_ORDER * (along[:, :, None] * harmonics[:, None]).reshape(len(inputs), -1)
        return np.hstack([along, gains * along, *bends, harmonics, changes])

    def _zeros(self, inputs: Floats, found: Floats) -> Floats:
        """A logarithm sees an offset as a bend at one end. These are the bends from one in the
        output, in a signal that goes by ratios, and in its inverse, as a leak across a resistance
        is. At that end of the points, each is the tolerance there over that in the middle."""
        domain, model = self._domain, self._domain.model
        if not model.outputs[self._output].logarithmic:
            return inputs[:, :0]
        lowest, highest = self._ends
        low, middle, high = self.tolerances(np.array([lowest, (lowest + highest) / 2, highest]))
        shapes, sizes = [lowest - found], np.array([low, low, high]) / middle
        signal = domain.signals.get(self._output)
        if signal is not None and ratios.logged_inputs(model)[signal]:
            decades = np.log(domain.high[signal] / domain.low[signal])
            power = decades / domain.effects[signal, self._output]
            shapes += [power * (lowest - found), power * (found - highest)]
        return np.asarray(
            np.exp(np.column_stack(shapes).clip(max=_LARGEST_ZERO)) * sizes[: len(shapes)]
        )

    def _open_zeros(self, inputs: Floats, zeros: Floats) -> Floats:
        """Such an offset, and its slope and its bend along each condition, as a dark current's."""
        along = 2 * (self._domain.fractions(inputs) - 0.5).clip(-10, 10)[:, self._domain.conditions]
        return np.hstack([zeros, *(zeros * each[:, None] for each in (*along.T, *along.T**2))])

    def _slopes(self, inputs: Floats) -> Floats:
        """The output's change for a whole range of each input, at the slope that it has here."""
        domain = self._domain
        if inputs.shape[1] > _MOST_INPUTS_TO_SHIFT:
            return inputs[:, :0]
        model = domain.model
        low, high, start, end = ratios.input_logarithms(model, [*domain.reach, *model.input_range])
        sizes = _SLOPE_STEP * np.minimum(start - low, high - end)
        near = np.clip(ratios.input_logarithms(model, inputs), low + sizes, high - sizes)
        rows = np.vstack([near + step for step in (*np.diag(sizes), *np.diag(-sizes))])
        rows = ratios.input_exponentials(model, rows)
        up, down = domain.continued(rows)[0][:, self._output].reshape(2, len(sizes), -1)
        slopes: Floats = (up - down).T * (end - start) / np.where(sizes > 0, 2 * sizes, np.inf)
        return slopes

    def _stretch(self, coordinates: int) -> Floats:
        """How fast a ripple changes along each coordinate. It mostly follows the signal, so points
        at one level and several temperatures say little about the levels in between."""
        if (signal := self._domain.signals.get(self._output)) is None:
            return np.full(coordinates, coordinates**-0.5)
        stretch = np.full(coordinates, _ACROSS_THE_SIGNAL * max(coordinates - 1, 1) ** -0.5)
        stretch[np.sum(~self._domain.periodic[:signal])] = 1
        return stretch
