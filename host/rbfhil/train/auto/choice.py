"""The default from end to end: which stages and projection, and then which network.

An input's logarithm or a projection is taken if it halves the largest error. Unless it doubles
that, it is also taken if the held-out error falls by a tenth, or a large network does as well at
half its size. Each filter must lower the held-out error by 7%.
"""

from dataclasses import replace

from rbfhil.errors import InputError
from rbfhil.progress import Progress
from rbfhil.train.auto.budget import within_budget
from rbfhil.train.auto.domain import MOST_INPUTS_FILLED, input_levels
from rbfhil.train.auto.filters import FEWEST_ROWS
from rbfhil.train.auto.hysteresis import with_given_loops, with_state
from rbfhil.train.auto.method import Method
from rbfhil.train.auto.one_speed import with_lag_in_proportion
from rbfhil.train.auto.screening import GAIN, Screening, as_a_power_law
from rbfhil.train.auto.tolerance import within_tolerance
from rbfhil.train.holdout import NEGLIGIBLE
from rbfhil.train.recipe import Recipe
from rbfhil.train.signal_path import SignalPath
from rbfhil.train.stated_error import StatedError
from rbfhil.train.table.method import TableMethod, obstacle_to_a_table
from rbfhil.train.trained import Trained

_MANY_CENTERS = 8  # A stage also pays if it halves so large a network, at no real loss.
_LOSS_FOR_A_BUDGET = 1.3  # Within a budget, a projection may also pay by being cheap.


def fit_default(recipe: Recipe, path: SignalPath, progress: Progress) -> Trained:
    path = with_given_loops(path)
    methods, best, unprojected = _methods(
        _for_the_teacher(recipe), path, progress, not recipe.is_table
    )
    is_weighed = recipe.weighs_tables and not obstacle_to_a_table(recipe, unprojected.path)
    for_tables = unprojected if recipe.is_table or is_weighed else None
    if recipe.is_table:
        methods = []
    elif recipe.core or path.tolerances:
        methods[:0] = best.with_fewer_harmonics()
    # A typical unit is calibrated before it is judged, which takes all of its centers.
    if path.tolerances and not path.room:
        return within_tolerance(recipe, methods, for_tables, progress)
    if recipe.core:
        return within_budget(recipe, methods, for_tables, progress)
    return TableMethod(recipe, for_tables).final() if for_tables else best.final()


def _for_the_teacher(recipe: Recipe) -> Recipe:
    """No device runs a table's teacher, so no device limits it."""
    if not recipe.is_table:
        return recipe
    return replace(recipe, kernel="gaussian", entries=None, arithmetic="float32", like=None)


def _methods(
    recipe: Recipe, path: SignalPath, progress: Progress, may_project: bool
) -> tuple[list[Method], Method, Method]:
    """All that were tried, the best, and the best without a projection."""
    contest = _Contest(recipe, path, progress)
    if path.chains and recipe.may_use("projection"):
        if recipe.may_use("log") and (logged := as_a_power_law(path)) is not path:
            contest.enter(logged, loss=1 / GAIN - 1)  # It is the raw signal that must pay.
            path = contest.method.path
        chains = Screening(path).with_logarithms() if recipe.may_use("log") else path.chains
        if (logged := path.with_chains(chains)) is not path:
            contest.enter(logged)
        if (growing := contest.method.path.ripple.growing) and not recipe.like:
            path = contest.method.path
            waves = [chain for harmonic in growing for chain in harmonic.chains]
            contest.enter(path.with_chains([*path.chains, *waves]))
        if recipe.filters:
            path = contest.method.path
            filtered = with_state(path, progress)
            if filtered is not path:
                may_mix = not recipe.monotonic_inputs and recipe.linear is not False
                filtered = with_lag_in_proportion(filtered) if may_mix else filtered
                # Its rows may be held out in another way, so its screening is what decides.
                contest.enter(filtered, has_won=True)
        unprojected, path = contest.method, contest.method.path
        if (
            may_project
            and not path.projection
            and _may_project(recipe, unprojected, contest.trained)
        ):
            progress("Trying projections", 0, 1)
            found = Screening(path).projections(_LOSS_FOR_A_BUDGET if recipe.core else GAIN)
            for projection in found if recipe.core else found[-1:]:
                contest.enter(path.projected(projection))
        return contest.methods, contest.method, unprojected
    return contest.methods, contest.method, contest.method


class _Contest:
    """Signal paths fitted in full, and the best so far."""

    def __init__(self, recipe: Recipe, plain: SignalPath, progress: Progress) -> None:
        self._recipe, self._progress = recipe, progress
        self.methods: list[Method] = []
        self.method, self._best = self._tried(plain)

    @property
    def trained(self) -> Trained:
        if isinstance(self._best, InputError):
            raise self._best
        return self._best

    def enter(self, path: SignalPath, has_won: bool = False, loss: float = NEGLIGIBLE) -> None:
        """`loss` is the share by which its error may be larger, if it halves the network."""
        (method, new), old = self._tried(path), self._best
        if isinstance(new, Trained) and (
            has_won or isinstance(old, InputError) or _beats(new, old, loss)
        ):
            self.method, self._best = method, new

    def _tried(self, path: SignalPath) -> tuple[Method, Trained | InputError]:
        """Fixed point may refuse one path, and take another."""
        self.methods.append(method := Method(self._recipe, path, self._progress))
        try:
            return method, method.best()
        except InputError as error:
            return method, error


def _beats(new: Trained, old: Trained, loss: float) -> bool:
    """A logarithm changes which new readings count as typical, so the stated RMSEs don't compare.
    The largest errors do, and so do those of the held-out rows."""
    ratio = new.loss(new.stated.largest) / (old.loss(old.stated.largest) + 1e-30)
    if not 1 / 2 < ratio < 2:
        return ratio < 1
    many = 1 if old.path.exponentiates else _MANY_CENTERS  # It needs newer firmware anyway.
    halves = len(old.model.centers) >= max(many, 2 * len(new.model.centers))
    after, before = (
        each.loss(StatedError.of_held_out(each.stated.errors, each.path.rows).rmse)
        for each in (new, old)
    )
    return after < (1 + loss if halves else GAIN) * before


def _may_project(recipe: Recipe, method: Method, trained: Trained) -> bool:
    """A projection mixes the inputs, so it can't be kept monotonic along one. It is no use to a
    plane, and it needs the linear term for the directions that it drops. In a log that drifts, it
    would find the mix of inputs that tells the time, and on a grid, that tells the level."""
    rows = method.path.rows
    levels, width = len(input_levels(rows)), rows.dataset.width
    on_a_grid = rows.setpoints or levels > (0 if width <= MOST_INPUTS_FILLED else width / 2)
    if on_a_grid or method.teacher.is_a_sum or rows.place_count < FEWEST_ROWS or method.path.room:
        return False
    drifts = rows.holdout.drifts(method.teacher.errors)
    if rows.dataset.classes or drifts or recipe.linear is False:
        return False
    return len(trained.model.centers) > 0 and not trained.facts["monotonic"]
