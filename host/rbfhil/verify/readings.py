"""Judges an application's readings against its live model. Nothing here talks to a device.

Readings that agree prove something only if a wrong application would have read otherwise. So the
usual wrong applications are simulated on the same sensor values, and each must be ruled out.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from rbfhil.arrays import Floats, Indices, Mask
from rbfhil.exact.compiler import compile_model
from rbfhil.exact.network import Network
from rbfhil.exact.prediction import Prediction, decode_results, encode_rows
from rbfhil.link.unit import Signal
from rbfhil.model import formula
from rbfhil.model.contract import is_same_period
from rbfhil.model.model import Model
from rbfhil.model.stages import rows_before
from rbfhil.verify.faults import Fault, usual_faults
from rbfhil.verify.probes import rests_and_steps

# What an application's own conversions in float32 may cost, relative to the value.
_ROUNDING = 2 * float(np.finfo(np.float32).eps)
# More would find a smaller corner of the range in which a fault shows, at a cost in time.
_ROWS_OVER_THE_RANGE = 512
# The share of an output's span that a filter's unknown past may still account for in a row that is
# compared. Less would be a finer check, after a longer wait.
_FORGOTTEN = 1e-3
# Two filters that began apart never quite meet. As a share of the output's span:
_LASTING_DIFFERENCE = {"float32": 1e-5, "fixed": 5e-4}
_CLOCK_STEP_SECONDS = 0.001
_FEWEST_FOR_PACE = 5  # Fewer snapshots would find a wrong pace sooner, and not show the jitter.

_OUTSIDE = "the sensors are outside the model's range, where a reading may be held"
_WARMING_UP = "the model was still warming up, when a reading may be held"
_UNMOVED = "the model's backlash still depends on where the sensors were before the host saw them"
_UNSETTLED = "the model's filters still depend on samples that the host did not see"


@dataclass(frozen=True, eq=False)
class SeenSamples:
    """The application's samples that are known, in order, and how each follows the one before."""

    numbers: Indices
    seconds: Floats
    """NaN where the snapshot was missed: its inputs are known, and its readings are not."""
    inputs: Floats
    readings: Floats
    gaps: Mask
    """The samples just before it are unknown, as they are for the first."""
    at_rest: Mask
    """The filters started afresh at it."""
    late: Mask
    """It came after a pause, so the application may rightly have restarted its filters."""


@dataclass(frozen=True, eq=False)
class _Evidence:
    inputs: Floats
    starts: Mask
    readings: Floats
    allowance: Floats
    compared: Mask


@dataclass(frozen=True, eq=False)
class Findings:
    compared: Mask
    """Out of the model's range an application may hold or blank its reading, so a row there
    counts only if it agrees."""
    wrong: Mask
    failure: str | None
    doubt: str | None
    """Why agreement here would prove too little."""
    telling: Floats | None = None
    """Inputs that would settle the doubt: a row to rest at, and a row to step to from there."""
    restart_would_show: int = 0
    """In how many of the compared rows a restart of the filters would have changed the reading."""
    withheld: bool = False
    """Whether a reading differed during the warm-up, when an application is free to show none."""


