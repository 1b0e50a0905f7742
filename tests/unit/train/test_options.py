import inspect
import pickle

import numpy as np
import pytest
from mypy import api as mypy

from rbfhil.api import fit, train
from rbfhil.cli.train import command
from rbfhil.data import ReadOptions, read_table

X = np.linspace(0, 1, 12)
ONLY_OF_THE_COMMAND = {"logs", "output", "no_monotonic", "report_path", "force", "as_json"}


def keywords(function):
    found = inspect.signature(function).parameters.values()
    return {each.name: each.default for each in found if each.kind == each.KEYWORD_ONLY}


def test_the_command_has_an_option_for_each_keyword_and_no_other():
    options = {option.name for option in command.params} - ONLY_OF_THE_COMMAND
    assert options == keywords(train).keys() - {"progress"} | {"target"}


def test_an_option_that_is_not_given_means_what_the_keyword_does():
    given = command.make_context("train", ["log.csv", "-o", "model.json"]).params
    for name in keywords(train).keys() & given.keys():
        default = keywords(train)[name]
        assert given[name] == default or (given[name], default) == ((), None), name


def test_train_takes_every_option_for_reading():
    assert keywords(read_table).keys() == ReadOptions.__annotations__.keys()
    assert keywords(read_table).items() <= keywords(train).items()


@pytest.mark.parametrize(("function", "data"), [(fit, (X, X)), (train, ({"x": X, "y": X}, "y"))])
def test_an_unknown_keyword_is_named(function, data):
    with pytest.raises(TypeError, match=rf"^{function.__name__}\(\) .* argument 'centres'"):
        function(*data, centres=3)


def test_a_pool_of_processes_can_be_given_either_function():
    assert pickle.loads(pickle.dumps((train, fit))) == (train, fit)


def test_a_type_checker_knows_the_keywords(tmp_path, monkeypatch, pytestconfig):
    program = """from rbfhil.api import fit, train
train("log.csv", "y", centers=3, sheet="a", solver="rls").predict([1.0])
fit([1.0], [2.0], centres=3)
train("log.csv", solver="adam")
"""
    monkeypatch.setenv("MYPYPATH", "host")
    monkeypatch.chdir(pytestconfig.rootpath)  # With the linter's settings, its cache serves.
    (tmp_path / "program.py").write_text(program)
    report, _, _ = mypy.run([str(tmp_path / "program.py")])
    errors = [line for line in report.splitlines() if ": error:" in line]
    assert len(errors) == 2, report
    assert 'Unexpected keyword argument "centres"' in errors[0]
    assert 'Argument "solver" has incompatible type' in errors[1]
