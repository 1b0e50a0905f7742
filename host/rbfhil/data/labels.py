"""Class labels as one output for each class."""

from collections.abc import Sequence

import numpy as np

from rbfhil.arrays import Floats, Indices, Mask
from rbfhil.data.names import label_key
from rbfhil.data.table import Column


def classes_of(column: Column, rows: Mask) -> list[str]:
    """The distinct labels in these rows, in order, each as it is most often spelt."""
    labels, codes = _spellings(column)
    counts = np.bincount(codes[rows], minlength=len(labels))
    commonest: dict[str, str] = {}
    for code in np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]:
        commonest.setdefault(label_key(labels[code]), labels[code])
    return sorted(commonest.values(), key=float if column.kind == "number" else label_key)


def one_hot(column: Column, classes: Sequence[str]) -> Floats:
    """(rows, classes), with NaN in a row whose label is absent or not among them."""
    labels, codes = _spellings(column)
    keys = [label_key(name) for name in classes]
    by_code = np.full((len(labels) + 1, len(classes)), np.nan)
    for code, key in enumerate(map(label_key, labels)):
        if key in keys:
            by_code[code] = np.arange(len(keys)) == keys.index(key)
    return by_code[codes]


def _spellings(column: Column) -> tuple[Sequence[str], Indices]:
    """The labels, and each row's index into them. An absent label's is past their end."""
    if column.kind == "text":
        return column.labels, np.nan_to_num(column.values, nan=len(column.labels)).astype(np.intp)
    levels = np.unique(column.known)
    return list(map(column.label, levels)), np.searchsorted(levels, column.values)