class ReadingCheck:
    """`sensors` and `readings` are in the model's order. `previous` was live before it."""

    def __init__(
        self,
        model: Model,
        sensors: Sequence[Signal],
        readings: Sequence[Signal],
        previous: Model | None = None,
    ) -> None:
        self._network = compile_model(model)
        self._model = self._network.model
        self._warm = compile_model(replace(self._model, warm_up=0))
        self._sensors, self._readings = sensors, readings
        self._faults = list(usual_faults(self._network, previous))

    def judge(self, seen: SeenSamples) -> Findings:
        inputs, readings, at_rest = seen.inputs, seen.readings, seen.at_rest.copy()
        excuses = self._restarts_after_pauses(inputs, readings, seen.late)
        while True:
            starts = seen.gaps | at_rest
            expected = _predict(self._network, inputs, starts)
            allowance = self._allowance(inputs, starts, expected.outputs)
            past, forgotten = self._unseen_past(inputs, starts, at_rest, expected.outputs)
            allowance += past
            agrees = self._distance(readings, expected.outputs) <= allowance
            right = np.asarray(agrees.all(axis=1))
            known = np.isfinite(seen.seconds) & expected.computed & forgotten
            in_range = expected.in_range & self._clear_of_holes(inputs, starts)
            compared = known & (in_range | right)
            wrong = compared & ~right
            earlier = np.flatnonzero((excuses & ~at_rest)[: np.argmax(wrong) + 1])
            if not (wrong.any() and len(earlier)):
                break
            at_rest[earlier[-1]] = True
        withheld = bool((known & expected.warming_up & ~right).any())
        # With no row in range nothing could fail, so a difference there can't be passed over.
        if not compared.any() or (not (known & in_range).any() and (known & ~right).any()):
            why = _UNSETTLED if in_range.any() else _WARMING_UP if withheld else _OUTSIDE
            if self._model.needs_travel and expected.warming_up.all():
                why = _UNMOVED
            return Findings(compared, wrong, None, why, withheld=withheld)

        evidence = _Evidence(inputs, starts, readings, allowance, compared)
        fitting = (fault for fault in self._faults if self._explains(fault, evidence))
        if wrong.any():
            row, output = np.argwhere(wrong[:, None] & ~agrees)[0]
            words = self._difference(inputs[row], output, readings[row], expected.outputs[row])
            ratio = _constant_ratio(readings[compared, output], expected.outputs[compared, output])
            if fault := next(fitting, None):
                words += f". It reads like an application in which {fault.words}"
            elif ratio:
                words += f". It is always {ratio:.4g} times the model's, so a scale is wrong"
            return Findings(compared, wrong, words, None, withheld=withheld)
        doubt, telling = self._doubt(evidence, sharp=bool(at_rest.any()))
        return Findings(
            compared, wrong, None, doubt, telling, self._moving_rows(evidence), withheld
        )

    def _clear_of_holes(self, inputs: Floats, starts: Mask) -> Mask:
        """At the region's edge, the application's own rounding may put a sample out of range."""
        clear, slack = np.ones(len(inputs), bool), self._input_slack(inputs)
        for column in (
            np.flatnonzero(np.nan_to_num(slack).any(axis=0)) if self._model.region else ()
        ):
            nudge = slack * (np.arange(slack.shape[1]) == column)
            for moved in inputs - nudge, inputs + nudge:
                clear &= _predict(self._network, moved, starts).in_range
        return clear

    def _moving_rows(self, evidence: _Evidence) -> int:
        """Filters that are at rest read the same whether they are restarted or not."""
        if not self._model.keeps_state:
            return 0
        restarted = self._outputs(evidence.inputs, np.ones_like(evidence.starts))
        differs = self._distance(restarted, evidence.readings) > 2 * evidence.allowance
        return int((evidence.compared & differs.any(axis=1)).sum())

    def _doubt(self, evidence: _Evidence, sharp: bool) -> tuple[str | None, Floats | None]:
        """The first fault that is not ruled out, and where it would show. `sharp` says that the
        filters' past can be known exactly."""
        has_moved = any(
            fault.stale and not self._explains(fault, evidence) for fault in self._faults
        )
        for fault in self._faults:
            if not self._explains(fault, evidence):
                continue
            if fault.frozen and has_moved:
                continue  # The reading has moved with the model, if not with the sensors.
            if (telling := self._where_it_shows(fault, sharp)) is not None:
                words = f"these sensor values can't rule out an application in which {fault.words}"
                return words, telling
        return None, None

    def _outputs(self, inputs: Floats, starts: Mask) -> Floats:
        return _predict(self._network, inputs, starts).outputs

    def _distance(self, first: Floats, second: Floats) -> Floats:
        return np.abs(formula.difference(self._model, first, second))

    def _allowance(self, inputs: Floats, starts: Mask, outputs: Floats) -> Floats:
        """One count of a reading that is held as an integer, and what the application's own
        rounding of the inputs can do. Where nothing is converted, only the last bits are free."""
        allowance = _ROUNDING * np.abs(outputs) + [abs(each.step) for each in self._readings]
        slack = self._input_slack(inputs)
        zigzag = (-1.0) ** np.arange(len(inputs))[:, None]  # For stages that take differences.
        for column in np.flatnonzero(np.nan_to_num(slack).any(axis=0)):
            nudge = slack * (np.arange(slack.shape[1]) == column)
            parts = (-1, -0.5, 0.5, 1, zigzag, -zigzag)
            moved = np.array([self._outputs(inputs + part * nudge, starts) for part in parts])
            # Doubled, since the arithmetic's rounding is ragged between the places tried.
            allowance += 2 * np.fmax.reduce(self._distance(moved, outputs), initial=0)
        return np.asarray(allowance)

    def _restarts_after_pauses(self, inputs: Floats, readings: Floats, late: Mask) -> Mask:
        """The late rows that read as if the filters had started afresh. With a warm-up, that may
        be any reading, or none. A backlash flags its start too, and with no sample period any row
        may be late, so there only a blank or a held reading is taken for one besides."""
        if self._model.warm_up:
            return late
        found = np.zeros_like(late)
        if self._model.keeps_state and late.any():
            rows, afresh = inputs[late], late[late]
            steady = self._outputs(rows, afresh)
            allowance = self._allowance(rows, afresh, steady)
            found[late] = (self._distance(readings[late], steady) <= allowance).all(axis=1)
        if self._model.needs_travel:
            is_held = np.isnan(readings) | (readings == np.roll(readings, 1, axis=0))
            found |= late & is_held.all(axis=1)
        return found

    def _unseen_past(
        self, inputs: Floats, starts: Mask, at_rest: Mask, outputs: Floats
    ) -> tuple[Floats, Mask]:
        """What to allow for samples that the host never saw, and the rows where that is small."""
        past, forgotten = np.zeros_like(outputs), np.ones(len(inputs), bool)
        unseen = ~at_rest[rows_before(starts, len(starts))]
        if self._model.keeps_state and unseen.any():
            effect = self._effect_of_the_past(inputs[unseen], starts[unseen], outputs[unseen])
            forgotten[unseen] = (effect <= _FORGOTTEN * self._spans_at(outputs[unseen])).all(axis=1)
            past[unseen] = effect + self._lasting_difference(outputs[unseen])
        return past, forgotten

    @cached_property
    def _spans(self) -> Floats:
        low, high = formula.output_range(self._model.in_logarithms())
        return high - low

    def _spans_at(self, outputs: Floats) -> Floats:
        """A logarithmic output's span is in its logarithm, so it scales with the reading."""
        logarithmic = [item.logarithmic for item in self._model.outputs]
        return self._spans * np.where(logarithmic, outputs, 1)

    def _lasting_difference(self, outputs: Floats) -> Floats:
        difference = _LASTING_DIFFERENCE[self._model.arithmetic] * self._spans_at(outputs)
        if self._model.fixed and self._model.exponentiates:  # A low reading has few steps.
            return np.maximum(difference, np.ldexp(1.0, np.negative(self._model.fixed.output_bits)))
        return difference

    def _effect_of_the_past(self, inputs: Floats, starts: Mask, outputs: Floats) -> Floats:
        """How far the samples that came before each start could still move the outputs."""
        places, effect = np.flatnonzero(starts), np.zeros_like(outputs)
        is_past = np.insert(np.zeros(len(inputs), bool), places, True)
        for column, ends in enumerate(zip(*self._model.input_range, strict=True)):
            moved = []
            for end in ends:
                past = np.where(np.arange(inputs.shape[1]) == column, end, inputs[places])
                moved.append(self._outputs(np.insert(inputs, places, past, 0), is_past)[~is_past])
            # Doubled, since a filter takes samples from up to a range's width outside the range.
            effect += 2 * self._distance(np.array(moved), outputs).max(axis=0)
        return effect

    @np.errstate(invalid="ignore")
    def _input_slack(self, inputs: Floats) -> Floats:
        """How far the application's conversion of each sensor may lie from the host's."""
        steps = np.resize([each.step for each in self._sensors], inputs.shape[1])
        is_rounded = ~np.isin(np.abs(np.frexp(steps)[0]), (0, 0.5))  # Powers of two are exact.
        slack = _ROUNDING * np.abs(inputs) * is_rounded
        if formats := self._model.fixed:
            count = np.ldexp(1.0, -np.resize(formats.input_bits, inputs.shape[1]))
            slack += count * (is_rounded | (inputs % count != 0))
        return np.asarray(slack)

    def _explains(self, fault: Fault, evidence: _Evidence) -> bool:
        return bool((self._misfit(fault, evidence) <= evidence.allowance[evidence.compared]).all())

    def _misfit(self, fault: Fault, evidence: _Evidence) -> Floats:
        """How far each compared reading is from that of an application with the fault."""
        inputs, rows = evidence.inputs, evidence.compared
        steps = fault.on_sensors(inputs.reshape(-1, len(self._model.channels)))
        times = fault.steps_per_sample
        stepped = np.repeat(steps.reshape(inputs.shape), times, axis=0)
        starts = np.repeat(evidence.starts | fault.restarts, times)
        outputs = _predict(fault.network, stepped, starts).outputs[times - 1 :: times]
        return self._distance(fault.on_outputs(outputs[rows]), evidence.readings[rows])

    def _where_it_shows(self, fault: Fault, sharp: bool) -> Floats | None:
        """A steady state and a step from it, at which any right reading rules the fault out.
        None if there is no such place: two equal models need no telling apart."""
        inputs = rests_and_steps(self._model, _ROWS_OVER_THE_RANGE)
        starts = np.arange(len(inputs)) % 2 == 0
        expected = _predict(self._warm, inputs, starts)
        allowance = self._allowance(inputs, starts, expected.outputs)
        if self._model.keeps_state and not sharp:
            allowance += 2 * self._lasting_difference(expected.outputs)
        rows = expected.computed & (expected.in_range | ~expected.in_range.any())
        misfit = self._misfit(fault, _Evidence(inputs, starts, expected.outputs, allowance, rows))
        # Twice, since a right reading may itself lie a whole allowance towards the wrong one.
        excess = np.nan_to_num(misfit - 2 * allowance[rows], nan=np.inf).max(axis=1)
        if not (excess > 0).any():
            return None
        pair = np.flatnonzero(rows)[np.argmax(excess)] // 2 * 2
        return inputs[pair : pair + 2]

    def _difference(self, inputs: Floats, output: int, found: Floats, expected: Floats) -> str:
        item = self._model.outputs[output]
        newest = zip(self._model.channels, inputs, strict=False)
        sensors = ", ".join(
            f"{each.name} {value:.7g} {each.unit}".rstrip() for each, value in newest
        )
        shown = "has no reading" if np.isnan(found[output]) else f"reads {found[output]:.8g}"
        return (
            f"the application {shown} for {item.name} at {sensors}, "
            f"where its live model gives {expected[output]:.8g} {item.unit}".rstrip()
        )


