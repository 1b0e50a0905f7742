"""Recursive least squares, by Bierman's update with Kulhavy's directional forgetting."""

import numpy as np
from numpy.typing import NDArray

from rbfhil.arrays import Floats, Words
from rbfhil.errors import InputError
from rbfhil.exact.layout import ImageLayout
from rbfhil.exact.rules.descriptor import Descriptor, FloatBatch, FloatUpdate
from rbfhil.words import SMALLEST_WEIGHT, Singles, single

DEFAULT_VARIANCE = 100.0
"""Of each parameter, in multiples of the noise variance: large, so that the data decide."""
MAX_SIZE = 2048

_DWELL_FRACTION = np.float32(2**-4)
_LEAST_VARIANCE = np.float32(2**-20)
_ONE = np.ones(1, np.float32)


class Rls(Descriptor):
    name, default_rate = "rls", 0.99
    rates, rates_in_words = (0.5, 1.0), "is its forgetting factor, from 0.5 to 1"
    arithmetics = ("float32",)

    def state_words(self, layout: ImageLayout) -> int:
        size = len(_learned_columns(layout))
        return layout.inputs + size * (size + 9) // 2

    def start(self, layout: ImageLayout, covariance: Floats | None) -> Words:
        return _start_state(layout, covariance)

    def float32(self, batch: FloatBatch) -> FloatUpdate:
        state = _State(batch)
        return lambda sample, errors: state.update(
            batch.rows, batch.activations[sample], batch.unclamped[sample], np.array(errors)
        )


def _learned_columns(layout: ImageLayout) -> NDArray[np.intp]:
    """Where the weights, bias and linear terms lie in a row of parameters."""
    return np.concatenate(
        [np.arange(layout.activations), np.arange(layout.padded, layout.row_words)]
    )


def _start_state(layout: ImageLayout, covariance: Floats | None) -> Words:
    size = len(_learned_columns(layout))
    if size > MAX_SIZE:
        raise InputError(f"rls learns at most {MAX_SIZE} parameters for an output, not {size}")
    if covariance is None:
        factors = single(DEFAULT_VARIANCE * np.eye(size))
    elif covariance.shape == (size, size) and np.isfinite(single(covariance)).all():
        factors = single(_factorize(covariance))
    else:
        raise InputError(f"the prior covariance must be {size} by {size} finite numbers")
    place = np.full(layout.inputs, np.finfo(np.float32).max)
    blank = np.zeros(size, np.float32)
    parts = [place, blank, factors.diagonal(), blank, blank, factors[np.tril_indices(size)]]
    return np.concatenate(parts).view(np.uint32)


def _factorize(covariance: Floats) -> Floats:
    """U' below the diagonal and D on it, where U D U' is the covariance."""
    variances = covariance.diagonal()
    spread = np.sqrt(np.where(variances > 0, variances, 1))
    correlation = covariance / np.outer(spread, spread)
    if not np.allclose(correlation, correlation.T) or np.linalg.eigvalsh(correlation)[0] < -1e-9:
        raise InputError("the prior covariance must be symmetric and positive semidefinite")
    # A trace more variance keeps every pivot of a singular prior clear of rounding noise.
    rest = covariance + np.diag(variances * 1e-12)
    factors = np.zeros_like(rest)
    for j in reversed(range(len(rest))):
        if rest[j, j] > 0:
            factors[j, j], factors[j, :j] = rest[j, j], rest[j, :j] / rest[j, j]
            rest[:j, :j] -= np.outer(factors[j, :j], rest[j, :j])
    return factors


class _State:
    """Updates a learner's state in place.

    The device works through the packed triangle column by column. Here row j of a square holds
    column j, and each running sum is an `accumulate`, which adds in the same order.
    """

    def __init__(self, batch: FloatBatch) -> None:
        self._layout = layout = batch.layout
        self._columns = _learned_columns(layout)
        size = len(self._columns)
        self._forgetting = batch.rate
        low, high, _, scale = batch.input_table.T
        self._dwell_radius = np.abs(((high - low) * scale) * _DWELL_FRACTION)
        ends = layout.inputs + size * np.array([0, 1, 2, 4])
        parts = np.split(batch.state, ends)
        self._place, self._regressor, self._ceiling, _, self._packed = parts
        self._triangle = np.tri(size, dtype=bool)
        self._below = np.tri(size, k=-1, dtype=bool)
        self._factors = np.zeros((size, size), np.float32)
        self._factors[self._triangle] = self._packed

    def update(self, rows: Singles, activations: Singles, u: Singles, errors: Singles) -> bool:
        """Learn one sample into `rows`. If the result is not finite, change nothing."""
        layout = self._layout
        parts = [activations[: layout.activations], _ONE, u[: layout.inputs * layout.linear]]
        regressor = np.concatenate(parts)
        f = self._project(regressor)
        stand_in = self._stand_in(u, f)
        f = f if stand_in is None else stand_in
        v, variance = self._factors.diagonal() * f, self._covariance(f, f)
        direction, factors = self._next_factors(f, v, variance)
        learned = rows[:, self._columns] + (errors / (1 + variance))[:, None] * direction
        if factors is None or not (np.isfinite(variance) and np.isfinite(learned).all()):
            return False
        weights = learned[:, : layout.activations]
        weights[np.abs(weights) < SMALLEST_WEIGHT] = 0
        rows[:, self._columns] = learned
        self._factors, self._packed[:] = factors, factors[self._triangle]
        if stand_in is None:
            self._place[:], self._regressor[:] = u, regressor
        return True

    def _project(self, regressor: Singles) -> Singles:
        terms = np.column_stack([regressor, self._factors * regressor])
        return np.add.accumulate(terms, axis=1).diagonal()

    def _covariance(self, first: Singles, second: Singles) -> np.float32:
        """Of the predictions for two projected regressors."""
        return np.float32(np.add.accumulate((self._factors.diagonal() * first) * second)[-1])

    def _stand_in(self, u: Singles, f: Singles) -> Singles | None:
        """In a dwell, the stored regressor's projection, to use in place of `f`."""
        if self._forgetting >= 1 or not np.all(np.abs(u - self._place) <= self._dwell_radius):
            return None
        stored = self._project(self._regressor)
        variance, shared = self._covariance(stored, stored), self._covariance(stored, f)
        return stored if variance * 0.875 <= shared <= variance * 1.125 else None

    def _next_factors(
        self, f: Singles, v: Singles, variance: np.float32
    ) -> tuple[Singles, Singles | None]:
        """The covariance times the regressor, and the new factors if they are sound."""
        weight = self._forgetting - (1 - self._forgetting) / max(variance, _LEAST_VARIANCE)
        weighted = weight * f
        totals = np.add.accumulate(np.concatenate([_ONE, weighted * v]))
        before, after = totals[:-1], totals[1:]
        # Adding -0 changes no number, so each column's sum starts at the diagonal.
        terms = np.where(self._below, self._factors * v[:, None], np.float32(-0.0))
        np.fill_diagonal(terms, v)
        running = np.add.accumulate(terms)
        factors = self._factors.copy()
        pulls = (weighted / before)[1:, None] * running[:-1]
        np.subtract(factors[1:], pulls, out=factors[1:], where=self._below[1:])
        d = self._factors.diagonal() * (before / after)
        sound = all(np.isfinite(part).all() for part in (factors, d, after)) and after.min() > 0
        np.fill_diagonal(factors, np.where(d < self._ceiling, d, self._ceiling))
        return running[-1], factors if sound else None
