"""What a method hands over: a model, the error to state for it, and what else it found."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from rbfhil.arrays import Floats
from rbfhil.model.model import Model
from rbfhil.train.auto.glitches import Glitches
from rbfhil.train.columns import in_arithmetic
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
    glitches: Glitches | None = None
    """Those that only the fit could show."""

    def finished(self, recipe: Recipe) -> "Trained":
        """The whole model, on raw inputs and in the recipe's arithmetic."""
        model = in_arithmetic(self.path.model(self.model), recipe)
        return replace(self, model=model, stated=self.stated.of_whole_model(model, self.path))

    def loss(self, errors: Floats) -> float:
        """One figure for an error of each output, each as a share of that output's spread."""
        return float(np.mean(errors / self.path.feature_rows.target_scaler.spread))
