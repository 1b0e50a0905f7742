"""The exact reference for float32. Each line rounds where docs/reference/arithmetic.md says."""

import math
from dataclasses import dataclass, replace

import numpy as np

from rbfhil.arrays import Bytes, Words
from rbfhil.exact import float_image
from rbfhil.exact.exponential import power_of_fraction
from rbfhil.exact.layout import ImageLayout
from rbfhil.exact.maps import Levels
from rbfhil.exact.network import ErrorsOf, Learner, Network, Results, Status
from rbfhil.exact.rules import DESCRIPTORS
from rbfhil.exact.rules.descriptor import FloatBatch, FloatUpdate
from rbfhil.exact.rules.guard import guard_float32
from rbfhil.exact.signal_path import Stages
from rbfhil.model.model import Model
from rbfhil.words import Singles, lane_sum, single

_ZERO = np.float32(0)


def exp2(t: Singles) -> Singles:
    """2**t for t <= 0, as a multiple of 2**-24."""
    exponent = (np.fmax(t, np.float32(-32)) * np.float32(2**26)).astype(np.int32)
    level = power_of_fraction(exponent)
    return (level.astype(np.int32) >> -(exponent >> 26)).astype(np.float32) * np.float32(2**-24)


@dataclass(frozen=True)
class _Responses:
    """What a batch gives before any parameter is used. Each column is a sample."""

    clamped: Singles
    unclamped: Singles
    places: Singles
    """What the Gaussians see: `clamped`, or its projection."""
    activations: Singles
    status: Bytes