def wrong_pace(model: Model, seen: SeenSamples) -> str | None:
    """Filters count samples, so at another rate the readings agree with the model and are wrong.

    Only what the jitter of the unit's clock can't explain counts.
    """
    shown = np.isfinite(seen.seconds)
    numbers, seconds = seen.numbers[shown], seen.seconds[shown]
    wanted, elapsed = model.sample_period, seconds[-1] - seconds[0]
    if not (wanted and elapsed) or len(numbers) < _FEWEST_FOR_PACE:
        return None
    samples = numbers[-1] - numbers[0]
    jitter = np.ptp(np.diff(seconds) / np.diff(numbers)) + _CLOCK_STEP_SECONDS
    if is_same_period(elapsed / samples, wanted, 2 * jitter / samples):
        return None
    return (
        f"by its own clock the application takes a sample every {elapsed / samples:.3g} s, "
        f"and the model's filters need one every {wanted:.3g} s"
    )


def _predict(network: Network, inputs: Floats, starts: Mask) -> Prediction:
    rows = encode_rows(network, inputs, None, starts)
    return decode_results(network, rows, network.predict(rows.inputs, rows.starts))


@np.errstate(all="ignore")
def _constant_ratio(found: Floats, expected: Floats) -> float | None:
    """The one factor between the two, if values of clearly different sizes show it."""
    ratio = float(found @ expected / (expected @ expected))
    size = np.abs(expected).max()
    fits = np.abs(found / ratio - expected).max() < 1e-3 * size
    return ratio if fits and np.ptp(expected) > 0.1 * size and abs(ratio - 1) > 0.01 else None
