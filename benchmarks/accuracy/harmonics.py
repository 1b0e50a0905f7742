"""Ripple along an angle: real motors beside a Fourier series, and simulated ones beside a truth."""

import itertools
import time
from collections.abc import Callable, Iterator

import numpy as np

from benchmarks._harness import heading, row
from benchmarks.accuracy.angles import LOGS, MOTIONS, AngleLog, encoder, indexed_encoder
from benchmarks.accuracy.cases import Readings, Rng
from benchmarks.accuracy.tasks import real_tables
from rbfhil.api import Model, fit
from rbfhil.arrays import Floats, Mask, rms
from rbfhil.model import formula
from rbfhil.model.harmonics import harmonics_of

SEEDS = range(9000, 9003)  # The search was tuned on lower seeds.
_PROBES = 4000
_TOLERANCE, _FINE_TOLERANCE = 0.2, 0.06
_EVERY_SIXTH = range(6, 145, 6)
_ROWS_IN_A_STRETCH = 150  # Of held-still.csv, which has no clock.


def _simulated(log: AngleLog, rng: Rng) -> Iterator[float]:
    case, started = log.case(rng), time.process_time()
    model = fit(*case.log, **case.options)
    yield time.process_time() - started
    width = len(model.inputs)
    probes = rng.random((_PROBES, width)) * [360, 1, 1][:width]
    probes = probes[formula.in_range(model, probes)]
    errors = formula.evaluate(model, probes)[:, 0] - log.law(probes)
    true = float(np.hypot(rms(errors - np.mean(log.disturbance)), log.floor))
    orders = {each.order for each in harmonics_of(model)}
    yield from (true / log.floor, true / model.training["rmse"][0])
    yield from (len(orders), len(orders - log.orders))


def simulated(names: list[str], seeds: range) -> None:
    heading(
        f"Simulated logs, {len(seeds)} of each: the RMSE on new readings in range",
        "",
        "over noise",
        "at worst",
        "over stated",
        "at worst",
        "harmonics",
        "false",
        "seconds",
    )
    for name in names:
        rngs = map(np.random.default_rng, seeds)
        found = np.array([list(_simulated(LOGS[name](rng), rng)) for rng in rngs])
        seconds, noise, stated, count, false = found.T
        ratios = (f"{f(each):.2f}" for each in (noise, stated) for f in (np.median, np.max))
        row(name, *ratios, f"{count.mean():.1f}", f"{false.sum():.0f}", f"{seconds.mean():.1f}")


def _errors(model: Model, readings: Readings) -> Floats:
    found = model.predict(readings[0])
    return formula.difference(model, found.outputs, readings[1][:, None])[found.in_range, 0]


def _of_an_encoder(motion: str, rng: Rng) -> Iterator[float]:
    case = encoder(rng, motion)
    noise = rms((case.new[0] - case.truth[0] + 180) % 360 - 180)
    model = fit(*case.log, **case.options)
    true = rms(_errors(model, case.new))
    yield from (true / noise, true / model.training["rmse"][0])
    model = fit(*case.log, **case.options, tolerance=_TOLERANCE)
    errors = np.abs(_errors(model, case.new))
    yield from (errors.max() / model.training["max_error"][0], np.mean(errors <= _TOLERANCE))
    yield model.training["tolerance"][0]["met"]


def encoders(motions: list[str], seeds: range) -> None:
    heading(
        f"A magnetic encoder, {len(seeds)} of each, on new readings at any angle",
        "",
        "RMSE over noise",
        "at worst",
        "over stated, at worst",
        f"Meet {_TOLERANCE} degrees",
        "least share within",
        "largest error over stated",
    )
    for motion in motions:
        found = [list(_of_an_encoder(motion, np.random.default_rng(seed))) for seed in seeds]
        noise, stated, largest, within, met = np.array(found).T
        ratios = (f"{each:.2f}" for each in (np.median(noise), noise.max(), stated.max()))
        ends, least = f"{largest.min():.2f} to {largest.max():.2f}", within[met > 0].min(initial=1)
        row(motion, *ratios, f"{met.sum():.0f}", f"{least:.4f}", ends)


def _at_stops(stops: int, between: int, ripple: float, rng: Rng) -> Iterator[float]:
    case = indexed_encoder(rng, stops, between, ripple)
    model = fit(*case.log, **case.options, tolerance=_FINE_TOLERANCE)
    yield model.training["tolerance"][0]["met"]
    yield np.abs(_errors(model, case.truth)).max() / _FINE_TOLERANCE


def at_even_stops(seeds: range) -> None:
    heading(
        f"An encoder at even stops, {len(seeds)} of each, with a tolerance of {_FINE_TOLERANCE}",
        "",
        "meet it",
        "truly do",
        "meet it falsely",
    )
    for stops, between, ripple in itertools.product((32, 200), (0, 12), (0, 0.035, 0.06)):
        rngs = map(np.random.default_rng, seeds)
        met, share = np.array([list(_at_stops(stops, between, ripple, rng)) for rng in rngs]).T
        counts = met.sum(), np.sum(share <= 1), met @ (share > 1)
        name = f"{stops} stops, {between} rows between, ripple of {ripple}"
        row(name, *(f"{each:.0f}" for each in counts))


def _fourier_errors(table: Floats, held: Mask) -> Floats:
    angles = table[:, :1] * _EVERY_SIXTH
    terms = np.column_stack([np.ones(len(table)), np.sin(angles), np.cos(angles)])
    return terms[held] @ np.linalg.lstsq(terms[~held], table[~held, 1])[0] - table[held, 1]


def real() -> None:
    heading(
        "A real motor's current: the RMSE on rows that were held out",
        "",
        "rbfhil",
        "stated",
        "Fourier",
        "ratio",
        "harmonics",
        "centers",
    )
    holds: dict[str, Callable[[Floats], Mask]] = {
        "held-still.csv": lambda rows: rows // _ROWS_IN_A_STRETCH % 5 == 4,
        "rolling.csv": lambda rows: rows >= 0.7 * len(rows),
    }
    for name, hold in holds.items():
        for (table,) in real_tables(name, kind="cogging"):
            held = hold(np.arange(len(table)))
            model: Model = fit(table[~held, 0], table[~held, 1], period={"x": 2 * np.pi})
            own = rms(formula.evaluate(model, table[held, :1])[:, 0] - table[held, 1])
            rival = rms(_fourier_errors(table, held))
            figures = (
                f"{each:.3g}" for each in (own, model.training["rmse"][0], rival, own / rival)
            )
            row(name, *figures, len(harmonics_of(model)), len(model.centers))


def main() -> None:
    real()
    simulated(list(LOGS), SEEDS)
    encoders(list(MOTIONS), SEEDS)
    at_even_stops(SEEDS)
