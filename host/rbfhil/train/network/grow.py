"""Adding centers where they remove the most error.

This is orthogonal least squares: Chen, Cowan and Grant (1991).
"""

from dataclasses import replace

import numpy as np
from numpy.random import Generator

from rbfhil.arrays import Floats
from rbfhil.train.dataset import Dataset
from rbfhil.train.network.geometry import Geometry
from rbfhil.train.network.refine import refine
from rbfhil.train.network.ridge import RidgeFit, StandardNetwork

_SITES = 32  # Rows tried for each new center. Refinement moves it anyway, so a rough site does.
_LOG_WIDTHS = np.log([0.04, 0.15, 0.4, 1.0, 2.0])  # From a sharp edge to a bend over the range.
_SIZES = (0, 1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64, 96, 128, 192)
"""Steps of about 40%, since validation can't tell closer sizes apart."""
STEPS = 15  # Of refinement at each size. Growth continues it, so no size needs to converge.
PILOT_SIZES, PILOT_STEPS = (0, 2, 4, 8), 4  # Enough to follow a curve roughly, and quick.


def sizes_up_to(most: int) -> list[int]:
    """The sizes that a network passes through as it grows."""
    return [*(size for size in _SIZES if size < most), most]


def grow(solution: RidgeFit, size: int, rng: Generator) -> RidgeFit:
    """The solution with `size` centers, of which the present ones stay as they are."""
    wanted = size - len(solution.geometry)
    if not wanted:
        return solution
    pool = _candidates(solution, max(_SITES, wanted), rng)
    chosen = _most_useful(solution, pool, wanted)
    geometry = solution.geometry.with_centers(pool.centers[chosen], pool.log_sigmas[chosen])
    return RidgeFit.of(solution.dataset, geometry, solution.prior)


def grown(
    dataset: Dataset, start: StandardNetwork, size: int, steps: int, rng: Generator
) -> RidgeFit:
    """`start`, with `size` centers and then refined on these rows."""
    return refine(grow(RidgeFit.of(dataset, start.geometry, start.prior), size, rng), steps)[0]


def pruned(solution: RidgeFit) -> RidgeFit:
    """Without the center that it can best spare, and refined again."""
    geometry, fits = solution.geometry, []
    for kept in ~np.eye(len(geometry), dtype=bool):
        rest = replace(
            geometry, centers=geometry.centers[kept], log_sigmas=geometry.log_sigmas[kept]
        )
        fits.append(RidgeFit.of(solution.dataset, rest, solution.prior))
    return refine(min(fits, key=lambda each: each.cost), 2 * STEPS)[0]


def pilots(dataset: Dataset, in_time: bool) -> list[StandardNetwork]:
    """Small, quick fits of growing size. In a log in time order, ten rows count as one."""
    nets, rng = (
        [StandardNetwork.blank(dataset, True, 10 if in_time else 1)],
        np.random.default_rng(0),
    )
    for size in PILOT_SIZES:
        nets.append(grown(dataset, nets[-1], size, PILOT_STEPS, rng).net)
    return nets[1:]


def _candidates(solution: RidgeFit, sites: int, rng: Generator) -> Geometry:
    """Gaussians of several widths, on rows that are fitted badly."""
    inputs, log_scales = solution.dataset.inputs, solution.geometry.log_scales
    error = (solution.residuals**2 / solution.prior.unit[:, None]).sum(axis=0)
    chance = error + error.mean() * solution.dataset.sample_weight + 1e-30
    count = sites * len(_LOG_WIDTHS)
    rows = rng.choice(len(chance), count, p=chance / chance.sum())
    radius = 0.5 * np.log(np.exp(2 * log_scales).sum())
    log_sigmas = radius + np.tile(_LOG_WIDTHS, sites) + rng.uniform(-0.3, 0.3, count)
    empty = replace(solution.geometry, centers=inputs[:0], log_sigmas=np.zeros(0))
    return empty.with_centers(inputs[rows], log_sigmas)


def _most_useful(solution: RidgeFit, pool: Geometry, wanted: int) -> list[int]:
    dataset, prior = solution.dataset, solution.prior
    columns = pool.activations(dataset.inputs) * np.sqrt(dataset.sample_weight)
    overlap = solution.terms @ columns.T
    leader = prior.weight_ridge.argmin()
    gram = columns @ columns.T - overlap.T @ np.linalg.solve(solution.systems[leader], overlap)
    gram += np.eye(len(pool)) * (prior.weight_ridge[leader] + 1e-9 * dataset.count)
    match: Floats = columns @ solution.residuals.T / np.sqrt(prior.unit)
    penalty = (pool.prior_precision * pool.departure**2)[: -len(pool.log_scales)]
    penalty = penalty.reshape(len(pool), -1).sum(axis=1)
    chosen: list[int] = []
    for _ in range(wanted):
        gain = (match**2).sum(axis=1) / np.maximum(gram.diagonal(), 1e-12) - penalty
        gain[chosen] = -np.inf
        chosen.append(best := int(gain.argmax()))
        share = gram[best] / max(gram[best, best], 1e-12)
        match -= np.outer(share, match[best])
        gram -= np.outer(share, gram[best])
    return chosen
