"""A model's range as a calibration sees it: where points lie in it, and what lies just beyond."""

from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from rbfhil.arrays import Floats, Mask
from rbfhil.calibrate import ratios
from rbfhil.calibrate.travel import Travel
from rbfhil.exact.prediction import predict
from rbfhil.fitting.spread import evenly, on_a_grid
from rbfhil.model import formula
from rbfhil.model.covered import over_region
from rbfhil.model.harmonics import highest_order
from rbfhil.model.model import Model, Output

if TYPE_CHECKING:
    from rbfhil.calibrate.table.curve import TableCurve

SAME_PLACE = 0.02
"""Points this near, as a share of every range, are repeats. More would hide real steps."""

REACH = 0.2
"""Drift pushes raw readings past the range. Beyond this share, the model's shape is a guess."""

# An input is the signal if all the others together move the output by less than this share of it.
_MOST_CROSS_SENSITIVITY = 0.5
_SWEEP = np.linspace(0, 1, 129)
_MAIN_EFFECT = 0.25
_SPARE = 0.05  # Of an output's range.
_FINE_STEPS = 400
_FLOAT32_STEP = 1e-7
_NEWTON_STEPS, _NEWTON_STEP, _SOLVED = 8, 1e-4, 1e-3  # The last two are shares of a range.
_GRID_STEPS = {1: 161, 2: 23, 3: 9}
_SCATTERED, _OVERSHOOT = 1024, 0.1  # For more inputs. Errors are often largest on a face.


