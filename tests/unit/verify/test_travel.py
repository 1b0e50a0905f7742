"""An application whose model has a backlash is checked by travel, since waiting tells nothing."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

from rbfhil.exact.prediction import predict
from rbfhil.link.unit import Signal, Snapshots
from rbfhil.verify import exercise
from rbfhil.verify.application import Application
from support.load_cells import factory_model

MODEL = factory_model()


class Scale:
    """Stands in for a device. It was loaded before the host came, and samples twice for each poll.
    `reads` gives its readings for all its samples so far."""

    def __init__(self, reads, settable=True, counts=(2000.0,)):
        self._reads, self._real = reads, np.array(counts)
        self._samples, self._setting, self._value = [3300.0], 0, None
        self.info = SimpleNamespace(locked=False)
        self.signals = SimpleNamespace(
            sensors=[Signal("counts", "")],
            readings=[Signal("kg", "")],
            settable=settable,
            restartable=False,
        )

    def inject(self, values, at_rest):
        self._setting, self._value = self._setting + 1, float(np.float32(values["counts"]))
        return self._setting

    def release_sensors(self):
        self._value = None

    def poll_snapshots(self):
        numbers = len(self._samples) + np.arange(2)
        real = self._real[numbers % len(self._real)].tolist()
        self._samples += real if self._value is None else [self._value] * 2
        inputs = np.array(self._samples)[:, None]
        setting = np.full(2, 0 if self._value is None else self._setting, np.uint32)
        return Snapshots(numbers, 0.01 * numbers, inputs[-2:], self._reads(inputs)[-2:], 0, setting)


def rightly(inputs):
    return predict(MODEL, inputs).outputs


def blanking(inputs):
    given = predict(MODEL, inputs)
    return np.where(given.in_range[:, None], given.outputs, np.nan)


def findings(scale):
    check = exercise.Exercise(Application(scale, MODEL), MODEL, None, 0.01, lambda *_: None)
    check.run(None, (), may_be_unused=False)
    return check.judge()


@pytest.mark.parametrize("reads", [rightly, blanking])
def test_a_right_application_passes_whatever_came_before(reads):
    found = findings(Scale(reads))
    assert (found.failure, found.doubt, found.compared.sum() > 20) == (None, None, True)


@pytest.mark.parametrize(
    "reads",
    [
        lambda inputs: predict(MODEL, inputs, starts=True).outputs,
        lambda inputs: predict(MODEL, inputs, starts=np.arange(len(inputs)) % 25 == 0).outputs,
        lambda inputs: rightly(inputs).clip(max=97),
        lambda inputs: predict(replace(MODEL, bias=MODEL.bias + 0.05), inputs).outputs,
    ],
    ids=["always afresh", "now and then afresh", "limited", "another model"],
)
def test_a_wrong_one_fails(reads):
    assert findings(Scale(reads)).failure


def test_sensors_that_cannot_be_set_prove_nothing_until_they_travel():
    still = findings(Scale(rightly, settable=False))
    assert (still.failure, "backlash" in still.doubt) == (None, True)
    moving = findings(Scale(rightly, settable=False, counts=[600.0, 1500, 3000, 2200, 2300]))
    assert (moving.failure, moving.doubt) == (None, None)
