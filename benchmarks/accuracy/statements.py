"""How often the interval for new units holds, and how often a test is called worse than stated."""

from typing import Any

import numpy as np
from scipy.signal import lfilter

from rbfhil.api import train
from rbfhil.arrays import Floats

_DRAWS = 12
_UNITS = (2, 3, 5, 8, 15)
_SPREADS = {
    "offset": (1, 0, 0, 0.1),
    "offset, gain and bend": (1, 1, 1, 0.1),
    "noise alone": (0, 0, 0, 1),
    "half noise": (1, 0.5, 0, 1),
}
"""In hundredths: the deviations of a unit's offset, gain and bend, and of a reading."""


def _units(count: int, spreads: tuple[float, ...], rng: np.random.Generator) -> dict[str, Any]:
    x, serial = np.tile(np.linspace(-1, 1, 15), count), np.arange(count).repeat(15)
    offset, gain, bend = (rng.normal(0, 0.01, (count, 3)) * spreads[:3])[serial].T
    own = offset + gain * x + bend * np.cos(3 * x) + rng.normal(0, 0.01 * spreads[3], len(x))
    return {"serial": serial, "x": x, "y": x + 0.3 * x**2 + own}


def _run(rows: int, noise: str, scale: float, rng: np.random.Generator) -> dict[str, Floats]:
    x = rng.uniform(-1, 1, rows)
    errors = rng.standard_t(3, rows) if noise == "spiky" else rng.normal(0, 1, rows)
    if noise == "in time":
        x, errors = np.sin(np.arange(rows) / 7), lfilter([0.44], [1, -0.9], errors)
    return {"x": x, "y": x + 0.3 * x**2 + 0.01 * scale * errors}


def few_groups() -> None:
    rng = np.random.default_rng(2)
    print(f"Of {_DRAWS} logs each, with {_UNITS} units: the interval holds the RMSE of 400 more")
    for name, spreads in _SPREADS.items():
        held, alarms = [], 0
        for count in _UNITS:
            held.append(0)
            for _ in range(_DRAWS):
                log, one, many = (_units(each, spreads, rng) for each in (count, 1, 400))
                model = train(log, "y", inputs="x", group="serial", test=one)
                rmse = np.sqrt(np.mean((model.predict(many["x"]).outputs[:, 0] - many["y"]) ** 2))
                low, high = model.training["rmse_interval"][0]
                held[-1] += int(low <= rmse <= high)
                alarms += "worse_than_stated" in model.training["test"]
        print(f"  {name}: {held}. One more unit is called worse in {alarms} of them all")


def tests() -> None:
    rng = np.random.default_rng(3)
    print(f"Of {2 * _DRAWS} tests each, called worse: with the log's noise, and with 3 times it")
    for noise, rows in ("Gaussian", 25), ("Gaussian", 200), ("spiky", 200), ("in time", 400):
        called = [0, 0]
        for index, scale in [*enumerate((1, 3))] * 2 * _DRAWS:
            log, test = _run(rows, noise, 1, rng), _run(rows // 2, noise, scale, rng)
            called[index] += "worse_than_stated" in train(log, "y", test=test).training["test"]
        print(f"  {rows} rows, {noise}: {called}")
