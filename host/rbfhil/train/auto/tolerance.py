"""The cheapest model that meets a tolerance, or else the nearest, with what stands in its way.

Each row is weighed by the error that it is allowed, and the fit lowers the largest error in place
of the RMSE.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from operator import attrgetter

import numpy as np

from rbfhil.arrays import Floats
from rbfhil.errors import InputError
from rbfhil.exact.cycles import worst_cycles
from rbfhil.model.model import Core
from rbfhil.model.training import Obstacle
from rbfhil.progress import Progress
from rbfhil.train.auto.budget import (
    BEYOND_THE_BUDGET,
    SIZES,
    Entrant,
    affordable,
    arithmetics_of,
    budget_facts,
    compiled_tables,
)
from rbfhil.train.auto.method import Method
from rbfhil.train.error_profile import MOST_OF_IT, ErrorProfile
from rbfhil.train.network.geometry import LOOSE, TIGHTER
from rbfhil.train.network.grow import sizes_up_to
from rbfhil.train.recipe import Recipe
from rbfhil.train.table.method import TrainedTable
from rbfhil.train.tolerance_score import tolerance_scores
from rbfhil.train.trained import Trained

_AS_NEAR = 1.03  # Of the least share. A model that comes no nearer is not worth its cycles.
_MUCH_ROUNDING = 0.05  # Of the tolerance. Smaller weights may then do better.
_ROWS_TO_SHOW_NOISE = 20  # Among fewer, it can't be told from a bend between them.
_SLIGHT = 0.3  # Of the tolerance. Where a point takes less, nobody minds how much less.
_FAR_MORE = 3.0  # Where the teacher errs by this much more than the rows scatter, rows are lacking.


@dataclass(frozen=True, eq=False)
class Attempt(Entrant):
    method: Method
    network: Trained
    """Before it was compiled."""
    exact: ErrorProfile
    """Without its arithmetic's rounding."""
    shares: Floats
    """For each output, of its tolerance at the worst point."""
    usual_share: float
    """The geometric mean over all points."""
    rounding: float
    """The most of that which its arithmetic takes."""
    reaches_its_aim: bool
    """Whether it is as near to the teacher as it was meant to be."""

    @classmethod
    def of(
        cls, method: Method, network: Trained, compiled: Trained, core: Core, reached: bool
    ) -> "Attempt":
        own = network.profile if isinstance(network, TrainedTable) else None
        exact = own or method.profile.of(network.model)
        shares = exact.with_rounding(method.path, compiled.model).shares
        asked = shares[:, list(map(bool, method.path.tolerances))]
        usual, lost = np.exp(np.log(asked.clip(_SLIGHT)).mean()), (shares - exact.shares).max()
        cycles = worst_cycles(compiled.model, core)
        return cls(
            compiled, cycles, method, network, exact, shares.max(axis=0), usual, lost, reached
        )

    @cached_property
    def loss(self) -> float:
        return float(self.shares[list(map(bool, self.trained.path.tolerances))].max())

    @property
    def unasked(self) -> float:
        """Over 1 if an output that has no tolerance is worse than it need be."""
        return float(
            self.shares[[not each for each in self.trained.path.tolerances]].max(initial=0)
        )

    @property
    def shortfall(self) -> float:
        """1 if it is met. One hopeless corner is no reason to let the rest of the range go."""
        return 1 if self.loss <= 1 else math.sqrt(self.loss * self.usual_share / _SLIGHT)

    def facts(self, core: Core) -> dict[str, object]:
        return super().facts(core) | {"share": math.ceil(100 * self.loss) / 100}