class Domain:
    """The inputs for which a model is meant, and its curve continued a little past them. Of a
    logarithmic output it takes and gives the logarithm."""

    def __init__(self, model: Model, signal: int | None = None) -> None:
        """`signal` is the input that carries the one output, if that is known."""
        self.model, self._known_signal = model, signal
        self.low, self.high = model.input_range
        self.periodic = np.array([bool(item.period) for item in model.inputs])
        start, end = self._ends = ratios.input_logarithms(model, model.input_range)
        sweeps = ((start + end) / 2 + np.outer(_SWEEP - 0.5, step) for step in np.diag(end - start))
        self._sweeps = [steady(model, ratios.input_exponentials(model, rows)) for rows in sweeps]
        """Along each input, while the others stay in the middle."""
        self.effects = np.ptp(self._sweeps, axis=1)
        """How far each of those moves each output, (inputs, outputs)."""
        reached = steady(model, self.covered)
        if not model.region:
            reached = np.vstack([*self._sweeps, reached])
        self.least, self.most = reached.min(axis=0), reached.max(axis=0)
        """Each output's range: the one that the model states, as far as it reaches it."""
        for index, output in enumerate(map(Output.in_logarithms, model.outputs)):
            low, high = self.least[index], self.most[index]
            if output.min is not None and output.max is not None and not output.period:
                margin = SAME_PLACE * (high - low)
                if low - margin <= output.min < high:
                    self.least[index] = output.min
                if low < output.max <= high + margin:
                    self.most[index] = output.max

    @cached_property
    def covered(self) -> Floats:
        """`spread`, within the model's region, unless no steady state lies there."""
        spread = self.spread()
        rows = over_region(self.model, spread, (self.low, self.high))
        return rows if len(rows) else spread

    @cached_property
    def spans(self) -> Floats:
        """Of each output. A constant one has only its own size to go by."""
        sizes = np.abs(self.most).clip(np.finfo(np.float32).tiny)
        spans: Floats = np.where(self.most > self.least, self.most - self.least, sizes)
        return spans

    @cached_property
    def spans_in_units(self) -> Floats:
        least, most = formula.exponentials(self.model, np.array([self.least, self.most]))
        return np.where(
            ratios.logged_outputs(self.model) & (most > least), most - least, self.spans
        )

    def spans_at(self, true_values: Floats) -> Floats:
        """In the outputs' own units, as these values are: `spans`, of which a small share is a
        small step from there."""
        return self.spans * ratios.sizes(self.model, true_values)

    @cached_property
    def directions(self) -> list[tuple[int, int, float]]:
        """An input, an output, and 1 if that only rises along it or -1 if it only falls. A small
        dependence, such as on the temperature, may well drift through zero, and is left out."""
        found = []
        for index, output in np.argwhere(self.effects > _MAIN_EFFECT * self.spans).tolist():
            sign = float(np.sign(self._sweeps[index][-1, output] - self._sweeps[index][0, output]))
            is_angle = self.model.outputs[output].period
            if sign and not is_angle and self.keeps_direction(self.model, index, output, sign):
                found.append((index, output, sign))
        return found

    def keeps_direction(self, model: Model, index: int, output: int, sign: float) -> bool:
        values = sign * np.array([steady(model, *each)[:, output] for each in sweeps(model, index)])
        fallen = np.maximum.accumulate(values, axis=1) - values
        return bool(fallen.max() <= _FLOAT32_STEP * self.spans[output])

    @cached_property
    def signals(self) -> dict[int, int]:
        """For each output that has one, the input that it mostly follows, such as a bridge's
        millivolts. That input's range then moves with the drift, while the output's stays."""
        if self._known_signal is not None:
            return {0: self._known_signal}
        signals = {}
        for output, column in enumerate(self.effects.T):
            chief = int(column.argmax())
            ends = abs(self._sweeps[chief][-1, output] - self._sweeps[chief][0, output])
            others = column.sum() - ends  # Counts the chief's own turning back too.
            if others < _MOST_CROSS_SENSITIVITY * ends and not (
                self.model.is_series or self.periodic[chief] or self.model.outputs[output].period
            ):
                signals[output] = chief
        return signals

    @cached_property
    def room(self) -> float:
        """How far the signal's range goes past the output's, as a share of that. A typical unit's
        model has room, for the sake of other units."""
        model, signal = self.model, self.signals.get(0)
        names = [item.name for item in model.inputs]
        is_plain = [each.input for each in model.features] in ([], names) and not model.keeps_state
        if signal is None or len(model.outputs) > 1 or not is_plain or model.region:
            return 0.0
        ends = np.sort([steady(model, line[[0, -1]])[:, 0] for line in lines(model, signal)])
        spare = self.least[0] - ends[:, 0].max(), ends[:, 1].min() - self.most[0]
        return float(max(spare) / self.spans[0]) if min(spare) > 0 else 0.0  # Or it is just off.

    @property
    def room_in_units(self) -> float:
        """The same, as a share of the output's range in its own unit."""
        if not self.model.outputs[0].logarithmic:
            return self.room
        ends = np.exp(self.most[0] + np.array([0, self.room * self.spans[0]]))
        return float(np.ptp(ends) / self.spans_in_units[0])

    @property
    def spare_signal(self) -> int | None:
        """The signal, if it has more room than training on one unit leaves."""
        return self.signals[0] if self.room > _SPARE else None

    @property
    def is_vector(self) -> bool:
        """Whether it senses several quantities at once, as an accelerometer does."""
        return len(self.model.outputs) > 1 and int(self._sensing.sum()) > 1

    @property
    def carriers(self) -> Mask:
        """The inputs that carry what is measured."""
        return self._sensing if self.is_vector else self._are_signals

    @property
    def conditions(self) -> Mask:
        """The other inputs, such as the temperature, but for angles. Along each, the reading may
        drift in a way of its own."""
        conditions: Mask = ~(self.carriers | self.periodic)
        return conditions

    @property
    def minor_channels(self) -> Mask:
        """Those that can't be carrying what is measured, even where no signal stands out."""
        effects = self.effects.reshape(self.model.lags, -1, len(self.spans)).sum(axis=0)
        minor: Mask = (effects < _MOST_CROSS_SENSITIVITY * effects.max(axis=0)).all(axis=1)
        return minor

    @property
    def _are_signals(self) -> Mask:
        return np.isin(np.arange(len(self.low)), list(self.signals.values()))

    @cached_property
    def _sensing(self) -> Mask:
        """The signals, and the inputs with a main effect on an output that has none."""
        mixed = [index not in self.signals for index in range(len(self.spans))]
        is_main = self.effects > _MAIN_EFFECT * self.spans
        sensing: Mask = self._are_signals | is_main[:, mixed].any(axis=1)
        return sensing

    @cached_property
    def reach(self) -> tuple[Floats, Floats]:
        """How far the inputs may be taken: a fifth of their range, or of an output's."""
        ends = np.array([np.abs(sweep[[1, -1]] - sweep[[0, -2]]) for sweep in self._sweeps])
        steepness = (ends / self.spans / _SWEEP[1]).max(axis=2).clip(1)
        model, (start, end) = self.model, self._ends
        below, above = REACH * (end - start) / steepness.T
        may_vanish = formula.logged_inputs(model) & ~ratios.logged_inputs(model)
        below = np.where(may_vanish, below.clip(max=self.low / 2), below)
        wider = np.array([start - below * ~self.periodic, end + above * ~self.periodic])
        low, high = ratios.input_exponentials(model, wider)
        return low, high

    def fractions(self, inputs: Floats) -> Floats:
        """Raw inputs with 0 at each `min` and 1 at each `max`. An input with no range is 0."""
        (start, end), rows = self._ends, ratios.input_logarithms(self.model, inputs)
        return np.asarray((rows - start) / np.where(end > start, end - start, np.inf))

    def positions(self, inputs: Floats) -> Floats:
        """`fractions`, with a signal's blended with its output's, so steep parts are long too."""
        where = self.fractions(inputs)
        shares = (steady(self.model, inputs) - self.least) / self.spans
        for signal, output in {signal: output for output, signal in self.signals.items()}.items():
            rises = self._sweeps[signal][-1, output] > self._sweeps[signal][0, output]
            level = shares[:, output] if rises else 1 - shares[:, output]
            where[:, signal] = (where[:, signal] + level) / 2
        return self.on_circles(inputs, where)

    def on_circles(self, inputs: Floats, columns: Floats) -> Floats:
        """`columns`, with each periodic input's replaced by two that have no seam."""
        return np.hstack([columns[:, ~self.periodic], self.harmonic(inputs, 1) / 2])

    def harmonic(self, inputs: Floats, order: int) -> Floats:
        """The sines and then the cosines of the periodic inputs, at `order` cycles to a turn."""
        periods = np.array([item.period for item in self.model.inputs if item.period], float)
        angles = 2 * np.pi * order * inputs[:, self.periodic] / periods
        return np.hstack([np.sin(angles), np.cos(angles)])

    def unwrapped(self, inputs: Floats, references: Floats) -> Floats:
        """With each angle moved by whole turns to where the model's curve is."""
        if not self.model.wraps:
            return references
        curve = steady(self.model, inputs)
        for index, output in enumerate(self.model.outputs):
            if output.period:  # Or errors of about half a turn would fall on both sides.
                turns = (references - curve)[:, index] / output.period
                mean = np.angle(np.exp(2j * np.pi * turns).mean()) / (2 * np.pi)
                curve[:, index] += mean * output.period
        return curve + formula.difference(self.model, references, curve)

    @cached_property
    def table(self) -> "TableCurve | None":
        """If the model is a table, the smooth curve that it stands for."""
        if not self.model.is_table:
            return None
        from rbfhil.calibrate.table.curve import TableCurve  # Slow to load.

        return TableCurve.of(self.model)

    def curve(self, inputs: Floats, travel: Travel | None = None) -> Floats:
        """`steady`, but without a table's corners and rounding, which no sensor has."""
        return self.table.held(inputs) if self.table else steady(self.model, inputs, travel)

    def continued(self, inputs: Floats, travel: Travel | None = None) -> tuple[Floats, Floats]:
        """The model's outputs without the kink that it has at the edge of its range, and how
        uncertain they are.

        Beyond the edge they are the mean of two guesses: a parabola through the last of the curve,
        and the Gaussians left unclamped.
        """
        if self.table:
            return self.table.continued(inputs, self.reach)
        outputs = steady(self.model, inputs)
        uncertainty = np.zeros_like(outputs)
        near = np.clip(inputs, *self.reach)
        edge = np.clip(inputs, self.low, self.high)
        if (beyond := (near != edge).any(axis=1)).any():
            near, edge = near[beyond], edge[beyond]
            past, end = ratios.input_logarithms(self.model, [near, edge])
            within = ratios.input_exponentials(
                self.model, np.vstack([2 * end - past, 3 * end - 2 * past])
            )
            rows = np.vstack([near, edge, within])
            clamped, at_edge, back, far_back = np.split(steady(self.model, rows), 4)
            parabola = 3 * at_edge - 3 * back + far_back
            unclamped = steady(self.unclamped, near)
            outputs[beyond] += (parabola + unclamped) / 2 - clamped
            uncertainty[beyond] = (parabola - unclamped) / 2
        if travel:  # A backlash meets the edge of its range at other readings than its input.
            outputs = steady(self.unclamped, inputs, travel)
        return outputs, uncertainty

    @cached_property
    def unclamped(self) -> Model:
        return replace(self.model, region=()).with_range(*self.reach)

    @cached_property
    def feature_spans(self) -> Floats:
        """Of what the network sees, as far as the inputs may be taken."""
        if not self.model.is_table:
            return np.asarray(np.ptp(self.unclamped.without_stages().input_range, axis=0))
        ends = formula.features(self.model, np.array(self.reach))  # It may have no room for knots.
        return np.where(self.periodic, 1.0, np.ptp(ends, axis=0))

    def inputs_for(self, inputs: Floats, wanted: Floats, free: Mask) -> tuple[Floats, Mask]:
        """`inputs`, with the `free` ones moved by Newton's method until the curve gives what is
        `wanted` of the outputs that they carry. Also the rows for which that succeeded."""
        outputs = [output for output, signal in self.signals.items() if free[signal]]
        if self.is_vector and (free == self.carriers).all():
            outputs = list(range(len(self.spans)))
        if not outputs:
            return inputs, np.ones(len(inputs), bool)

        def miss(rows: Floats) -> Floats:
            return np.asarray(((self.continued(rows)[0] - wanted) / self.spans)[:, outputs])

        steps = self.steps(_NEWTON_STEP)[free]
        for _ in range(_NEWTON_STEPS):
            here = miss(inputs)
            slopes = np.stack([miss(self.moved(inputs, step)) - here for step in steps], axis=2)
            amounts = np.linalg.pinv(np.nan_to_num(slopes)) @ here[..., None]
            nearer = self.moved(inputs, -amounts[..., 0] @ steps)
            inputs = np.where(free, nearer.clip(*self.reach), inputs)
        return inputs, np.abs(miss(inputs)).max(axis=1) <= _SOLVED

    def steps(self, share: float | Floats) -> Floats:
        """For `moved`: a row for each input, with this share of its range."""
        return np.diag(share * (self._ends[1] - self._ends[0]))

    def moved(self, inputs: Floats, steps: Floats) -> Floats:
        """An input that goes by ratios takes its steps in the logarithm."""
        if not self.model.exponentiates:
            return inputs + steps
        logged = ratios.logged_inputs(self.model)
        return np.where(logged, inputs * np.exp(steps.clip(-50, 50)), inputs + steps)

    def spread(self, low: Floats | None = None, high: Floats | None = None) -> Floats:
        """Raw inputs all over a box, with its faces and corners, closer where it is steep."""
        low, high = self.low if low is None else low, self.high if high is None else high
        box, steps = (np.zeros(len(low)), np.ones(len(low))), _GRID_STEPS.get(len(low))
        may_ripple = highest_order(self.model) > 1 or (self.model.is_table and self.periodic.any())
        if may_ripple:  # A grid would beat against that.
            steps = None
        shares = on_a_grid(*box, steps) if steps else evenly(*box, _SCATTERED, _OVERSHOOT)
        for index, sweep in enumerate(self._sweeps):
            rises = np.abs(np.diff(sweep, axis=0, prepend=sweep[:1])).cumsum(axis=0)
            length = _SWEEP + (rises / np.where(rises[-1] > 0, rises[-1], 1)).mean(axis=1)
            shares[:, index] = np.interp(shares[:, index] * length[-1], length, _SWEEP)
        return ratios.between(self.model, low, high, shares)


