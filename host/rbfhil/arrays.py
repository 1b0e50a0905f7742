"""The array types that cross module boundaries, and which rows of one are usable."""

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Words = NDArray[np.uint32]
"""Values as the device holds them: the bits of a float32 or an int32."""
Bytes = NDArray[np.uint8]
Indices = NDArray[np.intp]
Mask = NDArray[np.bool_]


def finite_rows(values: Floats) -> Mask:
    return np.asarray(np.isfinite(values).all(axis=1))


def spaced(count: int, most: int) -> Indices:
    """At most `most` of `count` positions, evenly from the first to the last."""
    return np.linspace(0, count - 1, min(count, most)).round().astype(np.intp)


def row_keys(rows: np.ndarray) -> np.ndarray:
    """Each row's bytes as one value, which sorts many times faster than rows do."""
    return np.ascontiguousarray(rows).view(f"V{rows.shape[1] * rows.itemsize}").ravel()


def unit_box(rows: Floats) -> Floats:
    """With each column running from 0 to 1."""
    span = np.ptp(rows, axis=0)
    scaled: Floats = (rows - rows.min(axis=0)) / np.where(span > 0, span, 1)
    return scaled


def figures(values: Floats, digits: int = 6) -> list[float]:
    """To this many significant digits, which keeps a file readable."""
    return [float(f"{value:.{digits}g}") for value in values]


def rms(errors: Floats, sample_weight: Floats | None = None) -> Floats:
    """The root mean square of each column."""
    root: Floats = np.sqrt(np.average(errors**2, axis=0, weights=sample_weight))
    return root
