"""Weighted rows in standardized units, as the solvers see them."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from rbfhil.arrays import Floats, Indices, Mask, rms

MANY_ROWS, FEW_ROWS = 10_000, 1000
"""The most that a step works on, if its time goes by the rows, and if it goes by a power of them or
the step is repeated often. More would cost time, and hardly change the result."""
ROWS_PER_UNKNOWN = 5  # With fewer, a network or a projection would win a trial only by luck.
RIDGE_PER_ROW = 1e-8  # Just enough to keep least squares solvable, where its terms overlap.
LEAST_NOISE = 2.5e-4  # Standardized. Less is a converter's last bit, or a fit's own error.


@dataclass(eq=False)
class Dataset:
    inputs: Floats
    """(rows, inputs)"""
    targets: Floats
    """(rows, outputs)"""
    sample_weight: Floats
    """How much each row counts. An ordinary row counts once."""
    classes: bool = False

    def __post_init__(self) -> None:
        self.inputs = np.asfortranarray(self.inputs)  # The solvers run down the columns.

    def __len__(self) -> int:
        return len(self.sample_weight)

    @property
    def width(self) -> int:
        return int(self.inputs.shape[1])

    @cached_property
    def count(self) -> float:
        return float(self.sample_weight.sum())

    @cached_property
    def target_range(self) -> Floats:
        span: Floats = np.maximum(np.ptp(self.targets, axis=0), 1.0)
        return span

    def take(self, rows: Indices | Mask) -> "Dataset":
        return Dataset(
            self.inputs[rows], self.targets[rows], self.sample_weight[rows], self.classes
        )

    @property
    def tasks(self) -> list[Mask]:
        """The outputs that are judged together: all classes, but each quantity by itself."""
        outputs = self.targets.shape[1]
        return list(np.ones((1, outputs), bool) if self.classes else np.eye(outputs, dtype=bool))

    def of_task(self, task: Mask) -> "Dataset":
        return replace(self, targets=self.targets.compress(task, axis=1))

    def pooled(self, squares: Floats) -> Floats:
        """Errors by output, as the scale for each. All classes are held to the same one."""
        return np.full_like(squares, squares.mean()) if self.classes else squares

    def thinned(self, most: int, rng: np.random.Generator) -> tuple["Dataset", Indices]:
        """About `most` rows, drawn by sample_weight and kept in order, and which they are."""
        if len(self) <= most:
            return self, np.arange(len(self))
        chance = np.minimum(1, self.sample_weight * most / self.count)
        rows = np.flatnonzero(rng.random(len(self)) < chance)
        sample_weight = self.sample_weight[rows] / chance[rows] * min(1, most / self.count)
        return replace(self.take(rows), sample_weight=sample_weight), rows


@dataclass(frozen=True, eq=False)
class Scaler:
    """The map from columns in the user's units to zero mean and unit spread."""

    mean: Floats
    spread: Floats

    @classmethod
    def of(cls, columns: Floats, sample_weight: Floats, alike: bool = False) -> "Scaler":
        """Columns that are `alike` share one spread."""
        mean = np.average(columns, axis=0, weights=sample_weight)
        spread = rms(columns - mean, sample_weight)
        if alike:
            spread[:] = spread.max()
        varies = np.ptp(columns, axis=0) > 0
        return cls(np.where(varies, mean, columns[0]), np.where(varies, spread, 1.0))

    def apply(self, columns: Floats) -> Floats:
        return (columns - self.mean) / self.spread

    def undo(self, columns: Floats) -> Floats:
        return columns * self.spread + self.mean


def joint_loss(errors: Floats) -> float:
    """One figure for the standardized errors of several tasks, in which halving any counts alike.
    A real gain is often one task's alone, and luck grows only as the root of their number."""
    return float(np.prod(np.maximum(errors, 1e-12) ** (len(errors) ** -0.5)))
