"""The rules that take one step down the gradient: lms, nlms and offset."""

import numpy as np

from rbfhil.exact.rules.descriptor import (
    Descriptor,
    FixedBatch,
    FixedUpdate,
    FloatBatch,
    FloatUpdate,
    TableBatch,
)
from rbfhil.words import HIGHEST, Integers, Singles, lane_sum, times_rate

_STEP_TOO_LARGE = np.float32(2.0**103)
_STEP_TOO_SMALL = np.float32(2.0**-55)


class Lms(Descriptor):
    """Least mean squares (Widrow and Hoff, 1960)."""

    name, default_rate = "lms", 0.02
    rates, rates_in_words = (1e-38, 3.4e38), "must be above 0 and finite in float32"

    def float32(self, batch: FloatBatch) -> FloatUpdate:
        gains, padded, rows = self._float_gains(batch), batch.layout.padded, list(batch.rows)

        def update(sample: int, errors: list[np.float32]) -> bool:
            steps = [gains[sample] * error for error in errors]
            if not all(abs(step) < _STEP_TOO_LARGE for step in steps):
                return False
            for row, step in zip(rows, steps, strict=True):
                row[padded] += step
                if self.moves_weights and abs(step) >= _STEP_TOO_SMALL:
                    row[:padded] += step * batch.activations[sample]
            return True

        return update

    def fixed(self, batch: FixedBatch) -> FixedUpdate:
        gains, padded, rows = self._fixed_gains(batch).tolist(), batch.layout.padded, [*batch.rows]
        saturation = batch.saturation

        def update(sample: int, errors: list[int]) -> None:
            for row, error in zip(rows, errors, strict=True):
                step = saturation.one(times_rate(error, gains[sample]))
                row[padded] = saturation.one(int(row[padded]) + step)
                if self.moves_weights:
                    changes = (batch.activations[sample] * step + 2**15) >> 16
                    row[:padded] = saturation.each(row[:padded] + changes)

        return update

    def table(self, batch: TableBatch) -> FixedUpdate:
        """The triangles add up to one everywhere, so the entries need no bias to move with them."""
        shares, rows, saturation = self._table_shares(batch), [*batch.rows], batch.saturation

        def update(sample: int, errors: list[int]) -> None:
            cell = batch.corners[sample]
            for row, error in zip(rows, errors, strict=True):
                step = saturation.one(times_rate(error, batch.rate))
                if self.moves_weights:
                    row[cell] = saturation.each(row[cell] + ((shares[sample] * step + 2**15) >> 16))
                else:
                    row[-1] = saturation.one(int(row[-1]) + step)

        return update

    def _table_shares(self, batch: TableBatch) -> Integers:
        return batch.shares

    def _float_gains(self, batch: FloatBatch) -> Singles:
        return np.full(len(batch.activations), batch.rate)

    def _fixed_gains(self, batch: FixedBatch) -> Integers:
        return np.full(len(batch.activations), batch.rate)


class Nlms(Lms):
    """Normalized: the rate is the share of each sample's error that its step removes."""

    name, default_rate = "nlms", 0.5
    rates, rates_in_words = (1e-38, 1.9999999), "must be above 0 and below 2"

    def _float_gains(self, batch: FloatBatch) -> Singles:
        power = lane_sum(np.ascontiguousarray(np.square(batch.activations).T)) + 1
        return batch.rate / power

    def _fixed_gains(self, batch: FixedBatch) -> Integers:
        power = 2**20 + np.square(batch.activations >> 6).sum(axis=1)
        reciprocal = HIGHEST // ((power >> 5) | 1)
        gains: Integers = ((batch.rate * reciprocal) >> 16) | 1
        return gains

    def _table_shares(self, batch: TableBatch) -> Integers:
        power = np.square(batch.shares >> 4).sum(axis=1, keepdims=True) >> 8
        shares: Integers = (batch.shares * (2**28 // power)) >> 12
        return shares


class Offset(Lms):
    """Moves the bias alone."""

    name, default_rate = "offset", 0.1
    rates, rates_in_words = Nlms.rates, Nlms.rates_in_words
    moves_weights = False
