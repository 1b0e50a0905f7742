"""The columns that a user's options select: in lists, with stages, or as another model has them."""

from collections.abc import Sequence
from dataclasses import replace

from rbfhil.data.names import folded, under_logarithms
from rbfhil.data.table import Table
from rbfhil.data.training import TrainingSet, training_set
from rbfhil.model.model import Model
from rbfhil.model.stages import Chain, split_at_commas


def selected_set(
    tables: Sequence[Table],
    targets: str | Sequence[str],
    inputs: str | Sequence[str] | None,
    lags: int | None,
    horizon: int | None,
    classify: bool | None,
    group: str | None,
    like: Model | None,
) -> TrainingSet:
    """The rows to train on, with the stages that `inputs` asks for, such as `log(ohms)`.

    Whatever is not given is as the model to be `like` has it.
    """
    columns = {folded(name) for table in tables[:1] for name in table.names}
    chains = [
        Chain(text) if folded(text) in columns else Chain.parse(text)
        for text in _listed(inputs or (), columns)
    ]
    staged = any(chain.stages for chain in chains)
    names = [chain.input for chain in chains]
    raw = list({folded(name): name for name in names}.values()) if staged else names

    def is_column(name: str, inner: str) -> bool:
        loosely = (t.find_in_any_unit(name) and not t.find_in_any_unit(inner) for t in tables[:1])
        return folded(name) in columns or any(loosely)

    targets, logarithmic = under_logarithms(_listed(targets or (), columns), is_column)
    if like:
        targets = targets or like.target_names
        raw = raw or [item.name for item in like.channels]
        classify = bool(like.classifies) if classify is None else classify
        if like.is_series:
            lags, horizon = lags or like.lags, like.horizon if horizon is None else horizon
    data = training_set(
        tables, targets, raw, lags=lags, horizon=horizon, classify=classify, group=group
    )
    spelling = dict(zip(map(folded, raw), data.input_names, strict=False))
    chains = [Chain(spelling[folded(each.input)], each.stages) for each in chains if staged]
    return replace(data, chains=tuple(chains), logarithmic=logarithmic)


def _listed(given: str | Sequence[str], columns: set[str]) -> list[str]:
    """Split lists at their commas, unless the comma is part of a column's name or of a stage."""
    texts = [given] if isinstance(given, str) else given
    parts = ([text] if folded(text) in columns else split_at_commas(text) for text in texts)
    return [name for names in parts for name in names if name]
