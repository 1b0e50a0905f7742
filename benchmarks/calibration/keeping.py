"""Calibrations that are kept on a new model: how many pass, and how many of those are truly out."""

from datetime import datetime, timezone
from functools import cache

import numpy as np

from benchmarks._harness import heading, row
from benchmarks.calibration.laws import COUNTS, UNSEEN_SHAPES, factory_model
from benchmarks.calibration.population import Case
from benchmarks.calibration.verdicts import FRESH
from rbfhil.calibrate.decision import decide
from rbfhil.calibrate.record import Record, Unit
from rbfhil.calibrate.refit import refit_all
from rbfhil.exact.prediction import predict
from rbfhil.model import formula
from rbfhil.model.file import to_document
from rbfhil.train import fit

CASES = 1200
# Of the law's span, at each end.
WIDER = 0.2
# In tolerances: the noise in the log of the curve that a unit is shipped with.
ROUGHNESS = 0.5
# What the log of a wrong curve is off by, at a share of its range, in tolerances.
WRONG = {
    "a gentle bow of 5": lambda at: 20 * at * (1 - at),
    "a step of 2": lambda at: UNSEEN_SHAPES["step"](at, 0.4),
    "a ripple of 3": lambda at: 3 * np.sin(2 * np.pi * 3 * at),
}


def _trained(law, value, ambient, error=0.0):
    logged = value + law.tolerance * error
    return fit(
        law.inputs(value, ambient),
        logged % 360 if law.is_angle else logged,
        input_names=["signal", "ambient"][: 1 + bool(law.ambients)],
        output_names=["value"],
        period={"signal": COUNTS, "value": 360} if law.is_angle else None,
    )


@cache
def shipped(law):
    """From a short and noisy log, so that the law's own factory model is a better curve."""
    value, ambient = (each[::5] for each in law.grid())
    return _trained(law, value, ambient, np.random.default_rng(0).normal(0, ROUGHNESS, len(value)))


@cache
def new_model(law, curve):
    if curve in WRONG:
        value, ambient = law.grid()
        return _trained(law, value, ambient, WRONG[curve]((value - law.low) / law.span))
    if curve == "better and wider" and not law.is_angle:
        return _trained(law, *law.grid((law.low - WIDER * law.span, law.high + WIDER * law.span)))
    return factory_model(law)


def calibrated(case):
    """The record of its calibration on the shipped curve, if that passes."""
    model = shipped(case.law)
    decision = decide(model, case.points, case.terms)
    record = Record(
        id="first",
        kind="calibration",
        started=datetime.now(timezone.utc),
        software="",
        unit=Unit("", "", "", "", emulated=True),
        where="",
        terms=case.terms,
        points=tuple(case.points),
        findings=decision.findings,
        verdict="adjusted" if decision.new_model else "unadjusted",
        model_as_found=to_document(model),
        new_model=decision.new_model and to_document(decision.new_model),
    )
    return None if decision.reasons else (record, decision.new_model or model)


def true_error(case, model, findings):
    """The largest over the stated range, in tolerances."""
    inputs, true = case.truth(findings.range)
    errors = formula.difference(model, predict(model, inputs).outputs, true[:, None])
    return np.abs(errors).max() / case.law.tolerance


def kept(case, record, curve):
    """The true error if it passes, or else None."""
    (made,) = refit_all(new_model(case.law, curve), [record], record.id, lambda _: True, ())
    return true_error(case, made.model, made.findings) if made.check.finding == "passed" else None


def _row(label, errors):
    passes = [each for each in errors if each is not None]
    out = sum(each > 1 for each in passes)
    row(
        label,
        f"{len(passes):,} ({len(passes) / len(errors):.1%})",
        f"{out} ({out / max(len(passes), 1):.1%})",
        *(f"{summary(passes or [0]):.2f}" for summary in (np.median, np.max)),
    )


def main(count=CASES):
    cases = map(Case, range(3 * FRESH, 3 * FRESH + count))
    units = [(case, *passed) for case in cases if (passed := calibrated(case))]
    title = f"Of {count:,} units, the {len(units):,} that passed, kept on a new curve"
    heading(title, "Curve", "Passed", "Truly out", "Median pass", "Worst pass")
    _row("as calibrated", [true_error(case, model, run.findings) for case, run, model in units])
    for curve in "better", "better and wider", *WRONG:
        _row(curve, [kept(case, run, curve) for case, run, _ in units])
