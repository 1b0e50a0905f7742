"""The networks among a teacher's candidates: each size under several priors, once for each fold."""

from dataclasses import dataclass

import numpy as np

from rbfhil.arrays import Floats
from rbfhil.progress import Progress
from rbfhil.train.auto.margins import likely_range
from rbfhil.train.auto.stacking import Stacking
from rbfhil.train.dataset import Dataset
from rbfhil.train.holdout import NEGLIGIBLE, Holdout
from rbfhil.train.network.grow import STEPS, grown, sizes_up_to
from rbfhil.train.network.ridge import StandardNetwork

_PRIORS = [(True, 1.0), (False, 10.0)]
"""Whether there is a linear term, and how many rows count as one independent row."""
_PRIORS_IN_TIME = [(True, 10.0), (True, 100.0), (False, 100.0)]  # Those, and these.
_SURVIVORS = {2: 4, 4: 3, 8: 2, 16: 1}
"""How many priors stay in the race from each size on, as in successive halving."""


@dataclass(frozen=True, eq=False)
class Committee:
    """One size and prior, with a network for each fold."""

    networks: list[StandardNetwork]
    errors: Floats
    """(rows, outputs), each from the network that did not see the row."""

    @property
    def size(self) -> int:
        return len(self.networks[0].geometry)

    @property
    def flexibility(self) -> float:
        """A plane has as much as a few stiff centers, so that a plain bend is never given up."""
        return float(max(self.size / self.networks[0].prior.design_effect ** 0.5, 0.6))

    def predict(self, inputs: Floats) -> Floats:
        mean: Floats = np.mean([network.predict(inputs) for network in self.networks], axis=0)
        return mean


def committees(
    dataset: Dataset,
    holdout: Holdout,
    most: int,
    linear: bool | None,
    rng: np.random.Generator,
    progress: Progress,
) -> list[Committee]:
    """Every one that was tried, in order of size. Growth ends well after it stops paying."""
    folds = []
    for held in holdout.held:
        fitted = dataset.take(~held)
        folds.append((held, fitted, likely_range(fitted.inputs, holdout.blocked)))

    def extended(committee: Committee, size: int) -> Committee:
        networks, errors = [], np.zeros_like(dataset.targets)
        for start, (held, fitted, ends) in zip(committee.networks, folds, strict=True):
            networks.append(grown(fitted, start, size, STEPS, rng).net)
            errors[held] = networks[-1].predict(dataset.inputs[held], ends) - dataset.targets[held]
        return Committee(networks, errors)

    priors = _PRIORS + _PRIORS_IN_TIME * holdout.blocked
    racing = [
        Committee([StandardNetwork.blank(dataset, *prior)] * len(folds), np.zeros(0))
        for prior in sorted({(term if linear is None else linear, each) for term, each in priors})
    ]
    found: list[Committee] = []
    sizes = [size for size in sizes_up_to(most) if size not in (1, 3) or size == most]
    for done, size in enumerate(sizes):
        progress(f"Trying {size} centers", done, len(sizes) + 1)
        latest = [extended(committee, size) for committee in racing]
        found += latest
        losses = Stacking(found, dataset, holdout).losses
        if size >= 2 * found[int(np.argmax(losses <= (1 + NEGLIGIBLE) * losses.min()))].size + 6:
            break
        racing = [latest[index] for index in losses[-len(latest) :].argsort()]
        racing = racing[: _SURVIVORS.get(size)]
    return found
