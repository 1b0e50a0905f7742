"""Changes a model: by an offset and a gain, or into any curve that the device has room for."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import msgspec
import numpy as np

from rbfhil.arrays import Floats
from rbfhil.calibrate import ratios
from rbfhil.calibrate.domain import SAME_PLACE, Domain, steady, steady_features, sweeps
from rbfhil.calibrate.motion import moving_targets
from rbfhil.calibrate.record import Adjustment
from rbfhil.calibrate.table.refitting import Wanted, fitted_entries, widened_table
from rbfhil.calibrate.travel import Travel
from rbfhil.errors import CheckFailedError
from rbfhil.exact.fixed_image import choose_formats
from rbfhil.fitting.monotonic import nearest_feasible
from rbfhil.model import formula
from rbfhil.model.model import MAX_CENTERS, Model, Output

HasRoom = Callable[[Model], bool]
"""Whether the device can hold a model."""

# Centers or knots are added until the model is within this share of the tolerance of the fitted
# curve. Each costs the application time or memory, and whatever is left counts against the verdict.
_NEAR_ENOUGH = 0.04
_MOST_NEW_CENTERS = 8
_CANDIDATE_PLACES = 48
# As shares of the range's diagonal.
_CANDIDATE_WIDTHS = (0.05, 0.1, 0.2, 0.4, 0.8)
# What a weight costs in rounding, as a share of its size. This keeps a shape that the centers can
# hardly form from being bought with huge opposed weights.
_ROUNDING = {"float32": 1e-6, "fixed": 2e-4}
# In spans of the output for an input's whole range. It keeps rounding from turning a flat back.
_LEAST_SLOPE = 1e-4
# A range that is widened goes this share of its reach further, so that noise at the end of the
# scale is not flagged as out of range.
_SLACK = 0.025
_MOST_SLIDE = 3.0  # The logarithm of a gain.
_END_STEP = 1e-4  # Of the range: over which the slope at an end is taken.


def widened(
    domain: Domain, model: Model, inputs: Floats, has_room: HasRoom, may_coarsen: bool
) -> Model:
    """`model`, with the domain's box stretched past these inputs, as far as it may be. The last two
    are for a table, which needs knots there."""
    least, most = inputs.min(axis=0), inputs.max(axis=0)
    if (least >= domain.low).all() and (most <= domain.high).all():
        return model
    below, above = _with_slack(domain, inputs)
    low = np.where(least < domain.low, below, domain.low).clip(domain.reach[0])
    high = np.where(most > domain.high, above, domain.high).clip(max=domain.reach[1])
    if model.is_table:
        return widened_table(domain, model, (low, high), has_room, may_coarsen)
    return _with_fresh_steps(model.with_range(low, high), model)


def narrowed(domain: Domain, model: Model, inputs: Floats, signal: int) -> Model:
    """A family's model has room for every unit's signal. One unit's should flag what is beyond its
    own, and need not be right there."""
    (low, high), (below, above) = model.input_range, _with_slack(domain, inputs)
    low[signal], high[signal] = max(low[signal], below[signal]), min(high[signal], above[signal])
    return _with_fresh_steps(model.with_range(low, high), model)


def _with_slack(domain: Domain, inputs: Floats) -> Floats:
    """A row a little below these inputs, and one a little above."""
    reach, ends = ratios.input_logarithms(domain.model, [domain.reach, domain.model.input_range])
    return domain.moved(np.array([inputs.min(axis=0), inputs.max(axis=0)]), _SLACK * (reach - ends))


def with_end_slopes(domain: Domain, model: Model) -> Model:
    """An adjusted model, which goes on past each end along its own curve, as far as the model as
    found did along its."""
    if (before := domain.model.end_slopes) is None:
        return model
    seen = formula.features(model, domain.covered, starts=True)
    change = _slopes_at_ends(model, seen) - _slopes_at_ends(domain.model, seen)
    return replace(model, end_slopes=before + change)


def _slopes_at_ends(model: Model, features: Floats) -> Floats:
    """Of the Gaussians, shaped as `end_slopes`: their mean beside the outermost `features`."""
    network = model.without_stages()
    low, high = network.input_range
    slopes = np.zeros((2, len(model.outputs), len(low)))
    for index in np.flatnonzero(high > low):
        values, span = features[:, index], high[index] - low[index]
        ends = (low[index], values.min(), _END_STEP), (high[index], values.max(), -_END_STEP)
        for side, (end, outermost, step) in enumerate(ends):
            rows = np.stack([features[np.abs(values - outermost) <= SAME_PLACE * span]] * 2)
            rows[..., index] = [[end], [end + step * span]]
            at_end, within = (formula.activations(network, each).mean(axis=0) for each in rows)
            run = step * span * network.inputs[index].scale
            slopes[side, :, index] = model.weights @ (within - at_end) / run
    return slopes


def straight(
    model: Model,
    adjustment: Adjustment,
    inputs: Floats,
    references: Floats,
    spans: Floats,
    travel: Travel | None = None,
) -> Model:
    """A zero, a span or both. Each output takes its own points, and the others only check it.
    In a logarithm, a span is an offset, and a zero with a span are a gain and an exponent."""
    readings = steady(model, inputs, travel)
    offsets, gains = np.zeros(len(spans)), np.ones(len(spans))
    for index, (output, span) in enumerate(zip(model.outputs, spans, strict=True)):
        if output.period and adjustment != "zero":
            raise CheckFailedError(f"{output.name} is an angle, which has a zero and no span")
        pairs = np.column_stack([readings[:, index], references[:, index]])
        offsets[index], gains[index] = _line(adjustment, pairs, SAME_PLACE * span, output)
    return replace(
        model,
        weights=gains[:, None] * model.weights,
        bias=gains * model.bias + offsets,
        linear=None if model.linear is None else gains[:, None] * model.linear,
    )


def _line(
    adjustment: Adjustment, pairs: Floats, same: float, output: Output
) -> tuple[float, float]:
    """The offset and gain, from rows of a reading and its reference."""
    true, name = pairs[:, 1], output.name

    def mean_at(row: np.intp) -> Floats:
        mean: Floats = pairs[np.abs(true - true[row]) <= same / 4].mean(axis=0)
        return mean

    if adjustment == "zero":
        reading, reference = mean_at(np.abs(true).argmin())
        return reference - reading, 1.0
    if adjustment == "span" and output.logarithmic:
        reading, reference = mean_at(true.argmax())
        return reference - reading, 1.0
    if adjustment == "span":
        start, end = np.zeros(2), mean_at(np.abs(true).argmax())
    else:
        start, end = mean_at(true.argmin()), mean_at(true.argmax())
    moved, applied = end - start
    if abs(applied) <= same:
        needed = "a point away from zero" if adjustment == "span" else "two different values"
        raise CheckFailedError(f"a span needs {needed} of {name}")
    if moved / applied <= 0:
        raise CheckFailedError(f"the unit's {name} does not follow the reference")
    return start[1] - applied / moved * start[0], applied / moved


def following(
    domain: Domain,
    start: Model,
    inputs: Floats,
    targets: Floats,
    scales: Floats,
    has_room: HasRoom,
    travel: Travel | None = None,
) -> Model:
    """`start`, changed to give `targets`, with each residual counted in units of its `scales`.
    With filters, it also keeps its behavior in motion."""
    features = steady_features(start, inputs, travel)
    at_rest = features, targets - formula.followed(start, inputs), scales
    if domain.spare_signal is not None:
        start = _slid(start, domain.spare_signal, *at_rest)
    model = _fitted(domain, start, *at_rest, has_room)
    if not start.needs_sample_period:
        return model
    moving = moving_targets(domain, start, model, inputs, scales)
    features, targets, scales = map(np.vstack, zip(at_rest, moving, strict=True))
    return _fitted(domain, start, features, targets, scales, has_room)


def table_following(domain: Domain, start: Model, wanted: Wanted, has_room: HasRoom) -> Model:
    """`following`, for a table. That chooses its own rows, since its knots may change."""
    return fitted_entries(domain, start, wanted, has_room, _NEAR_ENOUGH)


def _slid(start: Model, signal: int, features: Floats, targets: Floats, scales: Floats) -> Model:
    """With the offset and the scale of the signal that bring the curve nearest to `targets`. A
    unit's bends lie at other readings than the typical unit's, and no weights could move them."""
    from scipy.optimize import least_squares  # Slow to load, and few models need it.

    item, values = start.network_inputs[signal], features[:, signal]
    middle, span = float(values.mean()), float(np.ptp(values))

    def slid(by: Floats) -> Model:
        gain = float(np.exp(by[0]))
        offset = middle + (item.offset - middle + float(by[1]) * span) / gain
        items: list[Any] = list(start.features or start.inputs)
        items[signal] = msgspec.structs.replace(
            items[signal], offset=offset, scale=gain * item.scale
        )
        if start.features:
            return replace(start, features=tuple(items))
        return replace(start, inputs=tuple(items))

    def misses(by: Floats) -> Floats:
        return ((_network_outputs(slid(by), features) - targets) / scales).ravel()

    best = least_squares(
        misses, np.zeros(2), bounds=([-_MOST_SLIDE, -np.inf], [_MOST_SLIDE, np.inf])
    )
    return _with_fresh_steps(slid(best.x), start)


def _fitted(
    domain: Domain,
    start: Model,
    features: Floats,
    targets: Floats,
    scales: Floats,
    has_room: HasRoom,
) -> Model:
    """`start`, with a network that gives `targets` for these `features`.

    The model's own centers serve if they can. If not, it gains some, chosen one at a time by
    orthogonal least squares (Chen, Cowan and Grant, 1991).
    """
    if start.linear is None:
        sloped = replace(start, linear=np.zeros((len(start.outputs), len(start.network_inputs))))
        start = sloped if has_room(sloped) else start
    model, residuals = _least_squares(start, features, targets, scales)
    candidates = _candidates(start, features) if np.abs(residuals).max() > _NEAR_ENOUGH else None
    for _ in range(min(_MOST_NEW_CENTERS, MAX_CENTERS - len(start.centers))):
        if candidates is None or np.abs(residuals).max() <= _NEAR_ENOUGH:
            break
        worst = int(np.abs(residuals).max(axis=0).argmax())
        best = _best_candidate(start, candidates, features, residuals[:, worst], scales[:, worst])
        larger = _with_center(start, candidates, best)
        if not has_room(larger):
            break
        start = larger
        model, residuals = _least_squares(start, features, targets, scales)
    # Targets that run the other way altogether have no such curve near them, and are refused.
    gains = ((targets - targets.mean(axis=0)) * _network_outputs(start, features)).sum(axis=0)
    if turns_back(domain, model) and all(gains[way[1]] > 0 for way in domain.directions):
        return _least_squares(start, features, targets, scales, held=domain)[0]
    return model


def turns_back(domain: Domain, model: Model) -> str | None:
    """The input along which the model as found was monotonic, and this one is not."""
    lost = (way[0] for way in domain.directions if not domain.keeps_direction(model, *way))
    return next((model.inputs[index].name for index in lost), None)


def _network_outputs(model: Model, features: Floats) -> Floats:
    return formula.evaluate(model.without_stages(), features)


def _design(model: Model, features: Floats) -> Floats:
    """What each weight, the bias and each linear term is multiplied by."""
    network = model.without_stages()
    linear = [] if model.linear is None else [formula.scale(network, features)]
    return np.hstack([formula.activations(network, features), np.ones((len(features), 1)), *linear])


def _penalized(model: Model, design: Floats, scales: Floats) -> Floats:
    """The design in units of `scales`, above a row for each weight that prices its rounding."""
    price = _ROUNDING[model.arithmetic] * np.linalg.norm(1 / scales)
    return np.vstack(
        [design / scales[:, None], price * np.eye(model.weights.shape[1], design.shape[1])]
    )


def _least_squares(
    start: Model, features: Floats, targets: Floats, scales: Floats, held: Domain | None = None
) -> tuple[Model, Floats]:
    """The model, and its residuals in units of `scales`. It keeps the directions of `held`."""
    design, count = _design(start, features), start.weights.shape[1]
    left, solutions = targets - _network_outputs(start, features), []
    for output, (weights, scale) in enumerate(zip(start.weights, scales.T, strict=True)):
        # Scaling all the weights adds no rounding, so their sum is a last term, with no price.
        rows = _penalized(start, np.column_stack([design, design[:, :count] @ weights]), scale)
        wanted = np.concatenate([left[:, output] / scale, np.zeros(count)])
        sizes = np.linalg.norm(rows, axis=0).clip(np.finfo(np.float32).tiny)
        rows /= sizes
        linear = () if start.linear is None else start.linear[output]
        before = np.r_[np.zeros(count), start.bias[output], linear, 1]
        best = before + np.linalg.lstsq(rows, wanted, rcond=1e-10)[0] / sizes
        if held:
            slopes = _slopes(held, start, output)
            slopes = np.column_stack([slopes, slopes[:, :count] @ weights]) / sizes
            best = nearest_feasible(rows.T @ rows, best * sizes, slopes, _LEAST_SLOPE) / sizes
        solutions.append(best)
    solved = np.array(solutions)
    model = replace(
        start,
        weights=start.weights * solved[:, -1:] + solved[:, :count],
        bias=solved[:, count],
        linear=None if start.linear is None else solved[:, count + 1 : -1],
    )
    return model, (targets - _network_outputs(model, features)) / scales


def _slopes(domain: Domain, model: Model, output: int) -> Floats:
    """Of each column of the design, in the directions that this output must keep."""
    steps = [
        sign * len(line) * np.diff(_design(model, steady_features(model, line, travel)), axis=0)
        for index, own, sign in domain.directions
        if own == output
        for line, travel in sweeps(model, index)
    ]
    none = _design(model, np.empty((0, len(model.network_inputs))))
    slopes = np.vstack([none, *steps]) / domain.spans[output]
    return np.compress(slopes.any(axis=1), slopes, axis=0)  # A stage may clip a stretch flat.


def _candidates(model: Model, features: Floats) -> Model | None:
    """A model whose centers are those worth trying. The temporal kernel takes no new ones."""
    if model.kernel != "gaussian":
        return None
    rows = np.random.default_rng(0).permutation(len(features))[:_CANDIDATE_PLACES]
    scaled = formula.places(model.without_stages(), features)
    sigmas = np.repeat(_CANDIDATE_WIDTHS, len(rows)) * np.linalg.norm(np.ptp(scaled, axis=0))
    centers = np.tile(scaled[rows], (len(_CANDIDATE_WIDTHS), 1))
    weights = np.zeros((len(model.outputs), len(sigmas)))
    return replace(model, centers=centers, sigmas=sigmas, weights=weights) if sigmas.all() else None


def _best_candidate(
    model: Model, candidates: Model, features: Floats, residuals: Floats, scales: Floats
) -> int:
    basis = np.linalg.qr(_penalized(model, _design(model, features), scales))[0][: len(features)]
    columns = formula.activations(candidates.without_stages(), features) / scales[:, None]
    unexplained = (columns**2).sum(axis=0) - ((basis.T @ columns) ** 2).sum(axis=0)
    price = (_ROUNDING[model.arithmetic] * np.linalg.norm(1 / scales)) ** 2
    return int(np.argmax((residuals @ columns) ** 2 / (unexplained.clip(0) + price)))


def _with_center(model: Model, candidates: Model, index: int) -> Model:
    larger = replace(
        model,
        centers=np.vstack([model.centers, candidates.centers[index]]),
        sigmas=np.append(model.sigmas, candidates.sigmas[index]),
        weights=np.pad(model.weights, ((0, 0), (0, 1))),
    )
    return _with_fresh_steps(larger, model)


def _with_fresh_steps(changed: Model, before: Model) -> Model:
    """The application relies on the formats of the inputs and outputs, but never sees the steps."""
    if before.fixed is None:
        return changed
    steps = choose_formats(changed).steps
    return replace(changed, fixed=msgspec.structs.replace(before.fixed, steps=steps))