def within_tolerance(
    recipe: Recipe, methods: Sequence[Method], for_tables: Method | None, progress: Progress
) -> Trained:
    attempts: list[Attempt] = []
    furthest = BEYOND_THE_BUDGET * (recipe.budget or math.inf)
    # The last paths to enter the contest are the likeliest, and their cost ends the others early.
    for done, method in enumerate(reversed(methods)):
        progress("Trying each size", done, len(methods))
        costs = [each.cycles for each in attempts if each.shares.max() <= 1]
        attempts += _attempts(recipe, _ranged(method), min([*costs, furthest]))
    if for_tables:
        progress("Trying tables", 0, 1)
        attempts += _table_attempts(recipe, _ranged(for_tables))
    offered = affordable(recipe, attempts)
    for measure in attrgetter("shortfall"), attrgetter("unasked"):
        least = min(map(measure, offered))
        enough = _AS_NEAR * least if least > 1 else 1
        offered = [each for each in offered if measure(each) <= enough]
    best = min(
        offered, key=lambda each: (each.cycles, each.is_table and each.constant_bytes, each.loss)
    )
    own = replace(recipe, arithmetic=best.trained.model.arithmetic)
    trained = best.trained if best.is_table else best.network.finished(own)
    profile = best.exact.with_rounding(trained.path, trained.model)
    obstacles = [_obstacle(recipe, attempts, best, output) for output in range(len(best.shares))]
    facts = {"tolerance": tolerance_scores(trained.path, profile, obstacles)}
    return replace(
        trained,
        stated=replace(trained.stated, largest=profile.largest),
        facts=trained.facts | facts | (budget_facts(recipe, attempts, best) if recipe.core else {}),
    )


def serves_better(new: Trained, old: Trained, recipe: Recipe) -> bool:
    """Whether it comes nearer to the tolerance, or meets it in fewer cycles with as many rows."""
    shares = [max(score.share for score in each.facts["tolerance"]) for each in (new, old)]
    if max(shares) > 1:
        return bool(_AS_NEAR * shares[0] < shares[1] or shares[0] <= 1)
    cycles = [worst_cycles(each.model, _core(recipe)) for each in (new, old)]
    return cycles[0] < cycles[1] and new.facts["glitches"] <= old.facts["glitches"]


def _core(recipe: Recipe) -> Core:
    """With none named, the kind that the arithmetic is for."""
    return recipe.core or ("m0plus" if recipe.is_fixed else "m4f")


def _ranged(method: Method) -> Method:
    """The range reaches a little past the rows, unless that costs the tolerance."""
    if (share := method.profile.share_in_range) < MOST_OF_IT:
        return method
    tight = method.tightened()
    return tight if _AS_NEAR * tight.profile.share_in_range < share else method


def _attempts(recipe: Recipe, method: Method, most_cycles: float) -> Iterator[Attempt]:
    """Ever larger ones, until one meets the tolerance in the cheapest arithmetic."""
    sizes = SIZES if recipe.centers is None else sizes_up_to(recipe.centers)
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
                found.append(Attempt.of(method, network, trained, _core(recipe), reached))
                rounding = max(rounding, found[-1].rounding)
            yield from found
            costs = [each.cycles for each in found if each.shares.max() <= 1]
            most_cycles = min([most_cycles, *costs])
            if found and min(each.cycles for each in found) >= most_cycles:
                break
        if rounding < _MUCH_ROUNDING:
            return


def _table_attempts(recipe: Recipe, method: Method) -> Iterator[Attempt]:
    """Ever finer ones, until one meets the tolerance."""
    for table in compiled_tables(recipe, method):
        yield (attempt := Attempt.of(method, table, table, _core(recipe), table.reaches_its_aim))
        if attempt.shares.max() <= 1:
            return


def _obstacle(
    recipe: Recipe, attempts: Sequence[Attempt], attempt: Attempt, output: int
) -> Obstacle | None:
    """The log is judged by the path that knows it best. A cheaper one may lack harmonics."""
    methods = (each.method for each in (attempt, *attempts))
    surest = min(methods, key=lambda each: max(each.profile.share[output], 1))
    own = (each for each in affordable(recipe, attempts) if each.method is surest)
    teacher, reached = surest.profile, any(each.reaches_its_aim for each in own)
    share, of_noise = teacher.share[output], teacher.noise_share[output]
    if attempt.method.path.rows.too_few_places:
        return "coverage"
    if attempt.shares[output] <= 1:
        return None
    if share <= 1 and attempt.shares[output] - attempt.rounding <= 1 - _MUCH_ROUNDING:
        return "rounding"
    if share <= 1 and not reached:
        return "size"
    is_shown = len(attempt.method.path.rows.dataset) >= _ROWS_TO_SHOW_NOISE
    if is_shown and of_noise > max(MOST_OF_IT, share / _FAR_MORE):
        return teacher.cause_of_scatter(output)
    return "coverage"
