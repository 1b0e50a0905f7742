"""Changes a model: by an offset and a gain, or into any curve that the device has room for."""

from collections.abc import Callable
from dataclasses import replace

import msgspec
import numpy as np

from rbfhil.arrays import Floats
from rbfhil.calibrate.domain import SAME_PLACE, Domain, steady
from rbfhil.calibrate.record import Adjustment
from rbfhil.errors import CheckFailedError
from rbfhil.exact.fixed_image import choose_formats
from rbfhil.model import formula
from rbfhil.model.model import MAX_CENTERS, Model

HasRoom = Callable[[Model], bool]
"""Whether the device can hold a model."""

# Centers are added until the model is within this share of the tolerance of the fitted curve.
# Each costs the application time, and whatever is left counts against the verdict.
_NEAR_ENOUGH = 0.04
_MOST_NEW_CENTERS = 8
_CANDIDATE_PLACES = 48
# As shares of the range's diagonal.
_CANDIDATE_WIDTHS = (0.05, 0.1, 0.2, 0.4, 0.8)
# What a weight costs in rounding, as a share of its size. This keeps a shape that the centers can
# hardly form from being bought with huge opposed weights.
_ROUNDING = {"float32": 1e-6, "fixed": 2e-4}
# A range that is widened goes this share of its reach further, so that noise at the end of the
# scale is not flagged as out of range.
_SLACK = 0.025


def widened(domain: Domain, inputs: Floats) -> Model:
    """The model with its range stretched past these inputs, as far as it may be."""
    slack = _SLACK * (domain.reach[1] - domain.high), _SLACK * (domain.low - domain.reach[0])
    least, most = inputs.min(axis=0), inputs.max(axis=0)
    if (least >= domain.low).all() and (most <= domain.high).all():
        return domain.model
    low = np.where(least < domain.low, least - slack[1], domain.low).clip(domain.reach[0])
    high = np.where(most > domain.high, most + slack[0], domain.high).clip(max=domain.reach[1])
    return _with_fresh_steps(domain.model.with_range(low, high), domain.model)


def straight(
    model: Model, adjustment: Adjustment, inputs: Floats, references: Floats, spans: Floats
) -> Model:
    """A zero, a span or both. Each output takes its own points, and the others only check it."""
    readings = steady(model, inputs)
    offsets, gains = np.zeros(len(spans)), np.ones(len(spans))
    for index, (output, span) in enumerate(zip(model.outputs, spans, strict=True)):
        if output.period and adjustment != "zero":
            raise CheckFailedError(f"{output.name} is an angle, which has a zero and no span")
        pairs = np.column_stack([readings[:, index], references[:, index]])
        offsets[index], gains[index] = _line(adjustment, pairs, SAME_PLACE * span, output.name)
    return _rescaled(model, offsets, gains)


def _line(adjustment: Adjustment, pairs: Floats, same: float, name: str) -> tuple[float, float]:
    """The offset and gain, from rows of a reading and its reference."""
    true = pairs[:, 1]

    def mean_at(row: np.intp) -> Floats:
        mean: Floats = pairs[np.abs(true - true[row]) <= same / 4].mean(axis=0)
        return mean

    if adjustment == "zero":
        reading, reference = mean_at(np.abs(true).argmin())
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


def _rescaled(model: Model, offsets: Floats, gains: Floats) -> Model:
    return replace(
        model,
        weights=gains[:, None] * model.weights,
        bias=gains * model.bias + offsets,
        linear=None if model.linear is None else gains[:, None] * model.linear,
    )


def following(
    domain: Domain, start: Model, inputs: Floats, targets: Floats, scales: Floats, has_room: HasRoom
) -> Model:
    """`start`, changed to give `targets`, with each miss counted in units of its `scales`.

    The model's own centers serve if they can. If not, it gains some, chosen one at a time by
    orthogonal least squares (Chen, Cowan and Grant, 1991).
    """
    if start.linear is None:
        sloped = replace(start, linear=np.zeros((len(start.outputs), len(start.network_inputs))))
        start = sloped if has_room(sloped) else start
    model, misses = _least_squares(start, inputs, targets, scales)
    candidates = _candidates(start, inputs) if np.abs(misses).max() > _NEAR_ENOUGH else None
    for _ in range(min(_MOST_NEW_CENTERS, MAX_CENTERS - len(start.centers))):
        if candidates is None or np.abs(misses).max() <= _NEAR_ENOUGH:
            break
        worst = int(np.abs(misses).max(axis=0).argmax())
        best = _best_candidate(start, candidates, inputs, misses[:, worst], scales[:, worst])
        larger = _with_center(start, candidates, best)
        if not has_room(larger):
            break
        start = larger
        model, misses = _least_squares(start, inputs, targets, scales)
    return _kept_monotonic(domain, start, model, inputs, targets, scales)


