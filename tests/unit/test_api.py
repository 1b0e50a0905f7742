import inspect
import pickle
from importlib.metadata import version

import numpy as np
import pytest

import rbfhil
from rbfhil import api

FUNCTIONS = [name for name in api.__all__ if inspect.isfunction(getattr(api, name))]


@pytest.mark.parametrize("name", FUNCTIONS)
def test_every_keyword_is_named_and_typed(name):
    for parameter in inspect.signature(getattr(api, name)).parameters.values():
        assert parameter.kind is not parameter.VAR_KEYWORD
        assert parameter.annotation is not parameter.empty


def test_every_model_that_a_user_gets_can_predict(model_file):
    x = np.linspace(0, 1, 8)
    models = [api.train({"x": x, "y": 2 * x}, "y"), api.fit(x, 2 * x), api.load_model(model_file)]
    with api.open_device(qemu="native") as device:
        assert isinstance(device, api.Device)
        device.load(models[0])
        models.append(device.staged_model())
        models.append(api.verify(models[0], device, x, 2 * x, learning=api.Learning()).learned)
        device.load(models[0])
        device.commit()
        models.append(device.live_model())
    for model in models:
        middle = np.mean(model.input_range, axis=0)
        assert isinstance(model, api.Model)
        assert np.array_equal(model.predict(middle).outputs, api.predict(model, middle).outputs)


def test_a_pool_of_processes_can_be_given_any_function():
    functions = [getattr(api, name) for name in FUNCTIONS]
    assert pickle.loads(pickle.dumps(functions)) == functions


def test_the_version_is_the_installed_one():
    assert rbfhil.__version__ == api.__version__ == version("rbfhil")
