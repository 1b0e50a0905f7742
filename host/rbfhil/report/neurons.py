"""What each neuron does, and where none of them responds."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from rbfhil.arrays import Floats
from rbfhil.model import formula
from rbfhil.model.model import Input, Model
from rbfhil.report.residuals import full_scale

DEAD_BELOW = 0.01
"""A neuron whose activation never reaches this is dead..."""
_DEAD_SHARE = 0.05
"""...unless a large weight still lets it move an output by this share of full scale."""
COVERED_FROM = 0.1
"""A point is covered if some neuron's activation reaches this."""

_BLOCK_VALUES = 1 << 20
_RANGE_POINTS = 2001


@dataclass(frozen=True)
class Neuron:
    number: int
    center: dict[str, float]
    """In the inputs' own units."""
    sigma: float
    weights: list[float]
    peak_activation: float
    dead: bool


@dataclass(frozen=True)
class NeuronCoverage:
    uncovered_share: float
    """Of the rows, or of the model's range if there are none."""
    weakest_point: dict[str, float]
    weakest_activation: float
    gaps: list[tuple[float, float]]
    """For a model of one input, the stretches of its range that are not covered."""


def input_label(item: Input) -> str:
    return f"{item.name}[-{item.lag}]" if item.lag else item.name


def raw_centers(model: Model) -> Floats:
    """Each neuron's center in the inputs' own units, (activations, inputs)."""
    raw = formula.unscale(model, model.centers)
    return np.tile(raw, (len(model.inputs), 1)) if model.kernel == "temporal" else raw


def neurons_of(model: Model, rows: Floats | None) -> list[Neuron]:
    """The neurons, judged on these rows or else on the model's whole range."""
    centers, labels = raw_centers(model), list(map(input_label, model.inputs))
    if not len(centers):
        return []
    # Clamping takes each center to the point of the range at which its neuron responds most.
    blocks = _activations(model, centers if rows is None else rows)
    peaks = np.max([block.max(axis=0) for block in blocks], axis=0)
    matters = (np.abs(model.weights) * peaks > _DEAD_SHARE * full_scale(model)[:, None]).any(axis=0)
    dead = (peaks < DEAD_BELOW**2) | ((peaks < DEAD_BELOW) & ~matters)
    neurons = []
    for index, center in enumerate(centers.tolist()):
        watched, place = divmod(index, len(model.centers))
        seen = [watched] if model.kernel == "temporal" else range(len(labels))
        neurons.append(
            Neuron(
                number=index + 1,
                center={labels[axis]: center[axis] for axis in seen},
                sigma=float(model.sigmas[place]),
                weights=model.weights[:, index].tolist(),
                peak_activation=float(peaks[index]),
                dead=bool(dead[index]),
            )
        )
    return neurons


def coverage_of(model: Model, rows: Floats | None) -> NeuronCoverage | None:
    """None for a model without neurons."""
    if not len(model.centers):
        return None
    one_input = len(model.inputs) == 1
    if rows is None:
        rows = sweep(model) if one_input else formula.spread_inputs(model, _RANGE_POINTS)
    strongest = _strongest(model, rows)
    weakest = rows[strongest.argmin()].tolist()
    return NeuronCoverage(
        uncovered_share=float(np.mean(strongest < COVERED_FROM)),
        weakest_point=dict(zip(map(input_label, model.inputs), weakest, strict=True)),
        weakest_activation=float(strongest.min()),
        gaps=_gaps(model) if one_input else [],
    )


def sweep(
    model: Model, points: int = _RANGE_POINTS, ends: tuple[Floats, Floats] | None = None
) -> Floats:
    """Every input from its min to its max (points, inputs), in even steps or even ratios."""
    steps = np.linspace(*(ends or model.input_range), points)
    for axis in np.flatnonzero(formula.logged_inputs(model)):
        steps[:, axis] = np.geomspace(steps[0, axis], steps[-1, axis], points)
    return steps


def _activations(model: Model, rows: Floats) -> Iterator[Floats]:
    step = _BLOCK_VALUES // model.weights.shape[1]
    for start in range(0, len(rows), step):
        yield formula.activations(model, rows[start : start + step])


def _strongest(model: Model, rows: Floats) -> Floats:
    return np.concatenate([block.max(axis=1) for block in _activations(model, rows)])


def _gaps(model: Model) -> list[tuple[float, float]]:
    points = sweep(model)
    uncovered = _strongest(model, points) < COVERED_FROM
    edges = np.flatnonzero(np.diff(np.r_[False, uncovered, False])).reshape(-1, 2)
    return [(float(points[start, 0]), float(points[stop - 1, 0])) for start, stop in edges]
