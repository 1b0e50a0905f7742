"""Sensors that span decades, by the default: the error in percent of reading, in each decade."""

import time
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from benchmarks._harness import heading, row
from benchmarks.accuracy.tasks import further_tasks, real_tasks
from rbfhil.api import fit
from rbfhil.arrays import Floats, rms
from rbfhil.data import array_set
from rbfhil.train.auto.growing_noise import suits_a_logarithm

SEED = 9400  # The rule was designed on other laws, and on lower seeds.
_LOGS, _HARD_DRAWS, _ROWS, _NEW_ROWS = 3, 6, 600, 2000

Rng = np.random.Generator


@dataclass(frozen=True)
class WideSensor:
    name: str
    least: float
    decades: int
    signal: Callable[[Floats, Floats], Floats]
    """For true values and temperatures."""
    noise: Callable[[Floats], Floats]
    """The standard deviation at each signal."""
    has_thermometer: bool = True

    def read(self, values: Floats, rng: Rng) -> tuple[Floats, Floats]:
        """Inputs, and the share by which the sensor's true law is off for them."""
        celsius = rng.uniform(5, 45, len(values))
        exact = self.signal(values, celsius)
        errors = rng.normal(0, self.noise(exact))
        slopes = (self.signal(values * 1.0001, celsius) - exact) / 0.0001
        return np.c_[exact + errors, celsius][:, : 1 + self.has_thermometer], errors / slopes


SENSORS = (
    WideSensor(
        "photodiode with dark current",
        1,
        4,
        lambda lux, celsius: 8 * lux + 1.5 * 2 ** ((celsius - 25) / 10),
        lambda nanoamps: np.hypot(0.01 * nanoamps, 0.05),
    ),
    WideSensor(
        "Pirani gauge",
        0.01,
        4,
        lambda mbar, _: np.sqrt(0.2 + 80 * mbar / (mbar + 12)),
        lambda volts: np.full_like(volts, 0.002),
        has_thermometer=False,
    ),
    WideSensor(
        "conductivity cell",
        10,
        3,
        lambda level, celsius: 12 + 1e6 / (level * (1 + 0.02 * (celsius - 25))),
        lambda ohms: 0.005 * ohms,
    ),
)


def main() -> None:
    columns = "Logarithmic", "Centers", "Stated", "True", "Over the noise, by decade", "Least"
    heading("RMSE in percent of reading", "Sensor", *columns, "Plain: worst decade", "Least")
    for number, sensor in enumerate(SENSORS):
        for draw in range(_LOGS):
            row(sensor.name, *_figures(sensor, np.random.default_rng([SEED, number, draw])))
    _hard_logs()
    _real_sets()


def _figures(sensor: WideSensor, rng: Rng) -> list[object]:
    values = sensor.least * 10 ** rng.uniform(0, sensor.decades, _ROWS)
    inputs = sensor.read(values, rng)[0]
    powers = np.linspace(0, sensor.decades, sensor.decades * _NEW_ROWS)
    new, noise = sensor.read(truth := sensor.least * 10**powers, rng)
    model, plain = fit(inputs, values), fit(inputs, values, logarithmic=False)
    own, others = (each.predict(new).outputs[:, 0] for each in (model, plain))

    def over_the_noise(outputs: Floats) -> Floats:
        errors, least = (rms(x.reshape(sensor.decades, -1).T) for x in (outputs / truth - 1, noise))
        return errors / least

    stated = model.training.get("rmse_percent")
    return [
        "yes" if model.exponentiates else "no",
        len(model.centers),
        f"{stated[0]:.2f}" if stated else "",
        f"{100 * rms(own / truth - 1):.2f}",
        ", ".join(f"{each:.2f}" for each in over_the_noise(own)),
        f"{own.min():.3g}",
        f"{over_the_noise(others).max():.1f}",
        f"{others.min():.3g}",
    ]


def _zero_air(rng: Rng, noise: float) -> tuple[Floats, Floats, Floats, Floats]:
    """A log's inputs and targets, and then new inputs and their true values."""
    ppm = np.r_[np.zeros(20), 1000 ** rng.random(_ROWS // 2 + _NEW_ROWS)]
    celsius = rng.uniform(5, 40, len(ppm))
    ohms = 4e4 * (ppm + 0.4) ** -0.55 * np.exp(-0.015 * celsius) * rng.normal(1, 0.01, len(ppm))
    ppm[:20] = abs(rng.normal(0, noise, 20))
    inputs = np.c_[ohms, celsius]
    return inputs[:-_NEW_ROWS], ppm[:-_NEW_ROWS], inputs[-_NEW_ROWS:], ppm[-_NEW_ROWS:]


def _pump_down(rng: Rng) -> tuple[Floats, Floats, Floats, Floats]:
    mbar = 10 ** rng.uniform(-3.3, -2.2) + 1000 * np.exp(-np.linspace(0, 22, _ROWS // 2))
    volts, again = 6 + 1.3 * np.log10(mbar) + rng.normal(0, 0.004, (2, len(mbar)))
    return volts, mbar.round(3), again, mbar


def _divider(rng: Rng) -> tuple[Floats, Floats, Floats, Floats]:
    dark, power = 10 ** rng.uniform(0.5, 1.8), rng.uniform(0.65, 0.85)
    lux = [np.geomspace(1, 1e4, count) for count in (9, _NEW_ROWS)]
    seen = (each * rng.normal(1, 0.003, len(each)) for each in lux)
    counts = [np.rint(4095 / (1 + dark * each**-power)) for each in seen]
    return counts[0], lux[0], counts[1], lux[1]


_HARD_LOGS = {
    "gas with zero air": lambda rng: _zero_air(rng, 0),
    "gas with noisy zero air": lambda rng: _zero_air(rng, 0.02),
    "pump-down to three decimals": _pump_down,
    "divider at nine setpoints": _divider,
}


def _hard_logs() -> None:
    columns = "Logarithmic", "Most centers", "True: median", "Worst", "True over stated"
    heading(f"In range, in percent of reading, {_HARD_DRAWS} logs each", "Log", *columns)
    for number, (name, make) in enumerate(_HARD_LOGS.items()):
        found = []
        for draw in range(_HARD_DRAWS):
            inputs, values, new, truth = make(np.random.default_rng([SEED, 1, number, draw]))
            model = fit(inputs, values)
            answers = model.predict(new)
            true = 100 * rms((answers.outputs[:, 0] / truth - 1)[answers.in_range])
            stated = model.training.get("rmse_percent", [np.nan])[0]
            found.append([model.exponentiates, len(model.centers), true, true / stated])
        logged, centers, errors, ratios = np.transpose(found)
        sizes = f"{np.median(errors):.2f}", f"{errors.max():.2f}"
        spread = f"{ratios.min():.2f} to {ratios.max():.2f}"
        row(name, int(logged.sum()), int(centers.max()), *sizes, spread)


def _real_sets() -> None:
    heading("The rule on real sets", "Task", "Suits a logarithm", "Milliseconds")
    for task in (*real_tasks(), *further_tasks()):
        data = array_set(task.training[:, :-1], task.training[:, -1], None, None, 1, 0, None, None)
        start = time.process_time()
        suits = suits_a_logarithm(data, 0)
        row(task.name, "yes" if suits else "no", f"{1000 * (time.process_time() - start):.0f}")
