"""A program's own arrays and data frames as a training set, taken as they are."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from rbfhil.arrays import Floats, Mask, finite_rows
from rbfhil.data.names import under_logarithms
from rbfhil.data.training import TrainingSet
from rbfhil.data.windows import Timeline
from rbfhil.errors import InputError
from rbfhil.model.frames import named_columns
from rbfhil.model.model import MAX_OUTPUTS, Model


def array_set(
    inputs: ArrayLike,
    targets: ArrayLike,
    input_names: Sequence[str] | None,
    output_names: Sequence[str] | None,
    lags: int,
    horizon: int,
    groups: ArrayLike | None,
    like: Model | None,
) -> TrainingSet:
    """The finite rows. `fit` describes the arguments."""
    if like:
        lags, horizon = like.lags, like.horizon
        input_names = input_names or [item.name for item in like.channels]
        output_names = output_names or like.target_names
    if lags == 1:
        inputs, input_names = _by_name(inputs, input_names)
    own = [*(named_columns(targets) or [getattr(targets, "name", None)])]
    own += like.target_names if like else []
    bare, logarithmic = under_logarithms(output_names or (), lambda name, _: name in own)
    targets, output_names = _by_name(targets, bare if logarithmic else output_names)
    x, classes = _columns(inputs, "inputs"), _classes(targets)
    y = _columns(np.reshape(targets, (-1, 1)) == classes if classes else targets, "targets")
    if len(x) != len(y):
        raise InputError(f"{len(x)} rows of inputs came with {len(y)} of targets")
    if lags < 1 or x.shape[1] % lags:
        raise InputError(f"{x.shape[1]} inputs are not the same channels at {lags} lags")
    if groups is not None and np.shape(groups) != (len(x),):
        raise InputError(f"groups must give one value for each of the {len(x)} rows")
    channels = x.shape[1] // lags
    named_outputs = _names(output_names, "y", 1 if classes else y.shape[1])
    used = finite_rows(x) & finite_rows(y)
    labels = np.asarray([] if groups is None else np.asarray(groups)[used], str)
    group_names, group_numbers = np.unique(labels, return_inverse=True)
    return TrainingSet(
        inputs=x[used],
        targets=y[used],
        input_names=_names(input_names, "x", channels) * lags,
        input_units=("",) * x.shape[1],
        input_lags=tuple(index // channels for index in range(x.shape[1])),
        output_names=classes or named_outputs,
        output_units=("",) * y.shape[1],
        classifies=named_outputs[0] if classes else None,
        horizon=horizon,
        lines=np.flatnonzero(used) + 1,
        skipped=int((~used).sum()),
        groups=None if groups is None else group_numbers,
        group_names=tuple(group_names.tolist()),
        logarithmic=logarithmic,
        groups_are_units=len(group_names) > 1,
        groups_given=len(group_names) > 1,
        timeline=None if lags > 1 or horizon else lambda: _timeline(x, groups, used),
    )


def _timeline(inputs: Floats, groups: ArrayLike | None, used: Mask) -> Timeline:
    """Each group's rows are a log of their own, and a row that lacks an input is a gap."""
    labels = np.zeros(len(inputs)) if groups is None else np.asarray(groups)
    order = np.argsort(labels, kind="stable")
    firsts = np.r_[True, labels[order][1:] != labels[order][:-1]]
    starts = firsts | np.r_[False, ~finite_rows(inputs[order])[:-1]]
    return Timeline(inputs[order], starts, np.argsort(order)[used], None, firsts)


def _by_name(
    data: ArrayLike, names: Sequence[str] | None
) -> tuple[ArrayLike, Sequence[str] | None]:
    """A frame's columns with their names. Names that it has choose among them, in their order."""
    columns = named_columns(data)
    if columns is None:
        own = getattr(data, "name", None)  # One column of a frame.
        return data, names or ([own] if isinstance(own, str) and own else None)
    if names and (shared := columns.keys() & set(names)) and len(shared) < len(names):
        raise InputError(f"the data has no column {min(set(names) - shared)!r}")
    chosen = names if names and names[0] in columns else list(columns)
    return np.column_stack([columns[name] for name in chosen]), names or chosen


def _columns(values: ArrayLike, what: str) -> Floats:
    try:
        columns = np.asarray(values, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"the {what} are not a table of numbers: {error}") from error
    if columns.ndim not in (1, 2) or not columns.size:
        raise InputError(f"the {what} must be rows by columns, not of shape {columns.shape}")
    return columns.reshape(len(columns), -1)


def _classes(targets: ArrayLike) -> tuple[str, ...]:
    """The labels, if the targets are text."""
    cells = np.asarray(targets, dtype=object).ravel()
    if not len(cells) or not all(isinstance(cell, str) for cell in cells):
        return ()
    classes = tuple(sorted(map(str, set(cells))))
    if not 2 <= len(classes) <= MAX_OUTPUTS:
        raise InputError(f"a classifier needs 2 to {MAX_OUTPUTS} labels, not {len(classes)}")
    return classes


def _names(given: Sequence[str] | None, stem: str, count: int) -> tuple[str, ...]:
    if given is None:
        return (stem,) if count == 1 else tuple(f"{stem}{index + 1}" for index in range(count))
    if len(given) != count:
        raise InputError(f"{len(given)} names were given for {count} columns")
    return tuple(given)
