"""The points that say most about a unit of a known family, for each number of them.

All but one are chosen to leave the least uncertainty, by Fedorov's exchange. The spare one goes
where it would most often show a shape that the family doesn't have.
"""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from rbfhil.arrays import Floats, spaced
from rbfhil.calibrate import ratios
from rbfhil.calibrate.decision import decide
from rbfhil.calibrate.domain import Domain
from rbfhil.calibrate.family_fit import (
    SPARE,
    beyond_family,
    ends_asked,
    prior_for,
    settings_of,
    signal_of,
)
from rbfhil.calibrate.kinship import FamilyPrior, Kinship
from rbfhil.calibrate.measurement import FEWEST_PLACES, tolerances_of
from rbfhil.calibrate.record import Point, Terms
from rbfhil.calibrate.scope import NEAR_AN_END, Scope
from rbfhil.calibrate.survey import FITTED_CURVE, shares_of
from rbfhil.errors import InputError
from rbfhil.fitting import tables
from rbfhil.fitting.process import squared_distances, squared_exponential
from rbfhil.model import formula
from rbfhil.model.model import Model
from rbfhil.production.offers import UNSETTLED, WANTED, Offer

# Points are chosen among this many levels of the true value, alone or with conditions, and of each.
_LEVELS_ALONE, _LEVELS, _CONDITION_LEVELS = 17, 9, 5
_ROUNDING = 0.03  # Of a range: how far a level may move to be a round number. An end has half.
_MOST_POINTS, _MEMBERS_TRIED = 30, 9
_PATIENCE = 6  # Further points that must all fail to help, before the search ends.
# A further level of a condition costs a soak, so it must lower the uncertainty by this share.
_LEVEL_COST = 0.08
# An end of a range with no point near it counts as this much more uncertainty. Past the last point
# a unit's own faults grow fastest, and nothing would show them.
_OPEN_END_COST = 0.3
# The prior's own share of each polynomial term, over the members cubed. It keeps the choice from
# resting on an accident of a small family.
_SHRINKAGE = 10.0
# The shapes that the spare point looks for: their size in tolerances, and length in ranges.
_BENDS, _BEND_SIZE, _BEND_LENGTH = 150, 3.0, 0.4
_NOTICED = 3.5  # Standard deviations: about where `Kinship` calls a unit unlike.
_MUCH = 0.25  # Of the tolerance, for a standard deviation. With its band, it takes nearly all.


def family_offers(model: Model, terms: Terms) -> Iterator[Offer]:
    """One for each number of points, from the fewest, for as long as more of them help."""
    family = terms.family
    assert family
    if (signal := signal_of(family, model)) is None:
        raise InputError("the model's family has other inputs or outputs than the model")
    asked = Scope.asked(Domain(model, signal), terms)
    if why := beyond_family(family, asked, signal, np.array(family.ends)):
        raise InputError(f"{why} State less with --range, or plan with --no-family")
    tolerance = ratios.relative_tolerance(model.outputs[0], tolerances_of(model, terms)[0])
    prior = prior_for(family, tolerance)
    design = _Design(prior, *np.clip(ends_asked(asked, signal), *family.ends))
    best, since = np.inf, 0
    for points in range(FEWEST_PLACES, 1 + min(_MOST_POINTS, len(design.candidates))):
        if since >= _PATIENCE:
            return
        offer = _offer(model, terms, prior, signal, design.with_spare(points - 1))
        best, since = (offer.bound, 0) if offer.bound < 0.97 * best else (best, since + 1)
        yield offer


