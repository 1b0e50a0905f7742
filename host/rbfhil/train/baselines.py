"""What simpler models achieve on the same rows. A network that can't beat them isn't needed."""

import itertools
import math
from collections.abc import Sequence

import numpy as np

from rbfhil.arrays import Floats, Mask, figures, finite_rows, rms
from rbfhil.model import formula
from rbfhil.model.model import Model
from rbfhil.model.training import fed_back
from rbfhil.train.dataset import RIDGE_PER_ROW
from rbfhil.train.rows import Rows

_MOST_POLYNOMIAL_TERMS = 300  # More would take longer than the model that they are compared with.


def baseline_rmse(model: Model, inputs: Floats, targets: Floats) -> dict[str, list[float]]:
    """Each baseline's RMSE by output, on finite raw samples (rows, columns) of this model.

    The baselines are fitted to these samples, and scored on rows held out as training does.
    Fewer than two rows give no baselines.
    """
    targets = formula.logarithms(model, targets)
    if (kept := finite_rows(targets)).sum() < 2:
        return {}
    return held_out_baselines(Rows.of(model.in_logarithms(), inputs[kept], targets[kept]), model)


def held_out_baselines(rows: Rows, model: Model | None = None) -> dict[str, list[float]]:
    """The mean, a linear model, the better of a quadratic and a cubic, and the last value.

    Given the `model` whose network has these rows, the errors are in its outputs' units.
    """
    model, spread = model or rows.blank, rows.target_scaler.spread
    dataset, scored = rows.dataset, rows.holdout.scored
    width, weight = dataset.width, dataset.sample_weight

    def polynomial(degree: int) -> Floats:
        errors = held_out_errors(
            powers(dataset.inputs, degree), dataset.targets, weight, rows.holdout.held
        )
        errors = formula.from_logarithms(model.outputs, errors * spread, rows.targets)
        return rms(errors[scored], weight[scored])

    found = {"mean": polynomial(0), "linear": polynomial(1)}
    if model.exponentiates:  # The mean of the logarithms is not the mean.
        readings = formula.exponentials(model, rows.targets)
        errors = held_out_errors(powers(dataset.inputs, 0), readings, weight, rows.holdout.held)
        found["mean"] = rms(errors[scored], weight[scored])
    most_terms = min(_MOST_POLYNOMIAL_TERMS, len(dataset) * 2 // 3)
    if degrees := [degree for degree in (2, 3) if math.comb(width + degree, degree) <= most_terms]:
        found["polynomial"] = np.min([polynomial(degree) for degree in degrees], axis=0)
    if columns := _latest_columns(rows.blank):
        errors = rows.inputs[:, columns] - rows.targets
        found["last value"] = rms(errors[scored], weight[scored])
    return {name: figures(values) for name, values in found.items()}


def _latest_columns(model: Model) -> list[int]:
    """Where a forecast's inputs hold the newest value of each output, if they all do."""
    columns = list(fed_back(model).values())
    return columns if len(columns) == len(model.outputs) else []


def powers(inputs: Floats, degree: int) -> Floats:
    factors = np.vstack([np.ones(len(inputs)), inputs.T])
    products = itertools.combinations_with_replacement(range(len(factors)), degree)
    return np.array([factors[list(product)].prod(axis=0) for product in products]).T


def held_out_errors(
    terms: Floats, targets: Floats, weight: Floats, folds: Sequence[Mask]
) -> Floats:
    """Of least squares on these terms (rows, terms), with each fold left out in turn."""
    errors = -targets
    ridge = RIDGE_PER_ROW * len(terms) * np.eye(terms.shape[1])
    for held in folds:
        weighted = terms.T * (weight * ~held)
        errors[held] += terms[held] @ np.linalg.solve(weighted @ terms + ridge, weighted @ targets)
    return errors
