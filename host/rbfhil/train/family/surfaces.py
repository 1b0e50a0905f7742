"""Smooth tables through the cells of several units, by one Gaussian process for them all.

Some shapes, such as an offset and a gain, are left free (Rasmussen and Williams, 2006, section
2.7). The kernel is the one that best explains what those leave, by restricted likelihood.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from rbfhil.arrays import Floats
from rbfhil.fitting import process
from rbfhil.train.family.layout import WARPS, Cells, UnitLayout, warped

_KERNELS = process.squared_exponential, process.matern_5_2, process.matern_3_2
_LENGTHS = 0.05, 0.1, 0.2, 0.4, 0.8, 1.6, 3.2  # As shares of a range.
# With so few levels, the last bend that they show says little of the next. These keep it open.
_LONGEST_FOR_LEVELS = {3: 0.8, 4: 1.6}
_NOISES = np.geomspace(1e-13, 1e3, 49)  # Variances, as shares of the kernel's.
_WINDOW = 2.0  # In log likelihood. A wider one asks for more levels, and is wrong less often.
# In log likelihood too. Few levels may favor a warp by chance, which trusts one end too much.
_WARP_COST = 4.0
_UNITS_TO_CHOOSE_BY = 8  # This trades time for precision.


class _Kernel(NamedTuple):
    kind: int
    warp: float
    lengths: tuple[float, ...]


class _Support(NamedTuple):
    log_likelihood: float
    noise: float
    """The likeliest of `_NOISES`."""
    scale: float
    """The kernel's own variance, for the usual unit."""


