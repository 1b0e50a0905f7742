"""What a method hands over: a model, the error to state for it, and what else it found."""

from dataclasses import dataclass, field, replace
from typing import Any, TypeVar

import numpy as np

from rbfhil.arrays import Floats
from rbfhil.model.model import Model
from rbfhil.train.auto.glitches import Glitches
from rbfhil.train.auto.region import TrustedRange
from rbfhil.train.columns import in_arithmetic
from rbfhil.train.dataset import joint_loss
from rbfhil.train.loops import LoopedPath, with_loops
from rbfhil.train.recipe import Recipe
from rbfhil.train.rows import Rows
from rbfhil.train.signal_path import SignalPath
from rbfhil.train.stated_error import StatedError
from rbfhil.train.warm_up import samples_to_warm_up

_Kind = TypeVar("_Kind", bound="Trained")


@dataclass(frozen=True, eq=False)
class Trained:
    path: SignalPath
    model: Model
    """Until it is `compiled`, the network alone, on the path's features."""
    epochs: list[float]
    """The training RMSE over all outputs, after each epoch or step."""
    stated: StatedError
    facts: dict[str, Any] = field(default_factory=dict)
    """What else the method has to record."""
    glitches: Glitches | None = None
    """Those that only the fit could show."""
    region: TrustedRange | None = None
    unit_rows: Rows | None = None
    """If the path's rows are those of a typical unit: the rows as the units gave them."""

    @property
    def scored_rows(self) -> Rows:
        """Those that the stated error has an error for."""
        return self.unit_rows or self.path.feature_rows

    @property
    def rows_for_baselines(self) -> Rows:
        """A simpler model would have no backlashes to take its hysteresis out."""
        is_looped = isinstance(self.path, LoopedPath)
        return with_loops(self.path, ()).feature_rows if is_looped else self.scored_rows

    @property
    def whole(self) -> Model:
        """The network behind the path's stages, on raw inputs."""
        network = self.path.unprojected(self.model)
        if self.region:
            network = replace(network.with_range(*self.region.ends), region=self.region.maps)
        return self.path.model(network)

    def compiled(self: _Kind, recipe: Recipe) -> _Kind:
        """The whole model, on raw inputs and in the recipe's arithmetic."""
        model = in_arithmetic(self.whole, recipe)
        return replace(self, model=model, stated=self.stated.of_whole_model(model, self.path))

    def finished(self, recipe: Recipe) -> "Trained":
        """With its warm-up too, which takes many runs over the log to find."""
        whole = self.compiled(recipe)
        return whole._with_warm_up(recipe) if whole.model.needs_sample_period else whole

    def _with_warm_up(self, recipe: Recipe) -> "Trained":
        """Firmware that was built for an older model may be unable to count one."""
        samples = samples_to_warm_up(self.model, self.path.timeline, self.stated.rmse)
        model = replace(self.model, warm_up=samples * recipe.may_use("warm-up"))
        return replace(self, model=model, facts=self.facts | {"warm_up": samples})

    def loss(self, errors: Floats) -> float:
        """One figure for an error of each output, each as a share of that output's spread."""
        rows = self.path.feature_rows
        shares = errors / rows.target_scaler.spread
        return joint_loss(np.array([shares[task].mean() for task in rows.dataset.tasks]))
