"""`train` and `fit`. The fields of `FromLogs` and of `FromArrays` are their parameters."""

import inspect
from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY, dataclass
from functools import wraps
from typing import ParamSpec, TypeVar

from numpy.typing import ArrayLike

from rbfhil.data import TrainingSet, array_set, read_table, selected_set
from rbfhil.data.numbers import Mark
from rbfhil.data.read import Frame, ReadOptions
from rbfhil.files import PathLike
from rbfhil.model.model import Model
from rbfhil.train.idle_inputs import without_idle_inputs
from rbfhil.train.recipe import Recipe
from rbfhil.train.sound_rows import is_steady_curve
from rbfhil.train.training import fit_set

_Fields = ParamSpec("_Fields")
_Source = TypeVar("_Source")


@dataclass(frozen=True)
class FromLogs(Recipe):
    path: PathLike | Frame | Sequence[PathLike | Frame]
    target: str | Sequence[str] = ()
    _: KW_ONLY
    inputs: str | Sequence[str] | None = None
    lags: int | None = None
    horizon: int | None = None
    classify: bool | None = None
    group: str | None = None
    test: PathLike | Frame | None = None
    missing: Sequence[float | str] = ()
    sheet: str | None = None
    decimal: Mark | None = None
    tag: str | None = None
    table: int | None = None
    columns: Sequence[str] | None = None
    first_field: str | None = None

    def run(self) -> tuple[Model, TrainingSet]:
        """The model, and the rows that were read for it."""
        reading = {name: getattr(self, name) for name in ReadOptions.__annotations__}
        logs = self.path if isinstance(self.path, list | tuple) else [self.path]
        tables = [read_table(log, **reading) for log in logs]
        test = None if self.test is None else read_table(self.test, **reading)
        choices = self.lags, self.horizon, self.classify, self.group, self.like
        data = selected_set(tables, self.target, self.inputs, *choices)
        names_columns = self.inputs or self.like or self.period or self.monotonic
        if is_steady_curve(data, self) and not (names_columns or self.is_classic):
            data = without_idle_inputs(data)
        return fit_set(data, self, test), data


@dataclass(frozen=True)
class FromArrays(Recipe):
    inputs: ArrayLike
    targets: ArrayLike
    _: KW_ONLY
    input_names: Sequence[str] | None = None
    output_names: Sequence[str] | None = None
    lags: int = 1
    horizon: int = 0
    groups: ArrayLike | None = None


def _taking(
    fields: Callable[_Fields, _Source],
) -> Callable[[Callable[[_Source], Model]], Callable[_Fields, Model]]:
    """Make a function of one dataclass take its fields, for callers, `help` and type checkers."""
    signature = inspect.signature(fields).replace(return_annotation=Model)

    def decorate(function: Callable[[_Source], Model]) -> Callable[_Fields, Model]:
        @wraps(function)
        def call(*values: _Fields.args, **named: _Fields.kwargs) -> Model:
            for name in named.keys() - signature.parameters.keys():
                raise TypeError(f"{call.__name__}() got an unexpected keyword argument {name!r}")
            return function(fields(*values, **named))

        vars(call)["__signature__"] = signature
        return call

    return decorate


@_taking(FromLogs)
def train(logs: FromLogs) -> Model:
    """Fit a model to a log or a data frame, or to a list of them, as `rbfhil train` does.

    The keywords are that command's options. `model.training` holds the error to expect.
    """
    return logs.run()[0]


@_taking(FromArrays)
def fit(given: FromArrays) -> Model:
    """Fit a model to (rows, columns) arrays or data frames. A flat array is one column.

    A frame's columns keep their names. Text targets are class labels, and then `output_names` names
    their column. `groups` gives each row's run or unit. Rows with a number that is not finite are
    skipped. For a time series the inputs are ready-made windows: each channel at lag 0, then each
    at lag 1, and so on. The other keywords are the options of `rbfhil train`.
    """
    names, steps = (given.input_names, given.output_names), (given.lags, given.horizon)
    data = array_set(given.inputs, given.targets, *names, *steps, given.groups, given.like)
    return fit_set(data, given)
