"""How a log's columns follow one another, as evidence of which values belong together."""

from collections import defaultdict
from itertools import permutations

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from rbfhil.arrays import Floats, Mask, finite_rows

_BLOCK = 24  # Over so few readings a smooth signal is a quadratic, and what is left is noise.
_MOST_COLUMNS = 8
_LONGEST_TURN = 60


def on_another_curve(rows: Floats, others: Floats) -> bool:
    """Whether `others` lie far off a curve that two columns of `rows` follow, and on no such."""
    rows, others = (part[finite_rows(part), :_MOST_COLUMNS] for part in (rows, others))
    is_off: dict[frozenset[int], bool] = defaultdict(bool)
    for x, y in permutations(range(rows.shape[1]), 2):
        levels = min(len(np.unique(rows[:, each])) for each in (x, y))
        for terms in range(2, min(levels // 2, 5) if len(others) else 0):
            powers, new = (
                np.vander(part[:, x] - rows[:, x].mean(), terms) for part in (rows, others)
            )
            inverse = np.linalg.pinv(powers / (size := np.abs(powers).max(axis=0))) / size[:, None]
            weights, spread = inverse @ rows[:, y], rows[:, y].std()
            scatter = np.std(powers @ weights - rows[:, y], ddof=terms)
            # The scatter may be misfit, which grows with the leverage and doesn't average out.
            leverage = np.abs(np.sum(new @ (inverse @ inverse.T) * new, axis=1)) * len(rows)
            far = np.abs(new @ weights - others[:, y]) > 4 * scatter * leverage**0.5 + spread / 10
            if scatter < spread / 4:
                is_off[frozenset((x, y))] |= far.mean() > 0.5
    return bool(is_off) and all(is_off.values())


def interleaved_rows(values: Floats) -> Mask | None:
    """Rows of another quantity: in every column they follow each other and not the rows beside
    them, and they are off the curve of the rest. A glitch does neither, and a check is on it."""
    if len(values) < 12 or values.shape[1] < 2:
        return None
    places, jumps = np.arange(len(values)), np.abs(np.diff(values, axis=0, prepend=values[:1]))
    around = sliding_window_view(np.pad(values, [(3, 3), (0, 0)], "reflect"), 7, axis=0)
    apart = np.abs(values - np.median(around, axis=2))
    candidates = [(apart > 4 * np.quantile(jumps, 0.25, axis=0)).all(axis=1)]
    for turn in range(2, min(len(values) // 4, _LONGEST_TURN) + 1):
        follows = (2 * np.abs(values[turn:] - values[:-turn]) < jumps[turn:]).all(axis=1)
        shares = np.bincount(places[turn:] % turn, follows, turn) * turn / len(follows)
        if shares.max() > 0.6 and (turn == 2 or np.median(shares) < 0.5):  # Else it is a cycle.
            candidates.append(places % turn == shares.argmax())
    for odd in candidates:
        steps = np.abs(np.diff(values[odd], axis=0))
        if len(steps) > 2 and steps.any():
            follow = 2 * np.median(steps, axis=0) < np.median(jumps[odd], axis=0)
            if follow.all() and on_another_curve(values[~odd], values[odd]):
                return odd
    return None


def compare_pairings(values: Floats) -> tuple[Mask, Mask]:
    """Each row of `values` is a turn of fields, in which a reading may begin at any column.
    For each column: whether readings that begin there fit about as well as any do, and whether they
    give other curves than those of the first column that does."""
    width = values.shape[1]
    fields = np.flatnonzero(np.isfinite(values).mean(axis=0) > 0.8)[:_MOST_COLUMNS]
    values = values[finite_rows(values[:, fields])][:, fields]
    size = min(max(_BLOCK, 6 * len(fields)), len(values) - 2)
    if len(fields) < 2 or size < 2 * len(fields) + 2:
        return np.ones(width, bool), np.arange(width) > 0
    gaps = (np.diff(np.unique(column)) for column in values.T)
    rounding = [(gap.min() if len(gap) else 1) / 12**0.5 for gap in gaps]
    later = (fields < np.arange(width)[:, None]).astype(int)  # (first column, field)
    errors = []  # (block and target, the pairing that is fitted, the one that is tried)
    for start in range(1, len(values) - size, max(size, len(values) // 40)):
        rows = np.arange(start, start + size)
        for target, y in enumerate(values[rows].T):
            shifted = rows[:, None] + (later - later[:, [target]])[:, None]
            x = np.delete(values[shifted, np.arange(len(fields))] - values[start], target, axis=2)
            x /= np.abs(x).max(axis=(0, 1)) + 1e-300
            terms = np.concatenate([np.ones((width, size, 1)), x, x**2], axis=2)
            fitted = np.einsum("trc,fc->ftr", terms, np.linalg.pinv(terms, 1e-8) @ y)
            errors.append(
                np.hypot(np.sqrt(np.mean((fitted - y) ** 2, axis=2)), rounding[target] / 2)
            )
    own = np.einsum("bff->bf", errors)
    losses = (own > 3 * own.min(axis=1, keepdims=True)).sum(axis=0)
    fits = losses <= 2 * losses.min()
    first = int(fits.argmax())
    return fits, (np.array(errors)[:, first] > 2 * own[:, [first]]).mean(axis=0) > 0.1
