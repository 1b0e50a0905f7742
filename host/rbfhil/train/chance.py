"""How far chance alone may move an RMSE. A mean of squared errors is taken for a chi-squared
variable, with the degrees of freedom that give it its variance (Welch and Satterthwaite)."""

import numpy as np
from scipy.spatial import KDTree
from scipy.special import chdtri, fdtri

from rbfhil.arrays import Floats, spaced
from rbfhil.fitting.places import place_means
from rbfhil.train.rows import Rows

FEW_GROUPS = 30  # With more, the interval is within about a quarter of the stated error.
CONFIDENCE = 0.95
FALSE_ALARMS = 0.01  # The share of tests that may be called worse by chance.
_PROBES = 200  # Rows at which the groups' errors are compared. More would change little.


def degrees_of_freedom(errors: Floats, rows: Rows) -> Floats:
    """For each output, how many independent errors these held-out ones are worth."""
    scored = rows.holdout.scored
    errors, weight = errors[scored], rows.dataset.sample_weight[scored]
    by_group = rows.holdout.grouped and rows.groups is not None
    alike = np.asarray(rows.groups if by_group else rows.holdout.clusters)[scored]
    alike = np.unique(alike, return_inverse=True)[1]
    shares = np.bincount(alike, weight) / weight.sum()
    squares = place_means(alike, errors**2, weight)
    mean, count = shares @ squares, len(shares)
    variance = shares**2 @ (squares - mean) ** 2 * count / max(count - 1, 1)
    if by_group and 1 < count <= FEW_GROUPS:
        # A few groups' RMSEs may agree by luck. For Gaussian errors, the variance of one group's
        # mean square is also twice the expected square of two groups' mean product.
        inputs = rows.dataset.inputs[scored]
        probes = inputs[spaced(len(inputs), _PROBES)]
        members = (alike == group for group in range(count))
        curves = np.array([errors[own][KDTree(inputs[own]).query(probes)[1]] for own in members])
        products = np.einsum("gpo,hpo->gho", curves, curves)[np.triu_indices(count, 1)]
        of_one = 2 * np.mean((products / len(probes)) ** 2, axis=0)
        variance = np.maximum(variance, of_one * (shares @ shares))
    # Each is held out from the mean of the others, which costs one of them.
    freedom = 2 * mean**2 / np.where(variance > 0, variance, np.inf) * (count - 1) / count
    return np.asarray(freedom.clip(max(count - 1, 1) if by_group else 1, len(errors)))


def rmse_interval(rmse: Floats, freedom: Floats, groups: int) -> Floats:
    """(outputs, 2): where the RMSE of new groups lies, with `CONFIDENCE`. As in Graybill and Wang's
    interval, the part in which groups differ is known only as well as their number allows, even
    where they seem to agree."""
    between = max(groups - 1, 1)
    factors = between / chdtri(between, np.array([1 - CONFIDENCE, 1 + CONFIDENCE]) / 2)
    share = np.sqrt(between / freedom).clip(max=1)
    return np.asarray(rmse[:, None] * np.sqrt(1 + share[:, None] * (factors - 1)))


def for_few_groups(errors: Floats, rows: Rows) -> Floats:
    """For each output: how many times these held-out errors those of new groups may well be."""
    ones = np.ones(errors.shape[1])
    if rows.groups is None or not rows.holdout.grouped:
        return ones
    if (groups := len(np.unique(rows.groups[rows.holdout.scored]))) > FEW_GROUPS:
        return ones
    # Groups that agree to within their noise are given the benefit of the doubt.
    scored = rows.holdout.scored
    own = place_means(np.unique(rows.groups[scored], return_inverse=True)[1], errors[scored])
    between = (np.mean(own**2, axis=0) / (np.mean(errors[scored] ** 2, axis=0) + 1e-30)).clip(max=1)
    factor = max(groups - 1, 1) / chdtri(max(groups - 1, 1), CONFIDENCE)
    return np.asarray(np.sqrt(1 + between * (factor - 1)))


def largest_ratio(freedom: Floats, share: float) -> Floats:
    """How many times the stated RMSE chance may give, on `share` as much data of the same kind."""
    return np.asarray(np.sqrt(fdtri(np.maximum(share * freedom, 1), freedom, 1 - FALSE_ALARMS)))
