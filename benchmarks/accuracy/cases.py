"""The awkward logs that the trainer's rules exist for, each with a truth that it is not told."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from scipy.signal import lfilter

from benchmarks.accuracy import designs
from benchmarks.accuracy.sensors import SENSORS, Log, Sensor
from rbfhil.arrays import Floats
from support import hysteresis

_PROBES = 600
_CELSIUS = (-10.0, 60.0)
_SMOOTH = [each for each in SENSORS if each.name != "kinked gauge"]

Readings = tuple[Floats, Floats]
"""Inputs and targets."""
Rng = np.random.Generator


@dataclass(frozen=True, eq=False)
class Case:
    log: Readings
    truth: Readings
    """With no noise, over what the log covers."""
    new: Readings
    """Further readings there, with the log's noise."""
    options: dict[str, Any] = field(default_factory=dict)
    states_more: bool = False
    """Whether the stated error rightly has more in it than the new readings, such as a lag."""

    @classmethod
    def of(cls, log: Log) -> "Case":
        truth = log.truth_inputs.reshape(log.truth.size, -1), log.truth.ravel()
        return cls((log.inputs, log.targets), truth, (log.new_inputs, log.new_targets))


class _Rig:
    """A random sensor with random noise. Points are shares of its range, and of a temperature's."""

    def __init__(self, rng: Rng) -> None:
        self.rng, self.noise = rng, 10 ** rng.uniform(-4, -2.8)
        self.sensor: Sensor = _SMOOTH[rng.integers(len(_SMOOTH))]
        self.span = self.sensor.high - self.sensor.low

    def exact(self, points: Floats) -> Readings:
        points = points.reshape(len(points), -1)
        values = self.sensor.low + self.span * points[:, 0]
        celsius = np.interp(points[:, 1], (0, 1), _CELSIUS) if points.shape[1] > 1 else None
        return self.sensor.at(values, celsius), values

    def read(self, points: Floats) -> Readings:
        """The reference is nominal, so the noise is in the inputs."""
        inputs, values = self.exact(points)
        signal = np.ptp(self.exact(np.array([0.0, 1.0]))[0])
        deviations = np.array([self.noise * signal, 0.05])[: inputs.shape[1]]
        return inputs + self.rng.normal(0, 1, inputs.shape) * deviations, values

    def case(self, points: Floats, covered: Floats | None = None) -> Case:
        if covered is None:
            covered = self.rng.uniform(points.min(0), points.max(0), (_PROBES, *points.shape[1:]))
        return Case(self.read(points), self.exact(covered), self.read(covered))


def _of_law(law: Callable[[Floats], Floats], inputs: Floats, noise: Any, rng: Rng) -> Case:
    """With the noise in the target."""
    probes = rng.uniform(inputs.min(axis=0), inputs.max(axis=0), (_PROBES, *inputs.shape[1:]))

    def read(points: Floats) -> Readings:
        return points, law(points) + noise * rng.normal(0, 1, law(points).shape)

    return Case(read(inputs), (probes, law(probes)), read(probes))


def _even(rng: Rng, fewest: int, most: int) -> Floats:
    return np.linspace(0, 1, rng.integers(fewest, most + 1))


def _grid(outer: Floats, inner: Floats) -> Floats:
    return np.array([(first, second) for first in outer for second in inner])


def grid_by_temperature(rng: Rng) -> Case:
    points = _grid(_even(rng, 3, 5), _even(rng, 5, 8))[:, ::-1]
    return _Rig(rng).case(points.repeat(rng.integers(3, 9), axis=0))


def grid_by_setpoint(rng: Rng) -> Case:
    points = _grid(_even(rng, 5, 8), _even(rng, 3, 5) ** rng.choice([1, 0.3]))
    return _Rig(rng).case(points.repeat(rng.integers(3, 9), axis=0))


def small_grid(rng: Rng) -> Case:
    return _Rig(rng).case(_grid(_even(rng, 4, 6), _even(rng, 3, 3)))


def sweeps_at_three_temperatures(rng: Rng) -> Case:
    return _Rig(rng).case(_grid(_even(rng, 3, 3), _even(rng, 40, 120))[:, ::-1])


