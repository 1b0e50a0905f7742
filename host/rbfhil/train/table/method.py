"""Ever finer tables, until one is as near to the teacher as a network would be.

Each step halves the cells of the input along which a straight line misses the teacher most.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache, partial

import numpy as np

from rbfhil.arrays import Floats, Mask, rms, spaced
from rbfhil.errors import InputError
from rbfhil.fitting.spread import evenly
from rbfhil.model import formula
from rbfhil.model.knots import lattice
from rbfhil.model.model import Model
from rbfhil.model.table import MAX_TABLE_INPUTS
from rbfhil.train.auto.method import Method
from rbfhil.train.auto.screening import spanning_decades
from rbfhil.train.dataset import FEW_ROWS
from rbfhil.train.error_profile import ErrorProfile
from rbfhil.train.recipe import MOST_CHOSEN_ENTRIES, Recipe
from rbfhil.train.signal_path import SignalPath
from rbfhil.train.table.entries import TeacherAnswers, fitted_table
from rbfhil.train.table.grid import Grid, GridAxis, blank_table, entries_of
from rbfhil.train.table.region import region_for
from rbfhil.train.table.teaching import Teaching, stage_in_the_way, unwrapped_outputs
from rbfhil.train.trained import Trained

_USUAL_ENTRIES = 128
_SLIGHT = 0.25
"""Of the teacher's RMSE, to which it adds 3%. Past the usual entries, so small a miss is enough."""
_WELL_WITHIN = 0.3  # In leeways. A table that is nearer to its teacher gains nothing by it.
_FAR_OFF = 30.0  # In leeways, by a cheap guess. Such a grid is not fitted, which saves time.
_LATTICE_POINTS = 4000  # Trades time for the narrowest feature that a coarse grid is seen to miss.
_PROBES = 500  # Trades time for how well the input that most needs knots is guessed.
_WORTH_OCTAVES = 4  # The even knots for each one in octaves, from which those earn their cycles.


@dataclass(frozen=True, eq=False)
class TrainedTable(Trained):
    """Its model is whole from the start."""

    profile: ErrorProfile | None = None
    """Under a tolerance."""
    reaches_its_aim: bool = False

    @property
    def whole(self) -> Model:
        return self.model


def obstacle_to_a_table(recipe: Recipe, path: SignalPath) -> str:
    """Why these rows can't have one, or else nothing."""
    stage = stage_in_the_way(path)
    reasons = {
        "a table takes no classes": path.data.classifies,
        "a table takes no --lags or --horizon": path.data.horizon or any(path.data.input_lags),
        f"a table has 1 to {MAX_TABLE_INPUTS} inputs, not {len(path.inputs)}": (
            len(path.inputs) > MAX_TABLE_INPUTS
        ),
        f"a table takes no {stage}: of the stages it takes log, and for an angle --period": stage,
        "a table takes no logarithmic target": path.exponentiates,
        "a table takes no projection": path.projection,
        "the unit for --like is built without table. Export the firmware's model again "
        "`--with table`, and give --like the file that `rbfhil pull` then writes": (
            not recipe.may_use("table")
        ),
    }
    return next((reason for reason, applies in reasons.items() if applies), "")


