"""Targets that are too near zero to be known in percent: zero air, say, or a gauge's last digit.

A logarithm makes decades of their noise. The line is drawn at the limit of quantification, ten
standard deviations of a blank (Currie, "Limits for qualitative detection and quantitative
determination", 1968).
"""

import numpy as np
from scipy.stats import median_abs_deviation, rankdata

from rbfhil.arrays import Floats, Indices, Mask, rms, spaced, unit_box
from rbfhil.data import TrainingSet
from rbfhil.fitting.places import place_means
from rbfhil.train.baselines import powers

_QUANTIFIED = 10.0  # In standard deviations.
_SCATTER = 0.2  # Of their level: targets that differ by less are a setpoint, and no zero.
_UNEXPLAINED = 0.5  # Of the variance of their ranks. A sound stretch of a curve leaves about 0.1.
_SPARE_ROWS, _MOST_ROWS = 7, 400  # Beyond the unknowns. Fewer show no noise, and more cost time.
_WIDE_GAP, _WIDER_THAN_OTHERS = 10.0, 3.0  # As a ratio, and in its logarithm.
_AGREE = 0.03  # Of their level. Two readings of a blank are seldom so alike.
_MEASURED = 40  # A reference with so many values was read, and not set.
_COARSE_STEPS = 8  # Among so few of its lowest steps, rounding outweighs a rough fit's error.
_OF_A_STEP = 12**-0.5  # The standard deviation of rounding.


def near_zero(data: TrainingSet, output: int) -> Mask:
    """The rows in which this target is zero or less, or can't be told from that."""
    target, rows = data.targets[:, output], _rising(data, output)
    if len(rows) < 2 or target[rows[-1]] < _QUANTIFIED * target[rows[0]]:
        return np.asarray(target <= 0)
    limit = _QUANTIFIED * max(_noise_of_a_blank(data, output, rows), rounding_noise(data, output))
    rest = rows[target[rows] > limit]
    if limit and (len(rest) < _SPARE_ROWS or _stays_noisy(data, output, rest)):
        limit, rest = 0, rows
    return np.asarray(target <= max(limit, _below_a_gap(target[rest], _fewest_rows(data))))


def rounding_noise(data: TrainingSet, output: int) -> float:
    """The standard deviation that this target's last digit causes, if its low end shows that: there
    the inputs move on while the target stays. At a setpoint they don't."""
    rows = _rising(data, output)
    target = data.targets[rows, output]
    if len(levels := np.unique(target)) < _MEASURED:
        return 0.0
    step = float(np.diff(levels).min())
    low = np.flatnonzero(target < levels[0] + (_COARSE_STEPS - 0.5) * step)
    low = low[spaced(len(low), _MOST_ROWS)]
    seen, labels = np.unique(target[low], return_inverse=True)
    terms = powers(unit_box(data.inputs[rows[low]]), 1)
    if len(seen) < 3 or len(low) < len(seen) + terms.shape[1]:
        return 0.0
    fitted = terms @ np.linalg.lstsq(terms, target[low])[0]
    moves = rms(fitted - place_means(labels, fitted)[labels]) / np.sqrt(1 - len(seen) / len(low))
    return _OF_A_STEP * step if moves > _OF_A_STEP * step / 3 else 0.0


def _rising(data: TrainingSet, output: int) -> Indices:
    """The rows in which the target is above zero, from its least."""
    positive = np.flatnonzero(data.targets[:, output] > 0)
    return np.asarray(positive[data.targets[positive, output].argsort(kind="stable")])


def _fewest_rows(data: TrainingSet) -> int:
    return len(data.input_names) + 1 + _SPARE_ROWS


def _noise_of_a_blank(data: TrainingSet, output: int, rising: Indices) -> float:
    """From the longest stretch of the lowest targets that scatter widely while the inputs say
    little of them. Zero if there is none."""
    target, noise = data.targets[rising, output], 0.0
    count, most = _fewest_rows(data), np.searchsorted(target, target[-1] / _QUANTIFIED**2)
    while count <= most:
        spread, share = _scatter(data, output, rising[:count])
        if share > _UNEXPLAINED and spread * share**0.5 > _SCATTER * target[count // 2]:
            noise = max(noise, spread * share**0.5)
        count += 1 + count // 4
    return noise


def _stays_noisy(data: TrainingSet, output: int, rising: Indices) -> bool:
    """Whether the lowest decade of these rows scatters nearly as widely. Then there is no floor."""
    target = data.targets[rising, output]
    count = int(np.searchsorted(target, 10 * target[0]))
    spread, share = _scatter(data, output, rising[:count])
    return bool(spread * share**0.5 > _SCATTER * np.median(target[:count]))


def _scatter(data: TrainingSet, output: int, rows: Indices) -> tuple[float, float]:
    """The targets' standard deviation, and the share of their variance that is unexplained."""
    rows = rows[spaced(len(rows), _MOST_ROWS)]
    spread = median_abs_deviation(data.targets[rows, output], scale="normal")
    return float(spread), _unexplained(data, output, rows) if spread else 0.0


def _unexplained(data: TrainingSet, output: int, rows: Indices) -> float:
    """The share of the target's variance that a plane in the inputs leaves, within each group. All
    are ranked, so that no curve's shape matters, and a tenth may be glitches."""
    ranks = rankdata(np.c_[data.inputs[rows], data.targets[rows, output]], axis=0)
    groups = 0 * rows if data.groups is None else data.groups[rows]
    groups = np.unique(groups, return_inverse=True)[1]
    ranks -= place_means(groups, ranks)[groups]

    def residuals(of: Floats) -> Floats:
        return np.asarray(of[:, -1] - of[:, :-1] @ np.linalg.lstsq(of[:, :-1], of[:, -1])[0])

    ranks = ranks[np.abs(residuals(ranks)).argsort()[: len(rows) * 9 // 10]]
    freedom, unknowns = len(ranks) - groups.max() - 1, data.inputs.shape[1]
    if freedom <= unknowns or not ranks[:, -1].any():
        return 0.0
    share = (rms(residuals(ranks)) / rms(ranks[:, -1])) ** 2
    return min(1.0, float(share * freedom / (freedom - unknowns)))


def _below_a_gap(rising: Floats, enough: int) -> float:
    """The largest of the targets that an empty decade parts from all the others, if they are too
    few to show their noise and are no setpoint. Zero if there are none."""
    gaps = np.diff(np.log(rising))
    for last in np.flatnonzero(gaps[: 2 * enough] > np.log(_WIDE_GAP))[::-1]:
        below, above = rising[: last + 1], np.unique(rising[last + 1 :])
        if len(above) < _SPARE_ROWS or gaps[last] < _WIDER_THAN_OTHERS * gaps[last + 1 :].max():
            continue
        starts_a_sweep = above[0] < _WIDER_THAN_OTHERS * np.diff(above[:_SPARE_ROWS]).max()
        if not (below.std() < _AGREE * below.mean() if last else starts_a_sweep):
            return float(rising[last])
    return 0.0
