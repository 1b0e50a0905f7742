"""The trainer's rules, and how to switch each one off from outside. The product has no switches."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from benchmarks.accuracy import cases as log
from benchmarks.accuracy.angles import ANGLES
from rbfhil.train.auto.shapes import Shape
from rbfhil.train.network.ridge import RidgeFit


def _no_rows(rows: Any, *_: Any) -> Any:
    return np.zeros(len(rows), bool)


def _unchanged(first: Any, *_: Any) -> Any:
    return first


def _never(*_: Any) -> bool:
    return False


def _without_centers(fit: RidgeFit) -> RidgeFit:
    none = replace(
        fit.geometry, centers=fit.geometry.centers[:0], log_sigmas=fit.geometry.log_sigmas[:0]
    )
    return RidgeFit.of(fit.dataset, none, fit.prior)


def _always(*_: Any) -> bool:
    return True


def _along(*names: str) -> list[Callable[..., log.Case] | str]:
    return [ANGLES[name] for name in names]


_LEVELS = [log.sweeps_at_three_temperatures, log.small_grid, log.grid_by_temperature]
_TABLES = [log.short_exact_table, log.short_noisy_table, log.power_law]
_BURSTS = [log.knock_in_a_sweep, log.stuck_reference]
_CORNERS = [log.edge_in_a_table, log.saturating]

RULES: dict[str, tuple[Any, list[Callable[..., log.Case] | str]]] = {
    "train.unusable._unsettled": (_no_rows, [log.unsettled_rows]),
    "train.unusable._returns_to_its_start": (_never, [log.warm_up_at_each_setpoint]),
    "train.unusable._is_clipped": (_never, [log.clipped_converter]),
    "train.rows._CROWD": (np.inf, [log.long_dwell]),
    "train.holdout._STRETCHES": (1, [log.one_sweep_in_time_order, *_LEVELS[:1]]),
    "fitting.setpoints._SHARE_IN_TRANSIT": (0, [log.rows_in_transit]),
    "fitting.setpoints._Dendrogram._are_setpoints": (_never, [log.crowded_setpoints]),
    "fitting.setpoints._Dendrogram._has_shape": (_never, [log.two_short_sweeps]),
    "fitting.setpoints._is_held_while_an_input_moves": (_never, [log.ramp_at_each_setpoint]),
    "train.rows._of_spikes": (_no_rows, [log.spiky_converter]),
    "train.sound_rows.false_far_values": (_no_rows, [log.code_in_a_weak_input]),
    "train.signal_path.with_stray_readings": (_unchanged, [log.stray_readings]),
    "train.auto.outliers._FEWEST_ROWS": (np.inf, [log.spikes, *_BURSTS]),
    "train.auto.outliers._frozen": (_no_rows, [log.stuck_reference]),
    "train.auto.outliers._RIDGE": (np.inf, [log.narrow_dip_among_inputs]),
    "train.auto.outliers.shape_of": (lambda *_: Shape.DISTURBANCE, [log.narrow_peak]),
    "train.auto.glitches._APART": (0, [log.spiky_converter]),
    "train.auto.glitches._MOST_WRONG_PLACES": (0, [log.slip_in_a_table]),
    "train.auto.teacher.without_bystanders": (_unchanged, [log.warming_room]),
    "train.auto.lattice._POLES": ((np.inf,), [*_TABLES, log.crowded_setpoints]),
    "train.auto.poles._STRAIGHTER": (0, [log.table_of_a_divider]),
    "train.auto.lattice._LOGARITHM_FROM": (np.inf, _TABLES),
    "train.auto.process.Hyperparameters.on_levels": (lambda _, points: points, _LEVELS[:1]),
    "train.auto.process._NOISE_ON_THE_FLAT": (1e9, [log.scattered_rows, log.clipped_converter]),
    "train.auto.process._USUAL_NOISE": (1e9, _TABLES + _CORNERS),
    "train.auto.lattice._MOST_ROWS_INTERPOLATED": (0, [log.typed_table]),
    "train.auto.lattice._LOG_LENGTH_SPREAD": (1e9, _TABLES + _LEVELS[1:]),
    "train.auto.lattice.Lattice._overshoots": (_never, [log.grid_with_a_wide_gap]),
    "train.auto.lattice.Lattice._unwarped": (lambda *_: [], ["seal-drift"]),
    "train.auto.curves._rings": (_never, _CORNERS),
    "train.auto.curves._misses_an_edge": (_never, _CORNERS[:1]),
    "train.auto.teacher.ROWS_PER_UNKNOWN": (10**9, [log.narrow_peak, log.few_rows_of_many_inputs]),
    "train.auto.teacher.reach_of_rows": (lambda _: np.inf, _LEVELS[:1]),
    "train.auto.stacking._SHRINKAGE": (1e-6, ["servo", "ozone", "fuel", "geophones", "thurber"]),
    "train.auto.stacking._SHARE_LOST": (0, ["battery", "air-quality"]),
    "train.auto.distill.POINTS": (1, [log.warming_room, log.small_grid]),
    "train.auto.distill._AS_TYPED": (np.inf, [log.typed_table]),
    "train.auto.distill._MISMATCH_OF_A_PLANE": (0, [log.noisy_plane, log.coarse_converter]),
    "train.auto.distill._MOST_SHARES": (1, [log.outputs_of_different_inputs]),
    "train.auto.distill._or_afresh": (_unchanged, [log.outputs_of_different_inputs]),
    "train.auto.distill._with_planes": (_unchanged, [log.outputs_of_different_inputs]),
    "train.auto.method._PRICE_OF_MONOTONIC": (np.inf, [log.skewed_inputs]),
    "train.auto.margins._MOST_OF_SPAN": ((0, 0), [log.scattered_rows]),
    "train.auto.method.with_end_slopes": (_unchanged, [log.just_past_the_ends]),
    "train.auto.views._MOST_INPUTS_APART": (0, [log.sweeps_and_their_corners]),
    "train.rows.with_noise_in_the_target": (_unchanged, [log.setpoints_and_a_ramp_at_zero]),
    "train.auto.choice.input_levels": (lambda _: {}, [log.grid_of_five_inputs]),
    "train.auto.screening._LOGARITHM_FROM": (np.inf, [log.decades, log.setpoints_a_decade_apart]),
    "train.decades.suits_a_logarithm": (_never, [log.gas_over_decades]),
    "train.auto.choice._may_project": (_never, [log.oblique_ridge]),
    "train.auto.hysteresis._MOST_WIDTHS": (1, [log.hysteresis_loop]),
    "train.auto.hysteresis._TUNINGS": ((), [log.hysteresis_loop]),
    "train.auto.hysteresis._SIDES": ((0,), [log.hysteresis_loop]),
    "train.auto.distill.leveled": (lambda *_: (), [log.sweep_for_a_tolerance]),
    "train.auto.distill.pruned": (_without_centers, [log.sweep_for_a_tolerance]),
    "train.error_profile._SPAN_OF_A_CONVERTER": (np.inf, [log.setpoints_on_whole_counts]),
    "train.auto.filters._TUNINGS": ((), [log.lagging_law]),
    "train.training.without_unsettled_starts": (_never, [log.begun_in_a_change]),
    "train.spectrum._FALSE_ALARMS": (100, _along("noise", "motor, 300 rows")),
    "train.spectrum._CONTRAST": (0, _along("drift in one sweep", "one bump")),
    "train.spectrum._LEAST_NEW": (1e-9, _along("ripple at two rows a cycle")),
    "train.spectrum._TOLD_APART": (0, _along("motor, at 400 steps")),
    "train.spectrum._ALIAS_FROM": (0, _along("motor, every degree")),
    "train.spectrum._WIDE_GAP": (
        1,
        _along("motor, a third of a turn", "drift in a third of a turn"),
    ),
    "train.spectrum._STRETCHES": (1, _along("a burst in time", "drift over turns")),
    "train.spectrum._PLAINLY": (np.inf, _along("a hum in time", "a hum, at a locked speed")),
    "train.spectrum._IN_STEP": (np.inf, _along("encoder, a stepper's 200 steps")),
    "train.spectrum._Search._recurs": (_always, _along("a burst in time")),
    "train.spectrum._Search._keeps_step": (_never, _along("encoder, slow and steady")),
    "train.spectrum._Search._is_overtone": (_never, _along("encoder, a stepper's 200 steps")),
    "train.spectrum.Sampling.directions": (
        property(lambda log: 0 * log.moves.T),
        _along("motor with friction"),
    ),
    "train.ripple._WILD": (np.inf, _along("motor with glitches")),
    "train.ripple._HIGHEST_DEGREE": (1, _along("motor beside a load")),
    "train.ripple._MOST_CROSSED": (0, _along("motor beside a load and a speed")),
    "train.ripple._MOST_GROWING": (0, _along("ripple that grows with the load")),
}
"""For each name within `rbfhil`: what switches it off, and the simulated logs or the real sets that
it exists for."""
