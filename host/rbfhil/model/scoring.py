"""A model's errors on a set of rows, summed up: for each output, and for each class."""

import numpy as np

from rbfhil.arrays import Floats, figures, rms
from rbfhil.model.model import Model
from rbfhil.model.training import ClassScore, HeldOut, SetScore, percents


def set_score(
    name: str, model: Model, errors: Floats, targets: Floats, sample_weight: Floats | None = None
) -> SetScore:
    score = SetScore(name, len(targets))
    if not len(errors):
        return score
    score.rmse = figures(rms(errors, sample_weight))
    score.max_error = figures(np.abs(errors).max(axis=0))
    if model.exponentiates:
        shares = np.ma.masked_invalid(shares_of_reading(errors, targets))
        rmse = np.ma.average(shares**2, axis=0, weights=sample_weight) ** 0.5
        score.rmse_percent = percents(model, np.ma.filled(rmse, np.nan))
        score.max_error_percent = percents(model, np.ma.filled(abs(shares).max(axis=0), np.nan))
    if model.classifies:
        truth, answers = targets.argmax(axis=1), (targets + errors).argmax(axis=1)
        confusion = np.zeros((len(model.outputs),) * 2)
        np.add.at(confusion, (truth, answers), 1 if sample_weight is None else sample_weight)
        right, true, given = confusion.diagonal(), confusion.sum(axis=1), confusion.sum(axis=0)
        score.accuracy = _share(right.sum(), true.sum())
        score.commonest = _share(true.max(), true.sum())
        found, confirmed = map(_share, right, true), map(_share, right, given)
        rows = np.bincount(truth, minlength=len(right)).tolist()
        labels = [item.name for item in model.outputs]
        score.classes = list(map(ClassScore, labels, rows, found, confirmed))
    return score


def judged_rmse(test: SetScore, record: HeldOut) -> list[tuple[float, float]]:
    """For each output, a test's RMSE and the stated one. A logarithmic output's are in percent, as
    in its unit they would only tell which log has the larger readings."""
    pairs = list(zip(test.rmse, record.rmse, strict=False))
    for index, (found, stated) in enumerate(
        zip(test.rmse_percent, record.rmse_percent, strict=False)
    ):
        if stated is not None:
            pairs[index] = found or 0, stated
    return pairs


def shares_of_reading(errors: Floats, targets: Floats) -> Floats:
    """NaN for a target of zero or less."""
    return errors / np.where(targets > 0, targets, np.nan)


def _share(part: float, whole: float) -> float | None:
    return round(float(part / whole), 6) if whole else None
