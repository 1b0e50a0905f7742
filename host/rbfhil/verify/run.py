"""One verification, from samples to verdict."""

from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from rbfhil.arrays import Floats, Mask
from rbfhil.errors import InputError
from rbfhil.exact.compiler import compile_model
from rbfhil.exact.network import Learning, Status
from rbfhil.exact.prediction import as_rows, predict
from rbfhil.link.device import Device
from rbfhil.model import formula
from rbfhil.model.frames import in_model_order
from rbfhil.model.model import Arithmetic, Model
from rbfhil.model.stages import starts_among
from rbfhil.model.tolerance import ToleranceSpec
from rbfhil.progress import Progress, silent
from rbfhil.verify.accuracy import ErrorLimits, Score
from rbfhil.verify.comparison import Comparison
from rbfhil.verify.samples import drifted_targets, edge_inputs, ordinary_inputs
from rbfhil.verify.soak import MOST_SAMPLES, Generator, Soaker
from rbfhil.verify.verdict import Verdict

GENERATED_SAMPLES = 1000


def verify(
    model: Model,
    device: Device,
    inputs: ArrayLike | None = None,
    targets: ArrayLike | None = None,
    *,
    starts: ArrayLike | None = None,
    learning: Learning | None = None,
    arithmetic: Arithmetic | None = None,
    tolerance: ToleranceSpec | None = None,
    max_rmse: ToleranceSpec | None = None,
    keep: bool = False,
    soak: int = 0,
    seed: int = 0,
    progress: Progress = silent,
) -> Verdict:
    """Check that `device` computes the reference's bits. The live model is left alone.

    The samples are `inputs`, then `soak` more that the device draws itself. With neither, they are
    made here, and cover the range, its edges and beyond. `tolerance` bounds each row's error
    against `targets`, and `max_rmse` their RMSE. With `keep`, the run also fails unless the
    learned model keeps those limits on the same rows, and is no worse there than `model`.
    Stages with state start afresh at each row where `starts` is true.
    """
    verification = Verification(
        model,
        inputs,
        targets,
        learning=learning,
        arithmetic=arithmetic,
        limits=ErrorLimits(model, tolerance, max_rmse),
        keep=keep,
        soak=soak,
        seed=seed,
        starts=starts,
    )
    return verification.run(device, progress)


def given_rows(
    model: Model, inputs: ArrayLike | None, targets: ArrayLike | None, limits: ErrorLimits
) -> tuple[Floats | None, Floats | None]:
    """A caller's inputs and targets as rows in the model's order, if they can be judged."""
    if inputs is not None:
        inputs = as_rows(in_model_order(inputs, model.inputs), len(model.inputs), "inputs")
    if targets is not None:
        targets = as_rows(in_model_order(targets, model.outputs), len(model.outputs), "outputs")
        if inputs is None or len(inputs) != len(targets):
            raise InputError("each row of targets needs a row of inputs")
    elif limits:
        names = model.classifies or ", ".join(limits.checked)
        raise InputError(f"a tolerance or a limit on the RMSE needs data with a column for {names}")
    return inputs, targets


