"""Carrying out a classic recipe on one set of rows."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.spatial.distance import cdist

from rbfhil.arrays import Floats, rms, spaced
from rbfhil.errors import InputError
from rbfhil.model import formula
from rbfhil.model.model import Model
from rbfhil.progress import Progress
from rbfhil.train.classic import solvers
from rbfhil.train.classic.centers import place_centers
from rbfhil.train.classic.widths import cluster_spreads, gaussian_widths
from rbfhil.train.dataset import MANY_ROWS, Dataset
from rbfhil.train.network.refine import refine
from rbfhil.train.network.ridge import RidgeFit, StandardNetwork
from rbfhil.train.recipe import MOST_CHOSEN_CENTERS, Recipe
from rbfhil.train.rows import Rows
from rbfhil.train.signal_path import SignalPath
from rbfhil.train.stated_error import StatedError
from rbfhil.train.trained import Trained

_CENTERS, _RATE, _DECAY, _EPOCHS = 16, 0.05, 0.99, 100  # The textbook's settings.
_MOST_SITES = 256  # Where growth may put a center. Each costs a pass over the points.
_MOST_TERMS_HELD = 200_000_000  # 1.6 GB of activations.
_NARROWEST = 1e-3  # The published rule gives a cluster of one point no width at all.

_Fit = tuple[Model, list[float]]
"""A model, and its training RMSE after each epoch."""


def fit_classic(recipe: Recipe, path: SignalPath, progress: Progress) -> Trained:
    """Score the recipe on the folds, and then fit it to every row."""
    rows = path.rows
    errors, folds = np.zeros_like(rows.targets), rows.holdout.held
    for done, held in enumerate(folds):
        progress("Scoring on held-out rows", done, len(folds) + 1)
        model, _ = _Textbook(recipe, path, rows.inputs[~held], rows.targets[~held]).fit()
        errors[held] = formula.evaluate(model, rows.inputs[held]) - rows.targets[held]
    progress("Fitting all rows", len(folds), len(folds) + 1)
    fitted = _Textbook(recipe, path, path.features, path.targets).fit()
    return Trained(path, *fitted, StatedError.of_held_out(errors, rows)).finished(recipe)


@dataclass(frozen=True, eq=False)
class _Textbook:
    recipe: Recipe
    path: SignalPath
    inputs: Floats
    targets: Floats

    @property
    def rows(self) -> Rows:
        """For their scales."""
        return self.path.rows

    def fit(self) -> _Fit:
        if self.recipe.goal:
            return self._grow(self.recipe.goal)
        count = self._room(_CENTERS)
        if not count:
            return self._complete(self._points[:0])
        rng = np.random.default_rng(self.recipe.seed)
        placement = self.recipe.placement or "kmeans"
        return self._complete(place_centers(placement, self._points, count, rng))

    @cached_property
    def _points(self) -> Floats:
        """What the centers must cover. The temporal kernel's are scalars."""
        scaled = self.rows.input_scaler.apply(self.inputs[spaced(len(self.inputs), MANY_ROWS)])
        if self.recipe.kernel == "temporal":
            return scaled[:, : len(self.rows.blank.channels)].reshape(-1, 1)
        return scaled

    def _room(self, usual: int) -> int:
        wanted = usual if self.recipe.centers is None else self.recipe.centers
        return min(wanted, len(np.unique(self._points, axis=0)))

    def _grow(self, goal: float) -> _Fit:
        """Add the center that best matches what is left of the error, until the goal is met."""
        sites = np.unique(self._points, axis=0)
        sites = sites[spaced(len(sites), max(_MOST_SITES, self.recipe.centers or 0))]
        rows = spaced(len(self.inputs), MANY_ROWS)
        squares = cdist(sites, self._points, "sqeuclidean")
        chosen: list[int] = []
        (model, epochs), history = self._complete(sites[chosen]), []
        for _ in range(self._room(MOST_CHOSEN_CENTERS)):
            if epochs[-1] <= goal:
                break
            errors = self.targets[rows] - formula.evaluate(model, self.inputs[rows])
            width = np.sqrt(sites.shape[1]) / (len(chosen) + 1) ** (1 / sites.shape[1])
            bumps = np.exp(-0.5 * squares / width**2)
            match = ((bumps @ errors) ** 2).sum(axis=1) / (bumps**2).sum(axis=1)
            match[chosen] = -1
            chosen.append(int(match.argmax()))
            history.append(epochs[-1])
            model, epochs = self._complete(sites[chosen])
        return model, [*history, epochs[-1]]

    def _widths(self, centers: Floats) -> Floats:
        """Sigmas, or for the temporal kernel betas, in scaled units."""
        recipe, one_column = self.recipe, len(self.rows.blank.channels) == 1
        unit = self.rows.input_scaler.spread[0] if one_column else 1.0
        temporal = recipe.kernel == "temporal"
        if recipe.sigma or not len(centers):
            return np.full(len(centers), (recipe.sigma or 1) / (unit**0.5 if temporal else unit))
        if recipe.width == "spread":
            # The published rule is in raw units, where beta squared is a distance.
            betas: Floats = cluster_spreads(centers, self._points) * unit**1.5
            return betas.clip(_NARROWEST)
        widths = gaussian_widths(recipe.width or "nearest", centers)
        return np.sqrt(widths) if temporal else widths

    def _complete(self, centers: Floats) -> _Fit:
        if self.recipe.chosen_solver == "gradient":
            return self._descend(centers)
        blank, temporal = self.rows.blank, self.recipe.kernel == "temporal"
        count = len(centers) * (len(blank.inputs) if temporal else 1)
        model = replace(
            blank,
            kernel=self.recipe.kernel or "gaussian",
            centers=centers,
            sigmas=self._widths(centers),
            weights=np.zeros((len(blank.outputs), count)),
        )
        terms, epochs = self._terms(model), []
        for coefficients in self._solve(terms):
            errors = self.path.in_units(terms @ coefficients - self.targets, self.targets)
            epochs.append(float(rms(errors.ravel())))
        weights, linear, bias = np.split(coefficients.T, [count, -1], axis=1)
        linear_term = linear if self.recipe.linear else None
        return replace(model, weights=weights, linear=linear_term, bias=bias[:, 0]), epochs

    def _terms(self, model: Model) -> Floats:
        if len(self.inputs) * model.weights.shape[1] > _MOST_TERMS_HELD:
            raise InputError(
                f"a classic method takes at most {_MOST_TERMS_HELD:,} rows times weights: "
                "use fewer centers, or the default method"
            )
        linear = [formula.scale(model, self.inputs)] if self.recipe.linear else []
        constant = np.ones((len(self.inputs), 1))
        return np.hstack([formula.activations(model, self.inputs), *linear, constant])

    def _solve(self, terms: Floats) -> Iterator[Floats]:
        recipe = self.recipe
        if recipe.chosen_solver == "ridge":
            return solvers.least_squares(terms, self.targets, recipe.ridge)
        if recipe.chosen_solver == "rls":
            return solvers.rls(terms, self.targets, recipe.ridge)
        shape = terms.shape[1], self.targets.shape[1]
        start = np.random.default_rng(recipe.seed).normal(size=shape) * recipe.random_start
        rate = recipe.rate or min(_RATE, solvers.safe_rate(terms))
        rates = rate * (recipe.decay or _DECAY) ** np.arange(recipe.epochs or _EPOCHS)
        return solvers.lms(terms, self.targets, start, rates)

    def _descend(self, centers: Floats) -> _Fit:
        targets = self.targets[spaced(len(self.inputs), MANY_ROWS)]
        dataset = Dataset(
            self._points,
            self.rows.target_scaler.apply(targets),
            np.ones(len(targets)),
            self.rows.dataset.classes,
        )
        blank = StandardNetwork.blank(dataset, bool(self.recipe.linear))
        geometry = blank.geometry.with_centers(centers, np.log(self._widths(centers)))
        solution, errors = refine(
            RidgeFit.of(dataset, geometry, blank.prior), self.recipe.epochs or _EPOCHS
        )
        # Only each step's mean square is kept, so all take the last one's ratio to the units.
        last = solution.net.predict(dataset.inputs) - dataset.targets + 1e-30
        in_units = self.path.in_units(last * self.rows.target_scaler.spread, targets)
        squares = errors * (rms(in_units) / rms(last)) ** 2
        return self.rows.model(solution.net), np.sqrt(squares.mean(axis=1)).tolist()