def lines(model: Model, index: int) -> Floats:
    """(3, steps, inputs), along one input: through the range's middle, and on opposite edges."""
    low, high = model.input_range
    rows = np.repeat([[low], [(low + high) / 2], [high]], _FINE_STEPS, axis=1)
    rows[:, :, index] = ratios.levels(model, index, low[index], high[index], _FINE_STEPS)
    return rows


def sweeps(model: Model, index: int) -> list[tuple[Floats, Travel | None]]:
    """The `lines`. Along an input with a backlash, each is there twice: rising, and falling."""
    name, rows = model.inputs[index].name, lines(model, index)
    if not any(each.chain.travel for each in model.features if each.input == name):
        return [(line, None) for line in rows]
    return [
        (line, Travel.through(line[np.full(len(line), far)], line[np.full(len(line), near)], line))
        for line in rows
        for far, near in ((-1, 0), (0, -1))
    ]


def steady_features(model: Model, inputs: Floats, travel: Travel | None = None) -> Floats:
    """With no `travel` to these inputs, a backlash is in the middle of its loop."""
    return travel.features(model) if travel else formula.features(model, inputs, starts=True)


def steady(model: Model, inputs: Floats, travel: Travel | None = None) -> Floats:
    """The formula's outputs once any filter has come to rest. An angle is not wrapped, so that the
    curve has no jump, and a logarithmic output is left in its logarithm."""
    network = model.without_stages()
    outputs = formula.evaluate(network, steady_features(model, inputs, travel))
    return outputs + formula.followed(model, inputs) if model.wraps else outputs


