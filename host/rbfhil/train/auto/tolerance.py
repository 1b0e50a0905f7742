"""The cheapest model that meets a tolerance, or else the nearest, with what stands in its way."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from rbfhil.arrays import Floats
from rbfhil.errors import InputError
from rbfhil.exact.cycles import worst_cycles
from rbfhil.model.model import Core
from rbfhil.model.training import Obstacle
from rbfhil.progress import Progress
from rbfhil.train.auto.budget import SIZES, Entrant, affordable, arithmetics_of, budget_facts
from rbfhil.train.auto.method import Method
from rbfhil.train.error_profile import ErrorProfile
from rbfhil.train.network.geometry import LOOSE, TIGHTER
from rbfhil.train.network.grow import sizes_up_to
from rbfhil.train.recipe import Recipe
from rbfhil.train.tolerance_score import tolerance_scores
from rbfhil.train.trained import Trained

_AS_NEAR = 1.03  # Of the least share. A model that comes no nearer is not worth its cycles.
_MUCH_ROUNDING = 0.05  # Of the tolerance. Smaller weights may then do better.
_MOSTLY = 0.9  # The noise is to blame if it makes up this much of the teacher's error.


@dataclass(frozen=True, eq=False)
class Attempt(Entrant):
    method: Method
    network: Trained
    """Before it was compiled."""
    shares: Floats
    """For each output, of its tolerance at the worst point."""
    rounding: float
    """The most of that which its arithmetic takes."""
    reaches_its_aim: bool
    """Whether it is as near to the teacher as it was meant to be."""

    @cached_property
    def loss(self) -> float:
        return float(self.shares[list(map(bool, self.trained.path.tolerances))].max())

    def facts(self) -> dict[str, object]:
        return super().facts() | {"share": math.ceil(100 * self.loss) / 100}


def within_tolerance(recipe: Recipe, methods: Sequence[Method], progress: Progress) -> Trained:
    attempts: list[Attempt] = []
    # The last paths to enter the contest are the likeliest, and their cost ends the others early.
    for done, method in enumerate(reversed(methods)):
        progress("Trying each size", done, len(methods))
        costs = [each.cycles for each in attempts if each.shares.max() <= 1]
        attempts += _attempts(recipe, method, min([*costs, recipe.budget or math.inf]))
    offered = affordable(recipe, attempts)
    for measure in lambda each: each.loss, lambda each: each.shares.max():
        least = min(map(measure, offered))
        offered = [
            each for each in offered if measure(each) <= (_AS_NEAR * least if least > 1 else 1)
        ]
    best = min(offered, key=lambda each: (each.cycles, each.loss))
    trained = best.network.finished(replace(recipe, arithmetic=best.trained.model.arithmetic))
    profile, own = _profile(best.method, best.network, trained), affordable(recipe, attempts)
    reached = any(each.reaches_its_aim for each in own if each.method is best.method)
    obstacles = [_obstacle(best, output, reached) for output in range(len(best.shares))]
    facts = {"tolerance": tolerance_scores(trained.path, profile, obstacles)}
    return replace(
        trained,
        stated=replace(trained.stated, largest=profile.errors.max(axis=0)),
        facts=trained.facts | facts | (budget_facts(recipe, attempts, best) if recipe.core else {}),
    )


def _attempts(recipe: Recipe, method: Method, most_cycles: float) -> Iterator[Attempt]:
    """Ever larger ones, until one meets the tolerance in the cheapest arithmetic."""
    sizes = SIZES if recipe.centers is None else sizes_up_to(recipe.centers)
    core: Core = recipe.core or ("m0plus" if recipe.is_fixed else "m4f")
    for limits in LOOSE, TIGHTER[2]:
        rounding = 0.0
        for network, reached in method.toward_the_tolerance(sizes, limits):
            found = []
            for arithmetic in arithmetics_of(recipe):
                try:
                    trained = network.compiled(replace(recipe, arithmetic=arithmetic))
                except InputError:  # Fixed point can't represent it.
                    rounding = math.inf
                    continue
                exact, profile = (
                    method.profile.of(network.model),
                    _profile(method, network, trained),
                )
                lost = float((profile.shares - exact.shares).max())
                cycles, shares = worst_cycles(trained.model, core), profile.shares.max(axis=0)
                found.append(Attempt(trained, cycles, method, network, shares, lost, reached))
                rounding = max(rounding, lost)
            yield from found
            costs = [each.cycles for each in found if each.shares.max() <= 1]
            most_cycles = min([most_cycles, *costs])
            if found and min(each.cycles for each in found) >= most_cycles:
                break
        if rounding < _MUCH_ROUNDING:
            return


def _profile(method: Method, network: Trained, compiled: Trained) -> ErrorProfile:
    return method.profile.of(network.model).with_rounding(method.path.rounding(compiled.model))


def _obstacle(attempt: Attempt, output: int, reached: bool) -> Obstacle | None:
    """`reached` says whether any network that may be chosen came as near to its teacher as it had
    to."""
    teacher = attempt.method.profile
    share, of_noise = teacher.share[output], teacher.noise_share[output]
    if attempt.method.path.rows.too_few_places:
        return "coverage"
    if attempt.shares[output] <= 1:
        return None
    if share <= 1 and (not reached or attempt.rounding > _MUCH_ROUNDING):
        return "size"
    if of_noise > 1 or of_noise > _MOSTLY * share:
        return "size" if teacher.has_shape_left[output] else "noise"
    return "coverage"
