"""Calibrations that are kept on a new model: how many pass, and how many of those are truly out."""

from datetime import datetime, timezone
from functools import cache
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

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
from rbfhil.model.model import Model
from rbfhil.train import fit

CASES = 900
# Of the law's span, at each end.
WIDER = 0.2
# In tolerances: the noise in the log of the curve that a unit is shipped with.
ROUGHNESS = 0.5
# In tolerances: the most by which a zero moves before a tare.
DRIFT = 1.0
# What the log of a wrong curve is off by, at a share of its range, in tolerances.
WRONG = {
    "a gentle bow of 5": lambda at: 20 * at * (1 - at),
    "a step of 2": lambda at: UNSEEN_SHAPES["step"](at, 0.4),
    "a ripple of 0.8": lambda at: 0.8 * np.sin(2 * np.pi * 3 * at),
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


def _run(name, model, points, terms):
    """Its record and the model that it leaves, if it passes."""
    decision = decide(model, points, terms)
    record = Record(
        id=name,
        kind="calibration",
        started=datetime.now(timezone.utc),
        software="",
        unit=Unit("", "", "", "", emulated=True),
        where="",
        terms=terms,
        points=tuple(points),
        findings=decision.findings,
        verdict="adjusted" if decision.new_model else "unadjusted",
        model_as_found=to_document(model),
        new_model=decision.new_model and to_document(decision.new_model),
    )
    return None if decision.reasons else (record, decision.new_model or model)


class Calibrated(NamedTuple):
    case: Case
    runs: list[Record]
    model: Model
    drift: float = 0.0
    """Of the true values, since the first run."""


def calibrated(case):
    """On the shipped curve, if that passes."""
    passed = _run("first", shipped(case.law), case.points, case.terms)
    return passed and Calibrated(case, [passed[0]], passed[1])


def tared(unit):
    """After its zero has drifted, at one point anywhere in its range."""
    case, (first,) = unit.case, unit.runs
    stated = {each.name: (each.low, each.high) for each in first.findings.range}
    values, ambients = case.law.grid(stated.get("value"), stated.get("ambient"))
    at = [case.rng.integers(len(values))]
    case.take(values[at], ambients[at])
    drift = DRIFT * case.law.tolerance * case.rng.uniform(-1, 1)
    point = replace(case.points[-1], reference=(case.points[-1].reference[0] + drift,))
    passed = _run("tare", unit.model, [point], replace(case.terms, range=(), adjust="zero"))
    return passed and Calibrated(case, [first, passed[0]], passed[1], drift)


def true_error(unit, model, findings):
    """The largest over the stated range, in tolerances."""
    inputs, true = unit.case.truth(findings.range)
    errors = formula.difference(model, predict(model, inputs).outputs, true[:, None] + unit.drift)
    return np.abs(errors).max() / unit.case.law.tolerance


def as_it_is(unit):
    """The true error and the stated one. A tare states none over the range, and a unit that is
    left alone states its error at the points."""
    (first, *later), tolerance = unit.runs, unit.case.law.tolerance
    stated = np.nan if later else first.results[0].as_left.bound / tolerance
    return true_error(unit, unit.model, first.findings), stated


def kept(unit, curve):
    """The true error and the stated one if it passes, or else None."""
    law = unit.case.law
    made = refit_all(new_model(law, curve), unit.runs, "first", lambda _: True, ())
    if made[-1].check.finding != "passed":
        return None
    stated = made[-1].findings.as_left / law.tolerance
    return true_error(unit, made[-1].model, made[0].findings), stated


def _row(label, outcomes):
    true, stated = np.reshape([each for each in outcomes if each], (-1, 2)).T

    def among_passes(found):
        return f"{found.sum()} ({found.sum() / max(len(true), 1):.1%})"

    row(
        label,
        f"{len(true):,} ({len(true) / len(outcomes):.1%})",
        among_passes(true > 1),
        "" if np.isnan(stated).any() else among_passes(true > stated),
        *(f"{summary(true if len(true) else [0]):.2f}" for summary in (np.median, np.max)),
    )


def main(count=CASES, first_seed=5 * FRESH):
    units = list(filter(None, map(calibrated, map(Case, range(first_seed, first_seed + count)))))
    columns = "Curve", "Passed", "Truly out", "Over the stated error", "Median pass", "Worst pass"
    for what, group in ("passed", units), ("were then tared", [*filter(None, map(tared, units))]):
        heading(f"Of {count:,} units, the {len(group):,} that {what}, on a new curve", *columns)
        _row("as calibrated", list(map(as_it_is, group)))
        for curve in "better", "better and wider", *WRONG:
            _row(curve, [kept(unit, curve) for unit in group])
