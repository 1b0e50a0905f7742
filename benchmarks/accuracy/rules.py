"""The trainer's rules, and how to switch each one off from outside. The product has no switches."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from benchmarks.accuracy import cases as kinds


class Rule(NamedTuple):
    name: str
    target: str
    """What is replaced, within `rbfhil`."""
    replacement: Any
    exists_for: list[Callable[..., kinds.Case]]


def _no_rows(rows: Any, *_: Any) -> Any:
    return np.zeros(len(rows), bool)


def _unchanged(first: Any, *_: Any) -> Any:
    return first


def _never(*_: Any) -> bool:
    return False


_AUTO = "train.auto."
_LEVELS = [kinds.sweeps_at_three_temperatures, kinds.small_grid, kinds.grid_by_temperature]
_TABLES = [kinds.short_exact_table, kinds.short_noisy_table, kinds.power_law]
_CORNERS = [kinds.edge_in_a_table, kinds.saturating]
_SHARP = [kinds.narrow_peak, kinds.oblique_ridge, kinds.several_outputs]

RULES = [
    Rule("Unsettled rows", "train.unusable._unsettled", _no_rows, [kinds.unsettled_rows]),
    Rule(
        "A grid is no approach",
        "train.unusable._returns_to_its_start",
        _never,
        [kinds.grid_by_setpoint],
    ),
    Rule("Clipped rows", "train.unusable._is_clipped", _never, [kinds.clipped_converter]),
    Rule("Dwells count for less", "train.rows._CROWD", np.inf, [kinds.long_dwell]),
    Rule(
        "Slow sweeps", "train.holdout._STRETCHES", 1, [kinds.one_sweep_in_time_order, *_LEVELS[:1]]
    ),
    Rule(
        "Places among rows in transit",
        "fitting.setpoints._SHARE_IN_TRANSIT",
        0,
        [kinds.rows_in_transit],
    ),
    Rule(
        "Nested setpoints",
        "fitting.setpoints._Dendrogram._are_setpoints",
        _never,
        [kinds.setpoints_a_decade_apart],
    ),
    Rule(
        "A short sweep is no place",
        "fitting.setpoints._Dendrogram._has_shape",
        _never,
        [kinds.two_short_sweeps, kinds.rows_in_transit],
    ),
    Rule("Stray readings", _AUTO + "teacher.stray_readings", _no_rows, [kinds.stray_readings]),
    Rule("Spikes", _AUTO + "teacher.spikes", _no_rows, [kinds.spikes]),
    Rule("Wrong places", _AUTO + "glitches._MOST_WRONG_PLACES", 0, [kinds.slip_in_a_table]),
    Rule(
        "Bystander inputs", _AUTO + "teacher.without_bystanders", _unchanged, [kinds.warming_room]
    ),
    Rule("Warped inputs", _AUTO + "lattice._POLES", (np.inf,), _TABLES),
    Rule("Logarithms in the smoother", _AUTO + "lattice._LOGARITHM_FROM", np.inf, _TABLES),
    Rule(
        "No logarithm of noise",
        _AUTO + "lattice._CLEAR_OF_ZERO",
        0,
        [kinds.unsettled_rows, kinds.saturating],
    ),
    Rule(
        "Inputs on their levels",
        _AUTO + "process.Hyperparameters.on_levels",
        lambda _, points: points,
        _LEVELS,
    ),
    Rule(
        "Noise grows with the slope",
        _AUTO + "process._NOISE_ON_THE_FLAT",
        1e9,
        [kinds.scattered_rows, kinds.clipped_converter],
    ),
    Rule("Little noise is likelier", _AUTO + "process._USUAL_NOISE", 1e9, _TABLES + _CORNERS),
    Rule("Short tables are exact", _AUTO + "lattice._MOST_ROWS_INTERPOLATED", 0, _TABLES),
    Rule(
        "No detail below the gaps",
        _AUTO + "lattice._COST_OF_UNSEEN_DETAIL",
        0,
        _TABLES + _LEVELS[1:],
    ),
    Rule(
        "Usual lengths are likelier",
        _AUTO + "lattice._LOG_LENGTH_SPREAD",
        1e9,
        _TABLES + _LEVELS[1:],
    ),
    Rule("Neighbors of good settings", _AUTO + "lattice._WINDOW", -1, _TABLES + _LEVELS[1:]),
    Rule("The spline where the smoother rings", _AUTO + "curves._rings", _never, _CORNERS),
    Rule(
        "Smoothed knots",
        _AUTO + "curves._MOST_SMOOTHING",
        0,
        [kinds.short_noisy_table, kinds.noisy_plateau],
    ),
    Rule(
        "Networks as candidates",
        _AUTO + "teacher._PLACES_PER_UNKNOWN",
        10**9,
        [*_SHARP, kinds.few_rows_of_many_inputs],
    ),
    Rule("The smoother in gaps", _AUTO + "teacher.reach_of_rows", lambda _: np.inf, _LEVELS[:1]),
    Rule("Shrunk covariances", _AUTO + "stacking._SHRINKAGE", 1e-6, _TABLES + _CORNERS),
    Rule(
        "Huber's weights",
        _AUTO + "stacking._HUBER_KNEE",
        1e6,
        [kinds.spikes, kinds.narrow_peak, *_CORNERS],
    ),
    Rule("Simpler against drift", _AUTO + "stacking._SHARE_LOST", 0, [kinds.drifting_log]),
    Rule(
        "Tame corners", _AUTO + "distill._CORNER_POINTS", 1, [kinds.warming_room, kinds.small_grid]
    ),
    Rule("Tables read back", _AUTO + "distill._AS_TYPED", np.inf, _TABLES + _CORNERS),
    Rule(
        "A plane if it will do",
        _AUTO + "distill._MISMATCH_OF_A_PLANE",
        0,
        [kinds.noisy_plane, kinds.coarse_converter],
    ),
    Rule(
        "Monotonic unless it spoils the fit",
        _AUTO + "method._PRICE_OF_MONOTONIC",
        np.inf,
        [kinds.narrow_peak, kinds.decades, *_LEVELS],
    ),
    Rule("A range past random rows", _AUTO + "method.widened", _unchanged, [kinds.scattered_rows]),
    Rule("The shape of a bend is unknown", "train.stated_error._SHAPE_OF_A_BEND", 0, _LEVELS[:2]),
    Rule(
        "Logarithm stages",
        _AUTO + "screening._LOGARITHM_FROM",
        np.inf,
        [kinds.decades, kinds.setpoints_a_decade_apart],
    ),
    Rule("Projections", _AUTO + "choice._may_project", _never, [kinds.oblique_ridge]),
    Rule("Tuned time constants", _AUTO + "filters._TUNINGS", (), [kinds.lagging_law]),
]
