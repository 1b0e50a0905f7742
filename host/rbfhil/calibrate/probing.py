"""The raw inputs at which a scope is judged, and the range that they bear out."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from rbfhil.arrays import Floats, Mask, spaced
from rbfhil.calibrate import ratios
from rbfhil.calibrate.domain import SAME_PLACE, errors_of, steady
from rbfhil.calibrate.loop import HysteresisLoop, Way
from rbfhil.calibrate.ranges import in_units
from rbfhil.calibrate.record import Interval
from rbfhil.calibrate.scope import ON_A_LIMIT, WHOLE_TURN, Scope
from rbfhil.calibrate.travel import Travel
from rbfhil.fitting.places import nearest
from rbfhil.model.covered import is_covered, over_region
from rbfhil.model.knots import lattice
from rbfhil.model.model import Model

# How much faster than on average a signal may change at an end. Beyond that, less is stated.
_STEEPEST = 8
_MOST_EDGE_PROBES = 96
_HULL_PROBES = 768
_NEWTON_STEPS = 4
_OWN_PROBES, _MOST_LINES, _MOST_ON_A_LINE = 1200, 81, 161
_MOST_TABLE_PROBES = 400  # Trades time for how near together a table's worst places are kept.

Truth = Callable[[Floats], Floats]
"""The best estimate of the true outputs, for rows of raw inputs."""


def probes_over(scope: Scope, model: Model, truth: Truth, points: Floats) -> Floats:
    """Raw inputs all over the scope, and right on its edges, where the error is often largest.
    They keep to the model's region."""
    spread = scope.domain.spread(scope.low, scope.high)
    if scope.hull is not None and scope.is_hull_alone:
        around = np.random.default_rng(1).choice(spread, _HULL_PROBES)
        spread = np.where(scope.turns, around, _blends(scope, truth, scope.hull))
    some = points[:: 1 + len(points) // len(spread)]
    spread = over_region(model, spread, (scope.low, scope.high))
    inputs = np.vstack([spread, some]).clip(scope.low, scope.high)
    if not len(inputs := inputs[is_covered(model, inputs)]):
        return inputs
    excess = scope.excess(truth(inputs))
    inside = excess <= 0
    if inside.all() or not inside.any():
        return inputs[excess <= ON_A_LIMIT]
    edges = _edges(scope, truth, inputs, excess)
    probes = np.vstack([inputs[inside], edges[is_covered(model, edges)]])
    if (signal := scope.domain.spare_signal) is None:
        return probes
    # The spread is over the readings of every unit, and few of them may be this one's.
    own = _along_own_curve(scope, truth, probes, spread, signal)
    return np.vstack([probes, own[scope.excess(truth(own)) <= 0]])


def probes_of_table(
    scope: Scope,
    table: Model,
    probes: Floats,
    truth: Truth,
    allowed: Callable[[Floats], Floats],
) -> Floats:
    """A table errs most at its knots and midway between them, which `probes` over the scope may
    all miss. These are the worst such places: for each output, one beside each of some probes."""
    rows = lattice(table, scope.low, scope.high)
    true = truth(rows)
    inside = are_within(scope, probes, rows, true) & is_covered(table, rows)
    if not (rows := rows[inside]).size:
        return rows
    errors = np.abs(errors_of(table, rows, true[inside]))
    shares = errors / allowed(true[inside]).clip(np.finfo(np.float32).tiny)
    where = scope.domain.positions
    beside = nearest(where(rows), where(probes[spaced(len(probes), _MOST_TABLE_PROBES)]))
    orders = (np.argsort(-each) for each in shares.T)
    worst = [order[np.unique(beside[order], return_index=True)[1]] for order in orders]
    return np.take(rows, np.unique(np.concatenate(worst)), axis=0)


def are_within(scope: Scope, probes: Floats, inputs: Floats, true_values: Floats) -> Mask:
    """Whether each row is in the scope. If that is a hull alone, its `probes` show where."""
    inside = scope.holds(inputs, true_values)
    if not scope.is_hull_alone or (~scope.turns).sum() < 2:
        return inside
    from scipy.spatial import Delaunay  # Slow to load, and few runs need it.

    corners, rows = (scope.domain.fractions(each)[:, ~scope.turns] for each in (probes, inputs))
    return np.asarray(inside & (Delaunay(corners, qhull_options="QJ").find_simplex(rows) >= 0))


def probes_round(
    loop: HysteresisLoop,
    scope: Scope,
    model: Model,
    truth: Callable[[Floats, Travel], Floats],
    points: Travel,
) -> Travel:
    """`probes_over` both branches of a loop, and across it, where the sensor turns back midway."""

    def branch(way: Way) -> Travel:
        return way(probes_over(scope, model, lambda rows: truth(rows, way(rows)), points.inputs))

    branches = [branch(way) for way in loop.ways(points)]
    across = Travel.joined([loop.turned_back(each, points) for each in branches])
    if len(across.rows):
        across = across[scope.excess(truth(across.inputs, across)) <= 0]
    return Travel.joined([*branches, across])


def _along_own_curve(
    scope: Scope, truth: Truth, probes: Floats, spread: Floats, signal: int
) -> Floats:
    """Lines along the signal, as far as the `probes` go, and closer where the truth is steep."""
    starts = np.unique(np.where(np.arange(spread.shape[1]) == signal, 0, spread), axis=0)
    starts = starts[spaced(len(starts), _MOST_LINES)]
    shares = np.linspace(0, 1, min(_OWN_PROBES // len(starts), _MOST_ON_A_LINE))
    lines = starts[:, None].repeat(len(shares), axis=1)
    model = scope.domain.model
    reached = ratios.input_logarithms(model, probes)[:, signal]
    along = reached.min() + shares * np.ptp(reached)
    lines[..., signal] = np.exp(along) if ratios.logged_inputs(model)[signal] else along
    for line in lines:
        true = truth(line)[:, 0].clip(scope.least[0], scope.most[0])
        length = shares + np.abs(np.diff(true, prepend=true[0])).cumsum() / scope.domain.spans[0]
        line[:, signal] = np.interp(shares * length[-1], length, line[:, signal])
    return lines.reshape(-1, spread.shape[1])


def grown(scope: Scope, margins: Floats) -> Scope:
    """Where an output's limit lies among the inputs is itself uncertain, and the model may
    have a kink just past it. So the probes go further than what is stated, by a row of `margins`
    below and one above."""
    domain, signals, (below, above) = scope.domain, list(scope.led), margins
    shares = np.zeros(len(scope.low))
    shares[signals] = (_STEEPEST * margins.max(axis=0) / domain.spans)[list(scope.led.values())]
    play = domain.steps(shares.clip(max=SAME_PLACE)).diagonal()
    low, high = domain.moved(scope.low, -play), domain.moved(scope.high, play)
    low[signals], high[signals] = np.clip([low, high], *domain.reach)[:, signals]
    return replace(scope, low=low, high=high, least=scope.least - below, most=scope.most + above)


def stated_range(
    scope: Scope, probes: Floats, true_values: Floats, margins: Floats
) -> tuple[Interval, ...]:
    """The range as it is printed, from the probes of the grown scope. A signal's own limits
    are left out where its output's say it all."""
    domain, model = scope.domain, scope.domain.model
    intervals = []
    for index, output in enumerate(model.outputs):
        limits = scope.least[index], scope.most[index]
        values = true_values[:, index]
        below, above = margins[:, index].clip(max=np.ptp(values) / 2)
        reached = values.min() + below, values.max() - above
        near, measured = (
            2 * ON_A_LIMIT * domain.spans[index],
            _measured(scope, index, probes, values),
        )
        gaps = values.min() - limits[0], limits[1] - values.max()
        low, high = (
            limit if abs(limit - end) <= near or (is_measured and gap <= near) else end
            for limit, end, gap, is_measured in zip(limits, reached, gaps, measured, strict=True)
        )
        if output.period:
            low, high = _arc(output.period_start, output.period, values, reached)
        low, high = in_units(output, low, high)
        intervals.append(Interval(output.name, output.unit, low, high, output.logarithmic))
    inner, wider = probes[scope.excess(true_values) < -ON_A_LIMIT], grown(scope, margins)
    for index, item in enumerate(model.channels):
        ends, probed = ((each.low[index], each.high[index]) for each in (scope, wider))
        cuts = len(model.inputs) > 1 and np.isin(inner[:, index], probed).any()
        if cuts or index not in scope.led:
            low, high = map(float, ends)
            by_ratios = bool(ratios.logged_inputs(model)[index])
            intervals.append(Interval(item.name, item.unit, low, high, by_ratios))
    return tuple(intervals)


def _measured(scope: Scope, output: int, probes: Floats, values: Floats) -> tuple[bool, bool]:
    """Whether the probes take in the signal of the points at an output's low end, and at its high
    end. Such an end needs no margin, for which a curve that is flat there would have no room."""
    signal = next((each for each, led in scope.led.items() if led == output), None)
    if signal is None:
        return False, False
    low, high = (end[signal] for end in scope.domain.reach)
    below, above = bool(scope.low[signal] > low), bool(scope.high[signal] < high)
    rises = probes[values.argmax(), signal] > probes[values.argmin(), signal]
    return (below, above) if rises else (above, below)


def _blends(scope: Scope, truth: Truth, points: Floats) -> Floats:
    """Raw inputs all over the convex hull of the points' settings, mostly near its faces."""
    rng, distinct = np.random.default_rng(0), np.unique(points, axis=0)
    chosen = rng.integers(len(distinct), size=(_HULL_PROBES, points.shape[1] + 1))
    shares = rng.dirichlet(np.full(chosen.shape[1], 0.5), _HULL_PROBES)
    inputs, wanted = (
        np.einsum("pk,pkd->pd", shares, rows[chosen]) for rows in (distinct, truth(distinct))
    )
    if scope.magnitude:
        wanted *= scope.magnitude / np.linalg.norm(wanted, axis=1, keepdims=True).clip(1e-30)
    # The sensors are not linear, so Newton's method moves them to the blend of the true values.
    model, moved = scope.domain.model, np.flatnonzero(scope.domain.carriers)
    start, end = ratios.input_logarithms(model, [scope.low, scope.high])
    steps, stepped = np.diag(ON_A_LIMIT * (end - start))[moved], scope.domain.moved
    for _ in range(_NEWTON_STEPS * bool(len(moved))):
        here = steady(model, inputs)
        slopes = np.stack([steady(model, stepped(inputs, each)) - here for each in steps], axis=2)
        amounts = np.linalg.pinv(slopes) @ (wanted - truth(inputs))[..., None]
        inputs = stepped(inputs, amounts[..., 0] @ steps).clip(scope.low, scope.high)
    return np.asarray(inputs)


def _edges(scope: Scope, truth: Truth, inputs: Floats, excess: Floats) -> Floats:
    """Between each near probe outside and the nearest one inside, by false position."""
    where = scope.domain.positions(inputs)
    inner, outer = np.flatnonzero(excess <= 0), np.flatnonzero(excess > 0)
    outer = outer[np.argsort(excess[outer])[:_MOST_EDGE_PROBES]]
    inner = inner[nearest(where[outer], where[inner])]
    start, end, below, above = inputs[inner], inputs[outer], excess[inner], excess[outer]
    for _ in range(4):
        middle = start + (below / (below - above))[:, None] * (end - start)
        there = scope.excess(truth(middle))
        out = there > 0
        start, below = np.where(out[:, None], start, middle), np.where(out, below, there)
        end, above = np.where(out[:, None], middle, end), np.where(out, there, above)
    found = middle[np.abs(there) <= ON_A_LIMIT]
    distinct = np.unique(scope.domain.fractions(found).round(3), axis=0, return_index=True)[1]
    return np.take(found, distinct, axis=0)


def _arc(
    start: float, period: float, angles: Floats, ends: tuple[float, float]
) -> tuple[float, float]:
    """A whole turn, or the part between `ends`. One that crosses the seam ends past the period."""
    if np.ptp(angles) >= WHOLE_TURN * period:
        return start, start + period
    turns = (ends[0] - start) // period * period
    return ends[0] - turns, ends[1] - turns
