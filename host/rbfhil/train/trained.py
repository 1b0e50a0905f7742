"""What a method hands over: a model, the error to state for it, and what else it found."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from rbfhil.arrays import Floats
from rbfhil.model.model import Model
from rbfhil.train.columns import in_arithmetic
from rbfhil.train.dataset import joint_loss
from rbfhil.train.recipe import Recipe
from rbfhil.train.signal_path import SignalPath
from rbfhil.train.stated_error import StatedError


@dataclass(frozen=True, eq=False)
class Trained:
    path: SignalPath
    model: Model
    """Until it is `finished`, the network alone, on the path's features."""
    epochs: list[float]
    """The training RMSE over all outputs, after each epoch or step."""
    stated: StatedError
    facts: dict[str, Any] = field(default_factory=dict)
    """What else the method has to record."""

    def finished(self, recipe: Recipe) -> "Trained":
        """The whole model, on raw inputs and in the recipe's arithmetic."""
        model = in_arithmetic(self.path.model(self.model), recipe)
        return replace(self, model=model, stated=self.stated.of_whole_model(model, self.path))

    def loss(self, errors: Floats) -> float:
        """One figure for an error of each output, each as a share of that output's spread."""
        rows = self.path.feature_rows
        shares = errors / rows.target_scaler.spread
        return joint_loss(np.array([shares[task].mean() for task in rows.dataset.tasks]))