class FloatNetwork(Network):
    def __init__(self, model: Model) -> None:
        model = replace(model, arithmetic="float32", fixed=None)
        stages = Stages(model, None) if model.has_signal_path else None
        layout = ImageLayout.of(model, len(stages or ()))
        self._inputs = float_image.input_table(model)
        self._centers = float_image.center_table(model, layout)
        self._projection = float_image.projection_table(model, self._inputs)
        stored = self._centers if layout.temporal else layout.to_blocks(self._centers)
        tables = np.concatenate([self._inputs.ravel(), stored.ravel(), self._projection.ravel()])
        parameters = float_image.parameter_words(model, layout)
        self._end_slopes = float_image.end_slope_table(model)
        slopes = self._end_slopes.ravel().view(np.uint32)
        super().__init__(model, layout, stages, tables.view(np.uint32), slopes, parameters)

    def to_model(self) -> Model:
        learned = float_image.read_parameters(self.parameters, self.layout)
        return replace(self.model, **learned)

    @np.errstate(all="ignore")
    def _predict(self, features: Words) -> Results:
        results = self._blank_results(len(features))
        rows, padded = self._rows(), self.layout.padded
        for batch in self._batches(len(features)):
            seen = self._respond(features[batch])
            sums = np.array([lane_sum(row[:padded, None] * seen.activations) for row in rows])
            outputs = (sums + self._linear_terms(rows, seen.unclamped)) + rows[:, padded, None]
            outputs = self._past_ends(outputs, seen, slice(None))
            bad = (seen.status == Status.BAD_SAMPLE) | ~np.isfinite(outputs).all(axis=0)
            results.outputs[batch] = np.where(bad, _ZERO, outputs).T.view(np.uint32)
            results.status[batch] = np.where(bad, Status.BAD_SAMPLE, seen.status)
        return results

    @np.errstate(all="ignore")
    def _learn(
        self, learner: Learner, features: Words, targets: Words, errors_of: ErrorsOf | None
    ) -> Results:
        results = self._blank_results(len(features))
        outputs, wanted = results.outputs.view(np.float32), targets.view(np.float32)
        rows, padded = self._rows(), self.layout.padded
        each = list(enumerate(rows))
        for batch in self._batches(len(features)):
            seen = self._respond(features[batch])
            activations = np.ascontiguousarray(seen.activations.T)
            update = self._updater(learner, activations, seen.unclamped.T)
            results.status[batch] = seen.status
            linear, slopes = self._linear_terms(rows, seen.unclamped), rows[:, padded + 1 :]
            first_slopes = slopes.tobytes()
            for i in np.flatnonzero(seen.status != Status.BAD_SAMPLE).tolist():
                sample, p = batch.start + i, activations[i]
                if first_slopes and slopes.tobytes() != first_slopes:
                    linear[:, i] = self._linear_terms(rows, seen.unclamped[:, i, None])[:, 0]
                y = [(lane_sum(row[:padded] * p) + linear[o, i]) + row[padded] for o, row in each]
                if seen.status[i] and self._end_slopes.size:
                    y = list(self._past_ends(np.array(y)[:, None], seen, slice(i, i + 1))[:, 0])
                if not all(map(math.isfinite, y)):
                    results.status[sample] = Status.BAD_SAMPLE
                    continue
                outputs[sample] = y
                errors = [wanted[sample, o] - y[o] for o, _ in each]
                if errors_of:
                    plain = np.array(errors).view(np.uint32)
                    own = errors_of(sample, results.outputs[sample], plain)
                    errors = [] if own is None else list(own.view(np.float32))
                if not (errors and update(i, errors)):
                    results.status[sample] = Status.UPDATE_REFUSED
        return results

    @np.errstate(all="ignore")
    def _trace(self, features: Words) -> list[Words]:
        seen = self._respond(features)
        unused = np.zeros(len(seen.clamped) - len(seen.places), np.float32)
        unprojected = [seen.clamped] if self.layout.directions else []
        parts = [unused, seen.places, seen.unclamped, seen.activations, *unprojected]
        return [part.view(np.uint32) for part in parts]

    def _encode_rate(self, rate: float, what: str) -> int:
        return int(single(rate).view(np.uint32))

    def _updater(self, learner: Learner, activations: Singles, unclamped: Singles) -> FloatUpdate:
        (own, guard), rate = self._split_state(learner), np.uint32(learner.rate).view(np.float32)
        rows, state = self._rows(), own.view(np.float32)
        batch = FloatBatch(self.layout, rows, rate, state, activations, unclamped, self._inputs)
        update = DESCRIPTORS[learner.rule].float32(batch)
        return guard_float32(update, batch, guard) if learner.guarded else update

    def _rows(self) -> Singles:
        return self.parameters.view(np.float32).reshape(self.layout.outputs, -1)

    def _respond(self, features: Words) -> _Responses:
        x = np.ascontiguousarray(features.T).view(np.float32)
        low, high, offset, scale = self._inputs.T[:, :, None]
        below, above = x < low, x > high
        clamped = (np.where(below, low, np.where(above, high, x)) - offset) * scale
        unclamped = (x - offset) * scale
        outside = self._uncovered(
            np.asarray(np.any(below | above, axis=0)), unclamped.view(np.uint32).T
        )
        status = np.where(np.isfinite(x).all(axis=0), outside, Status.BAD_SAMPLE).astype(np.uint8)
        places = _sum_of_products(self._projection, clamped) if self.layout.directions else clamped
        activations = exp2(self._exponents(places))
        return _Responses(clamped, unclamped, places, activations, status)

    def _levels(self) -> list[Levels]:
        return list(map(Levels.in_float32, self._inputs))

    def _past_ends(self, outputs: Singles, seen: _Responses, samples: slice) -> Singles:
        """(outputs, samples), with what the end slopes add."""
        for d, (below, above) in enumerate(self._end_slopes.transpose(0, 2, 1)[..., None]):
            beyond = seen.unclamped[d, samples] - seen.clamped[d, samples]
            outputs = outputs + np.where(beyond > 0, above, below) * beyond
        return outputs

    def _exponents(self, u: Singles) -> Singles:
        *coordinates, coefficients = self._centers.T[:, :, None]
        if self.layout.temporal:
            t = np.abs(u[:, None, :] - coordinates[0]) * coefficients
            return self.layout.pad(t.reshape(self.layout.activations, u.shape[1]), -np.inf)
        squares = np.zeros((self.layout.padded, u.shape[1]), np.float32)
        for values, centers in zip(u, coordinates, strict=True):
            apart = values - centers
            squares += np.square(apart, out=apart)
        squares *= coefficients
        return squares

    def _linear_terms(self, rows: Singles, unclamped: Singles) -> Singles:
        """(outputs, samples)"""
        return _sum_of_products(rows[:, self.layout.padded + 1 :], unclamped)


def _sum_of_products(factors: Singles, values: Singles) -> Singles:
    """The matrix product, added in order from +0. It is zero if `factors` has no columns."""
    terms = np.zeros((len(factors), values.shape[1]), np.float32)
    for column, row in zip(factors.T, values, strict=False):
        terms += column[:, None] * row
    return terms
