"""Whether each of a model's outputs is as good as it is in a model of its own."""

import time
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.stats import gmean

from benchmarks._harness import heading, row
from benchmarks.accuracy.cases import Case, Readings, Rng
from rbfhil.api import fit
from rbfhil.arrays import Floats, rms

SEEDS = range(4000, 4030)  # The default was tuned on seeds below 2,000.
_MOST_RATIO = 1.3
_PROBES = 2000
_DECADES = 300.0  # The ratio of the ends of an input that spans them.
_LAYOUTS = "random", "grid", "setpoints"

_SHAPES: dict[str, Callable[[Floats, float], Floats]] = {
    "line": lambda x, _: x,
    "bow": lambda x, knob: x + (0.1 + knob) * x**2,
    "logarithm": lambda x, knob: np.log(x + 0.03 + 0.2 * knob),
    "saturation": lambda x, knob: np.tanh((1.5 + 2 * knob) * x),
    "wave": lambda x, knob: np.sin((5 + 5 * knob) * x + 6 * knob),
    "peak": lambda x, knob: np.exp(-(((x - 0.3 - 0.4 * knob) / 0.2) ** 2)),
}
"""Of an input from 0 to 1, and a number from 0 to 1 that varies the shape."""


@dataclass(frozen=True)
class _Law:
    """One output: a shape along one input, whose gain and offset may drift with another."""

    shape: str
    knob: float
    axis: int
    drifts_with: int | None
    size: float
    noise: float
    """As a share of the size."""

    @classmethod
    def drawn(cls, width: int, rng: Rng) -> "_Law":
        axis, *others = rng.permutation(width).tolist()
        other = others[0] if others and rng.random() < 0.5 else None
        size, noise = 10 ** rng.uniform([-2, -3.3], [3, -1.3])
        return cls(str(rng.choice(list(_SHAPES))), rng.random(), axis, other, size, noise)

    def __call__(self, points: Floats) -> Floats:
        shape = _SHAPES[self.shape]
        span = np.ptp(shape(np.linspace(0, 1, 200), self.knob))
        values = shape(points[:, self.axis], self.knob) / span
        if self.drifts_with is not None:
            drift = points[:, self.drifts_with] - 0.5
            values = values * (1 + 0.2 * drift) + 0.1 * drift
        return self.size * values

    def __str__(self) -> str:
        axes = [self.axis] if self.drifts_with is None else [self.axis, self.drifts_with]
        return f"{self.shape}({', '.join('abc'[axis] for axis in axes)})"


def _points(layout: str, width: int, rng: Rng) -> Floats:
    rows = int(rng.integers(100, 401))
    if layout == "random":
        return rng.random((rows, width))
    repeats = 1 if layout == "grid" else (8, 4, 2)[width - 1]
    levels = np.linspace(0, 1, round((rows / repeats) ** (1 / width)))
    grid = np.stack(np.meshgrid(*[levels] * width), axis=-1).reshape(-1, width)
    return grid.repeat(repeats, axis=0)


def drawn(seed: int) -> tuple[str, list[str], Case]:
    """A log with its layout and its outputs' laws. Any nine seeds in a row have each layout with
    each number of inputs."""
    rng, layout, width = np.random.default_rng(seed), _LAYOUTS[seed % 3], 1 + seed // 3 % 3
    laws = [_Law.drawn(width, rng) for _ in range(rng.integers(2, 5))]
    points, spans = _points(layout, width, rng), 10 ** rng.uniform(0, 3, width)
    probes = rng.uniform(points.min(axis=0), points.max(axis=0), (_PROBES, width))

    def read(at: Floats, noisy: bool) -> Readings:
        noise = [noisy * law.size * law.noise for law in laws] * rng.normal(
            size=(len(at), len(laws))
        )
        inputs = at + 0.03
        if seed % 5 == 0:  # One input spans decades, and every other output follows its logarithm.
            inputs[:, 0] = _DECADES ** (at[:, 0] - 1)
        seen = [inputs if seed % 5 == 0 and index % 2 else at for index in range(len(laws))]
        exact = np.column_stack([law(each) for law, each in zip(laws, seen, strict=True)])
        return inputs * spans, exact + noise

    case = Case(read(points, True), read(probes, False), read(probes, True))
    return layout, [str(law) for law in laws], case


@dataclass(frozen=True)
class Errors:
    """Of one model. Arrays have an entry for each output."""

    true: Floats
    """The RMSE against the truth."""
    new: Floats
    """The RMSE on new readings, with their noise."""
    stated: Floats
    centers: int
    seconds: float


def measure(case: Case, outputs: list[int]) -> Errors:
    """Of a model with these of the log's outputs."""
    start = time.process_time()
    model = fit(case.log[0], case.log[1][:, outputs])
    seconds = time.process_time() - start
    true, new = (
        rms(model.predict(inputs).outputs - targets[:, outputs])
        for inputs, targets in (case.truth, case.new)
    )
    return Errors(true, new, np.array(model.training["rmse"]), len(model.centers), seconds)


def main() -> None:
    columns = "Centers", "Centers alone", "True RMSE over alone", "On new readings"
    heading("Outputs trained together", "Seed", "Rows", "Outputs", *columns)
    true, new, stated, seconds = [], [], [], []
    for seed in SEEDS:
        layout, laws, case = drawn(seed)
        together = measure(case, list(range(len(laws))))
        alone = [measure(case, [output]) for output in range(len(laws))]
        true.append(together.true / [each.true[0] for each in alone])
        new.append(together.new / [each.new[0] for each in alone])
        claims = [each.stated[0] / each.new[0] for each in alone]
        stated.append(together.stated / together.new / claims)
        seconds.append(together.seconds / sum(each.seconds for each in alone))
        row(
            seed,
            f"{len(case.log[0])}, {layout}",
            " ".join(laws),
            together.centers,
            " + ".join(str(each.centers) for each in alone),
            *(" ".join(f"{ratio:.2f}" for ratio in each[-1]) for each in (true, new)),
        )
    columns = "Mean", "Least", "Most", f"Logs with none over {_MOST_RATIO}"
    heading(f"All outputs of the {len(SEEDS)} logs", "Together over alone", *columns)
    for name, ratios in [
        ("True RMSE", true),
        ("RMSE on new readings", new),
        ("Stated RMSE as a share of that on new readings", stated),
        (
            "Training time, over that of all the outputs alone",
            [np.array([each]) for each in seconds],
        ),
    ]:
        every, within = np.concatenate(ratios), sum(each.max() <= _MOST_RATIO for each in ratios)
        row(name, *(f"{each:.2f}" for each in (gmean(every), every.min(), every.max())), within)
