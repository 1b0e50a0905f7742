"""A model's errors on a set of rows, summed up: for each output, and for each class."""

import numpy as np

from rbfhil.arrays import Floats, figures, rms
from rbfhil.model.model import Model
from rbfhil.model.training import ClassScore, SetScore


def set_score(
    name: str, model: Model, errors: Floats, targets: Floats, sample_weight: Floats | None = None
) -> SetScore:
    score = SetScore(name, len(targets))
    if not len(errors):
        return score
    score.rmse = figures(rms(errors, sample_weight))
    score.max_error = figures(np.abs(errors).max(axis=0))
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


def _share(part: float, whole: float) -> float | None:
    return round(float(part / whole), 6) if whole else None
