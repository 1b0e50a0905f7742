"""The first run: real measurements, a drifted sensor, and a device that learns it.

copper.csv is the set Hahn1 of NIST's Statistical Reference Datasets, measured by Thomas Hahn: the
thermal expansion of copper against temperature. As a US government work it is in the public domain.
"""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from rbfhil.data import read_table, training_set
from rbfhil.exact.network import Learning
from rbfhil.link.device import Device
from rbfhil.progress import Progress
from rbfhil.train import fit
from rbfhil.verify import Verdict, verify

DATA = Path(__file__).with_name("copper.csv")
GAIN, OFFSET = 1.04, 0.3
UPDATES = 5000
_LEARNING = Learning("nlms", 0.1)
_HOLD_OUT_EVERY = 5


@dataclass(frozen=True)
class DemoResult:
    """Each error is the device's RMSE on rows that were neither fitted nor learned."""

    rows: int
    learning: Verdict
    errors: dict[str, float]
    failure: str | None


def run_demo(device: Device, progress: Progress) -> DemoResult:
    data = training_set(read_table(DATA), ["expansion"])
    kelvin, expansion = data.inputs, data.targets
    drifted = GAIN * expansion + OFFSET
    held = np.arange(len(kelvin)) % _HOLD_OUT_EVERY == _HOLD_OUT_EVERY - 1
    model = fit(kelvin[~held], expansion[~held], progress=progress)

    met = np.random.default_rng(0).choice(np.flatnonzero(~held), UPDATES)
    learning = verify(
        model, device, kelvin[met], drifted[met], learning=_LEARNING, progress=progress
    )
    checks = {
        "new": verify(model, device, kelvin[held], expansion[held]),
        "before": verify(model, device, kelvin[held], drifted[held]),
        "after": verify(learning.learned or model, device, kelvin[held], drifted[held]),
    }
    errors = {name: check.errors.rmse[0] for name, check in checks.items() if check.errors}
    failure = next((check.failure for check in (learning, *checks.values()) if not check), None)
    return DemoResult(len(kelvin), learning, errors, failure)
