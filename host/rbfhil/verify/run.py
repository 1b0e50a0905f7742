"""One verification, from samples to verdict."""

from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from functools import partial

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
from rbfhil.model.training import without_scores
from rbfhil.progress import Progress, silent
from rbfhil.verify.accuracy import ErrorLimits, Score
from rbfhil.verify.comparison import Comparison
from rbfhil.verify.samples import drifted_targets, edge_inputs, inputs_in_range, ordinary_inputs
from rbfhil.verify.soak import MOST_SAMPLES, Generator, Soaker
from rbfhil.verify.verdict import Verdict

GENERATED_SAMPLES = 1000
_SAMPLES_IN_RANGE = 100


def verify(
    model: Model,
    device: Device | AbstractContextManager[Device],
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
    Stages with state start afresh at each row where `starts` is true. A `device` that is yet to be
    opened is opened only for a sound request.
    """
    limits = ErrorLimits(model, tolerance, max_rmse)
    inputs, targets = given_rows(model, inputs, targets, limits)
    given_starts, starts = (
        starts,
        None if inputs is None else formula.as_starts(starts, len(inputs)),
    )
    _refuse_if_uncheckable(inputs, targets, learning, keep, soak)
    network = compile_model(model, arithmetic)
    model, learner = network.model, None if learning is None else network.learner(learning)
    generator = Generator(network, learning is not None, seed) if soak else None
    rows = ordinary_inputs(model, GENERATED_SAMPLES, seed) if inputs is None else inputs

    with device if isinstance(device, AbstractContextManager) else nullcontext(device) as opened:
        if (runnable := opened.info.runnable(model)) is not model:
            model, network = runnable, compile_model(runnable)
        retries_before, outputs = opened.retries, None
        comparison = Comparison(opened, network, learner, progress)
        if inputs is not None:
            outputs = comparison.run(inputs, targets if learning else None, starts)
        elif not soak:
            if model.region or model.warm_up or model.needs_travel:
                comparison.run(inputs_in_range(model, _SAMPLES_IN_RANGE), None)
            comparison.run(edge_inputs(model), None)
            comparison.run(rows, drifted_targets(model, rows, seed) if learning else None)
        held = network.to_model()  # Before a soak, whose targets are random.
        if generator and not comparison.mismatches:
            Soaker(comparison, generator).run(soak)
        retries = opened.retries - retries_before

    learned = without_scores(held) if learning and not comparison.mismatches else None
    versions = [model, learned] if learned else [model]
    exact = [predict(version, rows, starts=starts).outputs for version in versions]
    statuses = comparison.statuses
    verdict = Verdict(
        model=model,
        where=opened.where,
        device=opened.info,
        learning=learning,
        samples=int(statuses.sum() - statuses[Status.BAD_SAMPLE]),
        updates=comparison.updates,
        saturated=comparison.saturated,
        refused=int(statuses[Status.BAD_SAMPLE :].sum()),
        out_of_range=int(statuses[Status.OUT_OF_RANGE]),
        mismatches=comparison.mismatches,
        first_mismatch=comparison.first_mismatch,
        max_error=max(map(partial(_from_formula, rows, starts), versions, exact)),
        retries=retries,
        outputs=outputs,
        limits=limits,
        learned=learned,
        keep=keep,
    )
    if outputs is None or targets is None:
        return verdict
    if model.warm_up or model.needs_travel:  # The model claims nothing for these rows.
        early = predict(model, rows, starts=given_starts).warming_up
        verdict = replace(verdict, warming_up=int(early.sum()))
        targets = np.where(early[:, None], np.nan, targets)
    return _scored(verdict, outputs, exact, targets)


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


def _refuse_if_uncheckable(
    inputs: Floats | None, targets: Floats | None, learning: Learning | None, keep: bool, soak: int
) -> None:
    if learning and inputs is not None and targets is None:
        raise InputError("learning needs targets, and the data has no column for the outputs")
    if keep and (learning is None or targets is None):
        raise InputError(
            "a learned model can be kept only after learning from real data: "
            "without data the targets are made up, to test the device"
        )
    if not 0 <= soak <= MOST_SAMPLES:
        raise InputError(f"a soak takes 1 to {MOST_SAMPLES:,} samples")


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


def _from_formula(inputs: Floats, starts: Mask | None, model: Model, outputs: Floats) -> float:
    computed = ~np.isnan(outputs[:, 0])
    fresh = starts_among(formula.as_starts(starts, len(inputs)), computed)
    exact = formula.evaluate(model, inputs[computed], fresh)
    distances = np.abs(formula.difference(model, outputs[computed], exact))
    return float(distances[~np.isnan(distances)].max(initial=0))