def turns_back(domain: Domain, model: Model) -> str | None:
    """The input along which the model as found was monotonic, and this one is not."""
    lost = (way[0] for way in domain.directions if not domain.keeps_direction(model, *way))
    return next((model.inputs[index].name for index in lost), None)


def _kept_monotonic(
    domain: Domain, start: Model, model: Model, inputs: Floats, targets: Floats, scales: Floats
) -> Model:
    """Go back towards the best offset and gain, which keep the direction, as far as it takes."""
    if turns_back(domain, model) is None:
        return model
    outputs = steady(start, inputs)
    lines = [
        np.polyfit(x, y, 1, w=1 / w) for x, y, w in zip(outputs.T, targets.T, scales.T, strict=True)
    ]
    gains, offsets = np.transpose(lines)
    safe = _rescaled(start, offsets, gains)
    for share in np.linspace(0.95, 0, 20):
        blend = replace(
            model,
            weights=safe.weights + share * (model.weights - safe.weights),
            bias=safe.bias + share * (model.bias - safe.bias),
            linear=None
            if safe.linear is None or model.linear is None
            else safe.linear + share * (model.linear - safe.linear),
        )
        if turns_back(domain, blend) is None:
            return blend
    return model


def _design(model: Model, inputs: Floats) -> Floats:
    """What each weight, the bias and each linear term is multiplied by."""
    linear = [] if model.linear is None else [formula.scale(model, inputs, starts=True)]
    return np.hstack(
        [formula.activations(model, inputs, starts=True), np.ones((len(inputs), 1)), *linear]
    )


def _penalized(model: Model, design: Floats, scales: Floats) -> Floats:
    """The design in units of `scales`, above a row for each weight that prices its rounding."""
    price = _ROUNDING[model.arithmetic] * np.linalg.norm(1 / scales)
    return np.vstack(
        [design / scales[:, None], price * np.eye(model.weights.shape[1], design.shape[1])]
    )


def _least_squares(
    start: Model, inputs: Floats, targets: Floats, scales: Floats
) -> tuple[Model, Floats]:
    """The model, and its misses in units of `scales`."""
    design, count = _design(start, inputs), start.weights.shape[1]
    # Scaling all the weights adds no rounding, so their sum is a column of its own, with no price.
    sums = design[:, :count] @ start.weights.T
    changes = []
    for own, miss, scale in zip(sums.T, (targets - steady(start, inputs)).T, scales.T, strict=True):
        rows = _penalized(start, np.column_stack([design, own]), scale)
        wanted = np.concatenate([miss / scale, np.zeros(count)])
        sizes = np.linalg.norm(rows, axis=0).clip(np.finfo(np.float32).tiny)
        changes.append(np.linalg.lstsq(rows / sizes, wanted, rcond=1e-10)[0] / sizes)
    change = np.array(changes)
    model = replace(
        start,
        weights=start.weights * (1 + change[:, -1:]) + change[:, :count],
        bias=start.bias + change[:, count],
        linear=None if start.linear is None else start.linear + change[:, count + 1 : -1],
    )
    return model, (targets - steady(model, inputs)) / scales


def _candidates(model: Model, inputs: Floats) -> Model | None:
    """A model whose centers are those worth trying. The temporal kernel takes no new ones."""
    if model.kernel != "gaussian":
        return None
    rows = np.random.default_rng(0).permutation(len(inputs))[:_CANDIDATE_PLACES]
    scaled = formula.places(model, inputs, starts=True)
    sigmas = np.repeat(_CANDIDATE_WIDTHS, len(rows)) * np.linalg.norm(np.ptp(scaled, axis=0))
    centers = np.tile(scaled[rows], (len(_CANDIDATE_WIDTHS), 1))
    weights = np.zeros((len(model.outputs), len(sigmas)))
    return replace(model, centers=centers, sigmas=sigmas, weights=weights) if sigmas.all() else None


def _best_candidate(
    model: Model, candidates: Model, inputs: Floats, misses: Floats, scales: Floats
) -> int:
    basis = np.linalg.qr(_penalized(model, _design(model, inputs), scales))[0][: len(inputs)]
    columns = formula.activations(candidates, inputs, starts=True) / scales[:, None]
    unexplained = (columns**2).sum(axis=0) - ((basis.T @ columns) ** 2).sum(axis=0)
    price = (_ROUNDING[model.arithmetic] * np.linalg.norm(1 / scales)) ** 2
    return int(np.argmax((misses @ columns) ** 2 / (unexplained.clip(0) + price)))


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
