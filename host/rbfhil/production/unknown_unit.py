"""What points buy with no family: `calibrate`'s own verdict, on simulated units."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from rbfhil.arrays import Floats
from rbfhil.calibrate import ratios
from rbfhil.calibrate.decision import decide
from rbfhil.calibrate.measurement import tolerances_of
from rbfhil.calibrate.prior import DriftPrior
from rbfhil.calibrate.record import Assessment, Check, Point, Terms
from rbfhil.calibrate.survey import FITTED_CURVE
from rbfhil.calibrate.wording import percent
from rbfhil.model import formula
from rbfhil.model.tolerance import allowed_at
from rbfhil.production.layout import Layouts
from rbfhil.production.offers import SAFE, UNSETTLED, WANTED, Offer
from rbfhil.production.order import Route
from rbfhil.production.settings import SettingSpace

# In tolerances. Each unit's are drawn between these, evenly in the logarithm.
_DRIFTS, _NOISES = (2.0, 12.0), (0.02, 0.1)
# As a share of the output's span: a loose tolerance does not make a sensor any worse than this.
_MOST_DRIFT = 0.08
# The prior's shapes that a unit has: of the first order, and of the second.
_STRAIGHT, _BENT = ("offset and gain", "shifts"), ("bends", "open")
# As a share of a unit's drift: the most that its bends are, and that times their number. Sensors
# with many ways to bend have little of each, or no model would have room for them.
_MOST_BEND, _ALL_BENDS = 0.3, 1.2

# These trade time for precision. No more are judged once it is plain how the points fare.
_UNITS, _BATCH = 72, 12
# Of the logarithm of the bound: at this many standard deviations from the tolerance, it is plain.
_PLAIN = 3.5
# More points no longer help if so many offers have not lowered the bound by this share.
_PATIENCE, _WORTHWHILE = 5, 0.03
_MOST_POINTS = 60


class _Trial(NamedTuple):
    check: Check
    findings: Assessment

    @property
    def bound(self) -> float:
        results = self.findings.results
        return max((each.as_left or each.as_found).bound_share for each in results)


class SimulatedUnits:
    """The members of the model's family if it has one, and else the model's curve with drifts."""

    def __init__(self, space: SettingSpace, terms: Terms) -> None:
        self._space, domain = space, space.domain
        stated = tolerances_of(space.model, terms)
        self._tolerances = [*map(ratios.relative_tolerance, space.model.outputs, stated)]
        ends = np.transpose(space.ends)
        self.priors = [
            DriftPrior(domain, output, tolerance, ends[output], kinked=False)
            for output, tolerance in enumerate(self._tolerances)
        ]
        rng = np.random.default_rng(0)
        drifts, self._noises = (np.geomspace(*ends, _UNITS) for ends in (_DRIFTS, _NOISES))
        drifts, self._noises = rng.permutation(drifts), rng.permutation(self._noises)
        allowed = self._allowed(space.at(space.sample))
        self._amounts = []
        """For each output, (shapes, units)."""
        for output, (straight, bent) in enumerate(self._shapes(space.sample)):
            sizes = (drifts * allowed[:, output].mean()).clip(0, _MOST_DRIFT * domain.spans[output])
            bend = min(_MOST_BEND, _ALL_BENDS / max(bent.any(axis=0).sum(), 1))
            parts = []
            for shapes, share in (straight, 1.0), (bent, 0.0 if space.is_turned else bend):
                amounts = rng.normal(size=(shapes.shape[1], _UNITS))
                parts.append(share * sizes * amounts / np.abs(shapes @ amounts).max(0).clip(1e-30))
            self._amounts.append(np.vstack(parts))

    @property
    def description(self) -> str:
        if family := self._space.model.family:
            return f"the family's {len(family.ordinary)} ordinary units, each judged on its own"
        bends = "no" if self._space.is_turned else "lesser"
        return (
            f"units that are off by {_DRIFTS[0]:g} to {_DRIFTS[1]:g} tolerances in their offsets, "
            f"gains and slopes along each input, with {bends} bends, noise of up to "
            f"{_NOISES[1]:.0%} of the tolerance and no hysteresis"
        )

    def points(self, unit: int, settings: Floats) -> list[Point]:
        space, rng = self._space, np.random.default_rng([1, unit])
        if space.model.family:
            inputs, true, noises = self._of_member(unit, settings)
        else:
            inputs, true, noises = self._of_drifted(unit, settings)
        inputs = np.where([item.is_count for item in space.model.inputs], np.rint(inputs), inputs)
        read = formula.wrap(space.model, true + noises * rng.normal(size=true.shape))
        unsettled = UNSETTLED * self._allowed(true)
        read = formula.exponentials(space.model, read)
        sizes = ratios.sizes(space.model, read)
        columns = inputs, read, unsettled * sizes, noises * sizes
        rows = (map(tuple, each.tolist()) for each in columns)
        return [
            Point(raw, value, unsettled=left, scatter=noise)
            for raw, value, left, noise in zip(*rows, strict=True)
        ]

    def _of_drifted(self, unit: int, settings: Floats) -> tuple[Floats, Floats, Floats]:
        """The raw inputs, the true values, and the standard deviation of the noise in those."""
        space, felt = self._space, settings.copy()

        def drift(inputs: Floats) -> Floats:
            pairs = zip(self._shapes(inputs), self._amounts, strict=True)
            return np.column_stack(
                [np.hstack(shapes) @ amounts[:, unit] for shapes, amounts in pairs]
            )

        inputs = space.inputs_for(settings)[0]
        for _ in range(2):
            felt[:, : space.outputs] = settings[:, : space.outputs] - drift(inputs)
            inputs = space.inputs_for(felt, inputs)[0]
        true = space.domain.continued(inputs)[0] + drift(inputs)
        return inputs, true, self._noises[unit] * self._allowed(true)

    def _of_member(self, unit: int, settings: Floats) -> tuple[Floats, Floats, Floats]:
        model = self._space.model
        family = model.family
        assert family
        deviations = family.deviations[[not member.odd for member in family.members]]
        table = family.typical + deviations[unit % len(deviations)]
        signals = family.raw(family.signals(table, settings))
        inputs = np.insert(settings[:, 1:], model.column(family.signal), signals, axis=1)
        inputs = inputs.clip(*self._space.domain.reach)  # A logarithm has no value below that.
        noises = family.signals(family.scatter, settings) / family.slopes(table, settings)
        return inputs, settings[:, :1], np.abs(noises)[:, None]

    def _shapes(self, inputs: Floats) -> Iterator[list[Floats]]:
        for prior in self.priors:
            terms = prior.shapes(inputs).terms
            yield [np.hstack([terms[name] for name in names]) for names in (_STRAIGHT, _BENT)]

    def _allowed(self, settings: Floats) -> Floats:
        return allowed_at(self._tolerances, settings[:, : self._space.outputs])


def unknown_offers(
    space: SettingSpace, terms: Terms, units: SimulatedUnits, layouts: Layouts, route: Route
) -> Iterator[Offer]:
    """From the fewest points that could do, for as long as more help."""
    bounds: list[float] = []
    count, was_enough = min(layouts.fewest - 1, layouts.most), False
    most_units = _UNITS
    while count <= min(max(_MOST_POINTS, 2 * layouts.fewest), layouts.most):
        settings = layouts.best(count)
        trials = _trials(space, terms, units, route.through(settings), most_units)
        share = float(np.mean([trial.check.finding == "passed" for trial in trials]))
        bounds.append(float(np.median([trial.bound for trial in trials])))
        obstacle, is_lasting = _obstacle(trials)
        if count >= min(layouts.fewest, layouts.most):
            yield Offer(
                settings, share, bounds[-1], obstacle, has_spare=was_enough or share < WANTED
            )
            before = min(bounds[:-_PATIENCE], default=np.inf)
            if is_lasting or (share < WANTED and min(bounds) > (1 - _WORTHWHILE) * before):
                return
        if was_enough and share >= SAFE and count >= layouts.fewest:
            most_units = 2 * _BATCH  # The plan is found. The rest only show what more would buy.
        was_enough = share >= WANTED
        count += 1 if share > 0.5 or count < layouts.fewest else max(count // 6, 1)


def _trials(
    space: SettingSpace, terms: Terms, units: SimulatedUnits, settings: Floats, most: int
) -> list[_Trial]:
    trials: list[_Trial] = []
    for unit in range(most):
        decision = decide(space.model, units.points(unit, settings), terms)
        trials.append(_Trial(decision.check, decision.findings))
        if len(trials) % _BATCH == 0:
            misses = sum(trial.check.finding != "passed" for trial in trials)
            logs = np.log([max(trial.bound, 1e-9) for trial in trials])
            is_safe = len(trials) > _BATCH and logs.mean() + _PLAIN * logs.std() < 0
            if misses > (1 - WANTED) * _UNITS or (is_safe and not misses):
                break
    return trials


def _obstacle(trials: list[_Trial]) -> tuple[str, bool]:
    """What stops the usual one of those that don't pass, and whether it would at any points."""
    stopped = sorted((t for t in trials if t.check.finding != "passed"), key=lambda t: t.bound)
    if not stopped:
        return "", False
    trial = stopped[len(stopped) // 2]
    result = max(trial.findings.results, key=lambda r: (r.as_left or r.as_found).bound_share)
    budget, allowed = result.budget, float(result.tolerance.at(result.budget.at))
    lasting = [each for each in budget.components if each.source != FITTED_CURVE]
    floor = 2 * math.hypot(*(each.uncertainty for each in lasting))
    is_lasting = len(stopped) == len(trials) and floor >= allowed
    largest = max(lasting, key=lambda each: each.uncertainty, default=None)
    if largest and result.tolerance.constant and largest.uncertainty > allowed / 4:
        share = percent(2 * largest.uncertainty / allowed)
        return (
            f"One uncertainty alone takes {share} of the tolerance: {largest.source}.",
            is_lasting,
        )
    return f"Of one that did not pass, `calibrate` would say: {trial.check.reasons[0]}", is_lasting
