"""Samples a posterior that may be narrow and have several peaks, by sequential Monte Carlo (Del
Moral, Doucet and Jasra, 2006): the likelihood is brought in by steps that half the samples survive.
"""

from collections.abc import Callable

import numpy as np

from rbfhil.arrays import Floats

LogDensities = Callable[[Floats], Floats]
"""For rows of samples, a row of the prior's logarithms and one of the likelihood's."""

# These trade time for precision.
_MOST_STEPS, _MOVES = 24, 3
_SHARES_OF_THE_REST = np.geomspace(1, 1e-6, 40)
_JUMPS = (0.05, 0.2, 0.5, 1.0)  # Of the way between two samples. All of it goes from peak to peak.


def posterior_samples(samples: Floats, densities: LogDensities, rng: np.random.Generator) -> Floats:
    """From as many `samples` of the prior."""
    count, logs, rest = len(samples), densities(samples), 1.0
    for _ in range(_MOST_STEPS):  # If they run out, the samples are left too far apart.
        steps = rest * _SHARES_OF_THE_REST
        weights = np.exp(np.outer(steps, logs[1] - logs[1].max()))
        survive = weights.sum(axis=1) ** 2 >= count / 2 * (weights**2).sum(axis=1)
        step = int(survive.argmax()) if survive.any() else -1
        rest, shares = rest - steps[step], weights[step].cumsum() / weights[step].sum()
        kept = np.searchsorted(shares, (np.arange(count) + 0.5) / count)
        samples, logs = samples[kept], logs[:, kept]
        for _ in range(_MOVES):  # Metropolis's, with the jumps of ter Braak (2006).
            one, other = (rng.permutation(samples) for _ in range(2))
            tried = samples + rng.choice(_JUMPS, (count, 1)) * (one - other)
            new = densities(tried)
            taken = -rng.exponential(size=count) < np.array([1, 1 - rest]) @ (new - logs)
            samples, logs = np.where(taken[:, None], tried, samples), np.where(taken, new, logs)
        if not rest:
            break
    return samples