def one_sweep_in_time_order(rng: Rng) -> Case:
    rig = _Rig(rng)
    rig.noise = 1e-3
    return rig.case(_even(rng, 600, 1000))


def one_factor_at_a_time(rng: Rng) -> Case:
    """Scored on its two arms."""

    def arms(along: Floats) -> Floats:
        return np.vstack([_grid(along, np.array([0.5])), _grid(np.array([0.1]), along)])

    return _Rig(rng).case(arms(_even(rng, 15, 80)), arms(rng.random(_PROBES // 2)))


def sweeps_and_their_corners(rng: Rng) -> Case:
    """The same with a sweep at zero, scored on the whole box, as older firmware would use it."""
    along = _even(rng, 60, 200)
    return _Rig(rng).case(np.vstack([_grid(along, np.array([0.5])), _grid(np.zeros(1), along)]))


def grid_of_five_inputs(rng: Rng) -> Case:
    law = designs.drifting_sensor(5, rng)
    rows, probes = map(law.inputs_at, designs.grid(5, rng))
    log, new = ((x, law.truth(x) + rng.normal(0, 3e-4, len(x))) for x in (rows, probes))
    return Case(log, (probes, law.truth(probes)), new)


def setpoints_and_a_ramp_at_zero(rng: Rng) -> Case:
    """Scored between the setpoints."""
    setpoints = _grid(_even(rng, 5, 11).repeat(10), np.array([0.5]))
    points = np.vstack([setpoints, _grid(np.zeros(1), _even(rng, 100, 200))])
    return _Rig(rng).case(points, _grid(rng.random(_PROBES), np.array([0.5])))


def just_past_the_ends(rng: Rng) -> Case:
    """Scored 1% beyond its range, where it is flagged."""
    return _Rig(rng).case(_even(rng, 20, 80), np.array([-0.01, 1.01]))


def grid_with_a_wide_gap(rng: Rng) -> Case:
    """A cell's voltage falls away between its two lowest setpoints."""
    rig = _Rig(rng)
    rig.sensor, rig.span = next(each for each in SENSORS if each.name == "lithium cell"), 1
    return rig.case(_grid(_even(rng, 5, 9), _even(rng, 4, 5)))


def ramp_at_each_setpoint(rng: Rng) -> Case:
    return _Rig(rng).case(_grid(_even(rng, 5, 7), _even(rng, 30, 80)))


def warm_up_at_each_setpoint(rng: Rng) -> Case:
    """The chamber starts cold each time, and nears its temperature ever more slowly."""
    return _Rig(rng).case(_grid(_even(rng, 5, 7), -np.expm1(-6 * _even(rng, 30, 80))))


def several_outputs(rng: Rng) -> Case:
    count = rng.integers(2, 4)
    waves, phases = rng.uniform(-3, 3, (2, count)), rng.uniform(0, 6, count)
    inputs, noise = rng.random((rng.integers(60, 200), 2)), 10 ** rng.uniform(-2.5, -1.5, count)
    return _of_law(lambda x: np.sin(x @ waves + phases), inputs, noise, rng)


def slip_in_a_table(rng: Rng) -> Case:
    rig = _Rig(rng)
    case = rig.case(_even(rng, 10, 30))
    case.log[1][rng.integers(2, len(case.log[1]) - 2)] += rig.span * 10 ** rng.uniform(-1.5, -0.5)
    return case


def stray_readings(rng: Rng) -> Case:
    case = _Rig(rng).case(_even(rng, 5, 9).repeat(rng.integers(4, 12)))
    inputs, targets = case.log
    targets[rng.integers(len(targets))] += rng.uniform(0.02, 0.2) * np.ptp(targets)
    inputs[rng.integers(len(inputs))] += rng.uniform(0.005, 0.02) * np.ptp(inputs)
    return case


def spikes(rng: Rng) -> Case:
    case = _of_law(lambda x: np.sin(5 * x), rng.random(rng.integers(100, 300)), 0.02, rng)
    case.log[1][::40] += rng.normal(0, 4, len(case.log[1][::40]))
    return case


def _lagging(rng: Rng) -> Readings:
    """Setpoints, and what a slow sensor feels of them."""
    readings = rng.integers(20, 60)
    setpoints, step = _even(rng, 5, 8).repeat(readings), rng.uniform(10, 14) / readings
    return setpoints, lfilter([step], [1, step - 1], setpoints)


def unsettled_rows(rng: Rng) -> Case:
    rig, (setpoints, felt) = _Rig(rng), _lagging(rng)
    return replace(rig.case(setpoints), log=(rig.read(felt)[0], rig.exact(setpoints)[1]))


def rows_in_transit(rng: Rng) -> Case:
    """The reference is read on the way too, and lags the sensor a little."""
    rig, (setpoints, felt) = _Rig(rng), _lagging(rng)
    late = felt - 0.05 * np.diff(felt, prepend=0)
    case = replace(rig.case(setpoints), log=(rig.read(felt)[0], rig.exact(late)[1]))
    return replace(case, states_more=True)


def clipped_converter(rng: Rng) -> Case:
    case = _Rig(rng).case(_even(rng, 20, 60), rng.uniform(0, 0.7, _PROBES))
    signal = case.log[0][:, 0]
    signal[int(0.8 * len(signal)) :] = signal[int(0.8 * len(signal))]
    return case


def long_dwell(rng: Rng) -> Case:
    inputs = np.r_[np.linspace(0, 1, 80), 1 + rng.normal(0, 0.01, 3000)]
    case = _of_law(lambda x: np.sin(9 * x), inputs, 0.02, rng)
    case.log[1][80:] += np.linspace(0, 0.1, 3000)
    return case


def warming_room(rng: Rng) -> Case:
    """The room's temperature is logged, and has no effect."""
    case = _Rig(rng).case(_even(rng, 7, 12).repeat(5))
    log = np.c_[case.log[0], np.linspace(21, 24, len(case.log[1]))], case.log[1]
    truth, new = ((np.c_[x, rng.uniform(21, 24, len(x))], y) for x, y in (case.truth, case.new))
    return Case(log, truth, new)


def short_exact_table(rng: Rng) -> Case:
    rig = _Rig(rng)
    rig.noise = 0
    return rig.case(_even(rng, 3, 6))


def typed_table(rng: Rng) -> Case:
    """Scored on its own rows, which are what its user tries first."""
    inputs = _even(rng, 4, 6)
    rows = inputs, np.cumsum(rng.uniform(0.2, 1, len(inputs)) ** 2).round(2)
    return Case(rows, rows, rows, states_more=True)


def short_noisy_table(rng: Rng) -> Case:
    return _of_law(lambda x: x + 0.3 * x**2, _even(rng, 5, 14), 0.02, rng)


def edge_in_a_table(rng: Rng) -> Case:
    edge = rng.uniform(0.3, 0.7)
    return _of_law(lambda x: np.tanh(40 * (x - edge)), _even(rng, 10, 24), 0.003, rng)


def saturating(rng: Rng) -> Case:
    knee = rng.uniform(0.4, 0.8)
    return _of_law(lambda x: np.minimum(x, knee), _even(rng, 5, 12).repeat(4), 1e-3, rng)


def decades(rng: Rng) -> Case:
    """A thermistor's resistance."""
    rig = _Rig(rng)
    rig.sensor = Sensor("thermistor", -30, 130, lambda c: np.exp(3950 / (c + 273.15) - 4))
    rig.span, rig.noise = 160, 1e-6
    return rig.case(_even(rng, 8, 70))


def gas_over_decades(rng: Rng) -> Case:
    """A power law, whose noise is a share of the reading."""
    power, noise = rng.uniform(0.4, 0.8), 10 ** rng.uniform(-3, -2)
    values, probes = (1000 ** rng.random(count) for count in (150, _PROBES))
    log, new = ((x**-power * rng.normal(1, noise, len(x)), x) for x in (values, probes))
    return Case(log, (probes**-power, probes), new)


def narrow_peak(rng: Rng) -> Case:
    at = rng.uniform(0.2, 0.8)
    inputs = _even(rng, 150, 250)
    return _of_law(lambda x: 2 * x + np.exp(-(((x - at) / 0.012) ** 2)), inputs, 0.01, rng)


def noisy_plateau(rng: Rng) -> Case:
    return _of_law(lambda x: np.tanh(12 * x), _even(rng, 60, 150), 0.02, rng)


def two_short_sweeps(rng: Rng) -> Case:
    """Scored on the sweeps, which lie far apart."""
    log, new = (np.r_[x, 9 + x] for x in (_even(rng, 20, 40), rng.random(_PROBES)))
    readings = ((x, np.sin(5 * x) + rng.normal(0, 0.005, len(x))) for x in (log, new))
    return Case(next(readings), (new, np.sin(5 * new)), next(readings))


def few_rows_of_many_inputs(rng: Rng) -> Case:
    slopes = rng.normal(0, 1, rng.integers(2, 7))
    return _of_law(lambda x: x @ slopes, rng.random((rng.integers(14, 40), len(slopes))), 0.5, rng)


def noisy_plane(rng: Rng) -> Case:
    return _of_law(lambda x: x @ [1, -2, 0.5], rng.random((rng.integers(50, 300), 3)), 0.1, rng)


def coarse_converter(rng: Rng) -> Case:
    """A ramp through a dozen counts."""
    values, gain = np.linspace(0, 1, rng.integers(60, 150)), rng.uniform(8, 16)
    probes = rng.random(_PROBES)
    log, new = ((np.rint(gain * x + rng.normal(0, 0.05, len(x))), x) for x in (values, probes))
    return Case(log, (gain * probes, probes), new)


def setpoints_a_decade_apart(rng: Rng) -> Case:
    values = np.repeat(10.0 ** np.arange(rng.integers(4, 7)), 6)
    probes = values.max() ** rng.random(_PROBES)
    log, new = ((x * rng.normal(1, 0.002, len(x)), np.log10(x)) for x in (values, probes))
    return Case(log, (probes, np.log10(probes)), new)


def crowded_setpoints(rng: Rng) -> Case:
    """Most of them at one end of the signal's range."""
    rig = _Rig(rng)
    rig.sensor, rig.span = Sensor("photoresistor", 1, 100, lambda lux: 1 - lux**-0.7), 99
    return rig.case(_even(rng, 4, 8).repeat(2))


def skewed_inputs(rng: Rng) -> Case:
    """Saturating in both, with most of the range empty. Scored where the rows fall."""
    log, new = (rng.lognormal(0, 0.5, (count, 2)) for count in (150, _PROBES))
    truth, later = (np.tanh(x[:, 0] - 1) - np.tanh(x[:, 1] - 1) for x in (log, new))
    noisy = (each + rng.normal(0, 0.05, len(each)) for each in (truth, later))
    return Case((log, next(noisy)), (new, later), (new, next(noisy)), {"linear": False})


def oblique_ridge(rng: Rng) -> Case:
    direction = rng.uniform(1, 2, 6) * rng.choice([-1, 1], 6)
    return _of_law(lambda x: np.tanh((x - 0.5) @ direction * 2), rng.random((400, 6)), 0.03, rng)


def hysteresis_loop(rng: Rng) -> Case:
    """Setpoints up and down, on a load cell that was taken to its full load beforehand."""
    cell = hysteresis.LAWS["Dahl"](rng)
    courses = np.r_[0, 100, hysteresis.setpoints(21, 2)], hysteresis.wandering(rng, 3)
    logs = cell.log(courses[0], rng), replace(cell, noise=0).log(courses[1], rng)
    log, truth, new = ((each["counts"], each["kg"]) for each in (*logs, cell.log(courses[1], rng)))
    return Case((log[0][2:], log[1][2:]), truth, new, {"filters": "auto"}, states_more=True)


def lagging_law(rng: Rng) -> Case:
    """The product of two inputs, each felt with the same lag."""
    gain = 1 / rng.uniform(5, 25)

    def run() -> Readings:
        inputs = rng.uniform(-1, 1, (100, 2)).repeat(12, axis=0)
        felt = inputs[0] + lfilter([gain], [1, gain - 1], inputs - inputs[0], axis=0)
        return inputs, felt.prod(axis=1)

    (inputs, targets), (later, truth) = run(), run()
    log, new = (
        (x, y + rng.normal(0, 0.01, len(y))) for x, y in [(inputs, targets), (later, truth)]
    )
    return Case(log, (later, truth), new, {"filters": "auto"})


def drifting_log(rng: Rng) -> Case:
    """Slow inputs, and a slow error that no input explains. The new readings follow in time."""
    walks = lfilter([0.25], [1, -0.97], rng.normal(0, 1, (1000, 4)), axis=0)
    inputs, drift = walks[:, :3], 0.15 * walks[:, 3] + rng.normal(0, 0.02, 1000)
    truth = np.tanh(inputs[:, 0]) + 0.5 * inputs[:, 1]
    (x, later_x), (y, later_y) = np.split(inputs, 2), np.split(truth + drift, 2)
    return Case((x, y), (later_x, truth[500:]), (later_x, later_y))


def scattered_rows(rng: Rng) -> Case:
    """The next readings lie a little beyond the outermost."""
    return _Rig(rng).case(rng.random(rng.integers(40, 200)), rng.random(_PROBES))


def power_law(rng: Rng) -> Case:
    rig, power = _Rig(rng), rng.choice([-2, -1, -0.7, 0.5, 2, 4])
    rig.sensor, rig.span = Sensor("power law", 1, 5, lambda value: value**power), 4
    return rig.case(_even(rng, 5, 12))


def several_units(rng: Rng) -> Case:
    along, count = _even(rng, 6, 30), rng.integers(4, 7)
    case = _of_law(lambda x: x**2, np.tile(along, count), 1e-3, rng)
    units = np.arange(count).repeat(len(along))
    case.log[1][:] += rng.normal(0, 0.02, count)[units]
    case.new[1][:] += rng.normal(0, 0.02, _PROBES)
    return replace(case, options={"groups": units})


def begun_in_a_change(rng: Rng) -> Case:
    """The logger was started just after a step, which the target had yet to follow."""
    gain = 1 / rng.uniform(10, 30)

    def run(before: float) -> Readings:
        inputs = np.r_[1.0, rng.uniform(-1, 1, 39)].repeat(25)
        felt = before + lfilter([gain], [1, gain - 1], inputs - before)
        return inputs, felt + 0.3 * felt**2

    (inputs, targets), (later, truth) = run(-1), run(1)
    log, new = (
        (x, y + rng.normal(0, 0.01, len(y))) for x, y in [(inputs, targets), (later, truth)]
    )
    return Case(log, (later, truth), new, {"filters": "auto"})


def outputs_of_different_inputs(rng: Rng) -> Case:
    def law(x: Floats) -> Floats:
        return np.c_[np.log(x[:, 0] + 0.1), np.sin(waves * x[:, 1]), x[:, 0] + 2 * x[:, 1]]

    waves, inputs = rng.uniform(10, 15), rng.random((rng.integers(150, 300), 2))
    return _of_law(law, inputs, 10 ** rng.uniform(-3, -2.5, 3), rng)


def code_in_a_weak_input(rng: Rng) -> Case:
    """A thermometer reads 85 now and then, as a DS18B20 does after a reset."""
    inputs = rng.uniform([0, 10], [1, 40], (rng.integers(100, 400), 2))
    case = _of_law(lambda x: np.exp(x[:, 0]) + x[:, 1] / 200, inputs, 0.01, rng)
    case.log[0][rng.choice(len(inputs), 3), 1] = 85
    return case


def knock_in_a_sweep(rng: Rng) -> Case:
    case = _of_law(np.exp, _even(rng, 400, 800), 0.003, rng)
    ticks = np.arange(rng.integers(8, 20))
    knock = np.exp(-3 * ticks / len(ticks)) * np.cos(rng.choice([0, 0.6, 2]) * ticks)
    case.log[1][rng.integers(50, 350) + ticks] += rng.uniform(0.2, 1) * knock
    return case


def stuck_reference(rng: Rng) -> Case:
    """It holds its last value for a while, early in the second of three sweeps."""
    inputs = _grid(_even(rng, 3, 3), _even(rng, 200, 300))[:, ::-1]
    case = _of_law(lambda x: np.exp(x[:, 0]) + x[:, 1] / 5, inputs, 1e-3, rng)
    start = len(inputs) // 3 + rng.integers(0, 10)
    case.log[1][start : start + 25] = case.log[1][start]
    return case


def narrow_dip_among_inputs(rng: Rng) -> Case:
    """Along the first of three, in rows that fell at random. Scored on those."""
    inputs, at = rng.random((600, 3)), rng.uniform(0.2, 0.8)
    truth = inputs.sum(axis=1) - np.exp(-(((inputs[:, 0] - at) / 0.008) ** 2))
    log, new = ((inputs, truth + rng.normal(0, 0.01, len(truth))) for _ in range(2))
    return Case(log, (inputs, truth), new)


def spiky_converter(rng: Rng) -> Case:
    """One reading in eight is far off, in the log and ever after."""

    def read(levels: Floats) -> Readings:
        spiked = rng.laplace(0, 60, len(levels)) * (rng.random(len(levels)) < 1 / 8)
        return np.rint(100 + 15 * levels + rng.normal(0, 2, len(levels)) + spiked), levels

    log, new = (read(rng.integers(0, 256, 6000).astype(float)) for _ in range(2))
    return Case(log, (100 + 15 * new[1], new[1]), new)


def sweep_for_a_tolerance(rng: Rng) -> Case:
    rig = _Rig(rng)
    tolerance = rig.span * rig.noise * rng.uniform(8, 30)
    return replace(rig.case(np.linspace(0, 1, 120)), options={"tolerance": tolerance})


def table_of_a_divider(rng: Rng) -> Case:
    """From a thermistor's data sheet, in steps of 10 °C."""
    beta = rng.uniform(3000, 4500)

    def read(celsius: Floats) -> Readings:
        coldness = 1 / (celsius + 273.15) - 1 / 298.15
        return np.round(4095 / (1 + np.exp(-beta * coldness)), 1), celsius

    between = read(rng.uniform(-40, 120, _PROBES))
    return Case(read(np.arange(-40.0, 121, 10)), between, between)


def setpoints_on_whole_counts(rng: Rng) -> Case:
    gain = rng.integers(2, 8)
    held, values = np.repeat(np.linspace(0, 100, 21), 10), rng.uniform(0, 100, _PROBES)
    between = np.rint(gain * values), values
    return Case((gain * held, held), between, between, {"tolerance": 1 / gain})


CASES: tuple[Callable[[Rng], Case], ...] = (
    grid_by_temperature,
    grid_by_setpoint,
    small_grid,
    sweeps_at_three_temperatures,
    one_sweep_in_time_order,
    one_factor_at_a_time,
    several_outputs,
    slip_in_a_table,
    stray_readings,
    spikes,
    unsettled_rows,
    rows_in_transit,
    clipped_converter,
    long_dwell,
    warming_room,
    short_exact_table,
    short_noisy_table,
    edge_in_a_table,
    saturating,
    decades,
    narrow_peak,
    noisy_plateau,
    two_short_sweeps,
    few_rows_of_many_inputs,
    noisy_plane,
    drifting_log,
    several_units,
    coarse_converter,
    setpoints_a_decade_apart,
    oblique_ridge,
    lagging_law,
    scattered_rows,
    power_law,
    typed_table,
    skewed_inputs,
    ramp_at_each_setpoint,
    grid_with_a_wide_gap,
    warm_up_at_each_setpoint,
    crowded_setpoints,
    sweeps_and_their_corners,
    grid_of_five_inputs,
    just_past_the_ends,
    begun_in_a_change,
    outputs_of_different_inputs,
    code_in_a_weak_input,
    knock_in_a_sweep,
    stuck_reference,
    narrow_dip_among_inputs,
    spiky_converter,
    setpoints_and_a_ramp_at_zero,
    gas_over_decades,
    hysteresis_loop,
    sweep_for_a_tolerance,
    setpoints_on_whole_counts,
    table_of_a_divider,
)


def cases(each: int, seed: int) -> Iterator[tuple[str, Case]]:
    """`each` of every kind, with the kind's name."""
    for number, kind in enumerate(CASES):
        for draw in range(each):
            yield kind.__name__.replace("_", " "), kind(np.random.default_rng([seed, number, draw]))
