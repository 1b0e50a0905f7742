"""What an adjusted model with filters should read while its inputs move.

Steady points say nothing of that. So it departs from its steady reading as the model as found did,
times the gain that the adjustment has there.
"""

import numpy as np

from rbfhil.arrays import Floats
from rbfhil.calibrate.domain import Domain, steady
from rbfhil.model import formula
from rbfhil.model.model import Model
from rbfhil.model.region import covers

_ROWS = 1024  # Trades time for precision.
# As shares of the range. A gain is taken over a step that is long enough to pass over ripples.
_SLOPE_STEP, _GAIN_STEP = 1e-5, 0.1
# As a share of the span. An output that moves less over that step shows no gain, and keeps its own.
_LEAST_RISE = 0.002
# The verdict is on steady readings, so those come first: a moving one may stray this many times as
# far, and by this share of its departure besides. Out of range, it need only stay tame.
_LENIENCE, _OF_THE_DEPARTURE, _HOLE_LENIENCE = 5.0, 0.1, 10.0
# As a share of the span. Two features of one input never get to the far corners of their box.
_MOST_DEPARTURE = 0.5
_AT_REST = 1e-4  # Of a feature's range.


def moving_targets(
    domain: Domain, found: Model, adjusted: Model, inputs: Floats, scales: Floats
) -> tuple[Floats, Floats, Floats]:
    """Features in motion around these steady `inputs`, what the network should give for them, and
    the scales of its residuals. `adjusted` is right at rest, to within `scales`."""
    rng = np.random.default_rng(0)
    rows = np.resize(rng.permutation(len(inputs)), _ROWS)
    inputs, network = inputs[rows], found.without_stages()
    at_rest = formula.features(found, inputs, starts=True)
    departures = _departures(found, inputs, rng.uniform(-1, 1, at_rest.shape))
    low, high = network.input_range

    def moved(shares: Floats) -> tuple[Floats, Floats]:
        moving = (at_rest + shares[:, None] * departures * (high - low)).clip(low, high)
        return moving, formula.evaluate(network, moving) - formula.evaluate(network, at_rest)

    farthest = np.abs(moved(np.ones(_ROWS))[1] / domain.spans).max(axis=1)
    moving, change = moved(rng.random(_ROWS) / (farthest / _MOST_DEPARTURE).clip(1))
    change *= _gains(domain, found, adjusted, inputs)
    targets = formula.evaluate(adjusted.without_stages(), at_rest) + change
    scales = _LENIENCE * scales[rows] + _OF_THE_DEPARTURE * np.abs(change)
    scales[~covers(found.region, moving)] *= _HOLE_LENIENCE
    moves = np.abs(departures).max(axis=1) > _AT_REST
    return moving[moves], targets[moves], scales[moves]


def _departures(model: Model, inputs: Floats, draws: Floats) -> Floats:
    """Of steps in the features, as shares of their ranges, the part that the filters can make and
    no steady change of the inputs can."""
    at_rest = formula.features(model, inputs, starts=True)
    spans = np.ptp(model.without_stages().input_range, axis=0)
    draws = draws * [feature.chain.needs_sample_period for feature in model.features]
    steps = np.diag(_SLOPE_STEP * np.ptp(model.input_range, axis=0))
    beside = [formula.features(model, inputs + step, starts=True) - at_rest for step in steps]
    slopes = np.stack(beside, axis=2) / np.where(spans > 0, spans, np.inf)[:, None]
    departures: Floats = draws - (slopes @ np.linalg.pinv(slopes, 1e-6) @ draws[..., None])[..., 0]
    return departures


def _gains(domain: Domain, found: Model, adjusted: Model, inputs: Floats) -> Floats:
    """(rows, outputs): how much faster the adjusted reading follows what is measured."""
    steps = np.diag(_GAIN_STEP * (domain.high - domain.low))
    steps = steps[domain.carriers] if domain.carriers.any() else steps
    ends = np.clip(inputs + np.array([steps, -steps])[:, :, None], *found.input_range)
    before, after = (
        np.array([steady(model, up) - steady(model, down) for up, down in zip(*ends, strict=True)])
        for model in (found, adjusted)
    )
    squares = (before**2).sum(axis=0) + (_LEAST_RISE * domain.spans) ** 2
    gains: Floats = 1 + (before * (after - before)).sum(axis=0) / squares
    return gains
