"""An error profile as the record states it: the share of the tolerance, by region of the range."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from msgspec import structs
from scipy.spatial import KDTree

from rbfhil.arrays import Floats, Indices, figures, rms, spaced
from rbfhil.model import formula
from rbfhil.model.training import REASONS, Obstacle, RegionShare, ToleranceScore
from rbfhil.train.chance import for_few_groups
from rbfhil.train.dataset import MANY_ROWS
from rbfhil.train.error_profile import ErrorProfile
from rbfhil.train.signal_path import SignalPath
from rbfhil.train.stated_error import COVERAGE_FACTOR
from rbfhil.train.trained import Trained

_REGIONS = 5
_BY_RATIOS = 30.0  # Where the ends are this far apart, a %rdg's regions are of equal ratios.


def tolerance_scores(
    path: SignalPath, profile: ErrorProfile, obstacles: list[Obstacle | None]
) -> list[ToleranceScore]:
    """For the outputs that have a tolerance."""
    scores = []
    for index, (output, tolerance) in enumerate(zip(path.outputs, path.tolerances, strict=True)):
        if not tolerance:
            continue
        shares, logged = profile.shares[:, index], path.data.targets[:, index]
        values = (
            np.exp(profile.values[:, index]) if output.logarithmic else profile.values[:, index]
        )
        if output.period:  # The network gives only a correction.
            values = logged[_nearest_rows(path, profile.features)]
        low, high = logged.min(), logged.max()
        relative = output.logarithmic or tolerance.percent_of_reading
        by_ratios = relative and low > 0 and high > _BY_RATIOS * low
        edges = (np.geomspace if by_ratios else np.linspace)(low, high, _REGIONS + 1)
        found, worst = np.digitize(values, edges[1:-1]), int(shares.argmax())
        ends, obstacle = figures(edges, 4), obstacles[index]
        if obstacle in (None, "coverage") and _may_hide_too_much(path, profile, index):
            obstacle = "stops"
        regions = [
            RegionShare(ends[region], ends[region + 1], _rounded_up(within.max()))
            for region in np.unique(found)
            if len(within := shares[found == region])
        ]
        scores.append(
            ToleranceScore(
                output=output.name,
                tolerance=str(tolerance),
                met=obstacle is None,
                share=_rounded_up(shares[worst]),
                worst_at=figures(_raw_inputs(path, profile.features[[worst]]), 6),
                regions=regions,
                reason=obstacle and REASONS[obstacle],
                obstacle=obstacle,
                worse_beyond=bool(profile.in_corners[index] > 0),
            )
        )
    return scores


def judged_on_new_units(trained: Trained) -> Trained:
    """A typical unit's model, against the tolerance for units that are not calibrated."""
    path, rows, stated = trained.path, trained.scored_rows, trained.stated
    if not path.tolerances:
        return trained
    scored = rows.holdout.scored
    errors, targets = np.abs(stated.errors[scored]), rows.targets[scored]
    allowed = path.allowed(targets)
    # A few units don't show the tail of the many to come, so each is taken to be as far out.
    usual = COVERAGE_FACTOR * for_few_groups(stated.errors, rows) * rms(errors / allowed) * allowed
    errors = np.maximum(errors + stated.largest - errors.max(axis=0), usual)
    features = formula.features(trained.model, rows.inputs[scored])
    profile = ErrorProfile(features, targets, errors, allowed, 0 * stated.largest)
    obstacles: list[Obstacle | None] = [None if profile.shares.max() <= 1 else "units"]
    scores = tolerance_scores(path, profile, obstacles)
    return replace(trained, facts=trained.facts | {"tolerance": scores})


def tested(
    scores: list[ToleranceScore], path: SignalPath, errors: Floats, targets: Floats
) -> Iterator[ToleranceScore]:
    """With the errors of a test file's rows in range, which may belie a tolerance that was met."""
    asked = [(index, each) for index, each in enumerate(path.tolerances) if each]
    for score, (index, tolerance) in zip(scores, asked, strict=True):
        allowed = tolerance.at(targets[:, index]).clip(1e-30)
        share = _rounded_up(np.max(np.abs(errors[:, index]) / allowed))
        found = structs.replace(score, test_share=share)
        if score.met and share > 1:
            found = structs.replace(found, met=False, reason=REASONS["test"], obstacle="test")
        yield found


def with_share_at_zero(score: ToleranceScore, share: float, at: Floats) -> ToleranceScore:
    """That of the rows which a logarithmic output was trained without, at these raw inputs."""
    if share <= max(score.share, 1):
        return score
    worst = structs.replace(score, share=_rounded_up(share), worst_at=figures(at, 6))
    return structs.replace(worst, met=False, reason=REASONS["zero"], obstacle="zero")


def _may_hide_too_much(path: SignalPath, profile: ErrorProfile, output: int) -> bool:
    """Whether ripple between even stops could take more than is left of the tolerance."""
    sizes = [each.most_hidden(path.outputs[output]) for each in path.stops if each.hide_ripple]
    return bool(sizes) and max(sizes) > (profile.allowed - profile.errors)[:, output].min()


def _rounded_up(share: float) -> float:
    """So that a share over the tolerance never reads as 100%."""
    return float(np.ceil(100 * share)) / 100


def _raw_inputs(path: SignalPath, point: Floats) -> Floats:
    if path.feature_rows.domain is None:
        return np.concatenate([path.raw(axis, value) for axis, value in enumerate(point.T)])
    return np.asarray(path.data.inputs[_nearest_rows(path, point)[0]])


def _nearest_rows(path: SignalPath, features: Floats) -> Indices:
    drawn, scaler = spaced(len(path.features), MANY_ROWS), path.feature_rows.input_scaler
    tree = KDTree(scaler.apply(path.features[drawn]))
    return np.asarray(drawn[tree.query(scaler.apply(features))[1]])
