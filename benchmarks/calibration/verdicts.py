"""How often a verdict is right, and how often its uncertainty covers the truth."""

from dataclasses import dataclass

import numpy as np

from benchmarks._harness import heading, row
from benchmarks.calibration.laws import LAWS, UNSEEN_SHAPES, factory_model
from benchmarks.calibration.population import PLANS, Case
from rbfhil.calibrate.decision import decide
from rbfhil.exact.prediction import predict
from rbfhil.model import formula

# The fit's prior is tuned on seeds below this one only.
FRESH = 3_000_000
CASES = 6000
MOST_FURTHER_POINTS = 6


@dataclass(frozen=True)
class Trial:
    """Errors are the largest true ones, in tolerances."""

    case: Case
    finding: str
    as_found: float
    as_left: float
    """Over the stated range. If it did not pass, that of the adjustment that was refused."""
    covered_at_points: float
    covered_over_range: float


def trial(case):
    model = factory_model(case.law)
    decision = decide(model, case.points, case.terms)
    findings, survey, left = decision.findings, decision.survey, decision.new_model or model
    inputs, true = case.truth(findings.range)

    def errors(outputs, values):
        return formula.difference(model, outputs, values[:, None])[:, 0]

    def largest(which):
        return np.abs(errors(predict(which, inputs).outputs, true)).max() / case.law.tolerance

    true_errors = errors(predict(model, case.settled_inputs).outputs, case.values)
    misses = np.abs(np.ravel(findings.errors_as_found) - true_errors)
    at_points, over_range = np.mean(misses <= np.ravel(findings.uncertainties)), np.nan
    if findings.range:
        scaled = survey.measurement.domain.fractions
        apart = np.linalg.norm(scaled(inputs)[:, None] - scaled(survey.probes.inputs), axis=2)
        misses = np.abs(errors(survey.measurement.true_values(inputs), true))
        over_range = np.mean(misses <= survey.probes.expanded[apart.argmin(axis=1), 0])
    finding = decision.check.finding
    return Trial(case, finding, largest(model), largest(left), at_points, over_range)


def summary(label, trials):
    passes = [each for each in trials if each.finding == "passed"]
    good = [each.finding for each in trials if each.as_left <= 0.5]
    wrong = [each for each in passes if each.as_left > 1]
    row(
        label,
        f"{len(trials):,}",
        f"{len(passes):,}",
        f"{len(wrong)} ({len(wrong) / max(len(passes), 1):.1%})",
        f"{max((each.as_left for each in passes), default=0):.2f}",
        f"{len(good):,}",
        *(f"{good.count(word) / max(len(good), 1):.1%}" for word in ("inconclusive", "failed")),
        sum(each.as_found <= 1 for each in wrong),
        f"{np.mean([each.covered_at_points for each in trials]):.1%}",
        f"{np.nanmean([each.covered_over_range for each in trials]):.1%}",
    )


def _heading(title):
    passes = "Passed", "Truly out", "Worst pass"
    good = "Good", "Good, inconclusive", "Good, failed"
    heading(title, "", "Cases", *passes, *good, "Spoiled", "Covered at points", "Over the range")


def _is_plain(case):
    return not (case.plan or case.law.is_angle)


GROUPS = {
    "all": lambda case: True,
    "enough points": lambda case: case.has_enough,
    "one input, 3 or 4 points": lambda case: _is_plain(case) and case.count <= 4,
    "one input, 5 to 8": lambda case: _is_plain(case) and 5 <= case.count <= 8,
    "one input, 9 to 15": lambda case: _is_plain(case) and case.count >= 9,
    "an angle, 4 to 8": lambda case: case.law.is_angle and case.count <= 8,
    "an angle, 9 to 25": lambda case: case.law.is_angle and case.count >= 9,
    "two inputs": lambda case: case.plan,
    "two inputs, enough points": lambda case: case.plan and case.has_enough,
    **{plan: lambda case, plan=plan: case.plan == plan for plan in PLANS},
    "three by three": lambda case: case.plan == PLANS[1] and case.count == 9,
    "part of the range": lambda case: case.partial,
    "a slow probe": lambda case: case.lags,
    "hysteresis": lambda case: case.hysteresis,
    "noise over 0.12": lambda case: case.noise > 0.12,
    "another shape": lambda case: case.shape,
}


def report(trials, groups=GROUPS):
    _heading("Verdicts against the truth")
    for label, belongs in groups.items():
        summary(label, [each for each in trials if belongs(each.case)])


def main():
    by_law = {law.name: lambda case, law=law: case.law is law for law in LAWS}
    report([trial(Case(FRESH + number)) for number in range(CASES)], GROUPS | by_law)


def harsher():
    """Where the method gives way."""
    _heading("Harsher units")
    for label, belongs, options in (
        ("new kinds of shape", lambda c: c.shape and not c.law.is_angle, {"shapes": UNSEEN_SHAPES}),
        ("shapes of up to 6", lambda c: c.shape, {"largest_shape": 6}),
        ("a shape along the temperature", lambda c: c.shape and c.plan, {"across": True}),
        (
            "hysteresis, seen from one side",
            lambda c: c.hysteresis and _is_plain(c),
            {"one_way": True},
        ),
    ):
        cases = (Case(FRESH + CASES + number, **options) for number in range(2400))
        summary(label, [trial(case) for case in cases if belongs(case)])


def settling():
    """Inconclusive runs, carried on with the points that they ask for."""
    ends, further = [], []
    for case in map(Case, range(2 * FRESH, 2 * FRESH + 2400)):
        for _ in range(MOST_FURTHER_POINTS):
            wanted = decide(factory_model(case.law), case.points, case.terms).findings.wanted
            if wanted is None:
                break
            case.take(np.array(wanted.outputs), np.array(wanted.inputs[-1:]))
        if len(case.points) > case.count:
            ends.append(trial(case))
            further += [len(case.points) - case.count] * (ends[-1].finding == "passed")
    _heading(f"With up to {MOST_FURTHER_POINTS} more points: {np.mean(further):.1f} for a pass")
    summary("inconclusive at first", ends)
