"""Whether one run covers as much as an earlier one, as tightly."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from msgspec.structs import replace

from rbfhil.arrays import Floats, Mask
from rbfhil.calibrate import wording
from rbfhil.calibrate.domain import REACH, Domain, errors_of
from rbfhil.calibrate.record import Interval, Record, names_in
from rbfhil.model import formula
from rbfhil.model.contract import without_unit
from rbfhil.model.file import from_document
from rbfhil.model.model import Input, Output
from rbfhil.model.tolerance import Tolerance

PLAY = 0.05
"""Two honest runs never set quite the same points. They may differ by this share of a span."""

# So that a run at one point has some play too, its span counts as this share of the model's.
_LEAST_SPAN = 0.2
# The same tolerance may be written in two ways, as 0.5%fs and as 1 kPa.
_SAME_TOLERANCE = 1.01


@dataclass(frozen=True, eq=False)
class _Axis:
    """An output's true values at a run's points, or a condition's, such as the temperature."""

    item: Input | Output
    values: Floats
    play: float
    ends: Sequence[float]
    """Of the range that the run speaks for, where that may lie beyond its points."""

    @property
    def is_logarithmic(self) -> bool:
        """Then `play` is in the logarithm."""
        return isinstance(self.item, Output) and self.item.logarithmic

    @property
    def claimed(self) -> "_Axis":
        return _Axis(self.item, np.append(self.values, self.ends), self.play, ())

    @property
    def extent(self) -> Interval:
        values = self.claimed.values
        return Interval(
            self.item.name, self.item.unit, values.min(), values.max(), self.is_logarithmic
        )

    def within(self, low: Floats | float, high: Floats | float) -> Mask:
        """A row for each value, and a column for each pair of limits."""
        if self.is_logarithmic:
            values, play = self.values[:, None], np.exp(self.play)
            return np.asarray((values * play >= low) & (values <= high * play))
        above = self.values[:, None] - low + self.play
        if self.item.period:
            above %= self.item.period
        inside: Mask = (above >= 0) & (above <= high - low + 2 * self.play)
        return inside


class Coverage:
    """Where a run judged the unit, and how tightly."""

    def __init__(self, record: Record) -> None:
        assert record.findings
        self.record, self._findings = record, record.findings

    @property
    def has_range(self) -> bool:
        """Version 1 states none, and passed a curve over the range of its points."""
        findings = self._findings
        return bool(findings.range) if findings.results else findings.places > 2

    def shortfall(self, earlier: "Coverage") -> str:
        """What the earlier run had and this one lacks, or nothing."""
        return next(self._shortfalls(earlier), "")

    def _shortfalls(self, earlier: "Coverage") -> Iterator[str]:
        shared = [key for key in earlier._axes if key in self._axes]
        own = self._tolerances
        for key, then in earlier._tolerances.items():
            if key not in own:
                yield wording.intervals([earlier._axes[key].extent])
            elif _is_looser(own[key], then, earlier._axes[key].claimed.values):
                yield f"a tolerance of {then}" + f" for {key[0]}" * (len(own) > 1)
        stated = {_quantity(each): each for each in self._findings.range}
        for key in shared:
            reach = stated.get(key, self._axes[key].extent)
            if not earlier._axes[key].claimed.within(reach.low, reach.high).all():
                yield wording.intervals([earlier._axes[key].extent])
        if earlier.has_range and not self.has_range:
            yield "a verdict between its points"
        if earlier.has_range and self._findings.along_points > earlier._findings.along_points:
            yield "inputs that changed apart from each other"
        near = [earlier._axes[k].within(*[self._axes[k].values] * 2) for k in shared]
        repeated = np.all(near, axis=0).any(axis=1) if shared else np.zeros(1, bool)
        if not (self.has_range or repeated.all()):
            yield "points in other places"
        elif shared and not earlier.record.passed:
            # If it was off at a point that has now passed, the sensor or the reference has changed,
            # and that run shows nothing of today's.
            out = self._still_out(earlier)
            if out.any() and not (out & repeated).any():
                yield "errors at points that were not measured again"

    def leaves_out(self, calibration: "Coverage") -> bool:
        """Whether this lesser run leaves an error that is over that calibration's tolerance."""
        if list(self._tolerances) != list(calibration._tolerances):
            return True
        rows = self.record.judged
        errors = np.abs(np.array(self._findings.errors_as_left)[rows])
        return bool((errors > calibration.record.allowed(self.record.references[rows])).any())

    def _still_out(self, earlier: "Coverage") -> Mask:
        """The earlier run's points that found the unit out, and would with the model left now."""
        left, rows = self.record.model_as_left, earlier.record.judged
        if left is None or not self._is_like(earlier):
            return np.zeros(len(rows), bool)
        true = earlier.record.references[rows]
        today = errors_of(from_document(left), earlier.record.inputs[rows], true)
        then = np.array(earlier._findings.errors_as_found)[rows]
        least = np.minimum(np.abs(today), np.abs(then))
        return np.asarray((least > earlier.record.allowed(true)).any(axis=1))

    def _is_like(self, other: "Coverage") -> bool:
        return names_in(self.record.model_as_found) == names_in(other.record.model_as_found)

    @cached_property
    def _tolerances(self) -> dict[tuple[str, str], Tolerance]:
        pairs = zip(self.record.found.outputs, self.record.tolerances, strict=False)
        return {_quantity(output): tolerance for output, tolerance in pairs}

    @cached_property
    def _axes(self) -> dict[tuple[str, str], _Axis]:
        """A signal, such as a bridge's millivolts, has none: it drifts from run to run."""
        model, judged, axes = self.record.found, self.record.judged, []
        ends = formula.output_range(model)
        columns = self.record.references[judged].T
        for output, values, low, high in zip(model.outputs, columns, *ends, strict=True):
            if not output.period:  # No later run could reach a reference that was mistyped.
                inside = values.clip(low, high)
                values = np.where(np.abs(values - inside) > REACH * (high - low), inside, values)
            beyond = self.record.ends_beyond_points(output.name)
            span = max(np.ptp(np.append(values, beyond)), _LEAST_SPAN * (high - low))
            if output.logarithmic:
                reached = np.ptp(np.log(np.append(values, beyond)))
                span = max(reached, _LEAST_SPAN * np.log(high / low))
            axes.append(_Axis(output, values, PLAY * span, beyond))
        low, high = model.input_range
        for index in np.flatnonzero(Domain(model).minor_channels).tolist():
            item, play = model.channels[index], PLAY * (high[index] - low[index])
            if all(item.name != output.name for output in model.outputs):  # Not an output's past.
                beyond = self.record.ends_beyond_points(item.name)
                axes.append(_Axis(item, self.record.inputs[judged, index], play, beyond))
        return {_quantity(axis.item): axis for axis in axes}


def _quantity(item: Input | Output | Interval) -> tuple[str, str]:
    """A calibration may be kept on a model that spells a heading with its unit, or without."""
    return without_unit(item.name, item.unit), item.unit


def _is_looser(tolerance: Tolerance, earlier: Tolerance, values: Floats) -> bool:
    # An adjustment may have moved the model's full scale a little.
    alike = replace(tolerance, full_scale=earlier.full_scale or tolerance.full_scale)
    return bool((alike.at(values) > _SAME_TOLERANCE * earlier.at(values)).any())