def steady_readings(model: Model, inputs: Floats, travel: Travel | None = None) -> Floats:
    """`steady`, with every output in its own unit."""
    return formula.exponentials(model, steady(model, inputs, travel))


def indications(model: Model, inputs: Floats, travel: Travel | None = None) -> Floats:
    """What the device shows once any filter has come to rest, in its own arithmetic."""
    if travel and not model.needs_sample_period:
        return predict(model, travel.path, starts=travel.starts).outputs[travel.rows]
    at_rest = predict(model, inputs, starts=True).outputs
    if travel:  # No few samples leave a backlash on a branch and a filter at rest.
        return at_rest + steady_readings(model, inputs, travel) - steady_readings(model, inputs)
    return at_rest


def in_range(model: Model, inputs: Floats, travel: Travel | None = None) -> Mask:
    """Whether the device flags none of those `indications`."""
    if not (travel and model.needs_travel):
        return predict(model, inputs, starts=True).in_range
    inside = predict(model.without_stages(), travel.features(model), "float32").in_range
    return inside & travel.is_known(model)


def errors_of(
    model: Model, inputs: Floats, true_values: Floats, travel: Travel | None = None
) -> Floats:
    """An output that overflowed is as wrong as can be. NaN would pass every comparison."""
    errors = formula.difference(model, indications(model, inputs, travel), true_values)
    return np.nan_to_num(errors, nan=float(np.finfo(np.float32).max))
