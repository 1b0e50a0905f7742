"""Smooth tables through the cells of several units, by one Gaussian process for them all.

Some shapes, such as an offset and a gain, are left free (Rasmussen and Williams, 2006, section
2.7). The kernel is the one that best explains what those leave, by restricted likelihood.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from rbfhil.arrays import Floats
from rbfhil.fitting import process
from rbfhil.train.family.layout import WARPS, Cells, UnitLayout, warped

_KERNELS = process.squared_exponential, process.matern_5_2, process.matern_3_2
_LENGTHS = 0.05, 0.1, 0.2, 0.4, 0.8, 1.6, 3.2  # As shares of a range.
# With so few levels, the last bend that they show says little of the next. These keep it open.
_LONGEST_FOR_LEVELS = {2: 0.4, 3: 0.8, 4: 1.6}
_NOISES = np.geomspace(1e-13, 1e3, 49)  # Variances, as shares of the kernel's.
_UNITS_TO_CHOOSE_BY = 8  # This trades time for precision.


class _Kernel(NamedTuple):
    kind: int
    warp: float
    lengths: tuple[float, ...]


class Sample(NamedTuple):
    """What one table is fitted to."""

    weights: Floats
    values: Floats
    noise_shape: Floats

    @classmethod
    def of(cls, cells: Cells, less: Floats, scatter: Floats) -> "Sample":
        """A unit's cells less a table, given the table of their `scatter`."""
        noise = (cells.weights @ scatter).clip(scatter.min()) / scatter.mean()
        return cls(cells.weights, cells.signals - cells.weights @ less, noise**2)


@dataclass(frozen=True, eq=False)
class Surface:
    table: Floats
    residuals: Floats
    """Of each cell."""
    freedom: Floats
    """The share of each cell's noise that is left in its residual."""
    noise: float
    """Its standard deviation, where the noise's shape is 1."""


class SurfaceFit:
    """`free` has a table in each column. With `gain`, a table from -1 to 1, each of the kernel's
    shapes may also come multiplied by that."""

    def __init__(
        self,
        layout: UnitLayout,
        samples: Sequence[Sample],
        free: Floats,
        gain: Floats | None = None,
    ) -> None:
        self._layout, self._free = layout, free
        self._factor = 1.0 if gain is None else 1 + np.outer(gain, gain)
        self._some = samples[:: 1 + (len(samples) - 1) // _UNITS_TO_CHOOSE_BY]
        self._contrasts = [self._without_free(each) for each in self._some]
        kernel, self._noise = self._likeliest()
        self._covariance = self._prior(kernel)

    def fit(self, sample: Sample) -> Surface:
        to_table, to_dual = self._solvers(sample, self._noise)
        dual, noises = to_dual @ sample.values, self._noise * sample.noise_shape
        count = len(dual) - self._free.shape[1]
        variance = self._noise * max(dual @ sample.values, 0) / count
        freedom = (noises * np.diag(to_dual)).clip(1e-9, 1)
        return Surface(to_table @ sample.values, noises * dual, freedom, float(np.sqrt(variance)))

    def open_covariance(self, sample: Sample, noise: float, share: float) -> Floats:
        """Of a table, if these cells had only this `share` of the variance of their `noise`."""
        to_table = self._solvers(sample, share * self._noise)[0]
        left = np.eye(len(to_table)) - to_table @ sample.weights
        of_noise = share * (to_table * sample.noise_shape) @ to_table.T
        return np.asarray(noise**2 * (left @ self._covariance @ left.T / self._noise + of_noise))

    def _solvers(self, sample: Sample, noise: float) -> tuple[Floats, Floats]:
        """What takes the values to the table, and to the weights of the cells' covariances."""
        contrasts, across = self._without_free(sample), self._covariance @ sample.weights.T
        sizes, vectors = np.linalg.eigh(contrasts.T @ sample.weights @ across @ contrasts)
        basis = contrasts @ vectors
        to_dual = basis / (sizes.clip(0) + noise) @ basis.T
        unexplained = np.eye(len(to_dual)) - noise * sample.noise_shape[:, None] * to_dual
        of_kernel = across @ basis / (sizes.clip(0) + noise) @ basis.T
        to_free = np.linalg.pinv(sample.weights @ self._free)
        return of_kernel + self._free @ to_free @ (
            unexplained - sample.weights @ of_kernel
        ), to_dual

    def _without_free(self, sample: Sample) -> Floats:
        """(cells, fewer): sums of the cells that no free shape changes, and whose noise is white."""
        whiten = sample.noise_shape[:, None] ** -0.5
        basis = np.linalg.qr(whiten * sample.weights @ self._free, "complete")[0]
        return np.asarray(whiten * basis[:, self._free.shape[1] :])

    def _prior(self, kernel: _Kernel) -> Floats:
        where = self._layout.shares.copy()
        where[:, 0] = warped(where[:, 0], kernel.warp)
        where /= kernel.lengths
        return self._factor * _KERNELS[kernel.kind](process.squared_distances(where, where))

    def _likeliest(self) -> tuple[_Kernel, float]:
        """By steps to the best neighbor, from a start with each kind of kernel."""
        scores: dict[_Kernel, tuple[float, float]] = {}

        def score(kernel: _Kernel) -> float:
            if kernel not in scores:
                scores[kernel] = self._log_likelihood(kernel)
            return scores[kernel][0]

        for kind in range(len(_KERNELS)):
            here = _Kernel(kind, self._layout.warp, (0.4,) * len(self._layout.levels))
            while score(best := max(self._neighbors(here), key=score)) > score(here):
                here = best
        kernel = max(scores, key=score)
        return kernel, scores[kernel][1]

    def _neighbors(self, kernel: _Kernel) -> Iterator[_Kernel]:
        def beside(values: Sequence[float], value: float) -> list[float]:
            return [each for at, each in enumerate(values) if abs(at - values.index(value)) == 1]

        yield from (kernel._replace(warp=warp) for warp in beside(WARPS, kernel.warp))
        lengths = kernel.lengths
        for axis, levels in enumerate(self._layout.levels):
            for length in beside(_LENGTHS, lengths[axis]):
                if length <= _LONGEST_FOR_LEVELS.get(levels, np.inf):
                    yield kernel._replace(lengths=(*lengths[:axis], length, *lengths[axis + 1 :]))

    def _log_likelihood(self, kernel: _Kernel) -> tuple[float, float]:
        """With the likeliest noise. Each unit has its own scale, so a broken one can't decide."""
        covariance, totals = self._prior(kernel), np.zeros(len(_NOISES))
        for sample, contrasts in zip(self._some, self._contrasts, strict=True):
            seen = contrasts.T @ sample.weights
            sizes, vectors = np.linalg.eigh(seen @ covariance @ seen.T)
            variances = sizes.clip(0) + _NOISES[:, None]
            misfits = ((sample.values @ contrasts @ vectors) ** 2 / variances).sum(axis=1)
            totals -= len(sizes) * np.log(misfits.clip(1e-300)) + np.log(variances).sum(axis=1)
        return float(totals.max()) / 2, float(_NOISES[totals.argmax()])