def _offer(model: Model, terms: Terms, prior: FamilyPrior, signal: int, settings: Floats) -> Offer:
    """By the very verdict that a unit gets, for a member with about the usual difference. Where the
    model can hardly follow a unit, that varies by chance, and several members are tried."""
    order = np.argsort(np.linalg.norm(prior.members / prior.allowed, axis=1))
    tried = prior.typical + prior.members[order[spaced(len(order), _MEMBERS_TRIED)]]
    offer, miss = _offer_to(tried[len(tried) // 2], model, terms, prior, signal, settings)
    if miss < _MUCH / 2 or offer.pass_share < WANTED:
        return offer
    shares = [_offer_to(t, model, terms, prior, signal, settings)[0].pass_share for t in tried]
    what = "entries" if model.is_table else "centers"
    words = f"The model has too few {what} to follow every unit: train it with more --{what}."
    return replace(offer, pass_share=float(np.mean(shares)), obstacle=words, is_family_thin=False)


def _offer_to(
    table: Floats, model: Model, terms: Terms, prior: FamilyPrior, signal: int, settings: Floats
) -> tuple[Offer, float]:
    """Also how far the adjusted model misses that member's curve, in tolerances."""
    family = prior.family
    inputs = np.insert(settings[:, 1:], signal, family.raw(family.signals(table, settings)), axis=1)
    inputs = inputs.clip(*Domain(model, signal).reach)  # A logarithm has no value below that.
    scatters = family.signals(family.scatter, settings) / np.abs(family.slopes(table, settings))
    true = formula.exponentials(model, settings[:, 0])
    scatters *= ratios.sizes(model, true)
    allowed = tolerances_of(model, terms)[0].at(true)
    points = [
        Point(tuple(row), (value,), unsettled=(UNSETTLED * limit,), scatter=(scatter,))
        for row, value, limit, scatter in zip(
            inputs.tolist(), true.tolist(), allowed, scatters, strict=True
        )
    ]
    decision = decide(model, points, terms)
    curve, probes = decision.survey.measurement.family_curve, decision.survey.probes
    if curve is None or probes is None:
        return Offer(settings, 0.0, np.inf, " ".join(decision.reasons)), 0.0
    sources = {each.name: each.uncertainties for each in probes.contributions[0]}
    of_family, limits = sources.pop(FITTED_CURVE) / curve.widening, probes.allowed[:, 0]
    others = np.hypot.reduce(list(sources.values()))
    errors = np.abs(probes.errors(decision.new_model)[:, 0]) if decision.new_model else 0 * limits
    room = ((limits - errors).clip(0) / 2) ** 2 - others**2

    def share_of(kinship: Kinship, uncertainties: Floats) -> float:
        return kinship.share_within(float(np.sqrt(room.clip(0) / uncertainties**2).min()))

    share, fewer = share_of(curve.kinship, of_family), Kinship(prior, settings[:-1])
    # The last point is only to spare if the others would do without it.
    probed = settings_of(probes.inputs, ratios.logarithms(model, probes.true_values), signal)
    wider = fewer.uncertainties(probed) / curve.kinship.uncertainties(probed)
    has_spare = share < WANTED or share_of(fewer, of_family * wider) >= WANTED
    shares = shares_of(errors + 2 * np.hypot(of_family, others), limits)
    worst = int(shares.argmax())
    obstacle = f"Most of the uncertainty is from: {max(sources, key=lambda n: sources[n][worst])}."
    is_thin = False
    if of_family[worst] > others[worst]:
        obstacle, is_thin = _lack(prior)
    if share and curve.kinship.best_check > SPARE:
        share, obstacle = 0.0, "No point is to spare."
    elif share and decision.reasons and curve.widening == 1:  # Such as a curve that turns back.
        share, obstacle = 0.0, " ".join(decision.reasons)
    miss = float(shares_of(errors, limits).max())
    return Offer(settings, share, float(shares.max()), obstacle, is_thin, has_spare), miss


def _lack(prior: FamilyPrior) -> tuple[str, bool]:
    """What is wrong with the family's log, and whether that is only its size."""
    if is_rough := bool((prior.family.scatter / prior.allowed).max() > _MUCH):
        lack = "scatter too much about their own curves, or have too few levels"
    elif (np.linalg.norm(prior.unseen, axis=0) / prior.allowed).max() > _MUCH:
        lack = "were measured at levels too far apart to show the curve between them"
    else:
        lack = "are too few for the ways in which they differ"
    return f"The {len(prior.members)} units of the family {lack}.", not is_rough


class _Design:
    """Arrays here are in units of the tolerance, at the table's entries and at the candidates."""

    def __init__(self, prior: FamilyPrior, low: Floats, high: Floats) -> None:
        family, self._prior = prior.family, prior
        counts = (
            [_LEVELS, *[_CONDITION_LEVELS] * (len(low) - 1)] if low[1:].size else [_LEVELS_ALONE]
        )
        levels = [
            _round_levels(np.array(axis.knots).clip(start, end), count, axis.logarithmic)
            for axis, start, end, count in zip(family.axes, low, high, counts, strict=True)
        ]
        self.candidates = tables.grid(levels)
        sites = np.unique(tables.grid(family.knots).clip(low, high), axis=0)
        self._sites, settings = len(sites), np.vstack([sites, self.candidates])
        weights = tables.weights(family.knots, settings)
        self._allowed = np.abs(weights @ prior.allowed)
        shapes = prior.shapes(_SHRINKAGE / len(prior.members) ** 3)
        self._shapes = np.linalg.qr(shapes @ weights.T / self._allowed)[1]
        self._noises = (prior.noises(weights) / self._allowed)[self._sites :]
        shares = (settings - low) / np.where(high > low, high - low, 1)
        self._bends = _bends(shares)
        self._at_ends = np.hstack([shares, 1 - shares])[self._sites :] <= NEAR_AN_END
        self._chosen: list[int] = []

    def with_spare(self, points: int) -> Floats:
        """The settings of that many and one more. Call it for rising numbers."""
        while len(self._chosen) < points:
            self._chosen.append(int(self._costs(self._chosen).argmin()))
        for _ in range(points):
            before = sorted(self._chosen)
            for _ in range(points):
                self._chosen = [*self._chosen[1:], int(self._costs(self._chosen[1:]).argmin())]
            if sorted(self._chosen) == before:
                break
        return self.candidates[[*self._chosen, self._spare()]]

    def _posterior(self, chosen: list[int]) -> tuple[Floats, Floats]:
        """Shapes with the covariance that these points leave, and what each adds to an estimate."""
        seen = self._shapes[:, self._sites + np.array(chosen, int)] / self._noises[chosen]
        factor = np.linalg.cholesky(np.eye(len(seen)) + seen @ seen.T)
        left = np.linalg.solve(factor, self._shapes)
        return left, (np.linalg.solve(factor, seen) / self._noises[chosen]).T @ left

    def _costs(self, chosen: list[int]) -> Floats:
        """For each candidate as the next point: nearly the largest uncertainty that is left."""
        left = self._posterior(chosen)[0]
        sites, candidates = np.split(left, [self._sites], axis=1)
        own = (candidates**2).sum(axis=0) + self._noises**2
        variances = ((sites**2).sum(axis=0) - (candidates.T @ sites) ** 2 / own[:, None]).clip(0)
        costs: Floats = np.mean(variances**4, axis=1) ** (1 / 8)
        costs[chosen] = np.inf
        open_ends = (~(self._at_ends | self._at_ends[chosen].any(axis=0))).sum(axis=1)
        costs *= (1 + _OPEN_END_COST) ** open_ends * (1 + _LEVEL_COST) ** self._levels(chosen)
        return costs

    def _levels(self, chosen: list[int]) -> Floats:
        """For each candidate, how many new levels of the conditions it takes."""
        conditions = self.candidates[:, 1:]
        is_new = (conditions[:, None] != conditions[chosen]).all(axis=1)
        return np.asarray(is_new.sum(axis=1), float)

    def _spare(self) -> int:
        left, gains = self._posterior(self._chosen)
        missed = self._bends - self._bends[:, self._sites + np.array(self._chosen)] @ gains
        spreads = np.hypot(np.linalg.norm(left[:, self._sites :], axis=0), self._noises)
        harms = np.abs(missed[:, : self._sites]).max(axis=1) > 1
        # One wrong point is as likely a fault as any shape, so the spare should check each.
        wrong = np.repeat(_BEND_SIZE * gains, _BENDS // len(gains), axis=0)
        missed = np.vstack([missed[harms], wrong])
        noticed = (np.abs(missed[:, self._sites :]) > _NOTICED * spreads).sum(axis=0)
        worth = (1 + noticed) / (1 + _LEVEL_COST) ** self._levels(self._chosen)
        worth[self._chosen] = -1
        return int(worth.argmax())


def _bends(where: Floats) -> Floats:
    """(bends, places): smooth shapes along each setting alone, and along all at once. A plain bow
    and a plain S are the commonest, and each vanishes at just the place that would seem best."""
    rng, axes, shares = np.random.default_rng(0), where.shape[1], where.T
    plain = np.vstack([shares * (1 - shares), shares * (1 - shares) * (1 - 2 * shares)])
    found = [np.repeat(plain, _BENDS // 4, axis=0)]
    for along in np.vstack([np.eye(axes), np.ones(axes)]) / _BEND_LENGTH:
        squares = squared_distances(rng.random((_BENDS, axes)) * along, where * along)
        bends = rng.normal(size=(_BENDS, _BENDS)) @ squared_exponential(2 * squares)
        found.append(bends - bends.mean(axis=1, keepdims=True))
    bends = np.vstack(found)
    return np.asarray(_BEND_SIZE * bends / np.abs(bends).max(axis=1, keepdims=True).clip(1e-9))


def _round_levels(knots: Floats, levels: int, logarithmic: bool) -> list[float]:
    """As evenly spaced as the knots are, so by decades if those go by decades."""
    knots = np.unique(knots)
    values = np.interp(np.linspace(0, len(knots) - 1, levels), np.arange(len(knots)), knots)
    rooms = _ROUNDING * (levels - 1) * np.gradient(values)
    rooms[[0, -1]] /= 2
    if logarithmic:
        values, rooms = np.exp(values), np.exp(values) * -np.expm1(-rooms)
    found = sorted({_roundest(*each) for each in zip(values.tolist(), rooms.tolist(), strict=True)})
    return [math.log(each) for each in found] if logarithmic else found


def _roundest(value: float, room: float) -> float:
    if not room:
        return value
    decade = int(np.floor(np.log10(room)))
    steps = (each * 10.0**power for power in range(decade + 2, decade - 1, -1) for each in (5, 1))
    rounded = (float(f"{round(value / step) * step:.12g}") + 0.0 for step in steps)
    return next(each for each in rounded if abs(each - value) <= room)
