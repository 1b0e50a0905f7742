import itertools
from types import SimpleNamespace

import numpy as np
import pytest

from rbfhil.train.auto.stacking import Stacking
from rbfhil.train.dataset import Dataset
from rbfhil.train.holdout import by_group, by_order, by_place

RNG = np.random.default_rng(0)
RAMP = np.linspace(0, 1, 200)
SCATTER = RNG.normal(size=(2, 200))
WALKS = np.cumsum(RNG.normal(size=(2, 200)), axis=1)
GRID = np.array(list(itertools.product(range(4), range(5), range(10)))).T


def samples_of(columns):
    inputs = np.array(columns, dtype=float)
    return Dataset(inputs.T, SCATTER[:1].T, np.ones(200))


def plan(columns, series=False):
    samples = samples_of(columns)
    holdout = by_order(samples, "abc", series)
    return holdout if holdout.blocked else by_place(samples, np.arange(200), holdout, False)


@pytest.mark.parametrize(
    ("columns", "expected"),
    [
        pytest.param([RAMP], "sweep of a", id="rising"),
        pytest.param([SCATTER[0], -RAMP], "sweep of b", id="sorted by the second input"),
        pytest.param([RAMP, RAMP**2 + SCATTER[0] / 9], "sweep of a", id="sorted and correlated"),
        pytest.param([np.abs(RAMP - 0.5)], "sweep of a", id="there and back"),
        pytest.param([RAMP * 4 % 1], "sweep of a", id="repeated"),
        pytest.param([RAMP + SCATTER[0] / 100], "sweep of a", id="noisier than its steps"),
        pytest.param(GRID, "sweep of a", id="grid"),
        pytest.param([RAMP // 0.1, np.abs(RAMP * 10 % 2 - 1)], "sweep of a", id="serpentine"),
        pytest.param(SCATTER, "unrelated", id="shuffled"),
        pytest.param(WALKS, "blocks", id="log"),
        pytest.param([RAMP, WALKS[0]], "blocks", id="log with a steady warm-up"),
    ],
)
def test_rows_are_held_out_as_suits_their_order(columns, expected):
    assert expected in plan(columns).description


def test_a_time_series_is_always_held_out_in_blocks():
    holdout = plan(SCATTER, series=True)
    assert np.count_nonzero(np.diff(holdout.folds)) in (4, 9, 19)
    assert (np.sum(holdout.held, axis=0) == 1).all()


@pytest.mark.parametrize("column", [RAMP, SCATTER[0]], ids=["sweep", "in no order"])
def test_the_outermost_rows_are_never_held_out(column):
    assert set(np.flatnonzero(~plan([column]).scored)) == {column.argmin(), column.argmax()}


def test_a_place_is_held_out_whole():
    places = RNG.permutation(np.arange(200) // 4)
    samples = samples_of([places])
    holdout = by_place(samples, places, plan([places]), setpoints=True)
    assert len(holdout.held) == 5
    assert all(not set(places[held]) & set(places[~held]) for held in holdout.held)


def test_a_group_is_held_out_whole_and_scored_within_the_range_of_the_others():
    groups = np.arange(200) // 50
    column = RAMP * 4 % 1 * np.where(groups == 3, 2, 1)
    holdout = by_group(samples_of([column]), groups, plan([column]))
    assert [set(groups[held]) for held in holdout.held] == [{0}, {1}, {2}, {3}]
    assert holdout.scored[column <= 1].all()
    assert not holdout.scored[column > 1.1].any()


def test_groups_that_each_cover_their_own_range_are_not_held_out():
    holdout = by_group(samples_of([RAMP]), np.arange(200) // 100, plan([RAMP]))
    assert not holdout.grouped
    assert "No group could be held out" in holdout.description


def test_no_fold_takes_a_whole_line_of_a_grid():
    for held in plan(GRID).held:
        assert all(set(axis[~held]) == set(axis) for axis in GRID)


def test_the_luck_of_the_winner_is_not_reported():
    samples = samples_of(SCATTER)
    holdout = by_order(samples, "ab", series=False)
    errors = np.random.default_rng(1).normal(size=(300, 200, 1))
    candidates = [SimpleNamespace(errors=each, flexibility=0) for each in errors]
    honest = Stacking(candidates, samples, holdout).nested_errors()
    assert np.std(errors, axis=1).min() < 0.9
    weights = Stacking(candidates, samples, holdout).weights(holdout.scored)[:, 0]
    assert np.std(weights @ errors[..., 0]) < 0.85 * np.linalg.norm(weights)
    assert honest.std() > 0.9 * np.linalg.norm(weights)