class Verification:
    """`verify` in two steps, so that a bad request is refused before a device is started."""

    def __init__(
        self,
        model: Model,
        inputs: ArrayLike | None,
        targets: ArrayLike | None,
        *,
        learning: Learning | None,
        arithmetic: Arithmetic | None,
        limits: ErrorLimits,
        keep: bool,
        soak: int,
        seed: int,
        starts: ArrayLike | None = None,
    ) -> None:
        self._inputs, self._targets = given_rows(model, inputs, targets, limits)
        self._starts = (
            None if self._inputs is None else formula.as_starts(starts, len(self._inputs))
        )
        self._learning, self._limits, self._keep = learning, limits, keep
        self._soak, self._seed = soak, seed
        self._refuse_if_uncheckable()
        self._network = compile_model(model, arithmetic)
        self._model = self._network.model
        self._learner = None if learning is None else self._network.learner(learning)
        self._generator = Generator(self._network, learning is not None, seed) if soak else None

    def run(self, device: Device, progress: Progress = silent) -> Verdict:
        """Call this once: learning uses the reference up."""
        retries_before = device.retries
        comparison = Comparison(device, self._network, self._learner, progress)
        rows, outputs = self._stream(comparison)
        held = self._network.to_model()  # Before a soak, whose targets are random.
        if self._generator and not comparison.mismatches:
            Soaker(comparison, self._generator).run(self._soak)
        # The scores from training no longer describe a model that has learned since.
        markers = {key: value for key, value in held.training.items() if key == "missing"}
        matched = self._learning is not None and not comparison.mismatches
        learned = replace(held, training=markers) if matched else None
        return self._judge(comparison, rows, outputs, learned, device.retries - retries_before)

    def _refuse_if_uncheckable(self) -> None:
        if self._learning and self._inputs is not None and self._targets is None:
            raise InputError("learning needs targets, and the data has no column for the outputs")
        if self._keep and (self._learning is None or self._targets is None):
            raise InputError(
                "a learned model can be kept only after learning from real data: "
                "without data the targets are made up, to test the device"
            )
        if not 0 <= self._soak <= MOST_SAMPLES:
            raise InputError(f"a soak takes 1 to {MOST_SAMPLES:,} samples")

    def _stream(self, comparison: Comparison) -> tuple[Floats, Floats | None]:
        """The rows to judge accuracy on, and the device's outputs if those rows were given."""
        model, learning = self._model, self._learning
        if self._inputs is not None:
            targets = self._targets if learning else None
            return self._inputs, comparison.run(self._inputs, targets, self._starts)
        rows = ordinary_inputs(model, GENERATED_SAMPLES, self._seed)
        if not self._soak:
            comparison.run(edge_inputs(model), None)
            comparison.run(rows, drifted_targets(model, rows, self._seed) if learning else None)
        return rows, None

    def _judge(
        self,
        comparison: Comparison,
        rows: Floats,
        outputs: Floats | None,
        learned: Model | None,
        retries: int,
    ) -> Verdict:
        versions = [self._model, learned] if learned else [self._model]
        exact = [predict(version, rows, starts=self._starts).outputs for version in versions]
        statuses = comparison.statuses
        verdict = Verdict(
            model=self._model,
            where=comparison.device.where,
            device=comparison.device.info,
            learning=self._learning,
            samples=int(statuses.sum() - statuses[Status.BAD_SAMPLE]),
            updates=comparison.updates,
            saturated=comparison.saturated,
            refused=int(statuses[Status.BAD_SAMPLE :].sum()),
            out_of_range=int(statuses[Status.OUT_OF_RANGE]),
            mismatches=comparison.mismatches,
            first_mismatch=comparison.first_mismatch,
            max_error=max(
                _from_formula(version, rows, self._starts, found)
                for version, found in zip(versions, exact, strict=True)
            ),
            retries=retries,
            outputs=outputs,
            limits=self._limits,
            learned=learned,
            keep=self._keep,
        )
        if outputs is None or self._targets is None:
            return verdict
        return _scored(verdict, outputs, exact, self._targets)


def _scored(verdict: Verdict, outputs: Floats, exact: list[Floats], targets: Floats) -> Verdict:
    """`exact` has the reference's outputs: the model's, and then those of any learned one."""
    model, limits = verdict.model, verdict.limits
    errors, shortfall = Score.of(model, outputs, targets), limits.shortfall(outputs, targets)
    verdict = replace(verdict, errors=errors, shortfall=shortfall)
    if not verdict.learned:
        return verdict
    before, after = (Score.of(model, each, targets) for each in exact)
    shortfall = limits.shortfall(exact[-1], targets)
    spoiled = after.loss_since(before, model) or (shortfall.reason if shortfall else None)
    return replace(verdict, before=before, after=after, spoiled=spoiled)


def _from_formula(model: Model, inputs: Floats, starts: Mask | None, outputs: Floats) -> float:
    computed = ~np.isnan(outputs[:, 0])
    fresh = starts_among(formula.as_starts(starts, len(inputs)), computed)
    exact = formula.evaluate(model, inputs[computed], fresh)
    distances = np.abs(formula.difference(model, outputs[computed], exact))
    return float(distances[~np.isnan(distances)].max(initial=0))