class TableMethod:
    def __init__(self, recipe: Recipe, method: Method) -> None:
        self._recipe, self._method, self._guide = recipe, method, method.guide()
        self._rows = method.path.data.inputs[method.path.rows.kept[method.teacher.trusted]]
        network, path = self._guide.whole, method.path
        wide = {path.chains[feature].input for feature in spanning_decades(path)}
        is_wide = np.array([item.name in wide for item in network.inputs])
        self._may_take_octaves = (is_wide | formula.logged_inputs(network)).tolist()
        if is_wide.any() and not path.room:  # A typical unit's range is for other units too.
            network = _clear_of_zero(network, is_wide, path.data.inputs)
        self._teaching = Teaching(method, network)
        # A unit has room for at least twice the entries that it was built with.
        room = 2 * recipe.like.size if recipe.like and recipe.like.is_table else MOST_CHOSEN_ENTRIES
        self._most = recipe.entries or min(room, MOST_CHOSEN_ENTRIES)
        if self._most < 2 ** len(method.path.inputs):
            raise InputError("a table needs at least two knots for each input: raise --entries")
        self._probes = self._probe()
        self._miss_along = cache(self._guess_miss)

    def final(self) -> Trained:
        *_, last = self.ladder()
        return last.compiled(self._recipe)

    def ladder(self) -> Iterator[TrainedTable]:
        """Up to the first that is near enough. With `--entries`, only the finest within those."""
        *coarser, finest = self._grids()
        region = region_for(finest, self._teaching.network, self._rows)
        for grid in [finest] if self._recipe.entries else [*coarser, finest]:
            if grid is not finest and self._guess(grid) > _FAR_OFF:
                continue
            blank = blank_table(grid, self._teaching.network.outputs)
            blank = replace(blank, region=region if self._recipe.may_use("region") else ())
            rows = self._rows[spaced(len(self._rows), FEW_ROWS)]
            low, high = np.array([axis.raw(np.array([axis.low, axis.high])) for axis in grid]).T
            points = np.vstack([lattice(blank, low, high, _LATTICE_POINTS), rows])
            fit = self._within_tolerance if self._teaching.has_tolerance else self._near_teacher
            table, is_enough = fit(blank, points)
            yield table
            if is_enough:
                return

    def _near_teacher(self, blank: Model, points: Floats) -> tuple[TrainedTable, bool]:
        answers, bounds = self._teaching.answers(points, formula.in_range(blank, points))
        table, errors = self._fitted(blank, answers)
        stated, own = table.stated, self._method.uncertainty.stated()
        inside, room = answers.in_range, self._method.path.room
        off = rms(errors[inside])
        if not room:  # A family claims nothing past the true values that were measured.
            # A network is judged at fewer points, which may miss the worst of a table's cells,
            # and its region may end a little sooner.
            worst = (np.abs(errors) + bounds)[inside].max(axis=0)
            rmse = np.maximum(stated.rmse, np.hypot(own.rmse, off))
            stated = replace(stated, rmse=rmse, largest=np.maximum(stated.largest, worst))
        is_slight = (off <= _SLIGHT * own.rmse) & (blank.size > _USUAL_ENTRIES)
        facts = table.facts | ({"too_few_entries": True} if (off > own.rmse).any() else {})
        return replace(table, stated=stated, facts=facts), bool(
            ((answers.miss(errors) <= 1) | is_slight).all()
        )

    def _within_tolerance(self, blank: Model, points: Floats) -> tuple[TrainedTable, bool]:
        answers, judge = self._teaching.within_tolerance(points, formula.in_range(blank, points))
        table, errors = self._fitted(blank, answers)
        miss = answers.miss(errors).max()
        profile = judge.of(partial(self._teaching.as_student, table.model))
        table = replace(table, profile=profile, reaches_its_aim=bool(miss <= 1))
        return table, bool(miss <= _WELL_WITHIN)

    def _fitted(self, blank: Model, answers: TeacherAnswers) -> tuple[TrainedTable, Floats]:
        """With how far it is from each answer."""
        ways, signs = self._guide.facts["monotonic"], {"rises": 1, "falls": -1, None: 0}
        directions = [
            [signs[ways.get(output.name, {}).get(item.name)] for item in blank.inputs]
            for output in blank.outputs
        ]
        model = fitted_table(blank, answers, np.array(directions))
        scored = self._method.scored(partial(self._teaching.as_student, model))
        table = TrainedTable(**vars(replace(scored, model=model, epochs=[])))
        return table, unwrapped_outputs(model, answers.inputs) - answers.curve

    def _grids(self) -> Iterator[Grid]:
        ladders = [self._knots_for(index) for index in range(len(self._method.path.inputs))]
        levels = [0] * len(ladders)

        def grid(finer: int | None = None) -> list[GridAxis]:
            return [own[levels[index] + (index == finer)] for index, own in enumerate(ladders)]

        def need(index: int) -> tuple[float, int]:
            axis = ladders[index][levels[index]]
            return self._miss_along(index, axis), -axis.knots

        yield grid()
        while open_ := [
            index
            for index, own in enumerate(ladders)
            if levels[index] + 1 < len(own) and entries_of(grid(index)) <= self._most
        ]:
            levels[max(open_, key=need)] += 1
            yield grid()

    def _knots_for(self, index: int) -> list[GridAxis]:
        """By octaves if the user asked for a logarithm, or if they pay."""
        path, item = self._method.path, self._teaching.network.inputs[index]
        most = self._most // 2 ** (len(path.inputs) - 1)
        even = list(GridAxis.ladder(item, False, most))
        if not self._may_take_octaves[index]:
            return even
        octaves = list(GridAxis.ladder(item, True, most))
        if any(chain.stages for chain in path.data.chains if chain.input == item.name):
            return octaves

        def needed(ladder: list[GridAxis]) -> float:
            for axis in ladder:
                if (miss := self._miss_along(index, axis)) <= 1:
                    break
            return float(axis.knots * np.sqrt(max(miss, 1)))  # A miss falls with their square.

        is_dear = needed(even) > max(_USUAL_ENTRIES, _WORTH_OCTAVES * needed(octaves))
        return octaves if is_dear or needed(even) > most > needed(octaves) else even

    def _guess(self, grid: Grid) -> float:
        return sum(self._miss_along(index, axis) for index, axis in enumerate(grid))

    def _guess_miss(self, index: int, axis: GridAxis) -> float:
        """In leeways: of the line between two knots, shifted to share the miss with them."""
        probes = self._probes
        seen = axis.feature(probes.inputs[:, index])
        below = axis.first + np.floor((seen - axis.first) / axis.step) * axis.step
        ends = np.clip([below, below + axis.step], axis.low, axis.high)
        is_own = np.arange(probes.inputs.shape[1]) == index
        lower, upper = (
            self._teaching.curve(np.where(is_own, axis.raw(end)[:, None], probes.inputs))
            for end in ends
        )
        share = ((seen - ends[0]) / np.maximum(ends[1] - ends[0], 1e-300))[:, None]
        return float(probes.miss(lower + share * (upper - lower) - probes.curve).max() / 2)

    def _probe(self) -> TeacherAnswers:
        """All over the range: evenly, and by octaves where an input may take them."""
        network = self._teaching.network
        ways = dict.fromkeys([(False,) * len(network.inputs), tuple(self._may_take_octaves)])
        spread = np.vstack([_spread_over(network, each, _PROBES // len(ways)) for each in ways])
        points = np.vstack([spread, self._rows[spaced(len(self._rows), FEW_ROWS // 10)]])
        inside = formula.in_range(network, points) | (np.arange(len(points)) >= len(spread))
        ask = (
            self._teaching.within_tolerance
            if self._teaching.has_tolerance
            else self._teaching.answers
        )
        return ask(points, inside)[0]


def _clear_of_zero(network: Model, is_wide: Mask, rows: Floats) -> Model:
    """An even margin below an input that spans decades may reach zero, which has no octave."""
    (low, high), half = network.input_range, rows.min(axis=0) / 2
    lowest = np.where([item.is_count for item in network.inputs], np.ceil(half), half)
    return network.with_range(np.where(is_wide, np.maximum(low, lowest), low), high)


def _spread_over(network: Model, by_octaves: tuple[bool, ...], count: int) -> Floats:
    pairs = zip(network.inputs, by_octaves, strict=True)
    axes = [next(GridAxis.ladder(*pair, most=2)) for pair in pairs]
    low, high = np.array([(axis.low, axis.high) for axis in axes]).T
    seen = evenly(low, high, count, overshoot=0.02)
    return np.column_stack(list(map(GridAxis.readings, axes, seen.T)))