class CellValues(NamedTuple):
    """What one table is fitted to."""

    weights: Floats
    values: Floats
    noise_shape: Floats

    @classmethod
    def of(cls, cells: Cells, less: Floats, scatter: Floats) -> "CellValues":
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
    """`free` has a table in each column, and the noise's standard deviation lies within `noises`.
    The kernel's shapes come times each of `factors`, which are tables of about size 1."""

    def __init__(
        self,
        layout: UnitLayout,
        samples: Sequence[CellValues],
        free: Floats,
        noises: tuple[float, float],
        factors: Sequence[Floats] = (),
    ) -> None:
        self._layout, self._free, self._bounds = layout, free, np.square(noises)
        self._factor = sum(np.outer(each, each) for each in factors) if factors else 1
        self._some = samples[:: 1 + (len(samples) - 1) // _UNITS_TO_CHOOSE_BY]
        self._contrasts = [self._without_free(each) for each in self._some]
        tried = self._search()
        kernel = max(tried, key=lambda each: tried[each].log_likelihood)
        self._covariance, self._noise = self._prior(kernel), tried[kernel].noise
        warps = kernel.warp, layout.warp
        self._tried = {each: its for each, its in tried.items() if each.warp in warps}

    def fit(self, sample: CellValues) -> Surface:
        to_table, to_dual = self._solvers(sample, self._noise)
        dual, noises = to_dual @ sample.values, self._noise * sample.noise_shape
        count = len(dual) - self._free.shape[1]
        variance = np.clip(self._noise * float(dual @ sample.values) / count, *self._bounds)
        freedom = (noises * np.diag(to_dual)).clip(1e-9, 1)
        return Surface(to_table @ sample.values, noises * dual, freedom, float(np.sqrt(variance)))

    def amounts(self, sample: CellValues, columns: Floats) -> Floats:
        """Of further terms (cells, terms) that are no function of the settings."""
        weighted = columns.T @ self._solvers(sample, self._noise)[1]
        return np.asarray(np.linalg.lstsq(weighted @ columns, weighted @ sample.values, None)[0])

    def open_covariance(self, sample: CellValues, noise: float, share: float) -> Floats:
        """Of a table, if these cells had only this `share` of the variance of their `noise`."""
        to_table = self._solvers(sample, share * self._noise)[0]
        left = np.eye(len(to_table)) - to_table @ sample.weights
        of_noise = share * (to_table * sample.noise_shape) @ to_table.T
        return np.asarray(left @ self._any_kernel @ left.T + noise**2 * of_noise)

    @cached_property
    def _any_kernel(self) -> Floats:
        """A few levels may suit the smoothest kernel best, and yet not rule the others out. So this
        is the mean of those about as likely (Occam's window: Madigan and Raftery, 1994)."""
        logs = np.array([each.log_likelihood for each in self._tried.values()])
        shares = np.exp(logs - logs.max()) * (logs > logs.max() - _WINDOW)
        pairs = zip(self._tried.items(), shares / shares.sum(), strict=True)
        parts = [share * its.scale * self._prior(kernel) for (kernel, its), share in pairs if share]
        freedom = max(sum(each.shape[1] for each in self._contrasts), 3)
        return np.asarray(np.sum(parts, axis=0) * freedom / (freedom - 2))  # As for Student's t.

    def _solvers(self, sample: CellValues, noise: float) -> tuple[Floats, Floats]:
        """What takes the values to the table, and to the weights of the cells' covariances."""
        contrasts, across = self._without_free(sample), self._covariance @ sample.weights.T
        sizes, vectors = np.linalg.eigh(contrasts.T @ sample.weights @ across @ contrasts)
        basis = contrasts @ vectors
        to_dual = basis / (sizes.clip(0) + noise) @ basis.T
        unexplained = np.eye(len(to_dual)) - noise * sample.noise_shape[:, None] * to_dual
        of_kernel = across @ basis / (sizes.clip(0) + noise) @ basis.T
        to_free = np.linalg.pinv(sample.weights @ self._free)
        of_free = self._free @ to_free @ (unexplained - sample.weights @ of_kernel)
        return of_kernel + of_free, to_dual

    def _without_free(self, sample: CellValues) -> Floats:
        """(cells, fewer): sums of the cells that no free shape changes, with white noise."""
        whiten = sample.noise_shape[:, None] ** -0.5
        basis = np.linalg.qr(whiten * sample.weights @ self._free, "complete")[0]
        return np.asarray(whiten * basis[:, self._free.shape[1] :])

    def _prior(self, kernel: _Kernel) -> Floats:
        where = self._layout.shares.copy()
        where[:, 0] = warped(where[:, 0], kernel.warp)
        where /= kernel.lengths
        return self._factor * _KERNELS[kernel.kind](process.squared_distances(where, where))

    def _search(self) -> dict[_Kernel, _Support]:
        """By steps to the best neighbor, from a start with each kind of kernel."""
        tried: dict[_Kernel, _Support] = {}

        def score(kernel: _Kernel) -> float:
            if kernel not in tried:
                tried[kernel] = self._evidence(kernel)
            return tried[kernel].log_likelihood

        for kind in range(len(_KERNELS)):
            here = _Kernel(kind, self._layout.warp, (0.4,) * len(self._layout.levels))
            while score(best := max(self._neighbors(here), key=score)) > score(here):
                here = best
        return tried

    def _neighbors(self, kernel: _Kernel) -> Iterator[_Kernel]:
        def beside(values: Sequence[float], value: float) -> list[float]:
            return [each for at, each in enumerate(values) if abs(at - values.index(value)) == 1]

        yield from (kernel._replace(warp=warp) for warp in beside(WARPS, kernel.warp))
        lengths = kernel.lengths
        for axis, levels in enumerate(self._layout.levels):
            for length in beside(_LENGTHS, lengths[axis]):
                if length <= _LONGEST_FOR_LEVELS.get(levels, np.inf):
                    yield kernel._replace(lengths=(*lengths[:axis], length, *lengths[axis + 1 :]))

    def _evidence(self, kernel: _Kernel) -> _Support:
        """Each unit has its own scale, so a broken one can't decide."""
        covariance, totals, every = self._prior(kernel), np.zeros(len(_NOISES)), []
        for sample, contrasts in zip(self._some, self._contrasts, strict=True):
            seen = contrasts.T @ sample.weights
            sizes, vectors = np.linalg.eigh(seen @ covariance @ seen.T)
            variances = sizes.clip(0) + _NOISES[:, None]
            misfits = ((sample.values @ contrasts @ vectors) ** 2 / variances).sum(axis=1)
            scales = (_NOISES * misfits / len(sizes)).clip(*self._bounds) / _NOISES
            totals -= misfits / scales + np.log(scales[:, None] * variances).sum(axis=1)
            every.append(scales)
        best = int(totals.argmax())
        cost = _WARP_COST * (kernel.warp != self._layout.warp)
        return _Support(totals[best] / 2 - cost, _NOISES[best], np.median(every, axis=0)[best])
