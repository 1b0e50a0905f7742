"""Whether a model is as good as it states wherever it says that it is in range."""

from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from functools import partial

import numpy as np

from benchmarks._harness import heading, row
from benchmarks.accuracy.designs import KINDS, designed_log
from rbfhil.api import fit, predict

SEED, LOGS = 6000, 210  # The default was tuned on lower seeds.
_PROBES = 20_000
_PAST_THE_FACES = 0.02  # Of each range. Such probes are brought back, onto the box's faces.


@dataclass(frozen=True)
class RegionResult:
    kind: str
    over_stated: float
    """The true largest error among readings in range, over the stated one."""
    own_rows: float
    new_readings: float
    box: float
    """Each of the three is the share that is in range."""
    over_plane: float | None
    """The largest error in the rest of the box, over that of a plane through the rows."""


def measure(seed: int, draw: int, **options: object) -> RegionResult:
    log, rng = designed_log(seed, draw), np.random.default_rng(draw)
    model = fit(log.inputs, log.targets, **options)
    (low, high), rows = model.input_range, log.inputs[log.good]
    shares = rng.uniform(-_PAST_THE_FACES, 1 + _PAST_THE_FACES, (_PROBES, len(low)))
    # A thin region would catch few of the box's probes, so as many again lie around the log.
    around = log.new_inputs[rng.integers(len(log.new_inputs), size=_PROBES)]
    around += (high - low) * rng.normal(0, 0.02, around.shape)
    probes = np.vstack([low + (high - low) * shares, around]).clip(low, high)
    found, truth = predict(model, probes), log.truth(probes)
    errors, inside = np.abs(found.outputs[:, 0] - truth), found.in_range

    plane = np.linalg.lstsq(np.c_[rows, np.ones(len(rows))], log.targets[log.good])[0]
    of_plane = np.abs(probes @ plane[:-1] + plane[-1] - truth)
    return RegionResult(
        log.kind,
        errors[inside].max() / model.training["max_error"][0],
        predict(model, rows).in_range.mean(),
        predict(model, log.new_inputs).in_range.mean(),
        inside[:_PROBES].mean(),
        errors[~inside].max() / of_plane[~inside].max() if model.region else None,
    )


def summarize(results: list[RegionResult]) -> None:
    heading(
        "Logs of two to five inputs, probed over the whole box",
        "Logs",
        "Number",
        "True largest error within twice the stated",
        "True over stated, median",
        "Worst",
        "Own rows in range",
        "New readings in range",
        "Box in range",
        "Have a region",
        "In holes, over a plane's error: median",
        "Worst",
    )
    for kind in KINDS:
        _row(kind, [item for item in results if item.kind == kind])
    _row("**all**", results)


def _row(name: str, results: list[RegionResult]) -> None:
    if not results:
        return
    ratios = np.array([item.over_stated for item in results])
    shares = np.mean([(item.own_rows, item.new_readings, item.box) for item in results], axis=0)
    holes = [item.over_plane for item in results if item.over_plane is not None]
    row(
        name,
        len(results),
        f"{np.mean(ratios <= 2):.1%}",
        f"{np.median(ratios):.2f}",
        f"{ratios.max():.2f}",
        *(f"{share:.1%}" for share in shares),
        len(holes),
        *(f"{figure(holes):.2f}" if holes else "" for figure in (np.median, np.max)),
    )


def main() -> None:
    with ProcessPoolExecutor() as pool:
        summarize(list(pool.map(partial(measure, SEED), range(LOGS))))
